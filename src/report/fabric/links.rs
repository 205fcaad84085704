//! Links, ranked by their counters.

use super::cells::PortRows;
use super::filter::matching_ports;
use super::measures::{self, MeasuredRows};
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::traffic::Measure;
use crate::report::table::{RowTest, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table};
use itertools::Itertools;
use std::sync::Arc;

/// A row for each cable, and then for each port that should have one.
pub struct LinkTable {
    pub analysis: Arc<Analysis>,
    /// Which of the graph's links have a row. None if all do.
    shown: Option<Vec<usize>>,
    dead_ends: Vec<PortRef>,
}

impl LinkTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        let graph = analysis.graph();
        let shown = graph.has_planes().then(|| {
            graph
                .links
                .iter()
                .positions(|link| analysis.is_worth_a_row(link.near))
                .collect()
        });
        let dead_ends = analysis.verdict.fabric.dead_ends().collect();
        Self {
            analysis,
            shown,
            dead_ends,
        }
    }

    fn cable_count(&self) -> usize {
        self.shown
            .as_ref()
            .map_or(self.analysis.graph().links.len(), Vec::len)
    }

    /// The cable's end on its switch, or on its lower switch.
    pub(crate) fn at(&self, row: usize) -> PortRef {
        match self.link_index(row) {
            Some(index) => self.analysis.graph().links[index].near,
            None => self.dead_ends[row - self.cable_count()],
        }
    }

    /// The column that ranks by `measure`.
    pub(crate) fn column_of(measure: Measure) -> usize {
        Self::all_columns()
            .iter()
            .position(|column| column.title == measures::title(measure))
            .expect("each measure has a column")
    }

    fn all_columns() -> Vec<Column<Self>> {
        vec![
            Column::words("FROM", Self::near_end_cell).sorted_as_listed(),
            Self::peer_column("TO"),
            Self::rate_column().dropped_when_narrow(1),
            Self::measure_column(Measure::Busy),
            Self::measure_column(Measure::Congested),
            Self::measure_column(Measure::Errors),
            Self::port_note_column().dropped_when_narrow(2),
        ]
    }

    fn near_end_cell(&self, row: usize) -> Cell {
        self.analysis.graph().describe(self.at(row)).into()
    }
}

impl PortRows for LinkTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.at(row)
    }
}

impl MeasuredRows for LinkTable {
    fn link_index(&self, row: usize) -> Option<usize> {
        (row < self.cable_count()).then(|| self.shown.as_ref().map_or(row, |shown| shown[row]))
    }
}

impl Table for LinkTable {
    fn columns(&self) -> Vec<Column<Self>> {
        Self::all_columns()
    }

    fn count(&self) -> usize {
        self.cable_count() + self.dead_ends.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.analysis.graph().fabric.key(self.at(row)))
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.port_status(self.at(row))
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.port_details(self.at(row))
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.port_subject(self.at(row)))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        matching_ports(self, word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_measure_has_its_column() {
        assert_eq!(Measure::ALL.map(LinkTable::column_of), [3, 4, 5]);
    }
}
