//! Reads a profile, as typed or as pasted from a terminal, a chat or a spreadsheet. Each line that
//! might hold a setting is read, refused or reported.

use super::{Device, Profile, Setting, parse_value};
use crate::data::{Guid, PciAddress};
use crate::formats::LineError;
use crate::formats::pasted::{is_fence, typed_at_prompt};
use crate::formats::text::lines;
use crate::model::parameters;
use std::collections::BTreeMap;

// What a table's header calls its two columns.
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

const COMMENT_MARKS: [&str; 4] = ["#", "//", " ;", "\t;"];
/// The sections that stand for every NIC.
const ALL_DEVICES: [&str; 3] = ["all", "*", "default"];

/// Stops at the first line that it must refuse.
pub fn read(text: &str) -> Result<Profile, LineError> {
    let mut reader = Reader::default();
    for line in lines(text) {
        reader.line = line.number;
        if let Err(cause) = reader.read_line(line.text) {
            return Err(LineError::new(line.number, cause));
        }
    }
    Ok(reader.profile)
}

#[derive(Debug, thiserror::Error)]
enum ProfileError {
    #[error("'{0}' follows what looks like a shell's prompt. Take the prompt away")]
    AfterPrompt(String),
    #[error("expected [device], and not '{0}'")]
    BadSection(String),
    #[error("expected mlxconfig -d DEVICE set NAME=VALUE")]
    BadMlxconfig,
    #[error("expected name = value, and not '{0}'")]
    BadAssignment(String),
    #[error("{0}")]
    BadValue(String),
    #[error("{name} is {value} here, but {} on line {}", earlier.value, earlier.line)]
    Conflict {
        name: String,
        value: u32,
        earlier: Setting,
    },
}

/// What two settings share if they set the same thing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SettingKey {
    device: Option<Device>,
    parameter: String,
    port: Option<u8>,
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    /// The device whose section is open. None for every NIC.
    section: Option<Device>,
    line: usize,
    /// The place of each setting in `profile.settings`.
    seen: BTreeMap<SettingKey, usize>,
}

impl Reader {
    fn read_line(&mut self, line: &str) -> Result<(), ProfileError> {
        if is_fence(line) {
            return Ok(());
        }
        // Chat programs put a fence on the same line as the text.
        let line = line.trim_matches('`').trim();
        let text = without_comment(line);
        if text.is_empty() {
            return Ok(());
        }
        if self.profile.settings.is_empty() && is_table_header(text) {
            log::debug!("line {} is skipped: it is a table's header", self.line);
            return Ok(());
        }
        if let Some(typed) = typed_at_prompt(line)
            && !looks_like_data(line)
        {
            return self.skip_prompt(typed);
        }
        self.read_statement(text)
    }

    fn skip_prompt(&mut self, typed: &str) -> Result<(), ProfileError> {
        if looks_like_data(typed) {
            return Err(ProfileError::AfterPrompt(typed.into()));
        }
        log::debug!("line {} is skipped: it is a shell's prompt", self.line);
        self.profile.prompts.push(self.line);
        Ok(())
    }

    fn read_statement(&mut self, text: &str) -> Result<(), ProfileError> {
        if text.starts_with('[') {
            return self.start_section(text);
        }
        if let Some(arguments) = text.trim_start_matches("sudo ").strip_prefix("mlxconfig ") {
            return self.read_mlxconfig(arguments);
        }
        // What `grep . /sys/kernel/debug/mlx5/*/cc_params/*` prints is a profile too.
        if let Some((folder, assignment)) = text.split_once("/cc_params/") {
            let device = folder.rsplit('/').next().map(Device::named);
            return self.add(device, assignment);
        }
        self.add(self.section.clone(), text.trim_start_matches("export "))
    }

    fn start_section(&mut self, heading: &str) -> Result<(), ProfileError> {
        let Some(device) = read_section_heading(heading) else {
            return Err(ProfileError::BadSection(heading.into()));
        };
        let is_for_all = ALL_DEVICES.contains(&device.name.as_str());
        self.section = if is_for_all { None } else { Some(device) };
        Ok(())
    }

    /// Reads `-d 0000:1b:00.0 set RPG_GD_P1=10 RPG_GD_P2=11`, as a change prints it.
    fn read_mlxconfig(&mut self, arguments: &str) -> Result<(), ProfileError> {
        let words = arguments.split_whitespace().filter(|word| *word != "-y");
        let words: Vec<&str> = words.collect();
        let ["-d", card, "set", assignments @ ..] = &words[..] else {
            return Err(ProfileError::BadMlxconfig);
        };
        for assignment in assignments {
            let port = Assignment::split(assignment).and_then(Assignment::port);
            self.add(Some(function_for_port(card, port)), assignment)?;
        }
        Ok(())
    }

    /// A setting may be repeated, but not contradicted.
    fn add(&mut self, device: Option<Device>, text: &str) -> Result<(), ProfileError> {
        let Some(assignment) = Assignment::split(text) else {
            return Err(ProfileError::BadAssignment(text.into()));
        };
        let name = assignment.name.to_owned();
        let value = parse_value(&name, assignment.value).map_err(ProfileError::BadValue)?;
        let key = SettingKey {
            device: device.clone(),
            parameter: parameters::canonical_name(&name),
            port: assignment.port(),
        };
        let settings = &mut self.profile.settings;
        let index = *self.seen.entry(key).or_insert(settings.len());
        match settings.get(index) {
            None => settings.push(Setting {
                device,
                name,
                value,
                line: self.line,
            }),
            Some(earlier) if earlier.value == value => {}
            Some(earlier) => {
                return Err(ProfileError::Conflict {
                    name,
                    value,
                    earlier: earlier.clone(),
                });
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Assignment<'a> {
    name: &'a str,
    value: &'a str,
}

impl<'a> Assignment<'a> {
    /// Splits `name = value`, `name: value`, `name,value` or `name value`.
    fn split(text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches(['"', '\'']);
        let name_end = text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?;
        let (name, rest) = text.split_at(name_end);
        let rest = rest.trim_start_matches(['"', '\'']).trim_start();
        let value = rest.strip_prefix(['=', ':', ',', ';']).unwrap_or(rest);
        let value = value.trim();
        (!name.is_empty() && !value.is_empty()).then_some(Self { name, value })
    }

    /// The port in a name such as mlxconfig's `RPG_GD_P2`.
    fn port(self) -> Option<u8> {
        let (_, port) = parameters::split_port(self.name);
        port
    }

    fn names_a_parameter(self) -> bool {
        parameters::named(&parameters::canonical_name(self.name)).is_some()
    }
}

/// Reads `[0000:1b:00.0]`, which `guid=0x…` may follow.
fn read_section_heading(heading: &str) -> Option<Device> {
    let (name, rest) = heading.strip_prefix('[')?.split_once(']')?;
    let mut device = Device::named(name.trim().trim_matches('"'));
    if !rest.is_empty() {
        device.guid = Some(read_guid_assignment(rest.trim())?);
    }
    Some(device)
}

fn read_guid_assignment(text: &str) -> Option<Guid> {
    let assignment = Assignment::split(text)?;
    if !assignment.name.eq_ignore_ascii_case("guid") {
        return None;
    }
    assignment.value.parse().ok()
}

/// mlxconfig names a card, whose port 1 is function 0 and whose port 2 is function 1.
fn function_for_port(card: &str, port: Option<u8>) -> Device {
    if let Some(port) = port
        && let Ok(mut address) = card.parse::<PciAddress>()
    {
        address.function = port - 1;
        return Device::named(&address.to_string());
    }
    Device::named(card)
}

fn without_comment(line: &str) -> &str {
    if line.starts_with(';') {
        return "";
    }
    let starts = COMMENT_MARKS.iter().filter_map(|mark| line.find(mark));
    let end = starts.min().unwrap_or(line.len());
    line[..end].trim_end_matches(|c: char| c.is_whitespace() || c == ';' || c == ',')
}

fn is_table_header(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut words = line
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    words.next().is_some_and(|word| NAME_TITLES.contains(&word))
        && words.any(|word| VALUE_TITLES.contains(&word))
        && !line.contains(|c: char| c.is_ascii_digit())
}

/// Whether text that stands in or after a prompt is part of the profile, so that the line cannot
/// be passed over.
fn looks_like_data(text: &str) -> bool {
    looks_like_section(text) || Assignment::split(text).is_some_and(Assignment::names_a_parameter)
}

/// As against the prompt `[root@host ~]#`.
fn looks_like_section(text: &str) -> bool {
    let Some((_, after_bracket)) = text.split_once(']') else {
        return false;
    };
    text.starts_with('[') && !after_bracket.starts_with(['#', '$', '%', '>'])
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
