//! The kernel's two ACS options, as they stand on a command line or in GRUB's settings.

use crate::change::Refusal;
use crate::data::{PciAddress, parse_hex};
use crate::model::acs::Pattern;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;
use std::ops::Range;

const CONFIG_ACS: &str = "config_acs=";
const DISABLE_REDIRECT: &str = "disable_acs_redir=";
/// What keeps GRUB from taking a `;` for the end of a command.
const QUOTES: [&str; 3] = ["\\\"", "\"", "'"];

/// The entries of each option. The kernel uses the first that matches a port.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AcsOptions {
    /// As in `xx000x0@0000:17:01.0`. Linux has it from 6.11.
    pub config_acs: Vec<String>,
    /// As in `0000:17:01.0`.
    pub disable_acs_redir: Vec<String>,
}

/// One option in a line of text.
struct Mention {
    is_config_acs: bool,
    entries: Vec<String>,
    /// From its name to the end of its value.
    span: Range<usize>,
}

/// Reads the value at the start of `text`. Gives its entries and its length, or None if a shell would have more to say.
fn read_value(text: &str) -> Option<(Vec<String>, usize)> {
    let quote = QUOTES
        .into_iter()
        .find(|quote| text.starts_with(quote))
        .unwrap_or("");
    let body = &text[quote.len()..];
    let is_part_of_entry = |c: char| c.is_ascii_alphanumeric() || "@:./;\\".contains(c);
    let body =
        body[..body.find(|c| !is_part_of_entry(c)).unwrap_or(body.len())].trim_end_matches('\\');
    let after = text[quote.len() + body.len()..].strip_prefix(quote)?;
    if !after.is_empty() && !after.starts_with([' ', '\t', '\r', '\n', ',', '"', '\'', '\\']) {
        return None;
    }
    let entries = body
        .replace('\\', "")
        .split(';')
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
        .collect();
    Some((entries, text.len() - after.len()))
}

fn mentions(line: &str) -> Result<Vec<Mention>, Refusal> {
    let mut found = Vec::new();
    for name in [CONFIG_ACS, DISABLE_REDIRECT] {
        for (start, _) in line.match_indices(name) {
            if !line[..start].ends_with("pci=") && !line[..start].ends_with(',') {
                continue;
            }
            let Some((entries, length)) = read_value(&line[start + name.len()..]) else {
                let option = line[start..].split_whitespace().next().unwrap_or(name);
                return Err(Refusal(format!(
                    "the entries of {option} cannot be read, so they could not be kept"
                )));
            };
            found.push(Mention {
                is_config_acs: name == CONFIG_ACS,
                entries,
                span: start..start + name.len() + length,
            });
        }
    }
    found.sort_by_key(|mention| mention.span.start);
    Ok(found)
}

/// The line with both options taken out, and whatever else it holds left as it is.
pub fn without_options(line: &str) -> Result<String, Refusal> {
    let mut line = line.to_owned();
    while let Some(Mention { span, .. }) = mentions(&line)?.pop() {
        let (before, after) = (&line[..span.start], &line[span.end..]);
        line = if let Some(before) = before.strip_suffix(',') {
            format!("{before}{after}")
        } else if let Some(after) = after.strip_prefix(',') {
            format!("{before}{after}")
        } else {
            let before = before.trim_end_matches("pci=");
            let unquoted = before
                .strip_suffix(QUOTES[0])
                .zip(after.strip_prefix(QUOTES[0]));
            let (before, after) = unquoted.unwrap_or((before, after));
            format!("{}{after}", before.trim_end_matches(' '))
        };
    }
    Ok(line)
}

impl AcsOptions {
    /// What the kernel makes of a command line: a later option replaces an earlier one.
    pub fn in_effect(command_line: &str) -> Result<Self, Refusal> {
        let mut options = Self::default();
        for mention in mentions(command_line)? {
            *options.list_mut(mention.is_config_acs) = mention.entries;
        }
        Ok(options)
    }

    /// Every entry in the text, the later option's first.
    pub fn all_in(text: &str) -> Result<Self, Refusal> {
        let mut options = Self::default();
        for mention in mentions(text)?.into_iter().rev() {
            let mut one = Self::default();
            *one.list_mut(mention.is_config_acs) = mention.entries;
            options.add_missing(&one);
        }
        Ok(options)
    }

    fn list_mut(&mut self, is_config_acs: bool) -> &mut Vec<String> {
        if is_config_acs {
            &mut self.config_acs
        } else {
            &mut self.disable_acs_redir
        }
    }

    pub fn is_empty(&self) -> bool {
        self.config_acs.is_empty() && self.disable_acs_redir.is_empty()
    }

    /// Adds, at the end, the entries for devices that have none yet. Returns them.
    pub fn add_missing(&mut self, other: &Self) -> Vec<String> {
        let mut added = Vec::new();
        for (is_config_acs, entries) in
            [(true, &other.config_acs), (false, &other.disable_acs_redir)]
        {
            let list = self.list_mut(is_config_acs);
            for entry in entries {
                if !list.iter().any(|known| is_for_same_device(known, entry)) {
                    list.push(entry.clone());
                    added.push(entry.clone());
                }
            }
        }
        added
    }

    /// The pattern that `config_acs` gives the port.
    pub fn pattern_for(&self, tree: &Tree, port: Id) -> Option<Pattern> {
        let entry = self
            .config_acs
            .iter()
            .find(|entry| matches_port(device_of(entry), tree, port))?;
        Some(Pattern::literal(
            entry.split_once('@').map_or("", |(flags, _)| flags),
        ))
    }

    pub fn disables_redirect_on(&self, tree: &Tree, port: Id) -> bool {
        self.disable_acs_redir
            .iter()
            .any(|entry| matches_port(entry, tree, port))
    }

    /// Each option that has entries, as in `config_acs="a;b"`.
    pub fn spelled(&self, quote: &str) -> Vec<String> {
        let options = [
            (CONFIG_ACS, &self.config_acs),
            (DISABLE_REDIRECT, &self.disable_acs_redir),
        ];
        let used = options
            .into_iter()
            .filter(|(_, entries)| !entries.is_empty());
        used.map(|(name, entries)| format!("{name}{quote}{}{quote}", entries.join(";")))
            .collect()
    }

    /// The quotes go round the whole parameter, where the kernel removes them if the boot loader does not.
    pub fn grubby_command(&self) -> String {
        format!(
            "grubby --update-kernel=ALL --args='\"pci={}\"' --no-etc-grub-update",
            self.spelled("").join(",")
        )
    }
}

fn device_of(entry: &str) -> &str {
    entry.split_once('@').map_or(entry, |(_, device)| device)
}

fn is_for_same_device(a: &str, b: &str) -> bool {
    let (a, b) = (device_of(a), device_of(b));
    a.eq_ignore_ascii_case(b)
        || a.parse::<PciAddress>()
            .is_ok_and(|address| b.parse() == Ok(address))
}

/// A device is `pci:vendor:device`, with 0 for any, or an address and then a slot for each level below it.
fn matches_port(device: &str, tree: &Tree, port: Id) -> bool {
    if let Some(ids) = device.strip_prefix("pci:") {
        let function = tree.function(port);
        let (subvendor, subdevice) = function.subsystem_ids.unzip();
        let own_ids = [function.vendor_id, function.device_id, subvendor, subdevice];
        let agrees = |(given, own): (Option<u16>, Option<u16>)| {
            given == Some(0) || own.is_none() || given == own
        };
        return ids.split(':').map(parse_hex).zip(own_ids).all(agrees);
    }
    let levels = device.split('/').collect_vec();
    let lineage = tree
        .lineage(port)
        .map(|id| tree[id].address)
        .take(levels.len())
        .collect_vec();
    let is_level = |(level, address): (&&str, &PciAddress)| {
        level.parse() == Ok(*address)
            || format!("{:x}:{:02x}:{level}", address.domain, address.bus).parse() == Ok(*address)
    };
    lineage.len() == levels.len() && levels.iter().rev().zip(&lineage).all(is_level)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_quoting_gives_the_same_entries_and_comes_out_clean() {
        for option in [
            r#"pci=config_acs=\"0@1a:00.0;1@1b:00.0\""#,
            r#"pci=config_acs='0@1a:00.0;1@1b:00.0'"#,
            r#"\"pci=config_acs=0@1a:00.0;1@1b:00.0\""#,
            r#"pci=config_acs=0@1a:00.0\\;1@1b:00.0"#,
        ] {
            let line = format!("X=\"$X {option}\"");
            assert_eq!(
                AcsOptions::in_effect(&line).unwrap().config_acs,
                ["0@1a:00.0", "1@1b:00.0"],
                "{line}"
            );
            assert_eq!(without_options(&line).unwrap(), "X=\"$X\"");
        }
    }

    #[test]
    fn other_words_and_other_pci_options_stay() {
        let without = |line| without_options(line).unwrap();
        assert_eq!(
            without("ro pci=realloc,config_acs=0@1a:00.0 iommu=pt"),
            "ro pci=realloc iommu=pt"
        );
        assert_eq!(
            without("ro pci=disable_acs_redir=1a:00.0,noats"),
            "ro pci=noats"
        );
    }

    #[test]
    fn a_later_option_replaces_an_earlier_one() {
        let line = "pci=config_acs=0@1a:00.0;0@1b:00.0 pci=config_acs=1@0000:1b:00.0";
        assert_eq!(
            AcsOptions::in_effect(line).unwrap().config_acs,
            ["1@0000:1b:00.0"]
        );
        assert_eq!(
            AcsOptions::all_in(line).unwrap().config_acs,
            ["1@0000:1b:00.0", "0@1a:00.0"]
        );
    }

    #[test]
    fn entries_in_a_variable_are_refused() {
        assert!(AcsOptions::all_in("pci=config_acs=$PORTS").is_err());
    }
}
