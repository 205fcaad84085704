//! `rdma_topo`'s text.

use super::{Topo, members};
use crate::model::layout::Complex;
use crate::model::tree::Id;
use itertools::Itertools;

const SUBSYSTEM_TITLES: [(&str, &str); 4] = [
    ("infiniband", "RDMA device"),
    ("net", "Net device"),
    ("drm", "DRM device"),
    ("nvme", "NVMe device"),
];

/// Lines, each indented by a tab for each level of its depth.
#[derive(Default)]
struct Outline {
    lines: Vec<String>,
}

impl Outline {
    fn add(&mut self, depth: usize, line: impl AsRef<str>) {
        self.lines.push("\t".repeat(depth) + line.as_ref());
    }

    /// An empty list gets no line.
    fn add_list(&mut self, depth: usize, title: &str, items: impl IntoIterator<Item: ToString>) {
        let items = items.into_iter().map(|item| item.to_string());
        match &items.sorted().collect_vec()[..] {
            [] => {}
            [only] => self.add(depth, format!("{title}: {only}")),
            several => self.add(depth, format!("{title}s: {}", several.join(", "))),
        }
    }
}

impl Topo<'_> {
    /// The lines that `rdma_topo topo` prints.
    pub(crate) fn text(&self) -> Vec<String> {
        let mut outline = Outline::default();
        for complex in &self.complexes {
            outline.add(0, self.heading(complex));
            if let Some(product) = self.product(complex) {
                outline.add(1, product);
            }
            if self.is_by_numa_node {
                self.add_numa_group(&mut outline, complex);
            } else {
                self.add_pair(&mut outline, complex);
            }
        }
        outline.lines
    }

    fn heading(&self, complex: &Complex) -> String {
        if self.is_by_numa_node {
            return format!("NUMA Node={}", self.numa_node(complex).unwrap_or(-1));
        }
        let nic = self.address(complex.nics[0]);
        let gpu = self.address(complex.gpus[0]);
        match complex.data_direct.map(|id| self.address(id)) {
            Some(dma) => format!("RDMA NIC={nic}, GPU={gpu}, RDMA DMA Function={dma}"),
            None => format!("RDMA NIC={nic}, GPU={gpu}"),
        }
    }

    fn add_pair(&self, outline: &mut Outline, complex: &Complex) {
        if let Some(node) = self.numa_node(complex) {
            outline.add(1, format!("NUMA Node: {node}"));
        }
        if complex.data_direct.is_some() {
            outline.add_list(1, "NIC PCI device", self.addresses(&complex.nics));
        } else {
            outline.add(1, self.ats_line(complex.nics[0]));
        }
        self.add_device_names(outline, 1, &members(complex));
    }

    fn add_numa_group(&self, outline: &mut Outline, complex: &Complex) {
        if self.lists_boards(complex) {
            self.add_boards(outline, complex);
        } else {
            outline.add(1, self.ats_line(complex.nics[0]));
            self.add_device_names(outline, 1, &complex.nics);
        }
        outline.add_list(1, "GPU PCI device", self.addresses(&complex.gpus));
        self.add_device_names(outline, 1, &complex.gpus);
    }

    fn add_boards(&self, outline: &mut Outline, complex: &Complex) {
        for (serial, board) in self.boards(complex) {
            outline.add(1, format!("RDMA NIC Board={serial}"));
            for (bridge, functions) in board {
                outline.add(2, format!("RDMA NIC Parent={bridge}"));
                outline.add_list(3, "NIC PCI device", self.addresses(&functions));
                outline.add(3, self.ats_line(functions[0]));
                self.add_device_names(outline, 3, &functions);
            }
        }
    }

    fn add_device_names(&self, outline: &mut Outline, depth: usize, ids: &[Id]) {
        for (subsystem, title) in SUBSYSTEM_TITLES {
            let names = ids
                .iter()
                .flat_map(|id| self.tree.function(*id).names(subsystem));
            outline.add_list(depth, title, names);
        }
    }

    fn ats_line(&self, nic: Id) -> &'static str {
        match self.has_ats(nic) {
            Some(true) => "NIC ATS: yes",
            Some(false) => "NIC ATS: no",
            None => "NIC ATS: unknown",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_sorted_and_its_title_agrees_with_it() {
        let mut outline = Outline::default();
        outline.add_list(1, "Net device", ["ib1", "ib0"]);
        outline.add_list(1, "DRM device", [""; 0]);
        outline.add_list(2, "RDMA device", ["mlx5_0"]);
        assert_eq!(
            outline.lines,
            ["\tNet devices: ib0, ib1", "\t\tRDMA device: mlx5_0"]
        );
    }
}
