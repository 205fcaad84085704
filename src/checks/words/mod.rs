//! The wording of each fault. It decides nothing: that was done in `judge`.

mod acs;
mod baseline;
mod cabling;
mod congestion;
mod coverage;
mod errors;
mod gpudirect;
mod local_ports;
mod managers;
mod missing;
mod pcie;
mod subnet;
mod waiting;

pub(super) use acs::heading as acs_heading;

use super::causes::Cause;
use super::judge::Fault;
use super::judge::drivers::DriverFault;
use super::observation::Target;
use crate::data::advice::{ASK_FOR_ALL, ASK_FOR_PCI};
use crate::data::rdma::DevicePort;
use crate::data::{Text, counted};
use crate::model::Model;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;

/// The text of one finding.
#[derive(Default)]
pub(super) struct Words {
    pub message: String,
    pub brief: String,
    /// Those that it affects, beyond the ones at its subjects.
    pub hosts: Vec<Text>,
    pub evidence: Vec<String>,
    pub advice: Option<String>,
    pub commands: Vec<String>,
}

impl Words {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    fn brief(self, text: impl Into<String>) -> Self {
        Self {
            brief: text.into(),
            ..self
        }
    }

    /// In place of the rule's usual fix.
    fn advise(self, text: impl Into<String>) -> Self {
        Self {
            advice: Some(text.into()),
            ..self
        }
    }

    fn because(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    fn listing(mut self, lines: impl Iterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    fn command(mut self, line: impl Into<String>) -> Self {
        self.commands.push(line.into());
        self
    }
}

pub(super) fn of(cause: &Cause, model: &Model) -> Words {
    let mut words = of_fault(cause, model);
    if cause.first().status.is_problem() && needs_hands(&cause.first().fault) {
        let cards = cause.functions().into_iter();
        words
            .evidence
            .extend(cards.filter_map(|id| whereabouts(&model.tree, id)));
    }
    words
}

/// Whether someone may have to find the card.
fn needs_hands(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::Pcie(_) | Fault::Driver(DriverFault::Lost | DriverFault::Unbound)
    )
}

/// As in "NIC 0000:1a:00.0 (mlx5_0): slot 38, serial number MT2301X00001."
fn whereabouts(tree: &Tree, id: Id) -> Option<String> {
    let slot = tree.slot_number(id).map(|number| format!("slot {number}"));
    let serial = tree[id].vpd.as_ref().and_then(|vpd| vpd.field("SN"));
    let serial = serial.map(|serial| format!("serial number {serial}"));
    let known = slot.into_iter().chain(serial).join(", ");
    let is_card = !tree[id].role().is_bridge();
    (is_card && !known.is_empty()).then(|| format!("{}: {known}.", tree.describe(id)))
}

fn of_fault(cause: &Cause, model: &Model) -> Words {
    let graph = &model.graph;
    match &*cause.first().fault {
        Fault::Acs(fault) => acs::acs(fault, model),
        Fault::Baseline(fault) => baseline::baseline(fault, cause, model),
        Fault::Ats(fault) => acs::ats(fault, cause, &model.tree),
        Fault::Iommu(fault) => acs::iommu(fault, cause, model),
        Fault::Missing(fault) => missing::missing(fault, cause, &model.tree),
        Fault::Settings(odd) => pcie::settings(odd, cause, &model.tree),
        Fault::Pcie(fault) => pcie::pcie(fault, cause, &model.tree),
        Fault::Gpudirect(fault) => gpudirect::gpudirect(fault, cause, model),
        Fault::Driver(fault) => gpudirect::driver(fault, cause, model),
        Fault::PeerMemory(seen) => gpudirect::peer_memory(*seen),
        Fault::LocalPort(fault) => local_ports::local_port(fault, cause, model),
        Fault::Change(change) => congestion::interrupted(change),
        Fault::Congestion(fault) => congestion::congestion(fault, cause, model),
        Fault::Coverage(fault) => coverage::coverage(fault, &model.snapshot),
        Fault::Cabling(fault) => cabling::cabling(fault, graph),
        Fault::Link(fault) => subnet::link(fault, cause, graph),
        Fault::Manager(fault) => managers::manager(fault, cause, graph),
        Fault::Address(fault) => subnet::address(fault, cause, graph),
        Fault::Rate(fault) => subnet::rate(fault, cause, graph),
        Fault::Waiting(root) => waiting::congestion(*root, cause, graph),
        Fault::Errors(fault) => errors::errors(fault, cause, model),
    }
}

/// Then its sender has no rdmascope, and the advice must do without.
fn is_from_other_tool(model: &Model) -> bool {
    !model.snapshot.imported.is_empty()
}

fn what_shows_pci(model: &Model) -> &'static str {
    if is_from_other_tool(model) {
        ASK_FOR_PCI
    } else {
        ASK_FOR_ALL
    }
}

/// One function by its description, or several by their number.
fn name_or_count(tree: &Tree, ids: &[Id], noun: &str) -> String {
    match ids {
        [only] => tree.describe(*only),
        _ => counted(ids.len(), noun),
    }
}

/// The local ports that are blamed.
fn local_ports<'a>(cause: &Cause<'a>) -> Vec<&'a DevicePort> {
    let port = |target: &'a Target| match target {
        Target::LocalPort(port) => Some(port),
        _ => None,
    };
    cause.blamed().filter_map(port).collect()
}

/// As in "mlx5_0 port 2". A device's only port goes by the device's name.
fn name_local_port(model: &Model, port: &DevicePort) -> String {
    let mut devices = model.snapshot.rdma.iter();
    if devices.any(|device| device.name == port.device && device.ports.len() > 1) {
        port.to_string()
    } else {
        port.device.to_string()
    }
}
