//! Congestion in the subnet. A full buffer makes every port upstream wait, so each port that waits
//! is followed downstream to where that starts.

use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Measure, Observations, Target};
use crate::checks::rules::CONGESTION;
use crate::data::fabric::{Link, NodeId, PortRef};
use crate::model::Model;
use crate::model::graph::Graph;
use crate::model::traffic::Measure as Amount;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What one count of XmitWait stands for on Quantum switches. Older ones lose more for each.
const BYTES_IN_TICK: f64 = 8.0;
/// Shares of a link's rate.
const WORTH_A_NOTE: f64 = 0.001;
const WORTH_A_WARNING: f64 = 0.05;
const FULL: f64 = 0.9;
/// Over less, one burst would count as sustained.
const FEWEST_SECONDS: f64 = 0.5;
/// No route is longer.
const MOST_HOPS: usize = 8;

/// Why the port at which it starts holds the others back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) enum Root {
    /// More is sent to it than its link can carry.
    Full,
    /// It waits for a host, which does not take its data.
    SlowHost,
    /// It waits for a switch that shows no cause.
    Stalled,
}

/// Shares of a port's rate, in the sending direction.
#[derive(Clone, Copy)]
struct Load {
    lost: f64,
    sent: f64,
}

struct Loads<'a> {
    graph: &'a Graph,
    /// Only the ports that wait or are full.
    by_port: FxHashMap<PortRef, Load>,
}

/// The ports that wait for one cause.
#[derive(Default)]
struct Tree {
    roots: Vec<PortRef>,
    victims: usize,
    worst: f64,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let graph = &model.graph;
    if !model
        .traffic
        .interval()
        .is_some_and(|seconds| seconds >= FEWEST_SECONDS)
    {
        return;
    }
    let loads = Loads::of(model, found);
    // Parallel cables are one way.
    let mut trees: BTreeMap<([NodeId; 2], Root), Tree> = BTreeMap::new();
    for (&at, load) in loads.by_port.iter().sorted_by_key(|(at, _)| **at) {
        let Some(link) = graph.fabric.link(at).filter(|_| load.lost >= WORTH_A_NOTE) else {
            continue;
        };
        let start = loads.start_of(link);
        let key = (start.ends().map(|end| end.node), loads.root(start));
        let tree = trees.entry(key).or_default();
        tree.roots.push(start.near);
        tree.victims += usize::from(start != link);
        tree.worst = tree.worst.max(load.lost);
    }
    let worst_first = trees
        .into_iter()
        .sorted_by(|(_, a), (_, b)| b.worst.total_cmp(&a.worst));
    for ((_, root), tree) in worst_first {
        let (status, most_apart) = if tree.worst >= WORTH_A_WARNING {
            (Status::Warn, CROWD)
        } else {
            (Status::Note, 1)
        };
        found
            .add(&CONGESTION, status, root)
            .blame_all(tree.roots.into_iter().unique().map(Target::Link))
            .measure([
                Measure::total(
                    "lost_permille",
                    (tree.worst.min(1.0) * 1000.0).round() as u64,
                ),
                Measure::total("ports_held_back", tree.victims as u64),
            ])
            .joined_above(most_apart);
    }
}

impl<'a> Loads<'a> {
    fn of(model: &'a Model, found: &mut Observations) -> Self {
        let graph = &*model.graph;
        let mut by_port = FxHashMap::default();
        for &at in &model.traffic.ports {
            let reading = model.traffic.reading(graph, at);
            let rate = graph.fabric.port(at).and_then(|port| port.rate);
            let Some((reading, rate)) = reading
                .zip(rate)
                .filter(|(reading, _)| reading.seconds().is_some())
            else {
                continue;
            };
            let line_rate = f64::from(rate.gbps()) * 1e9 / 8.0;
            let load = Load {
                lost: reading.measure(Amount::Congested) * BYTES_IN_TICK / line_rate,
                sent: reading.bytes().map_or(0.0, |bytes| bytes.sent) / line_rate,
            };
            if reading.latest.wait.is_some() && !reading.is_saturated(Amount::Congested) {
                found.judged(&CONGESTION);
            }
            if load.lost >= WORTH_A_NOTE || load.sent >= FULL {
                by_port.insert(at, load);
            }
        }
        Self { graph, by_port }
    }

    fn start_of(&self, mut link: Link) -> Link {
        for _ in 0..MOST_HOPS {
            match self.cause_of(link) {
                Some(next) => link = next,
                None => break,
            }
        }
        link
    }

    /// The port of the next switch that holds this link back: one that waits nearly as much, or else
    /// one that is full. Traffic that has turned down does not go up again.
    fn cause_of(&self, link: Link) -> Option<Link> {
        let graph = self.graph;
        let own = self.by_port[&link.near];
        let switch = link.far.node;
        if own.sent >= FULL || !graph.fabric.node(switch).is_switch() {
            return None;
        }
        let tier = graph[switch].tier;
        let has_turned_down = graph[link.near.node].tier > tier;
        let onward = graph.fabric.links_of(switch).filter(|next| {
            next.far.node != link.near.node
                && !(has_turned_down && graph[next.far.node].tier >= tier)
        });
        let loaded = onward.filter_map(|next| Some((next, *self.by_port.get(&next.near)?)));
        let weight = |load: &Load| {
            let waits = load.lost * 8.0 >= own.lost;
            if waits { 1.0 + load.lost } else { load.sent }
        };
        let (next, load) = loaded.max_by(|(_, a), (_, b)| weight(a).total_cmp(&weight(b)))?;
        (weight(&load) >= FULL).then_some(next)
    }

    fn root(&self, link: Link) -> Root {
        if self.by_port[&link.near].sent >= FULL {
            Root::Full
        } else if self.graph.is_adapter(link.far.node) {
            Root::SlowHost
        } else {
            Root::Stalled
        }
    }
}
