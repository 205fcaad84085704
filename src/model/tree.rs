//! The PCI tree, with each function's role and decoded registers.

use crate::data::devices::{Identity, Role};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::{Acs, Function, Link, Pci, PortType, Registers};
use crate::data::vpd::Vpd;
use crate::data::{PciAddress, config};
use std::fmt;
use std::sync::Arc;

/// A function's place in the tree, in address order.
pub type Id = usize;

pub struct Entry {
    source: usize,
    pub address: PciAddress,
    pub parent: Option<Id>,
    pub children: Vec<Id>,
    pub identity: Identity,
    pub registers: Registers,
    pub link: Link,
    pub vpd: Option<Vpd>,
}

pub struct Tree {
    pub pci: Arc<Pci>,
    entries: Vec<Entry>,
}

/// A PCIe generation and width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkRate {
    pub generation: u8,
    pub width: u8,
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

impl LinkRate {
    pub fn current(link: Link) -> Option<Self> {
        Some(Self {
            generation: link.speed?,
            width: link.width?,
        })
    }

    pub fn maximum(link: Link) -> Option<Self> {
        Some(Self {
            generation: link.max_speed?,
            width: link.max_width?,
        })
    }

    /// After line encoding, before packet overhead.
    pub fn gbps(self) -> f32 {
        let lane = [2.0, 4.0, 7.876, 15.753, 31.507, 64.0, 128.0]
            .get(usize::from(self.generation).wrapping_sub(1));
        lane.unwrap_or(&0.0) * f32::from(self.width)
    }
}

impl fmt::Display for LinkRate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Gen{} x{}", self.generation, self.width)
    }
}

impl Entry {
    fn new(source: usize, function: &Function) -> Self {
        let from_bytes = function.config.as_ref().map(|bytes| config::decode(bytes));
        let registers = from_bytes
            .unwrap_or_default()
            .or(function.decoded.clone().unwrap_or_default());
        // A link can retrain between the two readings, and the worse one is the one to report.
        let lower = |field: fn(Link) -> Option<u8>| {
            [registers.link, function.link]
                .into_iter()
                .filter_map(field)
                .min()
        };
        Self {
            source,
            address: function.address,
            parent: None,
            children: Vec::new(),
            identity: Identity::of(function),
            link: Link {
                speed: lower(|link| link.speed),
                width: lower(|link| link.width),
                max_speed: lower(|link| link.max_speed),
                max_width: lower(|link| link.max_width),
            },
            registers,
            vpd: function.vpd.as_ref().map(|bytes| Vpd::decode(bytes)),
        }
    }

    pub fn role(&self) -> Role {
        self.identity.role
    }

    pub fn acs(&self) -> Option<Acs> {
        self.registers.acs.get()
    }
}

impl Tree {
    pub fn new(pci: Arc<Pci>, nvswitch_managers: &NvswitchManagers) -> Self {
        let mut entries: Vec<Entry> = pci
            .functions
            .iter()
            .enumerate()
            .map(|(index, f)| Entry::new(index, f))
            .collect();
        entries.sort_by_key(|entry| entry.address);
        entries.dedup_by_key(|entry| entry.address);
        let mut tree = Self { pci, entries };
        for id in tree.ids() {
            // A bridge's address is below its children's, which also rules out a cycle in a damaged file.
            let parent = tree
                .function(id)
                .parent
                .and_then(|address| tree.find(address))
                .filter(|parent| *parent < id);
            tree.entries[id].parent = parent;
            parent
                .into_iter()
                .for_each(|parent| tree.entries[parent].children.push(id));
        }
        for entry in &mut tree.entries {
            if entry.role().is_nic() && nvswitch_managers.has_function(entry.address) {
                entry.identity.role = Role::NvswitchManager;
            }
        }
        tree
    }

    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.entries.len()
    }

    pub fn find(&self, address: PciAddress) -> Option<Id> {
        self.entries
            .binary_search_by_key(&address, |entry| entry.address)
            .ok()
    }

    pub fn function(&self, id: Id) -> &Function {
        &self.pci.functions[self[id].source]
    }

    pub fn having(&self, wanted: impl Fn(Role) -> bool) -> Vec<Id> {
        self.ids().filter(|id| wanted(self[*id].role())).collect()
    }

    pub fn with_role(&self, role: Role) -> Vec<Id> {
        self.having(|other| other == role)
    }

    /// From `id` itself up to its root port.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    pub fn top(&self, id: Id) -> Id {
        self.lineage(id).last().unwrap_or(id)
    }

    /// Everything below `id`, each bridge before what is under it.
    pub fn below(&self, id: Id) -> Vec<Id> {
        let (mut found, mut ahead) = (Vec::new(), vec![id]);
        while let Some(next) = ahead.pop() {
            found.extend((next != id).then_some(next));
            ahead.extend(self[next].children.iter().rev());
        }
        found
    }

    pub fn common_ancestor(&self, a: Id, b: Id) -> Option<Id> {
        self.lineage(a)
            .find(|above| self.lineage(b).any(|other| other == *above))
    }

    /// The bridges above `id`, up to but not including `top`.
    pub fn bridges_up_to(&self, id: Id, top: Option<Id>) -> impl Iterator<Item = Id> + '_ {
        self.lineage(id)
            .take_while(move |above| Some(*above) != top)
            .skip(1)
    }

    /// Without root the port type is hidden, but types alternate from the root port down.
    pub fn is_upstream_port(&self, id: Id) -> bool {
        match self[id].registers.port_type {
            Some(port_type) => port_type == PortType::Upstream,
            None => {
                self.lineage(id)
                    .take_while(|above| self[*above].role().is_bridge())
                    .count()
                    % 2
                    == 0
                    && self[id].role().is_bridge()
            }
        }
    }

    /// Each link from `id` up to the CPU. Inside a switch there is none.
    pub fn hops(&self, id: Id) -> Vec<Hop> {
        let devices = self
            .lineage(id)
            .filter(|above| *above == id || self.is_upstream_port(*above));
        let hop = |device: Id| {
            let port = self[device]
                .parent
                .filter(|port| self[*port].role().is_bridge());
            let (near, far) = (
                self[device].link,
                port.map(|port| self[port].link).unwrap_or_default(),
            );
            let expected = LinkRate::maximum(near).zip(LinkRate::maximum(far));
            let expected = expected.map(|(a, b)| LinkRate {
                generation: a.generation.min(b.generation),
                width: a.width.min(b.width),
            });
            Hop {
                port,
                device,
                current: LinkRate::current(near).or(LinkRate::current(far)),
                expected,
            }
        };
        devices.map(hop).collect()
    }

    pub fn numa_node(&self, id: Id) -> Option<i32> {
        self.lineage(id)
            .find_map(|above| self.function(above).numa_node.filter(|node| *node >= 0))
    }

    /// The name by which people know a function, if it has one.
    pub fn device_name(&self, id: Id) -> Option<&str> {
        ["infiniband", "nvme", "net"]
            .iter()
            .find_map(|subsystem| self.function(id).names(subsystem).first())
            .map(|name| &**name)
    }

    /// As in "NIC 0000:1a:00.0 (mlx5_0)".
    pub fn describe(&self, id: Id) -> String {
        let kind = match self[id].role() {
            Role::Gpu => "GPU",
            Role::Connectx | Role::Nic => "NIC",
            Role::DataDirect => "Data Direct function",
            Role::Nvme => "drive",
            role if role.is_bridge() && self[id].parent.is_none() => "root port",
            role if role.is_bridge() => "switch port",
            _ => "function",
        };
        format!(
            "{kind} {}{}",
            self[id].address,
            self.device_name(id)
                .map_or(String::new(), |name| format!(" ({name})"))
        )
    }
}

impl std::ops::Index<Id> for Tree {
    type Output = Entry;
    fn index(&self, id: Id) -> &Entry {
        &self.entries[id]
    }
}
