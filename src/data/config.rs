//! The layout of PCI config space: the capability lists, and the registers that matter here.

use super::pci::{Acs, Fact, Link, PortType, Registers, Slot};

/// How much of config space anyone may read.
pub(crate) const HEADER: usize = 64;
/// Where the extended capabilities start.
pub(crate) const STANDARD: usize = 256;
/// The size of all of it.
pub(crate) const EXTENDED: usize = 4096;

/// The PCI Express capability's id.
pub const EXPRESS: u16 = 0x10;
/// An extended capability's id, as are the next two.
pub(crate) const AER: u16 = 0x01;
pub const ACS: u16 = 0x0d;
pub(crate) const ATS: u16 = 0x0f;

// In the header.
const VENDOR_ID: usize = 0x00;
const DEVICE_ID: usize = 0x02;
const COMMAND_AND_STATUS: usize = 0x04;
const HAS_CAPABILITIES: u32 = 0x10 << 16;
const FIRST_CAPABILITY: usize = 0x34;

// In the PCI Express capability.
const FLAGS: usize = 0x02;
const HAS_SLOT: u16 = 0x100;
const DEVICE_CONTROL: usize = 0x08;
const RELAXED_ORDERING: u16 = 0x10;
const LINK_CAPABILITIES: usize = 0x0c;
const LINK_STATUS: usize = 0x12;
const LINK_ACTIVE: u16 = 0x2000;
const SLOT_CAPABILITIES: usize = 0x14;
const SLOT_NUMBER_SHIFT: u32 = 19;
const SLOT_STATUS: usize = 0x1a;
const CARD_PRESENT: u16 = 0x40;
const LINK_CONTROL_2: usize = 0x30;
const SPEED_CHANGE_DISABLED: u16 = 0x20;

// In the extended capabilities.
const UNCORRECTABLE_STATUS: usize = 0x04;
const UNCORRECTABLE_MASK: usize = 0x08;
const ACS_CAPABILITY: usize = 0x04;
const ATS_CONTROL: usize = 0x06;
const ATS_ENABLED: u16 = 0x8000;

/// An entry of one of the two lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capability {
    pub extended: bool,
    pub id: u16,
    pub offset: usize,
}

impl Capability {
    /// How many of its bytes [`decode`] looks at.
    pub(crate) fn decoded_length(self) -> usize {
        match (self.extended, self.id) {
            (false, EXPRESS) => 0x34,
            (true, AER | ACS) => 12,
            (true, ATS) => 8,
            _ => 4,
        }
    }
}

/// What a walk of the lists saw.
#[derive(Default)]
pub struct Capabilities {
    pub found: Vec<Capability>,
    /// False if the walk ran off the end of what could be read.
    is_whole: bool,
}

impl Capabilities {
    fn offset_of(&self, extended: bool, id: u16) -> Option<usize> {
        let is_wanted = |each: &&Capability| each.extended == extended && each.id == id;
        self.found.iter().find(is_wanted).map(|each| each.offset)
    }

    /// What `read` makes of an extended capability, given its offset.
    fn fact<T>(&self, id: u16, read: impl Fn(usize) -> Option<T>) -> Fact<T> {
        match self.offset_of(true, id) {
            Some(offset) => read(offset).map_or(Fact::Unknown, Fact::Present),
            None if self.is_whole => Fact::Absent,
            None => Fact::Unknown,
        }
    }

    /// Says whether it reached the end of the list.
    fn follow(
        &mut self,
        read: &mut impl FnMut(usize) -> Option<u32>,
        extended: bool,
        mut offset: usize,
    ) -> bool {
        let lowest = if extended { STANDARD } else { HEADER };
        while offset >= lowest && self.found.iter().all(|seen| seen.offset != offset) {
            let Some(header) = read(offset) else {
                return false;
            };
            // tar pads a config file that ended early with zeros.
            if header == u32::MAX || (header == 0 && !extended) {
                return false;
            }
            let id = if extended {
                header & 0xffff
            } else {
                header & 0xff
            };
            self.found.push(Capability {
                extended,
                id: id as u16,
                offset,
            });
            let next = if extended {
                header >> 20 & 0xffc
            } else {
                header >> 8 & 0xfc
            };
            offset = next as usize;
        }
        true
    }
}

pub(crate) fn dword(config: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*config.get(offset..)?.first_chunk()?))
}

pub(crate) fn word(config: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*config.get(offset..)?.first_chunk()?))
}

/// 0 if there is no list.
fn first_capability(read: &mut impl FnMut(usize) -> Option<u32>) -> Option<usize> {
    if read(COMMAND_AND_STATUS)? & HAS_CAPABILITIES == 0 {
        return Some(0);
    }
    Some((read(FIRST_CAPABILITY)? & 0xfc) as usize)
}

/// Follows both capability lists through `read`, which gives the dword at an offset.
pub(crate) fn walk(mut read: impl FnMut(usize) -> Option<u32>) -> Capabilities {
    let mut capabilities = Capabilities::default();
    if let Some(first) = first_capability(&mut read) {
        capabilities.is_whole = capabilities.follow(&mut read, false, first);
    }
    if capabilities.is_whole && capabilities.offset_of(false, EXPRESS).is_some() {
        capabilities.is_whole = capabilities.follow(&mut read, true, STANDARD);
    }
    capabilities
}

/// These Intel chipset root ports have 32-bit ACS registers.
pub(crate) fn has_wide_acs(vendor: Option<u16>, device: Option<u16>) -> bool {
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

/// Whatever can be told from as much of config space as there is.
pub(crate) fn decode(config: &[u8]) -> Registers {
    // A VF's ids read all ones too, but its status and class do not.
    if config.starts_with(&[0xff; 12]) {
        return Registers {
            unresponsive: true,
            ..Registers::default()
        };
    }
    let capabilities = walk(|offset| dword(config, offset));
    let express = capabilities.offset_of(false, EXPRESS);
    let aer = capabilities.offset_of(true, AER);
    Registers {
        acs: capabilities.fact(ACS, |at| decode_acs(config, at)),
        ats: capabilities.fact(ATS, |at| {
            Some(word(config, at + ATS_CONTROL)? & ATS_ENABLED != 0)
        }),
        uncorrectable_status: aer.and_then(|at| unmasked_errors(config, at)).unwrap_or(0),
        ..express
            .and_then(|at| decode_express(config.get(at..)?))
            .unwrap_or_default()
    }
}

fn decode_acs(config: &[u8], at: usize) -> Option<Acs> {
    let mut acs = Acs {
        capability: word(config, at + ACS_CAPABILITY)?,
        control: 0,
        offset: at as u16,
        wide_registers: has_wide_acs(word(config, VENDOR_ID), word(config, DEVICE_ID)),
    };
    acs.control = word(config, at + usize::from(acs.control_offset()))?;
    Some(acs)
}

fn unmasked_errors(config: &[u8], aer: usize) -> Option<u32> {
    Some(dword(config, aer + UNCORRECTABLE_STATUS)? & !dword(config, aer + UNCORRECTABLE_MASK)?)
}

fn speed_in(link_register: u16) -> Option<u8> {
    Some((link_register & 0xf) as u8).filter(|speed| *speed > 0)
}

fn width_in(link_register: u16) -> Option<u8> {
    Some((link_register >> 4 & 0x3f) as u8).filter(|width| *width > 0)
}

fn decode_slot(capability: &[u8]) -> Option<Fact<Slot>> {
    if word(capability, FLAGS)? & HAS_SLOT == 0 {
        return Some(Fact::Absent);
    }
    Some(Fact::Present(Slot {
        number: (dword(capability, SLOT_CAPABILITIES)? >> SLOT_NUMBER_SHIFT) as u16,
        has_card: word(capability, SLOT_STATUS)? & CARD_PRESENT != 0,
        is_link_up: word(capability, LINK_STATUS)? & LINK_ACTIVE != 0,
    }))
}

fn decode_express(capability: &[u8]) -> Option<Registers> {
    let flags = word(capability, FLAGS)?;
    let device_control = word(capability, DEVICE_CONTROL)?;
    let link_capabilities = word(capability, LINK_CAPABILITIES)?;
    let link_status = word(capability, LINK_STATUS)?;
    let version = flags & 0xf;
    let link_control_2 = match word(capability, LINK_CONTROL_2) {
        Some(register) if version >= 2 => register,
        _ => 0,
    };
    Some(Registers {
        port_type: Some(match flags >> 4 & 0xf {
            0 | 1 => PortType::Endpoint,
            4 => PortType::RootPort,
            5 => PortType::Upstream,
            6 => PortType::Downstream,
            _ => PortType::Other,
        }),
        link: Link {
            speed: speed_in(link_status),
            width: width_in(link_status),
            max_speed: speed_in(link_capabilities),
            max_width: width_in(link_capabilities),
        },
        slot: decode_slot(capability).unwrap_or_default(),
        target_speed: speed_in(link_control_2),
        speed_change_disabled: link_control_2 & SPEED_CHANGE_DISABLED != 0,
        max_payload: Some(128 << (device_control >> 5 & 7)),
        max_read_request: Some(128 << (device_control >> 12 & 7)),
        relaxed_ordering: Some(device_control & RELAXED_ORDERING != 0),
        ..Registers::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An Express capability at 0x40, which ends its list.
    fn express_function() -> Vec<u8> {
        let mut config = vec![0; EXTENDED];
        config[6] = 0x10;
        config[FIRST_CAPABILITY] = 0x40;
        config[0x40] = EXPRESS as u8;
        config
    }

    #[test]
    fn acs_is_absent_only_if_the_whole_list_was_seen() {
        let config = express_function();
        assert_eq!(decode(&config).acs, Fact::Absent);
        assert_eq!(decode(&config[..STANDARD]).acs, Fact::Unknown);
        assert_eq!(decode(&config[..HEADER]).acs, Fact::Unknown);
    }

    #[test]
    fn a_list_that_loops_is_walked_once() {
        let mut config = express_function();
        config[0x41] = 0x40;
        let found = walk(|offset| dword(&config, offset)).found;
        assert_eq!(found.iter().filter(|each| !each.extended).count(), 1);
    }
}
