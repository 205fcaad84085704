//! Writes a file beside its target and renames it, so that a full disk or a kill leaves the old
//! one whole.

use log::debug;
use nix::dir::Dir;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstatat};
use nix::unistd::{UnlinkatFlags, gethostname, unlinkat};
use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

const PREFIX: &str = ".rdmascope-";
const RANDOM_LETTERS: usize = 6;
pub(super) const NEW_FILE_MODE: u32 = 0o644;
/// Until a draft has the old file's owner and mode, no one else may open it.
const PRIVATE_MODE: u32 = 0o600;

/// A temporary file. It is locked while it is written, which tells it from one that a kill left
/// behind.
///
/// Create it, write to [`Draft::file`], then publish it. Dropping it before that removes it.
pub struct Draft<'a> {
    folder: &'a OwnedFd,
    name: String,
    pub file: File,
}

impl<'a> Draft<'a> {
    /// For a file that does not exist yet.
    pub(crate) fn new(folder: &'a OwnedFd) -> io::Result<Self> {
        Self::with_mode(folder, NEW_FILE_MODE)
    }

    /// With the owner and mode of the file that it will replace.
    pub(crate) fn like(folder: &'a OwnedFd, old: &Metadata) -> io::Result<Self> {
        let draft = Self::with_mode(folder, PRIVATE_MODE)?;
        let own = draft.file.metadata()?;
        if own.uid() != old.uid() || own.gid() != old.gid() {
            fchown(&draft.file, Some(old.uid()), Some(old.gid()))?;
        }
        draft
            .file
            .set_permissions(Permissions::from_mode(old.mode()))?;
        Ok(draft)
    }

    fn with_mode(folder: &'a OwnedFd, mode: u32) -> io::Result<Self> {
        clear_abandoned_drafts(folder);
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mode = Mode::from_bits_truncate(mode);
        loop {
            let name = random_draft_name();
            let file = File::from(openat(folder, name.as_str(), flags, mode)?);
            // Before it is locked, another process can take it for abandoned and remove it.
            let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
            if !is_taken && file.metadata()?.nlink() > 0 {
                return Ok(Self { folder, name, file });
            }
        }
    }

    /// Puts it in the place of `name`. It is on disk when this returns.
    pub(crate) fn publish(self, name: &OsStr) -> io::Result<()> {
        self.file.sync_all()?;
        renameat(self.folder, self.name.as_str(), self.folder, name)?;
        match open_for_reading(self.folder) {
            // A drop box can be written, and not read.
            Err(nix::Error::EACCES) => Ok(()),
            opened => File::from(opened?).sync_all(),
        }
    }

    /// The same, unless `name` has appeared since the draft was begun.
    pub(crate) fn publish_as_new(self, name: &OsStr) -> io::Result<()> {
        if fstatat(self.folder, name, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.publish(name)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // Once it is published, there is nothing by this name.
        let _ = unlinkat(self.folder, self.name.as_str(), UnlinkatFlags::NoRemoveDir);
    }
}

fn open_for_reading(folder: &OwnedFd) -> nix::Result<OwnedFd> {
    openat(
        folder,
        ".",
        OFlag::O_RDONLY | OFlag::O_CLOEXEC,
        Mode::empty(),
    )
}

fn random_draft_name() -> String {
    let random: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(RANDOM_LETTERS)
        .collect();
    format!("{PREFIX}{random}{}", host_suffix())
}

/// Many nodes save to one shared folder, where a lock may not reach from one to another. Each
/// clears only its own.
fn host_suffix() -> String {
    let name = gethostname().unwrap_or_default();
    format!(".{}.tmp", name.to_string_lossy().replace('/', "_"))
}

fn is_draft_name(name: &str, host_suffix: &str) -> bool {
    let Some(rest) = name.strip_prefix(PREFIX) else {
        return false;
    };
    let Some((random, suffix)) = rest.split_at_checked(RANDOM_LETTERS) else {
        return false;
    };
    if !random.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    // Release 0.1.0 left drafts with no suffix. A plain word, as in `.rdmascope-config`, is
    // someone's own file.
    let is_word = random.bytes().all(|byte| byte.is_ascii_lowercase());
    suffix == host_suffix || (suffix.is_empty() && !is_word)
}

/// Removes the drafts that no process is writing. One that cannot be removed does no harm, and is
/// left.
pub(super) fn clear_abandoned_drafts(folder: &OwnedFd) {
    let Ok(mut listing) = open_for_reading(folder).and_then(Dir::from_fd) else {
        return;
    };
    let host_suffix = host_suffix();
    for entry in listing.iter().map_while(Result::ok) {
        let name = entry.file_name();
        if !is_draft_name(&name.to_string_lossy(), &host_suffix) {
            continue;
        }
        let flags = OFlag::O_WRONLY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let Ok(file) = openat(folder, name, flags, Mode::empty()).map(File::from) else {
            continue;
        };
        if file.try_lock().is_ok() {
            debug!("removing the abandoned draft {name:?}");
            let _ = unlinkat(folder, name, UnlinkatFlags::NoRemoveDir);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_hosts_drafts_are_recognised() {
        let is_draft = |name| is_draft_name(name, ".gpu-1.tmp");
        assert!(is_draft(".rdmascope-aB3xYz.gpu-1.tmp"));
        assert!(is_draft(".rdmascope-aB3xYz"));
        assert!(!is_draft(".rdmascope-aB3xYz.gpu-2.tmp"));
        assert!(!is_draft(".rdmascope-config"));
        assert!(!is_draft(".rdmascope-a.json"));
    }

    #[test]
    fn a_draft_that_is_being_written_is_not_cleared() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = OwnedFd::from(File::open(scratch.path()).unwrap());
        let first = Draft::new(&folder).unwrap();
        let second = Draft::new(&folder).unwrap();
        first.publish("first".as_ref()).unwrap();
        assert_eq!(
            second.publish_as_new("first".as_ref()).unwrap_err().kind(),
            ErrorKind::AlreadyExists
        );
        assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1);
    }
}
