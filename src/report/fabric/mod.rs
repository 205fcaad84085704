//! The subnet, as tables of switches, hosts, ports, links, counters and the hops of a route.

mod cells;
mod counters;
mod details;
mod filter;
mod hosts;
mod links;
mod measures;
mod ports;
mod route;
mod switches;

pub use counters::CounterTable;
pub use hosts::HostTable;
pub use links::LinkTable;
pub use ports::PortTable;
pub use route::RouteTable;
pub use switches::SwitchTable;

use super::Analysis;
use crate::checks::{Finding, Status};
use crate::data::fabric::{Node, NodeId, Port, PortRef};
use crate::data::rate::Rate;
use crate::model::graph::Graph;

impl Analysis {
    pub fn graph(&self) -> &Graph {
        &self.model.graph
    }

    /// The worst finding about a port.
    pub(super) fn port_finding(&self, at: PortRef) -> Option<&Finding> {
        self.verdict.fabric.about_port(self.graph(), at)
    }

    pub(crate) fn port_status(&self, at: PortRef) -> Option<Status> {
        self.port_finding(at).map(|finding| finding.status)
    }

    /// Whether a sweep started from this node.
    pub(crate) fn is_this_host(&self, id: NodeId) -> bool {
        let origins = &self.graph().fabric.origins;
        origins.iter().any(|origin| origin.at.node == id)
    }

    fn node(&self, id: NodeId) -> &Node {
        self.graph().fabric.node(id)
    }

    fn node_finding(&self, id: NodeId) -> Option<&Finding> {
        self.verdict.fabric.about_node(self.graph(), id)
    }

    fn node_status(&self, id: NodeId) -> Option<Status> {
        self.verdict.fabric.node(id).worst
    }

    fn port(&self, at: PortRef) -> Option<&Port> {
        self.graph().fabric.port(at)
    }

    fn peer(&self, at: PortRef) -> Option<PortRef> {
        self.graph().fabric.peer(at)
    }

    fn lid(&self, at: PortRef) -> u16 {
        self.node(at.node).lid(at.number)
    }

    pub(super) fn rate(&self, at: PortRef) -> Option<Rate> {
        self.graph().cable_rate(at)
    }
}
