//! The host's own ports, as sysfs shows them.

use super::FabricVerdict;
use super::finding::{Findings, Status, Subject};
use super::rules::*;
use crate::data::counters;
use crate::data::fabric::PortState;
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use crate::data::{PciAddress, shell_word};
use crate::model::Model;
use crate::model::activity::History;
use itertools::Itertools;

type Local<'a> = (&'a RdmaDevice, &'a RdmaPort);

fn name((device, port): &Local) -> String {
    if device.ports.len() > 1 {
        format!("{} port {}", device.name, port.number)
    } else {
        device.name.to_string()
    }
}

fn subjects<'a>(ports: impl IntoIterator<Item = &'a Local<'a>>) -> impl Iterator<Item = Subject> {
    ports
        .into_iter()
        .map(|(device, _)| Subject::Device(device.name.clone()))
        .unique()
}

pub fn check(model: &Model, fabric: &FabricVerdict, found: &mut Findings) {
    let is_manager = |device| model.nvswitch_managers.has_device(device);
    let devices = model
        .snapshot
        .rdma
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf && !is_manager(device));
    let ports = devices
        .flat_map(|device| device.ports.iter().map(move |port| (device, port)))
        .collect_vec();
    check_planes(model, found);
    check_down(model, &ports, found);
    // Where the sweep saw the link, it has said more than sysfs can.
    let place = |(device, port): &Local| model.place_in_fabric(device, port);
    let is_explained = |local: &Local| {
        place(local)
            .and_then(|at| fabric.about_port(&model.graph, at))
            .is_some_and(|finding| finding.status.is_problem())
    };
    check_slow(&ports, &is_explained, found);
    let is_waiting =
        |(_, port): &Local| !port.ethernet && port.state.is_some_and(PortState::is_waiting);
    let unswept = ports.iter().filter(|local| {
        is_waiting(local) && place(local).is_none_or(|at| model.graph.fabric.peer(at).is_none())
    });
    let (unmanaged, stuck): (Vec<_>, Vec<_>) =
        unswept.partition(|(_, port)| port.sm_lid.unwrap_or(0) == 0);
    for (rule, ports, says) in [
        (
            &NO_SM,
            unmanaged,
            "in Init, and no subnet manager has been seen",
        ),
        (&STUCK, stuck, "up, but not Active"),
    ] {
        if !ports.is_empty() {
            found
                .add(
                    rule,
                    Status::Fail,
                    format!("{}: {says}", ports.iter().copied().map(name).join(", ")),
                )
                .blame(subjects(ports))
                .brief("in Init");
        }
    }
    let has_agent_reading = |local: &&Local| {
        place(local).is_some_and(|at| model.traffic.reading(&model.graph, at).is_some())
    };
    ports
        .iter()
        .filter(|local| !has_agent_reading(local))
        .for_each(|local| check_errors(model, local, found));
}

/// The planes of a NIC share one cable, so one that is down beside others that are up is not merely uncabled.
fn check_planes(model: &Model, found: &mut Findings) {
    for device in model
        .snapshot
        .rdma
        .iter()
        .filter(|device| device.kind == DeviceKind::Smi)
    {
        let down = device
            .ports
            .iter()
            .filter(|plane| plane.is_down())
            .map(|plane| plane.number)
            .collect_vec();
        if !down.is_empty() && down.len() < device.ports.len() {
            let planes = device.ports.len();
            let message = format!(
                "{}: of {planes} planes, these are down: {}",
                device.name,
                down.iter().join(", ")
            );
            found
                .add(&LOCAL_DOWN, Status::Warn, message)
                .blame([Subject::Device(device.name.clone())])
                .brief("plane down");
        }
    }
}

fn check_down(model: &Model, ports: &[Local], found: &mut Findings) {
    let tree = &model.tree;
    let card = |device: &RdmaDevice| device.pci.map(PciAddress::card);
    let own = model.direct_pairs().collect_vec();
    let mut spare = Vec::new();
    for local in ports.iter().filter(|(_, port)| port.is_down()) {
        let is_card_up = ports
            .iter()
            .any(|(device, port)| card(device) == card(local.0) && !port.is_down());
        match own
            .iter()
            .find(|(_, nic)| Some(tree[*nic].address.card()) == card(local.0))
            .filter(|_| !is_card_up)
        {
            Some((gpu, nic)) => {
                let message = format!(
                    "{} is down, and it is the NIC of {}",
                    name(local),
                    tree.describe(*gpu)
                );
                let finding = found
                    .add(&LOCAL_DOWN, Status::Fail, message)
                    .blame(subjects([local]))
                    .affects(tree, [*nic, *gpu])
                    .brief("port down");
                finding.evidence(
                    local
                        .1
                        .physical
                        .iter()
                        .map(|state| format!("Its physical state is {state:?}.")),
                );
                finding.command(format!(
                    "mlxlink -d {} -p {}",
                    shell_word(&local.0.name),
                    local.1.number
                ));
            }
            None => spare.push(local),
        }
    }
    if !spare.is_empty() {
        let status = if spare.len() == ports.len() {
            Status::Warn
        } else {
            Status::Note
        };
        let message = format!(
            "Down, and perhaps not cabled: {}",
            spare.iter().copied().map(name).join(", ")
        );
        found
            .add(&LOCAL_DOWN, status, message)
            .blame(subjects(spare))
            .brief("port down");
    }
    let has_state = |nic| {
        model
            .rdma_devices(tree[nic].address)
            .flat_map(|device| &device.ports)
            .any(|port| port.state.is_some())
    };
    found.passed(
        &LOCAL_DOWN,
        own.iter().filter(|(_, nic)| has_state(*nic)).count(),
        "GPU",
    );
}

fn check_slow(ports: &[Local], is_explained: &dyn Fn(&Local) -> bool, found: &mut Findings) {
    let up = ports
        .iter()
        .filter_map(|local| Some((local, local.1.live_gbps()?)))
        .collect_vec();
    let kind = |(device, port): &Local| (device.device_id, device.board_id.clone(), port.ethernet);
    let (mut compared, mut any_differ, mut outrun) = (0, false, Vec::new());
    for (local, gbps) in &up {
        let alike = up
            .iter()
            .filter(|(other, _)| kind(other) == kind(local))
            .map(|(_, gbps)| *gbps)
            .collect_vec();
        let faster = alike
            .iter()
            .copied()
            .filter(|other| other > gbps)
            .collect_vec();
        let best = faster.iter().copied().fold(0.0, f32::max);
        compared += usize::from(alike.len() > 1);
        any_differ |= !faster.is_empty();
        let (says, brief) = match local.1.rate {
            _ if is_explained(local) => continue,
            _ if faster.len() * 2 >= alike.len() => (
                format!("and others of its model at {best}"),
                format!("{gbps} of {best} Gb/s"),
            ),
            Some(rate) if rate.lanes == 1 && !local.1.ethernet => {
                ("on one lane".into(), "one lane".into())
            }
            // A few fast storage ports do not make the many slower ones wrong.
            _ => {
                outrun.extend((!faster.is_empty()).then_some(*local));
                continue;
            }
        };
        let message = format!("{} runs at {gbps} Gb/s, {says}", name(local));
        found
            .add(&LOCAL_SLOW, Status::Warn, message)
            .blame(subjects([*local]))
            .brief(brief);
    }
    if !outrun.is_empty() {
        let message = format!(
            "Slower than a few others of their model: {}",
            outrun.iter().copied().map(name).join(", ")
        );
        found
            .add(&LOCAL_SLOW, Status::Note, message)
            .blame(subjects(outrun))
            .brief("others are faster");
    }
    found.passed(&LOCAL_SLOW, if any_differ { 0 } else { compared }, "port");
}

fn check_errors(model: &Model, local: &Local, found: &mut Findings) {
    let history = History::of(&model.snapshot.activity, &local.0.name, local.1.number);
    let (mut rising, mut old, mut saturated) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_interval = false;
    for counter in &counters::ERRORS {
        let (total, growth) = (
            history.total(&[counter.name]).unwrap_or(0),
            history.recent_growth(&[counter.name]),
        );
        has_interval |= growth.is_some();
        match growth {
            Some((grown @ 1.., seconds)) => {
                rising.push(format!("{} +{grown} in {seconds:.0} s", counter.name))
            }
            _ if total == counter.maximum() => saturated.push(counter.name.to_owned()),
            _ if total > 0 => old.push(format!("{} {total}", counter.name)),
            _ => {}
        }
    }
    let reports = [
        (&ERRORS, Status::Fail, "errors are rising", rising),
        (
            &SATURATED,
            if has_interval {
                Status::Unknown
            } else {
                Status::Note
            },
            "saturated counters",
            saturated,
        ),
        (&ERRORS, Status::Note, "old errors", old),
    ];
    for (rule, status, says, counts) in reports
        .into_iter()
        .filter(|(.., counts)| !counts.is_empty())
    {
        found
            .add(
                rule,
                status,
                format!("{}: {says}: {}", name(local), counts.join(", ")),
            )
            .blame(subjects([local]))
            .brief(says);
    }
}
