//! The real binary: exit codes, JSON, files and hostile text.

use crate::support::{Folder, Ran, fixture};
use rdmascope::sim::demo;

#[test]
fn every_command_prints_one_versioned_object() {
    let folder = Folder::new();
    let commands = [
        ("check", 100, "findings"),
        ("paths", 0, "gpus"),
        ("paths --matrix", 0, "matrix"),
        ("pci", 0, "functions"),
        ("host", 0, "rdma_devices"),
        ("discover", 3, "nodes"),
        ("links leaf-04", 3, "ports"),
        ("counters --interval 0.05", 3, "ports"),
        ("trace 1 'gpu-064 mlx5_7'", 0, "hops"),
        ("cc", 0, "devices"),
        ("cc set rp_gd=10 --all --yes", 0, "changes"),
        ("setpci-acs -n", 0, "changes"),
        ("write-grub-acs -n", 0, "entries"),
    ];
    for (command, code, key) in commands {
        let json = folder
            .sh(&format!("rdmascope {command} --demo --json"))
            .exits(code)
            .json();
        assert!(
            json["version"] == 1 && json[key].to_string().len() > 20,
            "{command}: {json}"
        );
        assert!(
            !folder
                .sh(&format!("rdmascope --demo --ascii {command}"))
                .exits(code)
                .out
                .contains(|c: char| !c.is_ascii()),
            "{command}"
        );
    }
}

#[test]
fn a_dump_shows_just_what_the_live_source_showed() {
    let folder = Folder::new();
    folder.sh("rdmascope --demo dump -o demo.json.gz").exits(0);
    for command in [
        "pci",
        "host",
        "cc",
        "topo",
        "paths --hops all",
        "links",
        "discover -p",
        "check --hops all | grep -v errors | grep -v symbol_error",
    ] {
        let [live, saved] = ["--demo", "-F demo.json.gz"]
            .map(|source| folder.sh(&format!("rdmascope {source} {command}")));
        assert_eq!((live.code, live.out), (saved.code, saved.out), "{command}");
    }
    folder
        .sh("rdmascope -F demo.json.gz trace 1 500")
        .says("shortest path");
    folder
        .sh("rdmascope --demo trace 1 500")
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
    assert_eq!(
        (
            nodes.matches("Switch").count(),
            nodes.matches("Ca\t").count()
        ),
        (8, 8)
    );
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
    for command in [
        "",
        "check",
        "pci",
        "host",
        "paths",
        "cc",
        "dump -o here.json",
        "man",
        "completions bash",
    ] {
        // No MADs: this machine may be on a real subnet.
        let ran = folder.sh(&format!("rdmascope --hops 0 {command}"));
        assert!([0, 3, 100].contains(&ran.code), "{command}: {ran:?}");
    }
    assert_eq!(
        folder.sh("rdmascope pci --json").json()["functions"]
            .as_array()
            .unwrap()
            .len(),
        std::fs::read_dir("/sys/bus/pci/devices").map_or(0, Iterator::count)
    );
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

#[test]
fn text_from_a_device_stays_text() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    folder.write("subnet.txt", hostile_topology());
    folder.sh("mv node/sys/class/infiniband/mlx5_3 node/sys/class/infiniband/$'a\\e[2J $(touch x);\"'").exits(0);
    let is_safe = |ran: &Ran| {
        !(ran.out.clone() + &ran.err)
            .contains(|c: char| (c.is_control() && !"\n\t".contains(c)) || c == '\u{202e}')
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
        assert!(
            is_safe(
                &folder
                    .sh(&format!("rdmascope -F subnet.txt {command}"))
                    .exits(0)
                    .says("touch x")
            ),
            "{command}"
        );
    }
    let dot = folder.sh("rdmascope -F subnet.txt discover --dot").out;
    assert!(
        dot.lines()
            .filter(|line| line.contains("shape="))
            .all(|line| line.matches('"').count() == 2),
        "{dot}"
    );
    let check = folder.on_node("check --json");
    let findings = check.json()["findings"].clone();
    let fix = findings
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["id"] == "cc.differs")
        .unwrap()["commands"][0]
        .clone();
    folder
        .sh(&format!("{} --root node --yes", fix.as_str().unwrap()))
        .exits(0);
    assert!(is_safe(&check) && is_safe(&folder.on_node("host")) && !folder.path("x").exists());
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
        .says("rack-1 top");
    folder.write("names", "leaf 0x1\n");
    folder
        .sh("rdmascope --demo links --node-name-map names")
        .exits(2)
        .says("line 1");
}

#[test]
fn serve_greets_with_the_host_and_refuses_changes_and_other_versions() {
    let folder = Folder::new();
    let ran = folder
        .sh(r#"printf '%s\n' '{"protocol":1}' '{"id":7,"ask":{"set":"rp_gd=1"}}' | rdmascope --demo serve"#)
        .exits(0);
    let hello: serde_json::Value = serde_json::from_str(ran.out.lines().next().unwrap()).unwrap();
    assert_eq!(
        [
            &hello["attributes"]["cpu_family"],
            &hello["attributes"]["cpu_model"]
        ],
        [6, 143]
    );
    ran.says("\"id\":7")
        .says("read-only")
        .says("0x0c42a10300000810");
    folder
        .sh(r#"echo '{"protocol":2}' | rdmascope --demo serve"#)
        .exits(2)
        .says("version mismatch");
    // Stands in for ssh: runs the last argument.
    folder.write("ssh", "eval \"${@: -1}\"");
    let remote = |command: &str, arguments: &str| {
        folder.sh(&format!("rdmascope --ssh gpu-017 --ssh-command 'bash ssh' --remote-command '{command}' {arguments}"))
    };
    assert_eq!(
        remote("echo welcome; rdmascope --demo", "paths")
            .exits(0)
            .out,
        folder.sh("rdmascope --demo paths").out
    );
    remote("rdmascope --demo", "trace 1 500").says("forwarding tables. With");
    remote("rdmascope --demo", "cc set rp_gd=10 --all --yes")
        .exits(2)
        .says("read-only");
    remote(r#"echo {\"protocol\":9} #"#, "host")
        .exits(2)
        .says("speaks version 9");
    remote("no-such-program", "host")
        .exits(2)
        .says("--remote-command");
}

#[test]
fn serve_keeps_its_own_options_and_checks_the_clients() {
    let folder = Folder::new();
    folder.write("ssh", "eval \"${@: -1}\"");
    let remote = |arguments: &str| {
        folder.sh(&format!(
            "rdmascope --ssh gpu-017 --ssh-command 'bash ssh' --remote-command 'rdmascope --demo -C mlx5_1' {arguments}"
        ))
    };
    let local = folder
        .sh("rdmascope --demo -C mlx5_1 discover -H --hops 1")
        .exits(0)
        .out;
    assert_eq!(
        (
            remote("discover -H --hops 1").exits(0).out,
            local.lines().count()
        ),
        (local.clone(), 1)
    );
    remote("-C mlx5_2 discover")
        .exits(2)
        .says("serve runs with -C mlx5_1");
    let greeting = r#"{"protocol":1,"sweep":{"settings":{"ceiling":9000,"timeout":{"secs":1,"nanos":0},"retries":3}}}"#;
    folder
        .sh(&format!("echo '{greeting}' | rdmascope --demo serve"))
        .exits(2)
        .says("1 to 128");
    folder
        .sh("head -c 3M /dev/zero | rdmascope --demo serve")
        .exits(2)
        .says("over the limit");
    let many = r#"(echo '{"protocol":1}'; yes '{"id":1,"ask":{"fetch":"host"}}' | head -100) | rdmascope --demo serve"#;
    assert_eq!(
        folder.sh(many).exits(0).out.matches("\"snapshot\"").count(),
        100
    );
}
