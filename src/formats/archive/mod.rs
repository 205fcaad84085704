//! A sosreport, or a tar of /sys and /proc. It is read as a stream, and only what the collectors need is kept.

use super::{ReadError, TEXT_LIMIT, decode, read_limited};
use crate::data::Coverage;
use crate::files::{Entry, Memory, last_name};
use crate::snapshot::{Collector, Part, SectionId, Snapshot, declared_paths, is_declared, rdma};
use itertools::Itertools;
use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;
use tar::EntryType;

/// Once decompressed. Most of a sosreport is logs, which are skipped.
const ARCHIVE_LIMIT: u64 = 16 << 30;
/// `pci.ids` is the largest that is wanted, at under 2 MiB.
const FILE_LIMIT: u64 = 16 << 20;
/// How many folders an archive may wrap a node's files in.
const MOST_WRAPPERS: usize = 4;
const COMMAND_OUTPUTS: &str = "sos_commands";
/// The most that may lie between two entries' contents. The tar library holds long names and pax headers in memory.
const HEADER_LIMIT: u64 = 1 << 20;
/// Linux's PATH_MAX.
const PATH_LIMIT: usize = 4096;

const COMMANDS: [&str; 4] = ["lspci", "iblinkinfo", "ibnetdiscover", "ibstat"];

/// Whether a folder of that name can stand at a node's root.
fn is_top_folder(name: &str) -> bool {
    name == COMMAND_OUTPUTS || declared_paths().any(|path| path.split('/').nth(1) == Some(name))
}

fn is_rdma_attribute(name: &str) -> bool {
    matches!(
        name,
        "ports" | "fw_ver" | "board_id" | "node_guid" | "sys_image_guid"
    )
}

/// The path on the node, whatever folder the archive wraps it in.
fn node_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    let first_parts = &parts[..parts.len().min(MOST_WRAPPERS + 1)];
    let mut is_under_top_folder = false;
    // A wrapper can have a top folder's name too, as `usr` in `usr/src/node/sys`.
    for start in first_parts.iter().positions(|part| is_top_folder(part)) {
        let path = format!("/{}", parts[start..].join("/"));
        if is_declared(&path) || is_command_output(&path) {
            return Some(path);
        }
        is_under_top_folder |= matches!(parts[start], "sys" | "proc");
    }
    if is_under_top_folder {
        return None;
    }
    // Some people pack only the contents of /sys/class/infiniband.
    let attribute = first_parts
        .iter()
        .position(|part| is_rdma_attribute(part))?;
    let device = attribute.checked_sub(1)?;
    Some(format!("{}/{}", rdma::CLASS, parts[device..].join("/"))).filter(|path| is_declared(path))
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
    combine(extract.files, extract.from_commands)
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
        } else if let Some(contents) = read_entry(entry, last_name(&path))? {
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
        all.fabric.merge(std::mem::take(&mut part.fabric));
    }
    part.imported
        .retain(|format| !all.imported.contains(format));
    all.update(part);
}

/// Reads the files as a live node's are read. What they do not hold is absent, and no fault of the
/// node's.
fn read_sections(files: Memory) -> Snapshot {
    let collector = Collector::new(Arc::new(files), || 0);
    let mut snapshot = Snapshot::default();
    for part in Part::all_thorough(None) {
        if let Ok(mut reading) = collector.read(part, None)
            && reading.has_data()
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
fn combine(files: Memory, from_commands: Snapshot) -> Result<Snapshot, ReadError> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_path_is_kept_under_any_wrapper() {
        let kept = |path| node_path(path).unwrap_or_default();
        assert_eq!(
            kept("./sys/class/dmi/id/sys_vendor"),
            "/sys/class/dmi/id/sys_vendor"
        );
        assert_eq!(kept("usr/src/node/proc/cmdline"), "/proc/cmdline");
        assert_eq!(
            kept("node/usr/share/misc/pci.ids"),
            "/usr/share/misc/pci.ids"
        );
        assert_eq!(
            kept("infiniband/mlx5_0/fw_ver"),
            "/sys/class/infiniband/mlx5_0/fw_ver"
        );
        assert_eq!(kept("node/proc/1/environ"), "");
    }
}
