//! Each port's ACS bits, against what its place in the tree requires.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::{self, Rule};
use crate::data::Gap;
use crate::model::Model;
use crate::model::acs::{self, Correction, Pattern, Reason, Requirement};
use crate::model::tree::Id;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum AcsFault {
    InGuest,
    WrongBits(Correction),
    /// The port lacks the capability, and must have bits on.
    NoCapability {
        port: Id,
        needs: Pattern,
    },
    HiddenByGap(Gap),
    Asleep {
        ports: usize,
    },
    /// The source stops short of extended config space.
    NotRead,
}

fn rule_for(reason: Reason) -> &'static Rule {
    match reason {
        Reason::Layout => &rules::ACS_LAYOUT,
        Reason::GpuToNic(..) => &rules::ACS_REDIRECT,
        Reason::Translated(..) => &rules::ACS_TRANSLATED,
        Reason::Peer(..) => &rules::ACS_PEER,
    }
}

/// A guest's ports are emulated, and tell nothing of the real ones.
pub(super) fn is_hidden_by_hypervisor(model: &Model) -> bool {
    model.is_guest && (model.pairing.has_pairs() || model.pairing.gpus.len() > 1)
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    if is_hidden_by_hypervisor(model) {
        found.add(&rules::ACS_GUEST, Status::Unknown, AcsFault::InGuest);
        return;
    }
    let required = acs::requirements(model);
    let is_old_way = acs::is_tuned_the_old_way(model);
    for correction in acs::corrections(&model.tree, &required) {
        observe_wrong_bits(correction, is_old_way, found);
    }
    for (&port, requirement) in &required {
        let needs = requirement.pattern;
        if needs.on != 0 && model.tree[port].registers.acs.exists() == Some(false) {
            let fault = AcsFault::NoCapability { port, needs };
            found
                .add(&rules::ACS_LAYOUT, Status::Fail, fault)
                .blame_function(port);
        }
    }
    if acs::is_blind(model, &required) {
        observe_hidden_ports(model, &required, found);
        return;
    }
    for requirement in required.values() {
        found.judged(rule_for(requirement.reason));
    }
}

fn observe_wrong_bits(correction: Correction, is_old_way: bool, found: &mut Observations) {
    let requirement = correction.requirement;
    let is_harmless = is_old_way && requirement.reason == Reason::Layout;
    let status = if requirement.is_strict() && !is_harmless {
        Status::Fail
    } else {
        Status::Warn
    };
    let observation = found.add(
        rule_for(requirement.reason),
        status,
        AcsFault::WrongBits(correction),
    );
    observation.blame_function(correction.port);
    if let Some(ends) = requirement.reason.ends() {
        observation.affects(ends);
    }
    if let Reason::GpuToNic(..) = requirement.reason {
        // The same port may be on the way between two GPUs.
        found.withhold_pass(&rules::ACS_PEER);
    }
}

fn observe_hidden_ports(
    model: &Model,
    required: &BTreeMap<Id, Requirement>,
    found: &mut Observations,
) {
    let tree = &model.tree;
    let mut hidden: Vec<Id> = required.keys().copied().collect();
    hidden.retain(|port| tree[*port].registers.acs.exists().is_none());
    let asleep = hidden
        .iter()
        .filter(|port| tree.function(**port).asleep)
        .count();
    let fault = match model.snapshot.pci.coverage.shortfall() {
        Some(gap) => AcsFault::HiddenByGap(gap.clone()),
        None if asleep > 0 => AcsFault::Asleep { ports: asleep },
        None => AcsFault::NotRead,
    };
    found
        .add(&rules::ACS_UNREADABLE, Status::Unknown, fault)
        .affects(hidden);
}
