//! What each port's ACS control register should hold, and why.

use super::layout::{LayoutKind, Mode};
use super::tree::{Id, Tree};
use super::{Model, Role};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::fmt;

/// Each bit's short name, and lspci's.
pub const BITS: [(&str, &str); 7] = [
    ("SV", "SrcValid"),
    ("TB", "TransBlk"),
    ("RR", "ReqRedir"),
    ("CR", "CmpltRedir"),
    ("UF", "UpstreamFwd"),
    ("EC", "EgressCtrl"),
    ("DT", "DirectTrans"),
];
/// RR, CR and EC: the bits that send peer traffic up to the CPU.
pub const REDIRECT: u16 = 0x2c;
const DIRECT_TRANSLATED: u16 = 0x40;

pub fn bit_names(bits: u16) -> String {
    BITS.iter()
        .enumerate()
        .filter(|(bit, _)| bits >> bit & 1 == 1)
        .map(|(_, (name, _))| name)
        .join(" ")
}

/// Bits that must be on and bits that must be off. Written as in `pci=config_acs`: bit 0 last, `x` for either.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pattern {
    pub on: u16,
    pub off: u16,
}

impl Pattern {
    pub const ISOLATED: Self = Self::literal("xx111x1");
    pub const DIRECT: Self = Self::literal("xx000x0");
    pub const NO_REDIRECT: Self = Self {
        on: 0,
        off: REDIRECT,
    };

    pub const fn literal(text: &str) -> Self {
        let (mut pattern, mut index) = (Self { on: 0, off: 0 }, 0);
        while index < text.len() {
            pattern.on = pattern.on << 1 | (text.as_bytes()[index] == b'1') as u16;
            pattern.off = pattern.off << 1 | (text.as_bytes()[index] == b'0') as u16;
            index += 1;
        }
        pattern
    }

    pub fn applied_to(self, control: u16) -> u16 {
        control & !self.off | self.on
    }

    pub fn bit(self, bit: usize) -> Option<bool> {
        ((self.on | self.off) >> bit & 1 == 1).then_some(self.on >> bit & 1 == 1)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (0..BITS.len()).rev().try_for_each(|bit| {
            f.write_str(self.bit(bit).map_or("x", |on| if on { "1" } else { "0" }))
        })
    }
}

/// In order of weight: a port that is on several paths answers to the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    pub pattern: Pattern,
    pub reason: Reason,
}

impl Requirement {
    /// Whether missing it is a failure, and not just a warning.
    pub fn is_strict(self) -> bool {
        !matches!(self.reason, Reason::Peer(..))
    }
}

/// Every GPU and NIC that share a switch, outside NVIDIA's layouts.
pub fn near_pairs(model: &Model) -> Vec<(Id, Id)> {
    let tree = &model.tree;
    let general = tree
        .with_role(Role::Gpu)
        .into_iter()
        .filter(|gpu| model.layout.complex_of(*gpu).is_none());
    let pairs = general.cartesian_product(tree.having(Role::is_nic));
    pairs
        .filter(|(gpu, nic)| {
            tree.common_ancestor(*gpu, *nic)
                .is_some_and(|top| tree[top].role().is_bridge())
        })
        .collect()
}

/// Whether the user, or a vfio driver on one of these, says that they are for virtual machines.
pub fn is_for_guests(model: &Model, functions: &[Id]) -> bool {
    model.options.virtualised.unwrap_or_else(|| {
        functions
            .iter()
            .any(|id| model.tree.function(*id).is_passed_through())
    })
}

/// Whether a pair is set up for virtual machines, which need ACS and ATS. A NIC has ATS only if someone turned it on.
pub fn is_virtualised(model: &Model, gpu: Id, nic: Id) -> bool {
    let has_ats = model.tree[nic].registers.ats.get() == Some(true);
    is_for_guests(model, &[gpu, nic]) || (has_ats && model.options.virtualised.is_none())
}

/// Whether a port that may matter hides its ACS register.
pub fn is_blind(model: &Model, required: &BTreeMap<Id, Requirement>) -> bool {
    let tree = &model.tree;
    let is_hidden = |id: Id| tree[id].registers.acs.exists().is_none();
    model.layout.kind == LayoutKind::Inline(Mode::Unknown)
        || (!tree.ids().is_empty() && !tree.pci.recorded.parents)
        || required.keys().copied().any(is_hidden)
        || (tree.ids().all(|id| tree[id].registers.port_type.is_none())
            && tree.ids().any(is_hidden))
}

/// The bridges that traffic between two functions crosses, as the kernel's p2pdma counts them.
pub fn path(tree: &Tree, a: Id, b: Id) -> Vec<Id> {
    let top = tree.common_ancestor(a, b);
    tree.bridges_up_to(a, top)
        .chain(top)
        .chain(tree.bridges_up_to(b, top))
        .collect()
}

pub fn requirements(model: &Model) -> BTreeMap<Id, Requirement> {
    let tree = &model.tree;
    let mut required = BTreeMap::new();
    // A guest's ports are emulated, and tell nothing of the real ones.
    if model.snapshot.host.guest {
        return required;
    }
    let mut require = |id: Id, pattern, reason| {
        let known: &mut Requirement = required
            .entry(id)
            .or_insert(Requirement { pattern, reason });
        if std::mem::discriminant(&reason) != std::mem::discriminant(&known.reason)
            && reason < known.reason
        {
            *known = Requirement { pattern, reason };
        }
    };
    model
        .layout
        .required
        .iter()
        .for_each(|(id, pattern)| require(*id, *pattern, Reason::Layout));
    if !matches!(
        model.layout.kind,
        LayoutKind::General | LayoutKind::Inline(Mode::BareMetal)
    ) {
        return required;
    }
    let redirects = |id: &Id| {
        tree[*id]
            .acs()
            .is_some_and(|acs| acs.control & REDIRECT != 0)
    };
    // Own pairs go first, so that a finding names the pair that matters most.
    let pairs = near_pairs(model)
        .into_iter()
        .sorted_by_key(|(gpu, nic)| model.pairing.own_nic(*gpu) != Some(*nic))
        .collect_vec();
    for &(gpu, nic) in &pairs {
        if is_virtualised(model, gpu, nic) {
            for port in tree.bridges_up_to(nic, tree.common_ancestor(gpu, nic)) {
                let on = if redirects(&port) {
                    DIRECT_TRANSLATED
                } else {
                    0
                };
                require(port, Pattern { on, off: 0 }, Reason::Translated(gpu, nic));
            }
        } else {
            path(tree, gpu, nic)
                .into_iter()
                .for_each(|port| require(port, Pattern::NO_REDIRECT, Reason::GpuToNic(gpu, nic)));
            [gpu, nic]
                .into_iter()
                .filter(redirects)
                .for_each(|end| require(end, Pattern::NO_REDIRECT, Reason::Peer(gpu, nic)));
        }
    }
    let is_isolated = |gpu: &Id| {
        is_for_guests(model, &[*gpu])
            || pairs
                .iter()
                .any(|(own, nic)| own == gpu && is_virtualised(model, *gpu, *nic))
    };
    let gpus = tree
        .with_role(Role::Gpu)
        .into_iter()
        .filter(|gpu| model.layout.complex_of(*gpu).is_none() && !is_isolated(gpu));
    let gpus = gpus.collect_vec();
    let near_drives = gpus
        .iter()
        .copied()
        .cartesian_product(tree.with_role(Role::Nvme));
    let near_drives =
        near_drives.filter(|(gpu, drive)| tree.common_ancestor(*gpu, *drive).is_some());
    for (gpu, peer) in near_drives.chain(
        gpus.iter()
            .copied()
            .array_combinations()
            .map(|[a, b]| (a, b)),
    ) {
        path(tree, gpu, peer)
            .into_iter()
            .for_each(|port| require(port, Pattern::NO_REDIRECT, Reason::Peer(gpu, peer)));
    }
    required
}

/// A register that does not meet its requirement.
#[derive(Clone, Copy, Debug)]
pub struct Correction {
    pub port: Id,
    pub requirement: Requirement,
    pub before: u16,
    pub after: u16,
}

pub fn corrections(tree: &Tree, required: &BTreeMap<Id, Requirement>) -> Vec<Correction> {
    let correction = |(port, requirement): (&Id, &Requirement)| {
        let before = tree[*port].acs()?.control;
        let after = requirement.pattern.applied_to(before);
        (before != after).then_some(Correction {
            port: *port,
            requirement: *requirement,
            before,
            after,
        })
    };
    required.iter().filter_map(correction).collect()
}

pub fn setpci_line(tree: &Tree, port: Id, control: u16) -> String {
    let offset = tree[port].acs().unwrap_or_default().control_offset();
    format!(
        "setpci -r -s {} ECAP_ACS+{offset:#x}.w={control:04x}",
        tree[port].address
    )
}
