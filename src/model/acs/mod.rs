//! What each port's ACS control register should hold, and why.

mod bits;

pub use bits::{BITS, Bit, Pattern, REDIRECT, bit_names};

use super::layout::{LayoutKind, Mode};
use super::tree::{Id, Tree};
use super::{Model, Role};
use bits::DIRECT_TRANSLATED;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

/// Why a port's bits matter. In order of weight: a port that is on several paths answers to the
/// first. Each pair has its GPU first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// NVIDIA's table for this layout.
    Layout,
    /// Between a GPU and a NIC on its switch.
    GpuToNic(Id, Id),
    /// Above a NIC on a virtualised host, where translated requests must be let through to the GPU.
    Translated(Id, Id),
    /// Between a GPU and another GPU or a drive, or inside one of a pair's own devices.
    Peer(Id, Id),
}

impl Reason {
    /// The GPU, and the device whose traffic with it crosses the port.
    pub(crate) fn ends(self) -> Option<[Id; 2]> {
        match self {
            Self::Layout => None,
            Self::GpuToNic(gpu, other) | Self::Translated(gpu, other) | Self::Peer(gpu, other) => {
                Some([gpu, other])
            }
        }
    }

    /// Two reasons of one kind weigh the same, whichever devices they name.
    fn outweighs(self, other: Self) -> bool {
        discriminant(&self) != discriminant(&other) && self < other
    }
}

/// What one port's register should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub pattern: Pattern,
    pub reason: Reason,
}

impl Requirement {
    /// Whether missing it is a failure, and not just a warning.
    pub(crate) fn is_strict(self) -> bool {
        !matches!(self.reason, Reason::Peer(..))
    }
}

/// A register that does not meet its requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Correction {
    pub port: Id,
    pub requirement: Requirement,
    pub before: u16,
    pub after: u16,
}

impl Correction {
    pub(crate) fn bits_to_set(self) -> u16 {
        self.after & !self.before
    }

    pub(crate) fn bits_to_clear(self) -> u16 {
        self.before & !self.after
    }
}

/// A GPU and a NIC under one PCIe switch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NearPair {
    pub gpu: Id,
    pub nic: Id,
}

/// The requirement of each port that has one.
pub(crate) fn requirements(model: &Model) -> BTreeMap<Id, Requirement> {
    // A guest's ports are emulated, and tell nothing of the real ones.
    if model.is_guest {
        return BTreeMap::new();
    }
    let mut required = Requirements {
        tree: &model.tree,
        by_port: BTreeMap::new(),
    };
    for (port, pattern) in &model.layout.required {
        required.add(*port, *pattern, Reason::Layout);
    }
    let follows_general_rules = matches!(
        model.layout.kind,
        LayoutKind::General | LayoutKind::Inline(Mode::BareMetal)
    );
    if follows_general_rules {
        required.add_general_rules(model);
    }
    required.by_port
}

struct Requirements<'a> {
    tree: &'a Tree,
    by_port: BTreeMap<Id, Requirement>,
}

impl Requirements<'_> {
    /// Of two with the same weight, the first stays.
    fn add(&mut self, port: Id, pattern: Pattern, reason: Reason) {
        let new = Requirement { pattern, reason };
        let known = self.by_port.entry(port).or_insert(new);
        if reason.outweighs(known.reason) {
            *known = new;
        }
    }

    /// For the GPUs that no layout of NVIDIA's covers.
    fn add_general_rules(&mut self, model: &Model) {
        let mut pairs = near_pairs(model);
        // Own pairs go first, so that a finding names the pair that matters most.
        pairs.sort_by_key(|pair| model.pairing.own_nic(pair.gpu) != Some(pair.nic));
        let mut bare_metal_gpus = BTreeSet::from_iter(general_gpus(model));
        bare_metal_gpus.retain(|gpu| !is_for_guests(model, &[*gpu]));
        for NearPair { gpu, nic } in pairs {
            if is_virtualised(model, gpu, nic) {
                self.add_virtualised_pair(gpu, nic);
                bare_metal_gpus.remove(&gpu);
            } else {
                self.add_bare_metal_pair(gpu, nic);
            }
        }
        self.add_peers(&Vec::from_iter(bare_metal_gpus));
    }

    /// A port above the NIC may redirect, if it lets translated requests through.
    fn add_virtualised_pair(&mut self, gpu: Id, nic: Id) {
        let tree = self.tree;
        for port in tree.bridges_up_to(nic, tree.common_ancestor(gpu, nic)) {
            let mut pattern = Pattern::default();
            if redirects(tree, port) {
                pattern.on = DIRECT_TRANSLATED;
            }
            self.add(port, pattern, Reason::Translated(gpu, nic));
        }
    }

    fn add_bare_metal_pair(&mut self, gpu: Id, nic: Id) {
        self.add_direct_path(gpu, nic, Reason::GpuToNic(gpu, nic));
        for end in [gpu, nic] {
            if redirects(self.tree, end) {
                self.add(end, Pattern::NO_REDIRECT, Reason::Peer(gpu, nic));
            }
        }
    }

    /// The paths from each GPU to the drives under its root port, and to the other GPUs.
    fn add_peers(&mut self, gpus: &[Id]) {
        let drives = self.tree.by_root_port(|role| role == Role::Nvme);
        for &gpu in gpus {
            for &drive in drives.get(&self.tree.top(gpu)).into_iter().flatten() {
                self.add_direct_path(gpu, drive, Reason::Peer(gpu, drive));
            }
        }
        // A subtree's addresses run together, so a GPU's longest path is to the first or the last.
        if let [first, between @ .., last] = gpus {
            for &other in &gpus[1..] {
                self.add_direct_path(*first, other, Reason::Peer(*first, other));
            }
            for &gpu in between {
                self.add_direct_path(gpu, *last, Reason::Peer(gpu, *last));
            }
        }
    }

    fn add_direct_path(&mut self, gpu: Id, peer: Id, reason: Reason) {
        for port in path(self.tree, gpu, peer) {
            self.add(port, Pattern::NO_REDIRECT, reason);
        }
    }
}

fn redirects(tree: &Tree, id: Id) -> bool {
    tree[id]
        .acs()
        .is_some_and(|acs| acs.control & REDIRECT != 0)
}

/// Whether the layout's table may be missed without harm: it is newer than the server, and no port
/// that it covers redirects.
pub(crate) fn is_tuned_the_old_way(model: &Model) -> bool {
    let mut ports = model.layout.required.keys();
    model.layout.predates_table(&model.tree) && !ports.any(|port| redirects(&model.tree, *port))
}

/// The GPUs outside NVIDIA's layouts.
fn general_gpus(model: &Model) -> Vec<Id> {
    let mut gpus = model.tree.with_role(Role::Gpu);
    gpus.retain(|gpu| model.layout.complex_of(*gpu).is_none());
    gpus
}

/// Every GPU and NIC that share a switch, outside NVIDIA's layouts.
pub(crate) fn near_pairs(model: &Model) -> Vec<NearPair> {
    let tree = &model.tree;
    let nics = tree.by_root_port(Role::is_nic);
    let mut pairs = Vec::new();
    for gpu in general_gpus(model) {
        let near = nics.get(&tree.top(gpu)).into_iter().flatten();
        pairs.extend(near.map(|nic| NearPair { gpu, nic: *nic }));
    }
    pairs
}

/// Whether the user, or a vfio driver on one of these, says that they are for virtual machines.
pub(crate) fn is_for_guests(model: &Model, functions: &[Id]) -> bool {
    let is_passed_through = |id: &Id| model.tree.function(*id).is_passed_through();
    let said_by_user = model.options.virtualised;
    said_by_user.unwrap_or_else(|| functions.iter().any(is_passed_through))
}

/// Whether a pair is set up for virtual machines, which need ACS and ATS. A NIC has ATS only if
/// someone turned it on.
pub(crate) fn is_virtualised(model: &Model, gpu: Id, nic: Id) -> bool {
    let has_ats = model.tree[nic].registers.ats.get() == Some(true);
    is_for_guests(model, &[gpu, nic]) || (has_ats && model.options.virtualised.is_none())
}

/// Whether a port that may matter hides its ACS register.
pub(crate) fn is_blind(model: &Model, required: &BTreeMap<Id, Requirement>) -> bool {
    let tree = &model.tree;
    let is_hidden = |id: Id| tree[id].registers.acs.exists().is_none();
    let is_mode_unknown = model.layout.kind == LayoutKind::Inline(Mode::Unknown);
    let are_paths_unknown = !tree.ids().is_empty() && !tree.pci.recorded.parents;
    let has_no_port_types = tree.ids().all(|id| tree[id].registers.port_type.is_none());
    is_mode_unknown
        || are_paths_unknown
        || required.keys().copied().any(is_hidden)
        || (has_no_port_types && tree.ids().any(is_hidden))
}

/// The bridges that traffic between two functions crosses, as the kernel's p2pdma counts them.
pub(crate) fn path(tree: &Tree, a: Id, b: Id) -> Vec<Id> {
    let top = tree.common_ancestor(a, b);
    tree.bridges_up_to(a, top)
        .chain(top)
        .chain(tree.bridges_up_to(b, top))
        .collect()
}

/// The registers that can be read, and do not meet their requirement.
pub(crate) fn corrections(tree: &Tree, required: &BTreeMap<Id, Requirement>) -> Vec<Correction> {
    let mut corrections = Vec::new();
    for (&port, &requirement) in required {
        let Some(acs) = tree[port].acs() else {
            continue;
        };
        let after = requirement.pattern.applied_to(acs.control);
        if after != acs.control {
            corrections.push(Correction {
                port,
                requirement,
                before: acs.control,
                after,
            });
        }
    }
    corrections
}

/// The command that gives a port's register the value `control`.
pub(crate) fn setpci_line(tree: &Tree, port: Id, control: u16) -> String {
    let offset = tree[port].acs().unwrap_or_default().control_offset();
    let address = tree[port].address;
    format!("setpci -r -s {address} ECAP_ACS+{offset:#x}.w={control:04x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kind_of_a_reason_gives_it_weight() {
        assert!(Reason::Layout.outweighs(Reason::GpuToNic(0, 1)));
        assert!(Reason::GpuToNic(8, 9).outweighs(Reason::Peer(0, 1)));
        assert!(!Reason::GpuToNic(0, 1).outweighs(Reason::GpuToNic(8, 9)));
    }
}
