//! The sysfs and procfs of a healthy 8-GPU server: four PCIe switches, each with two GPUs, two NICs
//! and a drive.

mod nic;
mod pci;

pub(super) use nic::Attachment;
pub use nic::cc_params;
pub(super) use pci::CONFIG_SIZE;
pub use pci::{ACS_CONTROL, LINK_CAPABILITIES, LINK_CONTROL2};

use crate::data::PciAddress;
use crate::files::{Entry, Memory};
use pci::{DOWNSTREAM_PORT, DRIVE, GPU, ROOT_PORT, UPSTREAM_PORT};

/// The bus of the root port above each PCIe switch.
const SWITCH_ROOT_BUSES: [u8; 4] = [0x15, 0x48, 0x97, 0xc7];
const STORAGE_ROOT_BUSES: [u8; 2] = [0x30, 0xb0];

#[derive(Clone, Copy)]
enum Slot {
    Gpu,
    Nic,
    Drive,
}

/// What is below each downstream port of a switch.
const SLOTS: [Slot; 5] = [Slot::Gpu, Slot::Nic, Slot::Gpu, Slot::Nic, Slot::Drive];

const CPU_INFO: &str = "\
vendor_id\t: GenuineIntel
cpu family\t: 6
model\t\t: 143
model name\t: Intel(R) Xeon(R) Platinum 8480C
flags\t\t: fpu";
const NVIDIA_VERSION: &str = "570.86";
/// 128 GiB, prefetchable.
const GPU_BAR: &str = "0x0000210000000000 0x0000211fffffffff 0x000000000014220c";

/// A server's files, and where its devices are.
pub struct Server {
    pub files: Memory,
    pub gpus: Vec<PciAddress>,
    pub nics: Vec<PciAddress>,
    pub drives: Vec<PciAddress>,
}

fn pci_address(bus: u8, device: u8) -> PciAddress {
    PciAddress {
        domain: 0,
        bus,
        device,
        function: 0,
    }
}

impl Server {
    /// The first eight attachments go beside the GPUs. Any more are storage NICs on root ports of
    /// their own.
    pub(super) fn new(name: &str, attachments: &[Attachment]) -> Self {
        let mut server = Self {
            files: Memory::default(),
            gpus: Vec::new(),
            nics: Vec::new(),
            drives: Vec::new(),
        };
        for root_bus in SWITCH_ROOT_BUSES {
            server.add_switch(root_bus, attachments);
        }
        let storage = &attachments[server.nics.len()..];
        for (root_bus, attachment) in STORAGE_ROOT_BUSES.into_iter().zip(storage) {
            let root = server.add_root_port(root_bus, root_bus + 1);
            server.add_nic(&root, pci_address(root_bus + 1, 0), *attachment);
        }
        server.add_host_files(name);
        server
    }

    /// Writes files of one line each, given as a name and its line.
    pub fn put(&mut self, folder: &str, files: &[(&str, &str)]) {
        for (name, line) in files {
            self.put_line(&format!("{folder}/{name}"), line);
        }
    }

    fn put_line(&mut self, path: &str, line: &str) {
        self.files.put(path, format!("{line}\n"));
    }

    /// Makes a relative link, as sysfs does, from two absolute paths.
    pub fn link(&mut self, path: &str, target: &str) {
        let up_to_root = "../".repeat(path.matches('/').count() - 1);
        let relative = format!("{up_to_root}{}", &target[1..]);
        self.files.insert(path, Entry::Link(relative));
    }

    fn add_host_files(&mut self, name: &str) {
        for (path, line) in [
            ("/proc/cpuinfo", CPU_INFO),
            ("/proc/cmdline", "ro quiet intel_iommu=off"),
            ("/proc/mounts", "debugfs /sys/kernel/debug debugfs rw 0 0"),
            ("/proc/sys/kernel/hostname", name),
            ("/proc/sys/kernel/osrelease", "6.12.30"),
            ("/proc/sys/kernel/random/boot_id", "first-boot"),
            ("/sys/module/nvidia_peermem/version", NVIDIA_VERSION),
            ("/sys/module/nvidia/version", NVIDIA_VERSION),
            ("/sys/kernel/mm/memory_peers/nv_mem/version", NVIDIA_VERSION),
            ("/sys/kernel/security/lockdown", "[none] integrity"),
        ] {
            self.put_line(path, line);
        }
        self.files.insert("/etc/default/grub.d", Entry::Folder);
    }

    /// Gives its folder.
    fn add_root_port(&mut self, bus: u8, last_bus: u8) -> String {
        let host_bridge = format!("/sys/devices/pci0000:{bus:02x}");
        self.add_bridge(
            &host_bridge,
            pci_address(bus, 1),
            ROOT_PORT,
            bus + 1..=last_bus,
        )
    }

    /// Adds a root port, a switch and its devices. Each NIC takes the next of `attachments`.
    fn add_switch(&mut self, root_bus: u8, attachments: &[Attachment]) {
        let inner_bus = root_bus + 2;
        let last_bus = inner_bus + SLOTS.len() as u8;
        let root = self.add_root_port(root_bus, last_bus);
        let upstream = pci_address(root_bus + 1, 0);
        let switch = self.add_bridge(&root, upstream, UPSTREAM_PORT, inner_bus..=last_bus);
        for (number, slot) in (0..).zip(SLOTS) {
            let bus = inner_bus + 1 + number;
            let downstream = pci_address(inner_bus, number);
            let above = self.add_bridge(&switch, downstream, DOWNSTREAM_PORT, bus..=bus);
            let address = pci_address(bus, 0);
            match slot {
                Slot::Gpu => self.add_gpu(&above, address),
                Slot::Nic => self.add_nic(&above, address, attachments[self.nics.len()]),
                Slot::Drive => self.add_drive(&above, address),
            }
        }
    }

    fn add_gpu(&mut self, above: &str, address: PciAddress) {
        let folder = self.add_function(above, address, GPU);
        let card = format!("drm/card{}/dev", self.gpus.len());
        self.put(&folder, &[(&card, "226:0"), ("resource", GPU_BAR)]);
        self.gpus.push(address);
    }

    fn add_drive(&mut self, above: &str, address: PciAddress) {
        let folder = self.add_function(above, address, DRIVE);
        let controller = format!("nvme/nvme{}/dev", self.drives.len());
        self.put(&folder, &[(&controller, "241:0")]);
        self.set_link(address, LINK_CAPABILITIES, 5, 4);
        self.train(address, 5, 4);
        self.drives.push(address);
    }
}
