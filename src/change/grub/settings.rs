//! What `update-grub` will put on the kernel command line. Its settings are shell scripts, which
//! are read and not run.

use super::options::AcsOptions;
use super::script::{assignments, expand};
use super::{BootError, FOLDER, SIZE_LIMIT};
use crate::files::Files;
use std::collections::BTreeMap;

const MAIN_FILE: &str = "/etc/default/grub";
/// The start of every menu entry's command line.
const LINUX: &str = "GRUB_CMDLINE_LINUX";
/// Follows `LINUX` on the command line, so its options win.
const LINUX_DEFAULT: &str = "GRUB_CMDLINE_LINUX_DEFAULT";

/// GRUB's main file of settings, and its drop-ins.
#[derive(Clone, Default)]
pub(super) struct Settings {
    /// Each file's text, by its path. Paths sort in the order in which the files are run.
    scripts: BTreeMap<String, String>,
}

/// What running the settings would come to.
pub(super) struct Outcome {
    pub command_line: String,
    pub options: AcsOptions,
    /// The variable and the file that had the last word on those options.
    pub setting: String,
}

/// What is assumed of every shell condition, since none is run.
#[derive(Clone, Copy, PartialEq)]
enum Conditions {
    Hold,
    Fail,
}

impl Settings {
    pub fn read(files: &dyn Files) -> Self {
        let drop_ins = files
            .names(FOLDER)
            .into_iter()
            .map(|name| format!("{FOLDER}/{name}"))
            .filter(|path| is_run_by_update_grub(path));
        let mut scripts = BTreeMap::new();
        for path in drop_ins.chain([MAIN_FILE.to_owned()]) {
            if let Ok(text) = files.read_text(&path, SIZE_LIMIT) {
                scripts.insert(path, text);
            }
        }
        Self { scripts }
    }

    /// With `text` as the file at `path`. A file elsewhere than in the folder is taken to be run
    /// last.
    pub fn with(&self, path: &str, text: Option<&str>) -> Self {
        let key = if is_run_by_update_grub(path) {
            path.to_owned()
        } else {
            // A tilde sorts after the slash that every other path starts with.
            format!("~{path}")
        };
        let mut scripts = self.scripts.clone();
        scripts.insert(key, text.unwrap_or_default().to_owned());
        Self { scripts }
    }

    /// Refuses settings whose ACS options cannot be told from reading them, or will not all reach
    /// the kernel.
    pub fn outcome(&self) -> Result<Outcome, BootError> {
        let outcome = self.evaluate(Conditions::Hold)?;
        let otherwise = self.evaluate(Conditions::Fail)?;
        for (path, script) in &self.scripts {
            if has_conditional_option(script) {
                let setting = path.clone();
                return Err(BootError::ConditionalOption { setting });
            }
        }
        if outcome.options != otherwise.options {
            let setting = outcome.setting;
            return Err(BootError::ConditionalOption { setting });
        }
        let reaching_kernel = AcsOptions::in_effect(first_grub_command(&outcome.command_line))?;
        if reaching_kernel != outcome.options {
            let setting = outcome.setting;
            return Err(BootError::UnquotedSemicolon { setting });
        }
        Ok(outcome)
    }

    fn evaluate(&self, conditions: Conditions) -> Result<Outcome, BootError> {
        let mut variables = Variables::default();
        for (path, script) in &self.scripts {
            for assignment in assignments(script) {
                if !assignment.is_conditional || conditions == Conditions::Hold {
                    variables.assign(assignment.name, &assignment.value, path);
                }
            }
        }
        variables.outcome()
    }
}

/// The shell's variables, as the settings are run.
#[derive(Default)]
struct Variables<'a> {
    values: BTreeMap<String, String>,
    /// The file that last changed the ACS options in each variable.
    options_changed_in: BTreeMap<String, &'a str>,
}

impl<'a> Variables<'a> {
    fn get(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    fn assign(&mut self, name: String, unexpanded: &str, path: &'a str) {
        let value = expand(unexpanded, &self.values);
        if AcsOptions::in_effect(self.get(&name)).ok() != AcsOptions::in_effect(&value).ok() {
            self.options_changed_in.insert(name.clone(), path);
        }
        self.values.insert(name, value);
    }

    fn outcome(&self) -> Result<Outcome, BootError> {
        let variable = if AcsOptions::in_effect(self.get(LINUX_DEFAULT))?.is_empty() {
            LINUX
        } else {
            LINUX_DEFAULT
        };
        let file = self.options_changed_in.get(variable).unwrap_or(&MAIN_FILE);
        let command_line = format!("{} {}", self.get(LINUX), self.get(LINUX_DEFAULT));
        Ok(Outcome {
            options: AcsOptions::in_effect(&command_line)?,
            command_line,
            setting: format!("{variable} in {file}"),
        })
    }
}

pub(super) fn is_run_by_update_grub(path: &str) -> bool {
    let name = path
        .strip_prefix(FOLDER)
        .and_then(|rest| rest.strip_prefix('/'));
    name.is_some_and(|name| name.ends_with(".cfg") && !name.starts_with('.') && !name.contains('/'))
}

pub(super) fn has_conditional_option(script: &str) -> bool {
    let has_option =
        |value: &str| AcsOptions::all_in(value).is_ok_and(|options| !options.is_empty());
    assignments(script)
        .iter()
        .any(|assignment| assignment.is_conditional && has_option(&assignment.value))
}

/// The line up to its first `;` that is neither quoted nor escaped.
pub(super) fn first_grub_command(line: &str) -> &str {
    let mut open_quote = None;
    let mut is_escaped = false;
    for (at, character) in line.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if open_quote != Some('\'') => is_escaped = true,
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
        let scripts = BTreeMap::from([(MAIN_FILE.into(), main.into())]);
        let settings = Settings { scripts };
        let settings = settings.with("/etc/default/grub.d/config-acs.cfg", Some(ours));
        settings
            .with("/etc/default/grub.d/z.cfg", Some(last))
            .outcome()
            .unwrap()
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_grub_command() {
        assert_eq!(first_grub_command(r#"a="b;c" d\;e;f"#), r#"a="b;c" d\;e"#);
        assert_eq!(first_grub_command(r"a='b\';c"), r"a='b\'");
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
            by_default.setting,
            "GRUB_CMDLINE_LINUX_DEFAULT in /etc/default/grub"
        );

        let reset = outcome("", "GRUB_CMDLINE_LINUX=console=ttyS0");
        assert!(reset.options.is_empty());
        assert_eq!(
            reset.setting,
            "GRUB_CMDLINE_LINUX in /etc/default/grub.d/z.cfg"
        );
    }
}
