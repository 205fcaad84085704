//! What counts as a change, and what is noise.

mod fleet;
mod ids;

use crate::support::{Folder, NONE, analyse, fixture, snapshot_of, source_of};
use rdmascope::data::fabric::{Fabric, PortRef, PortState};
use rdmascope::data::rate::{Rate, Speed};
use rdmascope::data::{Coverage, Guid, Section};
use rdmascope::diff::{self, Change};
use rdmascope::formats;
use rdmascope::sim::demo::{self, Scene, adapter};
use rdmascope::sim::server::{ACS_CONTROL, cc_params};
use rdmascope::sim::topology::{cable, edit_link, unplug};
use rdmascope::snapshot::{Part, Snapshot};

fn changes_between(before: Snapshot, after: Snapshot) -> Vec<Change> {
    let before = analyse(before);
    let after = analyse(after);
    let mut changes = diff::on_node(&before.model, &after.model);
    changes.extend(diff::in_fabric(&before.model, &after.model));
    changes
}

/// Each change, as its id and what changed.
fn between(before: Snapshot, after: Snapshot) -> Vec<String> {
    changes_between(before, after)
        .iter()
        .map(|change| format!("{} {}", change.id.name(), change.what))
        .collect()
}

fn edited(edit: impl FnOnce(&mut Scene)) -> Scene {
    let mut scene = demo::healthy();
    edit(&mut scene);
    scene
}

fn after(edit: impl FnOnce(&mut Scene)) -> Vec<String> {
    between(snapshot_of(demo::healthy()), snapshot_of(edited(edit)))
}

#[test]
fn noise_is_left_out() {
    let changes = after(|scene| {
        scene.server.train(scene.server.gpus[0], 1, 16);
        scene.subnet.fabric.port_mut(adapter(3, 3)).lid = 9000;
        scene.subnet.fabric.node_mut(20).description = Some("renamed".into());
    });
    assert_eq!(changes, NONE);
}

#[test]
fn each_change_on_a_node_is_named() {
    let changes = after(|Scene { server, .. }| {
        server.poke("17:01.0".parse().unwrap(), ACS_CONTROL, &[0x1d]);
        server.train(server.nics[1], 5, 8);
        server.put("/sys/class/infiniband/mlx5_2", &[("fw_ver", "28.40.1000")]);
        server.put(&cc_params(server.nics[3]), &[("rp_gd", "10")]);
        server.put("/proc", &[("cmdline", "ro")]);
        server.files.remove("/sys/module/nvidia_peermem");
        server.files.remove(&server.drives[3].sysfs_folder());
    });
    let ids: Vec<_> = changes
        .iter()
        .filter_map(|change| change.split(' ').next())
        .collect();
    assert_eq!(
        ids,
        [
            "pcie.function",
            "host.command-line",
            "host.module",
            "acs.control",
            "pcie.width",
            "rdma.firmware",
            "cc.value"
        ]
    );
}

#[test]
fn two_swapped_cables_are_one_change() {
    let changes = after(|scene| {
        let fabric = &mut scene.subnet.fabric;
        let hosts = [adapter(3, 0), adapter(4, 0)];
        let ports = hosts.map(|host| fabric.peer(host).unwrap());
        cable(fabric, hosts[0], ports[1]);
        cable(fabric, hosts[1], ports[0]);
    });
    assert_eq!(changes, ["fabric.cables-swapped two cables were swapped"]);
}

#[test]
fn silence_is_not_absence() {
    assert_eq!(
        after(|scene| scene.subnet.silent.extend([adapter(3, 0).node])),
        ["fabric.no-answer gpu-003 mlx5_0 on leaf-01 port 3"]
    );
    assert_eq!(
        after(|scene| unplug(&mut scene.subnet.fabric, adapter(3, 0))),
        ["fabric.node-gone gpu-003 mlx5_0 on leaf-01 port 3 (0x0c42a10300000110)"]
    );
    assert_eq!(
        after(|scene| scene.subnet.silent.extend([527])),
        [
            "fabric.no-answer the leaf leaf-16, behind spine-[01-08] ports 61-64, with mlx5_7 of gpu-[033-064]"
        ]
    );
}

#[test]
fn rates_cables_and_counters_are_compared() {
    let changes = after(|scene| {
        edit_link(&mut scene.subnet.fabric, adapter(5, 1), |port| {
            port.rate = Rate::new(4, Speed::Hdr)
        });
        unplug(&mut scene.subnet.fabric, PortRef::new(520, 40));
        scene
            .subnet
            .symbol_errors
            .insert(PortRef::new(512, 7), (3, 0));
    });
    let expected = [
        "fabric.link-gone leaf-09 port 40 to spine-02 port 36",
        "fabric.rate leaf-02 port 5 to gpu-005 mlx5_1",
        "fabric.errors leaf-01 port 7 to gpu-007 mlx5_0: symbol_error",
    ];
    assert_eq!(changes, expected);
}

#[test]
fn what_one_source_does_not_hold_is_no_change() {
    let whole = || snapshot_of(demo::healthy());
    for hops in [1, 2, 3] {
        let near = source_of(demo::healthy())
            .collect(&[Part::sweep(Some(hops))])
            .unwrap();
        assert_eq!(
            [between(whole(), near.clone()), between(near, whole())],
            [NONE, NONE]
        );
    }
    let listing = |name: &str| formats::parse(&fixture(name)).unwrap();
    for name in [
        "subnet.ports",
        "subnet.iblinkinfo",
        "subnet.iblinkinfo-line",
    ] {
        assert_eq!(
            [
                between(listing("subnet.ibnetdiscover"), listing(name)),
                between(listing(name), listing("subnet.ibnetdiscover"))
            ],
            [NONE, NONE]
        );
    }
    let text = fixture("subnet.ibnetdiscover");
    for length in (600..text.len()).step_by(50) {
        assert_eq!(
            between(
                listing("subnet.ibnetdiscover"),
                formats::parse(&text[..length]).unwrap()
            ),
            NONE,
            "{}",
            &text[..length]
        );
    }
}

#[test]
fn our_own_topology_file_keeps_what_its_sweep_left_out() {
    let folder = Folder::new();
    folder
        .sh("rdmascope --demo discover --hops 2 >near; rdmascope --demo discover >all")
        .exits(3);
    for files in ["near all", "all near"] {
        assert_eq!(
            folder.sh(&format!("rdmascope diff {files}")).exits(3).out,
            ""
        );
    }
    folder
        .sh("rdmascope -F all check")
        .exits(3)
        .says("UNKNOWN\tNo answer from mlx5_3 of gpu-019, on leaf-04 port 19");
}

#[test]
fn a_device_off_the_bus_is_a_change_and_a_rebuilt_driver_is_not() {
    let changes = after(|scene| scene.server.poke(scene.server.gpus[0], 0, &[0xff; 4096]));
    assert!(
        changes.contains(&"pcie.unresponsive GPU 0000:18:00.0 (GPU0) config space".into()),
        "{changes:?}"
    );
    let built = |banner: &str| {
        snapshot_of(edited(|scene| {
            scene
                .server
                .put("/proc/driver/nvidia", &[("version", banner)])
        }))
    };
    let first = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15  \
        Release Build  (root@a)  Mon";
    assert_eq!(
        between(
            built(first),
            built(&first.replace("(root@a)  Mon", "(root@b)  Tue"))
        ),
        NONE
    );
    assert_eq!(
        between(built(first), built(&first.replace("570", "575"))),
        ["host.gpu-driver GPU driver"]
    );
}

#[test]
fn nodes_that_share_a_guid_are_told_apart_by_their_cables() {
    let mut clones = demo::healthy().subnet.fabric;
    for node in clones.nodes.iter_mut().filter(|node| !node.is_switch()) {
        node.guid = Guid::new(0x10);
        node.ports[0].guid = Guid::new(0x11);
    }
    for port_guids_only in [false, true] {
        let snapshot = |fabric: Fabric| Snapshot {
            fabric: Section::undated(
                Coverage::Complete,
                Fabric {
                    port_guids_only,
                    ..fabric
                },
            ),
            ..Snapshot::default()
        };
        assert!(clones.nodes.len() > 100);
        assert_eq!(
            between(snapshot(clones.clone()), snapshot(clones.clone())),
            NONE
        );
        let mut slower = clones.clone();
        edit_link(&mut slower, adapter(15, 7), |port| {
            port.rate = Rate::new(1, Speed::Sdr)
        });
        let changes = between(snapshot(clones.clone()), snapshot(slower));
        assert!(
            changes.len() == 1
                && changes[0].starts_with("fabric.rate")
                && changes[0].contains("gpu-015 mlx5_7")
        );
    }
}

#[test]
fn links_that_wait_do_not_match_a_topology_file() {
    let mut topology = Vec::new();
    let healthy = snapshot_of(demo::healthy());
    formats::ibnetdiscover::write(&healthy.fabric, None, &Default::default(), &mut topology)
        .unwrap();
    let topology = formats::read(&topology[..]).unwrap();
    assert_eq!(between(topology.clone(), healthy), NONE);
    // Only the adapter's end waits.
    let stuck = snapshot_of(edited(|scene| {
        scene.subnet.fabric.port_mut(adapter(3, 0)).state = Some(PortState::Init)
    }));
    let expected = ["fabric.state leaf-01 port 3 to gpu-003 mlx5_0"];
    assert_eq!(between(topology.clone(), stuck.clone()), expected);
    assert_eq!(between(stuck, topology), expected);
}
