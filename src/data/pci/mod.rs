//! PCI functions. Sources know different amounts, so most facts are optional.

use super::limits::{self, BlobTally};
use super::{Blob, PciAddress, Rise, Text, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const MELLANOX: u16 = 0x15b3;
/// The subsystems whose device names are kept.
pub const SUBSYSTEMS: [&str; 4] = ["infiniband", "net", "drm", "nvme"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pci {
    #[serde(deserialize_with = "read_functions")]
    pub functions: Vec<Function>,
    #[serde(rename = "holds")]
    pub recorded: Recorded,
}

impl Pci {
    /// Whether the source would have named this function's driver.
    pub fn shows_driver_of(&self, function: &Function) -> bool {
        function.driver.is_some() || (self.recorded.drivers && !function.partial)
    }

    /// Whether the source would have named this function's IOMMU group.
    pub fn shows_group_of(&self, function: &Function) -> bool {
        function.iommu_group.is_some() || (self.recorded.iommu_groups && !function.partial)
    }
}

fn read_functions<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Function>, D::Error> {
    let mut blobs = BlobTally::default();
    let admit = |function: &Function| blobs.add(function.config.as_ref(), function.vpd.as_ref());
    limits::read_list(deserializer, limits::MOST_FUNCTIONS, admit)
}

/// What the source records, so that a missing value means "none" and not "not known".
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recorded {
    /// False for a file that is cut off.
    pub every_function: bool,
    /// False for `lspci` with no `-v`, which gives no bus numbers.
    pub parents: bool,
    pub iommu_groups: bool,
    pub drivers: bool,
    pub device_names: bool,
    /// False for `rdma_topo`'s dumps, which leave out chipset functions.
    pub every_class: bool,
}

impl Recorded {
    /// As sysfs does.
    pub const EVERYTHING: Self = Self {
        every_function: true,
        parents: true,
        iommu_groups: true,
        drivers: true,
        device_names: true,
        every_class: true,
    };
}

/// A function, as sysfs or a listing gives it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Function {
    pub address: PciAddress,
    pub parent: Option<PciAddress>,
    #[serde(skip_serializing_if = "is_default")]
    pub sysfs_path: Option<Text>,
    pub vendor_id: Option<u16>,
    pub device_id: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub subsystem_ids: Option<(u16, u16)>,
    pub class: Option<u32>,
    /// The vendor's and device's names from `pci.ids`.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Text>,
    /// What was not read of it is zero.
    #[serde(skip_serializing_if = "is_default")]
    pub config: Option<Blob>,
    #[serde(skip_serializing_if = "is_default")]
    pub vpd: Option<Blob>,
    /// Stands in for `config` when another tool has decoded it.
    #[serde(skip_serializing_if = "is_default")]
    pub decoded: Option<Registers>,
    /// From sysfs's link files, which need no root.
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    pub numa_node: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub iommu_group: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub iommu_domain: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub driver: Option<Text>,
    /// Left unread, since reading would have woken it or its bridge.
    #[serde(skip_serializing_if = "is_default")]
    pub asleep: bool,
    /// Its record is cut off, or briefer than the others, so that a missing driver or group proves nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub physical_function: Option<PciAddress>,
    /// Device names, by subsystem.
    #[serde(skip_serializing_if = "is_default")]
    pub devices: BTreeMap<Text, Vec<Text>>,
    /// Auxiliary devices, such as `mlx5_core.rdma.0`.
    #[serde(skip_serializing_if = "is_default")]
    pub auxiliary: Vec<Text>,
    /// The size of the largest memory BAR, in bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub largest_bar: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub aer: Option<AerCounts>,
    /// The first reading, when there were several.
    #[serde(skip_serializing_if = "is_default")]
    pub aer_earlier: Option<AerCounts>,
}

/// Whether these are the ids of an mlx5 VF. A guest has no other way to tell.
pub fn has_vf_ids(vendor: Option<u16>, device: Option<u16>) -> bool {
    vendor == Some(MELLANOX)
        && matches!(
            device,
            Some(0x1014 | 0x1016 | 0x1018 | 0x101a | 0x101c | 0x101e)
        )
}

impl Function {
    pub fn names(&self, subsystem: &str) -> &[Text] {
        self.devices.get(subsystem).map_or(&[], Vec::as_slice)
    }

    pub fn is_passed_through(&self) -> bool {
        self.driver
            .as_ref()
            .is_some_and(|driver| driver.contains("vfio"))
    }

    pub fn has_rdma_device(&self) -> bool {
        !self.names("infiniband").is_empty()
    }

    pub fn is_bridge(&self) -> bool {
        self.base_class() == Some(0x06)
    }

    pub fn is_display_or_accelerator(&self) -> bool {
        matches!(self.base_class(), Some(0x03 | 0x12))
    }

    pub fn base_class(&self) -> Option<u8> {
        self.class.map(|class| (class >> 16) as u8)
    }

    /// Whether `rdma_topo` leaves this class out of its dumps.
    pub fn is_chipset(&self) -> bool {
        matches!(
            self.class.map(|class| class >> 8),
            Some(0x0600 | 0x0601 | 0x0807 | 0x0880 | 0x1101 | 0x1300)
        )
    }
}

/// The errors that Advanced Error Reporting has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AerCounts {
    pub correctable: u64,
    pub nonfatal: u64,
    pub fatal: u64,
}

impl AerCounts {
    pub fn uncorrectable(self) -> u64 {
        self.fatal.saturating_add(self.nonfatal)
    }

    /// A count that was reset shows no rise.
    pub fn rise_since(self, earlier: Self) -> Self {
        let rise = |before, after| Rise::between(before, after).exact().unwrap_or(0);
        Self {
            correctable: rise(earlier.correctable, self.correctable),
            nonfatal: rise(earlier.nonfatal, self.nonfatal),
            fatal: rise(earlier.fatal, self.fatal),
        }
    }
}

/// One end of a PCIe link. Speeds are generations: 5 is 32 GT/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub speed: Option<u8>,
    pub width: Option<u8>,
    pub max_speed: Option<u8>,
    pub max_width: Option<u8>,
}

/// Reads the generation from text such as `32.0 GT/s PCIe` or `8GT/s`.
pub fn generation(text: &str) -> Option<u8> {
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let transfers: f32 = text[..end].parse().ok()?;
    (1..)
        .zip([2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0])
        .find(|(_, known)| *known == transfers)
        .map(|(code, _)| code)
}

/// Tells a capability that is not there from one that could not be seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact<T> {
    #[default]
    Unknown,
    Absent,
    Present(T),
}

impl<T: Copy> Fact<T> {
    pub fn or(self, other: Self) -> Self {
        if matches!(self, Self::Unknown) {
            other
        } else {
            self
        }
    }

    pub fn get(self) -> Option<T> {
        if let Self::Present(value) = self {
            Some(value)
        } else {
            None
        }
    }

    pub fn exists(self) -> Option<bool> {
        (!matches!(self, Self::Unknown)).then(|| self.get().is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortType {
    Endpoint,
    RootPort,
    Upstream,
    Downstream,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acs {
    pub capability: u16,
    pub control: u16,
    /// Where the capability starts in config space.
    pub offset: u16,
    /// Certain Intel chipset ports keep the control register at +8, not +6.
    pub wide_registers: bool,
}

impl Acs {
    pub fn control_offset(self) -> u16 {
        if self.wide_registers { 8 } else { 6 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registers {
    pub port_type: Option<PortType>,
    pub link: Link,
    pub target_speed: Option<u8>,
    pub speed_change_disabled: bool,
    pub max_payload: Option<u16>,
    pub max_read_request: Option<u16>,
    pub relaxed_ordering: Option<bool>,
    pub acs: Fact<Acs>,
    /// Present with whether it is enabled.
    pub ats: Fact<bool>,
    /// AER's uncorrectable status bits that are set and not masked.
    pub uncorrectable_status: u32,
    /// Config space reads all ones.
    pub unresponsive: bool,
}

impl Registers {
    /// Takes from `other` what these lack. lspci's hex and its text can each show what the other does not.
    pub fn or(self, other: Self) -> Self {
        let is_whole = self.acs.exists().is_some();
        if is_whole {
            return self;
        }
        let express = if self.link == Link::default() {
            &other
        } else {
            &self
        };
        Self {
            port_type: self.port_type.or(other.port_type),
            acs: other.acs,
            ats: self.ats.or(other.ats),
            uncorrectable_status: self.uncorrectable_status | other.uncorrectable_status,
            unresponsive: self.unresponsive || other.unresponsive,
            ..express.clone()
        }
    }
}
