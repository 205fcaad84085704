//! Keeps the explorer's data fresh. Sections are read, and changes made, on threads of their own.

use super::ssh::Disconnected;
use super::{Part, Source, files};
use crate::change::transaction::{Dispute, Transaction, Undo};
use crate::change::{ChangeKind, Machine, Plan, Refusal};
use crate::data::{Millis, now};
use crate::formats::dump;
use crate::mad::Progress;
use crate::model::{Model, Options};
use crate::report::Analysis;
use crate::snapshot::Snapshot;
use crate::snapshot::pci::Depth;
use anyhow::Result;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_secs(1);
const PROGRESS_TICK: Duration = Duration::from_millis(100);
/// In ticks. Each congestion parameter costs a firmware command, so they are read seldom, and only while on screen.
const LOCAL_PERIOD: u64 = 5;
const CONGESTION_PERIOD: u64 = 10;

pub enum Command {
    /// Reads the node again, and sweeps too if asked.
    Refresh {
        sweep: bool,
    },
    ReadCounters,
    /// Stops a sweep or a reading of counters.
    Cancel,
    WatchCongestion(bool),
    SetBaseline,
    Save {
        path: PathBuf,
        overwrite: bool,
    },
    Apply(Plan),
    PrepareUndo,
    Undo(Box<Undo>, Dispute),
}

pub enum Update {
    Data(Arc<Analysis>),
    State(State),
    Saved(PathBuf),
    Exists(PathBuf),
    /// What was changed, and when.
    Changed(Plan, Millis),
    Undone(Plan, Millis),
    UndoReady(Box<Undo>),
    Failed(String),
    /// There is nothing to show, and never will be.
    Fatal(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// What is being read, other than by the timer, and how far it has got.
    pub reading: Vec<(Part, usize)>,
    /// Why the data is no longer kept fresh.
    pub stale: Option<String>,
}

pub struct Setup {
    pub source: Source,
    pub options: Options,
    pub hops: Option<u8>,
    pub baseline: Option<PathBuf>,
}

enum Message {
    Command(Command),
    Fetched(Part, Box<Result<Snapshot>>),
    Baseline(Result<Arc<Model>>),
    Reconnected(Result<()>),
    /// A change has ended, well or badly.
    Wrote,
    Quit,
}

pub struct Worker {
    inbox: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub fn start(setup: Setup, publish: impl Fn(Update) + Send + Sync + 'static) -> Self {
        let (inbox, messages) = mpsc::channel();
        let Setup {
            source,
            options,
            hops,
            baseline,
        } = setup;
        if let Some(path) = baseline {
            let (inbox, options) = (inbox.clone(), options.clone());
            let load = move || {
                files::open(&path).map(|snapshot| Arc::new(Model::build(snapshot, &options, None)))
            };
            std::thread::spawn(move || inbox.send(Message::Baseline(load())));
        }
        let (bulk_reader, bulk_reads) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        std::thread::spawn(move || bulk_reads.into_iter().for_each(|read| read()));
        let coordinator = Coordinator {
            bulk_reader,
            source: Arc::new(source),
            current: Analysis::of(Snapshot::default(), &options),
            options,
            hops,
            publish: Arc::new(publish),
            inbox: inbox.clone(),
            kept: Kept::default(),
        };
        Self {
            inbox,
            thread: Some(std::thread::spawn(move || coordinator.run(&messages))),
        }
    }

    pub fn send(&self, command: Command) {
        let _ = self.inbox.send(Message::Command(command));
    }
}

/// Waits for saves and changes, and abandons reads.
impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.inbox.send(Message::Quit);
        self.thread.take().map(JoinHandle::join);
    }
}

struct Fetch {
    part: Part,
    progress: Arc<Progress>,
    is_timed: bool,
    /// Asked for again while it ran, so what it brings may be out of date.
    next: Option<Part>,
}

#[derive(Default)]
struct Kept {
    snapshot: Snapshot,
    is_dirty: bool,
    baseline: Option<Arc<Model>>,
    fetches: Vec<Fetch>,
    writers: Vec<JoinHandle<()>>,
    /// Saves that wait for the first reading of every section.
    saves: Vec<(PathBuf, bool)>,
    /// Freeing a large subnet takes longer than a frame, so the last owner of each must be this thread.
    retired: Vec<Arc<Analysis>>,
    watching_congestion: bool,
    has_loaded: bool,
    stale: Option<String>,
    published: Option<State>,
}

struct Coordinator {
    source: Arc<Source>,
    options: Options,
    hops: Option<u8>,
    publish: Arc<dyn Fn(Update) + Send + Sync>,
    inbox: Sender<Message>,
    /// Subnets and files are read on one lasting thread, whose heap is reused. A new thread each time would leave
    /// a large one behind each time.
    bulk_reader: Sender<Box<dyn FnOnce() + Send>>,
    current: Arc<Analysis>,
    kept: Kept,
}

impl Coordinator {
    fn run(mut self, messages: &Receiver<Message>) {
        self.refresh(true);
        let (mut next_tick, mut ticks) = (Instant::now() + TICK, 0);
        loop {
            self.publish_news();
            let has_progress = self
                .kept
                .fetches
                .iter()
                .any(|fetch| fetch.part.progress_noun().is_some());
            let wait = next_tick
                .saturating_duration_since(Instant::now())
                .min(if has_progress { PROGRESS_TICK } else { TICK });
            match messages.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => {
                    for message in first.into_iter().chain(messages.try_iter()) {
                        if !self.handle(message) {
                            return self.finish();
                        }
                    }
                }
            }
            if Instant::now() >= next_tick {
                (next_tick, ticks) = (Instant::now() + TICK, ticks + 1);
                self.on_tick(ticks);
            }
        }
    }

    fn finish(mut self) {
        self.cancel();
        self.start_saves();
        self.kept
            .writers
            .drain(..)
            .for_each(|writer| drop(writer.join()));
        // The process is about to end, and need not wait while a large subnet is freed.
        std::thread::spawn(move || drop(self));
    }

    fn on_tick(&mut self, ticks: u64) {
        let is_watching = self.kept.watching_congestion;
        let local = ticks.is_multiple_of(LOCAL_PERIOD);
        let timed = [
            (Part::Host, local),
            (Part::PCI, local),
            (Part::RDMA, local),
            (Part::Activity, is_watching),
            (
                Part::Congestion,
                is_watching && ticks.is_multiple_of(CONGESTION_PERIOD),
            ),
        ];
        for (part, is_due) in timed {
            // Under lockdown the kernel logs every attempt.
            let is_closed =
                part == Part::Congestion && !self.kept.snapshot.congestion.coverage.has_data();
            if is_due && !is_closed && self.source.is_live() && self.kept.stale.is_none() {
                self.fetch(part, true);
            }
        }
    }

    fn refresh(&mut self, sweep: bool) {
        if !self.source.is_live() {
            return self.fetch(Part::Host, false);
        }
        let pci = Part::Pci {
            depth: Depth::Whole,
            wait_for_vpd: false,
            afresh: true,
        };
        let sweep = sweep.then_some(Part::Fabric { hops: self.hops });
        for part in [
            Part::Host,
            pci,
            Part::ALL_RDMA,
            Part::Congestion,
            Part::Activity,
            Part::PCI,
        ]
        .into_iter()
        .chain(sweep)
        {
            self.fetch(part, false);
        }
    }

    fn fetch(&mut self, part: Part, is_timed: bool) {
        if let Some(running) = self
            .kept
            .fetches
            .iter_mut()
            .find(|fetch| fetch.part.is_like(part))
        {
            if !is_timed && part.progress_noun().is_none() {
                running.next.get_or_insert(part);
            }
            return;
        }
        let (source, inbox, progress) = (
            self.source.clone(),
            self.inbox.clone(),
            Arc::<Progress>::default(),
        );
        self.kept.fetches.push(Fetch {
            part,
            progress: progress.clone(),
            is_timed,
            next: None,
        });
        let work =
            move || drop(inbox.send(Message::Fetched(part, source.fetch(part, &progress).into())));
        match part.progress_noun().is_some() || !self.source.is_live() {
            true => drop(self.bulk_reader.send(Box::new(work))),
            false => drop(std::thread::spawn(work)),
        }
    }

    fn cancel(&self) {
        self.kept.fetches.iter().for_each(|fetch| {
            fetch
                .progress
                .cancelled
                .store(fetch.part.progress_noun().is_some(), Relaxed)
        });
    }

    /// False to quit.
    fn handle(&mut self, message: Message) -> bool {
        match message {
            Message::Quit => return false,
            Message::Command(command) => self.obey(command),
            Message::Fetched(part, outcome) => self.on_fetched(part, *outcome),
            Message::Baseline(Ok(model)) => {
                (self.kept.baseline, self.kept.is_dirty) = (Some(model), true)
            }
            Message::Baseline(Err(error)) => (self.publish)(Update::Fatal(format!("{error:#}"))),
            Message::Reconnected(Ok(())) => {
                self.kept.stale = None;
                self.refresh(true);
            }
            Message::Reconnected(Err(error)) => {
                (self.publish)(Update::Failed(format!("{error:#}")))
            }
            Message::Wrote => self.fetch(Part::Congestion, false),
        }
        true
    }

    fn on_fetched(&mut self, part: Part, outcome: Result<Snapshot>) {
        let Some(index) = self
            .kept
            .fetches
            .iter()
            .position(|fetch| fetch.part.is_like(part))
        else {
            return;
        };
        let fetch = self.kept.fetches.remove(index);
        match outcome {
            Ok(snapshot) if self.source.is_live() => self.kept.snapshot.update(snapshot),
            Ok(snapshot) => self.kept.snapshot = snapshot,
            Err(_) if fetch.progress.cancelled.load(Relaxed) => return,
            Err(error) if error.is::<Disconnected>() => {
                return self.kept.stale = Some(error.to_string());
            }
            Err(error) if !self.kept.has_loaded => {
                return (self.publish)(Update::Fatal(format!("{error:#}")));
            }
            Err(error) => return (self.publish)(Update::Failed(format!("{error:#}"))),
        }
        self.kept.is_dirty = true;
        fetch
            .next
            .into_iter()
            .for_each(|part| self.fetch(part, false));
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Refresh { .. } if self.kept.stale.is_some() => {
                let (source, inbox) = (self.source.clone(), self.inbox.clone());
                std::thread::spawn(move || {
                    inbox.send(Message::Reconnected(
                        if let Source::Remote(remote) = &*source {
                            remote.reconnect()
                        } else {
                            Ok(())
                        },
                    ))
                });
            }
            Command::Refresh { sweep } => self.refresh(sweep),
            Command::ReadCounters => self.fetch(Part::Counters, false),
            Command::Cancel => self.cancel(),
            Command::WatchCongestion(is_watching) => {
                self.kept.watching_congestion = is_watching;
                self.on_tick(0);
            }
            Command::SetBaseline => {
                (self.kept.baseline, self.kept.is_dirty) = (Some(self.current.model.clone()), true)
            }
            Command::Save { path, overwrite } => self.kept.saves.push((path, overwrite)),
            Command::Apply(plan) => self.change(move |machine| {
                Transaction::begin(machine)?
                    .apply(&plan)
                    .map(|()| Update::Changed(plan, now()))
            }),
            Command::PrepareUndo => self.change(|machine| {
                Undo::newest(machine, ChangeKind::Congestion)
                    .map(|undo| Update::UndoReady(undo.into()))
            }),
            Command::Undo(undo, dispute) => self.change(move |machine| {
                Transaction::begin(machine)?.undo(&undo, dispute)?;
                Ok(Update::Undone(
                    Plan {
                        steps: undo.steps(dispute)?,
                        ..undo.plan
                    },
                    now(),
                ))
            }),
        }
    }

    fn change(
        &mut self,
        work: impl FnOnce(&dyn Machine) -> Result<Update, Refusal> + Send + 'static,
    ) {
        let (source, publish, inbox) = (
            self.source.clone(),
            self.publish.clone(),
            self.inbox.clone(),
        );
        self.kept.writers.push(std::thread::spawn(move || {
            let outcome = source
                .machine()
                .map_err(String::from)
                .and_then(|machine| work(machine).map_err(|refusal| refusal.to_string()));
            publish(outcome.unwrap_or_else(Update::Failed));
            let _ = inbox.send(Message::Wrote);
        }));
    }

    fn start_saves(&mut self) {
        for (path, overwrite) in self.kept.saves.drain(..) {
            let (snapshot, publish) = (self.kept.snapshot.clone(), self.publish.clone());
            self.kept.writers.push(std::thread::spawn(move || {
                publish(
                    match super::save(&path, overwrite, |out| dump::write(&snapshot, out)) {
                        Ok(()) => Update::Saved(path),
                        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                            Update::Exists(path)
                        }
                        Err(error) => {
                            Update::Failed(format!("cannot save {}: {error}", path.display()))
                        }
                    },
                );
            }));
        }
    }

    fn publish_news(&mut self) {
        if std::mem::take(&mut self.kept.is_dirty) {
            let analysis = Arc::new(Analysis::new(
                self.kept.snapshot.clone(),
                &self.options,
                self.kept.baseline.as_ref(),
                Some(&self.current),
            ));
            self.kept
                .retired
                .push(std::mem::replace(&mut self.current, analysis.clone()));
            (self.publish)(Update::Data(analysis));
        }
        self.kept
            .retired
            .retain(|analysis| Arc::strong_count(analysis) > 1);
        self.kept.writers.retain(|writer| !writer.is_finished());
        let asked_for = self.kept.fetches.iter().filter(|fetch| !fetch.is_timed);
        let state = State {
            reading: asked_for
                .map(|fetch| (fetch.part, fetch.progress.done.load(Relaxed)))
                .collect(),
            stale: self.kept.stale.clone(),
        };
        self.kept.has_loaded |= state.reading.is_empty();
        if self.kept.has_loaded {
            self.start_saves();
        }
        if self.kept.published.replace(state.clone()).as_ref() != Some(&state) {
            (self.publish)(Update::State(state));
        }
    }
}
