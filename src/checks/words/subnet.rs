//! The subnet's links, rates and addresses.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::addresses::{AddressFault, Owner};
use crate::checks::judge::links::LinkFault;
use crate::checks::judge::rates::{RateFault, Training};
use crate::data::counted;
use crate::data::fabric::PortRef;
use crate::data::rate::Rate;
use crate::model::graph::Graph;

/// `says` follows the link's name, or the number of links.
pub(super) fn about_links(cause: &Cause, graph: &Graph, says: &str) -> Words {
    let links = cause.ports();
    match links[..] {
        [only] => Words::new(format!("{}: {says}", graph.describe_link(only))),
        _ => Words::new(format!("{}: {says}", counted(links.len(), "link")))
            .listing(links.iter().map(|link| graph.describe_link(*link))),
    }
}

/// Where a port is, by its own cable or else its node's first.
fn whereabouts(graph: &Graph, at: PortRef) -> String {
    let fabric = &graph.fabric;
    match fabric
        .peer(at)
        .or_else(|| fabric.node(at.node).neighbours().next())
    {
        Some(peer) => format!("{}, on {}", graph.describe(at), graph.describe(peer)),
        None => graph.describe(at),
    }
}

pub(super) fn link(fault: &LinkFault, cause: &Cause, graph: &Graph) -> Words {
    match fault {
        LinkFault::Unnamed { adapters } => Words::new(format!(
            "No host name in the description of {}",
            counted(*adapters, "adapter")
        ))
        .advise("Run rdma-ndd on those hosts, or give --node-name-map."),
        LinkFault::KeyProtected => {
            Words::new("The subnet looks protected by an M_Key, so the sweep stopped early")
                .brief("needs the M_Key")
        }
        LinkFault::Unreached(why) => {
            let why = why.explain();
            about_links(
                cause,
                graph,
                &format!("up, but the neighbour was not reached ({why})"),
            )
            .brief(why)
        }
        LinkFault::NodeLost => {
            let name = match cause.nodes()[..] {
                [only] => whereabouts(graph, PortRef::new(only, 0)),
                ref several => counted(several.len(), "node"),
            };
            Words::new(format!("{name}: stopped answering during the sweep"))
                .brief("stopped answering")
        }
    }
}

pub(super) fn address(fault: &AddressFault, cause: &Cause, graph: &Graph) -> Words {
    match fault {
        AddressFault::SharedGuid { guid, of, holders } => {
            let noun = match of {
                Owner::Node => "node",
                Owner::Port => "port",
            };
            Words::new(format!(
                "{} have the GUID {guid}",
                counted(holders.len(), noun)
            ))
            .brief("duplicate GUID")
            .listing(holders.iter().map(|at| whereabouts(graph, *at)))
        }
        AddressFault::SharedLid { lid } => {
            let holders = cause.ports();
            Words::new(format!("{} have LID {lid}", counted(holders.len(), "port")))
                .brief("duplicate LID")
                .listing(holders.iter().map(|at| whereabouts(graph, *at)))
        }
    }
}

/// As in "2x of 4x", or "EDR of HDR".
fn shortfall(rate: Rate, best: Rate) -> String {
    if rate.speed == best.speed {
        format!("{}x of {}x", rate.lanes, best.lanes)
    } else if rate.lanes == best.lanes {
        format!("{} of {}", rate.speed.name(), best.speed.name())
    } else {
        format!("{rate} of {best}")
    }
}

pub(super) fn rate(fault: &RateFault, cause: &Cause, graph: &Graph) -> Words {
    let says = |rate: Rate, best: Rate, but: String| {
        about_links(cause, graph, &format!("running at {rate}, {but}")).brief(shortfall(rate, best))
    };
    match *fault {
        RateFault::Degraded(Training { rate, best }) => {
            says(rate, best, format!("but both ends can run {best}"))
        }
        RateFault::ClassDegraded(Training { rate, best }) => says(
            rate,
            best,
            format!("but both ends can run {best}, and no link of that kind is faster"),
        )
        .advise("Split or older cables do that by design. If these are not, check their rating."),
        RateFault::BelowPeers {
            rate,
            usual,
            links_at_usual,
            ..
        } => {
            let others = counted(links_at_usual, "link");
            says(
                rate,
                usual,
                format!("where {others} of that kind run at {usual}"),
            )
        }
        RateFault::FarBelowModels { rate, top } => says(
            rate,
            Rate { speed: top, ..rate },
            format!("between models that can run {}", top.name()),
        ),
    }
}
