//! A sosreport, or a tar of /sys and /proc. It is read as a stream, and only what the collectors need is kept.

use super::{ReadError, TEXT_LIMIT, decode, read_limited};
use crate::data::{Coverage, Section};
use crate::files::{Entry, Files, Memory, last_name};
use crate::snapshot::Snapshot;
use crate::snapshot::{self, pci::Depth, vpd::VpdCache};
use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;
use tar::EntryType;

/// Once decompressed. Most of a sosreport is logs, which are skipped.
const ARCHIVE_LIMIT: u64 = 16 << 30;
const FILE_LIMIT: u64 = 1 << 20;
/// The most that may lie between two entries' contents. The tar library holds long names and pax headers in memory.
const HEADER_LIMIT: u64 = 1 << 20;
/// Linux's PATH_MAX.
const PATH_LIMIT: usize = 4096;

const WANTED: [&str; 15] = [
    "/sys/bus/pci/devices",
    "/sys/devices",
    "/sys/class/infiniband",
    "/sys/class/net",
    "/sys/module",
    "/sys/kernel/debug/mlx5",
    "/sys/kernel/iommu_groups",
    "/sys/kernel/mm/memory_peers",
    "/sys/kernel/security/lockdown",
    "/proc/cpuinfo",
    "/proc/cmdline",
    "/proc/modules",
    "/proc/mounts",
    "/proc/sys/kernel",
    "/proc/driver/nvidia/version",
];
const UNWANTED: [&str; 5] = [
    "/sys/devices/system/",
    "/queues/",
    "/msi_irqs/",
    "/sections/",
    "/pkeys/",
];
const COMMANDS: [&str; 4] = ["lspci", "iblinkinfo", "ibnetdiscover", "ibstat"];

/// The path on the node, whatever folder the archive wraps it in.
fn node_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    if let Some(start) = parts
        .iter()
        .take(5)
        .position(|part| matches!(*part, "sys" | "proc" | "sos_commands"))
    {
        return Some(format!("/{}", parts[start..].join("/")));
    }
    // Some people pack only the contents of /sys/class/infiniband.
    let is_attribute = |part: &&str| {
        matches!(
            *part,
            "ports" | "fw_ver" | "board_id" | "node_guid" | "sys_image_guid"
        )
    };
    let device = parts
        .iter()
        .take(5)
        .position(is_attribute)?
        .checked_sub(1)?;
    Some(format!(
        "/sys/class/infiniband/{}",
        parts[device..].join("/")
    ))
}

/// A reader that fails past a position, which its owner moves forward.
struct Fenced<'a, R> {
    inner: R,
    position: u64,
    fence: &'a Cell<u64>,
}

impl<R: Read> Read for Fenced<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position > self.fence.get() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let room = buffer.len().min(HEADER_LIMIT as usize);
        let count = self.inner.read(&mut buffer[..room])?;
        self.position += count as u64;
        Ok(count)
    }
}

fn explain(error: io::Error) -> ReadError {
    // The tar library tells a cut-off archive in its words alone.
    let text = error.to_string();
    if text.contains("EOF") || text.contains("entire block") {
        ReadError::Truncated
    } else if error.kind() == io::ErrorKind::FileTooLarge {
        ReadError::TooLarge("a name or header in the archive", HEADER_LIMIT >> 20)
    } else {
        error.into()
    }
}

pub fn read(stream: impl Read) -> Result<Snapshot, ReadError> {
    let fence = Cell::new(HEADER_LIMIT);
    let mut archive = tar::Archive::new(Fenced {
        inner: stream,
        position: 0,
        fence: &fence,
    });
    let mut extract = Extract::default();
    for entry in archive.entries()? {
        let entry = entry.map_err(explain)?;
        let end = entry.raw_file_position().saturating_add(entry.size());
        if end > ARCHIVE_LIMIT {
            return Err(ReadError::TooLarge("the archive", ARCHIVE_LIMIT >> 20));
        }
        // A sparse file's size counts its holes, which the archive does not hold.
        let is_sparse = entry.header().entry_type().is_gnu_sparse();
        let stored_end = if is_sparse {
            entry
                .raw_file_position()
                .saturating_add(entry.header().entry_size()?)
        } else {
            end
        };
        fence.set(stored_end.min(end) + HEADER_LIMIT);
        extract.take(entry)?;
        if extract.files.inserted_bytes() as u64 + extract.command_bytes > TEXT_LIMIT {
            return Err(ReadError::TooLarge(
                "what is kept of the archive",
                TEXT_LIMIT >> 20,
            ));
        }
    }
    // A whole archive ends with two empty blocks, of which the loop has read one.
    archive.into_inner().read_exact(&mut [0])?;
    combine(Arc::new(extract.files), extract.from_commands)
}

/// What the collectors will need, and what a sosreport's commands printed.
#[derive(Default)]
struct Extract {
    files: Memory,
    from_commands: Snapshot,
    command_bytes: u64,
}

impl Extract {
    fn take(&mut self, entry: tar::Entry<impl Read>) -> Result<(), ReadError> {
        let Some(path) = node_path(&path_text(&entry.path_bytes())?) else {
            return Ok(());
        };
        if is_command_output(&path) {
            let output = read_limited(entry, TEXT_LIMIT)?;
            self.command_bytes += output.len() as u64;
            // A command that failed leaves its error message in the file.
            if let Ok(part) = super::parse(&decode(&output)) {
                absorb(&mut self.from_commands, part);
            }
        } else if is_wanted(&path)
            && let Some(contents) = read_entry(entry, last_name(&path))?
        {
            self.files.insert(&path, contents);
        }
        Ok(())
    }
}

fn path_text(bytes: &[u8]) -> Result<String, ReadError> {
    if bytes.len() > PATH_LIMIT {
        return Err(ReadError::TooMany("bytes in a path", PATH_LIMIT));
    }
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

fn is_command_output(path: &str) -> bool {
    let name = last_name(path);
    path.starts_with("/sos_commands/")
        && COMMANDS.iter().any(|command| name.starts_with(command))
        && !name.contains("-t")
}

fn is_wanted(path: &str) -> bool {
    WANTED.iter().any(|wanted| path.starts_with(wanted))
        && !UNWANTED.iter().any(|unwanted| path.contains(unwanted))
}

/// None for a BAR.
fn read_entry(entry: tar::Entry<impl Read>, name: &str) -> Result<Option<Entry>, ReadError> {
    let target = entry
        .link_name_bytes()
        .map(|target| path_text(&target))
        .transpose()?;
    Ok(Some(match (entry.header().entry_type(), target) {
        (EntryType::Directory, _) => Entry::Folder,
        (EntryType::Symlink, Some(target)) => Entry::Link(target),
        (EntryType::Link, Some(target)) => Entry::Link(node_path(&target).unwrap_or(target)),
        _ if name.starts_with("resource") && name != "resource" => return Ok(None),
        _ => {
            let mut bytes = Vec::new();
            entry.take(FILE_LIMIT).read_to_end(&mut bytes)?;
            // tar pads each sysfs text file to the 4096 bytes that it claims to have.
            if !matches!(name, "config" | "vpd") {
                let padding = bytes.iter().rev().take_while(|byte| **byte == 0).count();
                bytes.truncate(bytes.len() - padding);
            }
            Entry::File(bytes.into())
        }
    }))
}

/// A sosreport runs iblinkinfo once for each port.
fn absorb(all: &mut Snapshot, mut part: Snapshot) {
    if all.fabric.coverage.has_data() && part.fabric.coverage.has_data() {
        Arc::make_mut(&mut all.fabric.data)
            .merge(Arc::unwrap_or_clone(std::mem::take(&mut part.fabric).data));
    }
    part.imported
        .retain(|format| !all.imported.contains(format));
    all.update(part);
}

/// What an archive does not hold is absent, and no fault of the node's.
fn if_held<T: Default>(section: Section<T>) -> Section<T> {
    if section.coverage.has_data() {
        Section {
            time: None,
            ..section
        }
    } else {
        Section::default()
    }
}

fn combine(files: Arc<dyn Files>, mut snapshot: Snapshot) -> Result<Snapshot, ReadError> {
    let mut pci = if_held(snapshot::pci::read(
        &*files,
        Depth::Whole,
        &Default::default(),
    ));
    VpdCache::default().attach(&files, &mut pci, Duration::from_secs(60));
    if pci.functions.is_empty() || (pci.coverage.shortfall().is_some() && !snapshot.pci.is_absent())
    {
        pci = Section::default();
    }
    let mut rdma = if_held(snapshot::rdma::read(&*files, &[], true));
    if rdma.iter().all(|device| device.ports.is_empty()) && !snapshot.rdma.is_absent() {
        rdma = Section::default();
    }
    let host = snapshot::host::read(&*files);
    snapshot.update(Snapshot {
        imported: vec!["an archive".into()],
        host: if_held(Section {
            coverage: if host.coverage.has_data() {
                Coverage::Complete
            } else {
                Coverage::Absent
            },
            ..host
        }),
        congestion: if_held(snapshot::congestion::read(&*files, &rdma)),
        activity: if_held(snapshot::activity::read(&*files, rdma.iter())),
        pci,
        rdma,
        ..Snapshot::default()
    });
    if snapshot
        .sections()
        .iter()
        .any(|(_, coverage, _)| coverage.has_data())
    {
        Ok(snapshot)
    } else {
        Err(ReadError::OtherArchive)
    }
}
