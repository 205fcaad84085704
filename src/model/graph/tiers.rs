//! Which switches are leaves, and how far above the leaves each of the others is.

use super::Graph;
use crate::data::fabric::{Fabric, NodeId};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::VecDeque;

const LEAF: u8 = 1;

/// Once for each cable.
pub(super) fn neighbouring_switches(fabric: &Fabric, id: NodeId) -> impl Iterator<Item = NodeId> {
    let neighbours = fabric.node(id).neighbours().map(|peer| peer.node);
    neighbours.filter(|peer| fabric.node(*peer).is_switch())
}

impl Graph {
    pub(crate) fn is_leaf(&self, id: NodeId) -> bool {
        self[id].tier == LEAF
    }

    pub(super) fn find_tiers(&mut self) {
        self.count_adapters();
        let fabric = self.fabric.clone();
        let mut ahead = self.find_leaves();
        while let Some(id) = ahead.pop_front() {
            let tier = self[id].tier;
            let mut uplinks = 0usize;
            for peer in neighbouring_switches(&fabric, id) {
                if self[peer].tier == 0 {
                    self.facts[peer as usize].tier = tier.saturating_add(1);
                    ahead.push_back(peer);
                }
                if self[peer].tier > tier {
                    uplinks += 1;
                }
            }
            self.facts[id as usize].uplinks = uplinks as u8;
        }
    }

    fn count_adapters(&mut self) {
        for id in self.switches().collect_vec() {
            let neighbours = self.fabric.node(id).neighbours();
            let adapters = neighbours.filter(|peer| self.is_adapter(peer.node)).count();
            self.facts[id as usize].adapters = adapters as u8;
        }
    }

    /// The fullest switches are settled first.
    fn find_leaves(&mut self) -> VecDeque<NodeId> {
        let with_adapters = self.switches().filter(|id| self[*id].adapters > 0);
        let mut leaves = VecDeque::new();
        for id in with_adapters.sorted_by_key(|id| Reverse(self[*id].adapters)) {
            if !self.joins_fuller_leaves(id) {
                self.facts[id as usize].tier = LEAF;
                leaves.push_back(id);
            }
        }
        leaves
    }

    /// A spine often carries a management host or two.
    fn joins_fuller_leaves(&self, id: NodeId) -> bool {
        let is_fuller_leaf =
            |peer: &NodeId| self.is_leaf(*peer) && self[*peer].adapters / 2 >= self[id].adapters;
        neighbouring_switches(&self.fabric, id)
            .filter(is_fuller_leaf)
            .unique()
            .count()
            >= 2
    }
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;

    #[test]
    fn a_spine_with_a_management_host_is_no_leaf() {
        let graph = graph_of(&[
            ("a", "sw-1"),
            ("b", "sw-1"),
            ("c", "sw-2"),
            ("d", "sw-2"),
            ("sw-1", "sw-3"),
            ("sw-2", "sw-3"),
            ("manager", "sw-3"),
        ]);
        let tiers: Vec<_> = graph
            .switches()
            .map(|id| (graph[id].tier, graph[id].uplinks))
            .collect();
        assert_eq!(tiers, [(1, 1), (1, 1), (2, 0)]);
    }
}
