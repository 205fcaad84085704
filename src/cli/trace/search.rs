//! Finds a route's ends in the graph, and the shortest path between them.

use crate::data::fabric::{Fabric, PortRef};
use crate::mad::route::{Trace, TraceEnd, cheapest_routes};
use crate::model::graph::Graph;
use anyhow::{Result, bail};
use itertools::Itertools;

/// How many are named of the nodes that a word could mean.
const MOST_EXAMPLES: usize = 4;
/// In cables, and more than any route has.
const WRONG_PORT_COST: u64 = 1000;

/// Each is an adapter's port, or a switch's port 0.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub from: PortRef,
    pub to: PortRef,
}

impl Ends {
    /// From a name, GUID or LID for each.
    pub fn find(graph: &Graph, from: &str, to: &str) -> Result<Self> {
        Ok(Self {
            from: find_one(graph, from)?,
            to: find_one(graph, to)?,
        })
    }
}

fn find_one(graph: &Graph, typed: &str) -> Result<PortRef> {
    let found = graph.find(typed);
    match found[..] {
        [] => bail!("no node has the name, GUID or LID '{typed}'"),
        [at] if graph.fabric.node(at.node).is_switch() => Ok(graph.main_port(at.node)),
        [at] => Ok(at),
        _ => bail!(
            "'{typed}' could be {} nodes, such as {}",
            found.len(),
            examples(graph, &found)
        ),
    }
}

fn examples(graph: &Graph, ports: &[PortRef]) -> String {
    let describe = |at: &PortRef| {
        let guid = graph.fabric.node(at.node).guid;
        format!("{} ({guid})", graph.describe(*at))
    };
    ports.iter().take(MOST_EXAMPLES).map(describe).join(", ")
}

/// By the fewest cables. An adapter is entered by the port that was asked for, if any path does so.
pub(super) fn shortest_path(fabric: &Fabric, Ends { from, to }: Ends) -> Option<Trace> {
    let cost = |_, far: PortRef| {
        let is_wrong_port = far.node == to.node && to.number != 0 && far != to;
        if is_wrong_port { WRONG_PORT_COST } else { 1 }
    };
    let route = cheapest_routes(fabric, from, cost).swap_remove(to.node as usize)?;
    let mut exits = Vec::new();
    let mut node = from.node;
    for &number in route.exits() {
        let link = fabric.link(PortRef::new(node, number))?;
        exits.push(link.near);
        node = link.far.node;
    }
    Some(Trace {
        exits,
        end: TraceEnd::Arrived,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::fabric::{Node, NodeKind};

    #[test]
    fn an_adapter_is_entered_by_the_port_that_was_asked_for() {
        let mut fabric = Fabric::default();
        let switch = fabric.add(Node {
            kind: NodeKind::Switch,
            ..Node::default()
        });
        let adapter = fabric.add(Node::default());
        fabric.connect(PortRef::new(switch, 5), PortRef::new(adapter, 1));
        fabric.connect(PortRef::new(switch, 6), PortRef::new(adapter, 2));
        let ends = Ends {
            from: PortRef::new(switch, 0),
            to: PortRef::new(adapter, 2),
        };
        let trace = shortest_path(&fabric, ends).unwrap();
        assert_eq!(trace.exits, [PortRef::new(switch, 6)]);
    }
}
