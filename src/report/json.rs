//! The JSON that commands print. Its keys are a promise to scripts; docs/formats.md lists them.

use super::Analysis;
use super::paths::{PathTable, nccl_ib_hca, port_of};
use crate::change::Plan;
use crate::checks::Finding;
use crate::data::Subject;
use crate::data::fabric::*;
use crate::data::rate::Rate;
use crate::data::rdma::RdmaDevice;
use crate::data::{Guid, Text};
use crate::model::graph::Graph;
use crate::model::node_name;
use crate::model::traffic::Reading;
use crate::model::tree::{Id, LinkRate};
use crate::model::{Model, NameMap, parameters, system_guid};
use crate::snapshot::Snapshot;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const VERSION: u32 = 1;

/// A list that is made as it is written, since some have 270,000 items.
pub struct Each<F>(pub F);

impl<F: Fn() -> I, I: IntoIterator<Item: Serialize>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Likewise, an object.
struct Pairs<F>(F);

impl<F: Fn() -> I, I: IntoIterator<Item = (&'static str, u64)>> Serialize for Pairs<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0())
    }
}

fn pci_id(id: Option<u16>) -> Option<String> {
    id.map(|id| format!("{id:#06x}"))
}

/// What should have been readable and was not.
#[derive(Serialize)]
pub struct SectionGap {
    /// Where several are compared, which one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub section: &'static str,
    pub reason: Text,
    pub remedy: Text,
}

pub fn gaps(snapshot: &Snapshot) -> Vec<SectionGap> {
    let mut gaps = Vec::new();
    for section in snapshot.sections() {
        if let Some(gap) = section.coverage.shortfall() {
            gaps.push(SectionGap {
                file: None,
                section: section.name,
                reason: gap.reason.clone(),
                remedy: gap.remedy.clone(),
            });
        }
    }
    gaps
}

pub fn finding(finding: &Finding) -> impl Serialize {
    #[derive(Serialize)]
    struct Json<'a> {
        id: &'a str,
        status: crate::checks::Status,
        subjects: &'a [Subject],
        message: &'a str,
        evidence: &'a [String],
        consequence: Option<&'a str>,
        fix: Option<String>,
        commands: &'a [String],
    }
    let Finding {
        rule,
        status,
        subjects,
        message,
        evidence,
        commands,
        ..
    } = finding;
    let fix = Some(
        finding
            .advice()
            .into_iter()
            .chain(commands.iter().map(String::as_str))
            .join("\n"),
    )
    .filter(|fix| !fix.is_empty());
    Json {
        id: rule.id,
        status: *status,
        subjects,
        message,
        evidence,
        consequence: finding.consequence(),
        fix,
        commands,
    }
}

pub fn host(snapshot: &Snapshot) -> Value {
    let host = &snapshot.host;
    let device = |device: &RdmaDevice| {
        let ports = device.ports.iter().map(|port| {
            json!({"number": port.number, "link_layer": port.link_layer(), "state": port.state, "physical_state": port.physical,
                "gbps": port.live_gbps(), "lid": port.lid, "sm_lid": port.sm_lid, "guid": port.guid})
        });
        json!({"name": device.name, "kind": device.kind, "pci": device.pci, "vendor_id": pci_id(device.vendor_id),
            "device_id": pci_id(device.device_id), "sf_number": device.sf_number, "node_guid": device.node_guid,
            "system_guid": device.system_guid, "firmware": device.firmware, "board_id": device.board_id,
            "netdevs": device.netdevs, "ports": ports.collect_vec()})
    };
    json!({"name": host.name, "kernel": host.kernel, "command_line": host.command_line, "system_guid": system_guid(snapshot),
        "cpu": host.cpu, "guest": host.guest, "lockdown": host.lockdown, "modules": host.modules,
        "rdma_devices": snapshot.rdma.iter().map(device).collect_vec()})
}

fn link_rate(rate: Option<LinkRate>) -> Value {
    rate.map_or(
        Value::Null,
        |rate| json!({"generation": rate.generation, "width": rate.width}),
    )
}

pub fn function(model: &Model, id: Id) -> Value {
    let (tree, entry, function) = (&model.tree, &model.tree[id], model.tree.function(id));
    let vpd = entry
        .vpd
        .as_ref()
        .map(|vpd| json!({"name": vpd.name, "fields": vpd.fields.iter().cloned().collect::<BTreeMap<_, _>>()}));
    json!({"address": entry.address, "parent": entry.parent.map(|parent| tree[parent].address), "role": entry.role(),
        "name": entry.identity.name, "vendor_id": pci_id(entry.identity.vendor), "device_id": pci_id(entry.identity.device),
        "class": function.class.map(|class| format!("{class:#08x}")), "driver": function.driver,
        "acs_capable": entry.registers.acs.exists(), "acs_control": entry.acs().map(|acs| acs.control),
        "ats_capable": entry.registers.ats.exists(), "ats_enabled": entry.registers.ats.get(),
        "link": link_rate(LinkRate::current(entry.link)), "max_link": link_rate(LinkRate::maximum(entry.link)),
        "numa_node": function.numa_node.filter(|node| *node >= 0), "iommu_group": function.iommu_group,
        "physical_function": function.physical_function, "devices": function.devices, "vpd": vpd})
}

pub fn paths(analysis: &Analysis, table: &PathTable) -> Value {
    let (model, tree) = (&analysis.model, &analysis.model.tree);
    let gpus = model.pairing.gpus.iter().zip(&table.paths).enumerate().map(|(row, (each, path))| {
        let nics = each.nics.iter().map(|crate::model::pairing::Pair { nic, distance, .. }| {
            json!({"pci": tree[*nic].address, "distance": distance.name(), "device": port_of(model, *nic).map(|(device, _)| &device.name)})
        });
        let hops = path.hops.iter().map(|(_, hop)| {
            json!({"device": tree[hop.device].address, "port": hop.port.map(|port| tree[port].address),
                "link": link_rate(hop.current), "expected": link_rate(hop.expected)})
        });
        json!({"pci": tree[each.gpu].address, "name": tree[each.gpu].identity.name, "nics": nics.collect_vec(), "hops": hops.collect_vec(),
            "switch_port": table.switch_port(row).map(|at| model.graph.fabric.port_subject(at)),
            "narrowest": path.narrowest.map(|(stage, gbps)| json!({"hop": stage.name(), "gbps": gbps.round()}))})
    });
    json!({"gpus": gpus.collect_vec(), "nccl_ib_hca": nccl_ib_hca(model)})
}

pub fn congestion(model: &Model) -> Value {
    let tunables = &model.tunables;
    let devices = tunables.devices.iter().map(|device| {
        let held = tunables.names.iter().filter(|name| device.values.contains_key(*name));
        let values: Value = held.map(|name| (name.as_str(), device.value(name))).collect();
        json!({"name": device.label, "parent": device.parent, "aliases": device.aliases, "values": values})
    });
    json!({"devices": devices.collect_vec(), "parameters": parameters(&tunables.names)})
}

pub fn parameters(names: &[String]) -> Value {
    let described = names.iter().filter_map(|name| Some((name, parameters::named(name)?))).map(|(name, parameter)| {
        json!({"name": name, "meaning": parameter.meaning, "unit": parameter.unit, "bits": parameter.bits,
            "min": parameter.range.start(), "max": parameter.range.end(), "mlxconfig": parameter.mlxconfig})
    });
    described.collect()
}

pub fn plan(plan: &Plan) -> Value {
    plan.changes().map(|(step, cell)| json!({"device": step.device, "name": cell.name, "before": cell.before, "after": cell.after})).collect()
}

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
    let peer = port.peer.map(|peer| fabric.port_subject(peer));
    PortFields {
        state: port.state,
        physical_state: port.physical,
        rate: port.rate,
        lid: node.lid(port.number),
        peer,
        unreached: port.unreached,
    }
}

pub fn node<'a>(fabric: &'a Fabric, node: &'a Node, names: &NameMap) -> impl Serialize + use<'a> {
    #[derive(Serialize)]
    struct PortJson {
        number: u8,
        guid: Option<Guid>,
        #[serde(flatten)]
        fields: PortFields,
    }
    #[derive(Serialize)]
    struct Json<'a, P> {
        guid: Guid,
        kind: NodeKind,
        name: Text,
        description: &'a Option<Text>,
        system_guid: Option<Guid>,
        device_id: Option<String>,
        port_count: u8,
        ports: P,
    }
    let port = move |port: &Port| {
        let guid = node
            .addressed_port(port.number)
            .and_then(|port| port.guid.if_set());
        PortJson {
            number: port.number,
            guid,
            fields: port_fields(fabric, node, port),
        }
    };
    let Node {
        guid,
        kind,
        description,
        system_guid,
        port_count,
        device_id,
        ..
    } = node;
    let (name, device_id, ports) = (
        node_name(node, names),
        pci_id(Some(*device_id)),
        Each(move || node.external_ports().map(port)),
    );
    Json {
        guid: *guid,
        kind: *kind,
        name,
        description,
        system_guid: *system_guid,
        device_id,
        port_count: *port_count,
        ports,
    }
}

pub fn port(analysis: &Analysis, at: PortRef) -> impl Serialize {
    #[derive(Serialize)]
    struct Json<'a> {
        subject: Subject,
        name: &'a str,
        #[serde(flatten)]
        fields: Option<PortFields>,
        peer_name: Option<&'a str>,
        finding: Option<&'a str>,
    }
    let (graph, node) = (analysis.graph(), analysis.graph().fabric.node(at.node));
    Json {
        subject: graph.fabric.port_subject(at),
        name: &graph[at.node].name,
        fields: node
            .port(at.number)
            .map(|port| port_fields(&graph.fabric, node, port)),
        peer_name: graph
            .fabric
            .peer(at)
            .map(|peer| graph[peer.node].name.as_str()),
        finding: analysis.port_finding(at).map(|finding| finding.rule.id),
    }
}

pub fn counters<'a>(graph: &'a Graph, at: PortRef, reading: Reading<'a>) -> impl Serialize {
    #[derive(Serialize)]
    struct Json<'a, C, R> {
        subject: Subject,
        name: &'a str,
        counters: C,
        saturated: Vec<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rises: Option<R>,
    }
    Json {
        subject: graph.fabric.port_subject(at),
        name: &graph[at.node].name,
        counters: Pairs(move || {
            reading
                .latest
                .counts()
                .map(|count| (count.name, count.value))
        }),
        saturated: reading
            .latest
            .counts()
            .filter(|count| count.saturated)
            .map(|count| count.name)
            .collect(),
        rises: reading.seconds().map(|_| {
            Pairs(move || {
                reading
                    .counters()
                    .filter_map(|counter| Some((counter.count.name, counter.rise?)))
            })
        }),
    }
}
