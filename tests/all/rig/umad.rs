//! Through Linux's own ib_umad, in QEMU, beside infiniband-diags.

use super::ibsim::{HOP_FILTERS, counters_of, records};
use super::kernel::{Printed, assert_ends_with, assert_says, run_steps};
use crate::support::Folder;
use serde_json::Value;

const OWN_LEAF: &str = "S-b8cef60300000210";
const TWO_ADAPTERS: &str = "--hca H-0c42a10300000010 --hca H-0c42a10300000090";
const OPENSM: &str = "$(dirname $(command -v with-kernel))/../../target/rig/usr/sbin/opensm";

/// Runs the steps in a guest that is cabled into a fat tree: 32 adapters, four leaves with 16 ports
/// each, and two spines.
fn boot(options: &str, steps: &[&str]) -> Printed {
    let folder = Folder::new();
    folder.sh("fattree 32 16 >fabric.topo").exits(0);
    run_steps(&folder, &format!("{options} fabric.topo"), steps)
}

/// The value that the text starts with. Warnings may follow it.
fn json(text: &str) -> Value {
    let first = serde_json::Deserializer::from_str(text).into_iter().next();
    first.unwrap().unwrap_or_else(|_| panic!("{text}"))
}

fn port_count(counters: &str) -> usize {
    json(counters)["ports"].as_array().unwrap().len()
}

/// A command that has ibsim `Unlink` or `ReLink` the first adapter's cable.
fn own_cable(action: &str) -> String {
    format!(r#"echo '{action} "{OWN_LEAF}"[1]' >$CONSOLE"#)
}

fn wait_for_own_port(state: &str) -> String {
    format!("until grep -q {state} /sys/class/infiniband/mlx5_0/ports/1/state; do sleep 0.1; done")
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn discover_counters_and_trace_agree_with_the_diags() {
    let planted =
        format!(r#"--do 'PerformanceSet "{OWN_LEAF}"[3] PortCounters.SymbolErrorCounter=17'"#);
    let printed = boot(
        &format!("--sm {planted}"),
        &[
            "discover: rdmascope discover",
            "ibnetdiscover: ibnetdiscover",
            "counters: rdmascope counters --json",
            "their ports: ibqueryerrors --skip-sl --counters | grep -c '   GUID 0x'",
            "their errors: ibqueryerrors --skip-sl",
            &format!("filters: {HOP_FILTERS}"),
            "trace: rdmascope trace 2 30 | our_hops",
            "ibtracert: ibtracert 2 30 | their_hops",
            "check: rdmascope check --hops all; echo exit $?",
        ],
    );
    let ours = records(&printed["discover"]);
    assert_eq!(ours.len(), 38);
    assert_eq!(ours, records(&printed["ibnetdiscover"]));

    let counters = json(&printed["counters"]);
    assert_eq!(counters["gaps"], serde_json::json!([]));
    assert_eq!(
        port_count(&printed["counters"]).to_string(),
        printed["their ports"]
    );
    let planted = counters_of(&counters, "0xb8cef60300000210/3");
    assert_eq!(planted["counters"]["symbol_error"], 17);
    assert_says(
        &printed["their errors"],
        "port 3: [SymbolErrorCounter == 17]",
    );

    assert_eq!(printed["trace"].lines().count(), 4);
    assert_eq!(printed["trace"], printed["ibtracert"]);
    assert_ends_with(&printed["check"], "exit 0");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn counters_go_by_the_default_p_key_wherever_it_is() {
    let steps = ["counters: rdmascope counters --json"];
    let moved = boot("--sm --pkeys 0x8001,0xffff", &steps);
    assert_eq!(port_count(&moved["counters"]), 32 + 6 * 17);
    let missing = boot("--sm --pkeys 0x8001", &steps);
    assert_says(
        &missing["counters"],
        "mlx5_0 is not in the default partition",
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_first_adapter_in_init_costs_no_counters_and_a_dead_or_hung_manager_fails() {
    let replug = [
        own_cable("Unlink"),
        wait_for_own_port("DOWN"),
        own_cable("ReLink"),
        wait_for_own_port("INIT"),
    ];
    let printed = boot(
        &format!("{TWO_ADAPTERS} --add {OPENSM}"),
        &[
            "start: opensm -s 0 -d2 -f /tmp/log >/dev/null &
                until grep -qs 'SUBNET UP' /tmp/log; do sleep 0.1; done",
            "alive: rdmascope check; echo exit $?",
            "hung: kill -STOP $!; rdmascope check; echo exit $?",
            "dead: kill -KILL $!; wait; sleep 0.3; rdmascope check; echo exit $?",
            &format!("init: {}; rdmascope counters --json", replug.join("; ")),
            "trace: rdmascope trace -C mlx5_0 2 30",
            "alone: rdmascope counters -C mlx5_0",
        ],
    );
    assert_ends_with(&printed["alive"], "exit 0");
    let no_master = "FAIL\tNo master subnet manager: the one on gpu0000 mlx5_0";
    assert_says(&printed["hung"], &format!("{no_master} does not answer"));
    assert_ends_with(&printed["hung"], "exit 100");
    assert_says(&printed["dead"], &format!("{no_master} has stopped"));
    assert_ends_with(&printed["dead"], "exit 100");
    assert_eq!(port_count(&printed["init"]), 31 + 6 * 17);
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
    let printed = boot("--slow 1,2", &steps);
    let ours = records(&printed["discover"]);
    assert_eq!(ours.len(), 38);
    assert_eq!(ours, records(&printed["ibnetdiscover"]));
    assert_says(
        &printed["hasty"],
        "port 2 is up, but its neighbour was not reached",
    );
}

/// A command that starts a sweep, causes the fault, and prints how the sweep ended.
fn during_a_sweep(fault: &str) -> String {
    format!(
        "rdmascope discover -H >/dev/null &
        until ls -l /proc/$!/fd | grep -q umad; do :; done
        sleep 1; {fault}; wait $!; echo exit $?"
    )
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn losing_our_own_cable_or_device_stops_the_sweep_and_names_it() {
    let pulled = during_a_sweep(&own_cable("Unlink"));
    let removed = during_a_sweep("echo 0000:00:10.0 >/sys/bus/pci/drivers/fakehca/unbind");
    // The slow leaf holds the sweep up, so that it is certain to be under way.
    let printed = boot(
        "--slow 1",
        &[
            &format!("pulled: {pulled}"),
            &format!("removed: {}; sleep 0.5; {removed}", own_cable("ReLink")),
        ],
    );
    assert_says(
        &printed["pulled"],
        "the local port, mlx5_0 port 1, went down",
    );
    assert_says(&printed["removed"], "the local device mlx5_0 was removed");
    for text in printed.values() {
        assert_ends_with(text, "exit 3");
        assert!(!text.contains("neighbour"), "{text}");
        assert!(!text.contains("stopped answering"), "{text}");
    }
}
