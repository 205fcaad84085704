//! Which local ports are swept from, and what their counters say.

use crate::support::{NONE, analyse, problems, snapshot_of, source_of};
use rdmascope::data::fabric::{PortRef, PortState};
use rdmascope::data::vpd::Vpd;
use rdmascope::sim::demo::{self, Scene};
use rdmascope::sim::server::Server;
use rdmascope::sim::topology::edit_link;
use rdmascope::snapshot::Snapshot;
use std::sync::Arc;

fn with(edit: impl FnOnce(&mut Server)) -> Snapshot {
    let Scene { mut server, subnet } = demo::healthy();
    edit(&mut server);
    snapshot_of(Scene { server, subnet })
}

fn skipped(snapshot: &Snapshot) -> Vec<String> {
    snapshot
        .fabric
        .skipped
        .iter()
        .map(|port| format!("{} {}", port.device, port.reason))
        .collect()
}

#[test]
fn one_subnet_is_swept_once_and_each_skipped_port_has_its_reason() {
    let snapshot = with(|server| {
        server.put(
            "/sys/class/infiniband/mlx5_0/ports/1",
            &[("state", "1: DOWN")],
        );
        server.put(
            "/sys/class/infiniband/mlx5_1",
            &[("board_id", "MT_0000001121")],
        );
        let vpd = Vpd {
            name: None,
            fields: vec![("VA".into(), "MLX:SMDL=SW_MNG".into())],
        };
        server.files.put(
            &format!("{}/vpd", server.nics[2].sysfs_folder()),
            vpd.encode(),
        );
        server.link(
            &format!("{}/physfn", server.real_path(server.nics[3])),
            &server.real_path(server.nics[2]),
        );
    });
    let reasons = skipped(&snapshot);
    let expected = [
        "0 the port is down",
        "1 it manages the NVSwitches",
        "2 it manages the NVSwitches",
        "3 a virtual function",
        "5 its subnet is swept",
        "6 its",
        "7 its",
        "8 RoCE",
        "9 RoCE",
    ];
    assert!(
        reasons.len() == expected.len()
            && reasons
                .iter()
                .zip(expected)
                .all(|(reason, start)| reason.starts_with(&format!("mlx5_{start}"))),
        "{reasons:#?}"
    );
    assert_eq!(snapshot.fabric.nodes.len(), 536);
    assert!(snapshot.fabric.mads < 4600, "{}", snapshot.fabric.mads);
    assert!(
        snapshot.activity[0]
            .ports
            .iter()
            .all(|port| !matches!(port.device.as_str(), "mlx5_1" | "mlx5_2"))
    );
}

#[test]
fn a_planarized_nic_is_swept_through_its_smi_device() {
    let snapshot = with(|server| {
        let files = &server.files as &dyn rdmascope::files::Files;
        let gid = files
            .text("/sys/class/infiniband/mlx5_0/ports/1", "gids/0")
            .unwrap();
        server.put(
            "/sys/class/infiniband/mlx5_0/ports/1",
            &[("cap_mask", "0xa751ec48")],
        );
        for plane in ["1", "2"] {
            server.put(
                &format!("/sys/class/infiniband/smi0/ports/{plane}"),
                &[
                    ("state", "4: ACTIVE"),
                    ("cap_mask", "0xa751e848"),
                    ("gids/0", &gid),
                ],
            );
        }
        server.put(
            "/sys/class/infiniband/smi0",
            &[("board_id", "MT_0000000838")],
        );
        // The data device has no umad device here, so the sweep can only have gone by the other.
        server.put("/sys/class/infiniband_mad/umad0", &[("ibdev", "smi0")]);
    });
    assert_eq!(
        (
            snapshot.fabric.nodes.len(),
            snapshot.fabric.origins[0].device.as_deref()
        ),
        (536, Some("mlx5_0"))
    );
    assert_eq!(
        skipped(&snapshot)[9..],
        [
            "smi0 a plane of mlx5_0, of which only the first is swept",
            "smi0 a plane of mlx5_0, of which only the first is swept"
        ]
    );
}

#[test]
fn down_slow_and_unmanaged_ports_are_told_from_spare_ones() {
    let judge = |device: &str, files: &[(&str, &str)]| {
        let mut snapshot =
            with(|server| server.put(&format!("/sys/class/infiniband/{device}/ports/1"), files));
        (snapshot.fabric, snapshot.counters) = Default::default();
        problems(&analyse(snapshot))
    };
    assert_eq!(
        judge(
            "mlx5_3",
            &[("state", "1: DOWN"), ("rate", "10 Gb/sec (4X SDR)")]
        ),
        ["FAIL fabric.local-down mlx5_3"]
    );
    assert_eq!(judge("mlx5_9", &[("state", "1: DOWN")]), NONE);
    assert_eq!(
        judge("mlx5_3", &[("state", "2: INIT"), ("sm_lid", "0x0")]),
        ["FAIL fabric.no-sm mlx5_3"]
    );
    assert!(
        judge("mlx5_3", &[("rate", "200 Gb/sec (2X NDR)")])
            .contains(&"WARN fabric.local-slow mlx5_3".into())
    );
    assert_eq!(
        problems(&analyse(with(|server| server.put(
            "/sys/class/infiniband/mlx5_4",
            &[("fw_ver", "28.36.1010")]
        )))),
        ["WARN gpudirect.firmware mlx5_4"]
    );
}

#[test]
fn ignored_cnps_and_loss_without_marks_are_found_by_their_rise() {
    let judge = |rises: &[&str]| {
        let mut snapshot = with(|_| ());
        let samples = Arc::make_mut(&mut snapshot.activity.data);
        let mut later = (*samples[0]).clone();
        later.time += 1000;
        rises
            .iter()
            .for_each(|name| *later.ports[8].counters.get_mut(*name).unwrap() += 50);
        samples.push(Arc::new(later));
        problems(&analyse(snapshot))
    };
    assert_eq!(judge(&["rp_cnp_ignored"]), ["WARN cc.cnp-ignored mlx5_8"]);
    assert_eq!(
        judge(&["packet_seq_err"]),
        ["WARN cc.loss-without-ecn mlx5_8"]
    );
    assert_eq!(
        judge(&["packet_seq_err", "np_ecn_marked_roce_packets"]),
        NONE
    );
    assert_eq!(judge(&["symbol_error"]), ["FAIL fabric.errors mlx5_8"]);
}

#[test]
fn a_vpd_read_that_hangs_is_abandoned_and_reported() {
    use rdmascope::files::{Files, Handle, Memory};
    use rdmascope::snapshot::{Collector, Part};
    struct Hanging(Memory);
    impl Files for Hanging {
        fn open(&self, path: &str) -> std::io::Result<Box<dyn Handle>> {
            while path.ends_with("0000:19:00.0/vpd") {
                std::thread::park();
            }
            self.0.open(path)
        }
        fn list(&self, path: &str) -> std::io::Result<Vec<String>> {
            self.0.list(path)
        }
        fn link(&self, path: &str) -> std::io::Result<String> {
            self.0.link(path)
        }
    }
    let files: Arc<dyn Files> = Arc::new(Hanging(demo::healthy().server.files));
    let pci = Collector::new(files, || 0)
        .read(Part::PCI, None)
        .unwrap()
        .pci;
    assert_eq!(
        pci.functions
            .iter()
            .filter(|function| function.vpd.is_some())
            .count(),
        9
    );
    assert!(
        pci.coverage
            .shortfall()
            .unwrap()
            .reason
            .contains("0000:19:00.0 did not answer")
    );
}

#[test]
fn each_ports_own_m_key_comes_from_the_subnet_managers_files() {
    let Scene {
        mut server,
        mut subnet,
    } = demo::healthy();
    subnet.m_key = Some(0x5ec2_e700_5ec2_e700);
    subnet.has_key_per_port = true;
    let (mut keys, mut neighbours) = (String::new(), String::new());
    for (at, port) in subnet.fabric.external_ports() {
        let named = |at: PortRef| {
            format!(
                "{}:{}",
                subnet.fabric.node(at.node).port_guid(at.number),
                at.number
            )
        };
        keys += &format!(
            "{} {:#x}\n\n",
            subnet.fabric.node(at.node).port_guid(at.number),
            subnet.key_of(at).unwrap()
        );
        neighbours += &port.peer.map_or(String::new(), |peer| {
            format!("{} {}\n\n", named(at), named(peer))
        });
    }
    server.files.put("/var/cache/opensm/guid2mkey", keys);
    server.files.put("/var/cache/opensm/neighbors", neighbours);
    let source = source_of(Scene { server, subnet });
    let snapshot = source
        .collect(&rdmascope::snapshot::Part::all_thorough(None))
        .unwrap();
    assert_eq!(
        (
            snapshot.fabric.nodes.len(),
            problems(&analyse(snapshot.clone()))
        ),
        (536, vec![])
    );
    assert!(
        source
            .trace(PortRef::new(0, 1), PortRef::new(1, 0))
            .unwrap()
            .is_some()
    );
    assert!(!serde_json::to_string(&snapshot).unwrap().contains("5ec2e"));
}

#[test]
fn counters_are_read_through_an_active_port_and_the_manager_is_not_blamed_for_ours() {
    let with_ports_in_init = |count: u32| {
        let mut scene = demo::healthy();
        for rail in 0..count {
            scene.server.put(
                &format!("/sys/class/infiniband/mlx5_{rail}/ports/1"),
                &[("state", "2: INIT")],
            );
            edit_link(&mut scene.subnet.fabric, demo::adapter(17, rail), |port| {
                port.state = Some(PortState::Init)
            });
        }
        snapshot_of(scene).counters
    };
    assert_eq!(with_ports_in_init(1)[0].ports.len(), 511 + 24 * 65);
    let reason = with_ports_in_init(8)
        .coverage
        .shortfall()
        .unwrap()
        .to_string();
    assert!(
        reason.contains("local port") && !reason.contains("manager"),
        "{reason}"
    );
}
