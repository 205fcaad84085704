//! Names for things, which stay the same from one snapshot to the next.

use super::{Expected, Guid, PciAddress, Text};
use serde_with::SerializeDisplay;
use std::fmt;
use std::str::FromStr;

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

/// It reads what [`Subject`] prints, in either case.
impl FromStr for Subject {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        const SUBJECT: Expected = Expected("a GUID, GUID/PORT, a PCI address or a device's name");
        let text = text.trim().to_ascii_lowercase();
        if let Some((guid, port)) = text.split_once('/') {
            return Ok(Self::Port(PortKey {
                node: guid.trim().parse().map_err(|_| SUBJECT)?,
                number: port.trim().parse().map_err(|_| SUBJECT)?,
            }));
        }
        if let Ok(address) = text.parse() {
            return Ok(Self::Pci(address));
        }
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            return text.parse().map(Self::Node).map_err(|_| SUBJECT);
        }
        if text.is_empty() || text.contains(char::is_whitespace) {
            return Err(SUBJECT);
        }
        Ok(Self::Device(text.into()))
    }
}

impl Subject {
    /// A device's name may be typed in another case.
    pub fn in_lower_case(self) -> Self {
        match self {
            Self::Device(name) => Self::Device(name.to_ascii_lowercase().into()),
            other => other,
        }
    }
}
