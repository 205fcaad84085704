//! A node in memory whose `cc_params` files mask, couple and refuse as mlx5's do.

use super::server::CONFIG_SIZE;
use super::traffic::Traffic;
use crate::change::{Lock, Machine};
use crate::data::parse_integer;
use crate::files::{Files, Handle, Memory};
use crate::model::parameters;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Hook = Box<dyn FnMut(&str) -> io::Result<()> + Send>;

/// A machine that can be read and changed with no effect outside this process.
pub struct SimulatedNode {
    files: Mutex<Memory>,
    traffic: Option<Mutex<Traffic>>,
    hook: Mutex<Option<Hook>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SimulatedNode {
    pub fn new(files: Memory) -> Self {
        Self {
            files: Mutex::new(files),
            traffic: None,
            hook: Mutex::new(None),
        }
    }

    /// Makes the port counters move, in answer to the congestion parameters.
    pub(crate) fn with_traffic(self) -> Self {
        Self {
            traffic: Some(Mutex::default()),
            ..self
        }
    }

    pub fn files(&self) -> MutexGuard<'_, Memory> {
        locked(&self.files)
    }

    /// The hook sees the path of each write, or "update-grub", first, and may fail it.
    pub fn before_each_write(&self, hook: impl FnMut(&str) -> io::Result<()> + Send + 'static) {
        *locked(&self.hook) = Some(Box::new(hook));
    }

    fn ask_hook(&self, path: &str) -> io::Result<()> {
        match &mut *locked(&self.hook) {
            Some(hook) => hook(path),
            None => Ok(()),
        }
    }
}

impl Files for SimulatedNode {
    fn open(&self, path: &str) -> io::Result<Box<dyn Handle>> {
        let mut files = self.files();
        if let Some(traffic) = &self.traffic
            && let Some((port, _)) = path.split_once("/hw_counters/")
        {
            locked(traffic).advance(&mut files, port);
        }
        files.open(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.files().list(path)
    }

    fn link(&self, path: &str) -> io::Result<String> {
        self.files().link(path)
    }
}

impl Machine for SimulatedNode {
    fn write_value(&self, path: &str, text: &str) -> io::Result<()> {
        self.ask_hook(path)?;
        let mut files = self.files();
        // Unlike `put`, a write creates no file.
        files.open(path)?;
        let value = parse_integer(text.trim_end())
            .and_then(|value| u32::try_from(value).ok())
            .ok_or(nix::Error::EINVAL)?;
        let (folder, name) = path.rsplit_once('/').ok_or(nix::Error::ENOENT)?;
        let parameter = parameters::named(name);
        let mask = parameter.map_or(u32::MAX, |parameter| parameter.widest());
        files.put(path, format!("{}\n", value & mask));
        if let Some(parameters::Coupling { partner, forced }) =
            parameter.and_then(|parameter| parameter.also_sets)
        {
            files.put(&format!("{folder}/{partner}"), format!("{forced}\n"));
        }
        Ok(())
    }

    fn write_at(&self, path: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.ask_hook(path)?;
        let mut contents = (self as &dyn Files).read(path, CONFIG_SIZE)?;
        contents[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        self.files().put(path, contents);
        Ok(())
    }

    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()> {
        self.ask_hook(path)?;
        self.files().put(path, contents);
        Ok(())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.files().remove(path);
        Ok(())
    }

    fn lock(&self, _: &str) -> io::Result<Lock> {
        Ok(Lock::default())
    }

    fn is_locked(&self, _: &str) -> bool {
        false
    }

    fn clear_drafts_beside(&self, _: &str) {}

    fn update_grub(&self) -> io::Result<bool> {
        self.ask_hook("update-grub")?;
        Ok(false)
    }
}
