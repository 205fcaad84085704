//! Builds a fabric from a listing that gives each cable twice, once from each end.

use super::{Flaws, ReadError, sweep_errors};
use crate::data::advice::ASK_FOR_FABRIC;
use crate::data::fabric::{Fabric, Node, NodeId, NodeKind, Origin, Port, PortRef, Unreached};
use crate::data::{Coverage, Guid, Section, counted};
use crate::snapshot::Snapshot;
use rustc_hash::{FxHashMap, FxHashSet};

/// How a line refers to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    Guid(Guid),
    Lid(u16),
    Name(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
pub struct FarEnd<'a> {
    pub key: Key<'a>,
    pub port: u8,
    pub kind: NodeKind,
    pub description: Option<&'a str>,
    pub lid: u16,
    pub port_guid: Guid,
}

pub struct Row<'a> {
    pub line: usize,
    pub key: Key<'a>,
    pub port: Port,
    pub far: Option<FarEnd<'a>>,
}

#[derive(Default)]
pub struct Listing<'a> {
    records: Vec<(Node, Vec<Row<'a>>)>,
    latest_with_guid: FxHashMap<Guid, usize>,
    /// The node and port GUID that each sweep started from.
    origins: Vec<(Guid, Guid)>,
    seen_origins: FxHashSet<(Guid, Guid)>,
    /// Where a sweep from the same port starts over: its line, and how many records come before it.
    second_sweep: Option<(usize, usize)>,
    pub hops: Option<u8>,
    pub flaws: Flaws,
}

impl<'a> Listing<'a> {
    pub fn check_size(&self) -> Result<(), ReadError> {
        super::check_record_count(self.records.len())
    }

    pub fn start_record(&mut self, node: Node) {
        self.latest_with_guid.insert(node.guid, self.records.len());
        self.records.push((node, Vec::new()));
    }

    pub fn add_origin(&mut self, origin: (Guid, Guid), line: usize) {
        if self.seen_origins.insert(origin) {
            self.origins.push(origin);
        } else if !self.records.is_empty() {
            self.second_sweep.get_or_insert((line, self.records.len()));
        }
    }

    pub fn current(&mut self) -> Option<&mut Node> {
        self.records.last_mut().map(|(node, _)| node)
    }

    pub fn add_row(&mut self, row: Row<'a>) -> Option<()> {
        let (_, rows) = self.records.last_mut()?;
        // A port cannot be listed twice, unless the next record's heading was lost.
        rows.iter()
            .all(|other| other.port.number != row.port.number)
            .then(|| rows.push(row))
    }

    /// For listings in which each line names its own node.
    pub fn add_line(&mut self, node: Node, row: Row<'a>) {
        let known = self
            .latest_with_guid
            .get(&node.guid)
            .map(|index| &mut self.records[*index].1);
        match known.map(|rows| {
            (
                rows.iter()
                    .position(|other| other.port.number == row.port.number),
                rows,
            )
        }) {
            Some((None, rows)) => rows.push(row),
            Some((Some(same), rows)) if rows[same].far == row.far => {}
            _ => {
                self.start_record(node);
                self.add_row(row);
            }
        }
    }

    pub fn finish(mut self, text: &str, format: &str, port_guids_only: bool) -> Option<Snapshot> {
        if self.records.is_empty() {
            return None;
        }
        let mut fabric = Fabric {
            port_guids_only,
            hops: self.hops,
            ..Fabric::default()
        };
        let mut claims = Vec::new();
        let mut seen = FxHashSet::default();
        let mut by_key = FxHashMap::default();
        let (mut bare, mut unread_sweep) = (0, None);
        for (index, (mut node, rows)) in self.records.into_iter().enumerate() {
            // Output that was pasted twice.
            if !seen.insert((
                node.guid,
                rows.iter()
                    .map(|row| (row.port.number, row.far.map(|far| (far.key, far.port))))
                    .collect::<Vec<_>>(),
            )) {
                continue;
            }
            if let Some((line, _)) = self.second_sweep.filter(|(_, before)| index >= *before) {
                unread_sweep = Some(line);
                continue;
            }
            let id = fabric.nodes.len() as NodeId;
            if node.port_count == 0 {
                node.port_count = rows.iter().map(|row| row.port.number).max().unwrap_or(0);
                let has_one_guid = rows
                    .windows(2)
                    .all(|pair| pair[0].port.guid == pair[1].port.guid);
                node.kind = if rows.len() > 1 && has_one_guid {
                    NodeKind::Switch
                } else {
                    node.kind
                };
            }
            bare += usize::from(rows.is_empty());
            by_key.insert(Key::Guid(node.guid), id);
            node.ports
                .reserve_exact(rows.len() + usize::from(node.is_switch()));
            for Row {
                line,
                key,
                mut port,
                far,
            } in rows
            {
                if node.is_switch() && node.port(0).is_none() {
                    *node.port_mut(0) = Port {
                        guid: port.guid,
                        lid: port.lid,
                        ..Port::default()
                    };
                }
                if node.is_switch() {
                    (port.guid, port.lid) = (Guid::UNSET, 0);
                }
                port.unreached = (port.is_up() && far.is_none()).then_some(Unreached::NoAnswer);
                by_key.insert(key, id);
                claims.extend(far.map(|far| (PortRef::new(id, port.number), key, far, line)));
                let number = port.number;
                *node.port_mut(number) = port;
            }
            fabric.add(node);
        }

        let mut waiting: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        let mut ambiguous = 0;
        for (index, (near, key, far, _)) in claims.iter().enumerate() {
            let reverse = waiting
                .get_mut(&(far.key, far.port, *key, near.number))
                .filter(|others| !others.is_empty());
            ambiguous += usize::from(reverse.as_ref().is_some_and(|others| others.len() > 1));
            match reverse.and_then(Vec::pop) {
                Some(other) => fabric.connect(*near, claims[other].0),
                None => waiting
                    .entry((*key, near.number, far.key, far.port))
                    .or_default()
                    .push(index),
            }
        }
        let mut one_sided = Vec::new();
        for (near, _, far, line) in claims {
            if fabric.peer(near).is_some() {
                continue;
            }
            let id = *by_key
                .entry(far.key)
                .or_insert_with(|| fabric.add(stub(far)));
            let to = PortRef::new(id, far.port);
            if fabric.peer(to).is_some() || to == near {
                self.flaws.unreadable.push(line);
                continue;
            }
            one_sided.push(line);
            let rate = fabric.port(near).and_then(|port| port.rate);
            fabric.connect(near, to);
            fabric.port_mut(to).rate = rate;
            let node = fabric.node_mut(id);
            (node.frontier, node.port_count) = (true, node.port_count.max(far.port));
            let addressed = node.port_mut(if node.is_switch() { 0 } else { far.port });
            (addressed.lid, addressed.guid) =
                (far.lid, addressed.guid.if_set().unwrap_or(far.port_guid));
        }

        if let Some(line) = one_sided.first() {
            let cables = counted(one_sided.len(), "cable");
            self.flaws.others.push(format!(
                "the file is incomplete: it lists {cables} from one end only, first on line {line}"
            ));
        } else if bare > 0 && fabric.nodes.len() > 1 {
            self.flaws.others.push(format!(
                "the file is incomplete: it lists no ports for {}",
                counted(bare, "node")
            ));
        }
        self.flaws.others.extend(unread_sweep.map(|line| {
            format!("a second sweep starts on line {line}, differs from the first, and is not read. To compare them, split the file and use diff")
        }));
        if ambiguous > 0 {
            self.flaws.others.push(format!(
                "{} could join several nodes that share a name or a GUID",
                counted(ambiguous, "cable")
            ));
        }
        for (node_guid, port_guid) in self.origins {
            let id = by_key.get(&Key::Guid(node_guid)).copied();
            let at = id.and_then(|id| {
                Some(PortRef::new(
                    id,
                    fabric
                        .node(id)
                        .ports
                        .iter()
                        .find(|port| port.guid == port_guid)?
                        .number,
                ))
            });
            fabric
                .origins
                .extend(at.map(|at| Origin { device: None, at }));
        }
        self.flaws
            .others
            .extend(sweep_errors::apply(&sweep_errors::read(text), &mut fabric));
        let fabric = Section::undated(
            Coverage::partial_if(self.flaws.into_gap(ASK_FOR_FABRIC)),
            fabric,
        );
        Some(Snapshot {
            imported: vec![format.into()],
            fabric,
            ..Snapshot::default()
        })
    }
}

/// A node that lines mention, and that has no record.
fn stub(far: FarEnd) -> Node {
    let guid = if let Key::Guid(guid) = far.key {
        guid
    } else {
        Guid::UNSET
    };
    Node {
        guid,
        kind: far.kind,
        description: far.description.map(Into::into),
        ..Node::default()
    }
}
