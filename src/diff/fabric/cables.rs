//! Cables that came, went or moved, between nodes that both snapshots hold.

use super::causes::lost_adapter;
use super::side::{FarEnd, Side};
use super::{CABLED, SILENT};
use crate::data::fabric::{Link, PortRef};
use crate::diff::{Change, ChangeId, Site};
use crate::model::cabling::{Defect, LostCable};
use crate::model::graph::Graph;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// One of the two snapshots.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Before,
    After,
}

/// A cable that only one snapshot has.
struct Cable {
    held: When,
    /// In the graph that has it.
    link: Link,
    /// Its two ports in the new graph, where cables of both snapshots can meet.
    ports: [PortRef; 2],
    /// The other snapshot got no answer there, and shows nothing else against the cable.
    is_only_silent: bool,
}

/// Cables that share a port with each other make one change.
pub(super) fn changes(old: &Side, new: &Side) -> Vec<Change> {
    let mut cables = Vec::new();
    for (side, held) in [(old, When::Before), (new, When::After)] {
        let links = side.graph.links.iter();
        cables.extend(links.filter_map(|link| unmatched(side, *link, held)));
    }
    groups_sharing_ports(&cables)
        .iter()
        .map(|group| group_change(old.graph, new.graph, &cables, group))
        .collect()
}

/// None if the other snapshot has this cable too, or did not look.
fn unmatched(side: &Side, link: Link, held: When) -> Option<Cable> {
    let there = side.ends_in_other(link)?;
    let from_near = side.far_end_in_other(link.near);
    if from_near == FarEnd::Cabled(there.far) {
        return None;
    }
    let far_ends = [from_near, side.far_end_in_other(link.far)];
    let is_contradicted = far_ends
        .iter()
        .any(|end| matches!(end, FarEnd::Cabled(_) | FarEnd::Empty));
    if !is_contradicted && !far_ends.contains(&FarEnd::Silent) {
        return None;
    }
    Some(Cable {
        held,
        link,
        ports: match held {
            When::Before => there.ends(),
            When::After => link.ends(),
        },
        is_only_silent: !is_contradicted,
    })
}

/// Each group holds indexes into `cables`, in the order in which one cable leads to the next.
fn groups_sharing_ports(cables: &[Cable]) -> Vec<Vec<usize>> {
    let mut at_port: FxHashMap<PortRef, Vec<usize>> = FxHashMap::default();
    for (index, cable) in cables.iter().enumerate() {
        for port in cable.ports {
            at_port.entry(port).or_default().push(index);
        }
    }
    let mut is_taken = vec![false; cables.len()];
    let mut groups = Vec::new();
    for first in 0..cables.len() {
        if is_taken[first] {
            continue;
        }
        is_taken[first] = true;
        let mut group = vec![first];
        let mut next = 0;
        while let Some(&index) = group.get(next) {
            next += 1;
            for &other in cables[index].ports.iter().flat_map(|port| &at_port[port]) {
                if !is_taken[other] {
                    is_taken[other] = true;
                    group.push(other);
                }
            }
        }
        groups.push(group);
    }
    groups
}

fn group_change(old: &Graph, new: &Graph, cables: &[Cable], group: &[usize]) -> Change {
    let (lost, gained): (Vec<&Cable>, Vec<&Cable>) = group
        .iter()
        .sorted()
        .map(|index| &cables[*index])
        .partition(|cable| cable.held == When::Before);
    let ports = group.iter().flat_map(|index| cables[*index].ports).unique();
    let change = word(old, new, &lost, &gained);
    let change = change.about(ports.map(|port| new.fabric.port_subject(port)));
    match defect(new, &lost, &gained) {
        Some(defect) => change.at(Site::Cabling(Box::new(defect))),
        None => change,
    }
}

fn word(old: &Graph, new: &Graph, lost: &[&Cable], gained: &[&Cable]) -> Change {
    let was = describe(old, lost);
    let is = describe(new, gained);
    let moved = |id, what: &str| Change::new(id, what.into(), Some(&was), Some(&is));
    match (lost, gained) {
        ([only], []) if only.is_only_silent => {
            Change::new(ChangeId::FabricNoAnswer, was, Some(CABLED), Some(SILENT))
        }
        ([], [only]) if only.is_only_silent => {
            Change::new(ChangeId::FabricAnswers, is, Some(SILENT), Some(CABLED))
        }
        (_, []) => Change::new(ChangeId::FabricLinkGone, was, Some(CABLED), None),
        ([], _) => Change::new(ChangeId::FabricLinkAdded, is, None, Some(CABLED)),
        ([_], [_]) => moved(ChangeId::FabricCableMoved, "a cable moved"),
        ([_, _], [_, _]) => moved(ChangeId::FabricCablesSwapped, "two cables were swapped"),
        _ => {
            let what = format!("{} cables moved", lost.len().max(gained.len()));
            moved(ChangeId::FabricCableMoved, &what)
        }
    }
}

/// The change as `check` would name it, where it is simple enough.
fn defect(new: &Graph, lost: &[&Cable], gained: &[&Cable]) -> Option<Defect> {
    match (lost, gained) {
        ([only], []) if !only.is_only_silent => lost_cable(new, only.ports),
        ([was], [is]) => misplaced(was.ports, is.link),
        ([was, also], [first, second]) => swapped(was.ports, also.ports, first.link, second.link),
        _ => None,
    }
}

/// A link is seen from its switch, or its lower switch.
fn lost_cable(new: &Graph, [near, far]: [PortRef; 2]) -> Option<Defect> {
    if new.is_adapter(near.node) {
        return None;
    }
    if new.is_adapter(far.node) {
        let adapter = lost_adapter(new, far.node, Some(near));
        return Some(Defect::AdaptersGone(vec![adapter]));
    }
    Some(Defect::CablesGone(vec![LostCable {
        lower: near.into(),
        upper: far.into(),
    }]))
}

fn misplaced(was: [PortRef; 2], is: Link) -> Option<Defect> {
    let link = if was.contains(&is.far) {
        is
    } else {
        is.reversed()
    };
    let belongs = was.into_iter().find(|end| *end != link.far)?;
    Some(Defect::Misplaced {
        link,
        belongs: belongs.into(),
    })
}

/// None unless exchanging two plugs restores both cables.
fn swapped(was: [PortRef; 2], also: [PortRef; 2], first: Link, second: Link) -> Option<Defect> {
    let was_cable = |a: PortRef, b: PortRef| {
        let mut cables = [was, also].into_iter();
        cables.any(|ends| ends.contains(&a) && ends.contains(&b))
    };
    let is_mended =
        |second: &Link| was_cable(second.near, first.far) && was_cable(first.near, second.far);
    let second = [second, second.reversed()].into_iter().find(is_mended)?;
    Some(Defect::Swapped([first, second]))
}

fn describe(graph: &Graph, cables: &[&Cable]) -> String {
    let mut each = cables
        .iter()
        .map(|cable| graph.describe_link(cable.link.near));
    each.join("; ")
}
