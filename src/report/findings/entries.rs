//! The evidence of one finding, however long.

use crate::checks::{Finding, Status};
use crate::data::Subject;
use crate::model::Model;
use crate::report::table::key_of;
use crate::report::{Analysis, Cell, Column, Details, Table, Tone};
use std::sync::Arc;

/// A row for each line, worst first.
pub(crate) struct EntryTable {
    analysis: Arc<Analysis>,
    /// None once the finding has gone.
    rank: Option<usize>,
}

impl EntryTable {
    pub(crate) fn new(analysis: Arc<Analysis>, rank: Option<usize>) -> Self {
        Self { analysis, rank }
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self.lines(), other.lines())
    }

    fn finding(&self) -> Option<&Finding> {
        self.rank.map(|rank| self.analysis.verdict.get(rank))
    }

    fn lines(&self) -> &[String] {
        self.finding().map_or(&[], |finding| &finding.evidence)
    }

    fn line_cell(&self, row: usize) -> Cell {
        self.lines()[row].as_str().into()
    }
}

impl Table for EntryTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![Column::words("ENTRY", Self::line_cell).sorted_as_listed()]
    }

    fn count(&self) -> usize {
        self.lines().len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(row)
    }

    fn status(&self, _row: usize) -> Option<Status> {
        self.finding().map(|finding| finding.status)
    }

    fn details(&self, row: usize) -> Details {
        Details::saying(&self.lines()[row], Tone::Plain)
    }

    /// The first of the finding's subjects that the line names.
    fn subject(&self, row: usize) -> Option<Subject> {
        let line = &self.lines()[row];
        let mut subjects = self.finding()?.subjects.iter();
        let is_named = |subject: &&Subject| names(line, subject, &self.analysis.model);
        subjects.find(is_named).cloned()
    }

    fn copy(&self, row: usize) -> Option<String> {
        Some(self.lines()[row].clone())
    }
}

fn names(line: &str, subject: &Subject, model: &Model) -> bool {
    let graph = &model.graph;
    let name = match graph.places(subject).next() {
        // Most subjects are passed over without being put into words.
        Some(place) if !line.contains(graph[place.node].name.as_str()) => return false,
        Some(place) => graph.describe_place(place),
        None => subject.to_string(),
    };
    let is_whole_word = |(start, _)| !line[start + name.len()..].starts_with(char::is_alphanumeric);
    line.match_indices(&name).any(is_whole_word)
}
