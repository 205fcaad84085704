//! A table whose cells are formatted on demand, so that the explorer pays only for the rows in
//! view.

use super::{Column, Details};
use crate::checks::Status;
use crate::data::Subject;
use std::hash::{BuildHasher, Hash};

/// Whether a row, by its number, passes a filter.
pub(super) type RowTest<'a> = Box<dyn Fn(usize) -> bool + 'a>;

/// Rows, numbered from 0, and the columns that show them.
pub trait Table: Sized + Sync + 'static {
    /// They may depend on what the table holds.
    fn columns(&self) -> Vec<Column<Self>>;

    fn count(&self) -> usize;

    /// The same for the same thing in any snapshot, so that a selection can follow it.
    fn key(&self, row: usize) -> u64;

    /// The worst that was found about the row.
    fn status(&self, row: usize) -> Option<Status>;

    fn details(&self, row: usize) -> Details;

    /// What the row is about.
    fn subject(&self, row: usize) -> Option<Subject>;

    /// What to put on the clipboard.
    fn copy(&self, row: usize) -> Option<String> {
        self.subject(row).map(|subject| subject.to_string())
    }

    /// Tests rows for one word of a filter, given in lower case.
    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        matching_any_cell(self, word)
    }

    /// Keeps the rows that match every word of `filter`, and if asked, only those with a problem.
    fn retain(&self, rows: &mut Vec<u32>, filter: &str, problems_only: bool) {
        if problems_only {
            rows.retain(|row| self.status(*row as usize).is_some_and(Status::is_problem));
        }
        for word in filter.to_lowercase().split_whitespace() {
            let test = self.matching(word);
            rows.retain(|row| test(*row as usize));
        }
    }

    /// Every row, in the table's own order.
    fn rows(&self) -> Vec<u32> {
        (0..self.count() as u32).collect()
    }
}

/// Tests rows by the text that they show.
pub(super) fn matching_any_cell<'a, T: Table>(table: &'a T, word: &'a str) -> RowTest<'a> {
    let columns = table.columns();
    Box::new(move |row| {
        let mut cells = columns.iter().map(|column| column.cell(table, row));
        cells.any(|cell| contains(&cell.text, word))
    })
}

/// Whether `text` holds `word`, which is in lower case.
pub(super) fn contains(text: &str, word: &str) -> bool {
    let text = text.as_bytes();
    let word = word.as_bytes();
    let Some(first) = word.first() else {
        return true;
    };
    let mut starts = memchr::memchr2_iter(*first, first.to_ascii_uppercase(), text);
    starts.any(|start| {
        let part = text.get(start..start + word.len());
        part.is_some_and(|part| part.eq_ignore_ascii_case(word))
    })
}

/// A value for [`Table::key`].
pub(crate) fn key_of(identity: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_either_case() {
        assert!(contains("Leaf-04 NDR", "ndr"));
        assert!(contains("Leaf-04 NDR", "leaf"));
        assert!(contains("", ""));
        assert!(!contains("Leaf-04 ND", "ndr"));
    }
}
