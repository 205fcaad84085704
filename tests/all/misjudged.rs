//! Small inputs on which it is easy to give a false all-clear, a false alarm or wrong advice. Each
//! stands for a kind that was met in a public file or report.

use crate::support::{Folder, Ran, project};
use itertools::Itertools;

/// Each case, with the status and id of each problem that it has, and words that `check` must say.
const CASES: [(&str, &str, &str); 35] = [
    (
        "gpu-gone.tgz",
        "warn pcie.missing",
        "0000:0c:00.0 is empty, where 3 twins hold a GPU",
    ),
    ("nic-gone.tgz", "warn pcie.missing", "0000:02:01.0 is empty"),
    (
        "switch-gone.tgz",
        "fail pcie.missing",
        "a switch, 2 GPUs and 2 NICs",
    ),
    (
        "amd-no-driver.tgz",
        "fail gpudirect.no-driver",
        "No GPU has a driver",
    ),
    (
        "guest-no-driver.lspci",
        "fail gpudirect.no-driver, unknown acs.guest",
        "virtual machine",
    ),
    (
        "arm-cloud-guest.tgz",
        "warn gpudirect.flat-tree, unknown acs.guest",
        "virtual machine",
    ),
    (
        "pollara.tgz",
        "fail acs.redirect, warn acs.peer-redirect, warn gpudirect.lost-nic",
        "ionic_rdma",
    ),
    (
        "one-nic-narrow.lspci",
        "warn pcie.width, unknown acs.unreadable",
        "may be that narrow",
    ),
    (
        "grepped-links.lspci",
        "warn pcie.width, unknown acs.unreadable",
        "0000:ca:00.0 runs at Gen4 x8",
    ),
    (
        "rail-down.ibstat",
        "warn fabric.local-down",
        "It still has LID 40",
    ),
    (
        "sdr-link.ibnetdiscover",
        "warn fabric.below-peers",
        "can run EDR",
    ),
    (
        "vf-zero-guid.tgz",
        "warn fabric.init",
        "a VF in Init, with no GUID",
    ),
    (
        "mixed-link-layers.tgz",
        "warn gpudirect.link-layer",
        "(mlx5_2): RoCE",
    ),
    ("gpu-gen3.tgz", "", "may only be idle"),
    (
        "read-request-odd.tgz",
        "warn pcie.settings",
        "read request 128, not 4096; relaxed ordering off",
    ),
    (
        "guest-vf.tgz",
        "warn gpudirect.flat-tree, unknown acs.guest",
        "virtual machine",
    ),
    (
        "arm-guest-data-direct.tgz",
        "warn gpudirect.flat-tree, unknown acs.guest",
        "virtual machine",
    ),
    (
        "no-rdma-modules.tgz",
        "warn gpudirect.lost-nic",
        "modprobe -a mlx5_ib",
    ),
    ("nic-in-pod.tgz", "", "another network namespace"),
    (
        "inside-container.tgz",
        "unknown acs.unreadable",
        "a container, with 2 NICs passed in",
    ),
    ("cx7-switch-acs-off.tgz", "warn iommu.group", "IOMMU group"),
    (
        "cx7-switch-no-redirect.tgz",
        "warn acs.layout, warn iommu.group",
        "on 8 ports",
    ),
    ("vera-rubin.tgz", "", "NUMA group"),
    (
        "nic-down.tgz",
        "fail fabric.local-down",
        "the NIC of GPU 0000:03:00.0",
    ),
    ("efa.tgz", "unknown acs.guest", "virtual machine"),
    ("gaudi.tgz", "", "ports of their own"),
    (
        "soc-half-wired.lspci",
        "warn pcie.width",
        "Gen5 x2, where its twin has Gen5 x4",
    ),
    (
        "cloud-vm.lspci",
        "warn gpudirect.flat-tree, unknown acs.guest",
        "NCCL_TOPO_FILE",
    ),
    ("integrated-gpu.lspci", "", "No RDMA NIC"),
    ("nvswitch-ports.ibstat", "", "one rate (8 ports)"),
    ("vf-firmware.ibstat", "", "same firmware (2 NICs)"),
    ("vf-down.ibstat", "warn fabric.local-down", "link policy"),
    (
        "renumbered-host.ibnetdiscover",
        "",
        "only numbers its adapters differently",
    ),
    ("old-switch.ibnetdiscover-p", "", "No link stands out"),
    (
        "all-edr.json",
        "warn fabric.degraded",
        "4 links: running at 4xEDR",
    ),
];

fn run(case: &str, command: &str) -> Ran {
    let path = project("fixtures/cases").join(case);
    Folder::new().sh(&format!("rdmascope -F {} {command}", path.display()))
}

#[test]
fn each_case_has_just_its_own_problems() {
    for (case, expected, words) in CASES {
        let json = run(case, "check --json").json();
        let findings = json["findings"].as_array().unwrap().iter();
        let problems = findings
            .map(|each| format!("{} {}", each["status"], each["id"]).replace('"', ""))
            .filter(|line| !line.starts_with("ok") && !line.starts_with("note"))
            .filter(|line| !line.ends_with(".unread"));
        assert_eq!(problems.dedup().join(", "), expected, "{case}");
        run(case, "check").says(words);
    }
}

#[test]
fn nccl_is_given_the_ports_that_it_can_use() {
    let list = |case| run(case, "paths --json").json()["nccl_ib_hca"].clone();
    assert_eq!(list("mixed-link-layers.tgz"), "=mlx5_0:1,mlx5_1:1");
    assert_eq!(list("vera-rubin.tgz"), "=mlx5_0:1,mlx5_1:1");
    assert!(list("efa.tgz").is_null());
    run("efa.tgz", "paths")
        .says("100G EFA")
        .says("aws-ofi-nccl");
    let two_ports_a_card = Folder::new().sh("mknode vera-numa node && rdmascope --root node paths");
    two_ports_a_card.says(&(0..8).map(|n| format!("mlx5_{n}:1")).join(","));
}

#[test]
fn a_gpu_that_lags_alone_has_the_mark_and_warns_while_its_nic_is_busy() {
    run("gpu-gen3.tgz", "paths").says("Gen3 x16 ◂");
    let busy = Folder::new().sh("rdmascope --demo check --json --interval 0.2");
    assert_eq!(busy.blamed("warn", "pcie.speed"), ["0000:cc:00.0"]);
}

#[test]
fn the_planes_of_an_xdr_subnet_are_one_cable() {
    let case = "xdr-planes.json.gz";
    run(case, "check").exits(0).says("(288 links)");
    run(case, "trace gpu0-1 gpu1-3").exits(0).says("4xXDR");
}

#[test]
fn the_sender_of_another_tools_output_is_not_told_to_run_ours() {
    let on_file = |name: &str| {
        let path = project("fixtures").join(name);
        Folder::new()
            .sh(&format!("rdmascope -F {} check", path.display()))
            .out
    };
    let topology = on_file("cases/sdr-link.ibnetdiscover");
    assert!(
        !topology.contains("lspci") && !topology.contains("rdmascope"),
        "{topology}"
    );
    let redirecting = "sed 's/ReqRedir- CmpltRedir-/ReqRedir+ CmpltRedir+/; s/1b36:000c/8086:352a/; s/Red Hat, Inc. QEMU/Intel/'";
    let path = project("fixtures/cases/guest-no-driver.lspci");
    let ran = Folder::new().sh(&format!(
        "{redirecting} {} | rdmascope -F - check",
        path.display()
    ));
    assert!(!ran.out.contains("rdmascope"), "{}", ran.out);
    ran.says("setpci -r -s 0000:00:1c.1 ECAP_ACS+0x6.w=0000");
}
