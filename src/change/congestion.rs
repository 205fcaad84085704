//! Plans a change of congestion parameters, and refuses what the driver would get wrong in silence.

use super::{Cell, ChangeKind, Place, Plan, Refusal, Step};
use crate::data::{PciAddress, Text, shell_word};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use itertools::Itertools;
use std::collections::BTreeMap;

/// To be said after every change.
pub(crate) const ALGORITHM_CAVEAT: &str = "A value that reads back may still have no effect: the \
    firmware may run another algorithm, which cannot be seen from here.";

/// How like a known name, from 0 to 1, a mistyped one must be for that name to be suggested.
const SUGGESTION_THRESHOLD: f64 = 0.55;

/// The values wanted, by the kernel's name for the device and then by parameter.
pub type WantedValues = BTreeMap<Text, DeviceValues>;
type DeviceValues = BTreeMap<String, u32>;

/// Why the wanted values cannot be set, even with `--force`.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("there is no parameter {typed}{}", did_you_mean(.closest.as_deref()))]
    UnknownParameter {
        typed: String,
        closest: Option<String>,
    },
    #[error("no NIC here offers {name}")]
    OfferedByNone { name: String },
    #[error("{device} does not offer {name}")]
    NotOffered { device: Text, name: String },
    #[error(
        "{name}={value} does not fit its {bits}-bit field (0 to {widest}); the driver would \
         store {}",
        .value & .widest
    )]
    TooWide {
        name: String,
        value: u32,
        bits: u32,
        widest: u32,
    },
    #[error("{name} on {device} holds no readable number, so a change could not be undone")]
    Unreadable { device: Text, name: String },
    #[error("the driver cannot set {pair}: writing either overwrites the other")]
    UnreachablePair { pair: String },
}

fn did_you_mean(closest: Option<&str>) -> String {
    closest.map_or(String::new(), |name| format!(". Did you mean {name}?"))
}

/// Our name for the parameter that someone typed, if a device here offers it.
pub(crate) fn find_parameter(tunables: &Tunables, typed: &str) -> Result<String, Refusal> {
    let offered = &tunables.names;
    if offered.iter().any(|name| name == typed) {
        return Ok(typed.to_owned());
    }
    let canonical = parameters::canonical_name(typed);
    if let Some(name) = offered
        .iter()
        .find(|name| name.eq_ignore_ascii_case(&canonical))
    {
        return Ok(name.clone());
    }
    if parameters::named(&canonical).is_some() {
        return Err(PlanError::OfferedByNone { name: canonical }.into());
    }
    let error = PlanError::UnknownParameter {
        typed: typed.to_owned(),
        closest: closest_name(&canonical, offered).cloned(),
    };
    Err(error.into())
}

fn closest_name<'a>(typed: &str, known: &'a [String]) -> Option<&'a String> {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(typed, name);
    known
        .iter()
        .filter(|name| likeness(name) > SUGGESTION_THRESHOLD || name.contains(typed))
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

pub(super) fn check_width(name: &str, value: u32) -> Result<(), PlanError> {
    match parameters::named(name) {
        Some(parameter) if value > parameter.widest() => Err(PlanError::TooWide {
            name: name.to_owned(),
            value,
            bits: parameter.bits,
            widest: parameter.widest(),
        }),
        _ => Ok(()),
    }
}

/// A change that can be made, and the reasons not to make it.
pub struct Proposal {
    pub plan: Plan,
    /// `--force` overrides them.
    pub objections: Vec<String>,
}

/// Plans how to give each device its wanted values.
pub fn plan(tunables: &Tunables, wanted: &WantedValues) -> Result<Proposal, Refusal> {
    let usual_order = |name: &String| tunables.names.iter().position(|known| known == name);
    let mut planner = Planner::default();
    for device in &tunables.devices {
        let Some(values) = wanted.get(&device.parent) else {
            continue;
        };
        for name in values.keys().sorted_by_key(|name| usual_order(name)) {
            check_width(name, values[name])?;
            planner.add(tunables, device, name, values)?;
        }
    }
    let objections = planner.objections.iter().unique().cloned().collect();
    Ok(Proposal {
        plan: planner.into_plan(),
        objections,
    })
}

#[derive(Default)]
struct Planner {
    steps: Vec<Step>,
    /// Steps that change nothing, for the values that a write may land on by mistake.
    bystanders: Vec<Step>,
    notes: Vec<String>,
    objections: Vec<String>,
}

impl Planner {
    fn add(
        &mut self,
        tunables: &Tunables,
        device: &Tunable,
        name: &str,
        wanted: &DeviceValues,
    ) -> Result<(), PlanError> {
        let Some(step) = changing_step(device, name, wanted)? else {
            return Ok(());
        };
        self.notes.extend(side_effect(device, name, wanted));
        // Both names of a pair lead to the same step.
        if self.steps.contains(&step) {
            return Ok(());
        }
        self.objections.extend(objections_to(&step, wanted));
        self.steps.push(step);
        // Older drivers send a second port's writes to the first, which must then be put back too.
        if let Some(first_port) = first_port_of(tunables, device)
            && let Ok(bystander) = unchanged_step(first_port, name)
        {
            self.bystanders.push(bystander);
        }
        Ok(())
    }

    fn into_plan(mut self) -> Plan {
        self.bystanders.retain(|bystander| {
            let place = &bystander.main_cell().place;
            self.steps
                .iter()
                .all(|step| step.main_cell().place != *place)
        });
        self.steps.extend(self.bystanders);
        Plan {
            kind: ChangeKind::Congestion,
            steps: self.steps,
            notes: self.notes.into_iter().unique().collect(),
        }
    }
}

/// None unless `device` is the second port of a two-port device.
fn first_port_of<'a>(tunables: &'a Tunables, device: &Tunable) -> Option<&'a Tunable> {
    let master = device.master.as_ref()?;
    tunables
        .devices
        .iter()
        .find(|other| other.parent == *master)
}

/// The step that gives `name` its wanted value. None if it has that, and so has its partner.
fn changing_step(
    device: &Tunable,
    name: &str,
    wanted: &DeviceValues,
) -> Result<Option<Step>, PlanError> {
    let mut step = unchanged_step(device, name)?;
    let wanted_for = |cell: &Cell| wanted.get(cell.name.as_str()).copied();
    let is_as_wanted = |cell: &Cell| wanted_for(cell).is_none_or(|value| value == cell.before);
    if step.cells.iter().all(is_as_wanted) {
        return Ok(None);
    }
    let forced = parameters::coupling(name).map(|coupling| coupling.forced);
    for cell in &mut step.cells {
        cell.after = wanted_for(cell).or(forced).unwrap_or(cell.before);
    }
    if !step.can_reach(&step.after()) {
        let pair = step.describe(&step.after());
        return Err(PlanError::UnreachablePair { pair });
    }
    Ok(Some(step))
}

/// The step that holds `name`, with its partner if it has one, and with no change yet.
fn unchanged_step(device: &Tunable, name: &str) -> Result<Step, PlanError> {
    let mut names = vec![name];
    if let Some(coupling) = parameters::coupling(name)
        && device.values.contains_key(coupling.partner)
    {
        names.push(coupling.partner);
    }
    // The flag of a pair sorts after its value, so that a pair is the same step from either side.
    names.sort_unstable();
    let cells = names.into_iter().map(|name| unchanged_cell(device, name));
    Ok(Step {
        device: device.label.clone(),
        cells: cells.try_collect()?,
    })
}

fn unchanged_cell(device: &Tunable, name: &str) -> Result<Cell, PlanError> {
    let Some(value) = device.values.get(name) else {
        return Err(PlanError::NotOffered {
            device: device.label.clone(),
            name: name.to_owned(),
        });
    };
    let Some(before) = value.reading.value() else {
        return Err(PlanError::Unreadable {
            device: device.label.clone(),
            name: name.to_owned(),
        });
    };
    Ok(Cell {
        name: name.into(),
        place: Place::File(value.path.as_str().into()),
        before,
        after: before,
    })
}

/// A note, if writing `name` changes a partner that the user did not name.
fn side_effect(device: &Tunable, name: &str, wanted: &DeviceValues) -> Option<String> {
    let parameters::Coupling { partner, forced } = parameters::coupling(name)?;
    if wanted.contains_key(partner) {
        return None;
    }
    let effect = format!("Writing {name} also sets {partner} to {forced}");
    match device.value(partner) {
        Some(before) if before == forced => None,
        Some(_) => Some(format!("{effect}.")),
        None => Some(format!("{effect}, which cannot be read here, nor undone.")),
    }
}

fn objections_to(step: &Step, wanted: &DeviceValues) -> Vec<String> {
    let mut objections = Vec::new();
    for cell in step.changes() {
        if wanted.contains_key(cell.name.as_str())
            && let Some(parameter) = parameters::named(&cell.name)
            && !parameter.range.contains(&cell.after)
        {
            objections.push(format!(
                "{}={} is outside the documented range, {}",
                parameter.name,
                cell.after,
                parameter.range_text()
            ));
        }
    }
    if !step.can_reach(&step.before()) {
        objections.push(format!(
            "{} has {}, which no write can bring back",
            step.device,
            step.describe(&step.before())
        ));
    }
    objections
}

/// The mlxconfig commands that would keep the planned values across a reboot.
pub(crate) fn lasting_commands(tunables: &Tunables, plan: &Plan) -> Vec<String> {
    tunables
        .devices
        .iter()
        .filter_map(|device| mlxconfig_command(device, plan))
        .collect()
}

fn mlxconfig_command(device: &Tunable, plan: &Plan) -> Option<String> {
    let address: PciAddress = device.parent.parse().ok()?;
    let port = device.port_of_card()?;
    let settings = plan
        .changes()
        .filter(|changed| changed.device == device.label.as_str())
        .filter_map(|changed| mlxconfig_setting(changed.cell, port))
        .join(" ");
    if settings.is_empty() {
        return None;
    }
    let card = shell_word(&address.card().to_string());
    Some(format!("mlxconfig -d {card} set {settings}"))
}

fn mlxconfig_setting(cell: &Cell, port: u8) -> Option<String> {
    let name = parameters::named(&cell.name)?.mlxconfig?;
    Some(format!("{name}_P{port}={}", cell.after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_by_any_alias_or_the_closest_is_suggested() {
        let mut tunables = Tunables::default();
        tunables
            .names
            .extend(["rp_gd", "rp_time_reset"].map(String::from));
        let find = |typed| find_parameter(&tunables, typed).unwrap_or_else(|why| why.to_string());
        assert_eq!(find("RPG_GD_P1"), "rp_gd");
        assert_eq!(find("cnp_dscp"), "no NIC here offers np_cnp_dscp");
        assert_eq!(
            find("time"),
            "there is no parameter time. Did you mean rp_time_reset?"
        );
        assert_eq!(find("mtu"), "there is no parameter mtu");
    }

    #[test]
    fn a_value_must_fit_its_field() {
        assert!(check_width("np_cnp_dscp", 63).is_ok());
        assert_eq!(
            check_width("np_cnp_dscp", 65).unwrap_err().to_string(),
            "np_cnp_dscp=65 does not fit its 6-bit field (0 to 63); the driver would store 1"
        );
    }
}
