//! Rates from the samples of a local port's counters.

use crate::data::Millis;
use crate::data::counters::{self, LocalCounters, LocalSample};
use std::ops::Range;
use std::sync::Arc;

/// Something to plot: the sum of some counters.
pub struct Signal {
    pub title: &'static str,
    pub counters: &'static [&'static str],
    /// Counts 4-byte words, and is shown in bits.
    pub is_data: bool,
}

const fn events(title: &'static str, counters: &'static [&'static str]) -> Signal {
    Signal {
        title,
        counters,
        is_data: false,
    }
}

pub const ECN_MARKS: Signal = events("ECN marks", &[counters::ECN_MARKED]);
pub const CNPS_HANDLED: Signal = events("CNPs handled", &[counters::CNP_HANDLED]);
pub const CNPS_IGNORED: Signal = events("CNPs ignored", &[counters::CNP_IGNORED]);
pub const RETRANSMITS: Signal = events("Retransmits", &counters::RETRANSMISSIONS);
pub const SIGNALS: [Signal; 7] = [
    Signal {
        title: "Sent",
        counters: &[counters::TRAFFIC[0]],
        is_data: true,
    },
    Signal {
        title: "Received",
        counters: &[counters::TRAFFIC[1]],
        is_data: true,
    },
    ECN_MARKS,
    events("CNPs sent", &[counters::CNP_SENT]),
    CNPS_HANDLED,
    CNPS_IGNORED,
    RETRANSMITS,
];

/// How much a counter grew. One that fell has wrapped, if it is of the kind that does and was near the top; else it
/// was reset, and the growth is not known.
pub fn growth(name: &str, before: u64, after: u64) -> Option<u64> {
    let wraps = counters::RETRANSMISSIONS.contains(&name) || name == counters::OUT_OF_SEQUENCE;
    let wrapped = u64::from((after as u32).wrapping_sub(before as u32));
    after
        .checked_sub(before)
        .or((wraps && before <= u32::MAX.into() && wrapped < 1 << 30).then_some(wrapped))
}

/// One port's samples, oldest first.
pub struct History<'a>(Vec<(Millis, &'a LocalCounters)>);

impl<'a> History<'a> {
    pub fn of(samples: &'a [Arc<LocalSample>], device: &str, port: u8) -> Self {
        let find = |sample: &'a Arc<LocalSample>| {
            Some((
                sample.time,
                sample
                    .ports
                    .iter()
                    .find(|each| each.device.as_str() == device && each.port == port)?,
            ))
        };
        Self(samples.iter().filter_map(find).collect())
    }

    pub fn total(&self, counters: &[&str]) -> Option<u64> {
        let (_, latest) = self.0.last()?;
        counters
            .iter()
            .filter_map(|name| latest.counters.get(*name).copied())
            .reduce(u64::saturating_add)
    }

    /// Each interval between two samples, with the growth in it.
    fn steps(&self, counters: &[&str]) -> impl Iterator<Item = (Range<Millis>, Option<u64>)> {
        self.0
            .windows(2)
            .filter(|pair| pair[0].0 < pair[1].0)
            .map(move |pair| {
                let grown = |name: &&str| {
                    growth(
                        name,
                        *pair[0].1.counters.get(*name)?,
                        *pair[1].1.counters.get(*name)?,
                    )
                };
                (
                    pair[0].0..pair[1].0,
                    counters
                        .iter()
                        .filter_map(grown)
                        .reduce(u64::saturating_add),
                )
            })
    }

    /// Growth and its duration, over the last minute or at least the last interval. None with a single sample.
    pub fn recent_growth(&self, counters: &[&str]) -> Option<(u64, f64)> {
        let since = self.0.last()?.0.saturating_sub(60_000);
        sum(self.steps(counters).filter(|(span, _)| span.end > since))
    }

    /// Each interval and its rate a second.
    pub fn rates(&self, signal: &Signal) -> Vec<(Range<Millis>, Option<f64>)> {
        self.steps(signal.counters)
            .map(|step| (step.0.clone(), rate(signal, sum([step].into_iter()))))
            .collect()
    }

    /// The mean rate of the intervals that lie wholly in `period`.
    pub fn mean_rate(&self, signal: &Signal, period: Range<Millis>) -> Option<f64> {
        rate(
            signal,
            sum(self
                .steps(signal.counters)
                .filter(|(span, _)| period.start <= span.start && span.end <= period.end)),
        )
    }
}

fn sum(steps: impl Iterator<Item = (Range<Millis>, Option<u64>)>) -> Option<(u64, f64)> {
    let known =
        steps.filter_map(|(span, grown)| Some((grown?, (span.end - span.start) as f64 / 1000.0)));
    known.reduce(|a, b| (a.0.saturating_add(b.0), a.1 + b.1))
}

fn rate(signal: &Signal, growth: Option<(u64, f64)>) -> Option<f64> {
    growth.map(|(grown, seconds)| grown as f64 / seconds * if signal.is_data { 32.0 } else { 1.0 })
}
