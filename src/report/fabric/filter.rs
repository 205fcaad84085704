//! Finds the ports that one word of a filter means.

use super::cells::PortRows;
use crate::data::fabric::{Fabric, Node, PortRef, PortState};
use crate::data::hostlist::Hostlist;
use crate::data::rate::{Rate, Speed};
use crate::model::graph::Graph;
use crate::report::table::{RowTest, contains};
use itertools::Itertools;
use memchr::memmem::Finder;

const LANE_COUNTS: [u8; 5] = [1, 2, 4, 8, 12];
const STATES: [PortState; 4] = [
    PortState::Down,
    PortState::Init,
    PortState::Armed,
    PortState::Active,
];
/// A node's LID is looked for on this many of its ports: a switch has it on the first.
const PORTS_WITH_LIDS: usize = 2;

/// Tests each row's port by its own node, its peer, its rate and its state.
pub(super) fn matching_ports<'a>(table: &'a impl PortRows, word: &str) -> RowTest<'a> {
    let graph = table.analysis().graph();
    let filter = PortFilter {
        nodes: matching_nodes(graph, word),
        rates: matching_rates(word),
        state: matching_state(word),
    };
    Box::new(move |row| filter.accepts(&graph.fabric, table.port_at(row)))
}

/// All that a word can mean, worked out once so that no row needs to be formatted.
struct PortFilter {
    /// By node id, whether the node matches.
    nodes: Vec<bool>,
    rates: Vec<Rate>,
    state: Option<PortState>,
}

impl PortFilter {
    fn accepts(&self, fabric: &Fabric, at: PortRef) -> bool {
        if self.nodes[at.node as usize] {
            return true;
        }
        let Some(port) = fabric.port(at) else {
            return false;
        };
        port.peer.is_some_and(|peer| self.nodes[peer.node as usize])
            || port.rate.is_some_and(|rate| self.rates.contains(&rate))
            || self.state.is_some_and(|state| port.state == Some(state))
    }
}

fn matching_nodes(graph: &Graph, word: &str) -> Vec<bool> {
    if let Some(hosts) = Hostlist::parse(word) {
        let name = |id| graph.host_name(id).unwrap_or(&graph[id].name);
        let nodes = graph.fabric.each_node();
        return nodes.map(|(id, _)| hosts.holds(name(id))).collect();
    }
    let finder = Finder::new(word);
    let lid = word.parse::<u16>().ok().filter(|lid| *lid > 0);
    let nodes = graph.fabric.each_node();
    nodes
        .map(|(id, node)| {
            let text = graph[id].searched_text(word);
            finder.find(text.as_bytes()).is_some() || lid.is_some_and(|lid| has_lid(node, lid))
        })
        .collect()
}

fn has_lid(node: &Node, lid: u16) -> bool {
    node.ports
        .iter()
        .take(PORTS_WITH_LIDS)
        .any(|port| port.lid == lid)
}

fn matching_rates(word: &str) -> Vec<Rate> {
    // One letter is in nearly every rate.
    if word.len() <= 1 {
        return Vec::new();
    }
    Speed::all()
        .cartesian_product(LANE_COUNTS)
        .map(|(speed, lanes)| Rate { speed, lanes })
        .filter(|rate| contains(&rate.to_string(), word))
        .collect()
}

fn matching_state(word: &str) -> Option<PortState> {
    STATES
        .into_iter()
        .find(|state| format!("{state:?}").eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_needs_its_whole_name() {
        assert_eq!(matching_state("init"), Some(PortState::Init));
        assert_eq!(matching_state("ini"), None);
    }

    #[test]
    fn a_rate_needs_two_letters() {
        assert_eq!(matching_rates("ndr").len(), 5);
        assert!(matching_rates("n").is_empty());
    }
}
