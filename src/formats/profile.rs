//! A profile of congestion parameters: `name = value` lines, with a `[device]` section where devices differ.

use super::LineError;
use super::pasted::{is_fence, typed_at_prompt};
use crate::data::{Guid, PciAddress};
use crate::model::parameters;
use crate::model::tunables::Tunables;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// What a table's header calls its two columns.
const NAME_TITLES: [&str; 7] = [
    "name",
    "parameter",
    "param",
    "key",
    "setting",
    "option",
    "configurations",
];
const VALUE_TITLES: [&str; 6] = ["value", "val", "setting", "new", "current", "next"];

#[derive(Debug, Default)]
pub struct Profile {
    /// In the file's order.
    pub settings: Vec<Setting>,
    /// The lines that were passed over as a shell's prompts. The user must be told.
    pub prompts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// None for every NIC.
    pub device: Option<Device>,
    /// As typed, perhaps with mlxconfig's `_P1`.
    pub name: String,
    pub value: u32,
    pub line: usize,
}

/// How a profile refers to a device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    pub name: String,
    /// Where a card has this GUID, it is meant, whatever its name or address is now.
    pub guid: Option<Guid>,
}

impl Device {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_lowercase(),
            guid: None,
        }
    }
}

/// Reads a value. Unlike the driver, it takes `010` for ten.
pub fn parse_value(name: &str, typed: &str) -> Result<u32, String> {
    const QUOTES: [char; 6] = ['"', '\'', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];
    let text = typed.trim().trim_matches(QUOTES).trim().to_lowercase();
    let parameter = parameters::named(&parameters::canonical_name(name));
    let unit = parameter
        .map_or("", |parameter| parameter.unit)
        .to_lowercase();
    let digits = text
        .strip_suffix(&unit)
        .unwrap_or(&text)
        .trim_end()
        .trim_start_matches('+');
    // Spreadsheets add these. With three zeros, the point may be one that separates thousands.
    let digits = digits
        .strip_suffix(".0")
        .or(digits.strip_suffix(".00"))
        .unwrap_or(digits);
    let number = match digits {
        "true" | "true(1)" | "on" | "yes" if unit == "flag" => Ok(1),
        "false" | "false(0)" | "off" | "no" if unit == "flag" => Ok(0),
        _ => match digits.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => digits.parse(),
        },
    };
    number.map_err(|_| {
        let unit = if unit.is_empty() {
            unit
        } else {
            format!(" ({unit})")
        };
        format!(
            "{name} needs a whole number{unit} that fits 32 bits, and not '{}'",
            typed.trim()
        )
    })
}

/// Splits `name = value`, `name: value`, `name,value` or `name value`.
fn split_assignment(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(['"', '\'']);
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
    let rest = rest.trim_start_matches(['"', '\'']).trim_start();
    let value = rest
        .strip_prefix(['=', ':', ',', ';'])
        .unwrap_or(rest)
        .trim();
    (!name.is_empty() && !value.is_empty()).then_some((name, value))
}

fn without_comment(line: &str) -> &str {
    if line.starts_with(';') {
        return "";
    }
    let end = ["#", "//", " ;", "\t;"]
        .iter()
        .filter_map(|mark| line.find(mark))
        .min()
        .unwrap_or(line.len());
    line[..end].trim_end_matches(|c: char| c.is_whitespace() || c == ';' || c == ',')
}

fn is_header(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut words = line
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    words.next().is_some_and(|word| NAME_TITLES.contains(&word))
        && words.any(|word| VALUE_TITLES.contains(&word))
        && !line.contains(|c: char| c.is_ascii_digit())
}

/// Whether text that stands in or after a prompt is part of the profile, so that the line cannot be passed over.
fn looks_like_data(text: &str) -> bool {
    let is_section = text
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .is_some_and(|(_, after)| {
            // As against the prompt `[root@host ~]#`.
            !after.starts_with(['#', '$', '%', '>'])
        });
    let is_known = |name| parameters::named(&parameters::canonical_name(name)).is_some();
    is_section || split_assignment(text).is_some_and(|(name, _)| is_known(name))
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    section: Option<Device>,
    line: usize,
    /// The place in `profile.settings` of each device's parameter, with its port.
    seen: BTreeMap<(Option<Device>, String, Option<u8>), usize>,
}

impl Reader {
    fn read_line(&mut self, line: &str) -> Result<(), String> {
        if is_fence(line) {
            return Ok(());
        }
        // Chat programs put a fence on the same line as the text.
        let line = line.trim_matches('`').trim();
        let text = without_comment(line);
        if text.is_empty() || (self.profile.settings.is_empty() && is_header(text)) {
            return Ok(());
        }
        if let Some(typed) = typed_at_prompt(line).filter(|_| !looks_like_data(line)) {
            if looks_like_data(typed) {
                return Err(format!(
                    "'{typed}' follows what looks like a shell's prompt. Take the prompt away"
                ));
            }
            self.profile.prompts.push(self.line);
            return Ok(());
        }
        if let Some(heading) = text.strip_prefix('[') {
            return self
                .start_section(heading)
                .ok_or(format!("expected [device], and not '{text}'"));
        }
        if let Some(arguments) = text.trim_start_matches("sudo ").strip_prefix("mlxconfig ") {
            return self.read_mlxconfig(arguments);
        }
        // What `grep . /sys/kernel/debug/mlx5/*/cc_params/*` prints is a profile too.
        match text.split_once("/cc_params/") {
            Some((folder, assignment)) => {
                self.add(folder.rsplit('/').next().map(Device::named), assignment)
            }
            None => self.add(self.section.clone(), text.trim_start_matches("export ")),
        }
    }

    /// Reads `0000:1b:00.0] guid=0x…`.
    fn start_section(&mut self, heading: &str) -> Option<()> {
        let (name, rest) = heading.split_once(']')?;
        let mut device = Device::named(name.trim().trim_matches('"'));
        if !rest.is_empty() {
            let (_, guid) = split_assignment(rest.trim())
                .filter(|(key, _)| key.eq_ignore_ascii_case("guid"))?;
            device.guid = Some(guid.parse().ok()?);
        }
        let is_for_all = matches!(device.name.as_str(), "all" | "*" | "default");
        self.section = if is_for_all { None } else { Some(device) };
        Some(())
    }

    /// Reads `-d 0000:1b:00.0 set RPG_GD_P1=10 RPG_GD_P2=11`, as a change prints it.
    fn read_mlxconfig(&mut self, arguments: &str) -> Result<(), String> {
        let words = arguments
            .split_whitespace()
            .filter(|word| *word != "-y")
            .collect_vec();
        let ["-d", card, "set", assignments @ ..] = &words[..] else {
            return Err("expected mlxconfig -d DEVICE set NAME=VALUE".into());
        };
        for assignment in assignments {
            let port =
                split_assignment(assignment).and_then(|(name, _)| parameters::split_port(name).1);
            let function = match (card.parse::<PciAddress>(), port) {
                (Ok(address), Some(port)) => PciAddress {
                    function: port - 1,
                    ..address
                }
                .to_string(),
                _ => card.to_string(),
            };
            self.add(Some(Device::named(&function)), assignment)?;
        }
        Ok(())
    }

    fn add(&mut self, device: Option<Device>, assignment: &str) -> Result<(), String> {
        let (name, value) = split_assignment(assignment)
            .ok_or_else(|| format!("expected name = value, and not '{assignment}'"))?;
        let value = parse_value(name, value)?;
        let key = (
            device.clone(),
            parameters::canonical_name(name),
            parameters::split_port(name).1,
        );
        let settings = &mut self.profile.settings;
        let index = *self.seen.entry(key).or_insert(settings.len());
        match settings.get(index) {
            None => settings.push(Setting {
                device,
                name: name.to_owned(),
                value,
                line: self.line,
            }),
            Some(earlier) if earlier.value == value => {}
            Some(earlier) => {
                return Err(format!(
                    "{name} is {value} here, but {} on line {}",
                    earlier.value, earlier.line
                ));
            }
        }
        Ok(())
    }
}

pub fn read(text: &str) -> Result<Profile, LineError> {
    let mut reader = Reader::default();
    for (number, line) in super::lines(text) {
        reader.line = number;
        reader
            .read_line(line)
            .map_err(|cause| LineError::new(number, cause))?;
    }
    Ok(reader.profile)
}

/// A section names its card by address and GUID, since `mlx5_N` can be another card after a reboot.
pub fn write(tunables: &Tunables, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "# Congestion parameters. Apply them with: rdmascope cc apply FILE"
    )?;
    let mut differing = Vec::new();
    for name in &tunables.names {
        match tunables
            .nics()
            .map(|device| device.value(name))
            .all_equal_value()
        {
            Ok(Some(value)) => writeln!(out, "{name} = {value}")?,
            _ => differing.push(name),
        }
    }
    for device in tunables.nics() {
        let lines = differing
            .iter()
            .filter_map(|name| Some(format!("{name} = {}", device.value(name)?)))
            .join("\n");
        if lines.is_empty() {
            continue;
        }
        let guid = device
            .guid
            .map_or(String::new(), |guid| format!(" guid={guid}"));
        writeln!(
            out,
            "\n[{}]{guid}  # {}\n{lines}",
            device.place, device.label
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str) -> Vec<String> {
        let show = |setting: Setting| {
            let device = setting.device.map_or("all".into(), |device| device.name);
            format!(
                "{device} {}={}",
                parameters::canonical_name(&setting.name),
                setting.value
            )
        };
        read(text).unwrap().settings.into_iter().map(show).collect()
    }

    #[test]
    fn spreadsheets_and_mlxconfig_lines_are_read() {
        for text in [
            "Parameter,Value\nrp_time_reset,600.0",
            "name\tvalue\nRPG_TIME_RESET_P1\t600.00",
        ] {
            assert_eq!(settings(text), ["all rp_time_reset=600"]);
        }
        assert_eq!(
            settings("mlxconfig -d 0000:1b:00.0 set RPG_GD_P1=10 RPG_GD_P2=11"),
            ["0000:1b:00.0 rp_gd=10", "0000:1b:00.1 rp_gd=11"]
        );
    }

    #[test]
    fn a_fence_hides_nothing() {
        for text in [
            "```[mlx5_3]\nrp_gd = 10\n```",
            "```ini\n[mlx5_3]\nrp_gd = 10```",
            "`[mlx5_3]`\n`rp_gd 10`",
        ] {
            assert_eq!(settings(text), ["mlx5_3 rp_gd=10"], "{text}");
        }
    }

    #[test]
    fn a_line_is_read_refused_or_reported() {
        for text in [
            "$ [mlx5_3]",
            "root@gpu01:~# rp_gd = 10",
            "[mlx5_3]root@gpu01:~# ",
            "rp_gd 10root@gpu01:~# ",
            "[mlx5_3] rp_gd = 10",
            "rp_gd = 1.000",
            "rp_gd = 10.5",
            "rp_gd,value",
        ] {
            assert!(
                read(text).unwrap_err().to_string().starts_with("line 1: "),
                "{text}"
            );
        }
        assert_eq!(
            read("[root@gpu01 ~]# cat profile\nrp_gd = 10\n$ echo 5 > rp_gd")
                .unwrap()
                .prompts,
            [1, 3]
        );
    }
}
