//! Findings about the subnet: one for each cause, and none for what is uneven by design.

use crate::support::{NONE, analyse, findings, problems, snapshot_of, source_of};
use rdmascope::checks::Status;
use rdmascope::data::Guid;
use rdmascope::data::fabric::{Fabric, NodeKind, PortRef, PortState};
use rdmascope::data::rate::{Rate, RateSet, Speed};
use rdmascope::sim::demo::{self, Scene, adapter};
use rdmascope::sim::topology::*;
use rdmascope::snapshot::{Part, Snapshot};
use std::sync::Arc;

fn swept(edit: impl FnOnce(&mut Fabric)) -> Snapshot {
    let mut scene = demo::healthy();
    edit(&mut scene.subnet.fabric);
    snapshot_of(scene)
}

fn ids(snapshot: Snapshot) -> Vec<String> {
    problems(&analyse(snapshot))
        .iter()
        .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn a_healthy_scene_has_no_problem_and_the_demo_has_its_planted_ones() {
    assert_eq!(ids(swept(|_| ())), NONE);
    let planted = [
        "FAIL acs.redirect",
        "FAIL pcie.width",
        "FAIL fabric.degraded",
        "WARN cc.differs",
        "WARN fabric.uplinks",
        "WARN fabric.rail",
        "UNKNOWN fabric.unreached",
    ];
    assert_eq!(ids(snapshot_of(demo::with_faults())), planted);
}

#[test]
fn a_slow_link_fails_only_if_both_ends_allow_more() {
    let edr = Rate::new(4, Speed::Edr);
    let analysis = analyse(swept(|fabric| {
        edit_link(fabric, adapter(3, 0), |port| port.rate = edr)
    }));
    let finding = analysis.verdict.get(0);
    assert_eq!(
        (finding.rule.id, finding.status),
        ("fabric.degraded", Status::Fail)
    );
    assert_eq!(
        finding
            .subjects
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        ["0xb8cef60300002010/3", "0x0c42a10300000110/1"]
    );
    let configured_down = |count: u32| {
        swept(|fabric| {
            for host in (0..count).map(|index| PortRef::new(300 + index, 1)) {
                edit_link(fabric, host, |port| port.rate = edr);
                fabric.port_mut(host).enabled = edr.map(RateSet::up_to);
            }
        })
    };
    assert_eq!(ids(configured_down(1)), ["WARN fabric.below-peers"]);
    assert_eq!(ids(configured_down(120)), NONE);
}

#[test]
fn a_missing_subnet_manager_is_one_finding() {
    let unmanaged = swept(|fabric| {
        fabric.managers.clear();
        fabric
            .nodes
            .iter_mut()
            .flat_map(|node| &mut node.ports)
            .filter(|port| port.peer.is_some())
            .for_each(|port| port.state = Some(PortState::Init));
    });
    assert_eq!(ids(unmanaged), ["FAIL fabric.no-sm"]);
    assert_eq!(
        ids(swept(|fabric| fabric.managers.clear())),
        ["FAIL fabric.no-sm"]
    );
    assert_eq!(
        ids(swept(|fabric| add_master(fabric, adapter(2, 2)))),
        ["FAIL fabric.several-sms"]
    );
    assert_eq!(
        ids(swept(|fabric| edit_link(fabric, adapter(2, 2), |port| {
            port.state = Some(PortState::Init)
        }))),
        ["FAIL fabric.init"]
    );
}

#[test]
fn an_unseen_subnet_manager_behind_a_gap_is_unknown() {
    let Scene { server, mut subnet } = demo::healthy();
    subnet.fabric.managers.clear();
    add_master(&mut subnet.fabric, adapter(2, 2));
    subnet.silent.insert(adapter(2, 2).node);
    assert_eq!(
        ids(snapshot_of(Scene { server, subnet })),
        ["UNKNOWN fabric.no-sm", "UNKNOWN fabric.unreached"]
    );
}

#[test]
fn lids_collide_within_a_subnet_and_lmc_counts() {
    assert_eq!(
        ids(swept(|fabric| fabric.port_mut(PortRef::new(7, 1)).lid = 3)),
        ["FAIL fabric.duplicate-lid"]
    );
    assert_eq!(
        ids(swept(|fabric| fabric.port_mut(PortRef::new(7, 1)).lmc = 1)),
        ["FAIL fabric.duplicate-lid"]
    );
    let mut two_subnets = rail_tree(2, 2);
    let mut other = rail_tree(2, 2);
    for node in &mut other.nodes {
        node.guid = Guid::new(node.guid.bits() + (1 << 20));
        node.ports
            .iter_mut()
            .filter(|port| port.guid.bits() != 0)
            .for_each(|port| port.guid = Guid::new(port.guid.bits() + (1 << 20)));
    }
    two_subnets.merge(other);
    assert_eq!(crate::sweep::judged(two_subnets), NONE);
}

#[test]
fn a_sharp_node_is_neither_a_host_nor_a_cable() {
    let analysis = analyse(swept(|fabric| {
        let sharp = add_node(
            fabric,
            NodeKind::Ca,
            "Mellanox Technologies Aggregation Node",
            1,
        );
        unplug(fabric, adapter(1, 0));
        cable(fabric, PortRef::new(sharp, 1), PortRef::new(512, 1));
    }));
    assert_eq!(
        (
            analysis.graph().adapters.len(),
            analysis.graph().links.len()
        ),
        (511, 1023)
    );
}

#[test]
fn rising_errors_fail_and_old_or_saturated_ones_are_not_called_quiet() {
    let judge = |before: u64, after: Option<u64>| {
        let mut snapshot = swept(|_| ());
        let samples = Arc::make_mut(&mut snapshot.counters.data);
        let first = samples.remove(0);
        for (seconds, count) in (0..).zip([Some(before), after].into_iter().flatten()) {
            let mut sample = (*first).clone();
            sample.time += seconds * 1000;
            sample.ports[0].set_errors(std::array::from_fn(
                |index| if index == 0 { count } else { 0 },
            ));
            sample.ports[0].add_wide_errors([0; 12], 0);
            samples.push(Arc::new(sample));
        }
        findings(&analyse(snapshot), Status::Note)
            .join("; ")
            .replace(" 0x0c42a10300000010/1", "")
    };
    assert_eq!(judge(5, None), "NOTE fabric.errors");
    assert_eq!(judge(5, Some(5)), "NOTE fabric.errors");
    assert_eq!(judge(5, Some(90)), "FAIL fabric.errors");
    assert_eq!(judge(5, Some(0)), "");
    assert_eq!(judge(65535, Some(65535)), "UNKNOWN fabric.saturated");
}

#[test]
fn one_waiting_link_within_a_hop_limit_does_not_mean_that_no_manager_runs() {
    let mut scene = demo::healthy();
    edit_link(&mut scene.subnet.fabric, adapter(17, 0), |port| {
        port.state = Some(PortState::Init)
    });
    let near = source_of(scene).collect(&[Part::sweep(Some(1))]).unwrap();
    assert_eq!(ids(near), ["FAIL fabric.init"]);
}

#[test]
fn the_planes_of_one_nic_may_share_a_lid_and_two_ports_may_not() {
    let with_second_port = |guid_offset: u64| {
        let found = ids(swept(|fabric| {
            let (first, spare) = (adapter(3, 0), adapter(4, 0));
            let (second, socket) = (PortRef::new(first.node, 2), fabric.peer(spare).unwrap());
            let mut port = fabric.port(first).unwrap().clone();
            port.number = 2;
            port.guid = Guid::new(port.guid.bits() + guid_offset);
            fabric.node_mut(first.node).port_count = 2;
            *fabric.port_mut(second) = port;
            fabric.port_mut(spare).peer = None;
            fabric.connect(second, socket);
        }));
        found
            .into_iter()
            .filter(|id| id.starts_with("FAIL"))
            .collect::<Vec<_>>()
    };
    assert_eq!(with_second_port(0), NONE);
    assert_eq!(with_second_port(1), ["FAIL fabric.duplicate-lid"]);
}

#[test]
fn errors_that_connectx_7_keeps_out_of_its_wide_counters_are_seen() {
    let mut scene = demo::healthy();
    let (noisy, flapping) = (demo::adapter(3, 0), demo::adapter(4, 0));
    let on_switch = scene.subnet.fabric.peer(demo::adapter(5, 0)).unwrap();
    scene
        .subnet
        .symbol_errors
        .extend([(noisy, (70_000, 0)), (on_switch, (70_000, 0))]);
    scene.subnet.link_downs.insert(flapping, 3);
    let analysis = analyse(snapshot_of(scene));
    let messages: Vec<_> = analysis
        .verdict
        .all()
        .filter(|finding| finding.status < Status::Ok)
        .collect();
    let about = |id: &str| {
        messages
            .iter()
            .find(|finding| finding.rule.id == id)
            .unwrap()
    };
    assert_eq!(
        about("fabric.saturated").message,
        "gpu-003 mlx5_0 to leaf-01 port 3: saturated counters: symbol_error"
    );
    assert_eq!(
        about("fabric.errors").evidence,
        [
            "leaf-01 port 5 to gpu-005 mlx5_0: symbol_error 70000",
            "gpu-004 mlx5_0 to leaf-01 port 4: link_downed 3"
        ]
    );
}

#[test]
fn a_master_that_has_died_or_hung_fails_wherever_the_sweep_sees_its_port() {
    let own_port = adapter(17, 0);
    let own_leaf = PortRef::new(
        demo::healthy().subnet.fabric.peer(own_port).unwrap().node,
        0,
    );
    let at_one_hop = |seat: PortRef, edit: fn(&mut Fabric)| {
        let mut scene = demo::healthy();
        scene.subnet.fabric.managers.clear();
        add_master(&mut scene.subnet.fabric, seat);
        edit(&mut scene.subnet.fabric);
        ids(source_of(scene).collect(&[Part::sweep(Some(1))]).unwrap())
    };
    for seat in [own_port, own_leaf] {
        assert_eq!(at_one_hop(seat, |_| ()), NONE);
        assert_eq!(
            at_one_hop(seat, |fabric| fabric.managers.clear()),
            ["FAIL fabric.no-sm"]
        );
        assert_eq!(
            at_one_hop(seat, |fabric| fabric.managers[0].state = None),
            ["FAIL fabric.no-sm"]
        );
    }
    let standby_took_over = |fabric: &mut Fabric| {
        fabric.managers[0].state = None;
        add_master(fabric, adapter(2, 2));
    };
    assert_eq!(at_one_hop(own_port, standby_took_over), NONE);
}

#[test]
fn a_switch_or_a_host_that_has_rebooted_is_one_finding() {
    let waiting = |nodes: std::ops::Range<u32>| {
        let analysis = analyse(swept(|fabric| {
            let ports = fabric
                .external_ports()
                .filter(|(at, port)| nodes.contains(&at.node) && port.is_up());
            for at in Vec::from_iter(ports.map(|(at, _)| at)) {
                edit_link(fabric, at, |port| port.state = Some(PortState::Init));
            }
        }));
        let stuck = analysis
            .verdict
            .all()
            .filter(|each| each.rule.id == "fabric.init");
        Vec::from_iter(stuck.map(|finding| finding.message.clone()))
    };
    assert_eq!(
        waiting(530..531),
        ["spine-03: up, but stuck in Init on 64 links, as after a reboot"]
    );
    assert_eq!(
        waiting(8..16),
        ["gpu-002: up, but stuck in Init on 8 links, as after a reboot"]
    );
}
