//! Decides what a file is, and hands it to the readers for that.

use super::decompress::{TEXT_LIMIT, decompress, read_limited};
use super::text::{decode, with_plain_punctuation, without_host_label, without_terminal_codes};
use super::{
    ReadError, archive, dump, iblinkinfo, ibnetdiscover, ibstat, json, lspci, port_list, rdma_topo,
};
use crate::snapshot::Snapshot;
use itertools::Itertools;
use std::io::Read;

const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Reads a file of any format that holds a snapshot, compressed or not.
pub fn read(input: impl Read) -> Result<Snapshot, ReadError> {
    let content = decompress(input)?;
    if is_tar(&content.head) {
        log::debug!("the file is taken for a tar archive");
        return archive::read(content.stream);
    }
    if content.head.starts_with(ZIP_MAGIC) {
        log::debug!("the file is taken for a zip archive");
        return Err(ReadError::OtherArchive);
    }
    let bytes = read_limited(content.stream, TEXT_LIMIT)?;
    parse(&decode(&bytes))
}

fn is_tar(head: &[u8]) -> bool {
    head.get(TAR_MAGIC_OFFSET..)
        .is_some_and(|rest| rest.starts_with(TAR_MAGIC))
}

/// Reads a dump, or the output of other tools, from text.
pub fn parse(text: &str) -> Result<Snapshot, ReadError> {
    let text = without_terminal_codes(text);
    if text.trim().is_empty() {
        return Err(ReadError::Empty);
    }
    if let Some(document) = json::find_document(&text) {
        match read_json(document) {
            Err(ReadError::Foreign) => log::debug!("the JSON in the text is of no known format"),
            result => return result,
        }
    }
    read_plain_text(&with_plain_punctuation(&text))
}

fn read_json(document: &str) -> Result<Snapshot, ReadError> {
    json::check_object_count(document)?;
    if document.starts_with('{') {
        log::debug!("the text holds a JSON object, which is taken for an rdmascope dump");
        dump::read(document)
    } else {
        log::debug!("the text holds a JSON list, which is taken for an rdma_topo dump");
        rdma_topo::read(document)
    }
}

fn read_plain_text(text: &str) -> Result<Snapshot, ReadError> {
    if let Some(snapshot) = read_tool_outputs(text)? {
        return Ok(snapshot);
    }
    if let Some(bare) = without_host_label(text) {
        log::debug!("no tool's output is found, so the text is read again without a host label");
        if let Some(snapshot) = read_tool_outputs(&bare)? {
            return Ok(snapshot);
        }
    }
    if text.contains("ACSCtl") {
        return Err(ReadError::AcsLinesOnly);
    }
    Err(ReadError::Foreign)
}

/// A ticket may hold the output of several tools. None if the text holds that of none.
fn read_tool_outputs(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let fabric = read_fabric_listing(text)?;
    let parts = [lspci::read(text)?, fabric, ibstat::read(text)?];
    let mut snapshot = Snapshot::default();
    for part in parts.into_iter().flatten() {
        snapshot.update(part);
    }
    if snapshot.imported.is_empty() {
        return Ok(None);
    }
    let tools = snapshot.imported.iter().format(", ");
    log::debug!("the text is taken for the output of {tools}");
    Ok(Some(snapshot))
}

/// Only the first kind of listing that the text holds is read.
fn read_fabric_listing(text: &str) -> Result<Option<Snapshot>, ReadError> {
    for read in [ibnetdiscover::read, port_list::read, iblinkinfo::read] {
        if let Some(snapshot) = read(text)? {
            return Ok(Some(snapshot));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formats_in(text: &str) -> Vec<String> {
        let imported = parse(text).unwrap().imported;
        imported.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_ticket_gives_each_tool_that_it_holds() {
        let ticket = "{\"ticket\": 7}\nCA 'mlx5_0'\n00:00.0 Host bridge: Intel\n";
        assert_eq!(formats_in(ticket), ["lspci", "ibstat"]);
        assert_eq!(formats_in("gpu01: CA 'mlx5_0'\n"), ["ibstat"]);
    }

    #[test]
    fn a_refusal_says_what_the_file_is() {
        assert!(matches!(parse(" \x1b[m\n"), Err(ReadError::Empty)));
        assert!(matches!(parse("hello"), Err(ReadError::Foreign)));
        assert!(matches!(read(ZIP_MAGIC), Err(ReadError::OtherArchive)));
    }
}
