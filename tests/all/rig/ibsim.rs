//! Against ibsim, beside infiniband-diags and OpenSM.

use crate::support::pty::Pty;
use crate::support::{Folder, NONE, Ran, project};
use std::collections::BTreeMap;

const LEAF: &str = "S-b8cef60300000810";

/// Runs `script` on a fat tree, with the scratch folder at `$HERE`.
fn on_fabric(folder: &Folder, hosts: &str, options: &str, script: &str) -> Ran {
    folder.write("script", script);
    folder.sh(&format!(
        "fattree {hosts} >fabric.topo && with-fabric {options} fabric.topo bash -e $HERE/script"
    ))
}

fn records(text: &str) -> Vec<&str> {
    let mut records: Vec<_> = text.split("\n\n").skip(1).map(str::trim).collect();
    records.sort_unstable();
    records
}

fn wire_count(report: &str, name: &str) -> u32 {
    report
        .split_once(&format!(" {name}="))
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn discover_prints_what_ibnetdiscover_prints_and_ibsim_loads_it() {
    for tree in [
        "2048",
        "48 16 4xFDR10",
        "48 16 1xSDR",
        "48 16 4xEDR",
        "600 16",
    ] {
        let folder = Folder::new();
        let script = "$WIRE ibnetdiscover -o 8 >$HERE/theirs 2>$HERE/their-wire; $SIM rdmascope discover >$HERE/sim; $WIRE rdmascope discover >$HERE/wire";
        let report = on_fabric(&folder, tree, "", script).exits(0).err;
        folder
            .sh("with-fabric wire bash -c '$SIM ibnetdiscover' >reloaded")
            .exits(0);
        for name in ["sim", "wire", "reloaded"] {
            assert!(
                records(&folder.read(name)) == records(&folder.read("theirs")),
                "{tree}: {name}"
            );
        }
        assert!(
            wire_count(&report, "sets") == 0 && wire_count(&report, "peak") <= 32,
            "{report}"
        );
        assert!(
            wire_count(&report, "mads") < wire_count(&folder.read("their-wire"), "mads"),
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn the_lists_match_and_every_listing_gives_the_same_links() {
    let folder = Folder::new();
    let script = r#"cd $HERE
        for form in -l -H -S -p; do diff <($SIM ibnetdiscover $form | sort) <($SIM rdmascope discover $form | sort); done
        $SIM ibnetdiscover >a; $SIM ibnetdiscover -p >b; $SIM iblinkinfo >c; $SIM iblinkinfo --line >d; $SIM ibnetdiscover -f -g >e
        for file in a b c d e; do $SIM rdmascope diff $file; rdmascope -F $file discover -v 2>&1 | grep '256 links'; done"#;
    on_fabric(&folder, "128", "--sm", script).exits(0);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_healthy_subnet_passes_and_no_subnet_manager_is_one_failure() {
    let (folder, script) = (Folder::new(), "$SIM rdmascope check --hops all --json");
    assert_eq!(
        on_fabric(&folder, "128", "--sm", script)
            .exits(0)
            .blamed("warn", ""),
        NONE
    );
    assert_eq!(
        on_fabric(&folder, "128", "", script)
            .exits(100)
            .blamed("fail", ""),
        ["0x0c42a10300000010/1"]
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn silent_hosts_are_named_and_loss_costs_nothing() {
    let folder = Folder::new();
    let silence = r#"--do 'Error "H-0c42a10300000050" 100' --do 'Error "H-0c42a10300000400" 100'"#;
    let ran = on_fabric(&folder, "128", silence, "$WIRE rdmascope discover -H").exits(3);
    assert_eq!(
        ran.says("leaf0000 (0xb8cef60300000810) port 5 ")
            .says("leaf0001 (0xb8cef60300000820) port 32 ")
            .out
            .lines()
            .count(),
        126
    );
    let ran = on_fabric(
        &folder,
        "128",
        "",
        "WIRE_LIMIT=4 $WIRE rdmascope discover -H",
    )
    .exits(0);
    assert!(ran.out.lines().count() == 128 && wire_count(&ran.err, "dropped") > 0);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn counters_agree_with_ibqueryerrors_and_rising_ones_fail() {
    let folder = Folder::new();
    let set = |port: u8, field: &str, value: u64| {
        format!("echo 'PerformanceSet \"{LEAF}\"[{port}] {field}={value}' >$CONSOLE; sleep 0.2\n")
    };
    let script = [
        &set(7, "PortCounters.SymbolErrorCounter", 17),
        &set(7, "PortCounters.LinkDownedCounter", 255),
        &set(8, "PortCounters.PortXmitDiscards", 5),
        &set(9, "PortCountersExtended.PortXmitData", 1 << 40),
        "$SIM ibqueryerrors --skip-sl --counters >$HERE/traffic || true; $SIM ibqueryerrors --skip-sl >$HERE/errors || true\n",
        "$WIRE rdmascope counters --json >$HERE/ours\n",
        &format!(
            "(sleep 2; {}) &\n",
            set(7, "PortCounters.SymbolErrorCounter", 20)
        ),
        "$SIM rdmascope check --hops all --interval 4 --json",
    ];
    let check = on_fabric(&folder, "128", "--sm", &script.concat()).exits(100);
    assert_eq!(
        (check.blamed("fail", ""), wire_count(&check.err, "sets")),
        (vec!["0xb8cef60300000810/7".to_owned()], 0)
    );
    let ours: serde_json::Value = serde_json::from_str(&folder.read("ours")).unwrap();
    let ours: BTreeMap<_, _> = ours["ports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|port| (port["subject"].as_str().unwrap(), port))
        .collect();
    assert_eq!(
        ours.len(),
        folder.read("traffic").matches("   GUID 0x").count()
    );
    let port = |number: u8| ours[&*format!("0xb8cef60300000810/{number}")];
    assert!(
        folder
            .read("errors")
            .contains("port 7: [SymbolErrorCounter == 17] [LinkDownedCounter == 255]")
            && folder
                .read("errors")
                .contains("port 8: [PortXmitDiscards == 5]")
    );
    assert_eq!(
        [
            &port(7)["counters"]["symbol_error"],
            &port(7)["counters"]["link_downed"],
            &port(8)["counters"]["port_xmit_discards"]
        ],
        [17, 255, 5]
    );
    // The queries themselves are traffic.
    assert!(
        port(7)["saturated"][0] == "link_downed"
            && port(9)["counters"]["port_xmit_data"].as_u64().unwrap() >> 20 == 1 << 20
    );
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn trace_agrees_with_ibtracert() {
    let script = r#"for pair in '1 2' '1 300' '77 599' '600 3' '650 9' '20 700'; do
        diff <($SIM ibtracert $pair | sed -nE 's/^\[([0-9]+)\] -> .*\}\[([0-9]+)\] lid ([0-9]+).*/\1 \2 \3/p') \
             <($SIM rdmascope trace $pair | sed -nE 's/^[a-z].*  ([0-9]+)  .*  ([0-9]+)  0x[0-9a-f]+ +([0-9]+)  .*/\1 \2 \3/p' | tee /dev/stderr)
    done"#;
    assert!(
        on_fabric(&Folder::new(), "600 16", "--sm", script)
            .exits(0)
            .err
            .lines()
            .filter(|line| line.starts_with(char::is_numeric))
            .count()
            > 18
    );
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
