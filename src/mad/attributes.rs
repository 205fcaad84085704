//! The attributes that are read, laid out as on the wire. Keys have no field here, so they cannot be kept.

use crate::data::fabric::{ManagerState, NodeKind, PhysicalState, Port, PortState};
use crate::data::rate::{RateSet, Speed};
use zerocopy::byteorder::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub const NODE_DESCRIPTION: u16 = 0x10;
pub const NODE_INFO: u16 = 0x11;
pub const SWITCH_INFO: u16 = 0x12;
pub const PORT_INFO: u16 = 0x15;
pub const FORWARDING_TABLE: u16 = 0x19;
pub const SM_INFO: u16 = 0x20;
pub const MELLANOX_PORT_INFO: u16 = 0xff90;

pub const CLASS_PORT_INFO: u16 = 0x01;
pub const PORT_COUNTERS: u16 = 0x12;
pub const PORT_COUNTERS_EXTENDED: u16 = 0x1d;

/// In PortInfo's modifier: the requester understands extended speeds.
pub const WANTS_EXTENDED_SPEEDS: u32 = 1 << 31;

pub const IS_SM: u32 = 0x2;
pub const EXTENDED_SPEEDS: u32 = 0x4000;
pub const HAS_MASK2: u32 = 0x8000;
pub const MASK2_EXTENDED_SPEEDS2: u16 = 0x800;

macro_rules! attributes {
    ($($item:item)*) => { $(#[derive(Clone, Copy, FromBytes, IntoBytes, KnownLayout, Immutable)] #[repr(C)] $item)* };
}

attributes! {
    pub struct NodeInfo {
        versions: [u8; 2],
        pub kind: u8,
        pub port_count: u8,
        pub system_guid: U64,
        pub node_guid: U64,
        pub port_guid: U64,
        partition_capacity: U16,
        pub device_id: U16,
        revision: U32,
        pub arrival_port: u8,
        pub vendor_id: [u8; 3],
    }

    pub struct SwitchInfo {
        capacities: [U16; 3],
        pub top_lid: U16,
        other: [u8; 8],
        pub flags: u8,
    }

    pub struct PortInfo {
        key_and_prefix: [u8; 16],
        pub lid: U16,
        pub sm_lid: U16,
        pub capabilities: U32,
        diagnostics_and_lease: [u8; 5],
        pub width_enabled: u8,
        pub width_supported: u8,
        pub width_active: u8,
        pub speed_supported_and_state: u8,
        pub physical_state: u8,
        pub protection_and_lmc: u8,
        pub speed_active_and_enabled: u8,
        other: [u8; 20],
        pub extended2_speeds: u8,
        other2: [u8; 3],
        pub capabilities2: U16,
        pub extended_active_and_supported: u8,
        pub extended_enabled: u8,
    }

    pub struct MellanoxPortInfo {
        other: U32,
        pub supported: U32,
        pub enabled: U32,
        pub active: U32,
    }

    pub struct SmInfo {
        guid_key_and_activity: [u8; 20],
        pub priority_and_state: u8,
    }

    pub struct ClassPortInfo {
        versions: [u8; 2],
        pub capabilities: U16,
        pub capabilities2_and_time: U32,
    }

    pub struct Counters {
        reserved: u8,
        pub port: u8,
        select: U16,
        pub symbol_errors: U16,
        pub link_recoveries: u8,
        pub link_downed: u8,
        /// Receive, remote physical and switch relay errors, then transmit discards.
        pub packet_errors: [U16; 4],
        pub constraint_errors: [u8; 2],
        select2: u8,
        pub integrity_and_overruns: u8,
        qp1_dropped: U16,
        pub vl15_dropped: U16,
        pub traffic: [U32; 4],
        pub wait: U32,
    }

    pub struct ExtendedCounters {
        reserved: u8,
        pub port: u8,
        select: [u8; 6],
        pub traffic: [U64; 4],
        pub casts: [U64; 4],
        pub errors: [U64; 12],
        pub wait: U64,
    }
}

impl NodeInfo {
    /// None if the reply cannot be true.
    pub fn checked_kind(&self, hops: usize) -> Option<NodeKind> {
        let kind = [NodeKind::Ca, NodeKind::Switch, NodeKind::Router]
            .get(usize::from(self.kind).checked_sub(1)?)?;
        let lowest = if hops == 0 && *kind == NodeKind::Switch {
            0
        } else {
            1
        };
        (self.port_count < 255 && (lowest..=self.port_count).contains(&self.arrival_port))
            .then_some(*kind)
    }
}

impl SwitchInfo {
    pub const ENHANCED_PORT0: u8 = 0x08;
}

/// Which speed fields of PortInfo mean anything. A switch says so on its port 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpeedFields {
    pub extended: bool,
    pub extended2: bool,
}

impl PortInfo {
    pub fn speed_fields(&self) -> SpeedFields {
        let extended = self.capabilities.get() & EXTENDED_SPEEDS != 0;
        let mask2 = if self.capabilities.get() & HAS_MASK2 != 0 {
            self.capabilities2.get()
        } else {
            0
        };
        SpeedFields {
            extended,
            extended2: extended && mask2 & MASK2_EXTENDED_SPEEDS2 != 0,
        }
    }

    pub fn state(&self) -> Option<PortState> {
        PortState::from_code(self.speed_supported_and_state & 0xf)
    }

    /// Whether a Get needs the M_Key.
    pub fn is_protected(&self) -> bool {
        self.protection_and_lmc >> 6 >= 2
    }

    pub fn record_address(&self, port: &mut Port) {
        (port.lid, port.sm_lid, port.lmc) = (
            self.lid.get(),
            self.sm_lid.get(),
            self.protection_and_lmc & 7,
        );
    }

    pub fn record_link(&self, port: &mut Port, fields: SpeedFields) {
        let speeds = |base: u8, extended: u8, extended2: u8| {
            let extended = if fields.extended {
                u16::from(extended & 0xf) * Speed::Fdr.bit()
            } else {
                0
            };
            let extended2 = if fields.extended2 {
                u16::from(extended2 & 1) * Speed::Xdr.bit()
            } else {
                0
            };
            u16::from(base & 7) | extended | extended2
        };
        // 30 is a code for "none", not a mask.
        let extended_enabled = Some(self.extended_enabled & 0x1f)
            .filter(|mask| *mask != 30)
            .unwrap_or(0);
        let (base, extended, extended2) = (
            self.speed_active_and_enabled,
            self.extended_active_and_supported,
            self.extended2_speeds,
        );
        let active = RateSet::new(
            self.width_active,
            speeds(base >> 4, extended >> 4, extended2 >> 5),
        );
        let supported = RateSet::new(
            self.width_supported,
            speeds(
                self.speed_supported_and_state >> 4,
                extended,
                extended2 >> 3,
            ),
        );
        port.state = self.state();
        port.physical = PhysicalState::from_code(self.physical_state >> 4);
        port.rate = active.best().filter(|_| port.is_up());
        port.supported = Some(supported);
        port.enabled = Some(
            RateSet::new(
                self.width_enabled,
                speeds(base, extended_enabled, extended2),
            )
            .shared_with(supported),
        );
    }
}

impl MellanoxPortInfo {
    /// Only these devices are asked, since others may mishandle a vendor's attribute.
    pub fn is_offered_by(device_id: u16) -> bool {
        matches!(device_id, 0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xcf09 | 0xd2f0 | 0x1003..=0x101b | 0xa2d2)
    }

    pub fn record_fdr10(&self, port: &mut Port) {
        for (set, field) in [
            (&mut port.supported, self.supported),
            (&mut port.enabled, self.enabled),
        ] {
            if let Some(set) = set.as_mut().filter(|_| field.get() & 1 == 1) {
                set.speeds |= Speed::Fdr10.bit();
            }
        }
        if let Some(rate) = port.rate.as_mut().filter(|_| self.active.get() & 1 == 1) {
            rate.speed = Speed::Fdr10;
        }
    }
}

impl SmInfo {
    pub fn state(&self) -> Option<ManagerState> {
        use ManagerState::*;
        [Inactive, Discovering, Standby, Master]
            .get(usize::from(self.priority_and_state & 0xf))
            .copied()
    }
}

impl ClassPortInfo {
    pub const EXTENDED: u16 = 0x200;
    pub const EXTENDED_WITHOUT_CASTS: u16 = 0x400;
    pub const XMIT_WAIT: u16 = 0x1000;
    pub const WIDE_ERRORS: u32 = 0x2 << 5;
}

impl Counters {
    pub fn errors(&self) -> [u64; 12] {
        let [received, remote, relay, discards] = self.packet_errors.map(U16::get);
        [
            self.symbol_errors.get(),
            self.link_recoveries.into(),
            self.link_downed.into(),
            received,
            remote,
            relay,
            discards,
            self.constraint_errors[0].into(),
            self.constraint_errors[1].into(),
            (self.integrity_and_overruns >> 4).into(),
            (self.integrity_and_overruns & 0xf).into(),
            self.vl15_dropped.get(),
        ]
        .map(u64::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;

    #[test]
    fn fields_lie_where_the_wire_has_them() {
        assert_eq!(
            (size_of::<super::super::wire::Mad>(), size_of::<PortInfo>()),
            (256, 64)
        );
        assert_eq!(
            (
                offset_of!(NodeInfo, device_id),
                offset_of!(NodeInfo, arrival_port)
            ),
            (30, 36)
        );
        assert_eq!(
            (
                offset_of!(PortInfo, width_enabled),
                offset_of!(PortInfo, extended2_speeds)
            ),
            (29, 56)
        );
        assert_eq!(
            (
                offset_of!(SwitchInfo, flags),
                offset_of!(MellanoxPortInfo, active)
            ),
            (16, 12)
        );
        assert_eq!(
            (
                offset_of!(Counters, vl15_dropped),
                offset_of!(Counters, wait)
            ),
            (22, 40)
        );
        assert_eq!(
            (
                offset_of!(ExtendedCounters, errors),
                offset_of!(ExtendedCounters, wait)
            ),
            (72, 168)
        );
    }

    #[test]
    fn extended_speeds_count_only_when_the_port_claims_them() {
        let mut bytes = [0; 64];
        bytes[29..36].copy_from_slice(&[0x13, 0x1f, 0x10, 0x74, 0x50, 0, 0x47]);
        (bytes[56], bytes[62], bytes[63]) = (0x29, 0x8f, 30);
        let info = PortInfo::read_from_bytes(&bytes).unwrap();
        let read = |extended, extended2| {
            let mut port = Port::default();
            info.record_link(
                &mut port,
                SpeedFields {
                    extended,
                    extended2,
                },
            );
            format!(
                "{} of {}",
                port.rate.unwrap(),
                port.enabled.unwrap().best().unwrap()
            )
        };
        assert_eq!(read(false, false), "2xQDR of 4xQDR");
        assert_eq!(read(true, false), "2xNDR of 4xQDR");
        assert_eq!(read(true, true), "2xXDR of 4xXDR");
    }
}
