//! `links` and `counters`.

use super::Exit;
use super::args::Selection;
use super::context::{Context, report_gap};
use super::discover::report_sweep;
use super::output::{Output, say};
use crate::backend::Part;
use crate::data::advice::ASK_FOR_ALL;
use crate::report::fabric::{CounterTable, PortTable};
use crate::report::json::{self, Each};
use crate::report::{Analysis, Table};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

fn selected(table: &impl Table, selection: &Selection) -> Vec<u32> {
    let mut rows = table.rows();
    table.retain(&mut rows, &selection.filter.join(" "), selection.problems);
    if rows.is_empty() && table.count() > 0 {
        say!("note: none of the {} ports matches", table.count());
    }
    rows
}

pub fn links(context: &Context, selection: &Selection, out: &mut Output) -> Result<Exit> {
    let analysis = Analysis::of(context.collect(&[context.sweep(None)])?, &context.options);
    let table = PortTable::of_fabric(analysis.clone());
    let rows = selected(&table, selection);
    if out.wants_json {
        let ports = Each(|| {
            rows.iter()
                .map(|row| json::port(&analysis, table.ports[*row as usize]))
        });
        out.json(BTreeMap::from([("ports", ports)]), &analysis.model.snapshot)?;
    } else {
        out.table(&table, &rows)?;
    }
    out.flush()?;
    Ok(report_sweep(
        &analysis.model.snapshot,
        &context.options.names,
    ))
}

pub fn counters(
    context: &Context,
    selection: &Selection,
    interval: Option<Duration>,
    out: &mut Output,
) -> Result<Exit> {
    let snapshot = context.collect_over(&[context.sweep(None), Part::Counters], interval)?;
    let analysis = Analysis::of(snapshot, &context.options);
    let (table, snapshot) = (
        CounterTable::new(analysis.clone()),
        &analysis.model.snapshot,
    );
    let rows = selected(&table, selection);
    if out.wants_json {
        #[derive(Serialize)]
        struct Body<P> {
            interval: Option<f64>,
            ports: P,
        }
        let port = |row: &u32| {
            table.reading(*row as usize).map(|reading| {
                json::counters(analysis.graph(), table.ports[*row as usize], reading)
            })
        };
        out.json(
            Body {
                interval: analysis.model.traffic.interval(),
                ports: Each(|| rows.iter().filter_map(port)),
            },
            snapshot,
        )?;
    } else {
        out.table(&table, &rows)?;
    }
    out.flush()?;
    Ok(
        report_sweep(snapshot, &context.options.names).max(report_gap(
            "counters",
            &snapshot.counters.coverage,
            ASK_FOR_ALL,
        )),
    )
}
