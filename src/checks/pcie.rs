//! The PCIe links on the way to each GPU and NIC, and their errors.

use super::finding::{Findings, Status};
use super::rules::*;
use crate::data::counted;
use crate::data::pci::AerCounts;
use crate::model::tree::{Hop, Id, LinkRate, Tree};
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Enumeration leaves this bit set on healthy machines.
const UNSUPPORTED_REQUEST: u32 = 1 << 20;

pub fn name_or_count(tree: &Tree, ids: &[Id], noun: &str) -> String {
    if let [only] = ids {
        tree.describe(*only)
    } else {
        counted(ids.len(), noun)
    }
}

pub fn check(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let devices = tree.having(|role| role.is_nic() || matches!(role, Role::Gpu | Role::DataDirect));
    let on_paths = devices
        .iter()
        .flat_map(|device| tree.lineage(*device))
        .sorted()
        .dedup()
        .collect_vec();
    for id in on_paths
        .iter()
        .copied()
        .filter(|id| tree[*id].registers.unresponsive)
    {
        if tree[id]
            .parent
            .is_none_or(|parent| !tree[parent].registers.unresponsive)
        {
            found
                .add(
                    &PCIE_UNRESPONSIVE,
                    Status::Fail,
                    format!("{} reads all ones", tree.describe(id)),
                )
                .blame_pci(tree, [id])
                .brief("off the bus");
        }
    }
    found.passed(
        &PCIE_UNRESPONSIVE,
        on_paths
            .iter()
            .filter(|id| tree.function(**id).config.is_some())
            .count(),
        "function",
    );
    check_errors(tree, &on_paths, found);
    // A hypervisor makes up the links above a device, but its own registers are often the real ones.
    if model.snapshot.host.guest && devices.iter().all(|device| tree[*device].parent.is_none()) {
        return;
    }
    // The functions of one card share a link.
    let mut links: BTreeMap<Id, (Hop, Vec<Id>)> = BTreeMap::new();
    for device in devices
        .iter()
        .copied()
        .filter(|id| !tree[*id].registers.unresponsive)
    {
        for hop in tree.hops(device) {
            links
                .entry(hop.port.unwrap_or(hop.device))
                .or_insert((hop, Vec::new()))
                .1
                .push(device);
        }
    }
    let judged = links
        .values()
        .filter(|(hop, served)| check_link(tree, *hop, served, found).is_some())
        .count();
    found.passed(&PCIE_WIDTH, judged, "link");
    found.passed(&PCIE_SPEED, judged, "link");
    check_port_demand(model, found);
}

/// None if the link's rates are not known.
fn check_link(tree: &Tree, hop: Hop, served: &[Id], found: &mut Findings) -> Option<()> {
    let Some((port, expected)) = hop.port.zip(hop.expected) else {
        check_lone_end(tree, hop.device, served, found);
        return None;
    };
    let current = hop.current?;
    let ends = [hop.device, port];
    let name = format!(
        "The link from {} to {}",
        tree.describe(port),
        tree.describe(hop.device)
    );
    let mut add = |rule, status, says: String, brief: String| {
        let finding = found
            .add(rule, status, format!("{name} {says}"))
            .blame_pci(tree, ends)
            .affects(tree, served.iter().copied())
            .brief(brief);
        if !served.contains(&hop.device) {
            finding.because(format!(
                "It serves {}.",
                served.iter().map(|id| tree.describe(*id)).join(", ")
            ));
        }
    };
    let shortfall = format!("runs at {current}; both ends can do {expected}");
    // AMD's and Intel's GPUs have a switch of their own on the board, and its link idles with them.
    let vendor = |id: Id| tree[id].identity.vendor;
    let may_idle = served
        .iter()
        .all(|id| tree[*id].role() == Role::Gpu && vendor(*id) == vendor(hop.device));
    let pinned = ends.into_iter().find_map(|end| {
        let registers = &tree[end].registers;
        let target = registers
            .target_speed
            .filter(|target| *target < expected.generation);
        let cause = target.map(|target| format!("has a target speed of Gen{target}"));
        cause
            .or(registers
                .speed_change_disabled
                .then(|| "has speed changes disabled".into()))
            .map(|cause| format!("{} {cause}", tree[end].address))
    });
    if current.width < expected.width {
        add(
            &PCIE_WIDTH,
            Status::Fail,
            shortfall.clone(),
            format!("x{} of x{}", current.width, expected.width),
        );
    }
    let slow = format!("Gen{} of Gen{}", current.generation, expected.generation);
    match pinned {
        _ if current.generation >= expected.generation => {}
        Some(cause) => add(
            &PCIE_SPEED,
            Status::Fail,
            format!("{shortfall}, and {cause}"),
            slow,
        ),
        None if may_idle => add(
            &PCIE_SPEED,
            Status::Note,
            format!("{shortfall}. A GPU slows its link when idle"),
            "idle".into(),
        ),
        None => add(&PCIE_SPEED, Status::Fail, shortfall, slow),
    }
    if let Some(card) = LinkRate::maximum(tree[hop.device].link)
        .filter(|card| *card != expected && served.contains(&hop.device))
    {
        add(
            &PCIE_SLOT,
            Status::Note,
            format!("is limited to {expected} by the slot; the card can do {card}"),
            "slower slot".into(),
        );
    }
    Some(())
}

/// Without the port's registers, a fault cannot be told from a narrow slot.
fn check_lone_end(tree: &Tree, device: Id, served: &[Id], found: &mut Findings) {
    let link = tree[device].link;
    let Some((current, best)) = LinkRate::current(link).zip(LinkRate::maximum(link)) else {
        return;
    };
    if served.contains(&device) && current.width < best.width {
        let message = format!(
            "{} runs at {current}, and can do {best}",
            tree.describe(device)
        );
        found
            .add(&PCIE_WIDTH, Status::Warn, message)
            .blame_pci(tree, [device])
            .brief(format!("x{} of x{}", current.width, best.width))
            .because("The port above it is not shown, so the slot itself may be that narrow.");
    }
}

fn check_port_demand(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let capacity = |nic: Id| {
        tree.hops(nic)
            .iter()
            .filter_map(|hop| hop.expected)
            .map(LinkRate::gbps)
            .reduce(f32::min)
    };
    let cards = tree
        .having(Role::is_nic)
        .into_iter()
        .into_group_map_by(|nic| tree[*nic].address.card());
    let card = |functions: Vec<Id>| {
        let devices = functions
            .iter()
            .flat_map(|nic| model.rdma_devices(tree[*nic].address))
            .collect_vec();
        let ports = devices
            .iter()
            .flat_map(|device| &device.ports)
            .filter(|port| port.is_active())
            .unique_by(|port| port.guid.ok_or(*port as *const _));
        Some((
            devices.first()?.system_guid,
            functions[0],
            ports.filter_map(|port| port.gbps).sum::<f32>(),
            capacity(functions[0])?,
        ))
    };
    // A Socket Direct adapter shows its ports once on each of its two links, and a Data Direct one has a second path.
    let adapters = cards
        .into_values()
        .filter_map(card)
        .into_group_map_by(|(system, nic, ..)| system.ok_or(*nic));
    for halves in adapters
        .into_values()
        .sorted_by_key(|halves| halves.iter().map(|half| half.1).min())
    {
        let nic = halves.iter().map(|half| half.1).min().unwrap_or_default();
        let (demand, supply) = (
            halves.iter().map(|half| half.2).fold(0.0, f32::max),
            halves.iter().map(|half| half.3).sum::<f32>(),
        );
        if demand > supply
            && model
                .layout
                .complexes
                .iter()
                .all(|complex| !complex.nics.contains(&nic))
        {
            let message = format!(
                "{} has {demand:.0} Gb/s of active ports behind {supply:.0} Gb/s of PCIe",
                tree.describe(nic)
            );
            found
                .add(&PCIE_SLOT, Status::Note, message)
                .blame_pci(tree, [nic])
                .brief("ports outrun slot");
        }
    }
}

fn check_errors(tree: &Tree, on_paths: &[Id], found: &mut Findings) {
    let spelled = |counts: AerCounts| {
        let each = [
            (counts.fatal, "fatal"),
            (counts.nonfatal, "non-fatal"),
            (counts.correctable, "correctable"),
        ];
        each.into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, kind)| format!("{count} {kind}"))
            .join(", ")
    };
    for &id in on_paths {
        let function = tree.function(id);
        let total = function.aer.unwrap_or_default();
        let earlier = function.aer_earlier.unwrap_or(total);
        let rise = AerCounts {
            correctable: total.correctable.saturating_sub(earlier.correctable),
            nonfatal: total.nonfatal.saturating_sub(earlier.nonfatal),
            fatal: total.fatal.saturating_sub(earlier.fatal),
        };
        let latched = tree[id].registers.uncorrectable_status & !UNSUPPORTED_REQUEST;
        let (status, says) = if rise != AerCounts::default() {
            (
                if rise.fatal > 0 || rise.nonfatal > 0 {
                    Status::Fail
                } else {
                    Status::Warn
                },
                format!("is counting PCIe errors: {} while watched", spelled(rise)),
            )
        } else if total != AerCounts::default() {
            (
                Status::Note,
                format!("has counted PCIe errors since boot: {}", spelled(total)),
            )
        } else if latched != 0 {
            (
                Status::Note,
                format!(
                    "has logged an uncorrectable PCIe error: its AER status is {latched:#010x}"
                ),
            )
        } else {
            continue;
        };
        found
            .add(
                &PCIE_ERRORS,
                status,
                format!("{} {says}", tree.describe(id)),
            )
            .blame_pci(tree, [id])
            .brief("PCIe errors");
    }
    found.passed(
        &PCIE_ERRORS,
        on_paths
            .iter()
            .filter(|id| tree.function(**id).aer_earlier.is_some())
            .count(),
        "function",
    );
}
