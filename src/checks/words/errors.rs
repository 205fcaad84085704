//! Error counters.

use super::{Words, local_ports, name_local_port};
use crate::checks::causes::Cause;
use crate::checks::judge::errors::ErrorFault;
use crate::checks::observation::Measure;
use crate::data::counted;
use crate::data::counters::Meaning;
use crate::model::Model;
use crate::model::graph::Graph;
use itertools::Itertools;

fn headline(fault: &ErrorFault) -> &'static str {
    match fault {
        ErrorFault::Rising(Meaning::Flap) | ErrorFault::Restarted(_) => "flapped",
        ErrorFault::Rising(Meaning::Damage) => "errors are rising",
        ErrorFault::Rising(Meaning::Loss | Meaning::Routine) => "packets are being dropped",
        ErrorFault::Rising(Meaning::DamageUpstream) => "packets arrive damaged by an earlier link",
        ErrorFault::Saturated => "saturated counters",
        ErrorFault::Old => "old errors",
    }
}

/// In place of the rule's, which is for a link that damages packets.
fn advice(fault: &ErrorFault) -> Option<&'static str> {
    Some(match fault {
        ErrorFault::Rising(Meaning::Flap) => {
            "Unless its host or switch was restarted, reseat or replace the cable."
        }
        ErrorFault::Restarted(_) => {
            "Unless it was restarted on purpose, check its power and its log."
        }
        ErrorFault::Rising(Meaning::Loss) => "Look for congestion, or a stalled host downstream.",
        ErrorFault::Rising(Meaning::DamageUpstream) => {
            "This link is sound. Look for the one that counts symbol or receive errors."
        }
        ErrorFault::Rising(Meaning::Routine) => {
            "If it goes on, look for a wrong P_Key or route in the subnet manager's log."
        }
        _ => return None,
    })
}

fn counter(fault: &ErrorFault, measure: &Measure) -> String {
    let Measure { name, value, .. } = measure;
    match fault {
        ErrorFault::Rising(_) | ErrorFault::Restarted(_) => format!("{name} +{value}"),
        ErrorFault::Saturated => (*name).to_owned(),
        ErrorFault::Old => format!("{name} {value}"),
    }
}

pub(super) fn errors(fault: &ErrorFault, cause: &Cause, model: &Model) -> Words {
    let mut words = match local_ports(cause).first() {
        Some(port) => {
            let counters = cause
                .measures()
                .map(|measure| local_counter(fault, measure))
                .join(", ");
            Words::new(format!(
                "{}: {}: {counters}",
                name_local_port(model, port),
                headline(fault)
            ))
        }
        None if *fault == ErrorFault::Old => in_subnet(fault, cause, &model.graph)
            .advise("Totals do not say when. To see whether they rise, add --interval 10."),
        None => in_subnet(fault, cause, &model.graph),
    };
    words.advice = words.advice.or(advice(fault).map(Into::into));
    words.brief(headline(fault))
}

/// Each counter in sysfs has its own interval, since a reset shortens it.
fn local_counter(fault: &ErrorFault, measure: &Measure) -> String {
    match measure.seconds {
        Some(seconds) => format!("{} in {seconds:.0} s", counter(fault, measure)),
        None => counter(fault, measure),
    }
}

fn subnet_counters(fault: &ErrorFault, measures: &[Measure]) -> String {
    let counters = measures
        .iter()
        .map(|measure| counter(fault, measure))
        .join(", ");
    match measures.first().and_then(|measure| measure.seconds) {
        Some(seconds) => format!("{counters} in {seconds:.1} s"),
        None => counters,
    }
}

fn in_subnet(fault: &ErrorFault, cause: &Cause, graph: &Graph) -> Words {
    let ports = cause.ports();
    if let [only] = ports[..] {
        let counters = subnet_counters(fault, &cause.first().measures);
        return Words::new(format!(
            "{}: {}: {counters}",
            graph.describe_link(only),
            headline(fault)
        ));
    }
    let lines = ports.iter().zip(&cause.members).map(|(at, observation)| {
        format!(
            "{}: {}",
            graph.describe_link(*at),
            subnet_counters(fault, &observation.measures)
        )
    });
    let message = match fault {
        ErrorFault::Restarted(whole) => format!(
            "{} flapped on {}, as in a reboot",
            whole.name(graph),
            counted(ports.len(), "link")
        ),
        _ => format!("{}: {}", counted(ports.len(), "port"), headline(fault)),
    };
    Words::new(message).listing(lines)
}
