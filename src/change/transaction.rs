//! Carries out a plan wholly or not at all, and steps back through the journal.

use super::journal::{Entry, Journal};
use super::step::explain;
use super::{Cell, ChangeKind, Lock, Machine, Plan, Refusal, Step, interrupted};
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

/// What undoing the newest change would do.
#[derive(Clone, Debug, PartialEq)]
pub struct Undo {
    entry: Entry,
    /// Puts back the values that are still as the change left them.
    pub plan: Plan,
    /// Values that a reboot or someone else has set since. Each step would overwrite one.
    pub disputed: Vec<Step>,
    /// Why each is disputed, and what can no longer be read.
    pub conflicts: Vec<String>,
    unread: Vec<Step>,
}

/// What to do about disputed values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dispute {
    Refuse,
    Keep,
    Overwrite,
}

pub(super) fn take_lock(machine: &dyn Machine, path: &str) -> Result<Lock, Refusal> {
    machine
        .lock(path)
        .map_err(|error| Refusal(format!("cannot take {path}: {}", explain(&error))))
}

impl<'a> Transaction<'a> {
    pub fn begin(machine: &'a dyn Machine) -> Result<Self, Refusal> {
        Ok(Self {
            machine,
            is_stopped: &|| false,
            _lock: take_lock(machine, LOCK)?,
        })
    }

    /// Once `is_stopped` says so, a change that is under way is rolled back.
    pub fn stopped_by(self, is_stopped: &'a dyn Fn() -> bool) -> Self {
        Self { is_stopped, ..self }
    }

    pub fn interrupted_changes(&self) -> Vec<InterruptedChange> {
        interrupted::find(self.machine)
    }

    pub fn apply(&self, plan: &Plan) -> Result<(), Refusal> {
        let mut journal = Journal::load(self.machine)?;
        self.check_unchanged(&plan.steps)?;
        let boot_id = boot_id(self.machine);
        journal.entries.push(Entry {
            kind: plan.kind,
            time: now(),
            boot_id,
            finished: false,
            steps: plan.steps.clone(),
        });
        journal
            .save(self.machine)
            .map_err(|Refusal(error)| Refusal(format!("{error}. Nothing was changed")))?;
        let outcome = self.write(&plan.steps);
        match &outcome {
            Ok(()) => journal
                .entries
                .last_mut()
                .into_iter()
                .for_each(|entry| entry.finished = true),
            Err(Failure { restored: true, .. }) => drop(journal.entries.pop()),
            Err(_) => {}
        }
        // If this fails the entry stays unfinished, which undo handles as it does after a kill.
        let _ = journal.save_or_spare(self.machine);
        outcome.map_err(|failure| Refusal(failure.message))
    }

    pub fn undo(&self, undo: &Undo, dispute: Dispute) -> Result<(), Refusal> {
        let mut journal = Journal::load(self.machine)?;
        let newest = journal
            .entries
            .iter()
            .rposition(|entry| entry.kind == undo.entry.kind);
        let index = newest.filter(|index| journal.entries[*index] == undo.entry);
        let index = index.ok_or(Refusal(
            "another change was made meanwhile. Nothing was undone".into(),
        ))?;
        let steps = undo.steps(dispute)?;
        self.check_unchanged(&steps)?;
        // Marked first: a kill part of the way leaves a mix of old and new values, and a second undo must expect that.
        journal.entries[index].finished = false;
        // The old values are in the journal already, so the undo need not depend on this.
        let _ = journal.save_or_spare(self.machine);
        if let Err(failure) = self.write(&steps) {
            journal.entries[index].finished = undo.entry.finished && failure.restored;
            let _ = journal.save_or_spare(self.machine);
            return Err(Refusal(failure.message));
        }
        // Only a wish to leave these values as they are may drop their old ones.
        if let Some(step) = undo
            .unread
            .first()
            .filter(|_| dispute == Dispute::Overwrite)
        {
            journal.entries[index] = Entry {
                steps: undo.unread.clone(),
                ..undo.entry.clone()
            };
            journal.save_or_spare(self.machine)?;
            return Err(Refusal(format!(
                "{} cannot be read, so its old values stay in the journal; the rest is undone. Undo again later, or drop them with --keep",
                step.device
            )));
        }
        journal.entries.remove(index);
        journal
            .save_or_spare(self.machine)
            .map_err(|Refusal(cause)| {
                Refusal(format!(
                    "the old values are back, but the change is still in the journal: {cause}"
                ))
            })
    }

    fn check_unchanged(&self, steps: &[Step]) -> Result<(), Refusal> {
        steps
            .iter()
            .try_for_each(|step| match step.read(self.machine) {
                Ok(values) if values == step.before() => Ok(()),
                Ok(values) => Err(format!(
                    "{} now has {}, not {}",
                    step.device,
                    step.describe(&values),
                    step.describe(&step.before())
                )),
                Err(error) => Err(format!(
                    "cannot read {} on {}: {}",
                    step.cells[0].name,
                    step.device,
                    explain(&error)
                )),
            })
            .map_err(|cause| Refusal(format!("{cause}. Nothing was changed")))
    }

    fn write_each(&self, steps: &[Step]) -> Result<(), String> {
        for step in steps.iter().filter(|step| step.before() != step.after()) {
            if (self.is_stopped)() {
                return Err("interrupted by a signal".into());
            }
            step.set(self.machine, &step.after())?;
        }
        Ok(())
    }

    fn write(&self, steps: &[Step]) -> Result<(), Failure> {
        let Err(cause) = self.write_each(steps) else {
            return Ok(());
        };
        // Every step is looked at, not only those written: a write can land on another port.
        let strayed = steps
            .iter()
            .rev()
            .filter(|step| step.read(self.machine).ok() != Some(step.before()));
        let stuck: Vec<String> = strayed
            .filter_map(|step| step.set(self.machine, &step.before()).err())
            .collect();
        let message = match stuck.is_empty() {
            true => format!("{cause}. Every value is as it was"),
            false => format!(
                "{cause}. Putting the old values back failed too: {}. They are in the journal, so undo can try again",
                stuck.join("; ")
            ),
        };
        Err(Failure {
            message,
            restored: stuck.is_empty(),
        })
    }
}

struct Failure {
    message: String,
    restored: bool,
}

impl Undo {
    pub fn newest(machine: &dyn Machine, kind: ChangeKind) -> Result<Self, Refusal> {
        let entry = Journal::load(machine)?
            .entries
            .into_iter()
            .rfind(|entry| entry.kind == kind);
        let entry = entry.ok_or(Refusal("there is nothing to undo".into()))?;
        let rebooted = entry.boot_id != boot_id(machine);
        let mut plan = Plan {
            kind,
            steps: Vec::new(),
            notes: Vec::new(),
        };
        let (mut disputed, mut conflicts, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        plan.notes
            .extend(rebooted.then(|| "The machine has rebooted since this change.".into()));
        plan.notes.extend(
            (!entry.finished).then(|| {
                "This change was interrupted, so only part of it may have been made.".into()
            }),
        );
        for step in &entry.steps {
            let is_bystander = step.before() == step.after();
            let current = match step.read(machine) {
                Ok(current) => current,
                Err(error) => {
                    conflicts.push(format!(
                        "{} on {} cannot be read: {}",
                        step.cells[0].name,
                        step.device,
                        explain(&error)
                    ));
                    unread.extend((!is_bystander).then(|| step.clone()));
                    continue;
                }
            };
            let cells = step.cells.iter().zip(&current).map(|(cell, now)| Cell {
                before: *now,
                after: cell.before,
                ..cell.clone()
            });
            let mut back = Step {
                device: step.device.clone(),
                cells: cells.collect(),
            };
            if current == step.before() || (is_bystander && entry.finished) {
                let is_news = entry.finished && !is_bystander && !rebooted;
                plan.notes.extend(is_news.then(|| {
                    format!(
                        "Someone has already put {} back to {}.",
                        step.device,
                        step.describe(&current)
                    )
                }));
                continue;
            }
            // A pair that no write can reach was changed by force. The value in use is the one to bring back.
            if back.way_to(&back.after()).is_none() {
                back.cells[1].after = crate::model::parameters::named(&back.cells[0].name)
                    .and_then(|p| p.also_sets)
                    .map_or(0, |(_, forced)| forced);
                plan.notes.push(format!(
                    "No write can set {}, so {} gets {}.",
                    step.describe(&step.before()),
                    step.device,
                    back.describe(&back.after())
                ));
            }
            if current == step.after() && !rebooted {
                plan.steps.push(back);
            } else {
                let cause = if rebooted {
                    "a reboot".into()
                } else {
                    format!(
                        "someone else: the change left {}",
                        step.describe(&step.after())
                    )
                };
                conflicts.push(format!(
                    "{} now has {}, set by {cause}",
                    step.device,
                    step.describe(&current)
                ));
                disputed.push(back);
            }
        }
        Ok(Self {
            entry,
            plan,
            disputed,
            conflicts,
            unread,
        })
    }

    pub fn steps(&self, dispute: Dispute) -> Result<Vec<Step>, Refusal> {
        match dispute {
            Dispute::Refuse if !self.conflicts.is_empty() => Err(Refusal(format!(
                "{}. Nothing was undone. --force overwrites such values, and --keep leaves them and undoes the rest",
                self.conflicts.join("; ")
            ))),
            Dispute::Overwrite => Ok([&self.plan.steps[..], &self.disputed].concat()),
            _ => Ok(self.plan.steps.clone()),
        }
    }
}
