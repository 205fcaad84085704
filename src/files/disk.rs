//! This machine's files, or those under a folder that stands in for them.

use super::{Files, Handle};
use nix::fcntl::{self, OFlag, OpenHow, ResolveFlag};
use nix::sys::stat::Mode;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Disk {
    root: Option<OwnedFd>,
}

impl Disk {
    pub fn under(root: &Path) -> io::Result<Self> {
        let disk = Self {
            root: Some(fcntl::open(
                root,
                OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC,
                Mode::empty(),
            )?),
        };
        match disk.open_with("/", OFlag::O_PATH) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                Err(io::Error::other("this needs Linux 5.6 or later"))
            }
            opened => opened.map(|_| disk),
        }
    }

    pub fn is_this_machine(&self) -> bool {
        self.root.is_none()
    }

    pub fn open_with(&self, path: &str, flags: OFlag) -> io::Result<OwnedFd> {
        let flags = flags | OFlag::O_CLOEXEC;
        let mode = if flags.contains(OFlag::O_CREAT) {
            Mode::S_IRUSR | Mode::S_IWUSR
        } else {
            Mode::empty()
        };
        // ibsim intercepts libc's `open`, and not the `open64` behind `File::open`.
        let Some(root) = &self.root else {
            return Ok(fcntl::open(path, flags, mode)?);
        };
        // The kernel keeps every link, absolute ones too, inside the root. It asks for a retry after any rename.
        let how = OpenHow::new()
            .flags(flags)
            .mode(mode)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        let mut attempts = std::iter::repeat_with(|| fcntl::openat2(root, path, how)).take(64);
        Ok(attempts
            .find(|opened| !matches!(opened, Err(nix::Error::EAGAIN)))
            .unwrap_or(Err(nix::Error::EAGAIN))?)
    }
}

impl Handle for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }
}

impl Files for Disk {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        Ok(Box::new(File::from(
            self.open_with(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?,
        )))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let mut folder =
            nix::dir::Dir::from_fd(self.open_with(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY)?)?;
        let names = folder
            .iter()
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names
            .filter(|name| !matches!(name.as_deref(), Ok("." | "..")))
            .collect()
    }

    fn link(&self, path: &str) -> io::Result<String> {
        let link = self.open_with(path, OFlag::O_PATH | OFlag::O_NOFOLLOW)?;
        Ok(fcntl::readlinkat(link, "")?.to_string_lossy().into_owned())
    }
}
