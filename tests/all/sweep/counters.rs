//! The jobs that run on a swept fabric: counters and traces.

use super::{HOME, sweep_of, wire_into};
use rdmascope::data::counters::FabricSample;
use rdmascope::data::fabric::PortRef;
use rdmascope::mad::route::{self, TraceEnd};
use rdmascope::mad::{Progress, Session, Settings, pma};
use rdmascope::sim::demo;
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::rail_tree;
use rdmascope::sim::wire::Faults;

#[test]
fn counters_and_routes_go_through_the_same_scheduler() {
    let mut subnet = Subnet::new(rail_tree(4, 2));
    subnet.symbol_errors.insert(PortRef::new(9, 1), (41, 0));
    subnet.silent.insert(5);
    let fabric = &subnet.fabric;
    let faults = Faults {
        loss: 0.02,
        ..Faults::default()
    };
    let mut wire = wire_into(&subnet, faults);
    let progress = Progress::default();
    let mut session = Session::new(&mut wire, Settings::default(), &progress);

    let mut sample = FabricSample::default();
    let agents = pma::reachable_agents(fabric, HOME);
    pma::read(&mut session, fabric, &agents, None, &mut sample).unwrap();
    // All adapters but one, and ten switches with their ports 0.
    assert_eq!(sample.ports.len(), 31 + 10 * 65);
    assert_eq!(sample.silent, [fabric.node(5).guid]);
    let with_errors = sample.ports.iter().filter(|port| port.has_errors());
    let with_errors: Vec<_> = with_errors.map(|port| port.node).collect();
    assert_eq!(with_errors, [fabric.node(9).guid]);

    let from = PortRef::new(1, 1);
    let to = PortRef::new(12, 1);
    let trace = route::trace(&mut session, fabric, HOME, from, to).unwrap();
    assert_eq!(trace.end, TraceEnd::Arrived);
    assert_eq!(trace.exits.len(), 4);
    assert_eq!(fabric.peer(trace.exits[3]), Some(to));
    assert!(wire.tally.peak_per_node <= 2);
}

#[test]
fn counters_are_not_asked_of_every_host_when_none_answers() {
    let mut subnet = demo::healthy().subnet;
    let fabric = sweep_of(&subnet.fabric);
    for (id, node) in subnet.fabric.each_node() {
        if !node.is_switch() && id != HOME.node {
            subnet.silent.insert(id);
        }
    }
    let mut wire = wire_into(&subnet, Faults::default());
    let progress = Progress::default();
    let mut session = Session::new(&mut wire, Settings::default(), &progress);
    let mut adapters = pma::reachable_agents(&fabric, HOME);
    adapters.retain(|at| at.number != 0);
    let mut sample = FabricSample::default();
    pma::read(&mut session, &fabric, &adapters, None, &mut sample).unwrap();
    assert_eq!(sample.silent.len(), 511);
    assert!(session.sent < 2 * 511, "{} MADs", session.sent);
}
