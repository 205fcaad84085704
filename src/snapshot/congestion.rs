//! mlx5's congestion parameters, from debugfs or OFED's `ecn` folders.

use super::collector::Sources;
use super::{Area, Declaration, Part, Period, SectionId, host, pci};
use crate::data::advice::{ASK_FOR_ALL, RUN_AS_ROOT};
use crate::data::congestion::{File, Folder, Interface, Reading};
use crate::data::pci::MELLANOX;
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::data::{Coverage, Gap, Section, Text, counted};
use crate::files::{Files, last_name};
use anyhow::Result;
use itertools::Itertools;
use nix::libc::{EACCES, EINVAL, EPERM};
use std::io;
use std::time::Duration;

pub type Data = Vec<Folder>;

const DEBUGFS: &str = "/sys/kernel/debug/mlx5";
const NET: &str = "/sys/class/net";
const MOUNTS: &str = "/proc/mounts";

pub(super) const DECLARATION: Declaration = Declaration {
    name: "congestion parameters",
    area: Area::Congestion,
    paths: &[
        DEBUGFS,
        NET,
        "/sys/devices",
        pci::DEVICES,
        MOUNTS,
        host::LOCKDOWN,
    ],
    needs: &[SectionId::Rdma],
    // Each parameter costs a firmware command, and under lockdown the kernel logs every attempt.
    period: Period::WhileWatched(Duration::from_secs(10)),
    usual: Part::Congestion,
    thorough: Part::Congestion,
    has_counters: false,
    progress_noun: None,
    ask_for: ASK_FOR_ALL,
    carry_over: None,
};

pub(super) fn read(sources: &Sources) -> Result<Section<Data>> {
    let files = sources.files;
    let devices = &sources.known.rdma;
    let (mut folders, debugfs_error) = match read_debugfs(files) {
        Ok(folders) => (folders, None),
        Err(error) => (Vec::new(), Some(error)),
    };
    for netdev in files.names(NET) {
        if let Some(folder) = read_ecn(files, &netdev, &folders) {
            folders.push(folder);
        }
    }
    let coverage = if folders.is_empty() {
        explain_absence(files, devices, debugfs_error.as_ref())
    } else {
        let hidden = || hidden_nics(files, devices, &folders, debugfs_error.as_ref()?);
        Coverage::partial_if(unread_files(&folders).or_else(hidden))
    };
    Ok(Section::undated(coverage, folders))
}

/// Reads one parameter, with one firmware command.
pub(crate) fn read_value(files: &dyn Files, path: &str) -> io::Result<Reading> {
    files.attribute(path).map(|text| interpret(&text))
}

fn interpret(text: &str) -> Reading {
    let line = text.split(['\n', '\0']).next().unwrap_or_default().trim();
    // Older kernels print the value signed, into a buffer that loses the last digit of the longest
    // negatives.
    let is_cut = line.starts_with('-') && line.len() == 10 && text.len() > 11;
    let fits_32_bits = i64::from(i32::MIN)..=i64::from(u32::MAX);
    match line.parse::<i64>() {
        Ok(_) if is_cut => Reading::Error("this kernel cuts off so large a value".into()),
        Ok(number) if fits_32_bits.contains(&number) => Reading::Value(number as u32),
        _ if line.is_empty() => Reading::Error("the firmware did not answer".into()),
        _ => Reading::Text(text.trim().into()),
    }
}

/// Fails only if it is denied. Under lockdown each attempt is logged, so one is enough.
fn read_file(files: &dyn Files, folder: &str, name: &str) -> io::Result<File> {
    let reading = match read_value(files, &format!("{folder}/{name}")) {
        Ok(reading) => reading,
        Err(error) if matches!(error.raw_os_error(), Some(EPERM | EACCES)) => return Err(error),
        Err(error) => Reading::Error(error.to_string().into()),
    };
    Ok(File {
        name: name.into(),
        reading,
    })
}

fn read_debugfs(files: &dyn Files) -> io::Result<Vec<Folder>> {
    files.list(DEBUGFS)?;
    let unsupported = Reading::Error(io::Error::from_raw_os_error(EINVAL).to_string().into());
    let mut folders = Vec::new();
    for parent in files.names(DEBUGFS) {
        let path = format!("{DEBUGFS}/{parent}/cc_params");
        let mut found = Vec::new();
        for name in files.names(&path) {
            let file = read_file(files, &path, &name)?;
            // Some kernels make these files even where the firmware lacks the parameters.
            if !name.starts_with("rtt_resp_") || file.reading != unsupported {
                found.push(file);
            }
        }
        if !found.is_empty() {
            folders.push(Folder {
                parent: parent.into(),
                interface: Interface::Debugfs,
                path: path.into(),
                netdev: None,
                files: found,
            });
        }
    }
    Ok(folders)
}

/// The kernel's name for the function that a netdev belongs to.
fn parent_of_netdev(files: &dyn Files, netdev_folder: &str) -> Option<Text> {
    if let Some(name) = files.link_name(netdev_folder, "device") {
        return Some(name);
    }
    let (device, _) = netdev_folder
        .strip_prefix("/sys/devices")?
        .rsplit_once("/net/")?;
    Some(last_name(device).into())
}

fn read_ecn(files: &dyn Files, netdev: &str, known: &[Folder]) -> Option<Folder> {
    files.list(&format!("{NET}/{netdev}/ecn")).ok()?;
    // A path through the PCI device cannot come to mean another NIC when netdevs are renamed.
    let home = files
        .follow(NET, netdev)
        .unwrap_or_else(|| format!("{NET}/{netdev}"));
    let parent = parent_of_netdev(files, &home).unwrap_or_else(|| netdev.into());
    let is_known_by = |interface| {
        known
            .iter()
            .any(|folder| folder.parent == parent && folder.interface == interface)
    };
    if is_known_by(Interface::Ecn) {
        return None;
    }
    let path = format!("{home}/ecn");
    let mut names = ecn_file_names(files, &path);
    if is_known_by(Interface::Debugfs) {
        // debugfs has the values, and lacks only the switch for each priority.
        names.retain(|name| name.contains("/enable/"));
    }
    let found: Vec<File> = names
        .iter()
        .filter_map(|name| read_file(files, &path, name).ok())
        .collect();
    if found.is_empty() {
        return None;
    }
    Some(Folder {
        parent,
        interface: Interface::Ecn,
        path: path.into(),
        netdev: Some(netdev.into()),
        files: found,
    })
}

fn ecn_file_names(files: &dyn Files, ecn_folder: &str) -> Vec<String> {
    let mut names = Vec::new();
    for side in ["roce_rp", "roce_np"] {
        for name in files.names(&format!("{ecn_folder}/{side}")) {
            if name != "enable" {
                names.push(format!("{side}/{name}"));
            }
        }
        for priority in files.names(&format!("{ecn_folder}/{side}/enable")) {
            names.push(format!("{side}/enable/{priority}"));
        }
    }
    names
}

fn unread_files(folders: &[Folder]) -> Option<Gap> {
    let mut failures = Vec::new();
    for folder in folders {
        for file in &folder.files {
            if let Reading::Error(error) = &file.reading {
                failures.push(format!("{} of {}: {error}", file.name, folder.parent));
            }
        }
    }
    let first = failures.first()?;
    let reason = format!(
        "{} could not be read, first {first}",
        counted(failures.len(), "file")
    );
    Some(Gap::new(reason, "The firmware's reason is in dmesg"))
}

/// The NICs that a closed debugfs hides, where others have `ecn` folders.
fn hidden_nics(
    files: &dyn Files,
    devices: &[RdmaDevice],
    folders: &[Folder],
    debugfs_error: &io::Error,
) -> Option<Gap> {
    let is_hidden = |device: &&RdmaDevice| {
        device.kind == DeviceKind::Pf
            && device.vendor_id == Some(MELLANOX)
            && folders
                .iter()
                .all(|folder| Some(&folder.parent) != device.parent.as_ref())
    };
    let hidden = devices
        .iter()
        .filter(is_hidden)
        .map(|device| &device.name)
        .join(", ");
    if hidden.is_empty() {
        return None;
    }
    let coverage = explain_absence(files, devices, Some(debugfs_error));
    let closed = coverage.shortfall()?;
    let reason = format!("{}, and there are no ecn files for {hidden}", closed.reason);
    Some(Gap::new(reason, closed.remedy.clone()))
}

fn explain_absence(
    files: &dyn Files,
    devices: &[RdmaDevice],
    debugfs_error: Option<&io::Error>,
) -> Coverage {
    let unavailable = |reason, remedy| Coverage::Unavailable(Gap::new(reason, remedy));
    let not_applicable = |reason| Coverage::NotApplicable(Gap::new(reason, ""));
    match debugfs_error.and_then(io::Error::raw_os_error) {
        Some(EPERM) => Coverage::Unavailable(explain_lockdown(files)),
        _ if !devices.iter().any(|device| is_mlx5(files, device)) => {
            not_applicable("this host has no mlx5 RDMA device")
        }
        Some(EACCES) => unavailable("only root can read debugfs", RUN_AS_ROOT),
        Some(_) if !is_debugfs_mounted(files) => unavailable(
            "debugfs is not mounted",
            "Mount it: mount -t debugfs none /sys/kernel/debug",
        ),
        _ => not_applicable("not supported: the firmware offers no congestion parameters"),
    }
}

fn explain_lockdown(files: &dyn Files) -> Gap {
    let level = host::lockdown(files).map_or(String::new(), |level| format!(" ({level})"));
    Gap::new(
        format!("kernel lockdown{level} closes debugfs, even to root"),
        "Boot without lockdown (Secure Boot often turns it on), or use the OFED driver, whose ecn \
         files it leaves open",
    )
}

fn is_mlx5(files: &dyn Files, device: &RdmaDevice) -> bool {
    // udev may have renamed the device.
    let driver = || files.link_name(&device.pci?.sysfs_folder(), "driver");
    device.name.starts_with("mlx5") || driver().is_some_and(|driver| driver.contains("mlx5"))
}

fn is_debugfs_mounted(files: &dyn Files) -> bool {
    let mounts = files.read_text(MOUNTS, 16 << 20).unwrap_or_default();
    mounts.lines().any(|line| {
        let place_and_type = line.split(' ').skip(1).take(2);
        place_and_type.eq(["/sys/kernel/debug", "debugfs"])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_printed_signed_is_read_unless_it_was_cut() {
        assert_eq!(interpret("300\n"), Reading::Value(300));
        assert_eq!(interpret("-1\n"), Reading::Value(u32::MAX));
        assert!(matches!(interpret("-214748364\0\0"), Reading::Error(_)));
        assert!(matches!(interpret(""), Reading::Error(_)));
        assert_eq!(interpret("on\n"), Reading::Text("on".into()));
    }
}
