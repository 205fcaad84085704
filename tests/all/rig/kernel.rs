//! Against a real kernel, in QEMU.

use crate::support::Folder;
use serde_json::Value;
use std::collections::BTreeMap;

const ROOT_PORT: &str = "0000:00:02.0";

/// QEMU has no GPU or ConnectX, so their ids are mounted over those of its own devices. Config space stays real.
const DISGUISE: &str = r#"
disguise() { for file in vendor:$2 device:$3 class:$4; do
    echo ${file#*:} >/tmp/$1-${file%:*}; mount --bind /tmp/$1-${file%:*} /sys/bus/pci/devices/0000:$1/${file%:*}; done; }
for port in 01:00.0 02:00.0 02:01.0 04:00.0 05:00.0; do disguise $port 0x15b3 0x197c 0x060400; done
disguise 03:00.0 0x15b3 0x1023 0x020000
disguise 06:00.0 0x10de 0x3182 0x030200
"#;

/// What each step printed, by the name before its colon.
fn boot(steps: &[&str], kernel_arguments: &str) -> BTreeMap<String, String> {
    let folder = Folder::new();
    let step =
        |step: &&str| step.split_once(": ").map(|(name, command)| format!("echo '@@{name}'; {command}\n")).unwrap();
    folder.write("steps.sh", steps.iter().map(step).collect::<String>());
    let printed = folder.sh(&format!("with-kernel --pcie --roce 1 --append '{kernel_arguments}' --add rdmascope --add lspci --add setpci --add steps.sh sh -c 'sh steps.sh 2>&1; true'")).exits(0).out;
    let parts = printed
        .split("@@")
        .skip(1)
        .map(|part| part.split_once('\n').unwrap())
        .map(|(name, text)| (name.to_owned(), text.trim().to_owned()));
    let parts: BTreeMap<_, _> = parts.collect();
    assert_eq!(parts.len(), steps.len(), "{printed}");
    parts
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_real_kernel_agrees_with_us() {
    let register = format!("setpci -s {ROOT_PORT} ECAP_ACS+6.w");
    let steps = [
        "ours: rdmascope pci --json",
        "lspci: lspci -nnDvvv 2>/dev/null",
        "paths: lspci -DPP 2>/dev/null",
        "rxe: ls /dev/infiniband; rdmascope discover; echo exit $?",
        "host: rdma link add rxe0 type rxe netdev lo; rdmascope host --json; rdma link delete rxe0",
        // With the link layer hidden, the umad device is opened, and the kernel itself must refuse the agent.
        "agent: echo InfiniBand >/tmp/layer; echo '4: ACTIVE' >/tmp/state; cd /sys/class/infiniband/mlx5_0/ports/1; mount --bind /tmp/layer link_layer; mount --bind /tmp/state state; rdmascope discover; dmesg | grep -c user_mad; umount link_layer state; cd /",
        &format!("disguise: {DISGUISE}"),
        &format!("before: {register}"),
        "grub: mkdir -p /etc/default/grub.d; rdmascope write-grub-acs -n 2>/dev/null >/tmp/cfg; . /tmp/cfg; eval echo \"$GRUB_CMDLINE_LINUX\"",
        &format!("written: rdmascope setpci-acs --yes >/dev/null 2>&1; {register}"),
        &format!("undone: rdmascope setpci-acs --undo --yes >/dev/null 2>&1; {register}"),
    ];
    let first = boot(&steps, "");

    let ours: Value = serde_json::from_str(&first["ours"]).unwrap();
    let functions = ours["functions"].as_array().unwrap();
    let records: Vec<&str> = first["lspci"].split("\n\n").collect();
    assert!(functions.len() == records.len() && functions.len() > 12);
    for ((function, record), path) in
        functions.iter().zip(records).zip(first["paths"].lines().map(|line| line.split(' ').next().unwrap()))
    {
        let field = |label: &str| record.split_once(label).map(|(_, rest)| rest.lines().next().unwrap().trim());
        let bits = |line: &str| {
            line.split(' ').enumerate().map(|(bit, flag)| u64::from(flag.ends_with('+')) << bit).sum::<u64>()
        };
        let parent = path.rsplit('/').nth(1).map(|parent| format!("0000:{}", parent.trim_start_matches("0000:")));
        assert!(record.starts_with(function["address"].as_str().unwrap()));
        assert_eq!(function["parent"].as_str(), parent.as_deref(), "{record}");
        assert_eq!(function["acs_control"].as_u64(), field("ACSCtl:").map(bits), "{record}");
        assert_eq!(
            function["ats_enabled"].as_bool(),
            field("ATSCtl:").map(|line| line.starts_with("Enable+")),
            "{record}"
        );
        assert_eq!(
            function["iommu_group"].as_u64(),
            field("IOMMU group:").map(|group| group.parse().unwrap()),
            "{record}"
        );
    }
    assert!(
        ["acs_control", "ats_enabled", "iommu_group"]
            .iter()
            .all(|key| functions.iter().any(|function| !function[key].is_null()))
    );

    assert!(
        first["rxe"].contains("umad0")
            && first["rxe"].contains("skipped mlx5_0/1: RoCE")
            && first["rxe"].ends_with("exit 0"),
        "{}",
        first["rxe"]
    );
    let device = &serde_json::from_str::<Value>(&first["host"]).unwrap()["rdma_devices"][1];
    assert!(device["kind"] == "software" && device["pci"].is_null(), "{device}");
    assert!(first["agent"].contains("no SMI device") && first["agent"].ends_with("\n0"), "{}", first["agent"]);
    assert_eq!([&first["before"], &first["written"], &first["undone"]], ["001d", "0000", "001d"]);

    assert_eq!(first["grub"], format!("pci=config_acs=xx000x0@{ROOT_PORT}"));
    let second = boot(
        &[&format!("disguise: {DISGUISE}"), &format!("booted: {register}"), "check: rdmascope check --json"],
        &first["grub"],
    );
    assert_eq!(second["booted"], "0000");
    assert!(
        second["check"].contains(r#""id":"acs.layout","status":"ok""#)
            && second["check"].contains(r#""id":"iommu.group","status":"ok""#),
        "{}",
        second["check"]
    );
}
