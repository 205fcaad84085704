//! Opens the user's files.

use crate::data::fabric::Fabric;
use crate::formats::{self, ReadError};
use crate::snapshot::{SectionId, Snapshot};
use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Runs `read` on a file, or on standard input for `-`. An error names the file.
pub(crate) fn with_input<T>(
    path: &Path,
    read: impl FnOnce(&mut dyn Read) -> Result<T, ReadError>,
) -> Result<T> {
    let name = path.display();
    log::debug!("reading {name}");
    if path == Path::new("-") {
        return read(&mut io::stdin().lock()).context("standard input");
    }
    if path.is_dir() {
        bail!(
            "{name} is a folder. For a copy of /sys and /proc, use --root; for a sosreport, open \
             its archive"
        );
    }
    File::open(path)
        .map_err(ReadError::Io)
        .and_then(|mut file| read(&mut file))
        .with_context(|| name.to_string())
}

/// Reads a file of any format.
pub fn open(path: &Path) -> Result<Snapshot> {
    with_input(path, |input| formats::read(input))
}

/// Combines files that hold different parts of one picture. Their order makes no difference to what
/// is found.
pub(super) fn open_all(paths: &[PathBuf]) -> Result<Snapshot> {
    let mut all = Snapshot::default();
    for path in paths {
        let mut next = open(path)?;
        if all.fabric.coverage.has_data() && next.fabric.coverage.has_data() {
            reconcile_subnets(&mut all, &mut next);
        }
        if let Some(section) = all.shared_with(&next).next() {
            bail!(
                "{} holds the {} too. Files given together must hold different parts; to compare \
                 them, use rdmascope diff",
                path.display(),
                section.declaration().name
            );
        }
        all.fill_from(next);
    }
    Ok(all)
}

fn have_a_switch_in_common(ours: &Fabric, theirs: &Fabric) -> bool {
    let our_switches = ours.nodes.iter().filter(|node| node.is_switch());
    let guids: FxHashSet<_> = our_switches.map(|node| node.guid).collect();
    theirs.nodes.iter().any(|node| guids.contains(&node.guid))
}

/// Leaves a subnet in only one of the two, unless they are two whole views of the same.
fn reconcile_subnets(all: &mut Snapshot, next: &mut Snapshot) {
    if !have_a_switch_in_common(&all.fabric, &next.fabric) {
        all.fabric.merge(std::mem::take(&mut next.fabric));
        return;
    }
    // A topology file completes a dump that stopped at its first hop.
    let limited = match (all.fabric.is_limited(), next.fabric.is_limited()) {
        (true, false) => all,
        (false, true) => next,
        _ => return,
    };
    limited.remove(SectionId::Fabric);
    limited.remove(SectionId::Counters);
}
