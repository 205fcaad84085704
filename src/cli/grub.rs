//! `write-grub-acs`.

use super::Exit;
use super::acs::judged_model;
use super::args::GrubArgs;
use super::context::Context;
use super::output::{Output, say};
use super::signals;
use crate::backend::{self, Destination};
use crate::change::grub::{self, BootPlan, DropIn, Installer, Request};
use anyhow::{Context as _, Result, bail};
use serde_json::json;
use std::io::Write;
use std::path::Path;

pub fn run(context: &Context, args: &GrubArgs, out: &mut Output) -> Result<Exit> {
    let is_stream =
        |path: &&Path| Destination::of(path).is_ok_and(|destination| destination.is_stream());
    if let Some(stream) = args.output.as_deref().filter(is_stream) {
        return write_to_stream(context, args, stream);
    }
    let path = drop_in_path(context, args)?;
    let installer = if args.consent.dry_run {
        None
    } else {
        Some(Installer::begin(context.machine()?, &path)?)
    };
    let plan = plan(context, args, &path)?;
    let machine = context.source.local_machine();
    let has_folder =
        args.output.is_some() || machine.is_none_or(|machine| machine.list(grub::FOLDER).is_ok());
    let is_menu_stale = machine.is_some_and(|machine| grub::is_menu_stale(machine, &plan.before));
    if args.remove && plan.before.is_foreign() && !is_menu_stale {
        bail!("{path} was not written by rdmascope, so it is left alone");
    }
    show(&plan, has_folder || args.consent.dry_run, out)?;
    match (&plan.unchanged_because, installer) {
        (Some(reason), _) if !is_menu_stale => say!("{reason}"),
        (None, _) if !has_folder => advise_grubby(&plan, args, out)?,
        (_, None) => say!(
            "This would {}. The way back: rdmascope write-grub-acs --remove",
            describe(&plan)
        ),
        (_, Some(installer)) => install(&installer, &plan, args, out)?,
    }
    Ok(Exit::Done)
}

/// The drop-in's path as the node sees it.
fn drop_in_path(context: &Context, args: &GrubArgs) -> Result<String> {
    let Some(output) = &args.output else {
        return Ok(grub::DEFAULT_FILE.into());
    };
    let path = std::path::absolute(output)?;
    let inside = match &context.shared.root {
        Some(root) => path
            .strip_prefix(std::path::absolute(root)?)
            .unwrap_or(output),
        None => &path,
    };
    Ok(format!(
        "/{}",
        inside.to_string_lossy().trim_start_matches('/')
    ))
}

fn plan(context: &Context, args: &GrubArgs, path: &str) -> Result<BootPlan> {
    let machine = context.source.local_machine();
    let drop_in = match machine {
        Some(machine) => DropIn::read(machine, path)?,
        None => DropIn {
            path: path.to_owned(),
            ..DropIn::default()
        },
    };
    if args.remove {
        return Ok(BootPlan::to_remove(drop_in)?);
    }
    let request = Request {
        with_peers: args.peers,
        every_port: args.every_port,
        force: args.consent.force,
    };
    Ok(BootPlan::to_write(
        &judged_model(context)?,
        machine,
        drop_in,
        request,
    )?)
}

/// The text of the usual drop-in goes there, and no boot file changes.
fn write_to_stream(context: &Context, args: &GrubArgs, stream: &Path) -> Result<Exit> {
    let plan = plan(context, args, grub::DEFAULT_FILE)?;
    backend::save(stream, true, |out| {
        out.write_all(our_text(&plan).as_bytes())
    })
    .with_context(|| format!("cannot write {}", stream.display()))?;
    for note in plan.notes.iter().chain(&plan.unchanged_because) {
        say!("{note}");
    }
    Ok(Exit::Done)
}

fn our_text(plan: &BootPlan) -> &str {
    if plan.options.is_empty() {
        ""
    } else {
        plan.text.as_deref().unwrap_or_default()
    }
}

fn show(plan: &BootPlan, with_text: bool, out: &mut Output) -> Result<()> {
    if out.wants_json {
        let body = json!({
            "path": plan.before.path,
            "entries": plan.options.config_acs,
            "disable_acs_redir": plan.options.disable_acs_redir,
            "notes": plan.notes,
        });
        out.json(body, &Default::default())?;
    } else if with_text {
        for line in our_text(plan).lines() {
            writeln!(out, "{}", crate::data::printable(line))?;
        }
    }
    out.flush()?;
    for note in &plan.notes {
        say!("{note}");
    }
    Ok(())
}

fn describe(plan: &BootPlan) -> String {
    let path = &plan.before.path;
    match (&plan.unchanged_because, &plan.text) {
        (Some(_), _) => {
            "run update-grub, which has not finished since GRUB's settings changed".into()
        }
        (None, None) => format!("remove {path}"),
        (None, Some(_)) if plan.options.is_empty() => {
            format!("take rdmascope's option out of {path}")
        }
        (None, Some(_)) => format!("write {path}"),
    }
}

fn advise_grubby(plan: &BootPlan, args: &GrubArgs, out: &mut Output) -> Result<()> {
    say!(
        "There is no {}, so nothing is written. With grubby, run:",
        grub::FOLDER
    );
    if args.consent.dry_run || out.wants_json {
        say!("    {}", plan.options.grubby_command());
    } else {
        writeln!(out, "{}", plan.options.grubby_command())?;
    }
    out.flush()?;
    say!(
        "It leaves /etc/default/grub alone, where grubby would break the quoting, so run it again if grub2-mkconfig rewrites the boot entries."
    );
    say!("The way back is the same command with --remove-args in place of --args.");
    Ok(())
}

fn install(
    installer: &Installer,
    plan: &BootPlan,
    args: &GrubArgs,
    out: &mut Output,
) -> Result<()> {
    let before = &plan.before;
    if before.is_foreign() && plan.unchanged_because.is_none() {
        let objection = format!(
            "{} was not written by rdmascope; a copy would be kept as {}",
            before.path,
            before.backup_path()
        );
        args.consent.overrule(&[objection])?;
    }
    say!("This will {}.", describe(plan));
    args.consent.ask(out)?;
    if signals::hold_back(|_| installer.install(plan))? {
        say!("It takes effect at the next boot.");
    } else {
        say!("Done. update-grub was not run, since this is not the real machine.");
    }
    if !plan.options.is_empty() {
        say!(
            "Devices below a port that stops redirecting lose their isolation. The way back: rdmascope write-grub-acs --remove"
        );
    }
    Ok(())
}
