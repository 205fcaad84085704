//! Where snapshots come from, and the threads that keep the explorer's up to date.

pub mod files;
mod keys;
mod local_ports;
mod node;
mod protocol;
mod remote;
mod save;
mod serve;
mod ssh;
mod subnets;
mod sudo;
mod sweep_options;
mod umad;
pub mod worker;

pub use node::Node;
pub use remote::Remote;
pub use save::{Destination, save};
pub use serve::serve;
pub use ssh::Ssh;
pub use sweep_options::{SweepChoices, SweepOptions, TIMEOUTS, WINDOWS};

use crate::change::Machine;
use crate::data::fabric::PortRef;
use crate::mad::Progress;
use crate::mad::route::Trace;
use crate::snapshot::Snapshot;
use crate::snapshot::pci::Depth;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What can be collected on its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Host,
    /// Unless `afresh`, only what can change is read again.
    Pci {
        depth: Depth,
        wait_for_vpd: bool,
        afresh: bool,
    },
    /// Until `in_full` has been asked for once, VFs and SFs are only named: each attribute costs a firmware command.
    Rdma {
        in_full: bool,
    },
    Congestion,
    Activity,
    Fabric {
        hops: Option<u8>,
    },
    /// Of the ports that the last sweep found.
    Counters,
}

impl Part {
    pub const PCI: Self = Self::Pci {
        depth: Depth::Walk,
        wait_for_vpd: true,
        afresh: false,
    };
    pub const RDMA: Self = Self::Rdma { in_full: false };
    pub const ALL_RDMA: Self = Self::Rdma { in_full: true };

    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    /// What its progress counts, if it sends MADs.
    pub fn progress_noun(self) -> Option<&'static str> {
        match self {
            Self::Fabric { .. } => Some("node"),
            Self::Counters => Some("port"),
            _ => None,
        }
    }
}

pub enum Source {
    Node(Box<Node>),
    Remote(Remote),
    Files(Vec<PathBuf>),
}

impl Source {
    /// LIVE, DEMO, FILE, or the remote host.
    pub fn label(&self) -> String {
        match self {
            Self::Node(node) => node.label.into(),
            Self::Remote(remote) => format!("SSH {}", remote.host()),
            Self::Files(_) => "FILE".into(),
        }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Files(_))
    }

    /// A snapshot that holds `part` alone. Files are always read whole.
    pub fn fetch(&self, part: Part, progress: &Progress) -> Result<Snapshot> {
        match self {
            Self::Node(node) => node.fetch(part, progress),
            Self::Remote(remote) => remote.fetch(part, progress),
            Self::Files(paths) => files::open_all(paths),
        }
    }

    /// Fetches the parts side by side, but for the counters, which need the sweep.
    pub fn collect(&self, parts: &[Part], progress: &Progress) -> Result<Snapshot> {
        if !self.is_live() {
            return self
                .fetch(Part::Host, progress)
                .map(|whole| only(parts, whole));
        }
        let (last, first): (Vec<Part>, Vec<Part>) =
            parts.iter().partition(|part| **part == Part::Counters);
        let mut fetched = std::thread::scope(|scope| {
            let others: Vec<_> = first
                .iter()
                .skip(1)
                .map(|part| scope.spawn(|| self.fetch(*part, progress)))
                .collect();
            let own = first.first().map(|part| self.fetch(*part, progress));
            let others = others.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            own.into_iter().chain(others).collect::<Result<Vec<_>>>()
        })?;
        for part in last {
            fetched.push(self.fetch(part, progress)?);
        }
        let mut snapshot = Snapshot::default();
        fetched.into_iter().for_each(|part| snapshot.update(part));
        Ok(snapshot)
    }

    /// Follows the forwarding tables over the last sweep. None where they cannot be read.
    pub fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        match self {
            Self::Node(node) => node.trace(from, to),
            Self::Remote(remote) => remote.trace(from, to),
            Self::Files(_) => Ok(None),
        }
    }

    /// The machine to read the journal and boot files from, even where changes are off.
    pub fn local_machine(&self) -> Option<&dyn Machine> {
        match self {
            Self::Node(node) => Some(node.machine()),
            Self::Remote(_) | Self::Files(_) => None,
        }
    }

    /// The machine to change, or why there is none.
    pub fn machine(&self) -> Result<&dyn Machine, &'static str> {
        match self {
            Self::Node(node) if node.read_only => Err("--read-only turns changes off"),
            Self::Node(node) => Ok(node.machine()),
            Self::Remote(_) => Err("--ssh is read-only: run rdmascope on that host to change it"),
            Self::Files(_) => {
                Err("a file is a record of the past: run rdmascope on the node itself to change it")
            }
        }
    }
}

/// Drops the sections that were not asked for, so that a file gives what the live node would have.
fn only(parts: &[Part], mut whole: Snapshot) -> Snapshot {
    use std::mem::take;
    let mut kept = Snapshot {
        imported: take(&mut whole.imported),
        ..Snapshot::default()
    };
    for part in parts {
        match part {
            Part::Host => kept.host = take(&mut whole.host),
            Part::Pci { .. } => kept.pci = take(&mut whole.pci),
            Part::Rdma { .. } => kept.rdma = take(&mut whole.rdma),
            Part::Congestion => kept.congestion = take(&mut whole.congestion),
            Part::Activity => kept.activity = take(&mut whole.activity),
            Part::Fabric { .. } => kept.fabric = take(&mut whole.fabric),
            Part::Counters => kept.counters = take(&mut whole.counters),
        }
    }
    kept
}
