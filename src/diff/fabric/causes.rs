//! Groups the nodes that a snapshot lacks by their cause: a switch, or a host.

use super::side::Side;
use crate::data::Text;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::cabling::{Defect, GoneSwitch, LostAdapter};
use crate::model::graph::Graph;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// Nodes of one snapshot that the other lacks, for one reason.
pub(super) struct Absence {
    /// The cause first.
    pub nodes: Vec<NodeId>,
    /// As the other snapshot shows it.
    pub defect: Defect,
}

/// An island is missing nodes that are cabled together.
pub(super) fn among(side: &Side, islands: Vec<Vec<NodeId>>) -> Vec<Absence> {
    let graph = side.graph;
    let mut absences = Vec::new();
    let mut lone_adapters = Vec::new();
    for mut island in islands {
        island.retain(|id| !graph[*id].is_sharp);
        island.sort_by_key(|id| {
            (
                graph.is_adapter(*id),
                Reverse(graph[*id].tier),
                graph[*id].rank,
            )
        });
        if island.iter().all(|id| graph.is_adapter(*id)) {
            lone_adapters.append(&mut island);
            continue;
        }
        let parts = divided(side, island).into_iter();
        absences.extend(parts.map(|nodes| gone_switch(side, nodes)));
    }
    let hosts = by_host(graph, lone_adapters.into_iter()).into_iter();
    absences.extend(hosts.map(|nodes| gone_adapters(side, nodes)));
    absences
}

/// A switch, or an adapter of no known host, stands alone.
pub(super) fn by_host(graph: &Graph, nodes: impl Iterator<Item = NodeId>) -> Vec<Vec<NodeId>> {
    let mut groups: Vec<Vec<NodeId>> = Vec::new();
    let mut group_of: FxHashMap<NodeId, usize> = FxHashMap::default();
    for id in nodes {
        let first_of_host = graph.host_of(id).map_or(id, |host| host.adapters[0]);
        let group = *group_of.entry(first_of_host).or_insert(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(id);
    }
    groups
}

/// A leaf and a spine that are cabled together went separately, if each could still be reached.
/// Where one is cut off by another, as in a pod without power, all are one.
fn divided(side: &Side, island: Vec<NodeId>) -> Vec<Vec<NodeId>> {
    let graph = side.graph;
    let (adapters, switches): (Vec<NodeId>, Vec<NodeId>) =
        island.iter().partition(|id| graph.is_adapter(**id));
    let is_in_reach = |id: &NodeId| {
        let mut neighbours = graph.neighbouring_switches(*id);
        neighbours.any(|next| side.twins.node(next).is_some())
    };
    if !switches.iter().all(is_in_reach) {
        return vec![island];
    }
    let mut left: FxHashSet<NodeId> = adapters.into_iter().collect();
    let with_its_adapters = |switch: NodeId| {
        let peers = graph.fabric.node(switch).neighbours().map(|peer| peer.node);
        let own = peers.filter(|id| left.remove(id));
        [switch].into_iter().chain(own).collect()
    };
    switches.into_iter().map(with_its_adapters).collect()
}

/// The other snapshot's ports that lead to these nodes.
fn ports_to(side: &Side, nodes: &[NodeId]) -> Vec<PortRef> {
    let fabric = &side.graph.fabric;
    let peers = nodes.iter().flat_map(|id| fabric.node(*id).neighbours());
    peers.filter_map(|peer| side.twins.port(peer)).collect()
}

pub(super) fn lost_adapter(graph: &Graph, id: NodeId, place: Option<PortRef>) -> LostAdapter {
    LostAdapter {
        host: graph.host_name(id).cloned(),
        device: graph.device_name(id).map(Text::from),
        place: place.map(Into::into),
    }
}

fn gone_switch(side: &Side, nodes: Vec<NodeId>) -> Absence {
    let graph = side.graph;
    let label = |id: NodeId| Text::from(&*graph.label(id));
    let (adapters, switches): (Vec<NodeId>, Vec<NodeId>) =
        nodes.iter().partition(|id| graph.is_adapter(**id));
    let switch = GoneSwitch {
        name: Some(label(nodes[0])),
        tier: graph[nodes[0]].tier,
        ports: ports_to(side, &nodes),
        adapters: adapters
            .iter()
            .map(|id| lost_adapter(graph, *id, None))
            .collect(),
        switches_behind: switches[1..].iter().copied().map(label).collect(),
    };
    Absence {
        nodes,
        defect: Defect::SwitchGone(switch),
    }
}

fn gone_adapters(side: &Side, nodes: Vec<NodeId>) -> Absence {
    let graph = side.graph;
    let mut lost = Vec::new();
    for &id in &nodes {
        let ports = ports_to(side, &[id]);
        if ports.is_empty() {
            lost.push(lost_adapter(graph, id, None));
        }
        lost.extend(ports.iter().map(|at| lost_adapter(graph, id, Some(*at))));
    }
    let siblings = graph
        .host_of(nodes[0])
        .map_or(&[][..], |host| &host.adapters);
    let is_whole_host =
        siblings.len() > 1 && siblings.iter().all(|id| side.twins.node(*id).is_none());
    let defect = if is_whole_host {
        Defect::HostGone(lost)
    } else {
        Defect::AdaptersGone(lost)
    };
    Absence { nodes, defect }
}
