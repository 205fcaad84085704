//! The fabric as people think of it: names, tiers, links, subnets and hosts. Each is
//! inferred here, once.

mod guids;
mod hosts;
mod planes;
mod search;
mod subnets;
mod tiers;

pub use hosts::Host;
pub(crate) use hosts::is_factory_name;
pub use subnets::{Subnet, SubnetId};
pub(super) use tiers::mostly_agree;

use super::NameMap;
use super::names::{port_name, short_name};
use crate::data::fabric::{Fabric, Link, Node, NodeId, NodeKind, PortRef};
use crate::data::{Guid, Subject, Text, natural_key};
use itertools::Itertools;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

const SHARP_DEVICE: u16 = 0xcf09;
/// With no cap, a thousand nodes with one GUID would cost a million steps.
const MOST_TWINS: usize = 64;

/// What is inferred of one node.
pub struct NodeFacts {
    pub name: Text,
    /// Another switch has the same name.
    pub is_name_shared: bool,
    /// Its place among the nodes, by name.
    pub rank: u32,
    /// 1 for a leaf, 2 for the switches above leaves, and so on. 0 if it is no switch, or no
    /// adapter is in sight.
    pub tier: u8,
    /// The adapter inside a switch that does SHARP's arithmetic. It belongs to no host.
    pub is_sharp: bool,
    /// How many hosts' adapters a switch has.
    pub adapters: u8,
    /// How many of a switch's cables lead to a higher tier.
    pub uplinks: u8,
    /// The GUID, name and description, in lower case.
    search_text: Box<str>,
    first_slot: u32,
}

/// A fabric, with what is inferred of it. Index it by a node's id for that node's facts.
pub struct Graph {
    pub fabric: Arc<Fabric>,
    /// Node ids in order of name.
    pub by_name: Vec<NodeId>,
    /// The switches, by tier and then by name.
    pub by_tier: Vec<NodeId>,
    /// The hosts' adapters, and any routers, in order of name.
    pub adapters: Vec<NodeId>,
    /// Each link once, seen from its switch, or its lower switch. Those inside a switch are left out.
    pub links: Vec<Link>,
    facts: Vec<NodeFacts>,
    by_guid: guids::GuidIndex,
    chassis: planes::Chassis,
    slot_count: usize,
    subnets: subnets::Subnets,
    hosts: OnceLock<hosts::Hosts>,
}

/// A node, and one of its ports if a port is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub node: NodeId,
    pub port: Option<u8>,
}

impl Place {
    pub(crate) fn port_ref(self) -> Option<PortRef> {
        self.port.map(|number| PortRef::new(self.node, number))
    }
}

impl From<PortRef> for Place {
    fn from(at: PortRef) -> Self {
        Self {
            node: at.node,
            port: Some(at.number),
        }
    }
}

impl From<NodeId> for Place {
    fn from(node: NodeId) -> Self {
        Self { node, port: None }
    }
}

fn is_sharp(node: &Node) -> bool {
    let says_so = node
        .description
        .as_ref()
        .is_some_and(|text| text.ends_with("Aggregation Node"));
    node.kind == NodeKind::Ca && (node.device_id == SHARP_DEVICE || says_so)
}

impl Graph {
    pub(crate) fn new(fabric: Arc<Fabric>, names: &NameMap) -> Self {
        let mut graph = Self {
            by_name: Vec::new(),
            by_tier: Vec::new(),
            adapters: Vec::new(),
            links: Vec::new(),
            facts: Vec::with_capacity(fabric.nodes.len()),
            by_guid: guids::GuidIndex::of(&fabric),
            chassis: planes::Chassis::default(),
            slot_count: 0,
            subnets: subnets::Subnets::of(&fabric),
            hosts: OnceLock::new(),
            fabric,
        };
        graph.name_nodes(names);
        graph.rank_nodes();
        graph.mark_shared_names();
        graph.chassis = graph.find_chassis();
        graph.find_tiers();
        graph.by_tier = graph
            .switches()
            .sorted_by_key(|id| graph[*id].tier)
            .collect();
        graph.adapters = graph
            .by_name
            .iter()
            .copied()
            .filter(|id| graph.is_adapter(*id))
            .collect();
        graph.links = graph.list_links();
        graph
    }

    fn name_nodes(&mut self, names: &NameMap) {
        for node in &self.fabric.nodes {
            let name = short_name(node, names);
            self.facts.push(NodeFacts {
                search_text: search::text_of(node, &name),
                name,
                is_name_shared: false,
                rank: 0,
                tier: 0,
                is_sharp: is_sharp(node),
                adapters: 0,
                uplinks: 0,
                first_slot: self.slot_count as u32,
            });
            self.slot_count += node
                .ports
                .last()
                .map_or(0, |port| usize::from(port.number) + 1);
        }
    }

    fn rank_nodes(&mut self) {
        let mut ids: Vec<NodeId> = (0..self.facts.len() as NodeId).collect();
        ids.sort_by_cached_key(|id| (natural_key(&self[*id].name), self.fabric.node(*id).guid));
        for (rank, id) in ids.iter().enumerate() {
            self.facts[*id as usize].rank = rank as u32;
        }
        self.by_name = ids;
    }

    fn mark_shared_names(&mut self) {
        for (a, b) in self.switches().collect_vec().into_iter().tuple_windows() {
            if self[a].name == self[b].name {
                self.facts[a as usize].is_name_shared = true;
                self.facts[b as usize].is_name_shared = true;
            }
        }
    }

    fn list_links(&self) -> Vec<Link> {
        let order = |end: PortRef| {
            let facts = &self[end.node];
            (
                !self.fabric.node(end.node).is_switch(),
                facts.tier,
                facts.rank,
                end.number,
            )
        };
        let from_both_ends = self.by_name.iter().flat_map(|id| self.fabric.links_of(*id));
        from_both_ends
            .filter(|link| order(link.near) <= order(link.far) && !self.is_internal(link.near))
            .collect()
    }

    /// In order of name.
    pub(crate) fn switches(&self) -> impl Iterator<Item = NodeId> {
        self.by_name
            .iter()
            .copied()
            .filter(|id| self.fabric.node(*id).is_switch())
    }

    /// Whether it is among [`Graph::adapters`].
    pub(crate) fn is_adapter(&self, id: NodeId) -> bool {
        !self.fabric.node(id).is_switch() && !self[id].is_sharp
    }

    /// Whether this is an end of a link inside a switch: to its SHARP node, or between its chips.
    pub(crate) fn is_internal(&self, at: PortRef) -> bool {
        let is_inner = |end: PortRef| {
            self[end.node].is_sharp || self.fabric.node(end.node).joins_chips_at(end.number)
        };
        self.fabric.ends(at).any(is_inner)
    }

    /// The port that stands for a node: a switch's port 0, or an adapter's first with a cable.
    pub(crate) fn main_port(&self, id: NodeId) -> PortRef {
        if self.fabric.node(id).is_switch() {
            return PortRef::new(id, 0);
        }
        self.fabric
            .links_of(id)
            .next()
            .map_or(PortRef::new(id, 1), |link| link.near)
    }

    pub(crate) fn with_guid(&self, guid: Guid) -> impl Iterator<Item = NodeId> {
        self.by_guid.nodes_with(guid)
    }

    /// The port's name, and that of the far end of its cable.
    pub(crate) fn link_subjects(&self, at: PortRef) -> impl Iterator<Item = Subject> {
        self.fabric
            .ends(at)
            .map(|end| self.fabric.port_subject(end))
    }

    /// What a subject can mean here. That is several places if nodes share its GUID.
    pub(crate) fn places(&self, subject: &Subject) -> impl Iterator<Item = Place> {
        let (guid, port) = match *subject {
            Subject::Node(guid) => (Some(guid), None),
            Subject::Port(port) => (Some(port.node), Some(port.number)),
            Subject::Pci(_) | Subject::Device(_) => (None, None),
        };
        let nodes = guid
            .into_iter()
            .flat_map(|guid| self.with_guid(guid).take(MOST_TWINS));
        nodes.map(move |node| Place { node, port })
    }

    /// A dense index for a port, for tables that hold something about every port.
    pub(crate) fn slot(&self, at: PortRef) -> Option<usize> {
        self.fabric.port(at)?;
        Some(self[at.node].first_slot as usize + usize::from(at.number))
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slot_count
    }

    /// Its name, with its GUID where that alone tells it from another switch.
    pub(crate) fn label(&self, id: NodeId) -> Cow<'_, str> {
        let facts = &self[id];
        if facts.is_name_shared {
            format!("{} {}", facts.name, self.fabric.node(id).guid).into()
        } else {
            facts.name.as_str().into()
        }
    }

    /// As in "leaf-04 port 3".
    pub(crate) fn describe(&self, at: PortRef) -> String {
        port_name(&self.label(at.node), self.fabric.node(at.node), at.number)
    }

    pub(crate) fn describe_place(&self, place: Place) -> String {
        self.describe(PortRef::new(place.node, place.port.unwrap_or(0)))
    }

    /// As in "leaf-04 port 3 to gpu-017 mlx5_3", or the port alone if it has no cable.
    pub fn describe_link(&self, at: PortRef) -> String {
        match self.fabric.peer(at) {
            Some(peer) => format!("{} to {}", self.describe(at), self.describe(peer)),
            None => self.describe(at),
        }
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = NodeFacts;

    fn index(&self, id: NodeId) -> &NodeFacts {
        &self.facts[id as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cable joins the next free ports of two nodes. A name that starts with `sw` is a
    /// switch's.
    pub(super) fn graph_of(cables: &[(&str, &str)]) -> Graph {
        let mut fabric = Fabric::default();
        let next_port = |fabric: &mut Fabric, name: &str| {
            let known = fabric
                .nodes
                .iter()
                .position(|node| node.description.as_deref() == Some(name));
            let id = known.map_or_else(|| add_node(fabric, name), |id| id as NodeId);
            fabric.node_mut(id).port_count += 1;
            PortRef::new(id, fabric.node(id).port_count)
        };
        for (near, far) in cables {
            let near = next_port(&mut fabric, near);
            let far = next_port(&mut fabric, far);
            fabric.connect(near, far);
        }
        Graph::new(Arc::new(fabric), &NameMap::new())
    }

    fn add_node(fabric: &mut Fabric, name: &str) -> NodeId {
        fabric.add(Node {
            guid: Guid::new(0x1000_0000_0000 + fabric.nodes.len() as u64),
            kind: if name.starts_with("sw") {
                NodeKind::Switch
            } else {
                NodeKind::Ca
            },
            description: Some(name.into()),
            ..Node::default()
        })
    }

    #[test]
    fn a_link_is_listed_once_from_its_lower_switch() {
        let graph = graph_of(&[
            ("a", "sw-leaf"),
            ("sw-core", "sw-leaf"),
            ("sw-leaf", "Aggregation Node"),
        ]);
        let links = graph
            .links
            .iter()
            .map(|link| graph.describe_link(link.near))
            .collect_vec();
        assert_eq!(links, ["sw-leaf port 1 to a", "sw-leaf port 2 to sw-core"]);
    }
}
