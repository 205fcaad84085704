//! Finds the place that a typed name, or a finding's subject, stands for.

use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::tree::{Id, Tree};
use crate::model::{Model, parameters};

/// Somewhere that a view can reveal. It holds only for the model that it was found in.
#[derive(PartialEq)]
pub(super) enum Place {
    Function(Id),
    /// Port 0 is the node itself.
    Port(PortRef),
    /// A NIC's congestion parameters, by its index among the tunables.
    ParametersOf(usize),
    /// A congestion parameter, by name.
    Parameter(String),
}

/// The first place that a text could mean.
pub(super) struct Match {
    pub(super) place: Place,
    /// How many more it could mean.
    pub(super) others: usize,
}

impl Place {
    pub(super) fn of_subject(model: &Model, subject: &Subject) -> Option<Self> {
        match subject {
            Subject::Pci(address) => model.tree.find(*address).map(Self::Function),
            Subject::Device(name) => Self::of_rdma_device(model, name),
            _ => {
                let place = model.graph.places(subject).next()?;
                let port = place.port.unwrap_or(0);
                Some(Self::Port(PortRef::new(place.node, port)))
            }
        }
    }

    /// The congestion parameters of the NIC that `subject` names.
    pub(super) fn of_parameters(model: &Model, subject: &Subject) -> Option<Self> {
        let name = subject.to_string();
        let mut devices = model.tunables.devices.iter();
        let index = devices.position(|device| device.answers_to(&name))?;
        Some(Self::ParametersOf(index))
    }

    /// Local names come before the subnet's.
    pub(super) fn search(model: &Model, typed: &str) -> Option<Match> {
        let local = function_called(&model.tree, typed)
            .map(Self::Function)
            .or_else(|| Self::of_rdma_device(model, typed))
            .or_else(|| Self::of_parameter_name(model, typed));
        if let Some(place) = local {
            return Some(Match { place, others: 0 });
        }
        let ports = model.graph.find(typed);
        let (first, others) = ports.split_first()?;
        Some(Match {
            place: Self::Port(*first),
            others: others.len(),
        })
    }

    /// Its PCI function, or else its port in the subnet.
    fn of_rdma_device(model: &Model, name: &str) -> Option<Self> {
        let mut devices = model.snapshot.rdma.iter();
        let device = devices.find(|device| device.name.as_str() == name)?;
        if let Some(id) = device.pci.and_then(|address| model.tree.find(address)) {
            return Some(Self::Function(id));
        }
        let mut ports = device.nic_ports();
        let in_fabric = ports.find_map(|port| model.place_in_fabric(port));
        in_fabric.map(Self::Port)
    }

    fn of_parameter_name(model: &Model, typed: &str) -> Option<Self> {
        let name = parameters::canonical_name(typed);
        let is_offered = model.tunables.names.contains(&name);
        is_offered.then_some(Self::Parameter(name))
    }
}

/// By its address, or by the name of one of its devices.
fn function_called(tree: &Tree, typed: &str) -> Option<Id> {
    let by_address = typed.parse().ok().and_then(|address| tree.find(address));
    let has_the_name = |id: &Id| {
        let mut names = tree.function(*id).devices.values().flatten();
        names.any(|name| name.eq_ignore_ascii_case(typed))
    };
    by_address.or_else(|| tree.ids().find(has_the_name))
}
