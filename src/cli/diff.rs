//! `diff`.

use super::Exit;
use super::context::Context;
use super::output::{Output, say};
use crate::backend::{Part, files};
use crate::data::{Gap, Text, counted};
use crate::diff::{self, Change};
use crate::model::Model;
use crate::report::Tone;
use crate::report::findings::side;
use crate::report::json::{self, SectionGap};
use crate::snapshot::Snapshot;
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

pub fn run(context: &Context, paths: &[PathBuf], out: &mut Output) -> Result<Exit> {
    let options = &context.options;
    let load =
        |path: &Path| files::open(path).map(|snapshot| Model::build(snapshot, options, None));
    let (before, after) = match paths {
        [only] => {
            let before = load(only)?;
            let after = context.model(&parts_like(context, &before.snapshot))?;
            (before, after)
        }
        [first, second] => {
            let (before, after) = rayon::join(|| load(first), || load(second));
            (before?, after?)
        }
        _ => return super::fleet::run(paths, options, out),
    };
    let names = [0, 1].map(|index| {
        paths
            .get(index)
            .map_or("now".into(), |path| path.display().to_string())
    });
    let mut gaps = gaps_in(&names[0], &before.snapshot);
    gaps.extend(gaps_in(&names[1], &after.snapshot));
    warn_of(&gaps);
    let exit = if gaps.is_empty() {
        Exit::Done
    } else {
        Exit::Incomplete
    };
    if !diff::are_comparable(&before, &after) {
        bail!(
            "{} and {} hold nothing in common to compare",
            names[0],
            names[1]
        );
    }
    let changes = [
        diff::on_node(&before, &after),
        diff::in_fabric(&before, &after),
    ]
    .concat();
    if out.wants_json {
        out.json_with_gaps(BTreeMap::from([("changes", &changes)]), &gaps)?;
    } else {
        changes
            .iter()
            .try_for_each(|change| print_change("", change, out))?;
    }
    out.flush()?;
    report_blind_spots(&before, &after);
    if changes.is_empty() {
        say!(
            "No differences{}.",
            if exit == Exit::Done {
                ""
            } else {
                " in what could be read"
            }
        );
    }
    Ok(if changes.is_empty() {
        exit
    } else {
        Exit::Differs
    })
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
        let reason = format!(
            "what is behind {} was not reached",
            counted(unreached, "port")
        )
        .into();
        gaps.push(SectionGap {
            file: None,
            section: "subnet",
            reason,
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
fn report_blind_spots(before: &Model, after: &Model) {
    let (old, new) = (&before.snapshot.fabric, &after.snapshot.fabric);
    if !old.coverage.has_data() || !new.coverage.has_data() {
        return;
    }
    if let Some(hops) = [old, new]
        .iter()
        .filter(|fabric| fabric.is_limited())
        .filter_map(|fabric| fabric.hops)
        .min()
    {
        say!(
            "note: the subnet is compared only as far as {}",
            counted(hops.into(), "hop")
        );
    }
}

pub(super) fn print_change(indent: &str, change: &Change, out: &mut Output) -> std::io::Result<()> {
    let (id, before, after) = (
        out.paint(change.id, Tone::Dim),
        side(&change.before),
        out.paint(side(&change.after), Tone::Accent),
    );
    match before.len() + after.len() {
        ..60 => writeln!(out, "{indent}{id}\t{}: {before} -> {after}", change.what),
        _ => writeln!(
            out,
            "{indent}{id}\t{}\n{indent}\tbefore: {before}\n{indent}\tafter:  {after}",
            change.what
        ),
    }
}
