//! The output of `ibnetdiscover -p`: a line for each port.

use super::ReadError;
use super::cursor::Cursor;
use super::ibnetdiscover::{listed_name, read_rate};
use super::listing::{FarEnd, Key, Listing, Row};
use crate::data::Guid;
use crate::data::fabric::{Fabric, Node, NodeKind, Port, PortRef};
use crate::model::NameMap;
use crate::snapshot::Snapshot;
use std::io::{self, Write};

const KINDS: [(NodeKind, &str); 3] = [
    (NodeKind::Switch, "SW"),
    (NodeKind::Ca, "CA"),
    (NodeKind::Router, "RT"),
];

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut listing = Listing::default();
    let mut last_two = [None, None];
    for (number, line) in super::lines(text) {
        listing.check_size()?;
        let mut cursor = Cursor(line);
        let looks_like_data = read_kind(&mut cursor).is_some() && cursor.number::<u32>().is_some();
        if looks_like_data && read_line(Cursor(line), number, &mut listing).is_none() {
            listing.flaws.unreadable.push(number);
        } else if looks_like_data {
            last_two = [last_two[1], read_end(&mut Cursor(line))];
        }
    }
    // ibnetdiscover lists a switch's ports from the highest down to 1.
    if let [
        before,
        Some(
            last @ FarEnd {
                kind: NodeKind::Switch,
                port: 2..,
                ..
            },
        ),
    ] = last_two
        && before.is_none_or(|before| before.key != last.key || before.port > last.port)
    {
        listing.flaws.others.push(format!(
            "the file is incomplete: it stops at port {} of a switch",
            last.port
        ));
    }
    Ok(listing.finish(text, "ibnetdiscover -p", true))
}

fn read_kind(cursor: &mut Cursor) -> Option<NodeKind> {
    KINDS
        .into_iter()
        .find(|(_, word)| cursor.has(word))
        .map(|(kind, _)| kind)
}

fn read_end<'a>(cursor: &mut Cursor) -> Option<FarEnd<'a>> {
    let (kind, lid, port) = (
        read_kind(cursor)?,
        cursor.number()?,
        cursor.number().filter(|port| *port > 0)?,
    );
    let guid = Guid::new(cursor.hex()?);
    Some(FarEnd {
        key: Key::Guid(guid),
        port,
        kind,
        description: None,
        lid,
        port_guid: guid,
    })
}

fn read_line<'a>(mut cursor: Cursor<'a>, line: usize, listing: &mut Listing<'a>) -> Option<()> {
    let near = read_end(&mut cursor)?;
    let rate = format!("{}{}", cursor.word(), cursor.word());
    let (description, far) = if cursor.has("-") {
        let far = read_end(&mut cursor)?;
        let names = cursor.rest().strip_prefix('(')?.strip_suffix(')')?.trim();
        let (own, other) = names
            .strip_prefix('\'')?
            .strip_suffix('\'')?
            .split_once("' - '")?;
        (
            own,
            Some(FarEnd {
                description: Some(other),
                ..far
            }),
        )
    } else {
        (cursor.rest().strip_prefix('\'')?.strip_suffix('\'')?, None)
    };
    // A port with no cable still shows a rate, which means nothing.
    let rate = if far.is_some() {
        read_rate(&rate)?
    } else {
        None
    };
    let port = Port {
        number: near.port,
        guid: near.port_guid,
        lid: near.lid,
        rate,
        ..Port::default()
    };
    let node = Node {
        guid: near.port_guid,
        kind: near.kind,
        description: Some(description.into()),
        ..Node::default()
    };
    listing.add_line(
        node,
        Row {
            line,
            key: near.key,
            port,
            far,
        },
    );
    Some(())
}

pub fn write(fabric: &Fabric, names: &NameMap, out: &mut dyn Write) -> io::Result<()> {
    let write_end = |out: &mut dyn Write, at: PortRef| {
        let node = fabric.node(at.node);
        let guid = node
            .addressed_port(at.number)
            .map_or(Guid::UNSET, |port| port.guid);
        write!(
            out,
            "{} {:5} {:2} {guid}",
            KINDS[node.kind as usize].1,
            node.lid(at.number),
            at.number
        )
    };
    for (at, port) in fabric.external_ports() {
        write_end(out, at)?;
        match port.rate {
            Some(rate) => write!(out, " {}x {}", rate.lanes, rate.speed.name())?,
            None => write!(out, " ?? ???")?,
        }
        let name = listed_name(fabric.node(at.node), names);
        match port.peer {
            Some(peer) => {
                write!(out, " - ")?;
                write_end(out, peer)?;
                writeln!(
                    out,
                    " ( '{name}' - '{}' )",
                    listed_name(fabric.node(peer.node), names)
                )?;
            }
            None => writeln!(out, "{:36}'{name}'", "")?,
        }
    }
    Ok(())
}
