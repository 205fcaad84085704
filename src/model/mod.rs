//! What the observations mean. Live, file, demo and remote data all come through [`Model::build`].

pub mod acs;
pub mod activity;
mod departures;
pub mod graph;
pub mod layout;
mod names;
pub mod pairing;
pub mod parameters;
mod timeline;
pub mod traffic;
pub mod tree;
pub mod tunables;

pub use crate::data::devices::{AMD, NVIDIA, Role};
use crate::data::nvswitch;
pub use departures::Departures;
pub use names::{NameMap, node_name};
pub use timeline::{Timeline, Window};

use crate::data::fabric::PortRef;
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use crate::data::{Guid, PciAddress, Text};
use crate::snapshot::Snapshot;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether the host runs virtual machines. None: detect it.
    pub virtualised: Option<bool>,
    pub names: Arc<NameMap>,
}

pub struct Model {
    pub snapshot: Snapshot,
    pub options: Options,
    pub tree: tree::Tree,
    pub nvswitch_managers: nvswitch::NvswitchManagers,
    pub layout: layout::Layout,
    pub pairing: pairing::Pairing,
    pub tunables: tunables::Tunables,
    pub graph: Arc<graph::Graph>,
    pub traffic: Arc<traffic::Traffic>,
}

impl Model {
    /// Each GPU with its own NIC, where that is on its switch or belongs to it by the layout.
    pub fn direct_pairs(&self) -> impl Iterator<Item = (tree::Id, tree::Id)> {
        let pairs = self.pairing.pairs();
        pairs
            .filter(|(gpu, _, distance)| {
                distance.is_near() || self.layout.complex_of(*gpu).is_some()
            })
            .map(|(gpu, nic, _)| (gpu, nic))
    }

    /// Shares the costly parts with `earlier` where their data is the same.
    pub fn build(snapshot: Snapshot, options: &Options, earlier: Option<&Model>) -> Self {
        let same_fabric = earlier
            .filter(|earlier| Arc::ptr_eq(&earlier.snapshot.fabric.data, &snapshot.fabric.data));
        let same_counters = same_fabric.filter(|earlier| {
            Arc::ptr_eq(&earlier.snapshot.counters.data, &snapshot.counters.data)
        });
        let build_graph = || {
            Arc::new(graph::Graph::new(
                snapshot.fabric.data.clone(),
                &options.names,
            ))
        };
        let graph = same_fabric.map_or_else(build_graph, |earlier| earlier.graph.clone());
        let build_traffic = || Arc::new(traffic::Traffic::new(&graph, &snapshot.counters));
        let traffic = same_counters.map_or_else(build_traffic, |earlier| earlier.traffic.clone());
        let nvswitch_managers = nvswitch::NvswitchManagers::among(&snapshot.pci, &snapshot.rdma);
        let tree = tree::Tree::new(snapshot.pci.data.clone(), &nvswitch_managers);
        let layout = layout::Layout::recognise(&tree, options.virtualised);
        let pairing = pairing::Pairing::new(&tree, &layout, &snapshot.rdma);
        let tunables = tunables::Tunables::new(&snapshot);
        Self {
            snapshot,
            options: options.clone(),
            tree,
            nvswitch_managers,
            layout,
            pairing,
            tunables,
            graph,
            traffic,
        }
    }

    /// Whether the two have one graph and one set of counters, so that what follows from those holds for both.
    pub fn shares_subnet_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.graph, &other.graph) && Arc::ptr_eq(&self.traffic, &other.traffic)
    }

    pub fn host_name(&self) -> Option<&Text> {
        self.snapshot.host.name.as_ref()
    }

    /// The RDMA devices that belong to a function itself, and not to its sub-functions.
    pub fn rdma_devices(&self, address: PciAddress) -> impl Iterator<Item = &RdmaDevice> {
        self.snapshot.rdma.iter().filter(move |device| {
            device.pci == Some(address) && !matches!(device.kind, DeviceKind::Sf | DeviceKind::Smi)
        })
    }

    /// Where a local port is in the subnet.
    pub fn place_in_fabric(&self, device: &RdmaDevice, port: &RdmaPort) -> Option<PortRef> {
        let origins = &self.snapshot.fabric.origins;
        let swept_from = origins.iter().find(|origin| {
            origin.device.as_ref() == Some(&device.name) && origin.at.number == port.number
        });
        let by_guid = || {
            self.graph
                .with_guid(device.node_guid?)
                .map(|id| PortRef::new(id, port.number))
                .next()
        };
        let place = swept_from.map(|origin| origin.at).or_else(by_guid);
        place.filter(|at| !port.ethernet && self.snapshot.fabric.port(*at).is_some())
    }
}

/// The host's system image GUID: that of its first adapter.
pub fn system_guid(snapshot: &Snapshot) -> Option<Guid> {
    snapshot
        .rdma
        .iter()
        .filter(|device| device.system_guid.is_some())
        .min_by_key(|device| device.kind as u8)?
        .system_guid
}

/// The value that most of `values` have, and how many do. The smallest wins a tie.
pub fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values
        .into_iter()
        .for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().rev().max_by_key(|(_, count)| *count)
}
