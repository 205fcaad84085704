//! Congestion parameters and changes to them, in words.

use super::table::{RowTest, contains, key_of};
use super::{Analysis, Cell, Column, Details, Table, Tone};
use crate::change::{self, Plan};
use crate::checks::Status;
use crate::data::congestion::Reading;
use crate::data::{Subject, counted};
use crate::model::parameters::{self, Coupling};
use crate::model::tunables::{OddValue, Tunable, Tunables};
use itertools::Itertools;
use std::sync::Arc;

/// Marks a value that differs from that of other NICs of its kind.
pub(crate) const ODD: &str = "*";

/// One parameter of one device.
fn value_cell(device: &Tunable, name: &str, is_odd: bool) -> Cell {
    match device.values.get(name).map(|value| &value.reading) {
        Some(Reading::Value(value)) if is_odd => Cell::toned(format!("{ODD}{value}"), Tone::Warn),
        Some(Reading::Value(value)) => value.to_string().into(),
        Some(Reading::Text(text)) => text.as_str().into(),
        Some(Reading::Error(_)) => Cell::toned("?", Tone::Unknown),
        None => Cell::dash(),
    }
}

/// What a parameter means, and the values that it takes.
pub(crate) fn parameter_details(name: &str) -> Details {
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
    details.value("Unit", parameter.unit);
    let bits = counted(parameter.bits as usize, "bit");
    details.value("Range", format!("{}, in {bits}", parameter.range_text()));
    if let Some(name) = parameter.mlxconfig {
        details.value("mlxconfig", format!("{name}_P1"));
    }
    if let Some(Coupling { partner, forced }) = parameter.also_sets {
        details.value(
            "Coupled",
            format!("a write also sets {partner} to {forced}"),
        );
    }
    details
}

/// A line for each distinct change, with the devices that it is made on.
pub(crate) fn plan_lines(plan: &Plan) -> Vec<String> {
    let devices = plan
        .changes()
        .map(|changed| (describe_change(changed.cell), changed.device))
        .into_group_map();
    plan.changes()
        .map(|changed| describe_change(changed.cell))
        .unique()
        .map(|change| format!("{change} on {}", devices[&change].iter().join(", ")))
        .collect()
}

fn describe_change(cell: &change::Cell) -> String {
    let before = cell.show(cell.before);
    let after = cell.show(cell.after);
    format!("{}: {before} -> {after}", cell.name)
}

/// A row for each parameter. Its name comes first, then a column for each NIC, then its unit.
pub(crate) struct ParameterTable {
    pub analysis: Arc<Analysis>,
    /// By row.
    pub odd_values: Vec<Vec<OddValue>>,
}

impl ParameterTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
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

    pub(crate) fn name(&self, row: usize) -> &str {
        &self.tunables().names[row]
    }

    /// Whether any cell is marked with [`ODD`].
    pub(crate) fn has_odd_values(&self) -> bool {
        self.odd_values.iter().any(|odd| !odd.is_empty())
    }

    fn tunables(&self) -> &Tunables {
        &self.analysis.model.tunables
    }

    fn name_cell(&self, row: usize) -> Cell {
        self.name(row).into()
    }

    fn device_cell(&self, row: usize, device: usize) -> Cell {
        let is_odd = self.odd_values[row].iter().any(|odd| odd.device == device);
        value_cell(&self.tunables().devices[device], self.name(row), is_odd)
    }

    fn unit_cell(&self, row: usize) -> Cell {
        let parameter = parameters::named(self.name(row));
        Cell::dim(parameter.map_or("", |parameter| parameter.unit))
    }
}

impl Table for ParameterTable {
    fn columns(&self) -> Vec<Column<Self>> {
        let mut columns = vec![Column::whole("PARAMETER", Self::name_cell)];
        for (index, device) in self.tunables().devices.iter().enumerate() {
            let cell = move |table: &Self, row| table.device_cell(row, index);
            columns.push(Column::number(&device.label, cell));
        }
        columns.push(Column::whole("UNIT", Self::unit_cell));
        columns
    }

    fn count(&self) -> usize {
        self.tunables().names.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.name(row))
    }

    fn status(&self, row: usize) -> Option<Status> {
        let is_odd = !self.odd_values[row].is_empty();
        is_odd.then_some(Status::Warn)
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
