//! `rdma_topo`'s JSON.

use super::{Board, Topo, members};
use crate::data::{PciAddress, Text};
use crate::model::layout::Complex;
use serde::Serialize;
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// A function's device names, by subsystem.
type DeviceNames = BTreeMap<Text, Vec<Text>>;

#[skip_serializing_none]
#[derive(Serialize)]
struct ComplexJson<'a> {
    rdma_nic_pf_bdf: Option<PciAddress>,
    rdma_dma_bdf: Option<PciAddress>,
    gpu_bdf: Option<PciAddress>,
    gpu_bdfs: Option<Vec<PciAddress>>,
    subsystems: BTreeMap<String, &'a DeviceNames>,
    rdma_nic_boards: Option<Vec<BoardJson>>,
    rdma_nic_vpd_name: Option<&'a str>,
    numa_node: Option<i32>,
    #[serde(flatten)]
    ats: Option<AtsJson>,
    nvme_bdf: Option<PciAddress>,
}

/// Left out where it does not apply, and null where it is not known.
#[derive(Serialize)]
struct AtsJson {
    rdma_nic_ats: Option<bool>,
}

#[derive(Serialize)]
struct BoardJson {
    board_sn: String,
    nics: Vec<NicJson>,
}

#[derive(Serialize)]
struct NicJson {
    parent_bdf: String,
    ats: Option<bool>,
    pf_bdfs: Vec<PciAddress>,
}

impl Topo<'_> {
    /// The list that `rdma_topo topo --json` prints.
    pub(crate) fn json(&self) -> impl Serialize {
        let complexes = self.complexes.iter();
        complexes
            .map(|complex| self.complex_json(complex))
            .collect::<Vec<_>>()
    }

    fn complex_json(&self, complex: &Complex) -> ComplexJson<'_> {
        let nic = complex.nics[0];
        let lists_boards = self.lists_boards(complex);
        let shows_ats = !lists_boards && complex.data_direct.is_none();
        ComplexJson {
            rdma_nic_pf_bdf: (!lists_boards).then(|| self.address(nic)),
            rdma_dma_bdf: complex.data_direct.map(|id| self.address(id)),
            gpu_bdf: (!self.is_by_numa_node).then(|| self.address(complex.gpus[0])),
            gpu_bdfs: self.is_by_numa_node.then(|| self.addresses(&complex.gpus)),
            subsystems: self.subsystems(complex),
            rdma_nic_boards: lists_boards.then(|| self.boards_json(complex)),
            rdma_nic_vpd_name: self.product(complex),
            numa_node: self.numa_node(complex),
            ats: shows_ats.then(|| AtsJson {
                rdma_nic_ats: self.has_ats(nic),
            }),
            nvme_bdf: complex.drives.first().map(|id| self.address(*id)),
        }
    }

    /// By address, for the members that have any device.
    fn subsystems(&self, complex: &Complex) -> BTreeMap<String, &DeviceNames> {
        let functions = members(complex)
            .into_iter()
            .map(|id| self.tree.function(id));
        functions
            .filter(|function| !function.devices.is_empty())
            .map(|function| (function.address.to_string(), &function.devices))
            .collect()
    }

    fn boards_json(&self, complex: &Complex) -> Vec<BoardJson> {
        let boards = self.boards(complex).into_iter();
        boards
            .map(|(board_sn, board)| BoardJson {
                board_sn,
                nics: self.nics_json(board),
            })
            .collect()
    }

    fn nics_json(&self, board: Board) -> Vec<NicJson> {
        board
            .into_iter()
            .map(|(parent_bdf, functions)| NicJson {
                parent_bdf,
                ats: self.has_ats(functions[0]),
                pf_bdfs: self.addresses(&functions),
            })
            .collect()
    }
}
