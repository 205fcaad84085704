//! The one loop that runs a job over a transport, real or simulated.
//!
//! Make a [`Session`], say which port it leaves by and which keys it has, and hand it to one job
//! after another. A job that ends in an error leaves requests in flight, so its session is spent.

use super::attributes::{PortInfo, SmpAttribute};
use super::job::Job;
use super::keys::Keys;
use super::scheduler::{Outgoing, Scheduler};
use super::wire::{Mad, Request, Route};
use super::{Settings, logging};
use crate::data::Guid;
use crate::data::fabric::PortState;
use log::debug;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// The longest wait between two looks at the cancel flag.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// How a request ended, as the transport saw it.
#[allow(
    clippy::large_enum_variant,
    reason = "nearly every value is the large one"
)]
pub enum Received {
    Reply(Mad),
    TimedOut { tid: u32 },
}

/// A way to a subnet, with its own clock.
pub trait Transport {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Sends once, with no retries.
    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()>;

    /// Waits for at most `wait`. It may give None sooner.
    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>>;
}

/// Shared between a running job and whoever watches it.
#[derive(Debug, Default)]
pub struct Progress {
    /// How many things the job has found or read.
    pub done: AtomicUsize,
    /// Once it is set, the job ends with `Interrupted`.
    pub cancelled: AtomicBool,
}

/// The port that a session's requests leave by.
#[derive(Clone, Copy, Default)]
pub struct Egress {
    /// 0 on a switch, whose own port has no cable.
    pub number: u8,
    pub guid: Guid,
    /// Directed routes need only a link. Other requests need the port to be Active.
    pub needs_active: bool,
}

impl Egress {
    fn works_in(self, state: PortState) -> bool {
        state == PortState::Active || (state.is_waiting() && !self.needs_active)
    }
}

/// A transport, and what the jobs that run on it share.
pub struct Session<'a> {
    transport: &'a mut dyn Transport,
    pub(super) settings: Settings,
    progress: &'a Progress,
    pub(super) egress: Egress,
    pub(super) keys: Arc<Keys>,
    last_tid: u32,
    has_had_reply: bool,
    /// False once the local port has failed to say how it is.
    can_ask_egress: bool,
    /// How many MADs, with retries.
    pub sent: u64,
}

impl<'a> Session<'a> {
    pub fn new(
        transport: &'a mut dyn Transport,
        settings: Settings,
        progress: &'a Progress,
    ) -> Self {
        Self {
            transport,
            settings,
            progress,
            egress: Egress::default(),
            keys: Arc::new(Keys::one_for_all(settings.m_key.unwrap_or(0))),
            last_tid: 0,
            has_had_reply: false,
            can_ask_egress: false,
            sent: 0,
        }
    }

    /// A job then ends with `NetworkDown` if that port's link does.
    pub fn leaving_by(self, egress: Egress) -> Self {
        Self {
            egress,
            can_ask_egress: egress.number > 0,
            ..self
        }
    }

    /// These replace the key in the settings.
    pub(crate) fn with_keys(self, keys: Arc<Keys>) -> Self {
        Self { keys, ..self }
    }

    pub(super) fn run(&mut self, job: &mut impl Job) -> io::Result<()> {
        let mut scheduler = Scheduler::new(job, self.settings, self.last_tid);
        loop {
            if self.progress.cancelled.load(Relaxed) {
                debug!("cancelled after {} MADs", self.sent);
                return Err(io::Error::new(ErrorKind::Interrupted, "cancelled"));
            }
            self.check_egress(&mut scheduler)?;
            self.send_what_fits(&mut scheduler)?;
            self.progress.done.store(scheduler.progress(), Relaxed);
            let Some(wake) = scheduler.wake_at() else {
                break;
            };
            self.receive_until(wake, &mut scheduler)?;
        }
        self.check_egress(&mut scheduler)?;
        self.last_tid = scheduler.new_tid();
        Ok(())
    }

    fn send_what_fits(&mut self, scheduler: &mut Scheduler<impl Job>) -> io::Result<()> {
        while let Some(outgoing) = scheduler.transmit(self.transport.now()) {
            if let Err(error) = self.send(outgoing)
                && !self.is_one_loss(&error)
            {
                return Err(error);
            }
            self.sent += 1;
        }
        Ok(())
    }

    fn send(&mut self, outgoing: Outgoing) -> io::Result<()> {
        let result = self.transport.send(outgoing.request, outgoing.timeout);
        match &result {
            Ok(()) => logging::sent(outgoing.request, outgoing.attempt, outgoing.timeout),
            Err(error) => logging::not_sent(outgoing.request, error),
        }
        result
    }

    /// Once the device has worked, a refused write is one lost request, which its deadline handles.
    fn is_one_loss(&self, error: &io::Error) -> bool {
        let is_refusal = matches!(
            error.kind(),
            ErrorKind::InvalidInput | ErrorKind::OutOfMemory
        );
        self.has_had_reply && is_refusal
    }

    fn receive_until(
        &mut self,
        wake: Duration,
        scheduler: &mut Scheduler<impl Job>,
    ) -> io::Result<()> {
        let mut wait = wake.saturating_sub(self.transport.now()).min(LONGEST_WAIT);
        while let Some(received) = self.transport.receive(wait)? {
            self.pass_on(received, scheduler);
            // After a stall of this process, replies that wait unread must not be taken for losses.
            let is_behind = scheduler
                .wake_at()
                .is_some_and(|wake| self.transport.now() >= wake);
            if !is_behind {
                break;
            }
            wait = Duration::ZERO;
        }
        Ok(())
    }

    fn pass_on(&mut self, received: Received, scheduler: &mut Scheduler<impl Job>) {
        match received {
            Received::Reply(reply) => {
                self.has_had_reply = true;
                scheduler.on_reply(&reply, self.transport.now());
            }
            Received::TimedOut { tid } => scheduler.on_timeout(tid),
        }
    }

    /// When every node falls silent at once, the cause may be our own cable.
    fn check_egress(&mut self, scheduler: &mut Scheduler<impl Job>) -> io::Result<()> {
        if !scheduler.take_silence() || !self.can_ask_egress {
            return Ok(());
        }
        let number = self.egress.number;
        let Some(state) = self.ask_egress_state(scheduler)? else {
            debug!("local port {number} does not give its state, so it is not asked again");
            self.can_ask_egress = false;
            return Ok(());
        };
        if !self.egress.works_in(state) {
            debug!("local port {number} is lost: its state is {state:?}");
            return Err(ErrorKind::NetworkDown.into());
        }
        Ok(())
    }

    /// The adapter itself answers this, so it needs no link.
    fn ask_egress_state(
        &mut self,
        scheduler: &mut Scheduler<impl Job>,
    ) -> io::Result<Option<PortState>> {
        let key = self.keys.of(self.egress.guid);
        let port = self.egress.number.into();
        let mut request = Request::directed(&Route::default(), key, SmpAttribute::PortInfo, port);
        request.mad.tid = scheduler.new_tid().into();
        let outgoing = Outgoing {
            request: &request,
            timeout: self.settings.timeout,
            attempt: 1,
        };
        if self.send(outgoing).is_err() {
            return Ok(None);
        }
        self.sent += 1;
        let Some(reply) = self.wait_for_reply(request.mad.tid.get(), scheduler)? else {
            logging::timed_out(&request, 1);
            return Ok(None);
        };
        if !reply.answers(&request.mad) {
            logging::malformed_reply(&request);
            return Ok(None);
        }
        if reply.error_status() != 0 {
            logging::bad_status(&request, reply.error_status());
            return Ok(None);
        }
        Ok(reply.view::<PortInfo>().state())
    }

    /// Waits for one timeout. Whatever else arrives meanwhile goes to the scheduler.
    fn wait_for_reply(
        &mut self,
        tid: u32,
        scheduler: &mut Scheduler<impl Job>,
    ) -> io::Result<Option<Mad>> {
        let deadline = self.transport.now() + self.settings.timeout;
        loop {
            let wait = deadline.saturating_sub(self.transport.now());
            match self.transport.receive(wait)? {
                Some(Received::Reply(reply)) if reply.tid.get() == tid => return Ok(Some(reply)),
                Some(Received::TimedOut { tid: lost }) if lost == tid => return Ok(None),
                Some(other) => self.pass_on(other, scheduler),
                None if wait.is_zero() => return Ok(None),
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_directed_routes_leave_by_a_port_in_init() {
        let works = |needs_active| {
            let egress = Egress {
                needs_active,
                ..Egress::default()
            };
            [PortState::Down, PortState::Init, PortState::Active]
                .map(|state| egress.works_in(state))
        };
        assert_eq!(works(false), [false, true, true]);
        assert_eq!(works(true), [false, false, true]);
    }
}
