//! `discover`.

use super::Exit;
use super::args::DiscoverArgs;
use super::context::{Context, report_gap};
use super::output::{Output, say};
use crate::checks::rules::KEY_PROTECTED;
use crate::data::advice::ASK_FOR_FABRIC;
use crate::data::counted;
use crate::data::fabric::{Fabric, NodeKind, Skipped};
use crate::formats::{dot, ibnetdiscover, port_list};
use crate::model::NameMap;
use crate::model::graph::Graph;
use crate::model::node_name;
use crate::report::json::{self, Each};
use crate::snapshot::Snapshot;
use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use std::io::Write;

pub fn run(context: &Context, args: &DiscoverArgs, out: &mut Output) -> Result<Exit> {
    let started = std::time::Instant::now();
    let snapshot = context.collect(&[context.sweep(None)])?;
    let (fabric, names, took) = (&snapshot.fabric, &*context.options.names, started.elapsed());
    let kinds = [
        (args.hosts, NodeKind::Ca),
        (args.switches, NodeKind::Switch),
        (args.routers, NodeKind::Router),
    ];
    let is_list = args.list || kinds.iter().any(|(wanted, _)| *wanted);
    let nodes = || {
        fabric
            .nodes
            .iter()
            .filter(|node| args.list || !is_list || kinds.contains(&(true, node.kind)))
    };
    if out.wants_json {
        #[derive(Serialize)]
        struct Body<'a, N> {
            nodes: N,
            skipped: &'a [Skipped],
            mads: u64,
        }
        let body = Body {
            nodes: Each(|| nodes().map(|node| json::node(fabric, node, names))),
            skipped: &fabric.skipped,
            mads: fabric.mads,
        };
        out.json(body, &snapshot)?;
    } else if is_list {
        ibnetdiscover::write_nodes(nodes(), names, out)?;
    } else if args.ports {
        port_list::write(fabric, names, out)?;
    } else if args.dot {
        dot::write(&Graph::new(fabric.data.clone(), names), out)?;
    } else if fabric.coverage.has_data() {
        ibnetdiscover::write(fabric, fabric.time, names, out)?;
    }
    out.flush()?;
    for (reason, ports) in fabric
        .skipped
        .iter()
        .into_group_map_by(|port| &port.reason)
        .into_iter()
        .sorted_by_key(|(reason, _)| *reason)
    {
        let shown = ports
            .iter()
            .take(if args.verbose > 0 { usize::MAX } else { 8 })
            .map(|port| format!("{}/{}", port.device, port.port))
            .collect_vec();
        say!(
            "skipped {}{}: {reason}",
            shown.join(" "),
            if shown.len() < ports.len() {
                format!(" and {} more", ports.len() - shown.len())
            } else {
                String::new()
            }
        );
    }
    if args.verbose > 0 {
        let switches = fabric.nodes.iter().filter(|node| node.is_switch()).count();
        let links = fabric
            .nodes
            .iter()
            .map(|node| node.neighbours().count())
            .sum::<usize>()
            / 2;
        let (switches, others, links) = (
            counted(switches, "switch"),
            counted(fabric.nodes.len() - switches, "other node"),
            counted(links, "link"),
        );
        say!(
            "{switches}, {others}, {links}; {} MADs in {:.3} s",
            fabric.mads,
            took.as_secs_f64()
        );
    }
    Ok(report_sweep(&snapshot, names))
}

/// Names what the sweep could not reach.
pub fn report_sweep(snapshot: &Snapshot, names: &NameMap) -> Exit {
    let fabric: &Fabric = &snapshot.fabric;
    let mut exit = report_gap("subnet", &snapshot.fabric.coverage, ASK_FOR_FABRIC);
    let mut warn = |text: String| {
        say!("warning: {text}");
        exit = Exit::Incomplete;
    };
    let name = |id| {
        format!(
            "{} ({})",
            node_name(fabric.node(id), names),
            fabric.node(id).guid
        )
    };
    if fabric.key_protected {
        warn(format!(
            "the subnet looks protected by an M_Key, so the sweep stopped early. {}",
            KEY_PROTECTED.fix
        ));
    } else {
        fabric.unreached().for_each(|(at, cause)| {
            warn(format!(
                "{} port {} is up, but its neighbour was not reached: {}",
                name(at.node),
                at.number,
                cause.explain()
            ))
        });
    }
    fabric
        .each_node()
        .filter(|(_, node)| node.lost)
        .for_each(|(id, _)| warn(format!("{} stopped answering during the sweep", name(id))));
    for guid in fabric
        .nodes
        .iter()
        .filter_map(|node| node.guid.if_set())
        .duplicates()
    {
        say!(
            "warning: duplicate GUID: several nodes have {guid}. rdmascope check --hops all says where they are"
        );
    }
    exit
}
