//! The writes that a change needs of a machine, whether it is real or simulated.

use crate::files::Files;
use std::fs::File;
use std::io;

/// The files of a node that can be changed.
pub trait Machine: Files {
    /// One write call: the driver takes each as a whole value.
    fn write_value(&self, path: &str, text: &str) -> io::Result<()>;

    /// Overwrites part of a file, as a register in a config space.
    fn write_at(&self, path: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Atomic, and on disk when it returns. Makes missing folders, and keeps an existing file's
    /// owner and mode.
    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()>;

    fn remove(&self, path: &str) -> io::Result<()>;

    /// Only the owner of the lock's file can open it, and so hold it.
    fn lock(&self, path: &str) -> io::Result<Lock>;

    /// Looks without writing anything. False if it cannot tell.
    fn is_locked(&self, path: &str) -> bool;

    /// Removes what a kill left in the file's folder.
    fn clear_drafts_beside(&self, path: &str);

    /// Says whether it ran: not where the files stand in for another machine's.
    fn update_grub(&self) -> io::Result<bool>;
}

/// Held until dropped, or until the process dies.
#[derive(Default)]
pub struct Lock {
    _file: Option<File>,
}

/// A lock could not be opened, or another process kept it too long.
#[derive(Debug, thiserror::Error)]
#[error("cannot take {path}: {}", explain(.cause))]
pub struct LockError {
    path: &'static str,
    cause: io::Error,
}

impl Lock {
    pub(super) fn take(machine: &dyn Machine, path: &'static str) -> Result<Self, LockError> {
        machine
            .lock(path)
            .map_err(|cause| LockError { path, cause })
    }

    pub(super) fn holding(locked_file: File) -> Self {
        Self {
            _file: Some(locked_file),
        }
    }
}

/// The error, and what it usually means when it comes from one of the driver's files.
pub(super) fn explain(error: &io::Error) -> String {
    let hint = match error.raw_os_error().map(nix::Error::from_raw) {
        Some(nix::Error::EPERM) => "; kernel lockdown forbids this",
        Some(nix::Error::EINVAL | nix::Error::EIO) => "; the firmware's reason is in dmesg",
        _ if error.kind() == io::ErrorKind::PermissionDenied => "; run it as root",
        _ => "",
    };
    format!("{error}{hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lockdown_is_told_from_a_lack_of_root() {
        assert!(explain(&nix::Error::EPERM.into()).ends_with("; kernel lockdown forbids this"));
        assert!(explain(&nix::Error::EACCES.into()).ends_with("; run it as root"));
        assert_eq!(explain(&io::Error::other("gone")), "gone");
    }
}
