//! Finds each node and port of one graph in another. They are matched by GUID, never by LID or
//! name. A node with a new GUID, on the cables of one that has gone, replaces it.

use crate::data::fabric::{Fabric, Node, NodeId, PortRef};
use crate::data::{Guid, PortKey};
use crate::model::graph::{Graph, is_factory_name};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// The way from our graph to the other.
pub(super) struct Twins<'a> {
    ours: &'a Fabric,
    /// Empty unless a listing gives no node GUIDs.
    other_ports: PortsByGuid,
    /// By our node's id.
    nodes: Vec<Option<NodeId>>,
    /// Those whose twin has another GUID.
    replaced: FxHashSet<NodeId>,
}

impl<'a> Twins<'a> {
    pub fn new(graph: &'a Graph, other: &Graph) -> Self {
        let mut twins = Self::by_guid(&graph.fabric, other);
        twins.match_replacements(graph, other);
        twins
    }

    fn by_guid(ours: &'a Fabric, other: &Graph) -> Self {
        let by_port_guids = ours.port_guids_only || other.fabric.port_guids_only;
        let other_ports = if by_port_guids {
            PortsByGuid::of(&other.fabric)
        } else {
            PortsByGuid::default()
        };
        let other_places = places(&other.fabric, by_port_guids);
        let by_place: FxHashMap<Place, NodeId> = other_places.into_iter().zip(0..).collect();
        let mut nodes = Vec::with_capacity(ours.nodes.len());
        for (node, place) in ours.nodes.iter().zip(places(ours, by_port_guids)) {
            let in_same_place = if place.guid.is_set() {
                by_place.get(&place).copied()
            } else {
                None
            };
            let twin = in_same_place
                .or_else(|| other_ports.node_with_a_port_of(node))
                .or_else(|| other.with_guid(node.guid.if_set()?).next());
            nodes.push(twin);
        }
        Self {
            ours,
            other_ports,
            nodes,
            replaced: FxHashSet::default(),
        }
    }

    /// Switches come first, since their hosts may have been replaced with them.
    fn match_replacements(&mut self, graph: &Graph, other: &Graph) {
        let mut is_taken = vec![false; other.fabric.nodes.len()];
        for twin in self.nodes.iter().flatten() {
            is_taken[*twin as usize] = true;
        }
        for &id in graph.by_tier.iter().chain(&graph.adapters) {
            if self.node(id).is_none()
                && let Some(successor) = self.on_most_cables_of(id, &other.fabric)
                && !is_taken[successor as usize]
                && could_replace(graph, id, other, successor)
            {
                is_taken[successor as usize] = true;
                self.nodes[id as usize] = Some(successor);
                self.replaced.insert(id);
            }
        }
    }

    /// The other graph's node that has more than half of this node's cables.
    fn on_most_cables_of(&self, id: NodeId, other: &Fabric) -> Option<NodeId> {
        let peers = self.ours.node(id).neighbours();
        let ports = peers.filter_map(|peer| self.port(peer)).collect_vec();
        let there_now = ports.iter().filter_map(|at| Some(other.peer(*at)?.node));
        let mut cables = there_now.counts().into_iter();
        let (node, _) = cables.find(|(_, count)| count * 2 > ports.len())?;
        Some(node)
    }

    pub fn is_replaced(&self, id: NodeId) -> bool {
        self.replaced.contains(&id)
    }

    pub fn node(&self, id: NodeId) -> Option<NodeId> {
        self.nodes[id as usize]
    }

    pub fn port(&self, at: PortRef) -> Option<PortRef> {
        if at.number > 0
            && let Some(port) = self.ours.port(at)
            && let Some(twin) = self.other_ports.find(port.guid)
        {
            return Some(twin);
        }
        Some(PortRef::new(self.node(at.node)?, at.number))
    }
}

/// Another host's adapter in the same port is no replacement. Nor is another switch on the few
/// cables that a short sweep sees.
fn could_replace(graph: &Graph, id: NodeId, other: &Graph, successor: NodeId) -> bool {
    let node = graph.fabric.node(id);
    let next = other.fabric.node(successor);
    let names = [&graph[id].name, &other[successor].name];
    let is_unnamed = names.iter().any(|name| is_factory_name(name));
    let is_likely = if !node.is_switch() {
        names[0] == names[1] || is_unnamed
    } else if node.frontier || next.frontier {
        names[0] == names[1] && !is_unnamed
    } else {
        true
    };
    is_likely && node.kind == next.kind && node.guid.is_set() && next.guid.is_set()
}

/// Adapters' ports, by port GUID. A GUID that several share leads to None.
#[derive(Default)]
struct PortsByGuid(FxHashMap<Guid, Option<PortRef>>);

impl PortsByGuid {
    fn of(fabric: &Fabric) -> Self {
        let mut index = FxHashMap::default();
        for (at, port) in fabric.external_ports() {
            if port.guid.is_set() {
                index
                    .entry(port.guid)
                    .and_modify(|shared| *shared = None)
                    .or_insert(Some(at));
            }
        }
        Self(index)
    }

    fn find(&self, guid: Guid) -> Option<PortRef> {
        *self.0.get(&guid)?
    }

    fn node_with_a_port_of(&self, node: &Node) -> Option<NodeId> {
        let found = node.ports.iter().find_map(|port| self.find(port.guid))?;
        Some(found.node)
    }
}

/// What tells a node from others with its GUID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    guid: Guid,
    /// The far end of its first cable.
    neighbour: Option<PortKey>,
    /// How many earlier nodes have the same GUID and neighbour.
    repeat: u32,
}

/// The place of each node, in order.
fn places(fabric: &Fabric, by_port_guids: bool) -> Vec<Place> {
    let mut repeats: FxHashMap<Place, u32> = FxHashMap::default();
    let mut places = Vec::with_capacity(fabric.nodes.len());
    for node in &fabric.nodes {
        let neighbour = node.neighbours().next().map(|peer| PortKey {
            node: matching_guid(fabric.node(peer.node), by_port_guids),
            number: peer.number,
        });
        let first = Place {
            guid: matching_guid(node, by_port_guids),
            neighbour,
            repeat: 0,
        };
        let repeat = repeats.entry(first).or_default();
        places.push(Place {
            repeat: *repeat,
            ..first
        });
        *repeat += 1;
    }
    places
}

/// The GUID that both sources know a node by.
fn matching_guid(node: &Node, by_port_guids: bool) -> Guid {
    if !by_port_guids {
        return node.guid;
    }
    let port_guid = node.external_ports().find_map(|port| port.guid.if_set());
    port_guid.unwrap_or(node.guid)
}
