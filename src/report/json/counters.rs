//! The counters of the subnet's ports.

use super::{LazyList, LazyObject};
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::Model;
use crate::model::traffic::Reading;
use serde::Serialize;

#[derive(Serialize)]
struct CountersJson<L> {
    /// The seconds between the two samples, if there are two.
    interval: Option<f64>,
    ports: L,
}

#[derive(Serialize)]
struct PortJson<'a, C, R> {
    subject: Subject,
    name: &'a str,
    counters: C,
    saturated: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rises: Option<R>,
}

/// What `counters` prints of `ports`.
pub fn counters(model: &Model, ports: impl Iterator<Item = PortRef> + Clone) -> impl Serialize {
    CountersJson {
        interval: model.traffic.interval(),
        ports: LazyList(move || ports.clone().filter_map(move |at| port(model, at))),
    }
}

fn port(model: &Model, at: PortRef) -> Option<impl Serialize> {
    let reading = model.traffic.reading(&model.graph, at)?;
    let saturated = reading.latest.counts().filter(|count| count.saturated);
    Some(PortJson {
        subject: model.graph.fabric.port_subject(at),
        name: &model.graph[at.node].name,
        counters: totals(reading),
        saturated: saturated.map(|count| count.name).collect(),
        rises: reading.seconds().is_some().then(|| rises(reading)),
    })
}

fn totals(reading: Reading) -> impl Serialize {
    LazyObject(move || {
        reading
            .latest
            .counts()
            .map(|count| (count.name, count.value))
    })
}

fn rises(reading: Reading) -> impl Serialize {
    LazyObject(move || {
        let counters = reading.counters();
        counters.filter_map(|counter| Some((counter.count.name, counter.rise?)))
    })
}
