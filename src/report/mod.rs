//! Columns, rows and details, defined once for the explorer and the command line.

mod analysis;
mod cell;
mod column;
pub mod congestion;
mod details;
pub mod fabric;
pub mod findings;
pub mod host;
pub mod json;
pub mod paths;
pub mod pci;
mod policy;
pub mod table;
pub mod topo;
pub mod units;

pub use analysis::Analysis;
pub use cell::{Cell, Tone, mark};
pub use column::{Column, Fit};
pub use details::{Detail, Details};
pub use policy::{Baseline, Expected, Policy};
pub use table::Table;
