//! This machine's files, or those under a folder that stands in for them.

use super::{Files, Handle};
use nix::fcntl::{self, OFlag, OpenHow, ResolveFlag};
use nix::sys::stat::Mode;
use rustix::fs::RawDir;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The kernel asks for another try at a path under a root after any rename, anywhere.
const MOST_TRIES: usize = 64;
/// Room for several hundred names at a time.
const LISTING_BUFFER: usize = 32 * 1024;

/// By default, this machine.
#[derive(Debug, Default)]
pub struct Disk {
    root: Option<OwnedFd>,
}

impl Disk {
    /// The kernel keeps every link, absolute ones too, inside `root`.
    pub fn under(root: &Path) -> io::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let disk = Self {
            root: Some(fcntl::open(root, flags, Mode::empty())?),
        };
        match disk.open_with("/", OFlag::O_PATH) {
            Ok(_) => Ok(disk),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                Err(io::Error::other("this needs Linux 5.6 or later"))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn is_this_machine(&self) -> bool {
        self.root.is_none()
    }

    /// A file that this creates is for its owner alone.
    pub(crate) fn open_with(&self, path: &str, flags: OFlag) -> io::Result<OwnedFd> {
        let flags = flags | OFlag::O_CLOEXEC;
        let mode = if flags.contains(OFlag::O_CREAT) {
            Mode::S_IRUSR | Mode::S_IWUSR
        } else {
            Mode::empty()
        };
        let opened = match &self.root {
            Some(root) => open_in_root(root, path, OpenHow::new().flags(flags).mode(mode)),
            // ibsim intercepts libc's `open`, and not the `open64` behind `File::open`.
            None => fcntl::open(path, flags, mode),
        };
        // Never the contents, which may be keys.
        match &opened {
            Ok(_) => log::debug!("opened {path}"),
            Err(error) => log::debug!("cannot open {path}: {}", error.desc()),
        }
        Ok(opened?)
    }
}

fn open_in_root(root: &OwnedFd, path: &str, how: OpenHow) -> nix::Result<OwnedFd> {
    let how = how.resolve(ResolveFlag::RESOLVE_IN_ROOT);
    for _ in 0..MOST_TRIES {
        match fcntl::openat2(root, path, how) {
            Err(nix::Error::EAGAIN) => continue,
            opened => return opened,
        }
    }
    Err(nix::Error::EAGAIN)
}

impl Handle for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }
}

impl Files for Disk {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        let descriptor = self.open_with(path, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?;
        Ok(Box::new(File::from(descriptor)))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let descriptor = self.open_with(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY)?;
        let mut buffer = [MaybeUninit::uninit(); LISTING_BUFFER];
        // Half the system calls of libc's `readdir`, which counts with thousands of functions.
        let mut entries = RawDir::new(descriptor, &mut buffer);
        let mut names = Vec::new();
        while let Some(entry) = entries.next() {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name != "." && name != ".." {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn link(&self, path: &str) -> io::Result<String> {
        let link = self.open_with(path, OFlag::O_PATH | OFlag::O_NOFOLLOW)?;
        Ok(fcntl::readlinkat(link, "")?.to_string_lossy().into_owned())
    }
}
