//! The PCI tree, with each function's role and decoded registers.

use crate::data::devices::{HABANA, Identity, NVIDIA, Role};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::{Acs, Function, Link, Pci, PortType, Registers};
use crate::data::vpd::Vpd;
use crate::data::{PciAddress, Subject, config};
use itertools::Itertools;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

/// A function's place in the tree, in address order.
pub type Id = usize;

/// A PCIe generation and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkRate {
    pub generation: u8,
    pub width: u8,
}

impl LinkRate {
    pub(crate) fn current(link: Link) -> Option<Self> {
        Some(Self {
            generation: link.speed?,
            width: link.width?,
        })
    }

    pub(crate) fn maximum(link: Link) -> Option<Self> {
        Some(Self {
            generation: link.max_speed?,
            width: link.max_width?,
        })
    }

    /// The best that both ends of a link can do.
    fn shared_by(near: Link, far: Link) -> Option<Self> {
        let near = Self::maximum(near)?;
        let far = Self::maximum(far)?;
        Some(Self {
            generation: near.generation.min(far.generation),
            width: near.width.min(far.width),
        })
    }

    /// After line encoding, before packet overhead.
    pub(crate) fn gbps(self) -> f32 {
        let lane = match self.generation {
            1 => 2.0,
            2 => 4.0,
            3 => 7.876,
            4 => 15.753,
            5 => 31.507,
            6 => 64.0,
            7 => 128.0,
            _ => 0.0,
        };
        lane * f32::from(self.width)
    }
}

impl fmt::Display for LinkRate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Gen{} x{}", self.generation, self.width)
    }
}

/// The link between a port and the device below it.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub port: Option<Id>,
    pub device: Id,
    pub current: Option<LinkRate>,
    /// The lower maximum of the two ends.
    pub expected: Option<LinkRate>,
}

/// What is worked out of one function.
pub struct Entry {
    /// Its place in the snapshot's list.
    source: usize,
    pub address: PciAddress,
    pub parent: Option<Id>,
    pub children: Vec<Id>,
    /// A GPU's number in order of address, which is nvidia-smi's.
    gpu_index: Option<usize>,
    pub identity: Identity,
    pub registers: Registers,
    pub link: Link,
    pub vpd: Option<Vpd>,
}

/// A link can retrain between two readings, and the worse one is the one to report.
fn worse_of(one: Link, other: Link) -> Link {
    let lower = |one: Option<u8>, other: Option<u8>| one.into_iter().chain(other).min();
    Link {
        speed: lower(one.speed, other.speed),
        width: lower(one.width, other.width),
        max_speed: lower(one.max_speed, other.max_speed),
        max_width: lower(one.max_width, other.max_width),
    }
}

impl Entry {
    fn new(source: usize, function: &Function, nvswitch_managers: &NvswitchManagers) -> Self {
        let from_bytes = function
            .config
            .as_deref()
            .map(config::decode)
            .unwrap_or_default();
        let registers = from_bytes.or(function.decoded.clone().unwrap_or_default());
        let mut identity = Identity::of(function);
        if identity.role.is_nic() && nvswitch_managers.has_function(function.address) {
            identity.role = Role::NvswitchManager;
        }
        Self {
            source,
            address: function.address,
            parent: None,
            children: Vec::new(),
            gpu_index: None,
            identity,
            link: worse_of(registers.link, function.link),
            registers,
            vpd: function.vpd.as_deref().map(Vpd::decode),
        }
    }

    pub(crate) fn role(&self) -> Role {
        self.identity.role
    }

    pub(crate) fn acs(&self) -> Option<Acs> {
        self.registers.acs.get()
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Pci(self.address)
    }
}

/// Index it by an [`Id`] for that function's entry.
pub struct Tree {
    pub pci: Arc<Pci>,
    entries: Vec<Entry>,
}

impl Tree {
    pub(crate) fn new(pci: Arc<Pci>, nvswitch_managers: &NvswitchManagers) -> Self {
        let mut entries = Vec::with_capacity(pci.functions.len());
        for (source, function) in pci.functions.iter().enumerate() {
            entries.push(Entry::new(source, function, nvswitch_managers));
        }
        entries.sort_by_key(|entry| entry.address);
        entries.dedup_by_key(|entry| entry.address);
        let mut tree = Self { pci, entries };
        for id in tree.ids() {
            let parent = tree
                .function(id)
                .parent
                .and_then(|address| tree.find(address));
            // A bridge's address is below its children's, which also rules out a cycle in a damaged
            // file.
            if let Some(parent) = parent.filter(|parent| *parent < id) {
                tree.entries[id].parent = Some(parent);
                tree.entries[parent].children.push(id);
            }
        }
        for (index, gpu) in tree.with_role(Role::Gpu).into_iter().enumerate() {
            tree.entries[gpu].gpu_index = Some(index);
        }
        tree
    }

    pub(crate) fn ids(&self) -> std::ops::Range<Id> {
        0..self.entries.len()
    }

    pub(crate) fn find(&self, address: PciAddress) -> Option<Id> {
        self.entries
            .binary_search_by_key(&address, |entry| entry.address)
            .ok()
    }

    pub(crate) fn function(&self, id: Id) -> &Function {
        &self.pci.functions[self[id].source]
    }

    /// The functions whose role is wanted.
    pub(crate) fn having(&self, is_wanted: impl Fn(Role) -> bool) -> Vec<Id> {
        self.ids()
            .filter(|id| is_wanted(self[*id].role()))
            .collect()
    }

    /// The same, by the bridge at their top. Those with none are left out.
    pub(crate) fn by_root_port(&self, is_wanted: impl Fn(Role) -> bool) -> HashMap<Id, Vec<Id>> {
        let wanted = self.having(is_wanted).into_iter();
        let under_bridges = wanted.filter(|id| self[self.top(*id)].role().is_bridge());
        under_bridges.into_group_map_by(|id| self.top(*id))
    }

    pub(crate) fn with_role(&self, role: Role) -> Vec<Id> {
        self.having(|other| other == role)
    }

    /// From `id` itself up to its root port.
    pub(crate) fn lineage(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// The last of its lineage.
    pub(crate) fn top(&self, id: Id) -> Id {
        self.lineage(id).last().unwrap_or(id)
    }

    /// Everything below `id`, each bridge before what is under it.
    pub(crate) fn below(&self, id: Id) -> Vec<Id> {
        let mut found = Vec::new();
        let mut ahead: Vec<Id> = self[id].children.iter().rev().copied().collect();
        while let Some(next) = ahead.pop() {
            found.push(next);
            ahead.extend(self[next].children.iter().rev());
        }
        found
    }

    pub(super) fn common_ancestor(&self, a: Id, b: Id) -> Option<Id> {
        self.lineage(a)
            .find(|above| self.lineage(b).any(|other| other == *above))
    }

    /// The bridges above `id`, up to but not including `top`.
    pub(super) fn bridges_up_to(&self, id: Id, top: Option<Id>) -> impl Iterator<Item = Id> + '_ {
        self.lineage(id)
            .take_while(move |above| Some(*above) != top)
            .skip(1)
    }

    pub(crate) fn is_upstream_port(&self, id: Id) -> bool {
        if let Some(port_type) = self[id].registers.port_type {
            return port_type == PortType::Upstream;
        }
        // Without root the port type is hidden, but types alternate from the root port down.
        let depth = self
            .lineage(id)
            .take_while(|above| self[*above].role().is_bridge())
            .count();
        depth > 0 && depth % 2 == 0
    }

    /// Each link from `id` up to the CPU. Inside a switch there is none.
    pub(crate) fn hops(&self, id: Id) -> Vec<Hop> {
        let devices = self
            .lineage(id)
            .filter(|above| *above == id || self.is_upstream_port(*above));
        devices.map(|device| self.hop_above(device)).collect()
    }

    fn hop_above(&self, device: Id) -> Hop {
        let port = self[device]
            .parent
            .filter(|port| self[*port].role().is_bridge());
        let near = self[device].link;
        let far = port.map(|port| self[port].link).unwrap_or_default();
        Hop {
            port,
            device,
            current: LinkRate::current(near).or(LinkRate::current(far)),
            expected: LinkRate::shared_by(near, far),
        }
    }

    /// Its own, or that of the nearest bridge that has one.
    pub(crate) fn numa_node(&self, id: Id) -> Option<i32> {
        self.lineage(id)
            .find_map(|above| self.function(above).numa_node.filter(|node| *node >= 0))
    }

    /// That of the port itself, or of the nearest port above that has one.
    pub(crate) fn slot_number(&self, id: Id) -> Option<u16> {
        let slots = self
            .lineage(id)
            .filter_map(|above| self[above].registers.slot.get());
        slots.map(|slot| slot.number).find(|number| *number > 0)
    }

    /// Whether it sits straight on a chip of NVIDIA's that is also the CPU, so that it cannot move.
    pub(crate) fn is_on_nvidia_soc(&self, id: Id) -> bool {
        let is_its_root =
            |port: Id| self[port].parent.is_none() && self[port].identity.vendor == Some(NVIDIA);
        self[id].parent.is_some_and(is_its_root)
    }

    /// Whether a GPU has network ports on its own chip, as Gaudi does.
    pub(crate) fn has_own_ports(&self, gpu: Id) -> bool {
        self[gpu].identity.vendor == Some(HABANA)
    }

    /// The name by which people know a function, if it has one.
    pub(crate) fn device_name(&self, id: Id) -> Option<&str> {
        let first_in = |subsystem| self.function(id).names(subsystem).first();
        ["infiniband", "nvme", "net"]
            .into_iter()
            .find_map(first_in)
            .map(|name| name.as_str())
    }

    /// As in "NIC 0000:1a:00.0 (mlx5_0)".
    pub(crate) fn describe(&self, id: Id) -> String {
        let entry = &self[id];
        let noun = match entry.role() {
            Role::Gpu => "GPU",
            Role::Connectx | Role::Nic => "NIC",
            Role::DataDirect => "Data Direct function",
            Role::Nvme => "drive",
            role if role.is_bridge() && entry.parent.is_none() => "root port",
            role if role.is_bridge() => "switch port",
            _ => "function",
        };
        if let Some(index) = entry.gpu_index {
            return format!("{noun} {} (GPU{index})", entry.address);
        }
        match self.device_name(id) {
            Some(name) => format!("{noun} {} ({name})", entry.address),
            None => format!("{noun} {}", entry.address),
        }
    }
}

impl std::ops::Index<Id> for Tree {
    type Output = Entry;

    fn index(&self, id: Id) -> &Entry {
        &self.entries[id]
    }
}
