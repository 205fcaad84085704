//! Names for things, which stay the same from one snapshot to the next.

use super::{Guid, PciAddress, Text};
use serde_with::SerializeDisplay;
use std::fmt;

/// A port of the subnet, by its node's GUID. Inside one snapshot, a `PortRef` is quicker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortKey {
    pub node: Guid,
    pub number: u8,
}

/// What a finding or a change is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay)]
pub enum Subject {
    Pci(PciAddress),
    Node(Guid),
    Port(PortKey),
    /// An RDMA device.
    Device(Text),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pci(address) => address.fmt(f),
            Self::Node(guid) => guid.fmt(f),
            Self::Port(port) => write!(f, "{}/{}", port.node, port.number),
            Self::Device(name) => name.fmt(f),
        }
    }
}
