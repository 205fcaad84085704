//! Why a file is refused.

use super::dump;
use crate::data::advice::ASK_FOR_PCI;
use crate::data::limits::MOST_NODES;
use std::io::{self, ErrorKind};

/// The most devices or nodes that one tool's output may list.
const MOST_RECORDS: usize = MOST_NODES;

/// Why a file gave no snapshot.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is incomplete: it was truncated. Ask for it again")]
    Truncated,
    #[error(
        "not an rdmascope dump, nor the output of lspci, ibnetdiscover, iblinkinfo or rdma_topo, \
         nor a sosreport or a tar of /sys"
    )]
    Foreign,
    #[error(
        "this archive is neither a sosreport nor a tar of /sys. Unpack it, and open the files in it"
    )]
    OtherArchive,
    #[error(
        "a dump of format version {0}, from a newer rdmascope; this one reads up to {known}. \
         Upgrade to open it",
        known = dump::VERSION
    )]
    Newer(u64),
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("{what} is over the limit of {mebibytes} MiB")]
    TooLarge { what: &'static str, mebibytes: u64 },
    #[error("it holds more than the limit of {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error(
        "these ACS lines have no addresses, so no one can tell which matter. \
         Ask for the whole output of: {ASK_FOR_PCI}"
    )]
    AcsLinesOnly,
    #[error("{0}")]
    Io(io::Error),
}

impl ReadError {
    pub(super) fn too_large(what: &'static str, limit_in_bytes: u64) -> Self {
        Self::TooLarge {
            what,
            mebibytes: limit_in_bytes >> 20,
        }
    }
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

/// The line for which a profile or a name map is refused.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    pub(super) line: usize,
    cause: String,
}

impl LineError {
    pub(super) fn new(line: usize, cause: impl ToString) -> Self {
        Self {
            line,
            cause: cause.to_string(),
        }
    }
}

/// A reader calls this as it goes, so that it stops before its records fill memory.
pub(super) fn check_record_count(count: usize) -> Result<(), ReadError> {
    if count > MOST_RECORDS {
        return Err(ReadError::TooMany {
            what: "devices or nodes",
            limit: MOST_RECORDS,
        });
    }
    Ok(())
}
