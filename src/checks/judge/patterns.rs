//! What stands out from the subnet's own pattern. Real fabrics are uneven by design, so none of
//! this fails.

use super::links::Training;
use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{BELOW_PEERS, NAMES, RAIL, UPLINKS};
use crate::data::Text;
use crate::data::fabric::{NodeId, NodeKind, PortRef};
use crate::data::rate::Rate;
use crate::model::graph::{Graph, Rail, SubnetId};
use crate::model::most_common;
use std::collections::BTreeMap;

/// Up to this many odd links or leaves are listed one by one.
const FEW: usize = 4;
/// Fewer links or leaves than this show no pattern.
const FEWEST_TO_COMPARE: usize = 3;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum PatternFault {
    BelowPeers {
        between: LinkKind,
        rate: Rate,
        usual: Rate,
        links_at_usual: usize,
    },
    FewUplinks {
        among: LeafKind,
        usual: u8,
        leaves_with_usual: usize,
    },
    WrongRail {
        device: Text,
        rail: Text,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct LeafKind {
    subnet: SubnetId,
    device_id: u16,
}

type LinksByRate = BTreeMap<Rate, Vec<PortRef>>;

pub(super) fn judge_rates(graph: &Graph, found: &mut Observations) {
    let fabric = &graph.fabric;
    let mut by_kind: BTreeMap<LinkKind, LinksByRate> = BTreeMap::new();
    for &link in graph
        .links
        .iter()
        .filter(|link| !graph.subnet(link.near).is_limited)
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

/// A silent port may be an uplink.
fn is_fully_seen(graph: &Graph, id: NodeId) -> bool {
    let node = graph.fabric.node(id);
    graph.is_on_whole_subnet(id)
        && !node.lost
        && !node.frontier
        && node.ports.iter().all(|port| port.unreached.is_none())
}

pub(super) fn judge_uplinks(graph: &Graph, found: &mut Observations) {
    let mut by_kind: BTreeMap<LeafKind, Vec<NodeId>> = BTreeMap::new();
    for id in graph.switches() {
        if graph.is_leaf(id) && graph[id].uplinks > 0 && is_fully_seen(graph, id) {
            let subnet = graph.subnet(graph.main_port(id)).id;
            let kind = LeafKind {
                subnet,
                device_id: graph.fabric.node(id).device_id,
            };
            by_kind.entry(kind).or_default().push(id);
        }
    }
    for (among, leaves) in by_kind {
        let Some(usual) = most_common(leaves.iter().map(|id| graph[*id].uplinks)) else {
            continue;
        };
        if leaves.len() < FEWEST_TO_COMPARE || usual.count * 2 <= leaves.len() {
            continue;
        }
        found.judged_many(&UPLINKS, leaves.len());
        for id in leaves
            .into_iter()
            .filter(|id| graph[*id].uplinks < usual.value)
        {
            let fault = PatternFault::FewUplinks {
                among,
                usual: usual.value,
                leaves_with_usual: usual.count,
            };
            found
                .add(&UPLINKS, Status::Warn, fault)
                .blame(Target::Node(id))
                .joined_above(FEW);
        }
    }
}

/// As `mlx5_` is of `mlx5_3`.
fn family(device: &str) -> &str {
    device.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// An adapter on another rail's leaf.
struct Stray<'a> {
    device: &'a str,
    rail: &'a Rail,
    leaf_port: PortRef,
}

pub(super) fn judge_rails(graph: &Graph, found: &mut Observations) {
    let rails = graph.rails();
    if rails.len() < 2 {
        return;
    }
    let mut strays = Vec::new();
    for rail in rails {
        found.judged_many(&RAIL, rail.leaves.len());
        strays.extend(strays_on(graph, rail));
    }
    strays.sort_by_key(|stray| stray.device);
    for stray in strays {
        let fault = PatternFault::WrongRail {
            device: stray.device.into(),
            rail: stray.rail.device.clone(),
        };
        found
            .add(&RAIL, Status::Warn, fault)
            .blame(Target::Link(stray.leaf_port))
            .joined_above(FEW);
    }
}

/// A name that no rail has, or from another family, is a storage or management host's.
fn strays_on<'a>(graph: &'a Graph, rail: &'a Rail) -> Vec<Stray<'a>> {
    let belongs_elsewhere = |device: &str| {
        device != rail.device.as_str()
            && family(device) == family(&rail.device)
            && graph
                .rails()
                .iter()
                .any(|other| other.device.as_str() == device)
    };
    let mut strays = Vec::new();
    for link in rail
        .leaves
        .iter()
        .flat_map(|leaf| graph.fabric.links_of(*leaf))
    {
        if graph.is_adapter(link.far.node)
            && let Some(device) = graph.device_name(link.far.node)
            && belongs_elsewhere(device)
        {
            strays.push(Stray {
                device,
                rail,
                leaf_port: link.near,
            });
        }
    }
    strays
}

pub(super) fn judge_names(graph: &Graph, found: &mut Observations) {
    let is_unnamed = |id: &&NodeId| {
        let name = &graph[**id].name;
        let has_factory_name = name.ends_with("Mellanox Technologies") || name.starts_with("0x");
        has_factory_name && graph.is_on_whole_subnet(**id)
    };
    let adapters = graph.adapters.iter().filter(is_unnamed).count();
    if adapters > 0 {
        found.add(&NAMES, Status::Note, PatternFault::Unnamed { adapters });
    }
}
