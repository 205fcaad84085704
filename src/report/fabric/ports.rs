//! Ports, each with its peer.

use super::state_cell;
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::traffic::Measure;
use crate::report::table::{Fit, RowTest, contains, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table};
use std::sync::Arc;

pub struct PortTable {
    analysis: Arc<Analysis>,
    pub ports: Vec<PortRef>,
    is_one_node: bool,
}

impl PortTable {
    pub fn of_node(analysis: Arc<Analysis>, node: Option<NodeId>) -> Self {
        Self {
            is_one_node: true,
            ..Self::of_nodes(analysis, node.as_slice())
        }
    }

    /// Switches first.
    pub fn of_fabric(analysis: Arc<Analysis>) -> Self {
        let graph = analysis.graph();
        let nodes = [&graph.by_tier[..], &graph.adapters].concat();
        Self::of_nodes(analysis, &nodes)
    }

    fn of_nodes(analysis: Arc<Analysis>, nodes: &[NodeId]) -> Self {
        let ports = nodes
            .iter()
            .flat_map(|id| {
                analysis
                    .graph()
                    .fabric
                    .node(*id)
                    .external_ports()
                    .map(|port| PortRef::new(*id, port.number))
            })
            .collect();
        Self {
            analysis,
            ports,
            is_one_node: false,
        }
    }

    /// Empty where the screen's title says it already.
    fn own(&self, row: usize, cell: impl Fn(&Analysis, PortRef) -> Cell) -> Cell {
        if self.is_one_node {
            Cell::default()
        } else {
            cell(&self.analysis, self.ports[row])
        }
    }

    fn measure_rank(&self, row: usize, measure: Measure) -> u64 {
        !(self
            .analysis
            .model
            .traffic
            .link_measure(self.analysis.graph(), self.ports[row], measure)
            .unwrap_or(0.0) as u64)
    }
}

impl Table for PortTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("NODE", Fit::Words, 0, |t: &Self, row| {
                t.own(row, |analysis, at| analysis.name_cell(at.node))
            }),
            Column::new("GUID", Fit::Whole, 5, |t: &Self, row| {
                t.own(row, |analysis, at| {
                    analysis
                        .graph()
                        .fabric
                        .node(at.node)
                        .guid
                        .to_string()
                        .into()
                })
            }),
            Column::new("LID", Fit::Number, 5, |t: &Self, row| {
                t.own(row, |analysis, at| {
                    analysis
                        .graph()
                        .fabric
                        .node(at.node)
                        .lid(at.number)
                        .to_string()
                        .into()
                })
            }),
            Column::new("PORT", Fit::Number, 0, |t: &Self, row| {
                t.ports[row].number.to_string().into()
            }),
            Column::new("STATE", Fit::Whole, 1, |t: &Self, row| {
                state_cell(t.analysis.port(t.ports[row]))
            }),
            Column::new("RATE", Fit::Whole, 0, |t: &Self, row| {
                Cell::maybe(t.analysis.rate(t.ports[row]))
            })
            .ranked(|t: &Self, row| t.analysis.rate_rank(t.ports[row])),
            Column::new("PEER", Fit::Words, 0, |t: &Self, row| {
                t.analysis.peer_cell(t.ports[row])
            }),
            Column::new("TRAFFIC", Fit::Number, 2, |t: &Self, row| {
                t.analysis.measure_cell(t.ports[row], Measure::Busy)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Busy)),
            Column::new("WAIT", Fit::Number, 4, |t: &Self, row| {
                t.analysis.measure_cell(t.ports[row], Measure::Congested)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Congested)),
            Column::new("ERRORS", Fit::Number, 3, |t: &Self, row| {
                t.analysis.measure_cell(t.ports[row], Measure::Errors)
            })
            .ranked(|t: &Self, row| t.measure_rank(row, Measure::Errors)),
            Column::new("NOTE", Fit::Words, 0, |t: &Self, row| {
                t.analysis.note_cell(t.ports[row])
            })
            .ranked(|t: &Self, row| t.analysis.status_rank(t.ports[row])),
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

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        if !self.is_one_node {
            return self.analysis.port_matcher(word, |row| self.ports[row]);
        }
        let graph = self.analysis.graph();
        let peer_matches = move |row: usize| {
            graph
                .fabric
                .peer(self.ports[row])
                .is_some_and(|peer| contains(graph[peer.node].searched_text(word), word))
        };
        let columns = self.columns();
        Box::new(move |row| {
            peer_matches(row)
                || columns
                    .iter()
                    .any(|column| contains(&column.cell(self, row).text, word))
        })
    }
}
