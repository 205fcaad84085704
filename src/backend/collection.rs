//! Runs the sampler for a command, which waits until everything has been read.

use super::sampler::{Pending, Sampler};
use super::{Source, files};
use crate::model::Timeline;
use crate::snapshot::{Part, SectionId, Snapshot};
use anyhow::{Result, bail};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);

/// What a command wants read.
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    pub parts: &'a [Part],
    /// If set, the sections that hold counters are read a second time, this much later.
    pub interval: Option<Duration>,
}

impl Source {
    /// Reads the parts side by side, each after those that it needs.
    pub fn collect(&self, parts: &[Part]) -> Result<Snapshot> {
        self.collect_with(
            Collection {
                parts,
                interval: None,
            },
            |_| (),
        )
    }

    /// `on_progress` is called several times a second.
    pub(crate) fn collect_with(
        &self,
        collection: Collection,
        mut on_progress: impl FnMut(&[Pending]),
    ) -> Result<Snapshot> {
        if let Self::Files(paths) = self {
            if collection.interval.is_some() {
                bail!(
                    "--interval needs a live source. To see what rose between two dumps, use \
                     rdmascope diff"
                );
            }
            return Ok(only(collection.parts, files::open_all(paths)?));
        }
        let mut sampler = Sampler::new();
        let mut timeline = Timeline::default();
        for part in collection.parts {
            sampler.ask(*part);
        }
        self.run_until_idle(&mut sampler, &mut timeline, &mut on_progress)?;
        if let Some(interval) = collection.interval {
            let later = Instant::now() + interval;
            for section in collection.parts.iter().map(|part| part.section()) {
                if section.declaration().has_counters {
                    sampler.schedule(section, later);
                }
            }
            self.run_until_idle(&mut sampler, &mut timeline, &mut on_progress)?;
        }
        Ok(timeline.latest().snapshot.clone())
    }

    fn run_until_idle(
        &self,
        sampler: &mut Sampler,
        timeline: &mut Timeline,
        on_progress: &mut impl FnMut(&[Pending]),
    ) -> Result<()> {
        let (sender, readings) = mpsc::channel();
        std::thread::scope(|scope| {
            while !sampler.is_idle() {
                while let Some(job) = sampler.start_next(Instant::now()) {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        // A panic is handed on too, or nothing would end the wait.
                        let fetch =
                            std::panic::AssertUnwindSafe(|| self.fetch(job.part, &job.progress));
                        let _ = sender.send((job.part.section(), std::panic::catch_unwind(fetch)));
                    });
                }
                let until_due = sampler.time_until_due(Instant::now());
                let wait = until_due.unwrap_or(PROGRESS_PERIOD).min(PROGRESS_PERIOD);
                let Ok((section, outcome)) = readings.recv_timeout(wait) else {
                    on_progress(&sampler.pending());
                    continue;
                };
                let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                let reading = outcome.inspect_err(|_| sampler.cancel())?;
                sampler.finish(section, reading.has_data(), Instant::now());
                timeline.add(reading);
            }
            Ok(())
        })
    }
}

/// Drops the sections that were not asked for, so that a file gives what the live node would have.
fn only(parts: &[Part], mut whole: Snapshot) -> Snapshot {
    for section in SectionId::all() {
        if parts.iter().all(|part| part.section() != section) {
            whole.remove(section);
        }
    }
    whole
}
