//! Finds each node and port of one graph in another. They are matched by GUID, never by LID or name.

use crate::data::Guid;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use crate::model::graph::Graph;
use rustc_hash::FxHashMap;

pub struct Twins<'a> {
    ours: &'a Fabric,
    /// The other's adapter ports by port GUID, for listings that give no node GUIDs. None where several share one.
    by_port_guid: FxHashMap<Guid, Option<PortRef>>,
    nodes: Vec<Option<NodeId>>,
}

/// What tells a node from others with its GUID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    guid: Guid,
    /// The GUID and port at the far end of its first cable.
    neighbour: Option<(Guid, u8)>,
    /// How many earlier nodes have the same GUID and neighbour.
    repeat: u32,
}

impl<'a> Twins<'a> {
    pub fn new(ours: &'a Fabric, other: &Graph) -> Self {
        let by_ports = ours.port_guids_only || other.fabric.port_guids_only;
        let by_port_guid = if by_ports {
            index_ports(&other.fabric)
        } else {
            FxHashMap::default()
        };
        let by_place: FxHashMap<Place, NodeId> = places(&other.fabric, by_ports)
            .into_iter()
            .zip(0..)
            .collect();
        let mut nodes = Vec::with_capacity(ours.nodes.len());
        for (node, place) in ours.nodes.iter().zip(places(ours, by_ports)) {
            let in_place = by_place
                .get(&place)
                .copied()
                .filter(|_| place.guid.if_set().is_some());
            let by_port = || {
                node.ports
                    .iter()
                    .find_map(|port| *by_port_guid.get(&port.guid)?)
                    .map(|at| at.node)
            };
            let by_guid = || other.with_guid(node.guid.if_set()?).next();
            nodes.push(in_place.or_else(by_port).or_else(by_guid));
        }
        Self {
            ours,
            by_port_guid,
            nodes,
        }
    }

    pub fn node(&self, id: NodeId) -> Option<NodeId> {
        self.nodes[id as usize]
    }

    pub fn port(&self, at: PortRef) -> Option<PortRef> {
        let by_guid = self
            .ours
            .port(at)
            .filter(|_| at.number > 0)
            .and_then(|port| *self.by_port_guid.get(&port.guid)?);
        by_guid.or_else(|| Some(PortRef::new(self.node(at.node)?, at.number)))
    }
}

fn index_ports(fabric: &Fabric) -> FxHashMap<Guid, Option<PortRef>> {
    let mut index = FxHashMap::default();
    for (at, port) in fabric
        .external_ports()
        .filter(|(_, port)| port.guid.if_set().is_some())
    {
        index
            .entry(port.guid)
            .and_modify(|shared| *shared = None)
            .or_insert(Some(at));
    }
    index
}

/// The place of each node, in order.
fn places(fabric: &Fabric, by_ports: bool) -> Vec<Place> {
    let guid_of = |id: NodeId| {
        let node = fabric.node(id);
        let port_guid = node
            .external_ports()
            .filter(|_| by_ports)
            .find_map(|port| port.guid.if_set());
        port_guid.unwrap_or(node.guid)
    };
    let mut repeats: FxHashMap<Place, u32> = FxHashMap::default();
    let mut places = Vec::with_capacity(fabric.nodes.len());
    for (id, node) in fabric.each_node() {
        let neighbour = node
            .neighbours()
            .next()
            .map(|peer| (guid_of(peer.node), peer.number));
        let first = Place {
            guid: guid_of(id),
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
