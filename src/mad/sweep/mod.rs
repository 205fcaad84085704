//! Discovers a subnet with directed-route SMPs, probing each cable from one end only.

mod identity;
mod recovery;

use super::attributes::*;
use super::keys::{Keys, NamedPort};
use super::queue::{Lane, Queue};
use super::scheduler::{Failure, Job};
use super::wire::{Mad, Request, Route};
use super::{Session, route};
use crate::data::fabric::*;
use crate::data::rate::Speed;
use crate::data::{Guid, Text};
use identity::Identities;
use recovery::{KeyEvidence, Trouble};
use std::io;
use std::sync::Arc;

/// A contradiction is a moved cable or a duplicate GUID. Sweeping again tells which.
const PASSES: usize = 3;

/// Sweeps from the session's port, as far as `hops`. The fabric is empty if the local port does not answer.
pub fn sweep(session: &mut Session, hops: Option<u8>) -> io::Result<Fabric> {
    // A guided sweep is a limited one, whatever its length.
    let hops = hops.or(session.settings.toward.map(|_| u8::MAX));
    let mut sweep = Sweep::new(session, hops, Identities::default());
    for pass in 1..=PASSES {
        session.run(&mut sweep)?;
        if pass == PASSES || !sweep.identities.has_new_suspects() {
            break;
        }
        sweep = Sweep::new(session, hops, sweep.identities.for_next_pass());
    }
    Ok(Fabric {
        mads: session.sent,
        ..sweep.into_fabric()
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    Start,
    Description,
    Switch,
    Port(u8),
    Fdr10(u8),
    Manager(u8),
    /// Where the switch sends this LID.
    Table(u16),
    /// NodeInfo of whatever is behind the port.
    Probe(u8),
    /// Probes a cable that was found from its other end.
    Confirm(u8),
    /// PortInfo after a failed probe: did the link drop, did our route, or is the neighbour silent?
    Recheck(u8),
}

#[derive(Default)]
struct Visit {
    route: Route,
    /// The port of the node that the route first led to.
    arrival_port: u8,
    speed_fields: SpeedFields,
    port0_read: bool,
    unanswered_manager_queries: u16,
    trouble: Option<Box<Trouble>>,
}

struct Sweep {
    fabric: Fabric,
    visits: Vec<Visit>,
    identities: Identities,
    keys: Arc<Keys>,
    local_guid: Guid,
    key_evidence: KeyEvidence,
    toward: Option<[u16; 2]>,
    started: bool,
}

impl Sweep {
    fn new(session: &Session, hops: Option<u8>, identities: Identities) -> Self {
        Self {
            fabric: Fabric {
                hops,
                swept: true,
                ..Fabric::default()
            },
            visits: Vec::new(),
            identities,
            keys: session.keys.clone(),
            local_guid: session.egress.guid,
            key_evidence: KeyEvidence::default(),
            toward: session.settings.toward,
            started: false,
        }
    }

    fn visit(&mut self, id: NodeId) -> &mut Visit {
        &mut self.visits[id as usize]
    }

    fn route(&self, id: NodeId) -> &Route {
        &self.visits[id as usize].route
    }

    fn is_at_limit(&self, route: &Route) -> bool {
        self.fabric
            .hops
            .is_some_and(|limit| route.hops() >= limit.into())
    }

    fn add_node(&mut self, info: &NodeInfo, route: Route, queue: &mut Queue<Task>) -> NodeId {
        let [high, middle, low] = info.vendor_id;
        let kind = info.checked_kind(route.hops()).unwrap_or_default();
        let id = self.fabric.add(Node {
            guid: Guid::new(info.node_guid.get()),
            kind,
            system_guid: Guid::new(info.system_guid.get()).if_set(),
            vendor_id: u32::from_be_bytes([0, high, middle, low]),
            device_id: info.device_id.get(),
            port_count: info.port_count,
            frontier: kind == NodeKind::Switch,
            ..Node::default()
        });
        self.identities.add(Guid::new(info.node_guid.get()), id);
        self.visits.push(Visit {
            route,
            arrival_port: info.arrival_port,
            ..Visit::default()
        });
        if kind == NodeKind::Switch {
            self.fabric.port_mut(PortRef::new(id, 0)).guid = Guid::new(info.port_guid.get());
            queue.push(id, Task::Port(0));
            queue.push(id, Task::Switch);
        }
        queue.push(id, Task::Description);
        id
    }

    fn start(&mut self, info: &NodeInfo, queue: &mut Queue<Task>) {
        let id = self.add_node(info, Route::default(), queue);
        let at = PortRef::new(
            id,
            if self.fabric.node(id).is_switch() {
                0
            } else {
                info.arrival_port
            },
        );
        self.fabric.origins.push(Origin { device: None, at });
        if at.number != 0 {
            self.fabric.port_mut(at).guid = Guid::new(info.port_guid.get());
            queue.push_first(id, Task::Port(at.number));
        }
    }

    /// Records the cable that a probe from `from` crossed to reach `to`.
    fn cross(&mut self, from: PortRef, to: PortRef, info: &NodeInfo, queue: &mut Queue<Task>) {
        let is_new_port = self.fabric.port(to).is_none();
        self.fabric.connect(from, to);
        if !self.fabric.node(to.node).is_switch() {
            self.fabric.port_mut(to).guid = Guid::new(info.port_guid.get());
        }
        if is_new_port && (!self.fabric.node(to.node).is_switch() || self.visit(to.node).port0_read)
        {
            queue.push_first(to.node, Task::Port(to.number));
        }
        self.shorten_routes(from, queue);
        self.shorten_routes(to, queue);
    }

    /// Replies come in any order, so a switch may first be met on a long way round. Hop limits go by the shortest.
    fn shorten_routes(&mut self, exit: PortRef, queue: &mut Queue<Task>) {
        let mut exits = std::collections::VecDeque::from([exit]);
        while let Some(from) = exits.pop_front() {
            let Some(PortRef {
                node: id,
                number: _,
            }) = self.fabric.peer(from)
            else {
                continue;
            };
            let is_shorter = self.route(from.node).hops() + 1 < self.route(id).hops();
            let both_switches =
                self.fabric.node(from.node).is_switch() && self.fabric.node(id).is_switch();
            if !is_shorter
                || !both_switches
                || self.visit(id).trouble.is_some()
                || self.visit(from.node).trouble.is_some()
            {
                continue;
            }
            self.visit(id).route = self
                .route(from.node)
                .through(from.number)
                .unwrap_or_default();
            self.expand(id, queue);
            for port in &self.fabric.node(id).ports {
                exits.extend(port.peer.map(|_| PortRef::new(id, port.number)));
                if port.unreached == Some(Unreached::TooFar) {
                    queue.push(id, Task::Probe(port.number));
                }
            }
        }
    }

    /// Asks for a switch's remaining ports, once its port 0 has said how to read them.
    fn expand(&mut self, id: NodeId, queue: &mut Queue<Task>) {
        let is_due =
            self.fabric.node(id).frontier && self.visit(id).port0_read && self.toward.is_none();
        if !is_due || self.is_at_limit(self.route(id)) {
            return;
        }
        let node = self.fabric.node_mut(id);
        node.frontier = false;
        node.ports
            .reserve_exact((usize::from(node.port_count) + 1).saturating_sub(node.ports.len()));
        // A different order on each switch keeps their probes from meeting at one neighbour, and finds uplinks early.
        let mut order: Vec<u8> = (1..=node.port_count)
            .filter(|number| node.port(*number).is_none())
            .collect();
        for number in &order {
            node.port_mut(*number);
        }
        fastrand::Rng::with_seed(node.guid.bits()).shuffle(&mut order);
        order
            .into_iter()
            .for_each(|number| queue.push(id, Task::Port(number)));
    }

    fn on_port_info(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        let PortRef { node: id, number } = at;
        let is_switch = self.fabric.node(id).is_switch();
        if !is_switch || number == 0 {
            self.visit(id).speed_fields = info.speed_fields();
            self.key_evidence.protection_seen |= info.is_protected();
            info.record_address(self.fabric.port_mut(at));
            if info.capabilities.get() & IS_SM != 0
                && self.fabric.managers.iter().all(|sm| sm.at != at)
            {
                self.fabric.managers.push(Manager {
                    at,
                    state: None,
                    priority: 0,
                });
                queue.push(id, Task::Manager(number));
            }
        }
        if number == 0 {
            self.fabric.port_mut(at).state = info.state();
            return self.open_switch(id, queue);
        }
        let fields = self.visit(id).speed_fields;
        let offers_fdr10 = MellanoxPortInfo::is_offered_by(self.fabric.node(id).device_id);
        let may_leave =
            (is_switch || self.fabric.origins[0].at == at) && !self.is_at_limit(self.route(id));
        let port = self.fabric.port_mut(at);
        info.record_link(port, fields);
        if offers_fdr10 && port.rate.is_some_and(|rate| rate.speed == Speed::Qdr) {
            queue.push(id, Task::Fdr10(number));
        }
        match (port.is_up(), port.peer) {
            (true, None) if may_leave => {
                port.unreached = Some(Unreached::NotTried);
                queue.push_first(id, Task::Probe(number));
            }
            (true, None) if !is_switch => self.fabric.node_mut(id).frontier = true,
            // Something arrived through a port that is down: the link dropped, or that was another node.
            (false, Some(_)) => self.identities.suspect(self.fabric.node(id).guid),
            _ => {}
        }
    }

    fn open_switch(&mut self, id: NodeId, queue: &mut Queue<Task>) {
        self.visit(id).port0_read = true;
        let known: Vec<u8> = self
            .fabric
            .node(id)
            .external_ports()
            .map(|port| port.number)
            .collect();
        self.expand(id, queue);
        known
            .into_iter()
            .for_each(|number| queue.push(id, Task::Port(number)));
        self.toward
            .into_iter()
            .flatten()
            .for_each(|lid| queue.push(id, Task::Table(lid)));
    }

    /// A switch's route is its own. An adapter's port answers only through its own cable.
    fn route_to(&self, at: PortRef) -> Option<Route> {
        let is_own = self.fabric.node(at.node).is_switch() || self.fabric.origins[0].at == at;
        match self.fabric.peer(at) {
            Some(peer) if !is_own => self.route(peer.node).through(peer.number),
            _ => Some(self.route(at.node).clone()),
        }
    }

    fn port_info_modifier(&self, at: PortRef) -> u32 {
        let far_speed = || {
            self.fabric
                .port(self.fabric.peer(at)?)?
                .rate
                .map(|rate| rate.speed)
        };
        // Set only where the node is known to understand it.
        let understands =
            self.visits[at.node as usize].speed_fields.extended || far_speed() >= Some(Speed::Fdr);
        u32::from(at.number)
            | if understands {
                WANTS_EXTENDED_SPEEDS
            } else {
                0
            }
    }

    fn into_fabric(mut self) -> Fabric {
        for (node, visit) in self.fabric.nodes.iter_mut().zip(&self.visits) {
            node.lost |= visit
                .trouble
                .as_ref()
                .is_some_and(|trouble| trouble.has_parked());
        }
        self.fabric
    }
}

impl Job for Sweep {
    type Task = Task;

    fn request(&mut self, id: Lane, task: Task) -> Option<Request> {
        if task == Task::Start {
            return Some(Request::directed(
                &Route::default(),
                self.keys.of(self.local_guid),
                NODE_INFO,
                0,
            ));
        }
        let is_probe = matches!(task, Task::Probe(_) | Task::Confirm(_));
        if (is_probe && self.fabric.key_protected) || self.park_if_unreachable(id, task) {
            return None;
        }
        let key_of_port = |number| self.keys.of(self.fabric.node(id).port_guid(number));
        let node_key = || key_of_port(self.visits[id as usize].arrival_port);
        let ask_port = |number, attribute, modifier| {
            Some(Request::directed(
                &self.route_to(PortRef::new(id, number))?,
                key_of_port(number),
                attribute,
                modifier,
            ))
        };
        match task {
            Task::Start => None,
            Task::Description => Some(Request::directed(
                self.route(id),
                node_key(),
                NODE_DESCRIPTION,
                0,
            )),
            Task::Switch => Some(Request::directed(
                self.route(id),
                node_key(),
                SWITCH_INFO,
                0,
            )),
            Task::Port(number) | Task::Recheck(number) => ask_port(
                number,
                PORT_INFO,
                self.port_info_modifier(PortRef::new(id, number)),
            ),
            Task::Fdr10(number) => ask_port(number, MELLANOX_PORT_INFO, number.into()),
            Task::Manager(number) => ask_port(number, SM_INFO, 0),
            Task::Table(lid) => Some(route::ask_table(self.route(id), node_key(), lid)),
            Task::Probe(number) if self.fabric.peer(PortRef::new(id, number)).is_some() => None,
            Task::Probe(number) | Task::Confirm(number) => {
                let onward = self.route(id).through(number);
                if onward.is_none() && task == Task::Probe(number) {
                    self.fabric.port_mut(PortRef::new(id, number)).unreached =
                        Some(Unreached::TooFar);
                }
                let key = self.keys.behind(NamedPort {
                    guid: self.fabric.node(id).port_guid(number),
                    number,
                });
                Some(Request::directed(&onward?, key, NODE_INFO, 0))
            }
        }
    }

    fn is_plausible(&self, task: Task, reply: &Mad) -> bool {
        match task {
            Task::Start => reply.view::<NodeInfo>().checked_kind(0).is_some(),
            Task::Probe(_) | Task::Confirm(_) => reply.view::<NodeInfo>().checked_kind(1).is_some(),
            Task::Port(1..) | Task::Recheck(_) => reply.view::<PortInfo>().state().is_some(),
            _ => true,
        }
    }

    fn finish(
        &mut self,
        id: Lane,
        task: Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Task>,
    ) {
        let reply = match result {
            Ok(reply) => reply,
            Err(failure) => return self.on_failure(id, task, failure, queue),
        };
        match task {
            Task::Start => self.start(reply.view(), queue),
            Task::Description => {
                self.fabric.node_mut(id).description = Some(Text::from_bytes(&reply.data[..64]))
            }
            Task::Switch => {
                self.fabric.node_mut(id).enhanced_port0 =
                    reply.view::<SwitchInfo>().flags & SwitchInfo::ENHANCED_PORT0 != 0;
            }
            Task::Port(number) => self.on_port_info(PortRef::new(id, number), reply.view(), queue),
            Task::Recheck(number) => self.on_recheck(PortRef::new(id, number), reply.view(), queue),
            Task::Fdr10(number) => reply
                .view::<MellanoxPortInfo>()
                .record_fdr10(self.fabric.port_mut(PortRef::new(id, number))),
            Task::Manager(number) => {
                let info = reply.view::<SmInfo>();
                if let Some(manager) = self
                    .fabric
                    .managers
                    .iter_mut()
                    .find(|sm| sm.at == PortRef::new(id, number))
                {
                    (manager.state, manager.priority) =
                        (info.state(), info.priority_and_state >> 4);
                }
            }
            Task::Table(lid) => {
                let node = self.fabric.node_mut(id);
                let is_new = |exit: &u8| *exit <= node.port_count && node.port(*exit).is_none();
                if let Some(exit) = route::exit_for(lid, reply).filter(is_new) {
                    node.port_mut(exit);
                    queue.push(id, Task::Port(exit));
                }
            }
            Task::Probe(number) | Task::Confirm(number) => {
                self.on_arrival(PortRef::new(id, number), reply.view(), queue)
            }
        }
    }

    fn refill(&mut self, queue: &mut Queue<Task>) {
        if !std::mem::replace(&mut self.started, true) {
            return queue.push(0, Task::Start);
        }
        let _ = self.fabric.key_protected
            || self.reroute(queue)
            || self.settle_twins(queue)
            || self.spot_check(queue);
    }

    fn progress(&self) -> usize {
        self.fabric.nodes.len()
    }
}
