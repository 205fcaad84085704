//! What was observed, as plain data. Verdicts never live here, so a new check works on an old dump.

mod blob;
pub mod command_line;
pub mod config;
pub mod congestion;
pub mod counters;
pub mod fabric;
pub mod host;
mod ids;
pub mod limits;
pub mod pci;
pub mod rate;
pub mod rdma;
mod section;
mod text;
pub mod vpd;

pub use blob::Blob;
pub use ids::{Guid, PciAddress, parse_hex};
pub use section::{Coverage, Gap, Millis, Section, now};
pub use text::{Text, counted, natural_key, printable, shell_word};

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
    pub host: Section<host::Host>,
    pub pci: Section<pci::Pci>,
    pub rdma: Section<Vec<rdma::RdmaDevice>>,
    pub congestion: Section<Vec<congestion::Folder>>,
    /// Samples of the local ports' counters, oldest first.
    pub activity: Section<Vec<Arc<counters::LocalSample>>>,
    pub fabric: Section<fabric::Fabric>,
    /// The last two samples of the subnet's counters, oldest first.
    pub counters: Section<Vec<Arc<counters::FabricSample>>>,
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

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Serde for a type whose JSON form is its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor;
                impl serde::de::Visitor<'_> for Visitor {
                    type Value = $type;
                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<$type, E> {
                        text.parse()
                            .map_err(|_| E::custom(concat!("expected ", $expecting)))
                    }
                }
                deserializer.deserialize_str(Visitor)
            }
        }
    };
}
use serde_as_text;
