//! Plans a change of congestion parameters, and refuses what the driver would get wrong in silence.

use super::{Cell, ChangeKind, Place, Plan, Refusal, Step};
use crate::data::{PciAddress, shell_word};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use itertools::Itertools;
use std::collections::BTreeMap;

pub const ALGORITHM_CAVEAT: &str = "A value that reads back may still have no effect: the firmware may run another algorithm, which cannot be seen from here.";

/// The values wanted, by the kernel's name for the device and then by parameter.
pub type WantedValues = BTreeMap<crate::data::Text, BTreeMap<String, u32>>;

/// The closest of `known` to `typed`, as the end of a sentence.
fn suggestion<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let scored = known.map(|name| (strsim::normalized_damerau_levenshtein(typed, name), name));
    let best = scored
        .filter(|(score, name)| *score > 0.55 || name.contains(typed))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(String::new(), |(_, name)| format!(". Did you mean {name}?"))
}

pub fn find_parameter(tunables: &Tunables, typed: &str) -> Result<String, Refusal> {
    let canonical = parameters::canonical_name(typed);
    match tunables
        .names
        .iter()
        .find(|name| *name == typed)
        .or_else(|| {
            tunables
                .names
                .iter()
                .find(|name| name.eq_ignore_ascii_case(&canonical))
        }) {
        Some(name) => Ok(name.clone()),
        None if parameters::named(&canonical).is_some() => {
            Err(Refusal(format!("no NIC here offers {canonical}")))
        }
        None => Err(Refusal(format!(
            "there is no parameter {typed}{}",
            suggestion(&canonical, tunables.names.iter().map(String::as_str))
        ))),
    }
}

pub fn check_width(name: &str, value: u32) -> Result<(), Refusal> {
    match parameters::named(name).filter(|parameter| value > parameter.widest()) {
        Some(parameter) => Err(Refusal(format!(
            "{name}={value} does not fit its {}-bit field (0 to {}); the driver would store {}",
            parameter.bits,
            parameter.widest(),
            value & parameter.widest()
        ))),
        None => Ok(()),
    }
}

/// Plans the change. The second list has the objections that `--force` overrides.
pub fn plan(tunables: &Tunables, wanted: &WantedValues) -> Result<(Plan, Vec<String>), Refusal> {
    let mut plan = Plan {
        kind: ChangeKind::Congestion,
        steps: Vec::new(),
        notes: Vec::new(),
    };
    let mut objections = Vec::new();
    let mut bystanders = Vec::new();
    for (device, wanted) in tunables
        .devices
        .iter()
        .filter_map(|device| Some((device, wanted.get(&device.parent)?)))
    {
        for (name, value) in wanted
            .iter()
            .sorted_by_key(|(name, _)| tunables.names.iter().position(|known| known == *name))
        {
            check_width(name, *value)?;
            let Some(step) = plan_step(device, name, wanted, &mut plan.notes)?
                .filter(|step| !plan.steps.contains(step))
            else {
                continue;
            };
            for cell in step
                .changes()
                .filter(|cell| wanted.contains_key(cell.name.as_str()))
            {
                let parameter = parameters::named(&cell.name)
                    .filter(|parameter| !parameter.range.contains(&cell.after));
                objections.extend(parameter.map(|p| {
                    format!(
                        "{}={} is outside the documented range, {}",
                        p.name,
                        cell.after,
                        p.range_text()
                    )
                }));
            }
            if step.way_to(&step.before()).is_none() {
                objections.push(format!(
                    "{} has {}, which no write can bring back",
                    step.device,
                    step.describe(&step.before())
                ));
            }
            // Older drivers send a second port's writes to the first, which must then be put back too.
            let master = tunables
                .devices
                .iter()
                .find(|other| Some(&other.parent) == device.master.as_ref());
            bystanders.extend(master.and_then(|master| unchanged_step(master, name).ok()));
            plan.steps.push(step);
        }
    }
    bystanders.retain(|step| {
        plan.steps
            .iter()
            .all(|planned| planned.cells[0].place != step.cells[0].place)
    });
    plan.steps.extend(bystanders);
    plan.notes = plan.notes.into_iter().unique().collect();
    Ok((plan, objections.into_iter().unique().collect()))
}

/// The step that holds `name`, with its partner if it has one, and with no change yet.
fn unchanged_step(device: &Tunable, name: &str) -> Result<Step, Refusal> {
    let partner = parameters::named(name)
        .and_then(|parameter| parameter.also_sets)
        .map(|(partner, _)| partner);
    let cell = |name: &str| {
        let value = device
            .values
            .get(name)
            .ok_or_else(|| Refusal(format!("{} does not offer {name}", device.label)))?;
        let unreadable = || {
            Refusal(format!(
                "{name} on {} holds no readable number, so a change could not be undone",
                device.label
            ))
        };
        let before = value.reading.value().ok_or_else(unreadable)?;
        Ok(Cell {
            name: name.into(),
            place: Place::File(value.path.as_str().into()),
            before,
            after: before,
        })
    };
    // The flag of a pair sorts after its value, so that a pair is the same step from either side.
    let names = [name]
        .into_iter()
        .chain(partner.filter(|partner| device.values.contains_key(*partner)))
        .sorted();
    Ok(Step {
        device: device.label.clone(),
        cells: names.map(cell).collect::<Result<_, Refusal>>()?,
    })
}

fn plan_step(
    device: &Tunable,
    name: &str,
    wanted: &BTreeMap<String, u32>,
    notes: &mut Vec<String>,
) -> Result<Option<Step>, Refusal> {
    let mut step = unchanged_step(device, name)?;
    if step.cells.iter().all(|cell| {
        wanted
            .get(cell.name.as_str())
            .is_none_or(|value| *value == cell.before)
    }) {
        return Ok(None);
    }
    let also_sets = parameters::named(name).and_then(|parameter| parameter.also_sets);
    for cell in &mut step.cells {
        cell.after = wanted
            .get(cell.name.as_str())
            .copied()
            .or(also_sets.map(|(_, forced)| forced))
            .unwrap_or(cell.before);
    }
    if let Some((partner, forced)) = also_sets.filter(|(partner, _)| !wanted.contains_key(*partner))
    {
        match device.value(partner) {
            Some(before) if before != forced => notes.push(format!("Writing {name} also sets {partner} to {forced}.")),
            None => notes.push(format!(
                "Writing {name} also sets {partner} to {forced}, which cannot be read here, nor undone."
            )),
            Some(_) => {}
        }
    }
    match step.way_to(&step.after()) {
        Some(_) => Ok(Some(step)),
        None => Err(Refusal(format!(
            "the driver cannot set {}: writing either overwrites the other",
            step.describe(&step.after())
        ))),
    }
}

/// The mlxconfig commands that would keep the planned values across a reboot.
pub fn lasting_commands(tunables: &Tunables, plan: &Plan) -> Vec<String> {
    let command = |device: &Tunable| {
        let address: PciAddress = device.parent.parse().ok()?;
        let port = device.port_of_card()?;
        let cells = plan
            .changes()
            .filter(|(step, _)| step.device == device.label)
            .map(|(_, cell)| cell);
        let setting = |cell: &Cell| {
            Some(format!(
                "{}_P{}={}",
                parameters::named(&cell.name)?.mlxconfig?,
                port,
                cell.after
            ))
        };
        let settings = cells.filter_map(setting).join(" ");
        (!settings.is_empty()).then(|| {
            format!(
                "mlxconfig -d {} set {settings}",
                shell_word(&address.card().to_string())
            )
        })
    };
    tunables.devices.iter().filter_map(command).collect()
}
