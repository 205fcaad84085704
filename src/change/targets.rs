//! Works out which devices a command line or a profile means, and what each should get.

use super::Refusal;
use super::congestion::{WantedValues, check_width, find_parameter};
use crate::data::Text;
use crate::data::profile::{Device, Setting};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The most devices that a message offers in place of an unknown one.
const MOST_LISTED: usize = 16;

/// Why it is not clear which devices are meant, or what they should get.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("{name} has no congestion parameters. These do: {}", .known.iter().join(", "))]
    UnknownDevice { name: String, known: Vec<Text> },
    #[error(
        "{name} is for port {port} of a card, and none of these devices is one. For any port, \
         write {bare_name}"
    )]
    NoSuchPort {
        name: String,
        port: u8,
        bare_name: String,
    },
    #[error("line {earlier_line} gives {device} another {name}")]
    Contradiction {
        earlier_line: usize,
        device: Text,
        name: String,
    },
    #[error("line {line}: {cause}")]
    InProfile { line: usize, cause: Box<Refusal> },
    #[error("it holds no values for {name}")]
    NotInProfile { name: String },
}

/// The devices that `--dev` names, or with no names every NIC.
pub(crate) fn chosen<'a>(
    tunables: &'a Tunables,
    names: &[String],
) -> Result<Vec<&'a Tunable>, Refusal> {
    if names.is_empty() {
        return Ok(tunables.nics().collect());
    }
    let mut devices = Vec::new();
    for name in names {
        devices.extend(answering_to(tunables, name)?);
    }
    Ok(devices)
}

/// Where `name` ends in mlxconfig's `_P1` or `_P2`, keeps the devices that are that port of their
/// card.
pub(crate) fn on_port_of<'a>(
    name: &str,
    mut devices: Vec<&'a Tunable>,
) -> Result<Vec<&'a Tunable>, Refusal> {
    let (bare_name, Some(port)) = parameters::split_port(name) else {
        return Ok(devices);
    };
    devices.retain(|device| device.port_of_card() == Some(port));
    if devices.is_empty() {
        let error = TargetError::NoSuchPort {
            name: name.to_owned(),
            port,
            bare_name: bare_name.to_owned(),
        };
        return Err(error.into());
    }
    Ok(devices)
}

/// What a profile asks of the devices named in `only`, or of all if there are none.
pub(crate) fn of_profile(
    tunables: &Tunables,
    settings: &[Setting],
    only: &[String],
) -> Result<WantedValues, Refusal> {
    let mut resolver = Resolver {
        tunables,
        chosen: chosen(tunables, only)?,
        is_limited_to_chosen: !only.is_empty(),
        winners: BTreeMap::new(),
    };
    for setting in settings.iter().sorted_by_key(|setting| Scope::of(setting)) {
        resolver
            .add(setting)
            .map_err(|cause| TargetError::InProfile {
                line: setting.line,
                cause: Box::new(cause),
            })?;
    }
    let wanted = resolver.into_wanted_values();
    for name in only {
        let devices = answering_to(tunables, name)?;
        if !devices
            .iter()
            .any(|device| wanted.contains_key(&device.parent))
        {
            return Err(TargetError::NotInProfile { name: name.clone() }.into());
        }
    }
    Ok(wanted)
}

/// Every function that answers to `name`: a bond's name means all its members.
fn answering_to<'a>(tunables: &'a Tunables, name: &str) -> Result<Vec<&'a Tunable>, TargetError> {
    let devices = &tunables.devices;
    let found = devices
        .iter()
        .filter(|device| device.answers_to(name))
        .collect_vec();
    if found.is_empty() {
        let labels = devices.iter().map(|device| device.label.clone());
        return Err(TargetError::UnknownDevice {
            name: name.to_owned(),
            known: labels.take(MOST_LISTED).collect(),
        });
    }
    Ok(found)
}

/// The devices that a profile's section is for: by GUID if that names one, and otherwise by name.
fn in_section<'a>(
    tunables: &'a Tunables,
    section: &Device,
) -> Result<Vec<&'a Tunable>, TargetError> {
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

/// What a line of a profile is for. Each overrides those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    EveryNic,
    OnePortOfEveryCard,
    OneDevice,
}

impl Scope {
    fn of(setting: &Setting) -> Self {
        let (_, port) = parameters::split_port(&setting.name);
        if setting.device.is_some() {
            Self::OneDevice
        } else if port.is_some() {
            Self::OnePortOfEveryCard
        } else {
            Self::EveryNic
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    /// The kernel's name for it.
    device: Text,
    parameter: String,
}

/// Takes a profile's lines, in the order of their scopes.
struct Resolver<'a> {
    tunables: &'a Tunables,
    chosen: Vec<&'a Tunable>,
    /// Whether `--dev` was given.
    is_limited_to_chosen: bool,
    /// The line that gives each device's parameter its value.
    winners: BTreeMap<Target, &'a Setting>,
}

impl<'a> Resolver<'a> {
    fn add(&mut self, setting: &'a Setting) -> Result<(), Refusal> {
        let name = find_parameter(self.tunables, &setting.name)?;
        check_width(&name, setting.value)?;
        for device in self.devices_for(setting)? {
            let target = Target {
                device: device.parent.clone(),
                parameter: name.clone(),
            };
            if let Some(earlier) = self.winners.insert(target, setting)
                && Scope::of(earlier) == Scope::of(setting)
                && earlier.value != setting.value
            {
                let error = TargetError::Contradiction {
                    earlier_line: earlier.line,
                    device: device.label.clone(),
                    name,
                };
                return Err(error.into());
            }
        }
        Ok(())
    }

    fn devices_for(&self, setting: &Setting) -> Result<Vec<&'a Tunable>, Refusal> {
        let meant = match &setting.device {
            Some(section) => in_section(self.tunables, section)?,
            // A function that manages NVSwitches is no NIC, but may have been named.
            None => self
                .tunables
                .nics()
                .chain(self.chosen.iter().copied())
                .collect(),
        };
        let mut devices = on_port_of(&setting.name, meant)?;
        if self.is_limited_to_chosen {
            devices.retain(|device| {
                self.chosen
                    .iter()
                    .any(|other| other.parent == device.parent)
            });
        }
        Ok(devices)
    }

    fn into_wanted_values(self) -> WantedValues {
        let mut wanted = WantedValues::new();
        for (target, setting) in self.winners {
            let values = wanted.entry(target.device).or_default();
            values.insert(target.parameter, setting.value);
        }
        wanted
    }
}
