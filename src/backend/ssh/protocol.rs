//! What `--ssh` and `serve` say to each other: one JSON object a line. No message changes anything.

use crate::backend::SweepOptions;
use crate::data::fabric::PortRef;
use crate::data::{Guid, Text};
use crate::mad::route::Trace;
use crate::snapshot::{Part, Snapshot};
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, Read, Write};

pub const VERSION: u32 = 1;
/// The most bytes in a greeting or a request.
pub const SHORT_LINE: u64 = 1 << 20;

/// The first message each way. Every version must keep `protocol` as it is.
#[derive(Default, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<SweepOptions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Text>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    pub version: Text,
    pub host_name: Option<Text>,
    pub cpu_family: Option<u32>,
    pub cpu_model: Option<u32>,
    pub cpu_implementer: Option<u32>,
    pub cpu_part: Option<u32>,
    pub system_guid: Option<Guid>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Fetch(Part),
    Trace(PortRef, PortRef),
    /// Stops the request with this id.
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub id: u64,
    pub ask: Ask,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// More follows.
    Progress(usize),
    Snapshot(Box<Snapshot>),
    Trace(Option<Trace>),
    Error(Text),
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub id: u64,
    pub answer: Answer,
}

pub fn send(out: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line).and_then(|()| out.flush())
}

/// None at the end of the stream, which is also how a line past the limit looks.
pub fn receive(input: &mut impl BufRead, limit: u64) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    input.take(limit).read_until(b'\n', &mut line).ok()?;
    line.ends_with(b"\n").then_some(line)
}
