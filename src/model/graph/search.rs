//! Finds the nodes that a typed GUID, LID or name can mean.

use super::{Graph, NodeFacts};
use crate::data::Guid;
use crate::data::fabric::{Node, Port, PortRef};

/// With its `0x`.
const GUID_LENGTH: usize = 18;
/// A few digits are in nearly every GUID, so a shorter word is not looked for there.
const SHORTEST_GUID_PART: usize = 6;
/// A shorter word in hex is more likely a name than a whole GUID.
const SHORTEST_GUID: usize = 12;

pub(super) fn text_of(node: &Node, name: &str) -> Box<str> {
    let description = node.description.as_deref().filter(|text| *text != name);
    format!("{} {name} {}", node.guid, description.unwrap_or(""))
        .to_lowercase()
        .into()
}

impl NodeFacts {
    /// Where to look for a word of a filter, in lower case.
    pub(crate) fn searched_text(&self, word: &str) -> &str {
        if word.len() >= SHORTEST_GUID_PART || word.starts_with("0x") {
            &self.search_text
        } else {
            &self.search_text[GUID_LENGTH..]
        }
    }
}

/// With an LMC, a port has a run of LIDs.
fn has_lid(port: &Port, lid: u16) -> bool {
    let lmc = port.lmc & 7;
    port.lid >> lmc == lid >> lmc
}

impl Graph {
    /// The ports that a GUID, LID or name can mean, with an optional `/PORT`.
    pub(crate) fn find(&self, typed: &str) -> Vec<PortRef> {
        let typed = typed.trim().to_lowercase();
        let found = self.find_nodes(&typed);
        if found.is_empty()
            && let Some((node, number)) = typed.rsplit_once('/')
            && let Ok(number) = number.parse()
        {
            let ports = self
                .find_nodes(node)
                .into_iter()
                .map(|at| PortRef::new(at.node, number));
            return ports.filter(|at| self.fabric.port(*at).is_some()).collect();
        }
        found
    }

    /// A number beats a name, and a node's or a host's whole name beats a part of one.
    fn find_nodes(&self, typed: &str) -> Vec<PortRef> {
        let mut found = self.find_by_number(typed);
        if found.is_empty() {
            found = self.nodes_where(|facts| facts.name.eq_ignore_ascii_case(typed));
        }
        if found.is_empty() {
            let host = self
                .hosts()
                .iter()
                .find(|host| host.name.eq_ignore_ascii_case(typed));
            let adapters = host.iter().flat_map(|host| &host.adapters);
            found = adapters.map(|id| self.main_port(*id)).collect();
        }
        if found.is_empty() && !typed.is_empty() && typed.parse::<u16>().is_err() {
            found = self.nodes_where(|facts| facts.searched_text(typed).contains(typed));
        }
        found
    }

    fn find_by_number(&self, typed: &str) -> Vec<PortRef> {
        if let Ok(lid @ 1..) = typed.parse::<u16>() {
            return self.ports_where(|port| has_lid(port, lid));
        }
        match typed.parse::<Guid>() {
            Ok(guid) if typed.len() >= SHORTEST_GUID => self.find_by_guid(guid),
            _ => Vec::new(),
        }
    }

    fn find_by_guid(&self, guid: Guid) -> Vec<PortRef> {
        let ports = self.ports_where(|port| port.guid == guid);
        if ports.is_empty() {
            return self.with_guid(guid).map(|id| self.main_port(id)).collect();
        }
        ports
    }

    fn ports_where(&self, is_wanted: impl Fn(&Port) -> bool) -> Vec<PortRef> {
        let wanted = self.fabric.each_port().filter(|(_, port)| is_wanted(port));
        // The planes of an adapter share its addresses.
        let ports = wanted.map(|(at, _)| at);
        ports
            .filter(|at| at.number == 0 || !self.is_later_plane(*at))
            .collect()
    }

    fn nodes_where(&self, is_wanted: impl Fn(&NodeFacts) -> bool) -> Vec<PortRef> {
        let wanted = self.by_name.iter().filter(|id| is_wanted(&self[**id]));
        wanted.map(|id| self.main_port(*id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;

    #[test]
    fn a_whole_name_beats_a_part_and_may_take_a_port() {
        let graph = graph_of(&[("gpu-1", "sw"), ("gpu-10", "sw")]);
        let found =
            |typed| Vec::from_iter(graph.find(typed).into_iter().map(|at| graph.describe(at)));
        assert_eq!(found("GPU-1"), ["gpu-1"]);
        assert_eq!(found("gpu"), ["gpu-1", "gpu-10"]);
        assert_eq!(found("sw/2"), ["sw port 2"]);
        assert!(found("sw/3").is_empty() && found("10").is_empty());
    }
}
