//! The detail panes of a node and of a port.

use crate::data::fabric::{Manager, NodeId, Port, PortRef};
use crate::model::graph::Graph;
use crate::model::traffic::{Counter, Reading};
use crate::report::{Analysis, Details, Tone, units};
use itertools::Itertools;

const MOST_FINDINGS: usize = 8;

impl Analysis {
    /// What the node is, then what was found about it and its ports.
    pub(super) fn node_details(&self, id: NodeId) -> Details {
        let mut details = node_facts(self.graph(), id);
        let ports = self.node(id).ports.iter();
        let of_ports = ports.filter_map(|port| self.port_finding(PortRef::new(id, port.number)));
        let findings = self
            .node_finding(id)
            .into_iter()
            .chain(of_ports)
            .unique_by(|finding| &finding.message)
            .take(MOST_FINDINGS)
            .collect_vec();
        if !findings.is_empty() {
            details.heading("Findings");
        }
        for finding in findings {
            details.finding(finding);
        }
        details
    }

    /// What was found about the port, then each end of its cable.
    pub(super) fn port_details(&self, at: PortRef) -> Details {
        let graph = self.graph();
        let mut details = Details::default();
        if let Some(finding) = self.port_finding(at) {
            details.finding(finding);
        }
        for end in graph.fabric.ends(at) {
            let Some(port) = self.port(end) else {
                continue;
            };
            details.heading(graph.describe(end));
            details.value("GUID", self.node(end.node).guid);
            details.field("LID", Some(self.lid(end)).filter(|lid| *lid != 0));
            add_link_state(&mut details, port);
            if let Some(reading) = self.model.traffic.reading(graph, end) {
                add_counters(&mut details, reading);
            }
        }
        details
    }
}

fn node_facts(graph: &Graph, id: NodeId) -> Details {
    let node = graph.fabric.node(id);
    let name = &graph[id].name;
    let mut details = Details::default();
    details.heading(name.as_str());
    details.field(
        "Description",
        node.description.as_ref().filter(|text| *text != name),
    );
    details.field("Host", shared_host(graph, id));
    details.value("GUID", node.guid);
    details.field(
        "System GUID",
        node.system_guid.filter(|guid| *guid != node.guid),
    );
    let lids = node.ports.iter().map(|port| port.lid);
    details.value("LID", lids.filter(|lid| *lid != 0).join(", "));
    if node.device_id != 0 {
        let ids = format!("{:#06x}, vendor {:#x}", node.device_id, node.vendor_id);
        details.value("Device", format!("{:?} {ids}", node.kind));
    }
    let cabled = node.neighbours().count();
    details.value("Ports", format!("{cabled} cabled of {}", node.port_count));
    details.field("SHARP", sharp_node(graph, id));
    for manager in &graph.fabric.managers {
        if manager.at.node == id {
            details.value("Subnet manager", manager_state(manager));
        }
    }
    details
}

/// An adapter's host, if that has other adapters too.
fn shared_host(graph: &Graph, adapter: NodeId) -> Option<String> {
    let host = graph.host_of(adapter)?;
    let count = host.adapters.len();
    (count > 1).then(|| format!("{}, with {count} adapters", host.name))
}

fn sharp_node(graph: &Graph, switch: NodeId) -> Option<String> {
    let link = graph
        .fabric
        .links_of(switch)
        .find(|link| graph[link.far.node].is_sharp)?;
    let guid = graph.fabric.node(link.far.node).guid;
    Some(format!("on port {}, {guid}", link.near.number))
}

fn manager_state(manager: &Manager) -> String {
    match manager.state {
        Some(state) => format!("{state:?}, priority {}", manager.priority),
        None => "no answer".into(),
    }
}

fn add_link_state(details: &mut Details, port: &Port) {
    if let Some(state) = port.state {
        match port.physical {
            Some(physical) => details.value("State", format!("{state:?}, {physical:?}")),
            None => details.value("State", format!("{state:?}")),
        }
    }
    if let Some(rate) = port.rate {
        details.value("Rate", format!("{rate}, {} Gb/s", rate.gbps()));
    }
    details.field("Enabled up to", port.enabled.and_then(|set| set.best()));
    details.field("Supports", port.supported.and_then(|set| set.best()));
}

fn add_counters(details: &mut Details, reading: Reading) {
    if let Some(bytes) = reading.bytes() {
        let is_rate = reading.seconds().is_some();
        details.value("Sent", units::data(bytes.sent, is_rate));
        details.value("Received", units::data(bytes.received, is_rate));
    }
    for counter in reading.counters() {
        let name = counter.count.name;
        let is_traffic = name.ends_with("data") || name.ends_with("packets");
        if counter.count.value > 0 && !is_traffic {
            let tone = if counter.has_risen() {
                Tone::Warn
            } else {
                Tone::Plain
            };
            details.text(counter_line(counter), tone);
        }
    }
}

fn counter_line(Counter { count, rise }: Counter) -> String {
    let mut line = format!("{} {}", count.name, count.value);
    if let Some(rise @ 1..) = rise {
        line += &format!(", +{rise}");
    }
    if count.saturated {
        line += ", saturated";
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::fabric::{Fabric, Node};
    use crate::model::NameMap;
    use crate::report::Detail;
    use std::sync::Arc;

    #[test]
    fn a_host_is_named_only_if_it_has_several_adapters() {
        let mut fabric = Fabric::default();
        for description in ["gpu-017 mlx5_0", "gpu-017 mlx5_1", "login mlx5_0"] {
            fabric.add(Node {
                description: Some(description.into()),
                ..Node::default()
            });
        }
        let graph = Graph::new(Arc::new(fabric), &NameMap::default());
        let host = Detail::Field("Host".into(), "gpu-017, with 2 adapters".into());
        assert!(node_facts(&graph, 1).lines().contains(&host));
        assert_eq!(shared_host(&graph, 2), None);
    }
}
