//! A file tree held in memory: an archive's contents, or a simulated node.

use super::{Files, Handle, MOST_LINKS, join};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

/// What a path names.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File(Arc<[u8]>),
    Link(String),
    Folder,
}

/// Links in it lead nowhere outside it.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Each folder's entries, by the folder's path. The root's is empty.
    folders: BTreeMap<String, BTreeMap<String, Entry>>,
    inserted_bytes: usize,
}

/// About what the maps spend on an entry, and on a folder's first one, beside names and contents.
const ENTRY_COST: usize = 128;
const FOLDER_COST: usize = 640;

/// What becomes of a link that a path ends in.
#[derive(Clone, Copy, PartialEq)]
enum LastLink {
    Followed,
    Kept,
}

fn not_found() -> io::Error {
    nix::Error::ENOENT.into()
}

impl Memory {
    /// Follows links on the way to `path`, and makes the folders that are missing.
    pub(crate) fn insert(&mut self, path: &str, entry: Entry) {
        self.inserted_bytes += match &entry {
            Entry::File(contents) => contents.len(),
            Entry::Link(target) => target.len(),
            Entry::Folder => 0,
        };
        let resolved = self.resolve(path, LastLink::Kept);
        let mut path = resolved.as_str();
        let mut entry = entry;
        while let Some((folder, name)) = path.rsplit_once('/') {
            let existed = self.folders.contains_key(folder);
            self.folders
                .entry(folder.to_owned())
                .or_default()
                .insert(name.to_owned(), entry);
            self.inserted_bytes += ENTRY_COST + name.len();
            if existed {
                break;
            }
            self.inserted_bytes += FOLDER_COST + folder.len();
            path = folder;
            entry = Entry::Folder;
        }
    }

    /// About how much memory all that was ever inserted takes.
    pub(crate) fn inserted_bytes(&self) -> usize {
        self.inserted_bytes
    }

    pub fn put(&mut self, path: &str, contents: impl AsRef<[u8]>) {
        self.insert(path, Entry::File(contents.as_ref().into()));
    }

    /// With all that is below it.
    pub fn remove(&mut self, path: &str) {
        let path = self.resolve(path, LastLink::Kept);
        if let Some((folder, name)) = path.rsplit_once('/')
            && let Some(entries) = self.folders.get_mut(folder)
        {
            entries.remove(name);
        }
        let below = format!("{path}/");
        self.folders
            .retain(|folder, _| *folder != path && !folder.starts_with(&below));
    }

    /// Every entry, each folder before its contents.
    pub fn entries(&self) -> impl Iterator<Item = (String, &Entry)> {
        self.folders.iter().flat_map(|(folder, entries)| {
            entries
                .iter()
                .map(move |(name, entry)| (format!("{folder}/{name}"), entry))
        })
    }

    fn entry(&self, path: &str) -> Option<&Entry> {
        let (folder, name) = path.rsplit_once('/')?;
        self.folders.get(folder)?.get(name)
    }

    fn resolve(&self, path: &str, last_link: LastLink) -> String {
        let mut resolved = String::new();
        let mut ahead: Vec<&str> = names_last_first(path).collect();
        let mut links_followed = 0;
        while let Some(name) = ahead.pop() {
            let next = join(&resolved, name);
            let may_follow = links_followed < MOST_LINKS
                && (last_link == LastLink::Followed || !ahead.is_empty());
            match self.entry(&next) {
                Some(Entry::Link(target)) if may_follow => {
                    links_followed += 1;
                    if target.starts_with('/') {
                        resolved.clear();
                    }
                    ahead.extend(names_last_first(target));
                }
                _ => resolved = next,
            }
        }
        resolved
    }
}

fn names_last_first(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').filter(|name| !name.is_empty())
}

impl Handle for Arc<[u8]> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(&mut self.get(offset as usize..).unwrap_or_default(), buffer)
    }
}

impl Files for Memory {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        match self.entry(&self.resolve(path, LastLink::Followed)) {
            Some(Entry::File(contents)) => Ok(Box::new(contents.clone())),
            _ => Err(not_found()),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let path = self.resolve(path, LastLink::Followed);
        match self.folders.get(&path) {
            Some(entries) => Ok(entries.keys().cloned().collect()),
            None if self.entry(&path) == Some(&Entry::Folder) => Ok(Vec::new()),
            None => Err(not_found()),
        }
    }

    fn link(&self, path: &str) -> io::Result<String> {
        match self.entry(&self.resolve(path, LastLink::Kept)) {
            Some(Entry::Link(target)) => Ok(target.clone()),
            _ => Err(not_found()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_and_a_loop_of_them_ends() {
        let mut memory = Memory::default();
        memory.put("/devices/nic/vendor", "0x15b3");
        memory.insert("/class/nic", Entry::Link("../devices/nic".into()));
        memory.insert("/loop", Entry::Link("/loop".into()));
        let files: &dyn Files = &memory;
        assert_eq!(files.attribute("/class/nic/vendor").unwrap(), "0x15b3");
        assert_eq!(files.link("/class/nic").unwrap(), "../devices/nic");
        assert!(files.open("/loop").is_err());
    }
}
