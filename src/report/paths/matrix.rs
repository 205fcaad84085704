//! The distance between each two GPUs and NICs, as `nvidia-smi topo -m` has them.

use crate::checks::Status;
use crate::data::{PciAddress, Subject};
use crate::model::Role;
use crate::model::pairing::{Distance, pair};
use crate::model::tree::{Id, Tree};
use crate::report::table::key_of;
use crate::report::{Analysis, Cell, Column, Details, Table, Tone};
use std::sync::Arc;

/// Stands for the distance from a device to itself.
const ITSELF: &str = "X";

struct Device {
    /// As in "GPU0".
    label: String,
    id: Id,
}

fn numbered(kind: &str, ids: Vec<Id>) -> impl Iterator<Item = Device> {
    ids.into_iter().enumerate().map(move |(number, id)| Device {
        label: format!("{kind}{number}"),
        id,
    })
}

/// A row and a column for each GPU, then for each NIC.
pub struct MatrixTable {
    analysis: Arc<Analysis>,
    devices: Vec<Device>,
}

impl MatrixTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        let tree = &analysis.model.tree;
        let gpus = numbered("GPU", tree.with_role(Role::Gpu));
        let nics = numbered("NIC", tree.having(Role::is_nic));
        let devices = gpus.chain(nics).collect();
        Self { analysis, devices }
    }

    pub(crate) fn address(&self, row: usize) -> PciAddress {
        self.tree()[self.devices[row].id].address
    }

    /// Between the devices of two rows.
    pub(crate) fn distance_name(&self, row: usize, other: usize) -> &'static str {
        self.distance(row, other).map_or(ITSELF, Distance::name)
    }

    fn tree(&self) -> &Tree {
        &self.analysis.model.tree
    }

    /// None from a device to itself.
    fn distance(&self, row: usize, other: usize) -> Option<Distance> {
        let a = self.devices[row].id;
        let b = self.devices[other].id;
        if a == b {
            return None;
        }
        let as_paired = self.as_paired(a, b).or(self.as_paired(b, a));
        Some(as_paired.unwrap_or_else(|| Distance::between(self.tree(), a, b)))
    }

    /// The pairing knows that a Data Direct NIC is nearer to its GPU than the tree shows.
    fn as_paired(&self, gpu: Id, nic: Id) -> Option<Distance> {
        let model = &self.analysis.model;
        let is_pair = model.tree[gpu].role() == Role::Gpu && model.tree[nic].role().is_nic();
        is_pair.then(|| pair(&model.tree, &model.layout, gpu, nic).distance)
    }

    fn label_cell(&self, row: usize) -> Cell {
        self.devices[row].label.as_str().into()
    }

    fn distance_cell(&self, row: usize, other: usize) -> Cell {
        match self.distance(row, other) {
            Some(distance) if distance.is_near() => Cell::toned(distance.name(), Tone::Good),
            Some(distance) => distance.name().into(),
            None => ITSELF.into(),
        }
    }

    fn numa_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.tree().numa_node(self.devices[row].id))
    }

    fn device_cell(&self, row: usize) -> Cell {
        let address = self.address(row);
        match self.tree().device_name(self.devices[row].id) {
            Some(name) => format!("{address} ({name})").into(),
            None => Cell::plain(address),
        }
    }
}

impl Table for MatrixTable {
    fn columns(&self) -> Vec<Column<Self>> {
        let mut columns = vec![Column::whole("", Self::label_cell)];
        for (other, device) in self.devices.iter().enumerate() {
            let cell = move |table: &Self, row| table.distance_cell(row, other);
            columns.push(Column::whole(&device.label, cell));
        }
        columns.push(Column::whole("NUMA", Self::numa_cell));
        columns.push(Column::whole("DEVICE", Self::device_cell));
        columns
    }

    fn count(&self) -> usize {
        self.devices.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(self.address(row))
    }

    fn status(&self, _: usize) -> Option<Status> {
        None
    }

    fn details(&self, _: usize) -> Details {
        Details::default()
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Pci(self.address(row)))
    }
}
