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
pub mod table;
pub mod topo;
pub mod units;

pub use analysis::{Analysis, Comparison};
pub use cell::{Cell, Tone, mark};
pub use column::{Column, Fit};
pub use details::{Detail, Details};
pub use table::Table;
