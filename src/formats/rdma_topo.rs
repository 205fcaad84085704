//! The dump of rdma-core's `rdma_topo`: a JSON list with an item for each PCI function.

use super::ReadError;
use super::json::from_json;
use super::virtual_functions::link_virtual_functions;
use crate::data::advice::ASK_FOR_ALL;
use crate::data::limits::{self, BlobTally};
use crate::data::pci::{Function, Pci, Recorded};
use crate::data::{Blob, Coverage, Gap, PciAddress, Section, Text, config, parse_hex};
use crate::snapshot::Snapshot;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

// Where the fields lie in `pci:v000015B3d00001021sv000015B3sd00000041bc02sc07i00`.
const VENDOR: Range<usize> = 5..13;
const DEVICE: Range<usize> = 14..22;
const SUBVENDOR: Range<usize> = 24..32;
const SUBDEVICE: Range<usize> = 34..42;
const BASE_CLASS: Range<usize> = 44..46;
const SUBCLASS: Range<usize> = 48..50;
const INTERFACE: Range<usize> = 51..53;

#[derive(Serialize, Deserialize)]
struct Item {
    realpath: Text,
    config: Blob,
    iommu_group: Option<u32>,
    modalias: Text,
    numa_node: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vpd: Option<Blob>,
    subsystems: Option<BTreeMap<Text, Vec<Text>>>,
}

#[derive(Deserialize)]
struct Items(#[serde(deserialize_with = "read_items")] Vec<Item>);

fn read_items<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Item>, D::Error> {
    let mut blobs = BlobTally::default();
    let admit = |item: &Item| blobs.add(Some(&item.config), item.vpd.as_ref());
    limits::read_list(deserializer, limits::MOST_FUNCTIONS, admit)
}

pub(super) fn read(json: &str) -> Result<Snapshot, ReadError> {
    if !json.contains("\"realpath\"") {
        return Err(ReadError::Foreign);
    }
    let Items(items) = from_json(json)?;
    let mut functions = Vec::with_capacity(items.len());
    for (number, item) in (1..).zip(items) {
        let Some(function) = function_of(item) else {
            let cause = format!("item {number} has a bad realpath or modalias");
            return Err(ReadError::Damaged(cause));
        };
        functions.push(function);
    }
    link_virtual_functions(&mut functions);
    let coverage = coverage_of(&functions);
    let recorded = Recorded {
        every_function: true,
        parents: true,
        iommu_groups: true,
        device_names: true,
        ..Recorded::default()
    };
    let pci = Pci {
        functions,
        recorded,
    };
    Ok(Snapshot {
        imported: vec!["rdma_topo".into()],
        pci: Section::undated(coverage, pci),
        ..Snapshot::default()
    })
}

fn function_of(item: Item) -> Option<Function> {
    let (above, name) = item.realpath.rsplit_once('/')?;
    let modalias = &item.modalias;
    Some(Function {
        address: name.parse().ok()?,
        parent: PciAddress::last_in(above),
        vendor_id: Some(hex_field(modalias, VENDOR)?),
        device_id: Some(hex_field(modalias, DEVICE)?),
        subsystem_ids: hex_field(modalias, SUBVENDOR).zip(hex_field(modalias, SUBDEVICE)),
        class: Some(class_in(modalias)?),
        sysfs_path: Some(item.realpath),
        config: Some(item.config),
        vpd: item.vpd,
        numa_node: item.numa_node,
        iommu_group: item.iommu_group,
        devices: item.subsystems.unwrap_or_default(),
        ..Function::default()
    })
}

fn hex_field<T: TryFrom<u64>>(modalias: &str, place: Range<usize>) -> Option<T> {
    parse_hex(modalias.get(place)?)
}

fn class_in(modalias: &str) -> Option<u32> {
    let base = hex_field(modalias, BASE_CLASS)?;
    let sub = hex_field(modalias, SUBCLASS)?;
    let interface = hex_field(modalias, INTERFACE)?;
    Some(u32::from_be_bytes([0, base, sub, interface]))
}

fn coverage_of(functions: &[Function]) -> Coverage {
    let mut configs = functions.iter().filter_map(|each| each.config.as_ref());
    if configs.all(|bytes| bytes.len() >= config::STANDARD) {
        return Coverage::Complete;
    }
    Coverage::Partial(Gap::new(
        "the dump was made without root, so ACS and ATS are hidden",
        format!("Ask for: {ASK_FOR_ALL}"),
    ))
}

/// Writes a dump that `rdma_topo` can open. Fails if the source has no raw config space.
pub fn write(pci: &Pci, out: &mut dyn Write) -> io::Result<()> {
    let parents = parents_of(&pci.functions);
    let mut items = Vec::new();
    for function in pci.functions.iter().filter(|each| !each.is_chipset()) {
        let Some(item) = item_of(function, &parents) else {
            let cause = "rdma_topo's format needs raw config space, which this source lacks";
            return Err(io::Error::other(cause));
        };
        items.push(item);
    }
    write_json(&items, out)
}

type Parents = BTreeMap<PciAddress, PciAddress>;

/// Only parents with lower addresses count, so that a damaged file cannot make a loop.
fn parents_of(functions: &[Function]) -> Parents {
    let mut parents = Parents::new();
    for function in functions {
        if let Some(parent) = function.parent
            && parent < function.address
        {
            parents.insert(function.address, parent);
        }
    }
    parents
}

fn item_of(function: &Function, parents: &Parents) -> Option<Item> {
    let config = match &function.config {
        Some(config) => config.clone(),
        None if function.asleep => Blob::default(),
        None => return None,
    };
    let realpath = match &function.sysfs_path {
        Some(path) => path.clone(),
        None => sysfs_path_of(function.address, parents).into(),
    };
    Some(Item {
        realpath,
        config,
        iommu_group: function.iommu_group,
        modalias: modalias_of(function)?.into(),
        numa_node: function.numa_node,
        vpd: function.vpd.clone(),
        subsystems: Some(function.devices.clone()),
    })
}

/// The path that sysfs would have, for a source that does not give it.
fn sysfs_path_of(address: PciAddress, parents: &Parents) -> String {
    let mut top = address;
    let mut upwards = vec![address];
    while let Some(&parent) = parents.get(&top) {
        upwards.push(parent);
        top = parent;
    }
    let path = upwards.iter().rev().format("/");
    format!("/sys/devices/pci{:04x}:{:02x}/{path}", top.domain, top.bus)
}

fn modalias_of(function: &Function) -> Option<String> {
    let vendor = function.vendor_id?;
    let device = function.device_id?;
    let (subvendor, subdevice) = function.subsystem_ids.unwrap_or_default();
    let [_, base, sub, interface] = function.class?.to_be_bytes();
    Some(format!(
        "pci:v{vendor:08X}d{device:08X}sv{subvendor:08X}sd{subdevice:08X}\
         bc{base:02X}sc{sub:02X}i{interface:02X}"
    ))
}

/// Indented as `rdma_topo` does.
pub(crate) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let formatter = PrettyFormatter::with_indent(b"    ");
    value.serialize(&mut Serializer::with_formatter(&mut *out, formatter))?;
    out.write_all(b"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_read_and_written_again() {
        let modalias = "pci:v000015B3d00001021sv000015B3sd00000041bc02sc07i00";
        let realpath = "/sys/devices/pci0000:16/0000:16:01.0/0000:17:00.0";
        let function = function_of(Item {
            realpath: realpath.into(),
            config: Blob::default(),
            iommu_group: None,
            modalias: modalias.into(),
            numa_node: None,
            vpd: None,
            subsystems: None,
        })
        .unwrap();
        assert_eq!(function.device_id, Some(0x1021));
        assert_eq!(function.class, Some(0x02_07_00));
        assert_eq!(modalias_of(&function).unwrap(), modalias);
        let address = function.address;
        assert_eq!(sysfs_path_of(address, &parents_of(&[function])), realpath);
    }
}
