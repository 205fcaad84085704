//! Made-up servers, beside `rdma_topo`'s recorded answers and lspci.

use crate::support::{Folder, NONE, project};
use rdmascope::backend::files;
use serde_json::{Value, json};

const NVIDIA_LAYOUTS: [&str; 4] = ["grace-dma", "inline", "inline-virt", "vera-numa"];
const LSPCI: &str = "lspci -A linux-sysfs -O sysfs.path=node/sys/bus/pci";
/// The exit status of a check that fails, in both programs.
const FAILED: i32 = 100;
/// RR, CR and EC.
const REDIRECT_BITS: u16 = 0x2c;

fn every_layout() -> impl Iterator<Item = &'static str> {
    NVIDIA_LAYOUTS.into_iter().chain(["hgx"])
}

struct Server {
    folder: Folder,
    /// A line for each thing that the seed damaged.
    damage: String,
}

impl Server {
    /// Without a seed, nothing is damaged.
    fn new(layout: &str, seed: Option<u64>) -> Self {
        let folder = Folder::new();
        let seed = seed.map_or(String::new(), |seed| seed.to_string());
        let made = folder.sh(&format!("mknode {layout} node {seed}"));
        Self {
            damage: made.exits(0).out,
            folder,
        }
    }

    /// The ports in which the seed turned a redirect on.
    fn redirecting_ports(&self) -> Vec<&str> {
        let mut ports = Vec::new();
        for line in self.damage.lines() {
            let [_, port, control, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            let control = u16::from_str_radix(control.trim_start_matches("0x"), 16).unwrap();
            if control & REDIRECT_BITS != 0 {
                ports.push(port);
            }
        }
        ports
    }
}

fn recorded(layout: &str, name: &str) -> String {
    std::fs::read_to_string(project(&format!("tests/rig/rdma_topo/{layout}/{name}"))).unwrap()
}

/// `rdma_topo`'s lists have no fixed order.
fn parse_unordered(text: &str) -> Value {
    let mut value = serde_json::from_str(text).unwrap();
    sort_deeply(&mut value);
    value
}

fn sort_deeply(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items.iter_mut() {
                sort_deeply(item);
            }
            items.sort_by_key(Value::to_string);
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                sort_deeply(field);
            }
            fields.sort_keys();
        }
        _ => {}
    }
}

fn our_verdict(folder: &Folder, flag: &str) -> Value {
    let check = folder.on_node(&format!("check --json {flag}"));
    let setpci = folder.on_node(&format!("setpci-acs -n {flag}")).exits(0);
    let drop_in = folder
        .on_node(&format!("write-grub-acs -n {flag}"))
        .exits(0);
    json!({
        "fails": check.code == FAILED,
        "acs": check.blamed("fail", "acs."),
        "iommu_fails": !check.blamed("fail", "iommu.").is_empty(),
        "ats_fails": !check.blamed("fail", "ats.").is_empty(),
        "setpci": setpci.out.lines().collect::<Vec<_>>(),
        "grub": drop_in.out.lines().nth(1),
    })
}

fn recorded_verdict(case: &Value) -> Value {
    json!({
        "fails": case["exit"] == FAILED,
        "acs": case["acs"],
        "iommu_fails": case["iommu_fails"],
        "ats_fails": case["ats_fails"],
        "setpci": case["setpci"],
        // We write no option that has no entry.
        "grub": case["grub"].as_str().filter(|line| line.contains('@')),
    })
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn verdicts_and_fixes_are_those_of_rdma_topo() {
    for layout in NVIDIA_LAYOUTS {
        let cases: Vec<Value> = serde_json::from_str(&recorded(layout, "verdicts.json")).unwrap();
        assert!(!cases.is_empty());
        for case in &cases {
            let folder = Server::new(layout, case["seed"].as_u64()).folder;
            let flag = case["flags"][0].as_str().unwrap_or_default();
            let name = format!("{layout} {} {flag}", case["seed"]);
            assert_eq!(our_verdict(&folder, flag), recorded_verdict(case), "{name}");

            folder
                .on_node(&format!("setpci-acs --yes --force {flag}"))
                .exits(0);
            let after_fix = folder.on_node(&format!("check --json {flag}"));
            assert_eq!(after_fix.blamed("fail", "acs."), NONE, "{name}");
        }
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn topo_and_dumps_are_in_rdma_topos_formats() {
    for layout in NVIDIA_LAYOUTS {
        let folder = Server::new(layout, None).folder;
        folder.write("theirs.json", recorded(layout, "dump.json"));
        folder
            .on_node("dump --format rdma-topo -o ours.json")
            .exits(0);
        for source in ["--root node", "-F theirs.json", "-F ours.json"] {
            let text = folder.sh(&format!("rdmascope {source} topo")).exits(0);
            assert_eq!(text.out, recorded(layout, "topo.txt"), "{layout} {source}");
            let json = folder.sh(&format!("rdmascope {source} topo -j")).exits(0);
            assert_eq!(
                parse_unordered(&json.out),
                parse_unordered(&recorded(layout, "topo.json")),
                "{layout} {source}"
            );
        }
        let ours = files::open(&folder.path("ours.json")).unwrap();
        let theirs = files::open(&folder.path("theirs.json")).unwrap();
        assert!(ours == theirs, "{layout}");
    }
}

fn is_above_gpu_or_nic(pci: &Value, port: &str) -> bool {
    let functions = pci["functions"].as_array().unwrap();
    functions.iter().any(|function| {
        function["parent"] == port && (function["role"] == "gpu" || function["role"] == "connectx")
    })
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn on_hgx_exactly_the_gpu_and_nic_ports_that_redirect_fail() {
    let mut failures = 0;
    for seed in [None].into_iter().chain((1..=12).map(Some)) {
        let server = Server::new("hgx", seed);
        let pci = server.folder.on_node("pci --json").exits(0).json();
        let mut expected = server.redirecting_ports();
        expected.retain(|port| is_above_gpu_or_nic(&pci, port));
        expected.sort_unstable();
        let check = server.folder.on_node("check --json");
        assert_eq!(check.blamed("fail", ""), expected, "{seed:?}");
        failures += expected.len();
    }
    assert!(failures > 0, "no seed damaged a port that matters");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn sub_functions_take_their_parents_ids() {
    let folder = Server::new("hgx", None).folder;
    let host = folder.on_node("host --json").exits(0).json();
    assert_eq!(host["cpu"]["family"], 6);
    assert_eq!(host["cpu"]["model"], 143);
    for device in &host["rdma_devices"].as_array().unwrap()[9..=10] {
        assert_eq!(device["kind"], "sf");
        assert_eq!(device["pci"], "0000:14:00.0");
        assert_eq!(device["vendor_id"], "0x15b3");
        assert_eq!(device["device_id"], "0x1021");
    }
}

/// The subjects of the ACS findings that fail, that warn, and that are unknown.
fn acs_findings(folder: &Folder, source: &str) -> [Vec<String>; 3] {
    let ran = folder.sh(&format!("rdmascope {source} check --json"));
    ["fail", "warn", "unknown"].map(|status| ran.blamed(status, "acs."))
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn every_form_of_a_server_gives_the_same_acs_findings() {
    let copying_commands = [
        "rdmascope --root node dump",
        "tar -cJ node",
        "tar -cj -C node sys proc",
        &format!("{LSPCI} -vvv"),
        &format!("{LSPCI} -nnDvv"),
        &format!("{LSPCI} -xxxx"),
        &format!("{LSPCI} -nvvvxxxx"),
    ];
    let mut findings = 0;
    for layout in every_layout() {
        for seed in [None, Some(3), Some(5)] {
            let folder = Server::new(layout, seed).folder;
            let expected = acs_findings(&folder, "--root node");
            for command in copying_commands {
                folder.sh(&format!("{command} >copy")).exits(0);
                let found = acs_findings(&folder, "-F copy");
                assert_eq!(found, expected, "{layout} {seed:?} {command}");
            }
            findings += expected.concat().len();
        }
    }
    assert!(findings > 0, "no seed damaged a port that matters");
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn no_cut_of_any_layouts_listing_invents_a_fault() {
    for layout in every_layout() {
        let folder = Server::new(layout, None).folder;
        for depth in ["-vvv", "-nnDvvvxxx"] {
            let text = folder.sh(&format!("{LSPCI} {depth}")).exits(0).out;
            crate::cuts::assert_lspci_cuts_prove_nothing(&text, 20);
        }
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_healthy_server_of_any_layout_draws_no_warning() {
    for layout in every_layout() {
        let check = Server::new(layout, None).folder.on_node("check --json");
        assert_eq!(check.blamed("warn", ""), NONE, "{layout}");
    }
}
