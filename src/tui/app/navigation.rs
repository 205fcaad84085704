//! Which tab is on screen, and the way back from a jump.

use crate::model::traffic::Measure;
use crate::report::Analysis;
use crate::tui::context::Context;
use crate::tui::place::Place;
use crate::tui::stack::ViewStack;
use crate::tui::tab::Tab;
use crate::tui::view::View;
use std::sync::Arc;

/// A jump from one tab to another.
#[derive(Clone, Copy)]
struct Jump {
    from: Tab,
    /// How deep in its stack the view is that it led to.
    landing_depth: usize,
}

pub(super) struct Tabs {
    /// In the order of the tabs.
    stacks: Vec<ViewStack>,
    current: Tab,
    /// How the user came to the current tab, unless it was by choosing it.
    jump: Option<Jump>,
}

impl Tabs {
    pub(super) fn new(analysis: &Arc<Analysis>) -> Self {
        let stacks = Tab::all().map(|tab| ViewStack::new(tab, analysis));
        Self {
            stacks: stacks.collect(),
            current: Tab::FIRST,
            jump: None,
        }
    }

    pub(super) fn current(&self) -> Tab {
        self.current
    }

    pub(super) fn stack(&mut self) -> &mut ViewStack {
        self.stack_of(self.current)
    }

    fn stack_of(&mut self, tab: Tab) -> &mut ViewStack {
        &mut self.stacks[tab as usize]
    }

    /// The one on screen.
    pub(super) fn view(&mut self) -> &mut dyn View {
        self.stack().top()
    }

    pub(super) fn show(&mut self, tab: Tab) {
        self.current = tab;
        self.jump = None;
    }

    /// Shows `place` on the first tab that can reveal it.
    pub(super) fn jump_to(&mut self, place: &Place, context: &Context) {
        let from = self.current;
        for tab in Tab::all() {
            if self.stack_of(tab).reveal(place, context) {
                self.show(tab);
                let landing_depth = self.stack().depth();
                self.jump = (tab != from).then_some(Jump {
                    from,
                    landing_depth,
                });
                return;
            }
        }
    }

    /// Returns from a jump if the user is where it landed, or else closes the top view. False if
    /// there is nowhere to go back to.
    pub(super) fn go_back(&mut self) -> bool {
        let depth = self.stack().depth();
        match self.jump {
            Some(jump) if depth <= jump.landing_depth => self.show(jump.from),
            _ if depth > 0 => self.stack().pop(),
            _ => return false,
        }
        true
    }

    /// Stays on this tab if the subnet's counters show here, or else takes the first where they do.
    pub(super) fn show_counters(&mut self) {
        let mut candidates = std::iter::once(self.current).chain(Tab::all());
        if let Some(tab) = candidates.find(|tab| self.stack_of(*tab).shows_counters()) {
            self.show(tab);
        }
    }

    pub(super) fn update(&mut self, analysis: &Arc<Analysis>) {
        for stack in &mut self.stacks {
            stack.update(analysis);
        }
    }

    pub(super) fn on_measure(&mut self, measure: Option<Measure>) {
        for stack in &mut self.stacks {
            stack.on_measure(measure);
        }
    }
}
