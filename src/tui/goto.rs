//! Finds the place that a typed name, or a finding's subject, stands for.

use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::model::tree::Id;
use crate::model::{Model, parameters};

pub enum Place {
    Function(Id),
    /// Port 0 is the node itself.
    Port(PortRef),
    /// A NIC, by its column, or a parameter.
    Congestion(Option<usize>, Option<String>),
}

pub fn of_subject(model: &Model, subject: &Subject) -> Option<Place> {
    let function = |address| model.tree.find(address).map(Place::Function);
    match subject {
        Subject::Pci(address) => function(*address),
        Subject::Device(name) => {
            let device = model
                .snapshot
                .rdma
                .iter()
                .find(|device| device.name == *name)?;
            let in_fabric = || {
                device
                    .nic_ports()
                    .find_map(|port| model.place_in_fabric(port))
                    .map(Place::Port)
            };
            device.pci.and_then(function).or_else(in_fabric)
        }
        _ => model
            .graph
            .places(subject)
            .next()
            .map(|place| Place::Port(PortRef::new(place.node, place.port.unwrap_or(0)))),
    }
}

pub fn of_tunable(model: &Model, name: &str) -> Option<Place> {
    model
        .tunables
        .devices
        .iter()
        .position(|device| device.answers_to(name))
        .map(|column| Place::Congestion(Some(column), None))
}

/// The place, and how many others the text could mean. Local names come before the subnet's.
pub fn of_text(model: &Model, typed: &str) -> Option<(Place, usize)> {
    let (tree, typed) = (&model.tree, typed.trim());
    let is_named = |id: &Id| {
        tree.function(*id)
            .devices
            .values()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(typed))
    };
    let function = typed
        .parse()
        .ok()
        .and_then(|address| tree.find(address))
        .or_else(|| tree.ids().find(is_named))
        .map(Place::Function);
    let parameter = || {
        let name = parameters::canonical_name(typed);
        model
            .tunables
            .names
            .contains(&name)
            .then_some(Place::Congestion(None, Some(name)))
    };
    if let Some(place) = function
        .or_else(|| of_subject(model, &Subject::Device(typed.into())))
        .or_else(parameter)
    {
        return Some((place, 0));
    }
    let found = model.graph.find(typed);
    found.first().map(|at| (Place::Port(*at), found.len() - 1))
}
