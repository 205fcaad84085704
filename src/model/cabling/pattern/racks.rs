//! Groups the hosts that are cabled alike: each adapter to the same leaf as its neighbour's.

use crate::data::fabric::{Link, NodeId, PortRef};
use crate::data::hostlist::stem;
use crate::model::graph::{Graph, Host, Place};
use crate::model::most_common;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Where one port of a host is cabled, but for the leaf's port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Column<'a> {
    pub device: Option<&'a str>,
    /// The adapter's port.
    pub number: u8,
    pub leaf: NodeId,
}

/// A host with its cables, each seen from its leaf.
pub(super) struct Member<'a> {
    pub host: &'a Host,
    pub columns: Vec<Column<'a>>,
    /// One for each column.
    pub links: Vec<Link>,
}

/// Hosts that share their leaves.
pub(super) struct Rack<'a> {
    pub columns: Vec<Column<'a>>,
    /// For each column, how far its leaf's port lies from the first column's, if the hosts agree.
    /// Adding a host's *row* gives the port.
    offsets: Vec<Option<i16>>,
    /// Those that have just these columns.
    pub regular: Vec<Member<'a>>,
    /// Those that should have them, and do not.
    pub odd: Vec<Member<'a>>,
    /// What most of the hosts' names share.
    pub stem: Option<String>,
}

/// The commonest way to be cabled founds a rack, and what resembles it joins.
pub(super) fn find(graph: &Graph) -> Vec<Rack<'_>> {
    let mut racks: Vec<Rack> = Vec::new();
    let mut on_leaf: FxHashMap<NodeId, Vec<usize>> = FxHashMap::default();
    for group in identical_hosts(graph) {
        let leaves = group[0].leaves().collect_vec();
        let near = leaves.iter().filter_map(|leaf| on_leaf.get(leaf));
        let candidates = near
            .flat_map(|indexes| indexes.iter().take(MOST_RACKS_ON_A_LEAF))
            .copied()
            .collect_vec();
        let group = join(graph, &mut racks, &candidates, group);
        // A host that has lost an adapter may be cabled just as a login host on its leaf.
        let is_named_like_one = |member: &Member| {
            let own = Some(stem(&member.host.name));
            candidates.iter().any(|index| racks[*index].stem == own)
        };
        let (alike, mut rest): (Vec<_>, Vec<_>) = group.into_iter().partition(is_named_like_one);
        rest.extend(join(graph, &mut racks, &candidates, alike));
        if rest.is_empty() {
            continue;
        }
        rest.sort_by_key(|member| graph[member.host.adapters[0]].rank);
        for leaf in leaves {
            on_leaf.entry(leaf).or_default().push(racks.len());
        }
        racks.push(Rack::of(rest));
    }
    racks
}

/// Gives the group back if none of the candidates takes it.
fn join<'a>(
    graph: &Graph,
    racks: &mut [Rack<'a>],
    candidates: &[usize],
    group: Vec<Member<'a>>,
) -> Vec<Member<'a>> {
    let takes = |index: &usize| !group.is_empty() && racks[*index].takes(&group);
    let homes = candidates.iter().copied().filter(takes).collect_vec();
    let Some(&first) = homes.first() else {
        return group;
    };
    for member in group {
        let homes = homes.iter().copied();
        let home = homes.max_by_key(|index| racks[*index].likeness(graph, &member));
        racks[home.unwrap_or(first)].odd.push(member);
    }
    Vec::new()
}

/// A leaf with more has no pattern, and comparing them all would take long.
const MOST_RACKS_ON_A_LEAF: usize = 8;

/// The largest groups first.
fn identical_hosts(graph: &Graph) -> impl Iterator<Item = Vec<Member<'_>>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    let mut places: FxHashMap<Vec<Column>, usize> = FxHashMap::default();
    for member in graph
        .hosts()
        .iter()
        .filter_map(|host| Member::of(graph, host))
    {
        let place = *places.entry(member.columns.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(member);
    }
    groups.into_iter().sorted_by_cached_key(|group| {
        let first = &group[0];
        (
            Reverse((group.len(), first.columns.len())),
            first.leaves().count(),
        )
    })
}

impl<'a> Member<'a> {
    fn of(graph: &'a Graph, host: &'a Host) -> Option<Self> {
        let from_host = host
            .adapters
            .iter()
            .flat_map(|id| graph.fabric.links_of(*id));
        let mut links = from_host
            .map(Link::reversed)
            .filter(|link| graph[link.near.node].tier > 0 && !graph.is_later_chip(link.near.node))
            .collect_vec();
        if links
            .iter()
            .all(|link| graph.device_name(link.far.node).is_none())
        {
            links.sort();
        }
        let column = |link: &Link| Column {
            device: graph.device_name(link.far.node),
            number: link.far.number,
            leaf: link.near.node,
        };
        let is_seen = graph.is_on_whole_subnet(links.first()?.near.node);
        (host.is_named && is_seen).then(|| Self {
            host,
            columns: links.iter().map(column).collect(),
            links,
        })
    }

    fn leaves(&self) -> impl Iterator<Item = NodeId> {
        self.columns.iter().map(|column| column.leaf).unique()
    }
}

impl<'a> Rack<'a> {
    fn of(regular: Vec<Member<'a>>) -> Self {
        let columns = regular[0].columns.clone();
        let offset = |index: usize| {
            let each = regular.iter().map(|member| {
                i16::from(member.links[index].near.number) - i16::from(member.links[0].near.number)
            });
            let usual = most_common(each).filter(|usual| usual.count * 2 > regular.len());
            usual.map(|usual| usual.value)
        };
        let stems = regular.iter().map(|member| stem(&member.host.name));
        let usual_stem = most_common(stems).filter(|usual| usual.count * 2 > regular.len());
        Self {
            offsets: (0..columns.len()).map(offset).collect(),
            stem: usual_stem.map(|usual| usual.value),
            columns,
            regular,
            odd: Vec::new(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.regular.iter().chain(&self.odd)
    }

    pub fn has_leaf(&self, leaf: NodeId) -> bool {
        self.columns.iter().any(|column| column.leaf == leaf)
    }

    pub fn leaves(&self) -> impl Iterator<Item = NodeId> {
        self.columns.iter().map(|column| column.leaf).unique()
    }

    /// Whether each column has a leaf of its own.
    pub fn has_rails(&self) -> bool {
        self.columns.len() > 1 && self.leaves().count() == self.columns.len()
    }

    /// Whether a host has the same port on each of its leaves.
    pub fn is_aligned(&self) -> bool {
        self.has_rails() && self.offsets.iter().all(|offset| *offset == Some(0))
    }

    /// The row of a host that has this column's cable in this port.
    pub fn row_at(&self, column: usize, at: PortRef) -> Option<i16> {
        Some(i16::from(at.number) - self.offsets[column]?)
    }

    /// Where the host in `row` has this column's cable.
    pub fn place(&self, column: usize, row: Option<i16>) -> Place {
        let number = row
            .zip(self.offsets[column])
            .map(|(row, offset)| row + offset);
        Place {
            node: self.columns[column].leaf,
            port: number.and_then(|number| u8::try_from(number).ok()),
        }
    }

    /// Whether these identical hosts are likelier to be faulty ones of this rack, than of a kind of
    /// their own. A storage or login host has fewer adapters, and another name.
    fn takes(&self, group: &[Member]) -> bool {
        let first = &group[0];
        let Some(lacking) = self.columns.len().checked_sub(first.columns.len()) else {
            return false;
        };
        let at_home = first.columns.iter().filter(|each| self.has_leaf(each.leaf));
        if at_home.count() * 2 < first.columns.len() || self.columns.len() == 1 {
            return false;
        }
        let is_named_alike = |member: &Member| self.stem == Some(stem(&member.host.name));
        let share = |parts: usize| group.len() == 1 || group.len() * parts <= self.regular.len();
        match lacking {
            // One swap can leave two hosts alike.
            0 => share(4) || (group.len() == 2 && self.regular.len() > 2),
            _ if group.iter().all(is_named_alike) => share(2) || lacking * 4 <= self.columns.len(),
            _ => lacking * 4 <= self.columns.len() && (self.stem.is_none() || group.len() == 1),
        }
    }

    /// Where two racks fit a host alike, it belongs to the one with the nearest name.
    fn likeness(&self, graph: &Graph, member: &Member) -> impl Ord + use<> {
        let rank = |member: &Member| graph[member.host.adapters[0]].rank;
        let distances = self
            .regular
            .iter()
            .map(|other| rank(other).abs_diff(rank(member)));
        let shared = member
            .columns
            .iter()
            .filter(|each| self.columns.contains(each));
        let at_home = member
            .columns
            .iter()
            .filter(|each| self.has_leaf(each.leaf));
        let beside = self.member_beside(member);
        let distance_beside = beside.map(|other| rank(other).abs_diff(rank(member)));
        (
            at_home.count(),
            shared.count(),
            Reverse(distances.min()),
            Reverse(distance_beside),
        )
    }

    /// The regular host whose cable is nearest to one of this host's.
    fn member_beside(&self, member: &Member) -> Option<&Member<'a>> {
        let mut ports = member.links.iter().map(|link| link.near);
        let own = ports.find(|at| self.has_leaf(at.node))?;
        let column = self.columns.iter().position(|each| each.leaf == own.node)?;
        let distance = |other: &&Member| other.links[column].near.number.abs_diff(own.number);
        self.regular.iter().min_by_key(distance)
    }
}
