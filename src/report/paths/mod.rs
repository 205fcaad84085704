//! Each GPU's way to the network: PCIe links, NIC, cable and switch port.

mod matrix;
mod nccl;
mod path;
mod table;

pub use matrix::MatrixTable;
pub use nccl::{nccl_export_line, nccl_omissions};
pub use path::{Path, port_of};
pub use table::{NARROWEST, PathTable};

pub(super) use nccl::nccl_ib_hca;
pub(super) use path::Capacity;
