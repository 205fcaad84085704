//! The performance management attributes.

use super::{high_nibble, low_nibble};
use zerocopy::byteorder::big_endian::{U16, U32, U64};

wire_layout! {
    /// Which counters an agent keeps.
    pub struct ClassPortInfo {
        versions: [u8; 2],
        pub capabilities: U16,
        pub capabilities2_and_time: U32,
    }

    /// PortCounters. Each sticks at its maximum.
    pub struct Counters {
        reserved: u8,
        pub port: u8,
        select: U16,
        pub symbol_errors: U16,
        link_recoveries: u8,
        pub link_downed: u8,
        receive_errors: U16,
        remote_physical_errors: U16,
        switch_relay_errors: U16,
        transmit_discards: U16,
        transmit_constraint_errors: u8,
        receive_constraint_errors: u8,
        select2: u8,
        integrity_and_overruns: u8,
        qp1_dropped: U16,
        vl15_dropped: U16,
        pub traffic: [U32; 4],
        pub wait: U32,
    }

    /// PortCountersExtended. The arrays are in the order of the tables in `data::counters`.
    pub struct ExtendedCounters {
        reserved: u8,
        port: u8,
        select: [u8; 6],
        pub traffic: [U64; 4],
        pub casts: [U64; 4],
        pub errors: [U64; 12],
        pub wait: U64,
    }
}

impl ClassPortInfo {
    // In `capabilities`.
    pub const EXTENDED: u16 = 0x200;
    pub const EXTENDED_WITHOUT_CASTS: u16 = 0x400;
    pub const XMIT_WAIT: u16 = 0x1000;

    /// In `capabilities2_and_time`, whose low five bits are the time.
    pub const WIDE_ERRORS: u32 = 0x2 << 5;

    fn has_any(&self, capabilities: u16) -> bool {
        self.capabilities.get() & capabilities != 0
    }

    /// Whether the agent serves PortCountersExtended.
    pub fn has_extended(&self) -> bool {
        self.has_any(Self::EXTENDED | Self::EXTENDED_WITHOUT_CASTS)
    }

    /// Whether that counts unicast and multicast packets.
    pub fn has_casts(&self) -> bool {
        self.has_any(Self::EXTENDED)
    }

    /// Whether that counts errors, in 64 bits.
    pub fn has_wide_errors(&self) -> bool {
        self.has_extended() && self.capabilities2_and_time.get() & Self::WIDE_ERRORS != 0
    }

    pub fn has_xmit_wait(&self) -> bool {
        self.has_any(Self::XMIT_WAIT)
    }
}

impl Counters {
    /// In the order of `data::counters::ERRORS`.
    pub fn errors(&self) -> [u64; 12] {
        [
            self.symbol_errors.get().into(),
            self.link_recoveries.into(),
            self.link_downed.into(),
            self.receive_errors.get().into(),
            self.remote_physical_errors.get().into(),
            self.switch_relay_errors.get().into(),
            self.transmit_discards.get().into(),
            self.transmit_constraint_errors.into(),
            self.receive_constraint_errors.into(),
            high_nibble(self.integrity_and_overruns).into(),
            low_nibble(self.integrity_and_overruns).into(),
            self.vl15_dropped.get().into(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;
    use zerocopy::FromBytes;

    #[test]
    fn fields_lie_where_the_wire_has_them() {
        assert_eq!(offset_of!(Counters, vl15_dropped), 22);
        assert_eq!(offset_of!(Counters, wait), 40);
        assert_eq!(offset_of!(ExtendedCounters, errors), 72);
        assert_eq!(offset_of!(ExtendedCounters, wait), 168);
    }

    #[test]
    fn errors_come_in_the_order_of_the_wire() {
        let mut bytes = [0; 44];
        bytes[4..18].copy_from_slice(&[0, 1, 2, 3, 0, 4, 0, 5, 0, 6, 0, 7, 8, 9]);
        bytes[19] = 0xab;
        bytes[23] = 12;
        let counters = Counters::read_from_bytes(&bytes).unwrap();
        assert_eq!(counters.errors(), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    }
}
