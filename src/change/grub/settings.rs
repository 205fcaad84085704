//! What `update-grub` will put on the kernel command line. Its settings are shell scripts, which are read and not run.

use super::options::AcsOptions;
use super::script::{Assignment, assignments, expand};
use super::{FOLDER, SIZE_LIMIT};
use crate::change::Refusal;
use crate::files::Files;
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
    let name = path
        .strip_prefix(FOLDER)
        .and_then(|rest| rest.strip_prefix('/'));
    name.is_some_and(|name| name.ends_with(".cfg") && !name.starts_with('.') && !name.contains('/'))
}

impl Settings {
    pub fn read(files: &dyn Files) -> Self {
        let mut paths: Vec<String> = files
            .names(FOLDER)
            .iter()
            .map(|name| format!("{FOLDER}/{name}"))
            .collect();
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
        let key = if is_run_by_update_grub(path) {
            path.to_owned()
        } else {
            format!("~{path}")
        };
        texts.insert(key, text.unwrap_or_default().to_owned());
        Self(texts)
    }

    /// Refuses settings whose ACS options cannot be told from reading them, or will not all reach the kernel.
    pub fn outcome(&self) -> Result<Outcome, Refusal> {
        let outcome = self.evaluate(Conditions::Hold)?;
        let otherwise = self.evaluate(Conditions::Fail)?;
        let mut conditional = self
            .0
            .iter()
            .find(|(_, text)| has_conditional_option(text))
            .map(|(path, _)| path);
        if outcome.options != otherwise.options {
            conditional = conditional.or(Some(&outcome.source));
        }
        if let Some(place) = conditional {
            return Err(Refusal(format!(
                "the ACS option of {place} depends on a condition, so its entries could not be kept as they are. Set it outside the condition, or add the entries there by hand"
            )));
        }
        if AcsOptions::in_effect(first_grub_command(&outcome.command_line))? != outcome.options {
            return Err(Refusal(format!(
                "GRUB ends the kernel's command line at a ; without quotes, so the ACS option of {} does not reach it whole. In GRUB's settings, write each value that has a ; as name=\\\"a;b\\\"",
                outcome.source
            )));
        }
        Ok(outcome)
    }

    fn evaluate(&self, conditions: Conditions) -> Result<Outcome, Refusal> {
        let mut values = BTreeMap::new();
        let mut last_changed_in: BTreeMap<String, &str> = BTreeMap::new();
        for (path, text) in &self.0 {
            for Assignment {
                name,
                value,
                is_conditional,
            } in assignments(text)
            {
                if is_conditional && conditions == Conditions::Fail {
                    continue;
                }
                let value = expand(&value, &values);
                let old = values
                    .insert(name.clone(), value.clone())
                    .unwrap_or_default();
                if AcsOptions::in_effect(&old).ok() != AcsOptions::in_effect(&value).ok() {
                    last_changed_in.insert(name, path);
                }
            }
        }
        let [always, by_default] =
            VARIABLES.map(|name| values.get(name).map_or("", String::as_str));
        let variable = if AcsOptions::in_effect(by_default)?.is_empty() {
            VARIABLES[0]
        } else {
            VARIABLES[1]
        };
        let command_line = format!("{always} {by_default}");
        Ok(Outcome {
            options: AcsOptions::in_effect(&command_line)?,
            command_line,
            source: format!(
                "{variable} in {}",
                last_changed_in.get(variable).unwrap_or(&MAIN_FILE)
            ),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Conditions {
    Hold,
    Fail,
}

pub fn has_conditional_option(script: &str) -> bool {
    let has_option =
        |value: &str| AcsOptions::all_in(value).is_ok_and(|options| !options.is_empty());
    assignments(script)
        .iter()
        .any(|assignment| assignment.is_conditional && has_option(&assignment.value))
}

/// The line up to its first `;` that is neither quoted nor escaped.
pub fn first_grub_command(line: &str) -> &str {
    let mut open_quote = None;
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' if open_quote != Some('\'') => _ = characters.next(),
            _ if open_quote == Some(character) => open_quote = None,
            '"' | '\'' if open_quote.is_none() => open_quote = Some(character),
            ';' if open_quote.is_none() => return &line[..at],
            _ => {}
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(main: &str, last: &str) -> Outcome {
        let ours = r#"GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX pci=config_acs=\"0@1a:00.0\"""#;
        let settings = Settings(BTreeMap::from([(MAIN_FILE.into(), main.into())]));
        let settings = settings.with("/etc/default/grub.d/config-acs.cfg", Some(ours));
        settings
            .with("/etc/default/grub.d/z.cfg", Some(last))
            .outcome()
            .unwrap()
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
        let by_default = outcome(
            "ACS=1@1b:00.0\nexport GRUB_CMDLINE_LINUX_DEFAULT=\"ro\\\n pci=config_acs=$ACS\"",
            "",
        );
        assert_eq!(by_default.options.config_acs, ["1@1b:00.0"]);
        assert_eq!(
            by_default.source,
            "GRUB_CMDLINE_LINUX_DEFAULT in /etc/default/grub"
        );

        let reset = outcome("", "GRUB_CMDLINE_LINUX=console=ttyS0");
        assert!(reset.options.is_empty());
        assert_eq!(
            reset.source,
            "GRUB_CMDLINE_LINUX in /etc/default/grub.d/z.cfg"
        );
    }
}
