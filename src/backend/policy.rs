//! Opens baselines and the accept file.

use super::files::{open, with_input};
use crate::data::accepted::{Accepted, today};
use crate::files::Files;
use crate::formats::{self, ReadError, accept, profile};
use crate::model::{Model, Options};
use crate::report::{Baseline, Expected};
use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const USUAL_ACCEPT_FILE: &str = "/etc/rdmascope/accepted.toml";
const ACCEPT_FILE_LIMIT: usize = 16 << 20;

pub fn open_baselines(paths: &[PathBuf], options: &Options) -> Result<Vec<Baseline>> {
    let open = |path: &PathBuf| {
        Ok(Baseline {
            name: path.display().to_string().into(),
            expected: open_baseline(path, options)?,
        })
    };
    paths.par_iter().map(open).collect()
}

fn open_baseline(path: &Path, options: &Options) -> Result<Expected> {
    let error = match open(path) {
        Ok(snapshot) => {
            let model = Model::build(snapshot, options, None);
            return Ok(Expected::Snapshot(Arc::new(model)));
        }
        Err(error) => error,
    };
    if !matches!(error.downcast_ref(), Some(ReadError::Foreign)) || !path.is_file() {
        return Err(error);
    }
    let text = with_input(path, |input| formats::read_text(input))?;
    let profile =
        profile::read(&text).with_context(|| format!("{error:#}. Nor is it a profile"))?;
    if profile.settings.is_empty() {
        bail!("{} holds no congestion parameters", path.display());
    }
    Ok(Expected::Profile(profile.settings))
}

/// `ids` are those of the findings that there can be.
pub fn open_accept_file(path: &Path, ids: &[&'static str]) -> Result<Accepted> {
    let text = with_input(path, |input| formats::read_text(input))?;
    accepted(&path.display().to_string(), &text, ids)
}

/// A node need not have one.
pub fn usual_accept_file(files: &dyn Files, ids: &[&'static str]) -> Result<Accepted> {
    let bytes = match files.read(USUAL_ACCEPT_FILE, ACCEPT_FILE_LIMIT) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Accepted::default()),
        result => result.context(USUAL_ACCEPT_FILE)?,
    };
    let text = formats::read_text(&bytes[..]).context(USUAL_ACCEPT_FILE)?;
    accepted(USUAL_ACCEPT_FILE, &text, ids)
}

fn accepted(file: &str, text: &str, ids: &[&'static str]) -> Result<Accepted> {
    Ok(Accepted {
        entries: accept::read(text, ids).with_context(|| file.to_owned())?,
        file: file.into(),
        today: today(),
    })
}
