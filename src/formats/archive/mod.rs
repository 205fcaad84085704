//! A sosreport, or a tar of /sys and /proc. It is read as a stream, and only what the sections
//! declare is kept.

mod paths;
mod sections;

use super::{ReadError, TEXT_LIMIT, decode, read_limited};
use crate::files::{Entry, Memory, last_name};
use crate::snapshot::Snapshot;
use paths::{is_command_output, node_path};
use std::cell::Cell;
use std::io::{self, Read};
use tar::EntryType;

/// Once decompressed. Most of a sosreport is logs, which are skipped.
const ARCHIVE_LIMIT: u64 = 16 << 30;
/// `pci.ids` is the largest that is wanted, at under 2 MiB.
const FILE_LIMIT: u64 = 16 << 20;
/// The most that may lie between two entries' contents. The tar library holds long names and pax
/// headers in memory.
const HEADER_LIMIT: u64 = 1 << 20;
/// Linux's PATH_MAX.
const PATH_LIMIT: usize = 4096;

pub(super) fn read(stream: impl Read) -> Result<Snapshot, ReadError> {
    let limit = Cell::new(HEADER_LIMIT);
    let mut archive = tar::Archive::new(Limited {
        inner: stream,
        position: 0,
        limit: &limit,
    });
    let mut extract = Extract::default();
    for entry in archive.entries()? {
        let entry = entry.map_err(explain)?;
        limit.set(stored_end(&entry)? + HEADER_LIMIT);
        extract.take(entry)?;
        if extract.files.inserted_bytes() as u64 + extract.command_bytes > TEXT_LIMIT {
            return Err(ReadError::too_large(
                "what is kept of the archive",
                TEXT_LIMIT,
            ));
        }
    }
    // A whole archive ends with two empty blocks, of which the loop has read one.
    archive.into_inner().read_exact(&mut [0])?;
    sections::combine(extract.files, extract.from_commands)
}

/// Where in the stream an entry's contents end.
fn stored_end(entry: &tar::Entry<impl Read>) -> Result<u64, ReadError> {
    let start = entry.raw_file_position();
    let mut size = entry.size();
    if start.saturating_add(size) > ARCHIVE_LIMIT {
        return Err(ReadError::too_large("the archive", ARCHIVE_LIMIT));
    }
    // A sparse file's size counts its holes, which the archive does not hold.
    if entry.header().entry_type().is_gnu_sparse() {
        size = size.min(entry.header().entry_size()?);
    }
    Ok(start + size)
}

/// A reader that fails past a position, which its owner moves forward.
struct Limited<'a, R> {
    inner: R,
    position: u64,
    limit: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position > self.limit.get() {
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
        ReadError::too_large("a name or header in the archive", HEADER_LIMIT)
    } else {
        error.into()
    }
}

/// What the sections will read, and what a sosreport's commands printed.
#[derive(Default)]
struct Extract {
    files: Memory,
    from_commands: Snapshot,
    command_bytes: u64,
}

impl Extract {
    fn take(&mut self, entry: tar::Entry<impl Read>) -> Result<(), ReadError> {
        let name = path_text(&entry.path_bytes())?;
        let Some(path) = node_path(&name).filter(|path| !is_bar(path)) else {
            log::debug!("skipped {name}: no section reads it");
            return Ok(());
        };
        log::debug!("took {name} for {path}");
        if !is_command_output(&path) {
            self.files.insert(&path, read_entry(entry, &path)?);
            return Ok(());
        }
        let output = read_limited(entry, TEXT_LIMIT)?;
        self.command_bytes += output.len() as u64;
        // A command that failed leaves its error message in the file.
        if let Ok(part) = super::parse(&decode(&output)) {
            sections::absorb(&mut self.from_commands, part);
        }
        Ok(())
    }
}

fn path_text(bytes: &[u8]) -> Result<String, ReadError> {
    if bytes.len() > PATH_LIMIT {
        return Err(ReadError::TooMany {
            what: "bytes in a path",
            limit: PATH_LIMIT,
        });
    }
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

/// As in `resource0`, which is a device's memory.
fn is_bar(path: &str) -> bool {
    last_name(path)
        .strip_prefix("resource")
        .is_some_and(|rest| !rest.is_empty())
}

fn read_entry(entry: tar::Entry<impl Read>, path: &str) -> Result<Entry, ReadError> {
    let target = entry
        .link_name_bytes()
        .map(|target| path_text(&target))
        .transpose()?;
    Ok(match (entry.header().entry_type(), target) {
        (EntryType::Directory, _) => Entry::Folder,
        (EntryType::Symlink, Some(target)) => Entry::Link(target),
        (EntryType::Link, Some(target)) => Entry::Link(node_path(&target).unwrap_or(target)),
        _ => Entry::File(read_contents(entry, path)?.into()),
    })
}

fn read_contents(entry: impl Read, path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    entry.take(FILE_LIMIT).read_to_end(&mut bytes)?;
    // tar pads each sysfs text file to the 4096 bytes that it claims to have.
    if !matches!(last_name(path), "config" | "vpd") {
        let padding = bytes.iter().rev().take_while(|byte| **byte == 0).count();
        bytes.truncate(bytes.len() - padding);
    }
    Ok(bytes)
}
