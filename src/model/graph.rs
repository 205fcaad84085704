//! The subnet as people think of it: names, tiers, links and subnets.

use super::NameMap;
use super::names::{port_name, short_name};
pub use super::node_name;
use crate::data::fabric::{Fabric, NodeId, NodeKind, PortRef};
use crate::data::{Guid, Subject, Text, natural_key};
use itertools::Itertools;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

const SHARP_DEVICE: u16 = 0xcf09;
const GUID_LENGTH: usize = 18;

pub struct NodeFacts {
    pub name: Text,
    /// Its place among the nodes, by name.
    pub rank: u32,
    /// The GUID, name and description, in lower case.
    search: Box<str>,
    /// 1 for a leaf, 2 for the switches above leaves, and so on. 0 if it is no switch, or no host is in sight.
    pub tier: u8,
    /// The adapter inside a switch that does SHARP's arithmetic. It is no host.
    pub is_sharp: bool,
    pub hosts: u8,
    pub uplinks: u8,
    subnet: u32,
    first_slot: u32,
}

impl NodeFacts {
    /// Where to look for a word of a filter. A few digits are in nearly every GUID, so a short word skips it.
    pub fn searched_text(&self, word: &str) -> &str {
        if word.len() >= 6 || word.starts_with("0x") {
            &self.search
        } else {
            &self.search[GUID_LENGTH..]
        }
    }
}

pub struct Graph {
    pub fabric: Arc<Fabric>,
    facts: Vec<NodeFacts>,
    by_guid: Vec<(Guid, NodeId)>,
    /// The subnets of which a hop limit left a part unvisited.
    limited_subnets: BTreeSet<usize>,
    /// Node ids in order of name.
    pub by_name: Vec<NodeId>,
    /// The switches, by tier and then by name.
    pub by_tier: Vec<NodeId>,
    /// In order of name.
    pub hosts: Vec<NodeId>,
    /// One end of each cable: the switch's, or the lower switch's. SHARP nodes have no cable.
    pub links: Vec<PortRef>,
}

impl Graph {
    pub fn new(fabric: Arc<Fabric>, names: &NameMap) -> Self {
        let mut slots = 0;
        let facts = fabric.each_node().map(|(id, node)| {
            let name = short_name(node, names);
            let description = node
                .description
                .as_ref()
                .filter(|description| **description != name);
            let search = format!(
                "{} {name} {}",
                node.guid,
                description.map_or("", |text| text)
            )
            .to_lowercase()
            .into();
            let says_sharp = node
                .description
                .as_ref()
                .is_some_and(|text| text.ends_with("Aggregation Node"));
            let is_sharp =
                node.kind == NodeKind::Ca && (node.device_id == SHARP_DEVICE || says_sharp);
            let first_slot = slots;
            slots += node
                .ports
                .last()
                .map_or(0, |port| u32::from(port.number) + 1);
            NodeFacts {
                name,
                rank: 0,
                search,
                tier: 0,
                is_sharp,
                hosts: 0,
                uplinks: 0,
                subnet: id,
                first_slot,
            }
        });
        let facts = facts.collect_vec();
        let by_guid = fabric
            .each_node()
            .map(|(id, node)| (node.guid, id))
            .sorted_unstable()
            .collect();
        let by_name = (0..facts.len() as NodeId).sorted_by_cached_key(|id| {
            (
                natural_key(&facts[*id as usize].name),
                fabric.node(*id).guid,
            )
        });
        let mut graph = Self {
            by_name: by_name.collect(),
            fabric,
            facts,
            by_guid,
            limited_subnets: BTreeSet::new(),
            by_tier: Vec::new(),
            hosts: Vec::new(),
            links: Vec::new(),
        };
        for (rank, id) in (0..).zip(&graph.by_name) {
            graph.facts[*id as usize].rank = rank;
        }
        graph.find_tiers();
        graph.find_subnets();
        graph.find_limited_subnets();
        graph.by_tier = graph
            .switches()
            .sorted_by_key(|id| graph[*id].tier)
            .collect();
        graph.hosts = graph
            .by_name
            .iter()
            .copied()
            .filter(|id| graph.is_host(*id))
            .collect();
        let ends = graph.by_name.iter().flat_map(|id| {
            graph
                .fabric
                .node(*id)
                .peers()
                .map(|(number, _)| PortRef::new(*id, number))
        });
        graph.links = ends
            .filter(|at| graph.link_end(*at) == *at && !graph.is_internal(*at))
            .collect();
        graph
    }

    fn switch_peers(fabric: &Fabric, id: NodeId) -> impl Iterator<Item = NodeId> {
        fabric
            .node(id)
            .peers()
            .map(|(_, peer)| peer.node)
            .filter(|peer| fabric.node(*peer).is_switch())
    }

    fn find_tiers(&mut self) {
        let fabric = self.fabric.clone();
        let switches = self.switches().collect_vec();
        for &id in &switches {
            self.facts[id as usize].hosts = fabric
                .node(id)
                .peers()
                .filter(|(_, peer)| self.is_host(peer.node))
                .count() as u8;
        }
        let mut frontier = VecDeque::new();
        for id in switches
            .iter()
            .copied()
            .filter(|id| self[*id].hosts > 0)
            .sorted_by_key(|id| !self[*id].hosts)
        {
            // A spine often carries a management host or two.
            let fuller_leaves = Self::switch_peers(&fabric, id)
                .filter(|peer| self[*peer].tier == 1 && self[*peer].hosts / 2 >= self[id].hosts);
            if fuller_leaves.unique().count() < 2 {
                self.facts[id as usize].tier = 1;
                frontier.push_back(id);
            }
        }
        while let Some(id) = frontier.pop_front() {
            for peer in Self::switch_peers(&fabric, id) {
                if self[peer].tier == 0 {
                    self.facts[peer as usize].tier = self[id].tier.saturating_add(1);
                    frontier.push_back(peer);
                }
            }
            self.facts[id as usize].uplinks = Self::switch_peers(&fabric, id)
                .filter(|peer| self[*peer].tier > self[id].tier)
                .count() as u8;
        }
    }

    fn find_subnets(&mut self) {
        let fabric = self.fabric.clone();
        for first in self.switches().sorted().collect_vec() {
            let mut ahead = if self[first].subnet == first {
                vec![first]
            } else {
                continue;
            };
            while let Some(id) = ahead.pop() {
                for peer in Self::switch_peers(&fabric, id) {
                    if std::mem::replace(&mut self.facts[peer as usize].subnet, first) != first {
                        ahead.push(peer);
                    }
                }
            }
        }
    }

    fn find_limited_subnets(&mut self) {
        if self.fabric.hops.is_none() {
            return;
        }
        let at_limit = self
            .fabric
            .addressed_ports()
            .filter(|(at, _)| self.fabric.node(at.node).frontier);
        self.limited_subnets = at_limit.map(|(at, _)| self.subnet(at)).collect();
    }

    /// Whether a hop limit left part of this port's subnet unvisited.
    pub fn is_limited_at(&self, at: PortRef) -> bool {
        !self.limited_subnets.is_empty() && self.limited_subnets.contains(&self.subnet(at))
    }

    /// A number shared by the ports of one subnet. Adapters do not forward, so each of their ports may be on another.
    pub fn subnet(&self, at: PortRef) -> usize {
        let ends = self.fabric.ends(at);
        match ends
            .clone()
            .find(|end| self.fabric.node(end.node).is_switch())
        {
            Some(end) => self[end.node].subnet as usize,
            None => self.facts.len() + ends.filter_map(|end| self.slot(end)).min().unwrap_or(0),
        }
    }

    /// In order of name.
    pub fn switches(&self) -> impl Iterator<Item = NodeId> {
        self.by_name
            .iter()
            .copied()
            .filter(|id| self.fabric.node(*id).is_switch())
    }

    pub fn is_host(&self, id: NodeId) -> bool {
        !self.fabric.node(id).is_switch() && !self[id].is_sharp
    }

    /// Whether this is an end of the link between a switch and its SHARP node.
    pub fn is_internal(&self, at: PortRef) -> bool {
        self[at.node].is_sharp
            || self
                .fabric
                .peer(at)
                .is_some_and(|peer| self[peer.node].is_sharp)
    }

    /// The end by which the cable at `at` is listed.
    pub fn link_end(&self, at: PortRef) -> PortRef {
        let order = |end: PortRef| {
            (
                !self.fabric.node(end.node).is_switch(),
                self[end.node].tier,
                self[end.node].rank,
                end.number,
            )
        };
        self.fabric
            .peer(at)
            .filter(|peer| order(*peer) < order(at))
            .unwrap_or(at)
    }

    pub fn with_guid(&self, guid: Guid) -> impl Iterator<Item = NodeId> {
        let first = self.by_guid.partition_point(|(other, _)| *other < guid);
        self.by_guid[first..]
            .iter()
            .take_while(move |(other, _)| *other == guid)
            .map(|(_, id)| *id)
    }

    /// The port's name, and that of the far end of its cable.
    pub fn link_subjects(&self, at: PortRef) -> impl Iterator<Item = Subject> {
        self.fabric
            .ends(at)
            .map(|end| self.fabric.port_subject(end))
    }

    /// The nodes that a subject can mean, and the port if it names one.
    pub fn places(&self, subject: &Subject) -> impl Iterator<Item = (NodeId, Option<u8>)> {
        let named = match *subject {
            Subject::Node(guid) => Some((guid, None)),
            Subject::Port(port) => Some((port.node, Some(port.number))),
            _ => None,
        };
        // Capped, or a thousand nodes with one GUID would cost a million steps.
        named
            .into_iter()
            .flat_map(|(guid, port)| self.with_guid(guid).take(64).map(move |id| (id, port)))
    }

    /// A dense index for a port, for tables that hold something about every port.
    pub fn slot(&self, at: PortRef) -> Option<usize> {
        self.fabric
            .port(at)
            .map(|_| self[at.node].first_slot as usize + usize::from(at.number))
    }

    pub fn slot_count(&self) -> usize {
        let ports = self
            .fabric
            .nodes
            .last()
            .and_then(|node| node.ports.last())
            .map_or(0, |port| usize::from(port.number) + 1);
        self.facts
            .last()
            .map_or(0, |last| last.first_slot as usize + ports)
    }

    /// As in "leaf-04 port 3".
    pub fn describe(&self, at: PortRef) -> String {
        port_name(&self[at.node].name, self.fabric.node(at.node), at.number)
    }

    pub fn describe_link(&self, at: PortRef) -> String {
        self.fabric.peer(at).map_or_else(
            || self.describe(at),
            |peer| format!("{} to {}", self.describe(at), self.describe(peer)),
        )
    }

    /// The ports that a GUID, LID or name can mean, with an optional `/PORT`. An exact name beats a part of one.
    pub fn find(&self, typed: &str) -> Vec<PortRef> {
        let typed = typed.trim().to_lowercase();
        let whole = self.find_nodes(&typed);
        match typed
            .rsplit_once('/')
            .and_then(|(node, port)| Some((node, port.parse().ok()?)))
        {
            Some((node, number)) if whole.is_empty() => {
                let ports = self
                    .find_nodes(node)
                    .into_iter()
                    .map(|at| PortRef::new(at.node, number));
                ports.filter(|at| self.fabric.port(*at).is_some()).collect()
            }
            _ => whole,
        }
    }

    fn find_nodes(&self, typed: &str) -> Vec<PortRef> {
        let first_port = |id: NodeId| {
            let node = self.fabric.node(id);
            PortRef::new(
                id,
                if node.is_switch() {
                    0
                } else {
                    node.peers().next().map_or(1, |(number, _)| number)
                },
            )
        };
        let ports = || {
            self.fabric.each_node().flat_map(|(id, node)| {
                node.ports
                    .iter()
                    .map(move |port| (PortRef::new(id, port.number), port))
            })
        };
        let by_number = match (typed.parse::<u16>(), typed.parse::<Guid>()) {
            (Ok(lid @ 1..), _) => {
                let shifted = |lid: u16, lmc: u8| lid >> (lmc & 7);
                ports()
                    .filter(|(_, port)| shifted(port.lid, port.lmc) == shifted(lid, port.lmc))
                    .map(|(at, _)| at)
                    .collect()
            }
            (_, Ok(guid)) if typed.len() >= 12 => {
                match ports()
                    .filter(|(_, port)| port.guid == guid)
                    .map(|(at, _)| at)
                    .collect_vec()
                {
                    none if none.is_empty() => self.with_guid(guid).map(first_port).collect(),
                    found => found,
                }
            }
            _ => Vec::new(),
        };
        let named = |test: &dyn Fn(&NodeFacts) -> bool| {
            self.by_name
                .iter()
                .copied()
                .filter(|id| test(&self[*id]))
                .map(first_port)
                .collect_vec()
        };
        let exact = || named(&|facts| facts.name.eq_ignore_ascii_case(typed));
        let partial = || {
            named(&|facts| {
                !typed.is_empty()
                    && typed.parse::<u16>().is_err()
                    && facts.searched_text(typed).contains(typed)
            })
        };
        let some = |found: Vec<PortRef>| (!found.is_empty()).then_some(found);
        some(by_number)
            .or_else(|| some(exact()))
            .unwrap_or_else(partial)
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = NodeFacts;
    fn index(&self, id: NodeId) -> &NodeFacts {
        &self.facts[id as usize]
    }
}
