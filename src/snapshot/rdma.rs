//! RDMA devices and their ports.

use crate::data::fabric::{PhysicalState, PortState};
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, PciAddress, Section, Text};
use crate::files::Files;
use crate::files::last_name;
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

pub const CLASS: &str = "/sys/class/infiniband";

/// A host can have thousands of VFs and SFs. Those in `earlier` are not read again, and unless `in_full`, the others
/// get only their names, their places and their ports' numbers.
pub fn read(files: &dyn Files, earlier: &[RdmaDevice], in_full: bool) -> Section<Vec<RdmaDevice>> {
    let names = files.names(CLASS);
    if names.is_empty() {
        return Section::empty(match files.list(CLASS) {
            Err(error) if error.kind() != ErrorKind::NotFound => Coverage::Unavailable(Gap::new(
                format!("{CLASS}: {error}"),
                crate::data::advice::RUN_AS_ROOT,
            )),
            _ => Coverage::NotApplicable(Gap::new(
                "this host has no RDMA device",
                "If it has an adapter, load the driver: modprobe mlx5_ib",
            )),
        });
    }

    let known: BTreeMap<&str, _> = earlier
        .iter()
        .filter(|device| device.is_virtual())
        .map(|device| (device.name.as_str(), device))
        .collect();
    let device = |name: &String| {
        known.get(name.as_str()).map_or_else(
            || read_device(files, name, in_full),
            |known| (*known).clone(),
        )
    };
    let mut devices: Vec<RdmaDevice> = names.iter().map(device).collect();
    mark_smi_devices(&mut devices);
    Section::read_now(Coverage::Complete, devices)
}

/// A planarized NIC's SMI device looks like a second NIC, with a port for each plane. It shares the real one's PCI
/// function and GUID, and a source may show only one of those.
pub fn mark_smi_devices(devices: &mut [RdmaDevice]) {
    let carries_data_only = |device: &RdmaDevice| device.ports.iter().any(RdmaPort::is_data_only);
    let mut parents = BTreeSet::new();
    let mut guids = BTreeSet::new();
    for nic in devices
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf && carries_data_only(device))
    {
        parents.extend(nic.parent.clone());
        guids.extend(nic.node_guid);
    }
    for device in devices
        .iter_mut()
        .filter(|device| !carries_data_only(device))
    {
        let belongs_to_one = match &device.parent {
            Some(parent) => parents.contains(parent),
            None => device.node_guid.is_some_and(|guid| guids.contains(&guid)),
        };
        if belongs_to_one {
            device.kind = DeviceKind::Smi;
        }
    }
}

fn read_device(files: &dyn Files, name: &str, in_full: bool) -> RdmaDevice {
    let folder = &files
        .follow(CLASS, name)
        .unwrap_or_else(|| format!("{CLASS}/{name}"));
    let parent = folder
        .rsplit_once("/infiniband/")
        .map(|(parent, _)| parent.to_owned())
        .filter(|parent| parent.starts_with("/sys/devices/"));
    let parent = parent.or_else(|| files.follow(folder, "device"));
    let pci = parent.as_deref().and_then(PciAddress::last_in);
    let kind = match (pci, &parent) {
        (Some(address), Some(parent)) if last_name(parent) != address.to_string() => DeviceKind::Sf,
        (Some(_), Some(parent)) if files.link(&format!("{parent}/physfn")).is_ok() => {
            DeviceKind::Vf
        }
        // A copy of the class folder alone has no links, but only hardware has a board.
        (None, _) if files.text(folder, "board_id").is_none() => DeviceKind::Software,
        _ => DeviceKind::Pf,
    };
    let numbers = files
        .names(&format!("{folder}/ports"))
        .into_iter()
        .filter_map(|number| number.parse().ok());
    let mut device = RdmaDevice {
        name: name.into(),
        kind,
        pci,
        netdevs: parent
            .iter()
            .flat_map(|parent| files.names(&format!("{parent}/net")))
            .map(Text::from)
            .collect(),
        parent: parent
            .as_deref()
            .filter(|_| pci.is_some())
            .map(|parent| last_name(parent).into()),
        ports: numbers
            .map(|number| RdmaPort {
                number,
                ..RdmaPort::default()
            })
            .collect(),
        ..RdmaDevice::default()
    };
    if kind == DeviceKind::Sf {
        device.sf_number = parent.and_then(|parent| files.number(&parent, "sfnum"));
    }
    if in_full || !device.is_virtual() {
        let guid = |name| files.number(folder, name).and_then(Guid::if_set);
        let id = |name| files.hex(&pci?.sysfs_folder(), name);
        (device.vendor_id, device.device_id) = (id("vendor"), id("device"));
        (device.node_guid, device.system_guid) = (guid("node_guid"), guid("sys_image_guid"));
        (device.firmware, device.board_id) =
            (files.text(folder, "fw_ver"), files.text(folder, "board_id"));
        device.ports.iter_mut().for_each(|port| {
            *port = read_port(
                files,
                &format!("{folder}/ports/{}", port.number),
                port.number,
            )
        });
    }
    device
}

fn read_port(files: &dyn Files, folder: &str, number: u8) -> RdmaPort {
    let code = |name| files.text(folder, name)?.split(':').next()?.parse().ok();
    let rate = files.text(folder, "rate").unwrap_or_default();
    let lanes_and_speed = rate.split(['(', ')']).nth(1).unwrap_or_default();
    RdmaPort {
        number,
        // ibsim has no such file, and EFA's says Unknown.
        ethernet: files
            .text(folder, "link_layer")
            .is_some_and(|layer| layer.as_str() != "InfiniBand"),
        state: code("state").and_then(PortState::from_code),
        physical: code("phys_state").and_then(PhysicalState::from_code),
        gbps: rate
            .split(' ')
            .next()
            .and_then(|number| number.parse().ok())
            .filter(|gbps: &f32| gbps.is_finite()),
        rate: lanes_and_speed
            .parse()
            .or_else(|_| format!("{lanes_and_speed} SDR").parse())
            .ok(),
        lid: files.hex(folder, "lid"),
        sm_lid: files.hex(folder, "sm_lid"),
        guid: files
            .text(folder, "gids/0")
            .and_then(|gid| gid.get(20..)?.parse().ok())
            .and_then(Guid::if_set),
        capabilities: files.hex(folder, "cap_mask"),
    }
}
