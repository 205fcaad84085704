//! Shows a change, asks, and makes it.

use super::args::{Consent, UndoChoice};
use super::context::Context;
use super::output::{Output, say};
use super::{Exit, signals};
use crate::change::transaction::{Dispute, Transaction, Undo};
use crate::change::{ChangeKind, Plan, Refusal, interrupted};
use crate::report::congestion::plan_lines;
use crate::report::json;
use crate::snapshot::Snapshot;
use anyhow::{Result, bail};
use serde_json::json;
use std::io::{self, IsTerminal, Write};

impl Consent {
    /// With `--yes` the lock is taken before anything is read, so that two such commands queue up
    /// and both succeed.
    pub(super) fn early_transaction<'a>(
        &self,
        context: &'a Context,
    ) -> Result<Option<Transaction<'a>>> {
        if self.dry_run {
            return Ok(None);
        }
        // A source that cannot be changed is refused here, before any question.
        let machine = context.machine()?;
        if !self.yes {
            return Ok(None);
        }
        Ok(Some(Transaction::begin(machine)?))
    }

    /// Stops at any objection, unless `--force` makes warnings of them.
    pub(super) fn overrule(&self, objections: &[String]) -> Result<()> {
        if !self.force && !objections.is_empty() {
            bail!(
                "{}. Nothing was changed; --force overrides this",
                objections.join("; ")
            );
        }
        warn_of(objections);
        Ok(())
    }

    /// Fails unless the user says yes, or has given `--yes`.
    pub(super) fn ask(&self, out: &mut Output) -> Result<()> {
        out.flush()?;
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            bail!("nothing was changed: there is no terminal to ask on, so give --yes");
        }
        write!(io::stderr(), "Go ahead? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            bail!("nothing was changed");
        }
        Ok(())
    }

    /// Shows the plan, and unless this is a dry run, asks and then calls `make`.
    pub(super) fn carry_out<'a>(
        &self,
        context: &'a Context,
        early: Option<Transaction<'a>>,
        plan: &Plan,
        out: &mut Output,
        make: impl FnOnce(&Transaction) -> Result<(), Refusal>,
    ) -> Result<()> {
        show(plan, out)?;
        if !self.dry_run {
            self.ask(out)?;
            let transaction = match early {
                Some(transaction) => transaction,
                None => Transaction::begin(context.machine()?)?,
            };
            signals::hold_back(|is_stopped| make(&transaction.stopped_by(is_stopped)))?;
        }
        print_json(plan, !self.dry_run, out)
    }
}

/// With `--json` the changes go to standard error, and leave standard output to the JSON.
fn show(plan: &Plan, out: &mut Output) -> Result<()> {
    for line in plan_lines(plan) {
        if out.wants_json {
            say!("{line}");
        } else {
            writeln!(out, "{line}")?;
        }
    }
    out.flush()?;
    say_each(&plan.notes);
    Ok(())
}

pub(super) fn say_each(notes: &[String]) {
    for note in notes {
        say!("{note}");
    }
}

pub(super) fn warn_of(objections: &[String]) {
    for objection in objections {
        say!("warning: {objection}");
    }
}

/// A new change is planned from the values as they are, which the user may not expect.
pub(super) fn warn_of_interrupted_changes(context: &Context, early: Option<&Transaction>) {
    let changes = if let Some(transaction) = early {
        transaction.interrupted_changes()
    } else if let Some(machine) = context.source.local_machine() {
        interrupted::while_idle(machine)
    } else {
        Vec::new()
    };
    for change in changes {
        say!("warning: {change}. The way back: {}", change.undo_command());
    }
}

/// Prints nothing without `--json`.
pub(super) fn print_json(plan: &Plan, applied: bool, out: &mut Output) -> Result<()> {
    if out.wants_json {
        let body = json!({"changes": json::plan(plan), "applied": applied});
        out.json(body, &Snapshot::default())?;
    }
    Ok(())
}

/// Undoes the newest change of that kind.
pub(super) fn undo(
    context: &Context,
    kind: ChangeKind,
    consent: &Consent,
    choice: &UndoChoice,
    out: &mut Output,
) -> Result<Exit> {
    let early = consent.early_transaction(context)?;
    let undo = Undo::newest(context.machine()?, kind)?;
    let dispute = if consent.force {
        Dispute::Overwrite
    } else if choice.keep {
        Dispute::Keep
    } else {
        Dispute::Refuse
    };
    let plan = plan_to_show(&undo, dispute)?;
    consent.carry_out(context, early, &plan, out, |transaction| {
        transaction.undo(&undo, dispute)
    })?;
    if !consent.dry_run {
        say!("Undone.");
    }
    Ok(Exit::Done)
}

fn plan_to_show(undo: &Undo, dispute: Dispute) -> Result<Plan> {
    let mut plan = undo.plan.clone();
    plan.steps = undo.steps(dispute)?;
    for conflict in &undo.conflicts {
        plan.notes.push(format!("{conflict}."));
    }
    if plan.is_empty() {
        let note = "No value needs to be written; the change is only taken off the journal.";
        plan.notes.push(note.into());
    }
    Ok(plan)
}
