//! An OK line stands only for what was judged, and never beside a problem under its rule.

use crate::support::{analyse, snapshot_of};
use rdmascope::checks::Status;
use rdmascope::data::counters::{CNP_IGNORED, ECN_MARKED, SEQUENCE_ERRORS};
use rdmascope::data::fabric::{Fabric, Node, Origin, PortRef, PortState, Unreached};
use rdmascope::data::{Guid, Text};
use rdmascope::sim::demo;
use rdmascope::snapshot::Snapshot;
use std::sync::Arc;

/// The healthy demo, with every counter read twice, a second apart, and no change.
fn quiet_for_a_second() -> Snapshot {
    let mut snapshot = snapshot_of(demo::healthy());
    let mut subnet = (*snapshot.counters[0]).clone();
    subnet.time += 1000;
    Arc::make_mut(&mut snapshot.counters.data).push(Arc::new(subnet));
    let mut local = (*snapshot.activity[0]).clone();
    local.time += 1000;
    Arc::make_mut(&mut snapshot.activity.data).push(Arc::new(local));
    snapshot
}

fn statuses(snapshot: &Snapshot, rule: &str) -> Vec<Status> {
    let analysis = analyse(snapshot.clone());
    let findings = analysis
        .verdict
        .all()
        .filter(|finding| finding.rule.id == rule);
    findings.map(|finding| finding.status).collect()
}

/// The number in the rule's OK line.
fn judged(snapshot: &Snapshot, rule: &str) -> Option<usize> {
    let analysis = analyse(snapshot.clone());
    let mut findings = analysis.verdict.all();
    let line = findings.find(|finding| finding.rule.id == rule && finding.status == Status::Ok)?;
    let (_, count) = line.message.rsplit_once('(').unwrap();
    Some(count.split(' ').next().unwrap().parse().unwrap())
}

/// Makes the first local port one that the sweep did not see.
fn hide_first_port_from_the_sweep(snapshot: &mut Snapshot) {
    let device = &mut Arc::make_mut(&mut snapshot.rdma.data)[0];
    device.node_guid = None;
    let origins = &mut Arc::make_mut(&mut snapshot.fabric.data).origins;
    origins.retain(|origin| origin.device.as_ref() != Some(&device.name));
}

#[test]
fn a_rule_that_fails_on_a_local_port_does_not_pass_on_the_subnet() {
    let mut snapshot = quiet_for_a_second();
    assert_eq!(statuses(&snapshot, "fabric.errors"), [Status::Ok]);
    assert_eq!(statuses(&snapshot, "fabric.init"), [Status::Ok]);

    hide_first_port_from_the_sweep(&mut snapshot);
    Arc::make_mut(&mut snapshot.rdma.data)[0].ports[0].state = Some(PortState::Init);
    for (sample, count) in Arc::make_mut(&mut snapshot.activity.data)
        .iter_mut()
        .zip([0, 90])
    {
        Arc::make_mut(sample).ports[0]
            .counters
            .insert("symbol_error".into(), count);
    }
    assert_eq!(statuses(&snapshot, "fabric.errors"), [Status::Fail]);
    assert_eq!(statuses(&snapshot, "fabric.init"), [Status::Fail]);
}

#[test]
fn a_port_that_is_saturated_or_was_read_once_is_not_counted_as_quiet() {
    let mut snapshot = quiet_for_a_second();
    let all = snapshot.counters[0].ports.len();
    assert_eq!(judged(&snapshot, "fabric.errors"), Some(all));

    let samples = Arc::make_mut(&mut snapshot.counters.data);
    for sample in samples.iter_mut() {
        let port = &mut Arc::make_mut(sample).ports[0];
        port.set_errors([65535, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        port.add_wide_errors([0; 12], 0);
    }
    Arc::make_mut(&mut samples[0]).ports.pop();
    assert_eq!(judged(&snapshot, "fabric.errors"), Some(all - 2));
}

#[test]
fn loss_without_ecn_is_judged_on_roce_ports_alone() {
    let mut snapshot = quiet_for_a_second();
    for sample in Arc::make_mut(&mut snapshot.activity.data) {
        for port in &mut Arc::make_mut(sample).ports {
            port.counters = [CNP_IGNORED, ECN_MARKED, SEQUENCE_ERRORS]
                .map(|name| (Text::from(name), 0))
                .into();
        }
    }
    for (index, device) in Arc::make_mut(&mut snapshot.rdma.data)
        .iter_mut()
        .enumerate()
    {
        device.ports[0].ethernet = index < 3;
    }
    assert_eq!(judged(&snapshot, "cc.cnp-ignored"), Some(10));
    assert_eq!(judged(&snapshot, "cc.loss-without-ecn"), Some(3));
}

#[test]
fn an_m_key_on_one_subnet_hides_nothing_on_another() {
    let mut protected = Fabric {
        key_protected: true,
        swept: true,
        ..Fabric::default()
    };
    let adapter = protected.add(Node {
        guid: Guid::new(7),
        ..Node::default()
    });
    let at = PortRef::new(adapter, 1);
    protected.port_mut(at).unreached = Some(Unreached::NoAnswer);
    protected.origins.push(Origin { device: None, at });

    let mut snapshot = snapshot_of(demo::with_faults());
    assert_eq!(statuses(&snapshot, "fabric.unreached"), [Status::Unknown]);
    Arc::make_mut(&mut snapshot.fabric.data).merge(protected);
    assert_eq!(statuses(&snapshot, "fabric.unreached"), [Status::Unknown]);
    assert_eq!(
        statuses(&snapshot, "fabric.key-protected"),
        [Status::Unknown]
    );
}
