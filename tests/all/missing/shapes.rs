//! Particular shapes, each beside the look-alike that must pass.

use super::subnets::analysis_of;
use crate::support::{NONE, messages_of};
use rdmascope::data::fabric::{Fabric, NodeId, NodeKind, PortRef};
use rdmascope::data::rate::{Rate, RateSet, Speed};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::{add_master, add_node, cable, edit_link, rail_tree, unplug};

fn messages(fabric: Fabric) -> Vec<String> {
    messages_of(&analysis_of(&Subnet::new(fabric)))
}

fn named(fabric: &Fabric, name: &str) -> NodeId {
    let mut nodes = fabric.each_node();
    let found = nodes.find(|(_, node)| node.description.as_deref() == Some(name));
    found.unwrap().0
}

fn without(mut fabric: Fabric, names: &[&str]) -> Fabric {
    for name in names {
        let id = named(&fabric, name);
        for number in 1..=fabric.node(id).port_count {
            unplug(&mut fabric, PortRef::new(id, number));
        }
    }
    fabric
}

#[test]
fn a_dead_leaf_names_its_rail_and_its_hosts() {
    let message = "WARN The leaf leaf-11, behind spine-[01-08] ports 41-44, is gone, \
        with mlx5_2 of gpu-[033-064]";
    assert_eq!(messages(without(rail_tree(64, 8), &["leaf-11"])), [message]);
}

#[test]
fn the_only_rack_shows_a_lost_leaf_at_either_end() {
    for (leaf, device) in [("leaf-02", "mlx5_1"), ("leaf-08", "mlx5_7")] {
        let found = messages(without(rail_tree(8, 8), &[leaf]));
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(found[0].contains(leaf), "{found:?}");
        assert!(
            found[0].ends_with(&format!("{device} of gpu-[001-008]")),
            "{found:?}"
        );
    }
}

#[test]
fn the_first_or_last_spine_is_missed_by_full_leaves_and_half_the_spines_are_not() {
    let gone = |spine: &str| messages(without(rail_tree(64, 8), &[spine]));
    assert_eq!(
        gone("spine-08"),
        ["WARN The spine spine-08, behind leaf-[01-16] ports 61-64, is gone"]
    );
    let mut fabric = rail_tree(64, 8);
    fabric.managers.clear();
    add_master(&mut fabric, PortRef::new(0, 1));
    assert_eq!(
        messages(without(fabric, &["spine-01"])),
        ["WARN The spine spine-01, behind leaf-[01-16] ports 33-36, is gone"]
    );
    let half = ["spine-05", "spine-06", "spine-07", "spine-08"];
    assert_eq!(messages(without(rail_tree(64, 8), &half)), NONE);
}

#[test]
fn an_adapter_under_its_factory_name_is_not_lost() {
    let lost = messages(without(rail_tree(8, 8), &["gpu-005 mlx5_2"]));
    assert_eq!(
        lost,
        ["WARN gpu-005 lacks mlx5_2, whose place is leaf-03 port 5"]
    );
    let mut fabric = rail_tree(8, 8);
    let adapter = named(&fabric, "gpu-005 mlx5_2");
    fabric.node_mut(adapter).description = Some("MT4129 ConnectX7 Mellanox Technologies".into());
    assert_eq!(
        messages(fabric),
        ["NOTE No host name in the description of 1 adapter"]
    );
}

fn renamed(mut fabric: Fabric, host: &str, numbers: [u8; 8]) -> Fabric {
    let first = named(&fabric, &format!("{host} mlx5_0"));
    for (id, number) in (first..).zip(numbers) {
        fabric.node_mut(id).description = Some(format!("{host} mlx5_{number}").into());
    }
    fabric
}

#[test]
fn a_host_that_numbers_its_adapters_differently_is_one_note() {
    let fabric = renamed(rail_tree(8, 8), "gpu-005", [0, 1, 3, 4, 5, 6, 7, 8]);
    let note =
        "NOTE gpu-005 is cabled as its neighbours are, and only numbers its adapters differently";
    assert_eq!(messages(fabric), [note]);
}

#[test]
fn a_host_that_renumbered_after_losing_a_card_lacks_that_one() {
    let fabric = renamed(rail_tree(8, 8), "gpu-005", [0, 1, 9, 2, 3, 4, 5, 6]);
    assert_eq!(
        messages(without(fabric, &["gpu-005 mlx5_9"])),
        ["WARN gpu-005 lacks mlx5_2, whose place is leaf-03 port 5"]
    );
}

#[test]
fn a_ring_of_switches_is_a_design() {
    let mut fabric = Fabric::default();
    let adapters: Vec<_> = (0..5)
        .map(|n| add_node(&mut fabric, NodeKind::Ca, &format!("n{n}"), 1))
        .collect();
    let switches: Vec<_> = (0..5)
        .map(|n| add_node(&mut fabric, NodeKind::Switch, &format!("s{n}"), 8))
        .collect();
    for index in 0..5 {
        let own = |number| PortRef::new(switches[index], number);
        cable(&mut fabric, PortRef::new(adapters[index], 1), own(1));
        cable(
            &mut fabric,
            own(7),
            PortRef::new(switches[(index + 1) % 5], 8),
        );
    }
    add_master(&mut fabric, PortRef::new(0, 1));
    assert_eq!(messages(fabric), NONE);
}

/// Three adapters on one Quantum-3 switch, whose four chips are joined in a ring.
fn four_planes() -> Fabric {
    let mut fabric = Fabric::default();
    for host in 1..=3 {
        add_node(&mut fabric, NodeKind::Ca, &format!("gpu{host} mlx5_0"), 4);
    }
    for plane in 1..=4 {
        let name = format!("MF0;leaf:Q3400_RA/U{plane}");
        let chip = add_node(&mut fabric, NodeKind::Switch, &name, 146);
        fabric.node_mut(chip).device_id = 0xd2f4;
        for adapter in 0..3 {
            let at = PortRef::new(adapter, plane);
            cable(&mut fabric, at, PortRef::new(chip, adapter as u8 + 1));
            edit_link(&mut fabric, at, |port| {
                port.rate = Rate::new(1, Speed::Xdr);
                port.enabled = port.rate.map(RateSet::up_to);
            });
        }
    }
    for chip in 3..7 {
        cable(
            &mut fabric,
            PortRef::new(chip, 145),
            PortRef::new(3 + (chip + 2) % 4, 146),
        );
    }
    add_master(&mut fabric, PortRef::new(0, 1));
    fabric
}

#[test]
fn four_planes_are_one_cable_and_one_that_is_down_fails() {
    assert_eq!(messages(four_planes()), NONE);
    let analysis = analysis_of(&Subnet::new(four_planes()));
    let passed = analysis
        .verdict
        .all()
        .find(|each| each.rule.id == "fabric.degraded");
    assert!(passed.unwrap().message.ends_with("(3 links)"));
    let mut fabric = four_planes();
    unplug(&mut fabric, PortRef::new(1, 3));
    assert_eq!(
        messages(fabric),
        ["FAIL leaf port 2 to gpu2 mlx5_0 port 1: down on 1 of its 4 planes"]
    );
}
