//! Against a real kernel, in QEMU.

use crate::support::Folder;
use serde_json::Value;
use std::collections::BTreeMap;

const ROOT_PORT: &str = "0000:00:02.0";

/// QEMU has no GPU or ConnectX, so their ids are mounted over those of its own devices. Config
/// space stays real.
const DISGUISE: &str = "
disguise() {
    for file in vendor:$2 device:$3 class:$4; do
        echo ${file#*:} >/tmp/$1-${file%:*}
        mount --bind /tmp/$1-${file%:*} /sys/bus/pci/devices/0000:$1/${file%:*}
    done
}
for port in 01:00.0 02:00.0 02:01.0 04:00.0 05:00.0; do disguise $port 0x15b3 0x197c 0x060400; done
disguise 03:00.0 0x15b3 0x1023 0x020000
disguise 06:00.0 0x10de 0x3182 0x030200
";

/// With the link layer hidden, the umad device is opened, and the kernel itself must refuse the
/// agent. The last line counts the kernel's complaints.
const DISCOVER_ON_DISGUISED_ROCE: &str = "
echo InfiniBand >/tmp/layer
echo '4: ACTIVE' >/tmp/state
cd /sys/class/infiniband/mlx5_0/ports/1
mount --bind /tmp/layer link_layer
mount --bind /tmp/state state
rdmascope discover
dmesg | grep -c user_mad
umount link_layer state
cd /
";

/// What each step printed, by its name.
pub type Printed = BTreeMap<String, String>;

/// Boots a guest with `with-kernel`'s options. Each step is a name, a colon and a command.
pub fn run_steps(folder: &Folder, options: &str, steps: &[&str]) -> Printed {
    let mut script = String::new();
    for step in steps {
        let (name, command) = step.split_once(": ").unwrap();
        script += &format!("echo '@@{name}'; {command}\n");
    }
    folder.write("steps.sh", script);
    let command = format!(
        "with-kernel --add rdmascope --add steps.sh {options} sh -c 'sh steps.sh 2>&1; true'"
    );
    let output = folder.sh(&command).exits(0).out;
    let mut printed = Printed::new();
    for part in output.split("@@").skip(1) {
        let (name, text) = part.split_once('\n').unwrap();
        printed.insert(name.to_owned(), text.trim().to_owned());
    }
    assert_eq!(printed.len(), steps.len(), "{output}");
    printed
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no '{wanted}' in:\n{text}");
}

#[track_caller]
pub fn assert_ends_with(text: &str, wanted: &str) {
    assert!(
        text.ends_with(wanted),
        "no '{wanted}' at the end of:\n{text}"
    );
}

fn boot(steps: &[&str], kernel_arguments: &str) -> Printed {
    let options = format!("--pcie --roce 1 --append '{kernel_arguments}' --add lspci --add setpci");
    run_steps(&Folder::new(), &options, steps)
}

/// The rest of the line that has `label`, in a record of lspci's.
fn field<'a>(record: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = record.split_once(label)?;
    Some(rest.lines().next().unwrap().trim())
}

/// Reads flags such as `SrcValid+ TransBlk-`, from bit 0 up.
fn flag_bits(flags: &str) -> u64 {
    let flags = flags.split(' ').enumerate();
    flags
        .map(|(bit, flag)| u64::from(flag.ends_with('+')) << bit)
        .sum()
}

/// The bridge above a function, from its line of `lspci -DPP`.
fn parent_in(line: &str) -> Option<String> {
    let path = line.split(' ').next().unwrap();
    let parent = path.rsplit('/').nth(1)?;
    Some(format!("0000:{}", parent.trim_start_matches("0000:")))
}

fn assert_function_matches(ours: &Value, record: &str, path_line: &str) {
    let parent = parent_in(path_line);
    let acs_control = field(record, "ACSCtl:").map(flag_bits);
    let ats_enabled = field(record, "ATSCtl:").map(|flags| flags.starts_with("Enable+"));
    let group = field(record, "IOMMU group:").map(|group| group.parse().unwrap());
    assert!(record.starts_with(ours["address"].as_str().unwrap()));
    assert_eq!(ours["parent"].as_str(), parent.as_deref(), "{record}");
    assert_eq!(ours["acs_control"].as_u64(), acs_control, "{record}");
    assert_eq!(ours["ats_enabled"].as_bool(), ats_enabled, "{record}");
    assert_eq!(ours["iommu_group"].as_u64(), group, "{record}");
}

fn assert_pci_matches_lspci(printed: &Printed) {
    let ours: Value = serde_json::from_str(&printed["pci"]).unwrap();
    let functions = ours["functions"].as_array().unwrap();
    let records: Vec<&str> = printed["lspci"].split("\n\n").collect();
    let paths: Vec<&str> = printed["paths"].lines().collect();
    assert!(functions.len() > 12);
    assert_eq!(records.len(), functions.len());
    assert_eq!(paths.len(), functions.len());
    for (index, function) in functions.iter().enumerate() {
        assert_function_matches(function, records[index], paths[index]);
    }
    for key in ["acs_control", "ats_enabled", "iommu_group"] {
        let is_compared = functions.iter().any(|function| !function[key].is_null());
        assert!(is_compared, "no function has {key}");
    }
}

fn assert_roce_is_not_swept(printed: &Printed) {
    assert_says(&printed["roce"], "umad0");
    assert_says(&printed["roce"], "skipped mlx5_0/1: RoCE");
    assert_ends_with(&printed["roce"], "exit 0");
    assert_says(&printed["agent"], "no SMI device");
    assert_ends_with(&printed["agent"], "\n0");
}

fn assert_rxe_is_a_software_device(printed: &Printed) {
    let host: Value = serde_json::from_str(&printed["rxe"]).unwrap();
    let device = &host["rdma_devices"][1];
    assert_eq!(device["kind"], "software", "{device}");
    assert!(device["pci"].is_null(), "{device}");
}

fn read_acs_control() -> String {
    format!("setpci -s {ROOT_PORT} ECAP_ACS+6.w")
}

fn assert_boot_option_fixes_acs(option: &str) {
    let steps = [
        &format!("disguise: {DISGUISE}"),
        &format!("booted: {}", read_acs_control()),
        "check: rdmascope check --json",
    ];
    let printed = boot(&steps, option);
    assert_eq!(printed["booted"], "0000");
    assert_says(&printed["check"], r#""id":"acs.layout","status":"ok""#);
    assert_says(&printed["check"], r#""id":"iommu.group","status":"ok""#);
}

/// One test, since each boot is slow.
#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_real_kernel_agrees_with_us() {
    let register = read_acs_control();
    let steps = [
        "pci: rdmascope pci --json",
        "lspci: lspci -nnDvvv 2>/dev/null",
        "paths: lspci -DPP 2>/dev/null",
        "roce: ls /dev/infiniband; rdmascope discover; echo exit $?",
        "rxe: rdma link add rxe0 type rxe netdev lo; rdmascope host --json; rdma link delete rxe0",
        &format!("agent: {DISCOVER_ON_DISGUISED_ROCE}"),
        &format!("disguise: {DISGUISE}"),
        &format!("before: {register}"),
        r#"grub: mkdir -p /etc/default/grub.d
            rdmascope write-grub-acs -n 2>/dev/null >/tmp/cfg
            . /tmp/cfg; eval echo "$GRUB_CMDLINE_LINUX""#,
        &format!("written: rdmascope setpci-acs --yes >/dev/null 2>&1; {register}"),
        &format!("undone: rdmascope setpci-acs --undo --yes >/dev/null 2>&1; {register}"),
    ];
    let printed = boot(&steps, "");
    assert_pci_matches_lspci(&printed);
    assert_roce_is_not_swept(&printed);
    assert_rxe_is_a_software_device(&printed);
    assert_eq!(printed["before"], "001d");
    assert_eq!(printed["written"], "0000");
    assert_eq!(printed["undone"], "001d");
    assert_eq!(
        printed["grub"],
        format!("pci=config_acs=xx000x0@{ROOT_PORT}")
    );
    assert_boot_option_fixes_acs(&printed["grub"]);
}

/// A command that runs `write-grub-acs` with this script for update-grub, and then prints its exit
/// status and the files that it left.
fn with_update_grub(body: &str) -> String {
    format!(
        "printf '#!/bin/sh\\n{body}' >/bin/update-grub; chmod +x /bin/update-grub
        rdmascope write-grub-acs --yes >/dev/null; echo exit $? $(ls -A /etc/default/grub.d)"
    )
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn update_grub_is_run_again_after_it_fails_or_is_killed() {
    let steps = [
        &format!("disguise: mkdir -p /etc/default/grub.d /boot/grub; {DISGUISE}"),
        &format!("fails: {}", with_update_grub("exit 1")),
        &format!("killed: {}", with_update_grub("kill -KILL $PPID")),
        &format!("finishes: {}", with_update_grub("echo generating")),
        &format!("idle: {}", with_update_grub("exit 1")),
        "menu: echo linux /vmlinuz ro >/boot/grub/grub.cfg",
        &format!("ignores: {}", with_update_grub("true")),
    ];
    let printed = boot(&steps, "");
    assert_says(&printed["fails"], "update-grub failed");
    assert_ends_with(&printed["fails"], "exit 2");
    assert_says(&printed["killed"], "This will write");
    assert_ends_with(
        &printed["killed"],
        "exit 137 config-acs.cfg config-acs.cfg.unfinished",
    );
    assert_says(&printed["finishes"], "generating");
    assert_ends_with(&printed["finishes"], "exit 0 config-acs.cfg");
    assert_says(&printed["idle"], "up to date");
    assert_ends_with(&printed["idle"], "exit 0 config-acs.cfg");
    assert_says(&printed["ignores"], "does not get its option");
    assert_ends_with(&printed["ignores"], "exit 2 config-acs.cfg");
}
