//! `cc set` and `cc undo`, with the lock and the journal on disk.

use super::{FIRST, healthy_node};
use crate::support::Folder;
use crate::support::pty::Pty;
use rdmascope::change::journal;

/// The table of every NIC's values.
fn values(folder: &Folder) -> String {
    folder.on_node("cc").exits(0).out
}

/// Undoes `count` changes, which must be all that there are.
fn undo_all(folder: &Folder, count: usize) {
    for _ in 0..count {
        folder.on_node("cc undo --yes").exits(0);
    }
    folder
        .on_node("cc undo --yes")
        .exits(2)
        .says("nothing to undo");
}

#[test]
fn a_refusal_or_a_dry_run_changes_nothing() {
    let folder = healthy_node();
    let original = values(&folder);
    for (arguments, reason) in [
        ("rp_gd=10", "--yes"),
        ("rp_gd=10 --yes --read-only", "--read-only"),
        ("rp_time_rest=1 --yes", "Did you mean rp_time_reset?"),
        ("rp_threshold=32 --yes", "--force"),
        ("np_cnp_dscp=64 --yes --force", "6-bit"),
    ] {
        folder
            .on_node(&format!("cc set {arguments} --all"))
            .exits(2)
            .says(reason);
    }
    folder
        .on_node("cc set np_cnp_prio_mode=1 --all -n")
        .exits(0)
        .says("np_cnp_prio: 6 -> 0");
    assert_eq!(values(&folder), original);
}

#[test]
fn the_command_line_sets_saves_applies_and_undoes() {
    let folder = healthy_node();
    let original = values(&folder);
    folder.on_node("cc save before.conf").exits(0);
    folder
        .on_node("cc set --dev ib0 1b:00.0 rp_ai_rate=010 --yes")
        .exits(0)
        .says("mlxconfig -d 0000:1b:00.0 set RPG_AI_RATE_P1=10");
    assert_eq!(folder.read(&format!("node{FIRST}/rp_ai_rate")), "10\n");
    folder
        .on_node("cc save -")
        .exits(0)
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

    let history = folder.on_node("cc history --json").exits(0).json();
    assert_eq!(history["entries"].as_array().unwrap().len(), 3);
    undo_all(&folder, 3);
    assert_eq!(values(&folder), original);
}

#[test]
fn two_processes_never_interleave() {
    let folder = healthy_node();
    let original = values(&folder);
    let script = "for n in $(seq 101 112); do
            rdmascope --root node cc set rp_ai_rate=$n rp_hai_rate=$n --all --yes &
        done; wait";
    folder.sh(script).exits(0);
    let distinct = "cat node/sys/kernel/debug/mlx5/*/cc_params/rp_{ai,hai}_rate | sort -u";
    assert_eq!(folder.sh(distinct).out.lines().count(), 1);
    assert!(!values(&folder).contains('*'));
    undo_all(&folder, 12);
    assert_eq!(values(&folder), original);
}

#[test]
fn a_half_done_change_is_a_finding_until_a_reboot_but_not_while_it_runs() {
    let folder = healthy_node();
    folder.on_node("cc set rp_gd=10 --all --yes").exits(0);
    let path = format!("node{}", journal::PATH);
    let unfinished = folder
        .read(&path)
        .replace(r#""finished":true"#, r#""finished":false"#);
    folder.write(&path, unfinished);
    let notes = folder.on_node("check --json").blamed("note", "change.");
    assert_eq!(notes.len(), 1);

    folder.write(&format!("node{FIRST}/rp_gd"), "11\n");
    folder
        .on_node("check")
        .says("was interrupted")
        .says("half done: 9 of 10 values written")
        .says("Not written: rp_gd=10 on mlx5_0");
    folder.on_node("setpci-acs -n").exits(0).says("half done");
    Pty::start(&folder.command("rdmascope --root node"), (160, 50)).wait_for("half done");

    let while_locked =
        folder.sh("flock node/run/rdmascope/change.lock rdmascope --root node check");
    assert!(!while_locked.says("rp_gd is 11").out.contains("interrupted"));
    folder.write("node/proc/sys/kernel/random/boot_id", "second-boot");
    let after_reboot = folder.on_node("check");
    assert!(!after_reboot.says("rp_gd is 11").out.contains("interrupted"));
}

#[test]
fn a_forced_undo_keeps_the_old_value_of_a_file_that_it_cannot_read() {
    let folder = healthy_node();
    let original = values(&folder);
    folder.on_node("cc set rp_gd=10 --all --yes").exits(0);
    folder.sh(&format!("mv node{FIRST}/rp_gd away")).exits(0);
    folder
        .on_node("cc undo --yes --force")
        .exits(2)
        .says("stay in the journal");
    folder.sh(&format!("mv away node{FIRST}/rp_gd")).exits(0);
    undo_all(&folder, 1);
    assert_eq!(values(&folder), original);
}

#[test]
fn nothing_outside_the_root_is_read_or_written() {
    let folder = healthy_node();
    let links_out = format!(
        "set -e; echo 5 >outside; ln -sf $HERE/outside node{FIRST}/rp_gd
        mkdir away node/var; ln -s ../../away node/var/lib"
    );
    folder.sh(&links_out).exits(0);
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_0 --yes")
        .exits(2)
        .says("rp_gd");
    folder
        .on_node("cc set rp_ai_rate=10 --dev mlx5_0 --yes")
        .exits(2)
        .says(journal::PATH);
    assert_eq!(folder.sh("cat outside; ls -A away").out, "5\n");
}

#[test]
#[ignore = "needs root"]
fn undo_works_on_a_full_var() {
    let folder = healthy_node();
    let script = "set -e; r='rdmascope --root node'
        mkdir node/var; mount -t tmpfs -o size=64k none node/var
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
    let script = r#"chmod 755 .; mkdir -p node/run; mkdir -m 1777 node/run/lock
        rdmascope --root node cc set rp_gd=10 --all --yes >/dev/null
        lock=$(find node/run -type f); echo $lock
        as_user() { setpriv --reuid 4321 --regid 4321 --clear-groups "$@"; }
        as_user test -e $lock && ! as_user flock -n $lock true &&
            rm $lock && ! as_user flock -n $lock true"#;
    let ran = healthy_node().sh(script).exits(0);
    assert_eq!(ran.out, "node/run/rdmascope/change.lock\n");
}
