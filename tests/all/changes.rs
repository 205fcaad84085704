//! Transactions, the journal and undo, against firmware that masks, couples and refuses.

use crate::support::pty::Pty;
use crate::support::{Folder, fixture, seeded};
use proptest::prelude::*;
use rdmascope::change::congestion::{WantedValues, plan};
use rdmascope::change::journal::{self, Journal};
use rdmascope::change::transaction::{Dispute, Transaction, Undo};
use rdmascope::change::{ChangeKind, Machine, Refusal};
use rdmascope::data::vpd::Vpd;
use rdmascope::model::parameters;
use rdmascope::model::tunables::Tunables;
use rdmascope::sim::server::{ACS_CONTROL, cc_params};
use rdmascope::sim::{SimulatedNode, demo};
use rdmascope::snapshot;
use rdmascope::snapshot::Snapshot;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

const FIRST: &str = "/sys/kernel/debug/mlx5/0000:19:00.0/cc_params";

fn node() -> SimulatedNode {
    SimulatedNode::new(demo::healthy().server.files)
}

fn tunables(node: &SimulatedNode) -> Tunables {
    let collector = snapshot::Collector::new(std::sync::Arc::new(node.files().clone()), || 0);
    let mut snapshot = Snapshot::default();
    for part in [snapshot::Part::ALL_RDMA, snapshot::Part::Congestion] {
        snapshot.update(collector.read(part, None).unwrap());
    }
    Tunables::new(&snapshot)
}

fn values(node: &SimulatedNode) -> Vec<Option<u32>> {
    tunables(node)
        .devices
        .iter()
        .flat_map(|device| device.values.values().map(|value| value.reading.value()))
        .collect()
}

fn set(node: &SimulatedNode, devices: &[usize], values: &[(&str, u32)]) -> Result<(), Refusal> {
    let (tunables, values) = (
        tunables(node),
        values
            .iter()
            .map(|(name, value)| (name.to_string(), *value)),
    );
    let wanted: WantedValues = devices
        .iter()
        .map(|index| {
            (
                tunables.devices[*index].parent.clone(),
                values.clone().collect(),
            )
        })
        .collect();
    let (plan, _) = plan(&tunables, &wanted)?;
    if plan.is_empty() {
        Ok(())
    } else {
        Transaction::begin(node)?.apply(&plan)
    }
}

fn undo(node: &SimulatedNode, dispute: Dispute) -> Result<(), Refusal> {
    Transaction::begin(node)?.undo(&Undo::newest(node, ChangeKind::Congestion)?, dispute)
}

fn value(node: &SimulatedNode, name: &str) -> u32 {
    tunables(node).devices[0].value(name).unwrap()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn undoing_everything_restores_every_value(seed: u64) {
        let (node, mut rng) = (node(), fastrand::Rng::with_seed(seed));
        let original = values(&node);
        for _ in 0..12 {
            let (mut countdown, trouble) = (rng.i32(0..10), rng.u8(..6));
            node.before_each_write(move |_| {
                countdown -= 1;
                match trouble {
                    0 if countdown == -1 => Err(nix::Error::EIO.into()),
                    // The firmware stays broken, so the rollback fails too.
                    1 if countdown < 0 => Err(nix::Error::EIO.into()),
                    2 if countdown == -1 => resume_unwind(Box::new("killed")),
                    _ => Ok(()),
                }
            });
            // The coupled pairs are last in the table, and get half the draws.
            let mut pick = || &parameters::ALL[if rng.bool() { rng.usize(18..22) } else { rng.usize(..22) }];
            let picked = [pick(), pick(), pick()].map(|parameter| (parameter.name, rng.u32(..=parameter.widest().min(9))));
            let (devices, is_undo) = ([rng.usize(..4), rng.usize(..4), rng.usize(..4)], rng.u8(..4) == 0);
            let before = values(&node);
            let outcome = catch_unwind(AssertUnwindSafe(|| if is_undo { undo(&node, Dispute::Refuse) } else { set(&node, &devices, &picked) }));
            if matches!(outcome, Ok(Err(_))) && trouble != 1 && !is_undo {
                prop_assert_eq!(values(&node), before);
            }
        }
        node.before_each_write(|_| Ok(()));
        while !Journal::load(&node).unwrap().entries.is_empty() {
            undo(&node, Dispute::Refuse).unwrap();
        }
        prop_assert_eq!(values(&node), original);
    }
}

#[test]
fn a_refusal_on_the_fifth_nic_leaves_all_as_they_were() {
    let node = node();
    let original = values(&node);
    node.before_each_write(|path| {
        if path.contains("0000:9b:00.0") {
            Err(nix::Error::EIO.into())
        } else {
            Ok(())
        }
    });
    let refusal = set(
        &node,
        &[0, 1, 2, 3, 4, 5, 6, 7],
        &[("rp_gd", 10), ("np_cnp_prio_mode", 1)],
    )
    .unwrap_err()
    .0;
    assert!(
        refusal.contains("mlx5_4") && refusal.ends_with("Every value is as it was"),
        "{refusal}"
    );
    assert_eq!(
        (values(&node), Journal::load(&node).unwrap().entries.len()),
        (original, 0)
    );
}

#[test]
fn what_the_driver_would_get_wrong_is_refused_before_any_write() {
    let node = node();
    node.before_each_write(|path| panic!("wrote {path}"));
    assert!(
        set(&node, &[0], &[("np_cnp_dscp", 64)])
            .unwrap_err()
            .0
            .contains("6-bit")
    );
    assert!(
        set(&node, &[0], &[("np_cnp_prio", 3), ("np_cnp_prio_mode", 1)])
            .unwrap_err()
            .0
            .contains("overwrites the other")
    );
    // Writing the mode's present value would zero the priority.
    set(&node, &[0], &[("np_cnp_prio_mode", 0)]).unwrap();
}

#[test]
fn nothing_is_written_if_the_journal_cannot_be() {
    let node = node();
    node.before_each_write(|path| {
        if path == journal::PATH {
            Err(nix::Error::ENOSPC.into())
        } else {
            Ok(())
        }
    });
    assert!(
        set(&node, &[0], &[("rp_gd", 10)])
            .unwrap_err()
            .0
            .contains("Nothing was changed")
    );
    assert_eq!(value(&node, "rp_gd"), 11);
}

#[test]
fn undo_steps_back_while_the_journal_cannot_be_written() {
    let node = node();
    for value in [10, 9, 8] {
        set(&node, &[0], &[("rp_gd", value)]).unwrap();
    }
    node.before_each_write(|path| {
        if path.starts_with("/var") {
            Err(nix::Error::EROFS.into())
        } else {
            Ok(())
        }
    });
    for value_before in [9, 10] {
        undo(&node, Dispute::Refuse).unwrap();
        assert_eq!(value(&node, "rp_gd"), value_before);
    }
    node.before_each_write(|_| Ok(()));
    set(&node, &[0], &[("rp_gd", 7)]).unwrap();
    node.files().remove("/run");
    assert_eq!(Journal::load(&node).unwrap().entries.len(), 2);
}

#[test]
#[ignore = "needs root"]
fn undo_works_on_a_full_var() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let script = "set -e; mkdir node/var; mount -t tmpfs -o size=64k none node/var; r='rdmascope --root node'
        $r cc >before; $r cc set rp_gd=10 --all --yes; cat /dev/zero >node/var/log || true
        $r cc undo --yes; $r cc | cmp - before; $r cc history";
    folder.write("script", script);
    folder
        .sh("unshare --mount bash script")
        .exits(0)
        .says("No space left")
        .says("nothing to undo");
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_cannot_hold_the_lock() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let script = "chmod 755 .; mkdir -p node/run; mkdir -m 1777 node/run/lock
        rdmascope --root node cc set rp_gd=10 --all --yes >/dev/null; lock=$(find node/run -type f); echo $lock
        as_user() { setpriv --reuid 4321 --regid 4321 --clear-groups \"$@\"; }
        ! as_user flock -n $lock true && rm $lock && ! as_user flock -n $lock true";
    assert_eq!(
        folder.sh(script).exits(0).out,
        "node/run/rdmascope/change.lock\n"
    );
}

#[test]
fn a_half_done_change_is_a_finding_until_a_reboot_but_not_while_it_runs() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    folder.on_node("cc set rp_gd=10 --all --yes").exits(0);
    let path = format!("node{}", journal::PATH);
    folder.write(
        &path,
        folder
            .read(&path)
            .replace(r#""finished":true"#, r#""finished":false"#),
    );
    assert_eq!(
        folder
            .on_node("check --json")
            .blamed("note", "change.")
            .len(),
        1
    );

    folder.write(&format!("node{FIRST}/rp_gd"), "11\n");
    folder
        .on_node("check")
        .says("half done: 9 of 10 values written")
        .says("Not written: rp_gd=10 on mlx5_0");
    folder.on_node("setpci-acs -n").says("half done");
    Pty::start(&folder.command("rdmascope --root node"), (160, 50)).wait_for("half done");

    let while_locked =
        folder.sh("flock node/run/rdmascope/change.lock rdmascope --root node check");
    assert!(!while_locked.says("rp_gd is 11").out.contains("interrupted"));
    folder.write("node/proc/sys/kernel/random/boot_id", "second-boot");
    assert!(
        !folder
            .on_node("check")
            .says("rp_gd is 11")
            .out
            .contains("interrupted")
    );
}

#[test]
fn a_plan_is_void_once_a_value_has_changed_under_it() {
    let node = node();
    let tunables = tunables(&node);
    let (plan, _) = plan(
        &tunables,
        &WantedValues::from([(
            tunables.devices[0].parent.clone(),
            [("rp_gd".into(), 10)].into(),
        )]),
    )
    .unwrap();
    node.write_value(&format!("{FIRST}/rp_gd"), "9").unwrap();
    assert!(
        Transaction::begin(&node)
            .unwrap()
            .apply(&plan)
            .unwrap_err()
            .0
            .contains("now has rp_gd=9")
    );
}

#[test]
fn undo_does_not_overwrite_what_someone_else_or_a_reboot_has_set() {
    for (dispute, expected) in [(Dispute::Keep, 7), (Dispute::Overwrite, 5)] {
        let node = node();
        set(&node, &[0], &[("rp_ai_rate", 6), ("rp_gd", 10)]).unwrap();
        node.write_value(&format!("{FIRST}/rp_ai_rate"), "7")
            .unwrap();
        assert!(
            undo(&node, Dispute::Refuse)
                .unwrap_err()
                .0
                .contains("someone else")
        );
        assert_eq!(value(&node, "rp_gd"), 10);
        undo(&node, dispute).unwrap();
        assert_eq!(
            (value(&node, "rp_ai_rate"), value(&node, "rp_gd")),
            (expected, 11)
        );
    }
    let node = node();
    set(&node, &[0], &[("rp_gd", 10)]).unwrap();
    node.files()
        .put("/proc/sys/kernel/random/boot_id", "second-boot");
    assert!(
        undo(&node, Dispute::Refuse)
            .unwrap_err()
            .0
            .contains("a reboot")
    );
}

#[test]
fn a_write_that_lands_on_the_other_port_is_put_back() {
    let mut server = demo::healthy().server;
    server.put(
        "/sys/class/infiniband/mlx5_0/ports/2",
        &[("state", "4: ACTIVE")],
    );
    server.put(&cc_params("19:00.1".parse().unwrap()), &[("rp_gd", "11")]);
    let node = Arc::new(SimulatedNode::new(server.files));
    let driver = Arc::downgrade(&node);
    node.before_each_write(move |path| {
        if path.contains("19:00.1") {
            driver
                .upgrade()
                .unwrap()
                .files()
                .put(&format!("{FIRST}/rp_gd"), "10\n");
            return Err(nix::Error::EIO.into());
        }
        Ok(())
    });
    assert_eq!(tunables(&node).devices[1].label.as_str(), "mlx5_0/2");
    set(&node, &[1], &[("rp_gd", 10)]).unwrap_err();
    assert_eq!(value(&node, "rp_gd"), 11);
}

#[test]
fn old_kernels_signed_values_are_read_rightly() {
    let node = node();
    for (text, expected) in [
        (&b"-1\n"[..], Some(u32::MAX)),
        (b"1000000000\0", Some(1_000_000_000)),
        (b"-294967296\0", Some(4_000_000_000)),
        (b"-214748364\0x", None),
    ] {
        node.files().put(&format!("{FIRST}/rp_max_rate"), text);
        assert_eq!(tunables(&node).devices[0].value("rp_max_rate"), expected);
    }
}

#[test]
fn a_journal_of_version_1_can_be_undone() {
    let node = node();
    let original = values(&node);
    set(
        &node,
        &[0],
        &[("rp_time_reset", 600), ("np_cnp_prio_mode", 1)],
    )
    .unwrap();
    node.files().put(journal::PATH, fixture("journal-v1.json"));
    undo(&node, Dispute::Refuse).unwrap();
    assert_eq!(values(&node), original);
}

#[test]
fn the_command_line_sets_saves_applies_and_undoes() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let original = folder.on_node("cc").exits(0).out;
    folder
        .on_node("cc set rp_gd=10 --all")
        .exits(2)
        .says("--yes");
    folder
        .on_node("cc set rp_gd=10 --all --yes --read-only")
        .exits(2)
        .says("--read-only");
    folder
        .on_node("cc set rp_time_rest=1 --all --yes")
        .exits(2)
        .says("Did you mean rp_time_reset?");
    folder
        .on_node("cc set rp_threshold=32 --all --yes")
        .exits(2)
        .says("--force");
    folder
        .on_node("cc set np_cnp_dscp=64 --all --yes --force")
        .exits(2)
        .says("6-bit");
    folder
        .on_node("cc set np_cnp_prio_mode=1 --all -n")
        .exits(0)
        .says("np_cnp_prio: 6 -> 0");
    assert_eq!(folder.on_node("cc").out, original);

    folder.on_node("cc save before.conf").exits(0);
    folder
        .on_node("cc set --dev ib0 1b:00.0 rp_ai_rate=010 --yes")
        .exits(0)
        .says("mlxconfig -d 0000:1b:00.0 set RPG_AI_RATE_P1=10");
    assert_eq!(folder.read(&format!("node{FIRST}/rp_ai_rate")), "10\n");
    folder
        .on_node("cc save -")
        .says("[0000:1b:00.0] guid=0x0c42a10300000820  # mlx5_1\nrp_ai_rate = 10\n");
    folder.on_node("dump -o tuned.json.gz").exits(0);
    folder
        .on_node("cc apply before.conf --yes")
        .exits(0)
        .says("rp_ai_rate: 10 -> 5 on mlx5_0, mlx5_1");
    folder
        .on_node("cc apply tuned.json.gz --yes")
        .exits(0)
        .says("rp_ai_rate: 5 -> 10 on mlx5_0, mlx5_1");
    folder
        .sh("rdmascope -F tuned.json.gz cc set rp_gd=10 --all --yes")
        .exits(2)
        .says("a file");
    assert_eq!(
        folder.on_node("cc history --json").json()["entries"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    (0..3).for_each(|_| drop(folder.on_node("cc undo --yes").exits(0)));
    folder
        .on_node("cc undo --yes")
        .exits(2)
        .says("nothing to undo");
    assert_eq!(folder.on_node("cc").out, original);
}

#[test]
fn two_processes_never_interleave() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let original = folder.on_node("cc").out;
    folder.sh("for n in $(seq 101 112); do rdmascope --root node cc set rp_ai_rate=$n rp_hai_rate=$n --all --yes & done; wait");
    assert!(!folder.on_node("cc").out.contains('*'));
    (0..12).for_each(|_| drop(folder.on_node("cc undo --yes").exits(0)));
    assert_eq!(folder.on_node("cc").out, original);
}

#[test]
fn nothing_outside_the_root_is_read_or_written() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    folder.sh(&format!("echo 5 > outside; mkdir away; ln -sf $HERE/outside node{FIRST}/rp_gd; mkdir node/var; ln -s ../../away node/var/lib")).exits(0);
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_0 --yes")
        .exits(2);
    folder.on_node("cc set rp_ai_rate=10 --dev mlx5_0 --yes");
    assert_eq!(folder.sh("cat outside; ls away").out, "5\n");
}

fn redirecting() -> Folder {
    let mut server = demo::healthy().server;
    ["17:01.0", "17:04.0", "4a:00.0"]
        .into_iter()
        .for_each(|port| server.poke(port.parse().unwrap(), ACS_CONTROL, &[0x1d]));
    Folder::with_node(&server.files)
}

#[test]
fn setpci_acs_touches_only_the_ports_at_fault_and_can_be_undone() {
    let folder = redirecting();
    let lines = "setpci -r -s 0000:17:01.0 ECAP_ACS+0x6.w=0011\nsetpci -r -s 0000:4a:00.0 ECAP_ACS+0x6.w=0011\n";
    assert_eq!(
        folder
            .on_node("setpci-acs -n")
            .exits(0)
            .says("Isolation given up")
            .says("ECAP_ACS+0x6.w=001d")
            .out,
        lines
    );
    assert_eq!(
        folder
            .sh("rdmascope --root node dump | rdmascope -F - setpci-acs -n")
            .out,
        lines
    );
    folder.on_node("setpci-acs --yes").exits(0);
    assert_eq!(
        folder.on_node("check --json").blamed("fail", ""),
        crate::support::NONE
    );
    folder.on_node("cc undo --yes").exits(2);
    folder
        .on_node("write-grub-acs -n")
        .says("x0100x1@0000:17:01.0;x0100x1@0000:4a:00.0");
    folder.on_node("setpci-acs --undo --yes").exits(0);
    assert_eq!(folder.on_node("setpci-acs -n").out, lines);
    folder
        .sh("ln -sfn ../../vfio-pci node/sys/bus/pci/devices/0000:19:00.0/driver")
        .exits(0);
    folder
        .on_node("setpci-acs --no-virt --yes")
        .exits(2)
        .says("vfio-pci");
    folder
        .on_node("setpci-acs --no-virt --yes --force")
        .exits(0);
}

#[test]
fn a_forced_undo_keeps_the_old_value_of_a_file_that_it_cannot_read() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let original = folder.on_node("cc").out;
    folder.on_node("cc set rp_gd=10 --all --yes").exits(0);
    folder.sh(&format!("mv node{FIRST}/rp_gd away")).exits(0);
    folder
        .on_node("cc undo --yes --force")
        .exits(2)
        .says("stay in the journal");
    folder.sh(&format!("mv away node{FIRST}/rp_gd")).exits(0);
    folder.on_node("cc undo --yes").exits(0);
    assert_eq!(folder.on_node("cc").out, original);
}

#[test]
fn a_saved_profile_keeps_a_second_port_apart_from_the_first() {
    let mut server = demo::healthy().server;
    server.put(
        "/sys/class/infiniband/mlx5_0/ports/2",
        &[("state", "4: ACTIVE")],
    );
    server.put(&cc_params("19:00.1".parse().unwrap()), &[("rp_gd", "10")]);
    let folder = Folder::with_node(&server.files);
    folder.on_node("cc save own.conf").exits(0);
    folder
        .on_node("cc apply own.conf --yes")
        .exits(0)
        .says("Nothing to change");
}

#[test]
fn all_leaves_out_the_functions_that_manage_nvswitches() {
    let mut server = demo::healthy().server;
    server.put(
        "/sys/class/infiniband/mlx5_8",
        &[("board_id", "MT_0000001121")],
    );
    let vpd = Vpd {
        name: Some("bridge".into()),
        fields: vec![("VA".into(), "MLX:SMDL=SW_MNG".into())],
    };
    server.files.put(
        &format!("{}/vpd", server.nics[7].sysfs_folder()),
        vpd.encode(),
    );
    let folder = Folder::with_node(&server.files);
    folder.write("profile", "rp_gd = 9");
    for change in ["set rp_gd=10 --all", "apply profile"] {
        let changes = folder
            .on_node(&format!("cc {change} --yes --json"))
            .exits(0)
            .json()["changes"]
            .to_string();
        assert!(
            changes.contains("mlx5_9")
                && !changes.contains("mlx5_7")
                && !changes.contains("mlx5_8"),
            "{changes}"
        );
    }
    assert_eq!(
        folder.on_node("check --json").blamed("warn", "cc."),
        crate::support::NONE
    );
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_7 --yes")
        .exits(0)
        .says("11 -> 10 on mlx5_7");
}

#[test]
fn a_saved_profile_follows_the_card() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_0 --yes")
        .exits(0);
    folder.on_node("cc save tuned.conf").exits(0);
    folder.on_node("cc undo --yes").exits(0);
    let swap = |first: &str, second: &str| {
        folder
            .sh(&format!(
                "cd node/sys/class/infiniband; mv {first} x; mv {second} {first}; mv x {second}"
            ))
            .exits(0)
    };
    let apply = || folder.on_node("cc apply tuned.conf -n").exits(0).out;

    swap("mlx5_0", "mlx5_1");
    assert_eq!(apply(), "rp_gd: 11 -> 10 on mlx5_1\n", "the names changed");
    swap("mlx5_1/node_guid", "mlx5_2/node_guid");
    assert_eq!(apply(), "rp_gd: 11 -> 10 on mlx5_2\n", "the card moved");
    folder
        .sh("sed -i s/0c42/ffff/ node/sys/class/infiniband/*/node_guid")
        .exits(0);
    assert_eq!(
        apply(),
        "rp_gd: 11 -> 10 on mlx5_1\n",
        "another host, by address"
    );
}

#[test]
fn mlxconfigs_names_mean_one_port_of_each_card() {
    let mut server = demo::healthy().server;
    server.put(&cc_params("19:00.1".parse().unwrap()), &[("rp_gd", "11")]);
    let folder = Folder::with_node(&server.files);
    let printed = folder.on_node("cc set RPG_GD_P2=10 --all -n").exits(0);
    assert_eq!(printed.out, "rp_gd: 11 -> 10 on 0000:19:00.1\n");
    folder.write(
        "printed",
        printed
            .err
            .lines()
            .find(|line| line.contains("mlxconfig -d"))
            .unwrap(),
    );
    assert_eq!(
        folder.on_node("cc apply printed -n").exits(0).out,
        printed.out
    );

    folder.write("ports", "RPG_GD_P1 = 11\nrp_gd = 10");
    assert_eq!(
        folder.on_node("cc apply ports -n").exits(0).out,
        printed.out
    );
    folder.write("other", "[mlx5_3]\nrp_gd = 10");
    folder
        .on_node("cc apply other -n --dev mlx5_2")
        .exits(2)
        .says("holds no values for mlx5_2");
    folder.write("wrong", "[mlx5_3]\nRPG_GD_P2 = 10");
    folder
        .on_node("cc apply wrong -n")
        .exits(2)
        .says("line 2: RPG_GD_P2 is for port 2");
}
