//! Saves a dump or a profile where the user says.

use super::sudo::SudoUser;
use crate::change::Draft;
use crate::files::MOST_LINKS;
use flate2::Compression;
use flate2::write::GzEncoder;
use nix::fcntl::{self, AtFlags, OFlag};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, statfs};
use nix::unistd::{AccessFlags, faccessat};
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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
    pub fn of(path: &Path) -> io::Result<Self> {
        // The kernel follows the links first, since it refuses those that others have planted in /tmp.
        let old = match fs::metadata(path) {
            Ok(old) => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        if old.as_ref().is_some_and(Metadata::is_dir)
            || path.as_os_str().as_encoded_bytes().ends_with(b"/")
        {
            return Err(ErrorKind::IsADirectory.into());
        }
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Ok(target) = fs::read_link(&path) else {
                break;
            };
            if statfs(folder_of(&path))?.filesystem_type() == PROC_SUPER_MAGIC {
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
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Descriptor(_) | Self::Stream(_))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn own_descriptor(link: &Path) -> Option<RawFd> {
    let folder = fs::canonicalize(folder_of(link)).ok()?;
    if !folder.starts_with(fs::canonicalize("/proc/self").ok()?) {
        return None;
    }
    link.file_name()?.to_str()?.parse().ok()
}

/// Saves to `path`, with gzip if its name ends in `.gz`.
pub fn save(
    path: &Path,
    overwrite: bool,
    write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let is_gzip = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let contents = |out: &mut dyn Write| {
        if !is_gzip {
            return write(out);
        }
        let mut encoder = GzEncoder::new(out, Compression::new(2));
        write(&mut encoder)?;
        encoder.finish().map(drop)
    };
    match Destination::of(path)? {
        Destination::New(path) => create(&path, overwrite, &contents),
        _ if !overwrite => Err(ErrorKind::AlreadyExists.into()),
        Destination::Existing { path, old } => replace(&path, &old, &contents),
        Destination::Descriptor(number) => write_to(&duplicate(number)?, &contents),
        Destination::Stream(path) => write_to(&File::options().append(true).open(path)?, &contents),
    }
}

/// Opening it again by name would lose its offset, and write over what others put there.
#[allow(unsafe_code)]
fn duplicate(number: RawFd) -> io::Result<File> {
    // SAFETY: /proc/self/fd has just listed it, and it is borrowed only to be duplicated.
    let open = unsafe { BorrowedFd::borrow_raw(number) };
    Ok(open.try_clone_to_owned()?.into())
}

fn write_to(file: &File, contents: Contents) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 16, file);
    contents(&mut buffered)?;
    buffered.flush()
}

fn write_by_draft(
    path: &Path,
    old: Option<&Metadata>,
    overwrite: bool,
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
    if overwrite {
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
        Err(error) if error.kind() == ErrorKind::PermissionDenied => work(),
        outcome => outcome,
    }
}

fn create(path: &Path, overwrite: bool, contents: Contents) -> io::Result<()> {
    as_user_or_root(SudoUser::find(), || {
        write_by_draft(path, None, overwrite, contents)
    })
}

fn replace(path: &Path, old: &Metadata, contents: Contents) -> io::Result<()> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    let owner = SudoUser::find().filter(|user| user.uid == old.uid());
    let replace_if_writable = || {
        // A rename would get past a mode that protects the file.
        faccessat(
            fcntl::AT_FDCWD,
            path,
            AccessFlags::W_OK,
            AtFlags::AT_EACCESS,
        )?;
        write_by_draft(path, Some(old), true, contents)
    };
    match as_user_or_root(owner, replace_if_writable) {
        // The folder is closed to us, a new file could not have the old one's owner, or the file is a mount.
        Err(error)
            if matches!(
                error.kind(),
                PermissionDenied | ReadOnlyFilesystem | ResourceBusy
            ) =>
        {
            rewrite_in_place(path, contents)
        }
        outcome => outcome,
    }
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
