//! The dump of rdma-core's `rdma_topo`.

use super::{ReadError, from_json};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::limits::{self, BlobTally};
use crate::data::pci::{Function, Pci, Recorded};
use crate::data::{Blob, Coverage, Gap, PciAddress, Section, Text, config, parse_hex};
use crate::snapshot::Snapshot;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Write};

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

fn read_items<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Item>, D::Error> {
    let mut blobs = BlobTally::default();
    let admit = |item: &Item| blobs.add(Some(&item.config), item.vpd.as_ref());
    limits::read_list(deserializer, limits::MOST_FUNCTIONS, admit)
}

pub(super) fn read(json: &str) -> Result<Snapshot, ReadError> {
    if !json.contains("\"realpath\"") {
        return Err(ReadError::Foreign);
    }
    let function = |item: Item| {
        // pci:v000015B3d00001021sv000015B3sd00000041bc02sc07i00
        let field = |start: usize, end: usize| parse_hex::<u16>(item.modalias.get(start..end)?);
        let class = [44, 48, 51].into_iter().try_fold(0, |class, at| {
            Some(class << 8 | u32::from(field(at, at + 2)?))
        });
        let (above, name) = item.realpath.rsplit_once('/')?;
        Some(Function {
            address: name.parse().ok()?,
            parent: PciAddress::last_in(above),
            vendor_id: Some(field(5, 13)?),
            device_id: Some(field(14, 22)?),
            subsystem_ids: field(24, 32).zip(field(34, 42)),
            class: Some(class?),
            sysfs_path: Some(item.realpath),
            config: Some(item.config),
            vpd: item.vpd,
            numa_node: item.numa_node,
            iommu_group: item.iommu_group,
            devices: item.subsystems.unwrap_or_default(),
            ..Function::default()
        })
    };
    let Items(items) = from_json(json)?;
    let numbered = (1..).zip(items);
    let functions = numbered.map(|(number, item)| {
        function(item).ok_or_else(|| {
            ReadError::Damaged(format!("item {number} has a bad realpath or modalias"))
        })
    });
    let mut functions = functions.collect::<Result<Vec<_>, _>>()?;
    super::lspci::find_virtual_functions(&mut functions);
    let is_short = functions.iter().any(|function| {
        function
            .config
            .as_ref()
            .is_some_and(|bytes| bytes.len() < config::STANDARD)
    });
    let gap = is_short.then(|| {
        Gap::new(
            "the dump was made without root, so ACS and ATS are hidden",
            format!("Ask for: {ASK_FOR_ALL}"),
        )
    });
    let recorded = Recorded {
        every_function: true,
        parents: true,
        iommu_groups: true,
        device_names: true,
        ..Recorded::default()
    };
    let pci = Section::undated(
        Coverage::partial_if(gap),
        Pci {
            functions,
            recorded,
        },
    );
    Ok(Snapshot {
        imported: vec!["rdma_topo".into()],
        pci,
        ..Snapshot::default()
    })
}

pub fn write(pci: &Pci, out: &mut dyn Write) -> io::Result<()> {
    let parents: BTreeMap<_, _> = pci
        .functions
        .iter()
        .filter_map(|f| Some((f.address, f.parent.filter(|parent| *parent < f.address)?)))
        .collect();
    let path_of = |address: PciAddress| {
        let lineage: Vec<_> =
            std::iter::successors(Some(address), |address| parents.get(address).copied()).collect();
        let top = lineage[lineage.len() - 1];
        lineage.iter().rev().fold(
            format!("/sys/devices/pci{:04x}:{:02x}", top.domain, top.bus),
            |path, next| format!("{path}/{next}"),
        )
    };
    let item = |function: &Function| {
        let [_, base, sub, interface] = function.class?.to_be_bytes();
        let (subvendor, subdevice) = function.subsystem_ids.unwrap_or_default();
        let ids = format!(
            "v{:08X}d{:08X}sv{subvendor:08X}sd{subdevice:08X}",
            function.vendor_id?, function.device_id?
        );
        Some(Item {
            realpath: function
                .sysfs_path
                .clone()
                .unwrap_or_else(|| path_of(function.address).into()),
            config: function
                .config
                .clone()
                .or(function.asleep.then(Blob::default))?,
            iommu_group: function.iommu_group,
            modalias: format!("pci:{ids}bc{base:02X}sc{sub:02X}i{interface:02X}").into(),
            numa_node: function.numa_node,
            vpd: function.vpd.clone(),
            subsystems: Some(function.devices.clone()),
        })
    };
    let items: Option<Vec<Item>> = pci
        .functions
        .iter()
        .filter(|function| !function.is_chipset())
        .map(item)
        .collect();
    let items = items.ok_or(io::Error::other(
        "rdma_topo's format needs raw config space, which this source lacks",
    ))?;
    write_json(&items, out)
}

/// Indented as `rdma_topo` does.
pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        serde_json::ser::PrettyFormatter::with_indent(b"    "),
    ))?;
    out.write_all(b"\n")
}
