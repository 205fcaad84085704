//! Saves and changes. Each runs on a thread of its own, and is waited for at the end.

use super::coordinator::Message;
use super::{Publish, Update};
use crate::backend::{IfExists, Source, save};
use crate::change::transaction::{Dispute, Transaction, Undo};
use crate::change::{ChangeKind, Machine, Plan, Refusal};
use crate::data::now;
use crate::formats::dump;
use crate::snapshot::Snapshot;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

pub(super) struct SaveRequest {
    pub path: PathBuf,
    pub if_exists: IfExists,
}

impl SaveRequest {
    fn carry_out(self, snapshot: &Snapshot) -> Update {
        match save(&self.path, self.if_exists, |out| dump::write(snapshot, out)) {
            Ok(()) => Update::Saved(self.path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Update::Exists(self.path),
            Err(error) => Update::Failed(format!("cannot save {}: {error}", self.path.display())),
        }
    }
}

pub(super) struct Writers {
    source: Arc<Source>,
    publish: Publish,
    inbox: Sender<Message>,
    threads: Vec<JoinHandle<()>>,
}

impl Writers {
    pub fn new(source: Arc<Source>, publish: Publish, inbox: Sender<Message>) -> Self {
        Self {
            source,
            publish,
            inbox,
            threads: Vec::new(),
        }
    }

    pub fn save(&mut self, request: SaveRequest, snapshot: Snapshot) {
        let publish = self.publish.clone();
        self.spawn(move || publish(request.carry_out(&snapshot)));
    }

    pub fn apply(&mut self, plan: Plan) {
        self.on_machine(move |machine| {
            Transaction::begin(machine)?.apply(&plan)?;
            Ok(Update::Changed(plan, now()))
        });
    }

    pub fn prepare_undo(&mut self) {
        self.on_machine(|machine| {
            let undo = Undo::newest(machine, ChangeKind::Congestion)?;
            Ok(Update::UndoReady(Box::new(undo)))
        });
    }

    pub fn undo(&mut self, undo: Box<Undo>, dispute: Dispute) {
        self.on_machine(move |machine| {
            Transaction::begin(machine)?.undo(&undo, dispute)?;
            let steps = undo.steps(dispute)?;
            Ok(Update::Undone(Plan { steps, ..undo.plan }, now()))
        });
    }

    pub fn wait_for_all(&mut self) {
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }

    fn on_machine(
        &mut self,
        work: impl FnOnce(&dyn Machine) -> Result<Update, Refusal> + Send + 'static,
    ) {
        let source = self.source.clone();
        let publish = self.publish.clone();
        let inbox = self.inbox.clone();
        self.spawn(move || {
            publish(match source.machine().map(work) {
                Ok(Ok(update)) => update,
                Ok(Err(refusal)) => Update::Failed(refusal.to_string()),
                Err(reason) => Update::Failed(reason.into()),
            });
            let _ = inbox.send(Message::ChangeEnded);
        });
    }

    fn spawn(&mut self, work: impl FnOnce() + Send + 'static) {
        self.threads.retain(|thread| !thread.is_finished());
        self.threads.push(std::thread::spawn(work));
    }
}
