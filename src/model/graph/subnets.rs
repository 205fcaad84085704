//! The subnets of a fabric, and how far each was seen.

use super::Graph;
use crate::data::fabric::{Fabric, Manager, NodeId, PortRef};
use std::collections::BTreeSet;

/// The same for all ports of one subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubnetId {
    /// Switches that are cabled together, by the first of them.
    Switched(NodeId),
    /// Two adapters back to back, or a port with no cable, by the lower port.
    Direct(PortRef),
}

/// Ports that can reach each other. Adapters do not forward, so each of their ports may be on
/// another subnet.
#[derive(Clone, Copy, Debug)]
pub struct Subnet {
    pub id: SubnetId,
    /// A hop limit left part of it unvisited.
    pub is_limited: bool,
    /// Its sweep stopped early, for want of an M_Key.
    pub is_key_protected: bool,
}

pub(super) struct Subnets {
    /// For each switch, the first switch of its subnet.
    first_switches: Vec<NodeId>,
    limited: BTreeSet<SubnetId>,
    key_protected: BTreeSet<SubnetId>,
    /// The fabric says that a sweep stopped so, and not which.
    are_all_key_protected: bool,
}

impl Subnets {
    pub fn of(fabric: &Fabric) -> Self {
        let protected_origins = fabric.protected_origins();
        let mut subnets = Self {
            first_switches: first_switches(fabric),
            limited: BTreeSet::new(),
            key_protected: BTreeSet::new(),
            are_all_key_protected: fabric.key_protected && protected_origins.is_empty(),
        };
        subnets.key_protected = protected_origins
            .iter()
            .map(|at| subnets.id(fabric, *at))
            .collect();
        if fabric.hops.is_some() {
            let at_limit = fabric
                .addressed_ports()
                .filter(|(at, _)| fabric.node(at.node).frontier);
            subnets.limited = at_limit.map(|(at, _)| subnets.id(fabric, at)).collect();
        }
        subnets
    }

    fn id(&self, fabric: &Fabric, at: PortRef) -> SubnetId {
        match fabric
            .ends(at)
            .find(|end| fabric.node(end.node).is_switch())
        {
            Some(end) => SubnetId::Switched(self.first_switches[end.node as usize]),
            None => SubnetId::Direct(fabric.ends(at).min().unwrap_or(at)),
        }
    }
}

fn first_switches(fabric: &Fabric) -> Vec<NodeId> {
    let mut firsts: Vec<NodeId> = (0..fabric.nodes.len() as NodeId).collect();
    for (first, node) in fabric.each_node() {
        let is_reached_already = firsts[first as usize] != first;
        if !node.is_switch() || is_reached_already {
            continue;
        }
        let mut ahead = vec![first];
        while let Some(id) = ahead.pop() {
            for peer in fabric.node(id).neighbours().map(|peer| peer.node) {
                if fabric.node(peer).is_switch() && firsts[peer as usize] != first {
                    firsts[peer as usize] = first;
                    ahead.push(peer);
                }
            }
        }
    }
    firsts
}

impl Graph {
    /// The subnet that a port is on.
    pub(crate) fn subnet(&self, at: PortRef) -> Subnet {
        let subnets = &self.subnets;
        let id = subnets.id(&self.fabric, at);
        Subnet {
            id,
            is_limited: subnets.limited.contains(&id),
            is_key_protected: subnets.are_all_key_protected || subnets.key_protected.contains(&id),
        }
    }

    pub(crate) fn managers_on(&self, subnet: SubnetId) -> impl Iterator<Item = &Manager> {
        self.fabric
            .managers
            .iter()
            .filter(move |manager| self.subnet(manager.at).id == subnet)
    }

    /// The part of a subnet within a hop limit shows no pattern.
    pub(crate) fn is_on_whole_subnet(&self, id: NodeId) -> bool {
        match self.fabric.node(id).ports.first() {
            Some(port) => !self.subnet(PortRef::new(id, port.number)).is_limited,
            None => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;
    use itertools::Itertools;

    #[test]
    fn an_adapter_does_not_join_the_subnets_of_its_ports() {
        let graph = graph_of(&[("a", "sw-1"), ("sw-1", "sw-2"), ("a", "sw-3"), ("a", "b")]);
        let subnets = graph.links.iter().map(|link| graph.subnet(link.near).id);
        assert_eq!(subnets.unique().count(), 3);
        for link in &graph.links {
            assert_eq!(graph.subnet(link.near).id, graph.subnet(link.far).id);
        }
    }
}
