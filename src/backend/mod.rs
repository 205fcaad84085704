//! Where snapshots come from, and the threads that keep the explorer's up to date.

mod collection;
pub mod files;
mod keys;
mod local_ports;
mod node;
pub mod policy;
mod sampler;
mod save;
mod ssh;
mod subnets;
mod sudo;
mod sweep_options;
mod umad;
pub mod worker;

use crate::snapshot::{Part, Snapshot};
pub use collection::Collection;
pub use node::Node;
pub use sampler::Pending;
pub use save::{Destination, IfExists, save};
pub use ssh::{Remote, Ssh, serve};
pub use sweep_options::{SweepChoices, SweepOptions, TIMEOUTS, WINDOWS};

use crate::change::Machine;
use crate::data::fabric::PortRef;
use crate::mad::Progress;
use crate::mad::route::Trace;
use anyhow::Result;
use std::path::PathBuf;

/// What is being looked at.
pub enum Source {
    Node(Box<Node>),
    Remote(Remote),
    Files(Vec<PathBuf>),
}

impl Source {
    /// LIVE, DEMO, FILE, or the remote host.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Node(node) => node.label.into(),
            Self::Remote(remote) => format!("SSH {}", remote.host()),
            Self::Files(_) => "FILE".into(),
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        !matches!(self, Self::Files(_))
    }

    /// A snapshot that holds `part` alone. Files are always read whole.
    pub(crate) fn fetch(&self, part: Part, progress: &Progress) -> Result<Snapshot> {
        match self {
            Self::Node(node) => node.fetch(part, progress),
            Self::Remote(remote) => remote.fetch(part, progress),
            Self::Files(paths) => files::open_all(paths),
        }
    }

    /// Follows the forwarding tables over the last sweep. None where they cannot be read.
    pub fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        match self {
            Self::Node(node) => node.trace(from, to),
            Self::Remote(remote) => remote.trace(from, to),
            Self::Files(_) => Ok(None),
        }
    }

    /// From now on, only these ports' counters are wanted. Another source may still give all.
    pub(crate) fn count_only(&self, ports: Vec<PortRef>) {
        if let Self::Node(node) = self {
            node.count_only(ports);
        }
    }

    /// The machine to read the journal and boot files from, even where changes are off.
    pub(crate) fn local_machine(&self) -> Option<&dyn Machine> {
        match self {
            Self::Node(node) => Some(node.machine()),
            Self::Remote(_) | Self::Files(_) => None,
        }
    }

    /// The machine to change, or why there is none.
    pub(crate) fn machine(&self) -> Result<&dyn Machine, &'static str> {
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
