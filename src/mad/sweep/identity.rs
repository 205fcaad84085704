//! Decides whether a probe reached a node that is already known, or another with the same GUID.

use super::{Sweep, Task};
use crate::data::Guid;
use crate::data::fabric::{NodeId, NodeKind, PortRef, Unreached};
use crate::mad::PER_NODE;
use crate::mad::attributes::NodeInfo;
use crate::mad::queue::Queue;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Identities {
    by_guid: FxHashMap<Guid, NodeId>,
    /// GUIDs that gave a contradiction in an earlier pass. Reaching one proves nothing about which node it is.
    distrusted: FxHashSet<Guid>,
    suspects: FxHashSet<Guid>,
    /// Arrivals at distrusted switches, kept until the known ones have probed all their own cables.
    undecided: Vec<(PortRef, NodeInfo)>,
    /// The ports whose cable was found from its other end.
    unconfirmed: Vec<PortRef>,
}

impl Identities {
    pub fn add(&mut self, guid: Guid, id: NodeId) {
        self.by_guid.insert(guid, id);
    }

    pub fn suspect(&mut self, guid: Guid) {
        self.suspects.insert(guid);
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
}

impl Sweep {
    fn is_end(&self, at: PortRef, info: &NodeInfo) -> bool {
        (self.fabric.node(at.node).guid.bits(), at.number)
            == (info.node_guid.get(), info.arrival_port)
    }

    pub(super) fn on_arrival(&mut self, from: PortRef, info: &NodeInfo, queue: &mut Queue<Task>) {
        let guid = Guid::new(info.node_guid.get());
        let kind = info.checked_kind(1);
        self.key_evidence.count_answer(kind);

        if let Some(peer) = self.fabric.peer(from) {
            if !self.is_end(peer, info) {
                self.identities.suspect(self.fabric.node(from.node).guid);
            }
            return;
        }
        let Some(&id) = self.identities.by_guid.get(&guid) else {
            return self.arrive_at_new(from, info, queue);
        };
        let (node, to) = (self.fabric.node(id), PortRef::new(id, info.arrival_port));
        let is_free = node
            .port(to.number)
            .is_none_or(|port| port.peer.is_none() && (port.state.is_none() || port.is_up()));
        let fits =
            is_free && from != to && Some(node.kind) == kind && node.port_count == info.port_count;
        match (self.identities.distrusted.contains(&guid), fits) {
            (true, _) if kind == Some(NodeKind::Switch) => {
                self.identities.undecided.push((from, *info))
            }
            (true, false) => self.arrive_at_new(from, info, queue),
            (_, true) => {
                self.identities.unconfirmed.push(to);
                self.cross(from, to, info, queue);
            }
            (false, false) => {
                self.identities.suspect(guid);
                self.fabric.port_mut(from).unreached = Some(Unreached::Inconsistent);
            }
        }
    }

    fn arrive_at_new(&mut self, from: PortRef, info: &NodeInfo, queue: &mut Queue<Task>) {
        let Some(route) = self.route(from.node).through(from.number) else {
            return;
        };
        let id = self.add_node(info, route, queue);
        self.cross(from, PortRef::new(id, info.arrival_port), info, queue);
    }

    /// A cable to a distrusted switch that no known switch found from its own side leads to a twin.
    pub(super) fn settle_twins(&mut self, queue: &mut Queue<Task>) -> bool {
        while let Some((from, info)) = self.identities.undecided.pop() {
            if self.fabric.peer(from).is_some() {
                continue;
            }
            let is_reverse = |(back, its): &&(PortRef, NodeInfo)| {
                self.is_end(*back, &info)
                    && self.is_end(from, its)
                    && self.fabric.peer(*back).is_none()
            };
            let reverse = self
                .identities
                .undecided
                .iter()
                .find(is_reverse)
                .map(|(back, _)| *back);
            // A switch that could not probe that port has not ruled itself out.
            let known = PortRef::new(
                self.identities.by_guid[&Guid::new(info.node_guid.get())],
                info.arrival_port,
            );
            let node = self.fabric.node(known.node);
            let untried = node
                .port(known.number)
                .is_none_or(|port| port.unreached.is_some() || port.state.is_none());
            let is_waiting = self
                .identities
                .undecided
                .iter()
                .any(|(other, _)| *other == known);
            let unproven = untried
                && !is_waiting
                && self.fabric.peer(known).is_none()
                && known.number <= node.port_count;
            match reverse.or((unproven && known != from).then_some(known)) {
                Some(to) => self.cross(from, to, &info, queue),
                None => {
                    self.arrive_at_new(from, &info, queue);
                    return true;
                }
            }
        }
        false
    }

    /// A twin's uplink could pass for a cable on a host port that the real switch then never probes. Uplinks come in
    /// runs of ports, so the ends of each run are probed from this side too.
    pub(super) fn spot_check(&mut self, queue: &mut Queue<Task>) -> bool {
        let fabric = &self.fabric;
        let faces_switch = |at| {
            fabric
                .peer(at)
                .is_some_and(|peer| fabric.node(peer.node).is_switch())
        };
        let ends_run = |PortRef { node: id, number }| {
            !faces_switch(PortRef::new(id, number - 1))
                || !faces_switch(PortRef::new(id, number + 1))
        };
        // Leaves are cabled alike, so these probes would meet at one spine. They go in rounds, two to each.
        let mut arriving: FxHashMap<NodeId, u8> = FxHashMap::default();
        self.identities.unconfirmed.retain(|at| {
            let node = fabric.node(at.node);
            let Some(far) = fabric
                .peer(*at)
                .filter(|_| node.is_switch() && !node.frontier && ends_run(*at))
            else {
                return false;
            };
            let count = arriving.entry(far.node).or_default();
            let must_wait = *count == PER_NODE;
            if !must_wait {
                *count += 1;
                queue.push(at.node, Task::Confirm(at.number));
            }
            must_wait
        });
        !arriving.is_empty()
    }
}
