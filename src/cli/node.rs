//! The commands that show the node: the overview, `paths`, `pci`, `host` and `topo`.

use super::Exit;
use super::context::{Context, check_virt_flags, report_gap, report_shortfalls};
use super::output::{Output, say};
use crate::data::advice::{ASK_FOR_ALL, ASK_FOR_PCI};
use crate::formats::rdma_topo;
use crate::model::Model;
use crate::report::host::{self, DeviceTable};
use crate::report::paths::{self, MatrixTable, NARROWEST, PathTable};
use crate::report::pci::PciTable;
use crate::report::topo::Topo;
use crate::report::{Analysis, Table, Tone, findings, json, mark};
use crate::snapshot::{Part, Snapshot};
use anyhow::Result;
use std::io::{self, Write};
use std::sync::Arc;

const MATRIX_LEGEND: &str = "\
    PIX one PCIe switch; PXB several; PHB a host bridge; NODE host bridges of one NUMA node; \
    SYS across nodes.\n\
    NVLink does not show in the PCI tree.";

pub fn overview(context: &Context, out: &mut Output) -> Result<Exit> {
    let parts = [
        Part::PCI,
        Part::Host,
        Part::RDMA,
        Part::Congestion,
        Part::Activity,
        context.sweep(None),
    ];
    let policy = Arc::new(context.policy()?);
    let window = context.collect(&parts)?.into();
    let analysis = Arc::new(Analysis::new(window, &context.options, &policy, None));
    let snapshot = &analysis.model.snapshot;
    if out.wants_json {
        out.json(json::findings(&analysis.verdict), snapshot)?;
    } else {
        let summary = findings::summary(&analysis.verdict);
        let summary = out.paint(&summary.text, summary.tone);
        writeln!(out, "{}  {summary}\n", context.source.label())?;
        out.details("", &host::overview(&analysis.model))?;
        print_after_blank_line(&PathTable::new(analysis.clone()), out)?;
        writeln!(out)?;
        print_problems(&analysis, out)?;
    }
    if snapshot.has_shortfall() || snapshot.fabric.unreached().next().is_some() {
        return Ok(Exit::Incomplete);
    }
    Ok(Exit::Done)
}

/// A line for each problem, and for each section that was not read.
fn print_problems(analysis: &Analysis, out: &mut Output) -> io::Result<()> {
    for finding in analysis.verdict.all() {
        if finding.status.is_problem() {
            let mark = out.paint(mark(finding.status), finding.status.into());
            writeln!(out, "{mark} {}", finding.message)?;
        }
    }
    for section in analysis.model.snapshot.sections() {
        if let Some(gap) = section.coverage.gap() {
            let line = format!("Not read: {}: {gap}", section.name);
            writeln!(out, "{}", out.paint(&line, Tone::Dim))?;
        }
    }
    writeln!(out, "For causes and fixes, run: rdmascope check")
}

pub fn paths(context: &Context, as_matrix: bool, out: &mut Output) -> Result<Exit> {
    let mut parts = vec![Part::PCI, Part::Host, Part::RDMA];
    if !as_matrix {
        parts.push(context.sweep(Some(1)));
    }
    let analysis = analyse(context, &parts)?;
    let model = &analysis.model;
    let table = PathTable::new(analysis.clone());
    let matrix = as_matrix.then(|| MatrixTable::new(analysis.clone()));
    if out.wants_json {
        out.json(json::paths(model, &table, matrix.as_ref()), &model.snapshot)?;
    } else if let Some(matrix) = matrix {
        out.table(&matrix, &matrix.rows())?;
        writeln!(out, "\n{MATRIX_LEGEND}")?;
    } else {
        print_paths(model, &table, out)?;
    }
    out.flush()?;
    if model.snapshot.pci.is_absent() {
        report_pci_gap(&model.snapshot);
    } else if table.count() == 0 {
        say!("note: no GPU is in the PCI tree");
    }
    Ok(report_shortfalls(&model.snapshot))
}

fn print_paths(model: &Model, table: &PathTable, out: &mut Output) -> io::Result<()> {
    out.table(table, &table.rows())?;
    if table.marks_narrowest() {
        let mark = out.paint(NARROWEST, Tone::Plain);
        writeln!(out, "\n{mark} marks the narrowest hop.")?;
    }
    if let Some(line) = paths::nccl_export_line(model) {
        writeln!(out, "{line}")?;
    }
    if let Some(note) = paths::nccl_omissions(model) {
        writeln!(out, "{note}")?;
    }
    Ok(())
}

pub fn pci(context: &Context, out: &mut Output) -> Result<Exit> {
    let analysis = analyse(context, &[Part::PCI, Part::Host, Part::RDMA])?;
    let model = &analysis.model;
    if out.wants_json {
        out.json(json::functions(&model.tree), &model.snapshot)?;
    } else {
        let table = PciTable::unfolded(analysis.clone());
        out.table(&table, &table.rows())?;
    }
    out.flush()?;
    Ok(report_pci_gap(&model.snapshot))
}

pub fn host(context: &Context, out: &mut Output) -> Result<Exit> {
    let analysis = analyse(context, &[Part::Host, Part::ALL_RDMA])?;
    let snapshot = &analysis.model.snapshot;
    if out.wants_json {
        out.json(json::host(snapshot), snapshot)?;
    } else {
        out.details("", &host::identity(&analysis.model))?;
        print_after_blank_line(&DeviceTable::new(analysis.clone()), out)?;
    }
    out.flush()?;
    let host_exit = report_gap("host details", &snapshot.host.coverage, ASK_FOR_ALL);
    let devices_exit = report_gap("RDMA devices", &snapshot.rdma.coverage, ASK_FOR_ALL);
    Ok(host_exit.max(devices_exit))
}

pub fn topo(context: &Context, as_json: bool, out: &mut Output) -> Result<Exit> {
    let model = context.model(&[Part::PCI, Part::RDMA])?;
    check_virt_flags(&model)?;
    let topo = Topo::new(&model);
    if as_json {
        rdma_topo::write_json(&topo.json(), out)?;
    } else {
        for line in topo.text() {
            writeln!(out, "{line}")?;
        }
    }
    out.flush()?;
    for misfit in &model.layout.misfits {
        say!(
            "warning: {} does not fit the {} layout: {}",
            model.tree.describe(misfit.function),
            model.layout.name(),
            misfit.why
        );
    }
    if topo.is_empty() && model.snapshot.pci.coverage.has_data() {
        say!("note: no GPU could be paired with a NIC");
    }
    Ok(report_pci_gap(&model.snapshot))
}

fn analyse(context: &Context, parts: &[Part]) -> Result<Arc<Analysis>> {
    Ok(Analysis::of(context.collect(parts)?, &context.options))
}

/// An empty table gets no blank line either.
fn print_after_blank_line(table: &impl Table, out: &mut Output) -> io::Result<()> {
    if table.count() > 0 {
        writeln!(out)?;
    }
    out.table(table, &table.rows())
}

fn report_pci_gap(snapshot: &Snapshot) -> Exit {
    report_gap("PCI tree", &snapshot.pci.coverage, ASK_FOR_PCI)
}
