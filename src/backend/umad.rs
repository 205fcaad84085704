//! Finds umad devices.

use crate::data::rdma::DevicePort;
use crate::files::Files;
use std::collections::BTreeMap;

const CLASS: &str = "/sys/class/infiniband_mad";

/// The device node of each RDMA device and port. Empty if `ib_umad` is not loaded.
pub(super) fn device_nodes(files: &dyn Files) -> BTreeMap<DevicePort, String> {
    let mut nodes = BTreeMap::new();
    for name in files.names(CLASS) {
        // The issm devices beside these must never be opened: that claims to be a subnet manager.
        if !name.starts_with("umad") {
            continue;
        }
        let folder = format!("{CLASS}/{name}");
        if let Some(device) = files.text(&folder, "ibdev")
            && let Some(number) = files.number(&folder, "port")
        {
            nodes.insert(
                DevicePort { device, number },
                format!("/dev/infiniband/{name}"),
            );
        }
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Memory;

    #[test]
    fn an_issm_device_is_never_offered() {
        let mut files = Memory::default();
        for (name, port) in [("umad0", "1"), ("issm1", "2")] {
            files.put(&format!("{CLASS}/{name}/ibdev"), "mlx5_0\n");
            files.put(&format!("{CLASS}/{name}/port"), port);
        }
        let nodes: Vec<String> = device_nodes(&files).into_values().collect();
        assert_eq!(nodes, ["/dev/infiniband/umad0"]);
    }
}
