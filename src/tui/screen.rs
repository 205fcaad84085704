//! What the frame around the tabs asks of each, and what each may ask in return.

use super::detail;
use super::keys::Action;
use super::list::Rows;
use crate::backend::worker::State;
use crate::data::Subject;
use crate::data::{Coverage, Millis, counted};
use crate::report::{Analysis, Details, Tone};
use crate::snapshot::SectionId;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::sync::Arc;

/// From this width, details stand beside the list.
pub const WIDE: u16 = 130;

pub struct Context<'a> {
    pub analysis: &'a Arc<Analysis>,
    pub state: &'a State,
    pub is_live: bool,
    pub now: Millis,
}

pub enum Reaction {
    /// The screen has no use for this key.
    Ignored,
    Handled,
    /// With the id of the finding or change that names it, if any.
    Jump(Subject, &'static str),
    Say(String),
}

pub trait Screen {
    /// Must be cheap: every screen gets every update, seen or not.
    fn update(&mut self, analysis: &Arc<Analysis>);
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context);
    /// The list that the common keys act on.
    fn rows(&mut self) -> &mut dyn Rows;
    /// Gets each key before the list does.
    fn act(&mut self, action: Action) -> Reaction;
    fn hints(&self) -> Vec<(Action, &'static str)>;

    fn details(&mut self) -> Details {
        self.rows().details()
    }
}

/// For screens whose Enter goes to the thing that the row is about.
pub fn jump_on_open(rows: &mut dyn Rows, action: Action, id: &'static str) -> Reaction {
    match action {
        Action::Open => rows.subject().map_or(
            Reaction::Say("This is about no one device".into()),
            |subject| Reaction::Jump(subject, id),
        ),
        _ => Reaction::Ignored,
    }
}

/// The list's area, and that of its details, which is empty unless the screen is wide.
pub fn with_details(area: Rect) -> [Rect; 2] {
    let width = if area.width >= WIDE {
        (area.width / 3).clamp(46, 64)
    } else {
        0
    };
    Layout::horizontal([Constraint::Fill(1), Constraint::Length(width)]).areas(area)
}

impl Context<'_> {
    /// How far the reading of `section` has got, if it is under way. A file's parts all come at once.
    pub fn progress(&self, section: SectionId) -> Option<usize> {
        self.state
            .reading
            .iter()
            .find(|pending| pending.section == section || !self.is_live)
            .map(|pending| pending.done)
    }

    /// Says why there is nothing to list: it is loading, it failed, the source lacks it, or there is none.
    pub fn draw_absence(&self, buffer: &mut Buffer, area: Rect, section: SectionId) {
        let crate::snapshot::Declaration {
            name,
            ask_for,
            progress_noun,
            ..
        } = *section.declaration();
        let coverage = self.analysis.model.snapshot.status(section).coverage;
        let mut message = Details::default();
        match (self.progress(section), coverage) {
            (Some(done), _) => {
                let count = progress_noun
                    .filter(|_| done > 0)
                    .map_or(String::new(), |noun| {
                        format!(" {} so far", counted(done, noun))
                    });
                message.text(format!("Reading the {name}…{count}"), Tone::Dim);
            }
            (_, Coverage::Unavailable(gap) | Coverage::Partial(gap)) => {
                message.text(
                    format!("? The {name} could not be read: {}.", gap.reason),
                    Tone::Unknown,
                );
                message.text(gap.remedy.as_str(), Tone::Plain);
            }
            (_, Coverage::NotApplicable(gap)) => {
                message.text(format!("No {name}: {}.", gap.reason), Tone::Plain);
                message.text(gap.remedy.as_str(), Tone::Dim);
            }
            (_, Coverage::Absent) if self.is_live => message.text(
                format!("No reading of the {name} has finished. Press r to start one."),
                Tone::Plain,
            ),
            (_, Coverage::Absent) => {
                message.text(
                    format!("This file holds no {name}. Ask its sender for the output of:"),
                    Tone::Plain,
                );
                message
                    .0
                    .push(crate::report::Detail::Command(ask_for.into()));
            }
            (_, Coverage::Complete) => message.text("There are none.", Tone::Dim),
        }
        if section == SectionId::Fabric {
            let skipped = self.analysis.model.snapshot.fabric.skipped.iter().take(16);
            message.heading("");
            skipped.for_each(|port| {
                message.field(
                    &format!("{}/{}", port.device, port.port),
                    Some(&port.reason),
                )
            });
        }
        detail::draw_message(buffer, area, &message);
    }
}
