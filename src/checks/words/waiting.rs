//! Congestion in the subnet.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::waiting::Root;
use crate::checks::observation::Observation;
use crate::data::counted;
use crate::model::graph::Graph;

pub(super) fn congestion(root: Root, cause: &Cause, graph: &Graph) -> Words {
    let (why, advice) = match root {
        Root::Full => ("more is sent there than the link can carry", None),
        Root::SlowHost => (
            "the host is slow to take its data",
            Some("Check that host's PCIe link, and what it is running."),
        ),
        Root::Stalled => (
            "the switch beyond gives no credit",
            Some("Look for a slow link or a routing loop beyond it."),
        ),
    };
    let mut words = match cause.members[..] {
        [only] => Words::new(format!(
            "Congestion starts at {}: {why}",
            place(only, graph)
        ))
        .because(extent(only)),
        _ => Words::new(format!(
            "Congestion starts at {}: {why}",
            counted(cause.members.len(), "place")
        ))
        .listing(
            cause
                .members
                .iter()
                .map(|each| format!("{}. {}", place(each, graph), extent(each))),
        ),
    };
    words.advice = advice.map(Into::into);
    words.brief("congestion starts here")
}

fn place(observation: &Observation, graph: &Graph) -> String {
    let ports = Cause::of(observation).ports();
    let first = graph.describe_link(ports[0]);
    match ports.len() - 1 {
        0 => first,
        more => format!("{first}, and {} beside it", counted(more, "cable")),
    }
}

fn extent(observation: &Observation) -> String {
    let [lost, victims] = [0, 1].map(|index| observation.measures[index].value);
    let lost = format!(
        "Up to {}% of a link's rate is lost to waiting",
        lost as f64 / 10.0
    );
    match victims {
        0 => format!("{lost}."),
        _ => format!(
            "{lost}, and it holds back {} upstream.",
            counted(victims as usize, "port")
        ),
    }
}
