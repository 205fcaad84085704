//! The values that `cc set` and `cc apply` are asked for.

use crate::backend::files;
use crate::change::congestion::{WantedValues, find_parameter};
use crate::change::targets;
use crate::cli::args::Devices;
use crate::cli::output::say;
use crate::formats::profile::{self, Profile};
use crate::formats::{self, ReadError};
use crate::model::tunables::Tunables;
use anyhow::{Context as _, Result, anyhow, bail};
use std::path::Path;

pub(super) fn from_arguments(
    tunables: &Tunables,
    mut assignments: Vec<String>,
    devices: Devices,
) -> Result<WantedValues> {
    // `--dev` takes every word after it, assignments too.
    let mut device_names = Vec::new();
    for word in devices.dev {
        if word.contains('=') {
            assignments.push(word);
        } else {
            device_names.push(word);
        }
    }
    if assignments.is_empty() || (device_names.is_empty() && !devices.all) {
        bail!(
            "say what to set and where, as in: \
             rdmascope cc set rp_time_reset=600 --dev mlx5_0, or --all"
        );
    }
    let mut wanted = WantedValues::new();
    for assignment in &assignments {
        add_assignment(&mut wanted, tunables, assignment, &device_names)?;
    }
    Ok(wanted)
}

fn add_assignment(
    wanted: &mut WantedValues,
    tunables: &Tunables,
    assignment: &str,
    device_names: &[String],
) -> Result<()> {
    let Some((typed_name, value)) = assignment.split_once('=') else {
        bail!("expected NAME=VALUE, and not '{assignment}'");
    };
    let typed_name = typed_name.trim();
    let name = find_parameter(tunables, typed_name)?;
    let value = profile::parse_value(&name, value).map_err(|cause| anyhow!(cause))?;
    let chosen = targets::chosen(tunables, device_names)?;
    for device in targets::on_port_of(typed_name, chosen)? {
        let values = wanted.entry(device.parent.clone()).or_default();
        let earlier = values.insert(name.clone(), value);
        if earlier.is_some_and(|earlier| earlier != value) {
            bail!("{name} is given twice, with different values");
        }
    }
    Ok(())
}

pub(super) fn from_file(
    tunables: &Tunables,
    path: &Path,
    devices: &Devices,
) -> Result<WantedValues> {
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
