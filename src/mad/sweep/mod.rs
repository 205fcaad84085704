//! Discovers a subnet with directed-route SMPs, probing each cable from one end only.
//!
//! Each reply queues the tasks that follow from it:
//!
//! 1. NodeInfo adds a node, or a cable to a known one (`identity`, `nodes`).
//! 2. A switch's port 0 says how to read its other ports, which are then asked for (`ports`).
//! 3. A port that is up and has no cable yet is probed, with a NodeInfo one hop further.
//!
//! Whenever no task is left, the first of these that has work is done: new routes to nodes that
//! fell silent (`recovery`), then the search for duplicate GUIDs (`identity`).

mod identity;
mod nodes;
mod ports;
mod protection;
mod recovery;
mod requests;

use super::Session;
use super::attributes::{NodeInfo, PortInfo, SpeedFields};
use super::job::{Failure, Job};
use super::keys::Keys;
use super::queue::Queue;
use super::wire::{Mad, Request, Route};
use crate::data::Guid;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use identity::Identities;
use log::debug;
use protection::KeyEvidence;
use recovery::Trouble;
use std::io;
use std::sync::Arc;

/// A contradiction is a moved cable or a duplicate GUID. Sweeping again tells which.
const PASSES: usize = 3;
/// The node that we run on is the first to be added.
const LOCAL_NODE: NodeId = 0;

/// Sweeps from the session's port, as far as `hops`. The fabric is empty if the local port does not
/// answer.
pub fn sweep(session: &mut Session, hops: Option<u8>) -> io::Result<Fabric> {
    // A guided sweep is a limited one, whatever its length.
    let is_guided = session.settings.toward.is_some();
    let hops = hops.or(is_guided.then_some(u8::MAX));
    let mut sweep = Sweep::new(session, hops, Identities::default());
    for pass in 1..=PASSES {
        session.run(&mut sweep)?;
        if pass == PASSES || !sweep.identities.has_new_suspects() {
            break;
        }
        debug!("pass {pass} got answers that contradict each other, so the sweep starts again");
        sweep = Sweep::new(session, hops, sweep.identities.for_next_pass());
    }
    sweep.mark_unreachable_nodes_as_lost();
    Ok(Fabric {
        mads: session.sent,
        ..sweep.fabric
    })
}

/// One thing to ask of a node, which is the task's lane. A `u8` is a port's number.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    /// NodeInfo of the node that we run on.
    LocalNode,
    Description,
    SwitchInfo,
    PortInfo(u8),
    Fdr10(u8),
    SmInfo(u8),
    /// Where the switch sends this LID.
    Table {
        lid: u16,
    },
    /// NodeInfo of whatever is behind the port.
    Probe(u8),
    /// Probes a cable that was found from its other end.
    Confirm(u8),
    /// PortInfo after a failed probe: did the link drop, did our route, or is the neighbour silent?
    Recheck(u8),
}

/// What the sweep must remember of a node, and the fabric does not hold.
#[derive(Default)]
struct Visit {
    route: Route,
    /// The port of the node that the route first led to.
    arrival_port: u8,
    speed_fields: SpeedFields,
    is_port0_read: bool,
    unanswered_manager_queries: u16,
    trouble: Option<Box<Trouble>>,
}

/// One pass.
struct Sweep {
    fabric: Fabric,
    /// By node.
    visits: Vec<Visit>,
    identities: Identities,
    keys: Arc<Keys>,
    local_guid: Guid,
    key_evidence: KeyEvidence,
    /// The LIDs that guide the sweep, if any do.
    toward: Option<[u16; 2]>,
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
        }
    }

    fn visit(&self, id: NodeId) -> &Visit {
        &self.visits[id as usize]
    }

    fn visit_mut(&mut self, id: NodeId) -> &mut Visit {
        &mut self.visits[id as usize]
    }

    fn route(&self, id: NodeId) -> &Route {
        &self.visit(id).route
    }

    /// The route to whatever is behind `exit`. None if that is too far for an SMP.
    fn route_through(&self, exit: PortRef) -> Option<Route> {
        self.route(exit.node).through(exit.number)
    }

    fn is_switch(&self, id: NodeId) -> bool {
        self.fabric.node(id).is_switch()
    }

    /// The local port. It is known once the local node has answered.
    fn origin(&self) -> PortRef {
        self.fabric.origins[0].at
    }

    /// Whether an SMP can go out through this port. Adapters do not forward.
    fn can_leave_by(&self, at: PortRef) -> bool {
        self.is_switch(at.node) || at == self.origin()
    }

    fn is_at_hop_limit(&self, id: NodeId) -> bool {
        let hops = self.route(id).hops();
        self.fabric.hops.is_some_and(|limit| hops >= limit.into())
    }

    fn on_reply(&mut self, id: NodeId, task: Task, reply: &Mad, queue: &mut Queue<Task>) {
        let port = |number| PortRef::new(id, number);
        match task {
            Task::LocalNode => self.on_local_node(reply.view(), queue),
            Task::Description => self.on_description(id, reply.view()),
            Task::SwitchInfo => self.on_switch_info(id, reply.view()),
            Task::PortInfo(number) => self.on_port_info(port(number), reply.view(), queue),
            Task::Fdr10(number) => self.on_fdr10(port(number), reply.view()),
            Task::SmInfo(number) => self.on_sm_info(port(number), reply.view()),
            Task::Table { lid } => self.on_table(id, lid, reply.view(), queue),
            Task::Probe(number) | Task::Confirm(number) => {
                self.on_neighbour(port(number), reply.view(), queue)
            }
            Task::Recheck(number) => self.on_recheck(port(number), reply.view(), queue),
        }
    }
}

impl Job for Sweep {
    type Task = Task;

    fn start(&mut self, queue: &mut Queue<Task>) {
        queue.push(LOCAL_NODE, Task::LocalNode);
    }

    fn request(&mut self, id: NodeId, task: Task) -> Option<Request> {
        let is_probe = matches!(task, Task::Probe(_) | Task::Confirm(_));
        if is_probe && self.fabric.key_protected {
            return None;
        }
        if task != Task::LocalNode && self.visit(id).is_unreachable() {
            self.park(id, task);
            return None;
        }
        self.request_for(id, task)
    }

    fn is_plausible(&self, task: Task, reply: &Mad) -> bool {
        match task {
            Task::LocalNode => reply.view::<NodeInfo>().is_plausible_for_local_node(),
            Task::Probe(_) | Task::Confirm(_) => {
                reply.view::<NodeInfo>().is_plausible_for_neighbour()
            }
            Task::PortInfo(1..) | Task::Recheck(_) => reply.view::<PortInfo>().state().is_some(),
            _ => true,
        }
    }

    fn finish(
        &mut self,
        id: NodeId,
        task: Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Task>,
    ) {
        match result {
            Ok(reply) => self.on_reply(id, task, reply, queue),
            Err(failure) => self.on_failure(id, task, failure, queue),
        }
    }

    fn refill(&mut self, queue: &mut Queue<Task>) {
        if self.fabric.key_protected {
            return;
        }
        self.reroute(queue);
        if queue.has_ready_task() {
            return;
        }
        let has_found_duplicate = self.find_next_duplicate(queue);
        if !has_found_duplicate {
            self.confirm_ends_of_uplink_runs(queue);
        }
    }

    fn progress(&self) -> usize {
        self.fabric.nodes.len()
    }
}
