//! Local RDMA devices and their ports.

use super::devices::AMAZON;
use super::fabric::{PhysicalState, PortState};
use super::rate::Rate;
use super::{Guid, PciAddress, Text};
use serde::{Deserialize, Serialize};

/// The id of a VF on any chip since ConnectX-6 Dx.
const ANY_VF: u16 = 0x101e;

/// What stands behind an RDMA device.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeviceKind {
    #[default]
    Pf,
    Vf,
    Sf,
    /// The planes of a planarized NIC, for SMPs alone.
    Smi,
    Software,
}

/// An entry of `/sys/class/infiniband`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RdmaDevice {
    pub name: Text,
    pub kind: DeviceKind,
    /// The kernel's name for the device that this one belongs to, which also names its debugfs
    /// folder.
    pub parent: Option<Text>,
    pub pci: Option<PciAddress>,
    pub vendor_id: Option<u16>,
    pub device_id: Option<u16>,
    pub sf_number: Option<u32>,
    pub node_guid: Option<Guid>,
    pub system_guid: Option<Guid>,
    pub firmware: Option<Text>,
    pub board_id: Option<Text>,
    pub netdevs: Vec<Text>,
    pub ports: Vec<RdmaPort>,
}

/// A port of an RDMA device, as the host itself sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RdmaPort {
    pub number: u8,
    pub ethernet: bool,
    pub state: Option<PortState>,
    pub physical: Option<PhysicalState>,
    pub gbps: Option<f32>,
    pub rate: Option<Rate>,
    pub lid: Option<u16>,
    pub sm_lid: Option<u16>,
    pub guid: Option<Guid>,
    pub capabilities: Option<u32>,
}

impl DeviceKind {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Cards that should behave alike, and run the same firmware.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NicModel {
    device_id: Option<u16>,
    board_id: Option<Text>,
    /// The first part of the firmware's version. VFs of all recent chips have one id.
    chip: Option<Text>,
}

/// NICs that should run at one rate, with the same settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NicKind {
    model: NicModel,
    is_ethernet: bool,
}

/// Names a local port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DevicePort {
    pub device: Text,
    pub number: u8,
}

impl std::fmt::Display for DevicePort {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} port {}", self.device, self.number)
    }
}

/// A local port, with its device.
#[derive(Clone, Copy)]
pub struct NicPort<'a> {
    pub device: &'a RdmaDevice,
    pub port: &'a RdmaPort,
}

impl NicPort<'_> {
    pub(crate) fn kind(self) -> NicKind {
        NicKind {
            model: self.device.model(),
            is_ethernet: self.port.ethernet,
        }
    }
}

/// The ports of the physical functions.
pub(crate) fn physical_ports(devices: &[RdmaDevice]) -> impl Iterator<Item = NicPort<'_>> {
    let physical = devices
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf);
    physical.flat_map(RdmaDevice::nic_ports)
}

impl RdmaDevice {
    pub(crate) fn nic_ports(&self) -> impl Iterator<Item = NicPort<'_>> {
        self.ports.iter().map(|port| NicPort { device: self, port })
    }

    /// Function 0 of its PCI device.
    pub(crate) fn card(&self) -> Option<PciAddress> {
        self.pci.map(PciAddress::card)
    }

    pub(crate) fn model(&self) -> NicModel {
        let firmware = self
            .firmware
            .as_deref()
            .filter(|_| self.device_id == Some(ANY_VF));
        NicModel {
            chip: firmware
                .and_then(|version| version.split('.').next())
                .map(Text::from),
            device_id: self.device_id,
            board_id: self.board_id.clone(),
        }
    }

    pub(crate) fn nic_kind(&self) -> NicKind {
        NicKind {
            model: self.model(),
            is_ethernet: self.ports.iter().any(|port| port.ethernet),
        }
    }

    /// Amazon's adapter, which is neither InfiniBand nor RoCE.
    pub(crate) fn is_efa(&self) -> bool {
        self.vendor_id == Some(AMAZON)
    }

    pub(crate) fn is_virtual(&self) -> bool {
        matches!(self.kind, DeviceKind::Vf | DeviceKind::Sf)
    }
}

impl RdmaPort {
    pub(crate) fn is_active(&self) -> bool {
        self.state == Some(PortState::Active)
    }

    pub(crate) fn is_down(&self) -> bool {
        self.state == Some(PortState::Down)
    }

    /// Whether it cannot send SMPs: its capability mask has IsSMdisabled.
    pub(crate) fn is_data_only(&self) -> bool {
        self.capabilities.is_some_and(|mask| mask & 0x400 != 0)
    }

    /// A port that is down still shows a rate, which means nothing.
    pub(crate) fn live_gbps(&self) -> Option<f32> {
        self.gbps.filter(|_| !self.is_down())
    }

    pub(crate) fn link_layer(&self) -> &'static str {
        if self.ethernet {
            "Ethernet"
        } else {
            "InfiniBand"
        }
    }
}
