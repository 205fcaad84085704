//! The host's identity and software.

use super::Text;
use super::command_line::without_secrets;
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;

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
    /// Loaded GPU and RDMA modules, with their versions where they have one.
    pub modules: Option<BTreeMap<Text, Text>>,
    /// The clients under `/sys/kernel/mm/memory_peers`.
    pub memory_peers: Vec<Text>,
    /// The first line of `/proc/driver/nvidia/version`.
    pub nvidia_driver: Option<Text>,
    pub lockdown: Option<Text>,
}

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
fn serialize_without_secrets<S: Serializer>(line: &Option<Text>, serializer: S) -> Result<S::Ok, S::Error> {
    line.as_deref().map(without_secrets).serialize(serializer)
}

impl Host {
    pub fn kernel_version(&self) -> Option<(u32, u32, u32)> {
        let mut numbers = self.kernel.as_ref()?.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().ok());
        Some((numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }
}
