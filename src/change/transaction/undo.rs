//! Plans the undoing of the newest change, from its journal entry and the values as they are now.

use super::TransactionError;
use crate::change::journal::{Entry, Journal};
use crate::change::machine::explain;
use crate::change::{ChangeKind, Machine, Plan, Refusal, Step};
use crate::snapshot::host::boot_id;
use std::io;

/// What undoing the newest change would do.
#[derive(Clone, Debug, PartialEq)]
pub struct Undo {
    pub(super) entry: Entry,
    has_rebooted: bool,
    /// Puts back the values that are still as the change left them.
    pub plan: Plan,
    /// Values that a reboot or someone else has set since. Each step would overwrite one.
    pub disputed: Vec<Step>,
    /// Why each is disputed, and what can no longer be read.
    pub conflicts: Vec<String>,
    /// The entry's steps whose values can no longer be read.
    unread: Vec<Step>,
}

/// What to do about disputed values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dispute {
    /// Undo nothing.
    Refuse,
    /// Leave them, and undo the rest.
    Keep,
    Overwrite,
}

impl Undo {
    /// Reads the journal and the values. It writes nothing, and needs no lock.
    pub fn newest(machine: &dyn Machine, kind: ChangeKind) -> Result<Self, Refusal> {
        let journal = Journal::load(machine)?;
        let index = journal
            .index_of_newest(kind)
            .ok_or(TransactionError::NothingToUndo)?;
        let entry = &journal.entries[index];
        let mut undo = Self::without_steps(entry, entry.boot_id != boot_id(machine));
        for step in &entry.steps {
            match step.read(machine) {
                Ok(current) => undo.add(step, &current),
                Err(error) => undo.add_unreadable(step, &error),
            }
        }
        Ok(undo)
    }

    /// The writes to make, once it is known what to do about disputed values.
    pub(crate) fn steps(&self, dispute: Dispute) -> Result<Vec<Step>, Refusal> {
        match dispute {
            Dispute::Refuse if !self.conflicts.is_empty() => {
                let conflicts = self.conflicts.clone();
                Err(TransactionError::Disputed { conflicts }.into())
            }
            Dispute::Refuse | Dispute::Keep => Ok(self.plan.steps.clone()),
            Dispute::Overwrite => Ok([&self.plan.steps[..], &self.disputed].concat()),
        }
    }

    /// What must stay in the journal afterwards: at least one step, or None. Only a wish to leave
    /// unreadable values as they are may drop their old ones.
    pub(super) fn remainder(&self, dispute: Dispute) -> Option<Entry> {
        if dispute != Dispute::Overwrite || self.unread.is_empty() {
            return None;
        }
        Some(Entry {
            steps: self.unread.clone(),
            ..self.entry.clone()
        })
    }

    fn without_steps(entry: &Entry, has_rebooted: bool) -> Self {
        let mut plan = Plan::empty(entry.kind);
        if has_rebooted {
            let note = "The machine has rebooted since this change.";
            plan.notes.push(note.into());
        }
        if !entry.finished {
            let note = "This change was interrupted, so only part of it may have been made.";
            plan.notes.push(note.into());
        }
        Self {
            entry: entry.clone(),
            has_rebooted,
            plan,
            disputed: Vec::new(),
            conflicts: Vec::new(),
            unread: Vec::new(),
        }
    }

    /// Decides whether a step, whose values are now `current`, is skipped, undone or disputed.
    fn add(&mut self, step: &Step, current: &[u32]) {
        // Every write read back where it was sent, so none landed here.
        if step.is_bystander() && self.entry.finished {
            return;
        }
        if current == step.before() {
            if self.entry.finished && !self.has_rebooted {
                self.plan.notes.push(format!(
                    "Someone has already put {} back to {}.",
                    step.device,
                    step.describe(current)
                ));
            }
            return;
        }
        let back = self.step_back(step, current);
        if current == step.after() && !self.has_rebooted {
            self.plan.steps.push(back);
        } else {
            self.conflicts.push(self.describe_conflict(step, current));
            self.disputed.push(back);
        }
    }

    fn add_unreadable(&mut self, step: &Step, error: &io::Error) {
        self.conflicts.push(format!(
            "{} on {} cannot be read: {}",
            step.main_cell().name,
            step.device,
            explain(error)
        ));
        if !step.is_bystander() {
            self.unread.push(step.clone());
        }
    }

    /// The step from `current` to the old values, or as near to them as a write can get.
    fn step_back(&mut self, step: &Step, current: &[u32]) -> Step {
        let mut back = step.clone();
        for (cell, now) in back.cells.iter_mut().zip(current) {
            cell.after = cell.before;
            cell.before = *now;
        }
        // A pair that no write can reach was changed by force. The value in use is the one to
        // bring back.
        if !back.can_reach(&back.after())
            && let [value, flag] = &mut back.cells[..]
        {
            flag.after = value.forced_on_partner().unwrap_or(0);
            self.plan.notes.push(format!(
                "No write can set {}, so {} gets {}.",
                step.describe(&step.before()),
                step.device,
                back.describe(&back.after())
            ));
        }
        back
    }

    fn describe_conflict(&self, step: &Step, current: &[u32]) -> String {
        let setter = if self.has_rebooted {
            "a reboot".to_owned()
        } else {
            let left = step.describe(&step.after());
            format!("someone else: the change left {left}")
        };
        let found = step.describe(current);
        format!("{} now has {found}, set by {setter}", step.device)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{Cell, Place};

    fn cell(name: &str, before: u32, after: u32) -> Cell {
        Cell {
            name: name.into(),
            place: Place::File(name.into()),
            before,
            after,
        }
    }

    /// Of a finished change in this boot, whose values are now `current`.
    fn undo_of(cells: Vec<Cell>, current: &[u32]) -> Undo {
        let entry = Entry {
            kind: ChangeKind::Congestion,
            time: 0,
            boot_id: None,
            finished: true,
            steps: vec![Step {
                device: "mlx5_0".into(),
                cells,
            }],
        };
        let mut undo = Undo::without_steps(&entry, false);
        undo.add(&entry.steps[0], current);
        undo
    }

    #[test]
    fn a_value_is_undone_skipped_or_disputed_by_what_it_holds_now() {
        let finding = |current| undo_of(vec![cell("rp_gd", 11, 10)], &[current]);
        assert_eq!(finding(10).plan.steps[0].cells, [cell("rp_gd", 10, 11)]);
        assert_eq!(
            finding(11).plan.notes,
            ["Someone has already put mlx5_0 back to rp_gd=11."]
        );
        assert_eq!(
            finding(9).conflicts,
            ["mlx5_0 now has rp_gd=9, set by someone else: the change left rp_gd=10"]
        );
        assert_eq!(finding(9).disputed[0].cells, [cell("rp_gd", 9, 11)]);
    }

    #[test]
    fn a_pair_that_no_write_can_bring_back_gets_its_value_without_its_flag() {
        let pair = vec![cell("np_cnp_prio", 6, 3), cell("np_cnp_prio_mode", 1, 0)];
        assert_eq!(undo_of(pair, &[3, 0]).plan.steps[0].after(), [6, 0]);
    }
}
