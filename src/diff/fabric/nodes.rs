//! Nodes that came, went, were replaced or did not answer.

use super::causes::{self, Absence};
use super::side::{FarEnd, Side};
use super::{PRESENT, SILENT};
use crate::data::fabric::{Link, NodeId};
use crate::data::{Subject, hostlist};
use crate::diff::{Change, ChangeId, Site};
use crate::model::graph::Graph;
use itertools::Itertools;
use rustc_hash::FxHashSet;

pub(super) fn changes(old: &Side, new: &Side) -> Vec<Change> {
    let lost = Missing::from_other(old);
    let gained = Missing::from_other(new);
    let mut changes = Vec::new();
    for (islands, id, after) in [
        (lost.absent, ChangeId::FabricNodeGone, None),
        (lost.silent, ChangeId::FabricNoAnswer, Some(SILENT)),
    ] {
        for absence in causes::among(old, islands) {
            if let Some(change) = own_cables_moved(old, &absence) {
                changes.push(change);
                continue;
            }
            let change = node_change(old, &absence, id, Some(PRESENT), after);
            changes.push(change.at(Site::Cabling(Box::new(absence.defect))));
        }
    }
    changes.extend(replacements(old));
    for (islands, id, before) in [
        (gained.absent, ChangeId::FabricNodeAdded, None),
        (gained.silent, ChangeId::FabricAnswers, Some(SILENT)),
    ] {
        for absence in causes::among(new, islands) {
            if own_cables_moved(new, &absence).is_none() {
                changes.push(node_change(new, &absence, id, before, Some(PRESENT)));
            }
        }
    }
    changes
}

/// The islands of one snapshot that the other lacks, though it looked where they were.
#[derive(Default)]
struct Missing {
    absent: Vec<Vec<NodeId>>,
    silent: Vec<Vec<NodeId>>,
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
                missing.silent.push(island.nodes);
            } else if island.is_surely_absent(side.graph, other_saw_everything) {
                missing.absent.push(island.nodes);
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

/// A short sweep loses sight of a switch when this host's cables are moved to another.
fn own_cables_moved(side: &Side, absence: &Absence) -> Option<Change> {
    let switch = absence.nodes[0];
    if !side.graph.fabric.node(switch).frontier {
        return None;
    }
    let was = side.graph.fabric.links_of(switch).collect_vec();
    let now_at = |link: &Link| side.other.fabric.link(side.twins.port(link.far)?);
    let is: Vec<Link> = was.iter().map(now_at).collect::<Option<_>>()?;
    let before = was
        .iter()
        .map(|link| side.graph.describe_link(link.near))
        .join("; ");
    let after = is
        .iter()
        .map(|link| side.other.describe_link(link.far))
        .join("; ");
    let what = match is.len() {
        0 => return None,
        1 => "a cable moved".to_owned(),
        count => format!("{count} cables moved"),
    };
    let ports = is
        .iter()
        .flat_map(|link| side.other.link_subjects(link.near));
    Some(
        Change::new(
            ChangeId::FabricCableMoved,
            what,
            Some(&before),
            Some(&after),
        )
        .about(ports),
    )
}

fn node_change(
    side: &Side,
    absence: &Absence,
    id: ChangeId,
    before: Option<&str>,
    after: Option<&str>,
) -> Change {
    let graph = side.graph;
    let what = match absence.nodes[..] {
        [only] if graph.is_adapter(only) => name_adapter(graph, only, before.and(after).is_none()),
        _ => absence
            .defect
            .name_absent_nodes(side.other)
            .unwrap_or_default(),
    };
    let nodes = absence
        .nodes
        .iter()
        .map(|id| graph.fabric.node_subject(*id));
    let ports = absence.defect.ports();
    let ports = ports.map(|at| side.other.fabric.port_subject(at));
    Change::new(id, what, before, after).about(nodes.chain(ports))
}

fn name_adapter(graph: &Graph, adapter: NodeId, with_guid: bool) -> String {
    let node = graph.fabric.node(adapter);
    let mut name = graph[adapter].name.to_string();
    let peers = node.neighbours();
    if let Some(peer) = peers.min_by_key(|peer| graph.is_adapter(peer.node)) {
        name += &format!(" on {}", graph.describe(peer));
    }
    if with_guid {
        name += &format!(" ({})", node.guid);
    }
    name
}

/// One for each switch, and for each host's adapters.
fn replacements(old: &Side) -> Vec<Change> {
    let graph = old.graph;
    let is_replaced = |id: &NodeId| old.twins.is_replaced(*id) && !graph[*id].is_sharp;
    let replaced = graph.by_name.iter().copied().filter(is_replaced);
    let groups = causes::by_host(graph, replaced);
    groups.iter().map(|nodes| replacement(old, nodes)).collect()
}

fn replacement(old: &Side, nodes: &[NodeId]) -> Change {
    let twins = nodes
        .iter()
        .filter_map(|id| old.twins.node(*id))
        .collect_vec();
    let guids = |graph: &Graph, nodes: &[NodeId]| {
        nodes
            .iter()
            .map(|id| graph.fabric.node(*id).guid)
            .collect_vec()
    };
    let was = guids(old.graph, nodes);
    let is = guids(old.other, &twins);
    let what = match (nodes, old.graph.host_name(nodes[0])) {
        ([_, _, ..], Some(host)) => {
            let devices = nodes.iter().filter_map(|id| old.graph.device_name(*id));
            format!("{} of {host} were replaced", hostlist::fold(devices))
        }
        _ => format!("{} was replaced", old.graph[nodes[0]].name),
    };
    let before = was.iter().join(", ");
    let after = is.iter().join(", ");
    Change::new(
        ChangeId::FabricNodeReplaced,
        what,
        Some(&before),
        Some(&after),
    )
    .about(is.into_iter().chain(was).map(Subject::Node))
}
