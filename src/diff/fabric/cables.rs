//! Cables that came, went or moved, between nodes that both snapshots hold.

use super::side::{FarEnd, Side};
use super::{CABLED, SILENT};
use crate::data::fabric::{Link, PortRef};
use crate::diff::{Change, ChangeId};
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
    let subjects = ports.map(|port| new.fabric.port_subject(port)).collect();
    let was = describe(old, &lost);
    let is = describe(new, &gained);
    let change = |id: ChangeId, what: &str, before: Option<&str>, after: Option<&str>| Change {
        id: id.name(),
        subjects,
        what: what.into(),
        before: before.map(Into::into),
        after: after.map(Into::into),
    };
    match (&lost[..], &gained[..]) {
        ([only], []) if only.is_only_silent => {
            change(ChangeId::FabricNoAnswer, &was, Some(CABLED), Some(SILENT))
        }
        ([], [only]) if only.is_only_silent => {
            change(ChangeId::FabricAnswers, &is, Some(SILENT), Some(CABLED))
        }
        (_, []) => change(ChangeId::FabricLinkGone, &was, Some(CABLED), None),
        ([], _) => change(ChangeId::FabricLinkAdded, &is, None, Some(CABLED)),
        ([_], [_]) => change(
            ChangeId::FabricCableMoved,
            "a cable moved",
            Some(&was),
            Some(&is),
        ),
        ([_, _], [_, _]) => {
            let what = "two cables were swapped";
            change(ChangeId::FabricCablesSwapped, what, Some(&was), Some(&is))
        }
        _ => {
            let what = format!("{} cables moved", lost.len().max(gained.len()));
            change(ChangeId::FabricCableMoved, &what, Some(&was), Some(&is))
        }
    }
}

fn describe(graph: &Graph, cables: &[&Cable]) -> String {
    let mut each = cables
        .iter()
        .map(|cable| graph.describe_link(cable.link.near));
    each.join("; ")
}
