//! What the common keys do to a list.

use super::{List, Outdated};
use crate::checks::Status;
use crate::data::Subject;
use crate::report::{Details, Table};
use crate::tui::keys::Action;
use crate::tui::view::Reaction;

/// Beyond any last row, with room to add to it.
const FAR_END: usize = usize::MAX / 2;

/// What every list can do, whatever its rows are.
pub(in crate::tui) trait Rows {
    fn act(&mut self, action: Action) -> Reaction;
    fn filter(&self) -> &str;
    fn set_filter(&mut self, filter: &str);
    /// Whether a filter or `!` hides rows.
    fn is_narrowed(&self) -> bool;
    /// These three are of the selected row.
    fn details(&mut self) -> Details;
    fn subject(&mut self) -> Option<Subject>;
    fn copy(&mut self) -> Option<String>;
}

/// Where a moving key leads from `position`, with `page` rows in view. It may lead past the end.
pub(in crate::tui) fn moved(action: Action, position: usize, page: usize) -> Option<usize> {
    Some(match action {
        Action::Up => position.saturating_sub(1),
        Action::Down => position + 1,
        Action::Top => 0,
        Action::Bottom => FAR_END,
        Action::PageUp => position.saturating_sub(page),
        Action::PageDown => position + page,
        Action::HalfPageUp => position.saturating_sub(page.div_ceil(2)),
        Action::HalfPageDown => position + page.div_ceil(2),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// `steps` away from `start`, in a ring of `count`.
    fn around(self, start: usize, steps: usize, count: usize) -> usize {
        match self {
            Self::Forward => (start + steps) % count,
            Self::Backward => (start + count - steps) % count,
        }
    }
}

impl<T: Table> Rows for List<T> {
    fn act(&mut self, action: Action) -> Reaction {
        self.catch_up();
        match action {
            Action::NextProblem => return self.find_problem(Direction::Forward),
            Action::PreviousProblem => return self.find_problem(Direction::Backward),
            Action::ProblemsOnly => self.toggle_problems_only(),
            Action::SortNext => self.cycle_sort(Direction::Forward),
            Action::SortPrevious => self.cycle_sort(Direction::Backward),
            Action::SortReverse => self.reverse(),
            Action::Back if self.is_narrowed() => {
                self.pin();
                self.clear_filters();
            }
            _ => match moved(action, self.cursor, self.height) {
                Some(position) => self.move_to(position),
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
        self.outdate(Outdated::Filter);
    }

    fn is_narrowed(&self) -> bool {
        self.problems_only || !self.filter.is_empty()
    }

    fn details(&mut self) -> Details {
        let row = self.selected();
        row.map(|row| self.table.details(row)).unwrap_or_default()
    }

    fn subject(&mut self) -> Option<Subject> {
        self.selected().and_then(|row| self.table.subject(row))
    }

    fn copy(&mut self) -> Option<String> {
        self.selected().and_then(|row| self.table.copy(row))
    }
}

impl<T: Table> List<T> {
    fn move_to(&mut self, position: usize) {
        self.set_cursor(position);
        self.pin();
    }

    fn find_problem(&mut self, direction: Direction) -> Reaction {
        let count = self.shown.len();
        for steps in 1..=count {
            let position = direction.around(self.cursor, steps, count);
            let status = self.table.status(self.shown[position] as usize);
            if status.is_some_and(Status::is_problem) {
                self.move_to(position);
                return Reaction::Handled;
            }
        }
        Reaction::Say("No problems in this list".into())
    }

    fn toggle_problems_only(&mut self) {
        self.pin();
        self.problems_only = !self.problems_only;
        self.outdate(Outdated::Filter);
    }

    fn reverse(&mut self) {
        self.pin();
        self.is_reversed = !self.is_reversed;
        self.ordered.reverse();
        self.outdate(Outdated::Filter);
    }

    fn cycle_sort(&mut self, direction: Direction) {
        self.pin();
        let choices = self.sort_choices();
        let current = choices.iter().position(|each| *each == self.sort_column);
        let next = match (current, direction) {
            (Some(current), _) => direction.around(current, 1, choices.len()),
            (None, Direction::Forward) => 0,
            (None, Direction::Backward) => choices.len() - 1,
        };
        self.sort_by(choices[next]);
    }

    /// The table's own order, then each column on screen, which those that have been empty so far
    /// are not. A list that has drawn no cell offers its first column.
    fn sort_choices(&self) -> Vec<Option<usize>> {
        let on_screen = (0..self.columns.len()).filter(|column| self.widest_cells[*column] > 0);
        let mut choices = vec![None];
        choices.extend(on_screen.map(Some));
        if choices.len() == 1 && !self.columns.is_empty() {
            choices.push(Some(0));
        }
        choices
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Column;
    use crate::report::table::key_of;

    /// A word that ends in `!` has a problem.
    struct Words(&'static [&'static str]);

    impl Table for Words {
        fn columns(&self) -> Vec<Column<Self>> {
            let word = |table: &Self, row: usize| table.0[row].into();
            vec![Column::words("WORD", word)]
        }

        fn count(&self) -> usize {
            self.0.len()
        }

        fn key(&self, row: usize) -> u64 {
            key_of(self.0[row])
        }

        fn status(&self, row: usize) -> Option<Status> {
            self.0[row].ends_with('!').then_some(Status::Fail)
        }

        fn details(&self, _: usize) -> Details {
            Details::default()
        }

        fn subject(&self, _: usize) -> Option<Subject> {
            None
        }
    }

    #[test]
    fn the_selection_follows_its_thing_into_a_new_table() {
        let mut list = List::new(Words(&["a", "b", "c"]));
        list.act(Action::Down);
        list.set_table(Words(&["c", "new", "a", "b"]));
        assert_eq!(list.selected(), Some(3));
    }

    #[test]
    fn the_search_for_a_problem_wraps_around() {
        let mut list = List::new(Words(&["a", "b!", "c", "d!"]));
        list.act(Action::PreviousProblem);
        assert_eq!(list.selected(), Some(3));
        list.act(Action::NextProblem);
        assert_eq!(list.selected(), Some(1));
    }
}
