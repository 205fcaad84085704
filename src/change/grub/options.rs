//! The kernel's two ACS options, as they stand on a command line or in GRUB's settings.

use super::BootError;
use crate::data::{PciAddress, parse_hex};
use crate::model::acs::Pattern;
use crate::model::tree::{Id, Tree};
use std::ops::Range;
use strum::{EnumIter, IntoEnumIterator};

/// A quote that passes through the shell's own, and so reaches GRUB.
pub(super) const ESCAPED_QUOTE: &str = "\\\"";
/// What keeps GRUB from taking a `;` for the end of a command.
const QUOTES: [&str; 3] = [ESCAPED_QUOTE, "\"", "'"];
/// What may follow a value. Anything else, such as a `$`, means that a shell has more to add.
const VALUE_ENDINGS: [char; 8] = [' ', '\t', '\r', '\n', ',', '"', '\'', '\\'];
/// In `pci:vendor:device`.
const ANY_ID: u16 = 0;

/// The entries of each option. The kernel uses the first that matches a port.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AcsOptions {
    /// As in `xx000x0@0000:17:01.0`. Linux has it from 6.11.
    pub config_acs: Vec<String>,
    /// As in `0000:17:01.0`.
    pub disable_acs_redir: Vec<String>,
}

#[derive(Clone, Copy, EnumIter)]
enum OptionName {
    ConfigAcs,
    DisableAcsRedir,
}

impl OptionName {
    fn prefix(self) -> &'static str {
        match self {
            Self::ConfigAcs => "config_acs=",
            Self::DisableAcsRedir => "disable_acs_redir=",
        }
    }
}

impl AcsOptions {
    /// What the kernel makes of a command line: a later option replaces an earlier one.
    pub(super) fn in_effect(command_line: &str) -> Result<Self, BootError> {
        let mut options = Self::default();
        for mention in mentions(command_line)? {
            *options.entries_mut(mention.name) = mention.entries;
        }
        Ok(options)
    }

    /// Every entry in the text, the later option's first.
    pub(super) fn all_in(text: &str) -> Result<Self, BootError> {
        let mut options = Self::default();
        for mention in mentions(text)?.iter().rev() {
            options.add_missing_entries(mention.name, &mention.entries);
        }
        Ok(options)
    }

    fn entries(&self, name: OptionName) -> &[String] {
        match name {
            OptionName::ConfigAcs => &self.config_acs,
            OptionName::DisableAcsRedir => &self.disable_acs_redir,
        }
    }

    fn entries_mut(&mut self, name: OptionName) -> &mut Vec<String> {
        match name {
            OptionName::ConfigAcs => &mut self.config_acs,
            OptionName::DisableAcsRedir => &mut self.disable_acs_redir,
        }
    }

    /// Whether neither option has an entry.
    pub(crate) fn is_empty(&self) -> bool {
        self.config_acs.is_empty() && self.disable_acs_redir.is_empty()
    }

    pub(super) fn contains(&self, entry: &String) -> bool {
        self.config_acs.contains(entry) || self.disable_acs_redir.contains(entry)
    }

    /// Adds, at the end, the entries for devices that have none yet. Returns them.
    pub(super) fn add_missing(&mut self, other: &Self) -> Vec<String> {
        let mut added = Vec::new();
        for name in OptionName::iter() {
            added.extend(self.add_missing_entries(name, other.entries(name)));
        }
        added
    }

    fn add_missing_entries(&mut self, name: OptionName, entries: &[String]) -> Vec<String> {
        let own = self.entries_mut(name);
        let mut added = Vec::new();
        for entry in entries {
            if !own.iter().any(|known| is_for_same_device(known, entry)) {
                own.push(entry.clone());
                added.push(entry.clone());
            }
        }
        added
    }

    /// The pattern that `config_acs` gives the port.
    pub(super) fn pattern_for(&self, tree: &Tree, port: Id) -> Option<Pattern> {
        let entry = self
            .config_acs
            .iter()
            .find(|entry| matches_port(device_of(entry), tree, port))?;
        Some(Pattern::literal(flags_of(entry)))
    }

    pub(super) fn disables_redirect_on(&self, tree: &Tree, port: Id) -> bool {
        self.disable_acs_redir
            .iter()
            .any(|entry| matches_port(entry, tree, port))
    }

    /// Each option that has entries, as in `config_acs="a;b"`.
    pub(super) fn spelled(&self, quote: &str) -> Vec<String> {
        let mut spelled = Vec::new();
        for name in OptionName::iter() {
            let entries = self.entries(name);
            if !entries.is_empty() {
                let value = entries.join(";");
                spelled.push(format!("{}{quote}{value}{quote}", name.prefix()));
            }
        }
        spelled
    }

    /// For a host with no drop-in folder. The quotes go round the whole parameter, where the
    /// kernel removes them if the boot loader does not.
    pub(crate) fn grubby_command(&self) -> String {
        format!(
            "grubby --update-kernel=ALL --args='\"pci={}\"' --no-etc-grub-update",
            self.spelled("").join(",")
        )
    }
}

/// One option in a line of text.
struct Mention {
    name: OptionName,
    entries: Vec<String>,
    /// From its name to the end of its value.
    span: Range<usize>,
}

/// In the order in which they stand.
fn mentions(line: &str) -> Result<Vec<Mention>, BootError> {
    let mut found = Vec::new();
    for name in OptionName::iter() {
        for (start, _) in line.match_indices(name.prefix()) {
            let before = &line[..start];
            if !before.ends_with("pci=") && !before.ends_with(',') {
                continue;
            }
            let Some(mention) = read_mention(line, start, name) else {
                let word = line[start..].split_whitespace().next().unwrap_or_default();
                let option = word.to_owned();
                return Err(BootError::UnreadableOption { option });
            };
            found.push(mention);
        }
    }
    found.sort_by_key(|mention| mention.span.start);
    Ok(found)
}

/// Reads the option that starts at `start`. None if a shell would have more to say.
fn read_mention(line: &str, start: usize, name: OptionName) -> Option<Mention> {
    let quoted = &line[start + name.prefix().len()..];
    let quote = QUOTES
        .into_iter()
        .find(|quote| quoted.starts_with(quote))
        .unwrap_or("");
    let rest = &quoted[quote.len()..];
    let length = rest.find(|c| !is_part_of_value(c)).unwrap_or(rest.len());
    // A backslash at the end belongs to the closing quote.
    let value = rest[..length].trim_end_matches('\\');
    let after = rest[value.len()..].strip_prefix(quote)?;
    if !after.is_empty() && !after.starts_with(VALUE_ENDINGS) {
        return None;
    }
    let entries = value
        .replace('\\', "")
        .split(';')
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
        .collect();
    Some(Mention {
        name,
        entries,
        span: start..line.len() - after.len(),
    })
}

fn is_part_of_value(character: char) -> bool {
    character.is_ascii_alphanumeric() || "@:./;\\".contains(character)
}

/// The line with both options taken out, and whatever else it holds left as it is.
pub(super) fn without_options(line: &str) -> Result<String, BootError> {
    let mut line = line.to_owned();
    while let Some(Mention { span, .. }) = mentions(&line)?.pop() {
        line = close_gap(&line[..span.start], &line[span.end..]);
    }
    Ok(line)
}

/// Joins what stood on either side of an option. Its comma goes with it, or if it stood alone, its
/// `pci=` and the quotes round that.
fn close_gap(before: &str, after: &str) -> String {
    if let Some(before) = before.strip_suffix(',') {
        return format!("{before}{after}");
    }
    if let Some(after) = after.strip_prefix(',') {
        return format!("{before}{after}");
    }
    let before = before.trim_end_matches("pci=");
    if let Some(before) = before.strip_suffix(ESCAPED_QUOTE)
        && let Some(after) = after.strip_prefix(ESCAPED_QUOTE)
    {
        return format!("{}{after}", before.trim_end_matches(' '));
    }
    format!("{}{after}", before.trim_end_matches(' '))
}

fn flags_of(entry: &str) -> &str {
    entry.split_once('@').map_or("", |(flags, _)| flags)
}

fn device_of(entry: &str) -> &str {
    entry.split_once('@').map_or(entry, |(_, device)| device)
}

fn is_for_same_device(entry: &str, other_entry: &str) -> bool {
    let device = device_of(entry);
    let other = device_of(other_entry);
    let address = device.parse::<PciAddress>().ok();
    device.eq_ignore_ascii_case(other) || (address.is_some() && address == other.parse().ok())
}

fn matches_port(device: &str, tree: &Tree, port: Id) -> bool {
    match device.strip_prefix("pci:") {
        Some(ids) => matches_ids(ids, tree, port),
        None => matches_path(device, tree, port),
    }
}

/// `ids` is `vendor:device`, and may go on with the subsystem's. An id that was not read agrees.
fn matches_ids(ids: &str, tree: &Tree, port: Id) -> bool {
    let function = tree.function(port);
    let (subvendor, subdevice) = function.subsystem_ids.unzip();
    let own_ids = [function.vendor_id, function.device_id, subvendor, subdevice];
    ids.split(':')
        .map(parse_hex::<u16>)
        .zip(own_ids)
        .all(|(given, own)| given == Some(ANY_ID) || own.is_none() || given == own)
}

/// `path` is an address, and then a slot for each level below it, as in `15:01.0/00.0/01.0`.
fn matches_path(path: &str, tree: &Tree, port: Id) -> bool {
    let mut lineage = tree.lineage(port);
    path.rsplit('/').all(|level| {
        let function = lineage.next();
        function.is_some_and(|id| is_address_or_slot(level, tree[id].address))
    })
}

fn is_address_or_slot(level: &str, address: PciAddress) -> bool {
    let is_address = |text: &str| text.parse().ok() == Some(address);
    is_address(level) || is_address(&format!("{:x}:{:02x}:{level}", address.domain, address.bus))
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
        assert_eq!(
            AcsOptions::all_in("pci=config_acs=$PORTS ro")
                .unwrap_err()
                .to_string(),
            "the entries of config_acs=$PORTS cannot be read, so they could not be kept"
        );
    }
}
