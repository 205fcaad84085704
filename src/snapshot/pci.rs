//! The PCI tree, from sysfs and config space.

use super::pci_ids;
use crate::data::config::{self, EXTENDED, HEADER, STANDARD};
use crate::data::pci::{
    AerCounts, Function, Link, MELLANOX, Pci, Recorded, SUBSYSTEMS, generation,
};
use crate::data::{Blob, Coverage, Gap, PciAddress, Section, Text, counted, parse_hex};
use crate::files::{Files, Handle};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

const DEVICES: &str = "/sys/bus/pci/devices";

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Depth {
    /// Only the registers that a capability walk needs.
    Walk,
    /// Also the whole config space of GPUs, NICs and their bridges, for a dump.
    Whole,
}

/// With an `earlier` reading, only what can change is read again, and only where it matters.
pub fn read(files: &dyn Files, depth: Depth, earlier: &Pci) -> Section<Pci> {
    let mut addresses: Vec<PciAddress> = match files.list(DEVICES) {
        Ok(names) => names.iter().filter_map(|name| name.parse().ok()).collect(),
        Err(error) => {
            return Section::empty(Coverage::Unavailable(Gap::new(
                format!("{DEVICES}: {error}"),
                "Mount sysfs",
            )));
        }
    };
    addresses.sort();
    let known: BTreeMap<PciAddress, &Function> =
        earlier.functions.iter().map(|f| (f.address, f)).collect();
    let watched = on_gpu_or_nic_path(&earlier.functions);
    let mut functions: Vec<Function> = (addresses.par_iter().with_min_len(8))
        .map(|address| match known.get(address) {
            Some(known) if !watched.contains(address) => (*known).clone(),
            known => read_function(files, *address, depth, known.copied()),
        })
        .collect();
    if functions
        .iter()
        .any(|function| !known.contains_key(&function.address))
    {
        pci_ids::name(files, &mut functions);
    }
    if depth == Depth::Whole {
        let wanted = on_gpu_or_nic_path(&functions);
        let is_due = |f: &&mut Function| {
            wanted.contains(&f.address) && !watched.contains(&f.address) && !f.asleep
        };
        for function in functions.iter_mut().filter(is_due) {
            if let Ok(bytes) = files.read(
                &format!("{}/config", function.address.sysfs_folder()),
                EXTENDED,
            ) {
                function.config = Some(Blob::new(bytes));
            }
        }
    }
    let is_short = |f: &&Function| {
        !f.asleep
            && f.config
                .as_ref()
                .is_none_or(|config| config.len() < STANDARD)
    };
    let gap = Some(functions.iter().filter(is_short).count())
        .filter(|short| *short > 0)
        .map(|short| {
            let reason = format!(
                "config space ends at 64 bytes on {}, so ACS and ATS are hidden",
                counted(short, "function")
            );
            Gap::new(
                reason,
                "Run it as root, with sudo; in a container, with CAP_SYS_ADMIN",
            )
        });
    let recorded = Recorded {
        every_function: true,
        parents: true,
        iommu_groups: true,
        drivers: true,
        device_names: true,
        every_class: true,
    };
    Section::read_now(
        Coverage::partial_if(gap),
        Pci {
            functions,
            recorded,
        },
    )
}

/// Displays, accelerators and RDMA adapters, with the bridges above them.
fn on_gpu_or_nic_path(functions: &[Function]) -> BTreeSet<PciAddress> {
    let parents: BTreeMap<_, _> = functions
        .iter()
        .filter_map(|f| Some((f.address, f.parent?)))
        .collect();
    let is_gpu = |f: &Function| {
        matches!(f.vendor_id, Some(0x10de | 0x1002 | 0x8086 | 0x1da3))
            && matches!(f.base_class(), Some(0x03 | 0x12))
    };
    let mut found = BTreeSet::new();
    for function in functions
        .iter()
        .filter(|f| f.physical_function.is_none() && (is_gpu(f) || is_rdma_adapter(f)))
    {
        let mut next = Some(function.address);
        while let Some(address) = next.filter(|address| found.insert(*address)) {
            next = parents.get(&address).copied();
        }
    }
    found
}

pub(super) fn is_rdma_adapter(function: &Function) -> bool {
    !function.names("infiniband").is_empty()
        || (function.vendor_id == Some(MELLANOX) && function.base_class() != Some(0x06))
}

fn read_function(
    files: &dyn Files,
    address: PciAddress,
    depth: Depth,
    known: Option<&Function>,
) -> Function {
    let real_path = files.follow(DEVICES, &address.to_string());
    let folder = &real_path.clone().unwrap_or_else(|| address.sysfs_folder());
    let entries = files.list(folder).unwrap_or_default();
    let has = |name: &str| entries.iter().any(|entry| entry == name);
    let link_name = |name| has(name).then(|| files.link_name(folder, name)).flatten();
    let mut function = known.cloned().unwrap_or_else(|| Function {
        address,
        parent: real_path
            .as_ref()
            .and_then(|path| PciAddress::last_in(path.rsplit_once('/')?.0)),
        sysfs_path: real_path.as_deref().map(Text::from),
        vendor_id: files.hex(folder, "vendor"),
        device_id: files.hex(folder, "device"),
        class: files.hex(folder, "class"),
        subsystem_ids: (depth == Depth::Whole)
            .then(|| {
                files
                    .hex(folder, "subsystem_vendor")
                    .zip(files.hex(folder, "subsystem_device"))
            })
            .flatten(),
        numa_node: files.number(folder, "numa_node"),
        physical_function: link_name("physfn").and_then(|name| name.parse().ok()),
        iommu_group: link_name("iommu_group").and_then(|name| name.parse().ok()),
        ..Function::default()
    });
    function.driver = link_name("driver");
    function.iommu_domain = function
        .iommu_group
        .and_then(|_| files.text(folder, "iommu_group/type"));
    function.auxiliary = entries
        .iter()
        .filter(|name| name.starts_with("mlx5_core."))
        .map(|name| name.as_str().into())
        .collect();
    function.auxiliary.sort();
    let named = |subsystem: &str| {
        files
            .names(&format!("{folder}/{subsystem}"))
            .into_iter()
            .map(Text::from)
            .collect()
    };
    function.devices = SUBSYSTEMS
        .into_iter()
        .filter(|name| has(name))
        .map(|name| (name.into(), named(name)))
        .collect();
    if matches!(function.base_class(), Some(0x03 | 0x12)) {
        function.largest_bar = largest_bar(files, folder);
    }
    if has("aer_dev_correctable") {
        function.aer_earlier = function.aer_earlier.or(function.aer);
        function.aer = aer_counts(files, folder);
    }

    // A config read resumes the bridge above, and the device itself from D3cold. The link files resume it from any state.
    let power = has("power_state")
        .then(|| files.text(folder, "power_state"))
        .flatten();
    // The kernel also says D3cold of a device that has fallen off the bus, though it never suspended it.
    let is_lost = |state: &Text| {
        state.as_str() == "D3cold"
            && files.text(folder, "power/runtime_status").as_deref() == Some("active")
    };
    let power = power.filter(|state| !is_lost(state));
    let sleeps = |state: &Option<Text>| state.as_ref().is_some_and(|state| state.starts_with("D3"));
    let bridge_sleeps = || {
        function
            .parent
            .is_some_and(|parent| sleeps(&files.text(&parent.sysfs_folder(), "power_state")))
    };
    function.asleep = power.as_deref() == Some("D3cold") || (sleeps(&power) && bridge_sleeps());
    function.link = Link::default();
    if !function.asleep {
        let earlier = function.config.take();
        function.config = files
            .open(&format!("{folder}/config"))
            .ok()
            .and_then(|file| walk_config(&*file, earlier));
    }
    if !sleeps(&power) && function.physical_function.is_none() && has("current_link_speed") {
        let speed = |name| generation(&files.text(folder, name)?);
        let width = |name| {
            files
                .number(folder, name)
                .filter(|width| (1..=32).contains(width))
        };
        function.link = Link {
            speed: speed("current_link_speed"),
            width: width("current_link_width"),
            max_speed: speed("max_link_speed"),
            max_width: width("max_link_width"),
        };
    }
    function
}

/// Reads the header and the capabilities, and nothing between: some chips hang on undefined registers.
pub fn walk_config(file: &dyn Handle, earlier: Option<Blob>) -> Option<Blob> {
    let mut bytes = earlier.map_or(Vec::new(), |blob| blob.to_vec());
    bytes.resize(EXTENDED, 0);
    let mut fetch = |offset: usize, length: usize| {
        let part = &mut bytes[offset..EXTENDED.min(offset + length)];
        (file.read_at(part, offset as u64).ok()? == part.len())
            .then(|| config::dword(part, 0))
            .flatten()
    };
    fetch(0, HEADER)?;
    // Without privilege the file simply ends early, whatever its size says.
    let mut readable = if fetch(HEADER, 4).is_some() {
        STANDARD
    } else {
        HEADER
    };
    let (capabilities, _) = config::walk(|offset| {
        let value = fetch(offset, 4)?;
        readable = if offset >= STANDARD {
            EXTENDED
        } else {
            readable
        };
        Some(value)
    });
    for capability in capabilities
        .into_iter()
        .filter(|capability| capability.decoded_length() > 4)
    {
        fetch(capability.offset, capability.decoded_length());
    }
    bytes.truncate(readable);
    bytes.shrink_to_fit();
    Some(Blob::new(bytes))
}

fn largest_bar(files: &dyn Files, folder: &str) -> Option<u64> {
    let size = |line: &str| {
        let mut numbers = line.split_whitespace().map(parse_hex::<u64>);
        let (start, end) = (numbers.next()??, numbers.next()??);
        end.checked_sub(start)
            .filter(|span| *span > 0)?
            .checked_add(1)
    };
    files
        .attribute(&format!("{folder}/resource"))
        .ok()?
        .lines()
        .take(6)
        .filter_map(size)
        .max()
}

fn aer_counts(files: &dyn Files, folder: &str) -> Option<AerCounts> {
    let total = |kind: &str| {
        let text = files.attribute(&format!("{folder}/aer_dev_{kind}")).ok()?;
        text.lines()
            .find(|line| line.starts_with("TOTAL_ERR"))?
            .rsplit(' ')
            .next()?
            .parse()
            .ok()
    };
    Some(AerCounts {
        correctable: total("correctable")?,
        nonfatal: total("nonfatal").unwrap_or(0),
        fatal: total("fatal").unwrap_or(0),
    })
}
