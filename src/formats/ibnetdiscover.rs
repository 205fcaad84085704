//! The topology file of `ibnetdiscover`, and ibdiagnet's version of it.

use super::ReadError;
use super::cursor::Cursor;
use super::listing::{FarEnd, Key, Listing, Row};
use crate::data::fabric::{Fabric, Node, NodeKind, Port, Unreached};
use crate::data::rate::Rate;
use crate::data::{Guid, Millis, parse_hex};
use crate::model::NameMap;
use crate::snapshot::Snapshot;
use std::io::{self, Write};

/// Each kind's word, letter and GUID line.
fn spelling(kind: NodeKind) -> (&'static str, &'static str, &'static str) {
    match kind {
        NodeKind::Switch => ("Switch", "S", "switchguid"),
        NodeKind::Ca => ("Ca", "H", "caguid"),
        NodeKind::Router => ("Rt", "R", "rtguid"),
    }
}

const AT_HOP_LIMIT: &str = "The next node lies at the hop limit,";
const UNREACHED: &str = "The next node's neighbour was not reached on port";

const KINDS: [NodeKind; 3] = [NodeKind::Switch, NodeKind::Ca, NodeKind::Router];

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut listing = Listing::default();
    // The `key=value` lines come before the heading of the node that they describe.
    let mut next = Node::default();
    let mut has_heading = false;
    let mut pending = None;
    for (number, line) in super::lines(text) {
        listing.check_size()?;
        let mut cursor = Cursor(line);
        let outcome = if cursor.has("[") {
            // A shell's job notice, such as "[1]+ Done", is no port.
            let is_port = cursor.number::<u16>().is_some()
                && (cursor.rest().is_empty() || cursor.has("]"))
                && !cursor.0.starts_with(['+', '-']);
            is_port.then(|| read_port(Cursor(line), number, &mut listing).filter(|_| has_heading))
        } else if cursor.has("#") {
            read_origin(cursor)
                .into_iter()
                .for_each(|origin| listing.add_origin(origin, number));
            read_remark(cursor, &mut next, &mut listing);
            None
        } else if let Some(kind) = heading_kind(&mut cursor) {
            let node = read_heading(
                cursor,
                Node {
                    kind,
                    ..std::mem::take(&mut next)
                },
            );
            (has_heading, pending) = (node.is_some(), None);
            Some(node.map(|node| listing.start_record(node)))
        } else {
            let outcome = read_setting(cursor, &mut next);
            pending = pending.or(outcome.map(|_| number));
            outcome
        };
        listing
            .flaws
            .unreadable
            .extend((outcome == Some(None)).then_some(number));
    }
    listing.flaws.others.extend(
        pending.map(|line| format!("the file is incomplete: the record on line {line} is cut off")),
    );
    Ok(listing.finish(text, "ibnetdiscover", false))
}

fn read_origin(mut cursor: Cursor) -> Option<(Guid, Guid)> {
    cursor.eat("Initiated from node")?;
    let node = parse_hex(cursor.word())?;
    cursor.eat("port")?;
    Some((Guid::new(node), Guid::new(cursor.hex()?)))
}

/// Reads our own comments, which say what a sweep left out. Without them a diff would take that for gone.
fn read_remark(mut cursor: Cursor, node: &mut Node, listing: &mut Listing) {
    if cursor.has(AT_HOP_LIMIT) {
        (node.frontier, listing.hops) = (true, cursor.number());
    } else if let Some(number) = cursor
        .eat(UNREACHED)
        .and_then(|()| cursor.number())
        .filter(|number| *number > 0)
    {
        node.port_mut(number).unreached = Some(Unreached::NoAnswer);
    }
}

fn heading_kind(cursor: &mut Cursor) -> Option<NodeKind> {
    let mut after = *cursor;
    let kind = KINDS
        .into_iter()
        .find(|kind| after.has(spelling(*kind).0))
        .or_else(|| after.eat("Hca").map(|()| NodeKind::Ca))?;
    let mut ahead = after;
    ahead.number::<u16>()?;
    (ahead.rest().is_empty() || ahead.quote_mark().is_some()).then(|| *cursor = after)?;
    Some(kind)
}

/// None if the line is no setting; Some(None) if it is one that cannot be read.
fn read_setting(mut cursor: Cursor, node: &mut Node) -> Option<Option<()>> {
    let key = [
        "vendid",
        "devid",
        "sysimgguid",
        "switchguid",
        "caguid",
        "rtguid",
    ]
    .into_iter()
    .find(|key| cursor.has(key))?;
    cursor.eat("=")?;
    Some(cursor.hex::<u64>().map(|value| {
        match key {
            "vendid" => node.vendor_id = value as u32,
            "devid" => node.device_id = value as u16,
            "sysimgguid" => node.system_guid = Guid::new(value).if_set(),
            "switchguid" => {
                node.port_mut(0).guid = Guid::new(
                    cursor
                        .between("(", ")")
                        .and_then(parse_hex)
                        .unwrap_or(value),
                )
            }
            _ => {}
        }
    }))
}

fn read_id(cursor: &mut Cursor) -> Option<(NodeKind, Guid)> {
    cursor.quote_mark()?;
    let kind = KINDS
        .into_iter()
        .find(|kind| cursor.has(spelling(*kind).1))
        .or_else(|| cursor.eat("?").map(|()| NodeKind::Ca))?;
    cursor.eat("-")?;
    let guid = Guid::new(cursor.hex()?);
    cursor.quote_mark().map(|()| (kind, guid))
}

fn read_heading(mut cursor: Cursor, mut node: Node) -> Option<Node> {
    node.port_count = cursor.number().filter(|count| *count > 0)?;
    node.guid = read_id(&mut cursor)?.1;
    if cursor.has("#") {
        node.description = Some(cursor.quoted()?.into());
    }
    if !node.is_switch() {
        node.ports.retain(|port| port.number > 0);
        return Some(node);
    }
    let guid = node.guid;
    node.enhanced_port0 = cursor.has("enhanced");
    let port = node.port_mut(0);
    port.guid = port.guid.if_set().unwrap_or(guid);
    cursor.has("base");
    if !cursor.rest().is_empty() {
        ["port", "0"]
            .into_iter()
            .try_for_each(|word| cursor.eat(word))?;
        (port.lid, port.lmc) = read_address(&mut cursor)?;
    }
    Some(node)
}

fn read_address(cursor: &mut Cursor) -> Option<(u16, u8)> {
    let lid = cursor.eat("lid").and_then(|()| cursor.number())?;
    Some((lid, cursor.eat("lmc").and_then(|()| cursor.number())?))
}

/// Reads `[3]`, then any of `[ext 2]`, a port GUID in brackets, and a front-panel label such as `(1/3/1)`.
fn read_port_number(cursor: &mut Cursor) -> Option<(u8, Guid)> {
    let number = cursor
        .between("[", "]")?
        .trim()
        .parse()
        .ok()
        .filter(|number| *number > 0)?;
    let mut guid = 0;
    while let Some(inside) = cursor
        .between("(", ")")
        .or_else(|| cursor.between("[ext", "]").map(|_| ""))
    {
        guid = parse_hex(inside).unwrap_or(guid);
    }
    Some((number, Guid::new(guid)))
}

fn read_port<'a>(mut cursor: Cursor<'a>, line: usize, listing: &mut Listing<'a>) -> Option<()> {
    let (number, guid) = read_port_number(&mut cursor)?;
    let (kind, far_guid) = read_id(&mut cursor)?;
    let (far_port, port_guid) = read_port_number(&mut cursor)?;
    let mut port = Port {
        number,
        guid,
        ..Port::default()
    };
    let mut far = FarEnd {
        key: Key::Guid(far_guid),
        port: far_port,
        kind,
        description: None,
        lid: 0,
        port_guid,
    };
    if cursor.has("#") {
        if Cursor(cursor.0).has("lid") {
            (port.lid, port.lmc) = read_address(&mut cursor)?;
        }
        far.description = Some(cursor.quoted()?);
        far.lid = cursor.eat("lid").and_then(|()| cursor.number())?;
        port.rate = read_rate(cursor.word())?;
    } else if !cursor.rest().is_empty() {
        return None;
    }
    let node = listing.current().filter(|node| number <= node.port_count)?;
    let key = Key::Guid(node.guid);
    listing.add_row(Row {
        line,
        key,
        port,
        far: Some(far),
    })
}

/// Some(None) where the tool itself did not know the rate.
pub(super) fn read_rate(text: &str) -> Option<Option<Rate>> {
    text.parse()
        .ok()
        .map(Some)
        .or(text.contains("??").then_some(None))
}

/// A node's name as the diags print it.
pub(super) fn listed_name<'a>(node: &'a Node, names: &'a NameMap) -> &'a str {
    names
        .get(&node.guid)
        .or(node.description.as_ref())
        .map_or("", |name| name)
}

pub fn write(
    fabric: &Fabric,
    time: Option<Millis>,
    names: &NameMap,
    out: &mut dyn Write,
) -> io::Result<()> {
    let date = time.and_then(|time| jiff::Timestamp::from_millisecond(time as i64).ok());
    let date = date.map_or("an unknown date".into(), |date| {
        date.strftime("%a %b %e %H:%M:%S %Y UTC").to_string()
    });
    writeln!(out, "#\n# Topology file: generated on {date}\n#")?;
    for origin in &fabric.origins {
        let node = fabric.node(origin.at.node);
        let port_guid = node
            .addressed_port(origin.at.number)
            .map_or(0, |port| port.guid.bits());
        writeln!(
            out,
            "# Initiated from node {:016x} port {port_guid:016x}",
            node.guid.bits()
        )?;
    }
    for kind in KINDS {
        for node in fabric.nodes.iter().filter(|node| node.kind == kind) {
            write_node(fabric, node, names, out)?;
        }
    }
    Ok(())
}

fn write_node(
    fabric: &Fabric,
    node: &Node,
    names: &NameMap,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (word, letter, guid_key) = spelling(node.kind);
    writeln!(out)?;
    if let Some(hops) = fabric.hops.filter(|_| node.frontier) {
        writeln!(out, "# {AT_HOP_LIMIT} {hops}")?;
    }
    for port in node.ports.iter().filter(|port| port.unreached.is_some()) {
        writeln!(out, "# {UNREACHED} {}", port.number)?;
    }
    writeln!(
        out,
        "vendid={:#x}\ndevid={:#x}",
        node.vendor_id, node.device_id
    )?;
    if let Some(guid) = node.system_guid {
        writeln!(out, "sysimgguid={:#x}", guid.bits())?;
    }
    write!(out, "{guid_key}={:#x}", node.guid.bits())?;
    let heading = format_args!(
        "{word}\t{} \"{letter}-{:016x}\"\t\t# ",
        node.port_count,
        node.guid.bits()
    );
    match node.port(0).filter(|_| node.is_switch()) {
        Some(Port { guid, lid, lmc, .. }) => {
            let base = if node.enhanced_port0 {
                "enhanced"
            } else {
                "base"
            };
            writeln!(
                out,
                "({:x})\n{heading}\"{}\" {base} port 0 lid {lid} lmc {lmc}",
                guid.bits(),
                listed_name(node, names)
            )?;
        }
        None => writeln!(
            out,
            "\n{heading}\"{}\"",
            node.description.as_deref().unwrap_or_default()
        )?,
    }
    for (port, peer) in node
        .ports
        .iter()
        .filter_map(|port| Some((port, port.peer?)))
    {
        let far = fabric.node(peer.node);
        write!(out, "[{}]", port.number)?;
        if !node.is_switch() {
            write!(out, "({:x}) ", port.guid.bits())?;
        }
        write!(
            out,
            "\t\"{}-{:016x}\"[{}]",
            spelling(far.kind).1,
            far.guid.bits(),
            peer.number
        )?;
        if let Some(far_port) = far.port(peer.number).filter(|_| !far.is_switch()) {
            write!(
                out,
                "{}({:x}) ",
                if node.is_switch() { "" } else { " " },
                far_port.guid.bits()
            )?;
        }
        out.write_all(b"\t\t# ")?;
        if !node.is_switch() {
            write!(out, "lid {} lmc {} ", port.lid, port.lmc)?;
        }
        write!(
            out,
            "\"{}\" lid {} ",
            listed_name(far, names),
            far.lid(peer.number)
        )?;
        match port.rate.or_else(|| far.port(peer.number)?.rate) {
            Some(rate) => writeln!(out, "{rate}")?,
            None => writeln!(out, "?????")?,
        }
    }
    Ok(())
}

/// One line for each node, as with `-l`, `-H`, `-S` and `-R`.
pub fn write_nodes<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    names: &NameMap,
    out: &mut dyn Write,
) -> io::Result<()> {
    for node in nodes {
        let word = if node.kind == NodeKind::Router {
            "Router"
        } else {
            spelling(node.kind).0
        };
        let ids = format_args!("devid {:#x} vendid {:#x}", node.device_id, node.vendor_id);
        writeln!(
            out,
            "{word}\t : {} ports {} {ids} \"{}\"",
            node.guid,
            node.port_count,
            listed_name(node, names)
        )?;
    }
    Ok(())
}
