//! What the sweep does when a request gets no answer.

use super::{Sweep, Task};
use crate::data::fabric::{NodeId, NodeKind, PortRef, PortState, Unreached};
use crate::mad::attributes::{PortInfo, SpeedFields};
use crate::mad::queue::Queue;
use crate::mad::route::cheapest_routes;
use crate::mad::scheduler::Failure;
use crate::mad::wire::Route;
use rustc_hash::FxHashMap;

const MOST_ROUTES: usize = 4;
const MOST_MASTER_QUERIES: u16 = 3;

#[derive(Default)]
pub struct Trouble {
    failed_routes: Vec<Route>,
    /// Tasks held back until there is another route, so that a dead node costs one timeout and not one for each port.
    parked: Vec<Task>,
}

impl Trouble {
    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }
}

/// Each refused request makes a protected node send a trap, so the sweep stops once refusals look likely.
#[derive(Default)]
pub struct KeyEvidence {
    pub protection_seen: bool,
    answers: usize,
    host_answers: usize,
    /// Neighbours that are silent to us although the subnet manager got their links to Active.
    silent: usize,
}

impl KeyEvidence {
    pub fn count_answer(&mut self, kind: Option<NodeKind>) {
        self.answers += 1;
        self.host_answers += usize::from(kind != Some(NodeKind::Switch));
    }

    fn looks_protected(&self) -> bool {
        match self.answers {
            0 => self.protection_seen || self.silent >= 4,
            1 => self.silent >= 8,
            _ => self.host_answers == 0 && self.silent >= 32,
        }
    }
}

impl Sweep {
    pub(super) fn park_if_unreachable(&mut self, id: NodeId, task: Task) -> bool {
        let trouble = self
            .visit(id)
            .trouble
            .as_mut()
            .filter(|trouble| trouble.has_parked());
        trouble.map(|trouble| trouble.parked.push(task)).is_some()
    }

    pub(super) fn on_failure(
        &mut self,
        id: NodeId,
        task: Task,
        failure: Failure,
        queue: &mut Queue<Task>,
    ) {
        match (task, failure) {
            (Task::Manager(number), Failure::NoAnswer) => {
                self.ask_master_again(PortRef::new(id, number), queue)
            }
            (
                Task::Start | Task::Fdr10(_) | Task::Manager(_) | Task::Table(_) | Task::Confirm(_),
                _,
            ) => {}
            (Task::Probe(number), _) => queue.push_first(id, Task::Recheck(number)),
            (_, Failure::Refused) => {
                self.fabric.node_mut(id).lost = true;
                if task == Task::Port(0) {
                    self.visit(id).speed_fields = SpeedFields::default();
                    self.open_switch(id, queue);
                }
            }
            (_, Failure::NoAnswer) => {
                let visit = self.visit(id);
                let trouble = visit.trouble.get_or_insert_default();
                if !trouble.failed_routes.contains(&visit.route) {
                    trouble.failed_routes.push(visit.route.clone());
                }
                // The probe before a recheck may have failed for the same reason.
                trouble.parked.push(if let Task::Recheck(number) = task {
                    Task::Port(number)
                } else {
                    task
                });
            }
        }
    }

    /// A process answers SMInfo, and a busy one takes longer than firmware does. Only the master is worth the wait.
    fn ask_master_again(&mut self, at: PortRef, queue: &mut Queue<Task>) {
        let is_named_as_master = self
            .fabric
            .port(at)
            .is_some_and(|port| port.lid == port.sm_lid);
        let visit = self.visit(at.node);
        visit.unanswered_manager_queries += 1;
        if is_named_as_master && visit.unanswered_manager_queries < MOST_MASTER_QUERIES {
            queue.push(at.node, Task::Manager(at.number));
        }
    }

    pub(super) fn on_recheck(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        let port = self.fabric.port_mut(at);
        if port.peer.is_some() {
            return;
        }
        if info.state() == Some(PortState::Down) {
            port.unreached = None;
            return self.on_port_info(at, info, queue);
        }
        port.unreached = Some(Unreached::NoAnswer);
        if info.state() == Some(PortState::Active) {
            self.key_evidence.silent += 1;
            self.fabric.key_protected |= self.key_evidence.looks_protected();
        }
    }

    /// Gives each node with parked tasks the route that shares least with those that failed.
    pub(super) fn reroute(&mut self, queue: &mut Queue<Task>) -> bool {
        if !self.visits.iter().any(|visit| {
            visit
                .trouble
                .as_ref()
                .is_some_and(|trouble| trouble.has_parked())
        }) {
            return false;
        }
        let origin = self.fabric.origins[0].at;
        let mut blame: FxHashMap<PortRef, u64> = FxHashMap::default();
        for route in self
            .visits
            .iter()
            .flat_map(|visit| &visit.trouble)
            .flat_map(|trouble| &trouble.failed_routes)
        {
            route.exits().iter().try_fold(origin.node, |node, exit| {
                let far = self.fabric.peer(PortRef::new(node, *exit))?;
                *blame.entry(far.min(PortRef::new(node, *exit))).or_default() += 1;
                Some(far.node)
            });
        }
        let cost =
            |near: PortRef, far: PortRef| 1 + 64 * blame.get(&near.min(far)).copied().unwrap_or(0);
        let mut any = false;
        for ((id, visit), route) in
            (0..)
                .zip(&mut self.visits)
                .zip(cheapest_routes(&self.fabric, origin, cost))
        {
            let Some(route) = route else { continue };
            if let Some(trouble) = visit
                .trouble
                .as_mut()
                .filter(|trouble| trouble.has_parked())
            {
                if trouble.failed_routes.contains(&route)
                    || trouble.failed_routes.len() >= MOST_ROUTES
                {
                    continue;
                }
                trouble
                    .parked
                    .drain(..)
                    .for_each(|task| queue.push(id, task));
                any = true;
            }
            visit.route = route;
        }
        any
    }
}
