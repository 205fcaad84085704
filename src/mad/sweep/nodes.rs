//! Adds nodes and cables to the fabric, and keeps each switch's route the shortest known.

use super::{Sweep, Task, Visit};
use crate::data::fabric::{Link, Node, NodeId, NodeKind, Origin, PortRef, Unreached};
use crate::data::{Guid, Text};
use crate::mad::attributes::{NodeDescription, NodeInfo, SwitchInfo};
use crate::mad::queue::Queue;
use crate::mad::wire::Route;
use std::collections::VecDeque;

impl Sweep {
    pub(super) fn on_local_node(&mut self, info: &NodeInfo, queue: &mut Queue<Task>) {
        let id = self.add_node(info, Route::default(), queue);
        let is_switch = self.is_switch(id);
        let at = PortRef::new(id, if is_switch { 0 } else { info.arrival_port });
        self.fabric.origins.push(Origin { device: None, at });
        if !is_switch {
            self.fabric.port_mut(at).guid = info.arrival_port_guid();
            queue.push_first(id, Task::PortInfo(at.number));
        }
    }

    pub(super) fn on_description(&mut self, id: NodeId, description: &NodeDescription) {
        self.fabric.node_mut(id).description = Some(Text::from_bytes(&description.text));
    }

    pub(super) fn on_switch_info(&mut self, id: NodeId, info: &SwitchInfo) {
        self.fabric.node_mut(id).enhanced_port0 = info.has_enhanced_port0();
    }

    /// Adds the node that a probe through `exit` reached, and the cable to it.
    pub(super) fn add_neighbour(
        &mut self,
        exit: PortRef,
        info: &NodeInfo,
        queue: &mut Queue<Task>,
    ) {
        let Some(route) = self.route_through(exit) else {
            return;
        };
        let id = self.add_node(info, route, queue);
        self.add_cable(exit, PortRef::new(id, info.arrival_port), info, queue);
    }

    fn add_node(&mut self, info: &NodeInfo, route: Route, queue: &mut Queue<Task>) -> NodeId {
        let kind = info.kind().unwrap_or_default();
        let id = self.fabric.add(Node {
            guid: info.guid(),
            kind,
            system_guid: Guid::new(info.system_guid.get()).if_set(),
            vendor_id: info.vendor(),
            device_id: info.device_id.get(),
            port_count: info.port_count,
            frontier: kind == NodeKind::Switch,
            ..Node::default()
        });
        self.identities.add(info.guid(), id);
        self.visits.push(Visit {
            route,
            arrival_port: info.arrival_port,
            ..Visit::default()
        });
        if kind == NodeKind::Switch {
            self.fabric.port_mut(PortRef::new(id, 0)).guid = info.arrival_port_guid();
            queue.push(id, Task::PortInfo(0));
            queue.push(id, Task::SwitchInfo);
        }
        queue.push(id, Task::Description);
        id
    }

    /// Records the cable that a probe through `exit` crossed. `info` is the answer from `arrival`.
    pub(super) fn add_cable(
        &mut self,
        exit: PortRef,
        arrival: PortRef,
        info: &NodeInfo,
        queue: &mut Queue<Task>,
    ) {
        let is_new_port = self.fabric.port(arrival).is_none();
        let is_switch = self.is_switch(arrival.node);
        self.fabric.connect(exit, arrival);
        if !is_switch {
            self.fabric.port_mut(arrival).guid = info.arrival_port_guid();
        }
        let must_wait_for_port0 = is_switch && !self.visit(arrival.node).is_port0_read;
        if is_new_port && !must_wait_for_port0 {
            queue.push_first(arrival.node, Task::PortInfo(arrival.number));
        }
        self.shorten_routes(exit, queue);
        self.shorten_routes(arrival, queue);
    }

    /// Replies come in any order, so a switch may first be met on a long way round. Hop limits go
    /// by the shortest.
    fn shorten_routes(&mut self, first_exit: PortRef, queue: &mut Queue<Task>) {
        let mut exits = VecDeque::from([first_exit]);
        while let Some(exit) = exits.pop_front() {
            let Some(link) = self.fabric.link(exit) else {
                continue;
            };
            if !self.is_shortcut(link) {
                continue;
            }
            let switch = link.far.node;
            self.visit_mut(switch).route = self.route_through(exit).unwrap_or_default();
            self.ask_for_other_ports(switch, queue);
            for port in &self.fabric.node(switch).ports {
                if port.peer.is_some() {
                    exits.push_back(PortRef::new(switch, port.number));
                }
                if port.unreached == Some(Unreached::TooFar) {
                    queue.push(switch, Task::Probe(port.number));
                }
            }
        }
    }

    /// Whether the far switch should be reached through this cable. Where a route has failed, the
    /// shortest is not the best.
    fn is_shortcut(&self, link: Link) -> bool {
        let is_sound_switch =
            |end: PortRef| self.is_switch(end.node) && self.visit(end.node).trouble.is_none();
        self.route(link.near.node).hops() + 1 < self.route(link.far.node).hops()
            && is_sound_switch(link.near)
            && is_sound_switch(link.far)
    }
}
