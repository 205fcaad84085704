//! Links, ranked by their counters, and the counters of each port.

use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::traffic::{Measure, Reading};
use crate::report::table::{Fit, RowTest, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table, Tone, units};
use itertools::Itertools;
use std::sync::Arc;

pub struct LinkTable {
    pub analysis: Arc<Analysis>,
}

impl LinkTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl LinkTable {
    pub fn at(&self, row: usize) -> PortRef {
        self.analysis.graph().links[row].near
    }

    /// The column that ranks by `measure`.
    pub fn column_of(measure: Measure) -> usize {
        3 + measure as usize
    }

    /// Highest first. The bits of a float that is not negative sort as it does.
    fn measure_rank(&self, row: usize, measure: Measure) -> u64 {
        let value = self.analysis.model.traffic.ranking_measure(row, measure);
        (!value.to_bits()).into()
    }
}

impl Table for LinkTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("FROM", Fit::Words, 0, |t: &Self, row| {
                t.analysis.graph().describe(t.at(row)).into()
            })
            .ranked(|_: &Self, row| row as u64),
            Column::new("TO", Fit::Words, 0, |t: &Self, row| {
                t.analysis.peer_cell(t.at(row))
            })
            .ranked(|t: &Self, row| t.analysis.peer_rank(t.at(row))),
            Column::new("RATE", Fit::Whole, 1, |t: &Self, row| {
                Cell::maybe(t.analysis.rate(t.at(row)))
            })
            .ranked(|t: &Self, row| t.analysis.rate_rank(t.at(row))),
            Column::new("TRAFFIC", Fit::Number, 0, |t: &Self, row| {
                t.analysis.measure_cell(t.at(row), Measure::Busy)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Busy)),
            Column::new("WAIT", Fit::Number, 0, |t: &Self, row| {
                t.analysis.measure_cell(t.at(row), Measure::Congested)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Congested)),
            Column::new("ERRORS", Fit::Number, 0, |t: &Self, row| {
                t.analysis.measure_cell(t.at(row), Measure::Errors)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Errors)),
            Column::new("NOTE", Fit::Words, 2, |t: &Self, row| {
                t.analysis.note_cell(t.at(row))
            })
            .ranked(|t: &Self, row| t.analysis.status_rank(t.at(row))),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.graph().links.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of((
            self.analysis.graph().fabric.node(self.at(row).node).guid,
            self.at(row).number,
        ))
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
        self.analysis.port_matcher(word, |row| self.at(row))
    }
}

pub struct CounterTable {
    analysis: Arc<Analysis>,
    pub ports: Vec<PortRef>,
}

impl CounterTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        let ports = analysis
            .model
            .traffic
            .ports
            .iter()
            .copied()
            .sorted_by_key(|at| analysis.name_rank(*at))
            .collect();
        Self { analysis, ports }
    }

    pub fn reading(&self, row: usize) -> Option<Reading<'_>> {
        self.analysis
            .model
            .traffic
            .reading(self.analysis.graph(), self.ports[row])
    }

    fn amount(
        &self,
        row: usize,
        measure: Measure,
        show: impl Fn(Reading, bool) -> Option<String>,
    ) -> Cell {
        match self.reading(row) {
            Some(reading) if reading.is_saturated(measure) => {
                Cell::toned("saturated", Tone::Unknown)
            }
            reading => {
                Cell::maybe(reading.and_then(|reading| show(reading, reading.seconds().is_some())))
            }
        }
    }

    fn errors(&self, row: usize) -> Cell {
        let counts = self
            .reading(row)
            .filter(|reading| reading.latest.has_errors())
            .into_iter()
            .flat_map(Reading::errors);
        let shown = counts.filter(|counter| counter.count.value > 0).map(
            |crate::model::traffic::Counter { count, rise: grown }| match grown {
                _ if count.saturated => format!("{}={} (saturated)", count.name, count.value),
                Some(grown @ 1..) => format!("{}={} (+{grown})", count.name, count.value),
                _ => format!("{}={}", count.name, count.value),
            },
        );
        Cell::from(shown.format(" ").to_string()).flagged(self.status(row))
    }
}

impl Table for CounterTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("NODE", Fit::Words, 0, |t: &Self, row| {
                t.analysis.name_cell(t.ports[row].node)
            }),
            Column::new("PORT", Fit::Number, 0, |t: &Self, row| {
                t.ports[row].number.to_string().into()
            }),
            Column::new("PEER", Fit::Words, 1, |t: &Self, row| {
                t.analysis.peer_cell(t.ports[row])
            }),
            Column::new("SENT", Fit::Number, 0, |t: &Self, row| {
                t.amount(row, Measure::Busy, |reading, is_rate| {
                    Some(units::data(reading.bytes()?.sent, is_rate))
                })
            }),
            Column::new("RECEIVED", Fit::Number, 0, |t: &Self, row| {
                t.amount(row, Measure::Busy, |reading, is_rate| {
                    Some(units::data(reading.bytes()?.received, is_rate))
                })
            }),
            Column::new("WAIT", Fit::Number, 0, |t: &Self, row| {
                t.amount(row, Measure::Congested, |reading, is_rate| {
                    Some(units::events(reading.measure(Measure::Congested), is_rate))
                })
            }),
            Column::new("ERRORS", Fit::Words, 0, Self::errors),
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
        let reading = self
            .reading(row)
            .filter(|reading| reading.latest.has_errors())?;
        Some(if reading.errors().any(|error| error.has_risen()) {
            Status::Fail
        } else {
            Status::Warn
        })
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.port_details(self.ports[row])
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.port_subject(self.ports[row]))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        self.analysis.port_matcher(word, |row| self.ports[row])
    }
}
