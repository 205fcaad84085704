//! The agents of a simulated subnet: given a request, what its node would answer.

use crate::data::fabric::{Fabric, Manager, NodeId, PhysicalState, Port, PortRef, PortState};
use crate::data::now;
use crate::data::rate::{RateSet, Speed};
use crate::mad::attributes::*;
use crate::mad::route::cheapest_routes;
use crate::mad::wire::{DIRECTED_SMP, GET, GET_RESPONSE, Mad, RETURNING, Request};
use std::collections::{BTreeMap, BTreeSet};

const UNSUPPORTED: u16 = 0x0c;
/// It offers 64-bit error counters, and leaves those for symbol errors and link-downs at zero.
const CONNECTX_7: u16 = 0x1021;

#[derive(Clone, Debug, Default)]
pub struct Subnet {
    /// The truth, which a sweep should find.
    pub fabric: Fabric,
    pub silent: BTreeSet<NodeId>,
    /// Nodes drop SMPs that lack it.
    pub m_key: Option<u64>,
    /// Each port's key is then that one, XOR its port GUID.
    pub has_key_per_port: bool,
    /// Symbol errors: how many there were at `started`, and how many more come each second.
    pub symbol_errors: BTreeMap<PortRef, (u64, u64)>,
    pub link_downs: BTreeMap<PortRef, u64>,
    pub congested: BTreeSet<PortRef>,
    pub started: u64,
}

impl Subnet {
    pub fn new(fabric: Fabric) -> Self {
        Self {
            fabric,
            started: now(),
            ..Self::default()
        }
    }

    /// The port at which a request from `origin` arrives.
    pub fn destination(&self, origin: PortRef, request: &Request) -> Option<PortRef> {
        if request.mad.class != DIRECTED_SMP {
            if self.fabric.port(origin)?.state != Some(PortState::Active) {
                return None;
            }
            let holder = |id: NodeId| {
                let port = self
                    .fabric
                    .nodes
                    .get(id as usize)?
                    .ports
                    .iter()
                    .find(|port| port.lid == request.lid)?;
                Some(PortRef::new(id, port.number))
            };
            return holder(NodeId::from(request.lid) - 1)
                .or_else(|| (0..self.fabric.nodes.len() as NodeId).find_map(holder));
        }
        request
            .mad
            .exits()
            .iter()
            .enumerate()
            .try_fold(origin, |at, (hop, exit)| {
                let forwards =
                    self.fabric.node(at.node).is_switch() || (hop == 0 && *exit == origin.number);
                self.fabric
                    .peer(PortRef::new(at.node, *exit))
                    .filter(|_| forwards && !self.silent.contains(&at.node))
            })
    }

    pub fn key_of(&self, at: PortRef) -> Option<u64> {
        let own_part = if self.has_key_per_port {
            self.fabric.node(at.node).port_guid(at.number).bits()
        } else {
            0
        };
        Some(self.m_key? ^ own_part)
    }

    pub fn answer(&self, origin: PortRef, request: &Request) -> Option<Mad> {
        assert_eq!(request.mad.method, GET, "looking must change nothing");
        let at = self
            .destination(origin, request)
            .filter(|at| !self.silent.contains(&at.node))?;
        let mut reply = request.mad.clone();
        let is_smp = reply.class == DIRECTED_SMP;
        if is_smp && at != origin && self.key_of(at).is_some_and(|key| key != reply.m_key.get()) {
            return None;
        }
        let is_hung = |manager: &Manager| manager.at.node == at.node && manager.state.is_none();
        if is_smp && reply.attribute == SM_INFO && self.fabric.managers.iter().any(is_hung) {
            return None;
        }
        let served = if is_smp {
            self.serve_smp(at, &mut reply)
        } else {
            self.serve_counters(at, &mut reply)
        };
        reply.method = GET_RESPONSE;
        reply.status =
            (served.map_or(UNSUPPORTED, |()| 0) | if is_smp { RETURNING } else { 0 }).into();
        Some(reply)
    }

    fn serve_smp(&self, at: PortRef, reply: &mut Mad) -> Option<()> {
        let node = self.fabric.node(at.node);
        let modifier = reply.modifier.get() & !WANTS_EXTENDED_SPEEDS;
        match reply.attribute.get() {
            NODE_DESCRIPTION => {
                let text = node.description.as_ref()?.as_bytes();
                reply.data[..text.len().min(64)].copy_from_slice(&text[..text.len().min(64)]);
            }
            NODE_INFO => {
                let info = reply.view_mut::<NodeInfo>();
                info.kind = [2, 1, 3][node.kind as usize];
                (info.port_count, info.arrival_port) = (node.port_count, at.number);
                (info.node_guid, info.system_guid) = (
                    node.guid.bits().into(),
                    node.system_guid.unwrap_or_default().bits().into(),
                );
                (info.port_guid, info.device_id) = (
                    node.addressed_port(at.number)?.guid.bits().into(),
                    node.device_id.into(),
                );
                info.vendor_id
                    .copy_from_slice(&node.vendor_id.to_be_bytes()[1..]);
            }
            SWITCH_INFO => {
                reply.view_mut::<SwitchInfo>().flags =
                    u8::from(node.enhanced_port0) * SwitchInfo::ENHANCED_PORT0
            }
            PORT_INFO => {
                let asked = PortRef::new(at.node, modifier as u8);
                // The key is there, as on a real node, so that tests can show it never reaches a dump.
                reply.data[..8].copy_from_slice(&self.key_of(at).unwrap_or(0).to_be_bytes());
                self.describe_port(asked, self.fabric.port(asked)?, reply.view_mut());
            }
            MELLANOX_PORT_INFO => {
                let (port, info) = (
                    node.port(modifier as u8)?,
                    reply.view_mut::<MellanoxPortInfo>(),
                );
                let has_fdr10 = |set: Option<RateSet>| {
                    u32::from(set.is_some_and(|set| set.speeds & Speed::Fdr10.bit() != 0)).into()
                };
                (info.supported, info.enabled) =
                    (has_fdr10(port.supported), has_fdr10(port.enabled));
                info.active = u32::from(port.rate?.speed == Speed::Fdr10).into();
            }
            SM_INFO => {
                let manager = self
                    .fabric
                    .managers
                    .iter()
                    .find(|manager| manager.at.node == at.node)?;
                reply.view_mut::<SmInfo>().priority_and_state =
                    manager.priority << 4 | manager.state? as u8;
            }
            FORWARDING_TABLE => {
                let routes = cheapest_routes(&self.fabric, PortRef::new(at.node, 0), |_, _| 1);
                for (lid, entry) in (modifier as usize * 64..).zip(&mut reply.data[..64]) {
                    let route = lid.checked_sub(1).and_then(|id| routes.get(id)?.as_ref());
                    *entry = route.map_or(255, |route| route.exits().first().copied().unwrap_or(0));
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn describe_port(&self, at: PortRef, port: &Port, info: &mut PortInfo) {
        let fields = |speeds: u16| {
            (
                speeds as u8 & 7,
                (speeds / Speed::Fdr.bit()) as u8 & 0xf,
                (speeds / Speed::Xdr.bit()) as u8,
            )
        };
        let [enabled, supported] =
            [port.enabled, port.supported].map(|set| set.unwrap_or(RateSet::new(0, 0)));
        let active = port.rate.map_or(0, |rate| {
            rate.speed.bit() | rate.speed.min(Speed::Qdr).bit()
        });
        let (on, can, now) = (
            fields(enabled.speeds),
            fields(supported.speeds),
            fields(active),
        );
        (info.lid, info.sm_lid) = (port.lid.into(), port.sm_lid.into());
        if at.number == 0 || !self.fabric.node(at.node).is_switch() {
            let is_sm = self.fabric.managers.iter().any(|manager| manager.at == at);
            info.capabilities =
                (EXTENDED_SPEEDS | HAS_MASK2 | if is_sm { IS_SM } else { 0 }).into();
            info.capabilities2 = MASK2_EXTENDED_SPEEDS2.into();
        }
        (info.width_enabled, info.width_supported) = (enabled.widths, supported.widths);
        info.width_active = port.rate.map_or(0, |rate| rate.width_bit());
        info.speed_supported_and_state = can.0 << 4 | port.state.unwrap_or(PortState::Down) as u8;
        info.physical_state = (port.physical.unwrap_or(PhysicalState::LinkUp) as u8) << 4;
        info.protection_and_lmc = u8::from(self.m_key.is_some()) << 7 | port.lmc;
        info.speed_active_and_enabled = now.0 << 4 | on.0;
        (info.extended_active_and_supported, info.extended_enabled) = (now.1 << 4 | can.1, on.1);
        info.extended2_speeds = now.2 << 5 | can.2 << 3 | on.2;
    }

    fn serve_counters(&self, at: PortRef, reply: &mut Mad) -> Option<()> {
        let asked = PortRef::new(at.node, reply.data[1]);
        let elapsed = now().saturating_sub(self.started) as f64 / 1000.0;
        // Each direction of each cable carries its own steady share of the line rate.
        let words = |from: PortRef| {
            let share =
                fastrand::Rng::with_seed(u64::from(from.node) << 8 | u64::from(from.number))
                    .f64()
                    .powi(2);
            let gbps = self
                .fabric
                .port(from)
                .and_then(|port| port.rate)
                .map_or(0.0, |rate| f64::from(rate.gbps()));
            (if self.congested.contains(&from) {
                0.98
            } else {
                share * 0.9
            } * gbps
                * 1e9
                / 32.0
                * (elapsed + 600.0)) as u64
        };
        let (before, each_second) = self.symbol_errors.get(&asked).copied().unwrap_or_default();
        let symbol_errors = before + (each_second as f64 * elapsed) as u64;
        let link_downs = self.link_downs.get(&asked).copied().unwrap_or(0);
        let wait = if self.congested.contains(&asked) {
            (elapsed * 2e5) as u64
        } else {
            0
        };
        match reply.attribute.get() {
            CLASS_PORT_INFO => {
                let info = reply.view_mut::<ClassPortInfo>();
                info.capabilities =
                    (ClassPortInfo::EXTENDED_WITHOUT_CASTS | ClassPortInfo::XMIT_WAIT).into();
                info.capabilities2_and_time = ClassPortInfo::WIDE_ERRORS.into();
            }
            PORT_COUNTERS => {
                let counters = reply.view_mut::<Counters>();
                counters.symbol_errors = u16::try_from(symbol_errors).unwrap_or(u16::MAX).into();
                counters.link_downed = u8::try_from(link_downs).unwrap_or(u8::MAX);
                counters.wait = u32::try_from(wait).unwrap_or(u32::MAX).into();
            }
            PORT_COUNTERS_EXTENDED => {
                let counters = reply.view_mut::<ExtendedCounters>();
                let (sent, received) = (words(asked), self.fabric.peer(asked).map_or(0, words));
                counters.traffic = [sent, received, sent / 1024, received / 1024].map(Into::into);
                counters.wait = wait.into();
                if self.fabric.node(at.node).device_id != CONNECTX_7 {
                    counters.errors[0] = symbol_errors.into();
                    counters.errors[2] = link_downs.into();
                }
            }
            _ => return None,
        }
        Some(())
    }
}
