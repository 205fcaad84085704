//! What the app asks of a view, and what a view may ask in return.

use super::context::Context;
use super::edits::EditRequest;
use super::keys::Action;
use super::list::Rows;
use super::place::Place;
use crate::data::Subject;
use crate::model::Model;
use crate::model::traffic::Measure;
use crate::report::{Analysis, Details};
use crate::snapshot::SectionId;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use std::sync::Arc;

/// What fills the body of a tab: a list, a picture, or both.
pub(super) trait View {
    /// `breadcrumbs` names the tab and each view opened in it, for the title of the frame.
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context);

    /// For the footer, the most useful first.
    fn hints(&self, context: &Context) -> Vec<Hint>;

    /// Every view gets every analysis, seen or not, and a live node sends one each second. So this
    /// must be cheap, and must let go of the last analysis, which may hold a whole subnet.
    fn update(&mut self, _analysis: &Arc<Analysis>) {}

    /// Gets each key before the list does.
    fn act(&mut self, _action: Action, _context: &Context) -> Reaction {
        Reaction::Ignored
    }

    /// What the keys that move, filter, sort and copy act on. A picture has none.
    fn list(&mut self) -> Option<&mut dyn Rows> {
        None
    }

    /// All that is known of the selection.
    fn details(&mut self, _context: &Context) -> Details {
        self.list().map(|list| list.details()).unwrap_or_default()
    }

    /// Its part of the breadcrumbs. A root view goes by its tab's name instead.
    fn name(&self) -> &str {
        ""
    }

    /// The one thing that the whole view is about, so that a stack holds it only once.
    fn place(&self) -> Option<Place> {
        None
    }

    /// Asked of root views: selects `place`, or pushes a view of it, or else ignores it.
    fn reveal(&mut self, _place: &Place, _context: &Context) -> Reaction {
        Reaction::Ignored
    }

    /// A section that is too costly to read unless this view is on screen.
    fn watches(&self) -> Option<SectionId> {
        None
    }

    /// Whether `r` sweeps the subnet, besides reading the node again.
    fn sweeps_on_refresh(&self) -> bool {
        true
    }

    /// Whether the subnet's counters show here, so that `p` need not leave the tab.
    fn shows_counters(&self) -> bool {
        false
    }

    /// Told to every view when the measure changes. `is_on_top` is of its own stack.
    fn on_measure(&mut self, _measure: Option<Measure>, _is_on_top: bool) {}
}

/// A key, and what it does here.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    pub(super) action: Action,
    pub(super) text: &'static str,
}

pub(super) const fn hint(action: Action, text: &'static str) -> Hint {
    Hint { action, text }
}

/// A view's answer to a key.
pub(super) enum Reaction {
    /// It has no use for the key.
    Ignored,
    Handled,
    Push(Box<dyn View>),
    Pop,
    PopToRoot,
    /// To whichever tab can reveal the place. Esc comes back.
    Jump(Place),
    Say(String),
    SetMeasure(Option<Measure>),
    Edit(EditRequest),
}

impl Reaction {
    pub(super) fn is_ignored(&self) -> bool {
        matches!(self, Self::Ignored)
    }

    /// Goes to the thing that a row is about, or says why not.
    pub(super) fn jump_to(subject: Option<Subject>, model: &Model) -> Self {
        let Some(subject) = subject else {
            return Self::Say("This is about no one device".into());
        };
        match Place::of_subject(model, &subject) {
            Some(place) => Self::Jump(place),
            None => Self::Say(format!(
                "{subject} is not on any tab: it is gone, or this source lacks it"
            )),
        }
    }

    /// Like [`Self::jump_to`], but to the NIC's congestion parameters if it has any.
    pub(super) fn jump_to_parameters_of(subject: Option<Subject>, model: &Model) -> Self {
        let parameters = subject
            .as_ref()
            .and_then(|subject| Place::of_parameters(model, subject));
        match parameters {
            Some(place) => Self::Jump(place),
            None => Self::jump_to(subject, model),
        }
    }
}
