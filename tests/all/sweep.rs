//! The scheduler and the sweep, on the simulated subnet in virtual time.

use crate::support::{analyse, problems, seeded};
use proptest::prelude::*;
use rdmascope::data::counters::FabricSample;
use rdmascope::data::fabric::{Fabric, NodeId, NodeKind, PortRef, Unreached};
use rdmascope::data::rate::{Rate, RateSet, Speed};
use rdmascope::data::{Coverage, Guid, Section};
use rdmascope::mad::route::{self, TraceEnd};
use rdmascope::mad::{Egress, Progress, Session, Settings, Transport, pma, sweep};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::*;
use rdmascope::sim::wire::{Faults, Wire};
use rdmascope::snapshot::Snapshot;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

const HOME: PortRef = PortRef::new(0, 1);

type End = (String, u8);

fn end(fabric: &Fabric, at: PortRef) -> End {
    (fabric.node(at.node).guid.to_string(), at.number)
}

fn links(fabric: &Fabric) -> BTreeSet<(End, End)> {
    fabric
        .external_ports()
        .filter_map(|(at, port)| Some((end(fabric, at), end(fabric, port.peer?))))
        .collect()
}

fn run(
    subnet: &Subnet,
    origin: PortRef,
    faults: Faults,
    settings: Settings,
    hops: Option<u8>,
) -> (Fabric, Wire) {
    let mut wire = Wire::new(Arc::new(subnet.clone()), origin, faults);
    let found = sweep::sweep(
        &mut Session::new(&mut wire, settings, &Progress::default()),
        hops,
    )
    .unwrap();
    assert!(found.is_consistent());
    (found, wire)
}

fn plainly(fabric: &Fabric) -> Fabric {
    run(
        &Subnet::new(fabric.clone()),
        HOME,
        Faults::default(),
        Settings::default(),
        None,
    )
    .0
}

pub fn judged(fabric: Fabric) -> Vec<String> {
    problems(&analyse(Snapshot {
        fabric: Section::undated(Coverage::Complete, fabric),
        ..Snapshot::default()
    }))
}

/// A switch's port, or either of a two-port adapter's.
fn random_fabric(rng: &mut fastrand::Rng) -> Fabric {
    let mut fabric = Fabric::default();
    for index in 0..rng.usize(2..40) {
        let kind = [
            NodeKind::Switch,
            NodeKind::Switch,
            NodeKind::Ca,
            NodeKind::Ca,
            NodeKind::Router,
        ][rng.usize(..5)];
        add_node(
            &mut fabric,
            kind,
            &format!("n{index}"),
            if kind == NodeKind::Switch {
                rng.u8(2..12)
            } else {
                rng.u8(1..3)
            },
        );
    }
    let mut free: Vec<_> = fabric.external_ports().map(|(at, _)| at).collect();
    rng.shuffle(&mut free);
    for pair in free.chunks_exact(2).filter(|_| rng.u8(..10) > 0) {
        cable(&mut fabric, pair[0], pair[1]);
    }
    fabric
}

/// The cables that a perfect sweep finds within `hops`.
fn reachable(fabric: &Fabric, origin: PortRef, hops: Option<u8>) -> BTreeSet<(End, End)> {
    let routes = route::cheapest_routes(fabric, origin, |_, _| 1);
    let is_left_by = |at: PortRef| {
        let is_near = routes[at.node as usize]
            .as_ref()
            .is_some_and(|route| hops.is_none_or(|hops| route.hops() < hops.into()));
        is_near && (fabric.node(at.node).is_switch() || at == origin)
    };
    let crossed = fabric
        .external_ports()
        .filter(|(at, _)| is_left_by(*at))
        .filter_map(|(at, port)| Some((end(fabric, at), end(fabric, port.peer?))));
    crossed
        .flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)])
        .collect()
}

fn origin_of(fabric: &Fabric) -> PortRef {
    PortRef::new(0, (!fabric.node(0).is_switch()).into())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn reordering_and_hop_limits_lose_nothing(seed: u64, hops in proptest::option::of(0..6u8), ceiling in 1..40usize) {
        let fabric = random_fabric(&mut fastrand::Rng::with_seed(seed));
        let faults = Faults { seed, jitter: Duration::from_millis(3), repeated: 0.1, ..Faults::default() };
        let origin = origin_of(&fabric);
        let (found, wire) = run(&Subnet::new(fabric.clone()), origin, faults, Settings { ceiling, ..Settings::default() }, hops);
        prop_assert_eq!(links(&found), reachable(&fabric, origin, hops));
        prop_assert_eq!(found.unreached().count(), 0);
        prop_assert!(found.external_ports().all(|(_, port)| port.state.is_some() && port.rate.is_some() == port.is_up()));
        prop_assert!(wire.tally.peak <= ceiling && wire.tally.peak_per_node <= 2, "{:?}", wire.tally);
    }

    #[test]
    fn each_link_is_found_or_its_gap_is_reported(seed: u64, loss in 0.0..0.5, capacity in proptest::option::of(1..8usize)) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut subnet = Subnet::new(random_fabric(&mut rng));
        subnet.silent.extend((1..subnet.fabric.nodes.len() as NodeId).filter(|_| rng.u8(..12) == 0));
        let jitter = Duration::from_millis(rng.u64(..20));
        let faults = Faults { seed, loss, capacity, jitter, vanishing: 0.03, late: 0.03, repeated: 0.05, malformed: 0.05, ..Faults::default() };
        let origin = origin_of(&subnet.fabric);
        let (found, wire) = run(&subnet, origin, faults, Settings::default(), None);
        let (seen, truth) = (links(&found), reachable(&subnet.fabric, origin, None));
        prop_assert!(seen.is_subset(&truth));
        prop_assert!(wire.tally.peak <= 32 && wire.tally.peak_per_node <= 2, "{:?}", wire.tally);
        prop_assert_eq!(found.nodes.iter().map(|node| node.guid).collect::<BTreeSet<_>>().len(), found.nodes.len());
        for (id, node) in found.each_node().filter(|(id, node)| !node.lost && (node.is_switch() || *id == 0)) {
            let missed = truth.difference(&seen).filter(|(near, _)| near.0 == node.guid.to_string());
            for ((_, number), _) in missed.filter(|((_, number), _)| node.is_switch() || *number == origin.number) {
                prop_assert!(found.port(PortRef::new(id, *number)).is_some_and(|port| port.unreached.is_some()), "{node:?} port {number}");
            }
        }
    }

    #[test]
    fn a_link_that_drops_in_mid_sweep_costs_only_itself(after in 5..600u64, uplink in 33..65u8) {
        let fabric = rail_tree(2, 4);
        let pulled = PortRef::new(fabric.peer(HOME).unwrap().node, uplink);
        let faults = Faults { unplug: Some((after, pulled)), ..Faults::default() };
        let (found, _) = run(&Subnet::new(fabric.clone()), HOME, faults, Settings::default(), None);
        let mut left = fabric;
        unplug(&mut left, pulled);
        prop_assert!(links(&left).is_subset(&links(&found)));
        prop_assert_eq!(found.nodes.len(), left.nodes.len());
        prop_assert!(found.nodes.iter().all(|node| !node.lost && node.description.is_some()));
    }

    #[test]
    fn two_nodes_with_one_guid_are_never_merged(first in 0..28u32, step in 1..8u32, seed: u64) {
        let mut fabric = rail_tree(2, 4);
        // Adapters are 0 to 15, leaves 16 to 23, and spines 24 to 27.
        let (start, count) = [(0, 16), (16, 8), (24, 4)].into_iter().rfind(|(start, _)| first >= *start).unwrap();
        let second = start + (first - start + step % (count - 1) + 1) % count;
        let guid = fabric.node(first).guid;
        fabric.node_mut(second).guid = guid;
        let faults = Faults { seed, jitter: Duration::from_millis(1), ..Faults::default() };
        let (found, _) = run(&Subnet::new(fabric.clone()), HOME, faults, Settings::default(), None);
        let by_name = |fabric: &Fabric| -> BTreeSet<_> {
            let name = |at: PortRef| (fabric.node(at.node).description.clone(), at.number);
            fabric.external_ports().filter_map(|(at, port)| Some((name(at), name(port.peer?)))).collect()
        };
        prop_assert_eq!(by_name(&found), by_name(&fabric));
        prop_assert_eq!(judged(found), [format!("FAIL fabric.duplicate-guid {guid}")]);
    }
}

#[test]
fn a_twin_whose_uplink_has_the_number_of_a_host_port_is_found() {
    for seed in 0..20 {
        let mut fabric = rail_tree(32, 2);
        let twin = add_node(&mut fabric, NodeKind::Switch, "twin", 64);
        let (leaf, spine) = (fabric.peer(PortRef::new(3, 1)).unwrap().node, twin - 1);
        unplug(&mut fabric, PortRef::new(spine, 1));
        cable(
            &mut fabric,
            PortRef::new(twin, 5 + seed),
            PortRef::new(spine, 1),
        );
        fabric.node_mut(twin).guid = fabric.node(leaf).guid;
        assert_eq!(plainly(&fabric).nodes.len(), fabric.nodes.len());
    }
}

#[test]
fn the_window_grows_to_32_and_backs_off_under_congestion() {
    let subnet = Subnet::new(rail_tree(64, 8));
    let (found, wire) = run(&subnet, HOME, Faults::default(), Settings::default(), None);
    assert_eq!(
        (links(&found), wire.tally.peak),
        (links(&subnet.fabric), 32)
    );
    let (found, wire) = run(
        &subnet,
        HOME,
        Faults {
            capacity: Some(4),
            ..Faults::default()
        },
        Settings::default(),
        None,
    );
    assert_eq!(links(&found), links(&subnet.fabric));
    assert!(wire.tally.over_capacity <= 40, "{:?}", wire.tally);
}

#[test]
fn silent_hosts_are_named_and_do_not_slow_the_rest() {
    let mut subnet = Subnet::new(rail_tree(64, 8));
    subnet.silent.extend(80..88);
    let (found, wire) = run(&subnet, HOME, Faults::default(), Settings::default(), None);
    let named: BTreeSet<_> = found
        .unreached()
        .map(|(at, cause)| (end(&found, at), cause == Unreached::NoAnswer))
        .collect();
    let expected = subnet.silent.iter().map(|id| {
        (
            end(
                &subnet.fabric,
                subnet.fabric.peer(PortRef::new(*id, 1)).unwrap(),
            ),
            true,
        )
    });
    assert_eq!(named, expected.collect());
    assert!(
        wire.now() < Duration::from_millis(1100) && !found.key_protected,
        "{:?}",
        wire.now()
    );
}

#[test]
fn a_chain_is_followed_for_63_hops_and_no_further() {
    let mut fabric = Fabric::default();
    let mut exit = PortRef::new(add_node(&mut fabric, NodeKind::Ca, "start", 1), 1);
    for index in 0..70 {
        let switch = add_node(&mut fabric, NodeKind::Switch, &format!("s{index}"), 2);
        cable(&mut fabric, exit, PortRef::new(switch, 1));
        exit = PortRef::new(switch, 2);
    }
    let found = plainly(&fabric);
    assert_eq!(
        (found.nodes.len(), found.unreached().collect()),
        (64, vec![(PortRef::new(63, 2), Unreached::TooFar)])
    );
}

#[test]
fn every_width_and_speed_is_read_rightly() {
    for (speed, lanes) in <Speed as strum::VariantArray>::VARIANTS
        .iter()
        .flat_map(|speed| [1, 2, 4, 8, 12].map(|lanes| (speed, lanes)))
    {
        let mut fabric = Fabric::default();
        let ends = [NodeKind::Ca, NodeKind::Switch]
            .map(|kind| PortRef::new(add_node(&mut fabric, kind, "node", 1), 1));
        fabric
            .nodes
            .iter_mut()
            .for_each(|node| node.device_id = 0x1003);
        cable(&mut fabric, ends[0], ends[1]);
        let rate = Rate::new(lanes, *speed);
        edit_link(&mut fabric, ends[0], |port| {
            (port.rate, port.enabled, port.supported) =
                (rate, rate.map(RateSet::up_to), rate.map(RateSet::up_to))
        });
        for (_, port) in plainly(&fabric).external_ports() {
            assert_eq!((port.rate, port.enabled.unwrap().best()), (rate, rate));
        }
    }
}

#[test]
fn a_protected_subnet_stops_the_sweep_early_and_opens_to_its_key() {
    const KEY: u64 = 0x1234_5678_9abc_def1;
    let subnet = Subnet {
        m_key: Some(KEY),
        ..Subnet::new(rail_tree(4, 2))
    };
    let (found, wire) = run(&subnet, HOME, Faults::default(), Settings::default(), None);
    assert!(wire.tally.sent < 12);
    assert_eq!(
        judged(found),
        [format!(
            "UNKNOWN fabric.key-protected {}/1",
            subnet.fabric.node(0).guid
        )]
    );
    let (found, _) = run(
        &subnet,
        HOME,
        Faults::default(),
        Settings {
            m_key: Some(KEY),
            ..Settings::default()
        },
        None,
    );
    assert_eq!(links(&found), links(&subnet.fabric));
    let stored = serde_json::to_string(&found).unwrap();
    assert!(
        !stored.contains(&KEY.to_string()) && !stored.contains(&Guid::new(KEY).to_string()[2..])
    );
}

#[test]
fn a_cancelled_sweep_sends_nothing_more() {
    let (mut wire, progress) = (
        Wire::new(
            Arc::new(Subnet::new(rail_tree(4, 2))),
            HOME,
            Faults::default(),
        ),
        Progress::default(),
    );
    progress
        .cancelled
        .store(true, std::sync::atomic::Ordering::Relaxed);
    let error = sweep::sweep(
        &mut Session::new(&mut wire, Settings::default(), &progress),
        None,
    )
    .unwrap_err();
    assert_eq!(
        (error.kind(), wire.tally.sent),
        (std::io::ErrorKind::Interrupted, 0)
    );
}

#[test]
fn counters_and_routes_go_through_the_same_scheduler() {
    let mut subnet = Subnet::new(rail_tree(4, 2));
    subnet.symbol_errors.insert(PortRef::new(9, 1), (41, 0));
    subnet.silent.insert(5);
    let (fabric, progress) = (subnet.fabric.clone(), Progress::default());
    let mut wire = Wire::new(
        Arc::new(subnet),
        HOME,
        Faults {
            loss: 0.02,
            ..Faults::default()
        },
    );
    let (mut session, mut sample) = (
        Session::new(&mut wire, Settings::default(), &progress),
        FabricSample::default(),
    );
    pma::read(
        &mut session,
        &fabric,
        &pma::reachable_agents(&fabric, HOME),
        &mut sample,
    )
    .unwrap();
    assert_eq!(
        (sample.ports.len(), &sample.silent[..]),
        (31 + 10 * 65, &[fabric.node(5).guid][..])
    );
    let with_errors: Vec<_> = sample
        .ports
        .iter()
        .filter(|port| port.has_errors())
        .map(|port| port.node)
        .collect();
    assert_eq!(with_errors, [fabric.node(9).guid]);
    let trace = route::trace(
        &mut session,
        &fabric,
        HOME,
        PortRef::new(1, 1),
        PortRef::new(12, 1),
    )
    .unwrap();
    assert_eq!(
        (trace.end, trace.exits.len(), fabric.peer(trace.exits[3])),
        (TraceEnd::Arrived, 4, Some(PortRef::new(12, 1)))
    );
    assert!(wire.tally.peak_per_node <= 2);
}

#[test]
fn a_sweep_toward_two_lids_finds_the_route_between_them_and_little_else() {
    let subnet = rdmascope::sim::demo::healthy().subnet;
    let lid_of = |id: NodeId| subnet.fabric.node(id).lid(1);
    let lids = [lid_of(9), lid_of(500)];
    let settings = Settings {
        toward: Some(lids),
        ..Settings::default()
    };
    let (found, _) = run(
        &subnet,
        PortRef::new(0, 1),
        Faults::default(),
        settings,
        None,
    );
    assert!(lids.iter().all(|lid| {
        found
            .nodes
            .iter()
            .any(|node| node.lid(1) == *lid && !node.is_switch())
    }));
    assert!(
        found.is_limited() && found.mads < 150,
        "{} MADs",
        found.mads
    );
}

#[test]
fn counters_are_not_asked_of_every_host_when_none_answers() {
    let mut subnet = rdmascope::sim::demo::healthy().subnet;
    let fabric = plainly(&subnet.fabric);
    subnet.silent = subnet
        .fabric
        .each_node()
        .filter(|(_, node)| !node.is_switch())
        .map(|(id, _)| id)
        .skip(1)
        .collect();
    let hosts = subnet.silent.len();
    let (mut wire, progress) = (
        Wire::new(Arc::new(subnet), HOME, Faults::default()),
        Progress::default(),
    );
    let (mut session, mut sample) = (
        Session::new(&mut wire, Settings::default(), &progress),
        Default::default(),
    );
    let mut agents = pma::reachable_agents(&fabric, HOME);
    agents.retain(|at| at.number != 0);
    pma::read(&mut session, &fabric, &agents, &mut sample).unwrap();
    assert_eq!(sample.silent.len(), hosts);
    assert!(
        session.sent < 2 * hosts as u64,
        "{} MADs for {hosts} hosts",
        session.sent
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_node_that_takes_up_to_a_second_is_read_whole(milliseconds in 150..990u64, on_a_boundary: bool, node in 1..42u32) {
        // Near a multiple of the timeout, the reply can come between two attempts.
        let delay = Duration::from_millis(if on_a_boundary { milliseconds / 200 * 200 } else { milliseconds });
        let subnet = Subnet::new(rail_tree(4, 2));
        let faults = Faults { slow: [(node, delay)].into(), ..Faults::default() };
        let (found, _) = run(&subnet, HOME, faults, Settings::default(), None);
        prop_assert_eq!(links(&found), links(&subnet.fabric));
        prop_assert!(found.nodes.iter().all(|node| !node.lost && node.description.is_some()));
    }

    #[test]
    fn a_job_ends_at_once_when_our_own_cable_is_pulled(after in 3..600u64, needs_active: bool) {
        let (subnet, progress) = (Subnet::new(rail_tree(4, 2)), Progress::default());
        let faults = Faults { unplug: Some((after, HOME)), ..Faults::default() };
        let mut wire = Wire::new(Arc::new(subnet.clone()), HOME, faults);
        let egress = Egress { number: 1, needs_active, ..Egress::default() };
        let mut session = Session::new(&mut wire, Settings::default(), &progress).leaving_by(egress);
        let outcome = if needs_active {
            pma::read(&mut session, &subnet.fabric, &pma::reachable_agents(&subnet.fabric, HOME), &mut Default::default())
        } else {
            sweep::sweep(&mut session, None).map(drop)
        };
        prop_assert_eq!(outcome.unwrap_err().kind(), std::io::ErrorKind::NetworkDown);
        prop_assert!(wire.now() < Duration::from_secs(1));
    }
}

#[test]
fn one_slow_host_does_not_shrink_the_window() {
    let subnet = Subnet::new(rail_tree(64, 8));
    let faults = Faults {
        slow: [(8, Duration::from_millis(700))].into(),
        jitter: Duration::from_millis(20),
        ..Faults::default()
    };
    let (_, with_slow_host) = run(&subnet, HOME, faults.clone(), Settings::default(), None);
    let (_, without) = run(
        &subnet,
        HOME,
        Faults {
            slow: Default::default(),
            ..faults
        },
        Settings::default(),
        None,
    );
    assert!(
        with_slow_host.now() < without.now() + Duration::from_secs(4),
        "{:?} {:?}",
        with_slow_host.now(),
        without.now()
    );
}
