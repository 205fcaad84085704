//! Builds fabrics to simulate.

use crate::data::Guid;
use crate::data::fabric::*;
use crate::data::rate::{Rate, RateSet, Speed};

pub const NDR: Rate = Rate {
    lanes: 4,
    speed: Speed::Ndr,
};

/// Adds a node whose ports are all down. Its LID is its number, counted from 1.
pub fn add_node(fabric: &mut Fabric, kind: NodeKind, description: &str, port_count: u8) -> NodeId {
    let lid = fabric.nodes.len() as u16 + 1;
    let is_switch = kind == NodeKind::Switch;
    let guid = Guid::new(
        if is_switch {
            0xb8ce_f603_0000_0000
        } else {
            0x0c42_a103_0000_0000
        } + u64::from(lid) * 16,
    );
    let port = |number: u8| {
        let has_address = !is_switch || number == 0;
        Port {
            number,
            guid: if has_address {
                Guid::new(guid.bits() + u64::from(number))
            } else {
                Guid::UNSET
            },
            // Further ports take LIDs from the top, clear of the other nodes'.
            lid: if !has_address {
                0
            } else if number > 1 {
                0xbfff - lid * 4 - u16::from(number)
            } else {
                lid
            },
            sm_lid: has_address.into(),
            state: Some(if number == 0 {
                PortState::Active
            } else {
                PortState::Down
            }),
            physical: (number > 0).then_some(PhysicalState::Polling),
            enabled: (number > 0).then_some(RateSet::up_to(NDR)),
            supported: (number > 0).then_some(RateSet::up_to(NDR)),
            ..Port::default()
        }
    };
    fabric.add(Node {
        guid,
        kind,
        system_guid: Some(guid),
        vendor_id: 0x2c9,
        device_id: if is_switch { 0xd2f2 } else { 0x1021 },
        port_count,
        description: Some(description.into()),
        enhanced_port0: is_switch,
        ports: (u8::from(!is_switch)..=port_count).map(port).collect(),
        ..Node::default()
    })
}

pub fn cable(fabric: &mut Fabric, a: PortRef, b: PortRef) {
    fabric.connect(a, b);
    edit_link(fabric, a, |port| {
        (port.state, port.physical, port.rate) = (
            Some(PortState::Active),
            Some(PhysicalState::LinkUp),
            Some(NDR),
        );
    });
}

pub fn unplug(fabric: &mut Fabric, at: PortRef) {
    edit_link(fabric, at, |port| {
        (port.state, port.physical) = (Some(PortState::Down), Some(PhysicalState::Polling));
        (port.rate, port.peer) = (None, None);
    });
}

/// Edits both ends of the cable at `at`.
pub fn edit_link(fabric: &mut Fabric, at: PortRef, edit: impl Fn(&mut Port)) {
    for end in fabric.ends(at) {
        edit(fabric.port_mut(end));
    }
}

pub fn add_master(fabric: &mut Fabric, at: PortRef) {
    fabric.managers.push(Manager {
        at,
        state: Some(ManagerState::Master),
        priority: 15,
    });
    let lid = fabric.node(at.node).lid(at.number);
    for port in fabric
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.ports)
        .filter(|port| port.lid != 0)
    {
        port.sm_lid = lid;
    }
}

/// A two-level tree in which each server's eight adapters go to eight different leaves. The adapters come first.
pub fn rail_tree(servers: usize, spines: u8) -> Fabric {
    const DOWNLINKS: usize = 32;
    let mut fabric = Fabric::default();
    let adapter = |index: usize| format!("gpu-{:03} mlx5_{}", index / 8 + 1, index % 8);
    let adapters: Vec<_> = (0..servers * 8)
        .map(|index| add_node(&mut fabric, NodeKind::Ca, &adapter(index), 1))
        .collect();
    let mut switches = |tier: &str, count: usize| -> Vec<NodeId> {
        (1..=count)
            .map(|number| {
                add_node(
                    &mut fabric,
                    NodeKind::Switch,
                    &format!("{tier}-{number:02}"),
                    64,
                )
            })
            .collect()
    };
    let (leaves, spines) = (
        switches("leaf", servers.div_ceil(DOWNLINKS) * 8),
        switches("spine", spines.into()),
    );
    for (index, adapter) in adapters.into_iter().enumerate() {
        let (server, rail) = (index / 8, index % 8);
        let leaf_port = PortRef::new(
            leaves[server / DOWNLINKS * 8 + rail],
            (server % DOWNLINKS) as u8 + 1,
        );
        cable(&mut fabric, PortRef::new(adapter, 1), leaf_port);
    }
    let parallel = (64 / leaves.len()).min(DOWNLINKS / spines.len());
    for (index, leaf) in leaves.iter().enumerate() {
        for uplink in 0..spines.len() * parallel {
            let spine_port = PortRef::new(
                spines[uplink / parallel],
                (index * parallel + uplink % parallel) as u8 + 1,
            );
            cable(
                &mut fabric,
                PortRef::new(*leaf, (DOWNLINKS + uplink) as u8 + 1),
                spine_port,
            );
        }
    }
    add_master(&mut fabric, PortRef::new(spines[0], 0));
    fabric
}
