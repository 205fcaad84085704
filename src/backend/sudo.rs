//! Acts as the user who ran sudo, so that the kernel decides what they may do.

use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use std::io::{self, ErrorKind};
use std::process::Command;

pub struct SudoUser {
    pub uid: u32,
    gid: u32,
}

impl SudoUser {
    /// None unless this is root, through sudo.
    pub fn find() -> Option<Self> {
        if !nix::unistd::geteuid().is_root() {
            return None;
        }
        // All ones means "no change" to the kernel.
        let id = |name| {
            std::env::var(name)
                .ok()?
                .parse()
                .ok()
                .filter(|id| *id != u32::MAX)
        };
        Some(Self {
            uid: id("SUDO_UID")?,
            gid: id("SUDO_GID")?,
        })
    }

    /// Asks `id`, since the static binary cannot load the host's LDAP or SSSD modules.
    fn groups(&self) -> Vec<Gid> {
        let Ok(output) = Command::new("id")
            .arg("-G")
            .arg(self.uid.to_string())
            .output()
        else {
            return Vec::new();
        };
        let listed = String::from_utf8_lossy(&output.stdout);
        listed
            .split_whitespace()
            .filter_map(|gid| gid.parse().ok())
            .map(Gid::from_raw)
            .collect()
    }

    /// Runs `work` on a thread that has the user's ids. The other threads stay root.
    pub fn run(&self, work: impl FnOnce() -> io::Result<()> + Send) -> io::Result<()> {
        let groups = self.groups();
        let become_user = || {
            set_thread_groups(&groups)?;
            set_thread_res_gid(None, Gid::from_raw(self.gid), None)?;
            set_thread_res_uid(None, Uid::from_raw(self.uid), None)
        };
        let as_user = || {
            // A user namespace may not have these ids.
            become_user().map_err(|_| ErrorKind::PermissionDenied)?;
            work()
        };
        std::thread::scope(|scope| {
            scope
                .spawn(as_user)
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
