//! Keeps one observation where a baseline and a rule, or two baselines, have seen the same.

use super::Fault;
use super::baseline::Departure;
use crate::checks::Status;
use crate::checks::observation::{Observation, Target, subjects_of};
use crate::checks::rules::{BELOW_PEERS, DEGRADED, PCIE_MISSING, PEER_MEMORY, Rule};
use crate::data::Subject;
use crate::model::Model;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// What one rule says of one thing.
#[derive(PartialEq, Eq, Hash)]
struct Claim {
    rule: &'static Rule,
    /// None for the host.
    thing: Option<Subject>,
}

/// An RDMA device and its PCI function are one thing.
pub(super) fn thing(model: &Model, subject: &Subject) -> Subject {
    let Subject::Device(name) = subject else {
        return subject.clone();
    };
    let device = model.snapshot.rdma.iter().find(|each| each.name == *name);
    let address = device.and_then(|device| device.pci);
    address.map_or_else(|| subject.clone(), Subject::Pci)
}

fn claims(model: &Model, rule: &'static Rule, targets: &[Target]) -> Vec<Claim> {
    if rule == &PEER_MEMORY {
        return vec![Claim { rule, thing: None }];
    }
    let claim = |subject: &Subject| Claim {
        rule,
        thing: Some(thing(model, subject)),
    };
    subjects_of(targets, model).iter().map(claim).collect()
}

fn claims_of<'a>(model: &Model, each: impl Iterator<Item = &'a Observation>) -> FxHashSet<Claim> {
    each.flat_map(|one| claims(model, one.rule, &one.blamed))
        .collect()
}

/// `told` are one baseline's. A rule's own words stand, unless they are milder.
pub(super) fn keep_the_worse(
    model: &Model,
    mut told: Vec<Observation>,
    found: &mut Vec<Observation>,
) {
    if told.is_empty() {
        return;
    }
    keep_id_of_slow_links(model, &mut told, found);
    drop_repeats(model, &mut told, found);
    drop_what_rules_say(model, &mut told, found);
    let superseding = claims_of(model, told.iter().filter(|new| new.status == Status::Fail));
    found.retain_mut(|known| {
        is_told(known) || stands(known) || keep_rest(model, known, &superseding)
    });
    found.append(&mut told);
}

fn departure(observation: &Observation) -> Option<&Departure> {
    match &*observation.fault {
        Fault::Baseline(fault) => Some(&fault.departure),
        _ => None,
    }
}

fn is_told(observation: &Observation) -> bool {
    departure(observation).is_some()
}

/// Only a baseline can name the device that is missing.
fn stands(known: &Observation) -> bool {
    known.status == Status::Fail && known.rule != &PCIE_MISSING && !is_told(known)
}

/// So that one entry of the accept file serves, with a baseline or without.
fn keep_id_of_slow_links(model: &Model, told: &mut [Observation], found: &[Observation]) {
    let slow = claims_of(
        model,
        found.iter().filter(|known| known.rule == &BELOW_PEERS),
    );
    if slow.is_empty() {
        return;
    }
    for new in told.iter_mut().filter(|new| new.rule == &DEGRADED) {
        if claims(model, &BELOW_PEERS, &new.blamed)
            .iter()
            .any(|claim| slow.contains(claim))
        {
            new.rule = &BELOW_PEERS;
        }
    }
}

/// Of what an earlier baseline has said.
fn drop_repeats(model: &Model, told: &mut Vec<Observation>, found: &[Observation]) {
    let earlier = found.iter().filter(|known| is_told(known));
    let by_subjects = earlier.into_group_map_by(|known| subjects_of(&known.blamed, model));
    told.retain(|new| {
        let mut said = by_subjects
            .get(&subjects_of(&new.blamed, model))
            .into_iter()
            .flatten();
        !said.any(|known| departure(known) == departure(new))
    });
}

/// A setting that merely differs adds nothing to any problem with the same thing.
fn drop_what_rules_say(model: &Model, told: &mut Vec<Observation>, found: &[Observation]) {
    let failed = claims_of(model, found.iter().filter(|known| stands(known)));
    let mut with_problems = FxHashSet::default();
    if told.iter().any(|new| new.status != Status::Fail) {
        let problems = claims_of(
            model,
            found.iter().filter(|known| known.status.is_problem()),
        );
        with_problems.extend(problems.into_iter().map(|claim| claim.thing));
    }
    told.retain(|new| {
        let is_said = |claim: &Claim| match new.status {
            Status::Fail => failed.contains(claim),
            _ => with_problems.contains(&claim.thing),
        };
        !claims(model, new.rule, &new.blamed).iter().any(is_said)
    });
}

/// Whether any of it is left.
fn keep_rest(model: &Model, known: &mut Observation, superseding: &FxHashSet<Claim>) -> bool {
    let rule = known.rule;
    let is_superseded = |targets: &[Target]| {
        let claims = claims(model, rule, targets);
        claims.iter().any(|claim| superseding.contains(claim))
    };
    if !known.is_divisible {
        return !is_superseded(known.blamed.get(..1).unwrap_or_default());
    }
    known
        .blamed
        .retain(|target| !is_superseded(std::slice::from_ref(target)));
    !known.blamed.is_empty()
}
