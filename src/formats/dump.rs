//! rdmascope's own format: one JSON document. docs/formats.md describes it.

use super::ReadError;
use super::json::from_json;
use crate::snapshot::Snapshot;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};

const FORMAT: &str = "rdmascope";
pub(super) const VERSION: u64 = 1;

/// A dump that is cut off before this many bytes may not have named its format yet.
const FORMAT_FIELD_END: usize = 24;
const BUFFER_SIZE: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Dump<S> {
    format: String,
    version: u64,
    #[serde(default)]
    written_by: String,
    snapshot: S,
}

/// What every version of the format has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

/// Writes the snapshot as one line of JSON.
pub fn write(snapshot: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    let dump = Dump {
        format: FORMAT.into(),
        version: VERSION,
        written_by: env!("CARGO_PKG_VERSION").into(),
        snapshot,
    };
    let mut buffered = io::BufWriter::with_capacity(BUFFER_SIZE, out);
    serde_json::to_writer(&mut buffered, &dump)?;
    buffered.write_all(b"\n")?;
    buffered.flush()
}

pub(super) fn read(json: &str) -> Result<Snapshot, ReadError> {
    let dump: Dump<Snapshot> = from_json(json).map_err(|error| explain_failure(json, error))?;
    check_header(&dump.format, dump.version)?;
    checked(dump.snapshot)
}

fn check_header(format: &str, version: u64) -> Result<(), ReadError> {
    if format != FORMAT {
        return Err(ReadError::Foreign);
    }
    match version {
        0 => Err(ReadError::Damaged("there is no format version 0".into())),
        1..=VERSION => Ok(()),
        _ => Err(ReadError::Newer(version)),
    }
}

/// JSON that is no valid dump may be another program's, newer, or cut off. Only otherwise does the
/// parser's own error stand.
fn explain_failure(json: &str, error: ReadError) -> ReadError {
    match from_json::<Header>(json) {
        Ok(header) => match check_header(&header.format, header.version) {
            Ok(()) => error,
            Err(wrong_header) => wrong_header,
        },
        Err(ReadError::Truncated) if json.len() < FORMAT_FIELD_END || json.contains(FORMAT) => {
            ReadError::Truncated
        }
        Err(_) if json.contains(&format!("\"{FORMAT}\"")) => error,
        Err(_) => ReadError::Foreign,
    }
}

/// Lets a snapshot from outside through only if its references hold.
pub(crate) fn checked(snapshot: Snapshot) -> Result<Snapshot, ReadError> {
    if !snapshot.fabric.is_consistent() {
        return Err(ReadError::Damaged("a cable in it has only one end".into()));
    }
    Ok(snapshot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_explains_a_failure_before_the_body_does() {
        let error = |json| read(json).unwrap_err();
        let newer = r#"{"format":"rdmascope","version":9}"#;
        assert!(matches!(error(newer), ReadError::Newer(9)));
        let bodiless = r#"{"format":"rdmascope","version":1}"#;
        assert!(matches!(error(bodiless), ReadError::Damaged(_)));
        let foreign = r#"{"format":"other","version":9}"#;
        assert!(matches!(error(foreign), ReadError::Foreign));
        assert!(matches!(error(r#"{"format":"rdma"#), ReadError::Truncated));
    }
}
