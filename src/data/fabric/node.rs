//! A switch, an adapter or a router.

use super::{Port, PortRef};
use crate::data::{Guid, Text, is_default};
use serde::{Deserialize, Deserializer, Serialize};

/// A node's place in [`super::Fabric::nodes`]. GUIDs will not do: two nodes can wrongly share one.
pub type NodeId = u32;

/// Quantum-3 has a chip for each plane, and its last ports are inside the chassis.
const QUANTUM_3: u16 = 0xd2f4;
const QUANTUM_3_CABLED_PORTS: u8 = 144;

/// NodeInfo's node type.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Switch,
    /// A channel adapter.
    #[default]
    Ca,
    Router,
}

/// What NodeInfo, or a listing, says of a node.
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
fn without_spare_room<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Port>, D::Error> {
    Vec::deserialize(deserializer).map(|ports| ports.to_vec())
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    /// How many of a switch's ports take a cable. An odd one at the end is its SHARP node's.
    pub(crate) fn cabled_port_count(&self) -> u8 {
        match self.port_count {
            count if self.device_id == QUANTUM_3 => count.min(QUANTUM_3_CABLED_PORTS),
            count @ 37.. => count & !1,
            count => count,
        }
    }

    /// Whether this port only leads to another chip of the same switch.
    pub(crate) fn joins_chips_at(&self, number: u8) -> bool {
        self.device_id == QUANTUM_3 && number > QUANTUM_3_CABLED_PORTS
    }

    /// The port's index, or else where it would go.
    fn position(&self, number: u8) -> Result<usize, usize> {
        // A swept switch has every port, so the number is the index.
        match self.ports.get(usize::from(number)) {
            Some(port) if port.number == number => Ok(number.into()),
            _ => self.ports.binary_search_by_key(&number, |port| port.number),
        }
    }

    pub(crate) fn port(&self, number: u8) -> Option<&Port> {
        self.position(number).ok().map(|index| &self.ports[index])
    }

    /// Adds the port if it is not there yet.
    pub(crate) fn port_mut(&mut self, number: u8) -> &mut Port {
        match self.position(number) {
            Ok(index) => &mut self.ports[index],
            Err(index) => {
                // Most nodes are adapters, with one port.
                if self.ports.is_empty() {
                    self.ports.reserve_exact(1);
                }
                self.ports.insert_mut(
                    index,
                    Port {
                        number,
                        ..Port::default()
                    },
                )
            }
        }
    }

    /// The port that holds the LID and GUID by which `number` is addressed.
    pub(crate) fn addressed_port(&self, number: u8) -> Option<&Port> {
        self.port(if self.is_switch() { 0 } else { number })
    }

    /// Unset if it is not known.
    pub fn port_guid(&self, number: u8) -> Guid {
        self.addressed_port(number)
            .map_or(Guid::UNSET, |port| port.guid)
    }

    /// 0 if it is not known.
    pub fn lid(&self, number: u8) -> u16 {
        self.addressed_port(number).map_or(0, |port| port.lid)
    }

    /// The ports that can take a cable.
    pub(crate) fn external_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.number > 0)
    }

    /// The far end of each of its cables.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = PortRef> {
        self.ports.iter().filter_map(|port| port.peer)
    }
}
