//! How far each GPU is from each NIC, and which NIC is its own.

use super::Role;
use super::layout::Layout;
use super::tree::{Id, LinkRate, Tree};
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// nvidia-smi's names, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Pix,
    Pxb,
    Phb,
    Node,
    /// Across host bridges whose NUMA nodes are not known.
    NodeOrSys,
    Sys,
    /// The source does not say how functions are connected.
    Unknown,
}

impl Distance {
    pub fn between(tree: &Tree, a: Id, b: Id) -> Self {
        if !tree.pci.recorded.parents {
            return Self::Unknown;
        }
        if tree
            .common_ancestor(a, b)
            .is_some_and(|top| tree[top].role().is_bridge())
        {
            let switches = super::acs::path(tree, a, b)
                .into_iter()
                .filter(|id| tree.is_upstream_port(*id))
                .collect_vec();
            // Some Broadcom switches show as two levels, and are one chip.
            let is_inner_level = |id: Id| {
                let outer = tree
                    .lineage(id)
                    .nth(2)
                    .filter(|outer| switches.contains(outer));
                tree[id].role() == Role::LayeredSwitch
                    && outer.is_some_and(|outer| tree[outer].role() == Role::LayeredSwitch)
            };
            return if switches.iter().filter(|id| !is_inner_level(**id)).count() <= 1 {
                Self::Pix
            } else {
                Self::Pxb
            };
        }
        let root_bus = |id| {
            (
                tree[tree.top(id)].address.domain,
                tree[tree.top(id)].address.bus,
            )
        };
        match tree.numa_node(a).zip(tree.numa_node(b)) {
            Some((a, b)) if a != b => Self::Sys,
            _ if root_bus(a) == root_bus(b) => Self::Phb,
            Some(_) => Self::Node,
            None => Self::NodeOrSys,
        }
    }

    pub fn name(self) -> &'static str {
        ["PIX", "PXB", "PHB", "NODE", "NODE/SYS", "SYS", "?"][self as usize]
    }

    /// Whether NCCL uses GPUDirect over it by default.
    pub fn is_near(self) -> bool {
        self <= Self::Pxb
    }
}

pub struct GpuNics {
    pub gpu: Id,
    /// Its own NIC first, then the rest, nearest first.
    pub nics: Vec<(Id, Distance)>,
}

pub struct Pairing {
    pub gpus: Vec<GpuNics>,
}

impl Pairing {
    pub fn new(tree: &Tree, layout: &Layout, rdma: &[RdmaDevice]) -> Self {
        let nics = tree.having(Role::is_nic);
        let speeds = speeds(tree, &nics, rdma);
        let mut served: BTreeMap<_, usize> = BTreeMap::new();
        let pair = |gpu: Id| {
            // A Data Direct NIC reaches its GPU through a function of its own, wherever the NIC itself sits.
            let complex = layout.complex_of(gpu);
            let seat = |nic: Id| {
                complex
                    .filter(|complex| complex.nics.contains(&nic))
                    .and_then(|complex| complex.data_direct)
            };
            let mut ranked = nics
                .iter()
                .map(|nic| {
                    (
                        *nic,
                        Distance::between(tree, gpu, seat(*nic).unwrap_or(*nic)),
                    )
                })
                .collect_vec();
            ranked.sort_by_key(|(nic, distance)| {
                let (usual, present) = speeds[nic];
                (
                    *distance,
                    Reverse(usual),
                    served.get(&tree[*nic].address.card()).copied().unwrap_or(0),
                    Reverse(present),
                )
            });
            ranked
                .first()
                .into_iter()
                .for_each(|(own, _)| *served.entry(tree[*own].address.card()).or_default() += 1);
            GpuNics { gpu, nics: ranked }
        };
        Self {
            gpus: tree.with_role(Role::Gpu).into_iter().map(pair).collect(),
        }
    }

    pub fn own_nic(&self, gpu: Id) -> Option<Id> {
        Some(
            self.gpus
                .iter()
                .find(|each| each.gpu == gpu)?
                .nics
                .first()?
                .0,
        )
    }

    /// Each GPU that has a NIC, with that NIC and their distance.
    pub fn pairs(&self) -> impl Iterator<Item = (Id, Id, Distance)> {
        self.gpus.iter().filter_map(|each| {
            each.nics
                .first()
                .map(|(nic, distance)| (each.gpu, *nic, *distance))
        })
    }
}

/// Gb/s that each NIC should carry, and that it does. One that is down or slow counts as fast as its like, so that it
/// stays with its GPU and shows as the fault.
fn speeds(tree: &Tree, nics: &[Id], rdma: &[RdmaDevice]) -> BTreeMap<Id, (u32, Option<u32>)> {
    let physical = rdma.iter().filter(|device| device.kind == DeviceKind::Pf);
    let ports = physical
        .flat_map(|device| device.ports.iter().map(move |port| (device, port)))
        .collect_vec();
    let fastest = |wanted: &dyn Fn(&RdmaDevice, &RdmaPort) -> bool| {
        let chosen = ports.iter().filter(|(device, port)| wanted(device, port));
        chosen
            .filter_map(|(_, port)| port.live_gbps())
            .map(|gbps| gbps as u32)
            .max()
    };
    let speed = |nic: Id| {
        let slot = LinkRate::maximum(tree[nic].link).map(|rate| rate.gbps() as u32);
        let is_own = |device: &RdmaDevice| device.pci == Some(tree[nic].address);
        let own = ports.iter().find(|(device, _)| is_own(device));
        let usual = own.and_then(|(own, own_port)| {
            let kind = (own.device_id, &own.board_id, own_port.ethernet);
            fastest(&|device, port| (device.device_id, &device.board_id, port.ethernet) == kind)
        });
        let usual =
            usual.or_else(|| fastest(&|device, _| device.device_id == tree[nic].identity.device));
        (
            [slot, usual].into_iter().flatten().min().unwrap_or(0),
            fastest(&|device, _| is_own(device)),
        )
    };
    nics.iter().map(|nic| (*nic, speed(*nic))).collect()
}
