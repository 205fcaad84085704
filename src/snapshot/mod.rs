//! A snapshot, and every read from the host. A failed read becomes data, with its reason.

pub mod activity;
pub mod congestion;
pub mod host;
pub mod pci;
mod pci_ids;
pub mod rdma;
pub mod vpd;

use crate::data::{self, Coverage, Millis, Section, Text};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Four minutes of plot at one sample a second.
const ACTIVITY_SAMPLES: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The other tools' formats that this was read from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imported: Vec<Text>,
    pub host: Section<data::host::Host>,
    pub pci: Section<data::pci::Pci>,
    pub rdma: Section<Vec<data::rdma::RdmaDevice>>,
    pub congestion: Section<Vec<data::congestion::Folder>>,
    /// Samples of the local ports' counters, oldest first.
    pub activity: Section<Vec<Arc<data::counters::LocalSample>>>,
    pub fabric: Section<data::fabric::Fabric>,
    /// The last two samples of the subnet's counters, oldest first.
    pub counters: Section<Vec<Arc<data::counters::FabricSample>>>,
}

impl Snapshot {
    /// Takes in the sections that `newer` holds. Samples are appended; the rest is replaced.
    pub fn update(&mut self, newer: Snapshot) {
        self.imported.extend(newer.imported);
        self.host.replace(newer.host);
        self.pci.replace(newer.pci);
        self.rdma.replace(newer.rdma);
        self.congestion.replace(newer.congestion);
        self.fabric.replace(newer.fabric);
        self.activity.append(newer.activity, ACTIVITY_SAMPLES);
        self.counters.append(newer.counters, 2);
    }

    /// Takes in the sections of `other` for which this has no data.
    pub fn fill_from(&mut self, other: Snapshot) {
        self.imported.extend(other.imported);
        self.host.fill(other.host);
        self.pci.fill(other.pci);
        self.rdma.fill(other.rdma);
        self.congestion.fill(other.congestion);
        self.fabric.fill(other.fabric);
        self.activity.fill(other.activity);
        self.counters.fill(other.counters);
    }

    /// Each section's name, coverage and time.
    pub fn sections(&self) -> [(&'static str, &Coverage, Option<Millis>); 7] {
        [
            ("host", &self.host.coverage, self.host.time),
            ("PCI tree", &self.pci.coverage, self.pci.time),
            ("RDMA devices", &self.rdma.coverage, self.rdma.time),
            (
                "congestion parameters",
                &self.congestion.coverage,
                self.congestion.time,
            ),
            (
                "local counters",
                &self.activity.coverage,
                self.activity.time,
            ),
            ("subnet", &self.fabric.coverage, self.fabric.time),
            (
                "subnet counters",
                &self.counters.coverage,
                self.counters.time,
            ),
        ]
    }

    pub fn newest_time(&self) -> Option<Millis> {
        self.sections().iter().filter_map(|(.., time)| *time).max()
    }
}
