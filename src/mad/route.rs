//! Directed routes over a known fabric, and the job that follows the forwarding tables.

use super::Session;
use super::attributes::FORWARDING_TABLE;
use super::keys::Keys;
use super::queue::{Lane, Queue};
use super::scheduler::{Failure, Job};
use super::wire::{Mad, Request, Route};
use crate::data::fabric::{Fabric, NodeId, PortRef};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

const LIDS_PER_BLOCK: u16 = 64;
const NO_ROUTE: u8 = 255;

/// Asks a switch for the block of its forwarding table that holds `lid`.
pub(super) fn ask_table(route: &Route, m_key: u64, lid: u16) -> Request {
    Request::directed(
        route,
        m_key,
        FORWARDING_TABLE,
        (lid / LIDS_PER_BLOCK).into(),
    )
}

/// The port by which that block sends `lid` on, if it does.
pub(super) fn exit_for(lid: u16, block: &Mad) -> Option<u8> {
    Some(block.data[usize::from(lid % LIDS_PER_BLOCK)])
        .filter(|exit| !matches!(*exit, 0 | NO_ROUTE))
}

/// The cheapest route from `origin` to each node, through switches only. `cost` is asked of each cable.
pub fn cheapest_routes(
    fabric: &Fabric,
    origin: PortRef,
    cost: impl Fn(PortRef, PortRef) -> u64,
) -> Vec<Option<Route>> {
    let mut routes = vec![None; fabric.nodes.len()];
    let mut best = vec![u64::MAX; fabric.nodes.len()];
    (routes[origin.0 as usize], best[origin.0 as usize]) = (Some(Route::default()), 0);
    let mut open = BinaryHeap::from([Reverse((0, origin.0))]);
    while let Some(Reverse((so_far, id))) = open.pop() {
        let node = fabric.node(id);
        let Some(route) = routes[id as usize]
            .clone()
            .filter(|_| so_far == best[id as usize])
        else {
            continue;
        };
        for (exit, far) in node
            .peers()
            .filter(|(exit, _)| node.is_switch() || PortRef(id, *exit) == origin)
        {
            let total = so_far + cost(PortRef(id, exit), far);
            if total < best[far.0 as usize]
                && let Some(onward) = route.through(exit)
            {
                (routes[far.0 as usize], best[far.0 as usize]) = (Some(onward), total);
                open.push(Reverse((total, far.0)));
            }
        }
    }
    routes
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The port by which each node on the way is left.
    pub exits: Vec<PortRef>,
    pub end: TraceEnd,
}

/// Follows the tables from `from` to `to`, reading one block of each switch on the way.
pub fn trace(
    session: &mut Session,
    fabric: &Fabric,
    origin: PortRef,
    from: PortRef,
    to: PortRef,
) -> io::Result<Trace> {
    let routes = cheapest_routes(fabric, origin, |_, _| 1);
    let keys = session.keys.clone();
    let mut tracer = Tracer {
        fabric,
        keys: &keys,
        routes,
        to,
        next: None,
        trace: Trace {
            exits: Vec::new(),
            end: TraceEnd::Arrived,
        },
    };
    match fabric.node(from.0).is_switch() || from == to {
        true => tracer.reach(from),
        false => tracer.leave(from),
    }
    session.run(&mut tracer)?;
    Ok(tracer.trace)
}

struct Tracer<'a> {
    fabric: &'a Fabric,
    keys: &'a Keys,
    routes: Vec<Option<Route>>,
    to: PortRef,
    next: Option<NodeId>,
    trace: Trace,
}

impl Tracer<'_> {
    fn lid(&self) -> u16 {
        self.fabric.node(self.to.0).lid(self.to.1)
    }

    fn leave(&mut self, exit: PortRef) {
        match self
            .fabric
            .peer(exit)
            .filter(|far| *far == self.to || self.fabric.node(far.0).is_switch())
        {
            Some(far) => {
                self.trace.exits.push(exit);
                self.reach(far);
            }
            None => self.trace.end = TraceEnd::DeadEnd(exit),
        }
    }

    fn reach(&mut self, PortRef(id, _): PortRef) {
        self.trace.end = if id == self.to.0 {
            TraceEnd::Arrived
        } else if self.trace.exits.iter().any(|exit| exit.0 == id) {
            TraceEnd::Loop(id)
        } else {
            self.next = Some(id);
            TraceEnd::NoAnswer(id)
        };
    }
}

impl Job for Tracer<'_> {
    type Task = ();

    fn request(&mut self, id: Lane, (): ()) -> Option<Request> {
        let key = self.keys.of(self.fabric.node(id).port_guid(0));
        Some(ask_table(
            self.routes[id as usize].as_ref()?,
            key,
            self.lid(),
        ))
    }

    fn finish(&mut self, id: Lane, (): (), result: Result<&Mad, Failure>, _: &mut Queue<()>) {
        match result.map(|reply| exit_for(self.lid(), reply)) {
            Ok(None) | Err(Failure::Refused) => self.trace.end = TraceEnd::NoRoute(id),
            Ok(Some(exit)) => self.leave(PortRef(id, exit)),
            Err(Failure::NoAnswer) => {}
        }
    }

    fn refill(&mut self, queue: &mut Queue<()>) {
        if let Some(id) = self.next.take() {
            queue.push(id, ());
        }
    }

    fn progress(&self) -> usize {
        self.trace.exits.len()
    }
}
