//! What can be observed, as plain data. Verdicts never live here, so a new check works on an old
//! dump.

pub mod accepted;
pub(crate) mod advice;
mod blob;
pub mod command_line;
pub mod config;
pub mod congestion;
pub mod counters;
pub mod devices;
pub mod fabric;
pub mod host;
pub mod hostlist;
mod ids;
pub mod limits;
pub(crate) mod nvswitch;
pub mod pci;
pub mod profile;
pub mod rate;
pub mod rdma;
mod rise;
mod section;
mod subject;
mod text;
pub mod vpd;

pub use blob::Blob;
pub use ids::{Expected, Guid, PciAddress, parse_hex, parse_integer};
pub use rise::Rise;
pub use section::{Coverage, Gap, Millis, Section, now};
pub use subject::{PortKey, Subject};
pub use text::{Text, counted, natural_key, printable, shell_word};

/// For fields that a dump leaves out while they have their default.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
