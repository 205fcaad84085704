//! Moves the simulated port counters. This is a toy, tuned to react visibly to edits; it predicts nothing about DCQCN.

use super::server::cc_params;
use crate::data::counters::{CNP_HANDLED, CNP_SENT, ECN_MARKED, RETRANSMISSIONS, TRAFFIC};
use crate::data::{Millis, PciAddress, now};
use crate::files::{Files, Memory};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Traffic {
    advanced: BTreeMap<String, Millis>,
}

impl Traffic {
    /// Brings the counters in the folder `port` up to the present.
    pub fn advance(&mut self, files: &mut Memory, port: &str) {
        let time = now();
        let last = self.advanced.entry(port.to_owned()).or_insert(time);
        let seconds = time.saturating_sub(*last) as f64 / 1000.0;
        let device = files
            .link(&format!("{port}/../../device"))
            .ok()
            .and_then(|path| PciAddress::last_in(&path));
        let Some(address) = device.filter(|_| seconds >= 0.02) else {
            return;
        };
        *last = time;
        let value = |name| {
            (files as &dyn Files)
                .number(&cc_params(address), name)
                .unwrap_or(0.0_f64)
                + 1.0
        };
        let speeding_up = (value("rp_ai_rate") / 6.0)
            * (value("rp_hai_rate") / 51.0)
            * (301.0 / value("rp_time_reset"));
        let yielding =
            (51.0 / value("rp_min_dec_fac")) * (5.0 / value("rp_rate_reduce_monitor_period"));
        let others: f64 = ["rp_threshold", "rp_min_rate", "rp_clamp_tgt_rate", "rp_gd"]
            .into_iter()
            .map(value)
            .product();
        let pressure = (speeding_up / yielding * others / 48.0)
            .powf(0.45)
            .clamp(0.05, 20.0);
        let ripple = 1.0 + 0.08 * (time as f64 / 2300.0 + f64::from(address.bus)).sin();
        let marks = 40_000.0 * pressure * ripple;
        let notices = marks / (1.0 + value("np_min_time_between_cnps") / 10.0);
        let words = 390e9 / 32.0 * pressure / (pressure + 0.2) * (1.04 - 0.04 * ripple);
        let rates = [
            ("hw_counters", ECN_MARKED, marks),
            ("hw_counters", CNP_SENT, notices),
            ("hw_counters", CNP_HANDLED, notices * 0.96),
            (
                "hw_counters",
                RETRANSMISSIONS[0],
                (pressure - 2.0).max(0.0) * 60.0,
            ),
            ("counters", TRAFFIC[0], words),
            ("counters", TRAFFIC[1], words * 0.97),
        ];
        for (folder, name, rate) in rates {
            let folder = format!("{port}/{folder}");
            let before: u64 = (files as &dyn Files).number(&folder, name).unwrap_or(0);
            files.put(
                &format!("{folder}/{name}"),
                format!("{}\n", before + (rate * seconds) as u64),
            );
        }
    }
}
