//! Rates from the samples of a local port's counters.

use crate::data::counters::{self, BYTES_IN_WORD, LocalCounters, LocalSample};
use crate::data::{Millis, Rise};
use std::ops::Range;
use std::sync::Arc;

/// How far back a counter counts as rising.
const RECENT: Millis = 60_000;

/// What a signal tells of a port.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SignalKind {
    /// Counts words, and is shown in bits.
    Data,
    /// Congestion control at work.
    Feedback,
    /// Should stay at zero.
    Fault,
}

/// Something to plot: the sum of some counters.
pub(crate) struct Signal {
    pub title: &'static str,
    pub kind: SignalKind,
    pub counters: &'static [&'static str],
}

const fn signal(
    title: &'static str,
    kind: SignalKind,
    counters: &'static [&'static str],
) -> Signal {
    Signal {
        title,
        kind,
        counters,
    }
}

/// All that the explorer plots.
pub(crate) const SIGNALS: [Signal; 7] = [
    signal("Sent", SignalKind::Data, &[counters::XMIT_DATA]),
    signal("Received", SignalKind::Data, &[counters::RCV_DATA]),
    signal("ECN marks", SignalKind::Feedback, &[counters::ECN_MARKED]),
    signal("CNPs sent", SignalKind::Feedback, &[counters::CNP_SENT]),
    signal(
        "CNPs handled",
        SignalKind::Feedback,
        &[counters::CNP_HANDLED],
    ),
    signal("CNPs ignored", SignalKind::Fault, &[counters::CNP_IGNORED]),
    signal("Retransmits", SignalKind::Fault, &counters::RETRANSMISSIONS),
];

/// How much some counters rose, and in how long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth {
    pub count: u64,
    pub seconds: f64,
}

impl Growth {
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            seconds: self.seconds + other.seconds,
        }
    }

    fn rate(self, signal: &Signal) -> f64 {
        let scale = if signal.kind == SignalKind::Data {
            BYTES_IN_WORD * 8.0
        } else {
            1.0
        };
        self.count as f64 / self.seconds * scale
    }
}

/// A signal between two samples.
pub(crate) struct Interval {
    pub span: Range<Millis>,
    /// A second. None if its counters were reset, or not read.
    pub rate: Option<f64>,
}

#[derive(Clone, Copy)]
struct Sample<'a> {
    time: Millis,
    port: &'a LocalCounters,
}

/// From one sample to the next.
struct Step<'a> {
    before: Sample<'a>,
    after: Sample<'a>,
}

impl Step<'_> {
    fn span(&self) -> Range<Millis> {
        self.before.time..self.after.time
    }

    fn rise(&self, name: &str) -> Option<Rise> {
        let before = *self.before.port.counters.get(name)?;
        let after = *self.after.port.counters.get(name)?;
        if counters::wraps(name) {
            Some(Rise::between_wrapping(before, after))
        } else {
            Some(Rise::between(before, after))
        }
    }

    fn growth(&self, counters: &[&str]) -> Option<Growth> {
        let rises = counters.iter().filter_map(|name| self.rise(name)?.exact());
        Some(Growth {
            count: rises.reduce(u64::saturating_add)?,
            seconds: (self.after.time - self.before.time) as f64 / 1000.0,
        })
    }
}

/// One port's samples.
pub(crate) struct History<'a> {
    /// Oldest first.
    samples: Vec<Sample<'a>>,
}

impl<'a> History<'a> {
    pub(crate) fn of(samples: &'a [Arc<LocalSample>], device: &str, number: u8) -> Self {
        let is_it = |port: &&LocalCounters| port.device.as_str() == device && port.port == number;
        let of_port = |sample: &'a Arc<LocalSample>| {
            Some(Sample {
                time: sample.time,
                port: sample.ports.iter().find(is_it)?,
            })
        };
        Self {
            samples: samples.iter().filter_map(of_port).collect(),
        }
    }

    /// Their sum in the last sample. None if it has none of them.
    pub(crate) fn total(&self, counters: &[&str]) -> Option<u64> {
        let latest = &self.samples.last()?.port.counters;
        counters
            .iter()
            .filter_map(|name| latest.get(*name).copied())
            .reduce(u64::saturating_add)
    }

    /// One in which the clock stood still or stepped back is left out.
    fn steps(&self) -> impl Iterator<Item = Step<'a>> {
        let steps = self.samples.windows(2).map(|pair| Step {
            before: pair[0],
            after: pair[1],
        });
        steps.filter(|step| !step.span().is_empty())
    }

    fn growth_over(
        &self,
        counters: &[&str],
        takes: impl Fn(Range<Millis>) -> bool,
    ) -> Option<Growth> {
        let steps = self.steps().filter(|step| takes(step.span()));
        steps
            .filter_map(|step| step.growth(counters))
            .reduce(Growth::plus)
    }

    /// Over the last minute, or at least the last interval. None with a single sample.
    pub(crate) fn recent_growth(&self, counters: &[&str]) -> Option<Growth> {
        let since = self.samples.last()?.time.saturating_sub(RECENT);
        self.growth_over(counters, |span| span.end > since)
    }

    pub(crate) fn intervals(&self, signal: &Signal) -> Vec<Interval> {
        let interval = |step: Step| Interval {
            span: step.span(),
            rate: step
                .growth(signal.counters)
                .map(|growth| growth.rate(signal)),
        };
        self.steps().map(interval).collect()
    }

    /// The mean rate of the intervals that lie wholly in `period`.
    pub(crate) fn mean_rate(&self, signal: &Signal, period: Range<Millis>) -> Option<f64> {
        let is_inside = |span: Range<Millis>| period.start <= span.start && span.end <= period.end;
        self.growth_over(signal.counters, is_inside)
            .map(|growth| growth.rate(signal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One counter's values, 10 s apart.
    fn recent_growth(name: &str, values: &[u64]) -> Option<u64> {
        let sample = |(index, value): (usize, &u64)| {
            let counters = [(name.into(), *value)].into();
            let ports = vec![LocalCounters {
                device: "mlx5_0".into(),
                port: 1,
                counters,
            }];
            Arc::new(LocalSample {
                time: index as Millis * 10_000,
                ports,
            })
        };
        let samples: Vec<_> = values.iter().enumerate().map(sample).collect();
        History::of(&samples, "mlx5_0", 1)
            .recent_growth(&[name])
            .map(|growth| growth.count)
    }

    #[test]
    fn only_the_last_minute_counts_and_a_reset_does_not() {
        assert_eq!(recent_growth("symbol_error", &[7]), None);
        assert_eq!(
            recent_growth("symbol_error", &[0, 50, 50, 50, 50, 50, 50, 53]),
            Some(3)
        );
        assert_eq!(recent_growth("symbol_error", &[90, 2, 3]), Some(1));
        assert_eq!(
            recent_growth("out_of_sequence", &[u32::MAX.into(), 4]),
            Some(5)
        );
        assert_eq!(recent_growth("packet_seq_err", &[5000, 4]), None);
        assert_eq!(recent_growth("np_cnp_sent", &[u32::MAX.into(), 4]), None);
    }
}
