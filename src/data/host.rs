//! The host's identity and software.

use super::command_line::without_secrets;
use super::{Millis, Text, counted, is_default};
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// The node itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub name: Option<Text>,
    pub kernel: Option<Text>,
    #[serde(serialize_with = "serialize_without_secrets")]
    pub command_line: Option<Text>,
    pub cpu: Cpu,
    /// Whether the CPU says that it runs under a hypervisor.
    pub guest: bool,
    /// Then it sees only the RDMA devices that were passed in.
    #[serde(skip_serializing_if = "is_default")]
    pub container: bool,
    /// Loaded GPU and RDMA modules, with their versions where they have one.
    pub modules: Option<BTreeMap<Text, Text>>,
    /// The clients under `/sys/kernel/mm/memory_peers`.
    pub memory_peers: Vec<Text>,
    /// The first line of `/proc/driver/nvidia/version`.
    pub nvidia_driver: Option<Text>,
    pub lockdown: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interrupted_changes: Vec<InterruptedChange>,
}

/// A change of ours that the journal shows was begun and not finished, with what became of each of
/// its values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct InterruptedChange {
    pub time: Millis,
    /// Otherwise it set congestion parameters.
    pub is_acs: bool,
    pub written: Vec<Text>,
    pub unwritten: Vec<Text>,
    pub unread: Vec<Text>,
    /// How many changes undo would reach before this one.
    pub later_changes: usize,
}

impl InterruptedChange {
    /// A value that cannot be read may have gone either way.
    pub(crate) fn is_half_done(&self) -> bool {
        !self.unread.is_empty() || (!self.written.is_empty() && !self.unwritten.is_empty())
    }

    pub(crate) fn undo_command(&self) -> &'static str {
        if self.is_acs {
            "rdmascope setpci-acs --undo"
        } else {
            "rdmascope cc undo"
        }
    }
}

impl fmt::Display for InterruptedChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = if self.is_acs {
            "ACS"
        } else {
            "congestion parameters"
        };
        write!(f, "A change of {what} was interrupted")?;
        if !self.unread.is_empty() {
            return write!(f, ", and may be half done");
        }
        if self.is_half_done() {
            write!(f, ", and is half done")?;
        }
        let planned = self.written.len() + self.unwritten.len();
        write!(
            f,
            ": {} of {} written",
            self.written.len(),
            counted(planned, "value")
        )
    }
}

/// From `/proc/cpuinfo`: x86 gives the first five, and Arm the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cpu {
    pub vendor: Option<Text>,
    pub name: Option<Text>,
    pub family: Option<u32>,
    pub model: Option<u32>,
    pub stepping: Option<u32>,
    pub implementer: Option<u32>,
    pub part: Option<u32>,
    pub variant: Option<u32>,
    pub revision: Option<u32>,
    pub soc_id: Option<Text>,
}

/// The collector hides them too, but this line may come from an old dump.
fn serialize_without_secrets<S: Serializer>(
    line: &Option<Text>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    line.as_deref().map(without_secrets).serialize(serializer)
}

/// As in 6.12.23.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KernelVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl KernelVersion {
    pub(crate) const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }
}

impl Host {
    pub(crate) fn kernel_version(&self) -> Option<KernelVersion> {
        let mut parts = self.kernel.as_ref()?.split(|c: char| !c.is_ascii_digit());
        let mut next_number = || parts.next()?.parse().ok();
        Some(KernelVersion {
            major: next_number()?,
            minor: next_number()?,
            patch: next_number().unwrap_or(0),
        })
    }
}
