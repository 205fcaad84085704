//! The PCI functions.

use super::{LazyList, hex_id};
use crate::data::vpd::Vpd;
use crate::data::{PciAddress, Text};
use crate::model::Role;
use crate::model::tree::{Id, LinkRate, Tree};
use crate::report::pci::numa_node;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct FunctionsJson<L> {
    functions: L,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    address: PciAddress,
    parent: Option<PciAddress>,
    role: Role,
    name: &'a str,
    vendor_id: Option<String>,
    device_id: Option<String>,
    class: Option<String>,
    driver: Option<&'a str>,
    acs_capable: Option<bool>,
    acs_control: Option<u16>,
    ats_capable: Option<bool>,
    ats_enabled: Option<bool>,
    link: Option<LinkRateJson>,
    max_link: Option<LinkRateJson>,
    numa_node: Option<i32>,
    iommu_group: Option<u32>,
    physical_function: Option<PciAddress>,
    devices: &'a BTreeMap<Text, Vec<Text>>,
    vpd: Option<VpdJson<'a>>,
}

#[derive(Serialize)]
pub(super) struct LinkRateJson {
    generation: u8,
    width: u8,
}

#[derive(Serialize)]
struct VpdJson<'a> {
    name: Option<&'a str>,
    fields: BTreeMap<Text, Text>,
}

/// What `pci` prints.
pub fn functions(tree: &Tree) -> impl Serialize {
    FunctionsJson {
        functions: LazyList(|| tree.ids().map(|id| function(tree, id))),
    }
}

fn function(tree: &Tree, id: Id) -> FunctionJson<'_> {
    let entry = &tree[id];
    let function = tree.function(id);
    FunctionJson {
        address: entry.address,
        parent: entry.parent.map(|parent| tree[parent].address),
        role: entry.role(),
        name: &entry.identity.name,
        vendor_id: entry.identity.vendor.map(hex_id),
        device_id: entry.identity.device.map(hex_id),
        class: function.class.map(|class| format!("{class:#08x}")),
        driver: function.driver.as_deref(),
        acs_capable: entry.registers.acs.exists(),
        acs_control: entry.acs().map(|acs| acs.control),
        ats_capable: entry.registers.ats.exists(),
        ats_enabled: entry.registers.ats.get(),
        link: LinkRate::current(entry.link).map(link_rate),
        max_link: LinkRate::maximum(entry.link).map(link_rate),
        numa_node: numa_node(function),
        iommu_group: function.iommu_group,
        physical_function: function.physical_function,
        devices: &function.devices,
        vpd: entry.vpd.as_ref().map(vpd),
    }
}

pub(super) fn link_rate(LinkRate { generation, width }: LinkRate) -> LinkRateJson {
    LinkRateJson { generation, width }
}

fn vpd(vpd: &Vpd) -> VpdJson<'_> {
    VpdJson {
        name: vpd.name.as_deref(),
        fields: vpd.fields.iter().cloned().collect(),
    }
}
