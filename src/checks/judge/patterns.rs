//! What stands out from the subnet's own pattern. Real fabrics are uneven by design, so none of
//! this fails.

use super::links::Training;
use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{BELOW_PEERS, NAMES};
use crate::data::fabric::{NodeId, NodeKind, PortRef};
use crate::data::rate::Rate;
use crate::model::graph::{Graph, is_factory_name};
use std::collections::BTreeMap;

/// Up to this many odd links are listed one by one.
const FEW: usize = 4;
/// Fewer links than this show no pattern.
const FEWEST_TO_COMPARE: usize = 3;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum PatternFault {
    BelowPeers {
        between: LinkKind,
        rate: Rate,
        usual: Rate,
        links_at_usual: usize,
    },
    Unnamed {
        adapters: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct NodeModel {
    kind: NodeKind,
    device_id: u16,
}

/// The models at a link's two ends, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct LinkKind([NodeModel; 2]);

type LinksByRate = BTreeMap<Rate, Vec<PortRef>>;

pub(super) fn judge_rates(graph: &Graph, found: &mut Observations) {
    let fabric = &graph.fabric;
    let mut by_kind: BTreeMap<LinkKind, LinksByRate> = BTreeMap::new();
    for &link in graph
        .links
        .iter()
        .filter(|link| !graph.subnet(link.near).is_limited && !graph.is_later_plane(link.near))
    {
        if Training::of(fabric, link).is_some_and(Training::is_degraded) {
            // It has its own finding, and it does stand out.
            found.withhold_pass(&BELOW_PEERS);
        } else if let Some(rate) = fabric.port(link.near).and_then(|port| port.rate) {
            let mut models = link.ends().map(|end| {
                let node = fabric.node(end.node);
                NodeModel {
                    kind: node.kind,
                    device_id: node.device_id,
                }
            });
            models.sort();
            by_kind
                .entry(LinkKind(models))
                .or_default()
                .entry(rate)
                .or_default()
                .push(link.near);
        }
    }
    for (kind, by_rate) in &by_kind {
        judge_like_links(*kind, by_rate, found);
    }
}

fn judge_like_links(between: LinkKind, by_rate: &LinksByRate, found: &mut Observations) {
    let total: usize = by_rate.values().map(Vec::len).sum();
    let Some((&usual, at_usual)) = by_rate.iter().max_by_key(|(_, links)| links.len()) else {
        return;
    };
    if total < FEWEST_TO_COMPARE {
        return;
    }
    found.judged_many(&BELOW_PEERS, total);
    for (&rate, links) in by_rate {
        if rate.gbps() >= usual.gbps() || links.len() == at_usual.len() {
            continue;
        }
        // More than a handful, and more than one in twenty, are likely a class of their own.
        let is_a_class = links.len() > 2 * FEW && links.len() * 20 > total;
        let status = if is_a_class {
            Status::Note
        } else {
            Status::Warn
        };
        for &at in links {
            let fault = PatternFault::BelowPeers {
                between,
                rate,
                usual,
                links_at_usual: at_usual.len(),
            };
            found
                .add(&BELOW_PEERS, status, fault)
                .blame(Target::Link(at))
                .joined_above(FEW);
        }
    }
}

pub(super) fn judge_names(graph: &Graph, found: &mut Observations) {
    let is_unnamed =
        |id: &&NodeId| is_factory_name(&graph[**id].name) && graph.is_on_whole_subnet(**id);
    let adapters = graph.adapters.iter().filter(is_unnamed).count();
    if adapters > 0 {
        found.add(&NAMES, Status::Note, PatternFault::Unnamed { adapters });
    }
}
