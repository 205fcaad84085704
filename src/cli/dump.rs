//! `dump`.

use super::Exit;
use super::args::{DumpArgs, DumpFormat};
use super::context::{Context, report_shortfalls};
use super::output::{Output, say};
use crate::backend::{Part, save};
use crate::data::counted;
use crate::formats::{dump, rdma_topo};
use crate::snapshot::SectionId;
use anyhow::{Context as _, Result, bail};
use std::io::Write;

pub fn run(context: &Context, args: &DumpArgs, out: &mut Output) -> Result<Exit> {
    let is_rdma_topo = args.format == DumpFormat::RdmaTopo;
    let mut parts = Part::all_thorough(context.shared.hops_or(None));
    if is_rdma_topo {
        parts.retain(|part| part.section() == SectionId::Pci);
    }
    let snapshot = context.collect(&parts)?;
    if is_rdma_topo && !snapshot.pci.coverage.has_data() {
        bail!("rdma_topo's format holds the PCI tree alone, and this source has none");
    }
    let write = |out: &mut dyn Write| {
        if is_rdma_topo {
            rdma_topo::write(&snapshot.pci, out)
        } else {
            dump::write(&snapshot, out)
        }
    };
    match args.output.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => {
            save(path, true, write).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => write(out).and_then(|()| out.flush())?,
    }
    report_shortfalls(&snapshot);
    if let unreached @ 1.. = snapshot.fabric.unreached().count() {
        say!(
            "warning: subnet: no neighbour was reached on {}; the dump says which",
            counted(unreached, "port")
        );
    }
    Ok(Exit::Done)
}
