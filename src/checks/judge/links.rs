//! Faults of the subnet's links that their own ports attest to.

use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{DEGRADED, KEY_PROTECTED, UNREACHED};
use crate::data::fabric::{Fabric, Link, PortRef, Unreached};
use crate::data::rate::Rate;
use crate::model::graph::Graph;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum LinkFault {
    Degraded(Training),
    KeyProtected,
    Unreached(Unreached),
    NodeLost,
}

/// A link's rate, and the best that both its ends have enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct Training {
    pub rate: Rate,
    pub best: Rate,
}

impl Training {
    /// None if the source does not show both.
    pub fn of(fabric: &Fabric, link: Link) -> Option<Self> {
        let near = fabric.port(link.near)?;
        let far = fabric.port(link.far)?;
        let allowed = match (near.enabled, far.enabled) {
            (Some(near), Some(far)) => near.shared_with(far),
            // iblinkinfo gives only what the two support.
            (None, None) => near.supported.or(far.supported)?,
            _ => return None,
        };
        Some(Self {
            rate: near.rate.or(far.rate)?,
            best: allowed.best()?,
        })
    }

    pub fn is_degraded(self) -> bool {
        self.rate.falls_short_of(self.best)
    }
}

pub(super) fn judge_rates(graph: &Graph, found: &mut Observations) {
    let mut slowest_first: BTreeMap<Training, Vec<PortRef>> = BTreeMap::new();
    for &link in &graph.links {
        let Some(training) = Training::of(&graph.fabric, link) else {
            continue;
        };
        found.judged_many(&DEGRADED, usize::from(!graph.is_later_plane(link.near)));
        if training.is_degraded() {
            slowest_first.entry(training).or_default().push(link.near);
        }
    }
    for (training, ports) in slowest_first {
        // A crowd may be every link of a large subnet, so it is joined before it is held.
        let together = if ports.len() > CROWD { ports.len() } else { 1 };
        for links in ports.chunks(together) {
            let observation = found.add(&DEGRADED, Status::Fail, LinkFault::Degraded(training));
            observation.blame_all(links.iter().copied().map(Target::Link));
        }
    }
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
