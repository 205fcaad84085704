//! `dump`.

use super::Exit;
use super::args::{DumpArgs, DumpFormat};
use super::context::{Context, report_shortfalls};
use super::output::{Output, say};
use crate::backend::{IfExists, save};
use crate::data::counted;
use crate::formats::{dump, rdma_topo};
use crate::snapshot::{Part, SectionId, Snapshot};
use anyhow::{Context as _, Result, bail};
use std::io::{self, Write};

pub(super) fn run(context: &Context, args: &DumpArgs, out: &mut Output) -> Result<Exit> {
    let snapshot = collect(context, args.format)?;
    match &args.output {
        Some(path) if path.as_os_str() != "-" => {
            save(path, IfExists::Replace, |file| {
                write(&snapshot, args.format, file)
            })
            .with_context(|| format!("cannot write {}", path.display()))?;
        }
        _ => {
            write(&snapshot, args.format, out)?;
            out.flush()?;
        }
    }
    report_shortfalls(&snapshot);
    warn_of_unreached_ports(&snapshot);
    Ok(Exit::Done)
}

/// All that the format can hold.
fn collect(context: &Context, format: DumpFormat) -> Result<Snapshot> {
    let mut parts = Part::all_thorough(context.shared.hops_or(None));
    if format == DumpFormat::Rdmascope {
        return context.collect(&parts);
    }
    parts.retain(|part| part.section() == SectionId::Pci);
    let snapshot = context.collect(&parts)?;
    if !snapshot.pci.coverage.has_data() {
        bail!("rdma_topo's format holds the PCI tree alone, and this source has none");
    }
    Ok(snapshot)
}

fn write(snapshot: &Snapshot, format: DumpFormat, out: &mut dyn Write) -> io::Result<()> {
    match format {
        DumpFormat::Rdmascope => dump::write(snapshot, out),
        DumpFormat::RdmaTopo => rdma_topo::write(&snapshot.pci, out),
    }
}

fn warn_of_unreached_ports(snapshot: &Snapshot) {
    let unreached = snapshot.fabric.unreached().count();
    if unreached > 0 {
        let ports = counted(unreached, "port");
        say!("warning: subnet: no neighbour was reached on {ports}; the dump says which");
    }
}
