//! The sysfs and procfs of a healthy 8-GPU server: four PCIe switches, each with two GPUs, two NICs and a drive.

use crate::data::counters::{
    CNP_HANDLED, CNP_IGNORED, CNP_SENT, ECN_MARKED, ERRORS, RETRANSMISSIONS, TRAFFIC,
};
use crate::data::vpd::Vpd;
use crate::data::{Guid, PciAddress};
use crate::files::{Entry, Files, Memory};
use crate::model::parameters;

pub const ACS_CONTROL: usize = 0x146;
pub const LINK_CAPABILITIES: usize = 0x4c;
pub const LINK_STATUS: usize = 0x52;
pub const LINK_CONTROL2: usize = 0x70;

const ENDPOINT: u8 = 0;
const ROOT_PORT: u8 = 4;
const UPSTREAM: u8 = 5;
const DOWNSTREAM: u8 = 6;
const BRIDGE: u32 = 0x060400;
const FIRMWARE_VALUES: [u32; 22] = [
    0, 1, 300, 32767, 1, 5, 0, 50, 50, 1, 0, 1019, 1, 4, 1023, 11, 4, 48, 0, 6, 0, 0,
];

/// A NIC's identity on its network.
#[derive(Clone, Copy)]
pub struct Attachment {
    pub guid: Guid,
    /// 0 for Ethernet.
    pub lid: u16,
}

pub struct Server {
    pub files: Memory,
    pub gpus: Vec<PciAddress>,
    pub nics: Vec<PciAddress>,
    pub drives: Vec<PciAddress>,
}

fn bus(bus: u8, device: u8) -> PciAddress {
    PciAddress {
        domain: 0,
        bus,
        device,
        function: 0,
    }
}

impl Server {
    /// The first eight attachments go beside the GPUs. Any more are storage NICs on root ports of their own.
    pub fn new(name: &str, attachments: &[Attachment]) -> Self {
        let mut server = Self {
            files: Memory::default(),
            gpus: Vec::new(),
            nics: Vec::new(),
            drives: Vec::new(),
        };
        for (index, first_bus) in [0x15, 0x48, 0x97, 0xc7].into_iter().enumerate() {
            let root = server.add_root_port(first_bus, first_bus + 7);
            let switch = server.add(
                &root,
                bus(first_bus + 1, 0),
                (0x1000, 0xc030),
                BRIDGE,
                UPSTREAM,
            );
            server.set_buses(bus(first_bus + 1, 0), first_bus + 2, first_bus + 7);
            for slot in 0..5 {
                let (port, address) = (bus(first_bus + 2, slot), bus(first_bus + 3 + slot, 0));
                let above = server.add(&switch, port, (0x1000, 0xc030), BRIDGE, DOWNSTREAM);
                server.set_buses(port, address.bus, address.bus);
                match slot {
                    0 | 2 => server.add_gpu(&above, address),
                    1 | 3 => server.add_nic(
                        &above,
                        address,
                        attachments[index * 2 + usize::from(slot / 2)],
                    ),
                    _ => server.add_drive(&above, address),
                }
            }
        }
        for (first_bus, attachment) in (0x30..).step_by(0x80).zip(&attachments[8..]).take(2) {
            let root = server.add_root_port(first_bus as u8, first_bus as u8 + 1);
            server.add_nic(&root, bus(first_bus as u8 + 1, 0), *attachment);
        }
        let cpu = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\nmodel name\t: Intel(R) Xeon(R) Platinum 8480C\nflags\t\t: fpu";
        server.put(
            "/proc",
            &[("cpuinfo", cpu), ("cmdline", "ro quiet intel_iommu=off")],
        );
        server.put(
            "/proc",
            &[("mounts", "debugfs /sys/kernel/debug debugfs rw 0 0")],
        );
        server.put(
            "/proc/sys/kernel",
            &[
                ("hostname", name),
                ("osrelease", "6.12.30"),
                ("random/boot_id", "first-boot"),
            ],
        );
        server.put(
            "/sys/module",
            &[
                ("nvidia_peermem/version", "570.86"),
                ("nvidia/version", "570.86"),
            ],
        );
        server.put(
            "/sys/kernel",
            &[
                ("mm/memory_peers/nv_mem/version", "570.86"),
                ("security/lockdown", "[none] integrity"),
            ],
        );
        server.files.insert("/etc/default/grub.d", Entry::Folder);
        server
    }

    /// Writes files of one line each.
    pub fn put(&mut self, folder: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, line)| {
            self.files
                .put(&format!("{folder}/{name}"), format!("{line}\n"))
        });
    }

    pub fn link(&mut self, path: &str, target: &str) {
        let up = "../".repeat(path.matches('/').count() - 1);
        self.files
            .insert(path, Entry::Link(format!("{up}{}", &target[1..])));
    }

    pub fn real_path(&self, address: PciAddress) -> String {
        (&self.files as &dyn Files)
            .follow("/sys/bus/pci/devices", &address.to_string())
            .unwrap_or_default()
    }

    pub fn port_above(&self, address: PciAddress) -> PciAddress {
        PciAddress::last_in(
            self.real_path(address)
                .trim_end_matches(&address.to_string()),
        )
        .unwrap_or_default()
    }

    pub fn poke(&mut self, address: PciAddress, offset: usize, bytes: &[u8]) {
        let path = format!("{}/config", address.sysfs_folder());
        let mut config = (&self.files as &dyn Files)
            .read(&path, 4096)
            .unwrap_or_else(|_| vec![0; 4096]);
        config[offset..][..bytes.len()].copy_from_slice(bytes);
        self.files.put(&path, config);
    }

    /// Sets `LINK_STATUS` or `LINK_CAPABILITIES`, and the sysfs files that mirror it.
    pub fn set_link(&mut self, address: PciAddress, register: usize, generation: u8, width: u8) {
        self.poke(
            address,
            register,
            &(u16::from(width) << 4 | u16::from(generation)).to_le_bytes(),
        );
        let which = if register == LINK_STATUS {
            "current"
        } else {
            "max"
        };
        let speed = format!(
            "{} GT/s PCIe",
            ["2.5", "5.0", "8.0", "16.0", "32.0"][usize::from(generation) - 1]
        );
        let files = [
            (&*format!("{which}_link_speed"), &*speed),
            (&format!("{which}_link_width"), &width.to_string()),
        ];
        self.put(&address.sysfs_folder(), &files);
    }

    /// Trains both ends of the link above `address`.
    pub fn train(&mut self, address: PciAddress, generation: u8, width: u8) {
        for end in [address, self.port_above(address)] {
            self.set_link(end, LINK_STATUS, generation, width);
        }
    }

    fn set_buses(&mut self, bridge: PciAddress, secondary: u8, last: u8) {
        self.poke(bridge, 0x18, &[bridge.bus, secondary, last]);
    }

    fn add_root_port(&mut self, first_bus: u8, last_bus: u8) -> String {
        let path = self.add(
            &format!("/sys/devices/pci0000:{first_bus:02x}"),
            bus(first_bus, 1),
            (0x8086, 0x352a),
            BRIDGE,
            ROOT_PORT,
        );
        self.set_buses(bus(first_bus, 1), first_bus + 1, last_bus);
        path
    }

    fn add(
        &mut self,
        above: &str,
        address: PciAddress,
        (vendor, device): (u16, u16),
        class: u32,
        port_type: u8,
    ) -> String {
        let path = format!("{above}/{address}");
        let ids = [
            ("vendor", &*format!("{vendor:#06x}")),
            ("device", &format!("{device:#06x}")),
            ("class", &format!("{class:#08x}")),
        ];
        self.put(&path, &ids);
        self.put(
            &path,
            &[
                ("numa_node", if address.bus < 0x80 { "0" } else { "1" }),
                ("power_state", "D0"),
                ("irq", "0"),
            ],
        );
        self.link(&address.sysfs_folder(), &path);
        let driver = [
            (BRIDGE, "pcieport"),
            (0x030200, "nvidia"),
            (0x010802, "nvme"),
        ]
        .into_iter()
        .find(|(of, _)| *of == class);
        self.link(
            &format!("{path}/driver"),
            &format!(
                "/sys/bus/pci/drivers/{}",
                driver.map_or("mlx5_core", |(_, name)| name)
            ),
        );
        self.poke(
            address,
            0,
            &[
                vendor.to_le_bytes(),
                device.to_le_bytes(),
                [6, 0],
                [0x10, 0],
            ]
            .concat(),
        );
        self.poke(address, 8, &(class << 8).to_le_bytes());
        self.poke(address, 0x0e, &[u8::from(class == BRIDGE)]);
        self.poke(address, 0x34, &[0x40]);
        self.poke(
            address,
            0x40,
            &[0x10, 0, port_type << 4 | 2, 0, 2, 0, 0, 0, 0x30, 0x51],
        );
        self.poke(address, LINK_CONTROL2, &[5]);
        self.poke(address, 0x100, &[0x01, 0, 1, 0]);
        if matches!(port_type, ROOT_PORT | DOWNSTREAM) {
            self.poke(address, 0x103, &[0x14]);
            self.poke(address, 0x140, &[0x0d, 0, 1, 0, 0x5f, 0]);
        }
        self.set_link(address, LINK_CAPABILITIES, 5, 16);
        self.set_link(address, LINK_STATUS, 5, 16);
        path
    }

    fn add_gpu(&mut self, above: &str, address: PciAddress) {
        let path = self.add(above, address, (0x10de, 0x2330), 0x030200, ENDPOINT);
        let card = format!("drm/card{}/dev", self.gpus.len());
        self.put(
            &path,
            &[
                (&card, "226:0"),
                (
                    "resource",
                    "0x0000210000000000 0x0000211fffffffff 0x000000000014220c",
                ),
            ],
        );
        self.gpus.push(address);
    }

    fn add_drive(&mut self, above: &str, address: PciAddress) {
        let path = self.add(above, address, (0x144d, 0xa826), 0x010802, ENDPOINT);
        self.put(
            &path,
            &[(&format!("nvme/nvme{}/dev", self.drives.len()), "241:0")],
        );
        self.set_link(address, LINK_CAPABILITIES, 5, 4);
        self.train(address, 5, 4);
        self.drives.push(address);
    }

    fn add_nic(&mut self, above: &str, address: PciAddress, Attachment { guid, lid }: Attachment) {
        let index = self.nics.len();
        let (class, link_layer, netdev) = if lid == 0 {
            (0x020000, "Ethernet", "eth")
        } else {
            (0x020700, "InfiniBand", "ib")
        };
        let path = self.add(above, address, (0x15b3, 0x1021), class, ENDPOINT);
        let fields = vec![
            ("PN".into(), "SIM-CX7-400".into()),
            ("SN".into(), format!("SIM{:08X}", guid.bits() as u32).into()),
        ];
        self.files.put(
            &format!("{path}/vpd"),
            Vpd {
                name: Some("Simulated ConnectX-7 400G adapter".into()),
                fields,
            }
            .encode(),
        );

        let (name, netdev) = (format!("mlx5_{index}"), format!("{netdev}{index}"));
        let (home, net) = (
            format!("{path}/infiniband/{name}"),
            format!("{path}/net/{netdev}"),
        );
        let grouped = |guid: u64| {
            [48, 32, 16, 0]
                .map(|shift| format!("{:04x}", guid >> shift & 0xffff))
                .join(":")
        };
        self.put(
            &home,
            &[
                ("node_guid", &grouped(guid.bits())),
                ("sys_image_guid", &grouped(guid.bits())),
            ],
        );
        self.put(
            &home,
            &[("fw_ver", "28.39.1002"), ("board_id", "MT_0000000838")],
        );
        let port = format!("{home}/ports/1");
        self.put(
            &port,
            &[
                ("state", "4: ACTIVE"),
                ("phys_state", "5: LinkUp"),
                ("rate", "400 Gb/sec (4X NDR)"),
            ],
        );
        self.put(
            &port,
            &[
                ("link_layer", link_layer),
                ("lid", &format!("{lid:#x}")),
                ("sm_lid", &format!("{:#x}", lid.min(1))),
            ],
        );
        self.put(
            &port,
            &[
                ("cap_mask", "0xa751e848"),
                (
                    "gids/0",
                    &format!("fe80:0000:0000:0000:{}", grouped(guid.bits() + 1)),
                ),
            ],
        );
        for counter in TRAFFIC
            .into_iter()
            .chain(ERRORS.iter().map(|error| error.name))
        {
            self.put(&format!("{port}/counters"), &[(counter, "0")]);
        }
        for counter in [ECN_MARKED, CNP_SENT, CNP_HANDLED, CNP_IGNORED]
            .into_iter()
            .chain(RETRANSMISSIONS)
        {
            self.put(&format!("{port}/hw_counters"), &[(counter, "0")]);
        }
        for (folder, class, name) in [(&home, "infiniband", &name), (&net, "net", &netdev)] {
            self.link(&format!("{folder}/device"), &path);
            self.link(&format!("/sys/class/{class}/{name}"), folder);
        }
        self.put(
            &format!("/sys/class/infiniband_mad/umad{index}"),
            &[("ibdev", &name), ("port", "1")],
        );
        for (parameter, value) in parameters::ALL.iter().zip(FIRMWARE_VALUES) {
            self.put(&cc_params(address), &[(parameter.name, &value.to_string())]);
        }
        self.nics.push(address);
    }
}

pub fn cc_params(address: PciAddress) -> String {
    format!("/sys/kernel/debug/mlx5/{address}/cc_params")
}
