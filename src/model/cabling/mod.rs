//! What is missing from a subnet, or miscabled in it: one [`Defect`] for each cause.
//!
//! `check` infers them from the subnet's own pattern, and `diff` from a second snapshot. Both word
//! them here.

mod describe;
mod pattern;

pub(crate) use pattern::Inference;

use super::graph::{Graph, Place};
use crate::data::Text;
use crate::data::fabric::{Link, NodeId, PortRef};
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// One cause. Its nodes and ports are those of the graph that has the defect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Defect {
    SwitchGone(GoneSwitch),
    /// Adapters of one host, or the same adapter of several.
    AdaptersGone(Vec<LostAdapter>),
    /// No adapter of a host is left.
    HostGone(Vec<LostAdapter>),
    /// Cables between switches, all of which end at one switch.
    CablesGone(Vec<LostCable>),
    /// One cable, which `live` shows to be plugged in. `ports` are those of its other planes.
    PlanesDown {
        live: Link,
        planes_down: usize,
        ports: Vec<PortRef>,
    },
    /// To mend it, exchange the near ends.
    Swapped([Link; 2]),
    /// The near end belongs somewhere else.
    Misplaced {
        link: Link,
        belongs: Place,
    },
    /// A cable between switches of one tier, or from a switch to itself.
    Sideways(Link),
    /// A host is cabled as its neighbours are, and has other names for its adapters.
    Renumbered {
        adapters: Vec<NodeId>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GoneSwitch {
    pub name: Option<Text>,
    pub tier: u8,
    /// The ports that lead to it.
    pub ports: Vec<PortRef>,
    /// What it took with it.
    pub adapters: Vec<LostAdapter>,
    pub switches_behind: Vec<Text>,
}

/// Each part is None where it cannot be told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LostAdapter {
    pub host: Option<Text>,
    pub device: Option<Text>,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LostCable {
    pub lower: Place,
    pub upper: Place,
}

impl GoneSwitch {
    fn has_hosts(&self) -> bool {
        self.tier <= 1 || !self.switches_behind.is_empty()
    }
}

impl Defect {
    /// Where to look: for something missing, the ports that lead to it.
    pub fn places(&self) -> Vec<Place> {
        let ends = |link: &Link| link.ends().map(Place::from);
        match self {
            Self::SwitchGone(switch) => switch.ports.iter().copied().map(Place::from).collect(),
            Self::AdaptersGone(lost) | Self::HostGone(lost) => {
                lost.iter().filter_map(|adapter| adapter.place).collect()
            }
            Self::CablesGone(cables) => cables
                .iter()
                .flat_map(|cable| [cable.lower, cable.upper])
                .collect(),
            Self::PlanesDown { ports, .. } => ports.iter().copied().map(Place::from).collect(),
            Self::Swapped(links) => links.iter().flat_map(ends).collect(),
            Self::Misplaced { link, .. } | Self::Sideways(link) => ends(link).into(),
            Self::Renumbered { adapters } => adapters.iter().copied().map(Place::from).collect(),
        }
    }

    pub fn ports(&self) -> impl Iterator<Item = PortRef> + use<> {
        self.places().into_iter().filter_map(Place::port_ref)
    }

    /// Whether what is missing still holds its links up, and so is hung or booting.
    pub fn is_silent(&self, graph: &Graph) -> bool {
        let mut ports = self.ports().filter_map(|at| graph.fabric.port(at));
        ports.any(|port| port.is_silent())
    }

    /// One for each cable that is missing by itself, and else the whole.
    pub fn divided(&self) -> Vec<Self> {
        match self {
            Self::AdaptersGone(lost) => {
                let each = lost.iter().map(|adapter| vec![adapter.clone()]);
                each.map(Self::AdaptersGone).collect()
            }
            Self::CablesGone(cables) => {
                let each = cables.iter().map(|cable| vec![*cable]);
                each.map(Self::CablesGone).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Takes back a part that [`Defect::divided`] gave.
    pub fn absorb(&mut self, part: &Self) {
        match (self, part) {
            (Self::AdaptersGone(all), Self::AdaptersGone(more)) => all.extend_from_slice(more),
            (Self::CablesGone(all), Self::CablesGone(more)) => all.extend_from_slice(more),
            _ => {}
        }
    }

    pub fn is_an_absence(&self) -> bool {
        matches!(
            self,
            Self::SwitchGone(_)
                | Self::AdaptersGone(_)
                | Self::HostGone(_)
                | Self::CablesGone(_)
                | Self::PlanesDown { .. }
        )
    }

    /// Whether only the order of one switch's ports is odd, so that traffic takes the same ways.
    pub fn is_harmless(&self) -> bool {
        match self {
            Self::Swapped([a, b]) => a.near.node == b.near.node || a.far.node == b.far.node,
            Self::Renumbered { .. } => true,
            _ => false,
        }
    }

    /// The hosts that lack an adapter, or else those whose traffic would have passed there.
    pub fn hosts(&self, graph: &Graph) -> Vec<Text> {
        let lost = match self {
            Self::SwitchGone(switch) if switch.has_hosts() => &switch.adapters,
            Self::AdaptersGone(lost) | Self::HostGone(lost) => lost,
            Self::PlanesDown { live, .. } if graph.is_adapter(live.far.node) => {
                return hosts_below(graph, vec![live.far.node]);
            }
            _ => return hosts_below(graph, self.lowest_nodes(graph)),
        };
        let names = lost.iter().filter_map(|adapter| adapter.host.clone());
        names.unique().collect()
    }

    fn lowest_nodes(&self, graph: &Graph) -> Vec<NodeId> {
        let nodes = self.places().into_iter().map(|place| place.node);
        nodes.unique().min_set_by_key(|id| graph[*id].tier)
    }
}

/// Of these adapters, or anywhere under these switches.
fn hosts_below(graph: &Graph, mut ahead: Vec<NodeId>) -> Vec<Text> {
    let mut seen: FxHashSet<NodeId> = ahead.iter().copied().collect();
    let mut hosts = FxHashSet::default();
    while let Some(id) = ahead.pop() {
        hosts.extend(graph.host_name(id));
        for peer in graph.fabric.node(id).neighbours() {
            if graph[peer.node].tier < graph[id].tier && seen.insert(peer.node) {
                ahead.push(peer.node);
            }
        }
    }
    hosts.into_iter().cloned().collect()
}
