//! The NUMA layout: GPUs sit straight on NVIDIA's root ports, and go with the NICs of their node.

use super::{Complex, Layout, LayoutKind, nvidia_gpus};
use crate::model::Role;
use crate::model::tree::{Id, Tree};
use std::collections::BTreeMap;

pub(super) fn recognise(tree: &Tree) -> Option<Layout> {
    let is_on_nvidia_root = |gpu: Id| {
        let port = tree[gpu].parent;
        port.is_some_and(|port| tree[port].role().is_nvidia_root())
    };
    let may_have_connectx =
        !tree.with_role(Role::Connectx).is_empty() || !tree.pci.recorded.every_function;
    if !may_have_connectx || !nvidia_gpus(tree).into_iter().any(is_on_nvidia_root) {
        return None;
    }
    Some(Layout {
        complexes: numa_complexes(tree),
        ..Layout::of_kind(LayoutKind::Numa)
    })
}

/// The ConnectX NICs and GPUs of each NUMA node, if a GPU sits straight on a root port.
pub fn numa_complexes(tree: &Tree) -> Vec<Complex> {
    let gpus = nvidia_gpus(tree);
    if !gpus.iter().any(|gpu| is_on_root_port(tree, *gpu)) {
        return Vec::new();
    }
    let mut by_node: BTreeMap<_, Complex> = BTreeMap::new();
    for gpu in gpus {
        let complex = by_node.entry(tree.numa_node(gpu)).or_default();
        complex.gpus.push(gpu);
    }
    for nic in tree.with_role(Role::Connectx) {
        if let Some(complex) = by_node.get_mut(&tree.numa_node(nic)) {
            complex.nics.push(nic);
        }
    }
    let mut complexes: Vec<Complex> = by_node.into_values().collect();
    complexes.retain(|complex| !complex.nics.is_empty());
    complexes.sort_by_key(|complex| complex.nics[0]);
    complexes
}

fn is_on_root_port(tree: &Tree, id: Id) -> bool {
    tree[id]
        .parent
        .is_some_and(|port| tree[port].parent.is_none())
}
