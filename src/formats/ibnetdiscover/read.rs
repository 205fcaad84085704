//! Reads a topology file. Each record has `key=value` lines, a heading, and a line for each cable:
//!
//! ```text
//! switchguid=0x20(20)
//! Switch 36 "S-0000000000000020"   # "leaf" base port 0 lid 2 lmc 0
//! [1] "H-0000000000000030"[1](31)  # "gpu01 mlx5_0" lid 3 4xHDR
//! ```

use super::{AT_HOP_LIMIT, KINDS, UNREACHED, spelling};
use crate::data::fabric::{Node, NodeKind, Port, Unreached};
use crate::data::rate::Rate;
use crate::data::{Guid, parse_hex};
use crate::formats::ReadError;
use crate::formats::cursor::Cursor;
use crate::formats::listing::{FarEnd, Listing, NodeKey, Row, SweepOrigin, Tool};
use crate::formats::text::{Line, lines};
use crate::formats::warnings::BadLine;
use crate::snapshot::Snapshot;

pub(in crate::formats) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut reader = Reader::default();
    for line in lines(text) {
        reader.listing.check_size()?;
        if let Err(cause) = reader.read_line(line) {
            reader.listing.warnings.skip_line(line.number, cause);
        }
    }
    if let Some(line) = reader.next_node_line {
        let evidence = format!("the record on line {line} is cut off");
        reader.listing.warnings.add_incomplete(evidence);
    }
    Ok(reader.listing.finish(text, Tool::Ibnetdiscover))
}

#[derive(Default)]
struct Reader<'a> {
    listing: Listing<'a>,
    /// The `key=value` lines come before the heading of the node that they describe.
    next_node: Node,
    /// The first of those lines, until the heading comes.
    next_node_line: Option<usize>,
    /// Whether the latest heading could be read.
    has_heading: bool,
}

impl<'a> Reader<'a> {
    /// A line that looks like no part of the format is passed over.
    fn read_line(&mut self, line: Line<'a>) -> Result<(), BadLine> {
        let mut cursor = Cursor::new(line.text);
        if looks_like_port(cursor) {
            self.add_port(line)?;
        } else if cursor.eat("#") {
            self.read_comment(cursor, line.number);
        } else if let Some(kind) = read_heading_word(&mut cursor) {
            self.start_record(cursor, kind)?;
        } else if let Some(key) = read_setting_key(&mut cursor) {
            self.next_node_line.get_or_insert(line.number);
            read_setting(cursor, key, &mut self.next_node)?;
        }
        Ok(())
    }

    fn read_comment(&mut self, mut cursor: Cursor, line: usize) {
        if cursor.eat("Initiated from node") {
            if let Some(origin) = read_origin(cursor) {
                self.listing.add_origin(origin, line);
            }
        } else if cursor.eat(AT_HOP_LIMIT) {
            self.next_node.frontier = true;
            self.listing.hops = cursor.number();
        } else if let Some(number @ 1..) = cursor.labelled_number(UNREACHED) {
            self.next_node.port_mut(number).unreached = Some(Unreached::NoAnswer);
        }
    }

    fn start_record(&mut self, cursor: Cursor, kind: NodeKind) -> Result<(), BadLine> {
        let described = std::mem::take(&mut self.next_node);
        self.next_node_line = None;
        let node = read_heading(cursor, Node { kind, ..described });
        self.has_heading = node.is_some();
        self.listing.start_record(node.ok_or(BadLine::Heading)?);
        Ok(())
    }

    fn add_port(&mut self, line: Line<'a>) -> Result<(), BadLine> {
        let cable = read_cable(Cursor::new(line.text)).ok_or(BadLine::Field)?;
        if !self.has_heading {
            return Err(BadLine::NoHeading);
        }
        let node = self.listing.current_node()?;
        if cable.port.number > node.port_count {
            return Err(BadLine::NoSuchPort);
        }
        let key = NodeKey::Guid(node.guid);
        self.listing.add_row(Row {
            line: line.number,
            key,
            port: cable.port,
            far: Some(cable.far),
        })
    }
}

/// Reads `0002c90200400098 port 0002c90200400099`.
fn read_origin(mut cursor: Cursor) -> Option<SweepOrigin> {
    let node_guid = Guid::new(parse_hex(cursor.word())?);
    cursor.token("port")?;
    Some(SweepOrigin {
        node_guid,
        port_guid: cursor.guid()?,
    })
}

#[derive(Clone, Copy)]
enum SettingKey {
    VendorId,
    DeviceId,
    SystemGuid,
    SwitchGuid,
    /// The heading gives it again.
    OtherGuid,
}

/// Reads `vendid=`.
fn read_setting_key(cursor: &mut Cursor) -> Option<SettingKey> {
    let key = cursor.one_of(&[
        ("vendid", SettingKey::VendorId),
        ("devid", SettingKey::DeviceId),
        ("sysimgguid", SettingKey::SystemGuid),
        ("switchguid", SettingKey::SwitchGuid),
        ("caguid", SettingKey::OtherGuid),
        ("rtguid", SettingKey::OtherGuid),
    ])?;
    cursor.token("=")?;
    Some(key)
}

fn read_setting(mut cursor: Cursor, key: SettingKey, node: &mut Node) -> Result<(), BadLine> {
    let value: u64 = cursor.hex().ok_or(BadLine::Field)?;
    match key {
        SettingKey::VendorId => node.vendor_id = value as u32,
        SettingKey::DeviceId => node.device_id = value as u16,
        SettingKey::SystemGuid => node.system_guid = Guid::new(value).if_set(),
        SettingKey::SwitchGuid => {
            let port_guid = cursor.between("(", ")").and_then(parse_hex);
            node.port_mut(0).guid = Guid::new(port_guid.unwrap_or(value));
        }
        SettingKey::OtherGuid => {}
    }
    Ok(())
}

/// Passes the word that starts a heading, if a number of ports and then an id or nothing follow it.
fn read_heading_word(cursor: &mut Cursor) -> Option<NodeKind> {
    let mut ahead = *cursor;
    let kind = KINDS
        .into_iter()
        .find(|kind| ahead.eat(spelling(*kind).word))
        .or_else(|| ahead.eat("Hca").then_some(NodeKind::Ca))?;
    let after_word = ahead;
    ahead.number::<u16>()?;
    if !ahead.is_at_end() && !ahead.eat_quote() {
        return None;
    }
    *cursor = after_word;
    Some(kind)
}

/// Completes the node from `36 "S-0000000000000020" # "leaf" base port 0 lid 2 lmc 0`.
fn read_heading(mut cursor: Cursor, mut node: Node) -> Option<Node> {
    node.port_count = cursor.number().filter(|count| *count > 0)?;
    node.guid = read_id(&mut cursor)?.guid;
    if cursor.eat("#") {
        node.description = Some(cursor.quoted()?.into());
    }
    if !node.is_switch() {
        node.ports.retain(|port| port.number > 0);
        return Some(node);
    }
    node.enhanced_port0 = cursor.eat("enhanced");
    cursor.eat("base");
    let node_guid = node.guid;
    let port_0 = node.port_mut(0);
    port_0.guid = port_0.guid.if_set().unwrap_or(node_guid);
    if !cursor.is_at_end() {
        cursor.token("port")?;
        cursor.token("0")?;
        port_0.lid = cursor.labelled_number("lid")?;
        port_0.lmc = cursor.labelled_number("lmc")?;
    }
    Some(node)
}

struct Id {
    kind: NodeKind,
    guid: Guid,
}

/// Reads `"S-0000000000000020"`.
fn read_id(cursor: &mut Cursor) -> Option<Id> {
    if !cursor.eat_quote() {
        return None;
    }
    let kind = KINDS
        .into_iter()
        .find(|kind| cursor.eat(spelling(*kind).letter))
        .or_else(|| cursor.eat("?").then_some(NodeKind::Ca))?;
    cursor.token("-")?;
    let guid = cursor.guid()?;
    cursor.eat_quote().then_some(Id { kind, guid })
}

/// Whether the line starts as `[3]` does. A shell's job notice, such as `[1]+ Done`, is no port.
fn looks_like_port(mut cursor: Cursor) -> bool {
    cursor.labelled_number::<u16>("[").is_some()
        && (cursor.is_at_end() || cursor.eat("]"))
        && !matches!(cursor.next_char(), Some('+' | '-'))
}

struct Cable<'a> {
    port: Port,
    far: FarEnd<'a>,
}

/// Reads `[1](31) "S-0000000000000020"[7] # lid 3 lmc 0 "leaf" lid 2 4xHDR`. The comment may be
/// missing, and on a switch so are the port's own GUID, LID and LMC.
fn read_cable(mut cursor: Cursor<'_>) -> Option<Cable<'_>> {
    let mut port = read_port(&mut cursor)?;
    let far_node = read_id(&mut cursor)?;
    let far_port = read_port(&mut cursor)?;
    let mut far = FarEnd {
        key: NodeKey::Guid(far_node.guid),
        port: far_port.number,
        kind: far_node.kind,
        description: None,
        lid: 0,
        port_guid: far_port.guid,
    };
    if !cursor.is_at_end() {
        cursor.token("#")?;
        if cursor.is_at("lid") {
            port.lid = cursor.labelled_number("lid")?;
            port.lmc = cursor.labelled_number("lmc")?;
        }
        far.description = Some(cursor.quoted()?);
        far.lid = cursor.labelled_number("lid")?;
        port.rate = read_rate(cursor.word()).ok()?;
    }
    Some(Cable { port, far })
}

/// Reads `[3]`, then any of `[ext 2]`, a port GUID in brackets, and a front-panel label such as
/// `(1/3/1)`.
fn read_port(cursor: &mut Cursor) -> Option<Port> {
    let number = cursor.between("[", "]")?.trim().parse().ok()?;
    if number == 0 {
        return None;
    }
    let mut guid = Guid::UNSET;
    loop {
        if let Some(guid_or_label) = cursor.between("(", ")") {
            guid = parse_hex(guid_or_label).map_or(guid, Guid::new);
        } else if cursor.between("[ext", "]").is_none() {
            break;
        }
    }
    Some(Port {
        number,
        guid,
        ..Port::default()
    })
}

/// Reads `4xHDR`. None where the tool itself did not know the rate.
pub(in crate::formats) fn read_rate(text: &str) -> Result<Option<Rate>, BadLine> {
    match text.parse() {
        Ok(rate) => Ok(Some(rate)),
        Err(_) if text.contains("??") => Ok(None),
        Err(_) => Err(BadLine::Field),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_told_from_a_job_notice_and_a_prompt() {
        let is_port = |line| looks_like_port(Cursor::new(line));
        assert!(is_port("[1]\t\"H-30\"[1]") && is_port("[1"));
        assert!(!is_port("[1]+ Done") && !is_port("[root@gpu01 ~]#"));
    }

    #[test]
    fn a_port_keeps_its_guid_among_labels() {
        let port = read_port(&mut Cursor::new("[3][ext 2](31)(1/3/1)")).unwrap();
        assert_eq!(port.number, 3);
        assert_eq!(port.guid, Guid::new(0x31));
    }

    #[test]
    fn a_rate_that_the_tool_did_not_know_is_no_error() {
        assert_eq!(read_rate("4x???"), Ok(None));
        assert_eq!(read_rate("4xH"), Err(BadLine::Field));
    }

    #[test]
    fn settings_with_no_heading_after_them_show_a_cut() {
        let text = "Ca 1 \"H-1\"\n\nvendid=0x2c9\ndevid=0x1021\n";
        let fabric = read(text).unwrap().unwrap().fabric;
        assert_eq!(
            fabric.coverage.shortfall().unwrap().reason.as_str(),
            "the file is incomplete: the record on line 3 is cut off"
        );
    }

    #[test]
    fn the_ports_under_an_unreadable_heading_are_no_other_nodes() {
        let text = "Switch 36 \"S-20\" # \"leaf\" base port 0 lid 2 lmc 0
            Switch 36 \"S-damaged\" # \"spine\" base port 0 lid 3 lmc 0
            [5] \"H-30\"[1](31) # \"gpu01 mlx5_0\" lid 4 4xHDR\n";
        let fabric = read(text).unwrap().unwrap().fabric;
        assert!(fabric.coverage.shortfall().is_some());
        assert_eq!(fabric.nodes[0].neighbours().count(), 0);
    }
}
