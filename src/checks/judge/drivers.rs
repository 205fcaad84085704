//! GPUs and NICs that are in the PCI tree, and that jobs cannot use as they use the others.

use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{FIRMWARE, LOST_NIC, NO_DRIVER};
use crate::data::rdma::{DeviceKind, NicModel};
use crate::data::{PciAddress, Text};
use crate::model::tree::{Id, Tree};
use crate::model::{Model, Role, most_common};
use crate::snapshot::rdma::lacks_core;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum DriverFault {
    /// Others of its model have a driver.
    Unbound,
    NoGpuBound,
    /// Not even `ib_core` is loaded.
    NoRdmaCore,
    InOtherNamespace,
    /// It is bound to mlx5_core, and has nothing to show for it.
    Lost,
    NoRdmaDevice,
    OtherFirmware {
        odd: Vec<Firmware>,
        usual: Text,
        nics_with_usual: usize,
    },
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct Firmware {
    pub device: Text,
    pub version: Text,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let tree = &model.tree;
    let own_nics = model
        .direct_pairs()
        .map(|pair| pair.nic)
        .unique()
        .collect_vec();
    let unbound = unbound_among(tree, &[&tree.with_role(Role::Gpu), &own_nics[..]].concat());
    for &id in &unbound {
        found
            .add(&NO_DRIVER, Status::Fail, DriverFault::Unbound)
            .blame_function(id);
    }
    judge_gpus_as_a_whole(model, found);
    if tree.pci.recorded.device_names {
        judge_rdma_devices(model, &own_nics, &unbound, found);
    }
    judge_firmware(model, found);
}

/// A host for virtual machines leaves its GPUs unbound until a guest takes them.
fn judge_gpus_as_a_whole(model: &Model, found: &mut Observations) {
    let tree = &model.tree;
    let gpus = &model.pairing.gpus;
    let is_unbound =
        |gpu: &Id| tree.pci.lacks_driver(tree.function(*gpu)) && !tree[*gpu].registers.unresponsive;
    if !gpus.is_empty() && gpus.iter().all(is_unbound) && model.options.virtualised != Some(true) {
        found
            .add(&NO_DRIVER, Status::Fail, DriverFault::NoGpuBound)
            .blame_functions(gpus.iter().copied());
    }
}

fn judge_rdma_devices(model: &Model, own_nics: &[Id], unbound: &[Id], found: &mut Observations) {
    let tree = &model.tree;
    let nics = tree.having(Role::is_nic);
    let served_cards = served_cards(tree, &nics);
    let own_nics: BTreeSet<&Id> = own_nics.iter().collect();
    for nic in nics.into_iter().filter(|nic| !unbound.contains(nic)) {
        let function = tree.function(nic);
        let is_needed =
            own_nics.contains(&nic) && !served_cards.contains(&tree[nic].address.card());
        let is_lost = is_lost(tree, nic);
        if function.driver.is_some() {
            found.judged(&LOST_NIC);
        }
        if !is_lost && !is_needed {
            continue;
        }
        let (status, fault) = if lacks_core(&model.snapshot.rdma) {
            (Status::Warn, DriverFault::NoRdmaCore)
        } else if is_lost {
            (Status::Fail, DriverFault::Lost)
        } else if function.is_in_other_namespace() {
            (Status::Note, DriverFault::InOtherNamespace)
        } else {
            (Status::Warn, DriverFault::NoRdmaDevice)
        };
        let observation = found.add(&LOST_NIC, status, fault).blame_function(nic);
        if status != Status::Fail {
            observation.joined();
        }
    }
}

/// Those whose driver did not bind, though it did to others of their model.
fn unbound_among(tree: &Tree, devices: &[Id]) -> Vec<Id> {
    let model_of = |id: Id| (tree[id].identity.vendor, tree[id].identity.device);
    let is_in_use =
        |id: Id| tree.function(id).driver.is_some() && !tree.function(id).is_passed_through();
    let models_in_use = devices
        .iter()
        .copied()
        .filter(|id| is_in_use(*id))
        .map(model_of)
        .unique()
        .collect_vec();
    let is_unbound = |id: &Id| {
        let function = tree.function(*id);
        tree.pci.lacks_driver(function)
            && !tree[*id].registers.unresponsive
            && models_in_use.contains(&model_of(*id))
    };
    devices.iter().copied().filter(is_unbound).collect()
}

fn is_lost(tree: &Tree, nic: Id) -> bool {
    let function = tree.function(nic);
    function.driver.as_deref() == Some("mlx5_core")
        && !tree[nic].registers.unresponsive
        && !function
            .auxiliary
            .iter()
            .any(|name| name.starts_with("mlx5_core.rdma"))
        && !function.devices.contains_key("infiniband")
        && !function.devices.contains_key("net")
}

/// Two functions that are bonded have one RDMA device between them, so a whole card is judged. One
/// that is passed through or off the bus cannot be expected to have any.
fn served_cards(tree: &Tree, nics: &[Id]) -> BTreeSet<PciAddress> {
    let is_served = |id: &&Id| {
        let function = tree.function(**id);
        function.has_rdma_device()
            || function.is_passed_through()
            || tree[**id].registers.unresponsive
    };
    nics.iter()
        .filter(is_served)
        .map(|id| tree[*id].address.card())
        .collect()
}

fn judge_firmware(model: &Model, found: &mut Observations) {
    let mut by_model: BTreeMap<NicModel, Vec<Firmware>> = BTreeMap::new();
    for device in model
        .snapshot
        .rdma
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf)
    {
        if let Some(version) = device.firmware.clone() {
            let firmware = Firmware {
                device: device.name.clone(),
                version,
            };
            by_model.entry(device.model()).or_default().push(firmware);
        }
    }
    for mut nics in by_model.into_values().filter(|nics| nics.len() > 1) {
        found.judged_many(&FIRMWARE, nics.len());
        let Some(usual) = most_common(nics.iter().map(|nic| nic.version.clone())) else {
            continue;
        };
        nics.retain(|nic| nic.version != usual.value);
        if !nics.is_empty() {
            let blamed = nics
                .iter()
                .map(|nic| Target::Device(nic.device.clone()))
                .collect_vec();
            let fault = DriverFault::OtherFirmware {
                odd: nics,
                usual: usual.value,
                nics_with_usual: usual.count,
            };
            found.add(&FIRMWARE, Status::Warn, fault).blame_each(blamed);
        }
    }
}
