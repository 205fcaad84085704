//! Decides what the drop-in should hold.

use super::needs::{Evidence, Need, Needs};
use super::options::without_options;
use super::settings::{Outcome, Settings};
use super::{AcsOptions, BootError, DropIn};
use crate::change::journal::Journal;
use crate::change::{Machine, Refusal};
use crate::data::counted;
use crate::data::host::KernelVersion;
use crate::model::Model;

/// The kernel's limit on x86 and arm64, with the final NUL.
pub(super) const COMMAND_LINE_LIMIT: usize = 2048;

const FIRST_WITH_CONFIG_ACS: KernelVersion = KernelVersion::new(6, 11, 0);

/// What the user asked for.
#[derive(Clone, Copy)]
pub struct Request {
    /// Also the ports that only draw a warning.
    pub with_peers: bool,
    /// Also the ports with no sign of ever having been wrong.
    pub every_port: bool,
    /// Take over someone else's file, and trust an old kernel to have `config_acs`.
    pub force: bool,
}

/// The drop-in as it is, and as it should be.
pub struct BootPlan {
    pub before: DropIn,
    /// What the file should hold. None for no file.
    pub text: Option<String>,
    /// Ours, in that text.
    pub options: AcsOptions,
    /// Why the file stays as it is, if it does.
    pub unchanged_because: Option<String>,
    pub notes: Vec<String>,
}

impl BootPlan {
    /// Gives each port that needs it an entry, and keeps every entry that there is. With no
    /// `machine`, as for a dump, only the command line that was booted is known.
    pub fn to_write(
        model: &Model,
        machine: Option<&dyn Machine>,
        before: DropIn,
        request: Request,
    ) -> Result<Self, Refusal> {
        let mut settings = Settings::default();
        let mut journal = None;
        if let Some(machine) = machine {
            settings = Settings::read(machine);
            journal = Some(Journal::load(machine)?);
        }
        let present = PresentEntries::gather(model, &settings, &before)?;
        let evidence = Evidence {
            model,
            journal: journal.as_ref(),
            options: &present.options,
        };
        let planner = Planner::new(model, evidence.needs(request), settings, request.force)?;
        let mut plan = planner.plan(before, planner.options_on_top_of(&present.options))?;
        plan.notes.extend(present.note_on_those_kept(&plan.options));
        plan.notes.extend(planner.note_on_ports_left_out());
        if !plan.options.is_empty() {
            plan.notes
                .extend(planner.note_on_kernel().map(String::from));
        }
        Ok(plan)
    }

    /// Takes out our heading and options, and nothing else.
    pub(crate) fn to_remove(before: DropIn) -> Result<Self, BootError> {
        if !before.is_ours() {
            return Self::unchanged(before, "There is no drop-in to remove.".into());
        }
        let text = before.text_without_ours()?;
        let mut notes = Vec::new();
        if before.backup.is_some() {
            notes.push("The file that it replaced comes back.".into());
        }
        if text != before.backup {
            notes.push("The lines that others added to it stay.".into());
        }
        Ok(Self {
            before,
            text,
            options: AcsOptions::default(),
            unchanged_because: None,
            notes,
        })
    }

    fn unchanged(before: DropIn, reason: String) -> Result<Self, BootError> {
        let options = if before.is_ours() {
            before.options()?
        } else {
            AcsOptions::default()
        };
        Ok(Self {
            text: before.text.clone(),
            before,
            options,
            unchanged_because: Some(reason),
            notes: Vec::new(),
        })
    }

    /// Whether it rewrites someone else's file, of which a backup is then kept.
    pub(crate) fn takes_over_file(&self) -> bool {
        self.before.is_foreign() && self.unchanged_because.is_none()
    }

    /// Whether the file gets back all that its backup holds, so that the backup can go.
    pub(super) fn restores_backup(&self) -> bool {
        match (&self.text, &self.before.backup) {
            (Some(text), Some(backup)) => self.options.is_empty() && text.starts_with(backup),
            _ => false,
        }
    }
}

/// The entries in the drop-in, in GRUB's other settings and on the booted command line.
struct PresentEntries {
    options: AcsOptions,
    /// Those that the drop-in does not have yet.
    from_elsewhere: Vec<String>,
}

impl PresentEntries {
    fn gather(model: &Model, settings: &Settings, drop_in: &DropIn) -> Result<Self, BootError> {
        let mut options = drop_in.options()?;
        let in_other_settings = settings.with(&drop_in.path, None).outcome()?.options;
        let booted = AcsOptions::in_effect(booted_command_line(model))?;
        let mut from_elsewhere = options.add_missing(&in_other_settings);
        from_elsewhere.extend(options.add_missing(&booted));
        Ok(Self {
            options,
            from_elsewhere,
        })
    }

    fn note_on_those_kept(mut self, planned: &AcsOptions) -> Option<String> {
        self.from_elsewhere.retain(|entry| planned.contains(entry));
        if self.from_elsewhere.is_empty() {
            return None;
        }
        Some(format!(
            "A second option replaces the first, so these present entries are kept: {}",
            self.from_elsewhere.join(";")
        ))
    }
}

struct Planner<'a> {
    model: &'a Model,
    needs: Needs,
    settings: Settings,
    /// False where the entries must go in `disable_acs_redir`.
    uses_config_acs: bool,
    force: bool,
}

impl<'a> Planner<'a> {
    fn new(
        model: &'a Model,
        needs: Needs,
        settings: Settings,
        force: bool,
    ) -> Result<Self, BootError> {
        Ok(Self {
            model,
            uses_config_acs: should_use_config_acs(model, &needs, force)?,
            needs,
            settings,
            force,
        })
    }

    fn unmet_by(&self, options: &AcsOptions) -> Vec<&Need> {
        let is_met = |need: &Need| need.is_met_by(options, &self.model.tree, self.uses_config_acs);
        self.needs
            .ports
            .iter()
            .filter(|need| !is_met(need))
            .collect()
    }

    /// New entries go first, since the first match wins. One for the same address is replaced; the
    /// rest stay.
    fn options_on_top_of(&self, present: &AcsOptions) -> AcsOptions {
        let mut options = AcsOptions::default();
        for need in self.unmet_by(present) {
            let address = self.model.tree[need.port].address;
            if self.uses_config_acs {
                let entry = format!("{}@{address}", need.pattern);
                options.config_acs.push(entry);
            } else if !need.is_kernel_default {
                options.disable_acs_redir.push(address.to_string());
            }
        }
        options.add_missing(present);
        options
    }

    /// Writes `options` only if they are needed, and will reach the kernel.
    fn plan(&self, before: DropIn, options: AcsOptions) -> Result<BootPlan, BootError> {
        let as_it_is = self.settings.with(&before.path, before.text.as_deref());
        let now = as_it_is.outcome()?;
        if before.is_ours() && now.options == options && before.options()? == options {
            let reason = format!("{} is up to date.", before.path);
            return BootPlan::unchanged(before, reason);
        }
        let is_met_now = self.unmet_by(&now.options).is_empty();
        let takes_over = self.force && before.is_foreign() && !options.is_empty();
        if is_met_now && !before.is_ours() && !takes_over {
            return BootPlan::unchanged(before, self.why_nothing_is_written(&now.setting));
        }

        let text = before.text_with(&options)?;
        let then = self.settings.with(&before.path, Some(&text)).outcome()?;
        if then.options != options {
            if is_met_now {
                return BootPlan::unchanged(before, self.why_nothing_is_written(&then.setting));
            }
            return Err(overridden_by(then));
        }
        check_length(booted_command_line(self.model), &then.command_line)?;
        Ok(BootPlan {
            before,
            text: Some(text),
            options,
            unchanged_because: None,
            notes: Vec::new(),
        })
    }

    fn why_nothing_is_written(&self, setting: &str) -> String {
        if !self.unmet_by(&AcsOptions::default()).is_empty() {
            format!("{setting} already sets every port that needs it.")
        } else if self.needs.presumed_right > 0 {
            "Nothing is written: no port beside a GPU and its NIC redirects now, and with no \
             IOMMU the kernel turns none on."
                .into()
        } else {
            "No boot option is needed.".into()
        }
    }

    fn note_on_ports_left_out(&self) -> Option<String> {
        if self.needs.presumed_right == 0 {
            return None;
        }
        Some(format!(
            "Left out, with no sign of a redirect: {}. If the firmware sets one and someone has \
             cleared it since the boot, give --every-port.",
            counted(self.needs.presumed_right, "port")
        ))
    }

    fn note_on_kernel(&self) -> Option<&'static str> {
        if !self.uses_config_acs {
            return Some("Kernels before 6.11 ignore config_acs, so this uses disable_acs_redir.");
        }
        let version = self.model.snapshot.host.kernel_version();
        if version.is_none_or(|version| version < FIRST_WITH_CONFIG_ACS) {
            return Some(
                "Kernels before 6.11 ignore config_acs, unless the vendor added it. Run check \
                 after the reboot.",
            );
        }
        if version.is_some_and(mishandles_config_acs) {
            return Some(
                "This kernel may mishandle config_acs: before the fix of April 2025 (6.12.23), \
                 only the first entry is applied and a 0 may not clear its bit. Run check after \
                 the reboot.",
            );
        }
        None
    }
}

fn booted_command_line(model: &Model) -> &str {
    let command_line = &model.snapshot.host.command_line;
    command_line.as_deref().unwrap_or_default()
}

/// An old kernel gets `disable_acs_redir` if that is enough, and `config_acs` only by force.
fn should_use_config_acs(model: &Model, needs: &Needs, force: bool) -> Result<bool, BootError> {
    let version = model.snapshot.host.kernel_version();
    if version.is_none_or(|version| version >= FIRST_WITH_CONFIG_ACS) {
        return Ok(true);
    }
    let beyond_clearing = needs
        .ports
        .iter()
        .find(|need| !need.is_kernel_default && !need.is_clearing_enough());
    match beyond_clearing {
        None => Ok(false),
        Some(_) if force => Ok(true),
        Some(need) => Err(BootError::KernelTooOld {
            port: model.tree.describe(need.port),
            pattern: need.pattern,
        }),
    }
}

fn mishandles_config_acs(version: KernelVersion) -> bool {
    matches!(
        (version.major, version.minor, version.patch),
        (6, 11, _) | (6, 12, ..23) | (6, 13, ..11) | (6, 14, ..2)
    )
}

/// For an outcome that lacks the drop-in's options.
fn overridden_by(outcome: Outcome) -> BootError {
    let setting = outcome.setting;
    if outcome.options.is_empty() {
        BootError::VariableOverwritten { setting }
    } else {
        BootError::OptionOverridden { setting }
    }
}

/// The next command line is taken for the booted one, with the ACS options that GRUB's settings
/// will hold.
fn check_length(booted: &str, configured: &str) -> Result<(), BootError> {
    let options_length = configured.len() - without_options(configured)?.len();
    let length = without_options(booted)?.len() + options_length + "\0".len();
    if length > COMMAND_LINE_LIMIT {
        return Err(BootError::CommandLineTooLong { length });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_counts_the_new_option_and_the_nul_but_not_the_old_option() {
        // The option has 25 bytes, with its space.
        let configured = "ro pci=config_acs=0@1a:00.0";
        let booted = |length| format!("{} pci=config_acs=1@1b:00.0", "x".repeat(length));
        assert!(check_length(&booted(2022), configured).is_ok());
        assert!(matches!(
            check_length(&booted(2023), configured),
            Err(BootError::CommandLineTooLong { length: 2049 })
        ));
    }

    #[test]
    fn each_series_has_its_own_first_release_with_the_fix() {
        let before_fix = [(6, 11, 11), (6, 12, 22), (6, 13, 10), (6, 14, 1)];
        let with_fix = [(6, 12, 23), (6, 13, 11), (6, 14, 2), (6, 15, 0)];
        let mishandles =
            |(major, minor, patch)| mishandles_config_acs(KernelVersion::new(major, minor, patch));
        assert_eq!(before_fix.map(mishandles), [true; 4]);
        assert_eq!(with_fix.map(mishandles), [false; 4]);
    }
}
