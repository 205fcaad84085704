//! The groups of GPU and NIC, in `rdma_topo`'s text and JSON.

mod json;
mod text;

use crate::data::PciAddress;
use crate::model::Model;
use crate::model::layout::{Complex, LayoutKind, numa_complexes};
use crate::model::tree::{Id, Tree};
use std::collections::BTreeMap;

/// A server's groups, each of which has a NIC.
pub(crate) struct Topo<'a> {
    tree: &'a Tree,
    /// Whether each group is a NUMA node, which can have several GPUs and NIC boards.
    is_by_numa_node: bool,
    complexes: Vec<Complex>,
}

/// A board's NIC functions, by the address of the bridge above them.
type Board = BTreeMap<String, Vec<Id>>;

impl<'a> Topo<'a> {
    /// A server that `rdma_topo` refuses is listed too: by NUMA node if it can be, or else each GPU
    /// with its own NIC.
    pub(crate) fn new(model: &'a Model) -> Self {
        let mut topo = Self {
            tree: &model.tree,
            is_by_numa_node: model.layout.kind == LayoutKind::Numa,
            complexes: model.layout.complexes.clone(),
        };
        if model.layout.kind == LayoutKind::General {
            let by_node = numa_complexes(&model.tree);
            topo.is_by_numa_node = !by_node.is_empty();
            topo.complexes = if topo.is_by_numa_node {
                by_node
            } else {
                pairs_as_complexes(model)
            };
        }
        topo.complexes.retain(|complex| !complex.nics.is_empty());
        topo
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.complexes.is_empty()
    }

    fn address(&self, id: Id) -> PciAddress {
        self.tree[id].address
    }

    fn addresses(&self, ids: &[Id]) -> Vec<PciAddress> {
        ids.iter().map(|id| self.address(*id)).collect()
    }

    fn has_ats(&self, nic: Id) -> Option<bool> {
        self.tree[nic].registers.ats.exists()
    }

    fn numa_node(&self, complex: &Complex) -> Option<i32> {
        self.tree.function(complex.nics[0]).numa_node
    }

    fn product(&self, complex: &Complex) -> Option<&str> {
        self.tree[complex.nics[0]].vpd.as_ref()?.name.as_deref()
    }

    fn serial_number(&self, nic: Id) -> Option<String> {
        Some(self.tree[nic].vpd.as_ref()?.field("SN")?.to_string())
    }

    /// Whether the group's NICs are listed board by board.
    fn lists_boards(&self, complex: &Complex) -> bool {
        self.is_by_numa_node && complex.nics.len() > 1
    }

    /// By serial number.
    fn boards(&self, complex: &Complex) -> BTreeMap<String, Board> {
        let mut boards: BTreeMap<String, Board> = BTreeMap::new();
        for &nic in &complex.nics {
            let serial = self.serial_number(nic).unwrap_or("unknown".into());
            let bridge = match self.tree[nic].parent {
                Some(bridge) => self.address(bridge).to_string(),
                None => "none".into(),
            };
            let board = boards.entry(serial).or_default();
            board.entry(bridge).or_default().push(nic);
        }
        boards
    }
}

fn pairs_as_complexes(model: &Model) -> Vec<Complex> {
    let mut pairs: Vec<_> = model.pairing.pairs().collect();
    pairs.sort_by_key(|pair| pair.nic);
    pairs
        .iter()
        .map(|pair| Complex {
            gpus: vec![pair.gpu],
            nics: vec![pair.nic],
            ..Complex::default()
        })
        .collect()
}

fn members(complex: &Complex) -> Vec<Id> {
    let data_direct = complex.data_direct.as_slice();
    [&complex.nics, &complex.gpus, data_direct, &complex.drives].concat()
}
