//! Changes of congestion parameters and ACS, with the journal and undo.

mod acs;
mod commands;
mod profiles;
mod transactions;

use crate::support::Folder;
use rdmascope::files::Memory;
use rdmascope::sim::demo;
use rdmascope::sim::server::cc_params;

/// The parameters of mlx5_0.
const FIRST: &str = "/sys/kernel/debug/mlx5/0000:19:00.0/cc_params";

fn healthy_node() -> Folder {
    Folder::with_node(&demo::healthy().server.files)
}

/// A server whose mlx5_0 has a second port, with that value of `rp_gd`.
fn with_second_port(rp_gd: &str) -> Memory {
    let mut server = demo::healthy().server;
    server.put(
        "/sys/class/infiniband/mlx5_0/ports/2",
        &[("state", "4: ACTIVE")],
    );
    server.put(&cc_params("19:00.1".parse().unwrap()), &[("rp_gd", rp_gd)]);
    server.files
}
