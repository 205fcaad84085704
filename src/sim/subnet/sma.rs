//! A node's subnet management agent, which answers SMPs.

use super::{Subnet, Unsupported};
use crate::data::fabric::{Node, NodeId, NodeKind, PhysicalState, Port, PortRef, PortState};
use crate::data::rate::{RateSet, Speed};
use crate::mad::attributes::{
    ForwardingBlock, MellanoxPortInfo, NodeDescription, NodeInfo, PortInfo, SmInfo, SmpAttribute,
    SwitchInfo,
};
use crate::mad::route::cheapest_routes;
use crate::mad::wire::Mad;

/// M_Key protection level 2, in its place in PortInfo.
const PROTECTED: u8 = 2 << 6;

impl Subnet {
    /// Fills in the reply's data, for an SMP that arrived at `at`.
    pub(super) fn serve_smp(&self, at: PortRef, reply: &mut Mad) -> Result<(), Unsupported> {
        let node = self.fabric.node(at.node);
        let modifier = reply.bare_modifier();
        let asked = PortRef::new(at.node, modifier as u8);
        let asked_port = self.fabric.port(asked).ok_or(Unsupported);
        match reply.smp_attribute().ok_or(Unsupported)? {
            SmpAttribute::NodeDescription => fill_description(node, reply.view_mut())?,
            SmpAttribute::NodeInfo => fill_node_info(node, at.number, reply.view_mut())?,
            SmpAttribute::SwitchInfo => fill_switch_info(node, reply.view_mut()),
            SmpAttribute::PortInfo => {
                // The key is there, as on a real node, so that tests can show it never reaches a
                // dump.
                let key = self.key_of(at).unwrap_or(0).to_be_bytes();
                reply.data[..key.len()].copy_from_slice(&key);
                self.fill_port_info(asked, asked_port?, reply.view_mut());
            }
            SmpAttribute::MellanoxPortInfo => fill_fdr10(asked_port?, reply.view_mut())?,
            SmpAttribute::SmInfo => self.fill_sm_info(at.node, reply.view_mut())?,
            SmpAttribute::LinearForwardingTable => {
                self.fill_forwarding_block(at.node, modifier, reply.view_mut())
            }
        }
        Ok(())
    }

    fn fill_port_info(&self, at: PortRef, port: &Port, info: &mut PortInfo) {
        info.lid = port.lid.into();
        info.sm_lid = port.sm_lid.into();
        let protection = if self.m_key.is_some() { PROTECTED } else { 0 };
        info.protection_and_lmc = protection | port.lmc;
        if at.number == 0 || !self.fabric.node(at.node).is_switch() {
            let mut capabilities = PortInfo::EXTENDED_SPEEDS | PortInfo::HAS_CAPABILITIES2;
            if self.fabric.managers.iter().any(|manager| manager.at == at) {
                capabilities |= PortInfo::IS_SM;
            }
            info.capabilities = capabilities.into();
            info.capabilities2 = PortInfo::EXTENDED2_SPEEDS.into();
        }
        fill_link(port, info);
    }

    fn fill_sm_info(&self, id: NodeId, info: &mut SmInfo) -> Result<(), Unsupported> {
        let mut managers = self.fabric.managers.iter();
        let manager = managers.find(|manager| manager.at.node == id);
        let manager = manager.ok_or(Unsupported)?;
        let state = manager.state.ok_or(Unsupported)?;
        info.priority_and_state = nibbles(manager.priority, state as u8);
        Ok(())
    }

    /// Each LID is taken to be a node's number, counted from 1, and is sent the shortest way.
    fn fill_forwarding_block(&self, switch: NodeId, number: u32, block: &mut ForwardingBlock) {
        let routes = cheapest_routes(&self.fabric, PortRef::new(switch, 0), |_, _| 1);
        let first_lid = number as usize * usize::from(ForwardingBlock::LIDS);
        for (lid, exit) in (first_lid..).zip(&mut block.exits) {
            let route = lid.checked_sub(1).and_then(|id| routes.get(id)?.as_ref());
            *exit = match route.map(|route| route.exits()) {
                None => ForwardingBlock::NO_ROUTE,
                Some([]) => ForwardingBlock::THIS_SWITCH,
                Some([first, ..]) => *first,
            };
        }
    }
}

fn nibbles(high: u8, low: u8) -> u8 {
    high << 4 | low
}

fn fill_description(node: &Node, description: &mut NodeDescription) -> Result<(), Unsupported> {
    let text = node.description.as_ref().ok_or(Unsupported)?.as_bytes();
    let length = text.len().min(description.text.len());
    description.text[..length].copy_from_slice(&text[..length]);
    Ok(())
}

fn fill_node_info(node: &Node, arrival_port: u8, info: &mut NodeInfo) -> Result<(), Unsupported> {
    let addressed_port = node.addressed_port(arrival_port).ok_or(Unsupported)?;
    info.node_type = match node.kind {
        NodeKind::Ca => 1,
        NodeKind::Switch => 2,
        NodeKind::Router => 3,
    };
    info.port_count = node.port_count;
    info.arrival_port = arrival_port;
    info.node_guid = node.guid.bits().into();
    info.system_guid = node.system_guid.unwrap_or_default().bits().into();
    info.port_guid = addressed_port.guid.bits().into();
    info.device_id = node.device_id.into();
    let [_, vendor_id @ ..] = node.vendor_id.to_be_bytes();
    info.vendor_id = vendor_id;
    Ok(())
}

fn fill_switch_info(node: &Node, info: &mut SwitchInfo) {
    if node.enhanced_port0 {
        info.flags = SwitchInfo::ENHANCED_PORT0;
    }
}

/// A set of speeds, parted into PortInfo's three generations of mask.
struct SpeedMasks {
    base: u8,
    extended: u8,
    extended2: u8,
}

impl SpeedMasks {
    fn of(speeds: u16) -> Self {
        Self {
            base: speeds as u8 & 0b111,
            extended: (speeds / Speed::Fdr.bit()) as u8 & 0b1111,
            extended2: (speeds / Speed::Xdr.bit()) as u8,
        }
    }

    /// A link that is faster than QDR shows QDR in the base mask.
    fn of_active(speed: Option<Speed>) -> Self {
        Self::of(speed.map_or(0, |speed| speed.bit() | speed.min(Speed::Qdr).bit()))
    }
}

fn fill_link(port: &Port, info: &mut PortInfo) {
    info.width_active = port.rate.map_or(0, |rate| rate.width_bit());
    info.width_supported = port.supported.map_or(0, |set| set.widths);
    info.width_enabled = port.enabled.map_or(0, |set| set.widths);

    let active = SpeedMasks::of_active(port.rate.map(|rate| rate.speed));
    let supported = SpeedMasks::of(port.supported.map_or(0, |set| set.speeds));
    let enabled = SpeedMasks::of(port.enabled.map_or(0, |set| set.speeds));
    let state = port.state.unwrap_or(PortState::Down);
    let physical = port.physical.unwrap_or(PhysicalState::LinkUp);
    info.speed_supported_and_state = nibbles(supported.base, state as u8);
    info.physical_state = nibbles(physical as u8, 0);
    info.speed_active_and_enabled = nibbles(active.base, enabled.base);
    info.extended_active_and_supported = nibbles(active.extended, supported.extended);
    info.extended_enabled = enabled.extended;
    info.extended2_speeds = active.extended2 << 5 | supported.extended2 << 3 | enabled.extended2;
}

fn fill_fdr10(port: &Port, info: &mut MellanoxPortInfo) -> Result<(), Unsupported> {
    let has_fdr10 =
        |set: Option<RateSet>| set.is_some_and(|set| set.speeds & Speed::Fdr10.bit() != 0);
    if has_fdr10(port.supported) {
        info.supported = MellanoxPortInfo::FDR10.into();
    }
    if has_fdr10(port.enabled) {
        info.enabled = MellanoxPortInfo::FDR10.into();
    }
    if port.rate.ok_or(Unsupported)?.speed == Speed::Fdr10 {
        info.active = MellanoxPortInfo::FDR10.into();
    }
    Ok(())
}
