//! Cables between switches that lead to the wrong one.

use super::Inference;
use super::blocks::Block;
use super::strays::{self, Stray};
use crate::data::fabric::{Link, NodeId};
use crate::model::cabling::Defect;
use crate::model::graph::{Graph, Place};
use itertools::Itertools;

pub(super) fn find(graph: &Graph, blocks: &[Block], found: &mut Inference) {
    find_sideways(graph, found);
    let mut strays = Vec::new();
    for block in blocks.iter().filter(|block| block.up.is_orderly) {
        strays.extend(strays_in(graph, block));
    }
    for pair in strays::take_swapped(&mut strays) {
        found.add(Defect::Swapped(pair));
    }
}

fn find_sideways(graph: &Graph, found: &mut Inference) {
    let tier = |id: NodeId| graph[id].tier;
    let level = graph.links.iter().filter(|link| {
        graph.fabric.node(link.far.node).is_switch() && tier(link.near.node) == tier(link.far.node)
    });
    let (loops, level): (Vec<Link>, Vec<Link>) =
        level.partition(|link| link.near.node == link.far.node);
    for link in loops {
        found.add(Defect::Sideways(link));
    }
    for (tier, links) in level
        .into_iter()
        .into_group_map_by(|link| tier(link.near.node))
        .into_iter()
        .sorted()
    {
        if !is_a_mesh(graph, tier, &links) {
            for link in links.into_iter().filter(|link| is_in_a_tree(graph, *link)) {
                found.add(Defect::Sideways(link));
            }
        }
    }
}

/// In a ring, a dragonfly or a row of pairs, most switches have such cables.
fn is_a_mesh(graph: &Graph, tier: u8, links: &[Link]) -> bool {
    let joined = links
        .iter()
        .flat_map(|link| link.ends())
        .map(|end| end.node);
    let all = graph.switches().filter(|id| graph[*id].tier == tier);
    links.len() > 2 && joined.unique().count() * 2 > all.count()
}

/// Whether both switches reach the rest mainly through other tiers.
fn is_in_a_tree(graph: &Graph, link: Link) -> bool {
    link.ends().iter().all(|end| {
        let is_level = |peer: &NodeId| graph[*peer].tier == graph[end.node].tier;
        let (level, others): (Vec<_>, Vec<_>) =
            graph.neighbouring_switches(end.node).partition(is_level);
        graph.is_on_whole_subnet(end.node) && level.len() <= others.len()
    })
}

/// Uplinks whose upper end is not where like switches have it. Their near end is that one.
fn strays_in(graph: &Graph, block: &Block) -> Vec<Stray> {
    let mut strays = Vec::new();
    let mut uplinks = 0;
    for &switch in &block.lower {
        let usual_ports = block.down.numbers_toward(switch);
        for link in graph.fabric.links_of(switch) {
            let Some(upper) = block.up.neighbour_at(link.near.number) else {
                continue;
            };
            uplinks += 1;
            // Parallel cables may cross each other.
            let is_in_usual_port = usual_ports.is_empty() || usual_ports.contains(&link.far.number);
            let is_uplink = graph[link.far.node].tier > block.tier;
            if is_uplink && (link.far.node != upper || !is_in_usual_port) {
                let ports = usual_ports.iter().map(|number| Place {
                    node: upper,
                    port: Some(*number),
                });
                strays.push(Stray::new(link.reversed(), upper, ports.collect()));
            }
        }
    }
    // Where many are out of order, nobody cabled to an order.
    if strays.len() > 4 && strays.len() * 8 > uplinks {
        strays.clear();
    }
    strays
}
