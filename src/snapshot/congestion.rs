//! mlx5's congestion parameters, from debugfs or OFED's `ecn` folders.

use super::host;
use crate::data::advice::RUN_AS_ROOT;
use crate::data::congestion::{File, Folder, Interface, Reading};
use crate::data::pci::MELLANOX;
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::data::{Coverage, Gap, Section, Text, counted};
use crate::files::Files;
use crate::files::last_name;
use itertools::Itertools;
use nix::libc::{EACCES, EINVAL, EPERM};
use std::io;

const DEBUGFS: &str = "/sys/kernel/debug/mlx5";
const NET: &str = "/sys/class/net";
const ECN_SIDES: [&str; 2] = ["roce_rp", "roce_np"];

pub fn read(files: &dyn Files, devices: &[RdmaDevice]) -> Section<Vec<Folder>> {
    let debugfs = read_debugfs(files);
    let mut folders = debugfs.as_ref().cloned().unwrap_or_default();
    for netdev in files.names(NET) {
        let folder = read_ecn(files, &netdev, &folders);
        folders.extend(folder);
    }
    let failed: Vec<_> = (folders
        .iter()
        .flat_map(|folder| folder.files.iter().map(move |file| (folder, file))))
    .filter_map(|(folder, file)| match &file.reading {
        Reading::Error(error) => Some(format!("{} of {}: {error}", file.name, folder.parent)),
        _ => None,
    })
    .collect();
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
    let coverage = match failed.first() {
        _ if folders.is_empty() => explain_absence(files, devices, debugfs.err()),
        None if debugfs.is_err() && !hidden.is_empty() => {
            let closed = explain_absence(files, devices, debugfs.err())
                .shortfall()
                .cloned();
            Coverage::partial_if(closed.map(|gap| {
                Gap::new(
                    format!("{}, and there are no ecn files for {hidden}", gap.reason),
                    gap.remedy,
                )
            }))
        }
        Some(first) => {
            let reason = format!(
                "{} could not be read, first {first}",
                counted(failed.len(), "file")
            );
            Coverage::Partial(Gap::new(reason, "The firmware's reason is in dmesg"))
        }
        None => Coverage::Complete,
    };
    Section::read_now(coverage, folders)
}

/// Reads one parameter, with one firmware command.
pub fn read_value(files: &dyn Files, path: &str) -> io::Result<Reading> {
    let text = files.attribute(path)?;
    let line = text.split(['\n', '\0']).next().unwrap_or_default().trim();
    // Older kernels print the value signed, into a buffer that loses the last digit of the longest negatives.
    let is_cut = line.starts_with('-') && line.len() == 10 && text.len() > 11;
    Ok(match line.parse::<i64>() {
        Ok(_) if is_cut => Reading::Error("this kernel cuts off so large a value".into()),
        Ok(number) if (i32::MIN.into()..=u32::MAX.into()).contains(&number) => {
            Reading::Value(number as u32)
        }
        _ if line.is_empty() => Reading::Error("the firmware did not answer".into()),
        _ => Reading::Text(text.trim().into()),
    })
}

fn read_file(files: &dyn Files, folder: &str, name: &str) -> io::Result<File> {
    let reading = match read_value(files, &format!("{folder}/{name}")) {
        // Under lockdown each attempt is logged, so one is enough.
        Err(error) if matches!(error.raw_os_error(), Some(EPERM | EACCES)) => return Err(error),
        Err(error) => Reading::Error(error.to_string().into()),
        Ok(reading) => reading,
    };
    Ok(File {
        name: name.into(),
        reading,
    })
}

fn read_debugfs(files: &dyn Files) -> io::Result<Vec<Folder>> {
    files.list(DEBUGFS)?;
    let mut folders = Vec::new();
    for parent in files.names(DEBUGFS) {
        let path = format!("{DEBUGFS}/{parent}/cc_params");
        let mut read: Vec<File> = files
            .names(&path)
            .iter()
            .map(|name| read_file(files, &path, name))
            .collect::<Result<_, _>>()?;
        // Some kernels make these files even where the firmware lacks the parameters.
        let unsupported = Reading::Error(io::Error::from_raw_os_error(EINVAL).to_string().into());
        read.retain(|file| !file.name.starts_with("rtt_resp_") || file.reading != unsupported);
        if !read.is_empty() {
            folders.push(Folder {
                parent: parent.into(),
                interface: Interface::Debugfs,
                path: path.into(),
                netdev: None,
                files: read,
            });
        }
    }
    Ok(folders)
}

/// Where debugfs has the values already, only the per-priority switches are read: it has no such files.
fn read_ecn(files: &dyn Files, netdev: &str, found: &[Folder]) -> Option<Folder> {
    files.list(&format!("{NET}/{netdev}/ecn")).ok()?;
    // A path through the PCI device cannot come to mean another NIC when netdevs are renamed.
    let home = files
        .follow(NET, netdev)
        .unwrap_or_else(|| format!("{NET}/{netdev}"));
    let device = files.follow(&home, "device").or_else(|| {
        Some(
            home.strip_prefix("/sys/devices")?
                .rsplit_once("/net/")?
                .0
                .to_owned(),
        )
    });
    let parent = Text::from(device.as_deref().map_or(netdev, last_name));
    let has = |interface| {
        found
            .iter()
            .any(|folder| folder.parent == parent && folder.interface == interface)
    };
    let path = format!("{home}/ecn");
    let mut names = Vec::new();
    for side in ECN_SIDES.iter().filter(|_| !has(Interface::Ecn)) {
        let values = files
            .names(&format!("{path}/{side}"))
            .into_iter()
            .filter(|name| name != "enable");
        names.extend(
            values
                .filter(|_| !has(Interface::Debugfs))
                .map(|name| format!("{side}/{name}")),
        );
        names.extend(
            files
                .names(&format!("{path}/{side}/enable"))
                .iter()
                .map(|priority| format!("{side}/enable/{priority}")),
        );
    }
    let read: Vec<File> = names
        .iter()
        .filter_map(|name| read_file(files, &path, name).ok())
        .collect();
    let netdev = Some(netdev.into());
    (!read.is_empty()).then(|| Folder {
        parent,
        interface: Interface::Ecn,
        path: path.into(),
        netdev,
        files: read,
    })
}

fn explain_absence(
    files: &dyn Files,
    devices: &[RdmaDevice],
    error: Option<io::Error>,
) -> Coverage {
    // udev may have renamed the device.
    let is_mlx5 = |device: &RdmaDevice| {
        let driver = || {
            files
                .link(&format!("{}/driver", device.pci?.sysfs_folder()))
                .ok()
        };
        device.name.starts_with("mlx5") || driver().is_some_and(|driver| driver.contains("mlx5"))
    };
    let is_mounted = || {
        let mounts = files
            .read_text("/proc/mounts", 16 << 20)
            .unwrap_or_default();
        mounts.lines().any(|line| {
            line.split(' ')
                .skip(1)
                .take(2)
                .eq(["/sys/kernel/debug", "debugfs"])
        })
    };
    let unavailable = |reason: &str, remedy: &str| Coverage::Unavailable(Gap::new(reason, remedy));
    match error.as_ref().and_then(io::Error::raw_os_error) {
        Some(EPERM) => {
            let level = host::lockdown(files).map_or(String::new(), |level| format!(" ({level})"));
            unavailable(
                &format!("kernel lockdown{level} closes debugfs, even to root"),
                "Boot without lockdown (Secure Boot often turns it on), or use the OFED driver, whose ecn files it leaves open",
            )
        }
        _ if !devices.iter().any(is_mlx5) => {
            Coverage::NotApplicable(Gap::new("this host has no mlx5 RDMA device", ""))
        }
        Some(EACCES) => unavailable("only root can read debugfs", RUN_AS_ROOT),
        Some(_) if !is_mounted() => unavailable(
            "debugfs is not mounted",
            "Mount it: mount -t debugfs none /sys/kernel/debug",
        ),
        _ => Coverage::NotApplicable(Gap::new(
            "not supported: the firmware offers no congestion parameters",
            "",
        )),
    }
}
