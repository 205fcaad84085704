//! The host's identity, CPU and modules.

use super::collector::Sources;
use super::{Area, Declaration, Part, Period};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::command_line::without_secrets;
use crate::data::host::{Cpu, Host};
use crate::data::{Coverage, Gap, Section, Text, parse_hex};
use crate::files::Files;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::Duration;

pub type Data = Host;

const CPUINFO: &str = "/proc/cpuinfo";
const KERNEL: &str = "/proc/sys/kernel";
const LOADED_MODULES: &str = "/proc/modules";
const NVIDIA_VERSION: &str = "/proc/driver/nvidia/version";
const DMI: &str = "/sys/class/dmi/id";
const SOC: &str = "/sys/devices/soc0";
const MEMORY_PEERS: &str = "/sys/kernel/mm/memory_peers";
const MODULES: &str = "/sys/module";
pub(super) const LOCKDOWN: &str = "/sys/kernel/security/lockdown";

/// Docker's, and Podman's.
const CONTAINER_MARKS: [&str; 2] = ["/.dockerenv", "/run/.containerenv"];

/// How a hypervisor's DMI vendor or product starts, as in systemd's `virt.c`. Google gives its own
/// name as the vendor.
const HYPERVISORS: [&str; 16] = [
    "KVM",
    "OpenStack",
    "KubeVirt",
    "Amazon EC2",
    "QEMU",
    "VMware",
    "VMW",
    "innotek GmbH",
    "VirtualBox",
    "Xen",
    "Bochs",
    "Parallels",
    "BHYVE",
    "Hyper-V",
    "Apple Virtualization",
    "Google",
];

pub(super) const DECLARATION: Declaration = Declaration {
    name: "host",
    area: Area::Gpudirect,
    paths: &[
        CPUINFO,
        KERNEL,
        LOADED_MODULES,
        NVIDIA_VERSION,
        "/proc/cmdline",
        DMI,
        // Where that link leads.
        "/sys/devices/virtual/dmi/id",
        SOC,
        MEMORY_PEERS,
        MODULES,
        LOCKDOWN,
        CONTAINER_MARKS[0],
        CONTAINER_MARKS[1],
    ],
    needs: &[],
    period: Period::Every(Duration::from_secs(5)),
    usual: Part::Host,
    thorough: Part::Host,
    has_counters: false,
    progress_noun: None,
    ask_for: ASK_FOR_ALL,
    carry_over: None,
};

/// The first processor's block is enough, and the kernel is slow to write hundreds.
const CPUINFO_LENGTH: usize = 8192;

/// The modules that bear on GPUDirect and RDMA.
const MODULE_PREFIXES: [&str; 14] = [
    "nvidia",
    "nv_peer",
    "gdrdrv",
    "amdgpu",
    "habanalabs",
    "mlx",
    "ib_",
    "rdma_",
    "bnxt_re",
    "irdma",
    "efa",
    "ionic",
    "hfi1",
    "vfio",
];

pub(super) fn read(sources: &Sources) -> Result<Section<Data>> {
    let files = sources.files;
    let cpuinfo = files.read_text(CPUINFO, CPUINFO_LENGTH);
    let cpu_fields = cpuinfo.as_deref().unwrap_or_default();
    let nvidia_version = files.attribute(NVIDIA_VERSION).unwrap_or_default();
    let mut host = Host {
        name: files.text(KERNEL, "hostname"),
        kernel: files.text(KERNEL, "osrelease"),
        command_line: files
            .text("/proc", "cmdline")
            .map(|line| without_secrets(&line)),
        cpu: read_cpu(files, cpu_fields),
        guest: is_guest(files, cpu_fields),
        container: CONTAINER_MARKS.iter().any(|path| files.open(path).is_ok()),
        modules: read_modules(files),
        memory_peers: files
            .names(MEMORY_PEERS)
            .into_iter()
            .map(Text::from)
            .collect(),
        nvidia_driver: nvidia_version.lines().next().map(Text::from),
        lockdown: lockdown(files),
        interrupted_changes: Vec::new(),
    };
    let coverage = match cpuinfo {
        Ok(_) => Coverage::Complete,
        Err(_) if host == Host::default() => {
            Coverage::Unavailable(Gap::new("there is no /proc", "Mount /proc"))
        }
        Err(error) => Coverage::Partial(Gap::new(format!("{CPUINFO}: {error}"), "")),
    };
    if let Some(node) = sources.live {
        host.interrupted_changes = node.interrupted_changes();
    }
    Ok(Section::undated(coverage, host))
}

fn field<'a>(cpuinfo: &'a str, key: &str) -> Option<&'a str> {
    let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(name, _)| name.trim() == key)?;
    Some(value.trim())
}

fn read_cpu(files: &dyn Files, cpuinfo: &str) -> Cpu {
    let text = |key| field(cpuinfo, key).map(Text::from);
    let decimal = |key| field(cpuinfo, key)?.parse().ok();
    let hex = |key| parse_hex(field(cpuinfo, key)?);
    Cpu {
        vendor: text("vendor_id"),
        name: text("model name"),
        family: decimal("cpu family"),
        model: decimal("model"),
        stepping: decimal("stepping"),
        implementer: hex("CPU implementer"),
        part: hex("CPU part"),
        variant: hex("CPU variant"),
        revision: decimal("CPU revision"),
        soc_id: files.text(SOC, "soc_id"),
    }
}

fn is_guest(files: &dyn Files, cpuinfo: &str) -> bool {
    match field(cpuinfo, "flags") {
        Some(flags) => flags.split(' ').any(|flag| flag == "hypervisor"),
        // Arm has no such flag.
        None => has_hypervisors_dmi(files),
    }
}

/// A cloud's bare-metal machines have its name too, and "metal" in their product's.
fn has_hypervisors_dmi(files: &dyn Files) -> bool {
    let names = [
        "product_name",
        "sys_vendor",
        "board_vendor",
        "bios_vendor",
        "product_version",
    ]
    .map(|name| files.text(DMI, name).unwrap_or_default());
    let is_hypervisor = |name: &Text| HYPERVISORS.iter().any(|start| name.starts_with(start));
    !names[0].contains("metal") && names.iter().any(is_hypervisor)
}

/// None if neither list of modules can be read. Only sysfs's has those that are built in.
fn read_modules(files: &dyn Files) -> Option<BTreeMap<Text, Text>> {
    let loaded = files.read_text(LOADED_MODULES, 1 << 20);
    let in_sysfs = files.list(MODULES);
    if loaded.is_err() && in_sysfs.is_err() {
        return None;
    }
    let loaded = loaded.unwrap_or_default();
    let in_sysfs = in_sysfs.unwrap_or_default();
    let loaded_names = loaded.lines().filter_map(|line| line.split(' ').next());
    let mut modules = BTreeMap::new();
    for name in loaded_names.chain(in_sysfs.iter().map(String::as_str)) {
        if MODULE_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            let version = files.text(&format!("{MODULES}/{name}"), "version");
            modules.insert(name.into(), version.unwrap_or_default());
        }
    }
    Some(modules)
}

/// The lockdown level, unless it is `none`.
pub(super) fn lockdown(files: &dyn Files) -> Option<Text> {
    let levels = files.attribute(LOCKDOWN).ok()?;
    let (_, from_chosen) = levels.split_once('[')?;
    let (level, _) = from_chosen.split_once(']')?;
    (level != "none").then(|| level.into())
}

/// It differs after each boot.
pub(crate) fn boot_id(files: &dyn Files) -> Option<Text> {
    files.text(KERNEL, "random/boot_id")
}
