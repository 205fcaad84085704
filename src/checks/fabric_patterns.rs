//! What stands out from the subnet's own pattern. Real fabrics are uneven by design, so none of this fails.

use super::fabric_faults::rate_and_best;
use super::finding::{Findings, Status, Subject};
use super::rules::*;
use crate::data::counted;
use crate::data::fabric::{NodeId, PortRef};
use crate::data::rate::Rate;
use crate::model::graph::Graph;
use crate::model::most_common;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// Up to this many links at an odd rate are listed one by one.
const FEW: usize = 4;

pub fn check(graph: &Graph, is_whole: bool, found: &mut Findings) {
    check_rates(graph, found);
    if is_whole {
        check_uplinks(graph, found);
    }
    check_rails(graph, found);
    let is_unnamed = |id: &NodeId| {
        graph[*id].name.ends_with("Mellanox Technologies") || graph[*id].name.starts_with("0x")
    };
    let unnamed = graph
        .hosts
        .iter()
        .copied()
        .filter(|id| is_on_whole_subnet(graph, *id))
        .filter(is_unnamed)
        .count();
    if unnamed > 0 {
        let finding = found.add(
            &NAMES,
            Status::Note,
            format!(
                "No host name in the description of {}",
                counted(unnamed, "adapter")
            ),
        );
        finding.advise("Run rdma-ndd on those hosts, or give --node-name-map.");
    }
}

/// The part of a subnet within a hop limit shows no pattern.
fn is_on_whole_subnet(graph: &Graph, id: NodeId) -> bool {
    let node = graph.fabric.node(id);
    node.ports
        .iter()
        .take(1)
        .all(|port| !graph.is_limited_at(PortRef::new(id, port.number)))
}

fn check_rates(graph: &Graph, found: &mut Findings) {
    let fabric = &graph.fabric;
    let kind = |id: NodeId| (fabric.node(id).kind, fabric.node(id).device_id);
    let mut alike: BTreeMap<_, BTreeMap<Rate, Vec<PortRef>>> = BTreeMap::new();
    let mut any_degraded = false;
    let links = graph
        .links
        .iter()
        .filter(|link| !graph.is_limited_at(**link));
    for (link, port) in links.filter_map(|link| Some((*link, fabric.port(*link)?))) {
        let is_degraded =
            rate_and_best(fabric, link).is_some_and(|(rate, best)| rate.falls_short_of(best));
        any_degraded |= is_degraded;
        if let Some((rate, peer)) = port.rate.zip(port.peer).filter(|_| !is_degraded) {
            let (a, b) = (kind(link.node), kind(peer.node));
            alike
                .entry((a.min(b), a.max(b)))
                .or_default()
                .entry(rate)
                .or_default()
                .push(link);
        }
    }
    let mut compared = 0;
    for by_rate in alike.values() {
        let total: usize = by_rate.values().map(Vec::len).sum();
        let Some((usual, most)) = by_rate
            .iter()
            .max_by_key(|(_, links)| links.len())
            .filter(|_| total > 2)
        else {
            continue;
        };
        compared += total;
        for (rate, links) in by_rate
            .iter()
            .filter(|(rate, links)| rate.gbps() < usual.gbps() && links.len() < most.len())
        {
            let is_a_class = links.len() > 2 * FEW && links.len() * 20 > total;
            let status = if is_a_class {
                Status::Note
            } else {
                Status::Warn
            };
            let says = format!(
                "running at {rate}, where {} of that kind run at {usual}",
                counted(most.len(), "link")
            );
            found.add_links(
                graph,
                (&BELOW_PEERS, status),
                links,
                FEW,
                &says,
                &format!("others run {usual}"),
            );
        }
    }
    found.passed(
        &BELOW_PEERS,
        if any_degraded { 0 } else { compared },
        "link",
    );
}

fn check_uplinks(graph: &Graph, found: &mut Findings) {
    let fabric = &graph.fabric;
    let is_fully_seen = |id: &NodeId| {
        let node = fabric.node(*id);
        // A silent port may be an uplink.
        is_on_whole_subnet(graph, *id)
            && !node.lost
            && !node.frontier
            && node.ports.iter().all(|port| port.unreached.is_none())
    };
    let leaves = graph
        .switches()
        .filter(|id| graph[*id].tier == 1 && graph[*id].uplinks > 0)
        .filter(is_fully_seen);
    let groups = leaves.into_group_map_by(|id| {
        (
            graph.subnet(PortRef::new(*id, 0)),
            fabric.node(*id).device_id,
        )
    });
    let mut compared = 0;
    for (_, leaves) in groups
        .into_iter()
        .filter(|(_, leaves)| leaves.len() > 2)
        .sorted()
    {
        let Some((usual, count)) = most_common(leaves.iter().map(|id| graph[*id].uplinks))
            .filter(|(_, count)| count * 2 > leaves.len())
        else {
            continue;
        };
        compared += leaves.len();
        let short = leaves
            .into_iter()
            .filter(|id| graph[*id].uplinks < usual)
            .collect_vec();
        for group in short.chunks(if short.len() > FEW { short.len() } else { 1 }) {
            let has = |id: &NodeId| {
                format!(
                    "{} has {}",
                    graph[*id].name,
                    counted(graph[*id].uplinks.into(), "uplink")
                )
            };
            let says = if let [only] = group {
                has(only)
            } else {
                format!("{} leaves have fewer uplinks", group.len())
            };
            let finding = found.add(
                &UPLINKS,
                Status::Warn,
                format!("{says}, where {count} other leaves have {usual}"),
            );
            finding
                .blame(group.iter().map(|id| Subject::Node(fabric.node(*id).guid)))
                .brief("too few uplinks");
            if group.len() > 1 {
                finding.evidence(group.iter().map(has));
            }
        }
    }
    found.passed(&UPLINKS, compared, "leaf switch");
}

fn check_rails(graph: &Graph, found: &mut Findings) {
    let fabric = &graph.fabric;
    let adapter = |id: NodeId| {
        let (_, name) = fabric
            .node(id)
            .description
            .as_ref()?
            .trim()
            .rsplit_once(' ')?;
        name.ends_with(|c: char| c.is_ascii_digit()).then_some(name)
    };
    let mut rails = Vec::new();
    for leaf in graph
        .switches()
        .filter(|id| graph[*id].hosts >= 6 && is_on_whole_subnet(graph, *id))
    {
        let hosts = fabric
            .node(leaf)
            .peers()
            .filter(|(_, peer)| graph.is_host(peer.node));
        let hosts = hosts
            .filter_map(|(number, peer)| Some((PortRef::new(leaf, number), adapter(peer.node)?)))
            .collect_vec();
        let usual = most_common(hosts.iter().map(|(_, name)| *name))
            .filter(|(_, count)| *count >= 5 && count * 4 >= hosts.len() * 3);
        rails.extend(usual.map(|(name, _)| (name, hosts)));
    }
    let rail_names: BTreeSet<&str> = rails.iter().map(|(name, _)| *name).collect();
    let family = |name: &'_ str| {
        name.trim_end_matches(|c: char| c.is_ascii_digit())
            .to_owned()
    };
    let mut strays: BTreeMap<(&str, &str), Vec<PortRef>> = BTreeMap::new();
    for (usual, hosts) in &rails {
        for (link, name) in hosts.iter().filter(|(_, name)| {
            name != usual && rail_names.contains(name) && family(name) == family(usual)
        }) {
            strays.entry((name, usual)).or_default().push(*link);
        }
    }
    for ((name, usual), links) in strays {
        let says = format!(
            "perhaps on the wrong rail: this is {name}, and the leaf's other adapters are {usual}"
        );
        found.add_links(
            graph,
            (&RAIL, Status::Warn),
            &links,
            FEW,
            &says,
            "wrong rail?",
        );
    }
    found.passed(
        &RAIL,
        if rail_names.len() > 1 { rails.len() } else { 0 },
        "leaf switch",
    );
}
