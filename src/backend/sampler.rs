//! Decides which section to read when. It reads nothing itself, and has no clock.
//!
//! Its owner asks for parts, and then goes round this loop:
//! 1. start each reading that [`Sampler::start_next`] gives;
//! 2. wait for one to end, for at most [`Sampler::time_until_due`];
//! 3. report it with [`Sampler::finish`].

use crate::mad::Progress;
use crate::snapshot::{Part, Period, SectionId};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A reading that should be under way.
#[derive(Clone)]
pub(super) struct Job {
    pub part: Part,
    pub progress: Arc<Progress>,
    /// A timer started it, so nobody waits for it.
    is_timed: bool,
}

impl Job {
    pub fn is_cancelled(&self) -> bool {
        self.progress.cancelled.load(Relaxed)
    }
}

/// A section that was asked for, and has yet to come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pending {
    pub section: SectionId,
    /// How many nodes or ports have been read.
    pub done: usize,
}

#[derive(Default)]
struct Slot {
    asked: VecDeque<Part>,
    running: Option<Job>,
    due: Option<Instant>,
    is_watched: bool,
    /// Its last reading gave no data.
    came_empty: bool,
}

impl Slot {
    fn is_busy(&self) -> bool {
        self.running.is_some() || !self.asked.is_empty()
    }
}

pub(super) struct Sampler {
    slots: BTreeMap<SectionId, Slot>,
    /// Whether sections are read again at their periods.
    repeats: bool,
}

impl Sampler {
    pub fn new() -> Self {
        Self {
            slots: SectionId::all().map(|id| (id, Slot::default())).collect(),
            repeats: false,
        }
    }

    fn slot(&mut self, section: SectionId) -> &mut Slot {
        self.slots.entry(section).or_default()
    }

    /// A reading that is under way may be out of date already, so another follows it. Only a sweep
    /// or a reading of its counters is too costly for that, unless it has been cancelled.
    pub fn ask(&mut self, part: Part) {
        let sends_mads = part.section().declaration().sends_mads();
        let slot = self.slot(part.section());
        let will_do = sends_mads && slot.running.as_ref().is_some_and(|job| !job.is_cancelled());
        if !will_do && !slot.asked.contains(&part) {
            slot.asked.push_back(part);
        }
    }

    /// Asks for the usual reading of a section, once, at `time`.
    pub fn schedule(&mut self, section: SectionId, time: Instant) {
        self.slot(section).due = Some(time);
    }

    /// A section's timer runs from the start of its last reading.
    pub fn start_timers(&mut self) {
        self.repeats = true;
    }

    pub fn stop_timers(&mut self) {
        self.repeats = false;
        for slot in self.slots.values_mut() {
            slot.due = None;
        }
    }

    /// A section that is read only while it is watched is due as soon as it is.
    pub fn watch(&mut self, watched: Option<SectionId>, now: Instant) {
        for section in SectionId::all() {
            if let Period::WhileWatched(_) = section.declaration().period {
                self.slot(section).is_watched = watched == Some(section);
                self.slot(section).due = self.period(section).map(|_| now);
            }
        }
    }

    /// Stops whatever sends MADs, or is about to.
    pub fn cancel(&mut self) {
        for (section, slot) in &mut self.slots {
            if section.declaration().sends_mads() {
                slot.asked.clear();
                if let Some(job) = &slot.running {
                    job.progress.cancelled.store(true, Relaxed);
                }
            }
        }
    }

    pub fn start_next(&mut self, now: Instant) -> Option<Job> {
        let is_wanted =
            |slot: &Slot| !slot.asked.is_empty() || slot.due.is_some_and(|due| due <= now);
        let section =
            SectionId::all().find(|id| self.may_start(*id) && is_wanted(&self.slots[id]))?;
        let period = self.period(section);
        let slot = self.slot(section);
        let asked = slot.asked.pop_front();
        let job = Job {
            part: asked.unwrap_or(section.declaration().usual),
            progress: Arc::default(),
            is_timed: asked.is_none() && period.is_some(),
        };
        slot.due = period.map(|period| now + period);
        slot.running = Some(job.clone());
        Some(job)
    }

    /// A reading that outlasts its period is followed by a whole period of rest. Otherwise it would
    /// never end, and what needs it would never start.
    pub fn finish(&mut self, section: SectionId, gave_data: bool, now: Instant) {
        self.slot(section).running = None;
        self.slot(section).came_empty = !gave_data;
        let period = self.period(section);
        let slot = self.slot(section);
        if period.is_none() || slot.due.is_some_and(|due| due <= now) {
            slot.due = period.map(|period| now + period);
        }
    }

    /// None if only the end of a reading, or a request, can start another.
    pub fn time_until_due(&self, now: Instant) -> Option<Duration> {
        let startable = SectionId::all().filter(|id| self.may_start(*id));
        let earliest = startable.filter_map(|id| self.slots[&id].due).min()?;
        Some(earliest.saturating_duration_since(now))
    }

    /// Whether nothing is being read, and nothing will be.
    pub fn is_idle(&self) -> bool {
        self.slots
            .values()
            .all(|slot| !slot.is_busy() && slot.due.is_none())
    }

    pub fn pending(&self) -> Vec<Pending> {
        let mut pending = Vec::new();
        for (&section, slot) in &self.slots {
            match &slot.running {
                Some(job) if !job.is_timed => {
                    pending.push(Pending {
                        section,
                        done: job.progress.done.load(Relaxed),
                    });
                }
                _ if !slot.asked.is_empty() => pending.push(Pending { section, done: 0 }),
                _ => {}
            }
        }
        pending
    }

    fn may_start(&self, section: SectionId) -> bool {
        let needs = section.declaration().needs;
        self.slots[&section].running.is_none()
            && needs.iter().all(|need| !self.slots[need].is_busy())
    }

    /// None while the section is not read by a timer.
    fn period(&self, section: SectionId) -> Option<Duration> {
        let slot = &self.slots[&section];
        match section.declaration().period {
            _ if !self.repeats => None,
            Period::Every(period) => Some(period),
            Period::WhileWatched(period) if slot.is_watched && !slot.came_empty => Some(period),
            Period::WhileWatched(_) | Period::OnRequest => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use SectionId::{Activity, Congestion, Counters, Fabric, Host, Pci, Rdma};

    const SWEEP: Part = Part::sweep(None);

    /// A sampler on a clock that jumps.
    struct Bench {
        sampler: Sampler,
        now: Instant,
    }

    impl Bench {
        /// With every section read once, and the timers running.
        fn loaded() -> Self {
            let mut bench = Self {
                sampler: Sampler::new(),
                now: Instant::now(),
            };
            bench.sampler.start_timers();
            for part in Part::all_usual(None) {
                bench.sampler.ask(part);
            }
            assert_eq!(bench.read_all_that_is_due().len(), SectionId::all().count());
            bench
        }

        fn start(&mut self) -> Vec<SectionId> {
            let jobs = std::iter::from_fn(|| self.sampler.start_next(self.now));
            jobs.map(|job| job.part.section()).collect()
        }

        fn read_all_that_is_due(&mut self) -> Vec<SectionId> {
            let mut read = Vec::new();
            while let Some(job) = self.sampler.start_next(self.now) {
                self.sampler.finish(job.part.section(), true, self.now);
                read.push(job.part.section());
            }
            read
        }

        /// How often each of these sections is read in the next minute.
        fn readings_in_a_minute<const N: usize>(&mut self, sections: [SectionId; N]) -> [usize; N] {
            let end = self.now + Duration::from_secs(60);
            let mut read = Vec::new();
            while let Some(wait) = self.sampler.time_until_due(self.now)
                && self.now + wait <= end
            {
                self.now += wait;
                read.extend(self.read_all_that_is_due());
            }
            sections.map(|section| read.iter().filter(|each| **each == section).count())
        }
    }

    #[test]
    fn each_section_is_read_at_its_period_and_no_timer_sends_a_mad() {
        let sections = [Host, Pci, Rdma, Activity, Congestion, Fabric, Counters];
        assert_eq!(
            Bench::loaded().readings_in_a_minute(sections),
            [12, 12, 12, 60, 0, 0, 0]
        );
    }

    #[test]
    fn congestion_parameters_are_read_only_while_watched_and_readable() {
        let mut bench = Bench::loaded();
        bench.sampler.watch(Some(Congestion), bench.now);
        assert_eq!(bench.readings_in_a_minute([Congestion]), [7]);
        bench.sampler.watch(None, bench.now);
        assert_eq!(bench.readings_in_a_minute([Congestion]), [0]);

        bench.sampler.watch(Some(Congestion), bench.now);
        assert_eq!(bench.start(), [Congestion]);
        bench.sampler.finish(Congestion, false, bench.now);
        bench.sampler.watch(Some(Congestion), bench.now);
        assert_eq!(bench.readings_in_a_minute([Congestion]), [0]);
    }

    #[test]
    fn a_slow_reading_is_not_started_twice_and_holds_up_no_other() {
        let mut bench = Bench::loaded();
        bench.sampler.ask(Part::PCI);
        assert_eq!(bench.start(), [Pci]);
        assert_eq!(bench.readings_in_a_minute([Pci, Activity]), [0, 60]);
        bench.sampler.finish(Pci, true, bench.now);
        assert_eq!(bench.readings_in_a_minute([Pci]), [12]);
    }

    #[test]
    fn a_need_that_outlasts_its_period_does_not_starve_the_sweep() {
        let mut bench = Bench::loaded();
        bench.sampler.ask(Part::RDMA);
        bench.sampler.ask(SWEEP);
        assert_eq!(bench.start(), [Rdma]);
        bench.now += Duration::from_secs(6);
        bench.sampler.finish(Rdma, true, bench.now);
        assert_eq!(bench.start(), [Host, Pci, Activity, Fabric]);
    }

    #[test]
    fn stopped_timers_start_nothing() {
        let mut bench = Bench::loaded();
        bench.sampler.stop_timers();
        assert!(bench.sampler.is_idle());
    }

    #[test]
    fn a_section_waits_for_what_it_needs() {
        let mut bench = Bench::loaded();
        for part in [Part::Counters, SWEEP, Part::RDMA, Part::Host] {
            bench.sampler.ask(part);
        }
        assert_eq!(bench.start(), [Host, Rdma]);
        bench.sampler.finish(Rdma, true, bench.now);
        assert_eq!(bench.start(), [Fabric]);
        bench.sampler.finish(Fabric, true, bench.now);
        assert_eq!(bench.start(), [Counters]);
    }

    #[test]
    fn a_sweep_that_is_asked_for_during_a_cancel_follows_it() {
        let mut bench = Bench::loaded();
        bench.sampler.ask(SWEEP);
        let first = bench.sampler.start_next(bench.now).unwrap();
        bench.sampler.cancel();
        bench.sampler.ask(SWEEP);
        assert!(first.is_cancelled() && bench.start().is_empty());
        bench.sampler.finish(Fabric, false, bench.now);
        let second = bench.sampler.start_next(bench.now).unwrap();
        assert!(second.part == SWEEP && !second.is_cancelled());

        bench.sampler.ask(SWEEP);
        bench.sampler.finish(Fabric, true, bench.now);
        assert!(bench.start().is_empty(), "one that is under way will do");
    }

    #[test]
    fn a_timed_reading_keeps_nobody_waiting() {
        let mut bench = Bench::loaded();
        bench.now += Duration::from_secs(1);
        assert_eq!(bench.start(), [Activity]);
        assert!(bench.sampler.pending().is_empty());
        bench.sampler.ask(Part::Activity);
        assert_eq!(
            bench.sampler.pending(),
            [Pending {
                section: Activity,
                done: 0
            }]
        );
    }

    #[test]
    fn a_scheduled_reading_comes_once() {
        let mut bench = Bench {
            sampler: Sampler::new(),
            now: Instant::now(),
        };
        bench
            .sampler
            .schedule(Counters, bench.now + Duration::from_secs(10));
        assert!(bench.start().is_empty());
        assert_eq!(bench.readings_in_a_minute([Counters]), [1]);
        assert!(bench.sampler.is_idle());
    }
}
