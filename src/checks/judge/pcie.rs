//! The PCIe links on the way to each GPU and NIC, and their errors.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::{PCIE_ERRORS, PCIE_SLOT, PCIE_SPEED, PCIE_UNRESPONSIVE, PCIE_WIDTH};
use crate::data::counters::{BYTES_IN_WORD, RCV_DATA, XMIT_DATA};
use crate::data::pci::AerCounts;
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::data::{Guid, PciAddress};
use crate::model::activity::History;
use crate::model::tree::{Hop, Id, LinkRate, Tree};
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// Enumeration leaves this bit of AER's status set on healthy machines.
const UNSUPPORTED_REQUEST: u32 = 1 << 20;

/// 8 Gb/s, which is more than housekeeping.
const BUSY_BYTES_A_SECOND: f64 = 1e9;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum PcieFault {
    Unresponsive,
    ErrorsRising(AerCounts),
    OldErrors(AerCounts),
    ErrorLatched {
        status: u32,
    },
    Link(RatedLink, Shortfall),
    /// The port above the device is not shown, so a fault cannot be told from a narrow slot.
    NarrowEnd {
        current: LinkRate,
        best: LinkRate,
    },
    PortsOutrunSlot {
        ports_gbps: u32,
        pcie_gbps: u32,
    },
}

/// A link whose two ends are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct RatedLink {
    pub port: Id,
    pub device: Id,
    pub current: LinkRate,
    pub expected: LinkRate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Shortfall {
    Narrow,
    Slow,
    /// Slow, as a GPU's link is while it is idle.
    Idle,
    /// Slower than its twins, while its NIC is busy.
    SlowUnderLoad,
    NarrowerThanTwin {
        twin: LinkRate,
    },
    TargetSpeed {
        end: Id,
        generation: u8,
    },
    SpeedChangesDisabled {
        end: Id,
    },
    SlowerSlot {
        card: LinkRate,
    },
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let tree = &model.tree;
    let devices = tree.having(Role::is_gpudirect_end);
    let on_paths: BTreeSet<Id> = devices
        .iter()
        .flat_map(|device| tree.lineage(*device))
        .collect();
    for &id in &on_paths {
        judge_answering(tree, id, found);
    }
    for &id in &on_paths {
        judge_errors(tree, id, found);
    }
    // A hypervisor makes up the links above a device, but its own registers are often the real
    // ones. A listing cut down to its link lines does not say what each function is.
    for id in tree.ids().filter(|id| tree.function(*id).is_anonymous()) {
        judge_lone_end(tree, id, found);
    }
    if model.is_guest {
        for &device in devices.iter().filter(|id| tree[**id].parent.is_some()) {
            judge_lone_end(tree, device, found);
        }
        return;
    }
    let links = links_above(tree, &devices);
    let fastest = Fastest::among(tree, &links);
    for link in &links {
        judge_link(model, link, &fastest, found);
    }
    judge_port_demand(model, found);
}

/// The best that a link runs at, for each model of device in each model of port.
struct Fastest(BTreeMap<[Option<u16>; 2], LinkRate>);

impl Fastest {
    fn key(tree: &Tree, hop: Hop) -> [Option<u16>; 2] {
        [Some(hop.device), hop.port].map(|end| tree[end?].identity.device)
    }

    fn among(tree: &Tree, links: &[ServingLink]) -> Self {
        let rates = links
            .iter()
            .filter_map(|link| Some((Self::key(tree, link.hop), link.hop.current?)));
        let fastest = rates
            .into_grouping_map()
            .max_by(|_, a, b| a.gbps().total_cmp(&b.gbps()));
        Self(fastest.into_iter().collect())
    }

    fn twin_of(&self, tree: &Tree, hop: Hop) -> Option<LinkRate> {
        self.0.get(&Self::key(tree, hop)).copied()
    }
}

/// A bridge that has fallen off the bus is the cause of all that is silent below it.
fn judge_answering(tree: &Tree, id: Id, found: &mut Observations) {
    let is_silent = |id: Id| tree[id].registers.unresponsive;
    if tree.function(id).config.is_some() {
        found.judged(&PCIE_UNRESPONSIVE);
    }
    if is_silent(id) && !tree[id].parent.is_some_and(is_silent) {
        found
            .add(&PCIE_UNRESPONSIVE, Status::Fail, PcieFault::Unresponsive)
            .blame_function(id);
    }
}

fn judge_errors(tree: &Tree, id: Id, found: &mut Observations) {
    let function = tree.function(id);
    let total = function.aer.unwrap_or_default();
    let mut rise = AerCounts::default();
    if let (Some(earlier), Some(latest)) = (function.aer_earlier, function.aer) {
        rise = latest.rise_since(earlier);
        found.judged(&PCIE_ERRORS);
    }
    let latched = tree[id].registers.uncorrectable_status & !UNSUPPORTED_REQUEST;
    let (status, fault) = if rise.uncorrectable() > 0 {
        (Status::Fail, PcieFault::ErrorsRising(rise))
    } else if rise.correctable > 0 {
        (Status::Warn, PcieFault::ErrorsRising(rise))
    } else if total != AerCounts::default() {
        (Status::Note, PcieFault::OldErrors(total))
    } else if latched != 0 {
        (Status::Note, PcieFault::ErrorLatched { status: latched })
    } else {
        return;
    };
    found.add(&PCIE_ERRORS, status, fault).blame_function(id);
}

struct ServingLink {
    hop: Hop,
    /// The GPUs and NICs at or below it.
    served: Vec<Id>,
}

/// The functions of one card share a link.
fn links_above(tree: &Tree, devices: &[Id]) -> Vec<ServingLink> {
    let mut by_port: BTreeMap<Id, ServingLink> = BTreeMap::new();
    for &device in devices
        .iter()
        .filter(|id| !tree[**id].registers.unresponsive)
    {
        for hop in tree.hops(device) {
            let entry = by_port.entry(hop.port.unwrap_or(hop.device));
            entry
                .or_insert(ServingLink {
                    hop,
                    served: Vec::new(),
                })
                .served
                .push(device);
        }
    }
    by_port.into_values().collect()
}

fn judge_link(model: &Model, serving: &ServingLink, fastest: &Fastest, found: &mut Observations) {
    let tree = &model.tree;
    let ServingLink { hop, served } = serving;
    let is_cards_own = served.contains(&hop.device);
    let (Some(port), Some(expected)) = (hop.port, hop.expected) else {
        if is_cards_own {
            judge_lone_end(tree, hop.device, found);
        }
        return;
    };
    let Some(current) = hop.current else { return };
    found.judged(&PCIE_WIDTH);
    found.judged(&PCIE_SPEED);
    let link = RatedLink {
        port,
        device: hop.device,
        current,
        expected,
    };
    let twin = fastest.twin_of(tree, *hop).unwrap_or(current);
    let mut observe = |rule, status, shortfall| {
        let observation = found.add(rule, status, PcieFault::Link(link, shortfall));
        observation
            .blame_functions([link.device, port])
            .affects(served.iter().copied());
    };
    if current.width < expected.width {
        observe(&PCIE_WIDTH, Status::Fail, Shortfall::Narrow);
    }
    if current.generation < expected.generation {
        let is_twin_faster = twin.generation > current.generation;
        match why_slow(tree, link, served) {
            Shortfall::Idle
                if is_twin_faster && served.iter().any(|gpu| is_nic_busy(model, *gpu)) =>
            {
                observe(&PCIE_SPEED, Status::Warn, Shortfall::SlowUnderLoad);
            }
            Shortfall::Idle => observe(&PCIE_SPEED, Status::Note, Shortfall::Idle),
            why => observe(&PCIE_SPEED, Status::Fail, why),
        }
    }
    if let Some(card) = LinkRate::maximum(tree[link.device].link)
        && is_cards_own
        && card != expected
    {
        // On a board with no slots, two links of one kind are wired alike.
        if twin.width > expected.width && tree.is_on_nvidia_soc(link.device) {
            observe(
                &PCIE_WIDTH,
                Status::Warn,
                Shortfall::NarrowerThanTwin { twin },
            );
        } else {
            observe(&PCIE_SLOT, Status::Note, Shortfall::SlowerSlot { card });
        }
    }
}

fn is_nic_busy(model: &Model, gpu: Id) -> bool {
    let Some(nic) = model.pairing.own_nic(gpu) else {
        return false;
    };
    let mut ports = model
        .rdma_devices(model.tree[nic].address)
        .flat_map(RdmaDevice::nic_ports);
    ports.any(|local| {
        let history = History::of(
            &model.snapshot.activity,
            &local.device.name,
            local.port.number,
        );
        let words = history.recent_growth(&[XMIT_DATA, RCV_DATA]);
        words.is_some_and(|words| {
            words.count as f64 * BYTES_IN_WORD / words.seconds > BUSY_BYTES_A_SECOND
        })
    })
}

fn why_slow(tree: &Tree, link: RatedLink, served: &[Id]) -> Shortfall {
    for end in [link.device, link.port] {
        let registers = &tree[end].registers;
        if let Some(generation) = registers.target_speed
            && generation < link.expected.generation
        {
            return Shortfall::TargetSpeed { end, generation };
        }
        if registers.speed_change_disabled {
            return Shortfall::SpeedChangesDisabled { end };
        }
    }
    // AMD's and Intel's GPUs have a switch of their own on the board, and its link idles with them.
    let is_boards_gpu = |id: &Id| {
        tree[*id].role() == Role::Gpu
            && tree[*id].identity.vendor == tree[link.device].identity.vendor
    };
    if served.iter().all(is_boards_gpu) {
        Shortfall::Idle
    } else {
        Shortfall::Slow
    }
}

fn judge_lone_end(tree: &Tree, device: Id, found: &mut Observations) {
    let link = tree[device].link;
    if let (Some(current), Some(best)) = (LinkRate::current(link), LinkRate::maximum(link))
        && current.width < best.width
    {
        let fault = PcieFault::NarrowEnd { current, best };
        found
            .add(&PCIE_WIDTH, Status::Warn, fault)
            .blame_function(device);
    }
}

/// An adapter's ports, against the PCIe links that feed them.
struct Adapter {
    first_nic: Id,
    system_guid: Option<Guid>,
    ports_gbps: f32,
    pcie_gbps: f32,
}

fn judge_port_demand(model: &Model, found: &mut Observations) {
    for adapter in adapters(model) {
        let nic = adapter.first_nic;
        // A Data Direct NIC has a second path.
        let is_by_design = model
            .layout
            .complexes
            .iter()
            .any(|complex| complex.nics.contains(&nic));
        if adapter.ports_gbps > adapter.pcie_gbps && !is_by_design {
            let fault = PcieFault::PortsOutrunSlot {
                ports_gbps: adapter.ports_gbps.round_ties_even() as u32,
                pcie_gbps: adapter.pcie_gbps.round_ties_even() as u32,
            };
            found
                .add(&PCIE_SLOT, Status::Note, fault)
                .blame_function(nic);
        }
    }
}

fn adapters(model: &Model) -> Vec<Adapter> {
    let mut cards: BTreeMap<PciAddress, Vec<Id>> = BTreeMap::new();
    for nic in model.tree.having(Role::is_nic) {
        cards
            .entry(model.tree[nic].address.card())
            .or_default()
            .push(nic);
    }
    let mut adapters: Vec<Adapter> = Vec::new();
    let mut places: BTreeMap<Guid, usize> = BTreeMap::new();
    for card in cards
        .values()
        .filter_map(|functions| adapter_on_card(model, functions))
    {
        let place = card
            .system_guid
            .map(|guid| *places.entry(guid).or_insert(adapters.len()));
        match place.and_then(|place| adapters.get_mut(place)) {
            // A Socket Direct adapter shows its ports once on each of its two links.
            Some(half) => {
                half.ports_gbps = half.ports_gbps.max(card.ports_gbps);
                half.pcie_gbps += card.pcie_gbps;
            }
            None => adapters.push(card),
        }
    }
    adapters
}

fn adapter_on_card(model: &Model, functions: &[Id]) -> Option<Adapter> {
    let tree = &model.tree;
    let first_nic = *functions.first()?;
    let devices = functions
        .iter()
        .flat_map(|nic| model.rdma_devices(tree[*nic].address))
        .collect_vec();
    let hops = tree.hops(first_nic);
    let link_rates = hops
        .iter()
        .filter_map(|hop| hop.expected)
        .map(LinkRate::gbps);
    Some(Adapter {
        first_nic,
        system_guid: devices.first()?.system_guid,
        ports_gbps: active_gbps(devices.iter().flat_map(|device| &device.ports)),
        pcie_gbps: link_rates.reduce(f32::min)?,
    })
}

/// Two functions can show one port, which then has the same GUID on both.
fn active_gbps<'a>(ports: impl Iterator<Item = &'a RdmaPort>) -> f32 {
    let mut seen = BTreeSet::new();
    let distinct =
        ports.filter(|port| port.is_active() && port.guid.is_none_or(|guid| seen.insert(guid)));
    distinct.filter_map(|port| port.gbps).sum()
}
