//! `trace`.

use super::Exit;
use super::args::Shared;
use super::context::Context;
use super::discover::report_sweep;
use super::output::{Output, say};
use crate::data::fabric::PortRef;
use crate::mad::route::{Trace, TraceEnd, cheapest_routes};
use crate::model::graph::Graph;
use crate::report::table::Fit;
use crate::report::{Analysis, Cell};
use anyhow::{Result, bail};
use itertools::Itertools;
use serde_json::json;
use std::io::Write;
use std::sync::Arc;

fn find_one(graph: &Graph, typed: &str) -> Result<PortRef> {
    match graph.find(typed)[..] {
        [] => bail!("no node has the name, GUID or LID '{typed}'"),
        [at] if graph.fabric.node(at.node).is_switch() => Ok(PortRef::new(at.node, 0)),
        [at] => Ok(at),
        ref several => {
            let first = several
                .iter()
                .take(4)
                .map(|at| {
                    format!(
                        "{} ({})",
                        graph.describe(*at),
                        graph.fabric.node(at.node).guid
                    )
                })
                .join(", ");
            bail!(
                "'{typed}' could be {} nodes, such as {first}",
                several.len()
            )
        }
    }
}

fn shortest_path(graph: &Graph, from: PortRef, to: PortRef) -> Option<Trace> {
    let fabric = &graph.fabric;
    // An adapter must be entered by the port that was asked for.
    let cost = |_, far: PortRef| {
        if far.node == to.node && to.number != 0 && far != to {
            1000
        } else {
            1
        }
    };
    let route = cheapest_routes(fabric, from, cost).swap_remove(to.node as usize)?;
    let exits = route.exits().iter().scan(from.node, |node, exit| {
        Some(PortRef::new(
            std::mem::replace(node, fabric.peer(PortRef::new(*node, *exit))?.node),
            *exit,
        ))
    });
    Some(Trace {
        exits: exits.collect(),
        end: TraceEnd::Arrived,
    })
}

fn sweep(context: &Context) -> Result<Arc<Analysis>> {
    Ok(Analysis::of(
        context.collect(&[context.sweep(None)])?,
        &context.options,
    ))
}

fn follow_tables(
    context: &Context,
    graph: &Graph,
    from: PortRef,
    to: PortRef,
) -> Result<Option<Trace>> {
    let is_sound = |trace: &Trace| {
        trace
            .exits
            .iter()
            .all(|exit| graph.fabric.peer(*exit).is_some())
    };
    Ok(context.source.trace(from, to)?.filter(is_sound))
}

/// Between two LIDs the tables show the way, so the rest of the subnet need not be swept. None unless that arrives.
fn without_full_sweep(
    shared: &Shared,
    from: &str,
    to: &str,
) -> Option<(Arc<Analysis>, [PortRef; 2], Trace)> {
    let mut options = shared
        .sweep_choices()
        .ok()
        .filter(|_| shared.files.is_empty() && shared.ssh.is_none())?
        .with_defaults();
    options.settings.toward = Some([from.parse().ok()?, to.parse().ok()?]);
    let context = Context::sweeping(shared, options).ok()?;
    let analysis = sweep(&context).ok()?;
    let graph = analysis.graph();
    let (from, to) = (find_one(graph, from).ok()?, find_one(graph, to).ok()?);
    let trace = follow_tables(&context, graph, from, to).ok()??;
    (trace.end == TraceEnd::Arrived).then_some((analysis, [from, to], trace))
}

pub fn run(shared: &Shared, from: &str, to: &str, out: &mut Output) -> Result<Exit> {
    if let Some((analysis, ends, trace)) = without_full_sweep(shared, from, to) {
        return print(&analysis, ends, &trace, true, out);
    }
    let context = Context::new(shared)?;
    let analysis = sweep(&context)?;
    let graph = analysis.graph();
    let swept = report_sweep(&analysis.model.snapshot, &context.options.names);
    if graph.fabric.nodes.is_empty() {
        bail!("there is no subnet to trace in");
    }
    let (from, to) = (find_one(graph, from)?, find_one(graph, to)?);
    if let Some(trace) = follow_tables(&context, graph, from, to)? {
        return print(&analysis, [from, to], &trace, true, out);
    }
    let Some(trace) = shortest_path(graph, from, to) else {
        bail!(
            "no cables lead from {} to {}",
            graph.describe(from),
            graph.describe(to)
        )
    };
    // A gap in the sweep can hide a shorter path.
    Ok(print(&analysis, [from, to], &trace, false, out)?.max(swept))
}

fn print(
    analysis: &Analysis,
    [from, to]: [PortRef; 2],
    trace: &Trace,
    by_tables: bool,
    out: &mut Output,
) -> Result<Exit> {
    let (graph, snapshot) = (analysis.graph(), &analysis.model.snapshot);
    let hops = trace
        .exits
        .iter()
        .filter_map(|exit| Some((*exit, graph.fabric.peer(*exit)?)))
        .collect_vec();
    let rate = |at: PortRef| graph.fabric.port(at).and_then(|port| port.rate);
    let stop = match trace.end {
        TraceEnd::Arrived => None,
        TraceEnd::NoRoute(id) => Some(format!("{} has no route to that LID", graph[id].name)),
        TraceEnd::DeadEnd(at) => Some(format!(
            "the route leaves by {}, which does not lead there",
            graph.describe(at)
        )),
        TraceEnd::Loop(id) => Some(format!("the route loops back to {}", graph[id].name)),
        TraceEnd::NoAnswer(id) => Some(format!("{} did not give its table", graph[id].name)),
    };
    if out.wants_json {
        let hops = hops.iter().map(|(exit, entry)| {
            json!({"from": graph.fabric.port_subject(*exit), "to": graph.fabric.port_subject(*entry), "from_name": graph[exit.node].name, "to_name": graph[entry.node].name, "rate": rate(*exit)})
        });
        let method = if by_tables {
            "forwarding_tables"
        } else {
            "shortest_path"
        };
        out.json(
            json!({"method": method, "hops": hops.collect_vec(), "stopped": stop}),
            snapshot,
        )?;
    } else {
        let method = match by_tables {
            true => {
                "by the forwarding tables. With adaptive routing, packets may take other paths too"
            }
            false => {
                "as a shortest path, not the real route: there are no forwarding tables to read"
            }
        };
        writeln!(
            out,
            "From {} to {}, {method}.",
            graph.describe(from),
            graph.describe(to)
        )?;
        let titles = [
            ("FROM", Fit::Words),
            ("OUT", Fit::Number),
            ("TO", Fit::Words),
            ("IN", Fit::Number),
            ("GUID", Fit::Whole),
            ("LID", Fit::Number),
            ("RATE", Fit::Whole),
            ("NOTE", Fit::Words),
        ];
        out.grid(
            &titles.map(|(title, fit)| (title.to_owned(), fit)),
            hops.len(),
            |row, column| {
                let (exit, entry) = hops[row];
                match column {
                    0 => graph[exit.node].name.as_str().into(),
                    1 => exit.number.to_string().into(),
                    2 => graph[entry.node].name.as_str().into(),
                    3 => entry.number.to_string().into(),
                    4 => graph.fabric.node(entry.node).guid.to_string().into(),
                    5 => graph
                        .fabric
                        .node(entry.node)
                        .lid(entry.number)
                        .to_string()
                        .into(),
                    6 => Cell::maybe(rate(exit)),
                    _ => Cell::brief(analysis.port_finding(exit)),
                }
            },
        )?;
    }
    out.flush()?;
    if let Some(stop) = stop {
        say!("warning: {stop}");
        return Ok(Exit::Incomplete);
    }
    Ok(Exit::Done)
}
