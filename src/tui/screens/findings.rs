//! What is wrong, the evidence, the consequence and the fix.

use crate::report::findings::FindingTable;
use crate::report::{Analysis, Details, Tone};
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, jump_on_open};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::sync::Arc;

pub struct Findings(List<FindingTable>);

impl Findings {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self(List::new(FindingTable::new(analysis.clone())))
    }
}

impl Screen for Findings {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.0.set_table(FindingTable::new(analysis.clone()));
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        // Messages are long, so the details go below at any width.
        let [list, below] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((area.height * 6 / 11).min(16)),
        ])
        .areas(area);
        if let Some(inside) = self.0.draw_pane(buffer, list, "Findings") {
            let message = Details::saying(
                if context.state.reading.is_empty() {
                    "This source holds nothing to check."
                } else {
                    "Reading…"
                },
                Tone::Dim,
            );
            detail::draw_message(buffer, inside, &message);
        }
        detail::draw_pane(buffer, below, &self.0.details());
    }

    fn rows(&mut self) -> &mut dyn Rows {
        &mut self.0
    }

    fn act(&mut self, action: Action) -> Reaction {
        let id = self
            .0
            .selected()
            .map_or("", |row| self.0.table().at(row).rule.id);
        jump_on_open(&mut self.0, action, id)
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Open, "go there"),
            (Action::Copy, "copy fix"),
            (Action::Filter, "filter"),
            (Action::ProblemsOnly, "problems only"),
        ]
    }
}
