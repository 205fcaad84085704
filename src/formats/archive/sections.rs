//! Makes one snapshot of an archive's files and of what its commands printed.

use crate::data::Coverage;
use crate::files::{Files, Memory};
use crate::formats::ReadError;
use crate::snapshot::rdma::lacks_core;
use crate::snapshot::{Collector, Part, SectionId, Snapshot};
use std::sync::Arc;

/// A sosreport runs iblinkinfo once for each port.
pub(super) fn absorb(all: &mut Snapshot, mut part: Snapshot) {
    if all.fabric.coverage.has_data() && part.fabric.coverage.has_data() {
        all.fabric.merge(std::mem::take(&mut part.fabric));
    }
    part.imported
        .retain(|format| !all.imported.contains(format));
    all.update(part);
}

/// Reads the files as a live node's are read. What they do not hold is absent, and no fault of the
/// node's.
fn read_sections(files: Memory) -> Snapshot {
    // With the other classes there, that of RDMA devices was not merely left out.
    let has_classes = files.list("/sys/class/net").is_ok();
    let collector = Collector::new(Arc::new(files), || 0);
    let mut snapshot = Snapshot::default();
    for part in Part::all_thorough(None) {
        if let Ok(mut reading) = collector.read(part, None)
            && (reading.has_data() || (has_classes && lacks_core(&reading.rdma)))
        {
            reading.set_time(part.section(), None);
            snapshot.update(reading);
        }
    }
    // People leave out /proc/cpuinfo.
    if snapshot.host.coverage.has_data() {
        snapshot.host.coverage = Coverage::Complete;
    }
    snapshot
}

/// The files come before the commands' output, unless they show less.
pub(super) fn combine(files: Memory, from_commands: Snapshot) -> Result<Snapshot, ReadError> {
    let mut from_files = read_sections(files);
    let lspci_shows_more =
        from_files.pci.coverage.shortfall().is_some() && !from_commands.pci.is_absent();
    if from_files.pci.functions.is_empty() || lspci_shows_more {
        from_files.remove(SectionId::Pci);
    }
    let lacks_ports = from_files.rdma.iter().all(|device| device.ports.is_empty());
    if lacks_ports && !from_commands.rdma.is_absent() {
        from_files.remove(SectionId::Rdma);
    }
    from_files.imported.push("an archive".into());
    let mut snapshot = from_commands;
    snapshot.update(from_files);
    if !snapshot.has_data() {
        return Err(ReadError::OtherArchive);
    }
    Ok(snapshot)
}
