//! The local ports' counters.

use super::rdma::CLASS;
use crate::data::counters::*;
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::data::{Coverage, Gap, Section, now};
use crate::files::Files;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Reading this one first arms the kernel's cache, so that the rest cost no firmware commands.
const ARMS_CACHE: &str = "rx_write_requests";

pub fn read<'a>(
    files: &dyn Files,
    devices: impl Iterator<Item = &'a RdmaDevice>,
) -> Section<Vec<Arc<LocalSample>>> {
    let mut sample = LocalSample {
        time: now(),
        ports: Vec::new(),
    };
    for device in devices.filter(|device| device.kind == DeviceKind::Pf) {
        for port in &device.ports {
            let home = format!("{CLASS}/{}", device.name);
            let mut counters = BTreeMap::new();
            let mut read = |folder: &str, names: &mut dyn Iterator<Item = &str>| {
                let before = counters.len();
                counters
                    .extend(names.filter_map(|name| {
                        Some((name.into(), files.number::<u64>(folder, name)?))
                    }));
                counters.len() > before
            };
            let congestion = [
                ARMS_CACHE,
                ECN_MARKED,
                CNP_SENT,
                CNP_HANDLED,
                CNP_IGNORED,
                OUT_OF_SEQUENCE,
            ];
            // In switchdev mode they belong to the device, not the port.
            for folder in [
                format!("{home}/ports/{}/hw_counters", port.number),
                format!("{home}/hw_counters"),
            ] {
                if read(&folder, &mut congestion.into_iter().chain(RETRANSMISSIONS)) {
                    break;
                }
            }
            let errors = ERRORS
                .iter()
                .filter(|error| error.means_fault)
                .map(|error| error.name);
            read(
                &format!("{home}/ports/{}/counters", port.number),
                &mut TRAFFIC.into_iter().take(2).chain(errors),
            );
            if !counters.is_empty() {
                sample.ports.push(LocalCounters {
                    device: device.name.clone(),
                    port: port.number,
                    counters,
                });
            }
        }
    }
    if sample.ports.is_empty() {
        return Section::empty(Coverage::NotApplicable(Gap::new(
            "no local port shows counters",
            "",
        )));
    }
    Section::read_now(Coverage::Complete, vec![Arc::new(sample)])
}
