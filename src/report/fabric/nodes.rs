//! Switches and hosts.

use super::state_cell;
use crate::checks::Status;
use crate::data::Subject;
use crate::report::table::{Fit, RowTest, contains, key_of};
use crate::report::{Analysis, Cell, Column, Details, Table, Tone};

use crate::data::fabric::{Node, NodeId, PortRef};
use itertools::Itertools;
use std::sync::Arc;

pub fn tier_name(tier: u8) -> String {
    ["-", "leaf", "spine", "core"]
        .get(usize::from(tier))
        .map_or_else(|| format!("tier {tier}"), |name| (*name).into())
}

impl Analysis {
    fn node(&self, id: NodeId) -> &Node {
        self.graph().fabric.node(id)
    }

    fn node_note(&self, id: NodeId) -> Cell {
        let (cell, problems) = (
            Cell::brief(self.verdict.fabric.about_node(self.graph(), id)),
            self.verdict.fabric.node(id).problems,
        );
        match problems {
            2.. => Cell {
                text: format!("{}; {} more", cell.text, problems - 1),
                ..cell
            },
            _ if cell.text.is_empty() && self.is_this_host(id) => {
                Cell::toned("this host", Tone::Dim)
            }
            _ => cell,
        }
    }

    fn node_note_rank(&self, id: NodeId) -> u64 {
        let verdict = self.verdict.fabric.node(id);
        verdict.worst.map_or(u64::MAX, |worst| {
            (worst as u64) << 16 | u64::from(!verdict.problems)
        })
    }

    fn node_with_findings(&self, id: NodeId) -> Details {
        let mut details = Details::default();
        self.node_details(id, &mut details);
        let of_ports = self
            .node(id)
            .ports
            .iter()
            .filter_map(|port| self.port_finding(PortRef::new(id, port.number)));
        let findings = self
            .verdict
            .fabric
            .about_node(self.graph(), id)
            .into_iter()
            .chain(of_ports)
            .unique_by(|finding| &finding.message)
            .collect_vec();
        if !findings.is_empty() {
            details.heading("Findings");
        }
        findings
            .into_iter()
            .take(8)
            .for_each(|finding| details.finding(finding));
        details
    }
}

pub struct SwitchTable {
    pub analysis: Arc<Analysis>,
}

impl SwitchTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl SwitchTable {
    pub fn id(&self, row: usize) -> NodeId {
        self.analysis.graph().by_tier[row]
    }

    fn cabled(&self, row: usize) -> usize {
        self.analysis.node(self.id(row)).neighbours().count()
    }
}

impl Table for SwitchTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("SWITCH", Fit::Words, 0, |t: &Self, row| {
                t.analysis.name_cell(t.id(row))
            })
            .ranked(|t: &Self, row| t.analysis.graph()[t.id(row)].rank.into()),
            Column::new("TIER", Fit::Whole, 1, |t: &Self, row| {
                tier_name(t.analysis.graph()[t.id(row)].tier).into()
            })
            .ranked(|_: &Self, row| row as u64),
            Column::new("LID", Fit::Number, 3, |t: &Self, row| {
                t.analysis.node(t.id(row)).lid(0).to_string().into()
            })
            .ranked(|t: &Self, row| t.analysis.node(t.id(row)).lid(0).into()),
            Column::new("GUID", Fit::Whole, 5, |t: &Self, row| {
                Cell::toned(t.analysis.node(t.id(row)).guid.to_string(), Tone::Dim)
            })
            .ranked(|t: &Self, row| t.analysis.node(t.id(row)).guid.bits()),
            Column::new("CABLED", Fit::Number, 2, |t: &Self, row| {
                format!(
                    "{}/{}",
                    t.cabled(row),
                    t.analysis.node(t.id(row)).port_count
                )
                .into()
            })
            .ranked(|t: &Self, row| t.cabled(row) as u64),
            Column::new("HOSTS", Fit::Number, 4, |t: &Self, row| {
                t.analysis.graph()[t.id(row)].adapters.to_string().into()
            })
            .ranked(|t: &Self, row| t.analysis.graph()[t.id(row)].adapters.into()),
            Column::new("UPLINKS", Fit::Number, 4, |t: &Self, row| {
                t.analysis.graph()[t.id(row)].uplinks.to_string().into()
            })
            .ranked(|t: &Self, row| t.analysis.graph()[t.id(row)].uplinks.into()),
            Column::new("NOTE", Fit::Words, 0, |t: &Self, row| {
                t.analysis.node_note(t.id(row))
            })
            .ranked(|t: &Self, row| t.analysis.node_note_rank(t.id(row))),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.graph().by_tier.len()
    }

    fn key(&self, row: usize) -> u64 {
        self.analysis.node(self.id(row)).guid.bits()
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis.verdict.fabric.node(self.id(row)).worst
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.node_with_findings(self.id(row))
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Node(self.analysis.node(self.id(row)).guid))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| {
            let facts = &self.analysis.graph()[self.id(row)];
            contains(facts.searched_text(word), word)
                || tier_name(facts.tier) == word
                || word.parse() == Ok(self.analysis.node(self.id(row)).lid(0))
        })
    }
}

pub struct HostTable {
    pub analysis: Arc<Analysis>,
}

impl HostTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl HostTable {
    /// The host's first cabled port.
    pub fn port(&self, row: usize) -> PortRef {
        let id = self.analysis.graph().adapters[row];
        self.analysis.graph().main_port(id)
    }

    fn node(&self, row: usize) -> &Node {
        self.analysis.node(self.analysis.graph().adapters[row])
    }

    fn lid(&self, row: usize) -> u16 {
        self.node(row).lid(self.port(row).number)
    }
}

impl Table for HostTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("HOST", Fit::Words, 0, |t: &Self, row| {
                t.analysis.name_cell(t.port(row).node)
            })
            .ranked(|_: &Self, row| row as u64),
            Column::new("LID", Fit::Number, 2, |t: &Self, row| {
                t.lid(row).to_string().into()
            })
            .ranked(|t: &Self, row| t.lid(row).into()),
            Column::new("GUID", Fit::Whole, 4, |t: &Self, row| {
                Cell::toned(t.node(row).guid.to_string(), Tone::Dim)
            })
            .ranked(|t: &Self, row| t.node(row).guid.bits()),
            Column::new("STATE", Fit::Whole, 3, |t: &Self, row| {
                state_cell(t.analysis.port(t.port(row)))
            })
            .ranked(|t: &Self, row| {
                t.analysis
                    .port(t.port(row))
                    .and_then(|port| port.state)
                    .map_or(0, |state| state as u64)
            }),
            Column::new("RATE", Fit::Whole, 1, |t: &Self, row| {
                Cell::maybe(t.analysis.rate(t.port(row)))
            })
            .ranked(|t: &Self, row| t.analysis.rate_rank(t.port(row))),
            Column::new("SWITCH PORT", Fit::Words, 0, |t: &Self, row| {
                t.analysis.peer_cell(t.port(row))
            })
            .ranked(|t: &Self, row| t.analysis.peer_rank(t.port(row))),
            Column::new("NOTE", Fit::Words, 0, |t: &Self, row| {
                t.analysis.node_note(t.port(row).node)
            })
            .ranked(|t: &Self, row| t.analysis.node_note_rank(t.port(row).node)),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.graph().adapters.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.node(row).guid)
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.analysis
            .verdict
            .fabric
            .node(self.analysis.graph().adapters[row])
            .worst
    }

    fn details(&self, row: usize) -> Details {
        self.analysis.node_with_findings(self.port(row).node)
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Node(self.node(row).guid))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        self.analysis.port_matcher(word, |row| self.port(row))
    }
}
