//! Each GPU's way to the network.

use super::pci::{LinkRateJson, link_rate};
use crate::data::{PciAddress, Subject};
use crate::model::Model;
use crate::model::pairing::Pair;
use crate::model::tree::{Hop, Tree};
use crate::report::Table;
use crate::report::paths::{Capacity, MatrixTable, PathTable, nccl_ib_hca, port_of};
use serde::Serialize;

#[derive(Serialize)]
struct PathsJson<'a> {
    gpus: Vec<GpuJson<'a>>,
    nccl_ib_hca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matrix: Option<MatrixJson>,
}

#[derive(Serialize)]
struct GpuJson<'a> {
    pci: PciAddress,
    name: &'a str,
    nics: Vec<NicJson<'a>>,
    hops: Vec<HopJson>,
    switch_port: Option<Subject>,
    narrowest: Option<NarrowestJson>,
}

#[derive(Serialize)]
struct NicJson<'a> {
    pci: PciAddress,
    distance: &'static str,
    device: Option<&'a str>,
}

#[derive(Serialize)]
struct HopJson {
    device: PciAddress,
    port: Option<PciAddress>,
    link: Option<LinkRateJson>,
    expected: Option<LinkRateJson>,
}

#[derive(Serialize)]
struct NarrowestJson {
    hop: &'static str,
    gbps: f64,
}

#[derive(Serialize)]
struct MatrixJson {
    devices: Vec<PciAddress>,
    distances: Vec<Vec<&'static str>>,
}

/// What `paths` prints.
pub fn paths(model: &Model, table: &PathTable, distances: Option<&MatrixTable>) -> impl Serialize {
    PathsJson {
        gpus: (0..table.count())
            .map(|row| gpu(model, table, row))
            .collect(),
        nccl_ib_hca: nccl_ib_hca(model),
        matrix: distances.map(matrix),
    }
}

fn gpu<'a>(model: &'a Model, table: &PathTable, row: usize) -> GpuJson<'a> {
    let tree = &model.tree;
    let path = &table.paths[row];
    let pairs = model.pairing.with_every_nic(tree, &model.layout, path.gpu);
    GpuJson {
        pci: tree[path.gpu].address,
        name: &tree[path.gpu].identity.name,
        nics: pairs.iter().map(|pair| nic(model, pair)).collect(),
        hops: path.links.iter().map(|link| hop(tree, link.hop)).collect(),
        switch_port: table
            .switch_port(row)
            .map(|at| model.graph.fabric.port_subject(at)),
        narrowest: path.narrowest.map(narrowest),
    }
}

fn nic<'a>(model: &'a Model, pair: &Pair) -> NicJson<'a> {
    NicJson {
        pci: model.tree[pair.nic].address,
        distance: pair.distance.name(),
        device: port_of(model, pair.nic).map(|own| own.device.name.as_str()),
    }
}

fn hop(tree: &Tree, hop: Hop) -> HopJson {
    HopJson {
        device: tree[hop.device].address,
        port: hop.port.map(|port| tree[port].address),
        link: hop.current.map(link_rate),
        expected: hop.expected.map(link_rate),
    }
}

fn narrowest(capacity: Capacity) -> NarrowestJson {
    NarrowestJson {
        hop: capacity.stage.name(),
        gbps: capacity.gbps.round().into(),
    }
}

fn matrix(table: &MatrixTable) -> MatrixJson {
    let rows = || 0..table.count();
    let distances_from = |row| {
        rows()
            .map(|other| table.distance_name(row, other))
            .collect()
    };
    MatrixJson {
        devices: rows().map(|row| table.address(row)).collect(),
        distances: rows().map(distances_from).collect(),
    }
}
