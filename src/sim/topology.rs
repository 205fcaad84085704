//! Builds fabrics to simulate.

use crate::data::Guid;
use crate::data::fabric::{
    Fabric, Manager, ManagerState, Node, NodeId, NodeKind, PhysicalState, Port, PortRef, PortState,
};
use crate::data::rate::{Rate, RateSet, Speed};

/// The rate of every link, unless it is edited.
const NDR: Rate = Rate {
    lanes: 4,
    speed: Speed::Ndr,
};

const MELLANOX_OUI: u32 = 0x2c9;
pub(super) const CONNECTX_7: u16 = 0x1021;
const QUANTUM_2: u16 = 0xd2f2;
const SWITCH_GUIDS: u64 = 0xb8ce_f603_0000_0000;
const ADAPTER_GUIDS: u64 = 0x0c42_a103_0000_0000;
const HIGHEST_UNICAST_LID: u16 = 0xbfff;

/// A server's adapters.
pub(super) const RAILS: usize = 8;
const SWITCH_PORTS: usize = 64;
/// A leaf's first ports go to servers, and the rest to spines.
const DOWNLINKS: usize = 32;
const UPLINKS: usize = SWITCH_PORTS - DOWNLINKS;

/// Adds a node whose ports are all down. Its LID is its number, counted from 1.
pub fn add_node(fabric: &mut Fabric, kind: NodeKind, description: &str, port_count: u8) -> NodeId {
    let lid = fabric.nodes.len() as u16 + 1;
    let is_switch = kind == NodeKind::Switch;
    let first_guid = if is_switch {
        SWITCH_GUIDS
    } else {
        ADAPTER_GUIDS
    };
    let guid = Guid::new(first_guid + u64::from(lid) * 16);
    let first_port = if is_switch { 0 } else { 1 };
    let mut ports: Vec<Port> = (first_port..=port_count).map(unplugged_port).collect();
    for port in &mut ports {
        if !is_switch || port.number == 0 {
            give_address(port, guid, lid);
        }
    }
    fabric.add(Node {
        guid,
        kind,
        system_guid: Some(guid),
        vendor_id: MELLANOX_OUI,
        device_id: if is_switch { QUANTUM_2 } else { CONNECTX_7 },
        port_count,
        description: Some(description.into()),
        enhanced_port0: is_switch,
        ports,
        ..Node::default()
    })
}

fn unplugged_port(number: u8) -> Port {
    if number == 0 {
        return Port {
            state: Some(PortState::Active),
            ..Port::default()
        };
    }
    Port {
        number,
        state: Some(PortState::Down),
        physical: Some(PhysicalState::Polling),
        enabled: Some(RateSet::up_to(NDR)),
        supported: Some(RateSet::up_to(NDR)),
        ..Port::default()
    }
}

fn give_address(port: &mut Port, node_guid: Guid, node_lid: u16) {
    port.guid = Guid::new(node_guid.bits() + u64::from(port.number));
    port.lid = match port.number {
        0 | 1 => node_lid,
        // Further ports take LIDs from the top, clear of the other nodes'.
        number => HIGHEST_UNICAST_LID - node_lid * 4 - u16::from(number),
    };
    port.sm_lid = 1;
}

/// Joins two ports with an Active link.
pub fn cable(fabric: &mut Fabric, a: PortRef, b: PortRef) {
    fabric.connect(a, b);
    edit_link(fabric, a, |port| {
        port.state = Some(PortState::Active);
        port.physical = Some(PhysicalState::LinkUp);
        port.rate = Some(NDR);
    });
}

/// Takes away the cable at `at`.
pub fn unplug(fabric: &mut Fabric, at: PortRef) {
    edit_link(fabric, at, |port| {
        port.state = Some(PortState::Down);
        port.physical = Some(PhysicalState::Polling);
        port.rate = None;
        port.peer = None;
    });
}

/// Edits both ends of the cable at `at`.
pub fn edit_link(fabric: &mut Fabric, at: PortRef, edit: impl Fn(&mut Port)) {
    for end in fabric.ends(at) {
        edit(fabric.port_mut(end));
    }
}

/// Starts a master subnet manager, which every port then names as its own.
pub fn add_master(fabric: &mut Fabric, at: PortRef) {
    fabric.managers.push(Manager {
        at,
        state: Some(ManagerState::Master),
        priority: 15,
    });
    let lid = fabric.node(at.node).lid(at.number);
    for port in fabric.nodes.iter_mut().flat_map(|node| &mut node.ports) {
        if port.lid != 0 {
            port.sm_lid = lid;
        }
    }
}

/// A two-level tree in which each server's eight adapters go to eight different leaves. The
/// adapters come first, then the leaves, then the spines.
pub fn rail_tree(servers: usize, spines: u8) -> Fabric {
    let mut fabric = Fabric::default();
    let adapters = add_adapters(&mut fabric, servers);
    let leaves = add_switches(&mut fabric, "leaf", servers.div_ceil(DOWNLINKS) * RAILS);
    let spines = add_switches(&mut fabric, "spine", spines.into());
    cable_to_leaves(&mut fabric, &adapters, &leaves);
    cable_to_spines(&mut fabric, &leaves, &spines);
    add_master(&mut fabric, PortRef::new(spines[0], 0));
    fabric
}

fn add_adapters(fabric: &mut Fabric, servers: usize) -> Vec<NodeId> {
    let name = |index| format!("gpu-{:03} mlx5_{}", index / RAILS + 1, index % RAILS);
    (0..servers * RAILS)
        .map(|index| add_node(fabric, NodeKind::Ca, &name(index), 1))
        .collect()
}

fn add_switches(fabric: &mut Fabric, tier: &str, count: usize) -> Vec<NodeId> {
    let name = |number| format!("{tier}-{number:02}");
    (1..=count)
        .map(|number| add_node(fabric, NodeKind::Switch, &name(number), SWITCH_PORTS as u8))
        .collect()
}

/// `index` counts from 0, and port numbers from 1.
fn nth_port(node: NodeId, index: usize) -> PortRef {
    PortRef::new(node, index as u8 + 1)
}

fn cable_to_leaves(fabric: &mut Fabric, adapters: &[NodeId], leaves: &[NodeId]) {
    for (index, adapter) in adapters.iter().enumerate() {
        let server = index / RAILS;
        let rail = index % RAILS;
        let leaf = leaves[server / DOWNLINKS * RAILS + rail];
        cable(
            fabric,
            nth_port(*adapter, 0),
            nth_port(leaf, server % DOWNLINKS),
        );
    }
}

/// Each leaf has as many cables to each spine as both have room for.
fn cable_to_spines(fabric: &mut Fabric, leaves: &[NodeId], spines: &[NodeId]) {
    let parallel = (SWITCH_PORTS / leaves.len()).min(UPLINKS / spines.len());
    for (index, leaf) in leaves.iter().enumerate() {
        for uplink in 0..spines.len() * parallel {
            let spine = spines[uplink / parallel];
            let spine_port = nth_port(spine, index * parallel + uplink % parallel);
            cable(fabric, nth_port(*leaf, DOWNLINKS + uplink), spine_port);
        }
    }
}
