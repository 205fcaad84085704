//! Faults in the subnet that its own ports attest to.

use super::finding::{CROWD, Findings, Status, Subject};
use super::rules::*;
use crate::data::counted;
use crate::data::fabric::{Fabric, Port, PortRef, PortState, Unreached};
use crate::data::rate::Rate;
use crate::model::graph::Graph;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

pub fn check(graph: &Graph, found: &mut Findings) {
    check_rates(graph, found);
    let unmanaged = super::fabric_managers::check(graph, found);
    check_guids(graph, found);
    check_lids(graph, &unmanaged, found);
    check_unreached(graph, found);
}

fn ends(fabric: &Fabric, at: PortRef) -> Option<[&Port; 2]> {
    Some([fabric.port(at)?, fabric.port(fabric.peer(at)?)?])
}

/// A link's rate, and the best that both its ends have enabled. iblinkinfo gives only what they support.
pub fn rate_and_best(fabric: &Fabric, at: PortRef) -> Option<(Rate, Rate)> {
    let [near, far] = ends(fabric, at)?;
    let allowed = match near.enabled.zip(far.enabled) {
        Some((near, far)) => near.shared_with(far),
        None if near.enabled.or(far.enabled).is_none() => near.supported.or(far.supported)?,
        None => return None,
    };
    Some((near.rate.or(far.rate)?, allowed.best()?))
}

fn check_rates(graph: &Graph, found: &mut Findings) {
    let mut degraded: BTreeMap<_, Vec<PortRef>> = BTreeMap::new();
    let mut judged = 0;
    for (link, (rate, best)) in graph
        .links
        .iter()
        .filter_map(|link| Some((*link, rate_and_best(&graph.fabric, *link)?)))
    {
        judged += 1;
        if rate.falls_short_of(best) {
            degraded.entry((rate, best)).or_default().push(link);
        }
    }
    for ((rate, best), links) in degraded {
        let brief = format!("both ends can run {best}");
        found.add_links(
            graph,
            (&DEGRADED, Status::Fail),
            &links,
            CROWD,
            &format!("running at {rate}, but {brief}"),
            &brief,
        );
    }
    found.passed(&DEGRADED, judged, "link");
}

/// Where a node is, by its first cable.
fn whereabouts(graph: &Graph, at: PortRef) -> String {
    let cable = graph.fabric.peer(at).or_else(|| {
        graph
            .fabric
            .node(at.node)
            .peers()
            .next()
            .map(|(_, peer)| peer)
    });
    format!(
        "{}{}",
        graph.describe(at),
        cable.map_or(String::new(), |peer| format!(
            ", on {}",
            graph.describe(peer)
        ))
    )
}

fn check_guids(graph: &Graph, found: &mut Findings) {
    let fabric = &graph.fabric;
    let nodes = fabric
        .each_node()
        .map(|(id, node)| (node.guid, PortRef::new(id, 0)))
        .sorted_unstable()
        .collect_vec();
    let is_twin = |at: PortRef| graph.with_guid(fabric.node(at.node).guid).nth(1).is_some();
    let ports = fabric
        .addressed_ports()
        .filter(|(at, _)| !is_twin(*at))
        .map(|(at, port)| (port.guid, at))
        .sorted_unstable()
        .collect_vec();
    for (noun, sorted) in [("node", &nodes), ("port", &ports)] {
        // Some adapters give all their ports one GUID.
        let is_shared = |group: &&[(crate::data::Guid, PortRef)]| {
            group[0].0.bits() != 0 && group[0].1.node != group[group.len() - 1].1.node
        };
        for group in sorted.chunk_by(|a, b| a.0 == b.0).filter(is_shared) {
            let finding = found.add(
                &DUPLICATE_GUID,
                Status::Fail,
                format!(
                    "{} have the GUID {}",
                    counted(group.len(), noun),
                    group[0].0
                ),
            );
            let neighbours = group
                .iter()
                .filter_map(|(_, at)| fabric.node(at.node).peers().next())
                .map(|(_, peer)| graph.fabric.port_subject(peer));
            finding.blame(
                group
                    .iter()
                    .map(|(_, at)| Subject::Node(fabric.node(at.node).guid))
                    .unique()
                    .chain(neighbours),
            );
            finding
                .brief("duplicate GUID")
                .evidence(group.iter().map(|(_, at)| whereabouts(graph, *at)));
        }
    }
    let swept_nodes = fabric
        .each_node()
        .filter(|(id, _)| fabric.was_swept(*id))
        .count();
    found.passed(
        &DUPLICATE_GUID,
        if fabric.is_limited() { 0 } else { swept_nodes },
        "node",
    );
}

fn check_lids(graph: &Graph, unmanaged: &BTreeSet<usize>, found: &mut Findings) {
    let fabric = &graph.fabric;
    // A port that is not Active may hold a stale LID, or the permissive one.
    let is_assigned = |(at, port): &(PortRef, &Port)| {
        (1..0xc000).contains(&port.lid)
            && (at.number == 0
                || port.state.is_none_or(|state| state == PortState::Active)
                || unmanaged.contains(&graph.subnet(*at)))
    };
    let holders = fabric
        .addressed_ports()
        .filter(is_assigned)
        .map(|(at, port)| {
            (
                graph.subnet(at),
                u32::from(port.lid),
                1 << (port.lmc & 7),
                at,
            )
        });
    let holders: Vec<(usize, u32, u32, PortRef)> = holders.sorted_unstable().collect();
    for group in holders.chunk_by(|a, b| a.0 == b.0 && b.1 < a.1 + a.2) {
        // The planes of one NIC share its port GUID, and so its LID.
        let identity = |at: PortRef| {
            (
                fabric.node(at.node).guid,
                fabric
                    .port(at)
                    .and_then(|port| port.guid.if_set())
                    .ok_or(at.number),
            )
        };
        if group.iter().map(|(.., at)| identity(*at)).all_equal() {
            continue;
        }
        let finding = found.add(
            &DUPLICATE_LID,
            Status::Fail,
            format!("{} have LID {}", counted(group.len(), "port"), group[1].1),
        );
        finding
            .blame(group.iter().map(|(.., at)| graph.fabric.port_subject(*at)))
            .brief("duplicate LID");
        finding.evidence(group.iter().map(|(.., at)| whereabouts(graph, *at)));
    }
    found.passed(
        &DUPLICATE_LID,
        if fabric.is_limited() {
            0
        } else {
            holders.len()
        },
        "port",
    );
}

fn check_unreached(graph: &Graph, found: &mut Findings) {
    let fabric = &graph.fabric;
    if fabric.key_protected {
        let finding = found.add(
            &KEY_PROTECTED,
            Status::Unknown,
            "The subnet looks protected by an M_Key, so the sweep stopped early",
        );
        finding
            .blame(
                fabric
                    .unreached()
                    .map(|(at, _)| graph.fabric.port_subject(at)),
            )
            .brief("needs the M_Key");
        return;
    }
    let by_cause = fabric
        .unreached()
        .filter(|(at, cause)| *cause != Unreached::NotTried || !fabric.node(at.node).lost)
        .map(|(at, cause)| (cause.explain(), at));
    for (cause, mut ports) in by_cause.into_group_map().into_iter().sorted() {
        ports.sort_by_key(|at| (&graph[at.node].name, at.number));
        found.add_links(
            graph,
            (&UNREACHED, Status::Unknown),
            &ports,
            CROWD,
            &format!("up, but the neighbour was not reached ({cause})"),
            cause,
        );
    }
    let lost = fabric
        .each_node()
        .filter(|(_, node)| node.lost)
        .map(|(id, _)| PortRef::new(id, 0))
        .collect_vec();
    for group in lost.chunks(if lost.len() > CROWD { lost.len() } else { 1 }) {
        let name = if let [only] = group {
            whereabouts(graph, *only)
        } else {
            counted(group.len(), "node")
        };
        let finding = found.add(
            &UNREACHED,
            Status::Unknown,
            format!("{name}: stopped answering during the sweep"),
        );
        finding
            .blame(
                group
                    .iter()
                    .map(|at| Subject::Node(fabric.node(at.node).guid)),
            )
            .brief("stopped answering");
    }
    found.passed(
        &UNREACHED,
        graph
            .links
            .iter()
            .filter(|link| fabric.was_swept(link.node))
            .count(),
        "link",
    );
}
