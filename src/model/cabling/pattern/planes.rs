//! Cables that are up on some of their planes only.

use super::{Inference, Socket, ports_of};
use crate::data::fabric::PortRef;
use crate::model::cabling::Defect;
use crate::model::graph::Graph;

pub(super) fn find(graph: &Graph, found: &mut Inference) {
    let first_chips = graph.switches().filter(|id| !graph.is_later_chip(*id));
    for at in first_chips.flat_map(|id| ports_of(graph, id)) {
        let live = graph.planes(at).find_map(|plane| graph.fabric.link(plane));
        let is_down = |plane: &PortRef| Socket::at(graph, *plane) == Socket::Empty;
        let mut down: Vec<PortRef> = graph.planes(at).filter(is_down).collect();
        let Some(live) = live.filter(|_| !down.is_empty() && !found.explains(down[0])) else {
            continue;
        };
        let planes_down = down.len();
        if graph.fabric.node(live.far.node).is_switch() {
            down.extend(graph.planes(live.far).filter(is_down));
        }
        found.add(Defect::PlanesDown {
            live,
            planes_down,
            ports: down,
        });
    }
}
