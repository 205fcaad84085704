//! Vital Product Data. A read can take seconds and cannot be interrupted, so each runs once, on a thread of its own.

use super::pci::is_rdma_adapter;
use crate::data::pci::{MELLANOX, Pci};
use crate::data::{Blob, Coverage, Gap, PciAddress, Section};
use crate::files::Files;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

#[derive(Clone, PartialEq)]
enum State {
    Reading,
    Read(Option<Blob>),
}

#[derive(Clone, Default)]
pub struct VpdCache(Arc<(Mutex<BTreeMap<PciAddress, State>>, Condvar)>);

impl VpdCache {
    /// What has been read within `patience`, and the functions that are still being read.
    pub fn get(
        &self,
        files: &Arc<dyn Files>,
        addresses: &[PciAddress],
        patience: Duration,
    ) -> (BTreeMap<PciAddress, Blob>, Vec<PciAddress>) {
        let (states, changed) = &*self.0;
        let mut states = states.lock().unwrap_or_else(PoisonError::into_inner);
        for &address in addresses {
            states.entry(address).or_insert_with(|| {
                let (files, cache) = (files.clone(), self.clone());
                std::thread::spawn(move || {
                    let bytes = files
                        .read(&format!("{}/vpd", address.sysfs_folder()), Blob::LIMIT)
                        .ok();
                    let state = State::Read(bytes.filter(|bytes| !bytes.is_empty()).map(Blob::new));
                    cache
                        .0
                        .0
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(address, state);
                    cache.0.1.notify_all();
                });
                State::Reading
            });
        }
        let any_reading = |states: &mut BTreeMap<_, _>| {
            addresses
                .iter()
                .any(|address| states[address] == State::Reading)
        };
        let (states, _) = changed
            .wait_timeout_while(states, patience, any_reading)
            .unwrap_or_else(PoisonError::into_inner);
        let (mut read, mut late) = (BTreeMap::new(), Vec::new());
        for address in addresses {
            match &states[address] {
                State::Read(blob) => read.extend(blob.clone().map(|blob| (*address, blob))),
                State::Reading => late.push(*address),
            }
        }
        (read, late)
    }

    /// Adds the VPD of NVIDIA's adapters. Other devices are left alone, since some misbehave when it is read.
    pub fn attach(&self, files: &Arc<dyn Files>, pci: &mut Section<Pci>, patience: Duration) {
        let adapters = pci
            .functions
            .iter()
            .filter(|function| function.vendor_id == Some(MELLANOX) && is_rdma_adapter(function));
        let wanted = adapters
            .filter(|f| f.physical_function.is_none() && !f.asleep)
            .map(|f| f.address)
            .collect_vec();
        let (mut read, late) = self.get(files, &wanted, patience);
        for function in &mut Arc::make_mut(&mut pci.data).functions {
            function.vpd = read.remove(&function.address).or(function.vpd.take());
        }
        if !late.is_empty() && !patience.is_zero() && pci.coverage == Coverage::Complete {
            let reason = format!(
                "the VPD of {} did not answer in {} s",
                late.iter().join(", "),
                patience.as_secs()
            );
            pci.coverage = Coverage::Partial(Gap::new(reason, "Look for VPD timeouts in dmesg"));
        }
    }
}
