//! `setpci-acs`.

use super::Exit;
use super::args::SetpciArgs;
use super::confirm;
use super::context::{Context, check_virt_flags};
use super::output::{Output, say};
use crate::backend::Part;
use crate::change::{ChangeKind, acs};
use crate::data::advice::ASK_FOR_PCI;
use crate::model::Model;
use crate::model::acs::{is_blind, requirements, setpci_line};
use crate::model::layout::{self, Mode};
use anyhow::{Result, bail};
use std::io::Write;

/// The model, if it says enough to base a fix on.
pub fn judged_model(context: &Context) -> Result<Model> {
    let model = context.model(&[Part::PCI, Part::Host, Part::RDMA])?;
    check_virt_flags(&model)?;
    if !model.snapshot.pci.coverage.has_data() {
        bail!("this source holds no PCI tree. Ask for the output of: {ASK_FOR_PCI}");
    } else if model.layout.kind == layout::LayoutKind::Inline(Mode::Mixed) {
        bail!(
            "some NICs have ATS and some do not, so the host's role is not clear. Give --virt or --no-virt"
        );
    } else if is_blind(&model, &requirements(&model)) || !model.snapshot.pci.recorded.every_function
    {
        let cause = model.snapshot.pci.coverage.shortfall().map_or(
            "some ports are asleep, or hide them".into(),
            ToString::to_string,
        );
        bail!("the ACS registers cannot be read: {cause}");
    } else if model.snapshot.host.guest {
        say!("note: this is a virtual machine. ACS must be set on its host");
    }
    Ok(model)
}

pub fn setpci(context: &Context, args: &SetpciArgs, out: &mut Output) -> Result<Exit> {
    let consent = &args.consent;
    if args.undo {
        return confirm::undo(context, ChangeKind::Acs, consent, &args.choice, out);
    }
    let early = consent.early_transaction(context)?;
    confirm::warn_of_interrupted_changes(context, early.as_ref());
    let model = judged_model(context)?;
    let corrections = acs::corrections(&model, args.peers);
    let (plan, objections) = acs::plan(&model, &corrections);
    if corrections.is_empty() {
        say!("No ACS register needs to change.");
        return confirm::print_json(&plan, false, out).map(|()| Exit::Done);
    }
    if consent.dry_run && !out.wants_json {
        corrections.iter().try_for_each(|each| {
            writeln!(out, "{}", setpci_line(&model.tree, each.port, each.after))
        })?;
        out.flush()?;
        objections
            .iter()
            .for_each(|objection| say!("warning: {objection}"));
        plan.notes.iter().for_each(|note| say!("{note}"));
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
    corrections
        .iter()
        .for_each(|each| say!("    {}", setpci_line(&model.tree, each.port, each.before)));
    Ok(Exit::Done)
}
