//! The only writes to the machine: plan, journal, write, read back, and undo.

pub mod acs;
pub mod congestion;
mod disk;
mod draft;
pub mod grub;
pub mod interrupted;
pub mod journal;
mod machine;
mod step;
pub(crate) mod targets;
pub mod transaction;

pub use draft::Draft;
pub use machine::{Lock, LockError, Machine};
pub use step::{Cell, ChangeKind, ChangedValue, Place, Plan, Step, WriteError};

/// A change that was refused or failed. Its message says why, and what state the machine is in.
///
/// Each message holds its own cause, so no error here has a `source`: it would be printed twice.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Target(#[from] targets::TargetError),
    #[error(transparent)]
    Plan(#[from] congestion::PlanError),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Journal(#[from] journal::JournalError),
    #[error(transparent)]
    Transaction(#[from] transaction::TransactionError),
    #[error(transparent)]
    Boot(#[from] grub::BootError),
}
