//! Against files that mask, couple and refuse as mlx5's do.

use crate::support::{Folder, Ran};

/// In a script, `r` runs the program on the node, and `all` prints every parameter.
const FUNCTIONS: &str = r#"r() { rdmascope --root node "$@"; }
    all() { grep -r . node/sys/kernel/debug/mlx5; }"#;

/// Slows each write, so that a signal can come between two.
const SLOW: &str = "--delay 0.2";
const SET_ALL: &str = "cc set rp_gd=10 --all";

/// A server with eight NICs.
fn hgx() -> Folder {
    let folder = Folder::new();
    folder.sh("mknode hgx node").exits(0);
    folder
}

/// Runs `script` while the model of the firmware, with `options`, serves `cc_params`.
fn with_cc(folder: &Folder, options: &str, script: &str) -> Ran {
    folder.write("script", format!("{FUNCTIONS}\n{script}"));
    folder.sh(&format!("with-cc {options} node bash script"))
}

#[track_caller]
fn assert_changes_nothing(options: &str, assignments: &str, reason: &str) {
    let folder = hgx();
    let script =
        format!("all >before; r cc set {assignments} --all --yes; code=$?; all >after; exit $code");
    with_cc(&folder, options, &script).exits(2).says(reason);
    assert_eq!(folder.read("before").lines().count(), 8 * 22);
    assert_eq!(folder.read("after"), folder.read("before"));
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_value_too_wide_or_a_refusing_nic_changes_nothing() {
    assert_changes_nothing("", "np_cnp_dscp=64", "6-bit");
    assert_changes_nothing(
        "--refuse 0000:14:00.0",
        "rp_gd=10 np_cnp_prio_mode=1 rtt_resp_dscp=9",
        "on mlx5_4 failed",
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn coupled_pairs_are_restored_and_010_is_ten() {
    let script = "set -e; all >before; r cc save profile
        r cc set np_cnp_prio_mode=1 rtt_resp_dscp=9 rp_ai_rate=010 --all --yes
        all | grep -c rp_ai_rate:10
        r cc apply profile --yes; all | cmp - before
        r cc undo --yes; r cc undo --yes; all | cmp - before";
    with_cc(&hgx(), "", script).exits(0).says("\n8\n");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn lockdown_is_named_and_ofeds_files_are_used_in_its_place() {
    const ECN: &str = "node/sys/class/net/eth4/ecn/roce_rp";
    let folder = hgx();
    with_cc(&folder, "--locked", "r cc")
        .exits(3)
        .says("lockdown (integrity)");

    folder.write(&format!("{ECN}/rpg_time_reset"), "300\n");
    folder.write(&format!("{ECN}/enable/3"), "1\n");
    let script = format!(
        "set -e; r cc set rp_time_reset=600 rp_enable_3=0 --dev mlx5_4 --yes
        cat {ECN}/rpg_time_reset {ECN}/enable/3; r cc undo --yes; r cc"
    );
    with_cc(&folder, "--locked", &script)
        .exits(3)
        .says("no ecn files for mlx5_0")
        .says("\n600\n0\n")
        .says("rp_time_reset     300");
}

/// A script that starts `command`, sends it `signal` once the second NIC's `rp_gd` is `value`, and
/// prints its status.
fn interrupt(command: &str, value: u32, signal: &str) -> String {
    const WATCHED: &str = "node/sys/kernel/debug/mlx5/0000:06:00.0/cc_params/rp_gd";
    // Without job control, bash has a background command ignore SIGINT.
    format!(
        "set -m; rdmascope --root node {command} --yes & job=$!
        until grep -qx {value} {WATCHED}; do sleep 0.01; done
        kill -{signal} $job; wait $job; echo status $?"
    )
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_signal_rolls_a_change_back() {
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let change = interrupt(SET_ALL, 10, signal);
        let script = format!("all >before; {change}; all | cmp - before && r cc history");
        with_cc(&hgx(), SLOW, &script)
            .exits(0)
            .says(&format!("status {status}"))
            .says("interrupted by a signal. Every value is as it was")
            .says("nothing to undo");
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_signal_rolls_an_undo_back() {
    let folder = hgx();
    let undo = interrupt("cc undo", 11, "TERM");
    let script = format!(
        "r {SET_ALL} --yes; all >before; {undo}; r check --json >findings; all | cmp - before"
    );
    with_cc(&folder, SLOW, &script).exits(0).says("status 143");
    assert_no_interrupted_change(&folder.read("findings"));
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_signal_that_the_caller_ignores_stops_nothing() {
    let change = interrupt(SET_ALL, 10, "HUP");
    let script = format!("trap '' HUP; {change}; all | grep -c rp_gd:10");
    with_cc(&hgx(), SLOW, &script)
        .exits(0)
        .says("status 0\n8\n");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn after_a_kill_the_next_change_and_check_say_that_one_is_half_done() {
    let folder = hgx();
    let change = interrupt(SET_ALL, 10, "KILL");
    let script = format!(
        "{change}; r check | grep '^WARN.*half done: [2-7] of 8 values written' || exit 1
        r {SET_ALL} --yes || exit 1; r check --json >findings; true"
    );
    with_cc(&folder, SLOW, &script)
        .exits(0)
        .says("warning: A change of congestion parameters was interrupted");
    assert_no_interrupted_change(&folder.read("findings"));
}

#[track_caller]
fn assert_no_interrupted_change(check_json: &str) {
    assert!(check_json.contains(r#""findings""#), "{check_json}");
    assert!(!check_json.contains("interrupted"), "{check_json}");
}
