//! The host and its RDMA devices.

use super::table::{Fit, key_of};
use super::{Analysis, Cell, Column, Details, Table, Tone};
use crate::checks::Status;
use crate::data::Subject;
use crate::data::counted;
use crate::data::host::Cpu;
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::model::{Model, Role, system_guid};
use itertools::Itertools;
use std::sync::Arc;

pub fn cpu(cpu: &Cpu) -> Option<String> {
    let x86 = cpu
        .family
        .zip(cpu.model)
        .map(|(family, model)| format!("family {family}, model {model}"));
    let arm = cpu
        .implementer
        .zip(cpu.part)
        .map(|(implementer, part)| format!("implementer {implementer:#04x}, part {part:#05x}"));
    let name = match (cpu.soc_id.as_deref(), cpu.implementer.zip(cpu.part)) {
        (Some("jep106:036b:0241"), _) => Some("NVIDIA Grace"),
        (_, Some((0x41, 0xd4f))) => Some("Arm Neoverse V2"),
        (_, Some((0x4e, 0x010))) => Some("NVIDIA Olympus"),
        _ => cpu.name.as_deref(),
    };
    [name.map(str::to_owned), x86.or(arm)]
        .into_iter()
        .flatten()
        .reduce(|name, numbers| format!("{name}, {numbers}"))
}

pub fn identity(model: &Model) -> Details {
    let (host, mut details) = (&model.snapshot.host, Details::default());
    details.field("Name", host.name.as_ref());
    details.field("Kernel", host.kernel.as_ref());
    details.field("Command line", host.command_line.as_ref());
    details.field("CPU", cpu(&host.cpu));
    details.field("Virtual", host.guest.then_some("yes, under a hypervisor"));
    details.field("System GUID", system_guid(&model.snapshot));
    details.field("Lockdown", host.lockdown.as_ref());
    details.field("GPU driver", host.nvidia_driver.as_ref());
    details
}

/// The host and its subnet, in a few lines.
pub fn overview(model: &Model) -> Details {
    let (host, tree, graph, mut details) = (
        &model.snapshot.host,
        &model.tree,
        &model.graph,
        Details::default(),
    );
    let kernel = host.kernel.as_ref().map(|kernel| format!("Linux {kernel}"));
    details.field(
        "Host",
        Some(
            [
                host.name.as_ref().map(ToString::to_string),
                kernel,
                system_guid(&model.snapshot).map(|guid| guid.to_string()),
            ]
            .into_iter()
            .flatten()
            .join(", "),
        ),
    );
    details.field("CPU", cpu(&host.cpu));
    let kinds = |ids: Vec<usize>| {
        ids.into_iter()
            .map(|id| &tree[id].identity.name)
            .sorted()
            .dedup_with_count()
            .map(|(count, name)| format!("{count} x {name}"))
    };
    let devices = kinds(tree.with_role(Role::Gpu))
        .chain(kinds(tree.having(Role::is_nic)))
        .join(", ");
    let layout = if model.layout.complexes.is_empty() {
        String::new()
    } else {
        format!("; {} layout", model.layout.name())
    };
    details.field("Devices", Some(format!("{devices}{layout}")));
    let sizes = [
        (graph.by_tier.len(), "switch"),
        (graph.adapters.len(), "adapter"),
        (graph.links.len(), "link"),
    ];
    let extent = if graph.fabric.is_limited() {
        " within the hop limit"
    } else {
        ""
    };
    details.field(
        "Subnet",
        (!graph.fabric.nodes.is_empty())
            .then(|| sizes.map(|(count, noun)| counted(count, noun)).join(", ") + extent),
    );
    details
}

pub fn port_summary(port: &RdmaPort) -> String {
    let state = port.state.map(|state| format!("{state:?}"));
    let rate = port.live_gbps().map(|gbps| format!("{gbps} Gb/s"));
    let lid = port
        .lid
        .filter(|lid| *lid != 0)
        .map(|lid| format!("LID {lid}"));
    [Some(port.link_layer().to_owned()), state, rate, lid]
        .into_iter()
        .flatten()
        .join(", ")
}

impl Details {
    pub fn rdma_device(&mut self, device: &RdmaDevice) {
        self.heading(device.name.as_str());
        self.field("Kind", Some(device.kind.name().to_uppercase()));
        self.field("SF number", device.sf_number);
        self.field("Node GUID", device.node_guid);
        self.field("Firmware", device.firmware.as_ref());
        self.field("Board", device.board_id.as_ref());
        device.ports.iter().for_each(|port| {
            self.field(&format!("Port {}", port.number), Some(port_summary(port)))
        });
    }
}

pub struct DeviceTable {
    pub analysis: Arc<Analysis>,
}

impl DeviceTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl DeviceTable {
    fn at(&self, row: usize) -> &RdmaDevice {
        &self.analysis.model.snapshot.rdma[row]
    }
}

impl Table for DeviceTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("DEVICE", Fit::Whole, 0, |t: &Self, row| {
                t.at(row).name.as_str().into()
            }),
            Column::new("KIND", Fit::Whole, 2, |t: &Self, row| {
                t.at(row).kind.name().into()
            }),
            Column::new("PCI", Fit::Whole, 1, |t: &Self, row| {
                Cell::maybe(t.at(row).pci)
            }),
            Column::new("IDS", Fit::Whole, 4, |t: &Self, row| {
                Cell::maybe(
                    t.at(row)
                        .vendor_id
                        .zip(t.at(row).device_id)
                        .map(|(vendor, device)| format!("{vendor:04x}:{device:04x}")),
                )
            }),
            Column::new("NODE GUID", Fit::Whole, 5, |t: &Self, row| {
                Cell::maybe(t.at(row).node_guid)
            }),
            Column::new("FIRMWARE", Fit::Whole, 3, |t: &Self, row| {
                Cell::maybe(t.at(row).firmware.as_ref())
            }),
            Column::new("NETDEV", Fit::Whole, 3, |t: &Self, row| {
                Cell::toned(t.at(row).netdevs.iter().join(","), Tone::Dim)
            }),
            Column::new("PORTS", Fit::Words, 0, |t: &Self, row| {
                t.at(row).ports.iter().map(port_summary).join("; ").into()
            }),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.model.snapshot.rdma.len()
    }

    fn key(&self, row: usize) -> u64 {
        key_of(&self.at(row).name)
    }

    fn status(&self, row: usize) -> Option<Status> {
        Some(self.analysis.verdict.blaming(&self.subject(row)?)?.status)
    }

    fn details(&self, row: usize) -> Details {
        let mut details = Details::default();
        self.subject(row)
            .iter()
            .flat_map(|subject| self.analysis.verdict.about(subject))
            .for_each(|finding| details.finding(finding));
        details.rdma_device(self.at(row));
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        Some(Subject::Device(self.at(row).name.clone()))
    }
}
