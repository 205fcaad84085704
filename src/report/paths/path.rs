//! The links from a GPU to its switch, and the narrowest of them.

use crate::data::fabric::PortRef;
use crate::data::rdma::{NicPort, RdmaDevice};
use crate::model::layout::LayoutKind;
use crate::model::pairing::Pair;
use crate::model::tree::{Hop, Id, Tree};
use crate::model::{Model, acs};
use itertools::Itertools;

/// A part of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    GpuLink,
    /// The links between switches, or to the CPU.
    Between,
    NicLink,
    Cable,
}

impl Stage {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::GpuLink => "the GPU's link",
            Self::Between => "a link between bridges",
            Self::NicLink => "the NIC's link",
            Self::Cable => "the cable",
        }
    }
}

/// A PCIe link, and the part of the path that it is in.
pub struct PathLink {
    pub stage: Stage,
    pub hop: Hop,
}

/// What a link or a cable can carry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub stage: Stage,
    pub gbps: f32,
}

/// One GPU's way to the network.
pub struct Path {
    pub gpu: Id,
    /// The GPU with its own NIC. None if the host has no NIC.
    pub pair: Option<Pair>,
    /// From the GPU to the NIC.
    pub links: Vec<PathLink>,
    /// Every function that the traffic passes, both ends included.
    pub functions: Vec<Id>,
    /// The NIC's end of its cable, in the subnet.
    pub cable: Option<PortRef>,
    /// None if all are equally wide.
    pub narrowest: Option<Capacity>,
}

/// The NIC's first port that is up, or else its first.
pub fn port_of(model: &Model, nic: Id) -> Option<NicPort<'_>> {
    model
        .rdma_devices(model.tree[nic].address)
        .flat_map(RdmaDevice::nic_ports)
        .min_by_key(|each| !each.port.is_active())
}

impl Path {
    pub(crate) fn of(model: &Model, gpu: Id) -> Self {
        let tree = &model.tree;
        let pair = model.pairing.pair_of(gpu);
        let mut functions = vec![gpu];
        let mut nic_side = Vec::new();
        if let Some(pair) = pair {
            let end = dma_function(model, pair);
            functions.extend(acs::path(tree, gpu, end));
            functions.extend([end, pair.nic]);
            nic_side = links_above(tree, end, Stage::NicLink, &functions);
        }
        let mut links = links_above(tree, gpu, Stage::GpuLink, &functions);
        links.extend(nic_side.into_iter().rev());

        let port = pair.and_then(|pair| port_of(model, pair.nic));
        let of_links = links
            .iter()
            .filter_map(|link| link_capacity(model, gpu, link));
        let capacities = of_links.chain(port.and_then(cable_capacity)).collect_vec();
        Self {
            gpu,
            pair,
            links,
            functions: functions.into_iter().unique().collect(),
            cable: port.and_then(|port| model.place_in_fabric(port)),
            narrowest: narrowest(&capacities),
        }
    }
}

/// The function by which the NIC reaches the GPU: its Data Direct function, or else itself.
fn dma_function(model: &Model, pair: Pair) -> Id {
    let complex = model.layout.complex_of(pair.gpu);
    complex
        .and_then(|complex| complex.data_direct)
        .unwrap_or(pair.nic)
}

/// The link of one end of a path, then those above it that the path crosses.
fn links_above(tree: &Tree, end: Id, own_stage: Stage, on_path: &[Id]) -> Vec<PathLink> {
    let mut links = Vec::new();
    for hop in tree.hops(end) {
        if hop.device == end {
            links.push(PathLink {
                stage: own_stage,
                hop,
            });
        } else if hop.port.is_some_and(|port| on_path.contains(&port)) {
            links.push(PathLink {
                stage: Stage::Between,
                hop,
            });
        }
    }
    links
}

fn link_capacity(model: &Model, gpu: Id, link: &PathLink) -> Option<Capacity> {
    let mut rate = link.hop.current?;
    if link.stage == Stage::GpuLink {
        // On Grace and Vera a GPU has a faster link than PCIe.
        if model.layout.kind == LayoutKind::Numa {
            return None;
        }
        // An idle GPU speeds its link up when it has work. One that lags alone may not be idle.
        if let Some(expected) = link.hop.expected
            && !lags_its_twins(model, rate.generation)
            && can_speed_up(&model.tree, gpu, expected.generation)
        {
            rate.generation = expected.generation;
        }
    }
    Some(Capacity {
        stage: link.stage,
        gbps: rate.gbps(),
    })
}

fn lags_its_twins(model: &Model, generation: u8) -> bool {
    let gpus = &model.pairing.gpus;
    let faster = gpus
        .iter()
        .filter(|gpu| model.tree[**gpu].link.speed > Some(generation));
    faster.count() * 2 >= gpus.len()
}

fn can_speed_up(tree: &Tree, gpu: Id, generation: u8) -> bool {
    let registers = &tree[gpu].registers;
    !registers.speed_change_disabled
        && registers
            .target_speed
            .is_some_and(|target| target >= generation)
}

fn cable_capacity(NicPort { port, .. }: NicPort) -> Option<Capacity> {
    let gbps = if port.is_down() { 0.0 } else { port.gbps? };
    Some(Capacity {
        stage: Stage::Cable,
        gbps,
    })
}

fn narrowest(capacities: &[Capacity]) -> Option<Capacity> {
    let least = capacities.iter().min_by(|a, b| a.gbps.total_cmp(&b.gbps))?;
    let is_any_wider = capacities.iter().any(|other| other.gbps > least.gbps);
    is_any_wider.then_some(*least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hop_is_narrowest_only_if_another_is_wider() {
        let link = Capacity {
            stage: Stage::NicLink,
            gbps: 504.0,
        };
        let cable = Capacity {
            stage: Stage::Cable,
            gbps: 400.0,
        };
        assert_eq!(narrowest(&[link, cable]), Some(cable));
        assert_eq!(narrowest(&[link, link]), None);
        assert_eq!(narrowest(&[]), None);
    }
}
