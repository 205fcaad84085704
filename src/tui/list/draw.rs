//! Draws the rows in view, and formats no others.

use super::fit::{self, Claim, GAP};
use super::{List, Rows};
use crate::report::{Cell, Details, Fit, Table, Tone, mark};
use crate::tui::detail;
use crate::tui::theme::{self, SELECTED, shortened, style};
use itertools::izip;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

/// The status mark, with a space on each side.
const GUTTER: u16 = 3;
/// How many rows are kept in view beyond the selection.
const SCROLL_MARGIN: usize = 2;

impl<T: Table> List<T> {
    /// Draws the list in a frame. If the table is empty, returns the room inside, for the caller to
    /// say why.
    pub fn draw_pane(&mut self, buffer: &mut Buffer, area: Rect, title: &str) -> Option<Rect> {
        let inside = theme::pane(buffer, area, title, &self.status());
        if self.table.count() == 0 {
            return Some(inside);
        }
        self.draw(buffer, inside);
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        if area.is_empty() || self.draw_if_filtered_away(buffer, area) {
            return;
        }
        let rows = self.rows_in_view(usize::from(area.height) - 1);
        let cells: Vec<_> = rows.iter().map(|row| self.format_row(*row)).collect();
        let room = area.width.saturating_sub(GUTTER + 1);
        let widths = fit::widths(self.claims(), room.into());
        let selected = self.selected();

        let heading = Rect { height: 1, ..area };
        self.draw_cells(buffer, heading, &self.titles(), &widths, false);
        for (line, row, cells) in izip!(area.rows().skip(1), rows, cells) {
            let is_selected = Some(row) == selected;
            if is_selected {
                highlight(buffer, line);
            }
            if let Some(status) = self.table.status(row)
                && line.width > 1
            {
                buffer.set_string(line.x + 1, line.y, mark(status), style(status.into()));
            }
            self.draw_cells(buffer, line, &cells, &widths, is_selected);
        }
    }

    /// For the frame's corner: the filter, and how many rows pass it.
    pub fn status(&mut self) -> String {
        self.catch_up();
        let mut parts = Vec::new();
        if !self.filter.is_empty() {
            parts.push(format!("/{}", self.filter));
        }
        if self.problems_only {
            parts.push("problems".into());
        }
        if self.is_narrowed() {
            parts.push(format!("{} of {}", self.shown.len(), self.ordered.len()));
        } else if !self.shown.is_empty() {
            parts.push(format!("{}/{}", self.cursor + 1, self.shown.len()));
        }
        parts.join("  ")
    }

    /// Scrolls so that the selection is among `height` rows, and gives them.
    pub fn rows_in_view(&mut self, height: usize) -> Vec<usize> {
        self.catch_up();
        self.height = height.max(1);
        let margin = (self.height / 4).min(SCROLL_MARGIN);
        let least_top = (self.cursor + margin + 1).saturating_sub(self.height);
        let greatest_top = self.cursor.saturating_sub(margin);
        let last_page = self.shown.len().saturating_sub(self.height);
        self.top = self.top.max(least_top).min(greatest_top).min(last_page);
        let in_view = self.shown[self.top..].iter().take(height);
        in_view.map(|row| *row as usize).collect()
    }

    /// If the filter hides every row, says so and returns true.
    pub fn draw_if_filtered_away(&mut self, buffer: &mut Buffer, area: Rect) -> bool {
        self.catch_up();
        if !self.shown.is_empty() || self.table.count() == 0 {
            return false;
        }
        let cause = if self.filter.is_empty() {
            "No problems here".into()
        } else {
            format!("Nothing matches '{}'", self.filter)
        };
        let message = format!("{cause}. Esc shows everything again.");
        detail::draw_message(buffer, area, &Details::saying(message, Tone::Dim));
        true
    }

    /// Also widens the columns to hold the row.
    fn format_row(&mut self, row: usize) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(self.columns.len());
        for (column, widest) in self.columns.iter().zip(&mut self.widest_cells) {
            let cell = column.cell(&self.table, row);
            *widest = cell.text.width().max(*widest);
            cells.push(cell);
        }
        cells
    }

    /// A column that has been empty so far claims nothing, and the sorted one is never dropped.
    fn claims(&self) -> Vec<Claim> {
        let mut claims = Vec::with_capacity(self.columns.len());
        for (index, column) in self.columns.iter().enumerate() {
            let is_sorted = self.sort_column == Some(index);
            let title_and_arrow = column.title.len() + usize::from(is_sorted);
            claims.push(Claim {
                width: match self.widest_cells[index] {
                    0 => 0,
                    widest => widest.max(title_and_arrow),
                },
                fit: column.fit,
                drop_rank: if is_sorted { 0 } else { column.drop_rank },
            });
        }
        claims
    }

    fn titles(&self) -> Vec<Cell> {
        let columns = self.columns.iter();
        let mut titles: Vec<_> = columns
            .map(|column| Cell::toned(&column.title, Tone::Dim))
            .collect();
        if let Some(sorted) = self.sort_column.and_then(|column| titles.get_mut(column)) {
            sorted.text += if self.is_reversed { "▴" } else { "▾" };
            sorted.tone = Tone::Accent;
        }
        titles
    }

    /// Stops at the first column that does not fit whole.
    fn draw_cells(
        &self,
        buffer: &mut Buffer,
        line: Rect,
        cells: &[Cell],
        widths: &[usize],
        is_selected: bool,
    ) {
        let mut x = usize::from(line.x + GUTTER);
        for (cell, &width, column) in izip!(cells, widths, &self.columns) {
            if width == 0 {
                continue;
            }
            if x + width > usize::from(line.right()) {
                break;
            }
            let text = shortened(&cell.text, width);
            let start = match column.fit {
                Fit::Number => x + width - text.width(),
                Fit::Words | Fit::Whole => x,
            };
            let style = if is_selected {
                SELECTED
            } else {
                style(cell.tone)
            };
            buffer.set_stringn(start as u16, line.y, text, width, style);
            x += width + GAP;
        }
    }
}

/// All of the line after the status mark, which keeps its colour.
fn highlight(buffer: &mut Buffer, line: Rect) {
    let after_mark = GUTTER - 1;
    let bar = Rect {
        x: line.x + after_mark,
        width: line.width.saturating_sub(after_mark),
        ..line
    };
    buffer.set_style(bar, SELECTED);
}
