//! A plan, and its steps. A step is what one write changes: a parameter, a coupled pair or a register.

use super::Machine;
use crate::data::{Text, config};
use crate::files::Files;
use crate::model::parameters;
use crate::snapshot::congestion;
use serde::{Deserialize, Serialize};
use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Congestion,
    Acs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A file that holds one number.
    File(Text),
    /// 16 bits of a config space, which must start with `ids`, so that another card in the slot is left alone.
    Register { config: Text, offset: u16, ids: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: Text,
    pub place: Place,
    pub before: u32,
    pub after: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub device: Text,
    /// One, or the two of a coupled pair.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub kind: ChangeKind,
    pub steps: Vec<Step>,
    /// What to know before saying yes.
    pub notes: Vec<String>,
}

impl Place {
    fn read(&self, files: &dyn Files) -> io::Result<u32> {
        match self {
            Self::File(path) => congestion::read_value(files, path)?
                .value()
                .ok_or(io::Error::other("it holds no number")),
            Self::Register {
                config: path,
                offset,
                ids,
            } => {
                let (file, mut bytes) = (files.open(path)?, [0; 6]);
                let count = file.read_at(&mut bytes[..4], 0)?
                    + file.read_at(&mut bytes[4..], (*offset).into())?;
                match config::word(&bytes[..count], 4) {
                    Some(_) if config::dword(&bytes, 0) != Some(*ids) => {
                        Err(io::Error::other("another device is there now"))
                    }
                    value => value
                        .map(u32::from)
                        .ok_or(io::ErrorKind::PermissionDenied.into()),
                }
            }
        }
    }

    fn write(&self, machine: &dyn Machine, value: u32) -> io::Result<()> {
        match self {
            Self::File(path) => machine.write_value(path, &format!("{value}\n")),
            Self::Register { config, offset, .. } => {
                machine.write_at(config, (*offset).into(), &(value as u16).to_le_bytes())
            }
        }
    }
}

impl Cell {
    pub fn show(&self, value: u32) -> String {
        if matches!(self.place, Place::File(_)) {
            value.to_string()
        } else {
            format!("{value:#06x}")
        }
    }
}

impl Step {
    pub fn before(&self) -> Vec<u32> {
        self.cells.iter().map(|cell| cell.before).collect()
    }

    pub fn after(&self) -> Vec<u32> {
        self.cells.iter().map(|cell| cell.after).collect()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.before != cell.after)
    }

    pub fn read(&self, files: &dyn Files) -> io::Result<Vec<u32>> {
        self.cells
            .iter()
            .map(|cell| cell.place.read(files))
            .collect()
    }

    /// Which cell to write to get `values`. Each write to a pair overwrites the partner, so some states have none.
    pub fn way_to(&self, values: &[u32]) -> Option<usize> {
        let forces = |index: usize| {
            parameters::named(&self.cells[index].name)?
                .also_sets
                .map(|(_, forced)| forced)
        };
        if self.cells.len() == 1 {
            Some(0)
        } else {
            (0..2).find(|index| forces(*index) == Some(values[1 - index]))
        }
    }

    /// Writes `values` and reads them back.
    pub fn set(&self, machine: &dyn Machine, values: &[u32]) -> Result<(), String> {
        let index = self.way_to(values).unwrap_or(0);
        let what = format!("{} on {}", self.cells[index].name, self.device);
        self.cells[index]
            .place
            .write(machine, values[index])
            .map_err(|error| format!("writing {what} failed: {}", explain(&error)))?;
        match self
            .read(machine)
            .map_err(|error| format!("{what} could not be read back: {error}"))?
        {
            read if read == values => Ok(()),
            read => Err(format!(
                "{} reads back {}, not {}",
                self.device,
                self.describe(&read),
                self.describe(values)
            )),
        }
    }

    /// As in "np_cnp_prio=6 np_cnp_prio_mode=0".
    pub fn describe(&self, values: &[u32]) -> String {
        let each = self
            .cells
            .iter()
            .zip(values)
            .map(|(cell, value)| format!("{}={}", cell.name, cell.show(*value)));
        each.collect::<Vec<_>>().join(" ")
    }
}

pub fn explain(error: &io::Error) -> String {
    let cause = match error.raw_os_error().map(nix::Error::from_raw) {
        Some(nix::Error::EPERM) => "; kernel lockdown forbids this",
        Some(nix::Error::EINVAL | nix::Error::EIO) => "; the firmware's reason is in dmesg",
        _ if error.kind() == io::ErrorKind::PermissionDenied => "; run it as root",
        _ => "",
    };
    format!("{error}{cause}")
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes().next().is_none()
    }

    pub fn changes(&self) -> impl Iterator<Item = (&Step, &Cell)> {
        self.steps
            .iter()
            .flat_map(|step| step.changes().map(move |cell| (step, cell)))
    }
}
