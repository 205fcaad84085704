//! InfiniBand nodes, ports and cables. Every subnet that the host reaches is in one graph.

use super::rate::{Rate, RateSet};
use super::{Guid, Text, is_default, limits};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A node's place in [`Fabric::nodes`]. GUIDs will not do, since two nodes can wrongly share one.
pub type NodeId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortRef(pub NodeId, pub u8);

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
    pub key_protected: bool,
    /// Some listings give an adapter's port GUID only, which then stands in for its node GUID.
    pub port_guids_only: bool,
    pub mads: u64,
}

fn read_nodes<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    limits::read_list(deserializer, limits::MOST_NODES, |_| Ok(()))
}

/// A local port and its place in the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub device: Option<Text>,
    pub at: PortRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub device: Text,
    pub port: u8,
    pub reason: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manager {
    pub at: PortRef,
    /// None if the port claims a subnet manager that did not answer.
    pub state: Option<ManagerState>,
    pub priority: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManagerState {
    Inactive,
    Discovering,
    Standby,
    Master,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Switch,
    #[default]
    Ca,
    Router,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeKind,
    #[serde(skip_serializing_if = "is_default")]
    pub system_guid: Option<Guid>,
    pub vendor_id: u32,
    pub device_id: u16,
    pub port_count: u8,
    pub description: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub enhanced_port0: bool,
    /// The node stopped answering before all of it was read.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
    /// Its other ports were not looked at: it lies at the hop limit, or a file only mentions it.
    #[serde(skip_serializing_if = "is_default")]
    pub frontier: bool,
    /// It comes from another tool's listing, in a graph whose other nodes were swept.
    #[serde(skip_serializing_if = "is_default")]
    pub listed: bool,
    /// By number. A switch's LID and GUID are on its port 0.
    #[serde(deserialize_with = "without_spare_room")]
    pub ports: Vec<Port>,
}

/// 65 ports would otherwise take the room of 128, which on a large subnet is tens of megabytes.
fn without_spare_room<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Port>, D::Error> {
    Vec::deserialize(deserializer).map(|ports| ports.to_vec())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    pub number: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub guid: Guid,
    /// 0 if none is assigned.
    #[serde(skip_serializing_if = "is_default")]
    pub lid: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub lmc: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub sm_lid: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<PortState>,
    #[serde(skip_serializing_if = "is_default")]
    pub physical: Option<PhysicalState>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<RateSet>,
    #[serde(skip_serializing_if = "is_default")]
    pub supported: Option<RateSet>,
    #[serde(skip_serializing_if = "is_default")]
    pub peer: Option<PortRef>,
    /// Why a port that is up has no peer.
    #[serde(skip_serializing_if = "is_default")]
    pub unreached: Option<Unreached>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreached {
    NoAnswer,
    /// A directed route cannot be longer than 63 hops.
    TooFar,
    /// The answers contradicted each other on every try.
    Inconsistent,
    /// The sweep stopped, or lost this node, before it looked.
    NotTried,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortState {
    Down = 1,
    Init,
    Armed,
    Active,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PhysicalState {
    Sleep = 1,
    Polling,
    Disabled,
    Training,
    LinkUp,
    Recovery,
    PhyTest,
}

impl PortState {
    /// The link is up, and a subnet manager has yet to make it Active.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Init | Self::Armed)
    }

    pub fn from_code(code: u8) -> Option<Self> {
        [Self::Down, Self::Init, Self::Armed, Self::Active]
            .into_iter()
            .find(|state| *state as u8 == code)
    }
}

impl PhysicalState {
    pub fn from_code(code: u8) -> Option<Self> {
        use PhysicalState::*;
        [
            Sleep, Polling, Disabled, Training, LinkUp, Recovery, PhyTest,
        ]
        .into_iter()
        .find(|state| *state as u8 == code)
    }
}

impl Unreached {
    pub fn explain(self) -> &'static str {
        match self {
            Self::NoAnswer => "no answer",
            Self::TooFar => "past 63 hops",
            Self::Inconsistent => "changing answers",
            Self::NotTried => "not tried",
        }
    }
}

impl Port {
    pub fn is_up(&self) -> bool {
        self.physical.map_or(self.peer.is_some(), |physical| {
            physical == PhysicalState::LinkUp
        })
    }
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    fn position(&self, number: u8) -> Result<usize, usize> {
        // A swept switch has every port, so the number is the index.
        match self.ports.get(usize::from(number)) {
            Some(port) if port.number == number => Ok(number.into()),
            _ => self.ports.binary_search_by_key(&number, |port| port.number),
        }
    }

    pub fn port(&self, number: u8) -> Option<&Port> {
        self.position(number).ok().map(|index| &self.ports[index])
    }

    /// Adds the port if it is not there yet.
    pub fn port_mut(&mut self, number: u8) -> &mut Port {
        let index = self.position(number).unwrap_or_else(|index| {
            if self.ports.is_empty() {
                self.ports.reserve_exact(1);
            }
            self.ports.insert(
                index,
                Port {
                    number,
                    ..Port::default()
                },
            );
            index
        });
        &mut self.ports[index]
    }

    /// The port that holds the LID and GUID by which `number` is addressed.
    pub fn addressed_port(&self, number: u8) -> Option<&Port> {
        self.port(if self.is_switch() { 0 } else { number })
    }

    /// Zero if it is not known.
    pub fn port_guid(&self, number: u8) -> Guid {
        self.addressed_port(number)
            .map_or(Guid(0), |port| port.guid)
    }

    pub fn lid(&self, number: u8) -> u16 {
        self.addressed_port(number).map_or(0, |port| port.lid)
    }

    /// The ports that can take a cable.
    pub fn external_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.number > 0)
    }

    pub fn peers(&self) -> impl Iterator<Item = (u8, PortRef)> {
        self.ports
            .iter()
            .filter_map(|port| Some((port.number, port.peer?)))
    }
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
        self.nodes.get(at.0 as usize)?.port(at.1)
    }

    pub fn port_mut(&mut self, at: PortRef) -> &mut Port {
        self.node_mut(at.0).port_mut(at.1)
    }

    pub fn peer(&self, at: PortRef) -> Option<PortRef> {
        self.port(at)?.peer
    }

    pub fn external_ports(&self) -> impl Iterator<Item = (PortRef, &Port)> {
        self.each_node().flat_map(|(id, node)| {
            node.external_ports()
                .map(move |port| (PortRef(id, port.number), port))
        })
    }

    /// The ports that hold a LID and a GUID: an adapter's own, and a switch's port 0.
    pub fn addressed_ports(&self) -> impl Iterator<Item = (PortRef, &Port)> {
        self.each_node().flat_map(|(id, node)| {
            let count = if node.is_switch() { 1 } else { usize::MAX };
            node.ports
                .iter()
                .take(count)
                .map(move |port| (PortRef(id, port.number), port))
        })
    }

    /// The state of the end that is further from Active.
    pub fn link_state(&self, at: PortRef) -> Option<PortState> {
        let ends = [Some(at), self.peer(at)].into_iter().flatten();
        ends.filter_map(|end| self.port(end)?.state).min()
    }

    /// Whether its ports were asked about subnet managers.
    pub fn was_swept(&self, id: NodeId) -> bool {
        self.swept && !self.node(id).listed
    }

    fn mark_as_listed(&mut self) {
        for node in &mut self.nodes {
            node.listed = true;
        }
    }

    pub fn connect(&mut self, a: PortRef, b: PortRef) {
        for (near, far) in [(a, b), (b, a)] {
            let port = self.port_mut(near);
            (port.peer, port.unreached) = (Some(far), None);
        }
    }

    pub fn unreached(&self) -> impl Iterator<Item = (PortRef, Unreached)> {
        self.external_ports()
            .filter_map(|(at, port)| Some((at, port.unreached?)))
    }

    /// Whether ports were left unvisited on purpose.
    pub fn is_limited(&self) -> bool {
        self.hops.is_some() && self.nodes.iter().any(|node| node.frontier)
    }

    /// Whether the references in a graph from outside hold, so that the rest of the program can index by them.
    pub fn is_consistent(&self) -> bool {
        let ports_hold = |(id, node): (NodeId, &Node)| {
            node.ports.is_sorted_by(|a, b| a.number < b.number)
                && node
                    .peers()
                    .all(|(number, peer)| self.peer(peer) == Some(PortRef(id, number)))
        };
        let mut named = self
            .origins
            .iter()
            .map(|origin| origin.at)
            .chain(self.managers.iter().map(|sm| sm.at));
        self.each_node().all(ports_hold) && named.all(|at| self.port(at).is_some())
    }

    /// Adds what was seen from another port. A node is shared if its GUID is, unless its cables contradict that.
    pub fn merge(&mut self, mut other: Fabric) {
        if self.nodes.is_empty() {
            let (skipped, mads) = (std::mem::take(&mut self.skipped), self.mads + other.mads);
            *self = Fabric {
                skipped,
                mads,
                ..other
            };
            return;
        }
        match (self.swept, other.swept) {
            (true, false) => other.mark_as_listed(),
            (false, true) => self.mark_as_listed(),
            _ => {}
        }
        let mut known: FxHashMap<Guid, NodeId> =
            self.each_node().map(|(id, node)| (node.guid, id)).collect();
        let far_end = |fabric: &Fabric, peer: PortRef| (fabric.node(peer.0).guid, peer.1);
        let mut ids = Vec::with_capacity(other.nodes.len());
        for node in &other.nodes {
            let agrees = |id: &NodeId| {
                node.peers().all(|(number, theirs)| {
                    self.peer(PortRef(*id, number))
                        .is_none_or(|ours| far_end(self, ours) == far_end(&other, theirs))
                })
            };
            let shared = known.remove(&node.guid).filter(agrees);
            ids.push(shared.unwrap_or_else(|| {
                self.add(Node {
                    ports: Vec::new(),
                    ..node.clone()
                })
            }));
        }
        let moved = |at: PortRef| PortRef(ids[at.0 as usize], at.1);
        for (id, node) in other.each_node() {
            let ours = self.node_mut(ids[id as usize]);
            ours.frontier &= node.frontier;
            ours.lost &= node.lost;
            ours.listed &= node.listed;
            for port in &node.ports {
                let slot = ours.port_mut(port.number);
                if slot.peer.is_none() {
                    *slot = Port {
                        peer: None,
                        ..port.clone()
                    };
                }
            }
        }
        for (at, port) in other.external_ports() {
            if let Some(peer) = port
                .peer
                .filter(|peer| self.peer(moved(at)).or(self.peer(moved(*peer))).is_none())
            {
                self.connect(moved(at), moved(peer));
            }
        }
        self.origins
            .extend(other.origins.into_iter().map(|origin| Origin {
                at: moved(origin.at),
                ..origin
            }));
        for manager in other.managers {
            if self
                .managers
                .iter()
                .all(|known| known.at != moved(manager.at))
            {
                self.managers.push(Manager {
                    at: moved(manager.at),
                    ..manager
                });
            }
        }
        self.skipped.append(&mut other.skipped);
        self.swept |= other.swept;
        self.hops = self.hops.into_iter().chain(other.hops).min();
        self.key_protected |= other.key_protected;
        self.port_guids_only |= other.port_guids_only;
        self.mads += other.mads;
    }
}
