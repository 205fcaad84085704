//! Port states, as infiniband-diags spell them. A word is known by its start, so `Init` stands for
//! `Initialize` and `Initializing` too.

use super::cursor::Cursor;
use crate::data::fabric::{PhysicalState, PortState};

pub(super) fn port_state(word: &str) -> Option<PortState> {
    Cursor::new(word).one_of(&[
        ("Down", PortState::Down),
        ("Init", PortState::Init),
        ("Arm", PortState::Armed),
        ("Active", PortState::Active),
    ])
}

pub(super) fn physical_state(word: &str) -> Option<PhysicalState> {
    Cursor::new(word).one_of(&[
        ("Sleep", PhysicalState::Sleep),
        ("Polling", PhysicalState::Polling),
        ("Disabled", PhysicalState::Disabled),
        ("PortConfig", PhysicalState::Training),
        ("LinkUp", PhysicalState::LinkUp),
        ("LinkErr", PhysicalState::Recovery),
        ("Phy", PhysicalState::PhyTest),
    ])
}
