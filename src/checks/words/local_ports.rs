//! The host's own ports.

use super::{Words, local_ports, name_local_port};
use crate::checks::causes::Cause;
use crate::checks::judge::local_ports::LocalPortFault;
use crate::data::fabric::PhysicalState;
use crate::data::rdma::DevicePort;
use crate::data::shell_word;
use crate::model::Model;
use crate::model::tree::Id;
use itertools::Itertools;

fn gbps(mbps: u32) -> f32 {
    mbps as f32 / 1000.0
}

pub(super) fn local_port(fault: &LocalPortFault, cause: &Cause, model: &Model) -> Words {
    let ports = local_ports(cause);
    let names = ports
        .iter()
        .map(|port| name_local_port(model, port))
        .join(", ");
    match fault {
        LocalPortFault::PlanesDown {
            device,
            planes,
            down,
        } => {
            let down = down.iter().join(", ");
            Words::new(format!(
                "{device}: of {planes} planes, these are down: {down}"
            ))
            .brief("plane down")
        }
        LocalPortFault::GpusNicDown { gpu, physical } => {
            gpus_nic_down(model, ports[0], *gpu, *physical)
        }
        LocalPortFault::SpareDown => {
            Words::new(format!("Down, and perhaps not cabled: {names}")).brief("port down")
        }
        LocalPortFault::WentDown { lid } => Words::new(format!("{names} is down, while others of its model are up"))
            .brief("port down")
            .because(format!("It still has LID {lid}, so it was up before.")),
        LocalPortFault::DownWithLink => Words::new(format!("{names} is Down, though its link is up"))
            .brief("Down, with a link")
            .advise("The cable is fine. For a VF, see on its host that it has a GUID and that its link policy is follow, and that the subnet manager has virtualisation on."),
        LocalPortFault::NoGuid => Words::new(format!("{names}: a VF in Init, with no GUID"))
            .brief("no GUID")
            .advise("Give it a node and a port GUID, then bind its driver again:")
            .command("ip link set dev PF vf N node_guid GUID port_guid GUID"),
        LocalPortFault::SlowerThanMost { mbps, best_mbps } => {
            let own = gbps(*mbps);
            let best = gbps(*best_mbps);
            Words::new(format!(
                "{names} runs at {own} Gb/s, and others of its model at {best}"
            ))
            .brief(format!("{own} of {best} Gb/s"))
        }
        LocalPortFault::OneLane { mbps } => {
            Words::new(format!("{names} runs at {} Gb/s, on one lane", gbps(*mbps)))
                .brief("one lane")
        }
        LocalPortFault::SlowerThanAFew => {
            Words::new(format!("Slower than a few others of their model: {names}"))
                .brief("others are faster")
        }
        LocalPortFault::NoManagerSeen => Words::new(format!(
            "{names}: in Init, and no subnet manager has been seen"
        ))
        .brief("in Init"),
        LocalPortFault::NotActive => {
            Words::new(format!("{names}: up, but not Active")).brief("in Init")
        }
    }
}

fn gpus_nic_down(
    model: &Model,
    port: &DevicePort,
    gpu: Id,
    physical: Option<PhysicalState>,
) -> Words {
    let name = name_local_port(model, port);
    Words::new(format!(
        "{name} is down, and it is the NIC of {}",
        model.tree.describe(gpu)
    ))
    .brief("port down")
    .listing(
        physical
            .iter()
            .map(|state| format!("Its physical state is {state:?}.")),
    )
    .command(format!(
        "mlxlink -d {} -p {}",
        shell_word(&port.device),
        port.number
    ))
}
