//! RDMA devices and their ports.

use super::collector::Sources;
use super::{Area, Declaration, Part, Period, pci};
use crate::data::advice::{ASK_FOR_ALL, RUN_AS_ROOT};
use crate::data::fabric::{PhysicalState, PortState};
use crate::data::rate::Rate;
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, PciAddress, Section, Text};
use crate::files::{Files, last_name};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::time::Duration;

pub type Data = Vec<RdmaDevice>;

/// sysfs's folder of RDMA devices.
pub(crate) const CLASS: &str = "/sys/class/infiniband";

pub(super) const DECLARATION: Declaration = Declaration {
    name: "RDMA devices",
    area: Area::Gpudirect,
    paths: &[CLASS, "/sys/devices", pci::DEVICES],
    needs: &[],
    period: Period::Every(Duration::from_secs(5)),
    usual: Part::Rdma(Options { in_full: false }),
    thorough: Part::Rdma(Options { in_full: true }),
    has_counters: false,
    progress_noun: None,
    ask_for: ASK_FOR_ALL,
    carry_over: None,
};

/// Up to this many, a VF that has no GUID is read in full.
const FEW_DEVICES: usize = 128;

/// A host can have thousands of VFs and SFs, and each attribute costs a firmware command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Reads them all. Until that has been asked for they are only named, and after it only new
    /// ones are read.
    pub in_full: bool,
}

pub(super) fn read(sources: &Sources, options: Options) -> Result<Section<Data>> {
    let files = sources.files;
    let names = files.names(CLASS);
    if names.is_empty() {
        return Ok(Section::empty(explain_absence(files)));
    }
    let mut kept = BTreeMap::new();
    if !options.in_full {
        let virtual_devices = sources
            .known
            .rdma
            .iter()
            .filter(|device| device.is_virtual());
        kept.extend(virtual_devices.map(|device| (device.name.as_str(), device)));
    }
    // The kernel holds the GUID itself, and a device with none cannot become Active.
    let lacks_guid = |name: &str| {
        names.len() <= FEW_DEVICES
            && files.number(&format!("{CLASS}/{name}"), "node_guid") == Some(Guid::UNSET)
    };
    let mut devices = Vec::with_capacity(names.len());
    for name in &names {
        devices.push(match kept.get(name.as_str()) {
            Some(device) => (*device).clone(),
            None => read_device(files, name, sources.was_thorough || lacks_guid(name)),
        });
    }
    mark_smi_devices(&mut devices);
    Ok(Section::undated(Coverage::Complete, devices))
}

fn explain_absence(files: &dyn Files) -> Coverage {
    match files.list(CLASS) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Coverage::Unavailable(Gap::new(format!("{CLASS}: {error}"), RUN_AS_ROOT))
        }
        Err(_) => without_core(),
        Ok(_) => Coverage::NotApplicable(Gap::new(
            "this host has no RDMA device",
            "If it has an adapter, load the driver: modprobe mlx5_ib",
        )),
    }
}

fn without_core() -> Coverage {
    let remedy = "If it has an adapter, load the driver: modprobe mlx5_ib";
    Coverage::NotApplicable(Gap::new(
        "this host has no RDMA device, and no RDMA module is loaded",
        remedy,
    ))
}

/// Whether sysfs has no class of RDMA devices, so that not even `ib_core` is loaded.
pub(crate) fn lacks_core(section: &Section<Data>) -> bool {
    section.coverage == without_core()
}

/// A planarized NIC's SMI device looks like a second NIC, with a port for each plane. It shares the
/// real one's PCI function and GUID, and a source may show only one of those.
pub(crate) fn mark_smi_devices(devices: &mut [RdmaDevice]) {
    let carries_data_only = |device: &RdmaDevice| device.ports.iter().any(RdmaPort::is_data_only);
    let mut parents = BTreeSet::new();
    let mut guids = BTreeSet::new();
    for nic in devices.iter() {
        if nic.kind == DeviceKind::Pf && carries_data_only(nic) {
            parents.extend(nic.parent.clone());
            guids.extend(nic.node_guid);
        }
    }
    for device in devices {
        let belongs_to_one = match &device.parent {
            Some(parent) => parents.contains(parent),
            None => device.node_guid.is_some_and(|guid| guids.contains(&guid)),
        };
        if belongs_to_one && !carries_data_only(device) {
            device.kind = DeviceKind::Smi;
        }
    }
}

fn read_device(files: &dyn Files, name: &str, virtual_in_full: bool) -> RdmaDevice {
    let folder = files
        .follow(CLASS, name)
        .unwrap_or_else(|| format!("{CLASS}/{name}"));
    let mut device = RdmaDevice {
        name: name.into(),
        ..RdmaDevice::default()
    };
    if let Some(parent) = parent_folder(files, &folder) {
        read_parent(files, &parent, &mut device);
    }
    // A copy of the class folder alone has no links, but only hardware has a board.
    if device.pci.is_none() && files.text(&folder, "board_id").is_none() {
        device.kind = DeviceKind::Software;
    }
    let is_in_full = virtual_in_full || !device.is_virtual();
    if is_in_full {
        read_attributes(files, &folder, &mut device);
    }
    for entry in files.names(&format!("{folder}/ports")) {
        let Ok(number) = entry.parse() else { continue };
        device.ports.push(if is_in_full {
            read_port(files, &format!("{folder}/ports/{number}"), number)
        } else {
            RdmaPort {
                number,
                ..RdmaPort::default()
            }
        });
    }
    device
}

/// The folder of the PCI function or sub-function that the device belongs to.
fn parent_folder(files: &dyn Files, folder: &str) -> Option<String> {
    match folder.rsplit_once("/infiniband/") {
        Some((parent, _)) if parent.starts_with("/sys/devices/") => Some(parent.to_owned()),
        _ => files.follow(folder, "device"),
    }
}

fn read_parent(files: &dyn Files, parent: &str, device: &mut RdmaDevice) {
    device.netdevs = files
        .names(&format!("{parent}/net"))
        .into_iter()
        .map(Text::from)
        .collect();
    let Some(address) = PciAddress::last_in(parent) else {
        return;
    };
    device.pci = Some(address);
    device.parent = Some(last_name(parent).into());
    if last_name(parent) != address.to_string() {
        device.kind = DeviceKind::Sf;
        device.sf_number = files.number(parent, "sfnum");
    } else if files.link(&format!("{parent}/physfn")).is_ok() {
        device.kind = DeviceKind::Vf;
    }
}

fn read_attributes(files: &dyn Files, folder: &str, device: &mut RdmaDevice) {
    if let Some(function) = device.pci.map(PciAddress::sysfs_folder) {
        device.vendor_id = files.hex(&function, "vendor");
        device.device_id = files.hex(&function, "device");
    }
    device.node_guid = files.number(folder, "node_guid").and_then(Guid::if_set);
    device.system_guid = files
        .number(folder, "sys_image_guid")
        .and_then(Guid::if_set);
    device.firmware = files.text(folder, "fw_ver");
    device.board_id = files.text(folder, "board_id");
}

fn read_port(files: &dyn Files, folder: &str, number: u8) -> RdmaPort {
    // As in `4: ACTIVE`.
    let code = |name| files.text(folder, name)?.split(':').next()?.parse().ok();
    let rate = files.text(folder, "rate").unwrap_or_default();
    let link_layer = files.text(folder, "link_layer");
    RdmaPort {
        number,
        // ibsim has no such file, and EFA's says Unknown.
        ethernet: link_layer.is_some_and(|layer| layer.as_str() != "InfiniBand"),
        state: code("state").and_then(PortState::from_code),
        physical: code("phys_state").and_then(PhysicalState::from_code),
        gbps: gbps_in(&rate),
        rate: lanes_and_speed_in(&rate),
        lid: files.hex(folder, "lid"),
        sm_lid: files.hex(folder, "sm_lid"),
        guid: files.text(folder, "gids/0").and_then(|gid| guid_in(&gid)),
        capabilities: files.hex(folder, "cap_mask"),
    }
}

/// From `200 Gb/sec (4X HDR)`.
fn gbps_in(rate: &str) -> Option<f32> {
    let gbps: f32 = rate.split(' ').next()?.parse().ok()?;
    gbps.is_finite().then_some(gbps)
}

/// From the same. Older kernels name no speed for SDR.
fn lanes_and_speed_in(rate: &str) -> Option<Rate> {
    let inside = rate.split(['(', ')']).nth(1)?;
    inside
        .parse()
        .or_else(|_| format!("{inside} SDR").parse())
        .ok()
}

/// A GID is a subnet prefix, and then the port's GUID.
fn guid_in(gid: &str) -> Option<Guid> {
    let after_prefix = gid.get("fe80:0000:0000:0000:".len()..)?;
    after_prefix.parse().ok().and_then(Guid::if_set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_with_no_speed_is_sdr() {
        let written = |text| lanes_and_speed_in(text).map(|rate| rate.to_string());
        assert_eq!(written("200 Gb/sec (4X HDR)").unwrap(), "4xHDR");
        assert_eq!(written("10 Gb/sec (4X)").unwrap(), "4xSDR");
        assert_eq!(gbps_in("2.5 Gb/sec (1X SDR)"), Some(2.5));
        assert_eq!(gbps_in("inf Gb/sec"), None);
    }
}
