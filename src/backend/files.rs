//! Opens the user's files.

use crate::data::Section;
use crate::formats::{self, ReadError};
use crate::snapshot::Snapshot;
use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Runs `read` on a file, or on standard input for `-`. An error names the file.
pub fn with_input<T>(
    path: &Path,
    read: impl FnOnce(&mut dyn Read) -> Result<T, ReadError>,
) -> Result<T> {
    if path == Path::new("-") {
        return read(&mut io::stdin().lock()).context("standard input");
    } else if path.is_dir() {
        bail!(
            "{} is a folder. For a copy of /sys and /proc, use --root; for a sosreport, open its archive",
            path.display()
        );
    }
    File::open(path)
        .map_err(ReadError::Io)
        .and_then(|mut file| read(&mut file))
        .with_context(|| path.display().to_string())
}

pub fn open(path: &Path) -> Result<Snapshot> {
    with_input(path, |input| formats::read(input))
}

/// Combines files that hold different parts of one picture. Their order makes no difference to what is found.
pub fn open_all(paths: &[PathBuf]) -> Result<Snapshot> {
    let mut all = Snapshot::default();
    for path in paths {
        let mut next = open(path)?;
        if all.fabric.coverage.has_data() && next.fabric.coverage.has_data() {
            reconcile_subnets(&mut all, &mut next);
        }
        for ((name, ours, _), (_, theirs, _)) in all.sections().into_iter().zip(next.sections()) {
            if ours.has_data() && theirs.has_data() {
                bail!(
                    "{} holds the {name} too. Files given together must hold different parts; to compare them, use rdmascope diff",
                    path.display()
                );
            }
        }
        all.fill_from(next);
    }
    Ok(all)
}

/// Leaves a subnet in only one of the two, unless they are two whole views of the same.
fn reconcile_subnets(all: &mut Snapshot, next: &mut Snapshot) {
    let switches: FxHashSet<_> = all
        .fabric
        .nodes
        .iter()
        .filter(|node| node.is_switch())
        .map(|node| node.guid)
        .collect();
    if !next
        .fabric
        .nodes
        .iter()
        .any(|node| switches.contains(&node.guid))
    {
        let other = std::mem::take(&mut next.fabric);
        if other.coverage.shortfall().is_some() {
            all.fabric.coverage = other.coverage;
        }
        all.fabric.time = all.fabric.time.or(other.time);
        Arc::make_mut(&mut all.fabric.data).merge(Arc::unwrap_or_clone(other.data));
        return;
    }
    // A topology file completes a dump that stopped at its first hop.
    let limited = match (all.fabric.is_limited(), next.fabric.is_limited()) {
        (true, false) => all,
        (false, true) => next,
        _ => return,
    };
    limited.fabric = Section::default();
    limited.counters = Section::default();
}
