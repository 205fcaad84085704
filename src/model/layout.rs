//! NVIDIA's platform layouts, as `rdma_topo` knows them, and the ACS bits that each requires.

use super::Role;
use super::acs::Pattern;
use super::tree::{Id, Tree};
use crate::data::devices::NVIDIA;
use itertools::Itertools;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LayoutKind {
    /// Any other server. The general rules judge it.
    #[default]
    General,
    DataDirect,
    Numa,
    Inline(Mode),
}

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

#[derive(Debug, Default)]
pub struct Layout {
    pub kind: LayoutKind,
    pub complexes: Vec<Complex>,
    /// Functions that should be part of a complex, and why they are not.
    pub misfits: Vec<(Id, &'static str)>,
    /// Data Direct functions that cannot be matched with a NIC, since no VPD was read.
    pub unmatched: Vec<Id>,
    pub required: BTreeMap<Id, Pattern>,
}

/// The ports of a ConnectX switch that a GPU and its partner share.
struct Shared {
    root: Id,
    toward_partner: Id,
    toward_gpu: Id,
    gpu: Id,
}

fn nvidia_gpus(tree: &Tree) -> Vec<Id> {
    tree.with_role(Role::Gpu)
        .into_iter()
        .filter(|gpu| tree[*gpu].identity.vendor == Some(NVIDIA))
        .collect()
}

/// Matches: root port, ConnectX switch, then `partner` on one port and a second ConnectX switch with a GPU on another.
fn shared_switch(tree: &Tree, partner: Id) -> Result<Shared, &'static str> {
    let in_switches = |ids: &[Id]| {
        ids.iter()
            .all(|id| tree[*id].role() == Role::ConnectxSwitch)
    };
    let (toward_partner, upstream, root) = match tree.lineage(partner).collect_vec()[..] {
        [_, port, upstream, root] if in_switches(&[port, upstream]) => (port, upstream, root),
        _ => return Err("it is not on a ConnectX switch that sits on a root port"),
    };
    let gpus = tree
        .below(root)
        .into_iter()
        .filter(|id| tree[*id].role() == Role::Gpu);
    let gpu = gpus
        .exactly_one()
        .map_err(|_| "its switch does not have exactly one GPU")?;
    match tree.lineage(gpu).collect_vec()[..] {
        [_, a, b, toward_gpu, above, _]
            if above == upstream && in_switches(&[a, b, toward_gpu]) =>
        {
            Ok(Shared {
                root,
                toward_partner,
                toward_gpu,
                gpu,
            })
        }
        _ => Err("its GPU is not behind a second ConnectX switch"),
    }
}

impl Layout {
    pub fn recognise(tree: &Tree, virtualised: Option<bool>) -> Self {
        let mut layout = Self::default();
        let on_nvidia_root = |gpu: &Id| {
            tree[*gpu]
                .parent
                .is_some_and(|port| tree[port].role().is_nvidia_root())
        };
        let may_have_connectx =
            !tree.with_role(Role::Connectx).is_empty() || !tree.pci.recorded.every_function;
        if !tree.with_role(Role::DataDirect).is_empty() {
            layout.find_data_direct(tree);
        } else if nvidia_gpus(tree).iter().any(on_nvidia_root) && may_have_connectx {
            (layout.kind, layout.complexes) = (LayoutKind::Numa, numa_complexes(tree));
        } else {
            layout.find_inline(tree, virtualised);
        }
        layout
            .complexes
            .sort_by_key(|complex| complex.nics.first().copied());
        if !tree.pci.recorded.every_function {
            // What seems to be outside a group may be part of one that the source lacks the rest of.
            layout.misfits.clear();
            return layout;
        }
        if !matches!(
            layout.kind,
            LayoutKind::General | LayoutKind::Inline(Mode::Mixed | Mode::Unknown)
        ) {
            // The ports of a broken Data Direct group need bits of their own, which cannot be worked out.
            let broken = layout
                .misfits
                .iter()
                .filter(|_| layout.kind == LayoutKind::DataDirect)
                .map(|(id, _)| tree.top(*id))
                .collect_vec();
            let is_beside_misfit = |id| broken.contains(&tree.top(id));
            let is_bare = layout.kind == LayoutKind::Inline(Mode::BareMetal);
            for id in tree.having(|role| {
                role.is_nvidia_root()
                    || matches!(role, Role::ConnectxSwitch | Role::BluefieldSwitch)
            }) {
                if !is_beside_misfit(id)
                    && tree[id].registers.acs.exists() != Some(false)
                    && !(tree[id].acs().is_none() && tree.is_upstream_port(id))
                {
                    layout.required.entry(id).or_insert(if is_bare {
                        Pattern::DIRECT
                    } else {
                        isolated(tree, id)
                    });
                }
            }
        }
        layout
    }

    fn require(&mut self, shared: &Shared, [partner, gpu, root]: [Pattern; 3]) {
        self.required.extend([
            (shared.toward_partner, partner),
            (shared.toward_gpu, gpu),
            (shared.root, root),
        ]);
    }

    fn find_data_direct(&mut self, tree: &Tree) {
        self.kind = LayoutKind::DataDirect;
        let uuid = |id: Id| tree[id].vpd.as_ref()?.field("V3");
        for function in tree.with_role(Role::DataDirect) {
            let shared = match shared_switch(tree, function) {
                Ok(shared) if tree[shared.root].role().is_nvidia_root() => shared,
                found => {
                    self.misfits.push((
                        function,
                        found.err().unwrap_or("it is not under a Grace root port"),
                    ));
                    continue;
                }
            };
            self.require(
                &shared,
                ["xx110x1", "xx101x1", "xx111x0"].map(Pattern::literal),
            );
            if tree.below(shared.root).len() != 7 {
                self.misfits
                    .push((function, "other devices share its root port"));
            }
            let nics = tree
                .with_role(Role::Connectx)
                .into_iter()
                .filter(|nic| uuid(*nic).is_some() && uuid(*nic) == uuid(function));
            let nics = nics.collect_vec();
            match nics.first() {
                None if tree[function].vpd.is_none() => self.unmatched.push(function),
                None => self
                    .misfits
                    .push((function, "no NIC has the same V3 in its VPD")),
                Some(_) => {}
            }
            let drives = nics
                .first()
                .into_iter()
                .flat_map(|nic| tree.below(tree.top(*nic)));
            let drives = drives.filter(|id| tree[*id].role() == Role::Nvme).collect();
            self.complexes.push(Complex {
                gpus: vec![shared.gpu],
                nics,
                data_direct: Some(function),
                drives,
            });
        }
    }

    fn find_inline(&mut self, tree: &Tree, virtualised: Option<bool>) {
        let by_port = tree
            .with_role(Role::Connectx)
            .into_iter()
            .into_group_map_by(|nic| tree[*nic].parent);
        let matched = by_port
            .into_values()
            .filter_map(|nics| Some((shared_switch(tree, nics[0]).ok()?, nics)))
            .collect_vec();
        if matched.is_empty() {
            return;
        }
        let has_ats: Option<Vec<bool>> = matched
            .iter()
            .map(|(_, nics)| tree[nics[0]].registers.ats.exists())
            .collect();
        let mode = match virtualised
            .map(|flag| vec![flag])
            .or(has_ats)
            .map(|each| each.into_iter().all_equal_value())
        {
            Some(Ok(true)) => Mode::Virtualised,
            Some(Ok(false)) => Mode::BareMetal,
            Some(Err(_)) => Mode::Mixed,
            None => Mode::Unknown,
        };
        self.kind = LayoutKind::Inline(mode);
        for (shared, nics) in matched {
            match mode {
                Mode::BareMetal => self.require(&shared, [Pattern::DIRECT; 3]),
                Mode::Virtualised => {
                    self.require(
                        &shared,
                        [
                            Pattern::literal("1x111x1"),
                            Pattern::ISOLATED,
                            isolated(tree, shared.root),
                        ],
                    );
                }
                Mode::Mixed | Mode::Unknown => {}
            }
            self.complexes.push(Complex {
                gpus: vec![shared.gpu],
                nics,
                ..Complex::default()
            });
        }
        for gpu in nvidia_gpus(tree) {
            let is_behind_connectx = tree
                .lineage(gpu)
                .any(|above| tree[above].role() == Role::ConnectxSwitch);
            if is_behind_connectx && self.complex_of(gpu).is_none() {
                self.misfits.push((
                    gpu,
                    "it has no ConnectX NIC beside it on its switch, as the other GPUs do",
                ));
            }
        }
    }

    pub fn complex_of(&self, gpu: Id) -> Option<&Complex> {
        self.complexes
            .iter()
            .find(|complex| complex.gpus.contains(&gpu))
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            LayoutKind::General => "general",
            LayoutKind::DataDirect => "Data Direct",
            LayoutKind::Numa => "NUMA",
            LayoutKind::Inline(Mode::BareMetal) => "bare-metal inline",
            LayoutKind::Inline(Mode::Virtualised) => "virtualised inline",
            LayoutKind::Inline(_) => "inline",
        }
    }
}

fn isolated(tree: &Tree, port: Id) -> Pattern {
    if tree[port].role() == Role::VeraRoot {
        Pattern::literal("xx101x1")
    } else {
        Pattern::ISOLATED
    }
}

/// Whether the pattern is what the kernel sets by itself, so that no boot parameter is needed.
pub fn is_kernel_default(tree: &Tree, port: Id, pattern: Pattern) -> bool {
    pattern == isolated(tree, port)
}

/// The ConnectX NICs and GPUs of each NUMA node, if a GPU sits straight on a root port.
pub fn numa_complexes(tree: &Tree) -> Vec<Complex> {
    let gpus = nvidia_gpus(tree);
    if gpus.iter().all(|gpu| tree.lineage(*gpu).count() != 2) {
        return Vec::new();
    }
    let mut by_node: BTreeMap<_, Complex> = BTreeMap::new();
    gpus.into_iter().for_each(|gpu| {
        by_node
            .entry(tree.numa_node(gpu))
            .or_default()
            .gpus
            .push(gpu)
    });
    tree.with_role(Role::Connectx).into_iter().for_each(|nic| {
        by_node
            .entry(tree.numa_node(nic))
            .or_default()
            .nics
            .push(nic)
    });
    let complete = by_node
        .into_values()
        .filter(|complex| !complex.gpus.is_empty() && !complex.nics.is_empty());
    complete.sorted_by_key(|complex| complex.nics[0]).collect()
}
