//! The files of a node, wherever they are kept. Paths are absolute, as the node itself sees them.

mod disk;
mod memory;

pub use disk::Disk;
pub use memory::{Entry, Memory};

use crate::data::{Text, natural_key, parse_hex};
use std::io;

/// The most symbolic links that the kernel follows in one path.
pub(crate) const MOST_LINKS: usize = 40;
/// The most that sysfs gives in one read.
const PAGE: usize = 4096;

/// An open file.
pub trait Handle {
    /// One read call.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

/// The only way to read a node.
pub trait Files: Send + Sync {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>>;
    /// The names in a folder, in no order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
    /// A symbolic link's target, as written.
    fn link(&self, path: &str) -> io::Result<String>;
}

impl dyn Files + '_ {
    /// Up to `limit` bytes.
    pub fn read(&self, path: &str, limit: usize) -> io::Result<Vec<u8>> {
        let handle = self.open(path)?;
        let mut bytes = Vec::new();
        let mut filled = 0;
        while filled < limit {
            let room = bytes.len().max(filled * 2).max(4 * PAGE);
            bytes.resize(room.min(limit), 0);
            match handle.read_at(&mut bytes[filled..], filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    pub fn read_text(&self, path: &str, limit: usize) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read(path, limit)?).into_owned())
    }

    /// A small file, with a single read: on mlx5 each read is a firmware command, even the one that
    /// finds the end.
    pub(crate) fn attribute(&self, path: &str) -> io::Result<String> {
        let mut buffer = [0; PAGE];
        let count = self.open(path)?.read_at(&mut buffer, 0)?;
        Ok(String::from_utf8_lossy(&buffer[..count]).into_owned())
    }

    /// An attribute, trimmed. None if it is empty or cannot be read.
    pub fn text(&self, folder: &str, name: &str) -> Option<Text> {
        let text = self.attribute(&format!("{folder}/{name}")).ok()?;
        let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        (!trimmed.is_empty()).then(|| trimmed.into())
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, folder: &str, name: &str) -> Option<T> {
        self.text(folder, name)?.parse().ok()
    }

    pub(crate) fn hex<T: TryFrom<u64>>(&self, folder: &str, name: &str) -> Option<T> {
        parse_hex(&self.text(folder, name)?)
    }

    /// A folder's names, with numbers in them in order. Empty if it cannot be listed.
    pub fn names(&self, path: &str) -> Vec<String> {
        let mut names = self.list(path).unwrap_or_default();
        names.sort_by_cached_key(|name| natural_key(name));
        names
    }

    /// Where the link `name` in `folder` points. `folder` must not itself pass through a link.
    pub(crate) fn follow(&self, folder: &str, name: &str) -> Option<String> {
        let target = self.link(&format!("{folder}/{name}")).ok()?;
        Some(join(folder, &target))
    }

    /// The last name in that link's target.
    pub(crate) fn link_name(&self, folder: &str, name: &str) -> Option<Text> {
        Some(last_name(&self.follow(folder, name)?).into())
    }
}

/// What follows a path's last slash.
pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Resolves `..` by name alone, and never above the root.
fn join(folder: &str, relative: &str) -> String {
    let start = if relative.starts_with('/') {
        ""
    } else {
        folder.trim_end_matches('/')
    };
    let mut path = start.to_owned();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => path.truncate(path.rfind('/').unwrap_or(0)),
            name => path.extend(["/", name]),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_never_leads_above_the_root() {
        assert_eq!(
            join("/sys/class/net", "../../devices/./x"),
            "/sys/devices/x"
        );
        assert_eq!(join("/sys", "../../../etc"), "/etc");
        assert_eq!(join("/sys", "/proc"), "/proc");
    }
}
