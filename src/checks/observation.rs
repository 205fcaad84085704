//! What the rules see, before anything is joined or worded.

use super::Status;
use super::judge::Fault;
use super::passes::Tally;
use super::rules::Rule;
use crate::data::fabric::{NodeId, PortRef};
use crate::data::rdma::{DevicePort, NicPort};
use crate::data::{Subject, Text};
use crate::model::Model;
use crate::model::cabling::Defect;
use crate::model::graph::Place;
use crate::model::tree::Id;
use std::rc::Rc;

/// A thing in the model.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    Function(Id),
    /// An RDMA device.
    Device(Text),
    LocalPort(DevicePort),
    /// By its place among the model's tunables.
    Tunable(usize),
    Node(NodeId),
    Port(PortRef),
    /// The port, and the far end of its cable.
    Link(PortRef),
    /// As a change names it. It may be no longer there.
    Named(Subject),
}

impl Target {
    pub fn all_of(defect: &Defect) -> Vec<Self> {
        defect.places().into_iter().map(Self::from).collect()
    }

    /// The subnet's port, alone or with its cable.
    pub fn port(&self) -> Option<PortRef> {
        match self {
            Self::Port(at) | Self::Link(at) => Some(*at),
            _ => None,
        }
    }

    pub fn add_subjects(&self, model: &Model, subjects: &mut Vec<Subject>) {
        let fabric = &model.graph.fabric;
        match self {
            Self::Function(id) => subjects.push(model.tree[*id].subject()),
            Self::Device(name) => subjects.push(Subject::Device(name.clone())),
            Self::LocalPort(port) => subjects.push(Subject::Device(port.device.clone())),
            Self::Tunable(index) => subjects.extend(model.tunables.devices[*index].subject()),
            Self::Node(id) => subjects.push(fabric.node_subject(*id)),
            Self::Port(at) => subjects.push(fabric.port_subject(*at)),
            Self::Link(at) => subjects.extend(model.graph.link_subjects(*at)),
            Self::Named(subject) => subjects.push(subject.clone()),
        }
    }
}

pub(super) fn subjects_of<'a>(
    targets: impl IntoIterator<Item = &'a Target>,
    model: &Model,
) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for target in targets {
        target.add_subjects(model, &mut subjects);
    }
    subjects
}

impl From<Place> for Target {
    fn from(place: Place) -> Self {
        place.port_ref().map_or(Self::Node(place.node), Self::Port)
    }
}

impl From<NicPort<'_>> for Target {
    fn from(local: NicPort) -> Self {
        Self::LocalPort(DevicePort {
            device: local.device.name.clone(),
            number: local.port.number,
        })
    }
}

/// A number that belongs to one observation, and does not keep it from being joined with others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Measure {
    pub name: &'static str,
    pub value: u64,
    /// If the value is a rise, in how long.
    pub seconds: Option<f64>,
}

impl Measure {
    pub fn total(name: &'static str, value: u64) -> Self {
        Self {
            name,
            value,
            seconds: None,
        }
    }

    pub fn rise(name: &'static str, value: u64, seconds: f64) -> Self {
        Self {
            name,
            value,
            seconds: Some(seconds),
        }
    }
}

/// Another fault that would explain an observation, and so hide it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Echo {
    /// A problem on the node, under any of these rules.
    NodeProblem(&'static [&'static Rule]),
    /// Likewise, in the subnet.
    SubnetProblem(&'static [&'static Rule]),
    /// A problem that the sweep found at this port.
    FaultyPort(PortRef),
    /// A switch that does not answer, and through which routes may still lead.
    HungSwitch,
}

/// One thing that one rule saw.
#[derive(Debug)]
pub(super) struct Observation {
    pub rule: &'static Rule,
    pub status: Status,
    /// Shared by the parts of an observation that is divided.
    pub fault: Rc<Fault>,
    pub blamed: Vec<Target>,
    pub is_divisible: bool,
    /// What suffers from it.
    pub affected: Vec<Target>,
    pub measures: Vec<Measure>,
    /// More observations than this, with the same rule, status and fault, have one cause.
    pub most_apart: Option<usize>,
    pub echo: Option<Echo>,
    /// The reason for which it is let pass.
    pub accepted: Option<Text>,
}

impl Observation {
    pub fn blame(&mut self, target: Target) -> &mut Self {
        self.blamed.reserve_exact(1);
        self.blamed.push(target);
        self
    }

    pub fn blame_all(&mut self, targets: impl IntoIterator<Item = Target>) -> &mut Self {
        self.blamed.extend(targets);
        self
    }

    /// Each has the fault by itself, so that one can be accepted without the others.
    pub fn blame_each(&mut self, targets: impl IntoIterator<Item = Target>) -> &mut Self {
        self.is_divisible = true;
        self.blame_all(targets)
    }

    pub fn blame_function(&mut self, id: Id) -> &mut Self {
        self.blame(Target::Function(id))
    }

    pub fn blame_functions(&mut self, ids: impl IntoIterator<Item = Id>) -> &mut Self {
        self.blame_all(ids.into_iter().map(Target::Function))
    }

    pub fn affects(&mut self, ids: impl IntoIterator<Item = Id>) -> &mut Self {
        self.affected.extend(ids.into_iter().map(Target::Function));
        self
    }

    pub fn measure(&mut self, measures: impl IntoIterator<Item = Measure>) -> &mut Self {
        self.measures.extend(measures);
        self
    }

    /// The same, of only these of its targets.
    pub fn part(&self, blamed: Vec<Target>) -> Self {
        Self {
            blamed,
            fault: self.fault.clone(),
            affected: self.affected.clone(),
            measures: self.measures.clone(),
            accepted: None,
            ..*self
        }
    }

    /// It makes one finding with its like.
    pub fn joined(&mut self) -> &mut Self {
        self.joined_above(1)
    }

    /// Likewise, where there are more than `most_apart` of them.
    pub fn joined_above(&mut self, most_apart: usize) -> &mut Self {
        self.most_apart = Some(most_apart);
        self
    }

    pub fn unless(&mut self, echo: Option<Echo>) -> &mut Self {
        self.echo = echo;
        self
    }
}

/// All that the rules saw. A rule never says that it passed: it counts what it judged.
#[derive(Default)]
pub(super) struct Observations {
    pub all: Vec<Observation>,
    pub tally: Tally,
}

impl Observations {
    pub fn add(
        &mut self,
        rule: &'static Rule,
        status: Status,
        fault: impl Into<Fault>,
    ) -> &mut Observation {
        self.all.push_mut(Observation {
            rule,
            status,
            fault: Rc::new(fault.into()),
            blamed: Vec::new(),
            is_divisible: false,
            affected: Vec::new(),
            measures: Vec::new(),
            most_apart: None,
            echo: None,
            accepted: None,
        })
    }

    /// The rule had what it needs to judge one more thing.
    pub fn judged(&mut self, rule: &'static Rule) {
        self.tally.add(rule, 1);
    }

    pub fn judged_many(&mut self, rule: &'static Rule, count: usize) {
        self.tally.add(rule, count);
    }

    /// The rule's OK line would say more than is known.
    pub fn withhold_pass(&mut self, rule: &'static Rule) {
        self.tally.withhold(rule);
    }
}
