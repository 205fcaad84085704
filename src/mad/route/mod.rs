//! Directed routes over a known fabric, and the route that the forwarding tables give.

mod tables;

pub use tables::{Trace, TraceEnd, trace};

use super::wire::Route;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Ordered by cost first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    cost: u64,
    node: NodeId,
}

/// The cheapest route from `origin` to each node, through switches only. `cost` is asked of each
/// cable, by its near and its far end.
pub fn cheapest_routes(
    fabric: &Fabric,
    origin: PortRef,
    cost: impl Fn(PortRef, PortRef) -> u64,
) -> Vec<Option<Route>> {
    let mut routes = vec![None; fabric.nodes.len()];
    let mut lowest_cost = vec![u64::MAX; fabric.nodes.len()];
    routes[origin.node as usize] = Some(Route::default());
    lowest_cost[origin.node as usize] = 0;
    let mut open = BinaryHeap::from([Reverse(Candidate {
        cost: 0,
        node: origin.node,
    })]);
    while let Some(Reverse(here)) = open.pop() {
        let is_outdated = here.cost != lowest_cost[here.node as usize];
        if is_outdated {
            continue;
        }
        let Some(route) = routes[here.node as usize].clone() else {
            continue;
        };
        let is_switch = fabric.node(here.node).is_switch();
        let can_leave_by = |exit| is_switch || exit == origin;
        for link in fabric
            .links_of(here.node)
            .filter(|link| can_leave_by(link.near))
        {
            let next = Candidate {
                cost: here.cost + cost(link.near, link.far),
                node: link.far.node,
            };
            if next.cost < lowest_cost[next.node as usize]
                && let Some(onward) = route.through(link.near.number)
            {
                routes[next.node as usize] = Some(onward);
                lowest_cost[next.node as usize] = next.cost;
                open.push(Reverse(next));
            }
        }
    }
    routes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::fabric::NodeKind;
    use crate::sim::topology::{add_node, cable};

    /// The route between two switches that have one cable on port 1, and a node between their
    /// ports 2.
    fn route_when_the_direct_cable_is_dear(between: NodeKind) -> Vec<u8> {
        let mut fabric = Fabric::default();
        let [start, middle, end] = [NodeKind::Switch, between, NodeKind::Switch]
            .map(|kind| add_node(&mut fabric, kind, "node", 3));
        let dear = PortRef::new(start, 1);
        cable(&mut fabric, dear, PortRef::new(end, 1));
        cable(&mut fabric, PortRef::new(start, 2), PortRef::new(middle, 1));
        cable(&mut fabric, PortRef::new(middle, 3), PortRef::new(end, 2));
        let cost = |near, _| if near == dear { 9 } else { 1 };
        let routes = cheapest_routes(&fabric, PortRef::new(start, 0), cost);
        routes[end as usize].as_ref().unwrap().exits().to_vec()
    }

    #[test]
    fn a_detour_goes_through_a_switch_and_never_through_an_adapter() {
        assert_eq!(
            route_when_the_direct_cable_is_dear(NodeKind::Switch),
            [2, 3]
        );
        assert_eq!(route_when_the_direct_cable_is_dear(NodeKind::Ca), [1]);
    }
}
