//! The cables that a packet crosses from one port to another.

use super::cells::PortRows;
use super::measures::{MeasuredRows, wait_cell};
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::{Link, PortRef};
use crate::model::traffic::Measure;
use crate::report::table::key_of;
use crate::report::{Analysis, Cell, Column, Details, Table};
use std::sync::Arc;

/// A row for each hop. A packet leaves by a hop's near end, and enters by its far end.
pub struct RouteTable {
    analysis: Arc<Analysis>,
    pub hops: Vec<Link>,
}

impl RouteTable {
    /// `exits` are the ports by which each node on the way is left.
    pub(crate) fn new(analysis: Arc<Analysis>, exits: &[PortRef]) -> Self {
        let fabric = &analysis.graph().fabric;
        let hops = exits.iter().filter_map(|exit| fabric.link(*exit)).collect();
        Self { analysis, hops }
    }

    fn exit(&self, row: usize) -> PortRef {
        self.hops[row].near
    }

    fn entry(&self, row: usize) -> PortRef {
        self.hops[row].far
    }

    fn exit_node_cell(&self, row: usize) -> Cell {
        Cell::plain(&self.analysis.graph()[self.exit(row).node].name)
    }

    fn exit_number(&self, row: usize) -> u64 {
        self.exit(row).number.into()
    }

    fn entry_node_cell(&self, row: usize) -> Cell {
        Cell::plain(&self.analysis.graph()[self.entry(row).node].name)
    }

    fn entry_number(&self, row: usize) -> u64 {
        self.entry(row).number.into()
    }

    fn entry_guid_cell(&self, row: usize) -> Cell {
        Cell::plain(self.analysis.node(self.entry(row).node).guid)
    }

    fn entry_lid(&self, row: usize) -> u64 {
        self.analysis.lid(self.entry(row)).into()
    }

    fn rate_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.analysis.rate(self.exit(row)))
    }

    /// Only the wait of the port that sends holds these packets up.
    fn wait_cell(&self, row: usize) -> Cell {
        let model = &self.analysis.model;
        wait_cell(model.traffic.reading(&model.graph, self.exit(row)))
    }

    fn note_cell(&self, row: usize) -> Cell {
        Cell::brief(self.analysis.port_finding(self.exit(row)))
    }
}

impl PortRows for RouteTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.exit(row)
    }
}

impl MeasuredRows for RouteTable {
    fn link_index(&self, _row: usize) -> Option<usize> {
        None
    }
}

impl Table for RouteTable {
    fn columns(&self) -> Vec<Column<Self>> {
        let mut columns = vec![
            Column::words("FROM", Self::exit_node_cell),
            Column::integer("OUT", Self::exit_number),
            Column::words("TO", Self::entry_node_cell),
            Column::integer("IN", Self::entry_number),
            Column::whole("GUID", Self::entry_guid_cell),
            Column::integer("LID", Self::entry_lid),
            Column::whole("RATE", Self::rate_cell),
        ];
        if !self.analysis.model.traffic.ports.is_empty() {
            columns.push(Column::number("WAIT", Self::wait_cell));
            columns.push(Self::measure_column(Measure::Errors));
        }
        columns.push(Column::words("NOTE", Self::note_cell));
        columns
    }

    fn count(&self) -> usize {
        self.hops.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.subject(row))
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.port_status(self.exit(row))
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.port_details(self.exit(row))
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.port_subject(self.exit(row)))
    }
}
