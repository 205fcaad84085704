//! Faults that look like others, on the demo's subnet.

use crate::support::{analyse, problems, snapshot_of};
use rdmascope::data::fabric::{Fabric, PortRef};
use rdmascope::sim::demo::{self, adapter};
use rdmascope::sim::topology::{cable, unplug};

/// The message of the one problem.
fn only_problem(edit: impl FnOnce(&mut Fabric)) -> String {
    let mut scene = demo::healthy();
    edit(&mut scene.subnet.fabric);
    let analysis = analyse(snapshot_of(scene));
    assert_eq!(problems(&analysis).len(), 1, "{:?}", problems(&analysis));
    analysis.verdict.get(0).message.clone()
}

#[test]
fn an_adapter_under_a_stale_name_is_not_lost() {
    for name in [
        "localhost mlx5_1",
        "GPU-003 mlx5_1",
        "gpu-003.example.org mlx5_1",
    ] {
        let message = only_problem(|fabric| {
            fabric.node_mut(adapter(3, 1).node).description = Some(name.into());
            unplug(fabric, adapter(9, 1));
        });
        assert!(message.starts_with("gpu-009 lacks mlx5_1"), "{message}");
    }
}

#[test]
fn a_hosts_cable_swapped_with_an_uplink_is_one_swap() {
    let message = only_problem(|fabric| {
        let host = fabric.link(adapter(34, 1)).unwrap();
        let leaf = fabric.peer(adapter(34, 0)).unwrap().node;
        let uplink = fabric.link(PortRef::new(leaf, 40)).unwrap();
        cable(fabric, host.near, uplink.near);
        cable(fabric, host.far, uplink.far);
    });
    assert!(message.starts_with("Two cables are swapped"), "{message}");
}
