//! `cc` and its actions.

mod wanted;

use super::args::{CcAction, Consent};
use super::context::{Context, report_gap};
use super::output::{Output, say};
use super::{Exit, confirm};
use crate::backend::{self, Destination, IfExists};
use crate::change::congestion::{self, ALGORITHM_CAVEAT, Proposal, WantedValues, find_parameter};
use crate::change::journal::{Entry, Journal};
use crate::change::{ChangeKind, Plan};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::counted;
use crate::formats::profile;
use crate::model::tunables::Tunables;
use crate::model::{Model, parameters};
use crate::report::congestion::{ODD, ParameterTable, parameter_details, plan_lines};
use crate::report::{Analysis, Table, json, units};
use crate::snapshot::{Part, Snapshot};
use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use serde_json::{Value, json};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

pub(super) fn run(context: &Context, action: Option<CcAction>, out: &mut Output) -> Result<Exit> {
    match action {
        None => show(context, out),
        Some(CcAction::Set {
            assignments,
            devices,
            consent,
        }) => change(context, &consent, out, |tunables| {
            wanted::from_arguments(tunables, assignments, devices)
        }),
        Some(CcAction::Apply {
            path,
            devices,
            consent,
        }) => change(context, &consent, out, |tunables| {
            wanted::from_file(tunables, &path, &devices)
        }),
        Some(CcAction::Save { path }) => save(context, &path, out),
        Some(CcAction::Undo { consent, choice }) => {
            confirm::undo(context, ChangeKind::Congestion, &consent, &choice, out)
        }
        Some(CcAction::History) => history(context, out),
        Some(CcAction::Explain { names }) => explain(&names, out),
    }
}

fn show(context: &Context, out: &mut Output) -> Result<Exit> {
    let snapshot = context.collect(&[Part::Congestion, Part::RDMA])?;
    let analysis = Analysis::of(snapshot, &context.options);
    let model = &analysis.model;
    if out.wants_json {
        out.json(json::congestion(model), &model.snapshot)?;
    } else {
        let table = ParameterTable::new(analysis.clone());
        out.table(&table, &table.rows())?;
        if table.has_odd_values() {
            writeln!(out, "\n{ODD} differs from other NICs of its kind.")?;
        }
    }
    out.flush()?;
    Ok(report_unread_parameters(model))
}

fn report_unread_parameters(model: &Model) -> Exit {
    let coverage = &model.snapshot.congestion.coverage;
    report_gap("congestion parameters", coverage, ASK_FOR_ALL)
}

/// The model, if it has any parameters.
fn tunable_model(context: &Context) -> Result<Model> {
    // The PCI tree brings the VPD, which tells NVSwitch management functions from NICs.
    let model = context.model(&[Part::Congestion, Part::RDMA, Part::PCI])?;
    if !model.tunables.devices.is_empty() {
        return Ok(model);
    }
    match model.snapshot.congestion.coverage.gap() {
        Some(gap) => bail!("{gap}"),
        None => bail!("this source holds no congestion parameters"),
    }
}

fn change(
    context: &Context,
    consent: &Consent,
    out: &mut Output,
    wanted_values: impl FnOnce(&Tunables) -> Result<WantedValues>,
) -> Result<Exit> {
    let early = consent.early_transaction(context)?;
    confirm::warn_of_interrupted_changes(context, early.as_ref());
    let model = tunable_model(context)?;
    let wanted = wanted_values(&model.tunables)?;
    let Proposal { plan, objections } = congestion::plan(&model.tunables, &wanted)?;
    if let Some(gap) = model.snapshot.congestion.coverage.shortfall() {
        say!("warning: {gap}");
    }
    consent.overrule(&objections)?;
    if plan.is_empty() {
        say!("Nothing to change: the values are set already.");
        confirm::print_json(&plan, false, out)?;
        return Ok(Exit::Done);
    }
    consent.carry_out(context, early, &plan, out, |transaction| {
        transaction.apply(&plan)
    })?;
    if !consent.dry_run {
        say!("Written and read back. The way back: rdmascope cc undo");
    }
    say_how_to_keep(&model.tunables, &plan);
    say!("{ALGORITHM_CAVEAT}");
    Ok(Exit::Done)
}

fn say_how_to_keep(tunables: &Tunables, plan: &Plan) {
    let commands = congestion::lasting_commands(tunables, plan);
    if !commands.is_empty() {
        say!("A reboot or a firmware reset loses this. To keep it:");
    }
    for command in commands {
        say!("    {command}");
    }
}

fn save(context: &Context, path: &Path, out: &mut Output) -> Result<Exit> {
    let model = tunable_model(context)?;
    if path == Path::new("-") {
        profile::write(&model.tunables, out)?;
    } else {
        ask_before_replacing(path, out)?;
        backend::save(path, IfExists::Replace, |file| {
            profile::write(&model.tunables, file)
        })
        .with_context(|| format!("cannot write {}", path.display()))?;
        let devices = counted(model.tunables.nics().count(), "device");
        say!("Saved the values of {devices} to {}.", path.display());
    }
    Ok(report_unread_parameters(&model))
}

/// A script, which has no terminal, is not asked.
fn ask_before_replacing(path: &Path, out: &mut Output) -> Result<()> {
    let replaces_file = matches!(Destination::of(path), Ok(Destination::Existing { .. }));
    if !replaces_file || !io::stdin().is_terminal() {
        return Ok(());
    }
    say!(
        "This replaces {}, and the values saved in it.",
        path.display()
    );
    Consent::default().ask(out)
}

fn history(context: &Context, out: &mut Output) -> Result<Exit> {
    let Some(machine) = context.source.local_machine() else {
        bail!("the journal is on the node itself")
    };
    let mut entries = Journal::load(machine)?.entries;
    entries.retain(|entry| entry.kind == ChangeKind::Congestion);
    entries.reverse();
    if out.wants_json {
        let entries = entries.iter().map(entry_json).collect_vec();
        out.json(json!({"entries": entries}), &Snapshot::default())?;
        return Ok(Exit::Done);
    }
    if entries.is_empty() {
        say!("There is nothing to undo.");
    }
    for entry in &entries {
        let remark = if entry.finished { "" } else { " (interrupted)" };
        writeln!(out, "{}{remark}", units::utc(entry.time))?;
        for line in plan_lines(&plan_of(entry)) {
            writeln!(out, "    {line}")?;
        }
    }
    Ok(Exit::Done)
}

fn plan_of(entry: &Entry) -> Plan {
    Plan {
        kind: entry.kind,
        steps: entry.steps.clone(),
        notes: Vec::new(),
    }
}

fn entry_json(entry: &Entry) -> Value {
    json!({
        "time": entry.time,
        "finished": entry.finished,
        "changes": json::plan(&plan_of(entry)),
    })
}

fn explain(typed_names: &[String], out: &mut Output) -> Result<Exit> {
    let names = parameters_to_explain(typed_names)?;
    if out.wants_json {
        let body = json!({"parameters": json::parameters(&names)});
        out.json(body, &Snapshot::default())?;
        return Ok(Exit::Done);
    }
    for (index, name) in names.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        out.details("", &parameter_details(name))?;
    }
    Ok(Exit::Done)
}

/// All that are known, if none is named.
fn parameters_to_explain(typed_names: &[String]) -> Result<Vec<String>> {
    let all = parameters::ALL.iter().map(|known| known.name.to_owned());
    if typed_names.is_empty() {
        return Ok(all.collect());
    }
    let known = Tunables {
        names: all.collect(),
        ..Tunables::default()
    };
    let mut names = Vec::new();
    for typed in typed_names {
        if parameters::named(typed).is_some() {
            names.push(typed.clone());
        } else {
            names.push(find_parameter(&known, typed)?);
        }
    }
    Ok(names)
}
