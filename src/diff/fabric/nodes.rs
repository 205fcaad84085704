//! Nodes that came, went or did not answer.

use super::side::{FarEnd, Side};
use super::{PRESENT, SILENT};
use crate::data::fabric::NodeId;
use crate::diff::{Change, ChangeId};
use crate::model::graph::Graph;
use rustc_hash::FxHashSet;

pub(super) fn changes(old: &Side, new: &Side) -> Vec<Change> {
    let lost = Missing::from_other(old);
    let gained = Missing::from_other(new);
    let mut changes = Vec::new();
    for (nodes, graph, id, before, after) in [
        (
            lost.absent,
            old.graph,
            ChangeId::FabricNodeGone,
            Some(PRESENT),
            None,
        ),
        (
            lost.silent,
            old.graph,
            ChangeId::FabricNoAnswer,
            Some(PRESENT),
            Some(SILENT),
        ),
        (
            gained.absent,
            new.graph,
            ChangeId::FabricNodeAdded,
            None,
            Some(PRESENT),
        ),
        (
            gained.silent,
            new.graph,
            ChangeId::FabricAnswers,
            Some(SILENT),
            Some(PRESENT),
        ),
    ] {
        for node in nodes {
            if !graph[node].is_sharp {
                changes.push(node_change(graph, node, id, before, after));
            }
        }
    }
    changes
}

/// The nodes of one snapshot that the other lacks, though it looked where they were.
#[derive(Default)]
struct Missing {
    absent: Vec<NodeId>,
    silent: Vec<NodeId>,
}

impl Missing {
    fn from_other(side: &Side) -> Self {
        let other_saw_everything = side.other_saw_everything();
        let mut missing = Self::default();
        let mut seen = FxHashSet::default();
        for &first in &side.graph.by_name {
            if !is_missing(side, first) || !seen.insert(first) {
                continue;
            }
            let island = Island::around(side, first, &mut seen);
            if island.border.contains(&FarEnd::Silent) {
                missing.silent.extend(island.nodes);
            } else if island.is_surely_absent(side.graph, other_saw_everything) {
                missing.absent.extend(island.nodes);
            }
        }
        missing
    }
}

fn is_missing(side: &Side, id: NodeId) -> bool {
    side.twins.node(id).is_none() && side.graph.fabric.node(id).guid.is_set()
}

/// Missing nodes that are cabled together share a fate, which the ports around them tell.
struct Island {
    nodes: Vec<NodeId>,
    /// What the other snapshot found on each port that leads here.
    border: Vec<FarEnd>,
}

impl Island {
    fn around(side: &Side, first: NodeId, seen: &mut FxHashSet<NodeId>) -> Self {
        let fabric = &side.graph.fabric;
        let mut nodes = vec![first];
        let mut border = Vec::new();
        let mut next = 0;
        while let Some(&id) = nodes.get(next) {
            next += 1;
            for peer in fabric.node(id).neighbours() {
                if !is_missing(side, peer.node) {
                    border.push(side.far_end_in_other(peer));
                } else if seen.insert(peer.node) {
                    nodes.push(peer.node);
                }
            }
        }
        // A switch takes its hosts with it, so it is the cause and comes first.
        nodes.sort_by_key(|id| !fabric.node(*id).is_switch());
        Self { nodes, border }
    }

    fn is_surely_absent(&self, graph: &Graph, other_saw_everything: bool) -> bool {
        if self.border.is_empty() {
            return other_saw_everything;
        }
        if self.border.iter().all(|end| *end == FarEnd::Unseen) {
            return false;
        }
        // Past a hop limit or the end of a cut-off file, a node with other cables may still be
        // there.
        let has_blind_side = self.border.contains(&FarEnd::Unseen);
        let is_lone_adapter = matches!(self.nodes[..], [id] if !graph.fabric.node(id).is_switch());
        other_saw_everything || !has_blind_side || is_lone_adapter
    }
}

fn node_change(
    graph: &Graph,
    node: NodeId,
    id: ChangeId,
    before: Option<&str>,
    after: Option<&str>,
) -> Change {
    let fabric = &graph.fabric;
    let mut subjects = vec![fabric.node_subject(node)];
    let mut what = graph[node].name.to_string();
    let peers = fabric.node(node).neighbours();
    if let Some(peer) = peers.min_by_key(|peer| !fabric.node(peer.node).is_switch()) {
        subjects.push(fabric.port_subject(peer));
        what += &format!(" on {}", graph.describe(peer));
    }
    // A replaced adapter differs from the old one in its GUID alone.
    if before.is_none() || after.is_none() {
        what += &format!(" ({})", fabric.node(node).guid);
    }
    Change {
        id: id.name(),
        subjects,
        what,
        before: before.map(Into::into),
        after: after.map(Into::into),
    }
}
