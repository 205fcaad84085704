//! The PCI tree, as a table.

mod details;
mod rows;

pub use rows::{Fold, Row, of_interest, shown_parent};

use super::table::key_of;
use super::{Analysis, Cell, Column, Details, Table, Tone};
use crate::checks::rules::Family;
use crate::checks::{Finding, Status};
use crate::data::pci::{Fact, Function};
use crate::data::rdma::DeviceKind;
use crate::data::{Subject, counted};
use crate::model::acs::{self, REDIRECT, Requirement};
use crate::model::tree::{Entry, Id, LinkRate};
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

/// The kernel gives -1 for a function that is on no NUMA node.
pub(super) fn numa_node(function: &Function) -> Option<i32> {
    function.numa_node.filter(|node| *node >= 0)
}

/// A GPU's `card` device stands for these too.
fn is_secondary_drm_device(name: &str) -> bool {
    name.starts_with("renderD") || name.starts_with("controlD")
}

/// A row for each function that is not folded away.
pub struct PciTable {
    analysis: Arc<Analysis>,
    pub rows: Vec<Row>,
    /// The functions on the selected GPU's path.
    pub lit: Vec<Id>,
    required: BTreeMap<Id, Requirement>,
}

impl PciTable {
    /// Lists the trees that `shows_top` accepts, descending where `is_open`.
    pub(crate) fn new(
        analysis: Arc<Analysis>,
        shows_top: impl Fn(Id) -> bool,
        is_open: impl Fn(Id) -> bool,
    ) -> Self {
        Self {
            rows: rows::list(&analysis.model.tree, shows_top, is_open),
            required: acs::requirements(&analysis.model),
            lit: Vec::new(),
            analysis,
        }
    }

    /// Lists every function.
    pub fn unfolded(analysis: Arc<Analysis>) -> Self {
        Self::new(analysis, |_| true, |_| true)
    }

    pub(crate) fn empty(analysis: Arc<Analysis>) -> Self {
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

    /// The function, and its RDMA devices.
    fn subjects(&self, row: usize) -> impl Iterator<Item = Subject> {
        let names = self.function(row).names("infiniband");
        let devices = names.iter().cloned().map(Subject::Device);
        iter::once(self.entry(row).subject()).chain(devices)
    }

    fn worst(&self, row: usize) -> Option<&Finding> {
        self.subjects(row)
            .filter_map(|subject| self.analysis.verdict.blaming(&subject))
            .min_by_key(|finding| finding.status)
    }

    /// The worst that a family of rules blames on the function.
    fn status_in(&self, row: usize, family: Family) -> Option<Status> {
        let subject = self.entry(row).subject();
        let findings = self.analysis.verdict.about(&subject);
        findings
            .iter()
            .find(|finding| finding.rule.is_in(family) && finding.blames(&subject))
            .map(|finding| finding.status)
    }

    fn address_cell(&self, row: usize) -> Cell {
        let Row { id, fold, branch } = &self.rows[row];
        let is_lit = self.lit.contains(id);
        let handle = match fold {
            Fold::Closed => "▸",
            _ if is_lit => "●",
            Fold::Open => "▾",
            Fold::Leaf if branch.is_empty() => " ",
            Fold::Leaf => "─",
        };
        let tone = if is_lit { Tone::Accent } else { Tone::Plain };
        Cell::toned(
            format!("{branch}{handle} {}", self.entry(row).address),
            tone,
        )
    }

    fn address_rank(&self, row: usize) -> u64 {
        self.rows[row].id as u64
    }

    /// What the function is, and what the kernel calls it.
    fn device_cell(&self, row: usize) -> Cell {
        let mut words = vec![self.product_name(row)];
        for name in self.function(row).devices.values().flatten() {
            if !is_secondary_drm_device(name) {
                words.push(name.to_string());
            }
        }
        let sub_functions = self.sub_function_count(row);
        if sub_functions > 0 {
            words.push(format!("+{}", counted(sub_functions, "SF")));
        }
        let role = self.entry(row).role();
        let tone = if role == Role::Gpu || role.is_nic() {
            Tone::Plain
        } else {
            Tone::Dim
        };
        Cell::toned(words.join(" "), tone)
    }

    fn product_name(&self, row: usize) -> String {
        let entry = self.entry(row);
        let is_root_port = entry.role() == Role::Bridge && entry.parent.is_none();
        if is_root_port && self.function(row).name.is_none() {
            return format!("root port, {}", entry.identity.name);
        }
        entry.identity.name.clone()
    }

    fn sub_function_count(&self, row: usize) -> usize {
        let entry = self.entry(row);
        if !entry.role().is_nic() {
            return 0;
        }
        let devices = self.model().snapshot.rdma.iter();
        devices
            .filter(|device| device.kind == DeviceKind::Sf && device.pci == Some(entry.address))
            .count()
    }

    fn link_cell(&self, row: usize) -> Cell {
        let rate = LinkRate::current(self.entry(row).link);
        Cell::maybe(rate).flagged(self.status_in(row, Family::Pcie))
    }

    fn acs_cell(&self, row: usize) -> Cell {
        let cell = match self.entry(row).registers.acs {
            Fact::Present(acs) if acs.control & REDIRECT != 0 => "redirect".into(),
            Fact::Present(acs) if acs.control == 0 => "off".into(),
            Fact::Present(_) => "direct".into(),
            Fact::Absent => Cell::dash(),
            Fact::Unknown => Cell::toned("?", Tone::Unknown),
        };
        cell.flagged(self.status_in(row, Family::Acs))
    }

    fn numa_cell(&self, row: usize) -> Cell {
        Cell::maybe(numa_node(self.function(row)))
    }

    fn iommu_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.function(row).iommu_group).flagged(self.status_in(row, Family::Iommu))
    }

    fn driver_cell(&self, row: usize) -> Cell {
        Cell::dim(self.function(row).driver.as_deref().unwrap_or("-"))
    }

    fn note_cell(&self, row: usize) -> Cell {
        Cell::brief(self.worst(row))
    }
}

impl Table for PciTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::whole("ADDRESS", Self::address_cell).sorted_by(Self::address_rank),
            Column::words("DEVICE", Self::device_cell),
            Column::whole("LINK", Self::link_cell),
            Column::whole("ACS", Self::acs_cell),
            Column::number("NUMA", Self::numa_cell).dropped_when_narrow(1),
            Column::number("IOMMU", Self::iommu_cell).dropped_when_narrow(2),
            Column::whole("DRIVER", Self::driver_cell).dropped_when_narrow(4),
            Column::words("NOTE", Self::note_cell).dropped_when_narrow(3),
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
        let id = self.rows[row].id;
        let entry = self.entry(row);
        let mut details = Details::default();
        details.heading(format!("{} {}", entry.address, entry.identity.name));
        let findings = self
            .subjects(row)
            .flat_map(|subject| self.analysis.verdict.about(&subject));
        for finding in findings.unique_by(|finding| &finding.message) {
            details.finding(finding);
        }
        details::add_acs(&mut details, entry.registers.acs, self.required.get(&id));
        details::add_function(&mut details, self.model(), id);
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.entry(row).subject())
    }

    /// The commands that mend its worst finding, or else its address.
    fn copy(&self, row: usize) -> Option<String> {
        match self.worst(row) {
            Some(finding) if !finding.commands.is_empty() => Some(finding.commands.join("\n")),
            _ => Some(self.entry(row).address.to_string()),
        }
    }
}
