//! The subnet for Graphviz.

use crate::model::graph::Graph;
use std::io::{self, Write};

/// Graphviz reads entities in labels, and they keep quotes and backslashes from meaning anything.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('\\', "\\\\")
        .replace('"', "&quot;")
}

pub fn write(graph: &Graph, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "graph fabric {{\n  rankdir=TB;")?;
    for id in graph.switches().chain(graph.hosts.iter().copied()) {
        let node = graph.fabric.node(id);
        let shape = if node.is_switch() { "box" } else { "ellipse" };
        writeln!(
            out,
            "  n{id} [shape={shape}, label=\"{}\\n{}\"];",
            escaped(&graph[id].name),
            node.guid
        )?;
    }
    for (near, port) in graph
        .links
        .iter()
        .filter_map(|at| Some((at, graph.fabric.port(*at)?)))
    {
        let rate = port.rate.map_or(String::new(), |rate| rate.to_string());
        if let Some(far) = port.peer {
            // Graphviz draws an edge's first node higher.
            let (top, bottom) = if graph[far.node].tier > graph[near.node].tier {
                (far, *near)
            } else {
                (*near, far)
            };
            writeln!(
                out,
                "  n{} -- n{} [taillabel=\"{}\", headlabel=\"{}\", label=\"{rate}\"];",
                top.node, bottom.node, top.number, bottom.number
            )?;
        }
    }
    writeln!(out, "}}")
}
