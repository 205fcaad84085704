//! Switches, by tier.

use super::cells::PortRows;
use crate::checks::Status;
use crate::data::Subject;
use crate::data::fabric::{Node, NodeId, PortRef};
use crate::model::graph::NodeFacts;
use crate::report::table::{RowTest, contains};
use crate::report::{Analysis, Cell, Column, Details, Table};
use std::sync::Arc;

fn tier_name(tier: u8) -> String {
    match tier {
        0 => "-".into(),
        1 => "leaf".into(),
        2 => "spine".into(),
        3 => "core".into(),
        _ => format!("tier {tier}"),
    }
}

/// A row for each switch, by tier and then by name.
pub struct SwitchTable {
    pub analysis: Arc<Analysis>,
}

impl SwitchTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }

    pub(crate) fn id(&self, row: usize) -> NodeId {
        self.analysis.graph().by_tier[row]
    }

    fn node(&self, row: usize) -> &Node {
        self.analysis.node(self.id(row))
    }

    fn facts(&self, row: usize) -> &NodeFacts {
        &self.analysis.graph()[self.id(row)]
    }

    fn name_rank(&self, row: usize) -> u64 {
        self.facts(row).rank.into()
    }

    fn tier_cell(&self, row: usize) -> Cell {
        tier_name(self.facts(row).tier).into()
    }

    fn cable_count(&self, row: usize) -> u64 {
        self.node(row).neighbours().count() as u64
    }

    fn cabled_cell(&self, row: usize) -> Cell {
        format!("{}/{}", self.cable_count(row), self.node(row).port_count).into()
    }

    fn adapter_count(&self, row: usize) -> u64 {
        self.facts(row).adapters.into()
    }

    fn uplink_count(&self, row: usize) -> u64 {
        self.facts(row).uplinks.into()
    }
}

impl PortRows for SwitchTable {
    fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    fn port_at(&self, row: usize) -> PortRef {
        self.analysis.graph().main_port(self.id(row))
    }
}

impl Table for SwitchTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::words("SWITCH", Self::of_its_node(Analysis::name_cell))
                .sorted_by(Self::name_rank),
            Column::whole("TIER", Self::tier_cell)
                .sorted_as_listed()
                .dropped_when_narrow(1),
            Self::lid_column().dropped_when_narrow(3),
            Self::guid_column().dropped_when_narrow(5),
            Column::number("CABLED", Self::cabled_cell)
                .sorted_by(Self::cable_count)
                .dropped_when_narrow(2),
            Column::integer("HOSTS", Self::adapter_count).dropped_when_narrow(4),
            Column::integer("UPLINKS", Self::uplink_count).dropped_when_narrow(4),
            Self::node_note_column(),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.graph().by_tier.len()
    }

    fn key(&self, row: usize) -> u64 {
        self.node(row).guid.bits()
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.node_status(self.id(row))
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.node_details(self.id(row))
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Node(self.node(row).guid))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| {
            let facts = self.facts(row);
            contains(facts.searched_text(word), word)
                || tier_name(facts.tier) == word
                || word.parse() == Ok(self.node(row).lid(0))
        })
    }
}
