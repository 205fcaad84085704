//! A node that can be read now: this machine, a tree that stands in for one, or the demo.

use super::Part;
use super::SweepOptions;
use super::subnets::{Network, Subnets};
use crate::change::{Machine, interrupted};
use crate::data::Section;
use crate::data::fabric::PortRef;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::{MELLANOX, Pci};
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::files::{Disk, Files};
use crate::mad::Progress;
use crate::mad::route::Trace;
use crate::sim::{SimulatedNode, demo};
use crate::snapshot::Snapshot;
use crate::snapshot::vpd::VpdCache;
use crate::snapshot::{self};
use anyhow::Result;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const VPD_PATIENCE: Duration = Duration::from_secs(5);
/// How long other sections wait to learn from VPD which functions manage NVSwitches. After it, board ids decide.
const BRIEF_VPD_PATIENCE: Duration = Duration::from_millis(300);

pub struct Node {
    pub(super) label: &'static str,
    pub read_only: bool,
    machine: Arc<dyn Machine>,
    vpd: VpdCache,
    pci: Mutex<Arc<Pci>>,
    /// The last reading, and whether VFs and SFs are read in full.
    rdma: Mutex<(Section<Vec<RdmaDevice>>, bool)>,
    subnets: Mutex<Subnets>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Node {
    pub fn on_disk(disk: Disk, options: SweepOptions) -> Self {
        let disk = Arc::new(disk);
        Self::new("LIVE", disk.clone(), Network::Umad(disk), options)
    }

    pub fn demo(options: SweepOptions) -> Self {
        Self::simulated(demo::with_faults(), options)
    }

    pub fn simulated(scene: demo::Scene, options: SweepOptions) -> Self {
        let machine = Arc::new(SimulatedNode::new(scene.server.files).with_traffic());
        Self::new(
            "DEMO",
            machine,
            Network::Simulated(Arc::new(scene.subnet)),
            options,
        )
    }

    fn new(
        label: &'static str,
        machine: Arc<dyn Machine>,
        network: Network,
        options: SweepOptions,
    ) -> Self {
        let subnets = Mutex::new(Subnets::new(machine.clone(), network, options));
        Self {
            label,
            read_only: false,
            machine,
            vpd: VpdCache::default(),
            pci: Mutex::default(),
            rdma: Mutex::default(),
            subnets,
        }
    }

    pub fn machine(&self) -> &dyn Machine {
        &*self.machine
    }

    pub(super) fn set_sweep_options(&self, options: SweepOptions) {
        locked(&self.subnets).options = options;
    }

    fn files(&self) -> Arc<dyn Files> {
        self.machine.clone()
    }

    /// Parts that are fetched together share one reading. The lock also keeps ibsim's shim from starting twice.
    fn rdma(&self, in_full: bool) -> Section<Vec<RdmaDevice>> {
        let (known, was_in_full) = &mut *locked(&self.rdma);
        let is_recent = known
            .time
            .is_some_and(|time| crate::data::now().abs_diff(time) < 50);
        *was_in_full |= in_full;
        if in_full || !is_recent {
            *known = snapshot::rdma::read(
                &*self.machine,
                if in_full { &[] } else { known },
                *was_in_full,
            );
        }
        known.clone()
    }

    /// Reading their counters fills the kernel log with errors.
    fn nvswitch_managers(&self, devices: &[RdmaDevice]) -> NvswitchManagers {
        let adapters = devices
            .iter()
            .filter(|device| device.kind == DeviceKind::Pf && device.vendor_id == Some(MELLANOX));
        let addresses: Vec<_> = adapters.filter_map(|device| device.pci).collect();
        let (read, _) = self.vpd.get(&self.files(), &addresses, BRIEF_VPD_PATIENCE);
        NvswitchManagers::new(
            read.iter().map(|(address, bytes)| (*address, bytes)),
            devices,
        )
    }

    pub(super) fn fetch(&self, part: Part, progress: &Progress) -> Result<Snapshot> {
        let (files, mut snapshot) = (&*self.machine as &dyn Files, Snapshot::default());
        match part {
            Part::Host => {
                snapshot.host = snapshot::host::read(files);
                Arc::make_mut(&mut snapshot.host.data).interrupted_changes =
                    interrupted::while_idle(self.machine());
            }
            Part::Pci {
                depth,
                wait_for_vpd,
                afresh,
            } => {
                let earlier = if afresh {
                    Arc::default()
                } else {
                    locked(&self.pci).clone()
                };
                snapshot.pci = snapshot::pci::read(files, depth, &earlier);
                self.vpd.attach(
                    &self.files(),
                    &mut snapshot.pci,
                    if wait_for_vpd {
                        VPD_PATIENCE
                    } else {
                        Duration::ZERO
                    },
                );
                *locked(&self.pci) = snapshot.pci.data.clone();
            }
            Part::Rdma { in_full } => snapshot.rdma = self.rdma(in_full),
            Part::Congestion => {
                snapshot.congestion = snapshot::congestion::read(files, &self.rdma(false))
            }
            Part::Activity => {
                let devices = self.rdma(false);
                let managers = self.nvswitch_managers(&devices);
                snapshot.activity = snapshot::activity::read(
                    files,
                    devices.iter().filter(|device| !managers.has_device(device)),
                );
            }
            Part::Fabric { hops } => {
                let devices = self.rdma(false);
                let managers = self.nvswitch_managers(&devices);
                snapshot.fabric =
                    locked(&self.subnets).sweep(&devices, &managers, hops, progress)?;
            }
            Part::Counters => snapshot.counters = locked(&self.subnets).read_counters(progress)?,
        }
        Ok(snapshot)
    }

    pub(super) fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        locked(&self.subnets).trace(from, to)
    }
}
