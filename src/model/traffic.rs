//! The subnet's counters, matched with its ports, as totals or as growth between two samples.

use super::graph::Graph;
use crate::data::counters::{Count, FabricSample, PortCounters};
use crate::data::fabric::PortRef;
use std::sync::Arc;

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Traffic {
    /// Newest first, each with the place in it of every port of the graph.
    samples: Vec<(Arc<FabricSample>, Vec<u32>)>,
    /// The ports of the newest sample, in the graph's order.
    pub ports: Vec<PortRef>,
    /// Each measure of each of the graph's links, worked out once so that ranking them is quick. Negative if not read.
    pub by_link: Vec<[f32; 3]>,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub latest: &'a PortCounters,
    /// The sample before, and the seconds since.
    earlier: Option<(&'a PortCounters, f64)>,
}

/// What links are ranked by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Busy,
    Congested,
    Errors,
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Busy, Self::Congested, Self::Errors];
}

impl Traffic {
    pub fn new(graph: &Graph, samples: &[Arc<FabricSample>]) -> Self {
        let mut traffic = Self::default();
        for sample in samples.iter().rev().take(2) {
            let mut places = vec![NONE; graph.slot_count()];
            for (index, counters) in (0..).zip(&sample.ports) {
                for at in graph
                    .with_guid(counters.node)
                    .map(|id| PortRef::new(id, counters.port))
                {
                    if let Some(slot) = graph.slot(at) {
                        places[slot] = index;
                    }
                }
            }
            traffic.samples.push((sample.clone(), places));
        }
        if !samples.is_empty() {
            let all = graph.fabric.each_node().flat_map(|(id, node)| {
                node.ports
                    .iter()
                    .map(move |port| PortRef::new(id, port.number))
            });
            traffic.ports = all
                .filter(|at| traffic.reading(graph, *at).is_some())
                .collect();
            let measures = |link: &PortRef| {
                Measure::ALL.map(|measure| {
                    traffic.link_measure(graph, *link, measure).unwrap_or(-1.0) as f32
                })
            };
            traffic.by_link = graph.links.iter().map(measures).collect();
        }
        traffic
    }

    /// The seconds between the two samples, if there are two.
    pub fn interval(&self) -> Option<f64> {
        let [(latest, _), (earlier, _)] = &self.samples[..] else {
            return None;
        };
        Some(latest.time.saturating_sub(earlier.time).max(1) as f64 / 1000.0)
    }

    pub fn reading(&self, graph: &Graph, at: PortRef) -> Option<Reading<'_>> {
        let slot = graph.slot(at)?;
        let find = |index: usize| {
            self.samples
                .get(index)
                .and_then(|(sample, places)| sample.ports.get(places[slot] as usize))
        };
        Some(Reading {
            latest: find(0)?,
            earlier: find(1).zip(self.interval()),
        })
    }

    /// For a port, or for the worse end of its cable.
    pub fn link_measure(&self, graph: &Graph, at: PortRef, measure: Measure) -> Option<f64> {
        let ends = graph.fabric.ends(at);
        ends.filter_map(|end| self.reading(graph, end))
            .map(|reading| reading.measure(measure))
            .reduce(f64::max)
    }
}

impl<'a> Reading<'a> {
    pub fn seconds(self) -> Option<f64> {
        self.earlier.map(|(_, seconds)| seconds)
    }

    /// Each counter, with its growth if there is an earlier sample to compare with.
    pub fn counts(self) -> impl Iterator<Item = (Count, Option<u64>)> + 'a {
        let traffic = self.latest.traffic_counts().map(move |count| {
            let before = self.earlier.and_then(|(earlier, _)| {
                earlier.traffic_counts().find(|old| old.name == count.name)
            });
            (count, before.and_then(|before| count.rise_since(before)))
        });
        traffic.chain(self.errors())
    }

    pub fn errors(self) -> impl Iterator<Item = (Count, Option<u64>)> + 'a {
        let mut earlier_counts = self
            .earlier
            .into_iter()
            .flat_map(|(earlier, _)| earlier.error_counts());
        self.latest.error_counts().map(move |count| {
            (
                count,
                earlier_counts.next().and_then(|old| count.rise_since(old)),
            )
        })
    }

    /// A rate a second if there are two samples, else a total. None if the two cannot be compared.
    fn amount(self, count_of: impl Fn(&PortCounters) -> Option<Count>) -> Option<f64> {
        let count = count_of(self.latest)?;
        match self.earlier {
            Some((earlier, seconds)) => {
                Some(count.rise_since(count_of(earlier)?)? as f64 / seconds)
            }
            None => Some(count.value as f64),
        }
    }

    /// Bytes sent and received.
    pub fn bytes(self) -> Option<[f64; 2]> {
        let words = |index: usize| self.amount(|counters| Some(counters.data_counts()[index]));
        Some([words(0)? * 4.0, words(1)? * 4.0])
    }

    pub fn measure(self, measure: Measure) -> f64 {
        match measure {
            Measure::Busy => self
                .bytes()
                .map_or(0.0, |[sent, received]| sent.max(received)),
            Measure::Congested => self.amount(PortCounters::wait_count).unwrap_or(0.0),
            Measure::Errors if !self.latest.has_errors() => 0.0,
            Measure::Errors => match self.seconds() {
                Some(seconds) => {
                    self.errors()
                        .map(|(_, grown)| grown.unwrap_or(0) as f64)
                        .sum::<f64>()
                        / seconds
                }
                None => self
                    .latest
                    .error_counts()
                    .map(|count| count.value as f64)
                    .sum(),
            },
        }
    }

    pub fn is_saturated(self, measure: Measure) -> bool {
        match measure {
            Measure::Busy => self
                .latest
                .data_counts()
                .iter()
                .any(|count| count.saturated),
            Measure::Congested => self
                .latest
                .wait_count()
                .is_some_and(|count| count.saturated),
            Measure::Errors => {
                self.latest.has_errors() && self.latest.error_counts().any(|count| count.saturated)
            }
        }
    }
}
