//! Error counters, from the subnet and from sysfs.

use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Measure, Observation, Observations, Target};
use crate::checks::rules::{ERRORS, SATURATED};
use crate::data::counters;
use crate::data::fabric::PortRef;
use crate::data::rdma::NicPort;
use crate::model::Model;
use crate::model::activity::History;
use crate::model::traffic::Reading;

/// The counters in question are the observation's measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum ErrorFault {
    Rising,
    /// Only counters that also rise on a healthy fabric did.
    Dropping,
    Saturated,
    Old,
}

/// A port's counters that are not zero, by what they show.
#[derive(Default)]
struct PortErrors {
    rising: Vec<Measure>,
    is_fault_rising: bool,
    saturated: Vec<Measure>,
    old: Vec<Measure>,
}

impl PortErrors {
    fn in_subnet(reading: Reading) -> Self {
        let mut errors = Self::default();
        for (error, kind) in reading.errors().zip(&counters::ERRORS) {
            if let (Some(rise @ 1..), Some(seconds)) = (error.rise, reading.seconds()) {
                errors.rising.push(Measure::rise(kind.name, rise, seconds));
                errors.is_fault_rising |= kind.means_fault;
            } else if error.count.saturated {
                errors
                    .saturated
                    .push(Measure::total(kind.name, error.count.value));
            } else if error.count.value > 0 {
                errors
                    .old
                    .push(Measure::total(kind.name, error.count.value));
            }
        }
        errors
    }

    /// Only the counters that mean a fault are read from sysfs.
    fn in_sysfs(history: &History) -> Self {
        let mut errors = Self::default();
        for kind in &counters::ERRORS {
            let total = history.total(&[kind.name]).unwrap_or(0);
            if let Some(growth) = history
                .recent_growth(&[kind.name])
                .filter(|growth| growth.count > 0)
            {
                errors
                    .rising
                    .push(Measure::rise(kind.name, growth.count, growth.seconds));
            } else if total == kind.maximum() {
                errors.saturated.push(Measure::total(kind.name, total));
            } else if total > 0 {
                errors.old.push(Measure::total(kind.name, total));
            }
        }
        errors
    }
}

/// A counter that is stuck hides a rise only where a rise is being looked for.
fn observe(found: &mut Observations, fault: ErrorFault, has_interval: bool) -> &mut Observation {
    match fault {
        ErrorFault::Rising => found.add(&ERRORS, Status::Fail, fault),
        ErrorFault::Dropping => found.add(&ERRORS, Status::Warn, fault),
        ErrorFault::Saturated if has_interval => found.add(&SATURATED, Status::Unknown, fault),
        ErrorFault::Saturated => found.add(&SATURATED, Status::Note, fault),
        ErrorFault::Old => found.add(&ERRORS, Status::Note, fault),
    }
}

pub(super) fn judge_subnet(model: &Model, found: &mut Observations) {
    let traffic = &model.traffic;
    let has_interval = traffic.interval().is_some();
    let mut with_old_errors: Vec<(PortRef, Vec<Measure>)> = Vec::new();
    for &at in &traffic.ports {
        let Some(reading) = traffic.reading(&model.graph, at) else {
            continue;
        };
        let errors = if reading.latest.has_errors() {
            PortErrors::in_subnet(reading)
        } else {
            PortErrors::default()
        };
        if reading.has_comparable_errors() && errors.saturated.is_empty() {
            found.judged(&ERRORS);
        }
        if !errors.rising.is_empty() {
            let fault = if errors.is_fault_rising {
                ErrorFault::Rising
            } else {
                ErrorFault::Dropping
            };
            let observation = observe(found, fault, has_interval);
            observation
                .blame(Target::Link(at))
                .measure(errors.rising)
                .joined_above(CROWD);
        } else if !errors.saturated.is_empty() {
            let observation = observe(found, ErrorFault::Saturated, has_interval);
            observation
                .blame(Target::Link(at))
                .measure(errors.saturated)
                .joined();
        } else if !errors.old.is_empty() {
            with_old_errors.push((at, errors.old));
        }
    }
    // They matter least, so they come last among the notes.
    for (at, totals) in with_old_errors {
        observe(found, ErrorFault::Old, has_interval)
            .blame(Target::Link(at))
            .measure(totals)
            .joined();
    }
}

pub(super) fn judge_local_port(model: &Model, local: NicPort, found: &mut Observations) {
    let history = History::of(
        &model.snapshot.activity,
        &local.device.name,
        local.port.number,
    );
    let has_interval = history
        .recent_growth(&counters::ERRORS.map(|kind| kind.name))
        .is_some();
    let errors = PortErrors::in_sysfs(&history);
    for (fault, measures) in [
        (ErrorFault::Rising, errors.rising),
        (ErrorFault::Saturated, errors.saturated),
        (ErrorFault::Old, errors.old),
    ] {
        if !measures.is_empty() {
            observe(found, fault, has_interval)
                .blame(local.into())
                .measure(measures);
        }
    }
}
