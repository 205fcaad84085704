//! What is missing from the subnet, or miscabled in it.

use super::Words;
use crate::checks::judge::cabling::{CablingFault, Source};
use crate::data::{Text, hostlist};
use crate::model::cabling::Defect;
use crate::model::graph::Graph;

pub(super) fn cabling(fault: &CablingFault, graph: &Graph) -> Words {
    let defect = &*fault.defect;
    let mut words = Words::new(defect.describe(graph)).brief(brief(defect, graph));
    words.hosts = defect.hosts(graph);
    if !defect.names_its_hosts() && !words.hosts.is_empty() {
        let hosts = hostlist::fold(words.hosts.iter().map(Text::as_str));
        words = words.because(format!("Hosts: {hosts}"));
    }
    match &fault.source {
        Source::Pattern => {}
        Source::Overruled(file) => {
            return words.because(format!("It is cabled the same in {file}."));
        }
        Source::Baseline(file) => words = words.because(super::baseline::source(file)),
    }
    match defect {
        Defect::Swapped([a, b]) => {
            let harm = if defect.is_harmless() {
                "Traffic takes the same ways. To restore the order, exchange"
            } else {
                "Exchange"
            };
            let first = graph.describe(a.near);
            let second = graph.describe(b.near);
            words.advise(format!("{harm} the plugs in {first} and {second}."))
        }
        Defect::Misplaced { link, belongs } => words.advise(format!(
            "Move the plug from {} to {}.",
            graph.describe(link.near),
            graph.describe_place(*belongs)
        )),
        Defect::CablesGone(cables) if cables.len() > 2 => {
            words.listing(cables.iter().map(|cable| {
                let lower = graph.describe_place(cable.lower);
                format!("{lower} to {}", graph.describe_place(cable.upper))
            }))
        }
        Defect::SwitchGone(_) | Defect::HostGone(_) => {
            words.listing(defect.list_ports(graph).into_iter())
        }
        _ => words,
    }
}

fn brief(defect: &Defect, graph: &Graph) -> String {
    let fate = if defect.is_silent(graph) {
        "does not answer"
    } else {
        "is gone"
    };
    let name = |name: &Option<Text>, or: &str| name.as_deref().unwrap_or(or).to_owned();
    match defect {
        Defect::SwitchGone(switch) => format!("{} {fate}", name(&switch.name, "the switch")),
        Defect::HostGone(lost) => format!("{} {fate}", name(&lost[0].host, "the host")),
        Defect::AdaptersGone(lost) => match &lost[..] {
            [only] if only.host.is_some() => {
                let device = name(&only.device, "adapter");
                format!("{} {device} {fate}", name(&only.host, ""))
            }
            _ => format!("the adapter {fate}"),
        },
        Defect::CablesGone(_) => "lost uplink".into(),
        Defect::PlanesDown { .. } => "this plane is down".into(),
        Defect::Swapped(_) => "swapped".into(),
        Defect::Misplaced { .. } => "in the wrong port".into(),
        Defect::Sideways(_) => "joins one tier".into(),
        Defect::Renumbered { .. } => "numbered differently".into(),
    }
}
