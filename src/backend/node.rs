//! A node that can be read now: this machine, a tree that stands in for one, or the demo.

use super::SweepOptions;
use super::subnets::{Network, Subnets};
use crate::change::{Machine, interrupted};
use crate::data::fabric::{Fabric, PortRef};
use crate::data::host::InterruptedChange;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::RdmaDevice;
use crate::data::{Millis, Section, now};
use crate::files::Disk;
use crate::mad::Progress;
use crate::mad::route::Trace;
use crate::sim::{SimulatedNode, demo};
use crate::snapshot::{Collector, LiveNode, Part, Snapshot, counters};
use anyhow::Result;
use parking_lot::Mutex;
use std::sync::Arc;

/// A machine's files, and the subnets that its ports reach.
pub struct Node {
    pub(super) label: &'static str,
    pub read_only: bool,
    machine: Arc<dyn Machine>,
    collector: Collector,
    subnets: Mutex<Subnets>,
}

impl Node {
    pub fn on_disk(disk: Disk, options: SweepOptions) -> Self {
        let disk = Arc::new(disk);
        Self::new("LIVE", disk.clone(), Network::Umad(disk), options)
    }

    pub(crate) fn demo(options: SweepOptions) -> Self {
        Self::simulated(demo::with_faults(), options)
    }

    pub fn simulated(scene: demo::Scene, options: SweepOptions) -> Self {
        let machine = Arc::new(SimulatedNode::new(scene.server.files).with_traffic());
        let network = Network::Simulated(Arc::new(scene.subnet));
        Self::new("DEMO", machine, network, options)
    }

    fn new(
        label: &'static str,
        machine: Arc<dyn Machine>,
        network: Network,
        options: SweepOptions,
    ) -> Self {
        Self {
            label,
            read_only: false,
            collector: Collector::new(machine.clone(), now),
            subnets: Mutex::new(Subnets::new(machine.clone(), network, options)),
            machine,
        }
    }

    pub(crate) fn machine(&self) -> &dyn Machine {
        &*self.machine
    }

    pub(super) fn set_sweep_options(&self, options: SweepOptions) {
        self.subnets.lock().options = options;
    }

    pub(super) fn fetch(&self, part: Part, progress: &Progress) -> Result<Snapshot> {
        self.collector.read(
            part,
            Some(&Fetch {
                node: self,
                progress,
            }),
        )
    }

    pub(super) fn count_only(&self, ports: Vec<PortRef>) {
        self.subnets.lock().counted_ports = Some(ports);
    }

    pub(super) fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        self.subnets.lock().trace(from, to)
    }
}

/// The node, for the length of one reading.
struct Fetch<'a> {
    node: &'a Node,
    progress: &'a Progress,
}

impl LiveNode for Fetch<'_> {
    fn interrupted_changes(&self) -> Vec<InterruptedChange> {
        interrupted::while_idle(self.node.machine())
    }

    fn sweep(
        &self,
        devices: &[RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        hops: Option<u8>,
    ) -> Result<Section<Fabric>> {
        let mut subnets = self.node.subnets.lock();
        subnets.sweep(devices, nvswitch_managers, hops, self.progress)
    }

    fn read_counters(&self, started: Millis) -> Result<Section<counters::Data>> {
        self.node
            .subnets
            .lock()
            .read_counters(started, self.progress)
    }
}
