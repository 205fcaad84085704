//! The changes since a baseline.

use crate::checks::Status;
use crate::data::Subject;
use crate::diff::{Change, Comparison};
use crate::report::table::{RowTest, contains, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table, Tone};
use std::sync::Arc;

/// One side of a change, in words.
pub fn side(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or("absent")
}

/// A row for each change. With no baseline there are none.
pub struct ChangeTable {
    pub analysis: Arc<Analysis>,
}

impl ChangeTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }

    pub(crate) fn at(&self, row: usize) -> &Change {
        let comparison = self.analysis.comparison();
        comparison
            .expect("a table with rows has a baseline")
            .get(row)
    }

    fn kind_cell(&self, row: usize) -> Cell {
        Cell::dim(self.at(row).id.name())
    }

    /// Brings each kind together, in no special order.
    fn kind_rank(&self, row: usize) -> u64 {
        key_of(self.at(row).id)
    }

    fn text_column(title: &str, tone: Tone, text: fn(&Change) -> &str) -> Column<Self> {
        let cell = move |table: &Self, row| Cell::toned(text(table.at(row)), tone);
        let rank = move |table: &Self, row| first_bytes(text(table.at(row)));
        Column::words(title, cell).sorted_by(rank)
    }
}

/// The start of a text as a sort key, which is enough to bring like rows together.
fn first_bytes(text: &str) -> u64 {
    let mut bytes = [0; size_of::<u64>()];
    let length = text.len().min(bytes.len());
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    u64::from_be_bytes(bytes)
}

impl Table for ChangeTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::whole("KIND", Self::kind_cell)
                .sorted_by(Self::kind_rank)
                .dropped_when_narrow(1),
            Self::text_column("WHAT", Tone::Plain, |change| &change.what),
            Self::text_column("BEFORE", Tone::Plain, |change| side(&change.before)),
            Self::text_column("AFTER", Tone::Accent, |change| side(&change.after)),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.comparison().map_or(0, Comparison::count)
    }

    fn key(&self, row: usize) -> u64 {
        let change = self.at(row);
        key_of((change.id, &change.what))
    }

    fn status(&self, _: usize) -> Option<Status> {
        Some(Status::Warn)
    }

    fn details(&self, row: usize) -> Details {
        let change = self.at(row);
        let mut details = Details::default();
        details.heading(&change.what);
        details.value("Before", side(&change.before));
        details.value("After", side(&change.after));
        details.value("Kind", change.id.name());
        details
    }

    /// For nodes that have gone, a port that led to them.
    fn subject(&self, row: usize) -> Option<Subject> {
        let subjects = &self.at(row).subjects;
        let graph = self.analysis.graph();
        let mut in_subnet = subjects
            .iter()
            .filter(|each| graph.places(each).next().is_some());
        in_subnet.next().or(subjects.first()).cloned()
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| {
            let change = self.at(row);
            let texts = [
                &change.what,
                change.id.name(),
                side(&change.before),
                side(&change.after),
            ];
            texts.iter().any(|text| contains(text, word))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_sorts_by_its_first_eight_bytes() {
        assert_eq!(first_bytes("ab"), 0x6162_0000_0000_0000);
        assert_eq!(first_bytes("abcdefghi"), 0x6162_6364_6566_6768);
    }
}
