//! `discover`.

use super::Exit;
use super::args::DiscoverArgs;
use super::context::{Context, report_gap};
use super::output::{Output, say};
use crate::checks::rules::KEY_PROTECTED;
use crate::data::advice::ASK_FOR_FABRIC;
use crate::data::counted;
use crate::data::fabric::{Fabric, Node, NodeKind, Skipped};
use crate::formats::{dot, ibnetdiscover, port_list};
use crate::model::graph::Graph;
use crate::model::{NameMap, node_name};
use crate::report::json;
use crate::snapshot::Snapshot;
use anyhow::Result;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

/// How many ports are named for each reason to skip them, unless all are asked for.
const MOST_SKIPPED: usize = 8;

pub fn run(context: &Context, args: &DiscoverArgs, out: &mut Output) -> Result<Exit> {
    let started = Instant::now();
    let snapshot = context.collect(&[context.sweep(None)])?;
    let took = started.elapsed();
    let names = &context.options.names;
    print(&snapshot, names, args, out)?;
    out.flush()?;
    if args.verbose > 0 {
        report_skipped(&snapshot.fabric.skipped, usize::MAX);
        report_totals(&snapshot.fabric, took);
    } else {
        report_skipped(&snapshot.fabric.skipped, MOST_SKIPPED);
    }
    Ok(report_sweep(&snapshot, names))
}

fn print(
    snapshot: &Snapshot,
    names: &NameMap,
    args: &DiscoverArgs,
    out: &mut Output,
) -> Result<()> {
    let fabric = &snapshot.fabric;
    let nodes = fabric
        .nodes
        .iter()
        .filter(|node| is_wanted(node.kind, args));
    if out.wants_json {
        out.json(json::nodes(fabric, nodes, names), snapshot)?;
    } else if args.list || names_a_kind(args) {
        ibnetdiscover::write_nodes(nodes, names, out)?;
    } else if args.ports {
        port_list::write(fabric, names, out)?;
    } else if args.dot {
        dot::write(&Graph::new(fabric.data.clone(), names), out)?;
    } else if fabric.coverage.has_data() {
        ibnetdiscover::write(fabric, fabric.time, names, out)?;
    }
    Ok(())
}

fn names_a_kind(args: &DiscoverArgs) -> bool {
    args.hosts || args.switches || args.routers
}

fn is_wanted(kind: NodeKind, args: &DiscoverArgs) -> bool {
    if args.list || !names_a_kind(args) {
        return true;
    }
    match kind {
        NodeKind::Ca => args.hosts,
        NodeKind::Switch => args.switches,
        NodeKind::Router => args.routers,
    }
}

/// A line for each reason, which names at most `most` ports.
fn report_skipped(skipped: &[Skipped], most: usize) {
    let mut by_reason: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for each in skipped {
        let port = format!("{}/{}", each.device, each.port);
        by_reason.entry(&each.reason).or_default().push(port);
    }
    for (reason, ports) in by_reason {
        let named = ports.iter().take(most).join(" ");
        match ports.len().saturating_sub(most) {
            0 => say!("skipped {named}: {reason}"),
            more => say!("skipped {named} and {more} more: {reason}"),
        }
    }
}

fn report_totals(fabric: &Fabric, took: Duration) {
    let switches = fabric.nodes.iter().filter(|node| node.is_switch()).count();
    let cable_ends = fabric.nodes.iter().flat_map(Node::neighbours).count();
    say!(
        "{}, {}, {}; {} MADs in {:.3} s",
        counted(switches, "switch"),
        counted(fabric.nodes.len() - switches, "other node"),
        counted(cable_ends / 2, "link"),
        fabric.mads,
        took.as_secs_f64()
    );
}

/// Names what the sweep could not reach.
pub fn report_sweep(snapshot: &Snapshot, names: &NameMap) -> Exit {
    let fabric = &snapshot.fabric;
    let mut exit = report_gap("subnet", &fabric.coverage, ASK_FOR_FABRIC);
    for warning in omissions(fabric, names) {
        say!("warning: {warning}");
        exit = Exit::Incomplete;
    }
    let guids = fabric.nodes.iter().filter_map(|node| node.guid.if_set());
    for guid in guids.duplicates() {
        say!(
            "warning: duplicate GUID: several nodes have {guid}. \
             rdmascope check --hops all says where they are"
        );
    }
    exit
}

/// Each reason why the graph may lack a part of the subnet.
fn omissions(fabric: &Fabric, names: &NameMap) -> Vec<String> {
    let name = |node: &Node| format!("{} ({})", node_name(node, names), node.guid);
    let mut omissions = Vec::new();
    if fabric.key_protected {
        omissions.push(format!(
            "the subnet looks protected by an M_Key, so the sweep stopped early. {}",
            KEY_PROTECTED.fix
        ));
    } else {
        for (at, cause) in fabric.unreached() {
            omissions.push(format!(
                "{} port {} is up, but its neighbour was not reached: {}",
                name(fabric.node(at.node)),
                at.number,
                cause.explain()
            ));
        }
    }
    for node in fabric.nodes.iter().filter(|node| node.lost) {
        omissions.push(format!("{} stopped answering during the sweep", name(node)));
    }
    omissions
}
