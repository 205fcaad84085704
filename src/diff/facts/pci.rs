//! The facts about PCI functions.

use super::{ALL_ONES, About, Facts, NO_DRIVER, PRESENT, Topic};
use crate::data::pci::{Acs, AerCounts, Fact, PortType, Recorded, Registers};
use crate::diff::ChangeId;
use crate::model::acs::bit_names;
use crate::model::tree::{Id, LinkRate, Tree};
use crate::model::{Model, Role};
use itertools::Itertools;

/// The seven controls, from Source Validation to Direct Translated P2P.
const ACS_CONTROLS: u16 = 0x7f;
const MIB: u64 = 1 << 20;

pub(super) fn add(facts: &mut Facts, model: &Model) {
    let tree = &model.tree;
    let recorded = model.snapshot.pci.recorded;
    if places_every_function(recorded) {
        facts.exhaustive.insert(ChangeId::PcieFunction.into());
        if recorded.every_class {
            facts.exhaustive.insert(Topic::ChipsetFunction);
        }
    }
    // Without its parents, a function has no position.
    if !recorded.parents {
        return;
    }
    for id in tree.ids().filter(|id| tree[*id].role() != Role::Virtual) {
        let place = position(tree, id);
        if tree[id].role().is_bridge() {
            facts.bridges.insert(place.clone(), tree[id].subject());
        }
        let mut about = About {
            facts,
            place,
            name: tree.describe(id),
            subject: Some(tree[id].subject()),
        };
        add_identity(&mut about, tree, id);
        add_registers(&mut about, &tree[id].registers);
        add_link(&mut about, tree, id);
        add_kernel_settings(&mut about, tree, id);
        if let Some(aer) = tree.function(id).aer {
            add_errors(&mut about, aer);
        }
    }
}

/// Whether the source gives the position of each function that there is.
pub(super) fn places_every_function(recorded: Recorded) -> bool {
    recorded.every_function && recorded.parents
}

/// The root bus, then the slot at each level.
pub(super) fn position(tree: &Tree, id: Id) -> String {
    let lineage = tree
        .lineage(id)
        .map(|above| tree[above].address)
        .collect_vec();
    let slots = lineage
        .iter()
        .rev()
        .map(|address| format!("{:02x}.{}", address.device, address.function))
        .join("/");
    match lineage.last() {
        Some(top) => format!("{:08x}:{:02x}/{slots}", top.domain, top.bus),
        None => slots,
    }
}

/// That it is there, whether it answers, and what it is.
fn add_identity(about: &mut About, tree: &Tree, id: Id) {
    let entry = &tree[id];
    let function = tree.function(id);
    if function.is_chipset() {
        about.setting(Topic::ChipsetFunction, "", Some(PRESENT));
    } else {
        about.setting(ChangeId::PcieFunction, "", Some(PRESENT));
    }
    if function.config.is_some() || function.decoded.is_some() {
        let answer = if entry.registers.unresponsive {
            ALL_ONES
        } else {
            "answers"
        };
        about.setting(ChangeId::PcieUnresponsive, "config space", Some(answer));
    }
    if let Some(vendor) = entry.identity.vendor
        && let Some(device) = entry.identity.device
    {
        let ids = format!("{vendor:04x}:{device:04x}");
        about.setting(ChangeId::PcieModel, "ids", Some(ids));
    }
    let serial = entry.vpd.as_ref().and_then(|vpd| vpd.field("SN"));
    about.identity(ChangeId::PcieSerial, "serial number", serial);
}

fn add_registers(about: &mut About, registers: &Registers) {
    about.setting(ChangeId::AcsControl, "ACS", acs_control(registers.acs));
    about.setting(ChangeId::AtsState, "ATS", ats_state(registers.ats));
    about.setting(ChangeId::PciePayload, "max payload", registers.max_payload);
    let read_request = registers.max_read_request;
    about.setting(ChangeId::PcieReadRequest, "max read request", read_request);
    let ordering = registers.relaxed_ordering.map(on_or_off);
    about.setting(ChangeId::PcieRelaxedOrdering, "relaxed ordering", ordering);
}

fn acs_control(acs: Fact<Acs>) -> Option<String> {
    match acs {
        Fact::Present(Acs { control, .. }) => {
            let text = format!("{:#06x} {}", control & ACS_CONTROLS, bit_names(control));
            Some(text.trim_end().to_owned())
        }
        Fact::Absent => Some("no ACS".into()),
        Fact::Unknown => None,
    }
}

fn ats_state(ats: Fact<bool>) -> Option<&'static str> {
    match ats {
        Fact::Present(is_on) => Some(on_or_off(is_on)),
        Fact::Absent => Some("none"),
        Fact::Unknown => None,
    }
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

fn add_link(about: &mut About, tree: &Tree, id: Id) {
    let link = tree[id].link;
    about.setting(
        ChangeId::PcieCapability,
        "best link",
        LinkRate::maximum(link),
    );
    // One end tells of a link.
    if !is_lower_end(tree, id) {
        return;
    }
    let width = link.width.map(|width| format!("x{width}"));
    about.setting(ChangeId::PcieWidth, "link width", width);
    if !slows_when_idle(tree, id) {
        let speed = link.speed.map(|speed| format!("Gen{speed}"));
        about.setting(ChangeId::PcieSpeed, "link speed", speed);
    }
}

fn is_lower_end(tree: &Tree, id: Id) -> bool {
    let entry = &tree[id];
    entry.address.function == 0
        && (!entry.role().is_bridge()
            || entry.registers.port_type == Some(PortType::Upstream)
            || tree.is_upstream_port(id))
}

/// A GPU's speed follows its load, and so does that of a bridge on its board.
fn slows_when_idle(tree: &Tree, id: Id) -> bool {
    let vendor = tree[id].identity.vendor;
    let is_own_gpu = |id: Id| tree[id].role() == Role::Gpu && tree[id].identity.vendor == vendor;
    is_own_gpu(id) || tree.below(id).into_iter().any(is_own_gpu)
}

fn add_kernel_settings(about: &mut About, tree: &Tree, id: Id) {
    let function = tree.function(id);
    let role = tree[id].role();
    if tree.pci.shows_driver_of(function) {
        let driver = function.driver.as_deref().unwrap_or(NO_DRIVER);
        about.setting(ChangeId::PcieDriver, "driver", Some(driver));
    }
    let numa_node = function.numa_node.filter(|node| *node >= 0);
    about.setting(ChangeId::PcieNuma, "NUMA node", numa_node);
    if role == Role::Gpu || role.is_nic() {
        let is_ungrouped = tree.pci.shows_group_of(function) && function.iommu_group.is_none();
        let mode = function
            .iommu_domain
            .as_deref()
            .or(is_ungrouped.then_some("off"));
        about.setting(ChangeId::IommuMode, "IOMMU", mode);
    }
    if role == Role::Gpu {
        let size = function
            .largest_bar
            .map(|bytes| format!("{} MiB", bytes / MIB));
        about.setting(ChangeId::PcieBar, "largest BAR", size);
    }
}

fn add_errors(about: &mut About, aer: AerCounts) {
    for (detail, count) in [
        ("correctable errors", aer.correctable),
        (
            "uncorrectable errors",
            aer.fatal.saturating_add(aer.nonfatal),
        ),
    ] {
        about.counter(ChangeId::PcieErrors, detail, Some(count));
    }
}
