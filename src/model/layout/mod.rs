//! NVIDIA's platform layouts, as `rdma_topo` knows them, and the ACS bits that each requires.

mod data_direct;
mod inline;
mod numa;
mod shared_switch;

pub use numa::numa_complexes;

use super::Role;
use super::acs::Pattern;
use super::tree::{Id, Tree};
use crate::data::devices::NVIDIA;
use std::collections::BTreeMap;

/// What the kernel sets on a root port of NVIDIA's Vera CPU: as on any other, but for CR.
const ISOLATED_ON_VERA: Pattern = Pattern::literal("xx101x1");

const CONNECTX_7_SWITCH: u16 = 0x1979;

/// How a server's GPUs and NICs are arranged, and what that requires.
#[derive(Debug, Default)]
pub struct Layout {
    pub kind: LayoutKind,
    pub complexes: Vec<Complex>,
    /// Functions that should be part of a complex, and why they are not.
    pub misfits: Vec<Misfit>,
    /// Data Direct functions that cannot be matched with a NIC, since no VPD was read.
    pub unmatched: Vec<Id>,
    /// The ACS bits of each port that the layout has a say in.
    pub required: BTreeMap<Id, Pattern>,
}

/// Which of NVIDIA's layouts a server has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LayoutKind {
    /// Any other server. The general rules judge it.
    #[default]
    General,
    /// Each NIC has a second function, on a ConnectX switch beside its GPU.
    DataDirect,
    /// GPUs sit straight on NVIDIA's root ports, and go with the NICs of their NUMA node.
    Numa,
    /// Each NIC shares a ConnectX switch with its GPU.
    Inline(Mode),
}

/// What an inline layout is set up for, which its NICs show by their ATS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    BareMetal,
    Virtualised,
    /// Some NICs have ATS and some do not.
    Mixed,
    /// ATS could not be read.
    Unknown,
}

/// GPUs and the NIC functions that serve them.
#[derive(Clone, Debug, Default)]
pub struct Complex {
    pub gpus: Vec<Id>,
    pub nics: Vec<Id>,
    pub data_direct: Option<Id>,
    pub drives: Vec<Id>,
}

/// A function that should be part of a complex, and is not.
#[derive(Debug)]
pub struct Misfit {
    pub function: Id,
    pub why: &'static str,
}

impl Layout {
    fn add_misfit(&mut self, function: Id, why: &'static str) {
        self.misfits.push(Misfit { function, why });
    }

    /// `virtualised` is what the user said of the host, if anything. A guest's tree is made up, and
    /// says nothing of the layout.
    pub(super) fn recognise(tree: &Tree, virtualised: Option<bool>, is_guest: bool) -> Self {
        if is_guest {
            return Self::default();
        }
        let mut layout = data_direct::recognise(tree)
            .or_else(|| numa::recognise(tree))
            .or_else(|| inline::recognise(tree, virtualised))
            .unwrap_or_default();
        layout
            .complexes
            .sort_by_key(|complex| complex.nics.first().copied());
        if tree.pci.recorded.every_function {
            layout.require_of_other_ports(tree);
        } else {
            // What seems to be outside a group may be part of one that the source lacks the rest
            // of.
            layout.misfits.clear();
        }
        layout
    }

    fn of_kind(kind: LayoutKind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }

    /// Gives a requirement to each of NVIDIA's ports that has none from a complex.
    fn require_of_other_ports(&mut self, tree: &Tree) {
        if let LayoutKind::General | LayoutKind::Inline(Mode::Mixed | Mode::Unknown) = self.kind {
            return;
        }
        for port in tree.having(is_nvidia_port) {
            if !may_have_acs(tree, port) || self.is_in_broken_group(tree, port) {
                continue;
            }
            let pattern = match self.kind {
                LayoutKind::Inline(Mode::BareMetal) => Pattern::DIRECT,
                _ => isolated(tree, port),
            };
            self.required.entry(port).or_insert(pattern);
        }
    }

    /// The ports of a broken Data Direct group need bits of their own, which cannot be worked out.
    fn is_in_broken_group(&self, tree: &Tree, port: Id) -> bool {
        let shares_root_port = |misfit: Id| tree.top(misfit) == tree.top(port);
        self.kind == LayoutKind::DataDirect
            && self
                .misfits
                .iter()
                .any(|misfit| shares_root_port(misfit.function))
    }

    /// None for a GPU outside NVIDIA's layouts.
    pub(crate) fn complex_of(&self, gpu: Id) -> Option<&Complex> {
        self.complexes
            .iter()
            .find(|complex| complex.gpus.contains(&gpu))
    }

    /// Whether it is an x86 server with ConnectX-7 switches, as an H100's is. Those are older than
    /// NVIDIA's table, and have long run with any bits that redirect nothing.
    pub(crate) fn predates_table(&self, tree: &Tree) -> bool {
        let is_older = |port: &Id| match tree[*port].role() {
            Role::ConnectxSwitch => tree[*port].identity.device == Some(CONNECTX_7_SWITCH),
            role => !role.is_nvidia_root(),
        };
        self.kind == LayoutKind::Inline(Mode::BareMetal) && self.required.keys().all(is_older)
    }

    /// What people call it.
    pub(crate) fn name(&self) -> &'static str {
        match self.kind {
            LayoutKind::General => "general",
            LayoutKind::DataDirect => "Data Direct",
            LayoutKind::Numa => "NUMA",
            LayoutKind::Inline(Mode::BareMetal) => "bare-metal inline",
            LayoutKind::Inline(Mode::Virtualised) => "virtualised inline",
            LayoutKind::Inline(Mode::Mixed | Mode::Unknown) => "inline",
        }
    }
}

fn nvidia_gpus(tree: &Tree) -> Vec<Id> {
    let mut gpus = tree.with_role(Role::Gpu);
    gpus.retain(|gpu| tree[*gpu].identity.vendor == Some(NVIDIA));
    gpus
}

fn is_nvidia_port(role: Role) -> bool {
    role.is_nvidia_root() || matches!(role, Role::ConnectxSwitch | Role::BluefieldSwitch)
}

/// An upstream port whose register was not read is taken to have none.
fn may_have_acs(tree: &Tree, port: Id) -> bool {
    let is_known_absent = tree[port].registers.acs.exists() == Some(false);
    !is_known_absent && (tree[port].acs().is_some() || !tree.is_upstream_port(port))
}

fn isolated(tree: &Tree, port: Id) -> Pattern {
    if tree[port].role() == Role::VeraRoot {
        ISOLATED_ON_VERA
    } else {
        Pattern::ISOLATED
    }
}

/// Whether the pattern is what the kernel sets by itself, so that no boot parameter is needed.
pub(crate) fn is_kernel_default(tree: &Tree, port: Id, pattern: Pattern) -> bool {
    pattern == isolated(tree, port)
}
