//! The detail pane of a PCI function.

use super::numa_node;
use crate::data::pci::{Acs, Fact, Function, Registers};
use crate::data::vpd::Vpd;
use crate::model::Model;
use crate::model::acs::{BITS, Requirement, bit_names};
use crate::model::tree::{Entry, Id, LinkRate, Tree};
use crate::report::host::pci_ids;
use crate::report::{Cell, Details, Tone};
use itertools::Itertools;

const MIB: u64 = 1 << 20;
/// A function can have hundreds of sub-functions.
const MOST_RDMA_DEVICES: usize = 64;

/// Each ACS bit, beside what is required of it.
pub(super) fn add_acs(details: &mut Details, acs: Fact<Acs>, requirement: Option<&Requirement>) {
    let acs = match acs {
        Fact::Present(acs) => acs,
        Fact::Absent => return details.value("ACS", "no capability"),
        Fact::Unknown => return details.value("ACS", "unknown"),
    };
    details.heading(format!("ACS control {:#06x}", acs.control));
    details.toned("", Cell::dim("actual   required"));
    for (index, bit) in BITS.iter().enumerate() {
        let setting = BitSetting {
            is_on: acs.control >> index & 1 == 1,
            is_supported: acs.capability >> index & 1 == 1,
            required: requirement.and_then(|requirement| requirement.pattern.bit(index)),
        };
        let label = format!("{} {}", bit.short_name, bit.lspci_name);
        details.toned(label, setting.cell());
    }
    details.value("Can set", bit_names(acs.capability));
}

struct BitSetting {
    is_on: bool,
    is_supported: bool,
    /// None if either will do.
    required: Option<bool>,
}

impl BitSetting {
    fn cell(&self) -> Cell {
        let actual = if self.is_on || self.is_supported {
            on_or_off(self.is_on)
        } else {
            "n/a"
        };
        let text = format!("{actual:8} {}", self.required.map_or("any", on_or_off));
        if self.required.is_some_and(|required| required != self.is_on) {
            Cell::toned(format!("{text}  ✗"), Tone::Bad)
        } else {
            text.into()
        }
    }
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

/// All else that is known of the function, then its VPD and its RDMA devices.
pub(super) fn add_function(details: &mut Details, model: &Model, id: Id) {
    let tree = &model.tree;
    let entry = &tree[id];
    let function = tree.function(id);
    details.heading("Function");
    add_identity(details, entry, function);
    details.field("Link", LinkRate::current(entry.link));
    details.field("Best link", LinkRate::maximum(entry.link));
    add_transfer_settings(details, &entry.registers);
    add_kernel_view(details, function);
    let own_nic = model.pairing.own_nic(id);
    details.field("Own NIC", own_nic.map(|nic| tree.describe(nic)));
    details.field("PF", function.physical_function);
    details.field("VFs", virtual_functions(tree, entry));
    if let Some(vpd) = &entry.vpd {
        add_vpd(details, vpd);
    }
    let devices = model.snapshot.rdma.iter();
    let own = devices.filter(|device| device.pci == Some(entry.address));
    for device in own.take(MOST_RDMA_DEVICES) {
        details.rdma_device(device);
    }
}

fn add_identity(details: &mut Details, entry: &Entry, function: &Function) {
    details.field("Name", function.name.as_ref());
    details.field("Ids", pci_ids(entry.identity.vendor, entry.identity.device));
    details.field("Class", function.class.map(|class| format!("{class:06x}")));
    details.field("Driver", function.driver.as_ref());
    details.field("Power", function.asleep.then_some("asleep, and left so"));
}

fn add_transfer_settings(details: &mut Details, registers: &Registers) {
    if let (Some(payload), Some(read)) = (registers.max_payload, registers.max_read_request) {
        details.value("Payload", format!("{payload} bytes, reads of {read}"));
    }
    if let Some(is_allowed) = registers.relaxed_ordering {
        details.value("Relaxed order", if is_allowed { "allowed" } else { "off" });
    }
    match registers.ats {
        Fact::Present(true) => details.value("ATS", "enabled"),
        Fact::Present(false) => details.value("ATS", "present, not enabled"),
        Fact::Absent | Fact::Unknown => {}
    }
}

fn add_kernel_view(details: &mut Details, function: &Function) {
    details.field("NUMA node", numa_node(function));
    if let Some(group) = function.iommu_group {
        let domain = function.iommu_domain.as_deref().unwrap_or("");
        details.value("IOMMU group", format!("{group} {domain}"));
    }
    if let Some(bytes @ MIB..) = function.largest_bar {
        details.value("Largest BAR", format!("{} MiB", bytes / MIB));
    }
    if let Some(aer) = function.aer {
        let counts = format!(
            "{} correctable, {} non-fatal, {} fatal",
            aer.correctable, aer.nonfatal, aer.fatal
        );
        details.value("AER counts", counts);
    }
    for (subsystem, names) in &function.devices {
        details.value(subsystem, names.iter().join(" "));
    }
}

fn virtual_functions(tree: &Tree, physical: &Entry) -> Option<String> {
    let all = tree.pci.functions.iter();
    let own = all
        .filter(|each| each.physical_function == Some(physical.address))
        .collect_vec();
    Some(format!("{}, from {}", own.len(), own.first()?.address))
}

fn add_vpd(details: &mut Details, vpd: &Vpd) {
    details.heading("VPD");
    details.field("Name", vpd.name.as_ref());
    for (key, value) in &vpd.fields {
        details.value(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_is_marked_where_it_differs_from_what_is_required() {
        let cell = |is_on, is_supported, required| {
            BitSetting {
                is_on,
                is_supported,
                required,
            }
            .cell()
        };
        assert_eq!(cell(true, true, None), "on       any".into());
        assert_eq!(cell(false, true, Some(false)), "off      off".into());
        assert_eq!(
            cell(false, false, Some(true)),
            Cell::toned("n/a      on  ✗", Tone::Bad)
        );
    }
}
