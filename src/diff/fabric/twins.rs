//! Finds each node and port of one graph in another. They are matched by GUID, never by LID or
//! name.

use crate::data::fabric::{Fabric, Node, NodeId, PortRef};
use crate::data::{Guid, PortKey};
use crate::model::graph::Graph;
use rustc_hash::FxHashMap;

/// The way from our graph to the other.
pub(super) struct Twins<'a> {
    ours: &'a Fabric,
    /// Empty unless a listing gives no node GUIDs.
    other_ports: PortsByGuid,
    /// By our node's id.
    nodes: Vec<Option<NodeId>>,
}

impl<'a> Twins<'a> {
    pub fn new(ours: &'a Fabric, other: &Graph) -> Self {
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
        }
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
