//! What was there at an earlier reading, and is not now.

use super::NameMap;
use super::names::describe_port;
use super::tree::Tree;
use crate::data::devices::Role;
use crate::data::fabric::{Fabric, Node, NodeId, PortRef};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::DeviceKind;
use crate::data::{Coverage, Guid, PciAddress, PortKey, Subject};
use crate::snapshot::Snapshot;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The devices and neighbours that have left. VFs and SFs come and go in normal use, and are not
/// among them.
#[derive(Clone, Default)]
pub struct Departures {
    /// Each with its description.
    devices: BTreeMap<Subject, String>,
    /// Who was last on each port that has lost its neighbour.
    neighbours: BTreeMap<PortKey, Neighbour>,
}

#[derive(Clone)]
struct Neighbour {
    /// Without its ports.
    node: Node,
    port: u8,
}

/// A reading that failed shows nothing to be gone.
fn shows_what_is_there(coverage: &Coverage) -> bool {
    coverage.has_data() || matches!(coverage, Coverage::NotApplicable(_))
}

impl Departures {
    /// The descriptions of the local devices that are gone.
    pub(crate) fn devices(&self) -> impl Iterator<Item = &str> {
        self.devices.values().map(String::as_str)
    }

    /// Describes the port that this one was last cabled to.
    pub(crate) fn last_neighbour(&self, port: PortKey, names: &NameMap) -> Option<String> {
        let neighbour = self.neighbours.get(&port)?;
        Some(describe_port(&neighbour.node, neighbour.port, names))
    }

    /// Takes in the step from one snapshot to the next.
    pub(super) fn follow(departures: &mut Arc<Self>, before: &Snapshot, after: &Snapshot) {
        if !before.pci.shares_data_with(&after.pci) && shows_what_is_there(&after.pci.coverage) {
            Arc::make_mut(departures).follow_functions(before, after);
        }
        if !before.rdma.shares_data_with(&after.rdma) && shows_what_is_there(&after.rdma.coverage) {
            Arc::make_mut(departures).follow_rdma_devices(before, after);
        }
        if !before.fabric.shares_data_with(&after.fabric) && !before.fabric.nodes.is_empty() {
            Arc::make_mut(departures).follow_cables(&before.fabric, &after.fabric);
        }
    }

    fn follow_functions(&mut self, before: &Snapshot, after: &Snapshot) {
        let present: BTreeSet<PciAddress> = after
            .pci
            .functions
            .iter()
            .map(|function| function.address)
            .collect();
        self.devices.retain(|subject, _| match subject {
            Subject::Pci(address) => !present.contains(address),
            _ => true,
        });
        if before
            .pci
            .functions
            .iter()
            .all(|function| present.contains(&function.address))
        {
            return;
        }
        let managers = NvswitchManagers::among(&before.pci, &before.rdma);
        let tree = Tree::new(before.pci.data.clone(), &managers);
        for id in tree.having(|role| role != Role::Virtual) {
            if !present.contains(&tree[id].address) {
                self.devices
                    .insert(Subject::Pci(tree[id].address), tree.describe(id));
            }
        }
    }

    fn follow_rdma_devices(&mut self, before: &Snapshot, after: &Snapshot) {
        for device in before
            .rdma
            .iter()
            .filter(|device| device.kind == DeviceKind::Pf)
        {
            self.devices.insert(
                Subject::Device(device.name.clone()),
                device.name.to_string(),
            );
        }
        for device in after.rdma.iter() {
            self.devices.remove(&Subject::Device(device.name.clone()));
        }
    }

    fn follow_cables(&mut self, before: &Fabric, after: &Fabric) {
        let old_ids: FxHashMap<Guid, NodeId> = before
            .each_node()
            .map(|(id, node)| (node.guid, id))
            .collect();
        let mut remembered = std::mem::take(&mut self.neighbours);
        for (at, _) in after
            .external_ports()
            .filter(|(_, port)| port.peer.is_none())
        {
            let key = after.key(at);
            let old_place = old_ids
                .get(&key.node)
                .map(|id| PortRef::new(*id, key.number));
            let neighbour = match old_place.and_then(|place| before.peer(place)) {
                Some(peer) => Some(Neighbour {
                    node: Node {
                        ports: Vec::new(),
                        ..before.node(peer.node).clone()
                    },
                    port: peer.number,
                }),
                None => remembered.remove(&key),
            };
            if let Some(neighbour) = neighbour {
                self.neighbours.insert(key, neighbour);
            }
        }
    }
}
