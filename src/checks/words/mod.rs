//! The wording of each fault. It decides nothing: that was done in `judge`.

mod acs;
mod cabling;
mod congestion;
mod coverage;
mod errors;
mod gpudirect;
mod local_ports;
mod managers;
mod pcie;
mod subnet;

use super::causes::Cause;
use super::judge::Fault;
use super::observation::Target;
use crate::data::rdma::DevicePort;
use crate::data::{Text, counted};
use crate::model::Model;
use crate::model::tree::{Id, Tree};

const MOST_EVIDENCE_LINES: usize = 12;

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

    /// Only the first lines are formatted and kept.
    fn listing(mut self, mut lines: impl ExactSizeIterator<Item = String>) -> Self {
        self.evidence
            .extend(lines.by_ref().take(MOST_EVIDENCE_LINES));
        match lines.len() {
            0 => self,
            more => self.because(format!("and {more} more; --json has every subject")),
        }
    }

    fn command(mut self, line: impl Into<String>) -> Self {
        self.commands.push(line.into());
        self
    }
}

pub(super) fn of(cause: &Cause, model: &Model) -> Words {
    let graph = &model.graph;
    match &cause.first().fault {
        Fault::Acs(fault) => acs::acs(fault, model),
        Fault::Ats(fault) => acs::ats(fault, cause, &model.tree),
        Fault::Iommu(fault) => acs::iommu(fault, cause, model),
        Fault::Pcie(fault) => pcie::pcie(fault, cause, &model.tree),
        Fault::Gpudirect(fault) => gpudirect::gpudirect(fault, cause, model),
        Fault::Driver(fault) => gpudirect::driver(fault, cause, &model.tree),
        Fault::PeerMemory(seen) => gpudirect::peer_memory(*seen),
        Fault::LocalPort(fault) => local_ports::local_port(fault, cause, model),
        Fault::Change(change) => congestion::interrupted(change),
        Fault::Congestion(fault) => congestion::congestion(fault, cause, model),
        Fault::Coverage(fault) => coverage::coverage(fault, &model.snapshot),
        Fault::Cabling(fault) => cabling::cabling(fault, graph),
        Fault::Link(fault) => subnet::link(fault, cause, graph),
        Fault::Manager(fault) => managers::manager(fault, cause, graph),
        Fault::Address(fault) => subnet::address(fault, cause, graph),
        Fault::Pattern(fault) => subnet::pattern(fault, cause, graph),
        Fault::Errors(fault) => errors::errors(*fault, cause, model),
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
