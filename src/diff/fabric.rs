//! Changes in nodes, cables, rates and counters.

use super::Change;
use super::twins::Twins;
use crate::data::Subject;
use crate::data::fabric::{NodeId, PortRef, PortState};
use crate::model::Model;
use crate::model::graph::Graph;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// One snapshot's graph, and the way from it to the other's.
struct Side<'a> {
    graph: &'a Graph,
    other: &'a Graph,
    twins: Twins<'a>,
    /// Whether the other source would have listed every node.
    other_is_whole: bool,
}

impl<'a> Side<'a> {
    fn new(model: &'a Model, other_model: &'a Model) -> Self {
        let (graph, other) = (&*model.graph, &*other_model.graph);
        let twins = Twins::new(&graph.fabric, other);
        let other_is_whole = other_model.snapshot.fabric.coverage.shortfall().is_none();
        Self {
            graph,
            other,
            twins,
            other_is_whole,
        }
    }

    /// What the other snapshot says is at the end of this port's cable.
    fn view(&self, at: PortRef) -> View {
        let Some(there) = self.twins.port(at) else {
            return View::Unseen;
        };
        let node = self.other.fabric.node(there.node);
        match node.port(there.number) {
            Some(port) if port.unreached.is_some() => View::Silent,
            Some(port) if port.peer.is_some() => port.peer.map_or(View::Unseen, View::Cabled),
            Some(port) if port.state.is_some() => {
                if port.is_up() {
                    View::Unseen
                } else {
                    View::Empty
                }
            }
            _ if node.is_switch() && !node.frontier && !node.lost && self.other_is_whole => {
                View::Empty
            }
            _ => View::Unseen,
        }
    }

    /// The nodes that the other snapshot lacks, though it looked where they were, and those that were silent there.
    fn missing_nodes(&self) -> (Vec<NodeId>, Vec<NodeId>) {
        let fabric = &self.graph.fabric;
        let (mut gone, mut silent, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        let is_missing =
            |id: NodeId| self.twins.node(id).is_none() && fabric.node(id).guid.bits() != 0;
        let saw_everything = self.other_is_whole
            && !self.other.fabric.is_limited()
            && self.other.fabric.unreached().next().is_none();
        for first in self
            .graph
            .by_name
            .iter()
            .copied()
            .filter(|id| is_missing(*id))
        {
            // Missing nodes that are cabled together share a fate, which the ports around them tell.
            let mut island = if seen.insert(first) {
                vec![first]
            } else {
                continue;
            };
            let (mut next, mut views) = (0, Vec::new());
            while let Some(&id) = island.get(next) {
                next += 1;
                for peer in fabric.node(id).neighbours() {
                    match is_missing(peer.node) {
                        true => island.extend(seen.insert(peer.node).then_some(peer.node)),
                        false => views.push(self.view(peer)),
                    }
                }
            }

            // A switch takes its hosts with it, so it is the cause and comes first.
            island.sort_by_key(|id| !fabric.node(*id).is_switch());
            let has_blind_side = views.contains(&View::Unseen);
            if views.contains(&View::Silent) {
                silent.extend(island);
            } else if views.iter().any(|view| *view != View::Unseen)
                || (views.is_empty() && saw_everything)
            {
                // Past a hop limit or the end of a cut-off file, a node with other cables may still be there.
                let is_certain = |id: &NodeId| {
                    saw_everything
                        || !has_blind_side
                        || !fabric.node(*id).is_switch() && island.len() == 1
                };
                gone.extend(island.iter().copied().filter(is_certain));
            }
        }
        [&mut gone, &mut silent]
            .into_iter()
            .for_each(|nodes| nodes.retain(|id| !self.graph[*id].is_sharp));
        (gone, silent)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Cabled(PortRef),
    Empty,
    Silent,
    Unseen,
}

fn node_change(
    graph: &Graph,
    id: NodeId,
    change: &'static str,
    [before, after]: [Option<&str>; 2],
) -> Change {
    let peers = graph.fabric.node(id).neighbours();
    let cable = peers.min_by_key(|peer| !graph.fabric.node(peer.node).is_switch());
    let subjects = [Subject::Node(graph.fabric.node(id).guid)]
        .into_iter()
        .chain(cable.map(|peer| graph.fabric.port_subject(peer)))
        .collect();
    let place = cable.map_or(String::new(), |peer| {
        format!(" on {}", graph.describe(peer))
    });
    // A replaced adapter differs from the old one in its GUID alone.
    let guid = before.xor(after).map_or(String::new(), |_| {
        format!(" ({})", graph.fabric.node(id).guid)
    });
    let what = format!("{}{place}{guid}", graph[id].name);
    Change {
        id: change,
        subjects,
        what,
        before: before.map(Into::into),
        after: after.map(Into::into),
    }
}

fn link_change(
    graph: &Graph,
    link: PortRef,
    id: &'static str,
    before: Option<String>,
    after: Option<String>,
) -> Change {
    Change {
        id,
        subjects: graph.link_subjects(link).collect(),
        what: graph.describe_link(link),
        before,
        after,
    }
}

pub fn compare(before: &Model, after: &Model) -> Vec<Change> {
    let (old, new) = rayon::join(|| Side::new(before, after), || Side::new(after, before));
    let mut changes = Vec::new();
    let ((gone, silent), (came, woke)) = (old.missing_nodes(), new.missing_nodes());
    const PRESENT: Option<&str> = Some("present");
    changes.extend(
        gone.into_iter()
            .map(|id| node_change(old.graph, id, "fabric.node-gone", [PRESENT, None])),
    );
    changes.extend(silent.into_iter().map(|id| {
        node_change(
            old.graph,
            id,
            "fabric.no-answer",
            [PRESENT, Some("did not answer")],
        )
    }));
    changes.extend(
        came.into_iter()
            .map(|id| node_change(new.graph, id, "fabric.node-added", [None, PRESENT])),
    );
    changes.extend(woke.into_iter().map(|id| {
        node_change(
            new.graph,
            id,
            "fabric.answers",
            [Some("did not answer"), PRESENT],
        )
    }));
    changes.extend(recabled(&old, &new));
    for link in new.graph.links.iter().map(|link| link.near) {
        let far = new
            .graph
            .fabric
            .peer(link)
            .and_then(|peer| new.twins.port(peer));
        let Some(was) = new
            .twins
            .port(link)
            .filter(|was| far.is_some() && old.graph.fabric.peer(*was) == far)
        else {
            continue;
        };
        let Some((then, now)) = old.graph.fabric.port(was).zip(new.graph.fabric.port(link)) else {
            continue;
        };
        if let Some((then, now)) = then.rate.zip(now.rate).filter(|(then, now)| then != now) {
            changes.push(link_change(
                new.graph,
                link,
                "fabric.rate",
                Some(then.to_string()),
                Some(now.to_string()),
            ));
        }
    }
    changes.extend(restated(&old, &new));
    for at in after.traffic.ports.iter().copied() {
        let Some(now) = after
            .traffic
            .reading(new.graph, at)
            .filter(|now| now.latest.has_errors())
        else {
            continue;
        };
        let Some(then) = new
            .twins
            .port(at)
            .and_then(|was| before.traffic.reading(old.graph, was))
        else {
            continue;
        };
        for (then, now) in then.latest.error_counts().zip(now.latest.error_counts()) {
            let rises = now
                .movements_since(then)
                .filter(|moved| moved.after > moved.before);
            let Some(rise) = rises.max_by_key(|moved| moved.after) else {
                continue;
            };
            let change = link_change(
                new.graph,
                at,
                "fabric.errors",
                Some(rise.before.to_string()),
                Some(rise.after.to_string()),
            );
            changes.push(Change {
                what: format!("{}: {}", change.what, now.name),
                ..change
            });
        }
    }
    changes
}

/// Links whose state changed, with one change for all that went the same way: a subnet manager moves them all.
fn restated(old: &Side, new: &Side) -> Vec<Change> {
    let states = |link: &PortRef| {
        let was = new
            .twins
            .port(*link)
            .filter(|was| old.graph.fabric.peer(*was).is_some())?;
        let (then, now) = (
            old.graph.fabric.link_state(was),
            new.graph.fabric.link_state(*link),
        );
        // A topology file records no states. It matches a link that works, and never one that waits.
        let differs = then.unwrap_or(PortState::Active) != now.unwrap_or(PortState::Active);
        differs.then_some((then, now))
    };
    let name = |state: Option<PortState>| {
        Some(state.map_or("cabled".into(), |state| format!("{state:?}")))
    };
    let groups = new
        .graph
        .links
        .iter()
        .filter_map(|link| Some((states(&link.near)?, link.near)))
        .into_group_map();
    let change = |((then, now), links): ((_, _), Vec<PortRef>)| {
        let change = link_change(new.graph, links[0], "fabric.state", name(then), name(now));
        let subjects = links
            .iter()
            .flat_map(|link| new.graph.link_subjects(*link))
            .collect();
        if links.len() == 1 {
            change
        } else {
            Change {
                subjects,
                what: format!("{} links", links.len()),
                ..change
            }
        }
    };
    groups.into_iter().sorted().map(change).collect()
}

/// Cables between nodes that both snapshots hold. Those that share a port with each other make one change.
fn recabled(old: &Side, new: &Side) -> Vec<Change> {
    // Each cable that only one side has, by its ends there and in the other's graph.
    let only_in = |side: &Side| -> Vec<([PortRef; 2], [PortRef; 2], bool)> {
        let differing = |link: &PortRef| {
            let ends = [*link, side.graph.fabric.peer(*link)?];
            let (there, views) = (
                [side.twins.port(ends[0])?, side.twins.port(ends[1])?],
                ends.map(|end| side.view(end)),
            );
            let is_elsewhere = views
                .iter()
                .any(|view| matches!(view, View::Cabled(_) | View::Empty));
            (views[0] != View::Cabled(there[1]) && (is_elsewhere || views.contains(&View::Silent)))
                .then_some((ends, there, !is_elsewhere))
        };
        side.graph
            .links
            .iter()
            .filter_map(|link| differing(&link.near))
            .collect()
    };
    let (lost, gained) = (only_in(old), only_in(new));
    // All in the new graph's terms.
    let cables = lost
        .iter()
        .map(|(_, there, _)| *there)
        .chain(gained.iter().map(|(ends, ..)| *ends))
        .collect_vec();
    let at_port = cables
        .iter()
        .enumerate()
        .flat_map(|(index, ends)| ends.map(|end| (end, index)))
        .into_group_map();
    let mut taken = vec![false; cables.len()];
    let mut changes = Vec::new();
    for first in 0..cables.len() {
        let mut group = if std::mem::replace(&mut taken[first], true) {
            continue;
        } else {
            vec![first]
        };
        let mut next = 0;
        while let Some(&index) = group.get(next) {
            next += 1;
            group.extend(
                cables[index]
                    .iter()
                    .flat_map(|end| &at_port[end])
                    .copied()
                    .filter(|other| !std::mem::replace(&mut taken[*other], true)),
            );
        }
        let (was, is): (Vec<usize>, Vec<usize>) = group
            .iter()
            .sorted()
            .partition(|index| **index < lost.len());
        let before = was
            .iter()
            .map(|index| old.graph.describe_link(lost[*index].0[0]))
            .join("; ");
        let after = is
            .iter()
            .map(|index| new.graph.describe_link(cables[*index][0]))
            .join("; ");
        let (id, what, [before, after]) = match (&was[..], &is[..]) {
            ([only], []) if lost[*only].2 => (
                "fabric.no-answer",
                before,
                [Some("cabled".into()), Some("did not answer".into())],
            ),
            ([], [only]) if gained[*only - lost.len()].2 => (
                "fabric.answers",
                after,
                [Some("did not answer".into()), Some("cabled".into())],
            ),
            (_, []) => ("fabric.link-gone", before, [Some("cabled".into()), None]),
            ([], _) => ("fabric.link-added", after, [None, Some("cabled".into())]),
            ([_], [_]) => (
                "fabric.cable-moved",
                "a cable moved".into(),
                [Some(before), Some(after)],
            ),
            ([_, _], [_, _]) => (
                "fabric.cables-swapped",
                "two cables were swapped".into(),
                [Some(before), Some(after)],
            ),
            _ => (
                "fabric.cable-moved",
                format!("{} cables moved", was.len().max(is.len())),
                [Some(before), Some(after)],
            ),
        };
        let subjects = group
            .iter()
            .flat_map(|index| cables[*index])
            .unique()
            .map(|end| new.graph.fabric.port_subject(end))
            .collect();
        changes.push(Change {
            id,
            subjects,
            what,
            before,
            after,
        });
    }
    changes
}
