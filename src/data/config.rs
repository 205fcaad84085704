//! The layout of PCI config space: the capability lists, and the registers that matter here.

use super::pci::{Acs, Fact, Link, PortType, Registers};

pub const HEADER: usize = 64;
pub const STANDARD: usize = 256;
pub const EXTENDED: usize = 4096;

pub const EXPRESS: u16 = 0x10;
pub const AER: u16 = 0x01;
pub const ACS: u16 = 0x0d;
pub const ATS: u16 = 0x0f;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capability {
    pub extended: bool,
    pub id: u16,
    pub offset: usize,
}

impl Capability {
    /// How many of its bytes [`decode`] looks at.
    pub fn decoded_length(self) -> usize {
        match (self.extended, self.id) {
            (false, EXPRESS) => 0x34,
            (true, AER | ACS) => 12,
            (true, ATS) => 8,
            _ => 4,
        }
    }
}

pub fn dword(config: &[u8], offset: usize) -> Option<u32> {
    config
        .get(offset..)?
        .first_chunk()
        .map(|bytes| u32::from_le_bytes(*bytes))
}

pub fn word(config: &[u8], offset: usize) -> Option<u16> {
    config
        .get(offset..)?
        .first_chunk()
        .map(|bytes| u16::from_le_bytes(*bytes))
}

/// Follows both capability lists through `read`, which gives the dword at an offset.
/// Also says whether the walk saw everything, or ran off the end of what could be read.
pub fn walk(mut read: impl FnMut(usize) -> Option<u32>) -> (Vec<Capability>, bool) {
    let mut found: Vec<Capability> = Vec::new();
    let mut follow = || {
        let has_list = read(4)? >> 16 & 0x10 != 0;
        let first = if has_list {
            (read(0x34)? & 0xfc) as usize
        } else {
            0
        };
        for (extended, mut offset, lowest) in [(false, first, HEADER), (true, STANDARD, STANDARD)] {
            if extended && !found.iter().any(|capability| capability.id == EXPRESS) {
                break;
            }
            while offset >= lowest && found.iter().all(|seen| seen.offset != offset) {
                // tar pads a config file that ended early with zeros.
                let header = read(offset)
                    .filter(|header| *header != u32::MAX && (extended || *header != 0))?;
                let (id, next) = if extended {
                    (header & 0xffff, header >> 20 & 0xffc)
                } else {
                    (header & 0xff, header >> 8 & 0xfc)
                };
                found.push(Capability {
                    extended,
                    id: id as u16,
                    offset,
                });
                offset = next as usize;
            }
        }
        Some(())
    };
    let whole = follow().is_some();
    (found, whole)
}

/// These Intel chipset root ports have 32-bit ACS registers.
pub fn has_wide_acs(vendor: Option<u16>, device: Option<u16>) -> bool {
    vendor == Some(0x8086)
        && matches!(
            device,
            Some(
                0xa110..=0xa11f
                | 0xa167..=0xa16a
                | 0xa290..=0xa29f
                | 0xa2e7..=0xa2ee
                | 0x9d10..=0x9d1b,
            )
        )
}

pub fn decode(config: &[u8]) -> Registers {
    // A VF's ids read all ones too, but its status and class do not.
    if config.len() >= 12 && config[..12].iter().all(|byte| *byte == 0xff) {
        return Registers {
            unresponsive: true,
            ..Registers::default()
        };
    }
    let (capabilities, whole) = walk(|offset| dword(config, offset));
    let find = |extended, id| {
        capabilities
            .iter()
            .find(|c| (c.extended, c.id) == (extended, id))
            .map(|c| c.offset)
    };
    fn fact<T>(offset: Option<usize>, whole: bool, read: impl Fn(usize) -> Option<T>) -> Fact<T> {
        match offset {
            Some(offset) => read(offset).map_or(Fact::Unknown, Fact::Present),
            None if whole => Fact::Absent,
            None => Fact::Unknown,
        }
    }
    let wide_registers = has_wide_acs(word(config, 0), word(config, 2));
    let mut registers = find(false, EXPRESS)
        .and_then(|at| express(config.get(at..)?))
        .unwrap_or_default();
    registers.acs = fact(find(true, ACS), whole, |at| {
        let acs = Acs {
            capability: word(config, at + 4)?,
            control: 0,
            offset: at as u16,
            wide_registers,
        };
        Some(Acs {
            control: word(config, at + usize::from(acs.control_offset()))?,
            ..acs
        })
    });
    registers.ats = fact(find(true, ATS), whole, |at| {
        Some(word(config, at + 6)? & 0x8000 != 0)
    });
    registers.uncorrectable_status = find(true, AER)
        .and_then(|at| Some(dword(config, at + 4)? & !dword(config, at + 8)?))
        .unwrap_or(0);
    registers
}

fn express(capability: &[u8]) -> Option<Registers> {
    let flags = word(capability, 2)?;
    let device_control = word(capability, 8)?;
    let (can, status) = (word(capability, 0x0c)?, word(capability, 0x12)?);
    let link_control2 = word(capability, 0x30)
        .filter(|_| flags & 0xf >= 2)
        .unwrap_or(0);
    let speed = |register: u16| Some((register & 0xf) as u8).filter(|speed| *speed > 0);
    let width = |register: u16| Some((register >> 4 & 0x3f) as u8).filter(|width| *width > 0);
    Some(Registers {
        port_type: Some(match flags >> 4 & 0xf {
            0 | 1 => PortType::Endpoint,
            4 => PortType::RootPort,
            5 => PortType::Upstream,
            6 => PortType::Downstream,
            _ => PortType::Other,
        }),
        link: Link {
            speed: speed(status),
            width: width(status),
            max_speed: speed(can),
            max_width: width(can),
        },
        target_speed: speed(link_control2),
        speed_change_disabled: link_control2 & 0x20 != 0,
        max_payload: Some(128 << (device_control >> 5 & 7)),
        max_read_request: Some(128 << (device_control >> 12 & 7)),
        relaxed_ordering: Some(device_control & 0x10 != 0),
        ..Registers::default()
    })
}
