//! Acts as the user who ran sudo, so that the kernel decides what they may do.

use log::debug;
use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::process::Command;

/// The kernel takes an id of all ones for "no change", which would leave the thread root.
const UNCHANGED_ID: u32 = u32::MAX;

pub(super) struct SudoUser {
    pub uid: u32,
    gid: u32,
}

impl SudoUser {
    /// None unless this is root, through sudo.
    pub fn find() -> Option<Self> {
        if !nix::unistd::geteuid().is_root() {
            return None;
        }
        Some(Self {
            uid: id_in_variable("SUDO_UID")?,
            gid: id_in_variable("SUDO_GID")?,
        })
    }

    /// Runs `work` on a thread that has the user's ids. The other threads stay root.
    pub fn run(&self, work: impl FnOnce() -> io::Result<()> + Send) -> io::Result<()> {
        let groups = self.groups();
        let as_user = || {
            // A user namespace may not have these ids.
            self.take_over_thread(&groups)
                .map_err(|_| ErrorKind::PermissionDenied)?;
            work()
        };
        let joined = std::thread::scope(|scope| scope.spawn(as_user).join());
        joined.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// The user id goes last, since only root may set the others.
    fn take_over_thread(&self, groups: &[Gid]) -> rustix::io::Result<()> {
        set_thread_groups(groups)?;
        set_thread_res_gid(None, Gid::from_raw(self.gid), None)?;
        set_thread_res_uid(None, Uid::from_raw(self.uid), None)
    }

    /// Asks `id`, since the static binary cannot load the host's LDAP or SSSD modules.
    fn groups(&self) -> Vec<Gid> {
        let uid = self.uid.to_string();
        debug!("running id -G {uid}");
        let Ok(output) = Command::new("id").args(["-G", &uid]).output() else {
            return Vec::new();
        };
        String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .filter_map(|gid| gid.parse().ok())
            .map(Gid::from_raw)
            .collect()
    }
}

fn id_in_variable(name: &str) -> Option<u32> {
    let id = std::env::var(name).ok()?.parse().ok()?;
    (id != UNCHANGED_ID).then_some(id)
}
