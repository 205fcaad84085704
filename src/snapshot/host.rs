//! The host's identity, CPU and modules.

use crate::data::command_line::without_secrets;
use crate::data::host::{Cpu, Host};
use crate::data::{Coverage, Gap, Section, Text, parse_hex};
use crate::files::Files;
use std::collections::BTreeMap;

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

pub fn read(files: &dyn Files) -> Section<Host> {
    // The first processor's block is enough, and the kernel is slow to write hundreds.
    let cpuinfo = files.read_text("/proc/cpuinfo", 8192);
    let field = |key: &str| {
        let mut fields = cpuinfo
            .iter()
            .flat_map(|text| text.lines())
            .filter_map(|line| line.split_once(':'));
        fields
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    };
    let decimal = |key| field(key)?.parse().ok();
    let hex = |key| parse_hex(field(key)?);
    let nvidia = files.attribute("/proc/driver/nvidia/version").ok();
    let host = Host {
        name: files.text("/proc/sys/kernel", "hostname"),
        kernel: files.text("/proc/sys/kernel", "osrelease"),
        command_line: files
            .text("/proc", "cmdline")
            .map(|line| without_secrets(&line)),
        cpu: Cpu {
            vendor: field("vendor_id").map(Text::from),
            name: field("model name").map(Text::from),
            family: decimal("cpu family"),
            model: decimal("model"),
            stepping: decimal("stepping"),
            implementer: hex("CPU implementer"),
            part: hex("CPU part"),
            variant: hex("CPU variant"),
            revision: decimal("CPU revision"),
            soc_id: files.text("/sys/devices/soc0", "soc_id"),
        },
        guest: match field("flags") {
            Some(flags) => flags.split(' ').any(|flag| flag == "hypervisor"),
            // Arm has no such flag.
            None => files.text("/sys/class/dmi/id", "sys_vendor").as_deref() == Some("QEMU"),
        },
        modules: modules(files),
        memory_peers: files
            .names("/sys/kernel/mm/memory_peers")
            .into_iter()
            .map(Text::from)
            .collect(),
        nvidia_driver: nvidia.and_then(|text| text.lines().next().map(Text::from)),
        lockdown: lockdown(files),
        interrupted_changes: Vec::new(),
    };
    let coverage = match cpuinfo {
        Ok(_) => Coverage::Complete,
        Err(_) if host == Host::default() => {
            Coverage::Unavailable(Gap::new("there is no /proc", "Mount /proc"))
        }
        Err(error) => Coverage::Partial(Gap::new(format!("/proc/cpuinfo: {error}"), "")),
    };
    Section::read_now(coverage, host)
}

fn modules(files: &dyn Files) -> Option<BTreeMap<Text, Text>> {
    let listed = files.read_text("/proc/modules", 1 << 20).ok();
    let listed = listed.map(|text| {
        text.lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect()
    });
    let names: Vec<String> = [listed, files.list("/sys/module").ok()]
        .into_iter()
        .flatten()
        .reduce(|a, b| [a, b].concat())?;
    let wanted = names.iter().filter(|name| {
        MODULE_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
    });
    let version = |name: &str| {
        files
            .text(&format!("/sys/module/{name}"), "version")
            .unwrap_or_default()
    };
    Some(
        wanted
            .map(|name| (name.as_str().into(), version(name)))
            .collect(),
    )
}

/// The lockdown level, unless it is `none`.
pub fn lockdown(files: &dyn Files) -> Option<Text> {
    let levels = files.text("/sys/kernel/security", "lockdown")?;
    let (level, _) = levels.split_once('[')?.1.split_once(']')?;
    (level != "none").then(|| level.into())
}

pub fn boot_id(files: &dyn Files) -> Option<Text> {
    files.text("/proc/sys/kernel/random", "boot_id")
}
