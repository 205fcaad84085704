//! The subnet's counters, matched with its ports, as totals or as rises between two samples.

use super::graph::Graph;
use crate::data::Rise;
use crate::data::counters::{BYTES_IN_WORD, Count, FabricSample, PortCounters};
use crate::data::fabric::PortRef;
use std::sync::Arc;

const NOT_SAMPLED: u32 = u32::MAX;

/// What links are ranked by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Measure {
    Busy,
    Congested,
    Errors,
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Busy, Self::Congested, Self::Errors];
}

struct IndexedSample {
    sample: Arc<FabricSample>,
    /// By a port's slot in the graph, its place in the sample.
    places: Vec<u32>,
}

impl IndexedSample {
    fn new(graph: &Graph, sample: &Arc<FabricSample>) -> Self {
        let mut places = vec![NOT_SAMPLED; graph.slot_count()];
        for (place, counters) in sample.ports.iter().enumerate() {
            for node in graph.with_guid(counters.node) {
                if let Some(slot) = graph.slot(PortRef::new(node, counters.port)) {
                    places[slot] = place as u32;
                }
            }
        }
        Self {
            sample: sample.clone(),
            places,
        }
    }

    fn counters(&self, slot: usize) -> Option<&PortCounters> {
        self.sample.ports.get(self.places[slot] as usize)
    }
}

/// The last two samples, for one graph.
#[derive(Default)]
pub struct Traffic {
    latest: Option<IndexedSample>,
    earlier: Option<IndexedSample>,
    /// The ports of the latest sample, in the graph's order.
    pub ports: Vec<PortRef>,
    /// Each measure of each of the graph's links, worked out once so that ranking them is quick.
    by_link: Vec<[f32; Measure::ALL.len()]>,
}

impl Traffic {
    pub(super) fn new(graph: &Graph, samples: &[Arc<FabricSample>]) -> Self {
        let mut newest_first = samples
            .iter()
            .rev()
            .map(|sample| IndexedSample::new(graph, sample));
        let mut traffic = Self {
            latest: newest_first.next(),
            earlier: newest_first.next(),
            ..Self::default()
        };
        if traffic.latest.is_none() {
            return traffic;
        }
        let all_ports = graph.fabric.each_port().map(|(at, _)| at);
        traffic.ports = all_ports
            .filter(|at| traffic.reading(graph, *at).is_some())
            .collect();
        let measures_of = |at: PortRef| {
            Measure::ALL
                .map(|measure| traffic.link_measure(graph, at, measure).unwrap_or(0.0) as f32)
        };
        traffic.by_link = graph
            .links
            .iter()
            .map(|link| measures_of(link.near))
            .collect();
        traffic
    }

    /// The seconds between the two samples, if there are two.
    pub(crate) fn interval(&self) -> Option<f64> {
        let end = self.latest.as_ref()?.sample.time;
        let start = self.earlier.as_ref()?.sample.time;
        Some(end.saturating_sub(start).max(1) as f64 / 1000.0)
    }

    pub(crate) fn reading(&self, graph: &Graph, at: PortRef) -> Option<Reading<'_>> {
        let slot = graph.slot(at)?;
        let earlier = || {
            Some(Earlier {
                counters: self.earlier.as_ref()?.counters(slot)?,
                seconds_ago: self.interval()?,
            })
        };
        Some(Reading {
            latest: self.latest.as_ref()?.counters(slot)?,
            earlier: earlier(),
        })
    }

    /// For a port, or for the worse end of its cable.
    pub(crate) fn link_measure(&self, graph: &Graph, at: PortRef, measure: Measure) -> Option<f64> {
        let readings = graph
            .fabric
            .ends(at)
            .filter_map(|end| self.reading(graph, end));
        readings
            .map(|reading| reading.measure(measure))
            .reduce(f64::max)
    }

    /// The same, rounded and at once, for a link by its place in the graph's. 0 if it was not read.
    pub(crate) fn ranking_measure(&self, link: usize, measure: Measure) -> f32 {
        self.by_link
            .get(link)
            .map_or(0.0, |measures| measures[measure as usize])
    }
}

/// One port's counters.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub latest: &'a PortCounters,
    earlier: Option<Earlier<'a>>,
}

#[derive(Clone, Copy)]
struct Earlier<'a> {
    counters: &'a PortCounters,
    seconds_ago: f64,
}

/// A counter, and what it has counted since the sample before.
#[derive(Clone, Copy)]
pub struct Counter {
    pub count: Count,
    /// None if there is no earlier reading to compare with.
    pub rise: Option<u64>,
}

impl Counter {
    fn new(count: Count, before: Option<Count>) -> Self {
        let rise = before.and_then(|before| count.rise_since(before));
        Self {
            count,
            rise: rise.map(Rise::at_least),
        }
    }

    pub(crate) fn has_risen(self) -> bool {
        self.rise.is_some_and(|rise| rise > 0)
    }
}

/// Totals, or rates a second.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub sent: f64,
    pub received: f64,
}

impl<'a> Reading<'a> {
    /// Since the sample before, if there is one.
    pub(crate) fn seconds(self) -> Option<f64> {
        self.earlier.map(|earlier| earlier.seconds_ago)
    }

    /// Whether a rise in its errors would show.
    pub(crate) fn has_comparable_errors(self) -> bool {
        self.errors()
            .next()
            .is_some_and(|error| error.rise.is_some())
    }

    /// Traffic, wait and errors.
    pub fn counters(self) -> impl Iterator<Item = Counter> + 'a {
        let before = move |name| {
            self.earlier?
                .counters
                .traffic_counts()
                .find(|old| old.name == name)
        };
        let traffic = self.latest.traffic_counts();
        traffic
            .map(move |count| Counter::new(count, before(count.name)))
            .chain(self.errors())
    }

    /// In the order of [`crate::data::counters::ERRORS`].
    pub(crate) fn errors(self) -> impl Iterator<Item = Counter> + 'a {
        let mut earlier = self
            .earlier
            .into_iter()
            .flat_map(|earlier| earlier.counters.error_counts());
        self.latest
            .error_counts()
            .map(move |count| Counter::new(count, earlier.next()))
    }

    /// A rate a second if there are two samples, else a total. None if the two cannot be compared.
    fn amount(self, count_of: impl Fn(&PortCounters) -> Option<Count>) -> Option<f64> {
        let count = count_of(self.latest)?;
        let Some(earlier) = self.earlier else {
            return Some(count.value as f64);
        };
        let rise = Counter::new(count, count_of(earlier.counters)).rise?;
        Some(rise as f64 / earlier.seconds_ago)
    }

    pub(crate) fn bytes(self) -> Option<Bytes> {
        Some(Bytes {
            sent: self.amount(|counters| Some(counters.words_sent()))? * BYTES_IN_WORD,
            received: self.amount(|counters| Some(counters.words_received()))? * BYTES_IN_WORD,
        })
    }

    fn error_amount(self) -> f64 {
        if !self.latest.has_errors() {
            return 0.0;
        }
        match self.seconds() {
            Some(seconds) => {
                let rises = self.errors().filter_map(|error| error.rise);
                rises.map(|rise| rise as f64).sum::<f64>() / seconds
            }
            None => self
                .latest
                .error_counts()
                .map(|count| count.value as f64)
                .sum(),
        }
    }

    /// A rate a second if there are two samples, else a total.
    pub(crate) fn measure(self, measure: Measure) -> f64 {
        match measure {
            Measure::Busy => self
                .bytes()
                .map_or(0.0, |bytes| bytes.sent.max(bytes.received)),
            Measure::Congested => self.amount(PortCounters::wait_count).unwrap_or(0.0),
            Measure::Errors => self.error_amount(),
        }
    }

    pub(crate) fn is_saturated(self, measure: Measure) -> bool {
        let port = self.latest;
        match measure {
            Measure::Busy => port.words_sent().saturated || port.words_received().saturated,
            Measure::Congested => port.wait_count().is_some_and(|count| count.saturated),
            Measure::Errors => {
                port.has_errors() && port.error_counts().any(|count| count.saturated)
            }
        }
    }
}
