//! Congestion parameters, and the counters that show whether congestion control works.

use super::finding::{Findings, Status, Subject};
use super::rules::*;
use crate::data::counters::{OUT_OF_SEQUENCE, RETRANSMISSIONS};
use crate::data::shell_word;
use crate::model::Model;
use crate::model::activity::{CNPS_HANDLED, CNPS_IGNORED, ECN_MARKS, History};
use itertools::Itertools;
use std::collections::BTreeMap;

pub fn check(model: &Model, found: &mut Findings) {
    check_differences(model, found);
    let loss = [RETRANSMISSIONS[0], RETRANSMISSIONS[1], OUT_OF_SEQUENCE];
    let feedback = [
        ECN_MARKS.counters,
        CNPS_HANDLED.counters,
        CNPS_IGNORED.counters,
    ]
    .concat();
    let mut watched = 0;
    for (device, port) in model
        .snapshot
        .rdma
        .iter()
        .flat_map(|device| device.ports.iter().map(move |port| (device, port)))
    {
        let history = History::of(&model.snapshot.activity, &device.name, port.number);
        let growth = |counters| history.recent_growth(counters).map(|(grown, _)| grown);
        let mut add = |rule, status, says: String, brief| {
            found
                .add(rule, status, format!("{} {says}", device.name))
                .blame([Subject::Device(device.name.clone())])
                .brief(brief);
        };
        watched += usize::from(growth(CNPS_IGNORED.counters).is_some());
        match (
            growth(CNPS_IGNORED.counters),
            history.total(CNPS_IGNORED.counters),
        ) {
            (Some(grown @ 1..), _) => add(
                &CC_IGNORED,
                Status::Warn,
                format!("is ignoring CNPs: {grown} while watched"),
                "ignores CNPs",
            ),
            (_, Some(total @ 1..)) => add(
                &CC_IGNORED,
                Status::Note,
                format!("has ignored {total} CNPs since it started"),
                "ignored CNPs",
            ),
            _ => {}
        }
        match (
            (growth(&loss), growth(&feedback)),
            (history.total(&loss), history.total(&feedback)),
        ) {
            _ if !port.ethernet => {}
            ((Some(lost @ 1..), Some(0)), _) => {
                add(
                    &CC_LOSS,
                    Status::Warn,
                    format!("is losing packets with no ECN marks: {lost} events while watched"),
                    "loss without ECN",
                );
            }
            (_, (Some(lost @ 1..), Some(0))) => {
                add(
                    &CC_LOSS,
                    Status::Note,
                    format!("has counted {lost} loss events, and never an ECN mark"),
                    "loss without ECN",
                );
            }
            _ => {}
        }
    }
    found.passed(&CC_IGNORED, watched, "port");
    found.passed(&CC_LOSS, watched, "port");
}

fn check_differences(model: &Model, found: &mut Findings) {
    let tunables = &model.tunables;
    let mut by_device: BTreeMap<usize, Vec<(&String, u32, u32)>> = BTreeMap::new();
    for name in &tunables.names {
        for (index, usual) in tunables.odd_ones(name) {
            by_device.entry(index).or_default().push((
                name,
                tunables.devices[index].value(name).unwrap_or_default(),
                usual,
            ));
        }
    }
    // NICs that differ in the same way were set, or missed, together.
    for (differences, indexes) in by_device
        .into_iter()
        .map(|(index, differences)| (differences, index))
        .into_group_map()
        .into_iter()
        .sorted_by_key(|(_, indexes)| indexes[0])
    {
        let labels = indexes
            .iter()
            .map(|index| &tunables.devices[*index].label)
            .collect_vec();
        let message = match differences[..] {
            [(name, value, usual)] => {
                format!(
                    "{name} is {value} on {}, and {usual} on other NICs of that kind",
                    labels.iter().join(", ")
                )
            }
            _ => format!(
                "{} congestion parameters on {} differ from other NICs of that kind",
                differences.len(),
                labels.iter().join(", ")
            ),
        };
        let subject = |index: &usize| {
            let device = &tunables.devices[*index];
            device
                .port
                .as_ref()
                .map(|(name, _)| Subject::Device(name.clone()))
                .or_else(|| device.parent.parse().ok().map(Subject::Pci))
        };
        let finding = found
            .add(&CC_DIFFERS, Status::Warn, message)
            .blame(indexes.iter().filter_map(subject))
            .brief("odd parameters");
        if differences.len() > 1 {
            finding.evidence(
                differences
                    .iter()
                    .map(|(name, value, usual)| format!("{name} is {value}, not {usual}.")),
            );
        }
        let assignments = differences
            .iter()
            .map(|(name, _, usual)| format!("{}={usual}", shell_word(name)))
            .join(" ");
        finding.command(format!(
            "rdmascope cc set {assignments} --dev {}",
            labels.iter().map(|label| shell_word(label)).join(" ")
        ));
    }
    found.passed(
        &CC_DIFFERS,
        Some(tunables.nics().count())
            .filter(|count| *count > 1)
            .unwrap_or(0),
        "NIC",
    );
}
