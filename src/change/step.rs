//! A plan, and its steps. A step is what one write changes: a parameter, a coupled pair or a
//! register.

use super::Machine;
use super::machine::explain;
use crate::data::Text;
use crate::files::Files;
use crate::model::parameters;
use crate::snapshot::congestion;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;

/// What a change sets. Each kind is undone apart from the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Congestion,
    Acs,
}

/// The writes that make up one change.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub kind: ChangeKind,
    pub steps: Vec<Step>,
    /// What to know before saying yes.
    pub notes: Vec<String>,
}

/// The values that one write changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub device: Text,
    /// One, or the two of a coupled pair.
    pub cells: Vec<Cell>,
}

/// One value, as it was found and as it should be left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: Text,
    pub place: Place,
    pub before: u32,
    pub after: u32,
}

/// Where a value is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A file that holds one number.
    File(Text),
    /// 16 bits of a config space, which must start with `ids`, so that another card in the slot is
    /// left alone.
    Register { config: Text, offset: u16, ids: u32 },
}

/// Why a step was not made.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("interrupted by a signal")]
    Interrupted,
    #[error("writing {name} on {device} failed: {}", explain(.cause))]
    Failed {
        name: Text,
        device: Text,
        cause: io::Error,
    },
    #[error("{name} on {device} could not be read back: {cause}")]
    NotReadBack {
        name: Text,
        device: Text,
        cause: io::Error,
    },
    #[error("{device} reads back {found}, not {expected}")]
    ReadsBackOtherwise {
        device: Text,
        found: String,
        expected: String,
    },
}

impl Plan {
    pub(super) fn empty(kind: ChangeKind) -> Self {
        Self {
            kind,
            steps: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Whether it changes no value.
    pub fn is_empty(&self) -> bool {
        self.changes().next().is_none()
    }

    /// Each value that changes.
    pub fn changes(&self) -> impl Iterator<Item = ChangedValue<'_>> {
        self.steps.iter().flat_map(|step| {
            let device = &step.device;
            step.changes()
                .map(move |cell| ChangedValue { device, cell })
        })
    }
}

/// One value that a plan changes.
pub struct ChangedValue<'a> {
    /// The device's name, as it is shown.
    pub device: &'a str,
    pub cell: &'a Cell,
}

impl Step {
    pub(super) fn before(&self) -> Vec<u32> {
        self.cells.iter().map(|cell| cell.before).collect()
    }

    pub(super) fn after(&self) -> Vec<u32> {
        self.cells.iter().map(|cell| cell.after).collect()
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.before != cell.after)
    }

    /// Whether it changes nothing, and is only there to be put back if another step's write lands
    /// on it.
    pub(super) fn is_bystander(&self) -> bool {
        self.changes().next().is_none()
    }

    /// The only value, or that of a pair, which comes before its flag.
    pub(super) fn main_cell(&self) -> &Cell {
        &self.cells[0]
    }

    pub(super) fn read(&self, files: &dyn Files) -> io::Result<Vec<u32>> {
        self.cells
            .iter()
            .map(|cell| cell.place.read(files))
            .collect()
    }

    /// Each write to a pair overwrites the partner, so some states cannot be reached.
    pub(super) fn can_reach(&self, values: &[u32]) -> bool {
        self.index_to_write(values).is_some()
    }

    /// Which cell to write to get `values`.
    fn index_to_write(&self, values: &[u32]) -> Option<usize> {
        match &self.cells[..] {
            [_] => Some(0),
            [value, _] if value.forced_on_partner() == Some(values[1]) => Some(0),
            [_, flag] if flag.forced_on_partner() == Some(values[0]) => Some(1),
            _ => None,
        }
    }

    /// Writes `values` and reads them back.
    pub(super) fn set(&self, machine: &dyn Machine, values: &[u32]) -> Result<(), WriteError> {
        let index = self.index_to_write(values).unwrap_or(0);
        let cell = &self.cells[index];
        if let Err(cause) = cell.place.write(machine, values[index]) {
            return Err(WriteError::Failed {
                name: cell.name.clone(),
                device: self.device.clone(),
                cause,
            });
        }
        match self.read(machine) {
            Ok(found) if found == values => Ok(()),
            Ok(found) => Err(WriteError::ReadsBackOtherwise {
                device: self.device.clone(),
                found: self.describe(&found),
                expected: self.describe(values),
            }),
            Err(cause) => Err(WriteError::NotReadBack {
                name: cell.name.clone(),
                device: self.device.clone(),
                cause,
            }),
        }
    }

    /// As in "np_cnp_prio=6 np_cnp_prio_mode=0".
    pub(super) fn describe(&self, values: &[u32]) -> String {
        self.cells
            .iter()
            .zip(values)
            .map(|(cell, value)| format!("{}={}", cell.name, cell.show(*value)))
            .join(" ")
    }
}

impl Cell {
    /// A parameter in decimal, and a register in hex.
    pub(crate) fn show(&self, value: u32) -> String {
        match self.place {
            Place::File(_) => value.to_string(),
            Place::Register { .. } => format!("{value:#06x}"),
        }
    }

    /// The value that a write to this cell gives the other of its pair.
    pub(super) fn forced_on_partner(&self) -> Option<u32> {
        Some(parameters::coupling(&self.name)?.forced)
    }
}

impl Place {
    fn read(&self, files: &dyn Files) -> io::Result<u32> {
        match self {
            Self::File(path) => congestion::read_value(files, path)?
                .value()
                .ok_or_else(|| io::Error::other("it holds no number")),
            Self::Register {
                config,
                offset,
                ids,
            } => read_register(files, config, *offset, *ids).map(u32::from),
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

fn read_register(files: &dyn Files, path: &str, offset: u16, expected_ids: u32) -> io::Result<u16> {
    let file = files.open(path)?;
    let mut ids = [0; size_of::<u32>()];
    let mut register = [0; size_of::<u16>()];
    let ids_length = file.read_at(&mut ids, 0)?;
    let register_length = file.read_at(&mut register, offset.into())?;
    // Without root, a config space ends after its header.
    if ids_length < ids.len() || register_length < register.len() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    if u32::from_le_bytes(ids) != expected_ids {
        return Err(io::Error::other("another device is there now"));
    }
    Ok(u16::from_le_bytes(register))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Memory;

    #[test]
    fn a_pair_is_written_through_the_cell_that_leaves_its_partner_right() {
        let cell = |name: &str| Cell {
            name: name.into(),
            place: Place::File(name.into()),
            before: 0,
            after: 0,
        };
        let pair = Step {
            device: "mlx5_0".into(),
            cells: vec![cell("np_cnp_prio"), cell("np_cnp_prio_mode")],
        };
        assert_eq!(pair.index_to_write(&[6, 0]), Some(0));
        assert_eq!(pair.index_to_write(&[0, 1]), Some(1));
        assert_eq!(pair.index_to_write(&[6, 1]), None);
        assert_eq!(pair.describe(&[6, 1]), "np_cnp_prio=6 np_cnp_prio_mode=1");
    }

    #[test]
    fn a_register_is_read_only_from_the_device_that_was_planned_for() {
        let mut files = Memory::default();
        files.put("/config", vec![0xb3, 0x15, 0x21, 0x10, 0x1d, 0x00]);
        let read = |offset, ids| read_register(&files, "/config", offset, ids);
        assert_eq!(read(4, 0x1021_15b3).unwrap(), 0x1d);
        assert_eq!(
            read(4, 0x1023_15b3).unwrap_err().to_string(),
            "another device is there now"
        );
        assert_eq!(
            read(5, 0x1021_15b3).unwrap_err().kind(),
            io::ErrorKind::PermissionDenied
        );
    }
}
