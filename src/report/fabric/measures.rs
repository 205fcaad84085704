//! The columns that show a link's traffic, wait and errors.

use super::cells::PortRows;
use crate::data::fabric::PortRef;
use crate::model::traffic::{Measure, Reading};
use crate::report::{Analysis, Cell, Column, Tone, units};

/// A table whose rows have measures.
pub(super) trait MeasuredRows: PortRows {
    /// The row's place among the graph's links, where the table knows it.
    fn link_index(&self, row: usize) -> Option<usize>;

    fn amount(&self, row: usize, measure: Measure) -> Amount<'_> {
        Amount {
            analysis: self.analysis(),
            at: self.port_at(row),
            link_index: self.link_index(row),
            measure,
        }
    }

    fn measure_column(measure: Measure) -> Column<Self> {
        let cell = move |table: &Self, row| table.amount(row, measure).cell();
        let rank = move |table: &Self, row| table.amount(row, measure).rank();
        Column::number(title(measure), cell).sorted_by(rank)
    }
}

pub(super) fn title(measure: Measure) -> &'static str {
    match measure {
        Measure::Busy => "TRAFFIC",
        Measure::Congested => "WAIT",
        Measure::Errors => "ERRORS",
    }
}

/// A counter that has stopped at its maximum is never shown as a number.
pub(super) fn saturated_cell() -> Cell {
    Cell::toned("saturated", Tone::Unknown)
}

/// Of one port, and not of its link.
pub(super) fn wait_cell(reading: Option<Reading>) -> Cell {
    let Some(reading) = reading else {
        return Cell::dash();
    };
    if reading.is_saturated(Measure::Congested) {
        return saturated_cell();
    }
    let ticks = reading.measure(Measure::Congested);
    units::events(ticks, reading.seconds().is_some()).into()
}

/// One measure of one link, at its worse end.
pub(super) struct Amount<'a> {
    analysis: &'a Analysis,
    at: PortRef,
    link_index: Option<usize>,
    measure: Measure,
}

impl Amount<'_> {
    /// None if neither end was read.
    fn number(&self) -> Option<f64> {
        let model = &self.analysis.model;
        model
            .traffic
            .link_measure(&model.graph, self.at, self.measure)
    }

    fn is_saturated(&self) -> bool {
        let model = &self.analysis.model;
        let ends = model.graph.fabric.ends(self.at);
        ends.filter_map(|end| model.traffic.reading(&model.graph, end))
            .any(|reading| reading.is_saturated(self.measure))
    }

    fn cell(&self) -> Cell {
        let Some(number) = self.number() else {
            return Cell::default();
        };
        let is_rate = self.analysis.model.traffic.interval().is_some();
        if self.is_saturated() {
            saturated_cell()
        } else if number == 0.0 {
            Cell::dim("0")
        } else if self.measure == Measure::Busy {
            units::data(number, is_rate).into()
        } else {
            Cell::toned(units::events(number, is_rate), Tone::Warn)
        }
    }

    /// The model keeps a rounded copy of each link's number, so that 130,000 sort at once.
    fn rank(&self) -> u64 {
        let traffic = &self.analysis.model.traffic;
        highest_first(match self.link_index {
            Some(link) => traffic.ranking_measure(link, self.measure).into(),
            None => self.number().unwrap_or(0.0),
        })
    }
}

/// The bits of a float that is not negative sort as it does.
fn highest_first(number: f64) -> u64 {
    !number.to_bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_below_one_a_second_ranks_above_none() {
        let mut numbers = [0.0, 0.2, 5e10, 3.0];
        numbers.sort_by_key(|number| highest_first(*number));
        assert_eq!(numbers, [5e10, 3.0, 0.2, 0.0]);
    }
}
