//! The agents of a simulated subnet: given a request, which node it reaches and what that would
//! answer.

mod pma;
mod sma;

use crate::data::fabric::{Fabric, Manager, NodeId, PortRef, PortState};
use crate::data::{Millis, now};
use crate::mad::attributes::SmpAttribute;
use crate::mad::wire::{GET, GET_RESPONSE, Mad, RETURNING, Request};
use std::collections::{BTreeMap, BTreeSet};

/// The node answers with an error status.
struct Unsupported;

impl Unsupported {
    const STATUS: u16 = 0x0c;
}

/// A fabric, and how its nodes behave. It can hold a key, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Subnet {
    /// The truth, which a sweep should find.
    pub fabric: Fabric,
    /// These neither answer nor forward SMPs.
    pub silent: BTreeSet<NodeId>,
    /// Nodes drop SMPs that lack it.
    pub m_key: Option<u64>,
    /// Each port's key is then that one, XOR its port GUID.
    pub has_key_per_port: bool,
    /// Symbol errors: how many there were at `started`, and how many more come each second.
    pub symbol_errors: BTreeMap<PortRef, (u64, u64)>,
    pub link_downs: BTreeMap<PortRef, u64>,
    /// These send at nearly their line rate, and have to wait.
    pub congested: BTreeSet<PortRef>,
    pub started: Millis,
}

impl Subnet {
    pub fn new(fabric: Fabric) -> Self {
        Self {
            fabric,
            started: now(),
            ..Self::default()
        }
    }

    /// The M_Key that this port asks for.
    pub fn key_of(&self, at: PortRef) -> Option<u64> {
        let key = self.m_key?;
        if !self.has_key_per_port {
            return Some(key);
        }
        Some(key ^ self.fabric.node(at.node).port_guid(at.number).bits())
    }

    /// The port at which a request from `origin` arrives.
    pub(super) fn destination(&self, origin: PortRef, request: &Request) -> Option<PortRef> {
        if request.mad.is_smp() {
            return self.end_of_route(origin, request.mad.exits());
        }
        if self.fabric.port(origin)?.state != Some(PortState::Active) {
            return None;
        }
        self.port_with_lid(request.lid)
    }

    fn end_of_route(&self, origin: PortRef, exits: &[u8]) -> Option<PortRef> {
        let mut at = origin;
        for (hop, &exit) in exits.iter().enumerate() {
            let is_leaving_origin = hop == 0 && exit == origin.number;
            let forwards = is_leaving_origin || self.fabric.node(at.node).is_switch();
            if !forwards || self.silent.contains(&at.node) {
                return None;
            }
            at = self.fabric.peer(PortRef::new(at.node, exit))?;
        }
        Some(at)
    }

    fn port_with_lid(&self, lid: u16) -> Option<PortRef> {
        let on_node = |id: NodeId| {
            let node = self.fabric.nodes.get(id as usize)?;
            let port = node.ports.iter().find(|port| port.lid == lid)?;
            Some(PortRef::new(id, port.number))
        };
        // Most LIDs are their node's number, counted from 1, which saves a search.
        let likely_node = NodeId::from(lid).wrapping_sub(1);
        on_node(likely_node).or_else(|| (0..self.fabric.nodes.len() as NodeId).find_map(on_node))
    }

    /// None if no reply comes.
    pub(super) fn answer(&self, origin: PortRef, request: &Request) -> Option<Mad> {
        assert_eq!(request.mad.method, GET, "looking must change nothing");
        let at = self.destination(origin, request)?;
        if self.ignores(at, origin, &request.mad) {
            return None;
        }
        let mut reply = request.mad.clone();
        let served = if reply.is_smp() {
            self.serve_smp(at, &mut reply)
        } else {
            self.serve_counters(at, &mut reply)
        };
        let status = match served {
            Ok(()) => 0,
            Err(Unsupported) => Unsupported::STATUS,
        };
        let direction = if reply.is_smp() { RETURNING } else { 0 };
        reply.method = GET_RESPONSE;
        reply.status = (direction | status).into();
        Some(reply)
    }

    fn ignores(&self, at: PortRef, origin: PortRef, request: &Mad) -> bool {
        let needs_key = request.is_smp() && at != origin;
        let lacks_key = needs_key && self.key_of(at).is_some_and(|key| request.m_key != key);
        let is_hung = |manager: &Manager| manager.at.node == at.node && manager.state.is_none();
        let asks_hung_manager = request.smp_attribute() == Some(SmpAttribute::SmInfo)
            && self.fabric.managers.iter().any(is_hung);
        self.silent.contains(&at.node) || lacks_key || asks_hung_manager
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::topology::rail_tree;

    #[test]
    fn a_route_goes_through_neither_an_adapter_nor_a_silent_switch() {
        // Adapters 0 and 8 are on ports 1 and 2 of leaf 16.
        let mut subnet = Subnet::new(rail_tree(2, 2));
        let home = PortRef::new(0, 1);
        assert_eq!(subnet.end_of_route(home, &[1, 2]), Some(PortRef::new(8, 1)));
        assert_eq!(subnet.end_of_route(home, &[1, 2, 1]), None);
        subnet.silent.insert(16);
        assert_eq!(subnet.end_of_route(home, &[1, 2]), None);
    }
}
