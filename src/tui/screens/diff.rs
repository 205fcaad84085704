//! Changes since the baseline.

use crate::report::findings::ChangeTable;
use crate::report::{Analysis, Details, Table, Tone, units};
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, jump_on_open};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::sync::Arc;

pub struct Diff(List<ChangeTable>);

impl Diff {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self(List::new(ChangeTable::new(analysis.clone())))
    }
}

impl Screen for Diff {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.0.set_table(ChangeTable::new(analysis.clone()));
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let baseline = context
            .analysis
            .comparison
            .as_ref()
            .map(|comparison| &comparison.baseline);
        let since = baseline
            .and_then(|baseline| baseline.snapshot.newest_time())
            .map(|time| {
                format!(
                    "Diff › since the baseline of {}",
                    units::age(time, context.now)
                )
            });
        let height = if self.0.table().count() > 0 {
            (area.height / 3).min(9)
        } else {
            0
        };
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area);
        let Some(inside) = self
            .0
            .draw_pane(buffer, list, since.as_deref().unwrap_or("Diff"))
        else {
            return detail::draw_pane(buffer, below, &self.0.details());
        };
        let mut message = Details::default();
        match baseline {
            _ if !context.state.reading.is_empty() => message.text("Reading…", Tone::Dim),
            Some(baseline) if !crate::diff::are_comparable(baseline, &context.analysis.model) => {
                message.text(
                    "? The baseline holds nothing in common with this source.",
                    Tone::Unknown,
                );
            }
            Some(_) => message.text(
                "✓ Nothing that both hold has changed. Press r to read and sweep again.",
                Tone::Good,
            ),
            None => {
                message.text(
                    "There is no baseline yet. Press b to make the present one, and r later to see what changed.",
                    Tone::Plain,
                );
                message.text(
                    "To compare with a file, start with --baseline FILE.",
                    Tone::Dim,
                );
            }
        }
        detail::draw_message(buffer, inside, &message);
    }

    fn rows(&mut self) -> &mut dyn Rows {
        &mut self.0
    }

    fn act(&mut self, action: Action) -> Reaction {
        let id = self
            .0
            .selected()
            .map_or("", |row| self.0.table().at(row).id);
        jump_on_open(&mut self.0, action, id)
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Open, "go there"),
            (Action::Baseline, "set baseline"),
            (Action::Refresh, "refresh"),
            (Action::Filter, "filter"),
        ]
    }
}
