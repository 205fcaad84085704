//! Each GPU's way to the network: PCIe links, NIC, cable and switch port.

use super::table::{Fit, key_of};
use super::{Analysis, Cell, Column, Detail, Details, Table, Tone};
use crate::checks::{Finding, Status};
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::model::layout::LayoutKind;
use crate::model::pairing::Distance;
use crate::model::tree::{Hop, Id, LinkRate};
use crate::model::{Model, Role, acs};
use itertools::Itertools;
use std::sync::Arc;

pub const NARROWEST: &str = "◂";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    GpuLink,
    /// The links between switches, or to the CPU.
    Between,
    NicLink,
    Cable,
}

pub struct Path {
    pub gpu: Id,
    pub nic: Option<(Id, Distance)>,
    /// From the GPU to the NIC.
    pub hops: Vec<(Stage, Hop)>,
    /// Every function that the traffic passes, both ends included.
    pub functions: Vec<Id>,
    pub cable: Option<PortRef>,
    pub narrowest: Option<(Stage, f32)>,
}

/// The NIC's first port that is up, or else its first.
pub fn port_of(model: &Model, nic: Id) -> Option<(&RdmaDevice, &RdmaPort)> {
    let ports = model
        .rdma_devices(model.tree[nic].address)
        .flat_map(|device| device.ports.iter().map(move |port| (device, port)));
    ports.min_by_key(|(_, port)| !port.is_active())
}

impl Path {
    pub fn of(model: &Model, gpu: Id) -> Self {
        let tree = &model.tree;
        let nic = model
            .pairing
            .pair_of(gpu)
            .map(|pair| (pair.nic, pair.distance));
        let seat = nic.map(|(nic, _)| {
            model
                .layout
                .complex_of(gpu)
                .and_then(|complex| complex.data_direct)
                .unwrap_or(nic)
        });
        let functions = [gpu]
            .into_iter()
            .chain(seat.iter().flat_map(|seat| acs::path(tree, gpu, *seat)))
            .chain(seat)
            .collect_vec();
        let side = |end: Id, own| {
            let crossed = tree.hops(end).into_iter().filter(|hop| {
                hop.device == end || hop.port.is_some_and(|port| functions.contains(&port))
            });
            crossed
                .map(|hop| {
                    (
                        if hop.device == end {
                            own
                        } else {
                            Stage::Between
                        },
                        hop,
                    )
                })
                .collect_vec()
        };
        let hops = side(gpu, Stage::GpuLink)
            .into_iter()
            .chain(
                seat.into_iter()
                    .flat_map(|seat| side(seat, Stage::NicLink))
                    .rev(),
            )
            .collect_vec();
        let port = nic.and_then(|(nic, _)| port_of(model, nic));
        let capacity = |(stage, hop): &(Stage, Hop)| {
            // An idle GPU speeds its link up when it has work. On Grace and Vera it has a faster link than PCIe.
            let pinned = tree[gpu].registers.speed_change_disabled
                || tree[gpu].registers.target_speed < hop.expected.map(|rate| rate.generation);
            let awake = hop
                .expected
                .filter(|_| *stage == Stage::GpuLink && !pinned)
                .map(|rate| rate.generation);
            let rate = hop.current.map(|rate| LinkRate {
                generation: awake.unwrap_or(rate.generation),
                ..rate
            });
            Some((
                *stage,
                rate.filter(|_| *stage != Stage::GpuLink || model.layout.kind != LayoutKind::Numa)?
                    .gbps(),
            ))
        };
        let wire = port
            .and_then(|(_, port)| if port.is_down() { Some(0.0) } else { port.gbps })
            .map(|gbps| (Stage::Cable, gbps));
        let capacities = hops.iter().filter_map(capacity).chain(wire).collect_vec();
        let narrowest = capacities
            .iter()
            .copied()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|(_, least)| capacities.iter().any(|(_, gbps)| gbps > least));
        let cable = port.and_then(|(device, port)| {
            model.place_in_fabric(crate::data::rdma::NicPort { device, port })
        });
        Self {
            gpu,
            nic,
            hops,
            functions: functions
                .into_iter()
                .chain(nic.map(|(nic, _)| nic))
                .unique()
                .collect(),
            cable,
            narrowest,
        }
    }
}

/// The port of each GPU's own NIC, unless it is down.
pub fn own_ports(model: &Model) -> impl Iterator<Item = (&RdmaDevice, &RdmaPort)> {
    model
        .pairing
        .pairs()
        .filter_map(|pair| port_of(model, pair.nic))
        .filter(|(_, port)| !port.is_down())
}

/// Those ports, as an exact-match list.
pub fn nccl_ib_hca(model: &Model) -> Option<String> {
    let list = own_ports(model)
        .map(|(device, port)| format!("{}:{}", device.name, port.number))
        .unique()
        .join(",");
    (!list.is_empty()).then(|| format!("={list}"))
}

/// Labels, and the distance between each two, as `nvidia-smi topo -m` has them.
pub fn matrix(model: &Model) -> (Vec<(String, Id)>, Vec<Vec<&'static str>>) {
    let tree = &model.tree;
    let numbered = |kind: &str, ids: Vec<Id>| {
        ids.into_iter()
            .enumerate()
            .map(|(number, id)| (format!("{kind}{number}"), id))
            .collect_vec()
    };
    let devices = [
        numbered("GPU", tree.with_role(Role::Gpu)),
        numbered("NIC", tree.having(Role::is_nic)),
    ]
    .concat();
    let paired = |gpu: Id, nic: Id| {
        Some(
            model
                .pairing
                .gpus
                .iter()
                .find(|each| each.gpu == gpu)?
                .nics
                .iter()
                .find(|pair| pair.nic == nic)?
                .distance,
        )
    };
    let distance = |a: Id, b: Id| {
        if a == b {
            "X"
        } else {
            paired(a, b)
                .or(paired(b, a))
                .unwrap_or_else(|| Distance::between(tree, a, b))
                .name()
        }
    };
    let rows = devices
        .iter()
        .map(|(_, a)| devices.iter().map(|(_, b)| distance(*a, *b)).collect())
        .collect();
    (devices, rows)
}

pub struct PathTable {
    analysis: Arc<Analysis>,
    pub paths: Vec<Path>,
}

impl PathTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        let paths = analysis
            .model
            .pairing
            .gpus
            .iter()
            .map(|each| Path::of(&analysis.model, each.gpu))
            .collect();
        Self { analysis, paths }
    }

    fn model(&self) -> &Model {
        &self.analysis.model
    }

    /// What is wrong anywhere on the path, worst first.
    pub fn findings(&self, row: usize) -> Vec<&Finding> {
        let (model, path, verdict) = (self.model(), &self.paths[row], &self.analysis.verdict);
        let device = path
            .nic
            .and_then(|(nic, _)| port_of(model, nic))
            .map(|(device, _)| Subject::Device(device.name.clone()));
        let subjects = path
            .functions
            .iter()
            .map(|id| Subject::Pci(model.tree[*id].address))
            .chain(device);
        let on_node = subjects.flat_map(|subject| {
            verdict
                .about(&subject)
                .into_iter()
                .filter(move |finding| finding.blames(&subject))
        });
        let on_cable = path
            .cable
            .and_then(|at| verdict.fabric.about_port(&model.graph, at));
        let all = on_node
            .chain(on_cable)
            .filter(|finding| !finding.rule.id.starts_with("cc."));
        all.unique_by(|finding| &finding.message)
            .sorted_by_key(|finding| finding.status)
            .collect()
    }

    fn marked(&self, row: usize, stage: Stage, cell: Cell) -> Cell {
        let is_narrowest = self.paths[row]
            .narrowest
            .is_some_and(|(narrowest, _)| narrowest == stage);
        Cell {
            text: if is_narrowest {
                format!("{} {NARROWEST}", cell.text)
            } else {
                cell.text
            },
            ..cell
        }
    }

    fn link(&self, row: usize, stage: Stage) -> Cell {
        let hop = self.paths[row]
            .hops
            .iter()
            .find(|(own, _)| *own == stage)
            .map(|(_, hop)| hop);
        let blamed = hop.map(|hop| Subject::Pci(self.model().tree[hop.device].address));
        let problem = self.findings(row).into_iter().find(|finding| {
            finding.rule.id.starts_with("pcie.") && finding.subjects.first() == blamed.as_ref()
        });
        self.marked(
            row,
            stage,
            Cell::maybe(hop.and_then(|hop| hop.current))
                .flagged(problem.map(|finding| finding.status)),
        )
    }

    fn distance(&self, row: usize) -> Cell {
        let problem = self.findings(row).into_iter().find(|finding| {
            finding.rule.id.starts_with("acs.") || finding.rule.id == "gpudirect.distance"
        });
        let cell = Cell::maybe(self.paths[row].nic.map(|(_, distance)| distance.name()));
        self.marked(
            row,
            Stage::Between,
            cell.flagged(problem.map(|finding| finding.status)),
        )
    }

    fn nic(&self, row: usize) -> Cell {
        let tree = &self.model().tree;
        Cell::maybe(self.paths[row].nic.map(|(nic, _)| {
            tree.device_name(nic)
                .map_or_else(|| tree[nic].address.to_string(), str::to_owned)
        }))
    }

    fn cable(&self, row: usize) -> Cell {
        let (model, path) = (self.model(), &self.paths[row]);
        let problem = self
            .findings(row)
            .into_iter()
            .find(|finding| finding.rule.id.starts_with("fabric."));
        let text =
            path.nic
                .and_then(|(nic, _)| port_of(model, nic))
                .and_then(|(_, port)| match port.rate {
                    _ if port.is_down() => Some("down".into()),
                    Some(rate) if !port.ethernet => Some(rate.to_string()),
                    _ => port.gbps.map(|gbps| format!("{gbps}GbE")),
                });
        self.marked(
            row,
            Stage::Cable,
            Cell::maybe(text).flagged(problem.map(|finding| finding.status)),
        )
    }

    pub fn switch_port(&self, row: usize) -> Option<PortRef> {
        self.model().graph.fabric.peer(self.paths[row].cable?)
    }
}

impl Table for PathTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("GPU", Fit::Whole, 0, |t: &Self, row| {
                t.model().tree[t.paths[row].gpu].address.to_string().into()
            }),
            Column::new("MODEL", Fit::Words, 4, |t: &Self, row| {
                Cell::toned(&*t.model().tree[t.paths[row].gpu].identity.name, Tone::Dim)
            }),
            Column::new("GPU LINK", Fit::Whole, 2, |t: &Self, row| {
                t.link(row, Stage::GpuLink)
            }),
            Column::new("PATH", Fit::Whole, 0, Self::distance),
            Column::new("NIC LINK", Fit::Whole, 1, |t: &Self, row| {
                t.link(row, Stage::NicLink)
            }),
            Column::new("NIC", Fit::Whole, 0, Self::nic),
            Column::new("CABLE", Fit::Whole, 0, Self::cable),
            Column::new("SWITCH PORT", Fit::Words, 0, |t: &Self, row| {
                Cell::maybe(t.switch_port(row).map(|at| t.model().graph.describe(at)))
            }),
            Column::new("NOTE", Fit::Words, 3, |t: &Self, row| {
                Cell::brief(t.findings(row).first().copied())
            }),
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
        let (model, path, mut details) = (self.model(), &self.paths[row], Details::default());
        let tree = &model.tree;
        self.findings(row)
            .into_iter()
            .for_each(|finding| details.finding(finding));
        details.heading(format!(
            "{} {}",
            tree.describe(path.gpu),
            tree[path.gpu].identity.name
        ));
        for (_, hop) in &path.hops {
            let rate = hop
                .current
                .map(|rate| format!("{rate}, {:.0} Gb/s", rate.gbps()));
            details.field(
                &tree[hop.device].address.to_string(),
                rate.or(Some("link not known".into())),
            );
        }
        details.field(
            "NIC",
            path.nic.map(|(nic, distance)| {
                format!(
                    "{} {}, at {}",
                    tree[nic].address,
                    tree[nic].identity.name,
                    distance.name()
                )
            }),
        );
        details.field(
            "Port",
            path.nic
                .and_then(|(nic, _)| port_of(model, nic))
                .map(|(_, port)| super::host::port_summary(port)),
        );
        details.field(
            "Switch",
            self.switch_port(row).map(|at| model.graph.describe(at)),
        );
        details.field(
            "Narrowest",
            path.narrowest
                .map(|(stage, gbps)| format!("{}, {gbps:.0} Gb/s", stage.name())),
        );
        if let Some(list) = nccl_ib_hca(model) {
            details.heading("Each GPU's own NIC, for NCCL");
            details.0.push(Detail::Command(export_line(&list)));
        }
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Pci(self.model().tree[self.paths[row].gpu].address))
    }

    fn copy(&self, _: usize) -> Option<String> {
        nccl_ib_hca(self.model()).map(|list| export_line(&list))
    }
}

pub fn export_line(list: &str) -> String {
    format!("export NCCL_IB_HCA={}", crate::data::shell_word(list))
}

impl Stage {
    pub fn name(self) -> &'static str {
        [
            "the GPU's link",
            "a link between bridges",
            "the NIC's link",
            "the cable",
        ][self as usize]
    }
}
