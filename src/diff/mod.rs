//! What differs between two snapshots, or among many. What one source does not hold is never a
//! change.

mod comparison;
mod fabric;
mod facts;
pub mod fleet;
mod id;
mod node;
mod weight;

pub use comparison::Comparison;
pub(crate) use comparison::Obstacle;
pub use id::ChangeId;
pub(crate) use weight::Weight;

use crate::data::counters::Movement;
use crate::data::fabric::Link;
use crate::data::{Guid, Subject};
use crate::model::Model;
use crate::model::cabling::Defect;
use facts::Facts;
use serde::Serialize;
use std::collections::BTreeSet;
use std::sync::Arc;

/// One difference between two snapshots.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub id: ChangeId,
    pub subjects: Vec<Subject>,
    /// What changed, in words.
    pub what: String,
    /// None where the thing was not there.
    pub before: Option<String>,
    pub after: Option<String>,
    #[serde(skip)]
    pub(crate) site: Site,
}

/// Where a change shows in the later snapshot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Site {
    Subjects,
    /// In the named property of its subject.
    Property(String),
    /// Behind a PCIe port, where there still is one.
    Behind(Option<Subject>),
    Cabling(Box<Defect>),
    Rate {
        link: Link,
        is_slower: bool,
    },
}

impl Change {
    fn new(id: ChangeId, what: String, before: Option<&str>, after: Option<&str>) -> Self {
        Self {
            id,
            subjects: Vec::new(),
            what,
            before: before.map(Into::into),
            after: after.map(Into::into),
            site: Site::Subjects,
        }
    }

    fn about(self, subjects: impl IntoIterator<Item = Subject>) -> Self {
        Self {
            subjects: subjects.into_iter().collect(),
            ..self
        }
    }

    fn at(self, site: Site) -> Self {
        Self { site, ..self }
    }

    /// Whether what changed is a congestion parameter.
    pub fn is_about_congestion(&self) -> bool {
        self.id == ChangeId::CcValue
    }
}

/// The changes on the node itself.
pub fn on_node(before: &Model, after: &Model) -> Vec<Change> {
    let is_same_host = !are_different_hosts(before, after);
    node::compare(&Facts::of(before), &Facts::of(after), is_same_host)
}

/// Whether `later` has the readings of `earlier`, but for its traffic. It takes next to no time,
/// so that a comparison need not be made again each second.
fn is_node_untouched(earlier: &Model, later: &Model) -> bool {
    Arc::ptr_eq(&earlier.tunables, &later.tunables)
        && Arc::ptr_eq(&earlier.tree, &later.tree)
        && earlier.snapshot.host.shares_data_with(&later.snapshot.host)
        && facts::port_errors(earlier).eq(facts::port_errors(later))
}

/// The changes in the subnet.
pub fn in_fabric(before: &Model, after: &Model) -> Vec<Change> {
    let has_subnet = |model: &Model| model.snapshot.fabric.coverage.has_data();
    if !has_subnet(before) || !has_subnet(after) || see_different_cables(before, after) {
        return Vec::new();
    }
    fabric::compare(before, after)
}

/// Whether the two hold anything in common to compare.
pub(crate) fn are_comparable(a: &Model, b: &Model) -> bool {
    a.snapshot.shared_with(&b.snapshot).next().is_some()
}

/// Whether two snapshots are known to come from different machines.
fn are_different_hosts(a: &Model, b: &Model) -> bool {
    if let Some(our_name) = a.host_name()
        && let Some(their_name) = b.host_name()
        && our_name != their_name
    {
        return true;
    }
    let ours: BTreeSet<Guid> = nic_guids(a).collect();
    let theirs: BTreeSet<Guid> = nic_guids(b).collect();
    !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs)
}

fn nic_guids(model: &Model) -> impl Iterator<Item = Guid> {
    let devices = model.snapshot.rdma.iter();
    devices.filter_map(|device| device.node_guid)
}

/// Under a hop limit each host sees its own cables, and hosts of two clusters share nothing.
fn see_different_cables(a: &Model, b: &Model) -> bool {
    are_different_hosts(a, b)
        && (a.snapshot.fabric.is_limited()
            || b.snapshot.fabric.is_limited()
            || !share_a_switch(a, b))
}

fn share_a_switch(a: &Model, b: &Model) -> bool {
    let mut guids = a.graph.switches().map(|id| a.graph.fabric.node(id).guid);
    guids.any(|guid| b.graph.with_guid(guid).next().is_some())
}

/// A counter that fell was cleared, which is no change.
fn has_risen(counter: Movement) -> bool {
    counter.rise().exact().is_some_and(|rise| rise > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rise_counts() {
        let risen = |before, after| has_risen(Movement { before, after });
        assert!(risen(9, 10));
        assert!(!risen(9, 9));
        assert!(!risen(9, 2));
    }
}
