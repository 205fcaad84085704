//! Infers what should be there from the subnet's own regularity.
//!
//! Real fabrics are uneven by design, so a gap alone proves nothing. It takes a vacant port where
//! like switches or like hosts have a cable. docs/findings.md gives the evidence for each defect.

mod adapters;
mod blocks;
mod face;
mod gone_leaves;
mod gone_spines;
mod hung;
mod miscabled;
mod planes;
mod racks;
mod short_racks;
mod strays;
mod uplinks;

use super::Defect;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::graph::Graph;
use rustc_hash::FxHashSet;

/// What the pattern shows, and how much of the subnet had one.
#[derive(Default)]
pub(crate) struct Inference {
    pub defects: Vec<Defect>,
    /// How many switches were compared with others like them.
    pub like_switches: usize,
    /// Likewise of hosts, counting those with several adapters.
    pub like_hosts: usize,
    /// The ports that the defects account for.
    explained: FxHashSet<PortRef>,
}

impl Inference {
    /// The larger causes come first, and claim their ports.
    pub fn of(graph: &Graph) -> Self {
        let mut found = Self::default();
        let blocks = blocks::find(graph);
        let racks = racks::find(graph);
        planes::find(graph, &mut found);
        gone_spines::find(graph, &blocks, &mut found);
        gone_leaves::find(graph, &blocks, &racks, &mut found);
        miscabled::find(graph, &blocks, &mut found);
        uplinks::find(graph, &blocks, &mut found);
        adapters::find(graph, &racks, &mut found);
        hung::find(graph, &blocks, &racks, &mut found);
        found
    }

    fn add(&mut self, defect: Defect) {
        self.explained.extend(defect.ports());
        self.defects.push(defect);
    }

    fn explains(&self, at: PortRef) -> bool {
        self.explained.contains(&at)
    }
}

/// What is in a switch's port.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Socket {
    Cabled(PortRef),
    Empty,
    /// The link is up, and its far end does not answer.
    Silent,
    /// It was not looked at, or takes no cable.
    Unknown,
}

impl Socket {
    fn at(graph: &Graph, at: PortRef) -> Self {
        let node = graph.fabric.node(at.node);
        if !(1..=node.cabled_port_count()).contains(&at.number) {
            return Self::Unknown;
        }
        let port = node.port(at.number);
        if let Some(peer) = port.and_then(|port| port.peer) {
            return Self::Cabled(peer);
        }
        match port {
            _ if node.frontier || node.lost => Self::Unknown,
            Some(port) if port.is_silent() => Self::Silent,
            Some(port) if port.unreached.is_some() || port.is_up() => Self::Unknown,
            _ => Self::Empty,
        }
    }

    fn is_vacant(self) -> bool {
        matches!(self, Self::Empty | Self::Silent)
    }
}

/// Every port of a switch that takes a cable.
fn ports_of(graph: &Graph, switch: NodeId) -> impl Iterator<Item = PortRef> + use<> {
    let count = graph.fabric.node(switch).cabled_port_count();
    (1..=count).map(move |number| PortRef::new(switch, number))
}

fn empty_ports(graph: &Graph, switch: NodeId) -> impl Iterator<Item = PortRef> {
    ports_of(graph, switch).filter(|at| Socket::at(graph, *at) == Socket::Empty)
}
