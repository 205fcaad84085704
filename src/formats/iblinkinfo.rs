//! The output of `iblinkinfo`. By node, a heading names the node. With `--line`, each line does:
//!
//! ```text
//! Switch: 0x20 leaf:
//!    2 7[ ] ==( 4X 53.125 Gbps Active/ LinkUp)==> 3 1[ ] "gpu01" ( )
//!
//! 0x20 "leaf" 2 7[ ] ==( 4X 53.125 Gbps Active/ LinkUp)==> 0x31 3 1[ ] "gpu01" ( )
//! ```

use super::ReadError;
use super::cursor::Cursor;
use super::listing::{FarEnd, Listing, NodeKey, Row, Tool};
use super::port_states::{physical_state, port_state};
use super::text::{Line, lines};
use super::warnings::BadLine;
use crate::data::Guid;
use crate::data::fabric::{Node, NodeKind, PhysicalState, Port};
use crate::data::rate::{Rate, RateSet, Speed};
use crate::snapshot::Snapshot;

const ARROW_START: &str = "==(";
const ARROW_END: &str = ")==>";
const GUID_DIGITS: usize = 16;
/// A line does not say what its far end is, so one with a higher port is taken for a switch.
const MOST_ADAPTER_PORTS: u8 = 2;

const HEADINGS: [(&str, NodeKind); 3] = [
    ("Switch:", NodeKind::Switch),
    ("CA:", NodeKind::Ca),
    ("Router:", NodeKind::Router),
];

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    if !text.contains(ARROW_START) {
        return Ok(None);
    }
    let mut reader = Reader::default();
    for line in lines(text) {
        reader.listing.check_size()?;
        if let Err(cause) = reader.read_line(line) {
            reader.listing.warnings.skip_line(line.number, cause);
        }
    }
    Ok(reader.listing.finish(text, Tool::Iblinkinfo))
}

#[derive(Default)]
struct Reader<'a> {
    listing: Listing<'a>,
    /// The name in the latest heading, if that could be read.
    heading_name: Option<&'a str>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: Line<'a>) -> Result<(), BadLine> {
        let mut cursor = Cursor::new(line.text);
        if let Some(kind) = cursor.one_of(&HEADINGS) {
            return self.start_record(cursor, kind);
        }
        if !looks_like_port(line.text) {
            return Ok(());
        }
        let port_line = PortLine::read(line)?;
        match port_line.near.name {
            Some(name) => self.add_port_of_named_node(port_line, name),
            None => self.add_port_under_heading(port_line),
        }
    }

    /// Reads `0x20 leaf:`. Only a switch's heading has a GUID.
    fn start_record(&mut self, mut cursor: Cursor<'a>, kind: NodeKind) -> Result<(), BadLine> {
        self.heading_name = None;
        let guid = match kind {
            NodeKind::Switch => cursor.guid().ok_or(BadLine::Heading)?,
            NodeKind::Ca | NodeKind::Router => Guid::UNSET,
        };
        let name = cursor.rest().strip_suffix(':').ok_or(BadLine::Heading)?;
        let name = name.trim();
        self.heading_name = Some(name);
        self.listing.start_record(Node {
            guid,
            kind,
            description: Some(name.into()),
            ..Node::default()
        });
        Ok(())
    }

    fn add_port_of_named_node(&mut self, line: PortLine<'a>, name: &'a str) -> Result<(), BadLine> {
        let guid = self.port_guid(line.near)?;
        let node = Node {
            guid,
            description: Some(name.into()),
            ..Node::default()
        };
        self.listing.add_row_of(node, line.into_row(guid, name));
        Ok(())
    }

    fn add_port_under_heading(&mut self, line: PortLine<'a>) -> Result<(), BadLine> {
        let name = self.heading_name.ok_or(BadLine::NoHeading)?;
        let guid = self.port_guid(line.near)?;
        let node = self.listing.current_node()?;
        let is_adapters_line = line.near.guid.is_some();
        if node.is_switch() && is_adapters_line {
            return Err(BadLine::NoHeading);
        }
        if !node.guid.is_set() {
            node.guid = guid;
        }
        self.listing.add_row(line.into_row(guid, name))
    }

    /// A line that gives no GUID must be under the heading of a switch, which does.
    fn port_guid(&mut self, near: End) -> Result<Guid, BadLine> {
        if let Some(guid) = near.guid {
            return Ok(guid);
        }
        let node = self.listing.current_node()?;
        if !node.is_switch() {
            return Err(BadLine::NoHeading);
        }
        Ok(node.guid)
    }
}

/// A line that is cut off before its arrow counts too.
fn looks_like_port(line: &str) -> bool {
    if line.contains(ARROW_START) || line.contains(ARROW_END) {
        return true;
    }
    let mut cursor = Cursor::new(line);
    if cursor.eat("0x") && cursor.take_while(|c| c.is_ascii_hexdigit()).len() == GUID_DIGITS {
        return true;
    }
    let has_lid_and_port = cursor.number::<u16>().is_some() && cursor.number::<u8>().is_some();
    has_lid_and_port && cursor.next_char() == Some('[')
}

/// One side of a line's arrow.
#[derive(Clone, Copy)]
struct End<'a> {
    guid: Option<Guid>,
    name: Option<&'a str>,
    address: Address,
}

#[derive(Clone, Copy)]
struct Address {
    lid: u16,
    port: u8,
}

impl<'a> End<'a> {
    /// Reads `0x20 "leaf" 2 7[ ]`, which may lack the GUID and the name.
    fn read_near(mut cursor: Cursor<'a>) -> Result<Self, BadLine> {
        Ok(Self {
            guid: read_optional_guid(&mut cursor)?,
            name: cursor.quoted().map(str::trim),
            address: read_address(&mut cursor).ok_or(BadLine::Field)?,
        })
    }

    /// Reads `0x31 3 1[ ] "gpu01"`, which may lack the GUID. None for a port with no cable.
    fn read_far(cursor: &mut Cursor<'a>) -> Result<Option<Self>, BadLine> {
        let guid = read_optional_guid(cursor)?;
        if cursor.between("[", "]").is_some() {
            return Ok(None);
        }
        Ok(Some(Self {
            guid,
            address: read_address(cursor).ok_or(BadLine::Field)?,
            name: Some(cursor.quoted().ok_or(BadLine::Field)?.trim()),
        }))
    }
}

struct PortLine<'a> {
    number: usize,
    near: End<'a>,
    /// The states and rates alone.
    status: Port,
    far: Option<End<'a>>,
}

impl<'a> PortLine<'a> {
    fn read(line: Line<'a>) -> Result<Self, BadLine> {
        let mut cursor = Cursor::new(line.text);
        let before_arrow = cursor.until(ARROW_START).ok_or(BadLine::Field)?;
        let inside_arrow = cursor.until(ARROW_END).ok_or(BadLine::Field)?;
        let near = End::read_near(Cursor::new(before_arrow))?;
        let mut status = read_status(inside_arrow).ok_or(BadLine::Field)?;
        let far = End::read_far(&mut cursor)?;
        if let Some(active) = status.rate {
            status.supported = read_best_rate(cursor.rest(), active).map(RateSet::up_to);
        }
        Ok(Self {
            number: line.number,
            near,
            status,
            far,
        })
    }

    /// The GUID and the name come from this line, or else from its heading.
    fn into_row(self, guid: Guid, name: &'a str) -> Row<'a> {
        Row {
            line: self.number,
            key: self.key(self.near, name),
            far: self.far.map(|far| self.far_end(far)),
            port: Port {
                number: self.near.address.port,
                guid,
                lid: self.near.address.lid,
                ..self.status
            },
        }
    }

    fn far_end(&self, far: End<'a>) -> FarEnd<'a> {
        let kind = if far.address.port > MOST_ADAPTER_PORTS {
            NodeKind::Switch
        } else {
            NodeKind::Ca
        };
        FarEnd {
            key: self.key(far, far.name.unwrap_or_default()),
            port: far.address.port,
            kind,
            description: far.name,
            lid: far.address.lid,
            port_guid: far.guid.unwrap_or(Guid::UNSET),
        }
    }

    /// Only `--line` gives the far end's GUID. Otherwise its LID must do, or its name where no LIDs
    /// are assigned.
    fn key(&self, end: End, name: &'a str) -> NodeKey<'a> {
        let is_line_format = self.near.name.is_some();
        match end.guid {
            Some(guid) if is_line_format => NodeKey::Guid(guid),
            _ if end.address.lid != 0 => NodeKey::Lid(end.address.lid),
            _ => NodeKey::Name(name),
        }
    }
}

fn read_optional_guid(cursor: &mut Cursor) -> Result<Option<Guid>, BadLine> {
    if !cursor.is_at("0x") {
        return Ok(None);
    }
    cursor.guid().map(Some).ok_or(BadLine::Field)
}

/// Reads `12  3[  ]`.
fn read_address(cursor: &mut Cursor) -> Option<Address> {
    let lid = cursor.number()?;
    let label = cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '/');
    let port = port_of_label(label).filter(|port| *port > 0)?;
    cursor.between("[", "]")?;
    Some(Address { lid, port })
}

/// ibdiagnet prints a port's label where it knows one: `B57D0F0/0/0/1` on an adapter, and on a
/// switch the chip, the cage, and then which half of what came before.
fn port_of_label(label: &str) -> Option<u8> {
    let Some((first, rest)) = label.split_once('/') else {
        return label.parse().ok();
    };
    if first.starts_with(['B', 'b']) {
        return rest.rsplit('/').next()?.parse().ok();
    }
    let mut parts = rest.split('/');
    let mut port: u8 = parts.next()?.parse().ok()?;
    for part in parts {
        let half = part.parse().ok().filter(|half| matches!(half, 1 | 2))?;
        port = port.checked_sub(1)?.checked_mul(2)?.checked_add(half)?;
    }
    Some(port)
}

/// Reads ` 4X  53.125 Gbps Active/  LinkUp`.
fn read_status(text: &str) -> Option<Port> {
    let (link, physical) = text.split_once('/')?;
    let state = port_state(link.split_whitespace().next_back()?)?;
    let physical = physical_state(physical);
    let rate = match physical {
        Some(PhysicalState::LinkUp) => read_active_rate(link),
        _ => None,
    };
    Some(Port {
        state: Some(state),
        physical,
        rate,
        ..Port::default()
    })
}

/// Reads `4X 53.125 Gbps`. FDR10 prints the signalling rate of QDR, and then its own name.
fn read_active_rate(text: &str) -> Option<Rate> {
    let mut words = text.split_whitespace();
    let lanes = Cursor::new(words.next()?).number()?;
    let mut speed = speed_of_signalling(words.next()?)?;
    if text.to_uppercase().contains("FDR10") {
        speed = Speed::Fdr10;
    }
    Rate::new(lanes, speed)
}

/// By the Gb/s on one lane, as printed.
fn speed_of_signalling(gbps: &str) -> Option<Speed> {
    match gbps {
        "2.5" => Some(Speed::Sdr),
        "5.0" => Some(Speed::Ddr),
        "10.0" => Some(Speed::Qdr),
        "14.0625" => Some(Speed::Fdr),
        "25.78125" => Some(Speed::Edr),
        "53.125" => Some(Speed::Hdr),
        "106.25" => Some(Speed::Ndr),
        "212.5" => Some(Speed::Xdr),
        _ => None,
    }
}

/// Reads `(Could be 4X Could be 25.78125 Gbps)`: the best that both ends support, where the link
/// runs below it.
fn read_best_rate(remark: &str, active: Rate) -> Option<Rate> {
    let mut best = active;
    for offer in remark.to_ascii_lowercase().split("could be").skip(1) {
        let value = Cursor::new(offer).take_while(|c| c.is_ascii_alphanumeric() || c == '.');
        if let Some(speed) = speed_of_signalling(value).or(Speed::named(value)) {
            best.speed = best.speed.max(speed);
        }
        let lanes = value.strip_suffix('x').and_then(|lanes| lanes.parse().ok());
        // Ports claim 8X and 12X, though their cages hold four lanes.
        if let Some(lanes @ (2 | 4)) = lanes {
            best.lanes = best.lanes.max(lanes);
        }
    }
    (best != active).then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_gives_its_port() {
        for (label, port) in [
            ("7", Some(7)),
            ("B57D0F0/0/0/2", Some(2)),
            ("1/18", Some(18)),
            ("1/18/1", Some(35)),
            ("1/18/2", Some(36)),
            ("1/2/1/2", Some(6)),
            ("1/0/1", None),
            ("1/18/3", None),
            ("1/200/1", None),
        ] {
            assert_eq!(port_of_label(label), port, "{label}");
        }
    }

    #[test]
    fn only_a_link_that_is_up_has_a_rate() {
        let rate = |text| read_status(text).unwrap().rate;
        assert_eq!(
            rate("4X 53.125 Gbps Active/ LinkUp"),
            Rate::new(4, Speed::Hdr)
        );
        assert_eq!(
            rate("4X 10.0 Gbps (FDR10) Active/ LinkUp"),
            Rate::new(4, Speed::Fdr10)
        );
        assert_eq!(rate("4X 2.5 Gbps Down/ Polling"), None);
    }
}
