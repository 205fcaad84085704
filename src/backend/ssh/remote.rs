//! Another host, through the user's own ssh.

use super::connection::{Connection, Disconnected, PATIENCE};
use super::launch::{Prompts, Ssh};
use super::protocol::{Answer, Ask, Request};
use crate::data::fabric::PortRef;
use crate::formats::dump;
use crate::mad::Progress;
use crate::mad::route::Trace;
use crate::snapshot::{Part, Snapshot};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);

/// A connection to `serve` on another host.
pub struct Remote {
    ssh: Ssh,
    connection: Mutex<Arc<Connection>>,
    next_id: AtomicU64,
}

impl Remote {
    pub fn connect(ssh: Ssh) -> Result<Self> {
        Ok(Self {
            connection: Mutex::new(ssh.connect(Prompts::Allowed)?.into()),
            ssh,
            next_id: AtomicU64::new(1),
        })
    }

    pub fn host(&self) -> &str {
        &self.ssh.host
    }

    /// The explorer owns the terminal by now, so ssh may not ask for a password.
    pub(crate) fn reconnect(&self) -> Result<()> {
        let connection = self.ssh.connect(Prompts::Forbidden)?;
        *self.connection.lock() = connection.into();
        Ok(())
    }

    fn ask(&self, ask: Ask, progress: &Progress) -> Result<Answer> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let connection = self.connection.lock().clone();
        log::debug!("asking {} for {ask:?}", self.ssh.host);
        let answers = connection.ask(&Request { id, ask })?;
        let outcome = self.await_answer(&connection, &answers, progress);
        if outcome.is_err() && progress.cancelled.load(Relaxed) {
            let _ = connection.send(&Request {
                id,
                ask: Ask::Cancel,
            });
        }
        connection.forget(id);
        outcome
    }

    fn await_answer(
        &self,
        connection: &Connection,
        answers: &Receiver<Answer>,
        progress: &Progress,
    ) -> Result<Answer> {
        let host = &self.ssh.host;
        let mut bytes_seen = connection.bytes_received();
        // Counted in polls and not by the clock, so that time spent suspended is not taken for
        // silence.
        let mut silence = Duration::ZERO;
        loop {
            match answers.recv_timeout(POLL) {
                Ok(Answer::Progress(done)) => progress.done.store(done, Relaxed),
                Ok(Answer::Error(error)) => bail!("{host}: {error}"),
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => bail!(connection.why_ended()),
                Err(RecvTimeoutError::Timeout) => silence += POLL,
            }
            if progress.cancelled.load(Relaxed) {
                bail!("cancelled");
            }
            if connection.bytes_received() != bytes_seen {
                bytes_seen = connection.bytes_received();
                silence = Duration::ZERO;
            } else if silence >= PATIENCE {
                connection.close(Disconnected::Silent(host.clone()));
                bail!(connection.why_ended());
            }
        }
    }

    pub(in crate::backend) fn fetch(&self, part: Part, progress: &Progress) -> Result<Snapshot> {
        let Answer::Snapshot(snapshot) = self.ask(Ask::Fetch(part), progress)? else {
            bail!("{} gave an answer of the wrong kind", self.ssh.host)
        };
        Ok(dump::checked(*snapshot)?)
    }

    pub(in crate::backend) fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        let Answer::Trace(trace) = self.ask(Ask::Trace(from, to), &Progress::default())? else {
            bail!("{} gave an answer of the wrong kind", self.ssh.host)
        };
        Ok(trace)
    }
}
