//! The output of `ibnetdiscover -p`: a line for each port.
//!
//! ```text
//! CA 3 1 0x0000000000000031 4x HDR - SW 2 7 0x0000000000000020 ( 'gpu01 mlx5_0' - 'leaf' )
//! SW 2 8 0x0000000000000020 4x SDR                                    'leaf'
//! ```

use super::ReadError;
use super::cursor::Cursor;
use super::ibnetdiscover::{listed_name, read_rate};
use super::listing::{FarEnd, Listing, NodeKey, Row, Tool};
use super::text::lines;
use super::warnings::BadLine;
use crate::data::Guid;
use crate::data::fabric::{Fabric, Node, NodeKind, Port, PortRef};
use crate::data::rate::Rate;
use crate::model::NameMap;
use crate::snapshot::Snapshot;
use std::io::{self, Write};

/// The blanks that stand for the far end of a port with no cable.
const NO_FAR_END_WIDTH: usize = 36;

fn abbreviation(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::Switch => "SW",
        NodeKind::Ca => "CA",
        NodeKind::Router => "RT",
    }
}

/// One end of a cable, as in `SW 2 7 0x0000000000000020`.
#[derive(Clone, Copy)]
struct End {
    kind: NodeKind,
    lid: u16,
    port: u8,
    guid: Guid,
}

struct PortLine<'a> {
    near: End,
    description: &'a str,
    rate: Option<Rate>,
    far: Option<FarEnd<'a>>,
}

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut listing = Listing::default();
    let mut last = None;
    let mut before_last = None;
    for line in lines(text) {
        listing.check_size()?;
        if !looks_like_port(line.text) {
            continue;
        }
        let Some(port_line) = read_port_line(line.text) else {
            listing.warnings.skip_line(line.number, BadLine::Field);
            continue;
        };
        before_last = last;
        last = Some(port_line.near);
        add_port(&mut listing, port_line, line.number);
    }
    if let Some(last) = last
        && stops_inside_a_switch(before_last, last)
    {
        let evidence = format!("it stops at port {} of a switch", last.port);
        listing.warnings.add_incomplete(evidence);
    }
    Ok(listing.finish(text, Tool::IbnetdiscoverPorts))
}

/// ibnetdiscover lists a switch's ports from the highest down to 1. Ports that count up show
/// another order, in which the last proves nothing.
fn stops_inside_a_switch(before_last: Option<End>, last: End) -> bool {
    let counts_up =
        before_last.is_some_and(|before| before.guid == last.guid && before.port <= last.port);
    last.kind == NodeKind::Switch && last.port > 1 && !counts_up
}

fn looks_like_port(line: &str) -> bool {
    let mut cursor = Cursor::new(line);
    read_kind(&mut cursor).is_some() && cursor.number::<u32>().is_some()
}

fn read_kind(cursor: &mut Cursor) -> Option<NodeKind> {
    [NodeKind::Switch, NodeKind::Ca, NodeKind::Router]
        .into_iter()
        .find(|kind| cursor.eat(abbreviation(*kind)))
}

fn read_end(cursor: &mut Cursor) -> Option<End> {
    Some(End {
        kind: read_kind(cursor)?,
        lid: cursor.number()?,
        port: cursor.number().filter(|port| *port > 0)?,
        guid: cursor.guid()?,
    })
}

fn read_port_line(line: &str) -> Option<PortLine<'_>> {
    let mut cursor = Cursor::new(line);
    let near = read_end(&mut cursor)?;
    let width = cursor.word();
    let speed = cursor.word();
    if !cursor.eat("-") {
        return Some(PortLine {
            near,
            description: without_apostrophes(cursor.rest())?,
            // A port with no cable still shows a rate, which means nothing.
            rate: None,
            far: None,
        });
    }
    let far = read_end(&mut cursor)?;
    let names = cursor.rest().strip_prefix('(')?.strip_suffix(')')?.trim();
    let (description, far_description) = without_apostrophes(names)?.split_once("' - '")?;
    Some(PortLine {
        near,
        description,
        rate: read_rate(&format!("{width}{speed}")).ok()?,
        far: Some(FarEnd {
            key: NodeKey::Guid(far.guid),
            port: far.port,
            kind: far.kind,
            description: Some(far_description),
            lid: far.lid,
            port_guid: far.guid,
        }),
    })
}

fn without_apostrophes(text: &str) -> Option<&str> {
    text.strip_prefix('\'')?.strip_suffix('\'')
}

fn add_port<'a>(listing: &mut Listing<'a>, port_line: PortLine<'a>, line: usize) {
    let near = port_line.near;
    let node = Node {
        guid: near.guid,
        kind: near.kind,
        description: Some(port_line.description.into()),
        ..Node::default()
    };
    let port = Port {
        number: near.port,
        guid: near.guid,
        lid: near.lid,
        rate: port_line.rate,
        ..Port::default()
    };
    let row = Row {
        line,
        key: NodeKey::Guid(near.guid),
        port,
        far: port_line.far,
    };
    listing.add_row_of(node, row);
}

/// Writes a line for each port, cabled or not.
pub fn write(fabric: &Fabric, names: &NameMap, out: &mut dyn Write) -> io::Result<()> {
    for (at, port) in fabric.external_ports() {
        write_end(fabric, at, out)?;
        match port.rate {
            Some(rate) => write!(out, " {}x {}", rate.lanes, rate.speed.name())?,
            None => write!(out, " ?? ???")?,
        }
        let name = listed_name(fabric.node(at.node), names);
        let Some(peer) = port.peer else {
            writeln!(out, "{:NO_FAR_END_WIDTH$}'{name}'", "")?;
            continue;
        };
        write!(out, " - ")?;
        write_end(fabric, peer, out)?;
        let far_name = listed_name(fabric.node(peer.node), names);
        writeln!(out, " ( '{name}' - '{far_name}' )")?;
    }
    Ok(())
}

fn write_end(fabric: &Fabric, at: PortRef, out: &mut dyn Write) -> io::Result<()> {
    let node = fabric.node(at.node);
    let kind = abbreviation(node.kind);
    let lid = node.lid(at.number);
    let guid = node.port_guid(at.number);
    write!(out, "{kind} {lid:5} {:2} {guid}", at.number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_with_no_cable_has_no_rate() {
        let line = read_port_line("SW 2 8 0x20 4x SDR    'leaf'").unwrap();
        assert_eq!(line.description, "leaf");
        assert!(line.rate.is_none() && line.far.is_none());
    }

    #[test]
    fn a_switch_that_counts_down_must_reach_port_1() {
        let port = |port| End {
            kind: NodeKind::Switch,
            lid: 2,
            port,
            guid: Guid::new(0x20),
        };
        assert!(stops_inside_a_switch(Some(port(3)), port(2)));
        assert!(stops_inside_a_switch(None, port(36)));
        assert!(!stops_inside_a_switch(Some(port(2)), port(1)));
        assert!(!stops_inside_a_switch(Some(port(35)), port(36)));
    }
}
