//! Congestion parameters, and the counters that show whether congestion control works.

use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{CC_DIFFERS, CC_IGNORED, CC_LOSS};
use crate::data::counters::{
    ACK_TIMEOUTS, CNP_HANDLED, CNP_IGNORED, ECN_MARKED, OUT_OF_SEQUENCE, SEQUENCE_ERRORS,
};
use crate::data::rdma::{NicPort, physical_ports};
use crate::model::Model;
use crate::model::activity::History;
use crate::model::tunables::Tunables;
use std::collections::BTreeMap;

const LOSS: [&str; 3] = [SEQUENCE_ERRORS, ACK_TIMEOUTS, OUT_OF_SEQUENCE];
const FEEDBACK: [&str; 3] = [ECN_MARKED, CNP_HANDLED, CNP_IGNORED];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum CongestionFault {
    Differs(Vec<Difference>),
    Ignoring { cnps: u64 },
    HasIgnored { cnps: u64 },
    Losing { events: u64 },
    HasLost { events: u64 },
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct Difference {
    pub name: String,
    pub value: u32,
    pub usual: u32,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    judge_parameters(&model.tunables, found);
    for local in physical_ports(&model.snapshot.rdma) {
        let history = History::of(
            &model.snapshot.activity,
            &local.device.name,
            local.port.number,
        );
        judge_ignored_cnps(local, &history, found);
        if local.port.ethernet {
            judge_loss(local, &history, found);
        }
    }
}

fn judge_parameters(tunables: &Tunables, found: &mut Observations) {
    // A NIC that is the only one of its kind has nothing to be compared with.
    for kind in tunables.kinds().into_iter().filter(|kind| kind.len() > 1) {
        found.judged_many(&CC_DIFFERS, kind.len());
    }
    let mut by_device: BTreeMap<usize, Vec<Difference>> = BTreeMap::new();
    for name in &tunables.names {
        for odd in tunables.odd_ones(name) {
            let difference = Difference {
                name: name.clone(),
                value: odd.value,
                usual: odd.usual,
            };
            by_device.entry(odd.device).or_default().push(difference);
        }
    }
    for (device, differences) in by_device {
        // NICs that differ in the same way were set, or missed, together.
        let observation = found.add(
            &CC_DIFFERS,
            Status::Warn,
            CongestionFault::Differs(differences),
        );
        observation.blame(Target::Tunable(device)).joined();
    }
}

fn recent_rise(history: &History, counters: &[&str]) -> Option<u64> {
    history.recent_growth(counters).map(|growth| growth.count)
}

fn judge_ignored_cnps(local: NicPort, history: &History, found: &mut Observations) {
    let rise = recent_rise(history, &[CNP_IGNORED]);
    if rise.is_some() {
        found.judged(&CC_IGNORED);
    }
    if let Some(cnps @ 1..) = rise {
        found
            .add(
                &CC_IGNORED,
                Status::Warn,
                CongestionFault::Ignoring { cnps },
            )
            .blame(local.into());
    } else if let Some(cnps @ 1..) = history.total(&[CNP_IGNORED]) {
        found
            .add(
                &CC_IGNORED,
                Status::Note,
                CongestionFault::HasIgnored { cnps },
            )
            .blame(local.into());
    }
}

fn judge_loss(local: NicPort, history: &History, found: &mut Observations) {
    let loss = recent_rise(history, &LOSS);
    let feedback = recent_rise(history, &FEEDBACK);
    if loss.is_some() && feedback.is_some() {
        found.judged(&CC_LOSS);
    }
    if let (Some(events @ 1..), Some(0)) = (loss, feedback) {
        found
            .add(&CC_LOSS, Status::Warn, CongestionFault::Losing { events })
            .blame(local.into());
    } else if let (Some(events @ 1..), Some(0)) = (history.total(&LOSS), history.total(&FEEDBACK)) {
        found
            .add(&CC_LOSS, Status::Note, CongestionFault::HasLost { events })
            .blame(local.into());
    }
}
