//! Why a change or an undo was not made, and what state that leaves the machine in.

use crate::change::WriteError;
use crate::change::journal::JournalError;
use crate::change::machine::explain;
use crate::data::Text;
use itertools::Itertools;
use std::io;

/// A change or an undo that was not made, or not wholly.
#[derive(Debug, thiserror::Error)]
pub enum TransactionError {
    #[error("{device} now has {found}, not {expected}. Nothing was changed")]
    ChangedMeanwhile {
        device: Text,
        found: String,
        expected: String,
    },
    #[error("cannot read {name} on {device}: {}. Nothing was changed", explain(.cause))]
    Unreadable {
        name: Text,
        device: Text,
        cause: io::Error,
    },
    #[error("{cause}. Nothing was changed")]
    NotJournaled { cause: JournalError },
    #[error("{cause}. Every value is as it was")]
    RolledBack { cause: WriteError },
    #[error(
        "{cause}. Putting the old values back failed too: {}. They are in the journal, so undo \
         can try again",
        .stuck.iter().join("; ")
    )]
    RollbackFailed {
        cause: WriteError,
        stuck: Vec<WriteError>,
    },
    #[error("there is nothing to undo")]
    NothingToUndo,
    #[error("another change was made meanwhile. Nothing was undone")]
    NoLongerNewest,
    #[error(
        "{}. Nothing was undone. --force overwrites such values, and --keep leaves them and \
         undoes the rest",
        .conflicts.join("; ")
    )]
    Disputed { conflicts: Vec<String> },
    #[error(
        "{device} cannot be read, so its old values stay in the journal; the rest is undone. \
         Undo again later, or drop them with --keep"
    )]
    PartlyUndone { device: Text },
    #[error("the old values are back, but the change is still in the journal: {cause}")]
    StillInJournal { cause: JournalError },
}

impl TransactionError {
    /// Whether the writes were begun, and all taken back.
    pub(super) fn is_rolled_back(&self) -> bool {
        matches!(self, Self::RolledBack { .. })
    }
}
