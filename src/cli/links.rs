//! `links` and `counters`.

use super::Exit;
use super::args::Selection;
use super::context::{Context, report_gap};
use super::discover::report_sweep;
use super::output::{Output, say};
use crate::data::advice::ASK_FOR_ALL;
use crate::report::fabric::{CounterTable, PortTable};
use crate::report::{Analysis, Table, json};
use crate::snapshot::Part;
use anyhow::Result;
use std::io::Write;
use std::time::Duration;

pub fn links(context: &Context, selection: &Selection, out: &mut Output) -> Result<Exit> {
    let analysis = Analysis::of(context.collect(&[context.sweep(None)])?, &context.options);
    let snapshot = &analysis.model.snapshot;
    let table = PortTable::of_fabric(analysis.clone());
    let rows = selected_rows(&table, selection);
    if out.wants_json {
        let ports = rows.iter().map(|row| table.ports[*row as usize]);
        out.json(json::ports(&analysis, ports), snapshot)?;
    } else {
        out.table(&table, &rows)?;
    }
    out.flush()?;
    Ok(report_sweep(snapshot, &context.options.names))
}

pub fn counters(
    context: &Context,
    selection: &Selection,
    interval: Option<Duration>,
    out: &mut Output,
) -> Result<Exit> {
    let snapshot = context.collect_over(&[context.sweep(None), Part::Counters], interval)?;
    let analysis = Analysis::of(snapshot, &context.options);
    let snapshot = &analysis.model.snapshot;
    let table = CounterTable::new(analysis.clone());
    let rows = selected_rows(&table, selection);
    if out.wants_json {
        let ports = rows.iter().map(|row| table.ports[*row as usize]);
        out.json(json::counters(&analysis.model, ports), snapshot)?;
    } else {
        out.table(&table, &rows)?;
    }
    out.flush()?;
    let sweep_exit = report_sweep(snapshot, &context.options.names);
    let counters_exit = report_gap("counters", &snapshot.counters.coverage, ASK_FOR_ALL);
    Ok(sweep_exit.max(counters_exit))
}

/// Says so if the selection leaves none.
fn selected_rows(table: &impl Table, selection: &Selection) -> Vec<u32> {
    let mut rows = table.rows();
    table.retain(&mut rows, &selection.filter.join(" "), selection.problems);
    if rows.is_empty() && table.count() > 0 {
        say!("note: none of the {} ports matches", table.count());
    }
    rows
}
