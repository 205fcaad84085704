//! What a function's config space says.

use crate::data::Rise;
use serde::{Deserialize, Serialize};

/// In GT/s, from the first generation on.
const TRANSFER_RATES: [f32; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];

/// The errors that Advanced Error Reporting has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AerCounts {
    pub correctable: u64,
    pub nonfatal: u64,
    pub fatal: u64,
}

impl AerCounts {
    pub(crate) fn uncorrectable(self) -> u64 {
        self.fatal.saturating_add(self.nonfatal)
    }

    /// After a reset, later errors must be measured from the new count.
    pub(crate) fn lowered_to(self, latest: Self) -> Self {
        Self {
            correctable: self.correctable.min(latest.correctable),
            nonfatal: self.nonfatal.min(latest.nonfatal),
            fatal: self.fatal.min(latest.fatal),
        }
    }

    /// A count that was reset shows no rise.
    pub(crate) fn rise_since(self, earlier: Self) -> Self {
        let rise = |before, after| Rise::between(before, after).exact().unwrap_or(0);
        Self {
            correctable: rise(earlier.correctable, self.correctable),
            nonfatal: rise(earlier.nonfatal, self.nonfatal),
            fatal: rise(earlier.fatal, self.fatal),
        }
    }
}

/// One end of a PCIe link. Speeds are generations: 5 is 32 GT/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub speed: Option<u8>,
    pub width: Option<u8>,
    pub max_speed: Option<u8>,
    pub max_width: Option<u8>,
}

/// Reads the generation from text such as `32.0 GT/s PCIe` or `8GT/s`.
pub fn generation(text: &str) -> Option<u8> {
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let transfers: f32 = text[..end].parse().ok()?;
    let place = TRANSFER_RATES
        .iter()
        .position(|known| *known == transfers)?;
    Some(place as u8 + 1)
}

/// Tells a capability that is not there from one that could not be seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact<T> {
    #[default]
    Unknown,
    Absent,
    Present(T),
}

impl<T: Copy> Fact<T> {
    /// This, unless it is unknown.
    pub(crate) fn or(self, other: Self) -> Self {
        match self {
            Self::Unknown => other,
            known => known,
        }
    }

    pub(crate) fn get(self) -> Option<T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Unknown | Self::Absent => None,
        }
    }

    /// None if that is not known.
    pub(crate) fn exists(self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::Absent => Some(false),
            Self::Present(_) => Some(true),
        }
    }
}

/// From the PCI Express capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortType {
    Endpoint,
    RootPort,
    Upstream,
    Downstream,
    Other,
}

/// The Access Control Services capability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acs {
    pub capability: u16,
    pub control: u16,
    /// Where the capability starts in config space.
    pub offset: u16,
    /// Certain Intel chipset ports keep the control register at +8, not +6.
    pub wide_registers: bool,
}

impl Acs {
    pub(crate) fn control_offset(self) -> u16 {
        if self.wide_registers { 8 } else { 6 }
    }
}

/// A port's physical slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// As the chassis labels it. 0 if the firmware gave it none.
    pub number: u16,
    pub has_card: bool,
    pub is_link_up: bool,
}

/// The registers that bear on a GPU's path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registers {
    pub port_type: Option<PortType>,
    pub link: Link,
    /// Absent where the device below is soldered on.
    pub slot: Fact<Slot>,
    pub target_speed: Option<u8>,
    pub speed_change_disabled: bool,
    pub max_payload: Option<u16>,
    pub max_read_request: Option<u16>,
    pub relaxed_ordering: Option<bool>,
    pub acs: Fact<Acs>,
    /// Present with whether it is enabled.
    pub ats: Fact<bool>,
    /// AER's uncorrectable status bits that are set and not masked.
    pub uncorrectable_status: u32,
    /// Config space reads all ones.
    pub unresponsive: bool,
}

impl Registers {
    /// Takes from `other` what these lack. lspci's hex and its text can each show what the other
    /// does not.
    pub(crate) fn or(self, other: Self) -> Self {
        let is_whole = self.acs.exists().is_some();
        if is_whole {
            return self;
        }
        let express = if self.link == Link::default() {
            &other
        } else {
            &self
        };
        Self {
            port_type: self.port_type.or(other.port_type),
            acs: other.acs,
            ats: self.ats.or(other.ats),
            uncorrectable_status: self.uncorrectable_status | other.uncorrectable_status,
            unresponsive: self.unresponsive || other.unresponsive,
            ..express.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generation_is_read_as_sysfs_and_lspci_write_it() {
        assert_eq!(generation("32.0 GT/s PCIe"), Some(5));
        assert_eq!(generation("2.5GT/s"), Some(1));
        assert_eq!(generation("Unknown"), None);
    }
}
