//! Runs the sampler for the explorer, with each reading on another thread.

use super::coordinator::Message;
use crate::backend::Source;
use crate::backend::sampler::{Job, Sampler};
use crate::model::Timeline;
use crate::snapshot::{Part, SectionId, Snapshot, pci};
use anyhow::Result;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

type Task = Box<dyn FnOnce() + Send>;

pub(super) struct Feed {
    pub sampler: Sampler,
    pub timeline: Timeline,
    source: Arc<Source>,
    hops: Option<u8>,
    inbox: Sender<Message>,
    /// Subnets and files are read on one lasting thread, whose heap is reused. A new thread each
    /// time would leave a large one behind each time.
    bulk_reader: Sender<Task>,
}

impl Feed {
    pub fn new(source: Arc<Source>, hops: Option<u8>, inbox: Sender<Message>) -> Self {
        let (bulk_reader, tasks) = mpsc::channel::<Task>();
        std::thread::spawn(move || {
            for task in tasks {
                task();
            }
        });
        Self {
            sampler: Sampler::new(),
            timeline: Timeline::default(),
            source,
            hops,
            inbox,
            bulk_reader,
        }
    }

    /// Reads the node afresh, and from then on at each section's period.
    pub fn refresh(&mut self, sweep: bool) {
        if !self.source.is_live() {
            // Any part of a file brings all of it.
            self.sampler.ask(Part::Host);
            return;
        }
        self.sampler.start_timers();
        for section in SectionId::all() {
            if section == SectionId::Pci {
                self.sampler.ask(pci::WITHOUT_WAITING);
                self.sampler.ask(Part::PCI);
            } else if !section.declaration().sends_mads() {
                self.sampler.ask(section.declaration().thorough);
            }
        }
        if sweep {
            self.sampler.ask(Part::sweep(self.hops));
        }
    }

    pub fn start_due_readings(&mut self, now: Instant) {
        while let Some(job) = self.sampler.start_next(now) {
            let is_bulky = job.part.section().declaration().sends_mads() || !self.source.is_live();
            let source = self.source.clone();
            let inbox = self.inbox.clone();
            let read = move || {
                let outcome = source.fetch(job.part, &job.progress);
                let _ = inbox.send(Message::Fetched(job, Box::new(outcome)));
            };
            if is_bulky {
                let _ = self.bulk_reader.send(Box::new(read));
            } else {
                std::thread::spawn(read);
            }
        }
    }

    /// Adds a reading to the timeline. One that was cancelled is no failure.
    pub fn take_in(&mut self, job: &Job, outcome: Result<Snapshot>) -> Result<()> {
        let gave_data = outcome.as_ref().is_ok_and(Snapshot::has_data);
        self.sampler
            .finish(job.part.section(), gave_data, Instant::now());
        match outcome {
            Ok(reading) if self.source.is_live() => self.timeline.add(reading),
            Ok(reading) => self.timeline.add_whole(reading),
            Err(_) if job.is_cancelled() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
