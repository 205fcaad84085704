//! Against ibsim, beside infiniband-diags and OpenSM.

use crate::support::pty::Pty;
use crate::support::{Folder, NONE, Ran, project};
use itertools::Itertools;
use serde_json::Value;

const LEAF: &str = "b8cef60300000810";

/// Shell functions that print a route's hops as "exit-port entry-port LID".
pub const HOP_FILTERS: &str = r"
our_hops() { sed -nE 's/^[a-z].*  ([0-9]+)  .*  ([0-9]+)  0x[0-9a-f]+ +([0-9]+)  .*/\1 \2 \3/p'; }
their_hops() { sed -nE 's/^\[([0-9]+)\] -> .*\}\[([0-9]+)\] lid ([0-9]+).*/\1 \2 \3/p'; }
";

/// Runs `script` on a fat tree, with the scratch folder at `$HERE`. `tree` is for `fattree`, and
/// `options` for `with-fabric`.
fn on_fabric(folder: &Folder, tree: &str, options: &str, script: &str) -> Ran {
    folder.write("script", script);
    folder.sh(&format!(
        "fattree {tree} >fabric.topo && with-fabric {options} fabric.topo bash -e $HERE/script"
    ))
}

/// The nodes' records in ibnetdiscover's text, sorted.
pub fn records(text: &str) -> Vec<&str> {
    let mut records: Vec<_> = text.split("\n\n").skip(1).map(str::trim).collect();
    records.sort_unstable();
    records
}

/// A port's entry in what `counters --json` printed.
#[track_caller]
pub fn counters_of<'a>(counters: &'a Value, subject: &str) -> &'a Value {
    let mut ports = counters["ports"].as_array().unwrap().iter();
    ports.find(|port| port["subject"] == subject).unwrap()
}

/// A figure from the report that `$WIRE` prints as it exits.
fn wire_count(report: &str, name: &str) -> u32 {
    let (_, rest) = report.split_once(&format!(" {name}=")).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn discover_prints_what_ibnetdiscover_prints_and_ibsim_loads_it() {
    let script = "
        $WIRE ibnetdiscover -o 8 >$HERE/theirs 2>$HERE/their-wire
        $SIM rdmascope discover >$HERE/sim
        $WIRE rdmascope discover >$HERE/wire";
    for tree in [
        "2048",
        "48 16 4xFDR10",
        "48 16 1xSDR",
        "48 16 4xEDR",
        "600 16",
    ] {
        let folder = Folder::new();
        let report = on_fabric(&folder, tree, "", script).exits(0).err;
        folder
            .sh("with-fabric wire bash -c '$SIM ibnetdiscover' >reloaded")
            .exits(0);
        let theirs = folder.read("theirs");
        assert!(records(&theirs).len() > 48, "{tree}: {theirs}");
        for name in ["sim", "wire", "reloaded"] {
            // Too long to print.
            let is_same = records(&folder.read(name)) == records(&theirs);
            assert!(is_same, "{tree}: {name}");
        }
        let their_mads = wire_count(&folder.read("their-wire"), "mads");
        assert_eq!(wire_count(&report, "sets"), 0);
        assert!(wire_count(&report, "peak") <= 32, "{report}");
        assert!(wire_count(&report, "mads") < their_mads, "{report}");
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn the_lists_match_and_every_listing_gives_the_same_links() {
    let script = "cd $HERE
        for form in -l -H -S -p; do
            $SIM ibnetdiscover $form >theirs
            $SIM rdmascope discover $form >ours
            test -s theirs
            diff <(sort theirs) <(sort ours)
        done
        $SIM ibnetdiscover >a
        $SIM ibnetdiscover -p >b
        $SIM iblinkinfo >c
        $SIM iblinkinfo --line >d
        $SIM ibnetdiscover -f -g >e
        for file in a b c d e; do
            $SIM rdmascope diff $file
            rdmascope -F $file discover -v 2>&1 | grep '256 links'
        done";
    on_fabric(&Folder::new(), "128", "--sm", script).exits(0);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_healthy_subnet_passes_and_no_subnet_manager_is_one_failure() {
    let folder = Folder::new();
    let script = "$SIM rdmascope check --hops all --json";
    let managed = on_fabric(&folder, "128", "--sm", script).exits(0);
    assert_eq!(managed.blamed("warn", ""), NONE);
    let unmanaged = on_fabric(&folder, "128", "", script).exits(100);
    assert_eq!(unmanaged.blamed("fail", ""), ["0x0c42a10300000010/1"]);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn silent_hosts_are_named() {
    let silence = r#"--do 'Error "H-0c42a10300000050" 100' --do 'Error "H-0c42a10300000400" 100'"#;
    let ran = on_fabric(
        &Folder::new(),
        "128",
        silence,
        "$WIRE rdmascope discover -H",
    )
    .exits(3)
    .says("leaf0000 (0xb8cef60300000810) port 5 ")
    .says("leaf0001 (0xb8cef60300000820) port 32 ");
    assert_eq!(ran.out.lines().count(), 126);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn loss_costs_no_host() {
    let script = "WIRE_LIMIT=4 $WIRE rdmascope discover -H";
    let ran = on_fabric(&Folder::new(), "128", "", script).exits(0);
    assert_eq!(ran.out.lines().count(), 128);
    assert!(wire_count(&ran.err, "dropped") > 0);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn counters_agree_with_ibqueryerrors_and_rising_ones_fail() {
    let folder = Folder::new();
    let script = format!(
        r#"plant() {{ echo "PerformanceSet \"S-{LEAF}\"[$1] $2" >$CONSOLE; sleep 0.2; }}
        plant 7 PortCounters.SymbolErrorCounter=17
        plant 7 PortCounters.LinkDownedCounter=255
        plant 8 PortCounters.PortXmitDiscards=5
        plant 9 PortCountersExtended.PortXmitData=$((1 << 40))
        $SIM ibqueryerrors --skip-sl --counters >$HERE/traffic || true
        $SIM ibqueryerrors --skip-sl >$HERE/errors || true
        $WIRE rdmascope counters --json >$HERE/ours
        (sleep 2; plant 7 PortCounters.SymbolErrorCounter=200) &
        $SIM rdmascope check --hops all --interval 4 --json"#
    );
    let check = on_fabric(&folder, "128", "--sm", &script).exits(100);
    assert_eq!(check.blamed("fail", ""), [format!("0x{LEAF}/7")]);
    assert_eq!(wire_count(&check.err, "sets"), 0);

    let theirs = folder.read("errors");
    assert!(theirs.contains("port 7: [SymbolErrorCounter == 17] [LinkDownedCounter == 255]"));
    assert!(theirs.contains("port 8: [PortXmitDiscards == 5]"));

    let ours: Value = serde_json::from_str(&folder.read("ours")).unwrap();
    let their_port_count = folder.read("traffic").matches("   GUID 0x").count();
    assert_eq!(ours["ports"].as_array().unwrap().len(), their_port_count);
    let ports = ours["ports"].as_array().unwrap().iter();
    assert!(ports.map(|port| port["subject"].as_str()).all_unique());
    let port = |number: u8| counters_of(&ours, &format!("0x{LEAF}/{number}"));
    assert_eq!(port(7)["counters"]["symbol_error"], 17);
    assert_eq!(port(7)["counters"]["link_downed"], 255);
    assert_eq!(port(7)["saturated"][0], "link_downed");
    assert_eq!(port(8)["counters"]["port_xmit_discards"], 5);
    // The queries themselves are traffic.
    let sent = port(9)["counters"]["port_xmit_data"].as_u64().unwrap();
    assert_eq!(sent >> 20, 1 << 20);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn trace_agrees_with_ibtracert() {
    let script = format!(
        "{HOP_FILTERS}
        for pair in '1 2' '1 300' '77 599' '600 3' '650 9' '20 700'; do
            $SIM ibtracert $pair | their_hops >$HERE/theirs
            $SIM rdmascope trace $pair | our_hops >$HERE/ours
            test -s $HERE/theirs
            diff $HERE/theirs $HERE/ours
            cat $HERE/ours >>$HERE/all
        done"
    );
    let folder = Folder::new();
    on_fabric(&folder, "600 16", "--sm", &script).exits(0);
    assert!(folder.read("all").lines().count() > 18);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn the_explorer_browses_to_a_switch_and_follows_a_cable() {
    let folder = Folder::new();
    let script = format!(
        "fattree 128 >fabric.topo; {} --sm fabric.topo bash -c '$SIM rdmascope 2>/dev/null'",
        project("tests/rig/with-fabric").display()
    );
    let mut pty = Pty::start(&folder.command(&script), (80, 24));
    pty.wait_for("6 switches, 128 adapters, 256 links")
        .press("3/leaf0002\r\r")
        .wait_for("Fabric › leaf0002")
        .wait_for("gpu0008 mlx5_0");
    pty.press("G\r")
        .wait_for("Fabric › leaf0002 › spine01")
        .press("p")
        .wait_for("TRAFFIC")
        .press("q");
    assert!(pty.child.wait().unwrap().success());
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_dead_leaf_and_a_lost_uplink_are_two_findings_under_opensm() {
    let script = r#"$SIM rdmascope discover >$HERE/good
        $SIM rdmascope check --hops all --fail-on warn --json >$HERE/before || true
        echo 'Unlink "S-b8cef60300002040"' >$CONSOLE
        echo 'Unlink "S-b8cef60300002080"[40]' >$CONSOLE
        sleep 2
        $SIM rdmascope check --hops all --json >$HERE/inferred || true
        $SIM rdmascope check --baseline $HERE/good --json >$HERE/told || true"#;
    let folder = Folder::new();
    on_fabric(&folder, "512", "--sm", script).exits(0);
    let subnet_problems = |file: &str| {
        let report: Value = serde_json::from_str(&folder.read(file)).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        let lines =
            findings.map(|each| format!("{} {}", each["status"], each["id"]).replace('"', ""));
        let is_problem = |line: &String| !line.starts_with("ok") && !line.starts_with("note");
        lines
            .filter(is_problem)
            .filter(|line| line.contains("fabric."))
            .sorted()
            .collect_vec()
    };
    assert_eq!(subnet_problems("before"), NONE);
    assert_eq!(
        subnet_problems("inferred"),
        ["warn fabric.switch-gone", "warn fabric.uplinks"]
    );
    assert_eq!(
        subnet_problems("told"),
        ["fail fabric.switch-gone", "fail fabric.uplinks"]
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_hung_spine_explains_the_counters_that_it_cuts_off() {
    let script = r#"echo "Error \"$(awk -F'"' '/^Switch.*spine00/ { print $2 }' $HERE/fabric.topo)\" 100" >$CONSOLE
        $SIM rdmascope check --hops all -t 20 --json || true"#;
    let ran = on_fabric(&Folder::new(), "128", "--sm", script);
    assert_eq!(ran.blamed("unknown", "fabric.").len(), 1);
    ran.says("The spine behind").says("nodes gave no counters");
}
