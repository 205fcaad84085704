//! Moves the simulated port counters. This is a toy, tuned to react visibly to edits; it predicts
//! nothing about DCQCN.

use super::server::cc_params;
use crate::data::counters::{CNP_HANDLED, CNP_SENT, ECN_MARKED, RETRANSMISSIONS, TRAFFIC};
use crate::data::{Millis, PciAddress, now};
use crate::files::{Files, Memory};
use std::collections::BTreeMap;

/// The counters hold still for this long, so that one reading of them all is consistent.
const SHORTEST_STEP: Millis = 20;
const MARKS_PER_SECOND: f64 = 40_000.0;
/// 390 Gb/s.
const MOST_WORDS_PER_SECOND: f64 = 390e9 / 32.0;
/// Above this pressure, packets are lost.
const LOSSLESS_PRESSURE: f64 = 2.0;

#[derive(Default)]
pub(super) struct Traffic {
    /// By the port's folder.
    advanced_at: BTreeMap<String, Millis>,
}

impl Traffic {
    /// Brings the counters in the folder `port` up to the present.
    pub fn advance(&mut self, files: &mut Memory, port: &str) {
        let time = now();
        let advanced_at = self.advanced_at.entry(port.to_owned()).or_insert(time);
        let step = time.saturating_sub(*advanced_at);
        if step < SHORTEST_STEP {
            return;
        }
        let Some(nic) = nic_of(files, port) else {
            return;
        };
        *advanced_at = time;
        let rates = Rates::of(files, nic, time);
        let mut count = |folder: &str, name: &str, rate: f64| {
            let rise = (rate * (step as f64 / 1000.0)) as u64;
            add_to_counter(files, &format!("{port}/{folder}"), name, rise);
        };
        let [sent_words, received_words, ..] = TRAFFIC;
        count("hw_counters", ECN_MARKED, rates.marks);
        count("hw_counters", CNP_SENT, rates.cnps);
        count("hw_counters", CNP_HANDLED, rates.cnps * 0.96);
        count("hw_counters", RETRANSMISSIONS[0], rates.retransmissions);
        count("counters", sent_words, rates.words);
        count("counters", received_words, rates.words * 0.97);
    }
}

fn nic_of(files: &dyn Files, port: &str) -> Option<PciAddress> {
    let device = files.link(&format!("{port}/../../device")).ok()?;
    PciAddress::last_in(&device)
}

fn add_to_counter(files: &mut Memory, folder: &str, name: &str, rise: u64) {
    let before: u64 = (files as &dyn Files).number(folder, name).unwrap_or(0);
    files.put(&format!("{folder}/{name}"), format!("{}\n", before + rise));
}

/// Each second.
struct Rates {
    marks: f64,
    cnps: f64,
    retransmissions: f64,
    words: f64,
}

impl Rates {
    fn of(files: &dyn Files, nic: PciAddress, time: Millis) -> Self {
        let pressure = pressure(files, nic);
        let ripple = 1.0 + 0.08 * (time as f64 / 2300.0 + f64::from(nic.bus)).sin();
        let marks = MARKS_PER_SECOND * pressure * ripple;
        let cnp_spacing = parameter_plus_one(files, nic, "np_min_time_between_cnps");
        Self {
            marks,
            cnps: marks / (1.0 + cnp_spacing / 10.0),
            retransmissions: (pressure - LOSSLESS_PRESSURE).max(0.0) * 60.0,
            words: MOST_WORDS_PER_SECOND * pressure / (pressure + 0.2) * (1.04 - 0.04 * ripple),
        }
    }
}

/// How hard the NIC pushes. The numbers make it 1 with the firmware's own values.
fn pressure(files: &dyn Files, nic: PciAddress) -> f64 {
    let value = |name| parameter_plus_one(files, nic, name);
    let speeding_up = (value("rp_ai_rate") / 6.0)
        * (value("rp_hai_rate") / 51.0)
        * (301.0 / value("rp_time_reset"));
    let yielding =
        (51.0 / value("rp_min_dec_fac")) * (5.0 / value("rp_rate_reduce_monitor_period"));
    let others =
        value("rp_threshold") * value("rp_min_rate") * value("rp_clamp_tgt_rate") * value("rp_gd");
    (speeding_up / yielding * others / 48.0)
        .powf(0.45)
        .clamp(0.05, 20.0)
}

/// Never 0, so that it can divide.
fn parameter_plus_one(files: &dyn Files, nic: PciAddress, name: &str) -> f64 {
    files.number(&cc_params(nic), name).unwrap_or(0.0) + 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pressure_is_one_until_a_parameter_is_edited() {
        let mut server = crate::sim::demo::healthy().server;
        let nic = server.nics[0];
        assert_eq!(pressure(&server.files, nic), 1.0);
        server.put(&cc_params(nic), &[("rp_ai_rate", "131071")]);
        assert_eq!(pressure(&server.files, nic), 20.0);
    }
}
