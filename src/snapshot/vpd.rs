//! Vital Product Data. A read can take seconds and cannot be interrupted, so each runs once, on a
//! thread of its own.

use crate::data::{Blob, PciAddress};
use crate::files::Files;
use parking_lot::{Condvar, Mutex};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(PartialEq)]
enum State {
    Reading,
    Read(Blob),
    Missing,
}

#[derive(Default)]
struct Shared {
    states: Mutex<BTreeMap<PciAddress, State>>,
    has_changed: Condvar,
}

pub(super) struct VpdCache {
    files: Arc<dyn Files>,
    shared: Arc<Shared>,
}

#[derive(Default)]
pub(super) struct Answers {
    pub read: BTreeMap<PciAddress, Blob>,
    /// The functions that are still being read.
    pub late: Vec<PciAddress>,
}

impl VpdCache {
    pub fn new(files: Arc<dyn Files>) -> Self {
        Self {
            files,
            shared: Arc::default(),
        }
    }

    /// What has been read of these functions, after waiting at most `patience`.
    pub fn get(&self, addresses: &[PciAddress], patience: Duration) -> Answers {
        let mut states = self.shared.states.lock();
        for &address in addresses {
            states
                .entry(address)
                .or_insert_with(|| self.start_reading(address));
        }
        let is_any_reading = |states: &mut BTreeMap<PciAddress, State>| {
            addresses
                .iter()
                .any(|address| states[address] == State::Reading)
        };
        self.shared
            .has_changed
            .wait_while_for(&mut states, is_any_reading, patience);

        let mut answers = Answers::default();
        for &address in addresses {
            match &states[&address] {
                State::Read(vpd) => {
                    answers.read.insert(address, vpd.clone());
                }
                State::Reading => answers.late.push(address),
                State::Missing => {}
            }
        }
        answers
    }

    fn start_reading(&self, address: PciAddress) -> State {
        let files = self.files.clone();
        let shared = self.shared.clone();
        std::thread::spawn(move || {
            let path = format!("{}/vpd", address.sysfs_folder());
            let state = match files.read(&path, Blob::LIMIT) {
                Ok(bytes) if !bytes.is_empty() => State::Read(Blob::new(bytes)),
                _ => State::Missing,
            };
            shared.states.lock().insert(address, state);
            shared.has_changed.notify_all();
        });
        State::Reading
    }
}
