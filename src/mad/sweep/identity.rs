//! Decides whether a probe reached a node that is already known, or a duplicate: another node with
//! the same GUID.
//!
//! The first pass trusts every GUID, and notes as suspects those whose answers contradict each
//! other. If [`Identities::has_new_suspects`] at its end, the next pass starts from
//! [`Identities::for_next_pass`], and distrusts them.

use super::{Sweep, Task};
use crate::data::Guid;
use crate::data::fabric::{Fabric, NodeId, NodeKind, PortRef, Unreached};
use crate::mad::PER_NODE;
use crate::mad::attributes::NodeInfo;
use crate::mad::queue::Queue;
use log::debug;
use rustc_hash::{FxHashMap, FxHashSet};

/// An answered probe.
struct Sighting {
    exit: PortRef,
    info: NodeInfo,
}

#[derive(Default)]
pub(super) struct Identities {
    /// The newest node with each GUID.
    by_guid: FxHashMap<Guid, NodeId>,
    /// GUIDs that gave a contradiction in an earlier pass. Reaching one proves nothing about which
    /// node it is.
    distrusted: FxHashSet<Guid>,
    suspects: FxHashSet<Guid>,
    /// Sightings of distrusted switches, kept until the known ones have probed all their own
    /// cables.
    undecided: Vec<Sighting>,
    /// The ports whose cable was found from its other end.
    unconfirmed: Vec<PortRef>,
}

impl Identities {
    pub fn add(&mut self, guid: Guid, id: NodeId) {
        self.by_guid.insert(guid, id);
    }

    pub fn suspect(&mut self, guid: Guid) {
        if self.suspects.insert(guid) {
            debug!("answers about {guid} contradict each other: a moved cable or a duplicate GUID");
        }
    }

    pub fn has_new_suspects(&self) -> bool {
        !self.suspects.is_subset(&self.distrusted)
    }

    pub fn for_next_pass(self) -> Self {
        Self {
            distrusted: &self.distrusted | &self.suspects,
            ..Self::default()
        }
    }

    /// The port that the answer came from, if it came from the node that is known by its GUID.
    fn known_port(&self, info: &NodeInfo) -> Option<PortRef> {
        let id = self.by_guid.get(&info.guid())?;
        Some(PortRef::new(*id, info.arrival_port))
    }
}

impl Sweep {
    /// A probe through `exit` was answered.
    pub(super) fn on_neighbour(&mut self, exit: PortRef, info: &NodeInfo, queue: &mut Queue<Task>) {
        let is_switch = info.kind() == Some(NodeKind::Switch);
        self.key_evidence.count_answer(is_switch);
        if let Some(peer) = self.fabric.peer(exit) {
            if !self.is_named_by(peer, info) {
                self.identities.suspect(self.fabric.node(exit.node).guid);
            }
            return;
        }
        let Some(known) = self.identities.known_port(info) else {
            return self.add_neighbour(exit, info, queue);
        };
        let is_distrusted = self.identities.distrusted.contains(&info.guid());
        if is_distrusted && is_switch {
            let sighting = Sighting { exit, info: *info };
            self.identities.undecided.push(sighting);
        } else if known != exit && self.could_have_answered(known, info) {
            self.identities.unconfirmed.push(known);
            self.add_cable(exit, known, info, queue);
        } else if is_distrusted {
            self.add_neighbour(exit, info, queue);
        } else {
            self.identities.suspect(info.guid());
            self.fabric.port_mut(exit).unreached = Some(Unreached::Inconsistent);
        }
    }

    /// Whether the answer gives this port's node GUID and number.
    fn is_named_by(&self, at: PortRef, info: &NodeInfo) -> bool {
        self.fabric.node(at.node).guid == info.guid() && at.number == info.arrival_port
    }

    /// Whether the node is as the answer says, and the port is free for a new cable.
    fn could_have_answered(&self, at: PortRef, info: &NodeInfo) -> bool {
        let node = self.fabric.node(at.node);
        let is_free = node.port(at.number).is_none_or(|port| {
            let is_known_to_be_down = port.state.is_some() && !port.is_up();
            port.peer.is_none() && !is_known_to_be_down
        });
        is_free && Some(node.kind) == info.kind() && node.port_count == info.port_count
    }

    /// A cable to a distrusted switch that no known switch found from its own side leads to a
    /// duplicate. This decides sightings until it finds one, which must then probe its own cables
    /// before more is decided.
    pub(super) fn find_next_duplicate(&mut self, queue: &mut Queue<Task>) -> bool {
        while let Some(sighting) = self.identities.undecided.pop() {
            let Sighting { exit, info } = &sighting;
            if self.fabric.peer(*exit).is_some() {
                continue;
            }
            let far_end = self
                .port_that_saw_it_in_return(&sighting)
                .or_else(|| self.port_not_ruled_out(&sighting));
            let Some(far_end) = far_end else {
                debug!("a second switch has the GUID {}", info.guid());
                self.add_neighbour(*exit, info, queue);
                return true;
            };
            self.add_cable(*exit, far_end, info, queue);
        }
        false
    }

    /// Between two distrusted switches, each end of a cable has an undecided sighting of the other.
    fn port_that_saw_it_in_return(&self, sighting: &Sighting) -> Option<PortRef> {
        let reverse = self.identities.undecided.iter().find(|other| {
            self.is_named_by(other.exit, &sighting.info)
                && self.is_named_by(sighting.exit, &other.info)
                && self.fabric.peer(other.exit).is_none()
        })?;
        Some(reverse.exit)
    }

    /// A known switch that could not probe the port in question has not ruled itself out.
    fn port_not_ruled_out(&self, sighting: &Sighting) -> Option<PortRef> {
        let known = self.identities.known_port(&sighting.info)?;
        let node = self.fabric.node(known.node);
        let is_unprobed = node.port(known.number).is_none_or(|port| {
            port.peer.is_none() && (port.unreached.is_some() || port.state.is_none())
        });
        let undecided = &self.identities.undecided;
        let saw_something_else = undecided.iter().any(|other| other.exit == known);
        let is_possible = known != sighting.exit && known.number <= node.port_count;
        (is_possible && is_unprobed && !saw_something_else).then_some(known)
    }

    /// A duplicate's uplink could pass for a cable on a host port that the real switch then never
    /// probes. Uplinks come in runs of ports, so the ends of each run are probed from this side
    /// too.
    pub(super) fn confirm_ends_of_uplink_runs(&mut self, queue: &mut Queue<Task>) {
        // Leaves are cabled alike, so these probes would meet at one spine. They go in rounds, two
        // to each.
        let mut arriving: FxHashMap<NodeId, u8> = FxHashMap::default();
        self.identities.unconfirmed.retain(|&at| {
            let Some(far) = self.fabric.peer(at) else {
                return false;
            };
            if !is_end_of_uplink_run(&self.fabric, at) {
                return false;
            }
            let count = arriving.entry(far.node).or_default();
            let must_wait = *count == PER_NODE;
            if !must_wait {
                *count += 1;
                queue.push(at.node, Task::Confirm(at.number));
            }
            must_wait
        });
    }
}

/// Whether it is on a switch whose ports were all read, beside a port that leads to no switch.
fn is_end_of_uplink_run(fabric: &Fabric, at: PortRef) -> bool {
    let node = fabric.node(at.node);
    let faces_switch = |number| {
        let peer = fabric.peer(PortRef::new(at.node, number));
        peer.is_some_and(|peer| fabric.node(peer.node).is_switch())
    };
    node.is_switch()
        && !node.frontier
        && !(faces_switch(at.number - 1) && faces_switch(at.number + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::topology::rail_tree;

    #[test]
    fn a_suspect_calls_for_one_more_pass_only() {
        let mut identities = Identities::default();
        identities.suspect(Guid::new(1));
        assert!(identities.has_new_suspects());
        let mut identities = identities.for_next_pass();
        identities.suspect(Guid::new(1));
        assert!(!identities.has_new_suspects());
    }

    #[test]
    fn a_run_of_uplinks_has_two_ends() {
        let fabric = rail_tree(2, 4);
        let leaf = fabric.peer(PortRef::new(0, 1)).unwrap().node;
        let ends: Vec<u8> = (33..=64)
            .filter(|uplink| is_end_of_uplink_run(&fabric, PortRef::new(leaf, *uplink)))
            .collect();
        assert_eq!(ends, [33, 64]);
    }
}
