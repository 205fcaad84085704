//! Faults planted in random sites, which are then swept and checked.

use super::faults::{Expected, FAULTS, Fault, Planter};
use super::site::{Design, Site};
use crate::support::{analyse, analyse_against};
use crate::sweep::sweep_of_subnet;
use fastrand::Rng;
use rdmascope::checks::{Finding, Status};
use rdmascope::data::fabric::{Fabric, PortRef};
use rdmascope::data::{Coverage, Section, Subject};
use rdmascope::diff;
use rdmascope::report::Analysis;
use rdmascope::sim::subnet::Subnet;
use rdmascope::snapshot::Snapshot;
use std::sync::Arc;

pub fn analysis_of(subnet: &Subnet) -> Arc<Analysis> {
    analyse(swept(subnet))
}

fn swept(subnet: &Subnet) -> Snapshot {
    Snapshot {
        fabric: Section::undated(Coverage::Complete, sweep_of_subnet(subnet)),
        ..Snapshot::default()
    }
}

fn is_met(expected: &Expected, finding: &Finding, fabric: &Fabric) -> bool {
    let is_named = |at: &PortRef| finding.subjects.contains(&Subject::Port(fabric.key(*at)));
    let mut needed = expected.ports.difference(&expected.optional_ports);
    let named = expected
        .ports
        .union(&expected.optional_ports)
        .filter(|at| is_named(at))
        .count();
    let hosts = finding.hosts.iter().map(ToString::to_string);
    finding.rule.id == expected.id
        && finding.status == expected.status
        && needed.all(is_named)
        && named == finding.subjects.len()
        && expected
            .hosts
            .as_ref()
            .is_none_or(|names| *names == hosts.collect())
}

/// A baseline finds the same causes at the same ports, and so does `diff`.
fn flaw_with_baseline(healthy: &Subnet, subnet: &Subnet, expected: &[Expected]) -> Option<String> {
    let analysis = analyse_against(swept(healthy), swept(subnet));
    let problems = analysis
        .verdict
        .all()
        .filter(|each| each.status.is_problem());
    let problems: Vec<&Finding> = problems.collect();
    let is_found = |each: &Expected| {
        let ports = each
            .ports
            .iter()
            .map(|at| Subject::Port(subnet.fabric.key(*at)));
        let names_them =
            |finding: &&Finding| ports.clone().all(|at| finding.subjects.contains(&at));
        problems.iter().any(names_them)
    };
    let changes = diff::in_fabric(&analysis_of(healthy).model, &analysis.model);
    if problems.len() == expected.len()
        && changes.len() == expected.len()
        && expected.iter().all(is_found)
    {
        return None;
    }
    let messages = problems.iter().map(|finding| &finding.message);
    let lines: Vec<&String> = messages
        .chain(changes.iter().map(|each| &each.what))
        .collect();
    Some(format!("{lines:#?}"))
}

enum Outcome {
    Right,
    /// The site has no place for those faults.
    NotPlanted,
    Wrong(String),
}

fn trial(seed: u64, faults: &[Fault]) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    let mut site = Site::build(Design::random(&mut rng), &mut rng);
    let healthy = Subnet::new(site.fabric.clone());
    let mut planter = Planter::new(&mut site, &mut rng);
    let planted: Option<Vec<Expected>> = faults.iter().map(|fault| planter.plant(*fault)).collect();
    let Some(expected) = planted else {
        return Outcome::NotPlanted;
    };
    let silent = planter.silent;
    let subnet = Subnet {
        silent,
        ..Subnet::new(site.fabric.clone())
    };
    let analysis = analysis_of(&subnet);
    let all = analysis.verdict.all();
    let found: Vec<&Finding> = all.filter(|finding| finding.status < Status::Ok).collect();
    let is_found = |each: &Expected| {
        found
            .iter()
            .any(|finding| is_met(each, finding, &site.fabric))
    };
    if found.len() == expected.len() && expected.iter().all(is_found) {
        return match flaw_with_baseline(&healthy, &subnet, &expected) {
            Some(flaw) => Outcome::Wrong(format!("seed {seed}, {faults:?}, baseline: {flaw}")),
            None => Outcome::Right,
        };
    }
    let messages: Vec<&String> = found.iter().map(|finding| &finding.message).collect();
    let design = site.design;
    Outcome::Wrong(format!(
        "seed {seed}, {faults:?}: {messages:?}\n  {design:?}\n  {expected:?}"
    ))
}

/// Tries seeds until `count` sites have had the faults.
fn assert_right(count: usize, faults: impl Fn(u64) -> Vec<Fault>) {
    let count = count * std::env::var("TRIALS").map_or(1, |factor| factor.parse().unwrap());
    let outcomes = (0..count as u64 * 20).map(|seed| trial(seed, &faults(seed)));
    let planted = outcomes.filter(|outcome| !matches!(outcome, Outcome::NotPlanted));
    let outcomes: Vec<Outcome> = planted.take(count).collect();
    assert_eq!(outcomes.len(), count);
    let mut wrong = Vec::new();
    for outcome in outcomes {
        if let Outcome::Wrong(report) = outcome {
            wrong.push(report);
        }
    }
    assert!(
        wrong.is_empty(),
        "{} of {count}:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
fn a_healthy_site_has_no_finding() {
    assert_right(40, |_| Vec::new());
}

#[test]
fn one_fault_is_one_finding_with_its_place_and_hosts() {
    assert_right(150, |seed| vec![FAULTS[seed as usize % FAULTS.len()]]);
}

#[test]
fn two_unrelated_faults_are_two_findings() {
    // The smaller fault keeps clear of the nodes that the larger has touched.
    let small = &FAULTS[FAULTS
        .iter()
        .position(|each| *each == Fault::LostAdapter)
        .unwrap()..];
    assert_right(60, |seed| {
        let mut rng = Rng::with_seed(!seed);
        vec![*rng.choice(FAULTS).unwrap(), *rng.choice(small).unwrap()]
    });
}

#[test]
fn a_login_host_on_the_same_leaf_does_not_hide_a_lost_adapter() {
    assert!(matches!(trial(1611, &[Fault::LostAdapter]), Outcome::Right));
}
