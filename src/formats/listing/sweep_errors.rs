//! The error lines of libibnetdisc. They are all that `ibnetdiscover` says of a node that did not
//! answer.

use crate::data::counted;
use crate::data::fabric::{Fabric, NodeId, PortRef, Unreached};
use crate::formats::cursor::Cursor;
use crate::formats::text::lines;
use crate::formats::warnings::ParseWarnings;
use itertools::Itertools;

const NODE_INFO: u16 = 0x11;
/// From here up, attributes are a vendor's. Most nodes refuse them, and the sweep goes on.
const FIRST_VENDOR_ATTRIBUTE: u16 = 0xff00;

/// A request that got no answer.
#[derive(Debug, PartialEq)]
struct SweepError {
    line: usize,
    /// The port taken at each hop, from the node that ran the sweep.
    route: Vec<u8>,
    attribute: u16,
}

/// Marks the ports and nodes that the text's errors lead to, and warns if some lead nowhere.
pub(super) fn apply(text: &str, fabric: &mut Fabric, warnings: &mut ParseWarnings) {
    let mut unplaced = Vec::new();
    for error in read(text) {
        match follow(&error.route, fabric) {
            Some(End::OpenPort(at)) => fabric.port_mut(at).unreached = Some(Unreached::NoAnswer),
            Some(End::Node(id)) if error.attribute != NODE_INFO => fabric.node_mut(id).lost = true,
            // The cable was then found from its other end.
            Some(End::Node(_)) => {}
            None => unplaced.push(error),
        }
    }
    if let Some(message) = describe_unplaced(&unplaced, fabric) {
        warnings.add(message);
    }
}

fn describe_unplaced(errors: &[SweepError], fabric: &Fabric) -> Option<String> {
    let first = errors.first()?;
    let route_count = errors.iter().map(|error| &error.route).unique().count();
    // iblinkinfo shows such a port itself, as up with nothing behind it.
    if fabric.unreached().count() >= route_count {
        return None;
    }
    let route = [0].iter().chain(&first.route).join(",");
    Some(format!(
        "the sweep got no answer on {}, first on {route} (line {})",
        counted(route_count, "route"),
        first.line
    ))
}

fn read(text: &str) -> Vec<SweepError> {
    // Most files have none, and are spared a copy of each line in lower case.
    let spellings = ["DR path", "dr path", "DR PATH"];
    if !spellings.iter().any(|words| text.contains(words)) {
        return Vec::new();
    }
    lines(text)
        .filter_map(|line| read_line(line.number, &line.text.to_ascii_lowercase()))
        .filter(|error| error.attribute < FIRST_VENDOR_ATTRIBUTE)
        .collect()
}

/// Reads `umad (dr path slid 0; dlid 0; 0,1,7 attr 0x11:0) bad status 110`, and older releases'
/// `(dr path ...) failed`.
fn read_line(number: usize, line: &str) -> Option<SweepError> {
    let mut cursor = Cursor::after(line, "dr path")?;
    cursor.until("dlid")?;
    cursor.until(";")?;
    let route = read_route(&mut cursor)?;
    let attribute = if cursor.eat("attr") {
        cursor.hex()?
    } else {
        NODE_INFO
    };
    // With -s, the tool prints a route for each node that it finds, too.
    let is_error = (line.contains("bad status") || line.contains("failed")) && !line.contains('"');
    is_error.then_some(SweepError {
        line: number,
        route,
        attribute,
    })
}

/// Reads `0,1,7`, whose first number is no hop.
fn read_route(cursor: &mut Cursor) -> Option<Vec<u8>> {
    let hops = cursor.take_while(|c| c.is_ascii_digit() || c == ',');
    let ports = hops.split(',').skip(1);
    ports.map(|port| port.parse().ok()).collect()
}

/// Where a directed route ends.
enum End {
    Node(NodeId),
    /// The route leaves by a port for which the file lists no cable.
    OpenPort(PortRef),
}

/// None if the file does not say where the route starts, or lacks a port on it.
fn follow(route: &[u8], fabric: &Fabric) -> Option<End> {
    let [origin] = &fabric.origins[..] else {
        return None;
    };
    let mut node = origin.at.node;
    for &port in route {
        if !(1..=fabric.node(node).port_count).contains(&port) {
            return None;
        }
        match fabric.peer(PortRef::new(node, port)) {
            Some(peer) => node = peer.node,
            None => return Some(End::OpenPort(PortRef::new(node, port))),
        }
    }
    Some(End::Node(node))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_from_progress_and_from_refused_vendor_attributes() {
        let text = "\
            query_smp.c:199; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x15:3) bad status 110; \
            timed out\n\
            ibdisc.c:1; Query remote node (DR path slid 0; dlid 0; 0,2) failed, skipping port\n\
            query_smp.c:204; mad (DR path slid 0; dlid 0; 0,1 Attr 0xff90:2) bad status 0xc\n\
            DR path slid 0; dlid 0; 0,1 -> new remote Switch {0x1} portnum 0 \
            base lid 1-1\"failed leaf\"\n";
        let expected = [
            SweepError {
                line: 1,
                route: vec![1, 7],
                attribute: 0x15,
            },
            SweepError {
                line: 2,
                route: vec![2],
                attribute: NODE_INFO,
            },
        ];
        assert_eq!(read(text), expected);
    }
}
