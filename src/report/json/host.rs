//! The host and its RDMA devices.

use super::hex_id;
use crate::data::fabric::{PhysicalState, PortState};
use crate::data::host::Cpu;
use crate::data::rdma::{DeviceKind, RdmaDevice, RdmaPort};
use crate::data::{Guid, PciAddress, Text};
use crate::model::system_guid;
use crate::snapshot::Snapshot;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct HostJson<'a> {
    name: Option<&'a str>,
    kernel: Option<&'a str>,
    command_line: Option<&'a str>,
    system_guid: Option<Guid>,
    cpu: &'a Cpu,
    guest: bool,
    lockdown: Option<&'a str>,
    modules: Option<&'a BTreeMap<Text, Text>>,
    rdma_devices: Vec<DeviceJson<'a>>,
}

#[derive(Serialize)]
struct DeviceJson<'a> {
    name: &'a str,
    kind: DeviceKind,
    pci: Option<PciAddress>,
    vendor_id: Option<String>,
    device_id: Option<String>,
    sf_number: Option<u32>,
    node_guid: Option<Guid>,
    system_guid: Option<Guid>,
    firmware: Option<&'a str>,
    board_id: Option<&'a str>,
    netdevs: &'a [Text],
    ports: Vec<PortJson>,
}

#[derive(Serialize)]
struct PortJson {
    number: u8,
    link_layer: &'static str,
    state: Option<PortState>,
    physical_state: Option<PhysicalState>,
    gbps: Option<f64>,
    lid: Option<u16>,
    sm_lid: Option<u16>,
    guid: Option<Guid>,
}

/// What `host` prints.
pub fn host(snapshot: &Snapshot) -> impl Serialize {
    let host = &snapshot.host;
    HostJson {
        name: host.name.as_deref(),
        kernel: host.kernel.as_deref(),
        command_line: host.command_line.as_deref(),
        system_guid: system_guid(snapshot),
        cpu: &host.cpu,
        guest: host.guest,
        lockdown: host.lockdown.as_deref(),
        modules: host.modules.as_ref(),
        rdma_devices: snapshot.rdma.iter().map(device).collect(),
    }
}

fn device(device: &RdmaDevice) -> DeviceJson<'_> {
    DeviceJson {
        name: &device.name,
        kind: device.kind,
        pci: device.pci,
        vendor_id: device.vendor_id.map(hex_id),
        device_id: device.device_id.map(hex_id),
        sf_number: device.sf_number,
        node_guid: device.node_guid,
        system_guid: device.system_guid,
        firmware: device.firmware.as_deref(),
        board_id: device.board_id.as_deref(),
        netdevs: &device.netdevs,
        ports: device.ports.iter().map(port).collect(),
    }
}

fn port(port: &RdmaPort) -> PortJson {
    PortJson {
        number: port.number,
        link_layer: port.link_layer(),
        state: port.state,
        physical_state: port.physical,
        gbps: port.live_gbps().map(f64::from),
        lid: port.lid,
        sm_lid: port.sm_lid,
        guid: port.guid,
    }
}
