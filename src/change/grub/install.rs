//! Writes the drop-in, and has GRUB take it into its menu.

use super::settings::{Settings, first_grub_command, is_run_by_update_grub};
use super::{AcsOptions, BootError, BootPlan, DropIn, read_if_there};
use crate::change::{Lock, Machine, Refusal};
use crate::files::Files;

/// Apart from the lock for other changes, so that a question left open here holds up no undo.
const LOCK: &str = "/run/rdmascope/grub.lock";
pub(super) const MENU: &str = "/boot/grub/grub.cfg";
const MENU_SIZE_LIMIT: usize = 16 << 20;
const MARKER_TEXT: &str = "update-grub has yet to finish. Run rdmascope write-grub-acs again.\n";

/// The right to change the boot files. Take it before reading them, and hold it over the question.
pub struct Installer<'a> {
    machine: &'a dyn Machine,
    _lock: Lock,
}

/// Whether `update-grub` was run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MenuUpdate {
    Done,
    /// The files stand in for another machine's.
    Skipped,
}

impl<'a> Installer<'a> {
    /// Takes the lock, and clears what a kill left beside the drop-in at `path`.
    pub fn begin(machine: &'a dyn Machine, path: &str) -> Result<Self, Refusal> {
        let lock = Lock::take(machine, LOCK)?;
        machine.clear_drafts_beside(path);
        Ok(Self {
            machine,
            _lock: lock,
        })
    }

    /// Writes the drop-in and runs `update-grub`. If either fails, the files are put back.
    pub fn install(&self, plan: &BootPlan) -> Result<MenuUpdate, Refusal> {
        let before = &plan.before;
        let path = before.path.clone();
        if DropIn::read(self.machine, &path)? != *before {
            return Err(BootError::ChangedMeanwhile { path }.into());
        }
        let had_marker = has_marker(self.machine, before);
        self.put(&marker_path(before), Some(MARKER_TEXT))?;
        let update = match self.write_and_update(plan) {
            Ok(update) => update,
            Err(cause) => {
                self.roll_back(before, had_marker)?;
                let cause = Box::new(cause);
                return Err(BootError::RolledBack { path, cause }.into());
            }
        };
        if plan.restores_backup() {
            self.put(&before.backup_path(), None)?;
        }
        self.put(&marker_path(before), None)?;
        if update == MenuUpdate::Done && self.is_missing_from_menu(plan) {
            return Err(BootError::NotInMenu { path }.into());
        }
        Ok(update)
    }

    fn write_and_update(&self, plan: &BootPlan) -> Result<MenuUpdate, BootError> {
        let before = &plan.before;
        if plan.takes_over_file() {
            self.put(&before.backup_path(), before.text.as_deref())?;
        }
        self.put(&before.path, plan.text.as_deref())?;
        match self.machine.update_grub() {
            Ok(true) => Ok(MenuUpdate::Done),
            Ok(false) => Ok(MenuUpdate::Skipped),
            Err(cause) => Err(BootError::UpdateGrubFailed { cause }),
        }
    }

    /// An earlier run's marker stays, since the menu is still behind.
    fn roll_back(&self, before: &DropIn, had_marker: bool) -> Result<(), BootError> {
        self.put(&before.path, before.text.as_deref())?;
        self.put(&before.backup_path(), before.backup.as_deref())?;
        if !had_marker {
            self.put(&marker_path(before), None)?;
        }
        Ok(())
    }

    /// The settings can do more than reading them shows, such as run another script.
    fn is_missing_from_menu(&self, plan: &BootPlan) -> bool {
        !plan.options.is_empty()
            && is_run_by_update_grub(&plan.before.path)
            && options_in_menu(self.machine).is_some_and(|in_menu| in_menu != plan.options)
    }

    /// Makes the file hold `text`, or removes it. One that is so already is not touched.
    fn put(&self, path: &str, text: Option<&str>) -> Result<(), BootError> {
        if read_if_there(self.machine, path)?.as_deref() == text {
            return Ok(());
        }
        let written = match text {
            Some(text) => self.machine.replace(path, text.as_bytes()),
            None => self.machine.remove(path),
        };
        written.map_err(|cause| BootError::Unwritable {
            path: path.to_owned(),
            cause,
        })
    }
}

/// Whether GRUB's menu is behind its settings, as after an interrupted `update-grub`.
pub fn is_menu_stale(files: &dyn Files, drop_in: &DropIn) -> bool {
    if has_marker(files, drop_in) {
        return true;
    }
    if !is_run_by_update_grub(&drop_in.path) {
        return false;
    }
    let Some(in_menu) = options_in_menu(files) else {
        return false;
    };
    let outcome = Settings::read(files).outcome();
    outcome.is_ok_and(|outcome| outcome.options != in_menu)
}

/// The marker is there from before the drop-in changes until `update-grub` has finished.
fn marker_path(drop_in: &DropIn) -> String {
    format!("{}.unfinished", drop_in.path)
}

fn has_marker(files: &dyn Files, drop_in: &DropIn) -> bool {
    files.open(&marker_path(drop_in)).is_ok()
}

/// The options of the menu's first kernel. None where the menu does not show them.
fn options_in_menu(files: &dyn Files) -> Option<AcsOptions> {
    let menu = files.read_text(MENU, MENU_SIZE_LIMIT).ok()?;
    let line = menu.lines().find(|line| loads_kernel(line))?;
    AcsOptions::in_effect(first_grub_command(line)).ok()
}

/// A memory test is loaded by `linux` too, but is called neither vmlinuz nor vmlinux.
fn loads_kernel(line: &str) -> bool {
    line.trim_start().starts_with("linux") && line.contains("vmlinu")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Memory;

    #[test]
    fn the_menus_options_are_those_that_reach_its_first_kernel() {
        let mut files = Memory::default();
        files.put(
            MENU,
            "linux /memtest.bin\n\
             linux /vmlinuz-new pci=config_acs=0@1a:00.0;1@1b:00.0\n\
             linux /vmlinuz-old pci=config_acs=1@1c:00.0\n",
        );
        assert_eq!(options_in_menu(&files).unwrap().config_acs, ["0@1a:00.0"]);
    }
}
