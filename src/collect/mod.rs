//! Every read from the host. A failed read becomes data, with its reason.

pub mod activity;
pub mod congestion;
mod disk;
mod files;
pub mod host;
pub mod keys;
mod memory;
pub mod pci;
mod pci_ids;
pub mod rdma;
pub mod umad;
pub mod vpd;

pub use disk::Disk;
pub use files::{Files, Handle, last_name};
pub use memory::{Entry, Memory};

pub const RUN_AS_ROOT: &str = "Run it as root, with sudo";
/// The most symbolic links that the kernel follows in one path.
pub const MOST_LINKS: usize = 40;
