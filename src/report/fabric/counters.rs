//! The counters of each port.

use super::cells::PortRows;
use super::filter::matching_ports;
use super::measures::{saturated_cell, wait_cell};
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::traffic::{Bytes, Counter, Measure, Reading};
use crate::report::table::{RowTest, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table, units};
use itertools::Itertools;
use std::sync::Arc;

/// A row for each port whose counters were read, in order of name.
pub struct CounterTable {
    analysis: Arc<Analysis>,
    pub ports: Vec<PortRef>,
}

impl CounterTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        let mut ports = analysis.model.traffic.ports.clone();
        ports.sort_by_key(|at| analysis.name_rank(*at));
        Self { analysis, ports }
    }

    fn reading(&self, row: usize) -> Option<Reading<'_>> {
        let model = &self.analysis.model;
        model.traffic.reading(&model.graph, self.ports[row])
    }

    fn reading_with_errors(&self, row: usize) -> Option<Reading<'_>> {
        self.reading(row)
            .filter(|reading| reading.latest.has_errors())
    }

    fn bytes_cell(&self, row: usize, direction: fn(Bytes) -> f64) -> Cell {
        let Some(reading) = self.reading(row) else {
            return Cell::dash();
        };
        if reading.is_saturated(Measure::Busy) {
            return saturated_cell();
        }
        match reading.bytes() {
            Some(bytes) => units::data(direction(bytes), reading.seconds().is_some()).into(),
            None => Cell::dash(),
        }
    }

    fn sent_cell(&self, row: usize) -> Cell {
        self.bytes_cell(row, |bytes| bytes.sent)
    }

    fn received_cell(&self, row: usize) -> Cell {
        self.bytes_cell(row, |bytes| bytes.received)
    }

    fn wait_cell(&self, row: usize) -> Cell {
        wait_cell(self.reading(row))
    }

    fn errors_cell(&self, row: usize) -> Cell {
        let Some(reading) = self.reading_with_errors(row) else {
            return Cell::default();
        };
        let counted = reading.errors().filter(|error| error.count.value > 0);
        Cell::from(counted.map(error_text).join(" ")).flagged(self.status(row))
    }
}

fn error_text(Counter { count, rise }: Counter) -> String {
    match rise {
        _ if count.saturated => format!("{}={} (saturated)", count.name, count.value),
        Some(rise @ 1..) => format!("{}={} (+{rise})", count.name, count.value),
        _ => format!("{}={}", count.name, count.value),
    }
}

impl PortRows for CounterTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.ports[row]
    }
}

impl Table for CounterTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::words("NODE", Self::of_its_node(Analysis::name_cell)),
            Self::port_number_column(),
            Self::peer_column("PEER").dropped_when_narrow(1),
            Column::number("SENT", Self::sent_cell),
            Column::number("RECEIVED", Self::received_cell),
            Column::number("WAIT", Self::wait_cell),
            Column::words("ERRORS", Self::errors_cell),
        ]
    }

    fn count(&self) -> usize {
        self.ports.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.subject(row))
    }

    /// Any error counts here, old ones too.
    fn status(&self, row: usize) -> Option<Status> {
        let reading = self.reading_with_errors(row)?;
        if reading.errors().any(Counter::has_risen) {
            Some(Status::Fail)
        } else {
            Some(Status::Warn)
        }
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.port_details(self.ports[row])
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.port_subject(self.ports[row]))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        matching_ports(self, word)
    }
}
