//! Every entry of one finding.

use crate::report::findings::{EntryTable, FindingTable};
use crate::report::{Analysis, Details, Table, Tone};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::view::{Hint, Reaction, View, hint};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use std::sync::Arc;

pub struct Entries {
    list: List<EntryTable>,
    rule: &'static str,
    /// That of the finding's row, by which it is found again.
    key: u64,
}

impl Entries {
    pub fn new(findings: &FindingTable, row: usize) -> Self {
        Self {
            list: List::new(EntryTable::new(findings.analysis.clone(), Some(row))),
            rule: findings.at(row).rule.id,
            key: findings.key(row),
        }
    }
}

impl View for Entries {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, _: &Context) {
        if let Some(empty) = self.list.draw_pane(buffer, area, breadcrumbs) {
            let message = "The finding has changed or gone. Esc goes back.";
            detail::draw_message(buffer, empty, &Details::saying(message, Tone::Dim));
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            hint(Action::Open, "go there"),
            hint(Action::Filter, "filter"),
            hint(Action::Back, "back"),
        ]
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let findings = FindingTable::new(analysis.clone());
        let rank = (0..findings.count()).find(|row| findings.key(*row) == self.key);
        let table = EntryTable::new(analysis.clone(), rank);
        if table.is_same_as(self.list.table()) {
            *self.list.table_mut() = table;
        } else {
            self.list.set_table(table);
        }
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Open => Reaction::jump_to(self.list.subject(), context.model()),
            Action::View => Reaction::Pop,
            _ => Reaction::Ignored,
        }
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(&mut self.list)
    }

    fn name(&self) -> &str {
        self.rule
    }

    fn shows_counters(&self) -> bool {
        true
    }
}
