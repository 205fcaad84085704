//! Changes since the baseline.

use crate::diff::Change;
use crate::report::findings::ChangeTable;
use crate::report::{Analysis, Details, Table, Tone, units};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::view::{Hint, Reaction, View, hint};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::ptr;
use std::sync::Arc;

const TALLEST_DETAILS: u16 = 9;

/// Every change, over the details of the selected one.
pub struct Diff {
    list: List<ChangeTable>,
}

impl Diff {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        let list = List::new(ChangeTable::new(analysis.clone()));
        Self { list }
    }

    fn jump_to_subject(&mut self, context: &Context) -> Reaction {
        let subject = self.list.subject();
        let selected = self.list.selected().map(|row| self.list.table().at(row));
        if selected.is_some_and(Change::is_about_congestion) {
            Reaction::jump_to_parameters_of(subject, context.model())
        } else {
            Reaction::jump_to(subject, context.model())
        }
    }
}

impl View for Diff {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        let details_height = Constraint::Length(match self.list.table().count() {
            0 => 0,
            _ => (area.height / 3).min(TALLEST_DETAILS),
        });
        let [list, below] = Layout::vertical([Constraint::Fill(1), details_height]).areas(area);
        let title = match baseline_age(context) {
            Some(age) => format!("{breadcrumbs} › since the baseline of {age}"),
            None => breadcrumbs.into(),
        };
        match self.list.draw_pane(buffer, list, &title) {
            Some(empty) => detail::draw_message(buffer, empty, &why_no_changes(context)),
            None => detail::draw_pane(buffer, below, &self.list.details()),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            hint(Action::Open, "go there"),
            hint(Action::Baseline, "set baseline"),
            hint(Action::Refresh, "refresh"),
            hint(Action::Filter, "filter"),
        ]
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let table = ChangeTable::new(analysis.clone());
        if have_same_rows(self.list.table(), &table) {
            *self.list.table_mut() = table;
        } else {
            self.list.set_table(table);
        }
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Open => self.jump_to_subject(context),
            _ => Reaction::Ignored,
        }
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(&mut self.list)
    }
}

/// A shared subnet's changes are the very same values, so only the node's few are compared.
fn have_same_rows(old: &ChangeTable, new: &ChangeTable) -> bool {
    let is_same = |row| ptr::eq(old.at(row), new.at(row)) || old.at(row) == new.at(row);
    old.analysis.model.shares_subnet_with(&new.analysis.model)
        && old.count() == new.count()
        && (0..new.count()).all(is_same)
}

fn baseline_age(context: &Context) -> Option<String> {
    let baseline = context.analysis.comparison()?.baseline.as_ref()?;
    Some(units::age(baseline.snapshot.newest_time()?, context.now))
}

fn why_no_changes(context: &Context) -> Details {
    if context.is_reading() {
        return Details::saying("Reading…", Tone::Dim);
    }
    let Some(comparison) = context.analysis.comparison() else {
        let mut message = Details::saying(
            "There is no baseline yet. Press b to make the present one, \
             and r later to see what changed.",
            Tone::Plain,
        );
        message.text(
            "To compare with a file, start with --baseline FILE.",
            Tone::Dim,
        );
        return message;
    };
    if comparison.obstacle.is_none() {
        let message = "✓ Nothing that both hold has changed. Press r to read and sweep again.";
        Details::saying(message, Tone::Good)
    } else {
        let message = "? The baseline holds nothing in common with this source.";
        Details::saying(message, Tone::Unknown)
    }
}
