//! One function's folder in sysfs.

use super::{DEVICES, Depth, config_space};
use crate::data::pci::{AerCounts, Function, Link, SUBSYSTEMS, generation};
use crate::data::{PciAddress, Text, parse_hex};
use crate::files::Files;

/// A function has six BARs. The lines after them in `resource` are its ROM and its VFs'.
const BARS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Power {
    On,
    /// Its config space can be read without waking it.
    D3Hot,
    D3Cold,
}

impl Power {
    fn named(state: Option<Text>) -> Self {
        match state.as_deref() {
            Some("D3cold") => Self::D3Cold,
            Some(state) if state.starts_with("D3") => Self::D3Hot,
            _ => Self::On,
        }
    }
}

/// Listed once, which is quicker than trying each of the files that most functions lack.
struct Folder<'a> {
    files: &'a dyn Files,
    path: String,
    entries: Vec<String>,
}

pub(super) fn read_new(files: &dyn Files, address: PciAddress, depth: Depth) -> Function {
    let real_path = files.follow(DEVICES, &address.to_string());
    let folder = Folder::open(
        files,
        real_path.clone().unwrap_or_else(|| address.sysfs_folder()),
    );
    let mut function = Function {
        address,
        parent: real_path.as_deref().and_then(parent_in),
        sysfs_path: real_path.map(Text::from),
        vendor_id: folder.hex("vendor"),
        device_id: folder.hex("device"),
        class: folder.hex("class"),
        numa_node: files.number(&folder.path, "numa_node"),
        physical_function: folder
            .link_name("physfn")
            .and_then(|name| name.parse().ok()),
        iommu_group: folder
            .link_name("iommu_group")
            .and_then(|name| name.parse().ok()),
        ..Function::default()
    };
    if depth == Depth::Whole {
        function.subsystem_ids = folder
            .hex("subsystem_vendor")
            .zip(folder.hex("subsystem_device"));
    }
    folder.read_driver_state(&mut function);
    folder.read_hardware_state(&mut function);
    function
}

/// Reads only what can change, and keeps the first AER counts to measure a rise from.
pub(super) fn read_again(files: &dyn Files, known: &Function) -> Function {
    let real_path = files.follow(DEVICES, &known.address.to_string());
    let folder = Folder::open(
        files,
        real_path.unwrap_or_else(|| known.address.sysfs_folder()),
    );
    let mut function = known.clone();
    folder.read_driver_state(&mut function);
    folder.read_hardware_state(&mut function);
    if let (Some(first), Some(latest)) = (known.aer_earlier.or(known.aer), function.aer) {
        function.aer_earlier = Some(first.lowered_to(latest));
    }
    function
}

fn parent_in(real_path: &str) -> Option<PciAddress> {
    let (above, _) = real_path.rsplit_once('/')?;
    PciAddress::last_in(above)
}

/// From a line of `resource`: the first address, the last, and flags.
fn bar_size(line: &str) -> Option<u64> {
    let mut words = line.split_whitespace();
    let first: u64 = parse_hex(words.next()?)?;
    let last: u64 = parse_hex(words.next()?)?;
    if last <= first {
        return None;
    }
    (last - first).checked_add(1)
}

impl<'a> Folder<'a> {
    fn open(files: &'a dyn Files, path: String) -> Self {
        let entries = files.list(&path).unwrap_or_default();
        Self {
            files,
            path,
            entries,
        }
    }

    fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry == name)
    }

    fn text(&self, name: &str) -> Option<Text> {
        self.files.text(&self.path, name)
    }

    fn hex<T: TryFrom<u64>>(&self, name: &str) -> Option<T> {
        self.files.hex(&self.path, name)
    }

    fn link_name(&self, name: &str) -> Option<Text> {
        if !self.has(name) {
            return None;
        }
        self.files.link_name(&self.path, name)
    }

    fn read_driver_state(&self, function: &mut Function) {
        function.driver = self.link_name("driver");
        if function.iommu_group.is_some() {
            function.iommu_domain = self.text("iommu_group/type");
        }
        let auxiliary = self
            .entries
            .iter()
            .filter(|name| name.starts_with("mlx5_core."));
        function.auxiliary = auxiliary.map(|name| name.as_str().into()).collect();
        function.auxiliary.sort();
        function.devices.clear();
        for subsystem in SUBSYSTEMS.into_iter().filter(|name| self.has(name)) {
            let names = self.files.names(&format!("{}/{subsystem}", self.path));
            function.devices.insert(
                subsystem.into(),
                names.into_iter().map(Text::from).collect(),
            );
        }
    }

    fn read_hardware_state(&self, function: &mut Function) {
        if function.is_display_or_accelerator() {
            function.largest_bar = self.largest_bar();
        }
        if self.has("aer_dev_correctable") {
            function.aer = self.aer_counts();
        }
        let power = self.power();
        function.asleep = self.would_config_read_wake(function, power);
        if function.asleep {
            log::debug!(
                "skipped the config space of {}: it is asleep",
                function.address
            );
        } else {
            let file = self.files.open(&format!("{}/config", self.path));
            let earlier = function.config.take();
            function.config = file
                .ok()
                .and_then(|file| config_space::walk(&*file, earlier));
        }
        // The link files wake it from any state.
        let has_own_link = function.physical_function.is_none() && self.has("current_link_speed");
        function.link = if has_own_link && power == Power::On {
            self.link()
        } else {
            Link::default()
        };
    }

    fn power(&self) -> Power {
        if !self.has("power_state") {
            return Power::On;
        }
        let power = Power::named(self.text("power_state"));
        // The kernel also says D3cold of a device that has fallen off the bus, though it never
        // suspended it.
        if power == Power::D3Cold && self.text("power/runtime_status").as_deref() == Some("active")
        {
            return Power::On;
        }
        power
    }

    /// A config read resumes the bridge above, and the device itself from D3cold.
    fn would_config_read_wake(&self, function: &Function, power: Power) -> bool {
        match power {
            Power::On => false,
            Power::D3Cold => true,
            Power::D3Hot => function.parent.is_some_and(|bridge| {
                Power::named(self.files.text(&bridge.sysfs_folder(), "power_state")) != Power::On
            }),
        }
    }

    fn link(&self) -> Link {
        let speed = |name| generation(&self.text(name)?);
        let width = |name| {
            self.files
                .number(&self.path, name)
                .filter(|width| (1..=32).contains(width))
        };
        Link {
            speed: speed("current_link_speed"),
            width: width("current_link_width"),
            max_speed: speed("max_link_speed"),
            max_width: width("max_link_width"),
        }
    }

    fn largest_bar(&self) -> Option<u64> {
        let resources = self
            .files
            .attribute(&format!("{}/resource", self.path))
            .ok()?;
        resources.lines().take(BARS).filter_map(bar_size).max()
    }

    fn aer_counts(&self) -> Option<AerCounts> {
        Some(AerCounts {
            correctable: self.aer_total("correctable")?,
            nonfatal: self.aer_total("nonfatal").unwrap_or(0),
            fatal: self.aer_total("fatal").unwrap_or(0),
        })
    }

    fn aer_total(&self, severity: &str) -> Option<u64> {
        let text = self
            .files
            .attribute(&format!("{}/aer_dev_{severity}", self.path))
            .ok()?;
        let line = text.lines().find(|line| line.starts_with("TOTAL_ERR"))?;
        line.rsplit(' ').next()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_runs_to_its_last_address_and_an_unused_one_has_no_size() {
        assert_eq!(
            bar_size("0x00000000a0000000 0x00000000afffffff 0x14220c"),
            Some(256 << 20)
        );
        assert_eq!(bar_size("0x0000000000000000 0x0000000000000000 0x0"), None);
    }
}
