//! What the sweep does when a request fails.
//!
//! A node that gives no answer becomes unreachable: its tasks are parked, so that a dead node costs
//! one timeout and not one for each port. When all else is done, `reroute` queues them again if
//! there is another way to it. A node that is still unreachable at the end is lost.

use super::{Sweep, Task, Visit};
use crate::data::fabric::{NodeId, PortRef, PortState, Unreached};
use crate::mad::attributes::{PortInfo, SpeedFields};
use crate::mad::job::Failure;
use crate::mad::logging::path;
use crate::mad::queue::Queue;
use crate::mad::route::cheapest_routes;
use crate::mad::wire::Route;
use log::debug;
use rustc_hash::FxHashMap;

const MOST_ROUTES: usize = 4;
const MOST_MASTER_QUERIES: u16 = 3;
/// What a cable costs for each failed route that crossed it: more hops than any route has.
const COST_OF_A_FAILURE: u64 = 64;

/// Kept for a node that has failed to answer.
#[derive(Default)]
pub(super) struct Trouble {
    failed_routes: Vec<Route>,
    /// Tasks held back until there is another route.
    parked: Vec<Task>,
}

impl Trouble {
    fn is_worth_trying(&self, route: &Route) -> bool {
        self.failed_routes.len() < MOST_ROUTES && !self.failed_routes.contains(route)
    }
}

impl Visit {
    pub(super) fn is_unreachable(&self) -> bool {
        let trouble = self.trouble.as_ref();
        trouble.is_some_and(|trouble| !trouble.parked.is_empty())
    }
}

impl Sweep {
    pub(super) fn on_failure(
        &mut self,
        id: NodeId,
        task: Task,
        failure: Failure,
        queue: &mut Queue<Task>,
    ) {
        match task {
            Task::Probe(number) => queue.push_first(id, Task::Recheck(number)),
            Task::SmInfo(number) if failure == Failure::NoAnswer => {
                self.ask_master_again(PortRef::new(id, number), queue)
            }
            Task::Description | Task::SwitchInfo | Task::PortInfo(_) | Task::Recheck(_) => {
                match failure {
                    Failure::Refused => self.on_refusal(id, task, queue),
                    Failure::NoAnswer => self.on_silence(id, task),
                }
            }
            // The sweep does without these.
            Task::LocalNode
            | Task::Fdr10(_)
            | Task::SmInfo(_)
            | Task::Table { .. }
            | Task::Confirm(_) => {}
        }
    }

    fn on_refusal(&mut self, id: NodeId, task: Task, queue: &mut Queue<Task>) {
        let node = self.fabric.node_mut(id);
        debug!("node {} is lost: it refused {task:?}", node.guid);
        node.lost = true;
        if task == Task::PortInfo(0) {
            self.visit_mut(id).speed_fields = SpeedFields::default();
            self.open_switch(id, queue);
        }
    }

    fn on_silence(&mut self, id: NodeId, task: Task) {
        let visit = self.visit_mut(id);
        let trouble = visit.trouble.get_or_insert_default();
        if !trouble.failed_routes.contains(&visit.route) {
            trouble.failed_routes.push(visit.route.clone());
        }
        match task {
            // The probe before a recheck may have failed for the same reason.
            Task::Recheck(number) => self.park(id, Task::PortInfo(number)),
            _ => self.park(id, task),
        }
    }

    pub(super) fn park(&mut self, id: NodeId, task: Task) {
        let trouble = self.visit_mut(id).trouble.get_or_insert_default();
        trouble.parked.push(task);
    }

    /// A process answers SMInfo, and a busy one takes longer than firmware does. Only the master is
    /// worth the wait.
    fn ask_master_again(&mut self, at: PortRef, queue: &mut Queue<Task>) {
        let is_named_as_master = self
            .fabric
            .port(at)
            .is_some_and(|port| port.lid == port.sm_lid);
        let visit = self.visit_mut(at.node);
        visit.unanswered_manager_queries += 1;
        if is_named_as_master && visit.unanswered_manager_queries < MOST_MASTER_QUERIES {
            queue.push(at.node, Task::SmInfo(at.number));
        }
    }

    /// The port through which a probe failed has said how it is.
    pub(super) fn on_recheck(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        let guid = self.fabric.node(at.node).guid;
        let port = self.fabric.port_mut(at);
        if port.peer.is_some() {
            return;
        }
        if info.state() == Some(PortState::Down) {
            debug!("port {guid}/{} went down during the sweep", at.number);
            port.unreached = None;
            return self.on_port_info(at, info, queue);
        }
        debug!(
            "port {guid}/{} is up, and its neighbour is silent",
            at.number
        );
        port.unreached = Some(Unreached::NoAnswer);
        if info.state() == Some(PortState::Active) {
            self.key_evidence.count_silence();
            self.stop_if_protected();
        }
    }

    fn stop_if_protected(&mut self) {
        if !self.fabric.key_protected && self.key_evidence.looks_protected() {
            debug!("the sweep probes no further, since the silent nodes seem to need an M_Key");
            self.fabric.key_protected = true;
        }
    }

    /// Gives each node the route that shares least with those that failed, and queues its parked
    /// tasks if that route is a new one.
    pub(super) fn reroute(&mut self, queue: &mut Queue<Task>) {
        if !self.visits.iter().any(Visit::is_unreachable) {
            return;
        }
        for (id, route) in (0..).zip(self.routes_around_failures()) {
            if let Some(route) = route {
                self.switch_to_route(id, route, queue);
            }
        }
    }

    fn switch_to_route(&mut self, id: NodeId, route: Route, queue: &mut Queue<Task>) {
        let visit = &mut self.visits[id as usize];
        if visit.is_unreachable()
            && let Some(trouble) = &mut visit.trouble
        {
            if !trouble.is_worth_trying(&route) {
                return;
            }
            let guid = self.fabric.node(id).guid;
            debug!(
                "node {guid} is asked again, by route {}",
                path(route.exits())
            );
            for task in trouble.parked.drain(..) {
                queue.push(id, task);
            }
        }
        visit.route = route;
    }

    /// By node.
    fn routes_around_failures(&self) -> Vec<Option<Route>> {
        let failures = self.failures_by_cable();
        cheapest_routes(&self.fabric, self.origin(), |near, far| {
            let count = failures.get(&near.min(far)).copied().unwrap_or(0);
            1 + COST_OF_A_FAILURE * count
        })
    }

    /// How many failed routes crossed each cable, which is named by the lesser of its ends.
    fn failures_by_cable(&self) -> FxHashMap<PortRef, u64> {
        let mut failures = FxHashMap::default();
        let troubles = self.visits.iter().flat_map(|visit| &visit.trouble);
        for route in troubles.flat_map(|trouble| &trouble.failed_routes) {
            let mut node = self.origin().node;
            for exit in route.exits() {
                let Some(link) = self.fabric.link(PortRef::new(node, *exit)) else {
                    break;
                };
                *failures.entry(link.near.min(link.far)).or_default() += 1;
                node = link.far.node;
            }
        }
        failures
    }

    pub(super) fn mark_unreachable_nodes_as_lost(&mut self) {
        for (node, visit) in self.fabric.nodes.iter_mut().zip(&self.visits) {
            if visit.is_unreachable() {
                let route = path(visit.route.exits());
                debug!(
                    "node {} is lost: it stopped answering by route {route}",
                    node.guid
                );
                node.lost = true;
            }
        }
    }
}
