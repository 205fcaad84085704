//! Joins observations into causes. Each cause becomes one finding.

use super::Status;
use super::judge::Fault;
use super::observation::{Echo, Measure, Observation, Target};
use super::rules::Rule;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::tree::Id;
use rustc_hash::{FxHashMap, FxHashSet};

/// More links than this with one and the same fault have one cause.
pub(super) const CROWD: usize = 32;

/// Observations with the same rule, status and fault. There is at least one.
pub(super) struct Cause<'a> {
    pub members: Vec<&'a Observation>,
}

impl<'a> Cause<'a> {
    pub fn of(only: &'a Observation) -> Self {
        Self {
            members: vec![only],
        }
    }

    pub fn first(&self) -> &'a Observation {
        self.members[0]
    }

    pub fn blamed(&self) -> impl Iterator<Item = &'a Target> {
        self.members.iter().flat_map(|member| &member.blamed)
    }

    pub fn affected(&self) -> impl Iterator<Item = &'a Target> {
        self.members.iter().flat_map(|member| &member.affected)
    }

    pub fn measures(&self) -> impl Iterator<Item = &'a Measure> {
        self.members.iter().flat_map(|member| &member.measures)
    }

    /// The PCI functions that are blamed.
    pub fn functions(&self) -> Vec<Id> {
        functions_among(self.blamed())
    }

    pub fn affected_functions(&self) -> Vec<Id> {
        functions_among(self.affected())
    }

    /// The subnet's ports that are blamed, alone or with their cables.
    pub fn ports(&self) -> Vec<PortRef> {
        self.blamed().filter_map(Target::port).collect()
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        let node = |target: &Target| match target {
            Target::Node(id) => Some(*id),
            _ => None,
        };
        self.blamed().filter_map(node).collect()
    }
}

fn functions_among<'a>(targets: impl Iterator<Item = &'a Target>) -> Vec<Id> {
    let function = |target: &Target| match target {
        Target::Function(id) => Some(*id),
        _ => None,
    };
    targets.filter_map(function).collect()
}

/// The problems that are known already, from the subnet.
pub(super) trait KnownProblems {
    fn is_under(&self, rule: &Rule) -> bool;
    fn is_at(&self, port: PortRef) -> bool;
    fn has_hung_switch(&self) -> bool;
}

/// Drops each observation that another problem explains.
pub(super) fn drop_echoes(observations: &mut Vec<Observation>, known: &impl KnownProblems) {
    let problems = observations.iter().filter(|each| each.status.is_problem());
    let with_problems: FxHashSet<&Rule> = problems.map(|each| each.rule).collect();
    observations.retain(|observation| match observation.echo {
        None => true,
        Some(Echo::FaultyPort(at)) => !known.is_at(at),
        Some(Echo::HungSwitch) => !known.has_hung_switch(),
        Some(Echo::NodeProblem(rules)) => !rules.iter().any(|rule| with_problems.contains(rule)),
        Some(Echo::SubnetProblem(rules)) => !rules.iter().any(|rule| known.is_under(rule)),
    });
}

/// Like observations come together, where the first of them was.
pub(super) fn join(observations: &[Observation]) -> Vec<Cause<'_>> {
    let mut causes = Vec::new();
    for members in group_alike(observations) {
        if members.len() > members[0].most_apart.unwrap_or(usize::MAX) {
            causes.push(Cause { members });
        } else {
            causes.extend(members.into_iter().map(Cause::of));
        }
    }
    causes
}

#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    rule: &'a Rule,
    status: Status,
    fault: &'a Fault,
    accepted: Option<&'a str>,
}

fn group_alike(observations: &[Observation]) -> Vec<Vec<&Observation>> {
    let mut groups: Vec<Vec<&Observation>> = Vec::new();
    let mut places: FxHashMap<Likeness, usize> = FxHashMap::default();
    for observation in observations {
        let mut place = groups.len();
        if observation.most_apart.is_some() {
            let likeness = Likeness {
                rule: observation.rule,
                status: observation.status,
                fault: &observation.fault,
                accepted: observation.accepted.as_deref(),
            };
            place = *places.entry(likeness).or_insert(place);
        }
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(observation);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::judge::links::LinkFault;
    use crate::checks::observation::Observations;
    use crate::checks::rules::{ERRORS, STUCK, UNREACHED};

    fn lost_nodes(count: NodeId, most_apart: usize) -> Observations {
        let mut found = Observations::default();
        for id in 0..count {
            let observation = found.add(&UNREACHED, Status::Unknown, LinkFault::NodeLost);
            observation.blame(Target::Node(id)).joined_above(most_apart);
        }
        found
    }

    #[test]
    fn only_a_crowd_of_like_observations_is_one_cause() {
        let sizes = |found: &Observations| {
            Vec::from_iter(join(&found.all).iter().map(|cause| cause.members.len()))
        };
        assert_eq!(sizes(&lost_nodes(2, 2)), [1, 1]);
        let mut found = lost_nodes(3, 2);
        found
            .add(&UNREACHED, Status::Note, LinkFault::NodeLost)
            .joined_above(2);
        assert_eq!(sizes(&found), [3, 1]);
    }

    struct ErrorsAtPortOne;

    impl KnownProblems for ErrorsAtPortOne {
        fn is_under(&self, rule: &Rule) -> bool {
            *rule == ERRORS
        }

        fn is_at(&self, port: PortRef) -> bool {
            port.number == 1
        }

        fn has_hung_switch(&self) -> bool {
            false
        }
    }

    #[test]
    fn an_echo_goes_only_if_its_cause_is_there() {
        static OWN: [&Rule; 1] = [&UNREACHED];
        static KNOWN: [&Rule; 1] = [&ERRORS];
        static NEITHER: [&Rule; 1] = [&STUCK];
        let stays = |echo| {
            let mut found = lost_nodes(1, 1);
            found
                .add(&STUCK, Status::Note, LinkFault::NodeLost)
                .unless(Some(echo));
            drop_echoes(&mut found.all, &ErrorsAtPortOne);
            found.all.len() == 2
        };
        assert!(!stays(Echo::NodeProblem(&OWN)) && !stays(Echo::SubnetProblem(&KNOWN)));
        assert!(stays(Echo::NodeProblem(&NEITHER)));
        assert!(
            !stays(Echo::FaultyPort(PortRef::new(0, 1)))
                && stays(Echo::FaultyPort(PortRef::new(0, 2)))
        );
    }
}
