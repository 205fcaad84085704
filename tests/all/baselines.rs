//! `--baseline`, `--accept` and `--fail-on`.

use crate::support::{Folder, NONE, analyse_against, findings, problems, snapshot_of, source_of};
use rdmascope::checks::Status;
use rdmascope::data::Guid;
use rdmascope::data::fabric::{NodeId, PortRef};
use rdmascope::data::rate::{Rate, Speed};
use rdmascope::formats::dump;
use rdmascope::report::Analysis;
use rdmascope::sim::demo::{self, Scene, adapter};
use rdmascope::sim::server::{ACS_CONTROL, cc_params};
use rdmascope::sim::topology::{cable, edit_link, unplug};
use rdmascope::snapshot::Part;
use serde_json::Value;

const LEAF: NodeId = 520;
const OWN_PORT: &str = "/sys/class/infiniband/mlx5_2/ports/1";

fn edited(edit: impl FnOnce(&mut Scene)) -> Scene {
    let mut scene = demo::healthy();
    edit(&mut scene);
    scene
}

fn against_healthy(edit: impl FnOnce(&mut Scene)) -> Analysis {
    analyse_against(snapshot_of(demo::healthy()), snapshot_of(edited(edit)))
}

/// Without their subjects.
fn kinds_of_problem(analysis: &Analysis) -> Vec<String> {
    let kind = |line: &String| line.split(' ').take(2).collect::<Vec<_>>().join(" ");
    problems(analysis).iter().map(kind).collect()
}

fn narrow(scene: &mut Scene, server: NodeId) {
    edit_link(&mut scene.subnet.fabric, adapter(server, 3), |port| {
        port.rate = Rate::new(2, Speed::Ndr)
    });
}

#[test]
fn totals_lids_idle_links_and_what_is_new_do_not_fail() {
    let analysis = against_healthy(|scene| {
        scene.server.train(scene.server.gpus[0], 1, 16);
        scene.subnet.fabric.port_mut(adapter(3, 3)).lid = 9000;
        scene
            .subnet
            .symbol_errors
            .insert(PortRef::new(LEAF, 9), (38, 0));
        scene.subnet.fabric.node_mut(LEAF).guid = Guid::new(0xb8ce_f603_00ff_ff00);
    });
    assert_eq!(problems(&analysis), NONE);
    let mut notes = analysis.verdict.all().flat_map(|each| &each.evidence);
    assert!(notes.any(|line| line.starts_with("leaf-09 was replaced")));
}

#[test]
fn each_loss_is_one_failure() {
    type Edit = fn(&mut Scene);
    let cases: [(&str, Edit); 9] = [
        ("fabric.degraded", |scene| narrow(scene, 18)),
        ("fabric.host-gone", |scene| {
            (0..8).for_each(|rail| unplug(&mut scene.subnet.fabric, adapter(5, rail)))
        }),
        ("pcie.width", |scene| {
            scene.server.train(scene.server.nics[1], 5, 8)
        }),
        ("pcie.missing", |Scene { server, .. }| {
            server.files.remove(&server.drives[3].sysfs_folder())
        }),
        ("pcie.missing", |Scene { server, .. }| {
            server.files.remove(&server.gpus[3].sysfs_folder())
        }),
        ("acs.redirect", |Scene { server, .. }| {
            server.poke(server.port_above(server.nics[2]), ACS_CONTROL, &[0x1d])
        }),
        ("gpudirect.firmware", |scene| {
            scene
                .server
                .put("/sys/class/infiniband/mlx5_2", &[("fw_ver", "28.9.1000")])
        }),
        ("cc.differs", |Scene { server, .. }| {
            for nic in server.nics.clone() {
                server.put(&cc_params(nic), &[("rp_gd", "10"), ("rp_time_reset", "9")]);
            }
        }),
        ("fabric.local-down", own_port_down),
    ];
    for (id, edit) in cases {
        assert_eq!(
            kinds_of_problem(&against_healthy(edit)),
            [format!("FAIL {id}")]
        );
    }
}

fn own_port_down(scene: &mut Scene) {
    let state = [("state", "1: DOWN"), ("phys_state", "2: Polling")];
    scene.server.put(OWN_PORT, &state);
    unplug(&mut scene.subnet.fabric, adapter(17, 2));
}

#[test]
fn an_own_port_that_is_down_is_not_also_a_lost_adapter() {
    let analysis = crate::support::analyse(snapshot_of(edited(own_port_down)));
    assert_eq!(problems(&analysis), ["FAIL fabric.local-down mlx5_2"]);
    let evidence = &analysis.verdict.get(0).evidence;
    assert!(
        evidence
            .iter()
            .any(|line| line.contains("whose place is leaf-03 port 17"))
    );
}

#[test]
fn what_a_baseline_lacks_too_is_a_note() {
    let uneven = || edited(|scene| unplug(&mut scene.subnet.fabric, PortRef::new(LEAF, 40)));
    let analysis = analyse_against(snapshot_of(uneven()), snapshot_of(uneven()));
    assert_eq!(problems(&analysis), NONE);
    let notes = findings(&analysis, Status::Note);
    assert!(
        notes
            .iter()
            .any(|note| note.starts_with("NOTE fabric.uplinks"))
    );
}

fn folder_with(scenes: Vec<(&str, Scene)>) -> Folder {
    let folder = Folder::new();
    for (name, scene) in scenes {
        let mut bytes = Vec::new();
        dump::write(&snapshot_of(scene), &mut bytes).unwrap();
        folder.write(name, bytes);
    }
    folder
}

fn with_id<'a>(report: &'a Value, id: &str) -> Vec<&'a Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|each| each["id"] == id).collect()
}

fn entry(id: &str, subject: &Value, more: &str) -> String {
    format!("[[accept]]\nid = \"{id}\"\nsubject = {subject}\nreason = \"on order\"\n{more}\n")
}

#[test]
fn cron_stays_quiet_on_a_known_cable_and_speaks_on_the_next() {
    let folder = folder_with(vec![
        ("good", demo::healthy()),
        ("one", edited(|scene| narrow(scene, 18))),
        (
            "crowd",
            edited(|scene| (18..60).for_each(|server| narrow(scene, server))),
        ),
    ]);
    let check = |file: &str| {
        folder.sh(&format!(
            "rdmascope -F {file} check --baseline good --accept ok --fail-on warn --json"
        ))
    };
    folder.write("ok", "");
    let report = check("one").exits(100).json();
    let cable = &with_id(&report, "fabric.degraded")[0]["subjects"][1];

    folder.write("ok", entry("fabric.degraded", cable, ""));
    let report = check("one").exits(0).json();
    let [accepted] = with_id(&report, "fabric.degraded")[..] else {
        panic!("{report}");
    };
    assert_eq!(
        (&accepted["status"], &accepted["accepted"]),
        (&"note".into(), &"on order".into())
    );

    let report = check("crowd").exits(100).json();
    let sizes = with_id(&report, "fabric.degraded").into_iter();
    let sizes: Vec<_> = sizes
        .map(|each| each["subjects"].as_array().unwrap().len())
        .collect();
    assert_eq!(sizes, [82, 2]);

    check("good")
        .exits(0)
        .says("ok, line 1: the entry for fabric.degraded")
        .says("matches no finding");
    folder.write("ok", entry("fabric.degraded", cable, "until = 2020-01-31"));
    check("one").exits(100).says("expired after 2020-01-31");
    folder.write("ok", entry("fabric.degarded", cable, ""));
    check("one")
        .exits(2)
        .says("ok: line 2: no finding has the id");
}

#[test]
fn accepting_one_adapter_of_a_host_leaves_the_other() {
    let lose = |scene: &mut Scene| {
        (2..4).for_each(|rail| unplug(&mut scene.subnet.fabric, adapter(5, rail)))
    };
    let folder = folder_with(vec![("now", edited(lose))]);
    let report = folder.sh("rdmascope -F now check --json").exits(0).json();
    let place = &with_id(&report, "fabric.adapter-gone")[0]["subjects"][0];
    folder.write("ok", entry("fabric.adapter-gone", place, ""));
    folder
        .sh("rdmascope -F now check --accept ok --fail-on warn")
        .exits(100)
        .says("WARN\tgpu-005 lacks mlx5_3, whose place is leaf-04 port 5")
        .says("NOTE\tgpu-005 lacks mlx5_2");
}

#[test]
fn a_nodes_own_accept_file_is_read_unasked() {
    let scene = edited(|scene| scene.server.train(scene.server.nics[1], 5, 8));
    let folder = Folder::with_node(&scene.server.files);
    assert_eq!(
        folder.on_node("check --json").blamed("fail", "pcie.").len(),
        1
    );
    folder.write(
        "node/etc/rdmascope/accepted.toml",
        "[[accept]]\nid = 'pcie.width'\nreason = 'riser'",
    );
    let ran = folder.on_node("check --json");
    assert_eq!(ran.blamed("fail", "pcie."), NONE);
    assert_eq!(ran.blamed("ok", "pcie.width"), NONE);
}

#[test]
fn baselines_add_up_and_one_that_cannot_be_used_is_no_pass() {
    let folder = folder_with(vec![("now", demo::healthy())]);
    folder.write("profile", "rp_time_reset = 77\n");
    folder.write(
        "other.topo",
        crate::support::fixture("cases/sdr-link.ibnetdiscover"),
    );
    folder.sh("rdmascope -F now discover > same.topo").exits(0);
    let check = |options: &str| folder.sh(&format!("rdmascope -F now {options}"));
    check("check --baseline same.topo")
        .exits(0)
        .says("than in the baseline (1 file)");
    check("--baseline profile check --baseline same.topo")
        .exits(100)
        .says("rp_time_reset: 300, and 77 in the baseline");
    check("check --baseline other.topo")
        .exits(3)
        .says("No node of the subnet in other.topo is here");
    check("check --baseline nothing").exits(2).says("nothing");
}

#[test]
fn a_baseline_that_is_cut_short_is_no_pass_and_overrules_nothing() {
    let lose = |scene: &mut Scene| unplug(&mut scene.subnet.fabric, adapter(64, 3));
    let folder = folder_with(vec![("good", demo::healthy()), ("now", edited(lose))]);
    folder.sh("rdmascope -F good discover | head -n 200 > cut");
    let ran = folder
        .sh("rdmascope -F now check --baseline cut --json")
        .exits(3);
    assert_eq!(ran.blamed("warn", "fabric.adapter-gone").len(), 1);
    assert_eq!(ran.blamed("ok", "baseline."), NONE);
}

#[test]
fn a_finding_has_one_id_and_comes_once_under_any_baselines() {
    let edit = |scene: &mut Scene| {
        narrow(scene, 18);
        scene
            .server
            .put(&cc_params(scene.server.nics[3]), &[("rp_time_reset", "9")]);
        scene.server.files.remove("/sys/module/nvidia_peermem");
        let ends = [LEAF, LEAF + 1].map(|leaf| PortRef::new(leaf, 40));
        for end in ends {
            unplug(&mut scene.subnet.fabric, end);
        }
        cable(&mut scene.subnet.fabric, ends[0], ends[1]);
    };
    let folder = folder_with(vec![("good", demo::healthy()), ("now", edited(edit))]);
    folder.write("profile", "rp_time_reset = 300\n");
    let ran = folder.sh("rdmascope -F now check --baseline good --baseline profile --json");
    assert_eq!(ran.blamed("fail", "cc.differs"), ["mlx5_3"]);
    assert_eq!(ran.blamed("fail", "fabric.miscabled").len(), 1);
    assert_eq!(ran.blamed("warn", ""), NONE);

    // A topology file shows no enabled rates, and so only that the link is slower than its like.
    folder.sh("rdmascope -F now discover > topology");
    let ran = folder.sh("rdmascope -F topology check --baseline good --json");
    assert_eq!(ran.blamed("fail", "fabric.below-peers").len(), 1);
    assert_eq!(ran.blamed("fail", "fabric.degraded"), NONE);
}

#[test]
fn at_one_hop_an_own_cable_on_another_leaf_is_misplaced_and_no_replacement() {
    let one_hop = |scene| {
        source_of(scene)
            .collect(&Part::all_thorough(Some(1)))
            .unwrap()
    };
    let moved = edited(|scene| {
        let fabric = &mut scene.subnet.fabric;
        let elsewhere = fabric.peer(adapter(40, 2)).unwrap();
        unplug(fabric, adapter(17, 2));
        unplug(fabric, elsewhere);
        cable(fabric, adapter(17, 2), elsewhere);
    });
    let analysis = analyse_against(one_hop(demo::healthy()), one_hop(moved));
    assert_eq!(kinds_of_problem(&analysis), ["FAIL fabric.miscabled"]);
    assert_eq!(
        analysis.verdict.get(0).message,
        "a cable moved: leaf-11 port 8 to gpu-017 mlx5_2, and leaf-03 port 17 to gpu-017 mlx5_2 in the baseline"
    );
    let down = analyse_against(one_hop(demo::healthy()), one_hop(edited(own_port_down)));
    assert_eq!(kinds_of_problem(&down), ["FAIL fabric.local-down"]);
}

#[test]
fn a_lost_driver_explains_only_its_own_rdma_device() {
    let unbind = |scene: &mut Scene, address| {
        let link = format!("{}/driver", scene.server.real_path(address));
        scene.server.files.remove(&link);
    };
    let is_missing = |analysis: &Analysis| {
        let mut findings = analysis.verdict.all();
        findings.any(|each| each.message == "Missing: mlx5_2")
    };
    let own = against_healthy(|scene| {
        unbind(scene, scene.server.nics[2]);
        scene.server.files.remove("/sys/class/infiniband/mlx5_2");
    });
    assert!(!is_missing(&own));
    let other = against_healthy(|scene| {
        unbind(scene, scene.server.drives[0]);
        scene.server.files.remove("/sys/class/infiniband/mlx5_2");
    });
    assert!(
        is_missing(&other),
        "{:?}",
        crate::support::messages_of(&other)
    );
}
