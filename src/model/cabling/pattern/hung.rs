//! Joins the ports that are up and silent, and that nothing else explains, by what is behind them.

use super::blocks::Block;
use super::racks::Rack;
use super::{Inference, Socket};
use crate::data::Text;
use crate::data::fabric::{NodeId, PortRef};
use crate::data::hostlist::Numbered;
use crate::model::cabling::{Defect, GoneSwitch, LostAdapter};
use crate::model::graph::Graph;
use itertools::Itertools;
use std::collections::HashMap;

type BySwitch = HashMap<NodeId, Vec<PortRef>>;

pub(super) fn find(graph: &Graph, blocks: &[Block], racks: &[Rack], found: &mut Inference) {
    let silent: BySwitch = graph
        .fabric
        .unreached()
        .map(|(at, _)| at)
        .filter(|at| Socket::at(graph, *at) == Socket::Silent)
        .into_group_map_by(|at| at.node);
    if silent.is_empty() {
        return;
    }
    for rack in racks.iter().filter(|rack| rack.columns.len() > 1) {
        find_hosts(graph, rack, &silent, found);
    }
    for block in blocks {
        find_switch(block, &block.upper, block.tier, &silent, found);
    }
    for block in blocks {
        find_unnamed_hosts(graph, block, &silent, found);
        find_switch(block, &block.lower, block.tier + 1, &silent, found);
    }
}

fn unexplained(silent: &BySwitch, switch: NodeId, found: &Inference) -> Vec<PortRef> {
    let ports = silent.get(&switch).into_iter().flatten();
    ports.copied().filter(|at| !found.explains(*at)).collect()
}

/// A hung host is a whole row of its rack.
fn find_hosts(graph: &Graph, rack: &Rack, silent: &BySwitch, found: &mut Inference) {
    for first in unexplained(silent, rack.columns[0].leaf, found) {
        let row = rack.row_at(0, first);
        let places = (0..rack.columns.len()).map(|column| rack.place(column, row).port_ref());
        let Some(ports) = places.collect::<Option<Vec<PortRef>>>() else {
            continue;
        };
        let is_free = |at: &PortRef| Socket::at(graph, *at).is_vacant() && !found.explains(*at);
        let is_silent = |at: &&PortRef| Socket::at(graph, **at) == Socket::Silent;
        if ports.iter().all(is_free) && ports.iter().filter(is_silent).count() * 2 > ports.len() {
            let host = name_in_row(graph, rack, first.number);
            found.add(gone_host(host, &ports));
        }
    }
}

fn gone_host(host: Option<Text>, ports: &[PortRef]) -> Defect {
    let lost = |at: &PortRef| LostAdapter {
        host: host.clone(),
        device: None,
        place: Some((*at).into()),
    };
    Defect::HostGone(ports.iter().map(lost).collect())
}

/// From the numbers of the two hosts nearest to this port of the first leaf.
fn name_in_row(graph: &Graph, rack: &Rack, number: u8) -> Option<Text> {
    let (near, next) = rack
        .regular
        .iter()
        .k_smallest_by_key(2, |member| member.links[0].near.number.abs_diff(number))
        .collect_tuple()?;
    let (near_name, next_name) = Numbered::pair(&near.host.name, &next.host.name)?;
    let near_port = i64::from(near.links[0].near.number);
    let ports_between = i64::from(next.links[0].near.number) - near_port;
    let names_between = i64::from(next_name.number) - i64::from(near_name.number);
    let scaled = (i64::from(number) - near_port) * names_between;
    if scaled % ports_between != 0 {
        return None;
    }
    let name = near_name
        .padded_as(graph.host_names())
        .plus(scaled / ports_between)?;
    let is_taken = graph.host_names().contains(name.as_str());
    (!is_taken).then(|| name.into())
}

/// With no names to show the racks, one port among the adapters of several leaves is a host.
fn find_unnamed_hosts(graph: &Graph, block: &Block, silent: &BySwitch, found: &mut Inference) {
    let is_beside_unnamed = |at: &PortRef| {
        let beside = [at.number - 1, at.number.saturating_add(1)];
        let peers = beside.map(|number| graph.fabric.peer(PortRef::new(at.node, number)));
        let mut nodes = peers.into_iter().flatten().map(|peer| peer.node);
        nodes.any(|id| graph.is_adapter(id) && graph.host_name(id).is_none())
    };
    let ports = block
        .lower
        .iter()
        .flat_map(|leaf| unexplained(silent, *leaf, found));
    let rows = ports
        .filter(is_beside_unnamed)
        .into_group_map_by(|at| at.number);
    for ports in rows.into_values().filter(|ports| ports.len() > 2).sorted() {
        found.add(gone_host(None, &ports));
    }
}

/// Where the ports follow no order, a hung switch is still as many silent ports on most of its
/// neighbours as each has cables to it.
fn find_switch(
    block: &Block,
    neighbours: &[NodeId],
    tier: u8,
    silent: &BySwitch,
    found: &mut Inference,
) {
    let each = neighbours.iter().map(|id| unexplained(silent, *id, found));
    let fitting = each
        .filter(|ports| ports.len() == block.up.cables)
        .collect_vec();
    if fitting.len() > 1 && fitting.len() * 4 >= neighbours.len() * 3 {
        found.add(Defect::SwitchGone(GoneSwitch {
            switches_behind: Vec::new(),
            name: None,
            tier,
            ports: fitting.concat(),
            adapters: Vec::new(),
        }));
    }
}
