//! `setpci-acs` and `write-grub-acs`.

use super::Exit;
use super::args::{GrubArgs, SetpciArgs};
use super::confirm;
use super::context::{Context, check_virt_flags};
use super::output::{Output, say};
use crate::backend::{Part, Source};
use crate::change::grub::{self, BootOption, Existing};
use crate::change::journal::Journal;
use crate::change::{Kind, acs};
use crate::collect::Files;
use crate::formats::ASK_FOR_PCI;
use crate::model::Model;
use crate::model::acs::{is_blind, requirements, setpci_line};
use crate::model::layout::{self, Mode};
use anyhow::{Result, bail};
use std::io::Write;

/// The model, if it says enough to base a fix on.
fn judged_model(context: &Context) -> Result<Model> {
    let model = context.model(&[Part::PCI, Part::Host, Part::RDMA])?;
    check_virt_flags(&model)?;
    if !model.snapshot.pci.coverage.has_data() {
        bail!("this source holds no PCI tree. Ask for the output of: {ASK_FOR_PCI}");
    } else if model.layout.kind == layout::Kind::Inline(Mode::Mixed) {
        bail!("some NICs have ATS and some do not, so the host's role is not clear. Give --virt or --no-virt");
    } else if is_blind(&model, &requirements(&model)) || !model.snapshot.pci.holds.every_function {
        let cause = model
            .snapshot
            .pci
            .coverage
            .shortfall()
            .map_or("some ports are asleep, or hide them".into(), ToString::to_string);
        bail!("the ACS registers cannot be read: {cause}");
    } else if model.snapshot.host.guest {
        say!("note: this is a virtual machine. ACS must be set on its host");
    }
    Ok(model)
}

pub fn setpci(context: &Context, args: &SetpciArgs, out: &mut Output) -> Result<Exit> {
    let consent = &args.consent;
    if args.undo {
        return confirm::undo(context, Kind::Acs, consent, &args.choice, out);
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
        corrections.iter().try_for_each(|each| writeln!(out, "{}", setpci_line(&model.tree, each.port, each.after)))?;
        out.flush()?;
        objections.iter().for_each(|objection| say!("warning: {objection}"));
        plan.notes.iter().for_each(|note| say!("{note}"));
        say!("The way back:");
    } else {
        if !consent.dry_run {
            consent.overrule(&objections)?;
        }
        consent.carry_out(context, early, &plan, out, |transaction| transaction.apply(&plan))?;
        say!("The way back: rdmascope setpci-acs --undo, or by hand:");
    }
    corrections.iter().for_each(|each| say!("    {}", setpci_line(&model.tree, each.port, each.before)));
    Ok(Exit::Done)
}

/// The drop-in's path as the node sees it.
fn drop_in_path(context: &Context, args: &GrubArgs) -> Result<String> {
    let Some(output) = &args.output else { return Ok(grub::DEFAULT_FILE.into()) };
    let path = std::path::absolute(output)?;
    let inside = match &context.shared.root {
        Some(root) => path.strip_prefix(std::path::absolute(root)?).unwrap_or(output),
        None => &path,
    };
    Ok(format!("/{}", inside.to_string_lossy().trim_start_matches('/')))
}

pub fn write_grub(context: &Context, args: &GrubArgs, out: &mut Output) -> Result<Exit> {
    let (consent, path) = (&args.consent, drop_in_path(context, args)?);
    let _lock = consent.early_transaction(context)?;
    let files = if let Source::Node(node) = &context.source { Some(node.machine() as &dyn Files) } else { None };
    let existing = files.map_or(Ok(Existing::Nothing), |files| Existing::at(files, &path))?;
    let option = match args.remove {
        true => BootOption { entries: Vec::new(), notes: Vec::new() },
        false => BootOption::plan(
            &judged_model(context)?,
            &existing,
            files.map(Journal::load).transpose()?.as_ref(),
            args.peers,
        )?,
    };
    let contents = (!option.entries.is_empty()).then(|| option.drop_in());
    let has_folder = args.output.is_some() || files.is_none_or(|files| files.list(grub::FOLDER).is_ok());
    if out.wants_json {
        out.json(
            serde_json::json!({"path": path, "entries": option.entries, "notes": option.notes}),
            &Default::default(),
        )?;
    } else if has_folder || consent.dry_run {
        write!(out, "{}", contents.as_deref().unwrap_or_default())?;
    }
    out.flush()?;
    option.notes.iter().for_each(|note| say!("{note}"));
    match (&contents, &existing) {
        (None, Existing::Foreign(_)) if args.remove => {
            bail!("{path} was not written by rdmascope, so it is left alone")
        }
        (None, Existing::Foreign(_)) => {
            say!("No boot option is needed. {path} was not written by rdmascope, so it is left alone.")
        }
        (None, Existing::Nothing) => {
            say!("{}", if args.remove { "There is no drop-in to remove." } else { "No boot option is needed." })
        }
        (Some(_), _) if !has_folder => {
            say!("There is no {}, so nothing is written. With grubby, run:", grub::FOLDER);
            if consent.dry_run || out.wants_json {
                say!("    {}", option.grubby_command())
            } else {
                writeln!(out, "{}", option.grubby_command())?
            }
            out.flush()?;
            say!(
                "It leaves /etc/default/grub alone, where grubby would break the quoting, so run it again if grub2-mkconfig rewrites the boot entries."
            );
            say!("The way back is the same command with --remove-args in place of --args.");
        }
        (Some(new), Existing::Ours(old)) if new == old => say!("{path} is up to date."),
        _ if consent.dry_run => say!(
            "This would {} {path}. The way back: rdmascope write-grub-acs --remove",
            if contents.is_some() { "write" } else { "remove" }
        ),
        _ => install(context, args, &path, &existing, contents.as_deref(), out)?,
    }
    Ok(Exit::Done)
}

fn install(
    context: &Context,
    args: &GrubArgs,
    path: &str,
    existing: &Existing,
    contents: Option<&str>,
    out: &mut Output,
) -> Result<()> {
    if let Existing::Foreign(_) = existing {
        args.consent.overrule(&[format!(
            "{path} was not written by rdmascope; a copy would be kept as {}",
            grub::backup_path(path)
        )])?;
    }
    say!("This {} {path}.", if contents.is_some() { "writes" } else { "removes" });
    if contents.is_none() && grub::replaced_file(context.machine()?, path)?.is_some() {
        say!("The file that it replaced comes back.");
    }
    args.consent.ask(out)?;
    let has_updated = grub::install(context.machine()?, path, existing, contents)?;
    say!(
        "{}",
        if has_updated {
            "It takes effect at the next boot."
        } else {
            "Done. update-grub was not run, since this is not the real machine."
        }
    );
    if contents.is_some() {
        say!(
            "Devices below a port that stops redirecting lose their isolation. The way back: rdmascope write-grub-acs --remove"
        );
    }
    Ok(())
}
