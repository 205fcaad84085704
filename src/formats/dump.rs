//! rdmascope's own format: one JSON document. docs/formats.md describes it.

use super::{ReadError, from_json};
use crate::snapshot::Snapshot;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};

const FORMAT: &str = "rdmascope";
pub const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Dump<S> {
    format: String,
    version: u64,
    #[serde(default)]
    written_by: String,
    snapshot: S,
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

pub fn write(snapshot: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    let dump = Dump {
        format: FORMAT.into(),
        version: VERSION,
        written_by: env!("CARGO_PKG_VERSION").into(),
        snapshot,
    };
    let mut buffered = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut buffered, &dump)?;
    buffered.write_all(b"\n")?;
    buffered.flush()
}

pub(super) fn read(json: &str) -> Result<Snapshot, ReadError> {
    let check = |format: &str, version| match version {
        _ if format != FORMAT => Err(ReadError::Foreign),
        1..=VERSION => Ok(()),
        0 => Err(ReadError::Damaged("there is no format version 0".into())),
        _ => Err(ReadError::Newer(version)),
    };
    match from_json::<Dump<Snapshot>>(json) {
        Ok(dump) => check(&dump.format, dump.version).and_then(|()| checked(dump.snapshot)),
        Err(error) => match from_json::<Header>(json) {
            Ok(header) => check(&header.format, header.version).and(Err(error)),
            Err(ReadError::Truncated) if json.len() < 24 || json.contains(FORMAT) => {
                Err(ReadError::Truncated)
            }
            Err(_) if json.contains(&format!("\"{FORMAT}\"")) => Err(error),
            Err(_) => Err(ReadError::Foreign),
        },
    }
}

/// Lets a snapshot from outside through only if its references hold.
pub fn checked(snapshot: Snapshot) -> Result<Snapshot, ReadError> {
    match snapshot.fabric.is_consistent() {
        true => Ok(snapshot),
        false => Err(ReadError::Damaged("a cable in it has only one end".into())),
    }
}
