//! Carries out a plan wholly or not at all, and steps back through the journal.

mod error;
mod undo;

pub use error::TransactionError;
pub use undo::{Dispute, Undo};

use super::journal::{Entry, Journal};
use super::{Lock, Machine, Plan, Refusal, Step, WriteError, interrupted};
use crate::data::host::InterruptedChange;
use crate::data::now;
use crate::snapshot::host::boot_id;

/// Not in /run/lock, where any user could make the file first and hold it.
pub(super) const LOCK: &str = "/run/rdmascope/change.lock";

/// The right to change the machine. Only one process has it at a time.
pub struct Transaction<'a> {
    machine: &'a dyn Machine,
    /// Asked before each write.
    is_stopped: &'a dyn Fn() -> bool,
    _lock: Lock,
}

impl<'a> Transaction<'a> {
    /// Waits for any other process that is making a change.
    pub fn begin(machine: &'a dyn Machine) -> Result<Self, Refusal> {
        Ok(Self {
            machine,
            is_stopped: &|| false,
            _lock: Lock::take(machine, LOCK)?,
        })
    }

    /// Once `is_stopped` says so, a change that is under way is rolled back.
    pub(crate) fn stopped_by(self, is_stopped: &'a dyn Fn() -> bool) -> Self {
        Self { is_stopped, ..self }
    }

    /// The changes that a kill has left unfinished since the boot.
    pub(crate) fn interrupted_changes(&self) -> Vec<InterruptedChange> {
        interrupted::find(self.machine)
    }

    /// Puts the old values in the journal, and then writes the new ones.
    pub fn apply(&self, plan: &Plan) -> Result<(), Refusal> {
        let mut journal = Journal::load(self.machine)?;
        self.check_unchanged(&plan.steps)?;
        let index = journal.entries.len();
        journal.entries.push(Entry {
            kind: plan.kind,
            time: now(),
            boot_id: boot_id(self.machine),
            finished: false,
            steps: plan.steps.clone(),
        });
        journal
            .save(self.machine)
            .map_err(|cause| TransactionError::NotJournaled { cause })?;

        let outcome = self.write_or_roll_back(&plan.steps);
        match &outcome {
            Ok(()) => journal.entries[index].finished = true,
            Err(error) if error.is_rolled_back() => journal.entries.truncate(index),
            // Undo needs the entry, to put back what the rollback could not.
            Err(_) => {}
        }
        // If this fails the entry stays unfinished, which undo handles as it does after a kill.
        let _ = journal.save_or_spare(self.machine);
        Ok(outcome?)
    }

    /// Writes the old values, and then takes the change off the journal.
    pub fn undo(&self, undo: &Undo, dispute: Dispute) -> Result<(), Refusal> {
        let mut journal = Journal::load(self.machine)?;
        let index = journal
            .index_of_newest(undo.entry.kind)
            .filter(|index| journal.entries[*index] == undo.entry)
            .ok_or(TransactionError::NoLongerNewest)?;
        let steps = undo.steps(dispute)?;
        self.check_unchanged(&steps)?;

        // Marked first: a kill part of the way leaves a mix of old and new values, and a second
        // undo must expect that.
        journal.entries[index].finished = false;
        // The old values are in the journal already, so the undo need not depend on this.
        let _ = journal.save_or_spare(self.machine);
        if let Err(error) = self.write_or_roll_back(&steps) {
            journal.entries[index].finished = undo.entry.finished && error.is_rolled_back();
            let _ = journal.save_or_spare(self.machine);
            return Err(error.into());
        }

        if let Some(remainder) = undo.remainder(dispute) {
            let device = remainder.steps[0].device.clone();
            journal.entries[index] = remainder;
            journal.save_or_spare(self.machine)?;
            return Err(TransactionError::PartlyUndone { device }.into());
        }
        journal.entries.remove(index);
        journal
            .save_or_spare(self.machine)
            .map_err(|cause| TransactionError::StillInJournal { cause }.into())
    }

    /// A plan holds only while the values that it was made from do.
    fn check_unchanged(&self, steps: &[Step]) -> Result<(), TransactionError> {
        for step in steps {
            let found = step
                .read(self.machine)
                .map_err(|cause| TransactionError::Unreadable {
                    name: step.main_cell().name.clone(),
                    device: step.device.clone(),
                    cause,
                })?;
            if found != step.before() {
                return Err(TransactionError::ChangedMeanwhile {
                    device: step.device.clone(),
                    found: step.describe(&found),
                    expected: step.describe(&step.before()),
                });
            }
        }
        Ok(())
    }

    fn write_or_roll_back(&self, steps: &[Step]) -> Result<(), TransactionError> {
        let Err(cause) = self.write(steps) else {
            return Ok(());
        };
        let stuck = self.roll_back(steps);
        if stuck.is_empty() {
            Err(TransactionError::RolledBack { cause })
        } else {
            Err(TransactionError::RollbackFailed { cause, stuck })
        }
    }

    fn write(&self, steps: &[Step]) -> Result<(), WriteError> {
        for step in steps.iter().filter(|step| !step.is_bystander()) {
            if (self.is_stopped)() {
                return Err(WriteError::Interrupted);
            }
            step.set(self.machine, &step.after())?;
        }
        Ok(())
    }

    /// Returns the writes that failed. Every step is looked at, not only those written: a write
    /// can land on another port.
    fn roll_back(&self, steps: &[Step]) -> Vec<WriteError> {
        let mut stuck = Vec::new();
        for step in steps.iter().rev() {
            let before = step.before();
            if step.read(self.machine).is_ok_and(|found| found == before) {
                continue;
            }
            if let Err(error) = step.set(self.machine, &before) {
                stuck.push(error);
            }
        }
        stuck
    }
}
