//! One snapshot's graph, and what the other snapshot says of its ports.

use super::twins::Twins;
use crate::data::fabric::{Link, Node, PortRef};
use crate::model::Model;
use crate::model::graph::Graph;
use crate::model::traffic::Traffic;

/// One snapshot's graph, and the way from it to the other's.
pub(super) struct Side<'a> {
    pub graph: &'a Graph,
    pub traffic: &'a Traffic,
    pub twins: Twins<'a>,
    pub other: &'a Graph,
    /// Whether the other source would have listed every node.
    other_is_whole: bool,
}

/// What a snapshot says is at the end of a port's cable.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FarEnd {
    Cabled(PortRef),
    Empty,
    /// Something that did not answer.
    Silent,
    /// It did not look.
    Unseen,
}

impl<'a> Side<'a> {
    pub fn new(model: &'a Model, other: &'a Model) -> Self {
        Self {
            graph: &model.graph,
            traffic: &model.traffic,
            twins: Twins::new(&model.graph, &other.graph),
            other: &other.graph,
            other_is_whole: other.snapshot.fabric.coverage.shortfall().is_none(),
        }
    }

    /// The same two ports in the other graph, whether or not a cable joins them there.
    pub fn ends_in_other(&self, link: Link) -> Option<Link> {
        Some(Link {
            near: self.twins.port(link.near)?,
            far: self.twins.port(link.far)?,
        })
    }

    /// What the other snapshot says is at the end of this port's cable.
    pub fn far_end_in_other(&self, at: PortRef) -> FarEnd {
        let Some(there) = self.twins.port(at) else {
            return FarEnd::Unseen;
        };
        let node = self.other.fabric.node(there.node);
        if let Some(port) = node.port(there.number) {
            if port.unreached.is_some() {
                return FarEnd::Silent;
            }
            if let Some(peer) = port.peer {
                return FarEnd::Cabled(peer);
            }
            if port.state.is_some() {
                return if port.is_up() {
                    FarEnd::Unseen
                } else {
                    FarEnd::Empty
                };
            }
        }
        if self.other_lists_every_cable_of(node) {
            FarEnd::Empty
        } else {
            FarEnd::Unseen
        }
    }

    fn other_lists_every_cable_of(&self, node: &Node) -> bool {
        self.other_is_whole && node.is_switch() && !node.frontier && !node.lost
    }

    /// Whether the other snapshot followed every cable of its subnet.
    pub fn other_saw_everything(&self) -> bool {
        let fabric = &self.other.fabric;
        self.other_is_whole && !fabric.is_limited() && fabric.unreached().next().is_none()
    }
}
