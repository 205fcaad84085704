//! How a change is written to this machine's files, or to those under `--root`.

use super::draft::{Draft, NEW_FILE_MODE, clear_abandoned_drafts};
use super::{Lock, Machine};
use crate::files::{Disk, Files, MOST_LINKS, last_name};
use log::debug;
use nix::fcntl::OFlag;
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::process::Command;
use std::time::{Duration, Instant};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(5);
const NEW_FOLDER_MODE: Mode = Mode::from_bits_truncate(0o755);

impl Machine for Disk {
    fn write_value(&self, path: &str, text: &str) -> io::Result<()> {
        debug!("writing {} to {path}", text.trim_end());
        let mut file = File::from(self.open_with(path, OFlag::O_WRONLY | OFlag::O_TRUNC)?);
        file.write_all(text.as_bytes())
    }

    fn write_at(&self, path: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        debug!("writing the bytes {bytes:02x?} to {path} at {offset:#x}");
        let file = File::from(self.open_with(path, OFlag::O_WRONLY)?);
        file.write_all_at(bytes, offset)
    }

    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()> {
        let path = follow_links(self, path);
        // Never the contents: a boot file holds a kernel command line, which may hold passwords.
        debug!("replacing {path} with {} bytes", contents.len());
        let folder = open_or_make_folder(self, folder_of(&path))?;
        let mut draft = draft_to_replace(self, &path, &folder)?;
        draft.file.write_all(contents)?;
        draft.publish(last_name(&path).as_ref())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        debug!("removing {path}");
        let folder = open_or_make_folder(self, folder_of(path))?;
        unlinkat(folder, last_name(path), UnlinkatFlags::NoRemoveDir)?;
        Ok(())
    }

    fn lock(&self, path: &str) -> io::Result<Lock> {
        open_or_make_folder(self, folder_of(path))?;
        let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_NOFOLLOW;
        let file = File::from(self.open_with(path, flags)?);
        wait_for_lock(&file)?;
        debug!("took the lock {path}");
        Ok(Lock::holding(file))
    }

    fn is_locked(&self, path: &str) -> bool {
        let Ok(file) = self.open_with(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK) else {
            return false;
        };
        let attempt = File::from(file).try_lock_shared();
        matches!(attempt, Err(TryLockError::WouldBlock))
    }

    fn clear_drafts_beside(&self, path: &str) {
        if let Ok(folder) = open_folder(self, folder_of(path)) {
            clear_abandoned_drafts(&folder);
        }
    }

    fn update_grub(&self) -> io::Result<bool> {
        if !self.is_this_machine() {
            return Ok(false);
        }
        debug!("running update-grub");
        // Standard output may be carrying JSON.
        let status = Command::new("update-grub").stdout(io::stderr()).status()?;
        if !status.success() {
            return Err(io::Error::other(status.to_string()));
        }
        Ok(true)
    }
}

fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ => "/",
    }
}

/// Where the links at the end of `path` lead. The kernel resolves the rest, and keeps it inside
/// the root.
fn follow_links(disk: &Disk, path: &str) -> String {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = disk.link(&path) else { break };
        path = if target.starts_with('/') {
            target
        } else {
            format!("{}/{target}", folder_of(&path))
        };
    }
    path
}

fn open_folder(disk: &Disk, path: &str) -> io::Result<OwnedFd> {
    disk.open_with(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY)
}

fn open_or_make_folder(disk: &Disk, path: &str) -> io::Result<OwnedFd> {
    match open_folder(disk, path) {
        Err(error) if error.kind() == ErrorKind::NotFound && path != "/" => {
            make_folder(disk, path)?;
            open_folder(disk, path)
        }
        opened => opened,
    }
}

/// Another process may make it first, which is as good.
fn make_folder(disk: &Disk, path: &str) -> io::Result<()> {
    let above = open_or_make_folder(disk, folder_of(path))?;
    debug!("making the folder {path}");
    match mkdirat(&above, last_name(path), NEW_FOLDER_MODE) {
        Ok(()) | Err(nix::Error::EEXIST) => File::from(above).sync_all(),
        Err(error) => Err(error.into()),
    }
}

/// With the old file's owner and mode. A new file is readable by all, whatever the umask.
fn draft_to_replace<'a>(disk: &Disk, path: &str, folder: &'a OwnedFd) -> io::Result<Draft<'a>> {
    let old = match disk.open_with(path, OFlag::O_PATH) {
        Ok(old) => File::from(old).metadata()?,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let draft = Draft::new(folder)?;
            let mode = Permissions::from_mode(NEW_FILE_MODE);
            draft.file.set_permissions(mode)?;
            return Ok(draft);
        }
        Err(error) => return Err(error),
    };
    if !old.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Draft::like(folder, &old)
}

fn wait_for_lock(file: &File) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                return Err(io::Error::other("another rdmascope is making a change"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_INTERVAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_replacement_goes_where_a_link_leads_inside_the_root_and_makes_its_folders() {
        let root = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/new/deep/file", root.path().join("link")).unwrap();
        let disk = Disk::under(root.path()).unwrap();
        disk.replace("/link", b"text").unwrap();
        assert_eq!(
            fs::read(root.path().join("new/deep/file")).unwrap(),
            b"text"
        );
        assert!(root.path().join("link").is_symlink());

        let error = disk.replace("/new", b"text").unwrap_err();
        assert_eq!(error.to_string(), "it is not a plain file");
    }

    #[test]
    fn a_lock_can_be_seen_while_it_is_held() {
        let root = tempfile::tempdir().unwrap();
        let disk = Disk::under(root.path()).unwrap();
        assert!(!disk.is_locked("/run/lock"));
        let _lock = disk.lock("/run/lock").unwrap();
        assert!(disk.is_locked("/run/lock"));
    }
}
