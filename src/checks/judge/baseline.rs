//! What is missing or worse than in a baseline. It goes under the id of the rule that would find
//! the same alone, and the worse of the two stands.

use super::claims::{self, thing};
use crate::checks::Status;
use crate::checks::observation::{Echo, Observations, Target};
use crate::checks::rules::{self, BASELINE_DIFFERS, BASELINE_UNUSABLE, Rule};
use crate::data::fabric::PortRef;
use crate::data::rdma::physical_ports;
use crate::data::{Subject, Text};
use crate::diff::{Change, ChangeId, Comparison, Obstacle, Site, Weight};
use crate::model::Model;
use itertools::Itertools;
use rustc_hash::FxHashSet;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct BaselineFault {
    pub baseline: Text,
    pub departure: Departure,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Departure {
    /// Of each thing that is blamed.
    Properties(Vec<Difference>),
    Other(Difference),
    /// None is for the worse.
    Notable(Vec<Difference>),
    Unusable(Obstacle),
    Incomplete(Text),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct Difference {
    pub what: String,
    pub expected: Option<String>,
    pub found: Option<String>,
}

impl Difference {
    fn of(change: &Change, what: &str) -> Self {
        Self {
            what: what.to_owned(),
            expected: change.before.clone(),
            found: change.after.clone(),
        }
    }
}

pub(super) fn judge_node(model: &Model, baselines: &[Comparison], found: &mut Observations) {
    for comparison in baselines {
        let Some(obstacle) = &comparison.obstacle else {
            judge_coverage(comparison, found);
            judge(model, comparison, &comparison.on_node, found);
            continue;
        };
        let status = match obstacle {
            Obstacle::Misfit(_) => Status::Fail,
            Obstacle::NothingInCommon | Obstacle::OtherSubnet => Status::Unknown,
        };
        let departure = Departure::Unusable(obstacle.clone());
        found.add(&BASELINE_UNUSABLE, status, fault(comparison, departure));
    }
}

fn judge_coverage(comparison: &Comparison, found: &mut Observations) {
    found.judged(&BASELINE_DIFFERS);
    if let Some(gap) = comparison.gap() {
        found.withhold_pass(&BASELINE_DIFFERS);
        let departure = Departure::Incomplete(gap.reason.clone());
        found.add(
            &BASELINE_UNUSABLE,
            Status::Unknown,
            fault(comparison, departure),
        );
    }
}

pub(super) fn judge_subnet(model: &Model, baselines: &[Comparison], found: &mut Observations) {
    for comparison in baselines {
        judge(model, comparison, &comparison.in_fabric, found);
    }
}

fn fault(comparison: &Comparison, departure: Departure) -> BaselineFault {
    BaselineFault {
        baseline: comparison.name.clone(),
        departure,
    }
}

fn judge(model: &Model, comparison: &Comparison, changes: &[Change], found: &mut Observations) {
    let mut told = Observations::default();
    let mut notable = Vec::new();
    let mut harmful = Vec::new();
    for change in changes {
        match change.weight() {
            Weight::None => {}
            Weight::Notable => notable.push(Difference::of(change, &change.what)),
            Weight::Different | Weight::Worse => harmful.push(change),
        }
    }
    if !harmful.is_empty() {
        found.withhold_pass(&BASELINE_DIFFERS);
    }
    // Those are judged with the cabling.
    harmful.retain(|change| !matches!(change.site, Site::Cabling(_)));
    drop_echoes(&mut harmful, model, comparison.baseline.as_deref());
    drop_degraded_links(&mut harmful, found);
    for like in harmful.chunk_by(|a, b| are_of_one_thing(a, b)) {
        observe(model, comparison, like, &mut told);
    }
    claims::keep_the_worse(model, told.all, &mut found.all);
    if !notable.is_empty() {
        let departure = Departure::Notable(notable);
        found.add(
            &BASELINE_DIFFERS,
            Status::Note,
            fault(comparison, departure),
        );
    }
}

/// A function that does not answer, is another model or has no driver differs in much else.
fn drop_echoes(changes: &mut Vec<&Change>, model: &Model, baseline: Option<&Model>) {
    use ChangeId::{PcieDriver, PcieModel, PcieUnresponsive};
    let is_cause = |change: &Change| matches!(change.id, PcieDriver | PcieModel | PcieUnresponsive);
    let causes = changes.iter().filter(|change| is_cause(change));
    let spoilt: FxHashSet<Subject> = causes.flat_map(|each| each.subjects.clone()).collect();
    if spoilt.is_empty() {
        return;
    }
    let is_echo = |change: &Change| {
        // Only the baseline has the address of a device that has gone.
        let holder = baseline.filter(|_| change.after.is_none()).unwrap_or(model);
        let mut things = change.subjects.iter().map(|each| thing(holder, each));
        things.any(|each| spoilt.contains(&each))
    };
    changes.retain(|change| is_cause(change) || !is_echo(change));
}

/// Every link of a large subnet may have failed already, which is too many to observe again.
fn drop_degraded_links(changes: &mut Vec<&Change>, found: &Observations) {
    let mut failed = FxHashSet::default();
    for known in &found.all {
        if known.rule == &rules::DEGRADED && known.status == Status::Fail {
            failed.extend(known.blamed.iter().filter_map(Target::port));
        }
    }
    changes.retain(
        |change| !matches!(change.site, Site::Rate { link, .. } if failed.contains(&link.near)),
    );
}

fn are_of_one_thing(a: &Change, b: &Change) -> bool {
    a.id == b.id && a.subjects == b.subjects && matches!(a.site, Site::Property(_))
}

/// `like` are changes with one id, to one thing.
fn observe(model: &Model, comparison: &Comparison, like: &[&Change], told: &mut Observations) {
    let change = like[0];
    let status = match change.weight() {
        Weight::Worse => Status::Fail,
        _ => Status::Warn,
    };
    let named = change.subjects.iter().cloned().map(Target::Named);
    let other = Departure::Other(Difference::of(change, &change.what));
    let (departure, blamed) = match &change.site {
        Site::Property(_) => (Departure::Properties(properties(like)), named.collect()),
        Site::Rate { link, .. } => (
            Departure::Properties(vec![Difference::of(change, "rate")]),
            vec![Target::Link(link.near)],
        ),
        Site::Behind(Some(port)) => (other, vec![Target::Named(port.clone())]),
        Site::Behind(None) | Site::Subjects | Site::Cabling(_) => {
            let places = change
                .subjects
                .iter()
                .flat_map(|each| model.graph.places(each));
            let in_subnet = places.map(Target::from).collect_vec();
            (
                other,
                if in_subnet.is_empty() {
                    named.collect()
                } else {
                    in_subnet
                },
            )
        }
    };
    let is_property = matches!(departure, Departure::Properties(_));
    let observation = told.add(rule_for(change), status, fault(comparison, departure));
    observation.blame_all(blamed);
    if is_property {
        observation.joined();
    }
    if change.id == ChangeId::RdmaRate {
        observation.unless(own_cable(model, change).map(Echo::FaultyPort));
    }
}

fn own_cable(model: &Model, change: &Change) -> Option<PortRef> {
    let mut ports = physical_ports(&model.snapshot.rdma);
    let local =
        ports.find(|local| change.subjects == [Subject::Device(local.device.name.clone())])?;
    model.place_in_fabric(local)
}

fn properties(changes: &[&Change]) -> Vec<Difference> {
    let difference = |change: &&Change| match &change.site {
        Site::Property(name) => Some(Difference::of(change, name)),
        _ => None,
    };
    changes.iter().filter_map(difference).collect()
}

fn rule_for(change: &Change) -> &'static Rule {
    match change.id {
        ChangeId::HostModule if change.what.contains("peer") => &rules::PEER_MEMORY,
        ChangeId::CcValue => &rules::CC_DIFFERS,
        ChangeId::FabricCableMoved | ChangeId::FabricCablesSwapped => &rules::MISCABLED,
        ChangeId::FabricLinkGone => &rules::ADAPTER_GONE,
        ChangeId::FabricNoAnswer => &rules::UNREACHED,
        ChangeId::FabricRate => &rules::DEGRADED,
        ChangeId::PcieBar => &rules::BAR,
        ChangeId::PcieDriver => &rules::NO_DRIVER,
        ChangeId::PcieFunction => &rules::PCIE_MISSING,
        ChangeId::PciePayload | ChangeId::PcieReadRequest | ChangeId::PcieRelaxedOrdering => {
            &rules::PCIE_SETTINGS
        }
        ChangeId::PcieSpeed => &rules::PCIE_SPEED,
        ChangeId::PcieUnresponsive => &rules::PCIE_UNRESPONSIVE,
        ChangeId::PcieWidth => &rules::PCIE_WIDTH,
        ChangeId::RdmaDevice => &rules::LOST_NIC,
        ChangeId::RdmaFirmware => &rules::FIRMWARE,
        ChangeId::RdmaLinkLayer => &rules::LINK_LAYER,
        ChangeId::RdmaRate => &rules::LOCAL_SLOW,
        ChangeId::RdmaState => &rules::LOCAL_DOWN,
        _ => &BASELINE_DIFFERS,
    }
}
