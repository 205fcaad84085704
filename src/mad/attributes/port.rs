//! The subnet management attributes that describe a port, and how its speeds are read.

use super::{high_nibble, low_nibble};
use crate::data::fabric::{PhysicalState, Port, PortState};
use crate::data::rate::{RateSet, Speed};
use zerocopy::byteorder::big_endian::{U16, U32};

/// From this M_Key protection level up, a Get needs the key.
const PROTECTED_LEVEL: u8 = 2;
/// In LinkSpeedExtEnabled this is a code for "none", not a mask.
const NO_EXTENDED_SPEEDS: u8 = 30;

wire_layout! {
    /// A port's address, state and rates.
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
        /// The protection level in bits 7:6, and the LMC in 2:0.
        pub protection_and_lmc: u8,
        pub speed_active_and_enabled: u8,
        other: [u8; 20],
        /// Active in bits 6:5, supported in 4:3, and enabled in 2:0.
        pub extended2_speeds: u8,
        other2: [u8; 3],
        pub capabilities2: U16,
        pub extended_active_and_supported: u8,
        pub extended_enabled: u8,
    }

    /// Mellanox's ExtendedPortInfo, the only place that tells FDR10 from QDR.
    pub struct MellanoxPortInfo {
        other: U32,
        pub supported: U32,
        pub enabled: U32,
        pub active: U32,
    }
}

/// Which speed fields of PortInfo mean anything. A switch says so on its port 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpeedFields {
    /// FDR to NDR.
    pub extended: bool,
    /// XDR.
    pub extended2: bool,
}

impl SpeedFields {
    /// Joins PortInfo's three generations of speed mask into one [`RateSet::speeds`].
    fn join(self, base: u8, extended: u8, extended2: u8) -> u16 {
        let mut speeds = u16::from(base & 0b111);
        if self.extended {
            speeds |= u16::from(extended & 0b1111) * Speed::Fdr.bit();
        }
        if self.extended2 {
            speeds |= u16::from(extended2 & 0b1) * Speed::Xdr.bit();
        }
        speeds
    }
}

impl PortInfo {
    /// In the modifier: the requester understands extended speeds.
    pub const WANTS_EXTENDED_SPEEDS: u32 = 1 << 31;

    // In `capabilities`.
    pub const IS_SM: u32 = 0x2;
    pub const EXTENDED_SPEEDS: u32 = 0x4000;
    pub const HAS_CAPABILITIES2: u32 = 0x8000;

    /// In `capabilities2`.
    pub const EXTENDED2_SPEEDS: u16 = 0x800;

    fn has(&self, capability: u32) -> bool {
        self.capabilities.get() & capability != 0
    }

    pub fn has_subnet_manager(&self) -> bool {
        self.has(Self::IS_SM)
    }

    pub fn speed_fields(&self) -> SpeedFields {
        let extended = self.has(Self::EXTENDED_SPEEDS);
        let extended2 = extended
            && self.has(Self::HAS_CAPABILITIES2)
            && self.capabilities2.get() & Self::EXTENDED2_SPEEDS != 0;
        SpeedFields {
            extended,
            extended2,
        }
    }

    pub fn state(&self) -> Option<PortState> {
        PortState::from_code(low_nibble(self.speed_supported_and_state))
    }

    /// Whether a Get needs the M_Key.
    pub fn is_protected(&self) -> bool {
        self.protection_and_lmc >> 6 >= PROTECTED_LEVEL
    }

    pub fn record_address(&self, port: &mut Port) {
        port.lid = self.lid.get();
        port.sm_lid = self.sm_lid.get();
        port.lmc = self.protection_and_lmc & 0b111;
    }

    pub fn record_link(&self, port: &mut Port, fields: SpeedFields) {
        port.state = self.state();
        port.physical = PhysicalState::from_code(high_nibble(self.physical_state));
        port.rate = if port.is_up() {
            self.active(fields).best()
        } else {
            None
        };
        let supported = self.supported(fields);
        port.supported = Some(supported);
        port.enabled = Some(self.enabled(fields).shared_with(supported));
    }

    fn active(&self, fields: SpeedFields) -> RateSet {
        let speeds = fields.join(
            high_nibble(self.speed_active_and_enabled),
            high_nibble(self.extended_active_and_supported),
            self.extended2_speeds >> 5,
        );
        RateSet::new(self.width_active, speeds)
    }

    fn supported(&self, fields: SpeedFields) -> RateSet {
        let speeds = fields.join(
            high_nibble(self.speed_supported_and_state),
            low_nibble(self.extended_active_and_supported),
            self.extended2_speeds >> 3,
        );
        RateSet::new(self.width_supported, speeds)
    }

    fn enabled(&self, fields: SpeedFields) -> RateSet {
        let extended = match self.extended_enabled & 0x1f {
            NO_EXTENDED_SPEEDS => 0,
            mask => mask,
        };
        let base = low_nibble(self.speed_active_and_enabled);
        let speeds = fields.join(base, extended, self.extended2_speeds);
        RateSet::new(self.width_enabled, speeds)
    }
}

impl MellanoxPortInfo {
    /// In each of its fields.
    pub const FDR10: u32 = 1;

    /// Only these devices are asked, since others may mishandle a vendor's attribute.
    pub fn is_offered_by(device_id: u16) -> bool {
        matches!(
            device_id,
            0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xcf09 | 0xd2f0 | 0x1003..=0x101b | 0xa2d2
        )
    }

    pub fn record_fdr10(&self, port: &mut Port) {
        let has_fdr10 = |field: U32| field.get() & Self::FDR10 != 0;
        if has_fdr10(self.supported)
            && let Some(supported) = &mut port.supported
        {
            supported.speeds |= Speed::Fdr10.bit();
        }
        if has_fdr10(self.enabled)
            && let Some(enabled) = &mut port.enabled
        {
            enabled.speeds |= Speed::Fdr10.bit();
        }
        if has_fdr10(self.active)
            && let Some(rate) = &mut port.rate
        {
            rate.speed = Speed::Fdr10;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;
    use zerocopy::FromBytes;

    #[test]
    fn fields_lie_where_the_wire_has_them() {
        assert_eq!(size_of::<PortInfo>(), 64);
        assert_eq!(offset_of!(PortInfo, width_enabled), 29);
        assert_eq!(offset_of!(PortInfo, extended2_speeds), 56);
        assert_eq!(offset_of!(MellanoxPortInfo, active), 12);
    }

    #[test]
    fn extended_speeds_count_only_when_the_port_claims_them() {
        let mut bytes = [0; 64];
        bytes[29..36].copy_from_slice(&[0x13, 0x1f, 0x10, 0x74, 0x50, 0, 0x47]);
        bytes[56] = 0x29;
        bytes[62] = 0x8f;
        bytes[63] = 30;
        let info = PortInfo::read_from_bytes(&bytes).unwrap();
        let read = |extended, extended2| {
            let fields = SpeedFields {
                extended,
                extended2,
            };
            let mut port = Port::default();
            info.record_link(&mut port, fields);
            let best_enabled = port.enabled.unwrap().best().unwrap();
            format!("{} of {best_enabled}", port.rate.unwrap())
        };
        assert_eq!(read(false, false), "2xQDR of 4xQDR");
        assert_eq!(read(true, false), "2xNDR of 4xQDR");
        assert_eq!(read(true, true), "2xXDR of 4xXDR");
    }
}
