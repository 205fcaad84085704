//! Why the boot files were not changed, or the change will not reach the kernel.

use super::install::MENU;
use super::plan::COMMAND_LINE_LIMIT;
use crate::model::acs::Pattern;
use std::io;

/// A refusal or a failure of `write-grub-acs`. A `setting` names a variable and its file, or a
/// file alone.
#[derive(Debug, thiserror::Error)]
pub enum BootError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("{path} is over the limit of 1 MiB")]
    TooLarge { path: String },
    #[error("{path} is not UTF-8 text")]
    NotUtf8 { path: String },

    #[error("the entries of {option} cannot be read, so they could not be kept")]
    UnreadableOption { option: String },
    #[error(
        "the ACS option of {setting} depends on a condition, so its entries could not be kept as \
         they are. Set it outside the condition, or add the entries there by hand"
    )]
    ConditionalOption { setting: String },
    #[error(
        "GRUB ends the kernel's command line at a ; without quotes, so the ACS option of \
         {setting} does not reach it whole. In GRUB's settings, write each value that has a ; as \
         name=\\\"a;b\\\""
    )]
    UnquotedSemicolon { setting: String },

    #[error(
        "{port} needs {pattern}, and before 6.11 Linux can only clear redirects at boot. Boot a \
         newer kernel, or run setpci-acs at each boot. If this kernel's vendor has added \
         config_acs, give --force"
    )]
    KernelTooOld { port: String, pattern: Pattern },
    #[error(
        "{setting} would override the drop-in, so nothing is written. Make it add to that \
         variable, as in GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX quiet\""
    )]
    VariableOverwritten { setting: String },
    #[error(
        "{setting} would override the drop-in, so nothing is written. Move its ACS option to \
         GRUB_CMDLINE_LINUX in /etc/default/grub, whose entries are kept"
    )]
    OptionOverridden { setting: String },
    #[error(
        "the kernel command line would be {length} bytes, and is cut at {COMMAND_LINE_LIMIT}. \
         Shorten it, or run setpci-acs at each boot"
    )]
    CommandLineTooLong { length: usize },

    #[error("{path} was changed meanwhile, so nothing is written. Run this again")]
    ChangedMeanwhile { path: String },
    #[error("cannot write {path}: {cause}")]
    Unwritable { path: String, cause: io::Error },
    #[error("update-grub failed ({cause})")]
    UpdateGrubFailed { cause: io::Error },
    #[error("{cause}. {path} is as it was")]
    RolledBack { path: String, cause: Box<BootError> },
    #[error(
        "{path} is written, but the first kernel in {MENU} does not get its option. Look for \
         what overrides it under /etc/default and /etc/grub.d"
    )]
    NotInMenu { path: String },
}
