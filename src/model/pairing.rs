//! How far each GPU is from each NIC, and which NIC is its own.

use super::layout::Layout;
use super::tree::{Id, LinkRate, Tree};
use super::{Role, acs};
use crate::data::PciAddress;
use crate::data::rdma::{NicPort, RdmaDevice, physical_ports};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// nvidia-smi's names, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Distance {
    Pix,
    Pxb,
    Phb,
    Node,
    /// Across host bridges whose NUMA nodes are not known.
    #[strum(serialize = "NODE/SYS")]
    NodeOrSys,
    Sys,
    /// The source does not say how functions are connected.
    #[strum(serialize = "?")]
    Unknown,
}

impl Distance {
    pub(crate) fn between(tree: &Tree, a: Id, b: Id) -> Self {
        if !tree.pci.recorded.parents {
            return Self::Unknown;
        }
        if tree
            .common_ancestor(a, b)
            .is_some_and(|top| tree[top].role().is_bridge())
        {
            return if switches_between(tree, a, b) <= 1 {
                Self::Pix
            } else {
                Self::Pxb
            };
        }
        let root_bus = |id| {
            let root = tree[tree.top(id)].address;
            (root.domain, root.bus)
        };
        match (tree.numa_node(a), tree.numa_node(b)) {
            (Some(one), Some(other)) if one != other => Self::Sys,
            _ if root_bus(a) == root_bus(b) => Self::Phb,
            (Some(_), Some(_)) => Self::Node,
            _ => Self::NodeOrSys,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether NCCL uses GPUDirect over it by default.
    pub(crate) fn is_near(self) -> bool {
        self <= Self::Pxb
    }
}

/// Some Broadcom switches show as two levels, and are one chip.
fn switches_between(tree: &Tree, a: Id, b: Id) -> usize {
    let mut upstream_ports = acs::path(tree, a, b);
    upstream_ports.retain(|id| tree.is_upstream_port(*id));
    let is_layered = |id: Id| tree[id].role() == Role::LayeredSwitch;
    let is_inner_level = |id: Id| {
        let switch_above = tree.lineage(id).nth(2);
        is_layered(id)
            && switch_above
                .is_some_and(|outer| is_layered(outer) && upstream_ports.contains(&outer))
    };
    upstream_ports
        .iter()
        .filter(|id| !is_inner_level(**id))
        .count()
}

/// A GPU and a NIC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub gpu: Id,
    pub nic: Id,
    pub distance: Distance,
}

/// A GPU, with every NIC.
pub struct GpuNics {
    pub gpu: Id,
    /// Its own NIC first, then the rest, nearest first.
    pub nics: Vec<Pair>,
}

/// Every GPU, in order of address.
pub struct Pairing {
    pub gpus: Vec<GpuNics>,
}

impl Pairing {
    /// A GPU's own NIC is the nearest; of those the fastest; of those the one that serves fewest.
    pub(super) fn new(tree: &Tree, layout: &Layout, rdma: &[RdmaDevice]) -> Self {
        let nics = tree.having(Role::is_nic);
        let ports = physical_ports(rdma).collect_vec();
        let speeds: BTreeMap<Id, Speed> = nics
            .iter()
            .map(|nic| (*nic, Speed::of(tree, *nic, &ports)))
            .collect();
        let mut gpus_on_card: BTreeMap<PciAddress, usize> = BTreeMap::new();
        let mut gpus = Vec::new();
        for gpu in tree.with_role(Role::Gpu) {
            let mut ranked = nics
                .iter()
                .map(|nic| pair(tree, layout, gpu, *nic))
                .collect_vec();
            ranked.sort_by_key(|pair| {
                let speed = speeds[&pair.nic];
                let served = gpus_on_card.get(&tree[pair.nic].address.card()).copied();
                (
                    pair.distance,
                    Reverse(speed.expected),
                    served,
                    Reverse(speed.present),
                )
            });
            if let Some(own) = ranked.first() {
                *gpus_on_card
                    .entry(tree[own.nic].address.card())
                    .or_default() += 1;
            }
            gpus.push(GpuNics { gpu, nics: ranked });
        }
        Self { gpus }
    }

    /// None if there is no NIC at all.
    pub(crate) fn pair_of(&self, gpu: Id) -> Option<Pair> {
        self.pairs().find(|pair| pair.gpu == gpu)
    }

    pub(crate) fn own_nic(&self, gpu: Id) -> Option<Id> {
        self.pair_of(gpu).map(|pair| pair.nic)
    }

    /// Each GPU with its own NIC.
    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.gpus
            .iter()
            .filter_map(|each| each.nics.first().copied())
    }

    /// Whether the host has both a GPU and a NIC.
    pub(crate) fn has_pairs(&self) -> bool {
        self.pairs().next().is_some()
    }
}

/// A Data Direct NIC reaches its GPU through a function of its own, wherever the NIC itself sits.
fn pair(tree: &Tree, layout: &Layout, gpu: Id, nic: Id) -> Pair {
    let complex = layout
        .complex_of(gpu)
        .filter(|complex| complex.nics.contains(&nic));
    let dma_function = complex
        .and_then(|complex| complex.data_direct)
        .unwrap_or(nic);
    Pair {
        gpu,
        nic,
        distance: Distance::between(tree, gpu, dma_function),
    }
}

/// A NIC's Gb/s.
#[derive(Clone, Copy)]
struct Speed {
    /// One that is down or slow counts as fast as its like, so that it stays with its GPU and shows
    /// as the fault.
    expected: u32,
    present: Option<u32>,
}

impl Speed {
    fn of(tree: &Tree, nic: Id, ports: &[NicPort]) -> Self {
        let is_own = |port: &NicPort| port.device.pci == Some(tree[nic].address);
        let own_kind = ports
            .iter()
            .find(|port| is_own(port))
            .map(|port| port.kind());
        let of_its_like = fastest(ports, |port| Some(port.kind()) == own_kind).or_else(|| {
            fastest(ports, |port| {
                port.device.device_id == tree[nic].identity.device
            })
        });
        let of_slot = LinkRate::maximum(tree[nic].link).map(|rate| rate.gbps() as u32);
        Self {
            expected: of_slot.into_iter().chain(of_its_like).min().unwrap_or(0),
            present: fastest(ports, is_own),
        }
    }
}

fn fastest(ports: &[NicPort], is_wanted: impl Fn(&NicPort) -> bool) -> Option<u32> {
    let wanted = ports.iter().filter(|each| is_wanted(each));
    wanted
        .filter_map(|each| each.port.live_gbps())
        .map(|gbps| gbps as u32)
        .max()
}
