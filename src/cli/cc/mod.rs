//! `cc` and its actions.

use super::Exit;
use super::args::{CcAction, Consent, Devices};
use super::confirm;
use super::context::{Context, report_gap};
use super::output::{Output, say};
use crate::backend::{self, Destination, Part, files};
use crate::change::congestion::{self, ALGORITHM_CAVEAT, WantedValues, find_parameter};
use crate::change::journal::Journal;
use crate::change::{ChangeKind, Plan, targets};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::counted;
use crate::formats::profile::{self, Profile};
use crate::formats::{self, ReadError};
use crate::model::tunables::Tunables;
use crate::model::{Model, parameters};
use crate::report::congestion::{ODD, ParameterTable, parameter_details, plan_lines};
use crate::report::{Analysis, Table, json, units};
use anyhow::{Context as _, Result, anyhow, bail};
use itertools::Itertools;
use serde_json::json;
use std::io::{IsTerminal, Write};
use std::path::Path;

pub fn run(context: &Context, action: Option<CcAction>, out: &mut Output) -> Result<Exit> {
    match action {
        None => show(context, out),
        Some(CcAction::Set {
            assignments,
            devices,
            consent,
        }) => change(context, &consent, out, |tunables| {
            typed_wishes(tunables, assignments, devices)
        }),
        Some(CcAction::Apply {
            path,
            devices,
            consent,
        }) => change(context, &consent, out, |tunables| {
            stored_wishes(tunables, &path, &devices)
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
    let analysis = Analysis::of(
        context.collect(&[Part::Congestion, Part::RDMA])?,
        &context.options,
    );
    let model = &analysis.model;
    if out.wants_json {
        out.json(json::congestion(model), &model.snapshot)?;
    } else {
        let table = ParameterTable::new(analysis.clone());
        out.table(&table, &table.rows())?;
        if table.odd_values.iter().any(|odd| !odd.is_empty()) {
            writeln!(out, "\n{ODD} differs from other NICs of its kind.")?;
        }
    }
    out.flush()?;
    Ok(report_gap(
        "congestion parameters",
        &model.snapshot.congestion.coverage,
        ASK_FOR_ALL,
    ))
}

/// The model, if it has any parameters.
fn tunable_model(context: &Context) -> Result<Model> {
    // The PCI tree brings the VPD, which tells NVSwitch management functions from NICs.
    let model = context.model(&[Part::Congestion, Part::RDMA, Part::PCI])?;
    match model.snapshot.congestion.coverage.gap() {
        _ if !model.tunables.devices.is_empty() => Ok(model),
        Some(gap) => bail!("{gap}"),
        None => bail!("this source holds no congestion parameters"),
    }
}

fn typed_wishes(
    tunables: &Tunables,
    mut assignments: Vec<String>,
    devices: Devices,
) -> Result<WantedValues> {
    // `--dev` takes every word after it, assignments too.
    let (late, names): (Vec<String>, Vec<String>) =
        devices.dev.into_iter().partition(|word| word.contains('='));
    assignments.extend(late);
    if assignments.is_empty() || (names.is_empty() && !devices.all) {
        bail!(
            "say what to set and where, as in: rdmascope cc set rp_time_reset=600 --dev mlx5_0, or --all"
        );
    }
    let mut wanted = WantedValues::new();
    for assignment in &assignments {
        let (typed_name, value) = assignment
            .split_once('=')
            .ok_or_else(|| anyhow!("expected NAME=VALUE, and not '{assignment}'"))?;
        let name = find_parameter(tunables, typed_name.trim())?;
        let value = profile::parse_value(&name, value).map_err(|cause| anyhow!(cause))?;
        for device in targets::on_port_of(typed_name.trim(), targets::chosen(tunables, &names)?)? {
            let earlier = wanted
                .entry(device.parent.clone())
                .or_default()
                .insert(name.clone(), value);
            if earlier.is_some_and(|earlier| earlier != value) {
                bail!("{name} is given twice, with different values");
            }
        }
    }
    Ok(wanted)
}

/// A dump is read as the profile that its node would have saved.
fn read_profile(text: &str) -> Result<Profile> {
    match formats::parse(text) {
        Ok(snapshot) => {
            let mut written = Vec::new();
            profile::write(&Tunables::new(&snapshot), &mut written)?;
            Ok(profile::read(&String::from_utf8(written)?)?)
        }
        Err(ReadError::Foreign | ReadError::Empty) => Ok(profile::read(text)?),
        Err(error) => Err(error.into()),
    }
}

fn stored_wishes(tunables: &Tunables, path: &Path, devices: &Devices) -> Result<WantedValues> {
    let text = files::with_input(path, |input| formats::read_text(input))?;
    let file = path.display().to_string();
    let profile = read_profile(&text).context(file.clone())?;
    if profile.settings.is_empty() {
        bail!("{file} holds no congestion parameters");
    }
    for line in profile.prompts {
        say!("note: {file}: line {line} looks like a shell's prompt, and is not read");
    }
    targets::of_profile(tunables, &profile.settings, &devices.dev).context(file)
}

fn change(
    context: &Context,
    consent: &Consent,
    out: &mut Output,
    wish: impl FnOnce(&Tunables) -> Result<WantedValues>,
) -> Result<Exit> {
    let early = consent.early_transaction(context)?;
    confirm::warn_of_interrupted_changes(context, early.as_ref());
    let model = tunable_model(context)?;
    let (plan, objections) = congestion::plan(&model.tunables, &wish(&model.tunables)?)?;
    model
        .snapshot
        .congestion
        .coverage
        .shortfall()
        .into_iter()
        .for_each(|gap| say!("warning: {gap}"));
    consent.overrule(&objections)?;
    if plan.is_empty() {
        say!("Nothing to change: the values are set already.");
        return confirm::print_json(&plan, false, out).map(|()| Exit::Done);
    }
    consent.carry_out(context, early, &plan, out, |transaction| {
        transaction.apply(&plan)
    })?;
    if !consent.dry_run {
        say!("Written and read back. The way back: rdmascope cc undo");
    }
    let lasting = congestion::lasting_commands(&model.tunables, &plan);
    if !lasting.is_empty() {
        say!("A reboot or a firmware reset loses this. To keep it:");
        lasting.iter().for_each(|command| say!("    {command}"));
    }
    say!("{ALGORITHM_CAVEAT}");
    Ok(Exit::Done)
}

fn save(context: &Context, path: &Path, out: &mut Output) -> Result<Exit> {
    let model = tunable_model(context)?;
    if path == Path::new("-") {
        profile::write(&model.tunables, out)?;
    } else {
        let replaces_file = matches!(Destination::of(path), Ok(Destination::Existing { .. }));
        if replaces_file && std::io::stdin().is_terminal() {
            say!(
                "This replaces {}, and the values saved in it.",
                path.display()
            );
            Consent {
                dry_run: false,
                yes: false,
                force: false,
            }
            .ask(out)?;
        }
        backend::save(path, true, |file| profile::write(&model.tunables, file))
            .with_context(|| format!("cannot write {}", path.display()))?;
        say!(
            "Saved the values of {} to {}.",
            counted(model.tunables.nics().count(), "device"),
            path.display()
        );
    }
    Ok(report_gap(
        "congestion parameters",
        &model.snapshot.congestion.coverage,
        ASK_FOR_ALL,
    ))
}

fn history(context: &Context, out: &mut Output) -> Result<Exit> {
    let Some(machine) = context.source.local_machine() else {
        bail!("the journal is on the node itself")
    };
    let entries = Journal::load(machine)?
        .entries
        .into_iter()
        .rev()
        .filter(|entry| entry.kind == ChangeKind::Congestion);
    let entries = entries
        .map(|entry| {
            (
                entry.time,
                entry.finished,
                Plan {
                    kind: entry.kind,
                    steps: entry.steps,
                    notes: Vec::new(),
                },
            )
        })
        .collect_vec();
    if out.wants_json {
        let each = entries
            .iter()
            .map(|(time, finished, plan)| json!({"time": time, "finished": finished, "changes": json::plan(plan)}));
        return Ok(out
            .json(json!({"entries": each.collect_vec()}), &Default::default())
            .map(|()| Exit::Done)?);
    } else if entries.is_empty() {
        say!("There is nothing to undo.");
    }
    for (time, finished, plan) in &entries {
        writeln!(
            out,
            "{}{}",
            units::utc(*time),
            if *finished { "" } else { " (interrupted)" }
        )?;
        plan_lines(plan)
            .iter()
            .try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    Ok(Exit::Done)
}

fn explain(names: &[String], out: &mut Output) -> Result<Exit> {
    let known = Tunables {
        names: parameters::ALL
            .iter()
            .map(|parameter| parameter.name.to_owned())
            .collect(),
        ..Tunables::default()
    };
    let find = |name: &String| {
        parameters::named(name).map_or_else(|| find_parameter(&known, name), |_| Ok(name.clone()))
    };
    let names: Vec<String> = if names.is_empty() {
        known.names.clone()
    } else {
        names.iter().map(find).try_collect()?
    };
    if out.wants_json {
        return Ok(out
            .json(
                json!({"parameters": json::parameters(&names)}),
                &Default::default(),
            )
            .map(|()| Exit::Done)?);
    }
    for (index, name) in names.iter().enumerate() {
        write!(out, "{}", if index > 0 { "\n" } else { "" })?;
        out.details("", &parameter_details(name))?;
    }
    Ok(Exit::Done)
}
