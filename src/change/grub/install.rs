//! Writes the drop-in, and has GRUB take it into its menu.

use super::drop_in::DropIn;
use super::options::AcsOptions;
use super::plan::BootPlan;
use super::settings::{Settings, first_grub_command, is_run_by_update_grub};
use crate::change::transaction::take_lock;
use crate::change::{Lock, Machine, Refusal};
use crate::files::Files;

/// Apart from the lock for other changes, so that a question left open here holds up no undo.
const LOCK: &str = "/run/rdmascope/grub.lock";
const MENU: &str = "/boot/grub/grub.cfg";

/// The right to change the boot files. Take it before reading them, and hold it over the question.
pub struct Installer<'a> {
    machine: &'a dyn Machine,
    _lock: Lock,
}

/// It is there from before the drop-in changes until `update-grub` has finished.
fn marker_path(drop_in: &DropIn) -> String {
    format!("{}.unfinished", drop_in.path)
}

fn has_marker(files: &dyn Files, drop_in: &DropIn) -> bool {
    files.open(&marker_path(drop_in)).is_ok()
}

/// The options of the menu's first kernel. None where the menu does not show them.
fn options_in_menu(files: &dyn Files) -> Option<AcsOptions> {
    let menu = files.read_text(MENU, 16 << 20).ok()?;
    let line = menu
        .lines()
        .find(|line| line.trim_start().starts_with("linux") && line.contains("vmlinu"))?;
    AcsOptions::in_effect(first_grub_command(line)).ok()
}

/// Whether GRUB's menu is behind its settings, as after an interrupted `update-grub`.
pub fn is_menu_stale(files: &dyn Files, drop_in: &DropIn) -> bool {
    if has_marker(files, drop_in) {
        return true;
    }
    let Some(in_menu) = options_in_menu(files).filter(|_| is_run_by_update_grub(&drop_in.path))
    else {
        return false;
    };
    Settings::read(files)
        .outcome()
        .is_ok_and(|outcome| outcome.options != in_menu)
}

impl<'a> Installer<'a> {
    pub fn begin(machine: &'a dyn Machine, path: &str) -> Result<Self, Refusal> {
        let lock = take_lock(machine, LOCK)?;
        machine.clear_drafts_beside(path);
        Ok(Self {
            machine,
            _lock: lock,
        })
    }

    /// Says whether `update-grub` ran. If that fails, the files are put back.
    pub fn install(&self, plan: &BootPlan) -> Result<bool, Refusal> {
        let (before, path) = (&plan.before, &plan.before.path);
        if DropIn::read(self.machine, path)? != *before {
            return Err(Refusal(format!(
                "{path} was changed meanwhile, so nothing is written. Run this again"
            )));
        }
        let was_unfinished = has_marker(self.machine, before);
        self.put(
            &marker_path(before),
            Some("update-grub has yet to finish. Run rdmascope write-grub-acs again.\n"),
        )?;
        let has_run = match self.write_and_update(plan) {
            Ok(has_run) => has_run,
            Err(Refusal(cause)) => {
                self.put(path, before.text.as_deref())?;
                self.put(&before.backup_path(), before.backup.as_deref())?;
                if !was_unfinished {
                    self.put(&marker_path(before), None)?;
                }
                return Err(Refusal(format!("{cause}. {path} is as it was")));
            }
        };
        self.drop_restored_backup(plan)?;
        self.put(&marker_path(before), None)?;
        if has_run {
            self.check_menu(plan)?;
        }
        Ok(has_run)
    }

    fn write_and_update(&self, plan: &BootPlan) -> Result<bool, Refusal> {
        if plan.before.is_foreign() && plan.unchanged_because.is_none() {
            self.put(&plan.before.backup_path(), plan.before.text.as_deref())?;
        }
        self.put(&plan.before.path, plan.text.as_deref())?;
        self.machine
            .update_grub()
            .map_err(|error| Refusal(format!("update-grub failed ({error})")))
    }

    fn drop_restored_backup(&self, plan: &BootPlan) -> Result<(), Refusal> {
        match (&plan.text, &plan.before.backup) {
            (Some(text), Some(backup)) if plan.options.is_empty() && text.starts_with(backup) => {
                self.put(&plan.before.backup_path(), None)
            }
            _ => Ok(()),
        }
    }

    /// The settings can do more than reading them shows, such as run another script.
    fn check_menu(&self, plan: &BootPlan) -> Result<(), Refusal> {
        let should_be_in_menu =
            !plan.options.is_empty() && is_run_by_update_grub(&plan.before.path);
        if should_be_in_menu
            && options_in_menu(self.machine).is_some_and(|in_menu| in_menu != plan.options)
        {
            return Err(Refusal(format!(
                "{} is written, but the first kernel in {MENU} does not get its option. Look for what overrides it under /etc/default and /etc/grub.d",
                plan.before.path
            )));
        }
        Ok(())
    }

    /// Makes the file hold `text`, or removes it. One that is so already is not touched.
    fn put(&self, path: &str, text: Option<&str>) -> Result<(), Refusal> {
        if super::read_if_there(self.machine, path)?.as_deref() == text {
            return Ok(());
        }
        let written = match text {
            Some(text) => self.machine.replace(path, text.as_bytes()),
            None => self.machine.remove(path),
        };
        written.map_err(|error| Refusal(format!("cannot write {path}: {error}")))
    }
}
