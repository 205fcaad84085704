//! A PCI function's sysfs files and config space.

use super::Server;
use crate::data::PciAddress;
use crate::files::Files;
use std::ops::RangeInclusive;

pub const CONFIG_SIZE: usize = 4096;

// The header.
const VENDOR_ID: usize = 0x00;
const DEVICE_ID: usize = 0x02;
const COMMAND: usize = 0x04;
const STATUS: usize = 0x06;
const REVISION_AND_CLASS: usize = 0x08;
const HEADER_TYPE: usize = 0x0e;
const BUS_NUMBERS: usize = 0x18;
const FIRST_CAPABILITY: usize = 0x34;

// Where each capability is put.
const EXPRESS: usize = 0x40;
const AER: usize = 0x100;
const ACS: usize = 0x140;

const DEVICE_CAPABILITIES: usize = EXPRESS + 0x04;
const DEVICE_CONTROL: usize = EXPRESS + 0x08;
/// An offset in every function's config space.
pub const LINK_CAPABILITIES: usize = EXPRESS + 0x0c;
const LINK_STATUS: usize = EXPRESS + 0x12;
/// An offset in every function's config space.
pub const LINK_CONTROL2: usize = EXPRESS + 0x30;
const ACS_CAPABILITY: usize = ACS + 0x04;
/// An offset in the config space of root ports and downstream ports.
pub const ACS_CONTROL: usize = ACS + 0x06;

const EXPRESS_ID: u8 = 0x10;
const EXPRESS_VERSION: u8 = 2;
const AER_ID: u32 = 0x01;
const ACS_ID: u32 = 0x0d;
const MEMORY_AND_BUS_MASTER: u8 = 0x06;
const HAS_CAPABILITIES: u8 = 0x10;
const PAYLOAD_UP_TO_512: u8 = 2;
/// Payloads of 256 bytes, read requests of 4096, relaxed ordering and extended tags.
const USUAL_DEVICE_CONTROL: u16 = 0x5130;
const ALL_ACS_BUT_EGRESS_CONTROL: u8 = 0x5f;

// Of every link, unless it is edited.
const GENERATION: u8 = 5;
const WIDTH: u8 = 16;
/// By generation, from 1.
const GIGATRANSFERS: [&str; 5] = ["2.5", "5.0", "8.0", "16.0", "32.0"];
/// The first bus on NUMA node 1.
const SECOND_SOCKET: u8 = 0x80;

/// With the codes of the PCI Express capability.
#[derive(Clone, Copy, PartialEq)]
enum PortType {
    Endpoint = 0,
    Root = 4,
    Upstream = 5,
    Downstream = 6,
}

/// A make of function.
#[derive(Clone, Copy)]
pub(super) struct Product {
    vendor: u16,
    device: u16,
    class: u32,
    port_type: PortType,
    driver: &'static str,
}

pub(super) const ROOT_PORT: Product = Product {
    vendor: 0x8086,
    device: 0x352a,
    class: 0x060400,
    port_type: PortType::Root,
    driver: "pcieport",
};
pub(super) const UPSTREAM_PORT: Product = Product {
    vendor: 0x1000,
    device: 0xc030,
    port_type: PortType::Upstream,
    ..ROOT_PORT
};
pub(super) const DOWNSTREAM_PORT: Product = Product {
    port_type: PortType::Downstream,
    ..UPSTREAM_PORT
};
pub(super) const GPU: Product = Product {
    vendor: 0x10de,
    device: 0x2330,
    class: 0x030200,
    port_type: PortType::Endpoint,
    driver: "nvidia",
};
pub(super) const DRIVE: Product = Product {
    vendor: 0x144d,
    device: 0xa826,
    class: 0x010802,
    port_type: PortType::Endpoint,
    driver: "nvme",
};
pub(super) const INFINIBAND_NIC: Product = Product {
    vendor: 0x15b3,
    device: 0x1021,
    class: 0x020700,
    port_type: PortType::Endpoint,
    driver: "mlx5_core",
};
pub(super) const ETHERNET_NIC: Product = Product {
    class: 0x020000,
    ..INFINIBAND_NIC
};

impl Server {
    /// The function's folder under /sys/devices.
    pub fn real_path(&self, address: PciAddress) -> String {
        (&self.files as &dyn Files)
            .follow("/sys/bus/pci/devices", &address.to_string())
            .unwrap_or_default()
    }

    /// The bridge that the function is directly below.
    pub fn port_above(&self, address: PciAddress) -> PciAddress {
        let path = self.real_path(address);
        let above = path.trim_end_matches(&address.to_string());
        PciAddress::last_in(above).unwrap_or_default()
    }

    /// Writes into a function's config space.
    pub fn poke(&mut self, address: PciAddress, offset: usize, bytes: &[u8]) {
        let path = format!("{}/config", address.sysfs_folder());
        let mut config = (&self.files as &dyn Files)
            .read(&path, CONFIG_SIZE)
            .unwrap_or_else(|_| vec![0; CONFIG_SIZE]);
        config[offset..][..bytes.len()].copy_from_slice(bytes);
        self.files.put(&path, config);
    }

    /// Sets `LINK_STATUS` or `LINK_CAPABILITIES`, and the sysfs files that mirror it.
    pub fn set_link(&mut self, address: PciAddress, register: usize, generation: u8, width: u8) {
        let value = u16::from(width) << 4 | u16::from(generation);
        self.poke(address, register, &value.to_le_bytes());
        let which = if register == LINK_STATUS {
            "current"
        } else {
            "max"
        };
        let stem = format!("{}/{which}_link", address.sysfs_folder());
        let speed = GIGATRANSFERS[usize::from(generation) - 1];
        self.put_line(&format!("{stem}_speed"), &format!("{speed} GT/s PCIe"));
        self.put_line(&format!("{stem}_width"), &width.to_string());
    }

    /// Trains both ends of the link above `address`.
    pub fn train(&mut self, address: PciAddress, generation: u8, width: u8) {
        for end in [address, self.port_above(address)] {
            self.set_link(end, LINK_STATUS, generation, width);
        }
    }

    /// Adds it in the folder `above`, and gives its own.
    pub(super) fn add_bridge(
        &mut self,
        above: &str,
        address: PciAddress,
        product: Product,
        buses_below: RangeInclusive<u8>,
    ) -> String {
        let folder = self.add_function(above, address, product);
        let buses = [address.bus, *buses_below.start(), *buses_below.end()];
        self.poke(address, BUS_NUMBERS, &buses);
        folder
    }

    /// Adds it in the folder `above`, and gives its own.
    pub(super) fn add_function(
        &mut self,
        above: &str,
        address: PciAddress,
        product: Product,
    ) -> String {
        let folder = format!("{above}/{address}");
        let numa_node = if address.bus < SECOND_SOCKET {
            "0"
        } else {
            "1"
        };
        self.put(
            &folder,
            &[
                ("vendor", &format!("{:#06x}", product.vendor)),
                ("device", &format!("{:#06x}", product.device)),
                ("class", &format!("{:#08x}", product.class)),
                ("numa_node", numa_node),
                ("power_state", "D0"),
                ("irq", "0"),
            ],
        );
        self.link(&address.sysfs_folder(), &folder);
        let driver = format!("/sys/bus/pci/drivers/{}", product.driver);
        self.link(&format!("{folder}/driver"), &driver);
        self.write_header(address, product);
        self.write_express_capability(address, product.port_type);
        self.write_extended_capabilities(address, product.port_type);
        folder
    }

    fn write_header(&mut self, address: PciAddress, product: Product) {
        let is_bridge = product.port_type != PortType::Endpoint;
        self.poke(address, VENDOR_ID, &product.vendor.to_le_bytes());
        self.poke(address, DEVICE_ID, &product.device.to_le_bytes());
        self.poke(address, COMMAND, &[MEMORY_AND_BUS_MASTER]);
        self.poke(address, STATUS, &[HAS_CAPABILITIES]);
        self.poke(
            address,
            REVISION_AND_CLASS,
            &(product.class << 8).to_le_bytes(),
        );
        self.poke(address, HEADER_TYPE, &[is_bridge.into()]);
        self.poke(address, FIRST_CAPABILITY, &[EXPRESS as u8]);
    }

    fn write_express_capability(&mut self, address: PciAddress, port_type: PortType) {
        let type_and_version = (port_type as u8) << 4 | EXPRESS_VERSION;
        self.poke(address, EXPRESS, &[EXPRESS_ID, 0, type_and_version]);
        self.poke(address, DEVICE_CAPABILITIES, &[PAYLOAD_UP_TO_512]);
        self.poke(address, DEVICE_CONTROL, &USUAL_DEVICE_CONTROL.to_le_bytes());
        self.poke(address, LINK_CONTROL2, &[GENERATION]);
        self.set_link(address, LINK_CAPABILITIES, GENERATION, WIDTH);
        self.set_link(address, LINK_STATUS, GENERATION, WIDTH);
    }

    fn write_extended_capabilities(&mut self, address: PciAddress, port_type: PortType) {
        if matches!(port_type, PortType::Root | PortType::Downstream) {
            self.poke(address, AER, &extended_header(AER_ID, ACS));
            self.poke(address, ACS, &extended_header(ACS_ID, 0));
            self.poke(address, ACS_CAPABILITY, &[ALL_ACS_BUT_EGRESS_CONTROL]);
        } else {
            self.poke(address, AER, &extended_header(AER_ID, 0));
        }
    }
}

/// `next` is the offset of the capability that follows, or 0.
fn extended_header(id: u32, next: usize) -> [u8; 4] {
    const VERSION: u32 = 1;
    ((next as u32) << 20 | VERSION << 16 | id).to_le_bytes()
}
