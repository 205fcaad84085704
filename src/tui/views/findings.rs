//! What is wrong, the evidence, the consequence and the fix.

use super::entries::Entries;
use crate::checks::Finding;
use crate::checks::rules::Family;
use crate::report::findings::FindingTable;
use crate::report::{Analysis, Details, Tone};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::view::{Hint, Reaction, View, hint};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::ptr;
use std::sync::Arc;

const TALLEST_DETAILS: u16 = 16;

/// Every finding, worst first, over the details of the selected one.
pub struct Findings {
    list: List<FindingTable>,
}

impl Findings {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        let list = List::new(FindingTable::new(analysis.clone()));
        Self { list }
    }

    fn list_entries(&mut self) -> Reaction {
        let selected = self.list.selected();
        let table = self.list.table();
        match selected.filter(|row| !table.at(*row).evidence.is_empty()) {
            Some(row) => Reaction::Push(Box::new(Entries::new(table, row))),
            None => Reaction::Say("This finding has no list".into()),
        }
    }

    fn jump_to_subject(&mut self, context: &Context) -> Reaction {
        let subject = self.list.subject();
        let selected = self.list.selected().map(|row| self.list.table().at(row));
        if selected.is_some_and(|finding| finding.rule.is_in(Family::Congestion)) {
            Reaction::jump_to_parameters_of(subject, context.model())
        } else {
            Reaction::jump_to(subject, context.model())
        }
    }
}

impl View for Findings {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        // Messages are long, so the details go below at any width, and take just over half.
        let details_height = Constraint::Length((area.height * 6 / 11).min(TALLEST_DETAILS));
        let [list, below] = Layout::vertical([Constraint::Fill(1), details_height]).areas(area);
        if let Some(empty) = self.list.draw_pane(buffer, list, breadcrumbs) {
            let reason = if context.is_reading() {
                "Reading…"
            } else {
                "This source holds nothing to check."
            };
            detail::draw_message(buffer, empty, &Details::saying(reason, Tone::Dim));
        }
        detail::draw_pane(buffer, below, &self.list.details());
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            hint(Action::Open, "go there"),
            hint(Action::Copy, "copy fix"),
            hint(Action::Filter, "filter"),
            hint(Action::ProblemsOnly, "problems only"),
            hint(Action::View, "entries"),
        ]
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let table = FindingTable::new(analysis.clone());
        if have_same_rows(&self.list.table().analysis, analysis) {
            *self.list.table_mut() = table;
        } else {
            self.list.set_table(table);
        }
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Open => self.jump_to_subject(context),
            Action::View => self.list_entries(),
            _ => Reaction::Ignored,
        }
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(&mut self.list)
    }

    fn shows_counters(&self) -> bool {
        true
    }
}

/// A shared subnet's findings are the very same values, so only the node's few are compared.
fn have_same_rows(old: &Analysis, new: &Analysis) -> bool {
    let old_findings = old.verdict.all();
    let new_findings = new.verdict.all();
    old.shares_subnet_with(new)
        && old_findings.len() == new_findings.len()
        && old_findings
            .zip(new_findings)
            .all(|(old, new)| ptr::eq(old, new) || is_same_row(old, new))
}

/// Compares all that a row is sorted, filtered or followed by.
fn is_same_row(old: &Finding, new: &Finding) -> bool {
    old.rule == new.rule
        && old.status == new.status
        && old.message == new.message
        && old.subjects.first() == new.subjects.first()
}
