//! The views that are open in one tab.

use super::context::Context;
use super::place::Place;
use super::tab::Tab;
use super::view::{Reaction, View};
use crate::model::traffic::Measure;
use crate::report::Analysis;
use std::sync::Arc;

/// How many views are kept between the root and the top. Older ones are forgotten.
const LONGEST_TRAIL: usize = 64;

pub(super) struct ViewStack {
    tab: Tab,
    root: Box<dyn View>,
    /// The last is on top.
    opened: Vec<Box<dyn View>>,
}

impl ViewStack {
    pub(super) fn new(tab: Tab, analysis: &Arc<Analysis>) -> Self {
        Self {
            tab,
            root: tab.root_view(analysis),
            opened: Vec::new(),
        }
    }

    pub(super) fn top(&mut self) -> &mut dyn View {
        self.opened.last_mut().unwrap_or(&mut self.root).as_mut()
    }

    /// How many views are open above the root.
    pub(super) fn depth(&self) -> usize {
        self.opened.len()
    }

    pub(super) fn breadcrumbs(&self) -> String {
        let mut breadcrumbs = self.tab.to_string();
        for view in &self.opened {
            breadcrumbs += " › ";
            breadcrumbs += view.name();
        }
        breadcrumbs
    }

    /// Walking back to a place that is on the stack shortens it.
    pub(super) fn push(&mut self, view: Box<dyn View>) {
        let place = view.place();
        if place.is_some()
            && let Some(depth) = self.opened.iter().position(|open| open.place() == place)
        {
            self.opened.truncate(depth);
        }
        let excess = self.opened.len().saturating_sub(LONGEST_TRAIL);
        self.opened.drain(..excess);
        self.opened.push(view);
    }

    /// The root stays.
    pub(super) fn pop(&mut self) {
        self.opened.pop();
    }

    pub(super) fn pop_to_root(&mut self) {
        self.opened.clear();
    }

    /// Shows `place` instead of whatever was open. False if it does not belong to this tab.
    pub(super) fn reveal(&mut self, place: &Place, context: &Context) -> bool {
        let reaction = self.root.reveal(place, context);
        if reaction.is_ignored() {
            return false;
        }
        self.pop_to_root();
        if let Reaction::Push(view) = reaction {
            self.push(view);
        }
        true
    }

    pub(super) fn shows_counters(&self) -> bool {
        self.root.shows_counters() || self.opened.iter().any(|view| view.shows_counters())
    }

    pub(super) fn update(&mut self, analysis: &Arc<Analysis>) {
        for view in self.views() {
            view.update(analysis);
        }
    }

    pub(super) fn on_measure(&mut self, measure: Option<Measure>) {
        let top = self.depth();
        for (depth, view) in self.views().enumerate() {
            view.on_measure(measure, depth == top);
        }
    }

    /// From the root up.
    fn views(&mut self) -> impl Iterator<Item = &mut Box<dyn View>> {
        std::iter::once(&mut self.root).chain(&mut self.opened)
    }
}
