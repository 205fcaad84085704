//! `diff`.

use super::context::Context;
use super::output::{Output, say};
use super::{Exit, fleet};
use crate::backend::files;
use crate::data::{Gap, Text, counted};
use crate::diff::{self, Change};
use crate::model::{Model, Options};
use crate::report::Tone;
use crate::report::findings::side;
use crate::report::json::{self, SectionGap};
use crate::snapshot::{Part, Snapshot};
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Values that are this long together go on lines of their own.
const LONG_VALUES: usize = 60;

/// One of the two things that are compared.
struct Input {
    name: String,
    model: Model,
}

impl Input {
    fn file(path: &Path, options: &Options) -> Result<Self> {
        Ok(Self {
            name: path.display().to_string(),
            model: Model::build(files::open(path)?, options, None),
        })
    }
}

pub(super) fn run(context: &Context, paths: &[PathBuf], out: &mut Output) -> Result<Exit> {
    let options = &context.options;
    match paths {
        [only] => {
            let before = Input::file(only, options)?;
            let now = Input {
                name: "now".into(),
                model: context.model(&parts_like(context, &before.model.snapshot))?,
            };
            compare(&before, &now, out)
        }
        [first, second] => {
            let (before, after) = rayon::join(
                || Input::file(first, options),
                || Input::file(second, options),
            );
            compare(&before?, &after?, out)
        }
        _ => fleet::run(paths, options, out),
    }
}

fn compare(before: &Input, after: &Input, out: &mut Output) -> Result<Exit> {
    let mut gaps = gaps_in(&before.name, &before.model.snapshot);
    gaps.extend(gaps_in(&after.name, &after.model.snapshot));
    warn_of(&gaps);
    if !diff::are_comparable(&before.model, &after.model) {
        bail!(
            "{} and {} hold nothing in common to compare",
            before.name,
            after.name
        );
    }
    let mut changes = diff::on_node(&before.model, &after.model);
    changes.extend(diff::in_fabric(&before.model, &after.model));
    if out.wants_json {
        out.json_with_gaps(BTreeMap::from([("changes", &changes)]), &gaps)?;
    } else {
        for change in &changes {
            print_change("", change, out)?;
        }
    }
    out.flush()?;
    note_hop_limit(&before.model.snapshot, &after.model.snapshot);
    if !changes.is_empty() {
        Ok(Exit::Differs)
    } else if gaps.is_empty() {
        say!("No differences.");
        Ok(Exit::Done)
    } else {
        say!("No differences in what could be read.");
        Ok(Exit::Incomplete)
    }
}

/// What to collect now, to compare with `earlier`: what it holds, and as far as it went.
fn parts_like(context: &Context, earlier: &Snapshot) -> Vec<Part> {
    let mut parts = Part::all_usual(context.shared.hops_or(earlier.fabric.hops));
    parts.retain(|part| earlier.status(part.section()).coverage.has_data());
    parts
}

/// What could not be read of one side, and so was not compared.
pub(super) fn gaps_in(file: &str, snapshot: &Snapshot) -> Vec<SectionGap> {
    let mut gaps = json::gaps(snapshot);
    let unreached = snapshot.fabric.unreached().count();
    if unreached > 0 && snapshot.fabric.coverage.shortfall().is_none() {
        let ports = counted(unreached, "port");
        gaps.push(SectionGap {
            file: None,
            section: "subnet",
            reason: format!("what is behind {ports} was not reached").into(),
            remedy: Text::default(),
        });
    }
    for gap in &mut gaps {
        gap.file = Some(file.into());
    }
    gaps
}

pub(super) fn warn_of(gaps: &[SectionGap]) {
    for gap in gaps {
        let file = gap.file.as_deref().unwrap_or_default();
        say!(
            "warning: {file}: {}: {}",
            gap.section,
            Gap::new(gap.reason.clone(), gap.remedy.clone())
        );
    }
}

/// Says what an empty list of changes would not prove.
fn note_hop_limit(before: &Snapshot, after: &Snapshot) {
    let fabrics = [&before.fabric, &after.fabric];
    if !fabrics.iter().all(|fabric| fabric.coverage.has_data()) {
        return;
    }
    let limited = fabrics.iter().filter(|fabric| fabric.is_limited());
    if let Some(hops) = limited.filter_map(|fabric| fabric.hops).min() {
        let limit = counted(hops.into(), "hop");
        say!("note: the subnet is compared only as far as {limit}");
    }
}

pub(super) fn print_change(indent: &str, change: &Change, out: &mut Output) -> io::Result<()> {
    let id = out.paint(change.id.name(), Tone::Dim);
    let what = &change.what;
    let before = side(&change.before);
    let after = out.paint(side(&change.after), Tone::Accent);
    if before.len() + after.len() < LONG_VALUES {
        return writeln!(out, "{indent}{id}\t{what}: {before} -> {after}");
    }
    writeln!(out, "{indent}{id}\t{what}")?;
    writeln!(out, "{indent}\tbefore: {before}")?;
    writeln!(out, "{indent}\tafter:  {after}")
}
