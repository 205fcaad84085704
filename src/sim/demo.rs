//! The server and subnet of `--demo`, with their planted faults.

use super::server::{ACS_CONTROL, Attachment, Server, cc_params};
use super::subnet::Subnet;
use super::topology::{RAILS, cable, edit_link, rail_tree, unplug};
use crate::data::Guid;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use crate::data::rate::{Rate, Speed};

const SERVERS: usize = 64;
const SPINES: u8 = 8;
const THIS_SERVER: NodeId = 17;
const STORAGE_GUIDS: [u64; 2] = [0x946d_ae03_0000_0010, 0x946d_ae03_0000_0020];
/// What Linux writes to ACS control when the IOMMU is on. Peer traffic then goes by the CPU.
const ACS_REDIRECTING: u8 = 0x1d;

/// A server, and the subnet that it is cabled to.
pub struct Scene {
    pub server: Server,
    pub subnet: Subnet,
}

/// The port of adapter `rail` in the server `gpu-NNN`.
pub fn adapter(server: NodeId, rail: NodeId) -> PortRef {
    PortRef::new((server - 1) * RAILS as NodeId + rail, 1)
}

/// A port of the switch `leaf-NN`.
fn leaf_port(leaf: NodeId, number: u8) -> PortRef {
    PortRef::new((SERVERS * RAILS) as NodeId + leaf - 1, number)
}

/// A scene in which every check passes.
pub fn healthy() -> Scene {
    let fabric = rail_tree(SERVERS, SPINES);
    let mut attachments = Vec::new();
    for rail in 0..RAILS as NodeId {
        let node = fabric.node(adapter(THIS_SERVER, rail).node);
        attachments.push(Attachment {
            guid: node.guid,
            lid: Some(node.lid(1)),
        });
    }
    for guid in STORAGE_GUIDS {
        attachments.push(Attachment {
            guid: Guid::new(guid),
            lid: None,
        });
    }
    Scene {
        server: Server::new(&format!("gpu-{THIS_SERVER:03}"), &attachments),
        subnet: Subnet::new(fabric),
    }
}

/// What `--demo` shows.
pub fn with_faults() -> Scene {
    let mut scene = healthy();
    plant_server_faults(&mut scene.server);
    plant_cabling_faults(&mut scene.subnet.fabric);
    plant_running_faults(&mut scene.subnet);
    scene
}

/// A port that redirects, a narrow NIC, a slow GPU, and a NIC that is tuned unlike the rest.
fn plant_server_faults(server: &mut Server) {
    let redirecting = server.port_above(server.nics[2]);
    server.poke(redirecting, ACS_CONTROL, &[ACS_REDIRECTING]);
    server.train(server.nics[5], 5, 8);
    server.train(server.gpus[7], 1, 16);
    server.put(&cc_params(server.nics[3]), &[("rp_time_reset", "600")]);
}

/// A narrow link, a missing uplink, and two rails crossed.
fn plant_cabling_faults(fabric: &mut Fabric) {
    edit_link(fabric, adapter(18, 3), |port| {
        port.rate = Rate::new(2, Speed::Ndr)
    });
    unplug(fabric, leaf_port(11, 40));
    if let Some(first) = fabric.link(adapter(41, 5))
        && let Some(second) = fabric.link(adapter(41, 6))
    {
        cable(fabric, first.near, second.far);
        cable(fabric, second.near, first.far);
    }
}

/// A silent adapter, errors that rise and errors that do not, and two congested uplinks.
fn plant_running_faults(subnet: &mut Subnet) {
    subnet.silent.insert(adapter(19, 3).node);
    subnet.symbol_errors.insert(leaf_port(2, 35), (1200, 7));
    subnet.symbol_errors.insert(leaf_port(14, 9), (38, 0));
    subnet.congested.insert(leaf_port(6, 50));
    subnet.congested.insert(leaf_port(6, 51));
}
