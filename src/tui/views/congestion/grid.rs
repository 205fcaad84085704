//! The parameter table as a grid that scrolls sideways, with the staged edits laid over it.

use crate::report::congestion::{ODD, ParameterTable};
use crate::report::{Cell, Column, Table, Tone};
use crate::tui::edits::Edits;
use crate::tui::list::List;
use crate::tui::theme::{BOLD, SELECTED, shortened, span, style};
use ratatui::text::{Line, Span};
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

const NARROWEST_NAME: usize = 9;
const WIDEST_NAME: usize = 30;
const WIDEST_VALUE: usize = 11;

pub(super) struct Grid<'a> {
    table: &'a ParameterTable,
    name_column: &'a Column<ParameterTable>,
    nic_columns: &'a [Column<ParameterTable>],
    edits: &'a Edits,
    selected_row: Option<usize>,
    selected_nic: usize,
    name_width: usize,
    /// Each with the space before it.
    nic_widths: Vec<usize>,
}

pub(super) fn is_odd(table: &ParameterTable, row: usize, nic: usize) -> bool {
    table.odd_values[row].iter().any(|odd| odd.device == nic)
}

impl<'a> Grid<'a> {
    pub(super) fn new(
        list: &'a List<ParameterTable>,
        edits: &'a Edits,
        selected_row: Option<usize>,
        selected_nic: usize,
    ) -> Self {
        let [name_column, nic_columns @ .., _unit] = list.columns() else {
            unreachable!("a parameter table has a column of names and one of units");
        };
        let table = list.table();
        let names = (0..table.count()).map(|row| name_column.cell(table, row).text.width());
        let mut grid = Self {
            table,
            name_column,
            nic_columns,
            edits,
            selected_row,
            selected_nic,
            name_width: names.max().unwrap_or(0).clamp(NARROWEST_NAME, WIDEST_NAME),
            nic_widths: Vec::new(),
        };
        grid.nic_widths = (0..nic_columns.len()).map(|nic| grid.width(nic)).collect();
        grid
    }

    /// Scrolls from `first` no further than it takes to show the selected NIC.
    pub(super) fn nics_in_view(&self, first: usize, width: u16) -> Range<usize> {
        // A column on each side is for the arrows that tell of more.
        let room = usize::from(width).saturating_sub(self.name_width + 2);
        in_view(&self.nic_widths, first, self.selected_nic, room)
    }

    pub(super) fn lines(&self, rows: &[usize], nics: &Range<usize>) -> Vec<Line<'static>> {
        let mut lines = vec![self.titles(nics)];
        lines.extend(rows.iter().map(|row| self.line(*row, nics)));
        lines
    }

    fn cell(&self, row: usize, nic: usize) -> Cell {
        let device = &self.table.analysis.model.tunables.devices[nic];
        match self.edits.staged_value(device, self.table.name(row)) {
            Some(value) => Cell::toned(format!("→{value}"), Tone::Accent),
            None => self.nic_columns[nic].cell(self.table, row),
        }
    }

    /// Every value has room for the odd mark, so that a column stays still when one turns odd.
    fn width(&self, nic: usize) -> usize {
        let mut width = self.nic_columns[nic].title.width();
        for row in 0..self.table.count() {
            let text = self.cell(row, nic).text;
            let unmarked = text.strip_prefix(ODD).unwrap_or(&text);
            width = width.max(unmarked.width().min(WIDEST_VALUE) + ODD.len());
        }
        1 + width
    }

    fn titles(&self, nics: &Range<usize>) -> Line<'static> {
        let more_before = if nics.start > 0 { "‹" } else { " " };
        let title = &self.name_column.title;
        let width = self.name_width;
        let mut line = Line::from(span(format!("{title:width$}{more_before}"), Tone::Dim));
        for nic in nics.clone() {
            let title = &self.nic_columns[nic].title;
            let width = self.nic_widths[nic];
            let style = if nic == self.selected_nic {
                BOLD
            } else {
                style(Tone::Dim)
            };
            line.push_span(Span::styled(format!("{title:>width$}"), style));
        }
        if nics.end < self.nic_columns.len() {
            line.push_span(span("›", Tone::Accent));
        }
        line
    }

    fn line(&self, row: usize, nics: &Range<usize>) -> Line<'static> {
        let is_selected_row = Some(row) == self.selected_row;
        let width = self.name_width;
        let name = shortened(&self.name_column.cell(self.table, row).text, width);
        let mut name = Span::from(format!("{name:width$} "));
        if is_selected_row {
            name.style = BOLD.patch(style(Tone::Accent));
        }
        let mut line = Line::from(name);
        for nic in nics.clone() {
            let cell = self.cell(row, nic);
            let width = self.nic_widths[nic] - 1;
            let text = shortened(&cell.text, width);
            let mut value = span(format!("{text:>width$}"), cell.tone);
            if is_selected_row && nic == self.selected_nic {
                value = value.patch_style(SELECTED);
            }
            line.push_span(" ");
            line.push_span(value);
        }
        line
    }
}

/// The columns that fit in `room`, starting as near to `first` as lets `selected` be among them.
fn in_view(widths: &[usize], first: usize, selected: usize, room: usize) -> Range<usize> {
    let starting_at = |first: usize| first..first + count_fitting(&widths[first..], room);
    (first.min(selected)..selected)
        .map(starting_at)
        .find(|columns| columns.contains(&selected))
        .unwrap_or_else(|| starting_at(selected))
}

fn count_fitting(widths: &[usize], room: usize) -> usize {
    let mut used = 0;
    for (count, width) in widths.iter().enumerate() {
        used += width;
        if used > room {
            return count;
        }
    }
    widths.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_scrolls_only_as_far_as_the_selection_needs() {
        let widths = [10; 6];
        assert_eq!(in_view(&widths, 0, 2, 35), 0..3);
        assert_eq!(in_view(&widths, 0, 4, 35), 2..5);
        assert_eq!(in_view(&widths, 2, 3, 35), 2..5);
        assert_eq!(in_view(&widths, 2, 1, 35), 1..4);
        assert_eq!(in_view(&widths, 0, 3, 9), 3..3);
    }
}
