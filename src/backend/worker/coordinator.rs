//! The worker's loop. It hands out the work, and publishes an analysis after each reading.

use super::feed::Feed;
use super::writers::{SaveRequest, Writers};
use super::{Command, Publish, Setup, State, Update};
use crate::backend::sampler::Job;
use crate::backend::ssh::Disconnected;
use crate::backend::{Source, policy};
use crate::data::accepted::today;
use crate::model::Options;
use crate::report::{Analysis, Baseline, Policy};
use crate::snapshot::{Part, Snapshot};
use anyhow::Result;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
/// Analyses that the explorer has let go of are freed this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) enum Message {
    Command(Command),
    Fetched(Job, Box<Result<Snapshot>>),
    BaselinesRead(Result<Vec<Baseline>>),
    Reconnected(Result<()>),
    /// Well or badly.
    ChangeEnded,
    Quit,
}

pub(super) struct Coordinator {
    source: Arc<Source>,
    options: Options,
    publish: Publish,
    inbox: Sender<Message>,
    feed: Feed,
    writers: Writers,
    policy: Arc<Policy>,
    analysis: Arc<Analysis>,
    is_analysis_outdated: bool,
    /// Freeing a large subnet takes longer than a frame, so the last owner of each must be this
    /// thread.
    retired: Vec<Arc<Analysis>>,
    /// Whether the first reading of every section has ended.
    has_loaded: bool,
    /// They wait until it has.
    waiting_saves: Vec<SaveRequest>,
    /// Why the connection is down, if it is.
    stale: Option<String>,
    published_state: Option<State>,
}

impl Coordinator {
    pub fn new(setup: Setup, publish: Publish, inbox: Sender<Message>) -> Self {
        let source = Arc::new(setup.source);
        let coordinator = Self {
            feed: Feed::new(source.clone(), setup.hops, inbox.clone()),
            writers: Writers::new(source.clone(), publish.clone(), inbox.clone()),
            analysis: Analysis::of(Snapshot::default(), &setup.options),
            options: setup.options,
            source,
            publish,
            inbox,
            policy: Arc::new(Policy {
                accepted: setup.accepted,
                ..Policy::default()
            }),
            is_analysis_outdated: false,
            retired: Vec::new(),
            has_loaded: false,
            waiting_saves: Vec::new(),
            stale: None,
            published_state: None,
        };
        if !setup.baselines.is_empty() {
            coordinator.start_reading_baselines(setup.baselines);
        }
        coordinator
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        self.feed.refresh(true);
        loop {
            self.feed.start_due_readings(Instant::now());
            self.publish_analysis();
            self.publish_state();
            let first = messages.recv_timeout(self.time_to_wait()).ok();
            for message in first.into_iter().chain(messages.try_iter()) {
                match message {
                    Message::Command(command) => self.obey(command),
                    Message::Fetched(job, outcome) => self.on_fetched(&job, *outcome),
                    Message::BaselinesRead(Ok(baselines)) => {
                        self.edit_policy().baselines = baselines
                    }
                    Message::BaselinesRead(Err(error)) => {
                        (self.publish)(Update::Fatal(format!("{error:#}")));
                    }
                    Message::Reconnected(outcome) => self.on_reconnected(outcome),
                    Message::ChangeEnded => self.feed.sampler.ask(Part::Congestion),
                    Message::Quit => return self.quit(),
                }
            }
        }
    }

    fn time_to_wait(&self) -> Duration {
        let sampler = &self.feed.sampler;
        let has_progress = sampler
            .pending()
            .iter()
            .any(|each| each.section.declaration().sends_mads());
        let longest = if has_progress {
            PROGRESS_PERIOD
        } else {
            LONGEST_WAIT
        };
        sampler
            .time_until_due(Instant::now())
            .unwrap_or(longest)
            .min(longest)
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Refresh { .. } if self.stale.is_some() => self.start_reconnecting(),
            Command::Refresh { sweep } => self.feed.refresh(sweep),
            Command::ReadCounters => self.feed.sampler.ask(Part::Counters),
            Command::Cancel => self.feed.sampler.cancel(),
            Command::Watch(section) => self.feed.sampler.watch(section, Instant::now()),
            Command::SetBaseline => {
                self.edit_policy().marked = Some(Baseline::of("", self.analysis.model.clone()));
            }
            Command::Save { path, if_exists } => {
                self.waiting_saves.push(SaveRequest { path, if_exists });
            }
            Command::Apply(plan) => self.writers.apply(plan),
            Command::PrepareUndo => self.writers.prepare_undo(),
            Command::Undo(undo, dispute) => self.writers.undo(undo, dispute),
        }
    }

    fn on_fetched(&mut self, job: &Job, outcome: Result<Snapshot>) {
        match self.feed.take_in(job, outcome) {
            Ok(()) => self.is_analysis_outdated = true,
            Err(error) if error.is::<Disconnected>() => {
                self.stale = Some(error.to_string());
                self.feed.sampler.stop_timers();
            }
            Err(error) if self.has_loaded => (self.publish)(Update::Failed(format!("{error:#}"))),
            Err(error) => (self.publish)(Update::Fatal(format!("{error:#}"))),
        }
    }

    fn start_reading_baselines(&self, paths: Vec<PathBuf>) {
        let inbox = self.inbox.clone();
        let options = self.options.clone();
        std::thread::spawn(move || {
            inbox.send(Message::BaselinesRead(policy::open_baselines(
                &paths, &options,
            )))
        });
    }

    /// It is a new one, by which the next analysis knows to reuse nothing.
    fn edit_policy(&mut self) -> &mut Policy {
        self.is_analysis_outdated = true;
        self.policy = Arc::new(Policy::clone(&self.policy));
        Arc::make_mut(&mut self.policy)
    }

    fn start_reconnecting(&self) {
        let source = self.source.clone();
        let inbox = self.inbox.clone();
        std::thread::spawn(move || {
            if let Source::Remote(remote) = &*source {
                let _ = inbox.send(Message::Reconnected(remote.reconnect()));
            }
        });
    }

    fn on_reconnected(&mut self, outcome: Result<()>) {
        match outcome {
            Ok(()) => {
                self.stale = None;
                self.feed.refresh(true);
            }
            Err(error) => (self.publish)(Update::Failed(format!("{error:#}"))),
        }
    }

    fn publish_analysis(&mut self) {
        let accepted = &self.policy.accepted;
        if !accepted.entries.is_empty() && accepted.today != today() {
            self.edit_policy().accepted.today = today();
        }
        if std::mem::take(&mut self.is_analysis_outdated) {
            let window = self.feed.timeline.latest().clone();
            let analysis = Analysis::new(window, &self.options, &self.policy, Some(&self.analysis));
            // Worked out now, so that no key waits for them.
            analysis.model.graph.hosts();
            self.retired
                .push(std::mem::replace(&mut self.analysis, Arc::new(analysis)));
            (self.publish)(Update::Data(self.analysis.clone()));
        }
        self.retired
            .retain(|analysis| Arc::strong_count(analysis) > 1);
    }

    fn publish_state(&mut self) {
        let state = State {
            reading: self.feed.sampler.pending(),
            stale: self.stale.clone(),
        };
        self.has_loaded |= state.reading.is_empty();
        if self.has_loaded {
            self.start_saves();
        }
        if self.published_state.as_ref() != Some(&state) {
            self.published_state = Some(state.clone());
            (self.publish)(Update::State(state));
        }
    }

    fn start_saves(&mut self) {
        for request in self.waiting_saves.drain(..) {
            self.writers
                .save(request, self.feed.timeline.latest().snapshot.clone());
        }
    }

    fn quit(mut self) {
        self.feed.sampler.cancel();
        self.start_saves();
        self.writers.wait_for_all();
        // The process is about to end, and need not wait while a large subnet is freed.
        std::thread::spawn(move || drop(self));
    }
}
