//! The SMP for each task: its route, its key and its modifier.

use super::{Sweep, Task};
use crate::data::fabric::{NodeId, PortRef, Unreached};
use crate::data::rate::Speed;
use crate::mad::attributes::{ForwardingBlock, PortInfo, SmpAttribute};
use crate::mad::keys::NamedPort;
use crate::mad::wire::{Request, Route};

impl Sweep {
    /// None if the task has become needless, or no route is short enough.
    pub(super) fn request_for(&mut self, id: NodeId, task: Task) -> Option<Request> {
        let port = |number| PortRef::new(id, number);
        match task {
            Task::LocalNode => Some(self.ask_local_node()),
            Task::Description => Some(self.ask_node(id, SmpAttribute::NodeDescription, 0)),
            Task::SwitchInfo => Some(self.ask_node(id, SmpAttribute::SwitchInfo, 0)),
            Task::Table { lid } => {
                let block = ForwardingBlock::modifier_for(lid);
                Some(self.ask_node(id, SmpAttribute::LinearForwardingTable, block))
            }
            Task::PortInfo(number) | Task::Recheck(number) => {
                let modifier = self.port_info_modifier(port(number));
                self.ask_port(port(number), SmpAttribute::PortInfo, modifier)
            }
            Task::Fdr10(number) => {
                self.ask_port(port(number), SmpAttribute::MellanoxPortInfo, number.into())
            }
            Task::SmInfo(number) => self.ask_port(port(number), SmpAttribute::SmInfo, 0),
            Task::Probe(number) => self.probe(port(number)),
            Task::Confirm(number) => self.ask_neighbour(port(number)),
        }
    }

    fn ask_local_node(&self) -> Request {
        let key = self.keys.of(self.local_guid);
        Request::directed(&Route::default(), key, SmpAttribute::NodeInfo, 0)
    }

    fn ask_node(&self, id: NodeId, attribute: SmpAttribute, modifier: u32) -> Request {
        let key = self.key_of(PortRef::new(id, self.visit(id).arrival_port));
        Request::directed(self.route(id), key, attribute, modifier)
    }

    fn ask_port(&self, at: PortRef, attribute: SmpAttribute, modifier: u32) -> Option<Request> {
        let route = self.route_to_port(at)?;
        Some(Request::directed(
            &route,
            self.key_of(at),
            attribute,
            modifier,
        ))
    }

    fn ask_neighbour(&self, exit: PortRef) -> Option<Request> {
        let route = self.route_through(exit)?;
        let key = self.keys.behind(NamedPort {
            guid: self.fabric.node(exit.node).port_guid(exit.number),
            number: exit.number,
        });
        Some(Request::directed(&route, key, SmpAttribute::NodeInfo, 0))
    }

    fn probe(&mut self, exit: PortRef) -> Option<Request> {
        let is_found_from_other_end = self.fabric.peer(exit).is_some();
        if is_found_from_other_end {
            return None;
        }
        let request = self.ask_neighbour(exit);
        if request.is_none() {
            self.fabric.port_mut(exit).unreached = Some(Unreached::TooFar);
        }
        request
    }

    fn key_of(&self, at: PortRef) -> u64 {
        self.keys.of(self.fabric.node(at.node).port_guid(at.number))
    }

    /// A switch's route is its own. An adapter's port answers only through its own cable.
    fn route_to_port(&self, at: PortRef) -> Option<Route> {
        match self.fabric.peer(at) {
            Some(peer) if !self.can_leave_by(at) => self.route_through(peer),
            _ => Some(self.route(at.node).clone()),
        }
    }

    /// The flag is set only where the node is known to understand it.
    fn port_info_modifier(&self, at: PortRef) -> u32 {
        let has_extended_speeds = self.visit(at.node).speed_fields.extended
            || self.speed_at_far_end(at) >= Some(Speed::Fdr);
        if has_extended_speeds {
            u32::from(at.number) | PortInfo::WANTS_EXTENDED_SPEEDS
        } else {
            u32::from(at.number)
        }
    }

    fn speed_at_far_end(&self, at: PortRef) -> Option<Speed> {
        let far = self.fabric.port(self.fabric.peer(at)?)?;
        Some(far.rate?.speed)
    }
}
