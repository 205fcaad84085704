//! The subnet's error counters.

use super::finding::{CROWD, Findings, Status};
use super::rules::*;
use crate::data::counted;
use crate::data::counters;
use crate::data::fabric::PortRef;
use crate::model::Model;
use crate::model::graph::Graph;
use itertools::Itertools;

pub fn check(model: &Model, found: &mut Findings) {
    let (graph, traffic) = (&*model.graph, &model.traffic);
    let (mut failing, mut suspect, mut saturated, mut old) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let readings = traffic
        .ports
        .iter()
        .filter_map(|at| Some((*at, traffic.reading(graph, *at)?)));
    for (at, reading) in readings.filter(|(_, reading)| reading.latest.has_errors()) {
        let rising = reading
            .errors()
            .zip(&counters::ERRORS)
            .filter_map(|((_, grown), counter)| Some((counter, grown.filter(|grown| *grown > 0)?)));
        let rising = rising.collect_vec();
        let stuck = reading
            .errors()
            .filter(|(count, _)| count.saturated)
            .map(|(count, _)| count.name)
            .join(", ");
        if !rising.is_empty() {
            let rises = rising
                .iter()
                .map(|(counter, grown)| format!("{} +{grown}", counter.name))
                .join(", ");
            let list = if rising.iter().any(|(counter, _)| counter.means_fault) {
                &mut failing
            } else {
                &mut suspect
            };
            list.push((
                at,
                format!("{rises} in {:.1} s", reading.seconds().unwrap_or_default()),
            ));
        } else if !stuck.is_empty() {
            saturated.push((at, stuck));
        } else {
            old.push((
                at,
                reading
                    .errors()
                    .filter(|(count, _)| count.value > 0)
                    .map(|(count, _)| format!("{} {}", count.name, count.value))
                    .join(", "),
            ));
        }
    }
    let has_interval = traffic.interval().is_some();
    report(
        graph,
        found,
        (&ERRORS, Status::Fail),
        CROWD,
        "errors are rising",
        &failing,
    );
    report(
        graph,
        found,
        (&ERRORS, Status::Warn),
        CROWD,
        "packets are being dropped",
        &suspect,
    );
    report(
        graph,
        found,
        (
            &SATURATED,
            if has_interval {
                Status::Unknown
            } else {
                Status::Note
            },
        ),
        1,
        "saturated counters",
        &saturated,
    );
    report(graph, found, (&ERRORS, Status::Note), 1, "old errors", &old);
    found.passed(
        &ERRORS,
        if has_interval { traffic.ports.len() } else { 0 },
        "port",
    );
}

fn report(
    graph: &Graph,
    found: &mut Findings,
    (rule, status): (&'static Rule, Status),
    crowd: usize,
    says: &str,
    ports: &[(PortRef, String)],
) {
    for group in ports.chunks(if ports.len() > crowd { ports.len() } else { 1 }) {
        let message = match group {
            [(at, counts)] => format!("{}: {says}: {counts}", graph.describe_link(*at)),
            _ => format!("{}: {says}", counted(group.len(), "port")),
        };
        let finding = found.add(rule, status, message).brief(says).blame(
            group
                .iter()
                .flat_map(|(at, _)| graph.link_subjects(*at))
                .unique(),
        );
        if group.len() > 1 {
            finding.evidence(
                group
                    .iter()
                    .map(|(at, counts)| format!("{}: {counts}", graph.describe_link(*at))),
            );
        }
        if status == Status::Note && rule.id == ERRORS.id {
            finding.advise("Totals do not say when. To see whether they rise, add --interval 10.");
        }
    }
}
