//! The facts about RDMA devices, their ports and their congestion parameters.

use super::pci::{places_every_function, position};
use super::{About, Facts, PRESENT};
use crate::data::rdma::{DeviceKind, NicPort, RdmaDevice, physical_ports};
use crate::data::{PciAddress, Subject, counters};
use crate::diff::ChangeId;
use crate::model::Model;
use crate::model::activity::History;
use crate::model::tunables::Tunable;

pub(super) fn add(facts: &mut Facts, model: &Model) {
    if places_every_device(model) {
        facts.exhaustive.insert(ChangeId::RdmaDevice.into());
    }
    for device in physical_devices(model) {
        add_device(facts, model, device);
    }
    for tunable in &model.tunables.devices {
        add_parameters(facts, model, tunable);
    }
}

fn physical_devices(model: &Model) -> impl Iterator<Item = &RdmaDevice> {
    let devices = model.snapshot.rdma.iter();
    devices.filter(|device| device.kind == DeviceKind::Pf)
}

fn places_every_device(model: &Model) -> bool {
    let rdma = &model.snapshot.rdma;
    places_every_function(model.snapshot.pci.recorded)
        && !rdma.is_absent()
        && rdma.coverage.shortfall().is_none()
        && physical_devices(model).all(|device| device.pci.is_some())
}

fn position_of(model: &Model, address: Option<PciAddress>) -> Option<String> {
    let id = model.tree.find(address?)?;
    Some(position(&model.tree, id))
}

fn add_device(facts: &mut Facts, model: &Model, device: &RdmaDevice) {
    let position = position_of(model, device.pci);
    let is_in_tree = position.is_some();
    let guid_or_name = || match device.node_guid {
        Some(guid) => guid.to_string(),
        None => device.name.to_string(),
    };
    let mut about = About {
        facts,
        place: position.unwrap_or_else(guid_or_name),
        name: device.name.to_string(),
        subject: Some(Subject::Device(device.name.clone())),
    };
    // Without its place in the tree, it cannot be looked for in a source that knows devices by
    // place.
    if is_in_tree {
        about.setting(ChangeId::RdmaDevice, "", Some(PRESENT));
    }
    about.setting(ChangeId::RdmaFirmware, "firmware", device.firmware.as_ref());
    about.setting(ChangeId::RdmaBoard, "board", device.board_id.as_ref());
    about.identity(ChangeId::RdmaGuid, "GUID", device.node_guid);
    for local in device.nic_ports() {
        add_port(&mut about, local);
        add_port_errors(&mut about, model, local);
    }
}

fn add_port(about: &mut About, local: NicPort) {
    let layer = Some(local.port.link_layer());
    about.setting(ChangeId::RdmaLinkLayer, &detail(local, "link layer"), layer);
    let state = local.port.state.map(|state| format!("{state:?}"));
    about.setting(ChangeId::RdmaState, &detail(local, "state"), state);
    let rate = local.port.live_gbps().map(|gbps| format!("{gbps} Gb/s"));
    about.setting(ChangeId::RdmaRate, &detail(local, "rate"), rate);
}

fn add_port_errors(about: &mut About, model: &Model, local: NicPort) {
    for (name, total) in errors_of(model, local) {
        about.counter(ChangeId::RdmaErrors, &detail(local, name), total);
    }
}

/// The total of each error counter that is compared, on every local port.
pub(in crate::diff) fn port_errors(model: &Model) -> impl Iterator<Item = Option<u64>> {
    physical_ports(&model.snapshot.rdma)
        .flat_map(|local| errors_of(model, local))
        .map(|(_, total)| total)
}

fn errors_of<'a>(
    model: &'a Model,
    local: NicPort,
) -> impl Iterator<Item = (&'static str, Option<u64>)> + use<'a> {
    let activity = &model.snapshot.activity;
    let history = History::of(activity, &local.device.name, local.port.number);
    // The subnet's counters tell of the same errors, which would then be listed twice.
    let link_errors: &[_] = if model.has_subnet_counters_of(local) {
        &[]
    } else {
        &counters::ERRORS
    };
    link_errors
        .iter()
        .map(|counter| counter.name)
        .chain([counters::CNP_IGNORED])
        .chain(counters::RETRANSMISSIONS)
        .map(move |name| (name, history.total(&[name])))
}

fn detail(local: NicPort, name: &str) -> String {
    format!("port {} {name}", local.port.number)
}

fn add_parameters(facts: &mut Facts, model: &Model, tunable: &Tunable) {
    let position = position_of(model, tunable.parent.parse().ok());
    let device = tunable.port.as_ref().map(|port| port.device.clone());
    let mut about = About {
        facts,
        place: position.unwrap_or_else(|| tunable.parent.to_string()),
        name: tunable.label.to_string(),
        subject: device.map(Subject::Device),
    };
    for name in tunable.values.keys() {
        about.setting(ChangeId::CcValue, name, tunable.value(name));
    }
}
