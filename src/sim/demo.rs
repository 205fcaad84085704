//! The server and subnet of `--demo`, with their planted faults.

use super::server::{ACS_CONTROL, Attachment, Server, cc_params};
use super::subnet::Subnet;
use super::topology::{cable, edit_link, rail_tree, unplug};
use crate::data::Guid;
use crate::data::fabric::{NodeId, PortRef};
use crate::data::rate::{Rate, Speed};

const SERVERS: usize = 64;
const THIS_SERVER: NodeId = 17;

pub struct Scene {
    pub server: Server,
    pub subnet: Subnet,
}

/// The port of adapter `rail` in the server `gpu-NNN`.
pub fn adapter(server: NodeId, rail: NodeId) -> PortRef {
    PortRef::new((server - 1) * 8 + rail, 1)
}

pub fn healthy() -> Scene {
    let fabric = rail_tree(SERVERS, 8);
    let infiniband = (0..8).map(|rail| fabric.node(adapter(THIS_SERVER, rail).node));
    let infiniband = infiniband.map(|node| Attachment {
        guid: node.guid,
        lid: node.lid(1),
    });
    let ethernet = (1..=2).map(|number| Attachment {
        guid: Guid::new(0x946d_ae03_0000_0000 + number * 16),
        lid: 0,
    });
    let server = Server::new(
        &format!("gpu-{THIS_SERVER:03}"),
        &infiniband.chain(ethernet).collect::<Vec<_>>(),
    );
    Scene {
        server,
        subnet: Subnet::new(fabric),
    }
}

pub fn with_faults() -> Scene {
    let Scene {
        mut server,
        mut subnet,
    } = healthy();
    server.poke(server.port_above(server.nics[2]), ACS_CONTROL, &[0x1d]);
    server.train(server.nics[5], 5, 8);
    server.train(server.gpus[7], 1, 16);
    server.put(&cc_params(server.nics[3]), &[("rp_time_reset", "600")]);

    let fabric = &mut subnet.fabric;
    edit_link(fabric, adapter(18, 3), |port| {
        port.rate = Rate::new(2, Speed::Ndr)
    });
    let leaf = |number: NodeId| SERVERS as NodeId * 8 + number - 1;
    unplug(fabric, PortRef::new(leaf(11), 40));
    let crossed = [adapter(41, 5), adapter(41, 6)];
    if let [Some(first), Some(second)] = crossed.map(|end| fabric.peer(end)) {
        cable(fabric, crossed[0], second);
        cable(fabric, crossed[1], first);
    }
    subnet.silent.insert(adapter(19, 3).node);
    subnet
        .symbol_errors
        .insert(PortRef::new(leaf(2), 35), (1200, 7));
    subnet
        .symbol_errors
        .insert(PortRef::new(leaf(14), 9), (38, 0));
    subnet
        .congested
        .extend([PortRef::new(leaf(6), 50), PortRef::new(leaf(6), 51)]);
    Scene { server, subnet }
}
