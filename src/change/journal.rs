//! The record of changes that can still be undone. It belongs to the machine, not to a user.

use super::machine::explain;
use super::{ChangeKind, Machine, Refusal, Step};
use crate::data::{Millis, Text};
use crate::files::Files;
use serde::{Deserialize, Serialize};
use std::io::{self, ErrorKind};

/// Where the journal is kept.
pub const PATH: &str = "/var/lib/rdmascope/journal.json";
/// Stands in for the journal while /var is full or read-only. A reboot loses it, and resets every
/// value too.
const SPARE_PATH: &str = "/run/rdmascope/journal.json";
const VERSION: u32 = 1;

/// The changes that have not been undone.
#[derive(Debug, Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// Oldest first.
    pub entries: Vec<Entry>,
}

/// One change, with its old values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: ChangeKind,
    pub time: Millis,
    pub boot_id: Option<Text>,
    /// False from before the first write until the last has read back.
    pub finished: bool,
    pub steps: Vec<Step>,
}

/// Why the journal could not be loaded or saved.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read {path}: {}", explain(.cause))]
    Unreadable {
        path: &'static str,
        cause: io::Error,
    },
    #[error("cannot write {path}: {cause}")]
    Unwritable {
        path: &'static str,
        cause: io::Error,
    },
    #[error("cannot remove {SPARE_PATH}: {cause}")]
    SpareNotRemoved { cause: io::Error },
    #[error("{path} is damaged ({cause}). Move it away to start a new journal")]
    Damaged { path: &'static str, cause: String },
    #[error("{path} was written by a newer rdmascope. Use that one")]
    TooNew { path: &'static str },
}

impl Journal {
    /// Empty if there is none yet.
    pub fn load(files: &dyn Files) -> Result<Self, Refusal> {
        for path in [SPARE_PATH, PATH] {
            if let Some(bytes) = read_if_there(files, path)? {
                return Ok(Self::parse(path, &bytes)?);
            }
        }
        Ok(Self {
            version: VERSION,
            entries: Vec::new(),
        })
    }

    fn parse(path: &'static str, bytes: &[u8]) -> Result<Self, JournalError> {
        if is_too_new(bytes) {
            return Err(JournalError::TooNew { path });
        }
        let damaged = |cause| JournalError::Damaged { path, cause };
        let journal: Self =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        let mut steps = journal.entries.iter().flat_map(|entry| &entry.steps);
        if steps.any(|step| !matches!(step.cells.len(), 1 | 2)) {
            return Err(damaged("a step has neither one value nor two".into()));
        }
        Ok(journal)
    }

    pub(super) fn index_of_newest(&self, kind: ChangeKind) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.kind == kind)
    }

    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a journal is plain data")
    }

    pub(super) fn save(&self, machine: &dyn Machine) -> Result<(), JournalError> {
        // The spare is read first, so it must be gone before the journal gets ahead of it.
        if let Some(spare) = read_if_there(machine, SPARE_PATH)? {
            write(machine, PATH, &spare)?;
            machine
                .remove(SPARE_PATH)
                .map_err(|cause| JournalError::SpareNotRemoved { cause })?;
        }
        write(machine, PATH, &self.to_bytes())
    }

    /// If the spare cannot be written either, the error is that of the usual place.
    pub(super) fn save_or_spare(&self, machine: &dyn Machine) -> Result<(), JournalError> {
        let Err(first_error) = self.save(machine) else {
            return Ok(());
        };
        write(machine, SPARE_PATH, &self.to_bytes()).map_err(|_| first_error)
    }
}

/// Looks at the version alone, since a newer journal may differ in everything else.
fn is_too_new(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    serde_json::from_slice::<Header>(bytes).is_ok_and(|header| header.version > VERSION)
}

fn read_if_there(files: &dyn Files, path: &'static str) -> Result<Option<Vec<u8>>, JournalError> {
    match files.read(path, usize::MAX) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(JournalError::Unreadable { path, cause }),
    }
}

fn write(machine: &dyn Machine, path: &'static str, bytes: &[u8]) -> Result<(), JournalError> {
    machine
        .replace(path, bytes)
        .map_err(|cause| JournalError::Unwritable { path, cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_in(text: &str) -> JournalError {
        Journal::parse(PATH, text.as_bytes()).unwrap_err()
    }

    #[test]
    fn a_newer_journal_is_not_called_damaged() {
        assert!(matches!(
            error_in(r#"{"version":2}"#),
            JournalError::TooNew { .. }
        ));
        assert!(matches!(
            error_in(r#"{"version":1}"#),
            JournalError::Damaged { .. }
        ));
    }

    #[test]
    fn a_step_without_a_value_is_damage() {
        let text = r#"{"version":1,"entries":[
            {"kind":"acs","time":0,"finished":true,"steps":[{"device":"a","cells":[]}]}]}"#;
        assert_eq!(
            error_in(text).to_string(),
            "/var/lib/rdmascope/journal.json is damaged (a step has neither one value nor two). \
             Move it away to start a new journal"
        );
    }
}
