//! Made-up servers, beside `rdma_topo`'s recorded answers and lspci.

use crate::support::{Folder, NONE, project};
use serde_json::Value;

const NVIDIA_LAYOUTS: [&str; 4] = ["grace-dma", "inline", "inline-virt", "vera-numa"];
const LSPCI: &str = "lspci -A linux-sysfs -O sysfs.path=node/sys/bus/pci";

/// Also gives what the seed damaged.
fn server(layout: &str, seed: Option<u64>) -> (Folder, String) {
    let folder = Folder::new();
    let damage = folder
        .sh(&format!(
            "mknode {layout} node {}",
            seed.map_or(String::new(), |seed| seed.to_string())
        ))
        .exits(0)
        .out;
    (folder, damage)
}

fn recorded(layout: &str, name: &str) -> String {
    std::fs::read_to_string(project(&format!("tests/rig/rdma_topo/{layout}/{name}"))).unwrap()
}

/// `rdma_topo`'s lists have no fixed order.
fn normalised(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => {
            *items = items.drain(..).map(normalised).collect();
            items.sort_by_key(Value::to_string);
        }
        Value::Object(fields) => {
            fields
                .values_mut()
                .for_each(|field| *field = normalised(field.take()));
            fields.sort_keys();
        }
        _ => {}
    }
    value
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn verdicts_and_fixes_are_those_of_rdma_topo() {
    for layout in NVIDIA_LAYOUTS {
        for case in serde_json::from_str::<Vec<Value>>(&recorded(layout, "verdicts.json")).unwrap()
        {
            let (folder, _) = server(layout, case["seed"].as_u64());
            let (flag, name) = (
                case["flags"][0].as_str().unwrap_or_default(),
                format!("{layout} {} {}", case["seed"], case["flags"]),
            );
            let check = folder.on_node(&format!("check --json {flag}"));
            let fails = |prefix| !check.blamed("fail", prefix).is_empty();
            let setpci = folder
                .on_node(&format!("setpci-acs -n {flag}"))
                .exits(0)
                .out;
            let ours = serde_json::json!([
                check.code == 100,
                check.blamed("fail", "acs."),
                fails("iommu."),
                fails("ats."),
                setpci.lines().collect::<Vec<_>>()
            ]);
            assert_eq!(
                ours,
                serde_json::json!([
                    case["exit"] == 100,
                    case["acs"],
                    case["iommu_fails"],
                    case["ats_fails"],
                    case["setpci"]
                ]),
                "{name}"
            );
            let grub = case["grub"].as_str().filter(|line| line.contains('@'));
            assert_eq!(
                folder
                    .on_node(&format!("write-grub-acs -n {flag}"))
                    .exits(0)
                    .out
                    .lines()
                    .nth(1),
                grub,
                "{name}"
            );
            folder
                .on_node(&format!("setpci-acs --yes --force {flag}"))
                .exits(0);
            assert_eq!(
                folder
                    .on_node(&format!("check --json {flag}"))
                    .blamed("fail", "acs."),
                NONE,
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn topo_and_dumps_are_in_rdma_topos_formats() {
    let parsed = |text: &str| normalised(serde_json::from_str(text).unwrap());
    for layout in NVIDIA_LAYOUTS {
        let (folder, _) = server(layout, None);
        folder.write("theirs.json", recorded(layout, "dump.json"));
        folder
            .on_node("dump --format rdma-topo -o ours.json")
            .exits(0);
        for source in ["--root node", "-F theirs.json", "-F ours.json"] {
            assert_eq!(
                folder.sh(&format!("rdmascope {source} topo")).exits(0).out,
                recorded(layout, "topo.txt"),
                "{layout} {source}"
            );
            assert_eq!(
                parsed(&folder.sh(&format!("rdmascope {source} topo -j")).out),
                parsed(&recorded(layout, "topo.json")),
                "{layout} {source}"
            );
        }
        let [ours, theirs] = ["ours.json", "theirs.json"]
            .map(|name| rdmascope::backend::files::open(&folder.path(name)).unwrap());
        assert!(ours == theirs, "{layout}");
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn on_hgx_exactly_the_gpu_and_nic_ports_that_redirect_fail() {
    for seed in [None].into_iter().chain((1..=12).map(Some)) {
        let (folder, damage) = server("hgx", seed);
        let functions = folder.on_node("pci --json").json()["functions"]
            .as_array()
            .unwrap()
            .clone();
        let is_above_pair = |port: &str| {
            functions.iter().any(|function| {
                function["parent"] == port
                    && ["gpu", "connectx"].contains(&function["role"].as_str().unwrap())
            })
        };
        let damaged = damage
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>());
        let redirecting = damaged
            .filter(|words| u16::from_str_radix(&words[2][2..], 16).unwrap() & 0x2c != 0)
            .map(|words| words[1]);
        let mut expected: Vec<_> = redirecting.filter(|port| is_above_pair(port)).collect();
        expected.sort_unstable();
        assert_eq!(
            folder.on_node("check --json").blamed("fail", ""),
            expected,
            "{seed:?}"
        );
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn sub_functions_take_their_parents_ids() {
    let host = server("hgx", None).0.on_node("host --json").exits(0).json();
    assert_eq!([&host["cpu"]["family"], &host["cpu"]["model"]], [6, 143]);
    for device in &host["rdma_devices"].as_array().unwrap()[9..=10] {
        assert_eq!(
            [
                &device["kind"],
                &device["pci"],
                &device["vendor_id"],
                &device["device_id"]
            ],
            ["sf", "0000:14:00.0", "0x15b3", "0x1021"]
        );
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn every_form_of_a_server_gives_the_same_acs_findings() {
    for (layout, seed) in NVIDIA_LAYOUTS
        .into_iter()
        .chain(["hgx"])
        .flat_map(|layout| [None, Some(3), Some(5)].map(|seed| (layout, seed)))
    {
        let (folder, _) = server(layout, seed);
        let acs = |source: &str| {
            let ran = folder.sh(&format!("rdmascope {source} check --json"));
            ["fail", "warn", "unknown"].map(|status| ran.blamed(status, "acs."))
        };
        let expected = acs("--root node");
        let makers = [
            "rdmascope --root node dump",
            "tar -cJ node",
            "tar -cj -C node sys proc",
        ]
        .map(str::to_owned);
        for make in makers
            .into_iter()
            .chain(["-vvv", "-nnDvv", "-xxxx", "-nvvvxxxx"].map(|flags| format!("{LSPCI} {flags}")))
        {
            folder.sh(&format!("{make} >copy")).exits(0);
            assert_eq!(acs("-F copy"), expected, "{layout} {seed:?} {make}");
        }
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn no_cut_of_any_layouts_listing_invents_a_fault() {
    for layout in NVIDIA_LAYOUTS.into_iter().chain(["hgx"]) {
        let (folder, _) = server(layout, None);
        for depth in ["-vvv", "-nnDvvvxxx"] {
            let text = folder.sh(&format!("{LSPCI} {depth}")).exits(0).out;
            crate::cuts::assert_lspci_cuts_prove_nothing(&text, 20);
        }
    }
}
