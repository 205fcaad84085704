//! A table on screen, with its selection, filter and order.

mod draw;
mod fit;
mod rows;

pub(super) use rows::{Rows, moved};

use crate::report::{Column, Table};

/// What the paging keys go by before the first frame.
pub(super) const HEIGHT_UNTIL_DRAWN: usize = 10;

/// What must be worked out again before the list is looked at. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outdated {
    Nothing,
    Filter,
    Order,
}

/// A *row* is an index into the table, and a *position* is one into the rows that are shown.
pub(super) struct List<T: Table> {
    table: T,
    columns: Vec<Column<T>>,
    /// Every row, in order.
    ordered: Vec<u32>,
    /// Those of them that pass the filter.
    shown: Vec<u32>,
    outdated: Outdated,
    /// The position of the selection.
    cursor: usize,
    /// The key of the selected thing, once the user has chosen one. It outlives refreshes, sorts
    /// and filters.
    chosen: Option<u64>,
    /// The first position in view, and how many were in view when it was last drawn.
    top: usize,
    height: usize,
    filter: String,
    problems_only: bool,
    sort_column: Option<usize>,
    is_reversed: bool,
    /// The widest cell seen in each column, so that columns do not jump while scrolling.
    widest_cells: Vec<usize>,
}

impl<T: Table> List<T> {
    pub fn new(table: T) -> Self {
        let columns = table.columns();
        Self {
            table,
            ordered: Vec::new(),
            shown: Vec::new(),
            outdated: Outdated::Order,
            cursor: 0,
            chosen: None,
            top: 0,
            height: HEIGHT_UNTIL_DRAWN,
            filter: String::new(),
            problems_only: false,
            sort_column: None,
            is_reversed: false,
            widest_cells: vec![0; columns.len()],
            columns,
        }
    }

    pub fn table(&self) -> &T {
        &self.table
    }

    pub fn columns(&self) -> &[Column<T>] {
        &self.columns
    }

    /// For changes that leave the rows as they are, and so need no new sort or filter.
    pub fn table_mut(&mut self) -> &mut T {
        &mut self.table
    }

    pub fn set_table(&mut self, table: T) {
        self.columns = table.columns();
        self.widest_cells.resize(self.columns.len(), 0);
        self.sort_column
            .take_if(|column| *column >= self.columns.len());
        self.table = table;
        self.outdate(Outdated::Order);
    }

    /// None is the table's own order.
    pub fn sort_by(&mut self, column: Option<usize>) {
        self.sort_column = column;
        self.is_reversed = false;
        self.outdate(Outdated::Order);
    }

    /// Sorts, and starts from the top.
    pub fn rank_by(&mut self, column: usize) {
        self.sort_by(Some(column));
        self.chosen = None;
        self.cursor = 0;
    }

    /// The selected row.
    pub fn selected(&mut self) -> Option<usize> {
        self.catch_up();
        self.shown.get(self.cursor).map(|row| *row as usize)
    }

    /// Makes the selection follow the thing that is under the cursor now.
    pub fn pin(&mut self) {
        if let Some(row) = self.selected() {
            self.chosen = Some(self.table.key(row));
        }
    }

    /// Selects the first row that `is_wanted` accepts, and drops the filter if it hides that row.
    /// False if there is no such row.
    pub fn select(&mut self, is_wanted: impl Fn(&T, usize) -> bool) -> bool {
        let Some(row) = (0..self.table.count()).find(|row| is_wanted(&self.table, *row)) else {
            return false;
        };
        self.catch_up();
        if !self.shown.contains(&(row as u32)) {
            self.clear_filters();
        }
        self.chosen = Some(self.table.key(row));
        self.outdate(Outdated::Filter);
        true
    }

    fn clear_filters(&mut self) {
        self.filter.clear();
        self.problems_only = false;
        self.outdate(Outdated::Filter);
    }

    fn outdate(&mut self, part: Outdated) {
        self.outdated = self.outdated.max(part);
    }

    /// Sorting and filtering are put off until the list is looked at.
    fn catch_up(&mut self) {
        if self.outdated == Outdated::Order {
            self.sort();
        }
        if self.outdated >= Outdated::Filter {
            self.shown.clone_from(&self.ordered);
            self.table
                .retain(&mut self.shown, &self.filter, self.problems_only);
            self.follow_chosen();
            self.set_cursor(self.cursor);
        }
        self.outdated = Outdated::Nothing;
    }

    fn sort(&mut self) {
        self.ordered = self.table.rows();
        if let Some(column) = self.sort_column {
            self.columns[column].sort(&self.table, &mut self.ordered);
        }
        if self.is_reversed {
            self.ordered.reverse();
        }
    }

    /// If the chosen thing is not shown, a filtered list starts from the top, and any other stays
    /// where it is.
    fn follow_chosen(&mut self) {
        let Some(chosen) = self.chosen else {
            return;
        };
        let is_chosen = |row: &u32| self.table.key(*row as usize) == chosen;
        if self.shown.get(self.cursor).is_some_and(is_chosen) {
            return;
        }
        match self.shown.iter().position(is_chosen) {
            Some(position) => self.cursor = position,
            None if self.is_narrowed() => self.cursor = 0,
            None => {}
        }
    }

    fn set_cursor(&mut self, position: usize) {
        self.cursor = position.min(self.shown.len().saturating_sub(1));
    }
}
