//! Ports, each with its peer.

use super::cells::PortRows;
use super::filter::matching_ports;
use super::measures::MeasuredRows;
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::traffic::Measure;
use crate::report::table::{RowTest, contains, key_of, matching_any_cell};
use crate::report::{Analysis, Cell, Column, Details, Table};
use itertools::Itertools;
use std::sync::Arc;

/// A row for each port that can take a cable, of one node or of all.
pub struct PortTable {
    analysis: Arc<Analysis>,
    pub ports: Vec<PortRef>,
    is_one_node: bool,
}

impl PortTable {
    /// With no node, it has no rows.
    pub(crate) fn of_node(analysis: Arc<Analysis>, node: Option<NodeId>) -> Self {
        let ports = external_ports(&analysis, node.as_slice());
        Self {
            analysis,
            ports,
            is_one_node: true,
        }
    }

    /// Switches first.
    pub fn of_fabric(analysis: Arc<Analysis>) -> Self {
        let graph = analysis.graph();
        let nodes = [&graph.by_tier[..], &graph.adapters].concat();
        let mut ports = external_ports(&analysis, &nodes);
        ports.retain(|at| analysis.is_worth_a_row(*at));
        Self {
            analysis,
            ports,
            is_one_node: false,
        }
    }

    /// The port, if its row should say which node it is on. For one node, the screen's title does.
    fn to_identify(&self, row: usize) -> Option<PortRef> {
        (!self.is_one_node).then(|| self.ports[row])
    }

    fn node_cell(&self, row: usize) -> Cell {
        self.to_identify(row)
            .map(|at| self.analysis.name_cell(at.node))
            .unwrap_or_default()
    }

    fn guid_cell(&self, row: usize) -> Cell {
        self.to_identify(row)
            .map(|at| Cell::plain(self.analysis.node(at.node).guid))
            .unwrap_or_default()
    }

    fn lid_cell(&self, row: usize) -> Cell {
        self.to_identify(row)
            .map(|at| Cell::plain(self.analysis.lid(at)))
            .unwrap_or_default()
    }

    fn peer_matches(&self, row: usize, word: &str) -> bool {
        let graph = self.analysis.graph();
        let peer = graph.fabric.peer(self.ports[row]);
        peer.is_some_and(|peer| contains(graph[peer.node].searched_text(word), word))
    }
}

fn external_ports(analysis: &Analysis, nodes: &[NodeId]) -> Vec<PortRef> {
    let mut ports = Vec::new();
    for &id in nodes {
        let own = analysis.node(id).external_ports();
        let listed = own.map(|port| PortRef::new(id, port.number));
        ports.extend(
            listed
                .merge(analysis.verdict.fabric.dead_ends_of(id))
                .dedup(),
        );
    }
    ports
}

impl PortRows for PortTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.ports[row]
    }
}

impl MeasuredRows for PortTable {
    fn link_index(&self, _: usize) -> Option<usize> {
        None
    }
}

impl Table for PortTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::words("NODE", Self::node_cell),
            Column::whole("GUID", Self::guid_cell).dropped_when_narrow(5),
            Column::number("LID", Self::lid_cell).dropped_when_narrow(5),
            Self::port_number_column(),
            Column::whole("STATE", Self::of_port(Analysis::state_cell)).dropped_when_narrow(1),
            Self::rate_column(),
            Column::words("PEER", Self::of_port(Analysis::peer_cell)),
            Self::measure_column(Measure::Busy).dropped_when_narrow(2),
            Self::measure_column(Measure::Congested).dropped_when_narrow(4),
            Self::measure_column(Measure::Errors).dropped_when_narrow(3),
            Self::port_note_column(),
        ]
    }

    fn count(&self) -> usize {
        self.ports.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.subject(row))
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.port_status(self.ports[row])
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.port_details(self.ports[row])
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.port_subject(self.ports[row]))
    }

    /// One node's own name would match all of its rows, so they are tested by what they show.
    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        if !self.is_one_node {
            return matching_ports(self, word);
        }
        let is_shown = matching_any_cell(self, word);
        Box::new(move |row| self.peer_matches(row, word) || is_shown(row))
    }
}
