//! The thread behind the explorer: what it can be told, and what it tells.

mod coordinator;
mod feed;
mod writers;

use super::{IfExists, Pending, Source};
use crate::change::Plan;
use crate::change::transaction::{Dispute, Undo};
use crate::data::Millis;
use crate::data::accepted::Accepted;
use crate::model::Options;
use crate::report::Analysis;
use crate::snapshot::SectionId;
use coordinator::{Coordinator, Message};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

/// From the explorer to its worker.
pub enum Command {
    /// Reads the node again, and sweeps too if asked.
    Refresh {
        sweep: bool,
    },
    ReadCounters,
    /// Stops a sweep or a reading of counters.
    Cancel,
    /// Says which section is on screen, for those that are too costly to read unseen.
    Watch(Option<SectionId>),
    SetBaseline,
    Save {
        path: PathBuf,
        if_exists: IfExists,
    },
    Apply(Plan),
    PrepareUndo,
    Undo(Box<Undo>, Dispute),
}

/// From the worker to the explorer.
pub enum Update {
    Data(Arc<Analysis>),
    State(State),
    Saved(PathBuf),
    /// A save did not overwrite this.
    Exists(PathBuf),
    /// What was changed, and when.
    Changed(Plan, Millis),
    Undone(Plan, Millis),
    UndoReady(Box<Undo>),
    Failed(String),
    /// There is nothing to show, and never will be.
    Fatal(String),
}

/// What the worker is busy with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// What is being read, other than by a timer.
    pub reading: Vec<Pending>,
    /// Why the data is no longer kept fresh.
    pub stale: Option<String>,
}

/// What the command line decides.
pub struct Setup {
    pub source: Source,
    pub options: Options,
    pub hops: Option<u8>,
    pub baselines: Vec<PathBuf>,
    pub accepted: Accepted,
}

type Publish = Arc<dyn Fn(Update) + Send + Sync>;

/// Dropping it waits for saves and changes, and abandons reads.
pub struct Worker {
    inbox: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    /// `publish` is called from other threads.
    pub fn start(setup: Setup, publish: impl Fn(Update) + Send + Sync + 'static) -> Self {
        let (inbox, messages) = mpsc::channel();
        let coordinator = Coordinator::new(setup, Arc::new(publish), inbox.clone());
        let thread = std::thread::spawn(move || coordinator.run(&messages));
        Self {
            inbox,
            thread: Some(thread),
        }
    }

    pub fn send(&self, command: Command) {
        let _ = self.inbox.send(Message::Command(command));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.inbox.send(Message::Quit);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
