//! What `update-grub` will put on the kernel command line. Its settings are shell scripts, which are read and not run.

use super::options::AcsOptions;
use super::{FOLDER, SIZE_LIMIT};
use crate::change::Refusal;
use crate::collect::Files;
use std::collections::BTreeMap;

const MAIN_FILE: &str = "/etc/default/grub";
/// The command line has them in this order.
const VARIABLES: [&str; 2] = ["GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT"];

/// Each file's text, by its path. Paths sort in the order in which the files are run.
#[derive(Clone, Default)]
pub struct Settings(BTreeMap<String, String>);

#[derive(Default)]
pub struct Outcome {
    pub command_line: String,
    pub options: AcsOptions,
    /// The variable and the file that had the last word on those options.
    pub source: String,
}

pub fn is_run_by_update_grub(path: &str) -> bool {
    let name = path.strip_prefix(FOLDER).and_then(|rest| rest.strip_prefix('/'));
    name.is_some_and(|name| name.ends_with(".cfg") && !name.starts_with('.') && !name.contains('/'))
}

impl Settings {
    pub fn read(files: &dyn Files) -> Self {
        let mut paths: Vec<String> = files.names(FOLDER).iter().map(|name| format!("{FOLDER}/{name}")).collect();
        paths.retain(|path| is_run_by_update_grub(path));
        paths.push(MAIN_FILE.into());
        let mut texts = BTreeMap::new();
        for path in paths {
            if let Ok(text) = files.read_text(&path, SIZE_LIMIT) {
                texts.insert(path, text);
            }
        }
        Self(texts)
    }

    /// With `text` as the file at `path`. A file elsewhere than in the folder is taken to be run last.
    pub fn with(&self, path: &str, text: Option<&str>) -> Self {
        let mut texts = self.0.clone();
        let key = if is_run_by_update_grub(path) { path.to_owned() } else { format!("~{path}") };
        texts.insert(key, text.unwrap_or_default().to_owned());
        Self(texts)
    }

    pub fn outcome(&self) -> Result<Outcome, Refusal> {
        let mut values = BTreeMap::new();
        let mut last_changed_in: BTreeMap<String, &str> = BTreeMap::new();
        for (path, text) in &self.0 {
            for word in shell_words(text) {
                let Some((name, value)) = word.split_once('=') else { continue };
                let value = expand(value, &values);
                let old = values.insert(name.to_owned(), value.clone()).unwrap_or_default();
                if VARIABLES.contains(&name) && AcsOptions::in_effect(&old).ok() != AcsOptions::in_effect(&value).ok() {
                    last_changed_in.insert(name.to_owned(), path);
                }
            }
        }
        let [always, by_default] = VARIABLES.map(|name| values.get(name).map_or("", String::as_str));
        let variable = if AcsOptions::in_effect(by_default)?.is_empty() { VARIABLES[0] } else { VARIABLES[1] };
        let command_line = format!("{always} {by_default}");
        Ok(Outcome {
            options: AcsOptions::in_effect(&command_line)?,
            command_line,
            source: format!("{variable} in {}", last_changed_in.get(variable).unwrap_or(&MAIN_FILE)),
        })
    }
}

/// Every assignment counts, whatever condition it stands under.
fn shell_words(script: &str) -> impl Iterator<Item = String> {
    shlex::Shlex::new(script).map(|word| word.trim_end_matches(';').to_owned())
}

/// Any form of `${NAME…}` is taken for the plain value, which is what the usual `:-` and `:+` idioms come to.
fn expand(text: &str, values: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, reference)) = rest.split_once('$') {
        expanded.push_str(before);
        let inner = reference.trim_start_matches('{');
        let name_length = inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inner.len());
        let (name, after_name) = inner.split_at(name_length);
        expanded.push_str(values.get(name).map_or("", String::as_str));
        rest = after_name;
        if let Some((operator, after)) = after_name.split_once('}').filter(|_| reference.starts_with('{')) {
            expanded.push_str(if operator.ends_with(' ') { " " } else { "" });
            rest = after;
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(main: &str, last: &str) -> Outcome {
        let ours = r#"GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX pci=config_acs=\"0@1a:00.0\"""#;
        let settings = Settings(BTreeMap::from([(MAIN_FILE.into(), main.into())]));
        let settings = settings.with("/etc/default/grub.d/config-acs.cfg", Some(ours));
        settings.with("/etc/default/grub.d/z.cfg", Some(last)).outcome().unwrap()
    }

    #[test]
    fn the_drop_in_wins_over_earlier_settings_and_comments() {
        let main = "# it's off: GRUB_CMDLINE_LINUX_DEFAULT=pci=config_acs=1@1b:00.0
            GRUB_DISTRIBUTOR=`lsb_release -i -s 2> /dev/null || echo Debian`
            GRUB_CMDLINE_LINUX='pci=config_acs=1@1b:00.0'";
        let last = r#"GRUB_CMDLINE_LINUX="${GRUB_CMDLINE_LINUX:+$GRUB_CMDLINE_LINUX }quiet""#;
        assert_eq!(outcome(main, last).options.config_acs, ["0@1a:00.0"]);
    }

    #[test]
    fn the_default_variable_and_later_files_win_over_the_drop_in() {
        let by_default = outcome("ACS=1@1b:00.0\nexport GRUB_CMDLINE_LINUX_DEFAULT=\"ro\\\n pci=config_acs=$ACS\"", "");
        assert_eq!(by_default.options.config_acs, ["1@1b:00.0"]);
        assert_eq!(by_default.source, "GRUB_CMDLINE_LINUX_DEFAULT in /etc/default/grub");

        let reset = outcome("", "GRUB_CMDLINE_LINUX=console=ttyS0");
        assert!(reset.options.is_empty());
        assert_eq!(reset.source, "GRUB_CMDLINE_LINUX in /etc/default/grub.d/z.cfg");
    }
}
