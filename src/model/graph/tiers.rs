//! Which switches are leaves, and how far above the leaves each of the others is.

use super::Graph;
use crate::data::fabric::NodeId;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

const LEAF: u8 = 1;
/// A switch of any tier may carry this many management hosts.
const FEW_ADAPTERS: u8 = 4;

impl Graph {
    pub(crate) fn is_leaf(&self, id: NodeId) -> bool {
        self[id].tier == LEAF
    }

    /// Once for each cable.
    pub(crate) fn neighbouring_switches(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let links = self.fabric.links_of(id);
        links
            .filter(|link| self.fabric.node(link.far.node).is_switch())
            .filter(|link| !self.is_internal(link.near))
            .map(|link| link.far.node)
    }

    pub(super) fn find_tiers(&mut self) {
        self.count_adapters();
        let mut finder = TierFinder::new(self);
        finder.find();
        let tiers = finder.tiers;
        for id in self.switches().collect_vec() {
            let tier = tiers[id as usize];
            let above = self
                .neighbouring_switches(id)
                .filter(|peer| tiers[*peer as usize] > tier);
            self.facts[id as usize].uplinks = above.count() as u8;
            self.facts[id as usize].tier = tier;
        }
    }

    fn count_adapters(&mut self) {
        for id in self.switches().collect_vec() {
            let neighbours = self.fabric.node(id).neighbours();
            let adapters = neighbours.filter(|peer| self.is_adapter(peer.node)).count();
            self.facts[id as usize].adapters = adapters as u8;
        }
    }
}

/// Goes outward from the leaves. A switch that is cabled as a lower one is, such as a leaf with no
/// hosts yet, takes that one's tier, and the way leads down from there.
struct TierFinder<'a> {
    graph: &'a Graph,
    /// Of each switch, each once and in order.
    neighbours: FxHashMap<NodeId, Vec<NodeId>>,
    /// By node. 0 until it is known.
    tiers: Vec<u8>,
    /// The switches that were reached from above.
    lowered: FxHashSet<NodeId>,
}

impl<'a> TierFinder<'a> {
    fn new(graph: &'a Graph) -> Self {
        let distinct = |id| graph.neighbouring_switches(id).sorted().dedup().collect();
        Self {
            graph,
            neighbours: graph.switches().map(|id| (id, distinct(id))).collect(),
            tiers: vec![0; graph.fabric.nodes.len()],
            lowered: FxHashSet::default(),
        }
    }

    fn tier(&self, id: NodeId) -> u8 {
        self.tiers[id as usize]
    }

    fn neighbours_in(&self, id: NodeId, tier: u8) -> impl Iterator<Item = NodeId> {
        let all = self.neighbours[&id].iter().copied();
        all.filter(move |peer| self.tier(*peer) == tier)
    }

    fn find(&mut self) {
        let (mut leaves, mut doubtful) = self.find_leaves();
        self.spread_from(&leaves);
        doubtful.retain(|id| self.tier(*id) != LEAF && !self.is_like_a_bare_switch(*id));
        if !doubtful.is_empty() {
            leaves.append(&mut doubtful);
            self.spread_from(&leaves);
        }
    }

    /// Gives the leaves, and the switches whose few adapters leave that in doubt. The fullest are
    /// settled first.
    fn find_leaves(&mut self) -> (Vec<NodeId>, Vec<NodeId>) {
        let graph = self.graph;
        let with_adapters = graph.switches().filter(|id| graph[*id].adapters > 0);
        let mut leaves: Vec<NodeId> = Vec::new();
        let mut doubtful = Vec::new();
        for id in with_adapters.sorted_by_key(|id| Reverse(graph[*id].adapters)) {
            let adapters = graph[id].adapters;
            let fullest = leaves.first().map_or(0, |leaf| graph[*leaf].adapters);
            let is_sparse = adapters <= FEW_ADAPTERS && adapters <= fullest / 2;
            if is_sparse && self.neighbours_in(id, LEAF).next().is_none() {
                doubtful.push(id);
            } else if !self.joins_fuller_leaves(id) {
                self.tiers[id as usize] = LEAF;
                leaves.push(id);
            }
        }
        (leaves, doubtful)
    }

    /// A spine often carries a management host or two.
    fn joins_fuller_leaves(&self, id: NodeId) -> bool {
        let is_fuller = |leaf: &NodeId| self.graph[*leaf].adapters / 2 >= self.graph[id].adapters;
        self.neighbours_in(id, LEAF).filter(is_fuller).count() >= 2
    }

    /// Whether a switch of its tier with no adapters is cabled as it is.
    fn is_like_a_bare_switch(&self, id: NodeId) -> bool {
        let tier = self.tier(id);
        let below = self.neighbours_in(id, tier.saturating_sub(1)).collect_vec();
        let is_bare_twin = |other: NodeId| {
            self.graph[other].adapters == 0 && mostly_agree(&below, &self.neighbours[&other])
        };
        tier > LEAF
            && below
                .first()
                .is_some_and(|first| self.neighbours_in(*first, tier).any(is_bare_twin))
    }

    fn spread_from(&mut self, leaves: &[NodeId]) {
        self.tiers.fill(0);
        self.lowered.clear();
        for leaf in leaves {
            self.tiers[*leaf as usize] = LEAF;
        }
        let mut ring = leaves.to_vec();
        while !ring.is_empty() {
            ring = self.step_out_from(&ring);
            let to_lower = ring.iter().filter(|id| self.is_like_a_lower_switch(**id));
            for id in to_lower.copied().collect_vec() {
                self.tiers[id as usize] -= 2;
                self.lowered.insert(id);
            }
        }
    }

    fn step_out_from(&mut self, ring: &[NodeId]) -> Vec<NodeId> {
        let mut next = Vec::new();
        for &id in ring {
            let tier = self.tier(id);
            let leads_down = tier > LEAF && self.lowered.contains(&id);
            for peer in self.neighbours_in(id, 0).collect_vec() {
                if leads_down {
                    self.tiers[peer as usize] = tier - 1;
                    self.lowered.insert(peer);
                } else {
                    self.tiers[peer as usize] = tier.saturating_add(1);
                }
                next.push(peer);
            }
        }
        next
    }

    /// A core joins the spines of several pods, so no leaf has most of its neighbours.
    fn is_like_a_lower_switch(&self, id: NodeId) -> bool {
        let tier = self.tier(id);
        if tier < LEAF + 2 || self.lowered.contains(&id) {
            return false;
        }
        let between = self.neighbours_in(id, tier - 1).collect_vec();
        let own = if tier - 2 == LEAF {
            &self.neighbours[&id]
        } else {
            &between
        };
        let candidates = between
            .iter()
            .take(2)
            .flat_map(|shared| self.neighbours_in(*shared, tier - 2).take(4));
        let agrees =
            |lower: &NodeId| mostly_agree(own, &self.neighbours_in(*lower, tier - 1).collect_vec());
        let (like, unlike): (Vec<_>, Vec<_>) = candidates.partition(agrees);
        !like.is_empty() && like.len() >= unlike.len()
    }
}

/// Whether more than half of each sorted list is in the other.
pub(in crate::model) fn mostly_agree(a: &[NodeId], b: &[NodeId]) -> bool {
    let shared = a.iter().filter(|id| b.binary_search(id).is_ok()).count();
    shared * 2 > a.len().max(b.len())
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;

    /// Each word is a cable, such as `a-1`. A name that starts with a digit is a switch's. Gives
    /// the switches' tiers, in order of name.
    fn tiers(cables: &str) -> Vec<u8> {
        let name = |word: &str| match word.parse::<u8>() {
            Ok(number) => format!("sw-{number}"),
            Err(_) => word.to_owned(),
        };
        let ends = cables
            .split(' ')
            .map(|cable| cable.split_once('-').unwrap());
        let named: Vec<_> = ends.map(|(a, b)| (name(a), name(b))).collect();
        let graph = graph_of(&Vec::from_iter(named.iter().map(|(a, b)| (&**a, &**b))));
        graph.switches().map(|id| graph[id].tier).collect()
    }

    #[test]
    fn a_spine_with_a_management_host_is_no_leaf() {
        assert_eq!(tiers("a-1 b-1 c-2 d-2 1-3 2-3 manager-3"), [1, 1, 2]);
    }

    #[test]
    fn a_leaf_with_no_hosts_is_a_leaf() {
        assert_eq!(tiers("a-1 1-3 1-4 2-3 2-4"), [1, 1, 2, 2]);
    }

    const TWO_PODS: &str = "1-3 1-4 2-5 2-6 3-7 5-7 3-8 5-8 4-9 6-9 4-10 6-10";

    #[test]
    fn a_pod_with_no_hosts_has_the_tiers_of_one_with_hosts() {
        let tiers = tiers(&format!("a-1 {TWO_PODS}"));
        assert_eq!(tiers, [1, 1, 2, 2, 2, 2, 3, 3, 3, 3]);
    }

    #[test]
    fn a_core_with_a_management_host_is_a_core_and_a_small_leaf_a_leaf() {
        let tiers = tiers(&format!("a-1 b-1 c-2 d-2 ufm-7 login-11 11-3 {TWO_PODS}"));
        assert_eq!(tiers, [1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 1]);
    }
}
