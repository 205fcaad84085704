//! Files in and out. What a file is comes from its content, never from its name.

mod archive;
mod cursor;
pub mod dot;
pub mod dump;
mod iblinkinfo;
pub mod ibnetdiscover;
mod ibstat;
mod listing;
mod lspci;
pub mod name_map;
mod pasted;
pub mod port_list;
pub mod profile;
pub mod rdma_topo;
mod sweep_errors;

use crate::data::Gap;
use crate::data::advice::ASK_FOR_PCI;
use crate::snapshot::Snapshot;
use itertools::Itertools;
use std::borrow::Cow;
use std::io::{self, BufReader, ErrorKind, Read};

/// The most text or JSON, once decompressed. A dump of the largest possible subnet is under 150 MiB.
pub const TEXT_LIMIT: u64 = 512 << 20;

/// The most objects in a JSON file. A dump of the largest possible subnet has about a million.
const MOST_OBJECTS: usize = 1 << 22;
/// The most devices or nodes that one tool's output may list.
const MOST_RECORDS: usize = crate::data::limits::MOST_NODES;
/// Four times what `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is incomplete: it was truncated. Ask for it again")]
    Truncated,
    #[error(
        "not an rdmascope dump, nor the output of lspci, ibnetdiscover, iblinkinfo or rdma_topo, nor a sosreport or a tar of /sys"
    )]
    Foreign,
    #[error(
        "this archive is neither a sosreport nor a tar of /sys. Unpack it, and open the files in it"
    )]
    OtherArchive,
    #[error("a dump of format version {0}, from a newer rdmascope; this one reads up to {known}. Upgrade to open it", known = dump::VERSION)]
    Newer(u64),
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("{0} is over the limit of {1} MiB")]
    TooLarge(&'static str, u64),
    #[error("it holds more than the limit of {1} {0}")]
    TooMany(&'static str, usize),
    #[error(
        "these ACS lines have no addresses, so no one can tell which matter. Ask for the whole output of: {ASK_FOR_PCI}"
    )]
    AcsLinesOnly,
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Truncated,
            ErrorKind::InvalidData | ErrorKind::InvalidInput => Self::Damaged(error.to_string()),
            _ => Self::Io(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    line: usize,
    cause: String,
}

impl LineError {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self {
            line,
            cause: cause.into(),
        }
    }
}

type Stream<'a> = Box<dyn Read + 'a>;

fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(stream))))
}

/// The content's first bytes, and all of it.
fn decompress<'a>(input: impl Read + 'a) -> io::Result<(Vec<u8>, Stream<'a>)> {
    let (head, stream) = peek(Box::new(input))?;
    let stream = BufReader::with_capacity(1 << 16, stream);
    peek(match head[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(stream))
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new_mem_limit(
            stream,
            true,
            XZ_MEMORY_KIB,
        )),
        _ => Box::new(stream),
    })
}

fn read_limited(stream: impl Read, limit: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        Err(ReadError::TooLarge("its content", limit >> 20))
    } else {
        Ok(bytes)
    }
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Reads text that may be compressed, or in UTF-16.
pub fn read_text(input: impl Read) -> Result<String, ReadError> {
    let (_, stream) = decompress(input)?;
    let bytes = read_limited(stream, TEXT_LIMIT)?;
    Ok(with_plain_punctuation(&without_terminal_codes(&decode(&bytes))).into_owned())
}

pub fn read(input: impl Read) -> Result<Snapshot, ReadError> {
    let (head, stream) = decompress(input)?;
    if head.get(257..262) == Some(b"ustar") {
        return archive::read(stream);
    } else if head.starts_with(b"PK\x03\x04") {
        return Err(ReadError::OtherArchive);
    }
    parse(&decode(&read_limited(stream, TEXT_LIMIT)?))
}

pub fn parse(text: &str) -> Result<Snapshot, ReadError> {
    let text = &*without_terminal_codes(text);
    if text.trim().is_empty() {
        return Err(ReadError::Empty);
    }
    let from_json = match json_in(text) {
        Some(json) if memchr::memchr_iter(b'{', json.as_bytes()).count() > MOST_OBJECTS => {
            Err(ReadError::TooMany("JSON objects", MOST_OBJECTS))
        }
        Some(json) if json.starts_with('{') => dump::read(json),
        Some(json) => rdma_topo::read(json),
        None => Err(ReadError::Foreign),
    };
    if !matches!(from_json, Err(ReadError::Foreign)) {
        return from_json;
    }
    let text = &*with_plain_punctuation(text);
    let mut snapshot = read_listings(text)?;
    if let Some(bare) = Some(text)
        .filter(|_| snapshot.imported.is_empty())
        .and_then(without_host_label)
    {
        snapshot = read_listings(&bare)?;
    }
    match snapshot.imported.is_empty() {
        true if text.contains("ACSCtl") => Err(ReadError::AcsLinesOnly),
        true => Err(ReadError::Foreign),
        false => Ok(snapshot),
    }
}

/// A ticket may hold the output of several tools.
fn read_listings(text: &str) -> Result<Snapshot, ReadError> {
    let mut fabric = None;
    for read in [ibnetdiscover::read, port_list::read, iblinkinfo::read] {
        fabric = read(text)?;
        if fabric.is_some() {
            break;
        }
    }
    let mut snapshot = Snapshot::default();
    for part in [lspci::read(text)?, fabric, ibstat::read(text)?]
        .into_iter()
        .flatten()
    {
        snapshot.update(part);
    }
    Ok(snapshot)
}

/// A reader calls this as it goes, so that it stops before its records fill memory.
fn check_record_count(count: usize) -> Result<(), ReadError> {
    if count > MOST_RECORDS {
        Err(ReadError::TooMany("devices or nodes", MOST_RECORDS))
    } else {
        Ok(())
    }
}

/// Drops the `host:` that pdsh and clush put before each line, if one host's is on nearly all of them.
fn without_host_label(text: &str) -> Option<String> {
    let count = lines(text).count();
    let label = lines(text).nth(count / 2)?.1.split_inclusive(':').next()?;
    let labelled = lines(text)
        .filter(|(_, line)| line.starts_with(label))
        .count();
    (count - labelled <= 5).then(|| {
        lines(text)
            .map(|(_, line)| line.strip_prefix(label).unwrap_or(line))
            .join("\n")
            + "\n"
    })
}

/// Drops a terminal log's colours and modes. Line by line, since a code that never ends would swallow the rest.
fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for line in text.split_terminator('\n') {
        plain.extend(anstream::adapter::strip_str(line));
        plain.push('\n');
    }
    if !text.ends_with('\n') {
        plain.pop();
    }
    plain.into()
}

/// Web pages and mail programs put no-break spaces and curled quotes where the terminal had plain ones.
fn with_plain_punctuation(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.replace('\u{a0}', " ")
            .replace(['\u{2018}', '\u{2019}'], "'")
            .into()
    }
}

/// Where a JSON document starts, past any banner or prompt.
fn json_in(text: &str) -> Option<&str> {
    let starts = [0]
        .into_iter()
        .chain(text.match_indices('\n').map(|(at, _)| at + 1))
        .take(500);
    starts
        .map(|start| text[start..].trim_start_matches([' ', '\t', '\r']))
        .find(|rest| {
            let opens = |outer: char, inner: char| {
                rest.strip_prefix(outer)
                    .map(str::trim_start)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(inner))
            };
            opens('{', '"') || opens('[', '{')
        })
}

/// Reads one JSON value, and ignores what follows it.
fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, ReadError> {
    T::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        match error.is_eof() || error.line() > json.trim_end().lines().count() {
            true => ReadError::Truncated,
            false => ReadError::Damaged(error.to_string()),
        }
    })
}

/// Numbered lines, without indentation or a mail's quote marks.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let tidy =
        |line| str::trim_end(line).trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    (1..).zip(text.split_terminator(line_end).map(tidy))
}

/// What was wrong with a text file.
#[derive(Default)]
struct Flaws {
    unreadable: Vec<usize>,
    others: Vec<String>,
}

impl Flaws {
    fn into_gap(mut self, ask_for: &str) -> Option<Gap> {
        self.unreadable.sort_unstable();
        self.unreadable.dedup();
        let shown = self.unreadable.iter().take(10).join(", ");
        self.others.extend(match self.unreadable.len() {
            0 => None,
            1 => Some(format!("line {shown} looks like data but cannot be read")),
            2..=10 => Some(format!("lines {shown} look like data but cannot be read")),
            count => Some(format!(
                "{count} lines look like data but cannot be read, first {shown}"
            )),
        });
        let remedy = format!("Ask the sender to attach the whole output of: {ask_for}");
        (!self.others.is_empty()).then(|| Gap::new(self.others.join("; "), remedy))
    }
}
