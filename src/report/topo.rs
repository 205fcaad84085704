//! The groups of GPU and NIC, in `rdma_topo`'s text and JSON.

use crate::model::Model;
use crate::model::layout::{Complex, LayoutKind, numa_complexes};
use crate::model::tree::{Id, Tree};
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub struct Topo<'a> {
    tree: &'a Tree,
    kind: LayoutKind,
    pub complexes: Vec<Complex>,
}

const SUBSYSTEM_TITLES: [(&str, &str); 4] = [
    ("infiniband", "RDMA device"),
    ("net", "Net device"),
    ("drm", "DRM device"),
    ("nvme", "NVMe device"),
];

fn list_line(indent: &str, title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items = items.sorted().collect_vec();
    (!items.is_empty()).then(|| {
        format!(
            "{indent}{title}{}: {}",
            if items.len() > 1 { "s" } else { "" },
            items.join(", ")
        )
    })
}

impl<'a> Topo<'a> {
    /// A server that `rdma_topo` refuses is listed too, each GPU with its own NIC.
    pub fn new(model: &'a Model) -> Self {
        let (tree, layout) = (&model.tree, &model.layout);
        let (kind, mut complexes) = match (layout.kind, numa_complexes(tree)) {
            (LayoutKind::General, by_node) if !by_node.is_empty() => (LayoutKind::Numa, by_node),
            (LayoutKind::General, _) => {
                let pair = |crate::model::pairing::Pair { gpu, nic, .. }| Complex {
                    gpus: vec![gpu],
                    nics: vec![nic],
                    ..Complex::default()
                };
                (
                    LayoutKind::General,
                    model
                        .pairing
                        .pairs()
                        .map(pair)
                        .sorted_by_key(|complex| complex.nics[0])
                        .collect(),
                )
            }
            (kind, _) => (kind, layout.complexes.clone()),
        };
        complexes.retain(|complex| !complex.nics.is_empty());
        Self {
            tree,
            kind,
            complexes,
        }
    }

    fn address(&self, id: Id) -> String {
        self.tree[id].address.to_string()
    }

    fn addresses(&self, ids: &[Id]) -> Vec<String> {
        ids.iter().map(|id| self.address(*id)).collect()
    }

    fn has_ats(&self, nic: Id) -> Option<bool> {
        self.tree[nic].registers.ats.exists()
    }

    fn ats_line(&self, indent: &str, nic: Id) -> String {
        format!(
            "{indent}NIC ATS: {}",
            self.has_ats(nic)
                .map_or("unknown", |has| if has { "yes" } else { "no" })
        )
    }

    fn product(&self, complex: &Complex) -> Option<&str> {
        self.tree[complex.nics[0]].vpd.as_ref()?.name.as_deref()
    }

    fn name_lines(&self, indent: &str, ids: &[Id]) -> Vec<String> {
        let names = |subsystem| {
            ids.iter()
                .flat_map(move |id| self.tree.function(*id).names(subsystem))
                .map(ToString::to_string)
        };
        SUBSYSTEM_TITLES
            .iter()
            .filter_map(|(subsystem, title)| list_line(indent, title, names(subsystem)))
            .collect()
    }

    /// By serial number, then by the bridge above.
    fn boards(&self, complex: &Complex) -> BTreeMap<String, BTreeMap<String, Vec<Id>>> {
        let mut boards: BTreeMap<_, BTreeMap<_, Vec<Id>>> = BTreeMap::new();
        for &nic in &complex.nics {
            let serial = self.tree[nic]
                .vpd
                .as_ref()
                .and_then(|vpd| vpd.field("SN"))
                .map_or("unknown".into(), ToString::to_string);
            boards
                .entry(serial)
                .or_default()
                .entry(
                    self.tree[nic]
                        .parent
                        .map_or("none".into(), |id| self.address(id)),
                )
                .or_default()
                .push(nic);
        }
        boards
    }

    fn members(complex: &Complex) -> Vec<Id> {
        [
            &complex.nics[..],
            &complex.gpus,
            complex.data_direct.as_slice(),
            &complex.drives,
        ]
        .concat()
        .into_iter()
        .sorted()
        .collect()
    }

    pub fn text(&self, complex: &Complex) -> Vec<String> {
        let (nic, gpu) = (complex.nics[0], complex.gpus[0]);
        let numa_node = self.tree.function(nic).numa_node;
        let mut lines = vec![match (self.kind, complex.data_direct) {
            (LayoutKind::Numa, _) => format!("NUMA Node={}", numa_node.unwrap_or(-1)),
            (_, Some(function)) => format!(
                "RDMA NIC={}, GPU={}, RDMA DMA Function={}",
                self.address(nic),
                self.address(gpu),
                self.address(function)
            ),
            _ => format!("RDMA NIC={}, GPU={}", self.address(nic), self.address(gpu)),
        }];
        lines.extend(self.product(complex).map(|name| format!("\t{name}")));
        if self.kind != LayoutKind::Numa {
            lines.extend(numa_node.map(|node| format!("\tNUMA Node: {node}")));
            match complex.data_direct {
                Some(_) => lines.extend(list_line(
                    "\t",
                    "NIC PCI device",
                    self.addresses(&complex.nics).into_iter(),
                )),
                None => lines.push(self.ats_line("\t", nic)),
            }
            lines.extend(self.name_lines("\t", &Self::members(complex)));
            return lines;
        }
        if complex.nics.len() == 1 {
            lines.push(self.ats_line("\t", nic));
            lines.extend(self.name_lines("\t", &complex.nics));
        }
        for (serial, nics) in self
            .boards(complex)
            .into_iter()
            .filter(|_| complex.nics.len() > 1)
        {
            lines.push(format!("\tRDMA NIC Board={serial}"));
            for (parent, functions) in nics {
                lines.push(format!("\t\tRDMA NIC Parent={parent}"));
                lines.extend(list_line(
                    "\t\t\t",
                    "NIC PCI device",
                    self.addresses(&functions).into_iter(),
                ));
                lines.push(self.ats_line("\t\t\t", functions[0]));
                lines.extend(self.name_lines("\t\t\t", &functions));
            }
        }
        lines.extend(list_line(
            "\t",
            "GPU PCI device",
            self.addresses(&complex.gpus).into_iter(),
        ));
        lines.extend(self.name_lines("\t", &complex.gpus));
        lines
    }

    pub fn json(&self, complex: &Complex) -> Value {
        let (nic, is_numa) = (complex.nics[0], self.kind == LayoutKind::Numa);
        let has_boards = is_numa && complex.nics.len() > 1;
        let named = Self::members(complex)
            .into_iter()
            .map(|id| (self.address(id), &self.tree.function(id).devices));
        let subsystems: BTreeMap<_, _> = named.filter(|(_, devices)| !devices.is_empty()).collect();
        let board = |(serial, nics): (String, BTreeMap<String, Vec<Id>>)| {
            let nics = nics.iter().map(|(parent, ids)| json!({"parent_bdf": parent, "ats": self.has_ats(ids[0]), "pf_bdfs": self.addresses(ids)}));
            json!({"board_sn": serial, "nics": nics.collect_vec()})
        };
        let fields = [
            (
                "rdma_nic_pf_bdf",
                (!has_boards).then(|| json!(self.address(nic))),
            ),
            (
                "rdma_dma_bdf",
                complex.data_direct.map(|id| json!(self.address(id))),
            ),
            (
                "gpu_bdf",
                (!is_numa).then(|| json!(self.address(complex.gpus[0]))),
            ),
            (
                "gpu_bdfs",
                is_numa.then(|| json!(self.addresses(&complex.gpus))),
            ),
            ("subsystems", Some(json!(subsystems))),
            (
                "rdma_nic_boards",
                has_boards.then(|| self.boards(complex).into_iter().map(board).collect()),
            ),
            (
                "rdma_nic_vpd_name",
                self.product(complex).map(|name| json!(name)),
            ),
            (
                "numa_node",
                self.tree.function(nic).numa_node.map(|node| json!(node)),
            ),
            (
                "rdma_nic_ats",
                (!has_boards && complex.data_direct.is_none()).then(|| json!(self.has_ats(nic))),
            ),
            (
                "nvme_bdf",
                complex.drives.first().map(|id| json!(self.address(*id))),
            ),
        ];
        fields
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect()
    }
}
