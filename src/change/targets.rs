//! Works out which devices a command line or a profile means, and what each should get.

use super::Refusal;
use super::congestion::{WantedValues, check_width, find_parameter};
use crate::data::Text;
use crate::formats::profile::{Device, Setting};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Every function that answers to `name`: a bond's name means all its members.
fn answering_to<'a>(tunables: &'a Tunables, name: &str) -> Result<Vec<&'a Tunable>, Refusal> {
    let found = tunables
        .devices
        .iter()
        .filter(|device| device.answers_to(name))
        .collect_vec();
    if found.is_empty() {
        let known = tunables
            .devices
            .iter()
            .map(|device| &device.label)
            .take(16)
            .join(", ");
        return Err(Refusal(format!(
            "{name} has no congestion parameters. These do: {known}"
        )));
    }
    Ok(found)
}

/// The devices that `--dev` names, or with no names every NIC.
pub fn chosen<'a>(tunables: &'a Tunables, names: &[String]) -> Result<Vec<&'a Tunable>, Refusal> {
    if names.is_empty() {
        return Ok(tunables.nics().collect());
    }
    names
        .iter()
        .map(|name| answering_to(tunables, name))
        .flatten_ok()
        .collect()
}

/// Where `name` ends in mlxconfig's `_P1` or `_P2`, keeps the devices that are that port of their card.
pub fn on_port_of<'a>(
    name: &str,
    mut devices: Vec<&'a Tunable>,
) -> Result<Vec<&'a Tunable>, Refusal> {
    let (bare_name, Some(port)) = parameters::split_port(name) else {
        return Ok(devices);
    };
    devices.retain(|device| device.port_of_card() == Some(port));
    if devices.is_empty() {
        return Err(Refusal(format!(
            "{name} is for port {port} of a card, and none of these devices is one. For any port, write {bare_name}"
        )));
    }
    Ok(devices)
}

fn in_section<'a>(tunables: &'a Tunables, section: &Device) -> Result<Vec<&'a Tunable>, Refusal> {
    let by_guid = tunables
        .devices
        .iter()
        .filter(|device| device.guid.is_some() && device.guid == section.guid);
    if let Ok(card) = by_guid.exactly_one() {
        return Ok(vec![card]);
    }
    let mut devices = answering_to(tunables, &section.name)?;
    // A second port answers to its device's name too, but has a section of its own.
    let is_labelled = |device: &&Tunable| device.label.eq_ignore_ascii_case(&section.name);
    if devices.iter().any(is_labelled) {
        devices.retain(is_labelled);
    }
    Ok(devices)
}

/// A device's own section overrides a line for one port of every card, which overrides a line for every NIC.
fn precedence(setting: &Setting) -> u8 {
    match (&setting.device, parameters::split_port(&setting.name).1) {
        (None, None) => 0,
        (None, Some(_)) => 1,
        (Some(_), _) => 2,
    }
}

struct Resolver<'a> {
    tunables: &'a Tunables,
    /// From `--dev`. Empty if it was not given.
    only: &'a [String],
    /// The line that gives each device's parameter its value.
    winners: BTreeMap<(Text, String), &'a Setting>,
}

impl<'a> Resolver<'a> {
    fn add(&mut self, setting: &'a Setting, chosen: &[&'a Tunable]) -> Result<(), Refusal> {
        let name = find_parameter(self.tunables, &setting.name)?;
        check_width(&name, setting.value)?;
        let meant = match &setting.device {
            Some(section) => in_section(self.tunables, section)?,
            None => self.tunables.nics().chain(chosen.iter().copied()).collect(),
        };
        for device in on_port_of(&setting.name, meant)? {
            if !self.only.is_empty() && chosen.iter().all(|other| other.parent != device.parent) {
                continue;
            }
            let Some(earlier) = self
                .winners
                .insert((device.parent.clone(), name.clone()), setting)
            else {
                continue;
            };
            if precedence(earlier) == precedence(setting) && earlier.value != setting.value {
                return Err(Refusal(format!(
                    "line {} gives {} another {name}",
                    earlier.line, device.label
                )));
            }
        }
        Ok(())
    }
}

/// What a profile asks of the devices named in `only`, or of all if there are none.
pub fn of_profile(
    tunables: &Tunables,
    settings: &[Setting],
    only: &[String],
) -> Result<WantedValues, Refusal> {
    let chosen = chosen(tunables, only)?;
    let mut resolver = Resolver {
        tunables,
        only,
        winners: BTreeMap::new(),
    };
    for setting in settings.iter().sorted_by_key(|setting| precedence(setting)) {
        resolver
            .add(setting, &chosen)
            .map_err(|cause| Refusal(format!("line {}: {cause}", setting.line)))?;
    }
    let mut wanted = WantedValues::new();
    for ((device, name), setting) in resolver.winners {
        wanted
            .entry(device)
            .or_default()
            .insert(name, setting.value);
    }
    for name in only {
        if answering_to(tunables, name)?
            .iter()
            .all(|device| !wanted.contains_key(&device.parent))
        {
            return Err(Refusal(format!("it holds no values for {name}")));
        }
    }
    Ok(wanted)
}
