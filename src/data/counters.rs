//! Samples of port counters, from the subnet and from sysfs.

use super::{Guid, Millis, Rise, Text, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By sysfs's names.
pub const TRAFFIC: [&str; 4] = [XMIT_DATA, RCV_DATA, "port_xmit_packets", "port_rcv_packets"];
/// Only some ports count these.
const CASTS: [&str; 4] = [
    "unicast_xmit_packets",
    "unicast_rcv_packets",
    "multicast_xmit_packets",
    "multicast_rcv_packets",
];
/// The data counters count words of this size.
pub(crate) const BYTES_IN_WORD: f64 = 4.0;
pub(crate) const XMIT_DATA: &str = "port_xmit_data";
pub(crate) const RCV_DATA: &str = "port_rcv_data";
pub(crate) const XMIT_WAIT: &str = "port_xmit_wait";

pub(crate) const SYMBOL_ERROR: &str = "symbol_error";

/// What a rise in an error counter tells, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Meaning {
    /// The link went down.
    Flap,
    /// This link damages what crosses it.
    Damage,
    /// Packets are dropped.
    Loss,
    /// An earlier link on their way has damaged packets.
    DamageUpstream,
    /// It rises on a healthy fabric too, as when a host reboots or routes change.
    Routine,
}

/// One of the error counters that every port has.
pub struct ErrorCounter {
    pub name: &'static str,
    /// Its width in PortCounters, where it sticks at the maximum.
    pub bits: u8,
    pub meaning: Meaning,
    /// How many are too many, from rdma-core's `error_thresholds`.
    pub limit: u64,
}

const fn error(name: &'static str, bits: u8, meaning: Meaning, limit: u64) -> ErrorCounter {
    ErrorCounter {
        name,
        bits,
        meaning,
        limit,
    }
}

/// In the order of PortCounters.
pub const ERRORS: [ErrorCounter; 12] = [
    error(SYMBOL_ERROR, 16, Meaning::Damage, 10),
    error("link_error_recovery", 8, Meaning::Damage, 10),
    error("link_downed", 8, Meaning::Flap, 10),
    error("port_rcv_errors", 16, Meaning::Damage, 10),
    error(
        "port_rcv_remote_physical_errors",
        16,
        Meaning::DamageUpstream,
        100,
    ),
    error("port_rcv_switch_relay_errors", 16, Meaning::Routine, 100),
    error("port_xmit_discards", 16, Meaning::Loss, 100),
    error("port_xmit_constraint_errors", 8, Meaning::Routine, 100),
    error("port_rcv_constraint_errors", 8, Meaning::Routine, 100),
    error("local_link_integrity_errors", 4, Meaning::Damage, 10),
    error("excessive_buffer_overrun_errors", 4, Meaning::Damage, 10),
    error("VL15_dropped", 16, Meaning::Routine, 100),
];

impl ErrorCounter {
    pub(crate) fn means_fault(&self) -> bool {
        self.meaning != Meaning::Routine
    }

    pub(crate) fn maximum(&self) -> u64 {
        (1 << self.bits) - 1
    }
}

/// One reading of every port of the subnet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FabricSample {
    pub time: Millis,
    pub ports: Vec<PortCounters>,
    /// Nodes whose counters could not be read.
    pub silent: Vec<Guid>,
}

impl FabricSample {
    /// Adds what was read on another subnet.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        // The usual single subnet is then not copied.
        if self.ports.is_empty() {
            std::mem::swap(&mut self.ports, &mut other.ports);
        }
        self.ports.append(&mut other.ports);
        self.silent.append(&mut other.silent);
    }
}

/// The rarely used parts are boxed: a large subnet has 270,000 of these in each sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortCounters {
    pub node: Guid,
    pub port: u8,
    pub traffic: [u64; 4],
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub casts: Option<Box<[u64; 4]>>,
    /// None when all are zero.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Option<Box<[u64; 12]>>,
    /// The traffic counters have 32 bits, not 64.
    #[serde(skip_serializing_if = "is_default")]
    pub narrow_traffic: bool,
    /// `errors` and `wait` have 64 bits.
    #[serde(skip_serializing_if = "is_default")]
    pub wide_errors: bool,
    /// Beside those, PortCounters was read into the next two. ConnectX-7 counts some errors only
    /// there.
    #[serde(skip_serializing_if = "is_default")]
    pub both_widths: bool,
    /// None when all are zero.
    #[serde(skip_serializing_if = "is_default")]
    pub narrow_errors: Option<Box<[u64; 12]>>,
    #[serde(skip_serializing_if = "is_default")]
    pub narrow_wait: u32,
}

/// One counter, from PortCounters, PortCountersExtended or both. The two are cleared apart, so they
/// can differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub name: &'static str,
    /// The higher of the two.
    pub value: u64,
    /// Stuck at its maximum, so it no longer counts.
    pub saturated: bool,
    narrow: Option<u64>,
    wide: Option<u64>,
}

/// Two readings of one counter, at one width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Movement {
    pub before: u64,
    pub after: u64,
}

impl Movement {
    fn between(before: Option<u64>, after: Option<u64>) -> Option<Self> {
        Some(Self {
            before: before?,
            after: after?,
        })
    }

    pub(crate) fn rise(self) -> Rise {
        Rise::between(self.before, self.after)
    }
}

impl Count {
    fn new(
        name: &'static str,
        narrow: Option<u64>,
        narrow_maximum: u64,
        wide: Option<u64>,
    ) -> Self {
        let is_wide_counting = wide.is_some_and(|wide| wide > 0);
        let saturated = narrow == Some(narrow_maximum) && !is_wide_counting;
        Self {
            name,
            value: narrow.max(wide).unwrap_or(0),
            saturated,
            narrow,
            wide,
        }
    }

    /// For each width that both samples have.
    pub(crate) fn movements_since(self, earlier: Self) -> impl Iterator<Item = Movement> {
        let narrow = Movement::between(earlier.narrow, self.narrow);
        let wide = Movement::between(earlier.wide, self.wide);
        narrow.into_iter().chain(wide)
    }

    /// At the width that counted more. None if the samples share no width.
    pub(crate) fn rise_since(self, earlier: Self) -> Option<Rise> {
        let rises = self.movements_since(earlier).map(Movement::rise);
        rises.max_by_key(|rise| rise.at_least())
    }
}

fn boxed_unless_zero(errors: [u64; 12]) -> Option<Box<[u64; 12]>> {
    (errors != [0; 12]).then(|| errors.into())
}

impl PortCounters {
    /// In the order of [`ERRORS`].
    pub fn set_errors(&mut self, errors: [u64; 12]) {
        self.errors = boxed_unless_zero(errors);
    }

    /// Adds the 64-bit counters to the narrow ones that it holds.
    pub fn add_wide_errors(&mut self, errors: [u64; 12], wait: u64) {
        self.narrow_errors = std::mem::replace(&mut self.errors, boxed_unless_zero(errors));
        self.narrow_wait = self.wait.replace(wait).unwrap_or(0) as u32;
        self.wide_errors = true;
        self.both_widths = true;
    }

    pub fn has_errors(&self) -> bool {
        self.errors.is_some() || self.narrow_errors.is_some()
    }

    fn error_count(
        &self,
        name: &'static str,
        value: u64,
        narrow_too: u64,
        narrow_maximum: u64,
    ) -> Count {
        if self.wide_errors {
            Count::new(
                name,
                self.both_widths.then_some(narrow_too),
                narrow_maximum,
                Some(value),
            )
        } else {
            Count::new(name, Some(value), narrow_maximum, None)
        }
    }

    /// In the order of [`ERRORS`].
    pub(crate) fn error_counts(&self) -> impl Iterator<Item = Count> {
        ERRORS.iter().enumerate().map(|(index, counter)| {
            let value =
                |errors: &Option<Box<[u64; 12]>>| errors.as_ref().map_or(0, |errors| errors[index]);
            self.error_count(
                counter.name,
                value(&self.errors),
                value(&self.narrow_errors),
                counter.maximum(),
            )
        })
    }

    pub(crate) fn wait_count(&self) -> Option<Count> {
        Some(self.error_count(
            XMIT_WAIT,
            self.wait?,
            self.narrow_wait.into(),
            u32::MAX.into(),
        ))
    }

    fn traffic_count(&self, name: &'static str, value: u64) -> Count {
        if self.narrow_traffic {
            Count::new(name, Some(value), u32::MAX.into(), None)
        } else {
            Count::new(name, None, u32::MAX.into(), Some(value))
        }
    }

    pub(crate) fn words_sent(&self) -> Count {
        let [sent, ..] = self.traffic;
        self.traffic_count(XMIT_DATA, sent)
    }

    pub(crate) fn words_received(&self) -> Count {
        let [_, received, ..] = self.traffic;
        self.traffic_count(RCV_DATA, received)
    }

    /// Data, packets and wait.
    pub(crate) fn traffic_counts(&self) -> impl Iterator<Item = Count> {
        let traffic = TRAFFIC.into_iter().zip(self.traffic);
        let casts = self
            .casts
            .iter()
            .flat_map(|casts| CASTS.into_iter().zip(**casts));
        traffic
            .chain(casts)
            .map(|(name, value)| self.traffic_count(name, value))
            .chain(self.wait_count())
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = Count> {
        self.traffic_counts().chain(self.error_counts())
    }
}

/// One reading of every local port.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalSample {
    pub time: Millis,
    pub ports: Vec<LocalCounters>,
}

/// A local port's counters, by their names in sysfs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalCounters {
    pub device: Text,
    pub port: u8,
    pub counters: BTreeMap<Text, u64>,
}

/// In sysfs's `hw_counters`, as are the next.
pub const ECN_MARKED: &str = "np_ecn_marked_roce_packets";
pub(crate) const CNP_SENT: &str = "np_cnp_sent";
pub(crate) const CNP_HANDLED: &str = "rp_cnp_handled";
pub const CNP_IGNORED: &str = "rp_cnp_ignored";
pub const SEQUENCE_ERRORS: &str = "packet_seq_err";
pub(crate) const ACK_TIMEOUTS: &str = "local_ack_timeout_err";
/// Signs of lost packets.
pub(crate) const RETRANSMISSIONS: [&str; 3] = [SEQUENCE_ERRORS, ACK_TIMEOUTS, "roce_adp_retrans"];
pub(crate) const OUT_OF_SEQUENCE: &str = "out_of_sequence";

/// Whether a local counter has 32 bits, and goes round.
pub(crate) fn wraps(name: &str) -> bool {
    RETRANSMISSIONS.contains(&name) || name == OUT_OF_SEQUENCE
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The symbol-error counter of a port that gave these.
    fn symbol_errors(narrow: Option<u64>, wide: Option<u64>) -> Count {
        let first = |value| std::array::from_fn(|index| if index == 0 { value } else { 0 });
        let mut port = PortCounters::default();
        port.set_errors(first(narrow.unwrap_or(0)));
        if let Some(wide) = wide {
            port.add_wide_errors(first(wide), 0);
            port.both_widths = narrow.is_some();
        }
        port.error_counts().next().unwrap()
    }

    #[test]
    fn a_counter_is_saturated_only_while_no_wider_one_counts() {
        assert!(symbol_errors(Some(65535), None).saturated);
        assert!(symbol_errors(Some(65535), Some(0)).saturated);
        assert!(!symbol_errors(Some(65535), Some(70000)).saturated);
        assert!(!symbol_errors(None, Some(65535)).saturated);
    }

    #[test]
    fn a_rise_is_taken_between_readings_of_one_width() {
        let rise = |before: Count, after: Count| after.rise_since(before).map(Rise::at_least);
        assert_eq!(
            rise(
                symbol_errors(Some(5), Some(0)),
                symbol_errors(Some(9), Some(0))
            ),
            Some(4)
        );
        assert_eq!(
            rise(
                symbol_errors(Some(65535), Some(70000)),
                symbol_errors(Some(65535), Some(70003))
            ),
            Some(3)
        );
        assert_eq!(
            rise(
                symbol_errors(Some(0), None),
                symbol_errors(Some(0), Some(500))
            ),
            Some(0)
        );
        assert_eq!(
            rise(symbol_errors(None, Some(500)), symbol_errors(Some(7), None)),
            None
        );
    }
}
