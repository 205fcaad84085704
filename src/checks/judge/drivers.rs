//! GPUs and NICs that are in the PCI tree, and that jobs cannot use as they use the others.

use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{FIRMWARE, LOST_NIC, NO_DRIVER};
use crate::data::Text;
use crate::data::rdma::{DeviceKind, NicModel};
use crate::model::tree::{Id, Tree};
use crate::model::{Model, Role, most_common};
use itertools::Itertools;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum DriverFault {
    /// Others of its model have a driver.
    Unbound,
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
    if tree.pci.recorded.device_names {
        let nics = tree.having(Role::is_nic);
        for &nic in nics
            .iter()
            .filter(|nic| tree.function(**nic).driver.is_some())
        {
            found.judged(&LOST_NIC);
            if is_lost(tree, nic) {
                found
                    .add(&LOST_NIC, Status::Fail, DriverFault::Lost)
                    .blame_function(nic);
            }
        }
        for nic in own_nics {
            if !unbound.contains(&nic) && !is_lost(tree, nic) && !is_card_served(tree, &nics, nic) {
                found
                    .add(&LOST_NIC, Status::Warn, DriverFault::NoRdmaDevice)
                    .blame_function(nic)
                    .joined();
            }
        }
    }
    judge_firmware(model, found);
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
        .collect_vec();
    let is_unbound = |id: &Id| {
        let function = tree.function(*id);
        function.driver.is_none()
            && tree.pci.shows_driver_of(function)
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
fn is_card_served(tree: &Tree, nics: &[Id], nic: Id) -> bool {
    let mut on_card = nics
        .iter()
        .filter(|id| tree[**id].address.card() == tree[nic].address.card());
    on_card.any(|id| {
        let function = tree.function(*id);
        function.has_rdma_device()
            || function.is_passed_through()
            || tree[*id].registers.unresponsive
    })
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
            found.add(&FIRMWARE, Status::Warn, fault).blame_all(blamed);
        }
    }
}
