//! The lines under a heading. All but names are read in lower case.

use super::{ACS_CONTROL, ATS_CONTROL, LINK_STATUS, Record};
use crate::data::pci::{Fact, PortType, Slot, generation};
use crate::data::{config, parse_hex};
use crate::formats::cursor::Cursor;
use crate::formats::lspci::ids::{IdPair, split_bracketed_suffix};
use crate::formats::warnings::BadLine;
use crate::model::acs;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The bits of AER's uncorrectable status, with lspci's names.
const UNCORRECTABLE: [(u32, &str); 12] = [
    (4, "dlp"),
    (5, "sdes"),
    (12, "tlp"),
    (13, "fcp"),
    (14, "cmpltto"),
    (15, "cmpltabrt"),
    (16, "unxcmplt"),
    (17, "rxof"),
    (18, "malftlp"),
    (19, "ecrc"),
    (20, "unsupreq"),
    (21, "acsviol"),
];

const SIZE_UNITS: [(&str, u64); 4] = [
    ("k", 1 << 10),
    ("m", 1 << 20),
    ("g", 1 << 30),
    ("t", 1 << 40),
];
/// VPD's checksum and its free space.
const VPD_PADDING: [&str; 2] = ["rv", "rw"];
const LINK_WIDTHS: RangeInclusive<u8> = 1..=32;
const HEX_ROW_BYTES: usize = 16;

/// A line, split at its first colon.
#[derive(Clone, Copy)]
struct Field<'a> {
    /// In lower case. Empty if there is no colon.
    label: &'a str,
    /// In lower case.
    value: &'a str,
    /// The value in its own letter case.
    original: &'a str,
}

impl<'a> Field<'a> {
    fn split(line: &'a str, lower_case: &'a str) -> Self {
        let (label, value) = lower_case.split_once(':').unwrap_or(("", lower_case));
        let original = line[line.len() - value.len()..].trim();
        Self {
            label,
            value,
            original,
        }
    }

    fn number<T: FromStr>(self) -> Result<T, BadLine> {
        self.value.trim().parse().map_err(|_| BadLine::Field)
    }

    /// Whether it comes from the kernel, and so says nothing of how much of config space is shown.
    fn is_from_kernel(self) -> bool {
        self.label.starts_with("kernel") || matches!(self.label, "numa node" | "iommu group")
    }

    fn is_region(self) -> bool {
        self.label.starts_with("region") || self.value.starts_with("memory at")
    }

    /// The `sn` of `[sn] serial number`.
    fn vpd_keyword(self) -> Option<&'a str> {
        let (keyword, rest) = self.label.strip_prefix('[')?.split_at_checked(2)?;
        rest.starts_with(']').then_some(keyword)
    }

    /// The `1f0` that starts a row of hex.
    fn hex_offset(self) -> Option<usize> {
        if !matches!(self.label.len(), 2 | 3) || !self.label.ends_with('0') {
            return None;
        }
        parse_hex(self.label)
    }
}

impl Record {
    /// An error if the line looks like data and cannot be read.
    pub fn read_line(&mut self, line: &str) -> Result<(), BadLine> {
        let lower_case = line.to_ascii_lowercase();
        let field = Field::split(line, &lower_case);
        if self.vpd.name.is_some()
            && let Some(keyword) = field.vpd_keyword()
        {
            self.add_vpd_field(keyword, field.original);
        } else if self.read_known_field(field)? {
            self.awaited.retain(|awaited| *awaited != field.label);
            if !field.is_from_kernel() {
                self.detail_lines += 1;
            }
        } else {
            self.read_continuation(field.value);
        }
        Ok(())
    }

    /// Says whether the field is one that is known.
    fn read_known_field(&mut self, field: Field) -> Result<bool, BadLine> {
        let value = field.value;
        match field.label {
            "numa node" => self.function.numa_node = Some(field.number()?),
            "iommu group" => self.function.iommu_group = Some(field.number()?),
            "kernel driver in use" => self.function.driver = Some(field.original.into()),
            "product name" => self.vpd.name = Some(field.original.into()),
            "subsystem" => self.read_subsystem(value),
            "status" => self.read_status(value),
            "bus" => self.buses = Some(read_buses(value).ok_or(BadLine::Field)?),
            "capabilities" => self.read_capability(value),
            "lnkcap" => self.read_link_capability(value)?,
            LINK_STATUS => self.read_link_status(value)?,
            "lnkctl2" => self.read_link_control_2(value),
            "sltsta" => self.read_slot_status(value),
            "acscap" => self.read_acs_capability(value)?,
            ACS_CONTROL => self.read_acs_control(value)?,
            ATS_CONTROL => self.decoded.ats = Fact::Present(required_flag(value, "enable")?),
            "uesta" => self.decoded.uncorrectable_status = uncorrectable_bits(value),
            "uemsk" => self.decoded.uncorrectable_status &= !uncorrectable_bits(value),
            _ if field.is_region() => self.read_region(value),
            _ => match field.hex_offset() {
                Some(offset) => self.read_hex_row(offset, value)?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn add_vpd_field(&mut self, keyword: &str, value: &str) {
        if !VPD_PADDING.contains(&keyword) {
            let keyword = keyword.to_uppercase();
            self.vpd.fields.push((keyword.into(), value.into()));
        }
    }

    fn read_subsystem(&mut self, text: &str) {
        let ids = split_bracketed_suffix(text).and_then(|parts| IdPair::parse(parts.inside));
        self.function.subsystem_ids = ids.map(|ids| (ids.vendor, ids.device));
    }

    fn read_status(&mut self, text: &str) {
        self.has_status = true;
        self.announces_capabilities |= is_on(text, "cap");
    }

    /// Reads `[60] express (v2) endpoint`, and notes which line must follow it.
    fn read_capability(&mut self, text: &str) {
        self.is_denied |= text.contains("access denied");
        let mut cursor = Cursor::new(text);
        if !cursor.eat("[") {
            return;
        }
        let Some(offset) = cursor.hex::<u16>() else {
            return;
        };
        self.has_capabilities = true;
        self.has_extended_capabilities |= usize::from(offset) >= config::STANDARD;
        cursor.until("]");
        if cursor.eat("express") {
            let port_type = port_type_in(text);
            self.decoded.port_type = Some(port_type);
            if port_type != PortType::Other {
                self.awaited.push(LINK_STATUS);
            }
        } else if cursor.eat("access control services") {
            self.awaited.push(ACS_CONTROL);
        } else if cursor.eat("address translation service") {
            self.awaited.push(ATS_CONTROL);
        }
    }

    fn read_link_capability(&mut self, text: &str) -> Result<(), BadLine> {
        let link = LinkRate::read(text).ok_or(BadLine::Field)?;
        self.decoded.link.max_speed = link.speed;
        self.decoded.link.max_width = link.width;
        Ok(())
    }

    fn read_link_status(&mut self, text: &str) -> Result<(), BadLine> {
        let link = LinkRate::read(text).ok_or(BadLine::Field)?;
        self.decoded.link.speed = link.speed;
        self.decoded.link.width = link.width;
        Ok(())
    }

    fn read_link_control_2(&mut self, text: &str) {
        let target = Cursor::after(text, "speed:");
        self.decoded.target_speed = target.and_then(|speed| generation(speed.rest()));
        self.decoded.speed_change_disabled = is_on(text, "speeddis");
    }

    /// lspci prints it only for a port with a slot, after the slot's number and the link's status.
    fn read_slot_status(&mut self, text: &str) {
        self.decoded.slot = Fact::Present(Slot {
            number: self.slot_number,
            has_card: is_on(text, "presdet"),
            is_link_up: self.link_is_active == Some(true),
        });
    }

    fn read_acs_capability(&mut self, text: &str) -> Result<(), BadLine> {
        let mut acs = self.decoded.acs.get().unwrap_or_default();
        acs.capability = acs_bits(text)?;
        self.decoded.acs = Fact::Present(acs);
        Ok(())
    }

    fn read_acs_control(&mut self, text: &str) -> Result<(), BadLine> {
        let mut acs = self.decoded.acs.get().unwrap_or_default();
        acs.control = acs_bits(text)?;
        self.decoded.acs = Fact::Present(acs);
        Ok(())
    }

    fn read_region(&mut self, text: &str) {
        if text.contains("memory") {
            self.function.largest_bar = self.function.largest_bar.max(region_size(text));
        }
    }

    /// A row must be whole, and follow the one before it.
    fn read_hex_row(&mut self, offset: usize, text: &str) -> Result<(), BadLine> {
        let bytes: Option<Vec<u8>> = text.split_whitespace().map(hex_byte).collect();
        let bytes = bytes.ok_or(BadLine::Field)?;
        if bytes.len() != HEX_ROW_BYTES || offset != self.hex.len() {
            return Err(BadLine::Field);
        }
        self.hex.extend(bytes);
        Ok(())
    }

    /// A register's flags run on over lines with no label, so these are known by their own names.
    fn read_continuation(&mut self, text: &str) {
        self.link_is_active = flag(text, "dlactive").or(self.link_is_active);
        self.reports_link_activity |= is_on(text, "llactrep");
        self.slot_number = number_after(text, "slot #").unwrap_or(self.slot_number);
        let decoded = &mut self.decoded;
        decoded.relaxed_ordering = flag(text, "rlxdord").or(decoded.relaxed_ordering);
        if text.contains("maxreadreq") {
            decoded.max_read_request = number_after(text, "maxreadreq");
            decoded.max_payload = number_after(text, "maxpayload");
        }
        decoded.unresponsive |= text.contains("unknown header type 7f");
    }
}

/// Whether a word such as `reqredir+` is on. None if it is missing.
fn flag(text: &str, name: &str) -> Option<bool> {
    let mut words = text.split([' ', '\t', ',', ':', ';']);
    words.find_map(|word| match word.strip_prefix(name)? {
        "+" => Some(true),
        "-" => Some(false),
        _ => None,
    })
}

fn is_on(text: &str, name: &str) -> bool {
    flag(text, name) == Some(true)
}

fn required_flag(text: &str, name: &str) -> Result<bool, BadLine> {
    flag(text, name).ok_or(BadLine::Field)
}

fn acs_bits(text: &str) -> Result<u16, BadLine> {
    let mut bits = 0;
    for (
        bit,
        acs::Bit {
            lspci_name: name, ..
        },
    ) in acs::BITS.iter().enumerate()
    {
        if required_flag(text, &name.to_lowercase())? {
            bits |= 1 << bit;
        }
    }
    Ok(bits)
}

fn uncorrectable_bits(text: &str) -> u32 {
    let set = UNCORRECTABLE.iter().filter(|(_, name)| is_on(text, name));
    set.map(|(bit, _)| 1 << bit).sum()
}

fn number_after(text: &str, label: &str) -> Option<u16> {
    Cursor::after(text, label)?.number()
}

fn hex_byte(word: &str) -> Option<u8> {
    if word.len() == 2 {
        parse_hex(word)
    } else {
        None
    }
}

/// Reads `primary=00, secondary=02, subordinate=06`.
fn read_buses(text: &str) -> Option<RangeInclusive<u8>> {
    let secondary = Cursor::after(text, "secondary=")?.hex()?;
    let subordinate = Cursor::after(text, "subordinate=")?.hex()?;
    Some(secondary..=subordinate)
}

/// Reads `[size=128g]`, in bytes.
fn region_size(text: &str) -> Option<u64> {
    let mut cursor = Cursor::after(text, "[size=")?;
    let count: u32 = cursor.number()?;
    let unit = cursor.one_of(&SIZE_UNITS).unwrap_or(1);
    u64::from(count).checked_mul(unit)
}

fn port_type_in(capability: &str) -> PortType {
    if capability.contains("root port") {
        PortType::RootPort
    } else if capability.contains("upstream") {
        PortType::Upstream
    } else if capability.contains("downstream") {
        PortType::Downstream
    } else if capability.contains("endpoint") && !capability.contains("integrated") {
        PortType::Endpoint
    } else {
        PortType::Other
    }
}

/// Each part is None where lspci prints a value that no live link has.
struct LinkRate {
    speed: Option<u8>,
    width: Option<u8>,
}

impl LinkRate {
    /// Reads `speed 32gt/s, width x16`.
    fn read(text: &str) -> Option<Self> {
        let speed = generation(Cursor::after(text, "speed")?.rest());
        let width = Cursor::after(text, "width")?.labelled_number("x")?;
        let width = LINK_WIDTHS.contains(&width).then_some(width);
        Some(Self { speed, width })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acs_needs_every_flag() {
        let most = "srcvalid+ transblk- reqredir+ cmpltredir+ upstreamfwd+ egressctrl-";
        assert_eq!(acs_bits(&format!("{most} directtrans-")), Ok(0x1d));
        assert_eq!(acs_bits(most), Err(BadLine::Field));
    }

    #[test]
    fn a_regions_size_may_lack_a_unit() {
        assert_eq!(region_size("memory at 0 [size=128g]"), Some(128 << 30));
        assert_eq!(region_size("memory at 0 [size=256]"), Some(256));
    }

    #[test]
    fn rows_of_hex_must_come_in_order() {
        let row = |offset| format!("{offset}:{}", " 00".repeat(16));
        let mut record = Record::default();
        assert_eq!(record.read_line(&row("00")), Ok(()));
        assert_eq!(record.read_line(&row("20")), Err(BadLine::Field));
        assert_eq!(record.hex.len(), 16);
    }
}
