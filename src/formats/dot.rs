//! The subnet for Graphviz.

use crate::data::fabric::{Link, NodeId};
use crate::model::graph::Graph;
use std::io::{self, Write};

/// Graphviz reads entities in labels, and they keep quotes and backslashes from meaning anything.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('\\', "\\\\")
        .replace('"', "&quot;")
}

/// A box for each switch, an ellipse for each adapter, and an edge for each cable.
pub fn write(graph: &Graph, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "graph fabric {{\n  rankdir=TB;")?;
    for id in graph.switches().chain(graph.adapters.iter().copied()) {
        write_node(graph, id, out)?;
    }
    for &link in &graph.links {
        write_edge(graph, link, out)?;
    }
    writeln!(out, "}}")
}

fn write_node(graph: &Graph, id: NodeId, out: &mut dyn Write) -> io::Result<()> {
    let node = graph.fabric.node(id);
    let shape = if node.is_switch() { "box" } else { "ellipse" };
    let name = escaped(&graph[id].name);
    writeln!(
        out,
        "  n{id} [shape={shape}, label=\"{name}\\n{}\"];",
        node.guid
    )
}

fn write_edge(graph: &Graph, link: Link, out: &mut dyn Write) -> io::Result<()> {
    let rate = graph.fabric.port(link.near).and_then(|port| port.rate);
    let rate = rate.map_or(String::new(), |rate| rate.to_string());
    // Graphviz draws an edge's first node higher.
    let leads_up = graph[link.far.node].tier > graph[link.near.node].tier;
    let [top, bottom] = if leads_up {
        [link.far, link.near]
    } else {
        link.ends()
    };
    writeln!(
        out,
        "  n{} -- n{} [taillabel=\"{}\", headlabel=\"{}\", label=\"{rate}\"];",
        top.node, bottom.node, top.number, bottom.number
    )
}
