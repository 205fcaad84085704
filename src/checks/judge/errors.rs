//! Error counters, from the subnet and from sysfs. A rise is judged by its kind and its rate.

use super::whole::Whole;
use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Measure, Observation, Observations, Target};
use crate::checks::rules::{ERRORS, SATURATED};
use crate::data::counters::{self, ErrorCounter, Meaning};
use crate::data::fabric::PortRef;
use crate::data::rdma::NicPort;
use crate::model::Model;
use crate::model::activity::History;
use crate::model::traffic::Reading;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// Limits are for a minute, or for the whole of a shorter interval.
const SECONDS_OF_LIMIT: f64 = 60.0;

/// The counters in question are the observation's measures.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum ErrorFault {
    /// By the worst of the counters that rose.
    Rising(Meaning),
    /// Every one of its links went down.
    Restarted(Whole),
    Saturated,
    Old,
}

/// How bad a rise is. The worst sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Severity {
    status: Status,
    meaning: Meaning,
    count: Reverse<u64>,
}

impl Severity {
    fn of(kind: &ErrorCounter, count: u64, seconds: f64) -> Self {
        let limit = kind.limit as f64 * (seconds / SECONDS_OF_LIMIT).max(1.0);
        let is_many = count as f64 >= limit;
        let status = match kind.meaning {
            Meaning::Flap => Status::Fail,
            Meaning::Damage | Meaning::Loss if is_many => Status::Fail,
            // A link within its error budget still has one now and then.
            Meaning::Damage if count == 1 && kind.name == counters::SYMBOL_ERROR => Status::Note,
            Meaning::Routine if !is_many => Status::Note,
            _ => Status::Warn,
        };
        Self {
            status,
            meaning: kind.meaning,
            count: Reverse(count),
        }
    }
}

/// A port's counters that are not zero, by what they show.
#[derive(Default)]
struct PortErrors {
    rising: Vec<Measure>,
    worst: Option<Severity>,
    saturated: Vec<Measure>,
    old: Vec<Measure>,
}

impl PortErrors {
    fn add_rise(&mut self, kind: &ErrorCounter, count: u64, seconds: f64) {
        self.rising.push(Measure::rise(kind.name, count, seconds));
        let severity = Severity::of(kind, count, seconds);
        self.worst = Some(self.worst.map_or(severity, |worst| worst.min(severity)));
    }

    fn add_total(&mut self, kind: &ErrorCounter, total: u64, is_saturated: bool) {
        if is_saturated {
            self.saturated.push(Measure::total(kind.name, total));
        } else if total > 0 {
            self.old.push(Measure::total(kind.name, total));
        }
    }

    fn in_subnet(reading: Reading) -> Self {
        let mut errors = Self::default();
        for (error, kind) in reading.errors().zip(&counters::ERRORS) {
            match (error.rise, reading.seconds()) {
                (Some(rise @ 1..), Some(seconds)) => errors.add_rise(kind, rise, seconds),
                _ => errors.add_total(kind, error.count.value, error.count.saturated),
            }
        }
        errors
    }

    /// Only the counters that mean a fault are read from sysfs.
    fn in_sysfs(history: &History) -> Self {
        let mut errors = Self::default();
        for kind in &counters::ERRORS {
            let total = history.total(&[kind.name]).unwrap_or(0);
            match history.recent_growth(&[kind.name]) {
                Some(growth) if growth.count > 0 => {
                    errors.add_rise(kind, growth.count, growth.seconds)
                }
                _ => errors.add_total(kind, total, total == kind.maximum()),
            }
        }
        errors
    }
}

/// A counter that is stuck hides a rise only where a rise is being looked for.
fn observe_saturated(found: &mut Observations, has_interval: bool) -> &mut Observation {
    let status = if has_interval {
        Status::Unknown
    } else {
        Status::Note
    };
    found.add(&SATURATED, status, ErrorFault::Saturated)
}

struct Rise {
    at: PortRef,
    severity: Severity,
    measures: Vec<Measure>,
}

pub(super) fn judge_subnet(model: &Model, found: &mut Observations) {
    let traffic = &model.traffic;
    let mut rises = Vec::new();
    let mut with_old_errors: Vec<(PortRef, Vec<Measure>)> = Vec::new();
    for &at in &traffic.ports {
        let Some(reading) = traffic.reading(&model.graph, at) else {
            continue;
        };
        let mut errors = PortErrors::default();
        if reading.latest.has_errors() {
            errors = PortErrors::in_subnet(reading);
        }
        if reading.has_comparable_errors() && errors.saturated.is_empty() {
            found.judged(&ERRORS);
        }
        let has_problem = errors.worst.is_some_and(|worst| worst.status.is_problem());
        if let Some(severity) = errors.worst {
            let measures = errors.rising;
            rises.push(Rise {
                at,
                severity,
                measures,
            });
        } else if errors.saturated.is_empty() && !errors.old.is_empty() {
            with_old_errors.push((at, errors.old));
        }
        if !has_problem && !errors.saturated.is_empty() {
            observe_saturated(found, traffic.interval().is_some())
                .blame(Target::Link(at))
                .measure(errors.saturated)
                .joined();
        }
    }
    observe_rises(model, rises, found);
    // They matter least, so they come last among the notes.
    with_old_errors
        .sort_by_key(|(_, totals)| Reverse(totals.iter().map(|total| total.value).max()));
    for (at, totals) in with_old_errors {
        let observation = found.add(&ERRORS, Status::Note, ErrorFault::Old);
        observation.blame(Target::Link(at)).measure(totals).joined();
    }
}

/// Worst first. Both ends of a link count it going down, and it is told once.
fn observe_rises(model: &Model, mut rises: Vec<Rise>, found: &mut Observations) {
    let graph = &model.graph;
    rises.sort_by_key(|rise| rise.severity);
    let is_flap = |rise: &Rise| rise.severity.meaning == Meaning::Flap;
    let flaps = rises.iter().filter(|rise| is_flap(rise));
    let flapped: FxHashSet<PortRef> = flaps.flat_map(|rise| graph.fabric.ends(rise.at)).collect();
    let mut told = FxHashSet::default();
    for rise in rises {
        let is_flap = is_flap(&rise);
        if told.contains(&rise.at) {
            continue;
        }
        let mut whole = None;
        if is_flap {
            told.extend(graph.fabric.peer(rise.at));
            whole = Whole::around(graph, rise.at, |at| flapped.contains(&at));
        }
        let Severity {
            status, meaning, ..
        } = rise.severity;
        let observation = match whole {
            Some(whole) => found
                .add(&ERRORS, status, ErrorFault::Restarted(whole))
                .joined(),
            None if status == Status::Note => found
                .add(&ERRORS, status, ErrorFault::Rising(meaning))
                .joined(),
            None => found
                .add(&ERRORS, status, ErrorFault::Rising(meaning))
                .joined_above(CROWD),
        };
        observation
            .blame(Target::Link(rise.at))
            .measure(rise.measures);
        found.withhold_pass(&ERRORS);
    }
}

pub(super) fn judge_local_port(model: &Model, local: NicPort, found: &mut Observations) {
    let history = History::of(
        &model.snapshot.activity,
        &local.device.name,
        local.port.number,
    );
    let names = counters::ERRORS.map(|kind| kind.name);
    let errors = PortErrors::in_sysfs(&history);
    if let Some(Severity {
        status, meaning, ..
    }) = errors.worst
    {
        found.withhold_pass(&ERRORS);
        let observation = found.add(&ERRORS, status, ErrorFault::Rising(meaning));
        observation.blame(local.into()).measure(errors.rising);
    }
    if !errors.saturated.is_empty() {
        let observation = observe_saturated(found, history.recent_growth(&names).is_some());
        observation.blame(local.into()).measure(errors.saturated);
    }
    if !errors.old.is_empty() {
        let observation = found.add(&ERRORS, Status::Note, ErrorFault::Old);
        observation.blame(local.into()).measure(errors.old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_judged_by_its_kind_and_rate() {
        let status = |name, count, seconds| {
            let kind = counters::ERRORS.iter().find(|kind| kind.name == name);
            Severity::of(kind.unwrap(), count, seconds).status
        };
        assert_eq!(status("symbol_error", 1, 10.0), Status::Note);
        assert_eq!(status("symbol_error", 9, 10.0), Status::Warn);
        assert_eq!(status("symbol_error", 10, 10.0), Status::Fail);
        assert_eq!(status("symbol_error", 10, 3600.0), Status::Warn);
        assert_eq!(status("link_downed", 1, 3600.0), Status::Fail);
        assert_eq!(status("port_xmit_discards", 99, 10.0), Status::Warn);
        assert_eq!(
            status("port_rcv_remote_physical_errors", 5000, 10.0),
            Status::Warn
        );
        assert_eq!(status("VL15_dropped", 99, 10.0), Status::Note);
    }
}
