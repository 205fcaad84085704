//! Numbers, GUIDs and PCI addresses, as text gives them.

use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt;
use std::str::FromStr;

/// What a text should have been, and was not.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("expected {0}")]
pub struct Expected(pub(super) &'static str);

/// Reads hex digits, with or without `0x`.
pub fn parse_hex<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let without_prefix = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let digits = without_prefix.unwrap_or(text);
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, 16).ok()?.try_into().ok()
}

/// Reads a number as `strtoull` does: hex with `0x`, octal with `0`, else decimal.
pub fn parse_integer(text: &str) -> Option<u64> {
    match text.strip_prefix('0') {
        Some(rest) if rest.starts_with(['x', 'X']) => parse_hex(text),
        Some(_) => u64::from_str_radix(text, 8).ok(),
        None => text.parse().ok(),
    }
}

/// The id of an InfiniBand node, port or system. Zero stands for none.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Guid(u64);

impl Guid {
    pub(crate) const UNSET: Self = Self(0);

    pub const fn new(bits: u64) -> Self {
        Self(bits)
    }

    pub const fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn is_set(self) -> bool {
        self != Self::UNSET
    }

    pub(crate) fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#018x}", self.bits())
    }
}

impl FromStr for Guid {
    type Err = Expected;

    /// Takes sysfs's `0c42:a103:0000:0010` too.
    fn from_str(text: &str) -> Result<Self, Expected> {
        let bits = parse_hex(text).or_else(|| parse_hex(&text.replace(':', "")));
        bits.map(Self::new).ok_or(Expected("a GUID"))
    }
}

/// As in `0000:17:01.0`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl PciAddress {
    /// Function 0 of the same device, which stands for the card.
    pub(crate) fn card(self) -> Self {
        Self {
            function: 0,
            ..self
        }
    }

    /// The last PCI address in a sysfs path.
    pub(crate) fn last_in(path: &str) -> Option<Self> {
        path.rsplit('/')
            .filter(|part| part.matches(':').count() == 2)
            .find_map(Self::parse)
    }

    pub fn sysfs_folder(self) -> String {
        format!("/sys/bus/pci/devices/{self}")
    }

    /// The domain may be left out, as lspci does when it is 0.
    fn parse(text: &str) -> Option<Self> {
        let (rest, function) = text.split_once('.')?;
        let (rest, device) = rest.rsplit_once(':')?;
        let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
        if bus.len() != 2 || device.len() != 2 || function.len() != 1 {
            return None;
        }
        Some(Self {
            domain: parse_hex(domain)?,
            bus: parse_hex(bus)?,
            device: parse_hex(device).filter(|device| *device < 32)?,
            function: parse_hex(function).filter(|function| *function < 8)?,
        })
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:04x}:{:02x}:{:02x}.{:x}",
            self.domain, self.bus, self.device, self.function
        )
    }
}

impl FromStr for PciAddress {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        Self::parse(text).ok_or(Expected("a PCI address"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guid_is_read_as_the_diags_and_sysfs_write_it() {
        let guid = Ok(Guid::new(0x0c42_a103_0000_0010));
        assert_eq!("0x0C42A10300000010".parse(), guid);
        assert_eq!("0c42:a103:0000:0010".parse(), guid);
        assert!("+10".parse::<Guid>().is_err());
    }

    #[test]
    fn an_address_may_lack_its_domain_and_nothing_else() {
        let written = |text| PciAddress::parse(text).map(|address| address.to_string());
        assert_eq!(written("1A:00.1").unwrap(), "0000:1a:00.1");
        assert_eq!(written("10000:01:1f.7").unwrap(), "10000:01:1f.7");
        for wrong in ["1:00.0", "1a:20.0", "1a:00.8", "1a:00"] {
            assert_eq!(written(wrong), None, "{wrong}");
        }
    }
}
