//! The local ports' counters.

use super::collector::Sources;
use super::rdma::CLASS;
use super::{Area, Declaration, Part, Period, SectionId, Snapshot};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::counters::{self, LocalCounters, LocalSample};
use crate::data::rdma::DeviceKind;
use crate::data::{Coverage, Gap, Section, Text};
use crate::files::Files;
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// Samples, oldest first.
pub type Data = Vec<Arc<LocalSample>>;

pub(super) const DECLARATION: Declaration = Declaration {
    name: "local counters",
    area: Area::Congestion,
    paths: &[CLASS, "/sys/devices"],
    needs: &[SectionId::Rdma],
    period: Period::Every(Duration::from_secs(1)),
    usual: Part::Activity,
    thorough: Part::Activity,
    has_counters: true,
    progress_noun: None,
    ask_for: ASK_FOR_ALL,
    carry_over: Some(keep_recent_samples),
};

/// Four minutes of plot.
const MOST_SAMPLES: usize = 240;

const HARDWARE_COUNTERS: [&str; 6] = [
    // Reading this one first arms the kernel's cache, so that the rest cost no firmware commands.
    "rx_write_requests",
    counters::ECN_MARKED,
    counters::CNP_SENT,
    counters::CNP_HANDLED,
    counters::CNP_IGNORED,
    counters::OUT_OF_SEQUENCE,
];

fn keep_recent_samples(earlier: &Snapshot, newer: &mut Snapshot) {
    newer
        .activity
        .continue_from(&earlier.activity, MOST_SAMPLES);
}

pub(super) fn read(sources: &Sources) -> Result<Section<Data>> {
    let nvswitch_managers = sources.nvswitch_managers();
    let mut ports = Vec::new();
    for device in sources
        .known
        .rdma
        .iter()
        .filter(|device| device.kind == DeviceKind::Pf)
    {
        if nvswitch_managers.has_device(device) {
            log::debug!(
                "skipped the counters of {}: it manages NVSwitches",
                device.name
            );
            continue;
        }
        for port in &device.ports {
            let counters = read_port(sources.files, &device.name, port.number);
            if !counters.is_empty() {
                ports.push(LocalCounters {
                    device: device.name.clone(),
                    port: port.number,
                    counters,
                });
            }
        }
    }
    if ports.is_empty() {
        let gap = Gap::new("no local port shows counters", "");
        return Ok(Section::empty(Coverage::NotApplicable(gap)));
    }
    let sample = LocalSample {
        time: sources.now,
        ports,
    };
    Ok(Section::undated(Coverage::Complete, vec![Arc::new(sample)]))
}

fn read_port(files: &dyn Files, device: &str, port: u8) -> BTreeMap<Text, u64> {
    let of_port = format!("{CLASS}/{device}/ports/{port}");
    let hardware = HARDWARE_COUNTERS
        .into_iter()
        .chain(counters::RETRANSMISSIONS);
    let mut values = read_each(files, &format!("{of_port}/hw_counters"), hardware.clone());
    if values.is_empty() {
        // In switchdev mode they belong to the device, not the port.
        values = read_each(files, &format!("{CLASS}/{device}/hw_counters"), hardware);
    }
    let faults = counters::ERRORS.iter().filter(|error| error.means_fault());
    let standard = [counters::XMIT_DATA, counters::RCV_DATA]
        .into_iter()
        .chain(faults.map(|error| error.name));
    values.extend(read_each(files, &format!("{of_port}/counters"), standard));
    values
}

fn read_each<'a>(
    files: &dyn Files,
    folder: &str,
    names: impl Iterator<Item = &'a str>,
) -> BTreeMap<Text, u64> {
    names
        .filter_map(|name| Some((name.into(), files.number(folder, name)?)))
        .collect()
}
