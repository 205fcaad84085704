//! `setpci-acs`.

use super::args::SetpciArgs;
use super::context::{Context, check_virt_flags};
use super::output::{Output, say};
use super::{Exit, confirm};
use crate::change::{ChangeKind, acs};
use crate::data::advice::ASK_FOR_PCI;
use crate::model::Model;
use crate::model::acs::{Correction, is_blind, requirements, setpci_line};
use crate::model::layout::{LayoutKind, Mode};
use crate::snapshot::Part;
use anyhow::{Result, bail};
use std::io::Write;

pub(super) fn setpci(context: &Context, args: &SetpciArgs, out: &mut Output) -> Result<Exit> {
    let consent = &args.consent;
    if args.undo {
        return confirm::undo(context, ChangeKind::Acs, consent, &args.choice, out);
    }
    let early = consent.early_transaction(context)?;
    confirm::warn_of_interrupted_changes(context, early.as_ref());
    let model = model_to_fix(context)?;
    let corrections = acs::corrections(&model, args.peers);
    let plan = acs::plan(&model, &corrections);
    if corrections.is_empty() {
        say!("No ACS register needs to change.");
        confirm::print_json(&plan, false, out)?;
        return Ok(Exit::Done);
    }
    let objections = acs::objections(&model, &corrections);
    if consent.dry_run && !out.wants_json {
        print_commands(&model, &corrections, out)?;
        confirm::warn_of(&objections);
        confirm::say_each(&plan.notes);
        say!("The way back:");
    } else {
        if !consent.dry_run {
            consent.overrule(&objections)?;
        }
        consent.carry_out(context, early, &plan, out, |transaction| {
            transaction.apply(&plan)
        })?;
        say!("The way back: rdmascope setpci-acs --undo, or by hand:");
    }
    for each in &corrections {
        say!("    {}", setpci_line(&model.tree, each.port, each.before));
    }
    Ok(Exit::Done)
}

fn print_commands(model: &Model, corrections: &[Correction], out: &mut Output) -> Result<()> {
    for each in corrections {
        writeln!(out, "{}", setpci_line(&model.tree, each.port, each.after))?;
    }
    Ok(out.flush()?)
}

/// The model, if it says enough to base a fix on.
pub(super) fn model_to_fix(context: &Context) -> Result<Model> {
    let model = context.model(&[Part::PCI, Part::Host, Part::RDMA])?;
    check_virt_flags(&model)?;
    let pci = &model.snapshot.pci;
    if !pci.coverage.has_data() {
        bail!("this source holds no PCI tree. Ask for the output of: {ASK_FOR_PCI}");
    }
    if model.layout.kind == LayoutKind::Inline(Mode::Mixed) {
        bail!(
            "some NICs have ATS and some do not, so the host's role is not clear. Give --virt or \
             --no-virt"
        );
    }
    if is_blind(&model, &requirements(&model)) || !pci.recorded.every_function {
        let cause = match pci.coverage.shortfall() {
            Some(gap) => gap.to_string(),
            None => "some ports are asleep, or hide them".to_owned(),
        };
        bail!("the ACS registers cannot be read: {cause}");
    }
    if model.is_guest {
        say!("note: this is a virtual machine. ACS must be set on its host");
    }
    Ok(model)
}
