//! Finds umad devices.

use crate::data::Text;
use crate::files::Files;
use std::collections::BTreeMap;

const CLASS: &str = "/sys/class/infiniband_mad";

/// The device node of each RDMA device and port. Empty if `ib_umad` is not loaded.
pub fn device_nodes(files: &dyn Files) -> BTreeMap<(Text, u8), String> {
    // The issm devices beside these must never be opened: that claims to be a subnet manager.
    let names = files
        .names(CLASS)
        .into_iter()
        .filter(|name| name.starts_with("umad"));
    let entry = |name: String| {
        let folder = format!("{CLASS}/{name}");
        Some((
            (
                files.text(&folder, "ibdev")?,
                files.number(&folder, "port")?,
            ),
            format!("/dev/infiniband/{name}"),
        ))
    };
    names.filter_map(entry).collect()
}
