//! GPUs and NICs that are in the PCI tree, and that jobs cannot use as they use the others.

use super::finding::{Findings, Status, Subject};
use super::pcie::name_or_count;
use super::rules::*;
use crate::data::counted;
use crate::data::rdma::DeviceKind;
use crate::model::tree::Id;
use crate::model::{Model, Role, most_common};
use itertools::Itertools;

pub fn check(model: &Model, found: &mut Findings) {
    let own_nics = model
        .direct_pairs()
        .map(|(_, nic)| nic)
        .unique()
        .collect_vec();
    let mut failed = check_unbound(model, &own_nics, found);
    failed.extend(check_lost_nics(model, found));
    check_rdma_devices(
        model,
        own_nics.into_iter().filter(|nic| !failed.contains(nic)),
        found,
    );
    check_firmware(model, found);
}

/// Returns the functions whose driver did not bind, though it did to others of their model.
fn check_unbound(model: &Model, own_nics: &[Id], found: &mut Findings) -> Vec<Id> {
    let tree = &model.tree;
    let is_in_use =
        |id: Id| tree.function(id).driver.is_some() && !tree.function(id).is_passed_through();
    let model_of = |id: Id| (tree[id].identity.vendor, tree[id].identity.device);
    let mut unbound = [&tree.with_role(Role::Gpu), own_nics].concat();
    let in_use = unbound
        .iter()
        .copied()
        .filter(|id| is_in_use(*id))
        .map(model_of)
        .collect_vec();
    unbound.retain(|id| {
        let function = tree.function(*id);
        function.driver.is_none()
            && tree.pci.shows_driver_of(function)
            && !tree[*id].registers.unresponsive
            && in_use.contains(&model_of(*id))
    });
    for &id in &unbound {
        found
            .add(
                &NO_DRIVER,
                Status::Fail,
                format!(
                    "{} has no driver, though others of its model do",
                    tree.describe(id)
                ),
            )
            .blame_pci(tree, [id])
            .brief("no driver")
            .command(format!("dmesg | grep {}", tree[id].address));
    }
    unbound
}

/// Two functions that are bonded have one RDMA device between them, so a whole card is judged.
fn check_rdma_devices(model: &Model, own_nics: impl Iterator<Item = Id>, found: &mut Findings) {
    let tree = &model.tree;
    let nics = tree.having(Role::is_nic);
    let is_served = |nic: Id| {
        let mut card = nics
            .iter()
            .filter(|id| tree[**id].address.card() == tree[nic].address.card());
        card.any(|id| {
            let function = tree.function(*id);
            !function.names("infiniband").is_empty()
                || function.is_passed_through()
                || tree[*id].registers.unresponsive
        })
    };
    let bare = own_nics
        .filter(|nic| tree.pci.recorded.device_names && !is_served(*nic))
        .collect_vec();
    if !bare.is_empty() {
        let message = format!(
            "{}: next to a GPU, with no RDMA device",
            name_or_count(tree, &bare, "NIC")
        );
        found
            .add(&LOST_NIC, Status::Warn, message)
            .blame_pci(tree, bare)
            .brief("no RDMA device")
            .advise(
                "If it is meant for RDMA, load its RDMA driver, such as mlx5_ib, and read dmesg.",
            );
    }
    let is_bound =
        |nic: &&Id| tree.pci.recorded.device_names && tree.function(**nic).driver.is_some();
    found.passed(&LOST_NIC, nics.iter().filter(is_bound).count(), "function");
}

/// Returns the functions that are bound to mlx5_core and have nothing to show for it.
fn check_lost_nics(model: &Model, found: &mut Findings) -> Vec<Id> {
    let tree = &model.tree;
    let mut lost = tree.having(Role::is_nic);
    lost.retain(|nic| {
        let function = tree.function(*nic);
        tree.pci.recorded.device_names
            && function.driver.as_deref() == Some("mlx5_core")
            && !tree[*nic].registers.unresponsive
            && !function
                .auxiliary
                .iter()
                .any(|name| name.starts_with("mlx5_core.rdma"))
            && ["infiniband", "net"]
                .iter()
                .all(|subsystem| !function.devices.contains_key(*subsystem))
    });
    for &nic in &lost {
        found
            .add(
                &LOST_NIC,
                Status::Fail,
                format!(
                    "{} has lost its RDMA device and its netdev",
                    tree.describe(nic)
                ),
            )
            .blame_pci(tree, [nic])
            .brief("no RDMA device")
            .command(format!("dmesg | grep {}", tree[nic].address));
    }
    lost
}

fn check_firmware(model: &Model, found: &mut Findings) {
    let devices = model
        .snapshot
        .rdma
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf && device.firmware.is_some());
    let models = devices.into_group_map_by(|device| (device.device_id, device.board_id.clone()));
    let models = models
        .into_iter()
        .filter(|(_, devices)| devices.len() > 1)
        .sorted_by_key(|(model, _)| model.clone())
        .collect_vec();
    for (_, devices) in &models {
        let Some((usual, count)) = most_common(devices.iter().flat_map(|device| &device.firmware))
        else {
            continue;
        };
        let odd = devices
            .iter()
            .filter(|device| device.firmware.as_ref() != Some(usual))
            .collect_vec();
        if !odd.is_empty() {
            let versions = odd
                .iter()
                .map(|device| format!("{} runs {}", device.name, device.firmware.iter().join("")))
                .join(", ");
            let finding = found.add(
                &FIRMWARE,
                Status::Warn,
                format!(
                    "Firmware differs: {versions}; {usual} is on {} of that model",
                    counted(count, "NIC")
                ),
            );
            finding
                .blame(
                    odd.iter()
                        .map(|device| Subject::Device(device.name.clone())),
                )
                .brief("other firmware");
        }
    }
    found.passed(
        &FIRMWARE,
        models.iter().map(|(_, devices)| devices.len()).sum(),
        "NIC",
    );
}
