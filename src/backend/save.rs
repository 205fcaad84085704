//! Saves a dump or a profile where the user says.

use super::sudo::SudoUser;
use crate::change::Draft;
use crate::files::MOST_LINKS;
use flate2::Compression;
use flate2::write::GzEncoder;
use log::debug;
use nix::fcntl::{self, AtFlags, OFlag};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, statfs};
use nix::unistd::{AccessFlags, faccessat};
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const GZIP_LEVEL: Compression = Compression::new(2);
const BUFFER_SIZE: usize = 64 << 10;

/// Writes the contents. It may be called again, if the first way of saving is not allowed.
type Contents<'a> = &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync);

/// What a path leads to, once its links are followed.
pub enum Destination {
    /// One of this process's own, as `/dev/stdout` is.
    Descriptor(RawFd),
    /// A device, a pipe, or a file that another process has open.
    Stream(PathBuf),
    Existing {
        path: PathBuf,
        old: Metadata,
    },
    New(PathBuf),
}

impl Destination {
    /// Fails for a folder, and for a link that the kernel will not follow.
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        // The kernel follows the links first, since it refuses those that others have planted in
        // /tmp.
        let old = metadata_if_there(path)?;
        let ends_in_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if ends_in_slash || old.as_ref().is_some_and(Metadata::is_dir) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Ok(target) = fs::read_link(&path) else {
                break;
            };
            if is_in_procfs(&path)? {
                return Ok(own_descriptor(&path).map_or(Self::Stream(path), Self::Descriptor));
            }
            path = folder_of(&path).join(target);
        }
        Ok(match old {
            Some(old) if old.is_file() => Self::Existing { path, old },
            Some(_) => Self::Stream(path),
            None => Self::New(path),
        })
    }

    /// Whether it is written in place, after whatever it already holds.
    pub(crate) fn is_stream(&self) -> bool {
        matches!(self, Self::Descriptor(_) | Self::Stream(_))
    }
}

fn metadata_if_there(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// A link there stands for an open file, and not for the path that it shows.
fn is_in_procfs(link: &Path) -> io::Result<bool> {
    Ok(statfs(folder_of(link))?.filesystem_type() == PROC_SUPER_MAGIC)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The number of a link in `/proc/self/fd`.
fn own_descriptor(link: &Path) -> Option<RawFd> {
    let folder = fs::canonicalize(folder_of(link)).ok()?;
    if !folder.starts_with(fs::canonicalize("/proc/self").ok()?) {
        return None;
    }
    link.file_name()?.to_str()?.parse().ok()
}

/// What a save does about a file that is already there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IfExists {
    Replace,
    Refuse,
}

/// Saves to `path`, with gzip if its name ends in `.gz`.
pub fn save(
    path: &Path,
    if_exists: IfExists,
    write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let is_gzip = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let contents = |out: &mut dyn Write| {
        if is_gzip {
            write_compressed(out, &write)
        } else {
            write(out)
        }
    };
    debug!("saving to {}", path.display());
    match Destination::of(path)? {
        Destination::New(path) => create(&path, if_exists, &contents),
        _ if if_exists == IfExists::Refuse => Err(ErrorKind::AlreadyExists.into()),
        Destination::Existing { path, old } => replace(&path, &old, &contents),
        Destination::Descriptor(number) => write_to(&duplicate(number)?, &contents),
        Destination::Stream(path) => write_to(&File::options().append(true).open(path)?, &contents),
    }
}

fn write_compressed(out: &mut dyn Write, contents: Contents) -> io::Result<()> {
    let mut encoder = GzEncoder::new(out, GZIP_LEVEL);
    contents(&mut encoder)?;
    encoder.finish()?;
    Ok(())
}

/// Opening it again by name would lose its offset, and write over what others put there.
#[allow(unsafe_code)]
fn duplicate(number: RawFd) -> io::Result<File> {
    // SAFETY: /proc/self/fd has just listed it, and it is borrowed only to be duplicated.
    let open = unsafe { BorrowedFd::borrow_raw(number) };
    Ok(open.try_clone_to_owned()?.into())
}

fn write_to(file: &File, contents: Contents) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_SIZE, file);
    contents(&mut buffered)?;
    buffered.flush()
}

fn write_by_draft(
    path: &Path,
    old: Option<&Metadata>,
    if_exists: IfExists,
    contents: Contents,
) -> io::Result<()> {
    let name = path.file_name().ok_or(ErrorKind::NotFound)?;
    let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    let folder = fcntl::open(folder_of(path), flags, Mode::empty())?;
    let draft = match old {
        Some(old) => Draft::like(&folder, old)?,
        None => Draft::new(&folder)?,
    };
    write_to(&draft.file, contents)?;
    if if_exists == IfExists::Replace {
        draft.publish(name)
    } else {
        draft.publish_as_new(name)
    }
}

/// Tries as `user` first. That also reaches their folders on NFS, where root has no rights.
fn as_user_or_root(
    user: Option<SudoUser>,
    work: impl Fn() -> io::Result<()> + Sync,
) -> io::Result<()> {
    let Some(user) = user else { return work() };
    match user.run(&work) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            debug!("user {} may not save there, so root does", user.uid);
            work()
        }
        outcome => outcome,
    }
}

fn create(path: &Path, if_exists: IfExists, contents: Contents) -> io::Result<()> {
    as_user_or_root(SudoUser::find(), || {
        write_by_draft(path, None, if_exists, contents)
    })
}

fn replace(path: &Path, old: &Metadata, contents: Contents) -> io::Result<()> {
    let owner = SudoUser::find().filter(|user| user.uid == old.uid());
    let replaced = as_user_or_root(owner, || {
        // A rename would get past a mode that protects the file.
        check_writable(path)?;
        write_by_draft(path, Some(old), IfExists::Replace, contents)
    });
    match replaced {
        Err(error) if rules_out_a_draft(&error) => {
            debug!(
                "cannot replace {} ({error}), so writing in place",
                path.display()
            );
            rewrite_in_place(path, contents)
        }
        outcome => outcome,
    }
}

fn check_writable(path: &Path) -> nix::Result<()> {
    faccessat(
        fcntl::AT_FDCWD,
        path,
        AccessFlags::W_OK,
        AtFlags::AT_EACCESS,
    )
}

/// The folder is closed to us, a new file could not have the old one's owner, or the file is a
/// mount.
fn rules_out_a_draft(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

/// Nothing is written until the new contents are whole and there is room for them.
fn rewrite_in_place(path: &Path, contents: Contents) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut bytes = Vec::new();
    contents(&mut bytes)?;
    fcntl::posix_fallocate(&file, 0, bytes.len().max(1) as i64)?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_only_if_that_is_allowed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile");
        save(&path, IfExists::Refuse, |out| out.write_all(b"first")).unwrap();
        let refusal = save(&path, IfExists::Refuse, |out| out.write_all(b"second")).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"first");
        save(&path, IfExists::Replace, |out| out.write_all(b"third")).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"third");
    }
}
