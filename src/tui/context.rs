//! What the app knows and every view may read.

use super::detail;
use super::edits::Edits;
use crate::backend::Pending;
use crate::backend::worker::State;
use crate::data::{Coverage, Millis, counted};
use crate::model::Model;
use crate::model::traffic::Measure;
use crate::report::{Analysis, Details, Tone};
use crate::snapshot::{Declaration, SectionId};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use std::sync::Arc;

/// These count as being read until the backend first reports.
const READ_FIRST: [SectionId; 3] = [SectionId::Host, SectionId::Pci, SectionId::Congestion];
const MOST_SKIPPED_PORTS: usize = 16;

pub(super) struct Context {
    pub(super) analysis: Arc<Analysis>,
    pub(super) state: State,
    pub(super) is_live: bool,
    /// When the last frame was drawn.
    pub(super) now: Millis,
    pub(super) edits: Edits,
    /// What links are ranked by, and front panels coloured by.
    pub(super) measure: Option<Measure>,
}

impl Context {
    /// Before anything has been read.
    pub(super) fn new(is_live: bool) -> Self {
        let reading = READ_FIRST.map(|section| Pending { section, done: 0 });
        Self {
            analysis: Analysis::of(Default::default(), &Default::default()),
            state: State {
                reading: reading.into(),
                stale: None,
            },
            is_live,
            now: 0,
            edits: Edits::default(),
            measure: None,
        }
    }

    pub(super) fn model(&self) -> &Model {
        &self.analysis.model
    }

    pub(super) fn is_reading(&self) -> bool {
        !self.state.reading.is_empty()
    }

    pub(super) fn is_sending_mads(&self) -> bool {
        let mut reading = self.state.reading.iter();
        reading.any(|pending| pending.section.declaration().sends_mads())
    }

    pub(super) fn has_subnet_counters(&self) -> bool {
        self.model().snapshot.counters.coverage.has_data()
    }

    /// Says why `section` has nothing to list.
    pub(super) fn draw_absence(&self, buffer: &mut Buffer, area: Rect, section: SectionId) {
        let mut message = match self.progress(section) {
            Some(done) => still_reading(section.declaration(), done),
            None => self.why_empty(section),
        };
        if section == SectionId::Fabric {
            message.heading("");
            let skipped = &self.model().snapshot.fabric.skipped;
            for port in skipped.iter().take(MOST_SKIPPED_PORTS) {
                let name = format!("{}/{}", port.device, port.port);
                message.value(&name, &port.reason);
            }
        }
        detail::draw_message(buffer, area, &message);
    }

    /// How far the reading of `section` has got, if it is under way. A file's sections all come at
    /// once.
    fn progress(&self, section: SectionId) -> Option<usize> {
        let mut reading = self.state.reading.iter();
        let pending = reading.find(|pending| pending.section == section || !self.is_live)?;
        Some(pending.done)
    }

    /// It failed, the source lacks it, or there is none.
    fn why_empty(&self, section: SectionId) -> Details {
        let Declaration { name, ask_for, .. } = *section.declaration();
        let mut message = Details::default();
        match self.model().snapshot.status(section).coverage {
            Coverage::Unavailable(gap) | Coverage::Partial(gap) => {
                let failure = format!("? The {name} could not be read: {}.", gap.reason);
                message.text(failure, Tone::Unknown);
                message.text(gap.remedy.as_str(), Tone::Plain);
            }
            Coverage::NotApplicable(gap) => {
                message.text(format!("No {name}: {}.", gap.reason), Tone::Plain);
                message.text(gap.remedy.as_str(), Tone::Dim);
            }
            Coverage::Absent if self.is_live => {
                let advice =
                    format!("No reading of the {name} has finished. Press r to start one.");
                message.text(advice, Tone::Plain);
            }
            Coverage::Absent => {
                let advice =
                    format!("This file holds no {name}. Ask its sender for the output of:");
                message.text(advice, Tone::Plain);
                message.command(ask_for);
            }
            Coverage::Complete => message.text("There are none.", Tone::Dim),
        }
        message
    }
}

fn still_reading(section: &Declaration, done: usize) -> Details {
    let mut text = format!("Reading the {}…", section.name);
    if let Some(noun) = section.progress_noun
        && done > 0
    {
        text += &format!(" {} so far", counted(done, noun));
    }
    Details::saying(text, Tone::Dim)
}
