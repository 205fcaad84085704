//! A profile of congestion parameters: `name = value` lines, with a `[device]` section where devices differ.

use crate::model::parameters;
use crate::model::tunables::Tunables;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LineError {
    line: usize,
    cause: String,
}

impl LineError {
    pub(super) fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// None for every device.
    pub device: Option<String>,
    pub name: String,
    pub value: u32,
    pub line: usize,
}

/// Whether a line is a shell's prompt, pasted along with a file.
pub(super) fn is_prompt(line: &str) -> bool {
    let Some((before, after)) = line.split_once(['$', '#', '%', '>']) else { return false };
    let is_name =
        before.contains(['@', '~']) || before.starts_with("PS ") || (before.is_empty() && !line.starts_with('#'));
    is_name && !before.contains('=') && (after.is_empty() || after.starts_with(' '))
}

/// Reads a value. Unlike the driver, it takes `010` for ten.
pub fn parse_value(name: &str, typed: &str) -> Result<u32, String> {
    let text =
        typed.trim().trim_matches(['"', '\'', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']).trim().to_lowercase();
    let unit =
        parameters::named(&parameters::canonical_name(name)).map_or("", |parameter| parameter.unit).to_lowercase();
    let digits = text.strip_suffix(&unit).unwrap_or(&text).trim_end().trim_start_matches('+');
    let number = match digits {
        "true" | "on" | "yes" if unit == "flag" => return Ok(1),
        "false" | "off" | "no" if unit == "flag" => return Ok(0),
        _ => digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16)),
    };
    number.map_err(|_| {
        let unit = if unit.is_empty() { unit } else { format!(" ({unit})") };
        format!("{name} needs a whole number{unit} that fits 32 bits, and not '{}'", typed.trim())
    })
}

/// Splits `name = value`, `name: value`, `name,value` or `name value`.
pub fn split_assignment(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(['"', '\'']);
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
    let rest = rest.trim_start_matches(['"', '\'']).trim_start();
    let value = rest.strip_prefix(['=', ':', ',', ';']).unwrap_or(rest).trim();
    (!name.is_empty() && !value.is_empty()).then_some((name, value))
}

pub fn read(text: &str) -> Result<Vec<Setting>, LineError> {
    let mut settings: BTreeMap<(Option<String>, String), Setting> = BTreeMap::new();
    let mut section = None;
    for (number, line) in super::lines(text).filter(|(_, line)| !is_prompt(line) && !line.starts_with([';', '`'])) {
        let line =
            ["#", "//", " ;", "\t;"].into_iter().fold(line, |line, comment| line.split(comment).next().unwrap_or(line));
        let line = line.trim_end_matches(|c: char| c.is_whitespace() || c == ';' || c == ',');
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = Some(name.trim().trim_matches('"').to_lowercase())
                .filter(|name| !matches!(name.as_str(), "all" | "*" | "default"));
            continue;
        } else if line.is_empty() {
            continue;
        }
        let as_typed = line;
        // What `grep . /sys/kernel/debug/mlx5/*/cc_params/*` prints is a profile too.
        let (device, line) = match line.split_once("/cc_params/") {
            Some((folder, rest)) => (folder.rsplit('/').next().map(str::to_owned), rest),
            None => (section.clone(), line.strip_prefix("export ").unwrap_or(line)),
        };
        let (name, value) = split_assignment(line)
            .ok_or_else(|| LineError::new(number, format!("expected name = value, and not '{as_typed}'")))?;
        let value = parse_value(name, value).map_err(|cause| LineError::new(number, cause))?;
        let setting = Setting { device: device.clone(), name: name.to_owned(), value, line: number };
        if let Some(earlier) = settings
            .insert((device, parameters::canonical_name(name)), setting)
            .filter(|earlier| earlier.value != value)
        {
            return Err(LineError::new(
                number,
                format!("{name} is {value} here, but {} on line {}", earlier.value, earlier.line),
            ));
        }
    }
    Ok(settings.into_values().collect())
}

pub fn write(tunables: &Tunables, out: &mut dyn Write) -> io::Result<()> {
    let shared = |name: &String| tunables.nics().map(|device| device.value(name)).all_equal_value().ok().flatten();
    writeln!(out, "# Congestion parameters. Apply them with: rdmascope cc apply FILE")?;
    for (name, value) in tunables.names.iter().filter_map(|name| Some((name, shared(name)?))) {
        writeln!(out, "{name} = {value}")?;
    }
    let differing = tunables.names.iter().filter(|name| shared(name).is_none()).collect_vec();
    for device in tunables.nics() {
        let own = differing.iter().filter_map(|name| Some(format!("{name} = {}", device.value(name)?))).join("\n");
        if !own.is_empty() {
            writeln!(out, "\n[{}]\n{own}", device.label)?;
        }
    }
    Ok(())
}
