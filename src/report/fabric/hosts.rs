//! The hosts' adapters.

use super::cells::PortRows;
use super::filter::matching_ports;
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::{NodeId, PortRef};
use crate::report::table::{RowTest, key_of};
use crate::report::{Analysis, Column, Details, Table};
use std::sync::Arc;

/// A row for each adapter, in order of name, so a host with eight has eight rows.
pub struct HostTable {
    pub analysis: Arc<Analysis>,
}

impl HostTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }

    /// The adapter's first cabled port.
    pub(crate) fn port(&self, row: usize) -> PortRef {
        self.analysis.graph().main_port(self.id(row))
    }

    fn id(&self, row: usize) -> NodeId {
        self.analysis.graph().adapters[row]
    }
}

impl PortRows for HostTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.port(row)
    }

    fn node_at(&self, row: usize) -> NodeId {
        self.id(row)
    }
}

impl Table for HostTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::words("HOST", Self::of_its_node(Analysis::name_cell)).sorted_as_listed(),
            Self::lid_column().dropped_when_narrow(2),
            Self::guid_column().dropped_when_narrow(4),
            Column::whole("STATE", Self::of_port(Analysis::state_cell))
                .sorted_by(Self::of_port(Analysis::state_rank))
                .dropped_when_narrow(3),
            Self::rate_column().dropped_when_narrow(1),
            Self::peer_column("SWITCH PORT"),
            Self::node_note_column(),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.graph().adapters.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.analysis.node(self.id(row)).guid)
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.node_status(self.id(row))
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.node_details(self.id(row))
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.analysis.graph().fabric.node_subject(self.id(row)))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        matching_ports(self, word)
    }
}
