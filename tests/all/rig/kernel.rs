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

/// Boots a guest with `with-kernel`'s options. Gives what each step printed, by the name before its colon.
pub fn run_steps(folder: &Folder, options: &str, steps: &[&str]) -> BTreeMap<String, String> {
    let mut script = String::new();
    for step in steps {
        let (name, command) = step.split_once(": ").unwrap();
        script += &format!("echo '@@{name}'; {command}\n");
    }
    folder.write("steps.sh", script);
    let command = format!(
        "with-kernel --add rdmascope --add steps.sh {options} sh -c 'sh steps.sh 2>&1; true'"
    );
    let printed = folder.sh(&command).exits(0).out;
    let mut parts = BTreeMap::new();
    for part in printed.split("@@").skip(1) {
        let (name, text) = part.split_once('\n').unwrap();
        parts.insert(name.to_owned(), text.trim().to_owned());
    }
    assert_eq!(parts.len(), steps.len(), "{printed}");
    parts
}

fn boot(steps: &[&str], kernel_arguments: &str) -> BTreeMap<String, String> {
    let options = format!("--pcie --roce 1 --append '{kernel_arguments}' --add lspci --add setpci");
    run_steps(&Folder::new(), &options, steps)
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
    for ((function, record), path) in functions.iter().zip(records).zip(
        first["paths"]
            .lines()
            .map(|line| line.split(' ').next().unwrap()),
    ) {
        let field = |label: &str| {
            record
                .split_once(label)
                .map(|(_, rest)| rest.lines().next().unwrap().trim())
        };
        let bits = |line: &str| {
            line.split(' ')
                .enumerate()
                .map(|(bit, flag)| u64::from(flag.ends_with('+')) << bit)
                .sum::<u64>()
        };
        let parent = path
            .rsplit('/')
            .nth(1)
            .map(|parent| format!("0000:{}", parent.trim_start_matches("0000:")));
        assert!(record.starts_with(function["address"].as_str().unwrap()));
        assert_eq!(function["parent"].as_str(), parent.as_deref(), "{record}");
        assert_eq!(
            function["acs_control"].as_u64(),
            field("ACSCtl:").map(bits),
            "{record}"
        );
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
    assert!(
        device["kind"] == "software" && device["pci"].is_null(),
        "{device}"
    );
    assert!(
        first["agent"].contains("no SMI device") && first["agent"].ends_with("\n0"),
        "{}",
        first["agent"]
    );
    assert_eq!(
        [&first["before"], &first["written"], &first["undone"]],
        ["001d", "0000", "001d"]
    );

    assert_eq!(first["grub"], format!("pci=config_acs=xx000x0@{ROOT_PORT}"));
    let second = boot(
        &[
            &format!("disguise: {DISGUISE}"),
            &format!("booted: {register}"),
            "check: rdmascope check --json",
        ],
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

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn update_grub_is_run_again_after_it_fails_or_is_killed() {
    let with_update_grub = |body: &str| {
        format!(
            "printf '#!/bin/sh\\n{body}' >/bin/update-grub; chmod +x /bin/update-grub
            rdmascope write-grub-acs --yes >/dev/null; echo exit $? $(ls -A /etc/default/grub.d)"
        )
    };
    let printed = boot(
        &[
            &format!("disguise: mkdir -p /etc/default/grub.d /boot/grub; {DISGUISE}"),
            &format!("fails: {}", with_update_grub("exit 1")),
            &format!("killed: {}", with_update_grub("kill -KILL $PPID")),
            &format!("finishes: {}", with_update_grub("echo generating")),
            &format!("idle: {}", with_update_grub("exit 1")),
            &format!(
                "ignores: echo linux /vmlinuz ro >/boot/grub/grub.cfg; {}",
                with_update_grub("true")
            ),
        ],
        "",
    );
    for (step, says, ending) in [
        ("fails", "update-grub failed", "exit 2"),
        (
            "killed",
            "This will write",
            "exit 137 config-acs.cfg config-acs.cfg.unfinished",
        ),
        ("finishes", "generating", "exit 0 config-acs.cfg"),
        ("idle", "up to date", "exit 0 config-acs.cfg"),
        (
            "ignores",
            "does not get its option",
            "exit 2 config-acs.cfg",
        ),
    ] {
        assert!(
            printed[step].contains(says) && printed[step].ends_with(ending),
            "{step}: {}",
            printed[step]
        );
    }
}
