//! The subnet's nodes and ports, and a route through it.

use super::{LazyList, hex_id};
use crate::data::fabric::{
    Fabric, Link, Node, NodeKind, PhysicalState, Port, PortRef, PortState, Skipped, Unreached,
};
use crate::data::rate::Rate;
use crate::data::{Guid, Subject, Text};
use crate::model::traffic::Measure;
use crate::model::{NameMap, node_name};
use crate::report::Analysis;
use serde::Serialize;

/// What is said of a port, whether it is listed under its node or by itself.
#[derive(Serialize)]
struct PortFields {
    state: Option<PortState>,
    physical_state: Option<PhysicalState>,
    rate: Option<Rate>,
    lid: u16,
    peer: Option<Subject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreached: Option<Unreached>,
}

fn port_fields(fabric: &Fabric, node: &Node, port: &Port) -> PortFields {
    PortFields {
        state: port.state,
        physical_state: port.physical,
        rate: port.rate,
        lid: node.lid(port.number),
        peer: port.peer.map(|peer| fabric.port_subject(peer)),
        unreached: port.unreached,
    }
}

#[derive(Serialize)]
struct NodesJson<'a, L> {
    nodes: L,
    skipped: &'a [Skipped],
    mads: u64,
}

#[derive(Serialize)]
struct NodeJson<'a, L> {
    guid: Guid,
    kind: NodeKind,
    name: Text,
    description: Option<&'a str>,
    system_guid: Option<Guid>,
    device_id: String,
    port_count: u8,
    ports: L,
}

#[derive(Serialize)]
struct NodePortJson {
    number: u8,
    guid: Option<Guid>,
    #[serde(flatten)]
    fields: PortFields,
}

/// What `discover` prints of `nodes`.
pub fn nodes<'a>(
    fabric: &'a Fabric,
    nodes: impl Iterator<Item = &'a Node> + Clone,
    names: &'a NameMap,
) -> impl Serialize {
    NodesJson {
        nodes: LazyList(move || nodes.clone().map(move |each| node(fabric, each, names))),
        skipped: &fabric.skipped,
        mads: fabric.mads,
    }
}

fn node(fabric: &Fabric, node: &Node, names: &NameMap) -> impl Serialize {
    let port = move |port: &Port| NodePortJson {
        number: port.number,
        guid: node.port_guid(port.number).if_set(),
        fields: port_fields(fabric, node, port),
    };
    NodeJson {
        guid: node.guid,
        kind: node.kind,
        name: node_name(node, names),
        description: node.description.as_deref(),
        system_guid: node.system_guid,
        device_id: hex_id(node.device_id),
        port_count: node.port_count,
        ports: LazyList(move || node.external_ports().map(port)),
    }
}

#[derive(Serialize)]
struct PortsJson<L> {
    ports: L,
}

#[derive(Serialize)]
struct PortJson<'a> {
    subject: Subject,
    name: &'a str,
    #[serde(flatten)]
    fields: Option<PortFields>,
    peer_name: Option<&'a str>,
    finding: Option<&'a str>,
}

/// What `links` prints of `ports`.
pub fn ports(analysis: &Analysis, ports: impl Iterator<Item = PortRef> + Clone) -> impl Serialize {
    PortsJson {
        ports: LazyList(move || ports.clone().map(move |at| port(analysis, at))),
    }
}

fn port(analysis: &Analysis, at: PortRef) -> PortJson<'_> {
    let graph = analysis.graph();
    let fabric = &graph.fabric;
    let node = fabric.node(at.node);
    PortJson {
        subject: fabric.port_subject(at),
        name: &graph[at.node].name,
        fields: fabric.port(at).map(|port| PortFields {
            rate: graph.cable_rate(at),
            ..port_fields(fabric, node, port)
        }),
        peer_name: fabric.peer(at).map(|peer| graph[peer.node].name.as_str()),
        finding: analysis.port_finding(at).map(|finding| finding.rule.id),
    }
}

/// How a route was found.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteMethod {
    ForwardingTables,
    ShortestPath,
}

#[derive(Serialize)]
struct RouteJson<'a> {
    method: RouteMethod,
    interval: Option<f64>,
    hops: Vec<HopJson<'a>>,
    stopped: Option<&'a str>,
}

#[derive(Serialize)]
struct HopJson<'a> {
    from: Subject,
    to: Subject,
    from_name: &'a str,
    to_name: &'a str,
    rate: Option<Rate>,
    /// Of the port that sends. Totals, or with an interval each second's.
    wait: Option<f64>,
    /// At the worse end.
    errors: Option<f64>,
}

/// What `trace` prints. `stopped` says why the route does not arrive.
pub fn route<'a>(
    analysis: &'a Analysis,
    method: RouteMethod,
    hops: &[Link],
    stopped: Option<&'a str>,
) -> impl Serialize {
    RouteJson {
        method,
        interval: analysis.model.traffic.interval(),
        hops: hops.iter().map(|link| hop(analysis, *link)).collect(),
        stopped,
    }
}

fn hop(analysis: &Analysis, link: Link) -> HopJson<'_> {
    let graph = analysis.graph();
    let traffic = &analysis.model.traffic;
    let sender = traffic.reading(graph, link.near);
    HopJson {
        wait: sender.map(|reading| reading.measure(Measure::Congested)),
        errors: traffic.link_measure(graph, link.near, Measure::Errors),
        from: graph.fabric.port_subject(link.near),
        to: graph.fabric.port_subject(link.far),
        from_name: &graph[link.near.node].name,
        to_name: &graph[link.far.node].name,
        rate: analysis.rate(link.near),
    }
}
