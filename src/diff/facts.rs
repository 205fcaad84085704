//! A node as a table of comparable facts. Devices are keyed by PCI position, since names and bus numbers shift.

use super::Change;
use crate::data::Subject;
use crate::data::command_line::without_secrets;
use crate::data::counters;
use crate::data::pci::{Fact, PortType};
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::model::acs::bit_names;
use crate::model::tree::{Id, LinkRate};
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

const FUNCTION: &str = "pcie.function";
const CHIPSET: &str = "pcie.chipset-function";
const DEVICE: &str = "rdma.device";
const MODULE: &str = "host.module";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub place: String,
    pub id: &'static str,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    Setting,
    /// Differs between any two hosts.
    Identity,
    /// Matters only if it rose, on one host.
    Counter,
}

#[derive(Clone)]
pub(super) struct Value {
    pub text: String,
    pub what: String,
    pub subject: Option<Subject>,
    pub nature: Nature,
}

#[derive(Default)]
pub struct Facts {
    pub(super) values: BTreeMap<Key, Value>,
    /// The ids for which a missing fact means that the thing is not there.
    pub(super) exhaustive: BTreeSet<&'static str>,
}

/// Adds the facts about one thing.
struct About<'a> {
    facts: &'a mut Facts,
    place: String,
    name: String,
    subject: Option<Subject>,
}

impl About<'_> {
    fn add(
        &mut self,
        nature: Nature,
        id: &'static str,
        detail: &str,
        value: Option<impl ToString>,
    ) {
        let Some(value) = value else { return };
        let what = [&self.name, detail]
            .into_iter()
            .filter(|part| !part.is_empty())
            .join(" ");
        let value = Value {
            text: value.to_string(),
            what,
            subject: self.subject.clone(),
            nature,
        };
        self.facts.values.insert(
            Key {
                place: self.place.clone(),
                id,
                detail: detail.into(),
            },
            value,
        );
    }

    fn setting(&mut self, id: &'static str, detail: &str, value: Option<impl ToString>) {
        self.add(Nature::Setting, id, detail, value);
    }
}

/// The root bus, then the slot at each level.
fn position(model: &Model, id: Id) -> String {
    let lineage = model
        .tree
        .lineage(id)
        .map(|above| model.tree[above].address)
        .collect_vec();
    let slots = lineage
        .iter()
        .rev()
        .map(|address| format!("{:02x}.{}", address.device, address.function))
        .join("/");
    lineage.last().map_or(slots.clone(), |top| {
        format!("{:08x}:{:02x}/{slots}", top.domain, top.bus)
    })
}

/// A kernel command line, less what differs between like hosts, or between an old dump and a new one.
fn comparable_words(command_line: &str) -> String {
    // These name the host's own disks and addresses.
    const OWN: [&str; 9] = [
        "BOOT_IMAGE=",
        "root=",
        "resume=",
        "ip=",
        "BOOTIF=",
        "rd.lvm",
        "rd.luks",
        "rd.md",
        "hostname=",
    ];
    let mut words = Vec::new();
    for word in without_secrets(command_line).split_whitespace() {
        if OWN.iter().any(|own| word.starts_with(own)) {
            continue;
        }
        // The length of a hidden value says nothing.
        words.push(if word.ends_with('*') {
            format!("{}***", word.trim_end_matches('*'))
        } else {
            word.to_owned()
        });
    }
    words.join(" ")
}

impl Facts {
    pub fn of(model: &Model) -> Self {
        let mut facts = Self::default();
        facts.add_host(model);
        model
            .tree
            .ids()
            .filter(|id| model.tree.pci.recorded.parents && model.tree[*id].role() != Role::Virtual)
            .for_each(|id| facts.add_function(model, id));
        model
            .snapshot
            .rdma
            .iter()
            .filter(|device| device.kind == DeviceKind::Pf)
            .for_each(|device| facts.add_device(model, device));
        for device in &model.tunables.devices {
            let id = device
                .parent
                .parse()
                .ok()
                .and_then(|address| model.tree.find(address));
            let place = id.map_or_else(|| device.parent.to_string(), |id| position(model, id));
            let mut about = facts.about(
                place,
                device.label.to_string(),
                device.port.clone().map(|port| Subject::Device(port.device)),
            );
            device
                .values
                .keys()
                .for_each(|name| about.setting("cc.value", name, device.value(name)));
        }
        let snapshot = &model.snapshot;
        let has_every_function =
            snapshot.pci.recorded.every_function && snapshot.pci.recorded.parents;
        let lists = [
            (FUNCTION, has_every_function),
            (
                CHIPSET,
                has_every_function && snapshot.pci.recorded.every_class,
            ),
            (
                DEVICE,
                has_every_function
                    && !snapshot.rdma.is_absent()
                    && snapshot.rdma.coverage.shortfall().is_none()
                    && snapshot
                        .rdma
                        .iter()
                        .all(|device| device.pci.is_some() || device.kind != DeviceKind::Pf),
            ),
            (MODULE, snapshot.host.modules.is_some()),
        ];
        facts.exhaustive.extend(
            lists
                .into_iter()
                .filter(|(_, is_whole)| *is_whole)
                .map(|(id, _)| id),
        );
        facts
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    fn about(&mut self, place: String, name: String, subject: Option<Subject>) -> About<'_> {
        About {
            facts: self,
            place,
            name,
            subject,
        }
    }

    fn add_host(&mut self, model: &Model) {
        let host = &model.snapshot.host;
        let mut about = self.about(String::new(), String::new(), None);
        about.setting("host.kernel", "kernel", host.kernel.as_ref());
        about.setting("host.cpu", "CPU", host.cpu.name.as_ref());
        // The rest of the banner says when and where the module was built.
        let release = |banner: &str| {
            let is_release = |word: &&str| {
                *word == "Open"
                    || (word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit()))
            };
            banner.split_whitespace().filter(is_release).join(" ")
        };
        about.setting(
            "host.gpu-driver",
            "GPU driver",
            host.nvidia_driver.as_deref().map(release),
        );
        about.setting(
            "host.lockdown",
            "lockdown",
            host.kernel
                .as_ref()
                .map(|_| host.lockdown.as_deref().unwrap_or("none")),
        );
        about.setting(
            "host.memory-peers",
            "memory peers",
            host.modules
                .as_ref()
                .map(|_| format!("[{}]", host.memory_peers.iter().join(" "))),
        );
        about.setting(
            "host.command-line",
            "kernel command line",
            host.command_line.as_deref().map(comparable_words),
        );
        for (name, version) in host.modules.iter().flatten() {
            about.setting(MODULE, &format!("module {name}"), Some("loaded"));
            about.setting(
                "host.module-version",
                &format!("module {name} version"),
                Some(version).filter(|version| !version.is_empty()),
            );
        }
    }

    fn add_function(&mut self, model: &Model, id: Id) {
        let (tree, entry, function) = (&model.tree, &model.tree[id], model.tree.function(id));
        let registers = &entry.registers;
        let mut about = self.about(
            position(model, id),
            tree.describe(id),
            Some(Subject::Pci(entry.address)),
        );
        about.setting(
            if function.is_chipset() {
                CHIPSET
            } else {
                FUNCTION
            },
            "",
            Some("present"),
        );
        let was_read = function.config.is_some() || function.decoded.is_some();
        about.setting(
            "pcie.unresponsive",
            "config space",
            was_read.then_some(if registers.unresponsive {
                "all ones"
            } else {
                "answers"
            }),
        );
        about.setting(
            "pcie.model",
            "ids",
            entry
                .identity
                .vendor
                .zip(entry.identity.device)
                .map(|(vendor, device)| format!("{vendor:04x}:{device:04x}")),
        );
        let acs = match registers.acs {
            Fact::Present(acs) => Some(
                format!("{:#06x} {}", acs.control & 0x7f, bit_names(acs.control))
                    .trim_end()
                    .to_owned(),
            ),
            Fact::Absent => Some("no ACS".into()),
            Fact::Unknown => None,
        };
        about.setting("acs.control", "ACS", acs);
        about.setting(
            "ats.state",
            "ATS",
            registers.ats.exists().map(|_| {
                registers
                    .ats
                    .get()
                    .map_or("none", |on| if on { "on" } else { "off" })
            }),
        );
        // One end tells of a link. A GPU's speed follows its load, and so does that of a bridge on its board.
        let is_lower_end = entry.address.function == 0
            && (!entry.role().is_bridge()
                || registers.port_type == Some(PortType::Upstream)
                || tree.is_upstream_port(id));
        let is_gpu = |id: Id| {
            tree[id].role() == Role::Gpu && tree[id].identity.vendor == entry.identity.vendor
        };
        let idles = is_gpu(id) || (is_lower_end && tree.below(id).into_iter().any(is_gpu));
        if is_lower_end {
            about.setting(
                "pcie.width",
                "link width",
                entry.link.width.map(|width| format!("x{width}")),
            );
            about.setting(
                "pcie.speed",
                "link speed",
                entry
                    .link
                    .speed
                    .filter(|_| !idles)
                    .map(|speed| format!("Gen{speed}")),
            );
        }
        about.setting(
            "pcie.capability",
            "best link",
            LinkRate::maximum(entry.link),
        );
        about.setting("pcie.payload", "max payload", registers.max_payload);
        about.setting(
            "pcie.read-request",
            "max read request",
            registers.max_read_request,
        );
        about.setting(
            "pcie.relaxed-ordering",
            "relaxed ordering",
            registers
                .relaxed_ordering
                .map(|on| if on { "on" } else { "off" }),
        );
        about.setting(
            "pcie.driver",
            "driver",
            tree.pci
                .shows_driver_of(function)
                .then(|| function.driver.as_deref().unwrap_or("none")),
        );
        about.setting(
            "pcie.numa",
            "NUMA node",
            function.numa_node.filter(|node| *node >= 0),
        );
        about.add(
            Nature::Identity,
            "pcie.serial",
            "serial number",
            entry.vpd.as_ref().and_then(|vpd| vpd.field("SN")),
        );
        if entry.role() == Role::Gpu || entry.role().is_nic() {
            let ungrouped = (tree.pci.shows_group_of(function) && function.iommu_group.is_none())
                .then_some("off");
            about.setting(
                "iommu.mode",
                "IOMMU",
                function.iommu_domain.as_deref().or(ungrouped),
            );
            about.setting(
                "pcie.bar",
                "largest BAR",
                function
                    .largest_bar
                    .filter(|_| entry.role() == Role::Gpu)
                    .map(|bytes| format!("{} MiB", bytes >> 20)),
            );
        }
        if let Some(aer) = function.aer {
            about.add(
                Nature::Counter,
                "pcie.errors",
                "correctable errors",
                Some(aer.correctable),
            );
            about.add(
                Nature::Counter,
                "pcie.errors",
                "uncorrectable errors",
                Some(aer.fatal.saturating_add(aer.nonfatal)),
            );
        }
    }

    fn add_device(&mut self, model: &Model, device: &RdmaDevice) {
        let id = device.pci.and_then(|address| model.tree.find(address));
        let place = id.map_or_else(
            || {
                device
                    .node_guid
                    .map_or(device.name.to_string(), |guid| guid.to_string())
            },
            |id| position(model, id),
        );
        let mut about = self.about(
            place,
            device.name.to_string(),
            Some(Subject::Device(device.name.clone())),
        );
        // Without its place in the tree, it cannot be looked for in a source that knows devices by place.
        about.setting(DEVICE, "", id.map(|_| "present"));
        about.setting("rdma.firmware", "firmware", device.firmware.as_ref());
        about.setting("rdma.board", "board", device.board_id.as_ref());
        about.add(Nature::Identity, "rdma.guid", "GUID", device.node_guid);
        for port in &device.ports {
            let detail = |name: &str| format!("port {} {name}", port.number);
            about.setting(
                "rdma.link-layer",
                &detail("link layer"),
                Some(port.link_layer()),
            );
            about.setting(
                "rdma.state",
                &detail("state"),
                port.state.map(|state| format!("{state:?}")),
            );
            about.setting(
                "rdma.rate",
                &detail("rate"),
                port.live_gbps().map(|gbps| format!("{gbps} Gb/s")),
            );
            let history = crate::model::activity::History::of(
                &model.snapshot.activity,
                &device.name,
                port.number,
            );
            let is_in_fabric =
                model.has_subnet_counters_of(crate::data::rdma::NicPort { device, port });
            let errors = counters::ERRORS
                .iter()
                .map(|counter| counter.name)
                .filter(|_| !is_in_fabric);
            for name in errors
                .chain([counters::CNP_IGNORED])
                .chain(counters::RETRANSMISSIONS)
            {
                about.add(
                    Nature::Counter,
                    "rdma.errors",
                    &detail(name),
                    history.total(&[name]),
                );
            }
        }
    }

    /// None if this source cannot say. Some(None) if it says that the thing is not there.
    pub(super) fn says(&self, key: &Key) -> Option<Option<&Value>> {
        let value = self.values.get(key);
        (value.is_some() || self.exhaustive.contains(key.id)).then_some(value)
    }
}

/// The public id of a fact.
pub(super) fn public_id(key: &Key) -> &'static str {
    if key.id == CHIPSET { FUNCTION } else { key.id }
}

pub fn compare(before: &Facts, after: &Facts, is_same_host: bool) -> Vec<Change> {
    let change = |key: &Key| {
        let (old, new) = (before.says(key)?, after.says(key)?);
        let value = new.or(old)?;
        let (old, new) = (
            old.map(|value| value.text.clone()),
            new.map(|value| value.text.clone()),
        );
        let number =
            |text: &Option<String>| text.as_ref().and_then(|text| text.parse::<u64>().ok());
        let counts = match value.nature {
            Nature::Setting => old != new,
            Nature::Identity => is_same_host && old != new,
            Nature::Counter => is_same_host && number(&new) > number(&old),
        };
        counts.then(|| Change {
            id: public_id(key),
            subjects: value.subject.iter().cloned().collect(),
            what: value.what.clone(),
            before: old,
            after: new,
        })
    };
    before
        .values
        .keys()
        .merge(after.values.keys())
        .dedup()
        .filter_map(change)
        .collect()
}
