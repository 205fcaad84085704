//! The subnet's links, addresses and patterns.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::addresses::{AddressFault, Owner};
use crate::checks::judge::links::{LinkFault, Training};
use crate::checks::judge::patterns::PatternFault;
use crate::data::counted;
use crate::data::fabric::PortRef;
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
        LinkFault::Degraded(Training { rate, best }) => {
            let brief = format!("both ends can run {best}");
            about_links(cause, graph, &format!("running at {rate}, but {brief}")).brief(brief)
        }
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

pub(super) fn pattern(fault: &PatternFault, cause: &Cause, graph: &Graph) -> Words {
    match fault {
        PatternFault::BelowPeers {
            rate,
            usual,
            links_at_usual,
            ..
        } => {
            let others = counted(*links_at_usual, "link");
            let says = format!("running at {rate}, where {others} of that kind run at {usual}");
            about_links(cause, graph, &says).brief(format!("others run {usual}"))
        }
        PatternFault::Unnamed { adapters } => Words::new(format!(
            "No host name in the description of {}",
            counted(*adapters, "adapter")
        ))
        .advise("Run rdma-ndd on those hosts, or give --node-name-map."),
    }
}
