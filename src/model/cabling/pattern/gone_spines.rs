//! A spine or a core that is gone leaves the same ports vacant on every switch below it.

use super::blocks::Block;
use super::face::Slot;
use super::{Inference, Socket};
use crate::data::fabric::{NodeId, PortRef};
use crate::data::hostlist::Numbered;
use crate::model::cabling::{Defect, GoneSwitch};
use crate::model::graph::Graph;
use itertools::Itertools;

/// Fewer switches than this show no pattern.
const FEWEST_BELOW: usize = 2;

pub(super) fn find(graph: &Graph, blocks: &[Block], found: &mut Inference) {
    for block in blocks {
        let slots = block.up.slots();
        let gaps = slots.iter().filter(|slot| slot.is_inside()).count();
        let are_gaps_rare = gaps == 1 || gaps * 3 <= block.upper.len();
        let mut gone = slots
            .iter()
            .filter(|slot| is_hung(block, slot) || (are_gaps_rare && is_gap(graph, block, slot)))
            .collect_vec();
        if gone.is_empty() {
            gone.extend(
                slots
                    .iter()
                    .find(|slot| is_lost_end(graph, blocks, block, slot)),
            );
        }
        for slot in gone {
            let switch = gone_switch(graph, blocks, block, slot, found);
            found.add(Defect::SwitchGone(switch));
        }
    }
    find_only_core(graph, blocks, found);
}

/// Just below a leaf's uplinks may lie the ports of a hung host.
fn is_hung(block: &Block, slot: &Slot) -> bool {
    let may_be_a_host = block.tier == 1
        && slot.before.is_none()
        && usize::from(slot.numbers[0]) <= block.up.port_count() / 2;
    slot.is_silent && !may_be_a_host && block.lower.len() * block.up.cables >= FEWEST_BELOW
}

fn is_gap(graph: &Graph, block: &Block, slot: &Slot) -> bool {
    block.lower.len() >= FEWEST_BELOW
        && slot.is_inside()
        && block.up.is_orderly
        && !block.up.is_skipped_by_names(graph, slot)
}

/// Spare ports beside the uplinks are usual, so there it takes more evidence.
fn is_lost_end(graph: &Graph, blocks: &[Block], block: &Block, slot: &Slot) -> bool {
    if slot.is_inside() || slot.beside().next().is_none() || block.lower.len() < FEWEST_BELOW {
        return false;
    }
    let siblings = blocks
        .iter()
        .filter(|other| other.tier == block.tier && !std::ptr::eq(*other, block))
        .collect_vec();
    if siblings.iter().any(|other| uses_slot(other, slot)) {
        return is_one_short_of(graph, &siblings, block, slot);
    }
    // All pods alike are so by design.
    let has_twin = siblings
        .iter()
        .any(|other| other.up.used_numbers() == block.up.used_numbers());
    !has_twin && (lacks_number_one(graph, block, slot) || completes_half(graph, block, slot))
}

fn uses_slot(block: &Block, slot: &Slot) -> bool {
    slot.numbers.iter().all(|number| block.up.is_used(*number))
}

/// A pod that is half built lacks more than one, or is short of leaves as well.
fn is_one_short_of(graph: &Graph, siblings: &[&Block], block: &Block, slot: &Slot) -> bool {
    let is_whole_twin = |other: &&&Block| {
        let lacks_half = other.upper.len() == 2;
        uses_slot(other, slot)
            && other.upper.len() == block.upper.len() + 1
            && other.up.cables == block.up.cables
            && (!lacks_half || load(graph, block) * 4 >= load(graph, other) * 3)
    };
    siblings.iter().filter(is_whole_twin).count() * 2 >= siblings.len()
}

/// What the block's uplinks serve: its adapters, or else its switches.
fn load(graph: &Graph, block: &Block) -> usize {
    let each = |id: &NodeId| usize::from(graph[*id].adapters).max(1);
    block.lower.iter().map(each).sum()
}

/// The others are numbered from 2.
fn lacks_number_one(graph: &Graph, block: &Block, slot: &Slot) -> bool {
    let Some(((next, _), name)) = slot.after.zip(block.up.name_in(graph, slot)) else {
        return false;
    };
    Numbered::pair(&name, &graph[next].name).is_some_and(|(missing, _)| missing.number == 1)
}

/// With the slot, the uplinks would start in the middle of the switch, or end at its last port, and
/// be as many as a design would have.
fn completes_half(graph: &Graph, block: &Block, slot: &Slot) -> bool {
    let face = &block.up;
    let uplinks = face.used_numbers().len();
    let reaches_an_end = match slot.before {
        None => face.starts_a_half(slot.numbers[0].into()),
        Some(_) => slot.numbers.last().map(|last| usize::from(*last)) == Some(face.port_count()),
    };
    let fullest = block.lower.iter().map(|id| graph[*id].adapters).max();
    let adapters = usize::from(fullest.unwrap_or(0));
    let restores_balance = uplinks < adapters && adapters <= uplinks + face.cables;
    let fills_half = uplinks + face.cables == face.port_count() / 2;
    let survivors = block.upper.len();
    let is_round = (survivors + 1).is_power_of_two();
    let is_lopsided = restores_balance && (survivors >= 3 || (survivors == 2 && fills_half));
    let is_uneven = is_round && (survivors >= 7 || (survivors == 3 && adapters > uplinks));
    reaches_an_end && (is_lopsided || is_uneven)
}

fn gone_switch(
    graph: &Graph,
    blocks: &[Block],
    block: &Block,
    slot: &Slot,
    found: &Inference,
) -> GoneSwitch {
    let mut ports = block.up.ports_in(graph, slot);
    ports.extend(ports_from_above(
        graph,
        blocks,
        block,
        slot.is_silent,
        found,
    ));
    GoneSwitch {
        switches_behind: Vec::new(),
        name: block.up.name_in(graph, slot),
        tier: block.tier + 1,
        ports,
        adapters: Vec::new(),
    }
}

/// A pod's lost spine leaves a slot on the cores that have fewest of the pod's spines.
fn ports_from_above(
    graph: &Graph,
    blocks: &[Block],
    pod: &Block,
    is_silent: bool,
    found: &Inference,
) -> Vec<PortRef> {
    let is_in_pod = |id: &NodeId| pod.upper.binary_search(id).is_ok();
    let planes = blocks.iter().filter(|block| block.tier == pod.tier + 1);
    let planes =
        planes.min_set_by_key(|plane| plane.lower.iter().filter(|id| is_in_pod(id)).count());
    let mut candidates = Vec::new();
    for plane in planes {
        for slot in plane.down.slots() {
            let ports = plane.down.ports_in(graph, &slot);
            let is_free = ports.first().is_some_and(|first| !found.explains(*first));
            if is_free && slot.is_silent == is_silent && slot.beside().next().is_some() {
                let is_beside_pod = slot.beside().any(|id| is_in_pod(&id));
                let is_usual = blocks
                    .iter()
                    .any(|other| other.tier == plane.tier && other.down.is_used(slot.numbers[0]));
                candidates.push(((is_usual, is_beside_pod, slot.is_inside()), ports));
            }
        }
    }
    let best = candidates.into_iter().max_by_key(|(fit, _)| *fit);
    best.map_or(Vec::new(), |(_, ports)| ports)
}

/// Spines that have no uplinks at all, where the rest do, have lost the only core of their plane.
fn find_only_core(graph: &Graph, blocks: &[Block], found: &mut Inference) {
    let mut planes = blocks.iter().filter(|block| block.tier == 2);
    let Some(plane) = planes.find(|plane| plane.upper.len() == 1) else {
        return;
    };
    let subnet = |id: NodeId| graph.subnet(graph.main_port(id)).id;
    let orphans = graph
        .switches()
        .filter(|id| graph[*id].tier == plane.tier && graph[*id].uplinks == 0)
        .filter(|id| subnet(*id) == subnet(plane.lower[0]))
        .collect_vec();
    let ports = orphans
        .iter()
        .cartesian_product(plane.up.used_numbers())
        .map(|(id, number)| PortRef::new(*id, number))
        .collect_vec();
    let are_vacant = ports.iter().all(|at| Socket::at(graph, *at).is_vacant());
    if orphans.len() == plane.lower.len() && !ports.is_empty() && are_vacant {
        found.add(Defect::SwitchGone(GoneSwitch {
            switches_behind: Vec::new(),
            name: None,
            tier: plane.tier + 1,
            ports,
            adapters: Vec::new(),
        }));
    }
}
