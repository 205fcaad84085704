//! What lspci prints about one function.

use crate::data::pci::{Acs, Fact, Function, PortType, Registers, generation};
use crate::data::vpd::Vpd;
use crate::data::{Blob, PciAddress, config, parse_hex};
use crate::formats::cursor::Cursor;
use crate::model::acs::BITS;
use std::ops::RangeInclusive;

/// The classes that matter here, by the names in `pci.ids`.
const CLASSES: [(&str, u32); 19] = [
    ("pci bridge", 0x0604),
    ("vga compatible controller", 0x0300),
    ("3d controller", 0x0302),
    ("display controller", 0x0380),
    ("processing accelerators", 0x1200),
    ("ethernet controller", 0x0200),
    ("infiniband controller", 0x0207),
    ("network controller", 0x0280),
    ("infiniband", 0x0c06),
    ("non-volatile memory controller", 0x0108),
    ("dma controller", 0x0801),
    ("host bridge", 0x0600),
    ("isa bridge", 0x0601),
    ("bridge", 0x0680),
    ("system peripheral", 0x0880),
    ("generic system peripheral", 0x0807),
    ("performance counters", 0x1101),
    ("non-essential instrumentation", 0x1300),
    ("serial attached scsi controller", 0x0107),
];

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

pub enum Heading {
    None,
    /// The line starts like a heading.
    Unreadable,
    Read(Box<Record>),
}

/// How much lspci was asked to say.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Heading,
    Verbose,
    VeryVerbose,
}

#[derive(Default)]
pub struct Record {
    pub function: Function,
    /// How many lines under the heading held something that is read.
    pub lines: usize,
    pub is_cut: bool,
    decoded: Registers,
    hex: Vec<u8>,
    vpd: Vpd,
    pub buses: Option<RangeInclusive<u8>>,
    has_status: bool,
    announces_capabilities: bool,
    capabilities: usize,
    extended_capabilities: usize,
    /// Capabilities whose heading was seen, and whose registers were not yet.
    awaited: Vec<&'static str>,
    pub is_denied: bool,
    link_is_active: Option<bool>,
    reports_link_activity: bool,
}

/// The text after `label`.
fn after<'a>(line: &'a str, label: &str) -> Option<Cursor<'a>> {
    line.split_once(label).map(|(_, rest)| Cursor(rest))
}

/// Whether a word such as `reqredir+` is on. None if it is missing.
fn flag(line: &str, name: &str) -> Option<bool> {
    let sign = line.split([' ', '\t', ',', ':', ';']).find_map(|word| {
        word.strip_prefix(name)
            .filter(|sign| matches!(*sign, "+" | "-"))
    });
    sign.map(|sign| sign == "+")
}

/// Splits `Name [10de:2330]`.
fn bracketed_suffix(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(']')?
        .rsplit_once('[')
        .map(|(name, inside)| (name.trim_end(), inside))
}

fn id_pair(text: &str) -> Option<(u16, u16)> {
    let (vendor, device) = text
        .split_once(':')
        .filter(|(vendor, device)| vendor.len() == 4 && device.len() == 4)?;
    parse_hex(vendor).zip(parse_hex(device))
}

fn speed_and_width(line: &str) -> Option<(Option<u8>, Option<u8>)> {
    let width = after(line, "width")
        .and_then(|mut rest| rest.eat("x").and_then(|()| rest.number::<u8>()))?;
    Some((
        generation(after(line, "speed")?.rest()),
        Some(width).filter(|width| (1..=32).contains(width)),
    ))
}

impl Record {
    pub fn from_heading(line: &str) -> Heading {
        let mut cursor = Cursor(line);
        let Ok(address) = cursor.word().parse::<PciAddress>() else {
            return Heading::None;
        };
        let Some(class) = cursor.until(": ") else {
            return if line.contains(['"', '=', '/']) {
                Heading::None
            } else {
                Heading::Unreadable
            };
        };
        let (class, mut name) = (class.trim().to_lowercase(), cursor.rest());
        let interface = after(name, "(prog-if")
            .and_then(|mut rest| rest.hex::<u8>())
            .unwrap_or(0);
        for tail in ["(prog-if", "(rev ", "(PROG-IF", "(REV "] {
            name = name.split(tail).next().unwrap_or(name).trim_end();
        }
        let class_number = bracketed_suffix(&class)
            .map(|(_, number)| number)
            .or(class.strip_prefix("class "))
            .unwrap_or(&class);
        let class_code = parse_hex::<u16>(class_number)
            .filter(|_| class_number.len() == 4)
            .map(u32::from);
        let class_code = class_code.or_else(|| {
            CLASSES
                .iter()
                .find(|(known, _)| *known == class)
                .map(|(_, code)| *code)
        });
        let numbered =
            bracketed_suffix(name).and_then(|(name, inside)| Some((name, id_pair(inside)?)));
        let last_word = name.rsplit(' ').next().unwrap_or_default();
        let ids = numbered.map(|(_, ids)| ids).or_else(|| id_pair(last_word));
        let unnamed = name
            .to_lowercase()
            .ends_with(&format!("device {}", last_word.to_lowercase()));
        let function = Function {
            address,
            class: class_code.map(|code| code << 8 | u32::from(interface)),
            vendor_id: ids.map(|(vendor, _)| vendor),
            device_id: ids
                .map(|(_, device)| device)
                .or_else(|| parse_hex(last_word).filter(|_| unnamed)),
            name: Some(numbered.map_or(name, |(name, _)| name))
                .filter(|name| id_pair(name).is_none())
                .map(Into::into),
            ..Function::default()
        };
        Heading::Read(Box::new(Self {
            function,
            ..Self::default()
        }))
    }

    /// None if the line looks like data and cannot be read.
    pub fn read_line(&mut self, line: &str, lower: &str) -> Option<()> {
        let (label, rest) = lower.split_once(':').unwrap_or(("", lower));
        let original = || line[label.len() + 1..].trim();
        let registers = &mut self.decoded;
        match label {
            "status" => {
                self.has_status = true;
                self.announces_capabilities |= flag(rest, "cap") == Some(true);
            }
            "numa node" => self.function.numa_node = Some(rest.trim().parse().ok()?),
            "iommu group" => self.function.iommu_group = Some(rest.trim().parse().ok()?),
            "kernel driver in use" => self.function.driver = Some(original().into()),
            "subsystem" => {
                self.function.subsystem_ids =
                    bracketed_suffix(rest).and_then(|(_, ids)| id_pair(ids))
            }
            "bus" => {
                self.buses =
                    Some(after(rest, "secondary=")?.hex()?..=after(rest, "subordinate=")?.hex()?)
            }
            "capabilities" => self.read_capability(rest),
            "lnkcap" => {
                (registers.link.max_speed, registers.link.max_width) = speed_and_width(rest)?
            }
            "lnksta" => (registers.link.speed, registers.link.width) = speed_and_width(rest)?,
            "lnkctl2" => {
                registers.target_speed =
                    after(rest, "speed:").and_then(|speed| generation(speed.rest()));
                registers.speed_change_disabled = flag(rest, "speeddis") == Some(true);
            }
            "acscap" | "acsctl" => {
                let mut bits = BITS.iter().enumerate().map(|(bit, (_, name))| {
                    Some(u16::from(flag(rest, &name.to_lowercase())?) << bit)
                });
                let bits = bits.try_fold(0, |all, bit| Some(all | bit?))?;
                let acs = registers.acs.get().unwrap_or_default();
                registers.acs = Fact::Present(if label == "acscap" {
                    Acs {
                        capability: bits,
                        ..acs
                    }
                } else {
                    Acs {
                        control: bits,
                        ..acs
                    }
                });
            }
            "atsctl" => registers.ats = Fact::Present(flag(rest, "enable")?),
            "uesta" | "uemsk" => {
                let bits: u32 = UNCORRECTABLE
                    .iter()
                    .filter(|(_, name)| flag(rest, name) == Some(true))
                    .map(|(bit, _)| 1 << bit)
                    .sum();
                registers.uncorrectable_status = if label == "uesta" {
                    bits
                } else {
                    registers.uncorrectable_status & !bits
                };
            }
            "product name" => self.vpd.name = Some(original().into()),
            _ if label.starts_with('[')
                && label.as_bytes().get(3) == Some(&b']')
                && self.vpd.name.is_some() =>
            {
                if !matches!(&label[1..3], "rv" | "rw") {
                    self.vpd
                        .fields
                        .push((label[1..3].to_uppercase().into(), original().into()));
                }
                return Some(());
            }
            _ if label.starts_with("region") || rest.starts_with("memory at") => {
                self.read_region(rest)
            }
            _ if matches!(label.len(), 2 | 3)
                && label.ends_with('0')
                && parse_hex::<u16>(label).is_some() =>
            {
                self.read_hex(label, rest)?
            }
            _ => {
                self.read_continuation(rest);
                return Some(());
            }
        }
        self.awaited.retain(|awaited| *awaited != label);
        self.lines += usize::from(
            !label.starts_with("kernel") && !matches!(label, "numa node" | "iommu group"),
        );
        Some(())
    }

    fn read_continuation(&mut self, line: &str) {
        self.link_is_active = flag(line, "dlactive").or(self.link_is_active);
        self.reports_link_activity |= flag(line, "llactrep") == Some(true);
        self.decoded.relaxed_ordering = flag(line, "rlxdord").or(self.decoded.relaxed_ordering);
        if let Some(mut request) = after(line, "maxreadreq") {
            self.decoded.max_read_request = request.number();
            self.decoded.max_payload =
                after(line, "maxpayload").and_then(|mut payload| payload.number());
        }
        self.decoded.unresponsive |= line.contains("unknown header type 7f");
    }

    fn read_capability(&mut self, text: &str) {
        let mut cursor = Cursor(text);
        self.is_denied |= text.contains("access denied");
        let Some(offset) = cursor.eat("[").and_then(|()| cursor.hex::<u16>()) else {
            return;
        };
        self.capabilities += 1;
        self.extended_capabilities += usize::from(offset >= 0x100);
        cursor.until("]");
        if cursor.has("express") {
            let types = [
                ("root port", PortType::RootPort),
                ("upstream", PortType::Upstream),
                ("downstream", PortType::Downstream),
            ];
            let is_endpoint = text.contains("endpoint") && !text.contains("integrated");
            let otherwise = if is_endpoint {
                PortType::Endpoint
            } else {
                PortType::Other
            };
            let port_type = types
                .into_iter()
                .find(|(name, _)| text.contains(name))
                .map_or(otherwise, |(_, port_type)| port_type);
            self.decoded.port_type = Some(port_type);
            self.awaited
                .extend((port_type != PortType::Other).then_some("lnksta"));
        } else if cursor.has("access control services") {
            self.awaited.push("acsctl");
        } else if cursor.has("address translation service") {
            self.awaited.push("atsctl");
        }
    }

    fn read_region(&mut self, text: &str) {
        let Some(mut size) = after(text, "[size=").filter(|_| text.contains("memory")) else {
            return;
        };
        let count = size.number::<u32>().map(u64::from);
        let shift = (10..)
            .step_by(10)
            .zip(["k", "m", "g", "t"])
            .find(|(_, unit)| size.has(unit))
            .map_or(0, |(shift, _)| shift);
        self.function.largest_bar = self
            .function
            .largest_bar
            .max(count.and_then(|count| count.checked_mul(1 << shift)));
    }

    fn read_hex(&mut self, offset: &str, text: &str) -> Option<()> {
        let bytes: Vec<u8> = text
            .split_whitespace()
            .map(|byte| parse_hex(byte).filter(|_| byte.len() == 2))
            .collect::<Option<_>>()?;
        (bytes.len() == 16 && parse_hex(offset) == Some(self.hex.len()))
            .then(|| self.hex.extend(bytes))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let kind = |record: &Self| {
            (
                record.function.device_id,
                record.function.name.clone(),
                record.function.class,
            )
        };
        kind(self) == kind(other)
            && (self.decoded.port_type.is_none()
                || other.decoded.port_type.is_none()
                || self.decoded.port_type == other.decoded.port_type)
    }

    /// Whether two records for one address cannot be one device at one time.
    pub fn contradicts(&self, other: &Self) -> bool {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        let (ours, theirs) = (self.registers(), other.registers());
        differ(self.function.device_id, other.function.device_id)
            || differ(
                ours.acs.get().map(|acs| acs.control & 0x7f),
                theirs.acs.get().map(|acs| acs.control & 0x7f),
            )
            || differ(ours.link.width, theirs.link.width)
            || differ(self.vpd.field("SN"), other.vpd.field("SN"))
    }

    pub fn has_hex(&self) -> bool {
        !self.hex.is_empty()
    }

    /// Whether something that must follow what was read is missing.
    pub fn stops_inside(&self) -> bool {
        let lacks_capabilities =
            self.announces_capabilities && self.capabilities == 0 && !self.is_denied;
        let is_whole_hex =
            [0, config::HEADER, config::STANDARD, config::EXTENDED].contains(&self.hex.len());

        lacks_capabilities
            || !is_whole_hex
            || (self.announces_capabilities && !self.awaited.is_empty())
    }

    /// Whether lspci could not, or was not asked to, show the registers.
    pub fn is_shallow(&self) -> bool {
        let is_hidden = self.is_denied
            || !self.awaited.is_empty()
            || (!self.hex.is_empty() && self.capabilities == 0);
        let registers = self.registers();
        is_hidden && !self.is_cut && !registers.unresponsive && registers.acs.exists().is_none()
    }

    /// The buses behind a bridge that has been given some.
    pub fn buses(&self) -> Option<RangeInclusive<u8>> {
        self.bus_registers()
            .filter(|buses| *buses.start() > self.function.address.bus)
    }

    fn bus_registers(&self) -> Option<RangeInclusive<u8>> {
        let header = self
            .hex
            .get(..0x1b)
            .filter(|header| header[0x0e] & 0x7f == 1);
        self.buses
            .clone()
            .or(header.map(|header| header[0x19]..=header[0x1a]))
    }

    fn is_bridge(&self) -> bool {
        self.function
            .class
            .is_some_and(|class| class >> 8 == 0x0604)
    }

    pub fn is_bridge_without_buses(&self) -> bool {
        self.is_bridge() && self.bus_registers().is_none()
    }

    pub fn is_brief_bridge(&self) -> bool {
        self.is_bridge() && self.lines == 0 && !self.is_cut
    }

    /// Without root, only the header can be read.
    pub fn has_header_only(&self) -> bool {
        self.hex.len() == config::HEADER
    }

    pub fn depth(&self) -> Depth {
        if self.has_status {
            Depth::VeryVerbose
        } else if self.lines > 0 {
            Depth::Verbose
        } else {
            Depth::Heading
        }
    }

    pub fn has_live_link(&self) -> bool {
        self.link_is_active == Some(true)
            || (self.decoded.link.width.is_some() && !self.reports_link_activity)
    }

    /// A capability that was not printed is absent only if the list was printed to its end.
    fn text_registers(&self) -> Registers {
        let is_port = matches!(
            self.decoded.port_type,
            Some(PortType::RootPort | PortType::Downstream)
        );
        let has_list = self.capabilities > 0
            || (!self.announces_capabilities && self.lines > 0 && self.hex.is_empty());
        let lacks_extended = is_port && self.extended_capabilities == 0;
        let is_whole = has_list
            && !(self.is_cut
                || self.is_denied
                || self.awaited.contains(&"lnksta")
                || lacks_extended);
        fn settle<T>(fact: Fact<T>, is_awaited: bool, is_whole: bool) -> Fact<T> {
            match fact {
                _ if is_awaited => Fact::Unknown,
                Fact::Unknown if is_whole => Fact::Absent,
                fact => fact,
            }
        }
        // lspci reads the wrong register on these ports.
        let is_misread = config::has_wide_acs(
            self.function.vendor_id.or(Some(0x8086)),
            self.function.device_id,
        ) && is_port;
        Registers {
            acs: settle(
                self.decoded.acs,
                is_misread || self.awaited.contains(&"acsctl"),
                is_whole,
            ),
            ats: settle(self.decoded.ats, self.awaited.contains(&"atsctl"), is_whole),
            ..self.decoded.clone()
        }
    }

    pub fn registers(&self) -> Registers {
        match (self.hex.is_empty(), self.capabilities) {
            (true, _) => self.text_registers(),
            (false, 0) => config::decode(&self.hex),
            (false, _) => config::decode(&self.hex).or(self.text_registers()),
        }
    }

    pub fn into_function(self) -> Function {
        let id = |offset| config::word(&self.hex, offset).filter(|id| *id != u16::MAX);
        Function {
            vendor_id: self.function.vendor_id.or(id(0)),
            device_id: self.function.device_id.or(id(2)),
            class: config::dword(&self.hex, 8)
                .filter(|class| *class != u32::MAX)
                .map(|class| class >> 8)
                .or(self.function.class),
            decoded: (self.capabilities > 0 || self.hex.is_empty()).then(|| self.text_registers()),
            vpd: self.vpd.name.as_ref().map(|_| self.vpd.encode()),
            config: Some(Blob::new(self.hex)).filter(|hex| !hex.is_empty()),
            ..self.function
        }
    }
}
