//! For every id, a small edit that gives that change and no other.

use super::{changes_between, edited};
use crate::support::{snapshot_of, source_of};
use rdmascope::data::Guid;
use rdmascope::data::fabric::{PortRef, PortState};
use rdmascope::data::rate::{Rate, Speed};
use rdmascope::data::vpd::Vpd;
use rdmascope::diff::{Change, ChangeId};
use rdmascope::sim::demo::{Scene, adapter};
use rdmascope::sim::server::{ACS_CONTROL, LINK_CAPABILITIES, Server, cc_params};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::{cable, edit_link, unplug};
use rdmascope::snapshot::{Part, Snapshot};

/// Stands for None in a row.
const NOTHING: &str = "(nothing)";

const GPU: &str = "/sys/bus/pci/devices/0000:18:00.0";
const NIC: &str = "/sys/bus/pci/devices/0000:19:00.0";
const DEVICE: &str = "/sys/class/infiniband/mlx5_0";
const PORT: &str = "/sys/class/infiniband/mlx5_0/ports/1";
const DEVICE_CONTROL: usize = 0x48;
const FIRST_EXTENDED_CAPABILITY: usize = 0x100;
const ENABLED_ATS: [u8; 8] = [0x0f, 0, 1, 0, 0, 0, 0, 0x80];

/// leaf-01 port 7.
const DOWNLINK: PortRef = PortRef::new(512, 7);
/// leaf-01 port 64.
const SPARE_PORT: PortRef = PortRef::new(512, 64);
/// leaf-09 port 40.
const UPLINK: PortRef = PortRef::new(520, 40);

/// An edit of a server or a subnet, and the one change that it gives.
struct Row<T> {
    id: &'static str,
    before: &'static str,
    after: &'static str,
    edit: fn(&mut T),
    /// The edited scene is the earlier one.
    is_reversed: bool,
}

const fn row<T>(
    id: &'static str,
    before: &'static str,
    after: &'static str,
    edit: fn(&mut T),
) -> Row<T> {
    Row {
        id,
        before,
        after,
        edit,
        is_reversed: false,
    }
}

impl<T> Row<T> {
    const fn reversed(self) -> Self {
        Self {
            is_reversed: true,
            ..self
        }
    }
}

const HOST_ROWS: &[Row<Server>] = &[
    row("host.kernel", "6.12.30", "6.14.2", |server| {
        server.put("/proc/sys/kernel", &[("osrelease", "6.14.2")])
    }),
    row(
        "host.cpu",
        "Intel(R) Xeon(R) Platinum 8480C",
        "Other",
        |server| server.put("/proc", &[("cpuinfo", "model name\t: Other")]),
    ),
    row(
        "host.command-line",
        "ro quiet intel_iommu=off",
        "ro",
        |server| server.put("/proc", &[("cmdline", "root=/dev/sda1 ro")]),
    ),
    row("host.gpu-driver", "570.86", "Open 575.51", |server| {
        server.put(
            "/proc/driver/nvidia",
            &[("version", "NVRM Open Module 575.51")],
        )
    }),
    row("host.lockdown", "none", "integrity", |server| {
        server.put("/sys/kernel/security", &[("lockdown", "none [integrity]")])
    }),
    row("host.memory-peers", "[nv_mem]", "[]", |server| {
        server.files.remove("/sys/kernel/mm/memory_peers")
    }),
    row("host.module", "loaded", NOTHING, |server| {
        server.files.remove("/sys/module/nvidia_peermem")
    }),
    row("host.module-version", "570.86", "575.51", |server| {
        server.put("/sys/module/nvidia", &[("version", "575.51")])
    }),
];

const PCI_ROWS: &[Row<Server>] = &[
    row("acs.control", "0x0000", "0x000c RR CR", |server| {
        server.poke(server.port_above(server.nics[0]), ACS_CONTROL, &[0x0c])
    }),
    row("ats.state", "none", "on", |server| {
        server.poke(server.nics[0], FIRST_EXTENDED_CAPABILITY, &ENABLED_ATS)
    }),
    row("iommu.mode", "off", "DMA", |server| {
        server.put("/sys/kernel/iommu_groups/7", &[("type", "DMA")]);
        let link = format!("{}/iommu_group", server.real_path(server.gpus[0]));
        server.link(&link, "/sys/kernel/iommu_groups/7");
    }),
    row("pcie.bar", "131072 MiB", "256 MiB", |server| {
        server.put(GPU, &[("resource", "0x10000000 0x1fffffff 0x14220c")])
    }),
    row("pcie.capability", "Gen5 x4", "Gen5 x8", |server| {
        server.set_link(server.drives[0], LINK_CAPABILITIES, 5, 8)
    }),
    row("pcie.driver", "nvidia", "none", |server| {
        let folder = server.real_path(server.gpus[0]);
        server.files.remove(&format!("{folder}/driver"));
    }),
    row("pcie.errors", "5", "12", |server| {
        server.put(NIC, &[("aer_dev_correctable", "TOTAL_ERR_COR 12")])
    }),
    row("pcie.function", "present", NOTHING, |server| {
        server.files.remove(&server.drives[3].sysfs_folder())
    }),
    row("pcie.model", "10de:2330", "10de:2335", |server| {
        server.put(GPU, &[("device", "0x2335")]);
        server.poke(server.gpus[0], 0, &[0xde, 0x10, 0x35, 0x23]);
    }),
    row("pcie.numa", "0", "1", |server| {
        server.put(GPU, &[("numa_node", "1")])
    }),
    row("pcie.payload", "256", "128", |server| {
        server.poke(server.nics[0], DEVICE_CONTROL, &[0x10, 0x51])
    }),
    row("pcie.read-request", "4096", "512", |server| {
        server.poke(server.nics[0], DEVICE_CONTROL, &[0x30, 0x21])
    }),
    row("pcie.relaxed-ordering", "on", "off", |server| {
        server.poke(server.nics[0], DEVICE_CONTROL, &[0x20, 0x51])
    }),
    row("pcie.serial", "SIM00000810", "SPARE", |server| {
        let vpd = Vpd {
            name: Some("A spare".into()),
            fields: vec![("SN".into(), "SPARE".into())],
        };
        server.files.put(&format!("{NIC}/vpd"), vpd.encode());
    }),
    row("pcie.speed", "Gen5", "Gen3", |server| {
        server.train(server.nics[0], 3, 16)
    }),
    row("pcie.unresponsive", "answers", "all ones", |server| {
        server.poke(server.gpus[0], 0, &[0xff; 4096])
    }),
    row("pcie.width", "x16", "x8", |server| {
        server.train(server.nics[0], 5, 8)
    }),
];

const NIC_ROWS: &[Row<Server>] = &[
    row("cc.value", "11", "10", |server| {
        server.put(&cc_params(server.nics[0]), &[("rp_gd", "10")])
    }),
    row("rdma.board", "MT_0000000838", "MT_1", |server| {
        server.put(DEVICE, &[("board_id", "MT_1")])
    }),
    row("rdma.device", "present", NOTHING, |server| {
        server.files.remove("/sys/class/infiniband/mlx5_9")
    }),
    row("rdma.errors", "5", "12", |server| {
        server.put(PORT, &[("counters/link_downed", "12")])
    }),
    row("rdma.firmware", "28.39.1002", "28.40.1000", |server| {
        server.put(DEVICE, &[("fw_ver", "28.40.1000")])
    }),
    row(
        "rdma.guid",
        "0x0c42a10300000810",
        "0x0c42a1030000f000",
        |server| server.put(DEVICE, &[("node_guid", "0c42:a103:0000:f000")]),
    ),
    row("rdma.link-layer", "InfiniBand", "Ethernet", |server| {
        server.put(PORT, &[("link_layer", "Ethernet")])
    }),
    row("rdma.rate", "400 Gb/s", "200 Gb/s", |server| {
        server.put(PORT, &[("rate", "200 Gb/sec (4X HDR)")])
    }),
    row("rdma.state", "Active", "Init", |server| {
        server.put(PORT, &[("state", "2: INIT")])
    }),
];

const SUBNET_ROWS: &[Row<Subnet>] = &[
    row("fabric.node-gone", "present", NOTHING, unplug_adapter),
    row(
        "fabric.node-replaced",
        "0x0c42a10300000110",
        "0x0c42a10300fffff0",
        replace_adapter,
    ),
    row("fabric.node-added", NOTHING, "present", unplug_adapter).reversed(),
    row(
        "fabric.no-answer",
        "present",
        "did not answer",
        silence_adapter,
    ),
    row(
        "fabric.answers",
        "did not answer",
        "present",
        silence_adapter,
    )
    .reversed(),
    row("fabric.link-gone", "cabled", NOTHING, unplug_uplink),
    row("fabric.link-added", NOTHING, "cabled", unplug_uplink).reversed(),
    row(
        "fabric.cable-moved",
        "leaf-01 port 3 to gpu-003 mlx5_0",
        "leaf-01 port 64 to gpu-003 mlx5_0",
        move_cable,
    ),
    row(
        "fabric.cables-swapped",
        "leaf-01 port 3 to gpu-003 mlx5_0; leaf-01 port 4 to gpu-004 mlx5_0",
        "leaf-01 port 3 to gpu-004 mlx5_0; leaf-01 port 4 to gpu-003 mlx5_0",
        swap_cables,
    ),
    row("fabric.rate", "4xNDR", "4xHDR", |subnet| {
        edit_link(&mut subnet.fabric, UPLINK, |port| {
            port.rate = Rate::new(4, Speed::Hdr)
        })
    }),
    row("fabric.state", "Active", "Init", |subnet| {
        subnet.fabric.port_mut(adapter(3, 0)).state = Some(PortState::Init)
    }),
    row("fabric.errors", "5", "12", |subnet| {
        set_symbol_errors(subnet, 12)
    }),
];

fn unplug_adapter(subnet: &mut Subnet) {
    unplug(&mut subnet.fabric, adapter(3, 0));
}

fn replace_adapter(subnet: &mut Subnet) {
    let node = subnet.fabric.node_mut(adapter(3, 0).node);
    node.guid = Guid::new(0x0c42_a103_00ff_fff0);
    node.ports[0].guid = node.guid;
}

fn silence_adapter(subnet: &mut Subnet) {
    subnet.silent.insert(adapter(3, 0).node);
}

fn unplug_uplink(subnet: &mut Subnet) {
    unplug(&mut subnet.fabric, UPLINK);
}

fn move_cable(subnet: &mut Subnet) {
    unplug_adapter(subnet);
    cable(&mut subnet.fabric, adapter(3, 0), SPARE_PORT);
}

fn swap_cables(subnet: &mut Subnet) {
    let first = subnet.fabric.link(adapter(3, 0)).unwrap();
    let second = subnet.fabric.link(adapter(4, 0)).unwrap();
    cable(&mut subnet.fabric, first.near, second.far);
    cable(&mut subnet.fabric, second.near, first.far);
}

fn set_symbol_errors(subnet: &mut Subnet, count: u64) {
    subnet.symbol_errors.insert(DOWNLINK, (count, 0));
}

fn server_rows() -> impl Iterator<Item = &'static Row<Server>> {
    [HOST_ROWS, PCI_ROWS, NIC_ROWS].into_iter().flatten()
}

/// The healthy server, with a driver's banner and some old errors, after `edit`.
fn server_after(edit: fn(&mut Server)) -> Snapshot {
    let scene = edited(|Scene { server, .. }| {
        server.put("/proc/driver/nvidia", &[("version", "NVRM Module 570.86")]);
        server.put(PORT, &[("counters/link_downed", "5")]);
        server.put(NIC, &[("aer_dev_correctable", "TOTAL_ERR_COR 5")]);
        edit(server);
    });
    let parts = [
        Part::PCI,
        Part::Host,
        Part::RDMA,
        Part::Congestion,
        Part::Activity,
    ];
    source_of(scene).collect(&parts).unwrap()
}

/// The healthy subnet, with a spare port and some old errors, after `edit`.
fn subnet_after(edit: fn(&mut Subnet)) -> Snapshot {
    snapshot_of(edited(|Scene { subnet, .. }| {
        unplug(&mut subnet.fabric, SPARE_PORT);
        set_symbol_errors(subnet, 5);
        edit(subnet);
    }))
}

fn in_brief(change: &Change) -> [&str; 3] {
    let before = change.before.as_deref().unwrap_or(NOTHING);
    let after = change.after.as_deref().unwrap_or(NOTHING);
    [change.id.name(), before, after]
}

/// Fails with every row that is wrong, and not only the first.
fn assert_rows<'a, T: 'a>(
    rows: impl Iterator<Item = &'a Row<T>>,
    snapshot_after: fn(fn(&mut T)) -> Snapshot,
) {
    let unedited = snapshot_after(|_| ());
    let mut wrong = Vec::new();
    for row in rows {
        let changes = if row.is_reversed {
            changes_between(snapshot_after(row.edit), unedited.clone())
        } else {
            changes_between(unedited.clone(), snapshot_after(row.edit))
        };
        let found: Vec<_> = changes.iter().map(in_brief).collect();
        if found != [[row.id, row.before, row.after]] {
            wrong.push(format!("the row of {} gave {found:?}", row.id));
        } else if changes[0].is_about_congestion() != (row.id == "cc.value") {
            wrong.push(format!("is_about_congestion is wrong for {}", row.id));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_edit_of_a_server_gives_its_one_change() {
    assert_rows(server_rows(), server_after);
}

#[test]
fn each_edit_of_a_subnet_gives_its_one_change() {
    assert_rows(SUBNET_ROWS.iter(), subnet_after);
}

#[test]
fn every_id_has_a_row() {
    let mut with_rows: Vec<_> = server_rows().map(|row| row.id).collect();
    with_rows.extend(SUBNET_ROWS.iter().map(|row| row.id));
    for id in ChangeId::ALL {
        assert!(with_rows.contains(&id.name()), "{} has no row", id.name());
    }
}

#[test]
fn a_counter_that_fell_is_no_change() {
    let cleared = server_after(|server| {
        server.put(PORT, &[("counters/link_downed", "2")]);
        server.put(NIC, &[("aer_dev_correctable", "TOTAL_ERR_COR 2")]);
    });
    assert_eq!(changes_between(server_after(|_| ()), cleared), []);
    let cleared = subnet_after(|subnet| set_symbol_errors(subnet, 2));
    assert_eq!(changes_between(subnet_after(|_| ()), cleared), []);
}
