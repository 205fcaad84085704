//! Through Linux's own ib_umad, in QEMU, beside infiniband-diags.

use super::kernel::run_steps;
use crate::support::Folder;
use serde_json::Value;
use std::collections::BTreeMap;

const OWN_LEAF: &str = "S-b8cef60300000210";
const FIRST: &str = "--hca H-0c42a10300000010";
const SECOND: &str = "--hca H-0c42a10300000090";
/// 32 adapters, four leaves with 16 ports each, and two spines.
const SMALL: &str = "32 16";

/// Runs the steps in a guest that is cabled into a fat tree.
fn boot(tree: &str, options: &str, steps: &[&str]) -> BTreeMap<String, String> {
    let folder = Folder::new();
    folder.sh(&format!("fattree {tree} >fabric.topo")).exits(0);
    run_steps(&folder, &format!("{options} fabric.topo"), steps)
}

fn json(text: &str) -> Value {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .next()
        .unwrap()
        .unwrap_or_else(|_| panic!("{text}"))
}

fn records(text: &str) -> Vec<&str> {
    let mut records: Vec<_> = text.split("\n\n").skip(1).map(str::trim).collect();
    records.sort_unstable();
    records
}

#[track_caller]
fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no '{wanted}' in:\n{text}");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn discover_counters_and_trace_agree_with_the_diags() {
    let planted =
        format!(r#"--do 'PerformanceSet "{OWN_LEAF}"[3] PortCounters.SymbolErrorCounter=17'"#);
    let printed = boot(
        SMALL,
        &format!("--sm {planted}"),
        &[
            "discover: rdmascope discover",
            "ibnetdiscover: ibnetdiscover",
            "counters: rdmascope counters --json",
            "ibqueryerrors: ibqueryerrors --skip-sl --counters | grep -c '   GUID 0x'; ibqueryerrors --skip-sl",
            r"trace: rdmascope trace 2 30 | sed -nE 's/^[a-z].*  ([0-9]+)  .*  ([0-9]+)  0x[0-9a-f]+ +([0-9]+)  .*/\1 \2 \3/p'",
            r"ibtracert: ibtracert 2 30 | sed -nE 's/^\[([0-9]+)\] -> .*\}\[([0-9]+)\] lid ([0-9]+).*/\1 \2 \3/p'",
            "check: rdmascope check --hops all; echo exit $?",
        ],
    );
    assert_eq!(records(&printed["discover"]).len(), 38);
    assert_eq!(
        records(&printed["discover"]),
        records(&printed["ibnetdiscover"])
    );

    let counters = json(&printed["counters"]);
    let ports = counters["ports"].as_array().unwrap();
    assert_eq!(counters["gaps"], serde_json::json!([]));
    assert_eq!(
        ports.len().to_string(),
        printed["ibqueryerrors"].lines().next().unwrap()
    );
    let planted = ports
        .iter()
        .find(|port| port["subject"] == "0xb8cef60300000210/3")
        .unwrap();
    assert_eq!(planted["counters"]["symbol_error"], 17);
    assert_says(
        &printed["ibqueryerrors"],
        "port 3: [SymbolErrorCounter == 17]",
    );

    assert_eq!(printed["trace"].lines().count(), 4);
    assert_eq!(printed["trace"], printed["ibtracert"]);
    assert_says(&printed["check"], "exit 0");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn counters_go_by_the_default_p_key_wherever_it_is() {
    let steps = ["counters: rdmascope counters --json"];
    let moved = boot(SMALL, "--sm --pkeys 0x8001,0xffff", &steps);
    assert_eq!(
        json(&moved["counters"])["ports"].as_array().unwrap().len(),
        32 + 6 * 17
    );
    let missing = boot(SMALL, "--sm --pkeys 0x8001", &steps);
    assert_says(
        &missing["counters"],
        "mlx5_0 is not in the default partition",
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_first_adapter_in_init_costs_no_counters_and_a_dead_or_hung_manager_fails() {
    let wait_for = |state: &str| {
        format!(
            "until grep -q {state} /sys/class/infiniband/mlx5_0/ports/1/state; do sleep 0.1; done"
        )
    };
    let relink = format!(
        r#"echo 'Unlink "{OWN_LEAF}"[1]' >$CONSOLE; {}; echo 'ReLink "{OWN_LEAF}"[1]' >$CONSOLE; {}"#,
        wait_for("DOWN"),
        wait_for("INIT")
    );
    let printed = boot(
        SMALL,
        &format!(
            "{FIRST} {SECOND} --add $(dirname $(command -v with-kernel))/../../target/rig/usr/sbin/opensm"
        ),
        &[
            "start: opensm -s 0 -d2 -f /tmp/log >/dev/null & until grep -qs 'SUBNET UP' /tmp/log; do sleep 0.1; done",
            "alive: rdmascope check; echo exit $?",
            "hung: kill -STOP $!; rdmascope check; echo exit $?",
            "dead: kill -KILL $!; wait; sleep 0.3; rdmascope check; echo exit $?",
            &format!("init: {relink}; rdmascope counters --json"),
            "trace: rdmascope trace -C mlx5_0 2 30",
            "alone: rdmascope counters -C mlx5_0",
        ],
    );
    assert_says(&printed["alive"], "exit 0");
    assert_says(
        &printed["hung"],
        "FAIL\tNo master subnet manager: the one on gpu0000 mlx5_0 does not answer",
    );
    assert_says(
        &printed["dead"],
        "FAIL\tNo master subnet manager: the one on gpu0000 mlx5_0 has stopped",
    );
    assert_eq!(
        json(&printed["init"])["ports"].as_array().unwrap().len(),
        31 + 6 * 17
    );
    assert_says(&printed["trace"], "by the forwarding tables");
    assert_says(&printed["alone"], "need a local port with an Active link");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_reply_that_takes_700_ms_is_accepted() {
    let steps = [
        "discover: rdmascope discover",
        "ibnetdiscover: ibnetdiscover",
        "hasty: rdmascope discover -H -t 50 | wc -l",
    ];
    let printed = boot(SMALL, "--slow 1,2", &steps);
    assert_eq!(
        records(&printed["discover"]),
        records(&printed["ibnetdiscover"])
    );
    assert_says(
        &printed["hasty"],
        "port 2 is up, but its neighbour was not reached",
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn losing_our_own_cable_or_device_stops_the_sweep_and_names_it() {
    // The slow leaf holds the sweep up, so that it is certain to be under way.
    let during_sweep = |fault: &str| {
        format!(
            "rdmascope discover -H >/dev/null & until ls -l /proc/$!/fd | grep -q umad; do :; done; sleep 1; {fault}; wait $!; echo exit $?"
        )
    };
    let pulled = during_sweep(&format!(r#"echo 'Unlink "{OWN_LEAF}"[1]' >$CONSOLE"#));
    let relink = format!(r#"echo 'ReLink "{OWN_LEAF}"[1]' >$CONSOLE; sleep 0.5"#);
    let removed = during_sweep("echo 0000:00:10.0 >/sys/bus/pci/drivers/fakehca/unbind");
    let printed = boot(
        SMALL,
        "--slow 1",
        &[
            &format!("pulled: {pulled}"),
            &format!("removed: {relink}; {removed}"),
        ],
    );
    assert_says(
        &printed["pulled"],
        "the local port, mlx5_0 port 1, went down",
    );
    assert_says(&printed["removed"], "the local device mlx5_0 was removed");
    for text in printed.values() {
        assert!(
            text.ends_with("exit 3")
                && !text.contains("neighbour")
                && !text.contains("stopped answering"),
            "{text}"
        );
    }
}
