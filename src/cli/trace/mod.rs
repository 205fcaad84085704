//! `trace`: finds the route by the forwarding tables, or failing that, as a shortest path.

mod print;
mod search;

use super::Exit;
use super::args::{Shared, TraceArgs};
use super::context::Context;
use super::discover::report_sweep;
use super::output::Output;
use crate::backend::Source;
use crate::mad::route::{Trace, TraceEnd};
use crate::model::graph::Graph;
use crate::report::Analysis;
use crate::report::json::RouteMethod;
use crate::snapshot::Part;
use anyhow::{Result, bail};
use search::{Ends, shortest_path};
use std::sync::Arc;
use std::time::Duration;

/// A route, and the subnet that it was found in.
struct Route {
    analysis: Arc<Analysis>,
    ends: Ends,
    trace: Trace,
    method: RouteMethod,
}

pub fn run(shared: &Shared, args: &TraceArgs, out: &mut Output) -> Result<Exit> {
    let TraceArgs { from, to, interval } = args;
    if let Some((context, route)) = without_full_sweep(shared, from, to) {
        return route.with_counters(&context, *interval)?.print(out);
    }
    let context = Context::new(shared)?;
    let analysis = sweep(&context)?;
    let graph = analysis.graph();
    let sweep_exit = report_sweep(&analysis.model.snapshot, &context.options.names);
    if graph.fabric.nodes.is_empty() {
        bail!("there is no subnet to trace in");
    }
    let ends = Ends::find(graph, from, to)?;
    if let Some(trace) = follow_tables(&context, graph, ends)? {
        let route = Route {
            analysis,
            ends,
            trace,
            method: RouteMethod::ForwardingTables,
        };
        return route.with_counters(&context, *interval)?.print(out);
    }
    let Some(trace) = shortest_path(&graph.fabric, ends) else {
        bail!(
            "no cables lead from {} to {}",
            graph.describe(ends.from),
            graph.describe(ends.to)
        )
    };
    let route = Route {
        analysis,
        ends,
        trace,
        method: RouteMethod::ShortestPath,
    };
    let route = route.with_counters(&context, *interval)?;
    // A gap in the sweep can hide a shorter path.
    Ok(route.print(out)?.max(sweep_exit))
}

impl Route {
    /// Reads those of its own cables. A file's are there already.
    fn with_counters(self, context: &Context, interval: Option<Duration>) -> Result<Self> {
        let is_file = matches!(context.source, Source::Files(_));
        if self.trace.exits.is_empty() || (is_file && interval.is_none()) {
            return Ok(self);
        }
        let fabric = &self.analysis.graph().fabric;
        let ends = self.trace.exits.iter().flat_map(|exit| fabric.ends(*exit));
        context.source.count_only(ends.collect());
        let mut snapshot = self.analysis.model.snapshot.clone();
        snapshot.counters = context.collect_over(&[Part::Counters], interval)?.counters;
        let earlier = Some(&*self.analysis);
        let analysis = Analysis::new(snapshot.into(), &context.options, &Arc::default(), earlier);
        Ok(Self {
            analysis: Arc::new(analysis),
            ..self
        })
    }
}

/// Between two LIDs the tables show the way, so the rest of the subnet need not be swept. None
/// unless that arrives.
fn without_full_sweep<'a>(
    shared: &'a Shared,
    from: &str,
    to: &str,
) -> Option<(Context<'a>, Route)> {
    let is_local = shared.files.is_empty() && shared.ssh.is_none();
    if !is_local {
        return None;
    }
    let mut options = shared.sweep_choices().ok()?.with_defaults();
    options.settings.toward = Some([from.parse().ok()?, to.parse().ok()?]);
    let context = Context::sweeping(shared, options).ok()?;
    let analysis = sweep(&context).ok()?;
    let ends = Ends::find(analysis.graph(), from, to).ok()?;
    let trace = follow_tables(&context, analysis.graph(), ends).ok()??;
    let route = Route {
        analysis,
        ends,
        trace,
        method: RouteMethod::ForwardingTables,
    };
    (route.trace.end == TraceEnd::Arrived).then_some((context, route))
}

fn sweep(context: &Context) -> Result<Arc<Analysis>> {
    let mut parts = vec![context.sweep(None)];
    if matches!(context.source, Source::Files(_)) {
        parts.push(Part::Counters);
    }
    Ok(Analysis::of(context.collect(&parts)?, &context.options))
}

/// None if the tables cannot be read, or lead over a cable that is not in the graph.
fn follow_tables(context: &Context, graph: &Graph, ends: Ends) -> Result<Option<Trace>> {
    let trace = context.source.trace(ends.from, ends.to)?;
    let is_cabled = |exit: &_| graph.fabric.peer(*exit).is_some();
    Ok(trace.filter(|trace| trace.exits.iter().all(is_cabled)))
}
