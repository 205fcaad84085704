//! The only writes to the machine: plan, journal, write, read back, and undo.

pub mod acs;
pub mod congestion;
mod draft;
pub mod grub;
pub mod interrupted;
pub mod journal;
mod machine;
mod step;
pub mod targets;
pub mod transaction;

pub use draft::Draft;
pub use machine::{Lock, Machine};
pub use step::{Cell, ChangeKind, Place, Plan, Step};

/// A change that was refused or failed. The text says why, and what state the machine is in.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);
