//! The PCI tree, as rows.

use super::table::{Fit, key_of};
use super::{Analysis, Cell, Column, Details, Table, Tone};
use crate::checks::{Finding, Status};
use crate::data::Subject;
use crate::data::pci::{Fact, Function};
use crate::data::rdma::DeviceKind;
use crate::data::{PciAddress, counted};
use crate::model::acs::{self, BITS, REDIRECT, Requirement, bit_names};
use crate::model::tree::{Entry, Id, LinkRate, Tree};
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What a row hides.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Leaf,
    Open,
    Closed,
}

pub struct Row {
    pub id: Id,
    pub fold: Fold,
    /// The lines that join it to its parent.
    branch: String,
}

pub struct PciTable {
    analysis: Arc<Analysis>,
    pub rows: Vec<Row>,
    /// The functions on the selected GPU's path.
    pub lit: Vec<Id>,
    required: BTreeMap<Id, Requirement>,
}

/// Where a function is shown: under its bridge, or for a VF, under its PF.
pub fn shown_parent(tree: &Tree, id: Id) -> Option<Id> {
    let physical = tree
        .function(id)
        .physical_function
        .and_then(|address| tree.find(address))
        .filter(|physical| *physical < id);
    physical.or(tree[id].parent)
}

/// GPUs and NICs, and the bridges above them.
pub fn of_interest(tree: &Tree) -> BTreeSet<Id> {
    let devices = tree.having(|role| role.is_nic() || matches!(role, Role::Gpu | Role::DataDirect));
    devices
        .into_iter()
        .flat_map(|id| tree.lineage(id))
        .collect()
}

impl PciTable {
    /// Lists the trees that `shows_top` accepts, descending where `is_open`.
    pub fn new(
        analysis: Arc<Analysis>,
        shows_top: impl Fn(Id) -> bool,
        is_open: impl Fn(Id) -> bool,
    ) -> Self {
        let tree = &analysis.model.tree;
        let mut children = tree.ids().into_group_map_by(|id| shown_parent(tree, *id));
        let tops = children.remove(&None).unwrap_or_default();
        let mut ahead = tops
            .into_iter()
            .filter(|id| shows_top(*id))
            .rev()
            .map(|id| (id, String::new(), None))
            .collect_vec();
        let mut rows = Vec::new();
        while let Some((id, stem, is_last)) = ahead.pop() {
            let below = children.remove(&Some(id)).unwrap_or_default();
            let fold = if below.is_empty() {
                Fold::Leaf
            } else if is_open(id) {
                Fold::Open
            } else {
                Fold::Closed
            };
            let (own, onward) = is_last.map_or(("", ""), |is_last| {
                if is_last {
                    ("└", " ")
                } else {
                    ("├", "│")
                }
            });
            if fold == Fold::Open {
                ahead.extend(
                    below.iter().rev().enumerate().map(|(index, child)| {
                        (*child, format!("{stem}{onward}"), Some(index == 0))
                    }),
                );
            }
            rows.push(Row {
                id,
                fold,
                branch: format!("{stem}{own}"),
            });
        }
        Self {
            required: acs::requirements(&analysis.model),
            analysis,
            rows,
            lit: Vec::new(),
        }
    }

    pub fn empty(analysis: Arc<Analysis>) -> Self {
        Self {
            analysis,
            rows: Vec::new(),
            lit: Vec::new(),
            required: BTreeMap::new(),
        }
    }

    fn model(&self) -> &Model {
        &self.analysis.model
    }

    fn entry(&self, row: usize) -> &Entry {
        &self.model().tree[self.rows[row].id]
    }

    fn function(&self, row: usize) -> &Function {
        self.model().tree.function(self.rows[row].id)
    }

    fn subjects(&self, row: usize) -> impl Iterator<Item = Subject> {
        let names = self
            .function(row)
            .names("infiniband")
            .iter()
            .map(|name| Subject::Device(name.clone()));
        [Subject::Pci(self.entry(row).address)]
            .into_iter()
            .chain(names)
    }

    fn worst(&self, row: usize) -> Option<&Finding> {
        self.subjects(row)
            .filter_map(|subject| self.analysis.verdict.blaming(&subject))
            .min_by_key(|finding| finding.status)
    }

    fn problem_with(&self, row: usize, family: &str) -> Option<Status> {
        let subject = Subject::Pci(self.entry(row).address);
        let mut about = self.analysis.verdict.about(&subject).into_iter();
        about
            .find(|finding| finding.rule.id.starts_with(family) && finding.blames(&subject))
            .map(|finding| finding.status)
    }

    fn address(&self, row: usize) -> Cell {
        let Row { id, fold, branch } = &self.rows[row];
        let is_lit = self.lit.contains(id);
        let handle = match fold {
            Fold::Closed => "▸",
            _ if is_lit => "●",
            Fold::Open => "▾",
            Fold::Leaf if branch.is_empty() => " ",
            Fold::Leaf => "─",
        };
        Cell::toned(
            format!("{branch}{handle} {}", self.entry(row).address),
            if is_lit { Tone::Accent } else { Tone::Plain },
        )
    }

    fn device(&self, row: usize) -> Cell {
        let (model, entry) = (self.model(), self.entry(row));
        let names = self
            .function(row)
            .devices
            .values()
            .flatten()
            .filter(|name| !name.starts_with("renderD") && !name.starts_with("controlD"));
        let is_sub_function = |device: &&crate::data::rdma::RdmaDevice| {
            device.kind == DeviceKind::Sf && device.pci == Some(entry.address)
        };
        let sub_functions = if entry.role().is_nic() {
            model.snapshot.rdma.iter().filter(is_sub_function).count()
        } else {
            0
        };
        let extra = (sub_functions > 0).then(|| format!("+{}", counted(sub_functions, "SF")));
        let is_plain_root = entry.role() == Role::Bridge
            && entry.parent.is_none()
            && self.function(row).name.is_none();
        let name = if is_plain_root {
            format!("root port, {}", entry.identity.name)
        } else {
            entry.identity.name.clone()
        };
        let tone = if entry.role() == Role::Gpu || entry.role().is_nic() {
            Tone::Plain
        } else {
            Tone::Dim
        };
        Cell::toned(
            [name]
                .into_iter()
                .chain(names.map(ToString::to_string))
                .chain(extra)
                .join(" "),
            tone,
        )
    }

    fn acs(&self, row: usize) -> Cell {
        let cell = match self.entry(row).registers.acs {
            Fact::Present(acs) if acs.control & REDIRECT != 0 => "redirect".into(),
            Fact::Present(acs) if acs.control == 0 => "off".into(),
            Fact::Present(_) => "direct".into(),
            Fact::Absent => Cell::toned("-", Tone::Dim),
            Fact::Unknown => Cell::toned("?", Tone::Unknown),
        };
        cell.flagged(self.problem_with(row, "acs."))
    }

    fn acs_details(&self, row: usize, details: &mut Details) {
        let wanted = self
            .required
            .get(&self.rows[row].id)
            .map(|requirement| requirement.pattern);
        let Some(acs) = self.entry(row).acs() else {
            return details.field(
                "ACS",
                Some(if self.entry(row).registers.acs == Fact::Absent {
                    "no capability"
                } else {
                    "unknown"
                }),
            );
        };
        details.heading(format!("ACS control {:#06x}", acs.control));
        details.toned("", Cell::toned("actual   required", Tone::Dim));
        let word = |on: bool| if on { "on" } else { "off" };
        for (
            bit,
            acs::Bit {
                short_name: short,
                lspci_name: long,
            },
        ) in BITS.iter().enumerate()
        {
            let (actual, required) = (
                acs.control >> bit & 1 == 1,
                wanted.and_then(|pattern| pattern.bit(bit)),
            );
            let shown = if acs.capability >> bit & 1 == 0 && !actual {
                "n/a"
            } else {
                word(actual)
            };
            let is_wrong = required.is_some_and(|required| required != actual);
            let text = format!(
                "{shown:8} {}{}",
                required.map_or("any", word),
                if is_wrong { "  ✗" } else { "" }
            );
            details.toned(
                format!("{short} {long}"),
                Cell::toned(text, if is_wrong { Tone::Bad } else { Tone::Plain }),
            );
        }
        details.field("Can set", Some(bit_names(acs.capability)));
    }
}

impl Table for PciTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("ADDRESS", Fit::Whole, 0, |t: &Self, row| t.address(row))
                .ranked(|t: &Self, row| t.rows[row].id as u64),
            Column::new("DEVICE", Fit::Words, 0, Self::device),
            Column::new("LINK", Fit::Whole, 0, |t: &Self, row| {
                Cell::maybe(LinkRate::current(t.entry(row).link))
                    .flagged(t.problem_with(row, "pcie."))
            }),
            Column::new("ACS", Fit::Whole, 0, Self::acs),
            Column::new("NUMA", Fit::Number, 1, |t: &Self, row| {
                Cell::maybe(t.function(row).numa_node.filter(|node| *node >= 0))
            }),
            Column::new("IOMMU", Fit::Number, 2, |t: &Self, row| {
                Cell::maybe(t.function(row).iommu_group).flagged(t.problem_with(row, "iommu."))
            }),
            Column::new("DRIVER", Fit::Whole, 4, |t: &Self, row| {
                Cell::toned(t.function(row).driver.as_deref().unwrap_or("-"), Tone::Dim)
            }),
            Column::new("NOTE", Fit::Words, 3, |t: &Self, row| {
                Cell::brief(t.worst(row))
            }),
        ]
    }

    fn count(&self) -> usize {
        self.rows.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.entry(row).address)
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.worst(row).map(|finding| finding.status)
    }

    fn details(&self, row: usize) -> Details {
        let (model, entry, function, mut details) = (
            self.model(),
            self.entry(row),
            self.function(row),
            Details::default(),
        );
        let (tree, registers) = (&model.tree, &entry.registers);
        details.heading(format!("{} {}", entry.address, entry.identity.name));
        let findings = self
            .subjects(row)
            .flat_map(|subject| self.analysis.verdict.about(&subject));
        findings
            .unique_by(|finding| &finding.message)
            .for_each(|finding| details.finding(finding));
        self.acs_details(row, &mut details);
        details.heading("Function");
        details.field("Name", function.name.as_ref());
        details.field(
            "Ids",
            entry
                .identity
                .vendor
                .zip(entry.identity.device)
                .map(|(vendor, device)| format!("{vendor:04x}:{device:04x}")),
        );
        details.field("Class", function.class.map(|class| format!("{class:06x}")));
        details.field("Driver", function.driver.as_ref());
        details.field("Power", function.asleep.then_some("asleep, and left so"));
        details.field("Link", LinkRate::current(entry.link));
        details.field("Best link", LinkRate::maximum(entry.link));
        details.field(
            "Payload",
            registers
                .max_payload
                .zip(registers.max_read_request)
                .map(|(payload, read)| format!("{payload} bytes, reads of {read}")),
        );
        details.field(
            "Relaxed order",
            registers
                .relaxed_ordering
                .map(|on| if on { "allowed" } else { "off" }),
        );
        details.field(
            "ATS",
            registers.ats.get().map(|on| {
                if on {
                    "enabled"
                } else {
                    "present, not enabled"
                }
            }),
        );
        details.field("NUMA node", function.numa_node.filter(|node| *node >= 0));
        details.field(
            "IOMMU group",
            function
                .iommu_group
                .map(|group| format!("{group} {}", function.iommu_domain.iter().join(""))),
        );
        details.field(
            "Largest BAR",
            function
                .largest_bar
                .filter(|bytes| *bytes >= 1 << 20)
                .map(|bytes| format!("{} MiB", bytes >> 20)),
        );
        details.field(
            "AER counts",
            function.aer.map(|aer| {
                format!(
                    "{} correctable, {} non-fatal, {} fatal",
                    aer.correctable, aer.nonfatal, aer.fatal
                )
            }),
        );
        function
            .devices
            .iter()
            .for_each(|(subsystem, names)| details.field(subsystem, Some(names.iter().join(" "))));
        details.field(
            "Own NIC",
            model
                .pairing
                .own_nic(self.rows[row].id)
                .map(|nic| tree.describe(nic)),
        );
        details.field("PF", function.physical_function);
        let virtual_functions: Vec<PciAddress> = tree
            .pci
            .functions
            .iter()
            .filter(|f| f.physical_function == Some(entry.address))
            .map(|f| f.address)
            .collect();
        details.field(
            "VFs",
            virtual_functions
                .first()
                .map(|first| format!("{}, from {first}", virtual_functions.len())),
        );
        if let Some(vpd) = &entry.vpd {
            details.heading("VPD");
            details.field("Name", vpd.name.as_ref());
            vpd.fields
                .iter()
                .for_each(|(key, value)| details.field(key, Some(value)));
        }
        model
            .snapshot
            .rdma
            .iter()
            .filter(|device| device.pci == Some(entry.address))
            .take(64)
            .for_each(|device| details.rdma_device(device));
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        self.subjects(row).next()
    }

    fn copy(&self, row: usize) -> Option<String> {
        let commands = self
            .worst(row)
            .map(|finding| finding.commands.join("\n"))
            .filter(|commands| !commands.is_empty());
        commands.or_else(|| Some(self.entry(row).address.to_string()))
    }
}
