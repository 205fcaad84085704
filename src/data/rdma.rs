//! Local RDMA devices and their ports.

use super::fabric::{PhysicalState, PortState};
use super::rate::Rate;
use super::{Guid, PciAddress, Text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    #[default]
    Pf,
    Vf,
    Sf,
    /// The planes of a planarized NIC, for SMPs alone.
    Smi,
    Software,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RdmaDevice {
    pub name: Text,
    pub kind: DeviceKind,
    /// The kernel's name for the device that this one belongs to, which also names its debugfs folder.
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Pf => "pf",
            Self::Vf => "vf",
            Self::Sf => "sf",
            Self::Smi => "smi",
            Self::Software => "software",
        }
    }
}

impl RdmaDevice {
    pub fn is_virtual(&self) -> bool {
        matches!(self.kind, DeviceKind::Vf | DeviceKind::Sf)
    }
}

impl RdmaPort {
    pub fn is_active(&self) -> bool {
        self.state == Some(PortState::Active)
    }

    pub fn is_down(&self) -> bool {
        self.state == Some(PortState::Down)
    }

    /// Whether it cannot send SMPs: its capability mask has IsSMdisabled.
    pub fn is_data_only(&self) -> bool {
        self.capabilities.is_some_and(|mask| mask & 0x400 != 0)
    }

    /// A port that is down still shows a rate, which means nothing.
    pub fn live_gbps(&self) -> Option<f32> {
        self.gbps.filter(|_| !self.is_down())
    }

    pub fn link_layer(&self) -> &'static str {
        if self.ethernet {
            "Ethernet"
        } else {
            "InfiniBand"
        }
    }
}
