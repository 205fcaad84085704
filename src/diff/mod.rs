//! What differs between two snapshots, or among many. What one source does not hold is never a change.

mod fabric;
mod facts;
pub mod fleet;
mod twins;

use crate::data::Subject;
use crate::model::Model;
use facts::Facts;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub id: &'static str,
    pub subjects: Vec<Subject>,
    /// What changed, in words.
    pub what: String,
    /// None where the thing was not there.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Whether two snapshots are known to come from different machines.
fn are_different_hosts(a: &Model, b: &Model) -> bool {
    let guids = |model: &Model| {
        model
            .snapshot
            .rdma
            .iter()
            .filter_map(|device| device.node_guid)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let (ours, theirs) = (guids(a), guids(b));
    match a.host_name().zip(b.host_name()) {
        Some((a, b)) if a != b => true,
        _ => !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs),
    }
}

/// The changes on the node itself.
pub fn on_node(before: &Model, after: &Model) -> Vec<Change> {
    facts::compare(
        &Facts::of(before),
        &Facts::of(after),
        !are_different_hosts(before, after),
    )
}

/// The changes in the subnet.
pub fn in_fabric(before: &Model, after: &Model) -> Vec<Change> {
    let (old, new) = (&before.snapshot.fabric, &after.snapshot.fabric);
    // Each host sees its own cables, and hosts of two clusters share nothing.
    let overlaps = || {
        before
            .graph
            .switches()
            .any(|id| after.graph.with_guid(old.node(id).guid).next().is_some())
    };
    let is_other_view =
        are_different_hosts(before, after) && (old.is_limited() || new.is_limited() || !overlaps());
    if !old.coverage.has_data() || !new.coverage.has_data() || is_other_view {
        Vec::new()
    } else {
        fabric::compare(before, after)
    }
}

/// Whether the two hold anything in common to compare.
pub fn are_comparable(a: &Model, b: &Model) -> bool {
    a.snapshot.shared_with(&b.snapshot).next().is_some()
}
