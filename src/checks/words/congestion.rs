//! Congestion control, and our own changes.

use super::{Words, local_ports};
use crate::checks::causes::Cause;
use crate::checks::judge::congestion::{CongestionFault, Difference};
use crate::checks::observation::Target;
use crate::data::host::InterruptedChange;
use crate::data::{Text, shell_word};
use crate::model::Model;
use itertools::Itertools;

pub(super) fn congestion(fault: &CongestionFault, cause: &Cause, model: &Model) -> Words {
    let says = |text: String| Words::new(format!("{} {text}", local_ports(cause)[0].device));
    match fault {
        CongestionFault::Differs(differences) => differing(differences, &labels(cause, model)),
        CongestionFault::Ignoring { cnps } => {
            says(format!("is ignoring CNPs: {cnps} while watched")).brief("ignores CNPs")
        }
        CongestionFault::HasIgnored { cnps } => {
            says(format!("has ignored {cnps} CNPs since it started")).brief("ignored CNPs")
        }
        CongestionFault::Losing { events } => says(format!(
            "is losing packets with no ECN marks: {events} events while watched"
        ))
        .brief("loss without ECN"),
        CongestionFault::HasLost { events } => says(format!(
            "has counted {events} loss events, and never an ECN mark"
        ))
        .brief("loss without ECN"),
    }
}

fn labels<'a>(cause: &Cause, model: &'a Model) -> Vec<&'a Text> {
    let label = |target: &Target| match target {
        Target::Tunable(index) => Some(&model.tunables.devices[*index].label),
        _ => None,
    };
    cause.blamed().filter_map(label).collect()
}

fn differing(differences: &[Difference], labels: &[&Text]) -> Words {
    let nics = labels.iter().join(", ");
    let words = match differences {
        [Difference { name, value, usual }] => Words::new(format!(
            "{name} is {value} on {nics}, and {usual} on other NICs of that kind"
        )),
        _ => {
            let count = differences.len();
            let line =
                |each: &Difference| format!("{} is {}, not {}.", each.name, each.value, each.usual);
            Words::new(format!(
                "{count} congestion parameters on {nics} differ from other NICs of that kind"
            ))
            .listing(differences.iter().map(line))
        }
    };
    let assignment = |each: &Difference| format!("{}={}", shell_word(&each.name), each.usual);
    let assignments = differences.iter().map(assignment).join(" ");
    let devices = labels.iter().map(|label| shell_word(label)).join(" ");
    words
        .brief("odd parameters")
        .command(format!("rdmascope cc set {assignments} --dev {devices}"))
}

pub(super) fn interrupted(change: &InterruptedChange) -> Words {
    let words = Words::new(change.to_string())
        .listing(
            change
                .unwritten
                .iter()
                .map(|value| format!("Not written: {value}")),
        )
        .command(change.undo_command());
    if change.later_changes > 0 {
        words.advise("Make the change again. To undo it instead, undo the later changes first:")
    } else if change.is_half_done() {
        words
    } else {
        words.advise("Undo goes back to the values from before it:")
    }
}
