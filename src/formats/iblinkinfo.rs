//! The output of `iblinkinfo`, by node or with `--line`.

use super::ReadError;
use super::cursor::Cursor;
use super::ibstat::{physical_state, port_state};
use super::listing::{FarEnd, Key, Listing, Row};
use crate::data::Guid;
use crate::data::fabric::{Node, NodeKind, PhysicalState, Port};
use crate::data::rate::{Rate, RateSet, Speed};
use crate::snapshot::Snapshot;

/// Each speed's signalling rate, as printed.
const SIGNALLING: [(&str, Speed); 8] = [
    ("2.5", Speed::Sdr),
    ("5.0", Speed::Ddr),
    ("10.0", Speed::Qdr),
    ("14.0625", Speed::Fdr),
    ("25.78125", Speed::Edr),
    ("53.125", Speed::Hdr),
    ("106.25", Speed::Ndr),
    ("212.5", Speed::Xdr),
];

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    if !text.contains("==(") {
        return Ok(None);
    }
    let mut listing = Listing::default();
    let mut name = None;
    for (number, line) in super::lines(text) {
        listing.check_size()?;
        let mut cursor = Cursor(line);
        let kinds = [
            ("Switch:", NodeKind::Switch),
            ("CA:", NodeKind::Ca),
            ("Router:", NodeKind::Router),
        ];
        let is_read = if let Some((_, kind)) = kinds.into_iter().find(|(word, _)| cursor.has(word))
        {
            name = read_heading(cursor, kind, &mut listing);
            name.is_some()
        } else if looks_like_port(line) {
            read_port(cursor, number, name, &mut listing).is_some()
        } else {
            true
        };
        listing
            .flaws
            .unreadable
            .extend((!is_read).then_some(number));
    }
    Ok(listing.finish(text, "iblinkinfo", true))
}

fn looks_like_port(line: &str) -> bool {
    let mut cursor = Cursor(line);
    let starts_with_guid =
        cursor.has("0x") && cursor.take_while(|c| c.is_ascii_hexdigit()).len() == 16;
    let starts_with_port =
        cursor.number::<u16>().and(cursor.number::<u8>()).is_some() && cursor.0.starts_with('[');
    line.contains("==(") || line.contains(")==>") || starts_with_guid || starts_with_port
}

fn read_heading<'a>(
    mut cursor: Cursor<'a>,
    kind: NodeKind,
    listing: &mut Listing,
) -> Option<&'a str> {
    let guid = if kind == NodeKind::Switch {
        Guid::new(cursor.hex()?)
    } else {
        Guid::UNSET
    };
    let name = cursor.rest().strip_suffix(':')?.trim();
    listing.start_record(Node {
        guid,
        kind,
        description: Some(name.into()),
        ..Node::default()
    });
    Some(name)
}

/// Some(None) if there is no GUID here.
fn optional_guid(cursor: &mut Cursor) -> Option<Option<Guid>> {
    if Cursor(cursor.0).has("0x") {
        cursor.hex().map(|guid| Some(Guid::new(guid)))
    } else {
        Some(None)
    }
}

/// Reads `12  3[  ]`.
fn read_lid_and_port(cursor: &mut Cursor) -> Option<(u16, u8)> {
    let lid = cursor.number()?;
    let port = port_of_label(cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '/'))
        .filter(|port| *port > 0)?;
    cursor.between("[", "]").map(|_| (lid, port))
}

/// ibdiagnet prints a port's label where it knows one: `B57D0F0/0/0/1` on an adapter, and on a switch the chip, the
/// cage, and then which half of what came before.
fn port_of_label(label: &str) -> Option<u8> {
    let Some((first, rest)) = label.split_once('/') else {
        return label.parse().ok();
    };
    if first.starts_with(['B', 'b']) {
        return rest.rsplit('/').next()?.parse().ok();
    }
    let mut numbers = rest.split('/').map(|number| number.parse::<u8>().ok());
    let mut port = numbers.next()??;
    for half in numbers {
        let half = half.filter(|half| matches!(half, 1 | 2))?;
        port = port.checked_sub(1)?.checked_mul(2)?.checked_add(half)?;
    }
    Some(port)
}

fn speed_of_signalling(printed: &str) -> Option<Speed> {
    SIGNALLING
        .into_iter()
        .find(|(known, _)| *known == printed)
        .map(|(_, speed)| speed)
}

/// Reads `(Could be 4X Could be 25.78125 Gbps)`: the best that both ends support, where the link runs below it.
fn read_best_rate(remark: &str, active: Rate) -> Option<Rate> {
    let mut best = active;
    for offer in remark.to_ascii_lowercase().split("could be").skip(1) {
        let value = Cursor(offer).take_while(|c| c.is_ascii_alphanumeric() || c == '.');
        if let Some(speed) = speed_of_signalling(value).or(Speed::named(value)) {
            best.speed = best.speed.max(speed);
        }
        // Ports claim 8X and 12X, though their cages hold four lanes.
        if let Some(lanes @ (2 | 4)) = value.strip_suffix('x').and_then(|lanes| lanes.parse().ok())
        {
            best.lanes = best.lanes.max(lanes);
        }
    }
    (best != active).then_some(best)
}

/// Reads ` 4X  53.125 Gbps Active/  LinkUp`.
fn read_state(text: &str) -> Option<Port> {
    let (link, physical) = text.split_once('/')?;
    let words: Vec<&str> = link.split_whitespace().collect();
    let (state, physical) = (port_state(words.last()?)?, physical_state(physical));
    let rate = || {
        let speed = speed_of_signalling(words.get(1)?)?;
        Rate::new(
            Cursor(words[0]).number()?,
            if link.to_uppercase().contains("FDR10") {
                Speed::Fdr10
            } else {
                speed
            },
        )
    };
    let rate = rate().filter(|_| physical == Some(PhysicalState::LinkUp));
    Some(Port {
        state: Some(state),
        physical,
        rate,
        ..Port::default()
    })
}

fn read_port<'a>(
    mut cursor: Cursor<'a>,
    line: usize,
    heading: Option<&'a str>,
    listing: &mut Listing<'a>,
) -> Option<()> {
    let mut near = Cursor(cursor.until("==(")?);
    let state = read_state(cursor.until(")==>")?)?;
    let own_guid = optional_guid(&mut near)?;
    let own_name = near.quoted().map(str::trim);
    let (lid, number) = read_lid_and_port(&mut near)?;
    // Only `--line` gives the far end's GUID. Otherwise its LID must do, or its name where no LIDs are assigned.
    let key = |guid: Option<Guid>, lid, name| match guid.filter(|_| own_name.is_some()) {
        Some(guid) => Key::Guid(guid),
        None if lid != 0 => Key::Lid(lid),
        None => Key::Name(name),
    };
    let far_guid = optional_guid(&mut cursor)?;
    let far = if cursor.between("[", "]").is_some() {
        None
    } else {
        let (lid, port) = read_lid_and_port(&mut cursor)?;
        let name = cursor.quoted()?.trim();
        let (kind, port_guid) = (
            if port > 2 {
                NodeKind::Switch
            } else {
                NodeKind::Ca
            },
            far_guid.unwrap_or_default(),
        );
        Some(FarEnd {
            key: key(far_guid, lid, name),
            port,
            kind,
            description: Some(name),
            lid,
            port_guid,
        })
    };
    let supported = state
        .rate
        .and_then(|active| read_best_rate(cursor.rest(), active))
        .map(RateSet::up_to);
    let guid =
        own_guid.or_else(|| Some(listing.current().filter(|node| node.is_switch())?.guid))?;
    let row = Row {
        line,
        key: key(own_guid, lid, own_name.or(heading)?),
        port: Port {
            number,
            guid,
            lid,
            supported,
            ..state
        },
        far,
    };
    match own_name {
        Some(name) => listing.add_line(
            Node {
                guid,
                description: Some(name.into()),
                ..Node::default()
            },
            row,
        ),
        None => {
            let node = listing
                .current()
                .filter(|node| node.is_switch() == own_guid.is_none())?;
            node.guid = node.guid.if_set().unwrap_or(guid);
            listing.add_row(row)?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_gives_its_port() {
        let labels = [
            "7",
            "B57D0F0/0/0/2",
            "1/18",
            "1/18/1",
            "1/18/2",
            "1/2/1/2",
            "1/0/1",
            "1/18/3",
            "1/200/1",
        ];
        let ports = [
            Some(7),
            Some(2),
            Some(18),
            Some(35),
            Some(36),
            Some(6),
            None,
            None,
            None,
        ];
        assert_eq!(labels.map(port_of_label), ports);
    }
}
