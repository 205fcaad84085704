//! The paths as a table, with each problem shown at the stage that has it.

use super::path::Stage;
use super::{Capacity, Path, nccl_export_line, port_of};
use crate::checks::rules::{self, Family};
use crate::checks::{Finding, Status};
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::data::rdma::NicPort;
use crate::model::Model;
use crate::model::tree::{Entry, Hop};
use crate::report::host::port_summary;
use crate::report::table::key_of;
use crate::report::{Analysis, Cell, Column, Details, Table};
use itertools::Itertools;
use std::sync::Arc;

/// Follows the cell of a path's narrowest hop.
pub const NARROWEST: &str = "◂";

/// A row for each GPU.
pub struct PathTable {
    analysis: Arc<Analysis>,
    pub paths: Vec<Path>,
}

impl PathTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        let model = &analysis.model;
        let gpus = model.pairing.gpus.iter();
        let paths = gpus.map(|gpu| Path::of(model, *gpu)).collect();
        Self { analysis, paths }
    }

    /// Whether any cell is marked with [`NARROWEST`].
    pub(crate) fn marks_narrowest(&self) -> bool {
        self.paths.iter().any(|path| path.narrowest.is_some())
    }

    /// The far end of the NIC's cable.
    pub(crate) fn switch_port(&self, row: usize) -> Option<PortRef> {
        self.model().graph.fabric.peer(self.paths[row].cable?)
    }

    fn model(&self) -> &Model {
        &self.analysis.model
    }

    fn gpu(&self, row: usize) -> &Entry {
        &self.model().tree[self.paths[row].gpu]
    }

    fn nic_port(&self, row: usize) -> Option<NicPort<'_>> {
        port_of(self.model(), self.paths[row].pair?.nic)
    }

    fn switch_port_name(&self, row: usize) -> Option<String> {
        Some(self.model().graph.describe(self.switch_port(row)?))
    }

    /// The functions on the path, and the NIC's RDMA device.
    fn subjects(&self, row: usize) -> Vec<Subject> {
        let functions = self.paths[row].functions.iter();
        let mut subjects = functions
            .map(|id| self.model().tree[*id].subject())
            .collect_vec();
        if let Some(NicPort { device, .. }) = self.nic_port(row) {
            subjects.push(Subject::Device(device.name.clone()));
        }
        subjects
    }

    /// What is wrong anywhere on the path, worst first. Congestion parameters are no part of it.
    fn findings(&self, row: usize) -> Vec<&Finding> {
        let mut findings = Vec::new();
        for subject in self.subjects(row) {
            let about = self.analysis.verdict.about(&subject).into_iter();
            findings.extend(about.filter(|finding| finding.blames(&subject)));
        }
        if let Some(cable) = self.paths[row].cable {
            findings.extend(self.analysis.port_finding(cable));
        }
        findings
            .into_iter()
            .filter(|finding| !finding.rule.is_in(Family::Congestion))
            .unique_by(|finding| &finding.message)
            .sorted_by_key(|finding| finding.status)
            .collect()
    }

    /// A stage's cell, in the colour of the worst finding that belongs to it, and marked if the
    /// stage is the narrowest.
    fn stage_cell(
        &self,
        row: usize,
        stage: Stage,
        value: Option<impl ToString>,
        belongs: impl Fn(&Finding) -> bool,
    ) -> Cell {
        let worst = self.findings(row).into_iter().find(|each| belongs(each));
        let mut cell = Cell::maybe(value).flagged(worst.map(|finding| finding.status));
        if self.paths[row]
            .narrowest
            .is_some_and(|narrowest| narrowest.stage == stage)
        {
            cell.text = format!("{} {NARROWEST}", cell.text);
        }
        cell
    }

    fn link_cell(&self, row: usize, stage: Stage) -> Cell {
        let links = &self.paths[row].links;
        let link = links.iter().find(|link| link.stage == stage);
        let device = link.map(|link| self.model().tree[link.hop.device].subject());
        let rate = link.and_then(|link| link.hop.current);
        self.stage_cell(row, stage, rate, |finding| {
            finding.rule.is_in(Family::Pcie) && finding.subjects.first() == device.as_ref()
        })
    }

    fn gpu_cell(&self, row: usize) -> Cell {
        Cell::plain(self.gpu(row).address)
    }

    fn gpu_model_cell(&self, row: usize) -> Cell {
        Cell::dim(&self.gpu(row).identity.name)
    }

    fn gpu_link_cell(&self, row: usize) -> Cell {
        self.link_cell(row, Stage::GpuLink)
    }

    fn distance_cell(&self, row: usize) -> Cell {
        let distance = self.paths[row].pair.map(|pair| pair.distance.name());
        self.stage_cell(row, Stage::Between, distance, |finding| {
            finding.rule.is_in(Family::Acs) || finding.rule == &rules::DISTANCE
        })
    }

    fn nic_link_cell(&self, row: usize) -> Cell {
        self.link_cell(row, Stage::NicLink)
    }

    fn nic_cell(&self, row: usize) -> Cell {
        let Some(pair) = self.paths[row].pair else {
            return Cell::dash();
        };
        let tree = &self.model().tree;
        match tree.device_name(pair.nic) {
            Some(name) => name.into(),
            None => Cell::plain(tree[pair.nic].address),
        }
    }

    fn cable_cell(&self, row: usize) -> Cell {
        let rate = self.nic_port(row).and_then(|own| cable_rate(own));
        self.stage_cell(row, Stage::Cable, rate, |finding| {
            finding.rule.is_in(Family::Fabric)
        })
    }

    fn switch_port_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.switch_port_name(row))
    }

    fn note_cell(&self, row: usize) -> Cell {
        Cell::brief(self.findings(row).first().copied())
    }

    /// Each stage, from the GPU to the switch.
    fn add_stages(&self, row: usize, details: &mut Details) {
        let tree = &self.model().tree;
        let path = &self.paths[row];
        let gpu = tree.describe(path.gpu);
        details.heading(format!("{gpu} {}", self.gpu(row).identity.name));
        for link in &path.links {
            let address = tree[link.hop.device].address;
            details.value(&address.to_string(), link_rate(link.hop));
        }
        if let Some(pair) = path.pair {
            let nic = &tree[pair.nic];
            let distance = pair.distance.name();
            details.value(
                "NIC",
                format!("{} {}, at {distance}", nic.address, nic.identity.name),
            );
        }
        details.field("Port", self.nic_port(row).map(|own| port_summary(own.port)));
        details.field("Switch", self.switch_port_name(row));
        if let Some(Capacity { stage, gbps }) = path.narrowest {
            details.value("Narrowest", format!("{}, {gbps:.0} Gb/s", stage.name()));
        }
    }
}

fn link_rate(hop: Hop) -> String {
    match hop.current {
        Some(rate) => format!("{rate}, {:.0} Gb/s", rate.gbps()),
        None => "link not known".into(),
    }
}

fn cable_rate(NicPort { device, port }: NicPort) -> Option<String> {
    if port.is_down() {
        return Some("down".into());
    }
    match port.rate {
        Some(rate) if !port.ethernet => Some(rate.to_string()),
        _ if device.is_efa() => port.gbps.map(|gbps| format!("{gbps}G EFA")),
        _ => port.gbps.map(|gbps| format!("{gbps}GbE")),
    }
}

impl Table for PathTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::whole("GPU", Self::gpu_cell),
            Column::words("MODEL", Self::gpu_model_cell).dropped_when_narrow(4),
            Column::whole("GPU LINK", Self::gpu_link_cell).dropped_when_narrow(2),
            Column::whole("PATH", Self::distance_cell),
            Column::whole("NIC LINK", Self::nic_link_cell).dropped_when_narrow(1),
            Column::whole("NIC", Self::nic_cell),
            Column::whole("CABLE", Self::cable_cell),
            Column::words("SWITCH PORT", Self::switch_port_cell),
            Column::words("NOTE", Self::note_cell).dropped_when_narrow(3),
        ]
    }

    fn count(&self) -> usize {
        self.paths.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.subject(row))
    }

    fn status(&self, row: usize) -> Option<Status> {
        self.findings(row).first().map(|finding| finding.status)
    }

    fn details(&self, row: usize) -> Details {
        let mut details = Details::default();
        for finding in self.findings(row) {
            details.finding(finding);
        }
        self.add_stages(row, &mut details);
        if let Some(line) = nccl_export_line(self.model()) {
            details.heading("The GPUs' own ports, for NCCL");
            details.command(line);
        }
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.gpu(row).subject())
    }

    fn copy(&self, _: usize) -> Option<String> {
        nccl_export_line(self.model())
    }
}
