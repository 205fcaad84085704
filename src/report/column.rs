//! A table's column: its title, its cells, its order, and how it gives way on a narrow screen.

use super::Cell;
use crate::data::natural_key;

/// How a column's cells take up room.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// May be shortened.
    Words,
    /// Shown whole or not at all.
    Whole,
    /// Whole, and aligned right.
    Number,
}

/// Gives a value for each row of a table `T`.
pub trait ByRow<T, V>: Fn(&T, usize) -> V + Send + Sync + 'static {}

impl<T, V, F: Fn(&T, usize) -> V + Send + Sync + 'static> ByRow<T, V> for F {}

/// A column of the table `T`. Unless told otherwise, it is kept on a narrow screen and sorts by its
/// text.
pub struct Column<T> {
    pub title: String,
    pub fit: Fit,
    /// On a narrow screen the highest goes first, and 0 last.
    pub drop_rank: u8,
    cell: Box<dyn ByRow<T, Cell>>,
    sort_key: Option<Box<dyn ByRow<T, u64>>>,
}

impl<T: 'static> Column<T> {
    fn new(title: &str, fit: Fit, cell: impl ByRow<T, Cell>) -> Self {
        Self {
            title: title.into(),
            fit,
            drop_rank: 0,
            cell: Box::new(cell),
            sort_key: None,
        }
    }

    /// Text that may be shortened.
    pub(crate) fn words(title: &str, cell: impl ByRow<T, Cell>) -> Self {
        Self::new(title, Fit::Words, cell)
    }

    /// Text that is shown whole or not at all.
    pub(super) fn whole(title: &str, cell: impl ByRow<T, Cell>) -> Self {
        Self::new(title, Fit::Whole, cell)
    }

    /// Text that is shown whole, and aligned right.
    pub(super) fn number(title: &str, cell: impl ByRow<T, Cell>) -> Self {
        Self::new(title, Fit::Number, cell)
    }

    /// A whole number, which gives both the cell and the order.
    pub(super) fn integer(title: &str, value: fn(&T, usize) -> u64) -> Self {
        Self::number(title, move |table: &T, row| Cell::plain(value(table, row))).sorted_by(value)
    }

    /// Of a table's columns, the one with the highest `drop_rank` is dropped first.
    pub(super) fn dropped_when_narrow(self, drop_rank: u8) -> Self {
        Self { drop_rank, ..self }
    }

    /// Lowest first. A key is quicker than the text, which matters in a table that can be long.
    pub(super) fn sorted_by(self, key: impl ByRow<T, u64>) -> Self {
        Self {
            sort_key: Some(Box::new(key)),
            ..self
        }
    }

    /// For the column by which the table's rows are ordered already.
    pub(super) fn sorted_as_listed(self) -> Self {
        self.sorted_by(|_: &T, row| row as u64)
    }
}

impl<T> Column<T> {
    pub fn cell(&self, table: &T, row: usize) -> Cell {
        (self.cell)(table, row)
    }

    /// Rows that tie stay in the order that they had.
    pub(crate) fn sort(&self, table: &T, rows: &mut [u32]) {
        if let Some(key) = &self.sort_key {
            rows.sort_by_cached_key(|row| key(table, *row as usize));
        } else {
            rows.sort_by_cached_key(|row| natural_key(&self.cell(table, *row as usize).text));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Names = [&'static str; 3];

    fn name(names: &Names, row: usize) -> Cell {
        names[row].into()
    }

    fn order(column: Column<Names>) -> [u32; 3] {
        let mut rows = [0, 2, 1];
        column.sort(&["leaf-10", "leaf-9", "core-100"], &mut rows);
        rows
    }

    #[test]
    fn a_column_sorts_by_its_text_unless_it_has_a_key() {
        assert_eq!(order(Column::words("NAME", name)), [2, 1, 0]);
        assert_eq!(
            order(Column::words("NAME", name).sorted_as_listed()),
            [0, 1, 2]
        );
        let length = |names: &Names, row: usize| names[row].len() as u64;
        assert_eq!(order(Column::integer("LENGTH", length)), [1, 0, 2]);
    }
}
