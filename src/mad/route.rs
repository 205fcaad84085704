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
    (routes[origin.node as usize], best[origin.node as usize]) = (Some(Route::default()), 0);
    let mut open = BinaryHeap::from([Reverse((0, origin.node))]);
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
            .filter(|(exit, _)| node.is_switch() || PortRef::new(id, *exit) == origin)
        {
            let total = so_far + cost(PortRef::new(id, exit), far);
            if total < best[far.node as usize]
                && let Some(onward) = route.through(exit)
            {
                (routes[far.node as usize], best[far.node as usize]) = (Some(onward), total);
                open.push(Reverse((total, far.node)));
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
    match fabric.node(from.node).is_switch() || from == to {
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
        self.fabric.node(self.to.node).lid(self.to.number)
    }

    fn leave(&mut self, exit: PortRef) {
        match self
            .fabric
            .peer(exit)
            .filter(|far| *far == self.to || self.fabric.node(far.node).is_switch())
        {
            Some(far) => {
                self.trace.exits.push(exit);
                self.reach(far);
            }
            None => self.trace.end = TraceEnd::DeadEnd(exit),
        }
    }

    fn reach(
        &mut self,
        PortRef {
            node: id,
            number: _,
        }: PortRef,
    ) {
        self.trace.end = if id == self.to.node {
            TraceEnd::Arrived
        } else if self.trace.exits.iter().any(|exit| exit.node == id) {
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
            Ok(Some(exit)) => self.leave(PortRef::new(id, exit)),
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
