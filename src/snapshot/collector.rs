//! Reads sections from a node's files. A live node and an archive both come through here.

use super::fence::Fenced;
use super::vpd::VpdCache;
use super::{Part, SectionId, Snapshot, counters};
use crate::data::fabric::Fabric;
use crate::data::host::InterruptedChange;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::MELLANOX;
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::data::{Millis, Section};
use crate::files::Files;
use anyhow::Result;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// How long other sections wait to learn from VPD which functions manage NVSwitches. After it,
/// board ids decide.
const BRIEF_VPD_PATIENCE: Duration = Duration::from_millis(300);

/// Gives the time of a reading.
pub type Clock = fn() -> Millis;

/// What a running node can tell, and a copy of its files cannot.
pub trait LiveNode {
    fn interrupted_changes(&self) -> Vec<InterruptedChange>;

    fn sweep(
        &self,
        devices: &[RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        hops: Option<u8>,
    ) -> Result<Section<Fabric>>;

    /// Of the ports that the last sweep found.
    fn read_counters(&self, started: Millis) -> Result<Section<counters::Data>>;
}

/// What a section's `read` has to work with.
pub(super) struct Sources<'a> {
    pub files: &'a dyn Files,
    /// None for an archive.
    pub live: Option<&'a dyn LiveNode>,
    /// The last reading of each section that comes from files: its needs, and its own.
    pub known: &'a Snapshot,
    /// Whether its thorough reading has been asked for, now or before.
    pub was_thorough: bool,
    pub vpd: &'a VpdCache,
    pub now: Millis,
}

impl Sources<'_> {
    /// Reading their counters fills the kernel log with errors.
    pub fn nvswitch_managers(&self) -> NvswitchManagers {
        let devices = &self.known.rdma;
        let adapters: Vec<_> = devices
            .iter()
            .filter(|device| device.kind == DeviceKind::Pf && device.vendor_id == Some(MELLANOX))
            .filter_map(|device| device.pci)
            .collect();
        let vpds = self.vpd.get(&adapters, BRIEF_VPD_PATIENCE).read;
        NvswitchManagers::new(vpds.iter().map(|(address, vpd)| (*address, vpd)), devices)
    }
}

#[derive(Default)]
struct Past {
    was_read: bool,
    was_thorough: bool,
}

/// Any number of threads may read through it, each a different section.
pub struct Collector {
    files: Arc<dyn Files>,
    clock: Clock,
    vpd: VpdCache,
    known: Mutex<Snapshot>,
    /// A section's lock is held while it is read. That also keeps ibsim's shim from starting twice.
    pasts: BTreeMap<SectionId, Mutex<Past>>,
}

impl Collector {
    pub fn new(files: Arc<dyn Files>, clock: Clock) -> Self {
        let pci_files = Fenced {
            files: files.clone(),
            section: SectionId::Pci,
        };
        Self {
            files,
            clock,
            vpd: VpdCache::new(Arc::new(pci_files)),
            known: Mutex::default(),
            pasts: SectionId::all().map(|id| (id, Mutex::default())).collect(),
        }
    }

    /// A snapshot that holds `part` alone. What it needs is read first, unless it has been before.
    pub fn read(&self, part: Part, live: Option<&dyn LiveNode>) -> Result<Snapshot> {
        let section = part.section();
        for need in section.declaration().needs {
            let mut past = self.pasts[need].lock();
            // No MAD is sent unasked.
            if !past.was_read && !need.declaration().sends_mads() {
                self.read_now(need.declaration().usual, live, &mut past)?;
            }
        }
        self.read_now(part, live, &mut self.pasts[&section].lock())
    }

    fn read_now(
        &self,
        part: Part,
        live: Option<&dyn LiveNode>,
        past: &mut Past,
    ) -> Result<Snapshot> {
        let section = part.section();
        let declaration = section.declaration();
        past.was_thorough |= part == declaration.thorough;
        let known = self.known.lock().clone();
        let started = (self.clock)();
        let mut snapshot = part.read(&Sources {
            files: &Fenced {
                files: self.files.clone(),
                section,
            },
            live,
            known: &known,
            was_thorough: past.was_thorough,
            vpd: &self.vpd,
            now: started,
        })?;
        let ended = (self.clock)();
        snapshot.set_time(section, Some(ended));
        log::debug!(
            "read the {} in {} ms: {:?}",
            declaration.name,
            ended.saturating_sub(started),
            snapshot.status(section).coverage
        );
        past.was_read = true;
        if !declaration.sends_mads() {
            self.known.lock().copy_section(section, &snapshot);
        }
        Ok(snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::{Handle, Memory};
    use std::io;

    /// Notes each file that is opened.
    struct Watched {
        files: Memory,
        opened: Mutex<Vec<String>>,
    }

    impl Files for Watched {
        fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
            self.opened.lock().push(path.to_owned());
            self.files.open(path)
        }

        fn list(&self, path: &str) -> io::Result<Vec<String>> {
            self.files.list(path)
        }

        fn link(&self, path: &str) -> io::Result<String> {
            self.files.link(path)
        }
    }

    #[test]
    fn a_sample_of_the_counters_reads_no_port_attribute_again() {
        let files = crate::sim::demo::healthy().server.files;
        let node = Arc::new(Watched {
            files,
            opened: Mutex::default(),
        });
        let collector = Collector::new(node.clone(), || 7);
        let first = collector.read(Part::Activity, None).unwrap();
        assert_eq!(first.activity.time, Some(7));
        assert!(
            node.opened
                .lock()
                .iter()
                .any(|path| path.ends_with("/phys_state"))
        );

        node.opened.lock().clear();
        let second = collector.read(Part::Activity, None).unwrap();
        assert!(second.activity.coverage.has_data());
        for path in node.opened.lock().iter() {
            assert!(path.contains("counters/"), "{path}");
        }
    }
}
