//! GPUs, NICs and PCIe switches that should be in the tree, and are not.
//!
//! A port's *twins* are the ports of the same model in the same place on other switches, or the
//! other root ports of its model and width.

use super::tree::{Id, Tree};
use super::{Role, most_common};
use crate::data::pci::Fact;
use itertools::Itertools;
use std::collections::BTreeMap;

const GPUS_ON_BASEBOARD: usize = 8;
/// Baseboards with no NVSwitch have four.
const GPUS_ON_SMALL_BASEBOARD: usize = 4;

/// What is below a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Load {
    pub gpus: usize,
    /// Cards, however many functions each has.
    pub nics: usize,
    pub has_switch: bool,
}

/// Why a device is taken to be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proof {
    /// The slot senses a card.
    CardPresent,
    /// The GPUs come on a baseboard of eight.
    Baseboard,
    /// Only the twins suggest it.
    Pattern,
}

/// A port with nothing below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EmptyPort {
    pub port: Id,
    /// What its twins hold.
    pub lost: Load,
    /// How many of them do.
    pub twins: usize,
    pub proof: Proof,
}

/// All that the tree lacks.
#[derive(Default)]
pub struct Missing {
    pub ports: Vec<EmptyPort>,
    /// A baseboard's GPUs for which no port is left, since firmware hides an empty one.
    pub unplaced_gpus: usize,
    /// The root ports whose switch has fewer GPUs than its like, and no empty port for them.
    pub short_switches: Vec<Id>,
    /// How many ports hold what their twins do.
    pub like_ports: usize,
}

/// The same for a port and its twins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    ids: [Option<u16>; 2],
    width: Option<u8>,
    depth: usize,
    /// Its device and function numbers on its switch. None for a root port.
    place: Option<[u8; 2]>,
}

impl Position {
    fn of(tree: &Tree, port: Id) -> Self {
        let entry = &tree[port];
        Self {
            ids: [entry.identity.vendor, entry.identity.device],
            width: entry.link.max_width,
            depth: tree.lineage(port).count(),
            place: entry
                .parent
                .map(|_| [entry.address.device, entry.address.function]),
        }
    }
}

impl Load {
    fn below(tree: &Tree, port: Id) -> Self {
        let below = tree.below(port);
        let nics = below.iter().filter(|id| tree[**id].role().is_nic());
        Self {
            gpus: below
                .iter()
                .filter(|id| tree[**id].role() == Role::Gpu)
                .count(),
            nics: nics.map(|id| tree[*id].address.card()).dedup().count(),
            has_switch: below
                .iter()
                .filter(|id| tree[**id].role().is_bridge())
                .count()
                > 2,
        }
    }

    fn matters(self) -> bool {
        self.gpus + self.nics > 0
    }
}

impl Missing {
    /// A hypervisor passes through what it likes, and a file that is cut off proves nothing absent.
    pub(super) fn of(tree: &Tree, is_guest: bool) -> Self {
        let mut missing = Self::default();
        let recorded = tree.pci.recorded;
        if is_guest || !recorded.every_function || !recorded.parents {
            return missing;
        }
        let mut twins: BTreeMap<Position, Vec<Id>> = BTreeMap::new();
        for port in tree.having(Role::is_bridge) {
            twins
                .entry(Position::of(tree, port))
                .or_default()
                .push(port);
        }
        let shortfall = baseboard_shortfall(tree);
        for ports in twins.values() {
            missing.compare(tree, ports, shortfall > 0);
        }
        missing.ports.sort_by_key(|empty| empty.port);
        let short = short_switches(tree);
        missing.drop_spare_gpu_ports(tree, short.values().sum());
        let placed: usize = missing.ports.iter().map(|empty| empty.lost.gpus).sum();
        missing.unplaced_gpus = shortfall.saturating_sub(placed);
        missing.short_switches = short
            .into_keys()
            .filter(|root| !missing.is_beside(tree, *root))
            .collect();
        missing
    }

    fn compare(&mut self, tree: &Tree, ports: &[Id], is_baseboard_short: bool) {
        let (empty, filled): (Vec<Id>, Vec<Id>) = ports
            .iter()
            .partition(|port| tree[**port].children.is_empty());
        let loads = filled.iter().map(|port| Load::below(tree, *port));
        // The fuller wins a tie, since a twin may have lost something too.
        let usual = most_common(loads.filter(|load| load.matters()).map(std::cmp::Reverse));
        let Some(usual) = usual else {
            return;
        };
        let lost = usual.value.0;
        let holding = filled
            .iter()
            .filter(|port| Load::below(tree, **port).matters());
        let twins = holding.count();
        if twins > 1 {
            self.like_ports += twins;
        }
        // With one twin there is no majority, but GPUs are never added one by one.
        let is_pattern =
            twins > 2 * empty.len() || (twins > empty.len() && twins * 3 >= ports.len() * 2);
        let is_lone_gpu = twins == 1 && empty.len() == 1 && lost.gpus > 0;
        for port in empty
            .into_iter()
            .filter(|port| !tree[*port].registers.unresponsive)
        {
            let proof = match tree[port].registers.slot {
                Fact::Present(slot) if slot.has_card && twins * 2 >= ports.len() => {
                    Proof::CardPresent
                }
                Fact::Present(slot) if slot.has_card && slot.is_link_up => Proof::CardPresent,
                _ if is_baseboard_short && holds_baseboard_gpus(tree, &filled) => Proof::Baseboard,
                // A spare slot.
                Fact::Present(_) => continue,
                // Without a slot the presence bit is wired to 1, and root ports are often spare.
                _ if tree[port].parent.is_none() && lost.gpus == 0 => continue,
                _ if tree[port].parent.is_none() && lost.has_switch && twins > 1 => Proof::Pattern,
                _ if is_pattern || is_lone_gpu => Proof::Pattern,
                _ => continue,
            };
            self.ports.push(EmptyPort {
                port,
                lost,
                twins,
                proof,
            });
        }
    }

    /// GPUs come in twos, fours and eights, so ports beyond those that restore such a count are
    /// spare. The switches that are there lack `on_switches` of them.
    fn drop_spare_gpu_ports(&mut self, tree: &Tree, on_switches: usize) {
        let present = tree.with_role(Role::Gpu).len();
        let lacking = baseboard_shortfall(tree).max(present.next_power_of_two() - present);
        let mut for_root_ports = lacking.saturating_sub(on_switches);
        self.ports.retain(|empty| {
            if empty.lost.gpus == 0 || empty.proof == Proof::CardPresent {
                return true;
            }
            if tree[empty.port].parent.is_some() {
                return lacking > 0;
            }
            let is_needed = for_root_ports >= empty.lost.gpus;
            for_root_ports = for_root_ports.saturating_sub(empty.lost.gpus);
            is_needed
        });
    }

    /// Whether something is missing under the same root port as this function.
    pub(crate) fn is_beside(&self, tree: &Tree, id: Id) -> bool {
        let mut tops = self.ports.iter().map(|empty| tree.top(empty.port));
        tops.contains(&tree.top(id))
    }
}

/// By root port, how many GPUs a switch has fewer than the fullest of its model.
fn short_switches(tree: &Tree) -> BTreeMap<Id, usize> {
    let gpus = tree.by_root_port(|role| role == Role::Gpu);
    let count = |root: Id| gpus.get(&root).map_or(0, Vec::len);
    let model_of = |root: Id| {
        let switch = tree[root]
            .children
            .iter()
            .find(|id| tree[**id].role().is_bridge())?;
        Some(tree[*switch].identity.device)
    };
    let roots = tree.by_root_port(Role::is_gpudirect_end).into_keys();
    let switches = roots
        .filter_map(|root| Some((model_of(root)?, root)))
        .collect_vec();
    let counts = switches.iter().map(|(model, root)| (*model, count(*root)));
    let fullest = counts.into_grouping_map().max();
    let lacking = switches
        .iter()
        .map(|(model, root)| (*root, fullest[model] - count(*root)));
    lacking.filter(|(_, gpus)| *gpus > 0).collect()
}

fn holds_baseboard_gpus(tree: &Tree, ports: &[Id]) -> bool {
    let mut below = ports.iter().flat_map(|port| tree.below(*port));
    below.any(|id| tree[id].identity.is_baseboard_gpu())
}

/// How many GPUs an eight-GPU baseboard lacks.
fn baseboard_shortfall(tree: &Tree) -> usize {
    let count = tree
        .ids()
        .filter(|id| tree[*id].identity.is_baseboard_gpu())
        .count();
    let has_nvswitch = tree.ids().any(|id| tree[id].identity.is_nvswitch());
    if count > GPUS_ON_SMALL_BASEBOARD || (count > 0 && has_nvswitch) {
        GPUS_ON_BASEBOARD.saturating_sub(count)
    } else {
        0
    }
}
