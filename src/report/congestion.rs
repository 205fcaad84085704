//! Congestion parameters and changes to them, in words.

use super::table::{Fit, RowTest, contains, key_of};
use super::{Analysis, Cell, Column, Details, Table, Tone};
use crate::change::Plan;
use crate::checks::Status;
use crate::data::Subject;
use crate::data::congestion::Reading;
use crate::model::parameters;
use crate::model::tunables::{OddValue, Tunable};
use itertools::Itertools;
use std::sync::Arc;

pub const ODD: &str = "*";

pub fn value_cell(device: &Tunable, name: &str, is_odd: bool) -> Cell {
    match device.values.get(name).map(|value| &value.reading) {
        Some(Reading::Value(value)) if is_odd => Cell::toned(format!("{ODD}{value}"), Tone::Warn),
        Some(Reading::Value(value)) => value.to_string().into(),
        Some(Reading::Text(text)) => text.as_str().into(),
        Some(Reading::Error(_)) => Cell::toned("?", Tone::Unknown),
        None => Cell::toned("-", Tone::Dim),
    }
}

pub fn parameter_details(name: &str) -> Details {
    let mut details = Details::default();
    details.heading(name);
    let Some(parameter) = parameters::named(name) else {
        details.text(
            "This file is not known here. It can be edited, with no check of its range.",
            Tone::Plain,
        );
        return details;
    };
    details.text(format!("{}.", parameter.meaning), Tone::Plain);
    details.field("Unit", Some(parameter.unit));
    details.field(
        "Range",
        Some(format!(
            "{}, in {}",
            parameter.range_text(),
            crate::data::counted(parameter.bits as usize, "bit")
        )),
    );
    details.field(
        "mlxconfig",
        parameter.mlxconfig.map(|name| format!("{name}_P1")),
    );
    details.field(
        "Coupled",
        parameter.also_sets.map(
            |parameters::Coupling {
                 partner,
                 forced: value,
             }| format!("a write also sets {partner} to {value}"),
        ),
    );
    details
}

/// A line for each distinct change, with the devices that it is made on.
pub fn plan_lines(plan: &Plan) -> Vec<String> {
    let describe = |cell: &crate::change::Cell| {
        format!(
            "{}: {} -> {}",
            cell.name,
            cell.show(cell.before),
            cell.show(cell.after)
        )
    };
    let changes = plan
        .changes()
        .map(|(step, cell)| (describe(cell), &step.device))
        .collect_vec();
    let devices = changes
        .iter()
        .map(|(change, device)| (change, device))
        .into_group_map();
    changes
        .iter()
        .map(|(change, _)| change)
        .unique()
        .map(|change| format!("{change} on {}", devices[change].iter().join(", ")))
        .collect()
}

/// A row for each parameter. Its name comes first, then a column for each NIC, then its unit.
pub struct ParameterTable {
    pub analysis: Arc<Analysis>,
    /// By row.
    pub odd_values: Vec<Vec<OddValue>>,
}

impl ParameterTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        let tunables = &analysis.model.tunables;
        let odd_values = tunables
            .names
            .iter()
            .map(|name| tunables.odd_ones(name))
            .collect();
        Self {
            analysis,
            odd_values,
        }
    }
}

impl ParameterTable {
    fn value(&self, row: usize, device: usize) -> Cell {
        let is_odd = self.odd_values[row].iter().any(|odd| odd.device == device);
        value_cell(
            &self.analysis.model.tunables.devices[device],
            self.name(row),
            is_odd,
        )
    }

    pub fn name(&self, row: usize) -> &str {
        &self.analysis.model.tunables.names[row]
    }
}

impl Table for ParameterTable {
    fn columns(&self) -> Vec<Column<Self>> {
        let mut columns = vec![Column::new(
            "PARAMETER",
            Fit::Whole,
            0,
            |table: &Self, row| table.name(row).into(),
        )];
        for (index, device) in self.analysis.model.tunables.devices.iter().enumerate() {
            columns.push(Column::new(
                device.label.as_str(),
                Fit::Number,
                0,
                move |table: &Self, row| table.value(row, index),
            ));
        }
        columns.push(Column::new("UNIT", Fit::Whole, 0, |table: &Self, row| {
            Cell::toned(
                parameters::named(table.name(row)).map_or("", |parameter| parameter.unit),
                Tone::Dim,
            )
        }));
        columns
    }

    fn count(&self) -> usize {
        self.analysis.model.tunables.names.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.name(row))
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis
            .model
            .tunables
            .odd_ones(self.name(row))
            .first()
            .map(|_| Status::Warn)
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| contains(self.name(row), word))
    }

    fn details(&self, row: usize) -> Details {
        parameter_details(self.name(row))
    }

    fn subject(&self, _: usize) -> Option<Subject> {
        None
    }

    fn copy(&self, row: usize) -> Option<String> {
        Some(self.name(row).into())
    }
}
