//! Words a route: how it was found, its hops, and why it stops short.

use super::Route;
use crate::cli::Exit;
use crate::cli::output::{Output, say};
use crate::mad::route::TraceEnd;
use crate::report::Table;
use crate::report::fabric::RouteTable;
use crate::report::json::{self, RouteMethod};
use anyhow::Result;
use std::io::Write;

impl Route {
    pub(super) fn print(&self, out: &mut Output) -> Result<Exit> {
        let table = RouteTable::new(self.analysis.clone(), &self.trace.exits);
        let stopped = self.why_stopped();
        if out.wants_json {
            let body = json::route(&self.analysis, self.method, &table.hops, stopped.as_deref());
            out.json(body, &self.analysis.model.snapshot)?;
        } else {
            writeln!(out, "{}", self.heading())?;
            out.table(&table, &table.rows())?;
        }
        out.flush()?;
        if let Some(gap) = self.analysis.model.snapshot.counters.coverage.shortfall() {
            say!("note: counters: {gap}");
        }
        if let Some(cause) = stopped {
            say!("warning: {cause}");
            return Ok(Exit::Incomplete);
        }
        Ok(Exit::Done)
    }

    fn heading(&self) -> String {
        let from = self.analysis.graph().describe(self.ends.from);
        let to = self.analysis.graph().describe(self.ends.to);
        let method = match self.method {
            RouteMethod::ForwardingTables => {
                "by the forwarding tables. With adaptive routing, packets may take other paths too"
            }
            RouteMethod::ShortestPath => {
                "as a shortest path, not the real route: there are no forwarding tables to read"
            }
        };
        format!("From {from} to {to}, {method}.")
    }

    /// None if it arrives.
    fn why_stopped(&self) -> Option<String> {
        let graph = self.analysis.graph();
        Some(match self.trace.end {
            TraceEnd::Arrived => return None,
            TraceEnd::NoRoute(id) => format!("{} has no route to that LID", graph[id].name),
            TraceEnd::DeadEnd(at) => {
                let exit = graph.describe(at);
                format!("the route leaves by {exit}, which does not lead there")
            }
            TraceEnd::Loop(id) => format!("the route loops back to {}", graph[id].name),
            TraceEnd::NoAnswer(id) => format!("{} did not give its table", graph[id].name),
        })
    }
}
