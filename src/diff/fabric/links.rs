//! Changes in the rate, state and error counters of links that both snapshots hold.

use super::CABLED;
use super::side::Side;
use crate::data::counters::{Count, Movement};
use crate::data::fabric::{Link, PortRef, PortState};
use crate::diff::{Change, ChangeId, Site, has_risen};
use crate::model::graph::Graph;
use std::collections::BTreeMap;

pub(super) fn rate_changes(old: &Side, new: &Side) -> Vec<Change> {
    let links = new.graph.links.iter();
    links
        .filter_map(|link| rate_change(old, new, *link))
        .collect()
}

fn rate_change(old: &Side, new: &Side, link: Link) -> Option<Change> {
    let was = new.ends_in_other(link)?;
    let old_port = old.graph.fabric.port(was.near)?;
    let before = old_port.rate?;
    let after = new.graph.fabric.port(link.near)?.rate?;
    let is_same_cable = old_port.peer == Some(was.far);
    if !is_same_cable || before == after {
        return None;
    }
    let change = link_change(new.graph, link.near, ChangeId::FabricRate, before, after);
    Some(change.at(Site::Rate {
        link,
        is_slower: after.gbps() < before.gbps(),
    }))
}

/// A link's state in each snapshot. None where the source records no states.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Transition {
    before: Option<PortState>,
    after: Option<PortState>,
}

impl Transition {
    /// A topology file records no states. It matches a link that works, and never one that waits.
    fn is_change(self) -> bool {
        self.before.unwrap_or(PortState::Active) != self.after.unwrap_or(PortState::Active)
    }
}

/// One change for all the links that went the same way: a subnet manager moves them all.
pub(super) fn state_changes(old: &Side, new: &Side) -> Vec<Change> {
    let mut groups: BTreeMap<Transition, Vec<Link>> = BTreeMap::new();
    for &link in &new.graph.links {
        let Some(was) = new.twins.port(link.near) else {
            continue;
        };
        if old.graph.fabric.peer(was).is_none() {
            continue;
        }
        let transition = Transition {
            before: old.graph.fabric.link_state(was),
            after: new.graph.fabric.link_state(link.near),
        };
        if transition.is_change() {
            groups.entry(transition).or_default().push(link);
        }
    }
    groups
        .into_iter()
        .map(|(transition, links)| state_change(new.graph, transition, &links))
        .collect()
}

fn state_change(graph: &Graph, transition: Transition, links: &[Link]) -> Change {
    let ends = links.iter().flat_map(|link| link.ends());
    let what = match links {
        [only] => graph.describe_link(only.near),
        _ => format!("{} links", links.len()),
    };
    let before = state_name(transition.before);
    let after = state_name(transition.after);
    Change::new(ChangeId::FabricState, what, Some(&before), Some(&after))
        .about(ends.map(|end| graph.fabric.port_subject(end)))
}

fn state_name(state: Option<PortState>) -> String {
    match state {
        Some(state) => format!("{state:?}"),
        None => CABLED.into(),
    }
}

pub(super) fn risen_errors(old: &Side, new: &Side) -> Vec<Change> {
    let mut changes = Vec::new();
    for &at in &new.traffic.ports {
        if let Some(now) = new.traffic.reading(new.graph, at)
            && now.latest.has_errors()
            && !new.twins.is_replaced(at.node)
            && let Some(was) = new.twins.port(at)
            && let Some(then) = old.traffic.reading(old.graph, was)
        {
            for (earlier, count) in then.latest.error_counts().zip(now.latest.error_counts()) {
                changes.extend(risen_error(new.graph, at, earlier, count));
            }
        }
    }
    changes
}

/// A counter that was read at two widths is given at the one that counted further.
fn risen_error(graph: &Graph, at: PortRef, earlier: Count, count: Count) -> Option<Change> {
    let Movement { before, after } = count
        .movements_since(earlier)
        .filter(|movement| has_risen(*movement))
        .max_by_key(|movement| movement.after)?;
    let mut change = link_change(graph, at, ChangeId::FabricErrors, before, after);
    change.what += &format!(": {}", count.name);
    Some(change)
}

fn link_change<T: ToString>(
    graph: &Graph,
    at: PortRef,
    id: ChangeId,
    before: T,
    after: T,
) -> Change {
    let before = before.to_string();
    let after = after.to_string();
    Change::new(id, graph.describe_link(at), Some(&before), Some(&after))
        .about(graph.link_subjects(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unrecorded_state_matches_only_active() {
        let is_change = |before, after| Transition { before, after }.is_change();
        assert!(!is_change(None, Some(PortState::Active)));
        assert!(is_change(None, Some(PortState::Init)));
        assert!(is_change(Some(PortState::Armed), None));
    }
}
