//! The record of changes that can still be undone. It belongs to the machine, not to a user.

use super::step::explain;
use super::{ChangeKind, Machine, Refusal, Step};
use crate::data::{Millis, Text};
use crate::files::Files;
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;

pub const PATH: &str = "/var/lib/rdmascope/journal.json";
/// Stands in for the journal while /var is full or read-only. A reboot loses it, and resets every value too.
pub const SPARE_PATH: &str = "/run/rdmascope/journal.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: ChangeKind,
    pub time: Millis,
    pub boot_id: Option<Text>,
    /// False from before the first write until the last has read back.
    pub finished: bool,
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// Oldest first.
    pub entries: Vec<Entry>,
}

fn read_if_there(files: &dyn Files, path: &str) -> Result<Option<Vec<u8>>, Refusal> {
    match files.read(path, usize::MAX) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Refusal(format!("cannot read {path}: {}", explain(&error)))),
    }
}

fn write(machine: &dyn Machine, path: &str, bytes: &[u8]) -> Result<(), Refusal> {
    machine
        .replace(path, bytes)
        .map_err(|error| Refusal(format!("cannot write {path}: {error}")))
}

impl Journal {
    pub fn load(files: &dyn Files) -> Result<Self, Refusal> {
        for path in [SPARE_PATH, PATH] {
            if let Some(bytes) = read_if_there(files, path)? {
                return Self::parse(path, &bytes);
            }
        }
        Ok(Self {
            version: VERSION,
            entries: Vec::new(),
        })
    }

    fn parse(path: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }
        let damaged = |cause: &str| {
            Refusal(format!(
                "{path} is damaged ({cause}). Move it away to start a new journal"
            ))
        };
        if serde_json::from_slice::<Version>(bytes).is_ok_and(|found| found.version > VERSION) {
            return Err(Refusal(format!(
                "{path} was written by a newer rdmascope. Use that one"
            )));
        }
        let journal: Self =
            serde_json::from_slice(bytes).map_err(|error| damaged(&error.to_string()))?;
        let mut steps = journal.entries.iter().flat_map(|entry| &entry.steps);
        if steps.any(|step| !matches!(step.cells.len(), 1 | 2)) {
            return Err(damaged("a step has neither one value nor two"));
        }
        Ok(journal)
    }

    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a journal is plain data")
    }

    pub(super) fn save(&self, machine: &dyn Machine) -> Result<(), Refusal> {
        // The spare is read first, so it must be gone before the journal gets ahead of it.
        if let Some(spare) = read_if_there(machine, SPARE_PATH)? {
            write(machine, PATH, &spare)?;
            machine
                .remove(SPARE_PATH)
                .map_err(|error| Refusal(format!("cannot remove {SPARE_PATH}: {error}")))?;
        }
        write(machine, PATH, &self.to_bytes())
    }

    pub(super) fn save_or_spare(&self, machine: &dyn Machine) -> Result<(), Refusal> {
        self.save(machine)
            .or_else(|refusal| write(machine, SPARE_PATH, &self.to_bytes()).or(Err(refusal)))
    }
}
