//! A sweep finds what is there, or says where it could not.

use super::{Cable, HOME, Trial, cable_at, cables, is_read_whole, origin_of, sweep_of};
use crate::support::seeded;
use proptest::prelude::*;
use rdmascope::data::fabric::{Fabric, NodeId, NodeKind, PortRef, Unreached};
use rdmascope::data::rate::{Rate, RateSet, Speed};
use rdmascope::mad::{Settings, route};
use rdmascope::sim::demo;
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::{add_node, cable, edit_link, rail_tree, unplug};
use rdmascope::sim::wire::{Faults, PulledCable};
use std::collections::BTreeSet;
use std::time::Duration;

/// Switches, adapters and routers, with nine in ten of their ports cabled at random.
fn random_fabric(rng: &mut fastrand::Rng) -> Fabric {
    use NodeKind::{Ca, Router, Switch};
    let mut fabric = Fabric::default();
    for index in 0..rng.usize(2..40) {
        let kind = [Switch, Switch, Ca, Ca, Router][rng.usize(..5)];
        let port_count = rng.u8(if kind == Switch { 2..12 } else { 1..3 });
        add_node(&mut fabric, kind, &format!("n{index}"), port_count);
    }
    let mut free: Vec<_> = fabric.external_ports().map(|(at, _)| at).collect();
    rng.shuffle(&mut free);
    for pair in free.chunks_exact(2) {
        if rng.u8(..10) > 0 {
            cable(&mut fabric, pair[0], pair[1]);
        }
    }
    fabric
}

/// The cables that a perfect sweep finds within `hops`.
fn reachable_cables(fabric: &Fabric, hops: Option<u8>) -> BTreeSet<Cable> {
    let origin = origin_of(fabric);
    let routes = route::cheapest_routes(fabric, origin, |_, _| 1);
    let mut reachable = BTreeSet::new();
    for (at, _) in fabric.external_ports() {
        let Some(route) = &routes[at.node as usize] else {
            continue;
        };
        let is_near = hops.is_none_or(|hops| route.hops() < hops.into());
        if is_near && (fabric.node(at.node).is_switch() || at == origin) {
            reachable.extend(fabric.ends(at).filter_map(|end| cable_at(fabric, end)));
        }
    }
    reachable
}

/// The cables that a sweep missed at a port that it could have probed, and gives no cause for.
fn unexplained_gaps(found: &Fabric, truth: &BTreeSet<Cable>) -> Vec<Cable> {
    let mut gaps = Vec::new();
    for missed in truth.difference(&cables(found)) {
        let holder = found
            .each_node()
            .find(|(_, node)| node.guid == missed.near.node);
        let Some((id, node)) = holder else {
            continue;
        };
        let at = PortRef::new(id, missed.near.number);
        let could_probe = !node.lost && (node.is_switch() || at == HOME);
        let has_cause = found.port(at).is_some_and(|port| port.unreached.is_some());
        if could_probe && !has_cause {
            gaps.push(*missed);
        }
    }
    gaps
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn reordering_and_hop_limits_lose_nothing(
        seed: u64,
        hops in proptest::option::of(0..6u8),
        ceiling in 1..40usize,
    ) {
        let fabric = random_fabric(&mut fastrand::Rng::with_seed(seed));
        let jitter = Duration::from_millis(3);
        let faults = Faults { seed, jitter, repeated: 0.1, ..Faults::default() };
        let settings = Settings { ceiling, ..Settings::default() };
        let swept = Trial { faults, settings, hops }.sweep(&Subnet::new(fabric.clone()));
        prop_assert_eq!(cables(&swept.found), reachable_cables(&fabric, hops));
        prop_assert_eq!(swept.found.unreached().count(), 0);
        for (_, port) in swept.found.external_ports() {
            prop_assert!(port.state.is_some());
            prop_assert_eq!(port.rate.is_some(), port.is_up());
        }
        prop_assert!(swept.tally.peak <= ceiling, "{:?}", swept.tally);
        prop_assert!(swept.tally.peak_per_node <= 2, "{:?}", swept.tally);
    }

    #[test]
    fn each_link_is_found_or_its_gap_is_reported(
        seed: u64,
        loss in 0.0..0.5,
        capacity in proptest::option::of(1..8usize),
    ) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut subnet = Subnet::new(random_fabric(&mut rng));
        for id in 1..subnet.fabric.nodes.len() as NodeId {
            if rng.u8(..12) == 0 {
                subnet.silent.insert(id);
            }
        }
        let faults = Faults {
            seed,
            loss,
            capacity,
            jitter: Duration::from_millis(rng.u64(..20)),
            vanishing: 0.03,
            late: 0.03,
            repeated: 0.05,
            malformed: 0.05,
            ..Faults::default()
        };
        let swept = Trial::with(faults).sweep(&subnet);
        let truth = reachable_cables(&subnet.fabric, None);
        let guids: BTreeSet<_> = swept.found.nodes.iter().map(|node| node.guid).collect();
        prop_assert_eq!(guids.len(), swept.found.nodes.len());
        prop_assert!(cables(&swept.found).is_subset(&truth));
        prop_assert_eq!(unexplained_gaps(&swept.found, &truth), []);
        prop_assert!(swept.tally.peak <= 32, "{:?}", swept.tally);
        prop_assert!(swept.tally.peak_per_node <= 2, "{:?}", swept.tally);
    }

    #[test]
    fn a_link_that_drops_in_mid_sweep_costs_only_itself(
        after_requests in 5..600u64,
        uplink in 33..65u8,
    ) {
        let mut fabric = rail_tree(2, 4);
        let at = PortRef::new(fabric.peer(HOME).unwrap().node, uplink);
        let pulled = PulledCable { after_requests, at };
        let faults = Faults { unplug: Some(pulled), ..Faults::default() };
        let found = Trial::with(faults).sweep(&Subnet::new(fabric.clone())).found;
        unplug(&mut fabric, at);
        prop_assert!(cables(&fabric).is_subset(&cables(&found)));
        prop_assert_eq!(found.nodes.len(), fabric.nodes.len());
        prop_assert!(is_read_whole(&found));
    }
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
    let found = sweep_of(&fabric);
    let unreached: Vec<_> = found.unreached().collect();
    assert_eq!(found.nodes.len(), 64);
    assert_eq!(unreached, [(PortRef::new(63, 2), Unreached::TooFar)]);
}

/// An adapter on a switch, both of a make that is asked about FDR10.
fn one_link_at(rate: Rate) -> Fabric {
    const CONNECTX_3: u16 = 0x1003;
    let mut fabric = Fabric::default();
    let [adapter, switch] = [NodeKind::Ca, NodeKind::Switch].map(|kind| {
        let id = add_node(&mut fabric, kind, "node", 1);
        fabric.node_mut(id).device_id = CONNECTX_3;
        PortRef::new(id, 1)
    });
    cable(&mut fabric, adapter, switch);
    edit_link(&mut fabric, adapter, |port| {
        port.rate = Some(rate);
        port.enabled = Some(RateSet::up_to(rate));
        port.supported = Some(RateSet::up_to(rate));
    });
    fabric
}

#[test]
fn every_width_and_speed_is_read_rightly() {
    for speed in Speed::all() {
        for lanes in [1, 2, 4, 8, 12] {
            let rate = Rate { lanes, speed };
            let found = sweep_of(&one_link_at(rate));
            assert_eq!(found.external_ports().count(), 2);
            for (_, port) in found.external_ports() {
                assert_eq!(port.rate, Some(rate));
                assert_eq!(port.enabled.unwrap().best(), Some(rate));
            }
        }
    }
}

#[test]
fn a_sweep_toward_two_lids_finds_the_route_between_them_and_little_else() {
    let subnet = demo::healthy().subnet;
    let lids = [9, 500].map(|id| subnet.fabric.node(id).lid(1));
    let mut trial = Trial::default();
    trial.settings.toward = Some(lids);
    let found = trial.sweep(&subnet).found;
    for lid in lids {
        let mut adapters = found.nodes.iter().filter(|node| !node.is_switch());
        assert!(adapters.any(|node| node.lid(1) == lid), "LID {lid}");
    }
    assert!(found.is_limited());
    assert!(found.mads < 150, "{} MADs", found.mads);
}
