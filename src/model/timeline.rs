//! What was read over time.
//!
//! Each reading becomes a [`Frame`]. A [`Window`] is what the frames up to one moment come to, and
//! all that is shown of that moment is a pure function of it.

use super::Departures;
use crate::data::Millis;
use crate::snapshot::{SectionId, Snapshot};
use std::collections::VecDeque;
use std::sync::Arc;

/// About a minute of a live node.
const MOST_FRAMES: usize = 96;

/// One reading.
struct Frame {
    time: Option<Millis>,
    /// The sections that differ from their last reading.
    changed: Snapshot,
    /// The sections that were read, and found as before.
    confirmed: Vec<Confirmation>,
    /// As when a file is read again: nothing is carried over, and what it lacks is absent.
    starts_over: bool,
}

struct Confirmation {
    section: SectionId,
    time: Option<Millis>,
}

/// One moment, with as much of its past as judging it needs.
#[derive(Clone, Default)]
pub struct Window {
    /// Its sections of counters hold their recent samples.
    pub snapshot: Snapshot,
    pub departures: Arc<Departures>,
}

impl From<Snapshot> for Window {
    fn from(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            departures: Arc::default(),
        }
    }
}

impl Window {
    fn advance(&mut self, frame: &Frame) {
        let mut next = if frame.starts_over {
            Snapshot::default()
        } else {
            self.snapshot.clone()
        };
        next.update(frame.changed.clone());
        for confirmation in &frame.confirmed {
            next.copy_section(confirmation.section, &self.snapshot);
            next.set_time(confirmation.section, confirmation.time);
        }
        Departures::follow(&mut self.departures, &self.snapshot, &next);
        self.snapshot = next;
    }
}

/// The recent frames, and what they come to.
#[derive(Default)]
pub struct Timeline {
    /// What the frames that are no longer held came to.
    start: Window,
    /// Oldest first.
    frames: VecDeque<Frame>,
    latest: Window,
}

impl Timeline {
    /// Adds a reading of some sections.
    pub fn add(&mut self, reading: Snapshot) {
        let mut outcome = self.latest.snapshot.clone();
        outcome.update(reading.clone());
        let frame = self.frame_of(reading, &outcome);
        self.push(frame);
    }

    /// Adds a reading of all that the source holds.
    pub(crate) fn add_whole(&mut self, reading: Snapshot) {
        let frame = self.frame_of(reading.clone(), &reading);
        self.push(Frame {
            starts_over: true,
            ..frame
        });
    }

    pub fn latest(&self) -> &Window {
        &self.latest
    }

    /// As things stood at `time`, or at the earliest moment that is still held.
    pub fn at(&self, time: Millis) -> Window {
        let mut window = self.start.clone();
        for frame in self
            .frames
            .iter()
            .take_while(|frame| frame.time <= Some(time))
        {
            window.advance(frame);
        }
        window
    }

    /// A section that has not changed keeps its old data, and so all that was worked out from it.
    fn frame_of(&self, mut reading: Snapshot, outcome: &Snapshot) -> Frame {
        let time = reading.newest_time();
        let mut confirmed = Vec::new();
        for section in reading.present() {
            if outcome.agrees_on(section, &self.latest.snapshot) {
                let time = reading.status(section).time;
                confirmed.push(Confirmation { section, time });
                reading.remove(section);
            }
        }
        Frame {
            time,
            changed: reading,
            confirmed,
            starts_over: false,
        }
    }

    fn push(&mut self, frame: Frame) {
        self.latest.advance(&frame);
        let changed = frame.changed.present();
        // A large subnet is too much to hold twice, so the way back ends where it changed.
        if frame.starts_over || changed.iter().any(|id| id.declaration().sends_mads()) {
            self.frames.clear();
            self.start = self.latest.clone();
            return;
        }
        self.frames.push_back(frame);
        if self.frames.len() > MOST_FRAMES
            && let Some(oldest) = self.frames.pop_front()
        {
            self.start.advance(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::pci::{AerCounts, Function, Pci};
    use crate::data::{Coverage, Section};

    /// A function on each of these buses, which has counted `errors`.
    fn tree(time: Millis, buses: &[u8], errors: u64) -> Snapshot {
        let function = |bus: &u8| Function {
            address: format!("{bus:02x}:00.0").parse().unwrap(),
            aer: Some(AerCounts {
                correctable: errors,
                ..AerCounts::default()
            }),
            ..Function::default()
        };
        let pci = Pci {
            functions: buses.iter().map(function).collect(),
            ..Pci::default()
        };
        let mut snapshot = Snapshot {
            pci: Section::undated(Coverage::Complete, pci),
            ..Snapshot::default()
        };
        snapshot.pci.time = Some(time);
        snapshot
    }

    fn gone(window: &Window) -> Vec<&str> {
        window.departures.devices().collect()
    }

    #[test]
    fn a_reading_that_changes_nothing_moves_only_the_time() {
        let mut timeline = Timeline::default();
        timeline.add(tree(1, &[1], 0));
        timeline.add(tree(2, &[1], 0));
        let before = timeline.latest().snapshot.pci.clone();
        timeline.add(tree(3, &[1], 0));
        assert!(timeline.latest().snapshot.pci.shares_data_with(&before));
        assert_eq!(timeline.latest().snapshot.pci.time, Some(3));
        assert!(timeline.frames[2].changed.present().is_empty());
    }

    #[test]
    fn a_fresh_reading_of_steady_counts_is_no_change() {
        let mut twice_read = tree(1, &[1], 4);
        let function = &mut Arc::make_mut(&mut twice_read.pci.data).functions[0];
        function.aer_earlier = function.aer;
        let mut timeline = Timeline::default();
        timeline.add(twice_read);
        timeline.add(tree(2, &[1], 4));
        assert!(timeline.frames[1].changed.present().is_empty());
        timeline.add(tree(3, &[1], 5));
        assert_eq!(
            timeline.latest().snapshot.pci.functions[0].aer_earlier,
            None
        );
    }

    #[test]
    fn a_device_is_gone_from_the_frame_that_lacks_it_until_it_is_back() {
        let mut timeline = Timeline::default();
        timeline.add(tree(10, &[1, 2], 0));
        timeline.add(tree(20, &[1], 0));
        timeline.add(tree(30, &[1], 5));
        timeline.add(tree(40, &[1, 2], 5));
        assert!(gone(&timeline.at(19)).is_empty());
        assert_eq!(gone(&timeline.at(35)), ["function 0000:02:00.0"]);
        assert!(gone(timeline.latest()).is_empty());
    }

    #[test]
    fn frames_that_are_let_go_still_count() {
        let mut timeline = Timeline::default();
        timeline.add(tree(0, &[1, 2], 7));
        for time in 1..200 {
            timeline.add(tree(time, &[1], 7 + time));
        }
        assert_eq!(timeline.frames.len(), MOST_FRAMES);
        let replayed = timeline.at(Millis::MAX);
        assert_eq!(replayed.snapshot, timeline.latest().snapshot);
        assert_eq!(gone(&replayed).len(), 1);
    }

    #[test]
    fn a_file_that_is_read_again_carries_nothing_over() {
        let mut timeline = Timeline::default();
        let mut first = tree(1, &[1], 0);
        first.host.coverage = Coverage::Complete;
        timeline.add_whole(first);
        timeline.add_whole(tree(2, &[1], 9));
        assert_eq!(timeline.latest().snapshot, tree(2, &[1], 9));
    }
}
