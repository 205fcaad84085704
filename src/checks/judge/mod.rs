//! The rules' judgement: a file for each family, with the faults that it can see. No words here.

pub mod acs;
pub mod addresses;
pub mod ats;
pub mod baseline;
pub mod cabling;
mod claims;
pub mod congestion;
pub mod coverage;
pub mod drivers;
pub mod errors;
pub mod gpudirect;
pub mod iommu;
pub mod links;
pub mod local_ports;
pub mod managers;
pub mod missing;
pub mod pcie;
pub mod peer_memory;
pub mod rates;
pub mod settings;
mod told;
pub mod waiting;
pub mod whole;

use super::Status;
use super::observation::Observations;
use super::rules::CHANGE_INTERRUPTED;
use crate::data::host::InterruptedChange;
use crate::diff::Comparison;
use crate::model::Model;

/// What an observation saw, with the numbers that its like must share.
#[derive(Debug, PartialEq, Eq, Hash, derive_more::From)]
pub(super) enum Fault {
    Acs(acs::AcsFault),
    Baseline(baseline::BaselineFault),
    Ats(ats::AtsFault),
    Iommu(iommu::IommuFault),
    Missing(missing::MissingFault),
    Pcie(pcie::PcieFault),
    Settings(settings::OddSettings),
    Gpudirect(gpudirect::GpudirectFault),
    Driver(drivers::DriverFault),
    PeerMemory(peer_memory::PeerMemory),
    LocalPort(local_ports::LocalPortFault),
    Change(Box<InterruptedChange>),
    Congestion(congestion::CongestionFault),
    Coverage(coverage::CoverageFault),
    Cabling(cabling::CablingFault),
    Link(links::LinkFault),
    Manager(managers::ManagerFault),
    Address(addresses::AddressFault),
    Rate(rates::RateFault),
    Waiting(waiting::Root),
    Errors(errors::ErrorFault),
}

/// Within a status, findings come in the order of these calls.
pub(super) fn node(model: &Model, baselines: &[Comparison]) -> Observations {
    let mut found = Observations::default();
    missing::judge(model, &mut found);
    acs::judge(model, &mut found);
    ats::judge(model, &mut found);
    iommu::judge(model, &mut found);
    pcie::judge(model, &mut found);
    settings::judge(&model.tree, &mut found);
    gpudirect::judge_layout(model, &mut found);
    drivers::judge(model, &mut found);
    gpudirect::judge_distances(model, &mut found);
    peer_memory::judge(model, &mut found);
    gpudirect::judge_bars(model, &mut found);
    local_ports::judge(model, &mut found);
    interrupted_changes(model, &mut found);
    congestion::judge(model, &mut found);
    coverage::judge(model, &mut found);
    baseline::judge_node(model, baselines, &mut found);
    found
}

/// What follows from the graph and its counters alone.
pub(super) fn subnet(model: &Model, baselines: &[Comparison]) -> Observations {
    let graph = &model.graph;
    let coverage = &model.snapshot.fabric.coverage;
    let mut found = Observations::default();
    if !coverage.has_data() {
        return found;
    }
    rates::judge(graph, &mut found);
    let without_manager = managers::judge(graph, &mut found);
    addresses::judge_guids(graph, &mut found);
    addresses::judge_lids(graph, &without_manager, &mut found);
    let explained = cabling::judge(model, baselines, &mut found);
    links::judge_reach(graph, &explained, &mut found);
    links::judge_names(graph, &mut found);
    errors::judge_subnet(model, &mut found);
    waiting::judge(model, &mut found);
    baseline::judge_subnet(model, baselines, &mut found);
    found
}

fn interrupted_changes(model: &Model, found: &mut Observations) {
    for change in &model.snapshot.host.interrupted_changes {
        let status = if change.is_half_done() {
            Status::Warn
        } else {
            Status::Note
        };
        found.add(&CHANGE_INTERRUPTED, status, Box::new(change.clone()));
    }
}
