//! InfiniBand nodes, ports and cables. Every subnet that the host reaches is in one graph.

mod merge;
mod models;
mod node;
mod port;

pub use node::{Node, NodeId, NodeKind};
pub use port::{Link, PhysicalState, Port, PortRef, PortState, Unreached};

use super::{PortKey, Subject, Text, limits};
use serde::{Deserialize, Deserializer, Serialize};

/// What a sweep found, or a listing holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fabric {
    #[serde(deserialize_with = "read_nodes")]
    pub nodes: Vec<Node>,
    pub origins: Vec<Origin>,
    pub skipped: Vec<Skipped>,
    /// The hop limit that the sweep was given.
    pub hops: Option<u8>,
    /// Whether ports were asked about subnet managers. No text format holds that.
    pub swept: bool,
    pub managers: Vec<Manager>,
    /// A sweep stopped early, since its requests seemed to need an M_Key.
    pub key_protected: bool,
    /// Where several sweeps were merged, the origins of those that stopped so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key_protected_from: Vec<PortRef>,
    /// Some listings give an adapter's port GUID only, which then stands in for its node GUID.
    pub port_guids_only: bool,
    /// How many MADs were sent.
    pub mads: u64,
}

fn read_nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    limits::read_list(deserializer, limits::MOST_NODES, |_| Ok(()))
}

/// A local port and its place in the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub device: Option<Text>,
    pub at: PortRef,
}

/// A local port from which there was no sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub device: Text,
    pub port: u8,
    pub reason: Text,
}

/// A subnet manager.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Manager {
    pub at: PortRef,
    /// None if the port claims a subnet manager that did not answer.
    pub state: Option<ManagerState>,
    pub priority: u8,
}

/// SMInfo's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManagerState {
    Inactive,
    Discovering,
    Standby,
    Master,
}

impl Fabric {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }

    pub fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..).zip(&self.nodes)
    }

    pub fn port(&self, at: PortRef) -> Option<&Port> {
        self.nodes.get(at.node as usize)?.port(at.number)
    }

    /// Adds the port if it is not there yet.
    pub fn port_mut(&mut self, at: PortRef) -> &mut Port {
        self.node_mut(at.node).port_mut(at.number)
    }

    /// The port's name in any snapshot.
    pub fn key(&self, at: PortRef) -> PortKey {
        PortKey {
            node: self.node(at.node).guid,
            number: at.number,
        }
    }

    pub(crate) fn port_subject(&self, at: PortRef) -> Subject {
        Subject::Port(self.key(at))
    }

    pub(crate) fn node_subject(&self, id: NodeId) -> Subject {
        Subject::Node(self.node(id).guid)
    }

    pub fn peer(&self, at: PortRef) -> Option<PortRef> {
        self.port(at)?.peer
    }

    /// The cable in this port.
    pub fn link(&self, near: PortRef) -> Option<Link> {
        self.peer(near).map(|far| Link { near, far })
    }

    /// A node's cables, with their near ends on it.
    pub(crate) fn links_of(&self, id: NodeId) -> impl Iterator<Item = Link> {
        self.node(id).ports.iter().filter_map(move |port| {
            let near = PortRef::new(id, port.number);
            port.peer.map(|far| Link { near, far })
        })
    }

    /// The port, and the far end of its cable if it has one.
    pub fn ends(&self, at: PortRef) -> impl Iterator<Item = PortRef> + Clone + use<> {
        std::iter::once(at).chain(self.peer(at))
    }

    pub fn connect(&mut self, a: PortRef, b: PortRef) {
        for (near, far) in [(a, b), (b, a)] {
            let port = self.port_mut(near);
            port.peer = Some(far);
            port.unreached = None;
        }
    }

    /// Every port, a switch's port 0 too.
    pub(crate) fn each_port(&self) -> impl Iterator<Item = (PortRef, &Port)> {
        self.each_node().flat_map(|(id, node)| {
            let ports = node.ports.iter();
            ports.map(move |port| (PortRef::new(id, port.number), port))
        })
    }

    /// The ports that can take a cable.
    pub fn external_ports(&self) -> impl Iterator<Item = (PortRef, &Port)> {
        self.each_port().filter(|(at, _)| at.number > 0)
    }

    /// The ports that hold a LID and a GUID: an adapter's own, and a switch's port 0.
    pub(crate) fn addressed_ports(&self) -> impl Iterator<Item = (PortRef, &Port)> {
        self.each_node().flat_map(|(id, node)| {
            let count = if node.is_switch() { 1 } else { usize::MAX };
            let ports = node.ports.iter().take(count);
            ports.map(move |port| (PortRef::new(id, port.number), port))
        })
    }

    /// The ports that are up and have no peer, each with the cause.
    pub fn unreached(&self) -> impl Iterator<Item = (PortRef, Unreached)> {
        self.external_ports()
            .filter_map(|(at, port)| Some((at, port.unreached?)))
    }

    /// The state of the end that is further from Active.
    pub(crate) fn link_state(&self, at: PortRef) -> Option<PortState> {
        self.ends(at).filter_map(|end| self.port(end)?.state).min()
    }

    /// Whether its ports were asked about subnet managers.
    pub(crate) fn was_swept(&self, id: NodeId) -> bool {
        self.swept && !self.node(id).listed
    }

    /// Whether ports were left unvisited on purpose.
    pub fn is_limited(&self) -> bool {
        self.hops.is_some() && self.nodes.iter().any(|node| node.frontier)
    }

    /// The local ports whose sweeps were stopped by an M_Key.
    pub(crate) fn protected_origins(&self) -> Vec<PortRef> {
        if self.key_protected && self.key_protected_from.is_empty() {
            return self.origins.iter().map(|origin| origin.at).collect();
        }
        self.key_protected_from.clone()
    }

    /// Whether the references in a graph from outside hold, so that the rest of the program can
    /// index by them.
    pub fn is_consistent(&self) -> bool {
        for (id, node) in self.each_node() {
            let is_sorted = node.ports.is_sorted_by(|a, b| a.number < b.number);
            let leads_back = |link: Link| self.peer(link.far) == Some(link.near);
            if !is_sorted || !self.links_of(id).all(leads_back) {
                return false;
            }
        }
        let exists = |at: PortRef| self.port(at).is_some();
        self.origins.iter().all(|origin| exists(origin.at))
            && self.managers.iter().all(|manager| exists(manager.at))
            && self.key_protected_from.iter().all(|at| exists(*at))
    }
}
