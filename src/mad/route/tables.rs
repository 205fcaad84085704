//! The job that follows the forwarding tables. It asks one switch at a time, and each answer names
//! the next.

use super::cheapest_routes;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use crate::mad::Session;
use crate::mad::attributes::{ForwardingBlock, SmpAttribute};
use crate::mad::job::{Failure, Job};
use crate::mad::keys::Keys;
use crate::mad::queue::Queue;
use crate::mad::wire::{Mad, Request, Route};
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::Arc;

/// Why a trace went no further.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TraceEnd {
    Arrived,
    /// The switch has no entry for the LID.
    NoRoute(NodeId),
    /// The switch's entry names a port that leads nowhere known, or to the wrong host.
    DeadEnd(PortRef),
    Loop(NodeId),
    NoAnswer(NodeId),
}

/// The way that a packet takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The port by which each node on the way is left.
    pub exits: Vec<PortRef>,
    pub end: TraceEnd,
}

/// Follows the tables from `from` to `to`, reading one block of each switch on the way. `origin` is
/// the session's own port.
pub fn trace(
    session: &mut Session,
    fabric: &Fabric,
    origin: PortRef,
    from: PortRef,
    to: PortRef,
) -> io::Result<Trace> {
    let mut tracer = Tracer {
        fabric,
        keys: session.keys.clone(),
        routes: cheapest_routes(fabric, origin, |_, _| 1),
        from,
        to,
        next_switch: None,
        trace: Trace {
            exits: Vec::new(),
            end: TraceEnd::Arrived,
        },
    };
    session.run(&mut tracer)?;
    Ok(tracer.trace)
}

/// The only task. Its lane is the switch.
#[derive(Clone, Copy)]
struct ReadTable;

struct Tracer<'a> {
    fabric: &'a Fabric,
    keys: Arc<Keys>,
    /// By which each switch is asked.
    routes: Vec<Option<Route>>,
    from: PortRef,
    to: PortRef,
    next_switch: Option<NodeId>,
    trace: Trace,
}

impl Tracer<'_> {
    fn destination_lid(&self) -> u16 {
        self.fabric.node(self.to.node).lid(self.to.number)
    }

    fn leave_by(&mut self, exit: PortRef) {
        match self.fabric.peer(exit) {
            Some(far) if far == self.to || self.fabric.node(far.node).is_switch() => {
                self.trace.exits.push(exit);
                self.arrive_at(far.node);
            }
            _ => self.trace.end = TraceEnd::DeadEnd(exit),
        }
    }

    fn arrive_at(&mut self, id: NodeId) {
        if id == self.to.node {
            self.trace.end = TraceEnd::Arrived;
        } else if self.trace.exits.iter().any(|exit| exit.node == id) {
            self.trace.end = TraceEnd::Loop(id);
        } else {
            // This stands unless the switch answers.
            self.trace.end = TraceEnd::NoAnswer(id);
            self.next_switch = Some(id);
        }
    }
}

impl Job for Tracer<'_> {
    type Task = ReadTable;

    fn start(&mut self, _: &mut Queue<ReadTable>) {
        if self.fabric.node(self.from.node).is_switch() || self.from == self.to {
            self.arrive_at(self.from.node);
        } else {
            self.leave_by(self.from);
        }
    }

    fn request(&mut self, switch: NodeId, _: ReadTable) -> Option<Request> {
        Some(Request::directed(
            self.routes[switch as usize].as_ref()?,
            self.keys.of(self.fabric.node(switch).port_guid(0)),
            SmpAttribute::LinearForwardingTable,
            ForwardingBlock::modifier_for(self.destination_lid()),
        ))
    }

    fn finish(
        &mut self,
        switch: NodeId,
        _: ReadTable,
        result: Result<&Mad, Failure>,
        _: &mut Queue<ReadTable>,
    ) {
        let lid = self.destination_lid();
        let exit = match result {
            Ok(reply) => reply.view::<ForwardingBlock>().exit_for(lid),
            Err(Failure::Refused) => None,
            Err(Failure::NoAnswer) => return,
        };
        match exit {
            Some(exit) => self.leave_by(PortRef::new(switch, exit)),
            None => self.trace.end = TraceEnd::NoRoute(switch),
        }
    }

    /// Queued from `finish`, the next switch would be taken to be as slow as the last.
    fn refill(&mut self, queue: &mut Queue<ReadTable>) {
        if let Some(switch) = self.next_switch.take() {
            queue.push(switch, ReadTable);
        }
    }

    fn progress(&self) -> usize {
        self.trace.exits.len()
    }
}
