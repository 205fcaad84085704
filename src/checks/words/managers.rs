//! Subnet managers.

use super::Words;
use super::subnet::about_links;
use crate::checks::causes::Cause;
use crate::checks::judge::managers::{Loss, ManagerFault};
use crate::data::counted;
use crate::data::fabric::{Manager, PortRef};
use crate::model::graph::Graph;
use itertools::Itertools;

pub(super) fn manager(fault: &ManagerFault, cause: &Cause, graph: &Graph) -> Words {
    match fault {
        ManagerFault::SeveralMasters(masters) => {
            let line = |master: &Manager| {
                format!(
                    "{}, priority {}",
                    graph.describe(master.at),
                    master.priority
                )
            };
            Words::new(format!(
                "{} subnet managers are master at once",
                masters.len()
            ))
            .brief("one of several masters")
            .listing(masters.iter().map(line))
        }
        ManagerFault::Doubtful(managers) => Words::new(
            "No master subnet manager answered; it may be on a node that was not reached",
        )
        .listing(managers.iter().map(|manager| state_of(graph, manager)))
        .advise("Check that it is running:")
        .command("sminfo"),
        ManagerFault::MasterLost { seat, how, others } => {
            lost_master(graph, *seat, *how, &effect(cause))
                .listing(others.iter().map(|manager| state_of(graph, manager)))
        }
        ManagerFault::NoMaster => {
            let subnets = cause.ports().into_iter().map(|at| graph.subnet(at).id);
            let managers = subnets
                .flat_map(|subnet| graph.managers_on(subnet))
                .collect_vec();
            Words::new(format!("No master subnet manager{}", effect(cause)))
                .brief("no subnet manager")
                .listing(managers.iter().map(|manager| state_of(graph, manager)))
                .command("systemctl start opensm")
        }
        ManagerFault::Stuck { .. } => {
            about_links(cause, graph, "up, but stuck in Init").brief("stuck in Init")
        }
        ManagerFault::AllStuck(whole) => all_stuck(&whole.name(graph), cause),
    }
}

fn all_stuck(name: &str, cause: &Cause) -> Words {
    let links = counted(cause.members.len(), "link");
    Words::new(format!(
        "{name}: up, but stuck in Init on {links}, as after a reboot"
    ))
    .brief("stuck in Init")
}

fn state_of(graph: &Graph, manager: &Manager) -> String {
    let place = graph.describe(manager.at);
    match manager.state {
        Some(state) => format!("The one on {place} is {state:?}."),
        None => format!("The one on {place} does not answer."),
    }
}

fn effect(cause: &Cause) -> String {
    match cause
        .measures()
        .map(|links_in_init| links_in_init.value as usize)
        .sum()
    {
        0 => String::new(),
        links => format!(", which leaves {} in Init", counted(links, "link")),
    }
}

fn lost_master(graph: &Graph, seat: PortRef, how: Loss, effect: &str) -> Words {
    let node = graph.fabric.node(seat.node);
    let does = match how {
        Loss::Died => "has stopped",
        Loss::Hung => "does not answer, though its node does",
    };
    let place = graph.describe(seat);
    let words = Words::new(format!(
        "No master subnet manager: the one on {place} {does}{effect}"
    ))
    .brief("no subnet manager")
    .because(format!(
        "The ports name LID {} as their master.",
        node.lid(seat.number)
    ));
    if node.is_switch() {
        words.advise("Restart the subnet manager in that switch, or start one on a host.")
    } else {
        words
            .advise("On that host, read its log and restart it:")
            .command("systemctl restart opensm")
    }
}
