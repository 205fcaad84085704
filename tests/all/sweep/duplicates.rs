//! Two nodes with one GUID.

use super::{Trial, judged, sweep_of};
use crate::support::seeded;
use proptest::prelude::*;
use rdmascope::data::fabric::{Fabric, NodeId, NodeKind, PortRef};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::{add_node, cable, rail_tree, unplug};
use rdmascope::sim::wire::Faults;
use std::collections::BTreeSet;
use std::time::Duration;

/// By their nodes' descriptions, since GUIDs will not do.
fn cables_by_name(fabric: &Fabric) -> BTreeSet<String> {
    let name = |at: PortRef| format!("{:?}/{}", fabric.node(at.node).description, at.number);
    let links = fabric
        .external_ports()
        .filter_map(|(at, _)| fabric.link(at));
    links
        .map(|link| format!("{} to {}", name(link.near), name(link.far)))
        .collect()
}

/// Another of the adapters, the leaves or the spines of `rail_tree(2, 4)`, as `id` is.
fn another_of_its_tier(id: NodeId, step: u32) -> NodeId {
    let tiers = [0..16, 16..24, 24..28];
    let tier = tiers.into_iter().find(|tier| tier.contains(&id)).unwrap();
    let count = tier.end - tier.start;
    let distance = step % (count - 1) + 1;
    tier.start + (id - tier.start + distance) % count
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn two_nodes_with_one_guid_are_never_merged(first in 0..28u32, step in 1..8u32, seed: u64) {
        let mut fabric = rail_tree(2, 4);
        let guid = fabric.node(first).guid;
        fabric.node_mut(another_of_its_tier(first, step)).guid = guid;
        let faults = Faults { seed, jitter: Duration::from_millis(1), ..Faults::default() };
        let found = Trial::with(faults).sweep(&Subnet::new(fabric.clone())).found;
        prop_assert_eq!(cables_by_name(&found), cables_by_name(&fabric));
        prop_assert_eq!(judged(found), [format!("FAIL fabric.duplicate-guid {guid}")]);
    }
}

#[test]
fn a_duplicate_whose_uplink_has_the_number_of_a_host_port_is_found() {
    for uplink in 5..25 {
        let mut fabric = rail_tree(32, 2);
        let leaf = fabric.peer(PortRef::new(3, 1)).unwrap().node;
        let on_last_spine = PortRef::new(fabric.nodes.len() as NodeId - 1, 1);
        let duplicate = add_node(&mut fabric, NodeKind::Switch, "duplicate", 64);
        fabric.node_mut(duplicate).guid = fabric.node(leaf).guid;
        unplug(&mut fabric, on_last_spine);
        cable(&mut fabric, PortRef::new(duplicate, uplink), on_last_spine);
        assert_eq!(sweep_of(&fabric).nodes.len(), fabric.nodes.len());
    }
}
