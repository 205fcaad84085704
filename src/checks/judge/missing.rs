//! What the PCI tree lacks.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::{PCIE_MISSING, Rule};
use crate::model::Model;
use crate::model::layout::LayoutKind;
use crate::model::missing::{EmptyPort, Proof};

/// For what only follows from a missing device.
pub(super) static DEVICE_MISSING: [&Rule; 1] = [&PCIE_MISSING];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum MissingFault {
    Empty(EmptyPort),
    ShortBaseboard { lacking: usize },
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let missing = &model.missing;
    found.judged_many(&PCIE_MISSING, missing.like_ports);
    for &empty in &missing.ports {
        let status = if empty.proof == Proof::Pattern && !breaks_layout(model, empty) {
            Status::Warn
        } else {
            Status::Fail
        };
        found
            .add(&PCIE_MISSING, status, MissingFault::Empty(empty))
            .blame_function(empty.port);
    }
    if missing.unplaced_gpus > 0 {
        let fault = MissingFault::ShortBaseboard {
            lacking: missing.unplaced_gpus,
        };
        found
            .add(&PCIE_MISSING, Status::Fail, fault)
            .blame_functions(missing.short_switches.iter().copied());
    }
}

/// A Data Direct function attests to the GPU that should be beside it.
fn breaks_layout(model: &Model, empty: EmptyPort) -> bool {
    let tree = &model.tree;
    let mut misfits = model.layout.misfits.iter();
    model.layout.kind == LayoutKind::DataDirect
        && misfits.any(|misfit| tree.top(misfit.function) == tree.top(empty.port))
}
