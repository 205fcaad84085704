//! What a PCI function is, from its ids or, when lspci printed none, its name.

use super::pci::{Function, MELLANOX};
use super::{PciAddress, parse_hex};
use serde::Serialize;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use strum::EnumString;

/// The PCI vendor of GPUs. NVIDIA's NICs have [`MELLANOX`].
pub const NVIDIA: u16 = 0x10de;
/// The PCI vendor of GPUs.
pub const AMD: u16 = 0x1002;
// Hypervisors, for the devices that they emulate.
pub(crate) const QEMU: u16 = 0x1b36;
pub(crate) const VMWARE: u16 = 0x15ad;
pub(crate) const MICROSOFT: u16 = 0x1414;
const INTEL: u16 = 0x8086;
pub(crate) const AMAZON: u16 = 0x1d0f;
pub(crate) const HABANA: u16 = 0x1da3;

// Base class and subclass.
const NVME: u32 = 0x0108;
const NETWORK: RangeInclusive<u32> = 0x0200..=0x02ff;
const INFINIBAND: [u32; 2] = [0x0207, 0x0c06];
const VGA: u32 = 0x0300;
const DISPLAY: RangeInclusive<u32> = 0x0300..=0x03ff;
const PCI_BRIDGE: u32 = 0x0604;
const ACCELERATOR: u32 = 0x1200;

struct Vendor {
    id: u16,
    /// How its name starts in lspci's output.
    listed_as: &'static str,
    short_name: &'static str,
}

const fn vendor(id: u16, listed_as: &'static str, short_name: &'static str) -> Vendor {
    Vendor {
        id,
        listed_as,
        short_name,
    }
}

const VENDORS: [Vendor; 14] = [
    vendor(NVIDIA, "nvidia", "NVIDIA"),
    vendor(MELLANOX, "mellanox", "Mellanox"),
    vendor(INTEL, "intel", "Intel"),
    vendor(AMD, "advanced micro devices, inc. [amd/ati]", "AMD"),
    vendor(0x1000, "broadcom / lsi", "Broadcom"),
    vendor(0x14e4, "broadcom inc.", "Broadcom"),
    vendor(0x10b5, "plx", "PLX"),
    vendor(HABANA, "habana", "Habana"),
    vendor(AMAZON, "amazon", "Amazon"),
    vendor(0x1dd8, "amd pensando", "Pensando"),
    vendor(QEMU, "red hat, inc. qemu", "QEMU"),
    vendor(VMWARE, "vmware", "VMware"),
    vendor(MICROSOFT, "microsoft", "Microsoft"),
    vendor(0x144d, "samsung", "Samsung"),
];

/// The part that a function plays in a GPU server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
    /// A BMC's display chip, or a CPU's own graphics.
    Console,
    Virtual,
    Other,
}

impl Role {
    /// The one place that decides what is a GPU or a NIC.
    pub(crate) fn of(function: &Function) -> Self {
        let vendor = vendor_of(function);
        role(function, vendor, look_up(function, vendor))
    }

    pub(crate) fn is_nic(self) -> bool {
        matches!(self, Self::Connectx | Self::Nic)
    }

    /// Whether GPUDirect traffic starts or ends at it.
    pub(crate) fn is_gpudirect_end(self) -> bool {
        self.is_nic() || matches!(self, Self::Gpu | Self::DataDirect)
    }

    pub(crate) fn is_nvidia_root(self) -> bool {
        matches!(self, Self::GraceRoot | Self::VeraRoot)
    }

    pub(crate) fn is_bridge(self) -> bool {
        self.is_nvidia_root()
            || matches!(
                self,
                Self::ConnectxSwitch | Self::BluefieldSwitch | Self::LayeredSwitch | Self::Bridge
            )
    }
}

/// A row of `assets/devices.tsv`.
struct KnownDevice {
    vendor: u16,
    device: u16,
    role: Role,
    name: &'static str,
    /// A part of what lspci calls it.
    listed_as: Option<&'static str>,
}

impl KnownDevice {
    fn parse(line: &'static str) -> Option<Self> {
        let mut fields = line.split('\t');
        Some(Self {
            vendor: parse_hex(fields.next()?)?,
            device: parse_hex(fields.next()?)?,
            role: fields.next()?.parse().ok()?,
            name: fields.next()?,
            listed_as: fields.next(),
        })
    }
}

static KNOWN_DEVICES: LazyLock<Vec<KnownDevice>> = LazyLock::new(|| {
    include_str!("../../assets/devices.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| KnownDevice::parse(line).expect("assets/devices.tsv is well formed"))
        .collect()
});

/// A function's ids, role and name, from whatever its source gave.
#[derive(Clone, Debug)]
pub struct Identity {
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    pub role: Role,
    pub name: String,
}

impl Identity {
    /// Whether it is a module of an HGX or OAM baseboard: an A100, H100, H200, B200 or MI300X.
    pub(crate) fn is_baseboard_gpu(&self) -> bool {
        self.role == Role::Gpu
            && matches!(
                (self.vendor, self.device),
                (
                    Some(NVIDIA),
                    Some(0x20b0 | 0x20b2 | 0x2330 | 0x2335 | 0x2901)
                ) | (Some(AMD), Some(0x74a1))
            )
    }

    /// Whether it is one of a baseboard's NVSwitches, or manages them.
    pub(crate) fn is_nvswitch(&self) -> bool {
        self.role == Role::NvswitchManager
            || (self.vendor == Some(NVIDIA) && matches!(self.device, Some(0x1af1 | 0x22a3)))
    }

    pub(crate) fn of(function: &Function) -> Self {
        let vendor = vendor_of(function);
        let known = look_up(function, vendor);
        let device = function.device_id.or(known.map(|known| known.device));
        let role = role(function, vendor, known);
        let name = match (known, &function.name) {
            (Some(known), _) if known.role == role || role == Role::Virtual => {
                known.name.to_owned()
            }
            (_, Some(name)) => name
                .replace(" Corporation", "")
                .replace(" Technologies", ""),
            (_, None) => name_from_ids(vendor.unwrap_or(0), device.unwrap_or(0)),
        };
        Self {
            vendor,
            device,
            role,
            name,
        }
    }
}

fn listed_name(function: &Function) -> String {
    function.name.as_deref().unwrap_or_default().to_lowercase()
}

fn vendor_of(function: &Function) -> Option<u16> {
    if function.vendor_id.is_some() {
        return function.vendor_id;
    }
    let name = listed_name(function);
    let vendor = VENDORS
        .iter()
        .find(|vendor| name.starts_with(vendor.listed_as))?;
    Some(vendor.id)
}

fn look_up(function: &Function, vendor: Option<u16>) -> Option<&'static KnownDevice> {
    let mut of_vendor = KNOWN_DEVICES
        .iter()
        .filter(|known| Some(known.vendor) == vendor);
    if let Some(device) = function.device_id {
        return of_vendor.find(|known| known.device == device);
    }
    let name = listed_name(function);
    of_vendor.find(|known| {
        known
            .listed_as
            .is_some_and(|part| name.contains(&part.to_lowercase()))
    })
}

fn role(function: &Function, vendor: Option<u16>, known: Option<&KnownDevice>) -> Role {
    if function.physical_function.is_some() {
        return Role::Virtual;
    }
    let class = function.class.map_or(u32::MAX, |class| class >> 8);
    // A layered switch's management endpoint has the ids of its bridges.
    if let Some(known) = known
        && (!known.role.is_bridge() || class == PCI_BRIDGE)
    {
        return known.role;
    }
    let is_mellanox_nic = vendor == Some(MELLANOX) && NETWORK.contains(&class);
    if class == PCI_BRIDGE {
        Role::Bridge
    } else if is_gpu(function, vendor, class) {
        Role::Gpu
    } else if DISPLAY.contains(&class) {
        Role::Console
    } else if class == NVME {
        Role::Nvme
    } else if is_mellanox_nic || INFINIBAND.contains(&class) || function.has_rdma_device() {
        Role::Nic
    } else {
        Role::Other
    }
}

fn is_gpu(function: &Function, vendor: Option<u16>, class: u32) -> bool {
    let is_display = DISPLAY.contains(&class);
    match vendor {
        Some(NVIDIA) => is_display,
        Some(AMD) => (is_display && !is_inside_amd_cpu(function, class)) || class == ACCELERATOR,
        Some(HABANA) => class == ACCELERATOR,
        // Intel's built-in graphics sits on the root bus.
        Some(INTEL) => is_display && (function.parent.is_some() || class != VGA),
        _ => false,
    }
}

/// An AMD CPU's own graphics sits behind its internal bridge, which is function 1 of device 8.
fn is_inside_amd_cpu(function: &Function, class: u32) -> bool {
    let is_internal =
        |bridge: PciAddress| bridge.bus == 0 && bridge.device == 8 && bridge.function == 1;
    class == VGA && function.parent.is_some_and(is_internal)
}

fn name_from_ids(vendor: u16, device: u16) -> String {
    match VENDORS.iter().find(|known| known.id == vendor) {
        Some(known) => format!("{} {vendor:04x}:{device:04x}", known.short_name),
        None => format!("{vendor:04x}:{device:04x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(vendor: u16, class: u32) -> Function {
        Function {
            vendor_id: Some(vendor),
            device_id: Some(0xfffe),
            class: Some(class << 8),
            ..Function::default()
        }
    }

    #[test]
    fn a_display_is_a_gpu_only_from_a_maker_of_gpus() {
        assert_eq!(Role::of(&function(NVIDIA, 0x0302)), Role::Gpu);
        assert_eq!(Role::of(&function(HABANA, ACCELERATOR)), Role::Gpu);
        assert_eq!(Role::of(&function(INTEL, VGA)), Role::Console);
        assert_eq!(Role::of(&function(0x1a03, VGA)), Role::Console);
    }

    #[test]
    fn a_device_with_no_name_is_called_by_its_ids() {
        assert_eq!(
            Identity::of(&function(AMD, ACCELERATOR)).name,
            "AMD 1002:fffe"
        );
    }
}
