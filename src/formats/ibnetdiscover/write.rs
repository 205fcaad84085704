//! Writes a topology file, and the lists of nodes, with the tool's own spacing.

use super::{AT_HOP_LIMIT, KINDS, UNREACHED, spelling};
use crate::data::Millis;
use crate::data::fabric::{Fabric, Node, NodeKind, Port, PortRef};
use crate::model::NameMap;
use std::fmt;
use std::io::{self, Write};

/// Writes the topology file of a sweep that was made at `time`.
pub fn write(
    fabric: &Fabric,
    time: Option<Millis>,
    names: &NameMap,
    out: &mut dyn Write,
) -> io::Result<()> {
    let date = time.and_then(format_date);
    let date = date.as_deref().unwrap_or("an unknown date");
    writeln!(out, "#\n# Topology file: generated on {date}\n#")?;
    for origin in &fabric.origins {
        let node = fabric.node(origin.at.node);
        writeln!(
            out,
            "# Initiated from node {:016x} port {:016x}",
            node.guid.bits(),
            node.port_guid(origin.at.number).bits()
        )?;
    }
    let mut writer = RecordWriter { fabric, names, out };
    for kind in KINDS {
        for node in fabric.nodes.iter().filter(|node| node.kind == kind) {
            writer.write_record(node)?;
        }
    }
    Ok(())
}

fn format_date(time: Millis) -> Option<String> {
    let date = jiff::Timestamp::from_millisecond(time as i64).ok()?;
    Some(date.strftime("%a %b %e %H:%M:%S %Y UTC").to_string())
}

/// As in `"S-0002c90200400098"`.
struct QuotedId<'a>(&'a Node);

impl fmt::Display for QuotedId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(node) = self;
        let letter = spelling(node.kind).letter;
        write!(f, "\"{letter}-{:016x}\"", node.guid.bits())
    }
}

struct RecordWriter<'a> {
    fabric: &'a Fabric,
    names: &'a NameMap,
    out: &'a mut dyn Write,
}

impl RecordWriter<'_> {
    fn write_record(&mut self, node: &Node) -> io::Result<()> {
        writeln!(self.out)?;
        self.write_omissions(node)?;
        self.write_settings(node)?;
        self.write_heading(node)?;
        for port in &node.ports {
            if let Some(peer) = port.peer {
                self.write_cable_ends(node, port, peer)?;
                self.write_cable_comment(node, port, peer)?;
            }
        }
        Ok(())
    }

    fn write_omissions(&mut self, node: &Node) -> io::Result<()> {
        if node.frontier
            && let Some(hops) = self.fabric.hops
        {
            writeln!(self.out, "# {AT_HOP_LIMIT} {hops}")?;
        }
        for port in node.ports.iter().filter(|port| port.unreached.is_some()) {
            writeln!(self.out, "# {UNREACHED} {}", port.number)?;
        }
        Ok(())
    }

    fn write_settings(&mut self, node: &Node) -> io::Result<()> {
        writeln!(self.out, "vendid={:#x}", node.vendor_id)?;
        writeln!(self.out, "devid={:#x}", node.device_id)?;
        if let Some(guid) = node.system_guid {
            writeln!(self.out, "sysimgguid={:#x}", guid.bits())?;
        }
        let guid_key = spelling(node.kind).guid_key;
        write!(self.out, "{guid_key}={:#x}", node.guid.bits())?;
        if let Some(port_0) = switch_port_0(node) {
            write!(self.out, "({:x})", port_0.guid.bits())?;
        }
        writeln!(self.out)
    }

    fn write_heading(&mut self, node: &Node) -> io::Result<()> {
        let word = spelling(node.kind).word;
        let id = QuotedId(node);
        write!(self.out, "{word}\t{} {id}\t\t# ", node.port_count)?;
        let Some(Port { lid, lmc, .. }) = switch_port_0(node) else {
            let description = node.description.as_deref().unwrap_or_default();
            return writeln!(self.out, "\"{description}\"");
        };
        let name = listed_name(node, self.names);
        let kind = if node.enhanced_port0 {
            "enhanced"
        } else {
            "base"
        };
        writeln!(self.out, "\"{name}\" {kind} port 0 lid {lid} lmc {lmc}")
    }

    /// Writes `[1](31) "S-0000000000000020"[7]`. A switch's ports have no GUIDs.
    fn write_cable_ends(&mut self, node: &Node, port: &Port, peer: PortRef) -> io::Result<()> {
        let far = self.fabric.node(peer.node);
        write!(self.out, "[{}]", port.number)?;
        if !node.is_switch() {
            write!(self.out, "({:x}) ", port.guid.bits())?;
        }
        write!(self.out, "\t{}[{}]", QuotedId(far), peer.number)?;
        if !far.is_switch()
            && let Some(far_port) = far.port(peer.number)
        {
            let space = if node.is_switch() { "" } else { " " };
            write!(self.out, "{space}({:x}) ", far_port.guid.bits())?;
        }
        Ok(())
    }

    /// Writes `# lid 3 lmc 0 "leaf" lid 2 4xHDR`, and ends the line.
    fn write_cable_comment(&mut self, node: &Node, port: &Port, peer: PortRef) -> io::Result<()> {
        let far = self.fabric.node(peer.node);
        write!(self.out, "\t\t# ")?;
        if !node.is_switch() {
            write!(self.out, "lid {} lmc {} ", port.lid, port.lmc)?;
        }
        let far_name = listed_name(far, self.names);
        write!(self.out, "\"{far_name}\" lid {} ", far.lid(peer.number))?;
        match port.rate.or_else(|| far.port(peer.number)?.rate) {
            Some(rate) => writeln!(self.out, "{rate}"),
            None => writeln!(self.out, "?????"),
        }
    }
}

fn switch_port_0(node: &Node) -> Option<&Port> {
    if node.is_switch() { node.port(0) } else { None }
}

/// One line for each node, as with `-l`, `-H`, `-S` and `-R`.
pub fn write_nodes<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    names: &NameMap,
    out: &mut dyn Write,
) -> io::Result<()> {
    for node in nodes {
        let word = match node.kind {
            NodeKind::Router => "Router",
            kind => spelling(kind).word,
        };
        writeln!(
            out,
            "{word}\t : {} ports {} devid {:#x} vendid {:#x} \"{}\"",
            node.guid,
            node.port_count,
            node.device_id,
            node.vendor_id,
            listed_name(node, names)
        )?;
    }
    Ok(())
}

/// A node's name as the diags print it.
pub(in crate::formats) fn listed_name<'a>(node: &'a Node, names: &'a NameMap) -> &'a str {
    names
        .get(&node.guid)
        .or(node.description.as_ref())
        .map_or("", |name| name)
}
