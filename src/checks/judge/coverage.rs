//! What could not be read, and so was not checked.

use crate::checks::Status;
use crate::checks::observation::{Echo, Observations};
use crate::checks::rules::{self, Rule};
use crate::data::{Coverage, Gap};
use crate::model::Model;
use crate::snapshot::{SectionId, SectionStatus, Snapshot};

/// Each of these names the cause of a gap better than the gap does.
static HIDES_CONFIG_SPACE: [&Rule; 1] = [&rules::ACS_UNREADABLE];
static STOPS_COUNTERS: [&Rule; 4] = [
    &rules::NO_SM,
    &rules::STUCK,
    &rules::KEY_PROTECTED,
    &rules::UNREACHED,
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum CoverageFault {
    Unread {
        section: SectionId,
        is_partial: bool,
        gap: Gap,
    },
    /// The source holds nothing at all.
    Empty,
    NoSubnet(Gap),
    NotSwept {
        hops: u8,
    },
    FileLacks(Lack),
}

/// What another tool's file does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Lack {
    PciTree,
    HostDetails,
    Subnet,
    /// What only a sweep finds.
    SweptDetails,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let snapshot = &model.snapshot;
    for section in snapshot.sections() {
        judge_section(snapshot, section, found);
    }
    // Silence about a source that holds nothing would read as an all-clear.
    if holds_nothing(snapshot) && !snapshot.has_shortfall() {
        found.add(&rules::PCIE_UNREAD, Status::Unknown, CoverageFault::Empty);
    }
    if let Coverage::NotApplicable(gap) = &snapshot.fabric.coverage {
        found.add(
            &rules::FABRIC_UNREAD,
            Status::Note,
            CoverageFault::NoSubnet(gap.clone()),
        );
    }
    if let Some(hops) = snapshot.fabric.hops
        && snapshot.fabric.is_limited()
    {
        found.add(
            &rules::NOT_SWEPT,
            Status::Note,
            CoverageFault::NotSwept { hops },
        );
    }
    if !snapshot.imported.is_empty() {
        judge_imported_file(model, found);
    }
}

fn judge_section(snapshot: &Snapshot, section: SectionStatus, found: &mut Observations) {
    let Some(gap) = section.coverage.shortfall() else {
        return;
    };
    let is_partial = section.coverage.has_data();
    // Congestion parameters steer RoCE alone.
    let is_moot = section.id == SectionId::Congestion && is_all_infiniband(snapshot);
    let status = if is_moot {
        Status::Note
    } else {
        Status::Unknown
    };
    let echo = match section.id {
        SectionId::Pci => Some(Echo::NodeProblem(&HIDES_CONFIG_SPACE)),
        SectionId::Counters if !is_partial => Some(Echo::SubnetProblem(&STOPS_COUNTERS)),
        SectionId::Counters => Some(Echo::HungSwitch),
        _ => None,
    };
    let fault = CoverageFault::Unread {
        section: section.id,
        is_partial,
        gap: gap.clone(),
    };
    found
        .add(
            rules::unread_in(section.id.declaration().area),
            status,
            fault,
        )
        .unless(echo);
}

fn is_all_infiniband(snapshot: &Snapshot) -> bool {
    let mut ports = snapshot.rdma.iter().flat_map(|device| &device.ports);
    !snapshot.rdma.is_empty() && ports.all(|port| !port.ethernet)
}

fn holds_nothing(snapshot: &Snapshot) -> bool {
    snapshot.pci.functions.is_empty()
        && snapshot.rdma.is_empty()
        && snapshot.congestion.is_empty()
        && snapshot.fabric.nodes.is_empty()
}

fn judge_imported_file(model: &Model, found: &mut Observations) {
    let snapshot = &model.snapshot;
    let fabric = &snapshot.fabric;
    let mut observe = |rule, lack| {
        found.add(rule, Status::Note, CoverageFault::FileLacks(lack));
    };
    // A listing of the subnet is about no one node.
    if snapshot.pci.is_absent() && !snapshot.rdma.is_absent() {
        observe(&rules::PCIE_UNREAD, Lack::PciTree);
    }
    if snapshot.host.is_absent() && model.pairing.has_pairs() {
        observe(&rules::HOST_UNREAD, Lack::HostDetails);
    }
    if fabric.is_absent() {
        observe(&rules::FABRIC_UNREAD, Lack::Subnet);
    } else if !fabric.swept || fabric.nodes.iter().any(|node| node.listed) {
        observe(&rules::FABRIC_UNREAD, Lack::SweptDetails);
    }
}
