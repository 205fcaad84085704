//! Decides what the drop-in should hold.

use super::drop_in::DropIn;
use super::needs::{Evidence, Need, Needs};
use super::options::{AcsOptions, without_options};
use super::settings::Settings;
use crate::change::journal::Journal;
use crate::change::{Machine, Refusal};
use crate::data::counted;
use crate::model::Model;

/// The kernel's limit on x86 and arm64, with the final NUL.
const COMMAND_LINE_LIMIT: usize = 2048;

#[derive(Clone, Copy)]
pub struct Request {
    /// Also the ports that only draw a warning.
    pub with_peers: bool,
    /// Also the ports with no sign of ever having been wrong.
    pub every_port: bool,
    /// Take over someone else's file, and trust an old kernel to have `config_acs`.
    pub force: bool,
}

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
    fn unchanged(before: DropIn, reason: String) -> Result<Self, Refusal> {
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

    pub fn to_remove(before: DropIn) -> Result<Self, Refusal> {
        if !before.is_ours() {
            return Self::unchanged(before, "There is no drop-in to remove.".into());
        }
        let text = before.without_ours()?;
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

    /// With no `machine`, as for a dump, only the command line that was booted is known.
    pub fn to_write(
        model: &Model,
        machine: Option<&dyn Machine>,
        before: DropIn,
        request: Request,
    ) -> Result<Self, Refusal> {
        let settings = machine
            .map(|machine| Settings::read(machine))
            .unwrap_or_default();
        let journal = machine.map(|machine| Journal::load(machine)).transpose()?;
        let booted = model
            .snapshot
            .host
            .command_line
            .as_deref()
            .unwrap_or_default();

        let mut known = before.options()?;
        let mut carried = known.add_missing(&settings.with(&before.path, None).outcome()?.options);
        carried.extend(known.add_missing(&AcsOptions::in_effect(booted)?));
        let Request {
            with_peers,
            every_port,
            force,
        } = request;
        let needs = Evidence {
            model,
            journal: journal.as_ref(),
            options: &known,
            with_peers,
            every_port,
        }
        .needs();
        let planner = Planner::new(model, needs, settings, force)?;
        let options = planner.options_on_top_of(&known);

        let mut plan = planner.plan(before, options)?;
        carried.retain(|entry| {
            plan.options.config_acs.contains(entry)
                || plan.options.disable_acs_redir.contains(entry)
        });
        if !carried.is_empty() {
            let entries = carried.join(";");
            plan.notes.push(format!(
                "A second option replaces the first, so these present entries are kept: {entries}"
            ));
        }
        plan.notes.extend(planner.notes(&plan.options));
        Ok(plan)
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

fn predates_config_acs(model: &Model) -> bool {
    model
        .snapshot
        .host
        .kernel_version()
        .is_some_and(|version| version < (6, 11, 0))
}

impl<'a> Planner<'a> {
    fn new(
        model: &'a Model,
        needs: Needs,
        settings: Settings,
        force: bool,
    ) -> Result<Self, Refusal> {
        let is_old = predates_config_acs(model);
        let hard_need = needs
            .ports
            .iter()
            .find(|need| !need.is_kernel_default && !need.is_clearing_enough());
        if let Some(need) = hard_need.filter(|_| is_old && !force) {
            return Err(Refusal(format!(
                "{} needs {}, and before 6.11 Linux can only clear redirects at boot. Boot a newer kernel, or run setpci-acs at each boot. If this kernel's vendor has added config_acs, give --force",
                model.tree.describe(need.port),
                need.pattern
            )));
        }
        Ok(Self {
            model,
            uses_config_acs: !is_old || hard_need.is_some(),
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

    /// New entries go first, since the first match wins. One for the same address is replaced; the rest stay.
    fn options_on_top_of(&self, known: &AcsOptions) -> AcsOptions {
        let mut options = AcsOptions::default();
        for need in self.unmet_by(known) {
            let address = self.model.tree[need.port].address;
            if self.uses_config_acs {
                options
                    .config_acs
                    .push(format!("{}@{address}", need.pattern));
            } else if !need.is_kernel_default {
                options.disable_acs_redir.push(address.to_string());
            }
        }
        options.add_missing(known);
        options
    }

    fn plan(&self, before: DropIn, options: AcsOptions) -> Result<BootPlan, Refusal> {
        let now = self
            .settings
            .with(&before.path, before.text.as_deref())
            .outcome()?;
        let is_met_now = self.unmet_by(&now.options).is_empty();
        if before.is_ours() && now.options == options && before.options()? == options {
            let reason = format!("{} is up to date.", before.path);
            return BootPlan::unchanged(before, reason);
        }
        let takes_over = self.force && before.is_foreign() && !options.is_empty();
        if is_met_now && !before.is_ours() && !takes_over {
            let reason = self.why_nothing_is_written(&now.source);
            return BootPlan::unchanged(before, reason);
        }

        let text = before.with(&options)?;
        let then = self.settings.with(&before.path, Some(&text)).outcome()?;
        if then.options != options {
            if is_met_now {
                return BootPlan::unchanged(before, self.why_nothing_is_written(&then.source));
            }
            let advice = if then.options.is_empty() {
                "Make it add to that variable, as in GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX quiet\""
            } else {
                "Move its ACS option to GRUB_CMDLINE_LINUX in /etc/default/grub, whose entries are kept"
            };
            return Err(Refusal(format!(
                "{} would override the drop-in, so nothing is written. {advice}",
                then.source
            )));
        }
        self.check_length(&then.command_line)?;
        Ok(BootPlan {
            before,
            text: Some(text),
            options,
            unchanged_because: None,
            notes: Vec::new(),
        })
    }

    fn why_nothing_is_written(&self, source: &str) -> String {
        if !self.unmet_by(&AcsOptions::default()).is_empty() {
            format!("{source} already sets every port that needs it.")
        } else if self.needs.presumed_right > 0 {
            "Nothing is written: no port beside a GPU and its NIC redirects now, and with no IOMMU the kernel turns none on."
                .into()
        } else {
            "No boot option is needed.".into()
        }
    }

    /// The next command line is taken for the booted one, with the ACS options that GRUB's settings will hold.
    fn check_length(&self, configured: &str) -> Result<(), Refusal> {
        let booted = self
            .model
            .snapshot
            .host
            .command_line
            .as_deref()
            .unwrap_or_default();
        let options_length = configured.len() - without_options(configured)?.len();
        let length = without_options(booted)?.len() + options_length + 1;
        if length > COMMAND_LINE_LIMIT {
            return Err(Refusal(format!(
                "the kernel command line would be {length} bytes, and is cut at {COMMAND_LINE_LIMIT}. Shorten it, or run setpci-acs at each boot"
            )));
        }
        Ok(())
    }

    fn notes(&self, options: &AcsOptions) -> Vec<String> {
        let mut notes = Vec::new();
        if self.needs.presumed_right > 0 {
            notes.push(format!(
                "Left out, with no sign of a redirect: {}. If the firmware sets one and someone has cleared it since the boot, give --every-port.",
                counted(self.needs.presumed_right, "port")
            ));
        }
        if options.is_empty() {
            return notes;
        }
        let kernel_note = match self.model.snapshot.host.kernel_version() {
            _ if !self.uses_config_acs => {
                "Kernels before 6.11 ignore config_acs, so this uses disable_acs_redir."
            }
            None | Some((..6, ..) | (6, ..11, _)) => {
                "Kernels before 6.11 ignore config_acs, unless the vendor added it. Run check after the reboot."
            }
            Some((6, 11, _) | (6, 12, ..23) | (6, 13, ..11) | (6, 14, ..2)) => {
                "This kernel may mishandle config_acs: before the fix of April 2025 (6.12.23), only the first entry is applied and a 0 may not clear its bit. Run check after the reboot."
            }
            Some(_) => return notes,
        };
        notes.push(kernel_note.into());
        notes
    }
}
