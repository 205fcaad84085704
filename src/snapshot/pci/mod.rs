//! The PCI tree, from sysfs and config space.

mod config_space;
mod function;
mod names;

use super::collector::Sources;
use super::{Area, Declaration, Part, Period, Snapshot};
use crate::data::advice::ASK_FOR_PCI;
use crate::data::config::{EXTENDED, STANDARD};
use crate::data::devices::Role;
use crate::data::pci::{Function, MELLANOX, Pci, Recorded};
use crate::data::{Blob, Coverage, Gap, PciAddress, Section, counted};
use crate::files::Files;
use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub type Data = Pci;

pub(super) const DEVICES: &str = "/sys/bus/pci/devices";

pub(super) const DECLARATION: Declaration = Declaration {
    name: "PCI tree",
    area: Area::Pcie,
    paths: &[
        DEVICES,
        "/sys/devices",
        "/sys/kernel/iommu_groups",
        names::DEBIAN_DATABASE,
        names::RED_HAT_DATABASE,
    ],
    needs: &[],
    period: Period::Every(Duration::from_secs(5)),
    usual: Part::Pci(Options {
        depth: Depth::Walk,
        wait_for_vpd: true,
        afresh: false,
    }),
    thorough: Part::Pci(THOROUGH),
    has_counters: true,
    progress_noun: None,
    ask_for: ASK_FOR_PCI,
    carry_over: Some(keep_steady_error_counts),
};

const THOROUGH: Options = Options {
    depth: Depth::Whole,
    wait_for_vpd: true,
    afresh: true,
};
/// The thorough reading, for a screen that should not stay empty while VPD is read.
pub(crate) const WITHOUT_WAITING: Part = Part::Pci(Options {
    wait_for_vpd: false,
    ..THOROUGH
});

const VPD_PATIENCE: Duration = Duration::from_secs(5);

/// How to read the tree.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    depth: Depth,
    wait_for_vpd: bool,
    /// Otherwise only what can change is read again, and only on the way to a GPU or a NIC.
    afresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Depth {
    /// Only the registers that a capability walk needs.
    Walk,
    /// Also the whole config space of GPUs, NICs and their bridges, for a dump.
    Whole,
}

fn by_address(functions: &[Function]) -> BTreeMap<PciAddress, &Function> {
    functions
        .iter()
        .map(|function| (function.address, function))
        .collect()
}

/// A fresh reading forgets a rise in AER counts, but not that they have stood still. Otherwise each
/// refresh would be a change, and the timeline would hold another tree for it.
fn keep_steady_error_counts(earlier: &Snapshot, newer: &mut Snapshot) {
    let known = by_address(&earlier.pci.functions);
    let mut steady = Vec::new();
    for (index, function) in newer.pci.functions.iter().enumerate() {
        if function.aer.is_some()
            && function.aer_earlier.is_none()
            && let Some(before) = known.get(&function.address)
            && before.aer_earlier == function.aer
        {
            steady.push(index);
        }
    }
    for index in steady {
        let function = &mut Arc::make_mut(&mut newer.pci.data).functions[index];
        function.aer_earlier = function.aer;
    }
}

pub(super) fn read(sources: &Sources, options: Options) -> Result<Section<Data>> {
    let files = sources.files;
    let addresses: Vec<PciAddress> = match files.list(DEVICES) {
        Ok(names) => names
            .iter()
            .filter_map(|name| name.parse().ok())
            .sorted()
            .collect(),
        Err(error) => {
            let gap = Gap::new(format!("{DEVICES}: {error}"), "Mount sysfs");
            return Ok(Section::empty(Coverage::Unavailable(gap)));
        }
    };
    let earlier: &[Function] = if options.afresh {
        &[]
    } else {
        &sources.known.pci.functions
    };
    let mut functions = read_functions(files, &addresses, options.depth, earlier);
    if options.depth == Depth::Whole {
        read_whole_config_spaces(files, &mut functions);
    }
    let late_vpd = attach_vpd(sources, &mut functions, options.wait_for_vpd);
    let coverage = Coverage::partial_if(hidden_config_space(&functions).or(late_vpd));
    Ok(Section::undated(
        coverage,
        Pci {
            functions,
            recorded: Recorded::EVERYTHING,
        },
    ))
}

fn read_functions(
    files: &dyn Files,
    addresses: &[PciAddress],
    depth: Depth,
    earlier: &[Function],
) -> Vec<Function> {
    let known = by_address(earlier);
    let watched = on_gpu_or_nic_path(earlier);
    let read_one = |address: &PciAddress| match known.get(address) {
        None => function::read_new(files, *address, depth),
        Some(function) if watched.contains(address) => function::read_again(files, function),
        Some(function) => (*function).clone(),
    };
    let mut functions: Vec<Function> = addresses.par_iter().with_min_len(8).map(read_one).collect();
    if addresses.iter().any(|address| !known.contains_key(address)) {
        names::add_names(files, &mut functions);
    }
    functions
}

/// GPUs and RDMA adapters, with the bridges above them.
fn on_gpu_or_nic_path(functions: &[Function]) -> BTreeSet<PciAddress> {
    let by_address = by_address(functions);
    let mut found = BTreeSet::new();
    for function in functions {
        if !Role::of(function).is_gpudirect_end() && !is_mellanox_adapter(function) {
            continue;
        }
        let mut next = Some(function.address);
        while let Some(address) = next
            && found.insert(address)
        {
            next = by_address
                .get(&address)
                .and_then(|function| function.parent);
        }
    }
    found
}

fn is_mellanox_adapter(function: &Function) -> bool {
    function.vendor_id == Some(MELLANOX)
        && function.physical_function.is_none()
        && !function.is_bridge()
}

fn read_whole_config_spaces(files: &dyn Files, functions: &mut [Function]) {
    let wanted = on_gpu_or_nic_path(functions);
    for function in functions {
        if !wanted.contains(&function.address) || function.asleep {
            continue;
        }
        let path = format!("{}/config", function.address.sysfs_folder());
        if let Ok(bytes) = files.read(&path, EXTENDED) {
            function.config = Some(Blob::new(bytes));
        }
    }
}

/// Only NVIDIA's adapters are asked, since some other devices misbehave when their VPD is read.
fn attach_vpd(sources: &Sources, functions: &mut [Function], waits: bool) -> Option<Gap> {
    let adapters: Vec<PciAddress> = functions
        .iter()
        .filter(|function| is_mellanox_adapter(function) && !function.asleep)
        .map(|function| function.address)
        .collect();
    let patience = if waits { VPD_PATIENCE } else { Duration::ZERO };
    let mut answers = sources.vpd.get(&adapters, patience);
    for function in functions {
        if let Some(vpd) = answers.read.remove(&function.address) {
            function.vpd = Some(vpd);
        }
    }
    if answers.late.is_empty() || !waits {
        return None;
    }
    let late = answers.late.iter().join(", ");
    let reason = format!(
        "the VPD of {late} did not answer in {} s",
        patience.as_secs()
    );
    Some(Gap::new(reason, "Look for VPD timeouts in dmesg"))
}

fn hidden_config_space(functions: &[Function]) -> Option<Gap> {
    let is_short = |function: &&Function| {
        !function.asleep
            && function
                .config
                .as_ref()
                .is_none_or(|config| config.len() < STANDARD)
    };
    let short = functions.iter().filter(is_short).count();
    if short == 0 {
        return None;
    }
    let functions = counted(short, "function");
    Some(Gap::new(
        format!("config space ends at 64 bytes on {functions}, so ACS and ATS are hidden"),
        "Run it as root, with sudo; in a container, with CAP_SYS_ADMIN",
    ))
}
