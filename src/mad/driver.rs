//! The one loop that runs a job over a transport, real or simulated.

use super::Settings;
use super::attributes::{PORT_INFO, PortInfo};
use super::keys::Keys;
use super::scheduler::{Job, Scheduler};
use super::wire::{Mad, Request, Route};
use crate::data::Guid;
use crate::data::fabric::PortState;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// The longest wait between two looks at the cancel flag.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

#[allow(
    clippy::large_enum_variant,
    reason = "nearly every value is the large one"
)]
pub enum Received {
    Reply(Mad),
    TimedOut { tid: u32 },
}

pub trait Transport {
    fn now(&self) -> Duration;
    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()>;
    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>>;
}

/// Shared between a running job and whoever watches it.
#[derive(Debug, Default)]
pub struct Progress {
    pub done: AtomicUsize,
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

pub struct Session<'a> {
    transport: &'a mut dyn Transport,
    pub(super) settings: Settings,
    progress: &'a Progress,
    pub(super) egress: Egress,
    pub(super) keys: Arc<Keys>,
    last_tid: u32,
    has_answered: bool,
    /// False once the local port has failed to say how it is.
    can_ask_egress: bool,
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
            has_answered: false,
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

    pub fn with_keys(self, keys: Arc<Keys>) -> Self {
        Self { keys, ..self }
    }

    pub(super) fn run(&mut self, job: &mut impl Job) -> io::Result<()> {
        let mut scheduler = Scheduler::new(job, self.settings, self.last_tid);
        loop {
            if self.progress.cancelled.load(Relaxed) {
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
        while let Some((request, timeout)) = scheduler.transmit(self.transport.now()) {
            if let Err(error) = self.transport.send(request, timeout) {
                // Once the device has worked, a refused write is one lost request, which its deadline handles.
                let is_one_loss = matches!(
                    error.kind(),
                    ErrorKind::InvalidInput | ErrorKind::OutOfMemory
                );
                if !self.has_answered || !is_one_loss {
                    return Err(error);
                }
            }
            self.sent += 1;
        }
        Ok(())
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
            if scheduler
                .wake_at()
                .is_none_or(|wake| self.transport.now() < wake)
            {
                break;
            }
            wait = Duration::ZERO;
        }
        Ok(())
    }

    fn pass_on(&mut self, received: Received, scheduler: &mut Scheduler<impl Job>) {
        match received {
            Received::Reply(reply) => {
                self.has_answered = true;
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
        match self.ask_egress(scheduler)? {
            Some(PortState::Active) => {}
            Some(state) if state.is_waiting() && !self.egress.needs_active => {}
            Some(_) => return Err(ErrorKind::NetworkDown.into()),
            None => self.can_ask_egress = false,
        }
        Ok(())
    }

    /// The adapter itself answers this, so it needs no link.
    fn ask_egress(&mut self, scheduler: &mut Scheduler<impl Job>) -> io::Result<Option<PortState>> {
        let key = self.keys.of(self.egress.guid);
        let mut request =
            Request::directed(&Route::default(), key, PORT_INFO, self.egress.number.into());
        let tid = scheduler.new_tid();
        request.mad.tid = tid.into();
        if self
            .transport
            .send(&request, self.settings.timeout)
            .is_err()
        {
            return Ok(None);
        }
        self.sent += 1;
        let deadline = self.transport.now() + self.settings.timeout;
        loop {
            let wait = deadline.saturating_sub(self.transport.now());
            match self.transport.receive(wait)? {
                Some(Received::Reply(reply)) if reply.tid.get() == tid => {
                    let is_sound = reply.answers(&request.mad) && reply.error_status() == 0;
                    return Ok(reply.view::<PortInfo>().state().filter(|_| is_sound));
                }
                Some(Received::TimedOut { tid: lost }) if lost == tid => return Ok(None),
                Some(other) => self.pass_on(other, scheduler),
                None if wait.is_zero() => return Ok(None),
                None => {}
            }
        }
    }
}
