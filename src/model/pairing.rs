//! How far each GPU is from each NIC, and which NIC is its own.

use super::layout::Layout;
use super::tree::{Id, LinkRate, Tree};
use super::{Role, acs};
use crate::data::PciAddress;
use crate::data::rdma::{DeviceKind, NicPort, RdmaDevice, physical_ports};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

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

/// Each GPU's own NIC.
pub struct Pairing {
    /// In order of address.
    pub gpus: Vec<Id>,
    own: BTreeMap<Id, Pair>,
    nics: BTreeMap<Id, Nic>,
    /// By function, the places of its own RDMA devices in the snapshot's list.
    devices: HashMap<PciAddress, Vec<usize>>,
}

impl Pairing {
    pub(super) fn new(tree: &Tree, layout: &Layout, rdma: &[RdmaDevice]) -> Self {
        let mut pairing = Self {
            gpus: tree.with_role(Role::Gpu),
            own: BTreeMap::new(),
            nics: Nic::each_in(tree, rdma),
            devices: own_devices(rdma),
        };
        let nics_by_top = tree.by_root_port(Role::is_nic);
        let every_nic = pairing.nics.keys().copied().collect_vec();
        let mut gpus_on_card: BTreeMap<PciAddress, usize> = BTreeMap::new();
        for &gpu in pairing.gpus.iter().filter(|gpu| !tree.has_own_ports(**gpu)) {
            let of_complex = layout.complex_of(gpu).map(|complex| &complex.nics);
            let candidates = of_complex
                .filter(|nics| !nics.is_empty())
                .or(nics_by_top.get(&tree.top(gpu)))
                .unwrap_or(&every_nic);
            let pairs = candidates.iter().map(|nic| pair(tree, layout, gpu, *nic));
            let served = |nic: Id| gpus_on_card.get(&tree[nic].address.card()).copied();
            if let Some(own) = pairs.min_by_key(|pair| pairing.rank(*pair, served(pair.nic))) {
                *gpus_on_card
                    .entry(tree[own.nic].address.card())
                    .or_default() += 1;
                pairing.own.insert(gpu, own);
            }
        }
        pairing.put_in_slot_order(tree);
        pairing
    }

    /// A GPU's own NIC is the nearest; of those the fastest; of those one on the usual link layer;
    /// of those the one that serves fewest.
    fn rank(&self, pair: Pair, served: Option<usize>) -> impl Ord + use<> {
        let nic = self.nics[&pair.nic];
        (
            pair.distance,
            Reverse(nic.expected_gbps),
            nic.is_on_other_layer,
            served,
            Reverse(nic.gbps),
        )
    }

    /// A NIC that is down is taken last. Where it is as near to an earlier GPU, it goes back to the
    /// one beside it.
    fn put_in_slot_order(&mut self, tree: &Tree) {
        let pairs = self
            .pairs()
            .filter(|pair| pair.distance.is_near())
            .collect_vec();
        let switch = |pair: &Pair| (tree.common_ancestor(pair.gpu, pair.nic), pair.distance);
        for group in pairs.chunk_by(|a, b| switch(a) == switch(b)) {
            let is_interchangeable =
                |pair: &Pair| Distance::between(tree, group[0].gpu, pair.nic) == pair.distance;
            if group.iter().all(is_interchangeable)
                && group.iter().map(|pair| pair.nic).all_unique()
            {
                for (pair, nic) in group.iter().zip(group.iter().map(|pair| pair.nic).sorted()) {
                    self.own.insert(pair.gpu, Pair { nic, ..*pair });
                }
            }
        }
    }

    /// The GPU with every NIC: its own first, then the rest, nearest first.
    pub(crate) fn with_every_nic(&self, tree: &Tree, layout: &Layout, gpu: Id) -> Vec<Pair> {
        let own = self.own_nic(gpu);
        let pairs = self.nics.keys().map(|nic| pair(tree, layout, gpu, *nic));
        pairs
            .sorted_by_key(|pair| (Some(pair.nic) != own, self.rank(*pair, None)))
            .collect()
    }

    /// None if there is no NIC at all, or the GPU needs none.
    pub(crate) fn pair_of(&self, gpu: Id) -> Option<Pair> {
        self.own.get(&gpu).copied()
    }

    pub(crate) fn own_nic(&self, gpu: Id) -> Option<Id> {
        self.pair_of(gpu).map(|pair| pair.nic)
    }

    /// Each GPU with its own NIC.
    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.own.values().copied()
    }

    /// Whether the host has both a GPU and a NIC.
    pub(crate) fn has_pairs(&self) -> bool {
        !self.own.is_empty()
    }

    pub(super) fn rdma_places(&self, address: PciAddress) -> &[usize] {
        self.devices.get(&address).map_or(&[], Vec::as_slice)
    }

    /// Whether it is RoCE where most NICs beside GPUs are InfiniBand, or the reverse.
    pub(crate) fn is_on_other_layer(&self, nic: Id) -> bool {
        self.nics.get(&nic).is_some_and(|nic| nic.is_on_other_layer)
    }
}

fn own_devices(rdma: &[RdmaDevice]) -> HashMap<PciAddress, Vec<usize>> {
    let own = rdma
        .iter()
        .enumerate()
        .filter(|(_, device)| !matches!(device.kind, DeviceKind::Sf | DeviceKind::Smi));
    own.filter_map(|(place, device)| Some((device.pci?, place)))
        .into_group_map()
}

/// A Data Direct NIC reaches its GPU through a function of its own, wherever the NIC itself sits.
pub(crate) fn pair(tree: &Tree, layout: &Layout, gpu: Id, nic: Id) -> Pair {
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

/// What pairing weighs of a NIC.
#[derive(Clone, Copy)]
struct Nic {
    /// One that is down or slow counts as fast as its like, so that it stays with its GPU and shows
    /// as the fault.
    expected_gbps: u32,
    gbps: Option<u32>,
    is_on_other_layer: bool,
}

impl Nic {
    fn each_in(tree: &Tree, rdma: &[RdmaDevice]) -> BTreeMap<Id, Self> {
        let ports = physical_ports(rdma).collect_vec();
        let by_function = ports.iter().into_group_map_by(|port| port.device.pci);
        let of_function = fastest_by(&ports, |port| port.device.pci);
        let of_kind = fastest_by(&ports, |port| port.kind());
        let of_chip = fastest_by(&ports, |port| port.device.device_id);
        let is_ethernet = usual_layer_is_ethernet(tree, &ports);
        let mut nics = BTreeMap::new();
        for nic in tree.having(Role::is_nic) {
            let address = Some(tree[nic].address);
            let port = by_function.get(&address).map(|ports| ports[0]);
            let of_its_like = port
                .and_then(|port| of_kind.get(&port.kind()))
                .or(of_chip.get(&tree[nic].identity.device));
            let of_slot = LinkRate::maximum(tree[nic].link).map(|rate| rate.gbps() as u32);
            let weighed = Self {
                expected_gbps: of_slot
                    .into_iter()
                    .chain(of_its_like.copied())
                    .min()
                    .unwrap_or(0),
                gbps: of_function.get(&address).copied(),
                is_on_other_layer: port.is_some_and(|port| port.port.ethernet != is_ethernet),
            };
            nics.insert(nic, weighed);
        }
        nics
    }
}

/// The Gb/s of the fastest port that is up, for each key.
fn fastest_by<K: Eq + Hash>(ports: &[NicPort], key: impl Fn(&NicPort) -> K) -> HashMap<K, u32> {
    let rates = ports
        .iter()
        .filter_map(|each| Some((key(each), each.port.live_gbps()? as u32)));
    rates.into_grouping_map().max()
}

/// By the cards that share a root port with a GPU, or else by all. The faster kind wins a tie.
fn usual_layer_is_ethernet(tree: &Tree, ports: &[NicPort]) -> bool {
    let gpu_tops: HashSet<Id> = tree
        .with_role(Role::Gpu)
        .iter()
        .map(|gpu| tree.top(*gpu))
        .collect();
    let is_near = |port: &&NicPort| {
        let id = port.device.pci.and_then(|address| tree.find(address));
        id.is_some_and(|id| gpu_tops.contains(&tree.top(id)))
    };
    let has_near = ports.iter().any(|port| is_near(&port));
    let weight = |is_ethernet: bool| {
        let voters = ports.iter().filter(|port| !has_near || is_near(port));
        let on_layer = voters
            .filter(|each| each.port.ethernet == is_ethernet)
            .collect_vec();
        let cards = on_layer
            .iter()
            .map(|each| each.device.card())
            .unique()
            .count();
        let rates = on_layer.iter().filter_map(|each| each.port.live_gbps());
        (cards, rates.map(|gbps| gbps as u32).max())
    };
    weight(true) > weight(false)
}
