//! Shows a change, asks, and makes it.

use super::Exit;
use super::args::{Consent, UndoChoice};
use super::context::Context;
use super::output::{Output, say};
use super::signals;
use crate::change::transaction::{Dispute, Transaction, Undo};
use crate::change::{ChangeKind, Plan, interrupted};
use crate::report::congestion::plan_lines;
use crate::report::json;
use crate::snapshot::Snapshot;
use anyhow::{Result, bail};
use serde_json::json;
use std::io::{self, IsTerminal, Write};

impl Consent {
    /// With `--yes` the lock is taken before anything is read, so that two such commands queue up and both succeed.
    pub fn early_transaction<'a>(&self, context: &'a Context) -> Result<Option<Transaction<'a>>> {
        if self.dry_run {
            return Ok(None);
        }
        let machine = context.machine()?;
        Ok(self.yes.then(|| Transaction::begin(machine)).transpose()?)
    }

    pub fn overrule(&self, objections: &[String]) -> Result<()> {
        if !self.force && !objections.is_empty() {
            bail!(
                "{}. Nothing was changed; --force overrides this",
                objections.join("; ")
            );
        }
        objections
            .iter()
            .for_each(|objection| say!("warning: {objection}"));
        Ok(())
    }

    pub fn ask(&self, out: &mut Output) -> Result<()> {
        out.flush()?;
        if self.yes {
            return Ok(());
        } else if !io::stdin().is_terminal() {
            bail!("nothing was changed: there is no terminal to ask on, so give --yes");
        }
        write!(io::stderr(), "Go ahead? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            Ok(())
        } else {
            bail!("nothing was changed")
        }
    }

    /// Shows the plan, and unless this is a dry run, asks and then calls `make`.
    pub fn carry_out<'a>(
        &self,
        context: &'a Context,
        early: Option<Transaction<'a>>,
        plan: &Plan,
        out: &mut Output,
        make: impl FnOnce(&Transaction) -> Result<(), crate::change::Refusal>,
    ) -> Result<()> {
        for line in plan_lines(plan) {
            if out.wants_json {
                say!("{line}")
            } else {
                writeln!(out, "{line}")?
            }
        }
        out.flush()?;
        plan.notes.iter().for_each(|note| say!("{note}"));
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

/// A new change is planned from the values as they are, which the user may not expect.
pub fn warn_of_interrupted_changes(context: &Context, early: Option<&Transaction>) {
    let changes = match (early, context.source.local_machine()) {
        (Some(transaction), _) => transaction.interrupted_changes(),
        (None, Some(machine)) => interrupted::while_idle(machine),
        (None, None) => Vec::new(),
    };
    for change in changes {
        say!("warning: {change}. The way back: {}", change.undo_command());
    }
}

pub fn print_json(plan: &Plan, applied: bool, out: &mut Output) -> Result<()> {
    if out.wants_json {
        out.json(
            json!({"changes": json::plan(plan), "applied": applied}),
            &Snapshot::default(),
        )?;
    }
    Ok(())
}

pub fn undo(
    context: &Context,
    kind: ChangeKind,
    consent: &Consent,
    choice: &UndoChoice,
    out: &mut Output,
) -> Result<Exit> {
    let early = consent.early_transaction(context)?;
    let undo = Undo::newest(context.machine()?, kind)?;
    let dispute = match (consent.force, choice.keep) {
        (true, _) => Dispute::Overwrite,
        (_, true) => Dispute::Keep,
        _ => Dispute::Refuse,
    };
    let mut plan = Plan {
        steps: undo.steps(dispute)?,
        ..undo.plan.clone()
    };
    plan.notes
        .extend(undo.conflicts.iter().map(|conflict| format!("{conflict}.")));
    if plan.is_empty() {
        plan.notes
            .push("No value needs to be written; the change is only taken off the journal.".into());
    }
    consent.carry_out(context, early, &plan, out, |transaction| {
        transaction.undo(&undo, dispute)
    })?;
    if !consent.dry_run {
        say!("Undone.");
    }
    Ok(Exit::Done)
}
