//! The host's own ports, as sysfs shows them.

use super::errors;
use crate::checks::Status;
use crate::checks::observation::{Echo, Observations, Target};
use crate::checks::rules::{LOCAL_DOWN, LOCAL_SLOW, NO_SM, STUCK};
use crate::data::Text;
use crate::data::fabric::{PhysicalState, PortState};
use crate::data::rdma::{DeviceKind, NicPort, RdmaDevice, physical_ports};
use crate::model::Model;
use crate::model::pairing::Pair;
use crate::model::tree::Id;
use itertools::Itertools;
use std::ops::RangeInclusive;

const UNICAST_LIDS: RangeInclusive<u16> = 1..=0xbfff;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum LocalPortFault {
    PlanesDown {
        device: Text,
        planes: usize,
        down: Vec<u8>,
    },
    GpusNicDown {
        gpu: Id,
        physical: Option<PhysicalState>,
    },
    SpareDown,
    /// It still has the LID that a subnet manager gave it, and its like are up.
    WentDown {
        lid: u16,
    },
    /// The cable has a link, and the port is Down all the same, as a VF's can be.
    DownWithLink,
    NoGuid,
    SlowerThanMost {
        mbps: u32,
        best_mbps: u32,
    },
    OneLane {
        mbps: u32,
    },
    SlowerThanAFew,
    NoManagerSeen,
    NotActive,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let devices = &model.snapshot.rdma;
    let carries_traffic = |local: &NicPort| !model.nvswitch_managers.has_device(local.device);
    let ports = physical_ports(devices)
        .filter(carries_traffic)
        .collect_vec();
    for device in devices
        .iter()
        .filter(|device| device.kind == DeviceKind::Smi)
    {
        judge_planes(device, found);
    }
    judge_down_ports(model, &ports, found);
    let rates = ports
        .iter()
        .filter_map(|local| Some((local.kind(), mbps(*local)?)));
    let mut rates = rates.into_group_map();
    for alike in rates.values_mut() {
        alike.sort_unstable();
    }
    for &local in &ports {
        if let Some(alike) = rates.get(&local.kind()) {
            judge_rate(model, local, alike, found);
        }
    }
    judge_waiting_ports(model, &ports, found);
    judge_virtual_functions(devices, found);
    for &local in ports
        .iter()
        .filter(|local| !model.has_subnet_counters_of(**local))
    {
        errors::judge_local_port(model, local, found);
    }
}

/// The planes of a NIC share one cable, so one that is down beside others that are up is not merely
/// uncabled.
fn judge_planes(device: &RdmaDevice, found: &mut Observations) {
    let planes = device.ports.len();
    let down = device
        .ports
        .iter()
        .filter(|plane| plane.is_down())
        .map(|plane| plane.number)
        .collect_vec();
    if !down.is_empty() && down.len() < planes {
        let fault = LocalPortFault::PlanesDown {
            device: device.name.clone(),
            planes,
            down,
        };
        found
            .add(&LOCAL_DOWN, Status::Warn, fault)
            .blame(Target::Device(device.name.clone()));
    }
}

fn judge_down_ports(model: &Model, ports: &[NicPort], found: &mut Observations) {
    let pairs = model.direct_pairs().collect_vec();
    let mut spares = Vec::new();
    for &local in ports.iter().filter(|local| local.port.is_down()) {
        let Some(pair) = pair_left_without_port(model, &pairs, local, ports) else {
            if let Some(fault) = why_not_spare(local, ports) {
                found
                    .add(&LOCAL_DOWN, Status::Warn, fault)
                    .blame(local.into());
            } else {
                spares.push(local);
            }
            continue;
        };
        let fault = LocalPortFault::GpusNicDown {
            gpu: pair.gpu,
            physical: local.port.physical,
        };
        found
            .add(&LOCAL_DOWN, Status::Fail, fault)
            .blame(local.into())
            .affects([pair.nic, pair.gpu]);
    }
    let status = if spares.len() == ports.len() {
        Status::Warn
    } else {
        Status::Note
    };
    for local in spares {
        found
            .add(&LOCAL_DOWN, status, LocalPortFault::SpareDown)
            .blame(local.into())
            .joined();
    }
    for pair in pairs {
        let devices = model.rdma_devices(model.tree[pair.nic].address);
        if devices
            .flat_map(|device| &device.ports)
            .any(|port| port.state.is_some())
        {
            found.judged(&LOCAL_DOWN);
        }
    }
}

fn why_not_spare(down: NicPort, ports: &[NicPort]) -> Option<LocalPortFault> {
    if down.port.physical == Some(PhysicalState::LinkUp) && !down.port.ethernet {
        return Some(LocalPortFault::DownWithLink);
    }
    let lid = down.port.lid.filter(|lid| UNICAST_LIDS.contains(lid))?;
    let kind = down.kind();
    let has_live_like = ports
        .iter()
        .any(|other| other.port.is_active() && other.kind() == kind);
    (has_live_like && !down.port.ethernet).then_some(LocalPortFault::WentDown { lid })
}

/// A subnet manager does not bring up a VF that has no GUID.
fn judge_virtual_functions(devices: &[RdmaDevice], found: &mut Observations) {
    let without_guid = devices
        .iter()
        .filter(|device| device.is_virtual() && device.node_guid.is_none());
    for local in without_guid.flat_map(RdmaDevice::nic_ports) {
        if !local.port.ethernet && local.port.state.is_some_and(PortState::is_waiting) {
            found
                .add(&STUCK, Status::Warn, LocalPortFault::NoGuid)
                .blame(local.into())
                .joined();
        }
    }
}

/// The GPU whose own NIC this is, unless the card has another port that is up.
fn pair_left_without_port(
    model: &Model,
    pairs: &[Pair],
    down: NicPort,
    ports: &[NicPort],
) -> Option<Pair> {
    let card = down.device.card()?;
    if ports
        .iter()
        .any(|other| other.device.card() == Some(card) && !other.port.is_down())
    {
        return None;
    }
    pairs
        .iter()
        .copied()
        .find(|pair| model.tree[pair.nic].address.card() == card)
}

fn mbps(local: NicPort) -> Option<u32> {
    local
        .port
        .live_gbps()
        .map(|gbps| (gbps * 1000.0).round() as u32)
}

/// `alike` are the rates of its kind, slowest first.
fn judge_rate(model: &Model, local: NicPort, alike: &[u32], found: &mut Observations) {
    let Some(own) = mbps(local) else { return };
    let faster = &alike[alike.partition_point(|other| *other <= own)..];
    if !faster.is_empty() {
        found.withhold_pass(&LOCAL_SLOW);
    } else if alike.len() > 1 {
        found.judged(&LOCAL_SLOW);
    }
    let is_on_one_lane =
        !local.port.ethernet && local.port.rate.is_some_and(|rate| rate.lanes == 1);
    let observation = match faster.last() {
        Some(&best_mbps) if faster.len() * 2 >= alike.len() => found.add(
            &LOCAL_SLOW,
            Status::Warn,
            LocalPortFault::SlowerThanMost {
                mbps: own,
                best_mbps,
            },
        ),
        _ if is_on_one_lane => found.add(
            &LOCAL_SLOW,
            Status::Warn,
            LocalPortFault::OneLane { mbps: own },
        ),
        // A few fast storage ports do not make the many slower ones wrong.
        Some(_) => found
            .add(&LOCAL_SLOW, Status::Note, LocalPortFault::SlowerThanAFew)
            .joined(),
        None => return,
    };
    // Where the sweep saw the link, it has said more than sysfs can.
    observation
        .blame(local.into())
        .unless(model.place_in_fabric(local).map(Echo::FaultyPort));
}

/// Those whose links the sweep saw are judged with the subnet.
fn judge_waiting_ports(model: &Model, ports: &[NicPort], found: &mut Observations) {
    let is_waiting_unseen = |local: &&NicPort| {
        let place = model.place_in_fabric(**local);
        !local.port.ethernet
            && local.port.state.is_some_and(PortState::is_waiting)
            && place.and_then(|at| model.graph.fabric.peer(at)).is_none()
    };
    let (unmanaged, stuck): (Vec<NicPort>, Vec<NicPort>) = ports
        .iter()
        .filter(is_waiting_unseen)
        .partition(|local| local.port.sm_lid.unwrap_or(0) == 0);
    for local in unmanaged {
        found
            .add(&NO_SM, Status::Fail, LocalPortFault::NoManagerSeen)
            .blame(local.into())
            .joined();
    }
    for local in stuck {
        found
            .add(&STUCK, Status::Fail, LocalPortFault::NotActive)
            .blame(local.into())
            .joined();
    }
}
