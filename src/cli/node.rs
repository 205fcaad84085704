//! The commands that show the node: the overview, `paths`, `pci`, `host` and `topo`.

use super::Exit;
use super::context::{Context, check_virt_flags, report_gap, report_shortfalls};
use super::output::{Output, say};
use crate::backend::Part;
use crate::data::advice::{ASK_FOR_ALL, ASK_FOR_PCI};
use crate::formats::rdma_topo;
use crate::report::host::{self, DeviceTable};
use crate::report::json::{self, Each};
use crate::report::paths::{self, NARROWEST, PathTable};
use crate::report::pci::PciTable;
use crate::report::table::{Fit, mark};
use crate::report::topo::Topo;
use crate::report::{Analysis, Cell, Table, Tone, findings};
use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::Write;

pub fn overview(context: &Context, out: &mut Output) -> Result<Exit> {
    let parts = [
        Part::PCI,
        Part::Host,
        Part::RDMA,
        Part::Congestion,
        Part::Activity,
        context.sweep(None),
    ];
    let analysis = Analysis::of(context.collect(&parts)?, &context.options);
    let snapshot = &analysis.model.snapshot;
    let is_incomplete = snapshot.has_shortfall() || snapshot.fabric.unreached().next().is_some();
    let exit = if is_incomplete {
        Exit::Incomplete
    } else {
        Exit::Done
    };
    if out.wants_json {
        super::check::print_json(&analysis, out)?;
        return Ok(exit);
    }
    let summary = findings::summary(&analysis.verdict);
    writeln!(
        out,
        "{}  {}\n",
        context.source.label(),
        out.paint(&summary.text, summary.tone)
    )?;
    out.details("", &host::overview(&analysis.model))?;
    let table = PathTable::new(analysis.clone());
    if table.count() > 0 {
        writeln!(out)?;
        out.table(&table, &table.rows())?;
    }
    writeln!(out)?;
    for finding in analysis
        .verdict
        .all()
        .filter(|finding| finding.status.is_problem())
    {
        writeln!(
            out,
            "{} {}",
            out.paint(mark(finding.status), finding.status.into()),
            finding.message
        )?;
    }
    for (name, gap) in snapshot
        .sections()
        .filter_map(|section| Some((section.name, section.coverage.gap()?)))
    {
        writeln!(
            out,
            "{}",
            out.paint(&format!("Not read: {name}: {gap}"), Tone::Dim)
        )?;
    }
    writeln!(out, "For causes and fixes, run: rdmascope check")?;
    Ok(exit)
}

pub fn paths(context: &Context, as_matrix: bool, out: &mut Output) -> Result<Exit> {
    let parts = [Part::PCI, Part::Host, Part::RDMA, context.sweep(Some(1))];
    let analysis = Analysis::of(
        context.collect(&parts[..if as_matrix { 3 } else { 4 }])?,
        &context.options,
    );
    let (model, table) = (&analysis.model, PathTable::new(analysis.clone()));
    let (devices, distances) = paths::matrix(model);
    if out.wants_json {
        let mut body = json::paths(&analysis, &table);
        if as_matrix {
            body["matrix"] = json!({"devices": devices.iter().map(|(_, id)| model.tree[*id].address).collect_vec(), "distances": distances});
        }
        out.json(body, &model.snapshot)?;
    } else if as_matrix {
        let labels = devices.iter().map(|(label, _)| label.as_str());
        let titles = [""]
            .into_iter()
            .chain(labels)
            .chain(["NUMA", "DEVICE"])
            .map(|title| (title.to_owned(), Fit::Whole))
            .collect_vec();
        out.grid(&titles, devices.len(), |row, column| {
            match column.checked_sub(1).map(|index| {
                distances[row]
                    .get(index)
                    .ok_or(index - devices.len().min(index))
            }) {
                None => devices[row].0.as_str().into(),
                Some(Ok(name)) => Cell::toned(
                    *name,
                    if matches!(*name, "PIX" | "PXB") {
                        Tone::Good
                    } else {
                        Tone::Plain
                    },
                ),
                Some(Err(0)) => Cell::maybe(model.tree.numa_node(devices[row].1)),
                Some(Err(_)) => model
                    .tree
                    .describe(devices[row].1)
                    .split_once(' ')
                    .map_or("", |(_, rest)| rest)
                    .into(),
            }
        })?;
        writeln!(
            out,
            "\nPIX one PCIe switch; PXB several; PHB a host bridge; NODE host bridges of one NUMA node; SYS across nodes."
        )?;
        writeln!(out, "NVLink does not show in the PCI tree.")?;
    } else if table.count() > 0 {
        out.table(&table, &table.rows())?;
        if table.paths.iter().any(|path| path.narrowest.is_some()) {
            writeln!(
                out,
                "\n{} marks the narrowest hop.",
                out.paint(NARROWEST, Tone::Plain)
            )?;
        }
        paths::nccl_ib_hca(model).map_or(Ok(()), |list| {
            writeln!(out, "{}", paths::export_line(&list))
        })?;
        if !paths::own_ports(model)
            .map(|(_, port)| port.ethernet)
            .all_equal()
        {
            writeln!(
                out,
                "That list mixes InfiniBand and RoCE ports, which cannot reach each other. Keep one kind."
            )?;
        }
    }
    out.flush()?;
    if model.snapshot.pci.is_absent() {
        report_gap("PCI tree", &model.snapshot.pci.coverage, ASK_FOR_PCI);
    } else if table.count() == 0 {
        say!("note: no GPU is in the PCI tree");
    }
    Ok(report_shortfalls(&model.snapshot))
}

pub fn pci(context: &Context, out: &mut Output) -> Result<Exit> {
    let analysis = Analysis::of(
        context.collect(&[Part::PCI, Part::Host, Part::RDMA])?,
        &context.options,
    );
    let model = &analysis.model;
    if out.wants_json {
        out.json(
            BTreeMap::from([(
                "functions",
                Each(|| model.tree.ids().map(|id| json::function(model, id))),
            )]),
            &model.snapshot,
        )?;
    } else {
        let table = PciTable::new(analysis.clone(), |_| true, |_| true);
        out.table(&table, &table.rows())?;
    }
    out.flush()?;
    Ok(report_gap(
        "PCI tree",
        &model.snapshot.pci.coverage,
        ASK_FOR_PCI,
    ))
}

pub fn host(context: &Context, out: &mut Output) -> Result<Exit> {
    let analysis = Analysis::of(
        context.collect(&[Part::Host, Part::ALL_RDMA])?,
        &context.options,
    );
    let snapshot = &analysis.model.snapshot;
    if out.wants_json {
        out.json(json::host(snapshot), snapshot)?;
    } else {
        out.details("", &host::identity(&analysis.model))?;
        let table = DeviceTable::new(analysis.clone());
        if table.count() > 0 {
            writeln!(out)?;
            out.table(&table, &table.rows())?;
        }
    }
    out.flush()?;
    Ok(
        report_gap("host details", &snapshot.host.coverage, ASK_FOR_ALL).max(report_gap(
            "RDMA devices",
            &snapshot.rdma.coverage,
            ASK_FOR_ALL,
        )),
    )
}

pub fn topo(context: &Context, as_json: bool, out: &mut Output) -> Result<Exit> {
    let model = context.model(&[Part::PCI, Part::RDMA])?;
    check_virt_flags(&model)?;
    let topo = Topo::new(&model);
    if as_json {
        rdma_topo::write_json(
            &topo
                .complexes
                .iter()
                .map(|complex| topo.json(complex))
                .collect_vec(),
            out,
        )?;
    } else {
        topo.complexes
            .iter()
            .flat_map(|complex| topo.text(complex))
            .try_for_each(|line| writeln!(out, "{line}"))?;
    }
    out.flush()?;
    for crate::model::layout::Misfit {
        function: id,
        why: cause,
    } in &model.layout.misfits
    {
        say!(
            "warning: {} does not fit the {} layout: {cause}",
            model.tree.describe(*id),
            model.layout.name()
        );
    }
    if topo.complexes.is_empty() && model.snapshot.pci.coverage.has_data() {
        say!("note: no GPU could be paired with a NIC");
    }
    Ok(report_gap(
        "PCI tree",
        &model.snapshot.pci.coverage,
        ASK_FOR_PCI,
    ))
}
