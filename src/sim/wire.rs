//! A transport to a simulated subnet, in virtual time, with loss, delay and damage on request.
//!
//! As the kernel does, it hands over a reply only while a request with that id is waiting for one.

use super::subnet::Subnet;
use super::topology::unplug;
use crate::data::fabric::{NodeId, PortRef};
use crate::mad::attributes::NODE_INFO;
use crate::mad::wire::{DIRECTED_SMP, Mad, Request};
use crate::mad::{Received, Transport};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// How many requests can wait at a slow node.
const NODE_BUFFER: u32 = 8;

/// Each chance is per request.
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
    /// After this many requests, the cable at this port is pulled.
    pub unplug: Option<(u64, PortRef)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: u64,
    pub over_capacity: u64,
    pub peak: usize,
    pub peak_per_node: usize,
}

/// A request that is waiting for its reply.
struct Pending {
    tid: u32,
    charged_to: Option<NodeId>,
    expires: Duration,
    is_lost: bool,
    has_timeout_record: bool,
}

pub struct Wire {
    subnet: Arc<Subnet>,
    origin: PortRef,
    faults: Faults,
    rng: fastrand::Rng,
    clock: Duration,
    /// By when they arrive.
    replies: BTreeMap<(Duration, u64), Mad>,
    pending: Vec<Pending>,
    busy_until: BTreeMap<NodeId, Duration>,
    pub tally: Tally,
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

    /// A probe counts against the node that it leaves from.
    fn charged_to(&self, request: &Request) -> Option<NodeId> {
        let mut request = request.clone();
        if request.mad.class == DIRECTED_SMP && request.mad.attribute == NODE_INFO {
            request.mad.hop_count = request.mad.hop_count.saturating_sub(1);
        }
        self.subnet
            .destination(self.origin, &request)
            .map(|at| at.node)
    }

    fn is_over_capacity(&mut self) -> bool {
        let on_their_way = self
            .pending
            .iter()
            .filter(|request| !request.is_lost)
            .count();
        let is_over = self
            .faults
            .capacity
            .is_some_and(|capacity| on_their_way >= capacity);
        self.tally.over_capacity += u64::from(is_over);
        is_over
    }

    /// None if the node has no room for the request.
    fn time_of_reply(&mut self, request: &Request, timeout: Duration) -> Option<Duration> {
        let round_trip = Duration::from_micros(100 + 10 * u64::from(request.mad.hop_count));
        let node = self
            .subnet
            .destination(self.origin, request)
            .map(|at| at.node);
        if let Some((node, service)) =
            node.and_then(|node| Some((node, *self.faults.slow.get(&node)?)))
        {
            let busy_until = self.busy_until.entry(node).or_default();
            if *busy_until > self.clock + service * NODE_BUFFER {
                return None;
            }
            *busy_until = self.clock.max(*busy_until) + service;
            return Some(*busy_until + round_trip);
        }
        let delay = if self.happens(self.faults.late) {
            timeout
        } else {
            self.faults.jitter.mul_f64(self.rng.f64())
        };
        Some(self.clock + delay + round_trip)
    }

    fn deliver(&mut self, mut reply: Mad, time: Duration) {
        if self.happens(self.faults.malformed) {
            if self.rng.bool() && reply.attribute == NODE_INFO {
                reply.data[2] = 0;
            } else {
                reply.attribute = 0x7777.into();
            }
        }
        if self.happens(self.faults.repeated) {
            self.replies.insert(
                (time + Duration::from_micros(100), self.rng.u64(..)),
                reply.clone(),
            );
        }
        self.replies.insert((time, self.rng.u64(..)), reply);
    }

    fn count_peaks(&mut self, charged_to: Option<NodeId>) {
        let at_node = self
            .pending
            .iter()
            .filter(|other| charged_to.is_some() && other.charged_to == charged_to);
        self.tally.peak_per_node = self.tally.peak_per_node.max(at_node.count());
        self.tally.peak = self.tally.peak.max(self.pending.len());
    }

    fn stop_waiting_for(&mut self, tid: u32) -> Option<Pending> {
        let index = self.pending.iter().position(|request| request.tid == tid)?;
        Some(self.pending.remove(index))
    }
}

impl Transport for Wire {
    fn now(&self) -> Duration {
        self.clock
    }

    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()> {
        let tid = request.mad.tid.get();
        assert!(
            self.pending.iter().all(|other| other.tid != tid),
            "the kernel refuses an id that is in use"
        );
        self.tally.sent += 1;
        if let Some((_, at)) = self
            .faults
            .unplug
            .take_if(|(after, _)| self.tally.sent > *after)
        {
            unplug(&mut Arc::make_mut(&mut self.subnet).fabric, at);
        }
        let vanishes = self.happens(self.faults.vanishing);
        let is_dropped = self.is_over_capacity() || vanishes || self.happens(self.faults.loss);
        let reply = self
            .subnet
            .answer(self.origin, request)
            .filter(|_| !is_dropped);
        let charged_to = self.charged_to(request);
        let expires = self.clock + timeout;
        self.pending.push(Pending {
            tid,
            charged_to,
            expires,
            is_lost: reply.is_none(),
            has_timeout_record: !vanishes,
        });
        self.count_peaks(charged_to);
        if let Some(reply) = reply
            && let Some(time) = self.time_of_reply(request, timeout)
        {
            self.deliver(reply, time);
        }
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        let end = self.clock + wait;
        loop {
            let expiry = self
                .pending
                .iter()
                .map(|request| (request.expires, request.tid))
                .min();
            let next_expiry = expiry.map_or(end, |(time, _)| time.min(end));
            if let Some(first) = self
                .replies
                .first_entry()
                .filter(|first| first.key().0 <= next_expiry)
            {
                let ((time, _), reply) = first.remove_entry();
                self.clock = self.clock.max(time);
                if self.stop_waiting_for(reply.tid.get()).is_some() {
                    return Ok(Some(Received::Reply(reply)));
                }
                continue;
            }
            self.clock = self.clock.max(next_expiry);
            let Some((_, tid)) = expiry.filter(|(time, _)| *time <= end) else {
                return Ok(None);
            };
            if self
                .stop_waiting_for(tid)
                .is_some_and(|request| request.has_timeout_record)
            {
                return Ok(Some(Received::TimedOut { tid }));
            }
        }
    }
}
