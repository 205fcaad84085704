//! The attributes that are read, laid out as on the wire. Keys have no field here, so they cannot
//! be kept.

/// Gives a struct the layout of the wire. It gets no `Debug`, since its padding can hold a key.
macro_rules! wire_layout {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes)]
        #[derive(zerocopy::KnownLayout, zerocopy::Immutable)]
        #[repr(C)]
        $item
    )*};
}

mod counters;
mod node;
mod port;

pub use counters::{ClassPortInfo, Counters, ExtendedCounters};
pub use node::{ForwardingBlock, NodeDescription, NodeInfo, SmInfo, SwitchInfo};
pub use port::{MellanoxPortInfo, PortInfo, SpeedFields};

use strum::{FromRepr, IntoStaticStr};

/// What a subnet management agent is asked for, by attribute id.
#[derive(Clone, Copy, Debug, PartialEq, FromRepr, IntoStaticStr)]
#[repr(u16)]
pub(crate) enum SmpAttribute {
    NodeDescription = 0x10,
    NodeInfo = 0x11,
    SwitchInfo = 0x12,
    PortInfo = 0x15,
    LinearForwardingTable = 0x19,
    #[strum(serialize = "SMInfo")]
    SmInfo = 0x20,
    MellanoxPortInfo = 0xff90,
}

/// What a performance management agent is asked for, by attribute id.
#[derive(Clone, Copy, Debug, PartialEq, FromRepr, IntoStaticStr)]
#[repr(u16)]
pub(crate) enum PmaAttribute {
    ClassPortInfo = 0x01,
    PortCounters = 0x12,
    PortCountersExtended = 0x1d,
}

fn high_nibble(byte: u8) -> u8 {
    byte >> 4
}

fn low_nibble(byte: u8) -> u8 {
    byte & 0xf
}
