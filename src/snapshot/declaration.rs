//! What a section says of itself.

use super::{Part, SectionId, Snapshot};
use crate::data::{Coverage, Millis, Section};
use std::time::Duration;

/// All that the rest of the program knows of a section, without knowing its data.
pub struct Declaration {
    /// What messages call it, as in "the PCI tree".
    pub name: &'static str,
    pub area: Area,
    /// The files and folders that it reads. It can open no others, and an archive keeps these.
    pub paths: &'static [&'static str],
    /// The sections that must have been read before it.
    pub needs: &'static [SectionId],
    pub period: Period,
    /// The cheap reading, for commands and for the timer.
    pub usual: Part,
    /// The reading for a dump.
    pub thorough: Part,
    /// A second reading shows what rose, so `--interval` takes one.
    pub has_counters: bool,
    /// If reading it sends MADs, what its progress counts.
    pub progress_noun: Option<&'static str>,
    /// The command that gives it, for the sender of a file that lacks it.
    pub ask_for: &'static str,
    /// Brings into a new reading what it keeps of the last.
    pub carry_over: Option<fn(earlier: &Snapshot, newer: &mut Snapshot)>,
}

impl Declaration {
    /// Such a reading is slow, can be cancelled, and may take tens of megabytes.
    pub(crate) fn sends_mads(&self) -> bool {
        self.progress_noun.is_some()
    }
}

/// The group of checks that go without when a section cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Gpudirect,
    Pcie,
    Fabric,
    Congestion,
}

/// How often a section is read again, where time is followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Every(Duration),
    /// Too costly to read unless someone is looking, or to try again once it has been refused.
    WhileWatched(Duration),
    OnRequest,
}

/// A section of one snapshot, without its data.
#[derive(Clone, Copy)]
pub struct SectionStatus<'a> {
    pub id: SectionId,
    pub name: &'static str,
    pub coverage: &'a Coverage,
    pub time: Option<Millis>,
}

impl<'a> SectionStatus<'a> {
    pub(super) fn of<T>(id: SectionId, section: &'a Section<T>) -> Self {
        Self {
            id,
            name: id.declaration().name,
            coverage: &section.coverage,
            time: section.time,
        }
    }

    pub(crate) fn is_absent(self) -> bool {
        *self.coverage == Coverage::Absent
    }
}
