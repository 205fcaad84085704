//! Turns a listing's records into a fabric, by pairing the two lines for each cable.

use super::{FarEnd, NodeKey, Record, Row, SecondSweep, SweepOrigin};
use crate::data::fabric::{Fabric, Node, NodeId, NodeKind, Origin, Port, PortRef, Unreached};
use crate::data::{Guid, counted};
use crate::formats::warnings::{BadLine, ParseWarnings};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn join(
    records: Vec<Record>,
    second_sweep: Option<SecondSweep>,
    origins: &[SweepOrigin],
    warnings: &mut ParseWarnings,
) -> Fabric {
    let mut builder = Builder::default();
    let half_cables = builder.add_records(records, second_sweep);
    builder.connect_pairs(&half_cables);
    builder.connect_one_sided(&half_cables, warnings);
    for origin in origins {
        if let Some(at) = builder.find_origin(*origin) {
            builder.fabric.origins.push(Origin { device: None, at });
        }
    }
    builder.report(warnings);
    builder.fabric
}

/// A port, as the listing's lines refer to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ListedPort<'a> {
    node: NodeKey<'a>,
    number: u8,
}

impl<'a> ListedPort<'a> {
    fn of(far: FarEnd<'a>) -> Self {
        Self {
            node: far.key,
            number: far.port,
        }
    }
}

/// A cable, as the listing's lines refer to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ListedCable<'a> {
    from: ListedPort<'a>,
    to: ListedPort<'a>,
}

impl ListedCable<'_> {
    fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
        }
    }
}

/// A cable, as one line gives it.
struct HalfCable<'a> {
    line: usize,
    near: PortRef,
    near_key: NodeKey<'a>,
    far: FarEnd<'a>,
}

impl<'a> HalfCable<'a> {
    fn as_listed(&self) -> ListedCable<'a> {
        let from = ListedPort {
            node: self.near_key,
            number: self.near.number,
        };
        let to = ListedPort::of(self.far);
        ListedCable { from, to }
    }
}

/// What two records share if output was pasted twice.
#[derive(PartialEq, Eq, Hash)]
struct Fingerprint<'a> {
    guid: Guid,
    ports: Vec<PortFingerprint<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
struct PortFingerprint<'a> {
    number: u8,
    peer: Option<ListedPort<'a>>,
}

impl<'a> Fingerprint<'a> {
    fn of(record: &Record<'a>) -> Self {
        let ports = record.rows.iter().map(|row| PortFingerprint {
            number: row.port.number,
            peer: row.far.map(ListedPort::of),
        });
        Self {
            guid: record.node.guid,
            ports: ports.collect(),
        }
    }
}

#[derive(Default)]
struct Builder<'a> {
    fabric: Fabric,
    ids: FxHashMap<NodeKey<'a>, NodeId>,
    nodes_without_ports: usize,
    /// The line of each cable that is listed from one end only.
    one_sided_lines: Vec<usize>,
    /// How many cables had several lines to choose their other end from.
    ambiguous_cables: usize,
    /// A second sweep that differs from the first.
    unread_sweep: Option<SecondSweep>,
}

impl<'a> Builder<'a> {
    /// Adds the nodes and their ports, and gives the cables that are still to be connected.
    fn add_records(
        &mut self,
        records: Vec<Record<'a>>,
        second_sweep: Option<SecondSweep>,
    ) -> Vec<HalfCable<'a>> {
        let mut half_cables = Vec::new();
        let mut seen = FxHashSet::default();
        for (index, record) in records.into_iter().enumerate() {
            let is_repeat = !seen.insert(Fingerprint::of(&record));
            if is_repeat {
                continue;
            }
            if second_sweep.is_some_and(|sweep| index >= sweep.first_record) {
                self.unread_sweep = second_sweep;
                continue;
            }
            self.add_record(record, &mut half_cables);
        }
        half_cables
    }

    fn add_record(&mut self, record: Record<'a>, half_cables: &mut Vec<HalfCable<'a>>) {
        let Record { mut node, rows } = record;
        if node.port_count == 0 {
            infer_port_count_and_kind(&mut node, &rows);
        }
        if rows.is_empty() {
            self.nodes_without_ports += 1;
        }
        let port_0_count = usize::from(node.is_switch());
        node.ports.reserve_exact(rows.len() + port_0_count);
        let key = NodeKey::Guid(node.guid);
        let id = self.fabric.add(node);
        self.ids.insert(key, id);
        for row in rows {
            self.ids.insert(row.key, id);
            if let Some(far) = row.far {
                half_cables.push(HalfCable {
                    line: row.line,
                    near: PortRef::new(id, row.port.number),
                    near_key: row.key,
                    far,
                });
            }
            add_port(self.fabric.node_mut(id), row);
        }
    }

    /// Connects the cables that are listed from both ends.
    fn connect_pairs(&mut self, half_cables: &[HalfCable<'a>]) {
        let mut unpaired: FxHashMap<ListedCable, Vec<PortRef>> = FxHashMap::default();
        for half in half_cables {
            let cable = half.as_listed();
            if let Some(candidates) = unpaired.get_mut(&cable.reversed())
                && let Some(far) = candidates.pop()
            {
                if !candidates.is_empty() {
                    self.ambiguous_cables += 1;
                }
                self.fabric.connect(half.near, far);
            } else {
                unpaired.entry(cable).or_default().push(half.near);
            }
        }
    }

    /// Connects the rest, each on the word of its one line.
    fn connect_one_sided(&mut self, half_cables: &[HalfCable<'a>], warnings: &mut ParseWarnings) {
        for half in half_cables {
            if self.fabric.peer(half.near).is_some() {
                continue;
            }
            let far = PortRef::new(self.find_or_add_node(half.far), half.far.port);
            if self.fabric.peer(far).is_some() || far == half.near {
                warnings.skip_line(half.line, BadLine::FarPortTaken);
                continue;
            }
            self.one_sided_lines.push(half.line);
            let rate = self.fabric.port(half.near).and_then(|port| port.rate);
            self.fabric.connect(half.near, far);
            self.fabric.port_mut(far).rate = rate;
            fill_in_from_mention(self.fabric.node_mut(far.node), half.far);
        }
    }

    fn find_or_add_node(&mut self, far: FarEnd<'a>) -> NodeId {
        let entry = self.ids.entry(far.key);
        *entry.or_insert_with(|| self.fabric.add(mentioned_node(far)))
    }

    fn find_origin(&self, origin: SweepOrigin) -> Option<PortRef> {
        let id = *self.ids.get(&NodeKey::Guid(origin.node_guid))?;
        let ports = &self.fabric.node(id).ports;
        let port = ports.iter().find(|port| port.guid == origin.port_guid)?;
        Some(PortRef::new(id, port.number))
    }

    fn report(&self, warnings: &mut ParseWarnings) {
        if let Some(line) = self.one_sided_lines.first() {
            let cables = counted(self.one_sided_lines.len(), "cable");
            warnings.add_incomplete(format!(
                "it lists {cables} from one end only, first on line {line}"
            ));
        } else if self.nodes_without_ports > 0 && self.fabric.nodes.len() > 1 {
            let nodes = counted(self.nodes_without_ports, "node");
            warnings.add_incomplete(format!("it lists no ports for {nodes}"));
        }
        if let Some(SecondSweep { line, .. }) = self.unread_sweep {
            warnings.add(format!(
                "a second sweep starts on line {line}, differs from the first, and is not read. \
                 To compare them, split the file and use diff"
            ));
        }
        if self.ambiguous_cables > 0 {
            let cables = counted(self.ambiguous_cables, "cable");
            warnings.add(format!(
                "{cables} could join several nodes that share a name or a GUID"
            ));
        }
    }
}

/// For listings that do not count a node's ports. Only a switch has one GUID on several ports.
fn infer_port_count_and_kind(node: &mut Node, rows: &[Row]) {
    node.port_count = rows.iter().map(|row| row.port.number).max().unwrap_or(0);
    if rows.len() > 1 && rows.iter().all(|row| row.port.guid == rows[0].port.guid) {
        node.kind = NodeKind::Switch;
    }
}

fn add_port(node: &mut Node, row: Row) {
    let mut port = row.port;
    if node.is_switch() {
        move_address_to_port_0(node, &mut port);
    }
    if port.is_up() && row.far.is_none() {
        port.unreached = Some(Unreached::NoAnswer);
    }
    let number = port.number;
    *node.port_mut(number) = port;
}

/// Some listings repeat a switch's LID and GUID on the line for each port.
fn move_address_to_port_0(switch: &mut Node, port: &mut Port) {
    if switch.port(0).is_none() {
        let port_0 = switch.port_mut(0);
        port_0.guid = port.guid;
        port_0.lid = port.lid;
    }
    port.guid = Guid::UNSET;
    port.lid = 0;
}

/// A node that lines mention, and that has no record.
fn mentioned_node(far: FarEnd) -> Node {
    let guid = match far.key {
        NodeKey::Guid(guid) => guid,
        NodeKey::Lid(_) | NodeKey::Name(_) => Guid::UNSET,
    };
    Node {
        guid,
        kind: far.kind,
        description: far.description.map(Into::into),
        ..Node::default()
    }
}

/// Takes what another node's line says of a port that has no line of its own.
fn fill_in_from_mention(node: &mut Node, mention: FarEnd) {
    node.frontier = true;
    node.port_count = node.port_count.max(mention.port);
    let addressed = node.port_mut(if node.is_switch() { 0 } else { mention.port });
    addressed.lid = mention.lid;
    if !addressed.guid.is_set() {
        addressed.guid = mention.port_guid;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An adapter whose port 1 leads to port 1 of another.
    fn record(line: usize, guid: u64, far_guid: u64) -> Record<'static> {
        let guid = Guid::new(guid);
        let far = FarEnd {
            key: NodeKey::Guid(Guid::new(far_guid)),
            port: 1,
            kind: NodeKind::Ca,
            description: None,
            lid: 9,
            port_guid: Guid::UNSET,
        };
        let row = Row {
            line,
            key: NodeKey::Guid(guid),
            port: Port {
                number: 1,
                ..Port::default()
            },
            far: Some(far),
        };
        let node = Node {
            guid,
            ..Node::default()
        };
        let rows = vec![row];
        Record { node, rows }
    }

    #[test]
    fn two_lines_make_one_cable_even_if_pasted_twice() {
        let records = vec![record(1, 1, 2), record(2, 2, 1), record(3, 1, 2)];
        let mut warnings = ParseWarnings::default();
        let fabric = join(records, None, &[], &mut warnings);
        assert_eq!(fabric.nodes.len(), 2);
        assert_eq!(fabric.peer(PortRef::new(0, 1)), Some(PortRef::new(1, 1)));
        assert_eq!(warnings.into_gap(""), None);
    }

    #[test]
    fn a_node_that_is_only_mentioned_gets_the_first_cable_that_claims_it() {
        let records = vec![record(1, 1, 3), record(2, 2, 3)];
        let mut warnings = ParseWarnings::default();
        let fabric = join(records, None, &[], &mut warnings);
        assert!(fabric.node(2).frontier);
        assert_eq!(fabric.node(2).lid(1), 9);
        assert_eq!(
            warnings.into_gap("").unwrap().reason.as_str(),
            "the file is incomplete: it lists 1 cable from one end only, first on line 1; \
             line 2 looks like data but cannot be read"
        );
    }
}
