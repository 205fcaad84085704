//! Finds nodes by their GUID, which several can wrongly share.

use crate::data::Guid;
use crate::data::fabric::{Fabric, NodeId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct GuidIndex {
    first: FxHashMap<Guid, NodeId>,
    /// Each later node with a GUID that was already taken. Empty in a sound subnet.
    twins: FxHashMap<Guid, Vec<NodeId>>,
}

impl GuidIndex {
    pub fn of(fabric: &Fabric) -> Self {
        let mut index = Self::default();
        index.first.reserve(fabric.nodes.len());
        for (id, node) in fabric.each_node() {
            let first = *index.first.entry(node.guid).or_insert(id);
            if first != id {
                index.twins.entry(node.guid).or_default().push(id);
            }
        }
        index
    }

    /// In order of id.
    pub fn nodes_with(&self, guid: Guid) -> impl Iterator<Item = NodeId> {
        let twins = self.twins.get(&guid).into_iter().flatten();
        self.first.get(&guid).into_iter().chain(twins).copied()
    }
}
