//! A table on screen, with its selection, filter and order.

mod draw;

use super::keys::Action;
use super::screen::Reaction;
use crate::checks::Status;
use crate::data::Subject;
use crate::report::{Column, Details, Table};

/// What every list can do, whatever its rows are.
pub trait Rows {
    fn act(&mut self, action: Action) -> Reaction;
    fn filter(&self) -> &str;
    fn set_filter(&mut self, filter: &str);
    /// Whether a filter or `!` hides rows.
    fn is_narrowed(&self) -> bool;
    fn details(&mut self) -> Details;
    fn subject(&mut self) -> Option<Subject>;
    fn copy(&mut self) -> Option<String>;
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Staleness {
    Fresh,
    Filter,
    Order,
}

pub struct List<T: Table> {
    table: T,
    columns: Vec<Column<T>>,
    /// Every row in order, and those of them that pass the filter.
    ordered: Vec<u32>,
    shown: Vec<u32>,
    staleness: Staleness,
    cursor: usize,
    /// The selected thing, once the user has chosen one. It outlives refreshes, sorts and filters.
    chosen: Option<u64>,
    top: usize,
    height: usize,
    filter: String,
    problems_only: bool,
    sort: Option<usize>,
    is_reversed: bool,
    /// The widest cell seen in each column, so that columns do not jump while scrolling.
    widths: Vec<usize>,
}

impl<T: Table> List<T> {
    pub fn new(table: T) -> Self {
        let columns = table.columns();
        Self {
            table,
            ordered: Vec::new(),
            shown: Vec::new(),
            staleness: Staleness::Order,
            cursor: 0,
            chosen: None,
            top: 0,
            height: 10,
            filter: String::new(),
            problems_only: false,
            sort: None,
            is_reversed: false,
            widths: vec![0; columns.len()],
            columns,
        }
    }

    pub fn table(&self) -> &T {
        &self.table
    }

    /// For changes that leave the rows as they are.
    pub fn table_mut(&mut self) -> &mut T {
        &mut self.table
    }

    pub fn set_table(&mut self, table: T) {
        self.columns = table.columns();
        self.widths.resize(self.columns.len(), 0);
        self.sort = self.sort.filter(|column| *column < self.columns.len());
        (self.table, self.staleness) = (table, Staleness::Order);
    }

    pub fn sort_by(&mut self, column: Option<usize>) {
        (self.sort, self.is_reversed, self.staleness) = (column, false, Staleness::Order);
    }

    /// Sorts, and starts from the top.
    pub fn rank_by(&mut self, column: usize) {
        self.sort_by(Some(column));
        (self.chosen, self.cursor) = (None, 0);
    }

    fn touch(&mut self, staleness: Staleness) {
        if staleness > self.staleness {
            self.staleness = staleness;
        }
    }

    /// Work is put off until the list is looked at.
    fn settle(&mut self) {
        match std::mem::replace(&mut self.staleness, Staleness::Fresh) {
            Staleness::Fresh => return,
            Staleness::Filter => {}
            Staleness::Order => {
                self.ordered = self.table.rows();
                self.sort
                    .into_iter()
                    .for_each(|column| self.columns[column].sort(&self.table, &mut self.ordered));
                if self.is_reversed {
                    self.ordered.reverse();
                }
            }
        }
        self.shown.clone_from(&self.ordered);
        self.table
            .retain(&mut self.shown, &self.filter, self.problems_only);
        let is_chosen = |row: &u32| Some(self.table.key(*row as usize)) == self.chosen;
        if self.chosen.is_some() && !self.shown.get(self.cursor).is_some_and(is_chosen) {
            self.cursor = self
                .shown
                .iter()
                .position(is_chosen)
                .unwrap_or(if self.is_narrowed() { 0 } else { self.cursor });
        }
        self.cursor = self.cursor.min(self.shown.len().saturating_sub(1));
    }

    /// The selected row of the table.
    pub fn selected(&mut self) -> Option<usize> {
        self.settle();
        self.shown.get(self.cursor).map(|row| *row as usize)
    }

    /// The rows that pass the filter, in order.
    pub fn shown(&mut self) -> &[u32] {
        self.settle();
        &self.shown
    }

    fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor.min(self.shown.len().saturating_sub(1));
        self.pin();
    }

    /// Makes the selection follow the thing that is under the cursor now.
    pub fn pin(&mut self) {
        self.chosen = self
            .selected()
            .map(|row| self.table.key(row))
            .or(self.chosen);
    }

    /// Selects the first row that `wanted` accepts, and drops the filter if it hides that row.
    pub fn select(&mut self, wanted: impl Fn(&T, usize) -> bool) -> bool {
        let Some(row) = (0..self.table.count()).find(|row| wanted(&self.table, *row)) else {
            return false;
        };
        if !self.shown().contains(&(row as u32)) {
            self.widen();
        }
        self.chosen = Some(self.table.key(row));
        self.touch(Staleness::Filter);
        true
    }

    fn widen(&mut self) {
        (self.filter, self.problems_only) = (String::new(), false);
        self.touch(Staleness::Filter);
    }

    fn find_problem(&mut self, is_forward: bool) -> Reaction {
        let count = self.shown.len();
        let mut places = (1..=count)
            .map(|step| (self.cursor + if is_forward { step } else { count - step }) % count);
        match places.find(|place| {
            self.table
                .status(self.shown[*place] as usize)
                .is_some_and(Status::is_problem)
        }) {
            Some(place) => self.move_to(place),
            None => return Reaction::Say("No problems in this list".into()),
        }
        Reaction::Handled
    }

    fn cycle_sort(&mut self, is_forward: bool) {
        // Columns that have been empty so far are not on screen.
        let mut choices: Vec<_> = [None]
            .into_iter()
            .chain(
                (0..self.columns.len())
                    .filter(|column| {
                        self.widths[*column] > 0
                            || (*column == 0 && self.widths.iter().all(|width| *width == 0))
                    })
                    .map(Some),
            )
            .collect();
        if !is_forward {
            choices.reverse();
        }
        let next = choices
            .iter()
            .position(|choice| *choice == self.sort)
            .map_or(0, |index| (index + 1) % choices.len());
        self.sort_by(choices[next]);
    }
}

/// Where a moving key leads from `position`, with `page` rows in view.
pub fn moved(action: Action, position: usize, page: usize) -> Option<usize> {
    Some(match action {
        Action::Up => position.saturating_sub(1),
        Action::Down => position + 1,
        Action::Top => 0,
        Action::Bottom => usize::MAX / 2,
        Action::PageUp => position.saturating_sub(page),
        Action::PageDown => position + page,
        Action::HalfPageUp => position.saturating_sub(page.div_ceil(2)),
        Action::HalfPageDown => position + page.div_ceil(2),
        _ => return None,
    })
}

impl<T: Table> Rows for List<T> {
    fn act(&mut self, action: Action) -> Reaction {
        self.settle();
        match action {
            Action::NextProblem | Action::PreviousProblem => {
                return self.find_problem(action == Action::NextProblem);
            }
            Action::ProblemsOnly => {
                self.pin();
                self.problems_only = !self.problems_only;
                self.touch(Staleness::Filter);
            }
            Action::SortNext | Action::SortPrevious => {
                self.pin();
                self.cycle_sort(action == Action::SortNext);
            }
            Action::SortReverse => {
                self.pin();
                self.is_reversed = !self.is_reversed;
                self.ordered.reverse();
                self.touch(Staleness::Filter);
            }
            Action::Back if self.is_narrowed() => {
                self.pin();
                self.widen();
            }
            _ => match moved(action, self.cursor, self.height) {
                Some(cursor) => self.move_to(cursor),
                None => return Reaction::Ignored,
            },
        }
        Reaction::Handled
    }

    fn filter(&self) -> &str {
        &self.filter
    }

    fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        self.touch(Staleness::Filter);
    }

    fn is_narrowed(&self) -> bool {
        self.problems_only || !self.filter.is_empty()
    }

    fn details(&mut self) -> Details {
        self.selected()
            .map(|row| self.table.details(row))
            .unwrap_or_default()
    }

    fn subject(&mut self) -> Option<Subject> {
        self.selected().and_then(|row| self.table.subject(row))
    }

    fn copy(&mut self) -> Option<String> {
        self.selected().and_then(|row| self.table.copy(row))
    }
}
