//! The subnet management attributes that describe a whole node.

use super::{high_nibble, low_nibble};
use crate::data::Guid;
use crate::data::fabric::{ManagerState, NodeKind};
use zerocopy::byteorder::big_endian::{U16, U32, U64};

wire_layout! {
    /// Set by the node's owner. It may lack a NUL, and may not be UTF-8.
    pub struct NodeDescription {
        pub text: [u8; 64],
    }

    /// Who a node is, and by which port it was reached.
    pub struct NodeInfo {
        versions: [u8; 2],
        pub node_type: u8,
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

    /// The start of SwitchInfo.
    pub struct SwitchInfo {
        capacities: [U16; 3],
        top_lid: U16,
        other: [u8; 8],
        pub flags: u8,
    }

    /// One block of a switch's LinearForwardingTable.
    pub struct ForwardingBlock {
        /// By LID.
        pub exits: [u8; ForwardingBlock::LIDS as usize],
    }

    /// A subnet manager's account of itself.
    pub struct SmInfo {
        guid_key_and_activity: [u8; 20],
        pub priority_and_state: u8,
    }
}

impl NodeInfo {
    pub fn guid(&self) -> Guid {
        Guid::new(self.node_guid.get())
    }

    /// On a switch, that of port 0.
    pub fn arrival_port_guid(&self) -> Guid {
        Guid::new(self.port_guid.get())
    }

    pub fn vendor(&self) -> u32 {
        let [high, middle, low] = self.vendor_id;
        u32::from_be_bytes([0, high, middle, low])
    }

    pub fn kind(&self) -> Option<NodeKind> {
        match self.node_type {
            1 => Some(NodeKind::Ca),
            2 => Some(NodeKind::Switch),
            3 => Some(NodeKind::Router),
            _ => None,
        }
    }

    /// Whether it can be true of the node that we run on.
    pub fn is_plausible_for_local_node(&self) -> bool {
        let may_arrive_at_port0 = self.kind() == Some(NodeKind::Switch);
        self.kind().is_some()
            && self.port_count < u8::MAX
            && self.arrival_port <= self.port_count
            && (self.arrival_port > 0 || may_arrive_at_port0)
    }

    /// Whether it can be true of a node that was reached through a cable.
    pub fn is_plausible_for_neighbour(&self) -> bool {
        self.is_plausible_for_local_node() && self.arrival_port > 0
    }
}

impl SwitchInfo {
    pub const ENHANCED_PORT0: u8 = 0x08;

    pub fn has_enhanced_port0(&self) -> bool {
        self.flags & Self::ENHANCED_PORT0 != 0
    }
}

impl ForwardingBlock {
    pub const LIDS: u16 = 64;
    pub const THIS_SWITCH: u8 = 0;
    pub const NO_ROUTE: u8 = 255;

    /// The modifier that asks for the block with `lid` in it.
    pub fn modifier_for(lid: u16) -> u32 {
        (lid / Self::LIDS).into()
    }

    /// The port by which `lid` is sent on, if it is.
    pub fn exit_for(&self, lid: u16) -> Option<u8> {
        match self.exits[usize::from(lid % Self::LIDS)] {
            Self::THIS_SWITCH | Self::NO_ROUTE => None,
            exit => Some(exit),
        }
    }
}

impl SmInfo {
    pub fn priority(&self) -> u8 {
        high_nibble(self.priority_and_state)
    }

    pub fn state(&self) -> Option<ManagerState> {
        match low_nibble(self.priority_and_state) {
            0 => Some(ManagerState::Inactive),
            1 => Some(ManagerState::Discovering),
            2 => Some(ManagerState::Standby),
            3 => Some(ManagerState::Master),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;
    use zerocopy::FromZeros;

    #[test]
    fn fields_lie_where_the_wire_has_them() {
        assert_eq!(offset_of!(NodeInfo, device_id), 30);
        assert_eq!(offset_of!(NodeInfo, arrival_port), 36);
        assert_eq!(offset_of!(SwitchInfo, flags), 16);
    }

    #[test]
    fn only_the_local_switch_is_reached_at_port_0() {
        let mut info = NodeInfo::new_zeroed();
        info.port_count = 4;
        info.node_type = 2;
        assert!(info.is_plausible_for_local_node());
        assert!(!info.is_plausible_for_neighbour());
        info.node_type = 1;
        assert!(!info.is_plausible_for_local_node());
        info.arrival_port = 4;
        assert!(info.is_plausible_for_neighbour());
        info.arrival_port = 5;
        assert!(!info.is_plausible_for_neighbour());
    }

    #[test]
    fn a_block_holds_the_exits_of_64_lids() {
        let mut block = ForwardingBlock::new_zeroed();
        block.exits[2] = 17;
        block.exits[3] = 255;
        assert_eq!(ForwardingBlock::modifier_for(130), 2);
        let exits = [129, 130, 131].map(|lid| block.exit_for(lid));
        assert_eq!(exits, [None, Some(17), None]);
    }
}
