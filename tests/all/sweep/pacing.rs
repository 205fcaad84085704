//! The window and the timeouts, under congestion and with slow or silent nodes.

use super::{Trial, cables, is_read_whole};
use crate::support::seeded;
use proptest::prelude::*;
use rdmascope::data::fabric::{PortRef, Unreached};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::rail_tree;
use rdmascope::sim::wire::Faults;
use std::collections::BTreeMap;
use std::time::Duration;

#[test]
fn the_window_grows_to_32_and_backs_off_under_congestion() {
    let subnet = Subnet::new(rail_tree(64, 8));
    let free = Trial::default().sweep(&subnet);
    assert_eq!(cables(&free.found), cables(&subnet.fabric));
    assert_eq!(free.tally.peak, 32);

    let faults = Faults {
        capacity: Some(4),
        ..Faults::default()
    };
    let congested = Trial::with(faults).sweep(&subnet);
    assert_eq!(cables(&congested.found), cables(&subnet.fabric));
    let lost = congested.tally.over_capacity;
    assert!((1..=40).contains(&lost), "{lost} requests were lost");
}

#[test]
fn silent_hosts_are_named_and_do_not_slow_the_rest() {
    let mut subnet = Subnet::new(rail_tree(64, 8));
    let mut expected = BTreeMap::new();
    for host in 80..88 {
        subnet.silent.insert(host);
        let leaf_port = subnet.fabric.peer(PortRef::new(host, 1)).unwrap();
        expected.insert(subnet.fabric.key(leaf_port), Unreached::NoAnswer);
    }
    let swept = Trial::default().sweep(&subnet);
    let unreached = swept.found.unreached();
    let named: BTreeMap<_, _> = unreached
        .map(|(at, cause)| (swept.found.key(at), cause))
        .collect();
    assert_eq!(named, expected);
    assert!(!swept.found.key_protected);
    assert!(swept.took < Duration::from_millis(1100), "{:?}", swept.took);
}

#[test]
fn one_slow_host_does_not_shrink_the_window() {
    let subnet = Subnet::new(rail_tree(64, 8));
    let mut faults = Faults {
        jitter: Duration::from_millis(20),
        ..Faults::default()
    };
    let without = Trial::with(faults.clone()).sweep(&subnet).took;
    faults.slow.insert(8, Duration::from_millis(700));
    let with = Trial::with(faults).sweep(&subnet).took;
    assert!(
        with < without + Duration::from_secs(4),
        "{with:?} against {without:?}"
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_node_that_takes_up_to_a_second_is_read_whole(
        milliseconds in 150..990u64,
        on_a_boundary: bool,
        node in 1..42u32,
    ) {
        // Near a multiple of the timeout, the reply can come between two attempts.
        let delay = if on_a_boundary { milliseconds / 200 * 200 } else { milliseconds };
        let mut faults = Faults::default();
        faults.slow.insert(node, Duration::from_millis(delay));
        let subnet = Subnet::new(rail_tree(4, 2));
        let found = Trial::with(faults).sweep(&subnet).found;
        prop_assert_eq!(cables(&found), cables(&subnet.fabric));
        prop_assert!(is_read_whole(&found));
    }
}
