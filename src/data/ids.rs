//! GUIDs and PCI addresses.

use std::fmt;
use std::str::FromStr;

/// Reads hex digits, with or without `0x`.
pub fn parse_hex<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let digits = text
        .strip_prefix("0x")
        .or_else(|| text.strip_prefix("0X"))
        .unwrap_or(text);
    u64::from_str_radix(digits, 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))?
        .try_into()
        .ok()
}

/// Reads a number as `strtoull` does: hex with `0x`, octal with `0`, else decimal.
pub fn parse_integer(text: &str) -> Option<u64> {
    match text.strip_prefix('0') {
        Some(rest) if rest.starts_with(['x', 'X']) => parse_hex(text),
        Some(_) => u64::from_str_radix(text, 8).ok(),
        None => text.parse().ok(),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl Guid {
    pub fn nonzero(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl FromStr for Guid {
    type Err = ();
    /// Takes sysfs's `0c42:a103:0000:0010` too.
    fn from_str(text: &str) -> Result<Self, ()> {
        parse_hex(text)
            .or_else(|| parse_hex(&text.replace(':', "")))
            .map(Self)
            .ok_or(())
    }
}

super::serde_as_text!(Guid, "a GUID");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl PciAddress {
    /// Function 0 of the same device, which stands for the card.
    pub fn card(self) -> Self {
        Self {
            function: 0,
            ..self
        }
    }

    /// The last PCI address in a sysfs path.
    pub fn last_in(path: &str) -> Option<Self> {
        path.rsplit('/')
            .filter(|part| part.matches(':').count() == 2)
            .find_map(|part| part.parse().ok())
    }

    pub fn sysfs_folder(self) -> String {
        format!("/sys/bus/pci/devices/{self}")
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
    type Err = ();
    /// The domain may be left out, as lspci does when it is 0.
    fn from_str(text: &str) -> Result<Self, ()> {
        let parse = || {
            let (rest, function) = text.split_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            (bus.len() == 2 && device.len() == 2 && function.len() == 1).then_some(())?;
            Some(Self {
                domain: parse_hex(domain)?,
                bus: parse_hex(bus)?,
                device: parse_hex(device).filter(|device| *device < 32)?,
                function: parse_hex(function).filter(|function| *function < 8)?,
            })
        };
        parse().ok_or(())
    }
}

super::serde_as_text!(PciAddress, "a PCI address");
