//! Finds the changes that a kill left unfinished.

use super::journal::{Entry, Journal};
use super::transaction::LOCK;
use super::{ChangeKind, Machine};
use crate::data::host::InterruptedChange;
use crate::snapshot::host::boot_id;

/// The interrupted changes, for a reader without the lock. It must not take a change that is under
/// way for one of them.
pub(crate) fn while_idle(machine: &dyn Machine) -> Vec<InterruptedChange> {
    if find(machine).is_empty() || machine.is_locked(LOCK) {
        return Vec::new();
    }
    // It may have finished between the two looks.
    find(machine)
}

/// For the holder of the lock. A reboot resets every value, so only this boot's changes count.
pub(super) fn find(machine: &dyn Machine) -> Vec<InterruptedChange> {
    let Ok(journal) = Journal::load(machine) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (index, entry) in journal.entries.iter().enumerate() {
        if entry.finished || entry.boot_id != boot_id(machine) {
            continue;
        }
        let later_changes = journal.entries[index + 1..]
            .iter()
            .filter(|later| later.kind == entry.kind)
            .count();
        let change = inspect(machine, entry, later_changes);
        // Making the change again, or setting the old values, mends it too.
        if change.is_half_done() || later_changes == 0 {
            found.push(change);
        }
    }
    found
}

/// Sorts the entry's values by what the machine holds now.
fn inspect(machine: &dyn Machine, entry: &Entry, later_changes: usize) -> InterruptedChange {
    let mut change = InterruptedChange {
        time: entry.time,
        is_acs: entry.kind == ChangeKind::Acs,
        later_changes,
        ..Default::default()
    };
    for step in &entry.steps {
        if step.is_bystander() {
            continue;
        }
        let list = match step.read(machine) {
            Ok(values) if values == step.before() => &mut change.unwritten,
            Ok(_) => &mut change.written,
            Err(_) => &mut change.unread,
        };
        let planned = step.describe(&step.after());
        list.push(format!("{planned} on {}", step.device).into());
    }
    change
}
