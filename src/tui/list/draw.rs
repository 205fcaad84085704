//! Draws the rows in view, and fits the columns to the screen.

use super::{List, Rows};
use crate::report::table::{Fit, mark};
use crate::report::{Cell, Details, Table, Tone};
use crate::tui::detail;
use crate::tui::theme::{self, SELECTED, shortened, style};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

/// The status mark, with a space on each side.
const GUTTER: usize = 3;
const GAP: usize = 2;
/// A column of words is not squeezed below this.
const SQUEEZED: usize = 17;

impl<T: Table> List<T> {
    /// For the pane's corner: the filter, and how many rows pass it.
    pub fn status(&mut self) -> String {
        self.settle();
        let filter = (!self.filter.is_empty()).then(|| format!("/{}", self.filter));
        let count = match self.is_narrowed() {
            true => Some(format!("{} of {}", self.shown.len(), self.ordered.len())),
            false => (!self.shown.is_empty())
                .then(|| format!("{}/{}", self.cursor + 1, self.shown.len())),
        };
        [filter, self.problems_only.then(|| "problems".into()), count]
            .into_iter()
            .flatten()
            .join("  ")
    }

    /// Scrolls so that the selection is among `height` rows, and gives their places in `shown`.
    pub fn window(&mut self, height: usize) -> Range<usize> {
        self.settle();
        self.height = height.max(1);
        let margin = (self.height / 4).min(2);
        let lowest = (self.cursor + margin + 1).saturating_sub(self.height);
        self.top = self
            .top
            .max(lowest)
            .min(self.cursor.saturating_sub(margin))
            .min(self.shown.len().saturating_sub(self.height));
        self.top..self.shown.len().min(self.top + height)
    }

    /// Says so if the filter hides every row.
    pub fn draw_if_filtered_away(&mut self, buffer: &mut Buffer, area: Rect) -> bool {
        let is_hidden = self.shown().is_empty() && self.table.count() > 0;
        if is_hidden {
            let cause = if self.filter.is_empty() {
                "No problems here".into()
            } else {
                format!("Nothing matches '{}'", self.filter)
            };
            let message =
                Details::saying(format!("{cause}. Esc shows everything again."), Tone::Dim);
            detail::draw_message(buffer, area, &message);
        }
        is_hidden
    }

    /// Each column's width. 0 leaves it out.
    fn fit(&self, room: usize) -> Vec<usize> {
        let title =
            |index: usize| self.columns[index].title.len() + usize::from(self.sort == Some(index));
        let mut widths = self
            .widths
            .iter()
            .enumerate()
            .map(|(index, width)| {
                if *width > 0 {
                    title(index).max(*width)
                } else {
                    0
                }
            })
            .collect_vec();
        let total = |widths: &[usize], cap: usize| {
            let each = widths
                .iter()
                .zip(&self.columns)
                .filter(|(width, _)| **width > 0);
            each.map(|(width, column)| {
                GAP + if column.fit == Fit::Words {
                    cap.min(*width)
                } else {
                    *width
                }
            })
            .sum::<usize>()
            .saturating_sub(GAP)
        };
        // A table of sentences is better off without its spare columns than with the sentences cut.
        let cap = if widths.iter().any(|width| *width > 60) {
            60
        } else {
            SQUEEZED
        };
        while total(&widths, cap) > room {
            let is_spare = |index: &usize| {
                widths[*index] > 0 && self.columns[*index].spare > 0 && self.sort != Some(*index)
            };
            let Some(index) = (0..widths.len())
                .filter(is_spare)
                .max_by_key(|index| self.columns[*index].spare)
            else {
                break;
            };
            widths[index] = 0;
        }
        let cap = (4..=room.max(4))
            .rev()
            .find(|cap| total(&widths, *cap) <= room)
            .unwrap_or(4);
        widths
            .iter()
            .zip(&self.columns)
            .map(|(width, column)| {
                if column.fit == Fit::Words {
                    cap.min(*width)
                } else {
                    *width
                }
            })
            .collect()
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        if area.is_empty() || self.draw_if_filtered_away(buffer, area) {
            return;
        }
        let window = self.window(usize::from(area.height) - 1);
        let cells_of = |row: &u32| {
            self.columns
                .iter()
                .map(|column| column.cell(&self.table, *row as usize))
                .collect_vec()
        };
        let rows = self.shown[window.clone()]
            .iter()
            .map(cells_of)
            .collect_vec();
        for (index, cell) in rows.iter().flat_map(|cells| cells.iter().enumerate()) {
            self.widths[index] = self.widths[index].max(cell.text.width());
        }
        let widths = self.fit(usize::from(area.width).saturating_sub(GUTTER + 1));
        let arrow = if self.is_reversed { "▴" } else { "▾" };
        let titles =
            self.columns
                .iter()
                .enumerate()
                .map(|(index, column)| match self.sort == Some(index) {
                    true => Cell::toned(format!("{}{arrow}", column.title), Tone::Accent),
                    false => Cell::toned(&column.title, Tone::Dim),
                });
        let mut lines = area.rows();
        if let Some(line) = lines.next() {
            draw_cells(
                &self.columns,
                buffer,
                line,
                &titles.collect_vec(),
                &widths,
                None,
            );
        }
        for ((line, cells), place) in lines.zip(rows).zip(window) {
            let highlight = (place == self.cursor).then_some(SELECTED);
            highlight.into_iter().for_each(|highlight| {
                buffer.set_style(
                    Rect {
                        x: line.x + 2,
                        width: line.width.saturating_sub(2),
                        ..line
                    },
                    highlight,
                )
            });
            if let Some(status) = self
                .table
                .status(self.shown[place] as usize)
                .filter(|_| line.width > 1)
            {
                buffer.set_string(line.x + 1, line.y, mark(status), style(status.into()));
            }
            draw_cells(&self.columns, buffer, line, &cells, &widths, highlight);
        }
    }

    /// Draws the list in a frame, and returns the room inside if the table is empty, for the caller to say why.
    pub fn draw_pane(&mut self, buffer: &mut Buffer, area: Rect, title: &str) -> Option<Rect> {
        let inside = theme::pane(buffer, area, title, &self.status());
        if self.table.count() == 0 {
            return Some(inside);
        }
        self.draw(buffer, inside);
        None
    }
}

fn draw_cells<T: Table>(
    columns: &[crate::report::Column<T>],
    buffer: &mut Buffer,
    line: Rect,
    cells: &[Cell],
    widths: &[usize],
    highlight: Option<Style>,
) {
    let mut x = usize::from(line.x) + GUTTER;
    for ((cell, width), column) in cells
        .iter()
        .zip(widths)
        .zip(columns)
        .filter(|((_, width), _)| **width > 0)
    {
        if x + width > usize::from(line.right()) {
            break;
        }
        let text = shortened(&cell.text, *width);
        let start = if column.fit == Fit::Number {
            x + width - text.width()
        } else {
            x
        };
        buffer.set_stringn(
            start as u16,
            line.y,
            text,
            *width,
            highlight.unwrap_or(style(cell.tone)),
        );
        x += width + GAP;
    }
}
