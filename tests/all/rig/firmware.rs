//! Against files that mask, couple and refuse as mlx5's do.

use crate::support::{Folder, Ran};

fn with_cc(options: &str, setup: &str, script: &str) -> Ran {
    let folder = Folder::new();
    folder.write(
        "script",
        format!("r() {{ rdmascope --root node \"$@\"; }}\nall() {{ grep -r . node/sys/kernel/debug/mlx5; }}\n{script}"),
    );
    folder.sh(&format!(
        "mknode hgx node; {setup}\nwith-cc {options} node bash script"
    ))
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_value_too_wide_or_a_refusing_nic_changes_nothing() {
    for (options, change, says) in [
        ("", "np_cnp_dscp=64", "6-bit"),
        (
            "--refuse 0000:14:00.0",
            "rp_gd=10 np_cnp_prio_mode=1 rtt_resp_dscp=9",
            "mlx5_4",
        ),
    ] {
        let script = format!(
            "all >before; r cc set {change} --all --yes; code=$?; all | cmp - before && wc -l <before; exit $code"
        );
        assert!(
            with_cc(options, "", &script)
                .exits(2)
                .says(says)
                .out
                .ends_with("176\n")
        );
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn coupled_pairs_are_restored_and_010_is_ten() {
    let script = "set -e; all >before; r cc save profile
        r cc set np_cnp_prio_mode=1 rtt_resp_dscp=9 rp_ai_rate=010 --all --yes; all | grep -c rp_ai_rate:10
        r cc apply profile --yes; all | cmp - before
        r cc undo --yes; r cc undo --yes; all | cmp - before";
    with_cc("", "", script).exits(0).says("\n8\n");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn lockdown_is_named_and_ofeds_files_are_used_in_its_place() {
    with_cc("--locked", "", "r cc")
        .exits(3)
        .says("lockdown (integrity)");
    let setup = "cd node/sys/class/net/eth4; mkdir -p ecn/roce_rp/enable; echo 300 >ecn/roce_rp/rpg_time_reset; echo 1 >ecn/roce_rp/enable/3; cd $HERE";
    let script = "set -e; r cc set rp_time_reset=600 rp_enable_3=0 --dev mlx5_4 --yes; cat node/sys/class/net/eth4/ecn/roce_rp/{rpg_time_reset,enable/3}; r cc undo --yes; r cc";
    with_cc("--locked", setup, script)
        .exits(3)
        .says("no ecn files for mlx5_0")
        .says("\n600\n0\n")
        .says("rp_time_reset     300");
}

/// Starts `command`, and sends it `signal` once the second NIC has `value`.
fn interrupt(command: &str, value: u32, signal: &str) -> String {
    // Without job control, bash has a background command ignore SIGINT.
    format!(
        "set -m; rdmascope --root node {command} --yes & job=$!
        until grep -qx {value} node/sys/kernel/debug/mlx5/0000:06:00.0/cc_params/rp_gd; do sleep 0.01; done
        kill -{signal} $job; wait $job; echo status $?\n"
    )
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_signal_rolls_a_change_or_an_undo_back() {
    const SET: &str = "cc set rp_gd=10 --all";
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let script = format!(
            "all >before; {} all | cmp - before && r cc history",
            interrupt(SET, 10, signal)
        );
        let ran = with_cc("--delay 0.2", "", &script)
            .exits(0)
            .says(&format!("status {status}"));
        ran.says("interrupted by a signal. Every value is as it was")
            .says("nothing to undo");
    }
    let script = format!(
        "r {SET} --yes; all >before; {} all | cmp - before && ! r check | grep interrupted",
        interrupt("cc undo", 11, "TERM")
    );
    with_cc("--delay 0.2", "", &script)
        .exits(0)
        .says("status 143");
    let script = format!(
        "trap '' HUP; {} all | grep -c rp_gd:10",
        interrupt(SET, 10, "HUP")
    );
    with_cc("--delay 0.2", "", &script).says("status 0\n8\n");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn after_a_kill_the_next_change_and_check_say_that_one_is_half_done() {
    let script = format!(
        "{} r check | grep '^WARN.*half done: [2-7] of 8 values written' || exit 1
        r cc set rp_gd=10 --all --yes; ! r check | grep interrupted",
        interrupt("cc set rp_gd=10 --all", 10, "KILL")
    );
    with_cc("--delay 0.2", "", &script)
        .exits(0)
        .says("warning: A change of congestion parameters was interrupted");
}
