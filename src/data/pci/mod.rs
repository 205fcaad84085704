//! PCI functions. Sources know different amounts, so most facts are optional.

mod registers;

pub use registers::{Acs, AerCounts, Fact, Link, PortType, Registers, Slot, generation};

use super::limits::{self, BlobTally};
use super::{Blob, PciAddress, Text, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The PCI vendor of NVIDIA's adapters.
pub(crate) const MELLANOX: u16 = 0x15b3;
/// The subsystems whose device names are kept.
pub(crate) const SUBSYSTEMS: [&str; 4] = ["infiniband", "net", "drm", "nvme"];

/// Every function that a source shows.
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
    pub(crate) fn shows_driver_of(&self, function: &Function) -> bool {
        function.driver.is_some() || (self.recorded.drivers && !function.partial)
    }

    pub(crate) fn lacks_driver(&self, function: &Function) -> bool {
        function.driver.is_none() && self.shows_driver_of(function)
    }

    /// Whether the source would have named this function's IOMMU group.
    pub(crate) fn shows_group_of(&self, function: &Function) -> bool {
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
    pub(crate) const EVERYTHING: Self = Self {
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
    /// The vendor's, then the device's.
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
    /// Its record is cut off, or briefer than the others, so that a missing driver or group proves
    /// nothing.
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
pub(crate) fn has_vf_ids(vendor: Option<u16>, device: Option<u16>) -> bool {
    vendor == Some(MELLANOX)
        && matches!(
            device,
            Some(0x1014 | 0x1016 | 0x1018 | 0x101a | 0x101c | 0x101e)
        )
}

impl Function {
    /// Of its devices in one of the [`SUBSYSTEMS`].
    pub(crate) fn names(&self, subsystem: &str) -> &[Text] {
        self.devices.get(subsystem).map_or(&[], Vec::as_slice)
    }

    /// To a virtual machine.
    pub(crate) fn is_passed_through(&self) -> bool {
        self.driver
            .as_ref()
            .is_some_and(|driver| driver.contains("vfio"))
    }

    pub(crate) fn has_rdma_device(&self) -> bool {
        !self.names("infiniband").is_empty()
    }

    /// sysfs keeps the folder of a netdev or an RDMA device, and hides one of another namespace.
    pub(crate) fn is_in_other_namespace(&self) -> bool {
        let is_empty = |subsystem| self.devices.get(subsystem).is_some_and(Vec::is_empty);
        is_empty("net") || is_empty("infiniband")
    }

    /// Whether its source says nothing of what it is.
    pub(crate) fn is_anonymous(&self) -> bool {
        self.class.is_none() && self.vendor_id.is_none() && self.name.is_none()
    }

    pub(crate) fn is_bridge(&self) -> bool {
        self.base_class() == Some(0x06)
    }

    pub(crate) fn is_display_or_accelerator(&self) -> bool {
        matches!(self.base_class(), Some(0x03 | 0x12))
    }

    pub(crate) fn base_class(&self) -> Option<u8> {
        self.class.map(|class| (class >> 16) as u8)
    }

    /// Whether `rdma_topo` leaves this class out of its dumps.
    pub(crate) fn is_chipset(&self) -> bool {
        matches!(
            self.class.map(|class| class >> 8),
            Some(0x0600 | 0x0601 | 0x0807 | 0x0880 | 0x1101 | 0x1300)
        )
    }
}
