//! GUIDs and LIDs that are used twice.

use crate::checks::Status;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{DUPLICATE_GUID, DUPLICATE_LID};
use crate::data::Guid;
use crate::data::fabric::{Fabric, Port, PortRef, PortState};
use crate::model::graph::{Graph, SubnetId};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::ops::Range;

const UNICAST_LIDS: Range<u16> = 1..0xc000;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum AddressFault {
    SharedGuid {
        guid: Guid,
        of: Owner,
        holders: Vec<PortRef>,
    },
    SharedLid {
        lid: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Owner {
    Node,
    Port,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GuidHolder {
    guid: Guid,
    at: PortRef,
}

pub(super) fn judge_guids(graph: &Graph, found: &mut Observations) {
    let fabric = &graph.fabric;
    let nodes = fabric.each_node().map(|(id, node)| GuidHolder {
        guid: node.guid,
        at: PortRef::new(id, 0),
    });
    observe_shared_guids(fabric, Owner::Node, nodes.collect(), found);

    // Nodes with one GUID have the same port GUIDs too, which is no second fault.
    let has_twin = |at: PortRef| graph.with_guid(fabric.node(at.node).guid).nth(1).is_some();
    let ports = fabric.addressed_ports().filter(|(at, _)| !has_twin(*at));
    let ports = ports.map(|(at, port)| GuidHolder {
        guid: port.guid,
        at,
    });
    observe_shared_guids(fabric, Owner::Port, ports.collect(), found);

    if !fabric.is_limited() {
        let swept = fabric.each_node().filter(|(id, _)| fabric.was_swept(*id));
        found.judged_many(&DUPLICATE_GUID, swept.count());
    }
}

fn observe_shared_guids(
    fabric: &Fabric,
    of: Owner,
    mut holders: Vec<GuidHolder>,
    found: &mut Observations,
) {
    holders.sort_unstable();
    for group in holders.chunk_by(|a, b| a.guid == b.guid) {
        let guid = group[0].guid;
        let nodes = || group.iter().map(|holder| holder.at.node);
        // Some adapters give all their ports one GUID.
        if !guid.is_set() || nodes().all_equal() {
            continue;
        }
        // The GUID cannot tell the nodes apart, and the ports that they are cabled to can.
        let neighbours = nodes().filter_map(|id| fabric.node(id).neighbours().next());
        let holders = group.iter().map(|holder| holder.at).collect();
        found
            .add(
                &DUPLICATE_GUID,
                Status::Fail,
                AddressFault::SharedGuid { guid, of, holders },
            )
            .blame_all(nodes().map(Target::Node))
            .blame_all(neighbours.map(Target::Port));
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LidHolder {
    subnet: SubnetId,
    lid: u16,
    /// With an LMC, a port has a run of LIDs.
    run: u16,
    at: PortRef,
}

impl LidHolder {
    fn overlaps(&self, next: &Self) -> bool {
        self.subnet == next.subnet && next.lid < self.lid + self.run
    }
}

/// A port that is not Active may hold a stale LID, or the permissive one. With no subnet manager,
/// that is all that it has.
fn holds_its_lid(at: PortRef, port: &Port, is_managed: bool) -> bool {
    let is_current = at.number == 0 || port.state.is_none_or(|state| state == PortState::Active);
    UNICAST_LIDS.contains(&port.lid) && (is_current || !is_managed)
}

/// The planes of one NIC share its port GUID, and so its LID.
fn are_one_port(fabric: &Fabric, one: PortRef, other: PortRef) -> bool {
    let guid_of = |at: PortRef| fabric.port(at).and_then(|port| port.guid.if_set());
    fabric.node(one.node).guid == fabric.node(other.node).guid
        && guid_of(one) == guid_of(other)
        && (guid_of(one).is_some() || one.number == other.number)
}

pub(super) fn judge_lids(
    graph: &Graph,
    without_manager: &BTreeSet<SubnetId>,
    found: &mut Observations,
) {
    let fabric = &graph.fabric;
    let mut holders = Vec::new();
    for (at, port) in fabric.addressed_ports() {
        let subnet = graph.subnet(at).id;
        if holds_its_lid(at, port, !without_manager.contains(&subnet)) {
            holders.push(LidHolder {
                subnet,
                lid: port.lid,
                run: 1 << (port.lmc & 7),
                at,
            });
        }
    }
    holders.sort_unstable();
    for group in holders.chunk_by(LidHolder::overlaps) {
        let [first, second, ..] = group else { continue };
        if !group
            .iter()
            .all(|holder| are_one_port(fabric, first.at, holder.at))
        {
            found
                .add(
                    &DUPLICATE_LID,
                    Status::Fail,
                    AddressFault::SharedLid { lid: second.lid },
                )
                .blame_all(group.iter().map(|holder| Target::Port(holder.at)));
        }
    }
    if !fabric.is_limited() {
        found.judged_many(&DUPLICATE_LID, holders.len());
    }
}
