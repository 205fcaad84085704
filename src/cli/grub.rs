//! `write-grub-acs`.

use super::acs::model_to_fix;
use super::args::{Consent, GrubArgs};
use super::confirm::say_each;
use super::context::Context;
use super::output::{Output, say};
use super::{Exit, signals};
use crate::backend::{self, Destination, IfExists};
use crate::change::grub::{self, BootPlan, DropIn, Installer, MenuUpdate, Request};
use crate::data::printable;
use crate::snapshot::Snapshot;
use anyhow::{Context as _, Result, bail};
use serde_json::json;
use std::io::Write;
use std::path::Path;

const WAY_BACK: &str = "The way back: rdmascope write-grub-acs --remove";

pub(super) fn run(context: &Context, args: &GrubArgs, out: &mut Output) -> Result<Exit> {
    match args.output.as_deref() {
        Some(output) if is_stream(output) => write_to_stream(context, args, output)?,
        _ => change_drop_in(context, args, out)?,
    }
    Ok(Exit::Done)
}

fn is_stream(path: &Path) -> bool {
    Destination::of(path).is_ok_and(|destination| destination.is_stream())
}

/// The text of the usual drop-in goes there, and no boot file changes.
fn write_to_stream(context: &Context, args: &GrubArgs, stream: &Path) -> Result<()> {
    let plan = plan(context, args, grub::DEFAULT_FILE)?;
    let text = our_text(&plan);
    backend::save(stream, IfExists::Replace, |out| {
        out.write_all(text.as_bytes())
    })
    .with_context(|| format!("cannot write {}", stream.display()))?;
    say_each(&plan.notes);
    if let Some(reason) = &plan.unchanged_because {
        say!("{reason}");
    }
    Ok(())
}

fn change_drop_in(context: &Context, args: &GrubArgs, out: &mut Output) -> Result<()> {
    let consent = &args.consent;
    let path = drop_in_path(context, args)?;
    let installer = if consent.dry_run {
        None
    } else {
        Some(Installer::begin(context.machine()?, &path)?)
    };
    let plan = plan(context, args, &path)?;
    let machine = context.source.local_machine();
    let lacks_folder =
        args.output.is_none() && machine.is_some_and(|machine| machine.list(grub::FOLDER).is_err());
    let is_menu_stale = machine.is_some_and(|machine| grub::is_menu_stale(machine, &plan.before));
    if args.remove && plan.before.is_foreign() && !is_menu_stale {
        bail!("{path} was not written by rdmascope, so it is left alone");
    }

    let shows_text = !lacks_folder || consent.dry_run;
    show(&plan, shows_text, out)?;
    if !is_menu_stale && let Some(reason) = &plan.unchanged_because {
        say!("{reason}");
    } else if lacks_folder && plan.unchanged_because.is_none() {
        advise_grubby(&plan, consent, out)?;
    } else if let Some(installer) = installer {
        install(&installer, &plan, consent, out)?;
    } else {
        say!("This would {}. {WAY_BACK}", describe(&plan));
    }
    Ok(())
}

/// The drop-in's path as the node sees it.
fn drop_in_path(context: &Context, args: &GrubArgs) -> Result<String> {
    let Some(output) = &args.output else {
        return Ok(grub::DEFAULT_FILE.into());
    };
    let path = std::path::absolute(output)?;
    let on_node = match &context.shared.root {
        Some(root) => path
            .strip_prefix(std::path::absolute(root)?)
            .unwrap_or(output),
        None => &path,
    };
    let on_node = on_node.to_string_lossy();
    Ok(format!("/{}", on_node.trim_start_matches('/')))
}

fn plan(context: &Context, args: &GrubArgs, path: &str) -> Result<BootPlan> {
    let machine = context.source.local_machine();
    let drop_in = match machine {
        Some(machine) => DropIn::read(machine, path)?,
        None => DropIn::absent(path),
    };
    if args.remove {
        return Ok(BootPlan::to_remove(drop_in)?);
    }
    let model = model_to_fix(context)?;
    let request = Request {
        with_peers: args.peers,
        every_port: args.every_port,
        force: args.consent.force,
    };
    Ok(BootPlan::to_write(&model, machine, drop_in, request)?)
}

/// The planned file, if it has an option of ours.
fn our_text(plan: &BootPlan) -> &str {
    if plan.options.is_empty() {
        return "";
    }
    plan.text.as_deref().unwrap_or_default()
}

fn show(plan: &BootPlan, with_text: bool, out: &mut Output) -> Result<()> {
    if out.wants_json {
        let body = json!({
            "path": plan.before.path,
            "entries": plan.options.config_acs,
            "disable_acs_redir": plan.options.disable_acs_redir,
            "notes": plan.notes,
        });
        out.json(body, &Snapshot::default())?;
    } else if with_text {
        for line in our_text(plan).lines() {
            writeln!(out, "{}", printable(line))?;
        }
    }
    out.flush()?;
    say_each(&plan.notes);
    Ok(())
}

/// Completes "This will".
fn describe(plan: &BootPlan) -> String {
    let path = &plan.before.path;
    if plan.unchanged_because.is_some() {
        "run update-grub, which has not finished since GRUB's settings changed".into()
    } else if plan.text.is_none() {
        format!("remove {path}")
    } else if plan.options.is_empty() {
        format!("take rdmascope's option out of {path}")
    } else {
        format!("write {path}")
    }
}

fn advise_grubby(plan: &BootPlan, consent: &Consent, out: &mut Output) -> Result<()> {
    let folder = grub::FOLDER;
    say!("There is no {folder}, so nothing is written. With grubby, run:");
    let command = plan.options.grubby_command();
    // Standard output then has the drop-in's text, or the JSON.
    if consent.dry_run || out.wants_json {
        say!("    {command}");
    } else {
        writeln!(out, "{command}")?;
    }
    out.flush()?;
    say!(
        "It leaves /etc/default/grub alone, where grubby would break the quoting, so run it again \
         if grub2-mkconfig rewrites the boot entries."
    );
    say!("The way back is the same command with --remove-args in place of --args.");
    Ok(())
}

fn install(
    installer: &Installer,
    plan: &BootPlan,
    consent: &Consent,
    out: &mut Output,
) -> Result<()> {
    if plan.takes_over_file() {
        let objection = format!(
            "{} was not written by rdmascope; a copy would be kept as {}",
            plan.before.path,
            plan.before.backup_path()
        );
        consent.overrule(&[objection])?;
    }
    say!("This will {}.", describe(plan));
    consent.ask(out)?;
    match signals::hold_back(|_| installer.install(plan))? {
        MenuUpdate::Done => say!("It takes effect at the next boot."),
        MenuUpdate::Skipped => {
            say!("Done. update-grub was not run, since this is not the real machine.");
        }
    }
    if !plan.options.is_empty() {
        say!("Devices below a port that stops redirecting lose their isolation. {WAY_BACK}");
    }
    Ok(())
}
