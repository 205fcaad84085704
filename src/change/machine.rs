//! The writes that a change needs, and how they are done on disk.

use super::draft::{Draft, clear_abandoned_drafts};
use crate::files::{Disk, Files, MOST_LINKS};
use nix::fcntl::OFlag;
use nix::sys::stat::{Mode, mkdirat};
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::process::Command;
use std::time::{Duration, Instant};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// Held until dropped, or until the process dies.
#[derive(Default)]
pub struct Lock {
    _file: Option<File>,
}

pub trait Machine: Files {
    /// One write call: the driver takes each as a whole value.
    fn write_value(&self, path: &str, text: &str) -> io::Result<()>;
    fn write_at(&self, path: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Atomic, and on disk when it returns. Makes missing folders, and keeps an existing file's owner and mode.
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

fn split(path: &str) -> (&str, &str) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (if folder.is_empty() { "/" } else { folder }, name)
}

/// Where the links at the end of `path` lead. The kernel resolves the rest, and keeps it inside the root.
fn follow_links(disk: &Disk, path: &str) -> String {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = disk.link(&path) else { break };
        path = if target.starts_with('/') {
            target
        } else {
            format!("{}/{target}", split(&path).0)
        };
    }
    path
}

fn make_folder(disk: &Disk, path: &str) -> io::Result<OwnedFd> {
    let open = || disk.open_with(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY);
    match open() {
        Err(error) if error.kind() == ErrorKind::NotFound && path != "/" => {
            let (above, name) = split(path);
            let above = make_folder(disk, above)?;
            match mkdirat(&above, name, Mode::from_bits_truncate(0o755)) {
                Ok(()) | Err(nix::Error::EEXIST) => {
                    File::from(above).sync_all().and_then(|()| open())
                }
                Err(error) => Err(error.into()),
            }
        }
        opened => opened,
    }
}

impl Machine for Disk {
    fn write_value(&self, path: &str, text: &str) -> io::Result<()> {
        File::from(self.open_with(path, OFlag::O_WRONLY | OFlag::O_TRUNC)?)
            .write_all(text.as_bytes())
    }

    fn write_at(&self, path: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        File::from(self.open_with(path, OFlag::O_WRONLY)?).write_all_at(bytes, offset)
    }

    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()> {
        let path = follow_links(self, path);
        let (folder, name) = split(&path);
        let folder = make_folder(self, folder)?;
        let mut draft = match self.open_with(&path, OFlag::O_PATH) {
            Ok(old) => {
                let old = File::from(old).metadata()?;
                if !old.is_file() {
                    return Err(io::Error::other("it is not a plain file"));
                }
                Draft::like(&folder, &old)?
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let draft = Draft::new(&folder)?;
                draft.file.set_permissions(Permissions::from_mode(0o644))?;
                draft
            }
            Err(error) => return Err(error),
        };
        draft.file.write_all(contents)?;
        draft.publish(name.as_ref())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let (folder, name) = split(path);
        Ok(nix::unistd::unlinkat(
            make_folder(self, folder)?,
            name,
            nix::unistd::UnlinkatFlags::NoRemoveDir,
        )?)
    }

    fn lock(&self, path: &str) -> io::Result<Lock> {
        make_folder(self, split(path).0)?;
        let file =
            File::from(self.open_with(path, OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_NOFOLLOW)?);
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { _file: Some(file) }),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(_) if started.elapsed() > LOCK_PATIENCE => {
                    return Err(io::Error::other("another rdmascope is making a change"));
                }
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    fn is_locked(&self, path: &str) -> bool {
        let Ok(file) = self.open_with(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK) else {
            return false;
        };
        matches!(
            File::from(file).try_lock_shared(),
            Err(TryLockError::WouldBlock)
        )
    }

    fn clear_drafts_beside(&self, path: &str) {
        if let Ok(folder) = self.open_with(split(path).0, OFlag::O_RDONLY | OFlag::O_DIRECTORY) {
            clear_abandoned_drafts(&folder);
        }
    }

    fn update_grub(&self) -> io::Result<bool> {
        if !self.is_this_machine() {
            return Ok(false);
        }
        // Standard output may be carrying JSON.
        let status = Command::new("update-grub").stdout(io::stderr()).status()?;
        if status.success() {
            Ok(true)
        } else {
            Err(io::Error::other(status.to_string()))
        }
    }
}
