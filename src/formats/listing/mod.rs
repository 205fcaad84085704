//! A listing that gives each cable twice, once from each end. A reader fills a `Listing` line by
//! line, and `finish` joins it into a fabric.

mod join;
mod sweep_errors;

use super::ReadError;
use super::error::check_record_count;
use super::warnings::{BadLine, ParseWarnings};
use crate::data::advice::ASK_FOR_FABRIC;
use crate::data::fabric::{Node, NodeKind, Port};
use crate::data::{Coverage, Guid, Section};
use crate::snapshot::Snapshot;
use rustc_hash::{FxHashMap, FxHashSet};

/// The tool that printed a listing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Ibnetdiscover,
    IbnetdiscoverPorts,
    Iblinkinfo,
}

impl Tool {
    fn command(self) -> &'static str {
        match self {
            Self::Ibnetdiscover => "ibnetdiscover",
            Self::IbnetdiscoverPorts => "ibnetdiscover -p",
            Self::Iblinkinfo => "iblinkinfo",
        }
    }

    fn prints_node_guids(self) -> bool {
        self == Self::Ibnetdiscover
    }
}

/// How a line refers to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum NodeKey<'a> {
    Guid(Guid),
    Lid(u16),
    Name(&'a str),
}

/// What a line says of the other end of its cable.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct FarEnd<'a> {
    pub key: NodeKey<'a>,
    pub port: u8,
    pub kind: NodeKind,
    pub description: Option<&'a str>,
    pub lid: u16,
    pub port_guid: Guid,
}

/// The line for one port.
pub(super) struct Row<'a> {
    pub line: usize,
    /// How the line for the other end refers to this port's node.
    pub key: NodeKey<'a>,
    pub port: Port,
    pub far: Option<FarEnd<'a>>,
}

/// A node, and the lines for its ports.
struct Record<'a> {
    node: Node,
    rows: Vec<Row<'a>>,
}

impl<'a> Record<'a> {
    fn row_for(&self, port: u8) -> Option<&Row<'a>> {
        self.rows.iter().find(|row| row.port.number == port)
    }
}

/// The port that a sweep started from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SweepOrigin {
    pub node_guid: Guid,
    pub port_guid: Guid,
}

/// Where a sweep from the same port starts over.
#[derive(Clone, Copy)]
struct SecondSweep {
    line: usize,
    first_record: usize,
}

#[derive(Default)]
pub(super) struct Listing<'a> {
    records: Vec<Record<'a>>,
    /// The index of the latest record with each GUID.
    latest_with_guid: FxHashMap<Guid, usize>,
    origins: Vec<SweepOrigin>,
    seen_origins: FxHashSet<SweepOrigin>,
    second_sweep: Option<SecondSweep>,
    pub hops: Option<u8>,
    pub warnings: ParseWarnings,
}

impl<'a> Listing<'a> {
    pub fn check_size(&self) -> Result<(), ReadError> {
        check_record_count(self.records.len())
    }

    pub fn add_origin(&mut self, origin: SweepOrigin, line: usize) {
        if self.seen_origins.insert(origin) {
            self.origins.push(origin);
        } else if !self.records.is_empty() {
            let first_record = self.records.len();
            self.second_sweep
                .get_or_insert(SecondSweep { line, first_record });
        }
    }

    pub fn start_record(&mut self, node: Node) {
        self.push_record(node, Vec::new());
    }

    fn push_record(&mut self, node: Node, rows: Vec<Row<'a>>) {
        self.latest_with_guid.insert(node.guid, self.records.len());
        self.records.push(Record { node, rows });
    }

    /// The node under whose heading the next row goes.
    pub fn current_node(&mut self) -> Result<&mut Node, BadLine> {
        let record = self.records.last_mut().ok_or(BadLine::NoHeading)?;
        Ok(&mut record.node)
    }

    /// For listings in which a heading names the node.
    pub fn add_row(&mut self, row: Row<'a>) -> Result<(), BadLine> {
        let record = self.records.last_mut().ok_or(BadLine::NoHeading)?;
        // A port cannot be listed twice, unless the next record's heading was lost.
        if record.row_for(row.port.number).is_some() {
            return Err(BadLine::RepeatedPort);
        }
        record.rows.push(row);
        Ok(())
    }

    /// For listings in which each line names its own node. A port that is listed again with
    /// another far end is on a second node with the same GUID.
    pub fn add_row_of(&mut self, node: Node, row: Row<'a>) {
        let Some(&index) = self.latest_with_guid.get(&node.guid) else {
            self.push_record(node, vec![row]);
            return;
        };
        let record = &mut self.records[index];
        match record.row_for(row.port.number) {
            None => record.rows.push(row),
            Some(earlier) if earlier.far == row.far => {}
            Some(_) => self.push_record(node, vec![row]),
        }
    }

    /// `text` is the whole file, which may hold the tool's errors too. None if it listed no node.
    pub fn finish(mut self, text: &str, tool: Tool) -> Option<Snapshot> {
        if self.records.is_empty() {
            return None;
        }
        let warnings = &mut self.warnings;
        let mut fabric = join::join(self.records, self.second_sweep, &self.origins, warnings);
        fabric.hops = self.hops;
        fabric.port_guids_only = !tool.prints_node_guids();
        sweep_errors::apply(text, &mut fabric, warnings);
        let coverage = Coverage::partial_if(self.warnings.into_gap(ASK_FOR_FABRIC));
        Some(Snapshot {
            imported: vec![tool.command().into()],
            fabric: Section::undated(coverage, fabric),
            ..Snapshot::default()
        })
    }
}
