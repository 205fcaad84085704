//! Nodes that the sweep could not reach, or could not name.

use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{KEY_PROTECTED, NAMES, UNREACHED};
use crate::data::fabric::{NodeId, PortRef, Unreached};
use crate::model::graph::{Graph, is_factory_name};
use rustc_hash::FxHashSet;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum LinkFault {
    KeyProtected,
    Unreached(Unreached),
    NodeLost,
    Unnamed { adapters: usize },
}

/// An M_Key is the one cause of all that is unreached on its subnet.
pub(super) fn judge_reach(graph: &Graph, explained: &FxHashSet<PortRef>, found: &mut Observations) {
    let fabric = &graph.fabric;
    let is_protected = |at: PortRef| fabric.key_protected && graph.subnet(at).is_key_protected;
    let (refused, mut unreached): (Vec<_>, Vec<_>) =
        fabric.unreached().partition(|(at, _)| is_protected(*at));
    if fabric.key_protected {
        let ports = refused.into_iter().map(|(at, _)| Target::Port(at));
        found
            .add(&KEY_PROTECTED, Status::Unknown, LinkFault::KeyProtected)
            .blame_all(ports);
    }
    // A node that was lost is the cause of its untried ports.
    unreached.retain(|(at, cause)| *cause != Unreached::NotTried || !fabric.node(at.node).lost);
    unreached.retain(|(at, _)| !explained.contains(at));
    unreached.sort_by_key(|(at, cause)| (cause.explain(), &graph[at.node].name, at.number));
    for (at, cause) in unreached {
        let observation = found.add(&UNREACHED, Status::Unknown, LinkFault::Unreached(cause));
        observation.blame(Target::Link(at)).joined_above(CROWD);
    }
    for (id, node) in fabric.each_node() {
        if node.lost && !is_protected(graph.main_port(id)) {
            let observation = found.add(&UNREACHED, Status::Unknown, LinkFault::NodeLost);
            observation.blame(Target::Node(id)).joined_above(CROWD);
        }
    }
    if fabric.key_protected {
        found.withhold_pass(&UNREACHED);
    }
    let swept_links = graph
        .links
        .iter()
        .filter(|link| fabric.was_swept(link.near.node) && !graph.is_later_plane(link.near));
    found.judged_many(&UNREACHED, swept_links.count());
}

pub(super) fn judge_names(graph: &Graph, found: &mut Observations) {
    let is_unnamed =
        |id: &&NodeId| is_factory_name(&graph[**id].name) && graph.is_on_whole_subnet(**id);
    let adapters = graph.adapters.iter().filter(is_unnamed).count();
    if adapters > 0 {
        found.add(&NAMES, Status::Note, LinkFault::Unnamed { adapters });
    }
}
