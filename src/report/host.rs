//! The host and its RDMA devices.

use super::table::key_of;
use super::{Analysis, Cell, Column, Details, Table};
use crate::checks::Status;
use crate::data::host::Cpu;
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::data::{Subject, counted};
use crate::model::graph::Graph;
use crate::model::tree::{Id, Tree};
use crate::model::{Model, Role, system_guid};
use itertools::Itertools;
use std::sync::Arc;

const GRACE_SOC: &str = "jep106:036b:0241";
// The implementers and parts of an Arm CPU's MIDR register.
const ARM: u32 = 0x41;
const NEOVERSE_V2: u32 = 0xd4f;
const NVIDIA: u32 = 0x4e;
const OLYMPUS: u32 = 0x010;

fn cpu_name(cpu: &Cpu) -> Option<&str> {
    if cpu.soc_id.as_deref() == Some(GRACE_SOC) {
        return Some("NVIDIA Grace");
    }
    match (cpu.implementer, cpu.part) {
        (Some(ARM), Some(NEOVERSE_V2)) => Some("Arm Neoverse V2"),
        (Some(NVIDIA), Some(OLYMPUS)) => Some("NVIDIA Olympus"),
        _ => cpu.name.as_deref(),
    }
}

/// An x86 CPU's numbers, or else an Arm CPU's.
fn cpu_numbers(cpu: &Cpu) -> Option<String> {
    if let (Some(family), Some(model)) = (cpu.family, cpu.model) {
        return Some(format!("family {family}, model {model}"));
    }
    Some(format!(
        "implementer {:#04x}, part {:#05x}",
        cpu.implementer?, cpu.part?
    ))
}

fn describe_cpu(cpu: &Cpu) -> String {
    list_known([cpu_name(cpu).map(str::to_owned), cpu_numbers(cpu)])
}

fn list_known(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().join(", ")
}

/// As lspci has them: "15b3:1021".
pub(super) fn pci_ids(vendor: Option<u16>, device: Option<u16>) -> Option<String> {
    Some(format!("{:04x}:{:04x}", vendor?, device?))
}

/// What the host is, and what it runs.
pub(crate) fn identity(model: &Model) -> Details {
    let host = &model.snapshot.host;
    let mut details = Details::default();
    details.field("Name", host.name.as_ref());
    details.field("Kernel", host.kernel.as_ref());
    details.field("Command line", host.command_line.as_ref());
    details.value("CPU", describe_cpu(&host.cpu));
    details.field(
        "Virtual",
        model.is_guest.then_some("yes, under a hypervisor"),
    );
    details.field("System GUID", system_guid(&model.snapshot));
    details.field("Lockdown", host.lockdown.as_ref());
    details.field("GPU driver", host.nvidia_driver.as_ref());
    details
}

/// The host and its subnet, in a few lines.
pub(crate) fn overview(model: &Model) -> Details {
    let host = &model.snapshot.host;
    let name = host.name.as_ref().map(ToString::to_string);
    let kernel = host.kernel.as_ref().map(|kernel| format!("Linux {kernel}"));
    let guid = system_guid(&model.snapshot).map(|guid| guid.to_string());
    let mut details = Details::default();
    details.value("Host", list_known([name, kernel, guid]));
    details.value("CPU", describe_cpu(&host.cpu));
    details.value("Devices", describe_devices(model));
    details.field("Subnet", subnet_size(&model.graph));
    details
}

fn describe_devices(model: &Model) -> String {
    let tree = &model.tree;
    let gpus = count_by_name(tree, tree.with_role(Role::Gpu));
    let nics = count_by_name(tree, tree.having(Role::is_nic));
    let devices = gpus.chain(nics).join(", ");
    if model.layout.complexes.is_empty() {
        return devices;
    }
    format!("{devices}; {} layout", model.layout.name())
}

/// As in "8 x ConnectX-7".
fn count_by_name(tree: &Tree, ids: Vec<Id>) -> impl Iterator<Item = String> {
    let names = ids.into_iter().map(|id| &tree[id].identity.name).sorted();
    names
        .dedup_with_count()
        .map(|(count, name)| format!("{count} x {name}"))
}

fn subnet_size(graph: &Graph) -> Option<String> {
    if graph.fabric.nodes.is_empty() {
        return None;
    }
    let switches = counted(graph.by_tier.len(), "switch");
    let adapters = counted(graph.adapters.len(), "adapter");
    let links = counted(graph.cable_count(), "link");
    let extent = if graph.fabric.is_limited() {
        " within the hop limit"
    } else {
        ""
    };
    Some(format!("{switches}, {adapters}, {links}{extent}"))
}

/// As in "InfiniBand, Active, 400 Gb/s, LID 7".
pub(super) fn port_summary(port: &RdmaPort) -> String {
    let state = port.state.map(|state| format!("{state:?}"));
    let rate = port.live_gbps().map(|gbps| format!("{gbps} Gb/s"));
    let lid = port
        .lid
        .filter(|lid| *lid != 0)
        .map(|lid| format!("LID {lid}"));
    list_known([Some(port.link_layer().to_owned()), state, rate, lid])
}

impl Details {
    pub(super) fn rdma_device(&mut self, device: &RdmaDevice) {
        self.heading(device.name.as_str());
        self.value("Kind", device.kind.name().to_uppercase());
        self.field("SF number", device.sf_number);
        self.field("Node GUID", device.node_guid);
        self.field("Firmware", device.firmware.as_ref());
        self.field("Board", device.board_id.as_ref());
        for port in &device.ports {
            self.value(&format!("Port {}", port.number), port_summary(port));
        }
    }
}

/// A row for each RDMA device.
pub(crate) struct DeviceTable {
    pub analysis: Arc<Analysis>,
}

impl DeviceTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }

    fn at(&self, row: usize) -> &RdmaDevice {
        &self.analysis.model.snapshot.rdma[row]
    }

    fn device_subject(&self, row: usize) -> Subject {
        Subject::Device(self.at(row).name.clone())
    }

    fn name_cell(&self, row: usize) -> Cell {
        self.at(row).name.as_str().into()
    }

    fn kind_cell(&self, row: usize) -> Cell {
        self.at(row).kind.name().into()
    }

    fn address_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.at(row).pci)
    }

    fn ids_cell(&self, row: usize) -> Cell {
        let device = self.at(row);
        Cell::maybe(pci_ids(device.vendor_id, device.device_id))
    }

    fn guid_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.at(row).node_guid)
    }

    fn firmware_cell(&self, row: usize) -> Cell {
        Cell::maybe(self.at(row).firmware.as_ref())
    }

    fn netdevs_cell(&self, row: usize) -> Cell {
        Cell::dim(self.at(row).netdevs.iter().join(","))
    }

    fn ports_cell(&self, row: usize) -> Cell {
        let ports = &self.at(row).ports;
        ports.iter().map(port_summary).join("; ").into()
    }
}

impl Table for DeviceTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::whole("DEVICE", Self::name_cell),
            Column::whole("KIND", Self::kind_cell).dropped_when_narrow(2),
            Column::whole("PCI", Self::address_cell).dropped_when_narrow(1),
            Column::whole("IDS", Self::ids_cell).dropped_when_narrow(4),
            Column::whole("NODE GUID", Self::guid_cell).dropped_when_narrow(5),
            Column::whole("FIRMWARE", Self::firmware_cell).dropped_when_narrow(3),
            Column::whole("NETDEV", Self::netdevs_cell).dropped_when_narrow(3),
            Column::words("PORTS", Self::ports_cell),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.model.snapshot.rdma.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(&self.at(row).name)
    }

    fn status(&self, row: usize) -> Option<Status> {
        let worst = self.analysis.verdict.blaming(&self.device_subject(row))?;
        Some(worst.status)
    }

    fn details(&self, row: usize) -> Details {
        let mut details = Details::default();
        for finding in self.analysis.verdict.about(&self.device_subject(row)) {
            details.finding(finding);
        }
        details.rdma_device(self.at(row));
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(self.device_subject(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_cpu_is_named_by_its_soc_or_else_its_core() {
        let mut cpu = Cpu {
            implementer: Some(0x41),
            part: Some(0xd4f),
            ..Cpu::default()
        };
        assert_eq!(
            describe_cpu(&cpu),
            "Arm Neoverse V2, implementer 0x41, part 0xd4f"
        );
        cpu.soc_id = Some("jep106:036b:0241".into());
        assert_eq!(cpu_name(&cpu), Some("NVIDIA Grace"));
        assert_eq!(describe_cpu(&Cpu::default()), "");
    }
}
