//! The real binary: exit codes, JSON, files and hostile text.

mod json;
mod serve;

use crate::support::{Folder, Ran, fixture};
use rdmascope::sim::demo;

#[test]
fn a_dump_shows_just_what_the_live_source_showed() {
    let folder = Folder::new();
    folder.sh("rdmascope --demo dump -o demo.json.gz").exits(0);
    // Counters move on between two readings.
    let check = "check --hops all | grep -v errors | grep -v symbol_error; exit ${PIPESTATUS[0]}";
    for (command, status, text) in [
        ("pci", 0, "PEX890xx switch"),
        ("host", 0, "6.12.30"),
        ("cc", 0, "rp_time_reset"),
        ("topo", 0, "RDMA NIC=0000:19:00.0, GPU=0000:18:00.0"),
        ("paths --hops all", 0, "leaf-01 port 17"),
        ("links", 3, "gpu-001 mlx5_0"),
        ("discover -p", 3, "( 'gpu-017 mlx5_0' - 'leaf-01' )"),
        (check, 100, "FAIL\tACS on"),
    ] {
        let live = folder.sh(&format!("rdmascope --demo {command}"));
        let saved = folder.sh(&format!("rdmascope -F demo.json.gz {command}"));
        assert!(live.out.contains(text), "{command}: {live:?}");
        assert_eq!(live.exits(status).out, saved.exits(status).out, "{command}");
    }
    folder
        .sh("rdmascope -F demo.json.gz trace 1 500")
        .exits(3)
        .says("shortest path");
    folder
        .sh("rdmascope --demo trace 1 500")
        .exits(0)
        .says("forwarding tables. With");
}

#[test]
fn check_sweeps_one_hop_and_says_so() {
    let folder = Folder::new();
    folder
        .sh("rdmascope --demo check")
        .exits(100)
        .says("FAIL\tACS on")
        .says("--hops all")
        .says("\nOK\t");
    let nodes = folder
        .sh("rdmascope --demo discover --hops 1 -l")
        .exits(0)
        .out;
    assert_eq!(nodes.matches("Switch").count(), 8);
    assert_eq!(nodes.matches("Ca\t").count(), 8);
}

#[test]
fn each_missing_part_says_why_and_the_rest_works() {
    let cases = [
        (
            "rm -r sys/class/infiniband_mad",
            "discover",
            3,
            "modprobe ib_umad",
        ),
        ("true", "discover", 3, "no umad device"),
        (
            "rm -r sys/class/infiniband",
            "discover",
            0,
            "no RDMA device",
        ),
        (
            "for f in sys/class/infiniband/*/ports/1/link_layer; do echo Ethernet >$f; done",
            "discover",
            0,
            "RoCE",
        ),
        (
            "rm -r sys/kernel/debug; : >proc/mounts",
            "cc",
            3,
            "mount -t debugfs",
        ),
        (
            "rm -r sys/kernel/debug/mlx5/*/cc_params",
            "cc",
            0,
            "not supported",
        ),
    ];
    for (damage, command, code, says) in cases {
        let folder = Folder::with_node(&demo::healthy().server.files);
        folder.sh(&format!("cd node; {damage}")).exits(0);
        folder.on_node(command).exits(code).says(says);
        folder.on_node("pci").exits(0).says("H100");
        folder.on_node("dump -o node.json").exits(0);
    }
}

#[test]
fn it_runs_on_this_machine() {
    let folder = Folder::new();
    // No MADs: this machine may be on a real subnet.
    let run = |command: &str| folder.sh(&format!("rdmascope --hops 0 {command}"));
    // What can be read, and what is found, depend on the machine.
    for command in ["", "check", "pci", "host", "paths", "cc"] {
        let ran = run(command);
        let found_a_failure = ran.code == 100 && matches!(command, "" | "check");
        assert!(
            matches!(ran.code, 0 | 3) || found_a_failure,
            "{command}: {ran:?}"
        );
    }
    run("dump -o here.json").exits(0);
    assert!(folder.read("here.json").contains("\"written_by\""));
    run("man").exits(0).says(".SS cc set\n");
    run("completions bash").exits(0).says("write-grub-acs");
    let listed = run("pci --json").json()["functions"]
        .as_array()
        .unwrap()
        .len();
    let in_sysfs = std::fs::read_dir("/sys/bus/pci/devices").map_or(0, Iterator::count);
    assert_eq!(listed, in_sysfs);
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_the_exit_status() {
    let ran = Folder::new()
        .sh("rdmascope --demo check --hops all --json | true; exit ${PIPESTATUS[0]}")
        .exits(100);
    assert_eq!(ran.err, "");
}

pub const HOSTILE: &[u8] =
    b"a\x1b[2J\x07\"\\\" $(touch x); \xe7\xaf\x80\xe7\x82\xb9 \xe2\x80\xae\xc2\x9b\xff";

pub fn hostile_topology() -> Vec<u8> {
    fixture("subnet.ibnetdiscover")
        .split("leaf0001")
        .map(str::as_bytes)
        .collect::<Vec<_>>()
        .join(HOSTILE)
}

/// Nothing that it printed could steer a terminal.
#[track_caller]
fn assert_only_text(ran: &Ran) {
    let steers = |c: char| (c.is_control() && !"\n\t".contains(c)) || c == '\u{202e}';
    assert!(
        !ran.out.contains(steers) && !ran.err.contains(steers),
        "{ran:?}"
    );
}

#[test]
fn a_nodes_description_stays_text() {
    let folder = Folder::new();
    folder.write("subnet.txt", hostile_topology());
    let run = |command: &str| {
        folder
            .sh(&format!("rdmascope -F subnet.txt {command}"))
            .exits(0)
    };
    for command in [
        "discover",
        "discover -p",
        "discover --dot",
        "links",
        "links --json",
        "trace 1 4",
        "dump",
    ] {
        assert_only_text(&run(command).says("touch x"));
    }
    let dot = run("discover --dot").says("shape=").out;
    for node in dot.lines().filter(|line| line.contains("shape=")) {
        assert_eq!(node.matches('"').count(), 2, "{node}");
    }
    assert!(!folder.path("x").exists());
}

#[test]
fn a_devices_name_stays_text_even_in_a_command_to_paste() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    let rename = r#"cd node/sys/class/infiniband; mv mlx5_3 $'a\e[2J $(touch x);"'"#;
    folder.sh(rename).exits(0);
    let check = folder.on_node("check --json").exits(100);
    assert_only_text(&check);
    let json = check.json();
    let mut findings = json["findings"].as_array().unwrap().iter();
    let finding = findings.find(|each| each["id"] == "cc.differs").unwrap();
    let fix = finding["commands"][0].as_str().unwrap();
    folder.sh(&format!("{fix} --root node --yes")).exits(0);
    assert_only_text(&folder.on_node("host").exits(0).says("touch x"));
    assert!(!folder.path("x").exists());
}

#[test]
fn a_name_map_replaces_descriptions() {
    let folder = Folder::new();
    folder.write(
        "names",
        "\u{feff}# site names\r\n0xb8cef60300002010 \"rack-1 top\"\r\n",
    );
    folder
        .sh("rdmascope --demo links 'rack-1' --node-name-map names")
        .exits(3)
        .says("rack-1 top");
    folder.write("names", "leaf 0x1\n");
    folder
        .sh("rdmascope --demo links --node-name-map names")
        .exits(2)
        .says("line 1");
}
