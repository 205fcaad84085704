//! Decides what to send and when to give up. It has no descriptor and no clock: it is told of
//! replies and the time.
//!
//! 1. Call [`Scheduler::transmit`], and send what it gives, until it gives None.
//! 2. Ask [`Scheduler::wake_at`]. None means that the job is done.
//! 3. Wait until then, or until something arrives. Pass that to [`Scheduler::on_reply`] or
//!    [`Scheduler::on_timeout`], and begin again.

use super::job::{Failure, Job};
use super::pacing::{Attempt, Pacing};
use super::queue::{Lane, Queue, Turn};
use super::wire::{BUSY, Mad, Request};
use super::{Settings, logging};
use std::collections::VecDeque;
use std::time::Duration;

/// Our deadline trails the kernel's, and matters only when the kernel reports nothing.
const GRACE: Duration = Duration::from_millis(50);
/// A node that answered late may have our retries still to work through, so it gets this many times
/// as long.
const SLOW_NODE_FACTOR: u32 = 4;
/// And never more than this many timeouts.
const SLOW_NODE_LIMIT: u32 = 25;
/// A reply that takes up to one part in this many of the timeout has come at once.
const PROMPT_DIVISOR: u32 = 8;

/// A request to send now.
pub(super) struct Outgoing<'a> {
    pub request: &'a Request,
    pub timeout: Duration,
    /// Counts from 1.
    pub attempt: u16,
}

/// A task's request, from its first attempt until it is answered or given up.
struct Flight<T> {
    lane: Lane,
    task: T,
    request: Request,
    latest: Attempt,
    first_lost: Option<Attempt>,
    retries_used: u8,
    deadline: Duration,
}

impl<T> Flight<T> {
    fn unsent(turn: Turn<T>, request: Request) -> Self {
        Self {
            lane: turn.lane,
            task: turn.task,
            request,
            latest: Attempt::default(),
            first_lost: None,
            retries_used: 0,
            deadline: Duration::ZERO,
        }
    }

    fn tid(&self) -> u32 {
        self.request.mad.tid.get()
    }

    fn attempt_number(&self) -> u16 {
        u16::from(self.retries_used) + 1
    }
}

fn take_first<T>(list: &mut VecDeque<T>, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
    let index = list.iter().position(is_wanted)?;
    list.remove(index)
}

pub(super) struct Scheduler<'a, J: Job> {
    job: &'a mut J,
    settings: Settings,
    pacing: Pacing,
    queue: Queue<J::Task>,
    /// Oldest first.
    in_flight: VecDeque<Flight<J::Task>>,
    /// Waiting to be sent again.
    retries: VecDeque<Flight<J::Task>>,
    last_tid: u32,
    last_reply: Option<Duration>,
    has_gone_silent: bool,
}

impl<'a, J: Job> Scheduler<'a, J> {
    /// Its transaction ids start after `last_tid`.
    pub fn new(job: &'a mut J, settings: Settings, last_tid: u32) -> Self {
        let mut queue = Queue::new();
        job.start(&mut queue);
        Self {
            job,
            settings,
            pacing: Pacing::new(settings.ceiling),
            queue,
            in_flight: VecDeque::new(),
            retries: VecDeque::new(),
            last_tid,
            last_reply: None,
            has_gone_silent: false,
        }
    }

    pub fn progress(&self) -> usize {
        self.job.progress()
    }

    pub fn new_tid(&mut self) -> u32 {
        self.last_tid = self.last_tid.wrapping_add(1);
        self.last_tid
    }

    /// Whether, since this was last asked, a request was lost while no node at all answered.
    pub fn take_silence(&mut self) -> bool {
        std::mem::take(&mut self.has_gone_silent)
    }

    /// The next request to send now, if any.
    pub fn transmit(&mut self, now: Duration) -> Option<Outgoing<'_>> {
        while let Some(flight) = take_first(&mut self.in_flight, |flight| now >= flight.deadline) {
            self.on_loss(flight);
        }
        let mut flight = self.next_to_send(now)?;
        let timeout = self.timeout_for(&flight);
        flight.latest = Attempt {
            sent: now,
            others: self.in_flight.len(),
        };
        flight.deadline = now + timeout + GRACE;
        let flight = self.in_flight.push_back_mut(flight);
        Some(Outgoing {
            request: &flight.request,
            timeout,
            attempt: flight.attempt_number(),
        })
    }

    fn is_window_full(&self) -> bool {
        self.in_flight.len() >= self.pacing.window()
    }

    fn next_to_send(&mut self, now: Duration) -> Option<Flight<J::Task>> {
        if self.is_window_full() {
            return None;
        }
        if self.retries.is_empty() {
            return self.next_new_request();
        }
        // A retry waits for a quiet fabric. If it then gets through, the loss was congestion and
        // not a dead node.
        if self.quiet_at().is_some_and(|quiet| now < quiet) {
            return None;
        }
        self.retries.pop_front()
    }

    fn next_new_request(&mut self) -> Option<Flight<J::Task>> {
        loop {
            if !self.queue.has_ready_task() && self.in_flight.is_empty() {
                self.job.refill(&mut self.queue);
            }
            let turn = self.queue.take()?;
            if let Some(mut request) = self.job.request(turn.lane, turn.task) {
                request.mad.tid = self.new_tid().into();
                return Some(Flight::unsent(turn, request));
            }
            self.queue.release(turn.lane);
        }
    }

    fn timeout_for(&self, flight: &Flight<J::Task>) -> Duration {
        let timeout = self.settings.timeout;
        if let Some(slowness) = self.queue.slowness(flight.lane) {
            return (slowness * SLOW_NODE_FACTOR).clamp(timeout, timeout * SLOW_NODE_LIMIT);
        }
        // The kernel drops a reply that comes between two attempts. A longer last one catches the
        // reply that follows it.
        let is_last_retry = flight.retries_used > 0 && flight.retries_used == self.settings.retries;
        if is_last_retry { timeout * 2 } else { timeout }
    }

    /// When everything in flight will have left the fabric's buffers. None if nothing is in flight.
    fn quiet_at(&self) -> Option<Duration> {
        let newest = self.in_flight.back()?;
        Some(newest.latest.sent + self.pacing.overdue())
    }

    /// When to call `transmit` again if nothing arrives. None, after `transmit` gave None, means
    /// that the job is done.
    pub fn wake_at(&self) -> Option<Duration> {
        let deadline = self.in_flight.iter().map(|flight| flight.deadline).min()?;
        if self.retries.is_empty() || self.is_window_full() {
            return Some(deadline);
        }
        Some(deadline.min(self.quiet_at()?))
    }

    /// A request keeps its id when it is lost and sent again, so a late reply to any attempt is
    /// taken.
    pub fn on_reply(&mut self, reply: &Mad, now: Duration) {
        self.last_reply = Some(now);
        let was_full = self.is_window_full();
        let Some(flight) = self.take_flight(reply.tid.get()) else {
            return;
        };
        if !self.is_sound(reply, &flight) {
            logging::malformed_reply(&flight.request);
            return self.retry_with_new_tid(flight);
        }
        let status = reply.error_status();
        if status != 0 {
            logging::bad_status(&flight.request, status);
        }
        let result = match status {
            0 => Ok(reply),
            BUSY => return self.retry_with_new_tid(flight),
            _ => Err(Failure::Refused),
        };
        self.adjust_window(&flight, was_full, now);
        let slowness = self.slowness_shown_by(&flight, now);
        if slowness.is_none() {
            self.queue.count_prompt_answer(flight.lane);
        }
        self.queue.set_slowness_of_new_tasks(slowness);
        self.finish(&flight, result);
        self.queue.set_slowness_of_new_tasks(None);
    }

    fn take_flight(&mut self, tid: u32) -> Option<Flight<J::Task>> {
        let has_tid = |flight: &Flight<J::Task>| flight.tid() == tid;
        take_first(&mut self.in_flight, has_tid).or_else(|| take_first(&mut self.retries, has_tid))
    }

    fn is_sound(&self, reply: &Mad, flight: &Flight<J::Task>) -> bool {
        let has_data = reply.error_status() == 0;
        reply.answers(&flight.request.mad)
            && (!has_data || self.job.is_plausible(flight.task, reply))
    }

    fn adjust_window(&mut self, answered: &Flight<J::Task>, was_full: bool, now: Duration) {
        let round_trip = now.saturating_sub(answered.latest.sent);
        let timeout = self.settings.timeout;
        if let Some(lost) = answered.first_lost {
            // The reply does not say which attempt it answers. A retry into a quiet fabric is
            // answered at once.
            if round_trip <= self.pacing.overdue().max(timeout / PROMPT_DIVISOR) {
                self.pacing.congested(lost, now);
            }
        } else if round_trip <= timeout {
            let may_grow = was_full && self.retries.is_empty();
            self.pacing.answered(round_trip, may_grow);
        }
    }

    /// How long the node took, if it may be a slow one.
    fn slowness_shown_by(&self, answered: &Flight<J::Task>, now: Duration) -> Option<Duration> {
        if let Some(lost) = answered.first_lost {
            return Some(now.saturating_sub(lost.sent));
        }
        let round_trip = now.saturating_sub(answered.latest.sent);
        (round_trip * SLOW_NODE_FACTOR > self.settings.timeout).then_some(round_trip)
    }

    /// The transport has stopped waiting for this request.
    pub fn on_timeout(&mut self, tid: u32) {
        if let Some(flight) = take_first(&mut self.in_flight, |flight| flight.tid() == tid) {
            self.on_loss(flight);
        }
    }

    fn on_loss(&mut self, mut flight: Flight<J::Task>) {
        logging::timed_out(&flight.request, flight.attempt_number());
        let sent = flight.latest.sent;
        self.has_gone_silent |= self.last_reply.is_none_or(|time| time <= sent);
        flight.first_lost.get_or_insert(flight.latest);
        if self.has_retries_left(&flight) {
            self.retry(flight);
        } else {
            self.give_up(&flight);
        }
    }

    /// After a reply, the kernel may not have let go of the old id yet, and would refuse it.
    fn retry_with_new_tid(&mut self, mut flight: Flight<J::Task>) {
        let tid = self.new_tid();
        if self.has_retries_left(&flight) {
            flight.request.mad.tid = tid.into();
            self.retry(flight);
        } else {
            self.give_up(&flight);
        }
    }

    fn has_retries_left(&self, flight: &Flight<J::Task>) -> bool {
        flight.retries_used < self.settings.retries
    }

    fn retry(&mut self, mut flight: Flight<J::Task>) {
        flight.retries_used += 1;
        self.retries.push_back(flight);
    }

    fn give_up(&mut self, flight: &Flight<J::Task>) {
        logging::given_up(&flight.request, flight.attempt_number());
        self.finish(flight, Err(Failure::NoAnswer));
    }

    fn finish(&mut self, flight: &Flight<J::Task>, result: Result<&Mad, Failure>) {
        self.job
            .finish(flight.lane, flight.task, result, &mut self.queue);
        self.queue.release(flight.lane);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mad::attributes::PmaAttribute;
    use crate::mad::wire::GET_RESPONSE;

    const MS: Duration = Duration::from_millis(1);

    #[derive(Default)]
    struct OneRequest {
        failures: Vec<Failure>,
    }

    impl Job for OneRequest {
        type Task = ();

        fn start(&mut self, queue: &mut Queue<()>) {
            queue.push(0, ());
        }

        fn request(&mut self, _: Lane, (): ()) -> Option<Request> {
            Some(Request::performance(1, PmaAttribute::PortCounters, 1))
        }

        fn finish(&mut self, _: Lane, (): (), result: Result<&Mad, Failure>, _: &mut Queue<()>) {
            self.failures.extend(result.err());
        }

        fn progress(&self) -> usize {
            0
        }
    }

    #[test]
    fn a_request_with_no_record_at_all_is_retried_and_then_given_up() {
        let mut job = OneRequest::default();
        let mut scheduler = Scheduler::new(&mut job, Settings::default(), 0);
        let mut now = Duration::ZERO;
        let mut timeouts = Vec::new();
        while let Some(outgoing) = scheduler.transmit(now) {
            assert_eq!(outgoing.request.mad.tid, 1);
            timeouts.push(outgoing.timeout.as_millis());
            now = scheduler.wake_at().unwrap();
        }
        assert_eq!(timeouts, [200, 200, 200, 400]);
        assert_eq!(now, 1200 * MS);
        assert!(scheduler.take_silence());
        assert_eq!(job.failures, [Failure::NoAnswer]);
    }

    #[test]
    fn busy_is_retried_with_a_new_id_and_another_status_is_final() {
        let mut job = OneRequest::default();
        let mut scheduler = Scheduler::new(&mut job, Settings::default(), 0);
        let mut tids = Vec::new();
        for status in [BUSY, 0x0c] {
            let mut reply = scheduler.transmit(MS).unwrap().request.mad.clone();
            tids.push(reply.tid.get());
            reply.method = GET_RESPONSE;
            reply.status = status.into();
            scheduler.on_reply(&reply, MS);
        }
        assert!(scheduler.transmit(MS).is_none());
        assert_eq!(tids, [1, 2]);
        assert_eq!(job.failures, [Failure::Refused]);
    }
}
