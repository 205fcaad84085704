//! A file tree held in memory: an archive's contents, or a simulated node.

use super::join;
use super::{Files, Handle, MOST_LINKS};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File(Arc<[u8]>),
    Link(String),
    Folder,
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Each folder's entries, by the folder's path. The root's is empty.
    folders: BTreeMap<String, BTreeMap<String, Entry>>,
    inserted_bytes: usize,
}

/// About what the maps spend on an entry, and on a folder's first one, beside names and contents.
const ENTRY_COST: usize = 128;
const FOLDER_COST: usize = 640;

fn not_found() -> io::Error {
    nix::Error::ENOENT.into()
}

impl Memory {
    /// Follows links on the way to `path`, and makes the folders that are missing.
    pub fn insert(&mut self, path: &str, entry: Entry) {
        let mut path = self.resolve(path, false);
        let mut entry = entry;
        self.inserted_bytes += match &entry {
            Entry::File(contents) => contents.len(),
            Entry::Link(target) => target.len(),
            Entry::Folder => 0,
        };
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
            (path, entry) = (folder.to_owned(), Entry::Folder);
        }
    }

    /// About how much memory all that was ever inserted takes.
    pub fn inserted_bytes(&self) -> usize {
        self.inserted_bytes
    }

    pub fn put(&mut self, path: &str, contents: impl AsRef<[u8]>) {
        self.insert(path, Entry::File(contents.as_ref().into()));
    }

    pub fn remove(&mut self, path: &str) {
        let path = self.resolve(path, false);
        if let Some((folder, name)) = path.rsplit_once('/') {
            self.folders
                .get_mut(folder)
                .map(|entries| entries.remove(name));
        }
        self.folders
            .retain(|folder, _| *folder != path && !folder.starts_with(&format!("{path}/")));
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

    fn resolve(&self, path: &str, follow_last: bool) -> String {
        let parts = |path: &str| {
            path.rsplit('/')
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let (mut resolved, mut ahead, mut links) = (String::new(), parts(path), 0);
        while let Some(part) = ahead.pop() {
            let next = join(&resolved, &part);
            match self.entry(&next) {
                Some(Entry::Link(target))
                    if links < MOST_LINKS && (follow_last || !ahead.is_empty()) =>
                {
                    links += 1;
                    if target.starts_with('/') {
                        resolved.clear();
                    }
                    ahead.extend(parts(target));
                }
                _ => resolved = next,
            }
        }
        resolved
    }
}

impl Handle for Arc<[u8]> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(&mut self.get(offset as usize..).unwrap_or_default(), buffer)
    }
}

impl Files for Memory {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        match self.entry(&self.resolve(path, true)) {
            Some(Entry::File(contents)) => Ok(Box::new(contents.clone())),
            _ => Err(not_found()),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let path = self.resolve(path, true);
        match self.folders.get(&path) {
            Some(entries) => Ok(entries.keys().cloned().collect()),
            None if self.entry(&path) == Some(&Entry::Folder) => Ok(Vec::new()),
            None => Err(not_found()),
        }
    }

    fn link(&self, path: &str) -> io::Result<String> {
        match self.entry(&self.resolve(path, false)) {
            Some(Entry::Link(target)) => Ok(target.clone()),
            _ => Err(not_found()),
        }
    }
}
