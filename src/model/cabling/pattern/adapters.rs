//! Adapters that a host lacks, or has in the wrong place, beside the other hosts of its rack.

use super::racks::{Member, Rack};
use super::strays::{self, Stray};
use super::{Inference, Socket, empty_ports, ports_of};
use crate::data::Text;
use crate::data::fabric::{Link, NodeId, PortRef};
use crate::data::hostlist::{Numbered, stem};
use crate::model::cabling::{Defect, LostAdapter};
use crate::model::graph::{Graph, Place};
use crate::model::most_common;
use itertools::Itertools;

/// This many hosts that lack the same adapter on one leaf have one cause.
const MANY: usize = 3;

pub(super) fn find(graph: &Graph, racks: &[Rack], found: &mut Inference) {
    let mut strays = Vec::new();
    for rack in racks {
        if rack.columns.len() == 1 {
            continue;
        }
        let mut lost = Vec::new();
        for member in rack.members() {
            let fit = Fit::of(rack, member);
            lost.extend(fit.lost_adapters(graph, found));
            if fit.is_renumbered() {
                found.defects.extend(fit.renumbering());
            } else {
                strays.extend(fit.strays());
            }
        }
        lost.extend(lost_by_unnamed_hosts(graph, rack, &lost));
        for adapters in by_cause(lost) {
            found.add(Defect::AdaptersGone(adapters));
        }
        if rack.members().count() > 1 {
            found.like_hosts += rack.members().count();
        }
    }
    strays.extend(out_of_numerical_order(graph, racks));
    for pair in strays::take_swapped(&mut strays) {
        found.add(Defect::Swapped(pair));
    }
    for stray in strays {
        if !is_misplaced(graph, &stray) || found.explains(stray.link.near) {
            continue;
        }
        let belongs = stray.ports.first().copied().unwrap_or(stray.home.into());
        let occupant = belongs.port_ref().and_then(|at| graph.fabric.link(at));
        match occupant.filter(|link| !graph.is_adapter(link.far.node)) {
            Some(uplink) => add_swap_with_uplink(stray.link, uplink, found),
            None => found.add(Defect::Misplaced {
                link: stray.link,
                belongs,
            }),
        }
    }
}

/// The leaf that has the host's cable in its place has not lost that uplink.
fn add_swap_with_uplink(stray: Link, uplink: Link, found: &mut Inference) {
    let is_that_one = |defect: &Defect| {
        matches!(defect, Defect::CablesGone(lost) if lost.len() == 1
            && lost[0].lower.node == stray.near.node
            && lost[0].upper.node == uplink.far.node)
    };
    found.defects.retain(|defect| !is_that_one(defect));
    found.add(Defect::Swapped([stray, uplink]));
}

/// How a host's cables answer to its rack's columns.
struct Fit<'a> {
    rack: &'a Rack<'a>,
    member: &'a Member<'a>,
    /// For each of the rack's columns, which of the host's cables it is.
    cables: Vec<Option<usize>>,
    row: Option<i16>,
}

impl<'a> Fit<'a> {
    /// By the devices' names if they tell. A host that has lost a card may have renumbered the rest,
    /// so otherwise by where the cables go.
    fn of(rack: &'a Rack, member: &'a Member) -> Self {
        let by_name = Self::matching(rack, member, |column, cable| {
            let (wanted, has) = (rack.columns[column], member.columns[cable]);
            has.device.is_some() && has.device == wanted.device && has.number == wanted.number
        });
        let is_whole = member.links.len() == rack.columns.len();
        if by_name.has_every_cable() && (is_whole || by_name.strays().next().is_none()) {
            return by_name;
        }
        let by_place = Self::by_place(rack, member);
        if by_place.has_every_cable() {
            by_place
        } else {
            by_name
        }
    }

    fn by_place(rack: &'a Rack, member: &'a Member) -> Self {
        let is_on_leaf =
            |column: usize, cable: usize| rack.columns[column].leaf == member.columns[cable].leaf;
        let rows = (0..rack.columns.len()).filter(|column| is_on_leaf(*column, 0));
        for row in rows.filter_map(|column| rack.row_at(column, member.links[0].near)) {
            let fit = Self::matching(rack, member, |column, cable| {
                rack.place(column, Some(row)) == member.links[cable].near.into()
            });
            if fit.has_every_cable() {
                return fit;
            }
        }
        Self::matching(rack, member, is_on_leaf)
    }

    fn matching(rack: &'a Rack, member: &'a Member, fits: impl Fn(usize, usize) -> bool) -> Self {
        let mut cables: Vec<Option<usize>> = Vec::with_capacity(rack.columns.len());
        let mut rows = Vec::new();
        for column in 0..rack.columns.len() {
            let mut candidates = 0..member.links.len();
            let cable =
                candidates.find(|cable| fits(column, *cable) && !cables.contains(&Some(*cable)));
            if let Some(at) = cable.map(|cable| member.links[cable].near)
                && at.node == rack.columns[column].leaf
            {
                rows.extend(rack.row_at(column, at));
            }
            cables.push(cable);
        }
        let votes = rows.len();
        let row = most_common(rows).filter(|usual| usual.count * 2 > votes);
        Self {
            rack,
            member,
            cables,
            row: row.map(|usual| usual.value),
        }
    }

    fn has_every_cable(&self) -> bool {
        self.cables.iter().flatten().count() == self.member.links.len()
    }

    /// Each column with the host's cable for it.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let each = self.cables.iter().enumerate();
        each.filter_map(|(column, cable)| Some((column, (*cable)?)))
    }

    /// Without a clear majority, the rack has no order to stray from.
    fn strays(&self) -> impl Iterator<Item = Stray> {
        let has_order = self.rack.regular.len() >= self.rack.odd.len();
        self.pairs().filter_map(move |(column, cable)| {
            let link = self.member.links[cable];
            let place = self.rack.place(column, self.row);
            let is_in_place = place.node == link.near.node
                && place.port.is_none_or(|number| number == link.near.number);
            let ports = place.port.map(|_| place).into_iter().collect();
            (has_order && !is_in_place).then(|| Stray::new(link, place.node, ports))
        })
    }

    /// Its cables are in the right ports, under other names than one swap would give.
    fn is_renumbered(&self) -> bool {
        let has_other_name = |(column, cable): &(usize, usize)| {
            self.rack.columns[*column].device != self.member.columns[*cable].device
        };
        let is_shuffled = || {
            self.strays().count() > 2
                && Self::by_place(self.rack, self.member).has_every_cable()
                && self.strays().count() * 2 > self.rack.columns.len()
        };
        self.pairs().any(|pair| has_other_name(&pair)) || is_shuffled()
    }

    /// Names of another family, such as HCA-1 for mlx5_0, mislead nobody.
    fn renumbering(&self) -> Option<Defect> {
        let family = |device: Option<&str>| device.map(stem);
        let is_same_family =
            family(self.member.columns[0].device) == family(self.rack.columns[0].device);
        let is_whole = self.cables.iter().all(Option::is_some);
        (is_same_family && is_whole && self.rack.regular.len() > 2).then(|| Defect::Renumbered {
            adapters: self.member.host.adapters.clone(),
        })
    }

    fn lost_adapters(&self, graph: &Graph, found: &Inference) -> Vec<LostAdapter> {
        let mut lost = Vec::new();
        if !self.has_every_cable() {
            return lost;
        }
        for column in self.cables.iter().positions(Option::is_none) {
            let usual = self.rack.place(column, self.row);
            if let Some(place) = vacant_place(graph, self.rack, usual)
                && place.port_ref().is_none_or(|at| !found.explains(at))
            {
                lost.push(LostAdapter {
                    host: Some(self.member.host.name.clone()),
                    device: self.device(graph, column),
                    place: Some(place),
                });
            }
        }
        lost
    }

    /// With its port, where the host has the adapter and lacks only that.
    fn device(&self, graph: &Graph, column: usize) -> Option<Text> {
        let column = self.rack.columns[column];
        let device = column.device?;
        let mut adapters = self.member.host.adapters.iter();
        let is_there = adapters.any(|id| graph.device_name(*id) == Some(device));
        if is_there && !self.is_renumbered() {
            return Some(format!("{device} port {}", column.number).into());
        }
        let is_own_family = self.member.columns[0].device.map(stem) == Some(stem(device));
        is_own_family.then(|| device.into())
    }
}

fn is_unnamed_adapter(graph: &Graph, id: NodeId) -> bool {
    graph.is_adapter(id) && graph.host_name(id).is_none()
}

/// An adapter that came up before its host had a name, as `localhost`, seems a small host by itself.
fn is_misnamed(graph: &Graph, rack: &Rack, id: NodeId) -> bool {
    graph
        .host_of(id)
        .is_none_or(|host| !host.is_named || host.adapters.len() * 2 <= rack.columns.len())
}

/// Where a lost adapter was. None if it may well be there, under its factory name or a stale one.
fn vacant_place(graph: &Graph, rack: &Rack, usual: Place) -> Option<Place> {
    match usual.port_ref().map(|at| Socket::at(graph, at)) {
        Some(Socket::Empty | Socket::Silent) => return Some(usual),
        Some(Socket::Cabled(far)) if is_misnamed(graph, rack, far.node) => return None,
        _ => {}
    }
    let leaf = usual.node;
    if let Ok(only) = holes_on(graph, rack, leaf).exactly_one() {
        return Some(only.into());
    }
    let mut neighbours = graph.fabric.node(leaf).neighbours();
    let may_be_unnamed = neighbours.any(|peer| is_unnamed_adapter(graph, peer.node));
    let has_room = empty_ports(graph, leaf).next().is_some();
    (has_room && !may_be_unnamed && rack.regular.len() > 1).then(|| leaf.into())
}

/// The adapters in the same port as `at`, on the rack's other leaves. None unless each has one.
fn row_mates(graph: &Graph, rack: &Rack, at: PortRef) -> Option<Vec<NodeId>> {
    let others = rack.leaves().filter(|leaf| *leaf != at.node);
    others
        .map(|leaf| graph.fabric.peer(PortRef::new(leaf, at.number)))
        .map(|peer| peer.map(|far| far.node).filter(|id| graph.is_adapter(*id)))
        .collect()
}

/// The vacant ports of `leaf` that have an adapter on each other leaf of the rack.
fn holes_on(graph: &Graph, rack: &Rack, leaf: NodeId) -> impl Iterator<Item = PortRef> {
    let is_aligned = rack.is_aligned();
    ports_of(graph, leaf).filter(move |at| {
        is_aligned && Socket::at(graph, *at).is_vacant() && row_mates(graph, rack, *at).is_some()
    })
}

/// A host with no name still shows as a row. With two rails, that may be a host with one adapter.
fn lost_by_unnamed_hosts(graph: &Graph, rack: &Rack, known: &[LostAdapter]) -> Vec<LostAdapter> {
    let mut lost = Vec::new();
    if rack.columns.len() < 3 || rack.regular.len() < 3 {
        return lost;
    }
    for column in &rack.columns {
        for at in holes_on(graph, rack, column.leaf) {
            let mates = row_mates(graph, rack, at).unwrap_or_default();
            let is_known = known.iter().any(|adapter| adapter.place == Some(at.into()));
            if !is_known && mates.iter().any(|id| is_unnamed_adapter(graph, *id)) {
                lost.push(LostAdapter {
                    place: Some(at.into()),
                    ..LostAdapter::default()
                });
            }
        }
    }
    lost
}

/// By host, or by leaf where many hosts lack their adapter on it.
fn by_cause(lost: Vec<LostAdapter>) -> Vec<Vec<LostAdapter>> {
    let leaf_of = |adapter: &LostAdapter| adapter.place.map(|place| place.node);
    let hosts = lost.iter().map(|adapter| (leaf_of(adapter), &adapter.host));
    let hosts_on_leaf = hosts.unique().counts_by(|(leaf, _)| leaf);
    let (crowded, apart): (Vec<_>, Vec<_>) = lost
        .iter()
        .cloned()
        .partition(|adapter| hosts_on_leaf[&leaf_of(adapter)] >= MANY);
    let by_leaf = crowded.into_iter().into_group_map_by(leaf_of);
    let mut causes = by_leaf.into_values().collect_vec();
    causes.sort_by_key(|adapters| leaf_of(&adapters[0]));
    let by_host = apart.chunk_by(|a, b| a.host.is_some() && a.host == b.host);
    causes.extend(by_host.map(<[_]>::to_vec));
    causes
}

/// A host with one adapter has only its number to tell its place: node017 follows node016.
fn out_of_numerical_order(graph: &Graph, racks: &[Rack]) -> Vec<Stray> {
    let mut strays = Vec::new();
    let mut expected: Vec<(String, PortRef)> = Vec::new();
    let mut misfits: Vec<&Member> = Vec::new();
    for rack in racks.iter().filter(|rack| rack.columns.len() == 1) {
        let shift = |member: &Member| {
            let name = Numbered::last_in(&member.host.name)?;
            Some(i64::from(name.number) - i64::from(member.links[0].near.number))
        };
        let usual = most_common(rack.regular.iter().filter_map(shift));
        let Some(usual) = usual.filter(|usual| usual.count * 4 >= rack.regular.len().max(4) * 3)
        else {
            continue;
        };
        let (in_order, others): (Vec<&Member>, Vec<&Member>) = rack
            .regular
            .iter()
            .partition(|member| shift(member) == Some(usual.value));
        let model = in_order[0];
        for member in &others {
            let at = member.links[0].near;
            let steps = i64::from(at.number) - i64::from(model.links[0].near.number);
            let name = Numbered::last_in(&model.host.name).and_then(|name| name.plus(steps));
            expected.extend(name.map(|name| (name, at)));
        }
        misfits.extend(others);
    }
    let places: rustc_hash::FxHashMap<String, PortRef> = expected.into_iter().collect();
    for member in misfits {
        if let Some(at) = places.get(member.host.name.as_str())
            && graph.is_leaf(at.node)
        {
            strays.push(Stray::new(member.links[0], at.node, vec![(*at).into()]));
        }
    }
    strays
}

/// Hosts may straddle two leaves by design. So a cable with no partner must have its own port
/// free, or be on another rail's leaf.
fn is_misplaced(graph: &Graph, stray: &Stray) -> bool {
    let link = stray.link;
    if link.near.node == stray.home {
        return false;
    }
    let usual_device = |leaf: NodeId| {
        let adapters = graph.fabric.node(leaf).neighbours();
        let devices = adapters
            .filter_map(|peer| graph.host_name(peer.node).and(graph.device_name(peer.node)));
        let devices = devices.collect_vec();
        let usual = most_common(devices.iter().copied())?;
        (usual.count * 4 >= devices.len().max(4) * 3).then_some(usual.value)
    };
    let own = graph.device_name(link.far.node);
    let is_empty = |place: &Place| {
        place
            .port_ref()
            .is_some_and(|at| Socket::at(graph, at) == Socket::Empty)
    };
    let is_on_other_rail = usual_device(link.near.node).is_some_and(|usual| Some(usual) != own);
    usual_device(stray.home) == own && (is_on_other_rail || stray.ports.iter().any(is_empty))
}
