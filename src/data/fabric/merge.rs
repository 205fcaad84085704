//! Joins what was seen from several ports, or in several files, into one graph.

use super::{Fabric, Link, Manager, Node, NodeId, Origin, Port, PortRef};
use crate::data::{Guid, Section};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Where each node of the other graph is in ours.
struct Renumbering(Vec<NodeId>);

impl Renumbering {
    fn node(&self, theirs: NodeId) -> NodeId {
        self.0[theirs as usize]
    }

    fn port(&self, theirs: PortRef) -> PortRef {
        PortRef::new(self.node(theirs.node), theirs.number)
    }
}

impl Section<Fabric> {
    /// Adds another source's view. What either could not read, the whole could not.
    pub(crate) fn merge(&mut self, other: Self) {
        if other.coverage.shortfall().is_some() {
            self.coverage = other.coverage;
        }
        self.time = self.time.or(other.time);
        Arc::make_mut(&mut self.data).merge(Arc::unwrap_or_clone(other.data));
    }
}

impl Fabric {
    /// Adds what was seen from another port. A node is shared if its GUID is, unless its cables
    /// contradict that.
    pub fn merge(&mut self, mut other: Fabric) {
        if self.nodes.is_empty() {
            other.skipped = std::mem::take(&mut self.skipped);
            other.mads += self.mads;
            *self = other;
            return;
        }
        if self.swept && !other.swept {
            other.mark_as_listed();
        } else if other.swept && !self.swept {
            self.mark_as_listed();
        }
        let places = self.find_or_add_nodes(&other);
        self.take_ports(&other, &places);
        self.take_cables(&other, &places);
        self.take_sweep_facts(other, &places);
    }

    fn mark_as_listed(&mut self) {
        for node in &mut self.nodes {
            node.listed = true;
        }
    }

    fn find_or_add_nodes(&mut self, other: &Fabric) -> Renumbering {
        let mut unmatched: FxHashMap<Guid, NodeId> =
            self.each_node().map(|(id, node)| (node.guid, id)).collect();
        let mut ids = Vec::with_capacity(other.nodes.len());
        for (their_id, node) in other.each_node() {
            let our_id = match unmatched.remove(&node.guid) {
                Some(id) if self.has_same_cables(id, other, their_id) => id,
                _ => self.add(Node {
                    ports: Vec::new(),
                    ..node.clone()
                }),
            };
            ids.push(our_id);
        }
        Renumbering(ids)
    }

    /// A cable that only one of the two has seen is no contradiction.
    fn has_same_cables(&self, our_id: NodeId, other: &Fabric, their_id: NodeId) -> bool {
        other.links_of(their_id).all(|theirs| {
            let our_peer = self.peer(PortRef::new(our_id, theirs.near.number));
            our_peer.is_none_or(|peer| self.key(peer) == other.key(theirs.far))
        })
    }

    fn take_ports(&mut self, other: &Fabric, places: &Renumbering) {
        for (their_id, theirs) in other.each_node() {
            let ours = self.node_mut(places.node(their_id));
            ours.frontier &= theirs.frontier;
            ours.lost &= theirs.lost;
            ours.listed &= theirs.listed;
            for their_port in &theirs.ports {
                let our_port = ours.port_mut(their_port.number);
                if our_port.peer.is_none() {
                    *our_port = Port {
                        peer: None,
                        ..their_port.clone()
                    };
                }
            }
        }
    }

    fn take_cables(&mut self, other: &Fabric, places: &Renumbering) {
        for (at, _) in other.external_ports() {
            let Some(Link { near, far }) = other.link(at) else {
                continue;
            };
            let near = places.port(near);
            let far = places.port(far);
            if self.peer(near).is_none() && self.peer(far).is_none() {
                self.connect(near, far);
            }
        }
    }

    fn take_sweep_facts(&mut self, other: Fabric, places: &Renumbering) {
        let mut protected = self.protected_origins();
        protected.extend(
            other
                .protected_origins()
                .into_iter()
                .map(|at| places.port(at)),
        );
        self.key_protected_from = protected;
        self.key_protected |= other.key_protected;
        for origin in other.origins {
            let at = places.port(origin.at);
            self.origins.push(Origin { at, ..origin });
        }
        for manager in other.managers {
            let at = places.port(manager.at);
            if self.managers.iter().all(|known| known.at != at) {
                self.managers.push(Manager { at, ..manager });
            }
        }
        self.skipped.extend(other.skipped);
        self.swept |= other.swept;
        self.hops = self.hops.into_iter().chain(other.hops).min();
        self.port_guids_only |= other.port_guids_only;
        self.mads += other.mads;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An adapter's port 1, swept from there, on a port of a switch.
    fn cable(adapter: u64, switch: u64, switch_port: u8) -> Fabric {
        let mut fabric = Fabric::default();
        let [adapter, switch] = [adapter, switch].map(|guid| {
            fabric.add(Node {
                guid: Guid::new(guid),
                ..Node::default()
            })
        });
        let at = PortRef::new(adapter, 1);
        fabric.connect(at, PortRef::new(switch, switch_port));
        fabric.origins.push(Origin { device: None, at });
        fabric
    }

    #[test]
    fn a_node_is_shared_unless_its_cables_contradict_that() {
        let node_count_with = |other| {
            let mut fabric = cable(1, 10, 1);
            fabric.merge(other);
            assert!(fabric.is_consistent());
            fabric.nodes.len()
        };
        assert_eq!(node_count_with(cable(1, 10, 1)), 2);
        assert_eq!(node_count_with(cable(2, 10, 2)), 3);
        assert_eq!(node_count_with(cable(2, 10, 1)), 4);
    }

    #[test]
    fn an_m_key_belongs_to_the_sweep_that_met_it() {
        let mut fabric = cable(1, 10, 1);
        fabric.merge(Fabric {
            key_protected: true,
            ..cable(2, 20, 1)
        });
        fabric.merge(cable(3, 30, 1));
        assert_eq!(fabric.protected_origins(), [fabric.origins[1].at]);
    }
}
