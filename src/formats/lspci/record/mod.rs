//! What lspci prints about one function, and how much that proves.

mod details;

use crate::data::pci::{Fact, Function, PortType, Registers};
use crate::data::vpd::Vpd;
use crate::data::{Blob, config};
use std::ops::RangeInclusive;

// The label of the line that must follow the heading of each capability.
const LINK_STATUS: &str = "lnksta";
const ACS_CONTROL: &str = "acsctl";
const ATS_CONTROL: &str = "atsctl";

// Offsets in the header of config space.
const VENDOR_ID: usize = 0x00;
const DEVICE_ID: usize = 0x02;
const CLASS_AND_REVISION: usize = 0x08;
const HEADER_TYPE: usize = 0x0e;
const SECONDARY_BUS: usize = 0x19;
const SUBORDINATE_BUS: usize = 0x1a;

const MULTIFUNCTION_BIT: u8 = 0x80;
const BRIDGE_HEADER: u8 = 1;
const PCI_BRIDGE_CLASS: u32 = 0x0604;
const INTEL: u16 = 0x8086;
/// The ACS bits that lspci's text shows. Its hex may show more.
const PRINTED_ACS_BITS: u16 = 0x7f;

/// How much lspci was asked to say.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verbosity {
    HeadingOnly,
    Verbose,
    VeryVerbose,
}

#[derive(Default)]
pub(super) struct Record {
    pub function: Function,
    /// How many lines under the heading held something that is read from config space.
    pub detail_lines: usize,
    pub is_cut: bool,
    /// lspci said that it may not read the capabilities.
    pub is_denied: bool,
    /// From a bridge's `Bus:` line, or from the drawn tree.
    pub buses: Option<RangeInclusive<u8>>,
    /// What the text says of the registers.
    decoded: Registers,
    hex: Vec<u8>,
    vpd: Vpd,
    has_status: bool,
    /// The status says that there is a list of capabilities.
    announces_capabilities: bool,
    has_capabilities: bool,
    has_extended_capabilities: bool,
    /// The labels of lines that a capability's heading promised, and that have not come yet.
    awaited: Vec<&'static str>,
    link_is_active: Option<bool>,
    reports_link_activity: bool,
    slot_number: u16,
}

impl Record {
    pub fn new(function: Function) -> Self {
        Self {
            function,
            ..Self::default()
        }
    }

    /// Whether the two are the same kind of device, so that their records should be alike.
    pub fn is_same_model(&self, other: &Self) -> bool {
        self.function.device_id == other.function.device_id
            && self.function.name == other.function.name
            && self.function.class == other.function.class
            && !known_to_differ(self.decoded.port_type, other.decoded.port_type)
    }

    /// Whether two records for one address cannot be one device at one time.
    pub fn contradicts(&self, other: &Self) -> bool {
        let ours = self.registers();
        let theirs = other.registers();
        known_to_differ(self.function.device_id, other.function.device_id)
            || known_to_differ(printed_acs_control(&ours), printed_acs_control(&theirs))
            || known_to_differ(ours.link.width, theirs.link.width)
            || known_to_differ(self.vpd.field("SN"), other.vpd.field("SN"))
    }

    pub fn has_details(&self) -> bool {
        self.detail_lines > 0
    }

    pub fn has_hex(&self) -> bool {
        !self.hex.is_empty()
    }

    /// Without root, only the header can be read.
    pub fn has_header_only(&self) -> bool {
        self.hex.len() == config::HEADER
    }

    pub fn verbosity(&self) -> Verbosity {
        if self.has_status {
            Verbosity::VeryVerbose
        } else if self.has_details() {
            Verbosity::Verbose
        } else {
            Verbosity::HeadingOnly
        }
    }

    /// Whether something that must follow what was read is missing.
    pub fn lacks_promised_lines(&self) -> bool {
        let is_hex_whole = matches!(
            self.hex.len(),
            0 | config::HEADER | config::STANDARD | config::EXTENDED
        );
        let lacks_list = !self.has_capabilities && !self.is_denied;
        let lacks_registers = !self.awaited.is_empty();
        !is_hex_whole || (self.announces_capabilities && (lacks_list || lacks_registers))
    }

    /// Whether lspci could not, or was not asked to, show the registers.
    pub fn hides_registers(&self) -> bool {
        let is_hex_only = self.has_hex() && !self.has_capabilities;
        let may_hide = self.is_denied || !self.awaited.is_empty() || is_hex_only;
        if !may_hide || self.is_cut {
            return false;
        }
        let registers = self.registers();
        !registers.unresponsive && registers.acs == Fact::Unknown
    }

    /// The buses behind a bridge that has been given some.
    pub fn assigned_buses(&self) -> Option<RangeInclusive<u8>> {
        self.bus_registers()
            .filter(|buses| *buses.start() > self.function.address.bus)
    }

    fn bus_registers(&self) -> Option<RangeInclusive<u8>> {
        self.buses.clone().or_else(|| buses_in_header(&self.hex))
    }

    fn is_bridge(&self) -> bool {
        self.function
            .class
            .is_some_and(|class| class >> 8 == PCI_BRIDGE_CLASS)
    }

    pub fn is_bridge_without_buses(&self) -> bool {
        self.is_bridge() && self.bus_registers().is_none()
    }

    pub fn is_bridge_without_details(&self) -> bool {
        self.is_bridge() && !self.has_details() && !self.is_cut
    }

    /// For a bridge: whether there must be a device behind it.
    pub fn must_have_children(&self) -> bool {
        self.has_live_link() || self.registers().port_type == Some(PortType::Upstream)
    }

    fn has_live_link(&self) -> bool {
        self.link_is_active == Some(true)
            || (self.decoded.link.width.is_some() && !self.reports_link_activity)
    }

    /// From the hex and the text together.
    fn registers(&self) -> Registers {
        if !self.has_hex() {
            return self.text_registers();
        }
        let from_hex = config::decode(&self.hex);
        if !self.has_capabilities {
            return from_hex;
        }
        from_hex.or(self.text_registers())
    }

    fn text_registers(&self) -> Registers {
        let acs = if self.has_misread_acs() {
            Fact::Unknown
        } else {
            self.conclude(self.decoded.acs, ACS_CONTROL)
        };
        Registers {
            acs,
            ats: self.conclude(self.decoded.ats, ATS_CONTROL),
            ..self.decoded.clone()
        }
    }

    /// A capability is known only once its last line has come. One that was not printed is absent
    /// only if the list was printed to its end.
    fn conclude<T>(&self, printed: Fact<T>, last_line: &'static str) -> Fact<T> {
        if self.awaited.contains(&last_line) {
            return Fact::Unknown;
        }
        match printed {
            Fact::Unknown if self.shows_every_capability() => Fact::Absent,
            printed => printed,
        }
    }

    fn shows_every_capability(&self) -> bool {
        let has_none = !self.announces_capabilities && self.has_details() && !self.has_hex();
        let lacks_extended = self.faces_downstream() && !self.has_extended_capabilities;
        (self.has_capabilities || has_none)
            && !self.is_cut
            && !self.is_denied
            && !self.awaited.contains(&LINK_STATUS)
            && !lacks_extended
    }

    fn faces_downstream(&self) -> bool {
        matches!(
            self.decoded.port_type,
            Some(PortType::RootPort | PortType::Downstream)
        )
    }

    /// lspci reads the wrong register on these ports. Without `-n` the vendor is not known.
    fn has_misread_acs(&self) -> bool {
        let vendor = self.function.vendor_id.or(Some(INTEL));
        self.faces_downstream() && config::has_wide_acs(vendor, self.function.device_id)
    }

    pub fn into_function(self) -> Function {
        let has_decoded_text = self.has_capabilities || !self.has_hex();
        let decoded = has_decoded_text.then(|| self.text_registers());
        let vpd = self.vpd.name.is_some().then(|| self.vpd.encode());
        Function {
            vendor_id: self
                .function
                .vendor_id
                .or(id_in_header(&self.hex, VENDOR_ID)),
            device_id: self
                .function
                .device_id
                .or(id_in_header(&self.hex, DEVICE_ID)),
            class: class_in_header(&self.hex).or(self.function.class),
            decoded,
            vpd,
            config: self.has_hex().then(|| Blob::new(self.hex)),
            ..self.function
        }
    }
}

fn known_to_differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

fn printed_acs_control(registers: &Registers) -> Option<u16> {
    Some(registers.acs.get()?.control & PRINTED_ACS_BITS)
}

fn id_in_header(header: &[u8], offset: usize) -> Option<u16> {
    config::word(header, offset).filter(|id| *id != u16::MAX)
}

fn class_in_header(header: &[u8]) -> Option<u32> {
    let register = config::dword(header, CLASS_AND_REVISION)?;
    (register != u32::MAX).then_some(register >> 8)
}

fn buses_in_header(header: &[u8]) -> Option<RangeInclusive<u8>> {
    if header.get(HEADER_TYPE)? & !MULTIFUNCTION_BIT != BRIDGE_HEADER {
        return None;
    }
    Some(*header.get(SECONDARY_BUS)?..=*header.get(SUBORDINATE_BUS)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPRESS: &str = "Capabilities: [60] Express (v2) Endpoint";
    const LINK: &str = "LnkSta: Speed 32GT/s, Width x16";

    fn record(lines: &[&str]) -> Record {
        let mut record = Record::default();
        for line in lines {
            record.read_line(line).unwrap();
        }
        record
    }

    #[test]
    fn acs_is_absent_only_from_a_whole_list() {
        let acs = |lines| record(lines).registers().acs;
        assert_eq!(acs(&[EXPRESS, LINK]), Fact::Absent);
        assert_eq!(acs(&[EXPRESS]), Fact::Unknown);
        assert_eq!(acs(&["Capabilities: <access denied>"]), Fact::Unknown);
        let heading_only = "Capabilities: [100] Access Control Services";
        assert_eq!(
            record(&[EXPRESS, LINK, heading_only]).registers().acs,
            Fact::Unknown
        );
    }

    #[test]
    fn only_what_both_records_show_can_contradict() {
        let wide = record(&[LINK]);
        assert!(wide.contradicts(&record(&["LnkSta: Speed 32GT/s, Width x8"])));
        assert!(!wide.contradicts(&record(&[])));
    }
}
