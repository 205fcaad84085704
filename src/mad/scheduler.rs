//! Decides what to send and when to give up. It has no descriptor and no clock: it is told of replies and the time.
//!
//! Call `transmit` until it gives None, wait until `wake_at` or a reply, pass that on, and begin again.

use super::Settings;
use super::pacing::Pacing;
use super::queue::{Lane, Queue};
use super::wire::{BUSY, Mad, Request};
use std::collections::VecDeque;
use std::time::Duration;

/// Our deadline trails the kernel's, and matters only when the kernel reports nothing.
const GRACE: Duration = Duration::from_millis(50);
/// A node that answered late may have our retries still to work through, so it gets this many times as long.
const SLOW_NODE_FACTOR: u32 = 4;
/// And never more than this many timeouts.
const SLOW_NODE_LIMIT: u32 = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    NoAnswer,
    /// The node answered with an error status.
    Refused,
}

pub trait Job {
    type Task: Copy;

    /// Called just before sending, so a task can use the newest route. None drops the task.
    fn request(&mut self, lane: Lane, task: Self::Task) -> Option<Request>;

    /// Whether a reply's data can be true. One that cannot is retried.
    fn is_plausible(&self, _task: Self::Task, _reply: &Mad) -> bool {
        true
    }

    fn finish(
        &mut self,
        lane: Lane,
        task: Self::Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Self::Task>,
    );

    /// Called first, and whenever nothing is left to do. The job ends if it adds nothing.
    fn refill(&mut self, queue: &mut Queue<Self::Task>);

    /// How many things it has found or read so far.
    fn progress(&self) -> usize;
}

/// One sending of a request.
#[derive(Clone, Copy, Default)]
struct Attempt {
    sent: Duration,
    /// How many other requests were in flight when it left.
    others: usize,
}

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
    fn tid(&self) -> u32 {
        self.request.mad.tid.get()
    }
}

pub struct Scheduler<'a, J: Job> {
    job: &'a mut J,
    settings: Settings,
    pacing: Pacing,
    queue: Queue<J::Task>,
    /// Oldest first.
    flights: VecDeque<Flight<J::Task>>,
    retries: VecDeque<Flight<J::Task>>,
    last_tid: u32,
    last_reply: Option<Duration>,
    has_gone_silent: bool,
}

impl<'a, J: Job> Scheduler<'a, J> {
    /// Its transaction ids start after `last_tid`.
    pub fn new(job: &'a mut J, settings: Settings, last_tid: u32) -> Self {
        Self {
            job,
            settings,
            pacing: Pacing::new(settings.ceiling),
            queue: Queue::new(),
            flights: VecDeque::new(),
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

    /// The next request to send now, if any, and its timeout.
    pub fn transmit(&mut self, now: Duration) -> Option<(&Request, Duration)> {
        while let Some(index) = self
            .flights
            .iter()
            .position(|flight| now >= flight.deadline)
        {
            self.lose(index);
        }
        if self.flights.len() >= self.pacing.window() {
            return None;
        }
        // A retry waits for a quiet fabric. If it then gets through, the loss was congestion and not a dead node.
        let mut flight = if self.retries.is_empty() {
            self.fresh()?
        } else if self.quiet_at().is_none_or(|quiet| now >= quiet) {
            self.retries.pop_front()?
        } else {
            return None;
        };
        let timeout = self.timeout_for(&flight);
        flight.latest = Attempt {
            sent: now,
            others: self.flights.len(),
        };
        flight.deadline = now + timeout + GRACE;
        self.flights.push_back(flight);
        self.flights.back().map(|flight| (&flight.request, timeout))
    }

    fn fresh(&mut self) -> Option<Flight<J::Task>> {
        loop {
            if !self.queue.has_ready_task() && self.flights.is_empty() {
                self.job.refill(&mut self.queue);
            }
            let (lane, task) = self.queue.take()?;
            let Some(mut request) = self.job.request(lane, task) else {
                self.queue.release(lane);
                continue;
            };
            request.mad.tid = self.new_tid().into();
            let latest = Attempt::default();
            return Some(Flight {
                lane,
                task,
                request,
                latest,
                first_lost: None,
                retries_used: 0,
                deadline: latest.sent,
            });
        }
    }

    fn timeout_for(&self, flight: &Flight<J::Task>) -> Duration {
        let timeout = self.settings.timeout;
        if let Some(slowness) = self.queue.slowness(flight.lane) {
            return (slowness * SLOW_NODE_FACTOR).clamp(timeout, timeout * SLOW_NODE_LIMIT);
        }
        // The kernel drops a reply that comes between two attempts. A longer last one catches the reply that follows it.
        let is_last_retry = flight.retries_used > 0 && flight.retries_used == self.settings.retries;
        if is_last_retry { timeout * 2 } else { timeout }
    }

    fn quiet_at(&self) -> Option<Duration> {
        self.flights
            .back()
            .map(|newest| newest.latest.sent + self.pacing.overdue())
    }

    /// When to call `transmit` again if nothing arrives. None, after `transmit` gave None, means the job is done.
    pub fn wake_at(&self) -> Option<Duration> {
        let deadline = self.flights.iter().map(|flight| flight.deadline).min()?;
        let retry_fits = !self.retries.is_empty() && self.flights.len() < self.pacing.window();
        Some(
            self.quiet_at()
                .filter(|_| retry_fits)
                .map_or(deadline, |quiet| quiet.min(deadline)),
        )
    }

    fn take_flight(&mut self, tid: u32) -> Option<Flight<J::Task>> {
        for list in [&mut self.flights, &mut self.retries] {
            if let Some(index) = list.iter().position(|flight| flight.tid() == tid) {
                return list.remove(index);
            }
        }
        None
    }

    /// A request keeps its id when it is lost and sent again, so a late reply to any attempt is taken.
    pub fn on_reply(&mut self, reply: &Mad, now: Duration) {
        self.last_reply = Some(now);
        let was_full = self.flights.len() >= self.pacing.window();
        let Some(mut flight) = self.take_flight(reply.tid.get()) else {
            return;
        };
        let status = reply.error_status();
        let is_sound = reply.answers(&flight.request.mad)
            && (status != 0 || self.job.is_plausible(flight.task, reply));
        if !is_sound || status == BUSY {
            // The kernel may not have let go of this id yet, and would refuse it.
            flight.request.mad.tid = self.new_tid().into();
            return self.retry(flight);
        }
        let slowness = self.learn_from_timing(&flight, was_full, now);
        self.queue.set_slowness_of_new_tasks(slowness);
        self.finish(
            &flight,
            if status == 0 {
                Ok(reply)
            } else {
                Err(Failure::Refused)
            },
        );
        self.queue.set_slowness_of_new_tasks(None);
    }

    /// Adjusts the window. If the node may be a slow one, gives how long it took.
    fn learn_from_timing(
        &mut self,
        flight: &Flight<J::Task>,
        was_full: bool,
        now: Duration,
    ) -> Option<Duration> {
        let round_trip = now.saturating_sub(flight.latest.sent);
        let timeout = self.settings.timeout;
        if let Some(lost) = flight.first_lost {
            // The reply does not say which attempt it answers. A retry into a quiet fabric is answered at once.
            if round_trip <= self.pacing.overdue().max(timeout / 8) {
                self.pacing.congested(lost.sent, lost.others, now);
            }
            return Some(now.saturating_sub(lost.sent));
        }
        if round_trip <= timeout {
            self.pacing
                .answered(round_trip, was_full && self.retries.is_empty());
        }
        if round_trip * SLOW_NODE_FACTOR > timeout {
            return Some(round_trip);
        }
        self.queue.count_prompt_answer(flight.lane);
        None
    }

    pub fn on_timeout(&mut self, tid: u32) {
        if let Some(index) = self.flights.iter().position(|flight| flight.tid() == tid) {
            self.lose(index);
        }
    }

    fn lose(&mut self, index: usize) {
        let Some(mut flight) = self.flights.remove(index) else {
            return;
        };
        self.has_gone_silent |= self
            .last_reply
            .is_none_or(|time| time <= flight.latest.sent);
        flight.first_lost.get_or_insert(flight.latest);
        self.retry(flight);
    }

    fn retry(&mut self, mut flight: Flight<J::Task>) {
        if flight.retries_used < self.settings.retries {
            flight.retries_used += 1;
            self.retries.push_back(flight);
        } else {
            self.finish(&flight, Err(Failure::NoAnswer));
        }
    }

    fn finish(&mut self, flight: &Flight<J::Task>, result: Result<&Mad, Failure>) {
        self.job
            .finish(flight.lane, flight.task, result, &mut self.queue);
        self.queue.release(flight.lane);
    }
}
