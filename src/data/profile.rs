//! What a profile of congestion parameters asks for.

use super::Guid;

/// One parameter's value, and the line that gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// None for every NIC.
    pub device: Option<Device>,
    /// As typed, perhaps with mlxconfig's `_P1`.
    pub name: String,
    pub value: u32,
    pub line: usize,
}

/// How a profile refers to a device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    /// In lower case.
    pub name: String,
    /// Where a card has this GUID, it is meant, whatever its name or address is now.
    pub guid: Option<Guid>,
}

impl Device {
    /// By its name or address alone.
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.to_lowercase(),
            guid: None,
        }
    }
}
