//! What the observations mean. Live, file, demo and remote data all come through [`Model::build`].

pub mod acs;
pub mod activity;
pub mod cabling;
mod departures;
pub mod graph;
mod guest;
pub mod layout;
pub mod missing;
mod names;
pub mod pairing;
pub mod parameters;
mod timeline;
pub mod traffic;
pub mod tree;
pub mod tunables;

pub use crate::data::devices::{AMD, NVIDIA, Role};
pub use departures::Departures;
pub use names::{NameMap, node_name};
pub use timeline::{Timeline, Window};

use crate::data::fabric::PortRef;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::{NicPort, RdmaDevice};
use crate::data::{Guid, PciAddress, Text};
use crate::snapshot::Snapshot;
use graph::Graph;
use layout::Layout;
use missing::Missing;
use pairing::{Pair, Pairing};
use std::collections::BTreeMap;
use std::sync::Arc;
use traffic::Traffic;
use tree::Tree;
use tunables::Tunables;

/// What the user says of how to read a snapshot.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether the host runs virtual machines. None: detect it.
    pub virtualised: Option<bool>,
    pub names: Arc<NameMap>,
}

/// A snapshot, with all that is worked out from it.
pub struct Model {
    pub snapshot: Snapshot,
    pub options: Options,
    pub nvswitch_managers: NvswitchManagers,
    pub tree: Arc<Tree>,
    /// Whether it is a virtual machine.
    pub is_guest: bool,
    pub missing: Arc<Missing>,
    pub layout: Arc<Layout>,
    pub pairing: Arc<Pairing>,
    pub tunables: Arc<Tunables>,
    pub graph: Arc<Graph>,
    pub traffic: Arc<Traffic>,
}

/// The earlier model's part, or else a new one.
fn kept_or<T>(
    earlier: Option<&Model>,
    part: impl Fn(&Model) -> &Arc<T>,
    build: impl FnOnce() -> T,
) -> Arc<T> {
    earlier.map_or_else(|| Arc::new(build()), |earlier| part(earlier).clone())
}

impl Model {
    /// Shares with `earlier`, which had the same options, each part whose data is the same.
    pub(crate) fn build(snapshot: Snapshot, options: &Options, earlier: Option<&Model>) -> Self {
        let same_devices = earlier.filter(|earlier| {
            earlier.snapshot.pci.shares_data_with(&snapshot.pci)
                && earlier.snapshot.rdma.shares_data_with(&snapshot.rdma)
                && earlier.snapshot.host.guest == snapshot.host.guest
                && earlier.snapshot.host.coverage == snapshot.host.coverage
        });
        let same_parameters = same_devices.filter(|earlier| {
            earlier
                .snapshot
                .congestion
                .shares_data_with(&snapshot.congestion)
        });
        let same_fabric =
            earlier.filter(|earlier| earlier.snapshot.fabric.shares_data_with(&snapshot.fabric));
        let same_counters = same_fabric.filter(|earlier| {
            earlier
                .snapshot
                .counters
                .shares_data_with(&snapshot.counters)
        });

        let nvswitch_managers = NvswitchManagers::among(&snapshot.pci, &snapshot.rdma);
        let build_tree = || Tree::new(snapshot.pci.data.clone(), &nvswitch_managers);
        let tree = kept_or(same_devices, |model| &model.tree, build_tree);
        let is_guest = same_devices.map_or_else(
            || guest::is_guest(&snapshot.host, &tree),
            |model| model.is_guest,
        );
        let missing = kept_or(
            same_devices,
            |model| &model.missing,
            || Missing::of(&tree, is_guest),
        );
        let build_layout = || Layout::recognise(&tree, options.virtualised, is_guest);
        let layout = kept_or(same_devices, |model| &model.layout, build_layout);
        let build_pairing = || Pairing::new(&tree, &layout, &snapshot.rdma);
        let pairing = kept_or(same_devices, |model| &model.pairing, build_pairing);
        let build_tunables = || Tunables::new(&snapshot);
        let tunables = kept_or(same_parameters, |model| &model.tunables, build_tunables);
        let build_graph = || Graph::new(snapshot.fabric.data.clone(), &options.names);
        let graph = kept_or(same_fabric, |model| &model.graph, build_graph);
        let build_traffic = || Traffic::new(&graph, &snapshot.counters);
        let traffic = kept_or(same_counters, |model| &model.traffic, build_traffic);
        Self {
            snapshot,
            options: options.clone(),
            nvswitch_managers,
            tree,
            is_guest,
            missing,
            layout,
            pairing,
            tunables,
            graph,
            traffic,
        }
    }

    /// Whether the two have one graph and one set of counters, so that what follows from those
    /// holds for both.
    pub fn shares_subnet_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.graph, &other.graph)
            && Arc::ptr_eq(&self.traffic, &other.traffic)
            && self.snapshot.fabric.coverage == other.snapshot.fabric.coverage
    }

    pub(crate) fn host_name(&self) -> Option<&Text> {
        self.snapshot.host.name.as_ref()
    }

    /// Each GPU with its own NIC, where that is on its switch or belongs to it by the layout.
    pub(crate) fn direct_pairs(&self) -> impl Iterator<Item = Pair> {
        let is_direct =
            |pair: &Pair| pair.distance.is_near() || self.layout.complex_of(pair.gpu).is_some();
        self.pairing.pairs().filter(is_direct)
    }

    /// The RDMA devices that belong to a function itself, and not to its sub-functions.
    pub(crate) fn rdma_devices(&self, address: PciAddress) -> impl Iterator<Item = &RdmaDevice> {
        let places = self.pairing.rdma_places(address);
        places.iter().map(|place| &self.snapshot.rdma[*place])
    }

    /// Where a local port is in the subnet.
    pub(crate) fn place_in_fabric(&self, local: NicPort) -> Option<PortRef> {
        if local.port.ethernet {
            return None;
        }
        let fabric = &self.snapshot.fabric;
        let origin = fabric.origins.iter().find(|origin| {
            origin.device.as_ref() == Some(&local.device.name)
                && origin.at.number == local.port.number
        });
        let node = match origin {
            Some(origin) => origin.at.node,
            None => self.graph.with_guid(local.device.node_guid?).next()?,
        };
        let at = PortRef::new(node, local.port.number);
        fabric.port(at).map(|_| at)
    }

    /// Whether the subnet's counters include a local port's, and so say more than sysfs's.
    pub(crate) fn has_subnet_counters_of(&self, local: NicPort) -> bool {
        let place = self.place_in_fabric(local);
        place.is_some_and(|at| self.traffic.reading(&self.graph, at).is_some())
    }
}

/// The host's system image GUID: that of its first adapter, and a PF's before a VF's.
pub(crate) fn system_guid(snapshot: &Snapshot) -> Option<Guid> {
    let with_one = snapshot
        .rdma
        .iter()
        .filter(|device| device.system_guid.is_some());
    with_one.min_by_key(|device| device.kind)?.system_guid
}

/// The value that most things have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usual<T> {
    pub value: T,
    /// How many have it.
    pub count: usize,
}

/// The smallest wins a tie.
pub(crate) fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<Usual<T>> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_insert(0) += 1;
    }
    let largest_first = counts
        .into_iter()
        .rev()
        .map(|(value, count)| Usual { value, count });
    largest_first.max_by_key(|usual| usual.count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_value_wins_a_tie() {
        assert_eq!(
            most_common([9, 3, 9, 3, 1]),
            Some(Usual { value: 3, count: 2 })
        );
    }
}
