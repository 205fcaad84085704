//! A snapshot of a node, with a file for each of its sections.
//!
//! A section's file gives its `Data`, its `DECLARATION` and its `read`. Dumps, archives, ssh, the
//! sampler and the findings on what could not be read all follow from those.

pub mod activity;
mod collector;
pub mod congestion;
pub mod counters;
mod declaration;
pub mod fabric;
mod fence;
pub mod host;
pub mod pci;
pub mod rdma;
mod registry;
mod vpd;

pub use collector::{Clock, Collector, LiveNode};
pub use declaration::{Area, Declaration, Period, SectionStatus};
pub use fence::{declared_paths, is_declared};

use crate::data::Millis;

// Each module's name is also the section's key in a dump, and in a request to `serve`.
registry::sections! {
    Host in host,
    Pci(Options) in pci,
    Rdma(Options) in rdma,
    Congestion in congestion,
    Activity in activity,
    Fabric(Options) in fabric,
    Counters in counters,
}

impl SectionId {
    /// In the order of a dump.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }
}

impl Part {
    pub const PCI: Self = pci::DECLARATION.usual;
    pub const RDMA: Self = rdma::DECLARATION.usual;
    pub const ALL_RDMA: Self = rdma::DECLARATION.thorough;

    /// A sweep of the subnet. With no limit, all of it.
    pub const fn sweep(hops: Option<u8>) -> Self {
        Self::Fabric(fabric::Options { hops })
    }

    /// The same, unless it is a sweep.
    pub(crate) fn within(self, hops: Option<u8>) -> Self {
        match self {
            Self::Fabric(_) => Self::sweep(hops),
            other => other,
        }
    }

    /// Every section, as a check needs it.
    pub(crate) fn all_usual(hops: Option<u8>) -> Vec<Self> {
        SectionId::all()
            .map(|id| id.declaration().usual.within(hops))
            .collect()
    }

    /// Every section, as a dump needs it.
    pub fn all_thorough(hops: Option<u8>) -> Vec<Self> {
        SectionId::all()
            .map(|id| id.declaration().thorough.within(hops))
            .collect()
    }
}

impl Snapshot {
    /// Every section's coverage and time, the absent ones too.
    pub(crate) fn sections(&self) -> impl Iterator<Item = SectionStatus<'_>> {
        SectionId::all().map(|id| self.status(id))
    }

    /// The sections that are not absent.
    pub(crate) fn present(&self) -> Vec<SectionId> {
        let present = self.sections().filter(|section| !section.is_absent());
        present.map(|section| section.id).collect()
    }

    pub(crate) fn has_data(&self) -> bool {
        self.sections().any(|section| section.coverage.has_data())
    }

    /// Whether anything should have been readable and was not.
    pub(crate) fn has_shortfall(&self) -> bool {
        self.sections()
            .any(|section| section.coverage.shortfall().is_some())
    }

    /// The sections for which both have data.
    pub(crate) fn shared_with(&self, other: &Self) -> impl Iterator<Item = SectionId> {
        SectionId::all().filter(|id| {
            self.status(*id).coverage.has_data() && other.status(*id).coverage.has_data()
        })
    }

    pub(crate) fn newest_time(&self) -> Option<Millis> {
        self.sections().filter_map(|section| section.time).max()
    }

    pub(crate) fn remove(&mut self, id: SectionId) {
        self.copy_section(id, &Self::default());
    }

    /// Takes in the sections that `newer` holds, each with what it carries over from the last.
    pub fn update(&mut self, mut newer: Snapshot) {
        self.imported.append(&mut newer.imported);
        for id in newer.present() {
            if let Some(carry_over) = id.declaration().carry_over {
                carry_over(self, &mut newer);
            }
            self.copy_section(id, &newer);
        }
    }

    /// Takes in the sections of `other` for which this has no data.
    pub(crate) fn fill_from(&mut self, mut other: Snapshot) {
        self.imported.append(&mut other.imported);
        for id in other.present() {
            if !self.status(id).coverage.has_data() {
                self.copy_section(id, &other);
            }
        }
    }
}
