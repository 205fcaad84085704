//! Whether a node is a virtual machine. With no host details, its PCI tree can show it.

use super::Role;
use super::tree::Tree;
use crate::data::Section;
use crate::data::devices::{MICROSOFT, QEMU, VMWARE};
use crate::data::host::Host;
use crate::data::pci::has_vf_ids;

pub(super) fn is_guest(host: &Section<Host>, tree: &Tree) -> bool {
    if host.coverage.has_data() {
        return host.guest;
    }
    has_emulated_bridge(tree) || is_flat_with_virtual_devices(tree)
}

fn has_emulated_bridge(tree: &Tree) -> bool {
    let mut bridges = tree.having(Role::is_bridge).into_iter();
    bridges.any(|id| matches!(tree[id].identity.vendor, Some(QEMU | VMWARE)))
}

/// Hyper-V gives each device a domain of its own, and no bridge.
fn is_flat_with_virtual_devices(tree: &Tree) -> bool {
    let is_virtual = |id| {
        let identity = &tree[id].identity;
        has_vf_ids(identity.vendor, identity.device)
            || matches!(identity.vendor, Some(QEMU | VMWARE | MICROSOFT))
    };
    tree.pci.recorded.parents
        && tree
            .ids()
            .all(|id| tree[id].parent.is_none() && !tree[id].role().is_bridge())
        && tree.ids().any(is_virtual)
}
