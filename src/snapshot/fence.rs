//! Holds a section to the paths that it declares. An archive keeps the same paths, so a section
//! cannot see more of a node than it would of the node's archive.

use super::SectionId;
use crate::files::{Files, Handle};
use std::io;
use std::sync::Arc;

/// Large parts of declared folders, which no section reads.
const LEFT_OUT: [&str; 5] = [
    "/sys/devices/system/",
    "/queues/",
    "/msi_irqs/",
    "/sections/",
    "/pkeys/",
];

/// What all sections declare.
pub fn declared_paths() -> impl Iterator<Item = &'static str> {
    SectionId::all().flat_map(|id| id.declaration().paths.iter().copied())
}

/// Whether any section may read `path`.
pub fn is_declared(path: &str) -> bool {
    SectionId::all().any(|id| may_read(id, path))
}

fn may_read(section: SectionId, path: &str) -> bool {
    let is_at_or_below = |declared: &&str| {
        let rest = path.strip_prefix(*declared);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    section.declaration().paths.iter().any(is_at_or_below)
        && !LEFT_OUT.iter().any(|part| path.contains(part))
}

/// A node's files, as one section sees them.
pub(super) struct Fenced {
    pub files: Arc<dyn Files>,
    pub section: SectionId,
}

impl Fenced {
    fn admit(&self, path: &str) -> io::Result<()> {
        if may_read(self.section, path) {
            return Ok(());
        }
        log::debug!(
            "skipped {path}: not a path of the {}",
            self.section.declaration().name
        );
        Err(nix::Error::ENOENT.into())
    }
}

impl Files for Fenced {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        self.admit(path)?;
        self.files.open(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.admit(path)?;
        self.files.list(path)
    }

    fn link(&self, path: &str) -> io::Result<String> {
        self.admit(path)?;
        self.files.link(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_reads_at_and_below_its_own_paths() {
        assert!(may_read(SectionId::Host, "/proc/cpuinfo"));
        assert!(may_read(SectionId::Host, "/sys/module/nvidia/version"));
        assert!(!may_read(
            SectionId::Host,
            "/sys/module/nvidia/sections/.text"
        ));
        assert!(!may_read(SectionId::Host, "/proc/cpuinfo2"));
        assert!(!may_read(SectionId::Pci, "/proc/cpuinfo"));
    }
}
