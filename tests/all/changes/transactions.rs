//! Transactions, the journal and undo, against firmware that masks, couples and refuses.

use super::{FIRST, with_second_port};
use crate::support::{fixture, seeded};
use fastrand::Rng;
use nix::errno::Errno::{EIO, ENOSPC, EROFS};
use proptest::prelude::{prop_assert_eq, proptest};
use rdmascope::change::congestion::{self, PlanError, WantedValues};
use rdmascope::change::journal::{self, Journal, JournalError};
use rdmascope::change::transaction::{Dispute, Transaction, TransactionError, Undo};
use rdmascope::change::{ChangeKind, Machine, Plan, Refusal, WriteError};
use rdmascope::model::parameters;
use rdmascope::model::tunables::Tunables;
use rdmascope::sim::{SimulatedNode, demo};
use rdmascope::snapshot::{self, Snapshot};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

/// A parameter's name, and its new value.
type Assignment = (&'static str, u32);

fn node() -> SimulatedNode {
    SimulatedNode::new(demo::healthy().server.files)
}

fn tunables(node: &SimulatedNode) -> Tunables {
    let files = std::sync::Arc::new(node.files().clone());
    let collector = snapshot::Collector::new(files, || 0);
    let mut snapshot = Snapshot::default();
    for part in [snapshot::Part::ALL_RDMA, snapshot::Part::Congestion] {
        snapshot.update(collector.read(part, None).unwrap());
    }
    Tunables::new(&snapshot)
}

fn all_values(node: &SimulatedNode) -> Vec<u32> {
    let mut values = Vec::new();
    for device in tunables(node).devices {
        values.extend(device.values.keys().map(|name| device.value(name).unwrap()));
    }
    assert!(!values.is_empty());
    values
}

fn value_on_first(node: &SimulatedNode, name: &str) -> u32 {
    tunables(node).devices[0].value(name).unwrap()
}

fn journal_length(node: &SimulatedNode) -> usize {
    Journal::load(node).unwrap().entries.len()
}

fn plan(
    node: &SimulatedNode,
    devices: &[usize],
    assignments: &[Assignment],
) -> Result<Plan, Refusal> {
    let tunables = tunables(node);
    let values: BTreeMap<String, u32> = assignments
        .iter()
        .map(|(name, value)| (name.to_string(), *value))
        .collect();
    let mut wanted = WantedValues::new();
    for index in devices {
        wanted.insert(tunables.devices[*index].parent.clone(), values.clone());
    }
    Ok(congestion::plan(&tunables, &wanted)?.plan)
}

fn set(node: &SimulatedNode, devices: &[usize], assignments: &[Assignment]) -> Result<(), Refusal> {
    let plan = plan(node, devices, assignments)?;
    if plan.is_empty() {
        return Ok(());
    }
    Transaction::begin(node)?.apply(&plan)
}

fn undo(node: &SimulatedNode, dispute: Dispute) -> Result<(), Refusal> {
    let undo = Undo::newest(node, ChangeKind::Congestion)?;
    Transaction::begin(node)?.undo(&undo, dispute)
}

#[track_caller]
fn transaction_error(outcome: Result<(), Refusal>) -> TransactionError {
    match outcome {
        Err(Refusal::Transaction(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn conflicts_of_undo(node: &SimulatedNode) -> Vec<String> {
    match transaction_error(undo(node, Dispute::Refuse)) {
        TransactionError::Disputed { conflicts } => conflicts,
        other => panic!("{other:?}"),
    }
}

fn fail_writes_to(node: &SimulatedNode, part_of_path: &'static str, error: nix::Error) {
    node.before_each_write(move |path| {
        if path.contains(part_of_path) {
            return Err(error.into());
        }
        Ok(())
    });
}

fn allow_writes(node: &SimulatedNode) {
    node.before_each_write(|_| Ok(()));
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    OneWriteFails,
    /// The firmware stays broken, so the rollback fails too.
    WritesKeepFailing,
    Kill,
}

/// Half of the time, a fault strikes at one of the next ten writes.
fn inject_random_fault(node: &SimulatedNode, rng: &mut Rng) -> Fault {
    let faulty_write = rng.u32(1..=10);
    let fault = match rng.u8(..6) {
        0 => Fault::OneWriteFails,
        1 => Fault::WritesKeepFailing,
        2 => Fault::Kill,
        _ => Fault::None,
    };
    let mut writes = 0;
    node.before_each_write(move |_| {
        writes += 1;
        match fault {
            Fault::OneWriteFails if writes == faulty_write => Err(EIO.into()),
            Fault::WritesKeepFailing if writes >= faulty_write => Err(EIO.into()),
            Fault::Kill if writes == faulty_write => resume_unwind(Box::new("killed")),
            _ => Ok(()),
        }
    });
    fault
}

/// The coupled pairs get half the draws.
fn random_assignment(rng: &mut Rng) -> Assignment {
    let mut choices: Vec<_> = parameters::ALL.iter().collect();
    if rng.bool() {
        choices.retain(|parameter| parameters::coupling(parameter.name).is_some());
    }
    let parameter = rng.choice(choices).unwrap();
    (parameter.name, rng.u32(..=parameter.widest().min(9)))
}

/// Sets or undoes something, and checks that a change that was refused left nothing behind.
fn make_random_change(node: &SimulatedNode, rng: &mut Rng) {
    let fault = inject_random_fault(node, rng);
    if rng.u8(..4) == 0 {
        let _ = catch_unwind(AssertUnwindSafe(|| undo(node, Dispute::Refuse)));
        return;
    }
    let assignments: [Assignment; 3] = std::array::from_fn(|_| random_assignment(rng));
    let devices: [usize; 3] = std::array::from_fn(|_| rng.usize(..4));
    let before = all_values(node);
    match catch_unwind(AssertUnwindSafe(|| set(node, &devices, &assignments))) {
        Ok(Err(_)) if fault != Fault::WritesKeepFailing => assert_eq!(all_values(node), before),
        Ok(_) => {}
        Err(_) => assert!(fault == Fault::Kill, "it panicked by itself"),
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn undoing_everything_restores_every_value(seed: u64) {
        let node = node();
        let original = all_values(&node);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..12 {
            make_random_change(&node, &mut rng);
        }
        allow_writes(&node);
        while journal_length(&node) > 0 {
            undo(&node, Dispute::Refuse).unwrap();
        }
        prop_assert_eq!(all_values(&node), original);
    }
}

#[test]
fn a_refusal_on_the_fifth_nic_leaves_all_as_they_were() {
    let node = node();
    let original = all_values(&node);
    fail_writes_to(&node, "0000:9b:00.0", EIO);
    let outcome = set(
        &node,
        &[0, 1, 2, 3, 4, 5, 6, 7],
        &[("rp_gd", 10), ("np_cnp_prio_mode", 1)],
    );
    match transaction_error(outcome) {
        TransactionError::RolledBack {
            cause: WriteError::Failed { device, .. },
        } => assert_eq!(device.as_str(), "mlx5_4"),
        other => panic!("{other:?}"),
    }
    assert_eq!(all_values(&node), original);
    assert_eq!(journal_length(&node), 0);
}

#[test]
fn what_the_driver_would_get_wrong_is_refused_before_any_write() {
    let node = node();
    node.before_each_write(|path| panic!("wrote {path}"));
    assert!(matches!(
        set(&node, &[0], &[("np_cnp_dscp", 64)]),
        Err(Refusal::Plan(PlanError::TooWide { bits: 6, .. }))
    ));
    assert!(matches!(
        set(&node, &[0], &[("np_cnp_prio", 3), ("np_cnp_prio_mode", 1)]),
        Err(Refusal::Plan(PlanError::UnreachablePair { .. }))
    ));
    // Writing the mode's present value would zero the priority.
    set(&node, &[0], &[("np_cnp_prio_mode", 0)]).unwrap();
}

#[test]
fn nothing_is_written_if_the_journal_cannot_be() {
    let node = node();
    fail_writes_to(&node, journal::PATH, ENOSPC);
    assert!(matches!(
        transaction_error(set(&node, &[0], &[("rp_gd", 10)])),
        TransactionError::NotJournaled {
            cause: JournalError::Unwritable { .. }
        }
    ));
    assert_eq!(value_on_first(&node, "rp_gd"), 11);
}

#[test]
fn undo_steps_back_while_the_journal_cannot_be_written() {
    let node = node();
    for value in [10, 9, 8] {
        set(&node, &[0], &[("rp_gd", value)]).unwrap();
    }
    fail_writes_to(&node, "/var/", EROFS);
    for value_before in [9, 10] {
        undo(&node, Dispute::Refuse).unwrap();
        assert_eq!(value_on_first(&node, "rp_gd"), value_before);
    }
    allow_writes(&node);
    set(&node, &[0], &[("rp_gd", 7)]).unwrap();
    node.files().remove("/run");
    assert_eq!(journal_length(&node), 2);
}

#[test]
fn a_plan_is_void_once_a_value_has_changed_under_it() {
    let node = node();
    let plan = plan(&node, &[0], &[("rp_gd", 10)]).unwrap();
    node.write_value(&format!("{FIRST}/rp_gd"), "9").unwrap();
    match transaction_error(Transaction::begin(&node).unwrap().apply(&plan)) {
        TransactionError::ChangedMeanwhile { found, .. } => assert_eq!(found, "rp_gd=9"),
        other => panic!("{other:?}"),
    }
    assert_eq!(value_on_first(&node, "rp_gd"), 9);
}

#[test]
fn an_undo_is_void_once_another_change_is_made() {
    let node = node();
    set(&node, &[0], &[("rp_gd", 10)]).unwrap();
    let stale = Undo::newest(&node, ChangeKind::Congestion).unwrap();
    set(&node, &[1], &[("rp_gd", 9)]).unwrap();
    let outcome = Transaction::begin(&node)
        .unwrap()
        .undo(&stale, Dispute::Refuse);
    assert!(matches!(
        transaction_error(outcome),
        TransactionError::NoLongerNewest
    ));
    assert_eq!(value_on_first(&node, "rp_gd"), 10);
}

#[test]
fn undo_does_not_overwrite_what_someone_else_has_set() {
    for (dispute, expected) in [(Dispute::Keep, 7), (Dispute::Overwrite, 5)] {
        let node = node();
        set(&node, &[0], &[("rp_ai_rate", 6), ("rp_gd", 10)]).unwrap();
        node.write_value(&format!("{FIRST}/rp_ai_rate"), "7")
            .unwrap();
        assert_eq!(
            conflicts_of_undo(&node),
            ["mlx5_0 now has rp_ai_rate=7, set by someone else: the change left rp_ai_rate=6"]
        );
        assert_eq!(value_on_first(&node, "rp_gd"), 10);

        undo(&node, dispute).unwrap();
        assert_eq!(value_on_first(&node, "rp_ai_rate"), expected);
        assert_eq!(value_on_first(&node, "rp_gd"), 11);
    }
}

#[test]
fn undo_does_not_overwrite_what_a_reboot_has_set() {
    let node = node();
    set(&node, &[0], &[("rp_gd", 10)]).unwrap();
    node.files()
        .put("/proc/sys/kernel/random/boot_id", "second-boot");
    assert_eq!(
        conflicts_of_undo(&node),
        ["mlx5_0 now has rp_gd=10, set by a reboot"]
    );
}

#[test]
fn a_write_that_lands_on_the_other_port_is_put_back() {
    let node = Arc::new(SimulatedNode::new(with_second_port("11")));
    let driver = Arc::downgrade(&node);
    node.before_each_write(move |path| {
        if !path.contains("19:00.1") {
            return Ok(());
        }
        let node = driver.upgrade().unwrap();
        node.files().put(&format!("{FIRST}/rp_gd"), "10\n");
        Err(EIO.into())
    });
    assert_eq!(tunables(&node).devices[1].label.as_str(), "mlx5_0/2");
    assert!(matches!(
        transaction_error(set(&node, &[1], &[("rp_gd", 10)])),
        TransactionError::RolledBack { .. }
    ));
    assert_eq!(value_on_first(&node, "rp_gd"), 11);
}

#[test]
fn old_kernels_signed_values_are_read_rightly() {
    let node = node();
    for (text, expected) in [
        (&b"-1\n"[..], Some(u32::MAX)),
        (b"1000000000\0", Some(1_000_000_000)),
        (b"-294967296\0", Some(4_000_000_000)),
        (b"-214748364\0x", None),
    ] {
        node.files().put(&format!("{FIRST}/rp_max_rate"), text);
        assert_eq!(tunables(&node).devices[0].value("rp_max_rate"), expected);
    }
}

#[test]
fn a_journal_of_version_1_can_be_undone() {
    let node = node();
    let original = all_values(&node);
    set(
        &node,
        &[0],
        &[("rp_time_reset", 600), ("np_cnp_prio_mode", 1)],
    )
    .unwrap();
    node.files().put(journal::PATH, fixture("journal-v1.json"));
    undo(&node, Dispute::Refuse).unwrap();
    assert_eq!(all_values(&node), original);
}
