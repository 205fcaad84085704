//! What a PCI function is, from its ids or, when lspci printed none, its name.

use crate::data::parse_hex;
use crate::data::pci::{Function, MELLANOX};
use serde::de::{Deserialize, IntoDeserializer, value};
use std::sync::LazyLock;

pub const NVIDIA: u16 = 0x10de;
pub const AMD: u16 = 0x1002;
const INTEL: u16 = 0x8086;
const HABANA: u16 = 0x1da3;

const VENDORS: [(u16, &str); 10] = [
    (NVIDIA, "NVIDIA"),
    (MELLANOX, "Mellanox"),
    (INTEL, "Intel"),
    (AMD, "Advanced Micro Devices, Inc. [AMD/ATI]"),
    (0x1000, "Broadcom / LSI"),
    (0x14e4, "Broadcom Inc."),
    (0x10b5, "PLX"),
    (HABANA, "Habana"),
    (0x1d0f, "Amazon"),
    (0x144d, "Samsung"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Gpu,
    /// A NIC that can be part of one of NVIDIA's layouts.
    Connectx,
    Nic,
    /// Looks like a NIC, but manages the NVSwitches.
    NvswitchManager,
    DataDirect,
    Nvme,
    GraceRoot,
    VeraRoot,
    ConnectxSwitch,
    BluefieldSwitch,
    /// A switch that shows as two levels of bridges.
    LayeredSwitch,
    Bridge,
    /// A BMC's display chip.
    Console,
    Virtual,
    Other,
}

impl Role {
    pub fn is_nic(self) -> bool {
        matches!(self, Self::Connectx | Self::Nic)
    }

    pub fn is_nvidia_root(self) -> bool {
        matches!(self, Self::GraceRoot | Self::VeraRoot)
    }

    pub fn is_bridge(self) -> bool {
        self.is_nvidia_root()
            || matches!(
                self,
                Self::ConnectxSwitch | Self::BluefieldSwitch | Self::LayeredSwitch | Self::Bridge
            )
    }
}

struct Known {
    ids: (u16, u16),
    role: Role,
    name: &'static str,
    lspci_name: Option<&'static str>,
}

static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut fields = line.split('\t');
        let ids = (parse_hex(fields.next()?)?, parse_hex(fields.next()?)?);
        let role = Role::deserialize(IntoDeserializer::<value::Error>::into_deserializer(
            fields.next()?,
        ))
        .ok()?;
        Some(Known {
            ids,
            role,
            name: fields.next()?,
            lspci_name: fields.next(),
        })
    };
    let rows = include_str!("../../assets/devices.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'));
    rows.map(|line| row(line).expect("assets/devices.tsv is well formed"))
        .collect()
});

#[derive(Clone, Debug)]
pub struct Identity {
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    pub role: Role,
    pub name: String,
}

pub fn identify(function: &Function) -> Identity {
    let listed_name = || function.name.as_deref().unwrap_or_default().to_lowercase();
    let by_name = || {
        VENDORS
            .iter()
            .find(|(_, name)| listed_name().starts_with(&name.to_lowercase()))
            .map(|(id, _)| *id)
    };
    let vendor = function.vendor_id.or_else(by_name);
    let known = KNOWN
        .iter()
        .filter(|known| Some(known.ids.0) == vendor)
        .find(|known| match function.device_id {
            Some(device) => known.ids.1 == device,
            None => known
                .lspci_name
                .is_some_and(|name| listed_name().contains(&name.to_lowercase())),
        });
    let device = function.device_id.or(known.map(|known| known.ids.1));
    let class = function.class.unwrap_or(0xff0000) >> 8;
    let role = match (known, vendor, class) {
        _ if function.physical_function.is_some() => Role::Virtual,
        // A layered switch's management endpoint has the ids of its bridges.
        (Some(known), ..) if !known.role.is_bridge() || class == 0x0604 => known.role,
        (.., 0x0604) => Role::Bridge,
        (_, Some(NVIDIA | AMD), 0x0300..=0x03ff) | (_, Some(AMD | HABANA), 0x1200) => Role::Gpu,
        // Intel's built-in graphics sits on the root bus.
        (_, Some(INTEL), 0x0300..=0x03ff) if function.parent.is_some() || class != 0x0300 => {
            Role::Gpu
        }
        (.., 0x0300..=0x03ff) => Role::Console,
        (.., 0x0108) => Role::Nvme,
        (_, Some(MELLANOX), 0x0200..=0x02ff) | (.., 0x0207 | 0x0c06) => Role::Nic,
        _ if !function.names("infiniband").is_empty() => Role::Nic,
        _ => Role::Other,
    };
    let name = match (known, &function.name) {
        (Some(known), _) if known.role == role || role == Role::Virtual => known.name.to_owned(),
        (_, Some(name)) => name
            .replace(" Corporation", "")
            .replace(" Technologies", ""),
        _ => {
            let maker = VENDORS
                .iter()
                .find(|(id, _)| Some(*id) == vendor)
                .and_then(|(_, name)| name.split(' ').next());
            let maker = maker.map_or(String::new(), |name| {
                format!("{} ", name.replace("Advanced", "AMD"))
            });
            format!(
                "{maker}{:04x}:{:04x}",
                vendor.unwrap_or(0),
                device.unwrap_or(0)
            )
        }
    };
    Identity {
        vendor,
        device,
        role,
        name,
    }
}
