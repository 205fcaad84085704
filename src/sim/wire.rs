//! A transport to a simulated subnet, in virtual time, with loss, delay and damage on request.
//!
//! `send` decides a request's fate at once. `receive` then moves the clock on, to the next reply or
//! timeout or to the end of its wait. As the kernel does, it hands over a reply only while a
//! request with that id is waiting for one.

use super::subnet::Subnet;
use super::topology::unplug;
use crate::data::fabric::{NodeId, PortRef};
use crate::mad::attributes::{NodeInfo, SmpAttribute};
use crate::mad::wire::{Mad, Request};
use crate::mad::{Received, Transport};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// How many requests can wait at a slow node.
const NODE_BUFFER: u32 = 8;
const LOCAL_ROUND_TRIP: Duration = Duration::from_micros(100);
const ROUND_TRIP_PER_HOP: Duration = Duration::from_micros(10);
/// How far a repeated reply trails the first.
const REPEAT_DELAY: Duration = Duration::from_micros(100);
const NO_SUCH_ATTRIBUTE: u16 = 0x7777;
const NO_SUCH_NODE_TYPE: u8 = 0;

/// What goes wrong. Each chance is per request.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub seed: u64,
    pub loss: f64,
    /// Lost with no timeout record either, as after a failed send.
    pub vanishing: f64,
    /// Answered just after the timeout.
    pub late: f64,
    pub repeated: f64,
    pub malformed: f64,
    /// Replies are delayed by up to this much, which reorders them.
    pub jitter: Duration,
    /// These nodes take this long over each request, one at a time.
    pub slow: BTreeMap<NodeId, Duration>,
    /// Requests sent while this many are on their way are lost.
    pub capacity: Option<usize>,
    pub unplug: Option<PulledCable>,
}

/// A cable that is pulled while a job runs.
#[derive(Clone, Copy, Debug)]
pub struct PulledCable {
    pub after_requests: u64,
    pub at: PortRef,
}

/// How hard the subnet was pressed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: u64,
    pub over_capacity: u64,
    /// The most requests that waited for a reply at once.
    pub peak: usize,
    pub peak_per_node: usize,
}

/// A request that is waiting for its reply.
#[derive(Clone, Copy)]
struct Pending {
    tid: u32,
    charged_to: Option<NodeId>,
    expires: Duration,
    is_lost: bool,
    has_timeout_record: bool,
}

/// When a reply arrives.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    time: Duration,
    /// Random, so that replies which arrive together come in any order.
    tie_break: u64,
}

/// The way from one port into a simulated subnet.
pub struct Wire {
    subnet: Arc<Subnet>,
    origin: PortRef,
    faults: Faults,
    rng: fastrand::Rng,
    clock: Duration,
    replies: BTreeMap<Arrival, Mad>,
    pending: Vec<Pending>,
    /// When each slow node will have worked through its requests.
    busy_until: BTreeMap<NodeId, Duration>,
    pub tally: Tally,
}

fn asks_node_info(mad: &Mad) -> bool {
    mad.smp_attribute() == Some(SmpAttribute::NodeInfo)
}

impl Wire {
    pub fn new(subnet: Arc<Subnet>, origin: PortRef, faults: Faults) -> Self {
        Self {
            subnet,
            origin,
            rng: fastrand::Rng::with_seed(faults.seed),
            faults,
            clock: Duration::ZERO,
            replies: BTreeMap::new(),
            pending: Vec::new(),
            busy_until: BTreeMap::new(),
            tally: Tally::default(),
        }
    }

    fn happens(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }

    fn pull_cable_if_due(&mut self) {
        let is_due = |cable: &mut PulledCable| self.tally.sent > cable.after_requests;
        if let Some(cable) = self.faults.unplug.take_if(is_due) {
            unplug(&mut Arc::make_mut(&mut self.subnet).fabric, cable.at);
        }
    }

    fn node_reached_by(&self, request: &Request) -> Option<NodeId> {
        Some(self.subnet.destination(self.origin, request)?.node)
    }

    /// A probe counts against the node that it leaves from.
    fn charged_to(&self, request: &Request) -> Option<NodeId> {
        let mut request = request.clone();
        if asks_node_info(&request.mad) {
            request.mad.hop_count = request.mad.hop_count.saturating_sub(1);
        }
        self.node_reached_by(&request)
    }

    fn is_at_capacity(&self) -> bool {
        let on_their_way = self.pending.iter().filter(|request| !request.is_lost);
        let capacity = self.faults.capacity;
        capacity.is_some_and(|capacity| on_their_way.count() >= capacity)
    }

    /// None if the node has no room for the request.
    fn time_of_reply(&mut self, request: &Request, timeout: Duration) -> Option<Duration> {
        let round_trip = LOCAL_ROUND_TRIP + ROUND_TRIP_PER_HOP * request.mad.hop_count.into();
        if let Some(node) = self.node_reached_by(request)
            && let Some(&service_time) = self.faults.slow.get(&node)
        {
            return Some(self.wait_in_line(node, service_time)? + round_trip);
        }
        let delay = if self.happens(self.faults.late) {
            timeout
        } else {
            self.faults.jitter.mul_f64(self.rng.f64())
        };
        Some(self.clock + delay + round_trip)
    }

    /// When a slow node will have served one more request. None if its buffer is full.
    fn wait_in_line(&mut self, node: NodeId, service_time: Duration) -> Option<Duration> {
        let busy_until = self.busy_until.entry(node).or_default();
        if *busy_until > self.clock + service_time * NODE_BUFFER {
            return None;
        }
        *busy_until = self.clock.max(*busy_until) + service_time;
        Some(*busy_until)
    }

    fn deliver(&mut self, mut reply: Mad, time: Duration) {
        if self.happens(self.faults.malformed) {
            self.damage(&mut reply);
        }
        if self.happens(self.faults.repeated) {
            self.schedule(reply.clone(), time + REPEAT_DELAY);
        }
        self.schedule(reply, time);
    }

    fn damage(&mut self, reply: &mut Mad) {
        if self.rng.bool() && asks_node_info(reply) {
            reply.view_mut::<NodeInfo>().node_type = NO_SUCH_NODE_TYPE;
        } else {
            reply.attribute = NO_SUCH_ATTRIBUTE.into();
        }
    }

    fn schedule(&mut self, reply: Mad, time: Duration) {
        let tie_break = self.rng.u64(..);
        self.replies.insert(Arrival { time, tie_break }, reply);
    }

    fn start_waiting_for(&mut self, request: Pending) {
        assert!(
            self.pending.iter().all(|other| other.tid != request.tid),
            "the kernel refuses an id that is in use"
        );
        self.pending.push(request);
        self.tally.peak = self.tally.peak.max(self.pending.len());
        if request.charged_to.is_some() {
            let is_at_same_node = |other: &&Pending| other.charged_to == request.charged_to;
            let at_node = self.pending.iter().filter(is_at_same_node).count();
            self.tally.peak_per_node = self.tally.peak_per_node.max(at_node);
        }
    }

    fn stop_waiting_for(&mut self, tid: u32) -> Option<Pending> {
        let index = self.pending.iter().position(|request| request.tid == tid)?;
        Some(self.pending.remove(index))
    }

    /// The first request to expire, if one does by `end`.
    fn first_to_expire(&self, end: Duration) -> Option<Pending> {
        let expiring = self.pending.iter().filter(|request| request.expires <= end);
        expiring
            .min_by_key(|request| (request.expires, request.tid))
            .copied()
    }

    /// Moves the clock to the first reply that is waited for, or else to `end`.
    fn advance_to_reply(&mut self, end: Duration) -> Option<Mad> {
        while let Some(first) = self.replies.first_entry()
            && first.key().time <= end
        {
            let (arrival, reply) = first.remove_entry();
            self.clock = self.clock.max(arrival.time);
            if self.stop_waiting_for(reply.tid.get()).is_some() {
                return Some(reply);
            }
        }
        self.clock = self.clock.max(end);
        None
    }
}

impl Transport for Wire {
    fn now(&self) -> Duration {
        self.clock
    }

    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()> {
        self.tally.sent += 1;
        self.pull_cable_if_due();
        let vanishes = self.happens(self.faults.vanishing);
        let is_over_capacity = self.is_at_capacity();
        self.tally.over_capacity += u64::from(is_over_capacity);
        let is_dropped = is_over_capacity || vanishes || self.happens(self.faults.loss);
        let reply = self.subnet.answer(self.origin, request);
        self.start_waiting_for(Pending {
            tid: request.mad.tid.get(),
            charged_to: self.charged_to(request),
            expires: self.clock + timeout,
            is_lost: is_dropped || reply.is_none(),
            has_timeout_record: !vanishes,
        });
        if !is_dropped
            && let Some(reply) = reply
            && let Some(time) = self.time_of_reply(request, timeout)
        {
            self.deliver(reply, time);
        }
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        let end = self.clock + wait;
        while let Some(expiring) = self.first_to_expire(end) {
            if let Some(reply) = self.advance_to_reply(expiring.expires) {
                return Ok(Some(Received::Reply(reply)));
            }
            self.stop_waiting_for(expiring.tid);
            if expiring.has_timeout_record {
                return Ok(Some(Received::TimedOut { tid: expiring.tid }));
            }
        }
        Ok(self.advance_to_reply(end).map(Received::Reply))
    }
}
