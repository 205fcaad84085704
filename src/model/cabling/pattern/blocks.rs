//! Groups the switches that are cabled alike: a pod's leaves under its spines, or the spines that
//! share a set of cores.

use super::face::Face;
use crate::data::fabric::NodeId;
use crate::model::graph::{Graph, mostly_agree};
use crate::model::most_common;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Each lower switch has about as many cables to each upper one.
pub(super) struct Block {
    /// That of the lower switches.
    pub tier: u8,
    /// In order of name.
    pub lower: Vec<NodeId>,
    /// In order of id.
    pub upper: Vec<NodeId>,
    /// The lower switches' ports, toward the upper ones.
    pub up: Face,
    /// The upper switches' ports, toward the lower ones.
    pub down: Face,
}

/// A switch's neighbours in the tier above, once for each cable and in order of id.
pub(super) fn switches_above(graph: &Graph, id: NodeId) -> Vec<NodeId> {
    let neighbours = graph.neighbouring_switches(id);
    let above = neighbours.filter(|peer| graph[*peer].tier > graph[id].tier);
    above.sorted().collect()
}

/// The commonest way to be cabled founds a block, and what resembles it joins.
pub(super) fn find(graph: &Graph) -> Vec<Block> {
    let mut groups: Vec<Group> = Vec::new();
    let mut under: FxHashMap<NodeId, Vec<usize>> = FxHashMap::default();
    for group in identical_switches(graph) {
        let candidates = group.upper.iter().filter_map(|upper| under.get(upper));
        let mut candidates = candidates.flatten().copied().unique();
        if let Some(index) = candidates.find(|index| groups[*index].takes(&group)) {
            groups[index].lower.extend(group.lower);
            continue;
        }
        for upper in &group.upper {
            under.entry(*upper).or_default().push(groups.len());
        }
        groups.push(group);
    }
    let blocks = groups.into_iter().map(|group| group.into_block(graph));
    blocks
        .sorted_by_key(|block| (block.tier, graph[block.lower[0]].rank))
        .collect()
}

struct Group {
    lower: Vec<NodeId>,
    upper: Vec<NodeId>,
}

/// The largest groups first.
fn identical_switches(graph: &Graph) -> impl Iterator<Item = Group> {
    let mut by_upper: BTreeMap<Vec<NodeId>, Vec<NodeId>> = BTreeMap::new();
    for id in graph.switches() {
        let is_seen = !graph.fabric.node(id).frontier && graph.is_on_whole_subnet(id);
        if graph[id].uplinks > 0 && is_seen && !graph.is_later_chip(id) {
            let mut upper = switches_above(graph, id);
            upper.dedup();
            by_upper.entry(upper).or_default().push(id);
        }
    }
    let groups = by_upper
        .into_iter()
        .map(|(upper, lower)| Group { lower, upper });
    groups.sorted_by_key(|group| Reverse((group.lower.len(), group.upper.len())))
}

impl Group {
    fn takes(&self, other: &Self) -> bool {
        let is_among = |id: &NodeId| self.upper.binary_search(id).is_ok();
        mostly_agree(&self.upper, &other.upper) || other.upper.iter().all(is_among)
    }

    fn into_block(mut self, graph: &Graph) -> Block {
        self.lower.sort_by_key(|id| graph[*id].rank);
        let mut cable_counts = Vec::new();
        for id in &self.lower {
            let above = switches_above(graph, *id);
            cable_counts.extend(above.chunk_by(|a, b| a == b).map(<[_]>::len));
        }
        // The larger wins a tie, since cables go missing.
        let cables = most_common(cable_counts.into_iter().map(Reverse));
        let cables = cables.map_or(1, |usual| usual.value.0);
        let tier = graph[self.lower[0]].tier;
        Block {
            tier,
            up: Face::of(graph, &self.lower, &self.upper, cables),
            down: Face::of(graph, &self.upper, &self.lower, cables),
            lower: self.lower,
            upper: self.upper,
        }
    }
}
