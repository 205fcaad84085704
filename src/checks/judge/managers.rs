//! Whether each subnet has one working subnet manager, and every link has been made Active.

use super::whole::Whole;
use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Measure, Observations, Target};
use crate::checks::rules::{NO_SM, SEVERAL_SMS, STUCK};
use crate::data::fabric::{Link, Manager, ManagerState, PortRef, PortState};
use crate::model::graph::{Graph, Subnet, SubnetId};
use crate::model::most_common;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// An observation of a missing master measures the links that it leaves in Init.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum ManagerFault {
    SeveralMasters(Vec<Manager>),
    /// No master answered, and one cannot be ruled out. These are the others.
    Doubtful(Vec<Manager>),
    MasterLost {
        seat: PortRef,
        how: Loss,
        others: Vec<Manager>,
    },
    NoMaster,
    Stuck {
        subnet: SubnetId,
    },
    /// None of its links is Active.
    AllStuck(Whole),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Loss {
    /// Nothing there claims to be a subnet manager any more.
    Died,
    /// The node answers, and its subnet manager does not.
    Hung,
}

enum Management {
    OneMaster,
    SeveralMasters,
    Lost {
        seat: PortRef,
        how: Loss,
    },
    NoMaster,
    Doubtful,
    /// The source, or the hop limit, does not show it.
    NotSeen,
}

/// What was seen of one subnet.
struct Survey {
    subnet: Subnet,
    first_port: PortRef,
    waiting_links: Vec<PortRef>,
    active_links: usize,
    has_lids: bool,
    has_gaps: bool,
    /// A switch names the LID of its subnet manager.
    was_managed: bool,
    managers: Vec<Manager>,
}

impl Survey {
    fn new(graph: &Graph, first_port: PortRef) -> Self {
        Self {
            subnet: graph.subnet(first_port),
            first_port,
            waiting_links: Vec::new(),
            active_links: 0,
            has_lids: false,
            has_gaps: false,
            was_managed: false,
            managers: graph
                .managers_on(graph.subnet(first_port).id)
                .cloned()
                .collect(),
        }
    }

    fn add_link(&mut self, graph: &Graph, link: Link) {
        for end in link.ends() {
            let node = graph.fabric.node(end.node);
            self.has_lids |= node.lid(end.number) != 0;
            self.was_managed |= node.port(0).is_some_and(|port| port.sm_lid != 0);
        }
        match graph.fabric.link_state(link.near) {
            Some(PortState::Active) if !graph.is_later_plane(link.near) => self.active_links += 1,
            Some(state) if state.is_waiting() => self.waiting_links.push(link.near),
            _ => {}
        }
    }

    fn masters(&self) -> Vec<Manager> {
        let masters = self
            .managers
            .iter()
            .filter(|each| each.state == Some(ManagerState::Master));
        masters.cloned().collect()
    }

    fn management(&self, graph: &Graph) -> Management {
        match self.masters().len() {
            0 => self.why_no_master_answered(graph),
            1 => Management::OneMaster,
            _ => Management::SeveralMasters,
        }
    }

    fn why_no_master_answered(&self, graph: &Graph) -> Management {
        let is_limited = self.subnet.is_limited;
        // Within a hop limit, one waiting link may be all that is seen of a subnet that works.
        let may_work_elsewhere = is_limited && self.was_managed;
        let was_never_configured =
            self.active_links == 0 && (!self.waiting_links.is_empty() || !self.has_lids);
        if was_never_configured && !may_work_elsewhere {
            return Management::NoMaster;
        }
        if !graph.fabric.was_swept(self.first_port.node) {
            return Management::NotSeen;
        }
        if let Some(seat) = self.masters_seat(graph) {
            match self.managers.iter().find(|manager| manager.at == seat) {
                None => {
                    return Management::Lost {
                        seat,
                        how: Loss::Died,
                    };
                }
                Some(manager) if manager.state.is_none() => {
                    return Management::Lost {
                        seat,
                        how: Loss::Hung,
                    };
                }
                Some(_) if is_limited => return Management::Doubtful,
                Some(_) => {}
            }
        }
        if is_limited || self.subnet.is_key_protected {
            Management::NotSeen
        } else if self.has_gaps || self.managers.iter().any(|manager| manager.state.is_none()) {
            Management::Doubtful
        } else {
            Management::NoMaster
        }
    }

    /// The port that the others name as their master's, if the sweep read it. A port that is not
    /// Active may hold the LID of a master from long ago.
    fn masters_seat(&self, graph: &Graph) -> Option<PortRef> {
        let active = graph
            .fabric
            .addressed_ports()
            .filter(|(_, port)| port.state == Some(PortState::Active));
        let ports = active
            .filter(|(at, _)| graph.subnet(*at).id == self.subnet.id)
            .collect_vec();
        let named = most_common(
            ports
                .iter()
                .map(|(_, port)| port.sm_lid)
                .filter(|lid| *lid != 0),
        )?;
        ports
            .iter()
            .find(|(_, port)| port.lid == named.value)
            .map(|(at, _)| *at)
    }

    fn links_in_init(&self) -> [Measure; 1] {
        [Measure::total(
            "links_in_init",
            self.waiting_links.len() as u64,
        )]
    }

    /// Our own port on it, if there is one.
    fn entry_port(&self, graph: &Graph) -> PortRef {
        let mut origins = graph.fabric.origins.iter().map(|origin| origin.at);
        origins
            .find(|at| graph.subnet(*at).id == self.subnet.id)
            .unwrap_or(self.first_port)
    }
}

fn survey_each_subnet(graph: &Graph) -> Vec<Survey> {
    let fabric = &graph.fabric;
    let mut surveys = BTreeMap::new();
    for &link in &graph.links {
        let entry = surveys.entry(graph.subnet(link.near).id);
        entry
            .or_insert_with(|| Survey::new(graph, link.near))
            .add_link(graph, link);
    }
    let lost_nodes = fabric
        .each_node()
        .filter(|(_, node)| node.lost)
        .map(|(id, _)| graph.main_port(id));
    for gap in fabric.unreached().map(|(at, _)| at).chain(lost_nodes) {
        if let Some(survey) = surveys.get_mut(&graph.subnet(gap).id) {
            survey.has_gaps = true;
        }
    }
    surveys.into_values().collect()
}

/// Returns the subnets that have no subnet manager.
pub(super) fn judge(graph: &Graph, found: &mut Observations) -> BTreeSet<SubnetId> {
    let mut without_manager = BTreeSet::new();
    let mut never_managed = Vec::new();
    for survey in survey_each_subnet(graph) {
        match survey.management(graph) {
            Management::Lost { seat, how } => {
                observe_lost_master(&survey, seat, how, found);
                without_manager.insert(survey.subnet.id);
            }
            Management::NoMaster => {
                without_manager.insert(survey.subnet.id);
                never_managed.push(survey);
            }
            management => judge_managed_subnet(graph, survey, management, found),
        }
    }
    for survey in never_managed {
        // A host with eight such subnets has one thing to mend.
        let observation = found
            .add(&NO_SM, Status::Fail, ManagerFault::NoMaster)
            .joined();
        observation
            .blame(Target::Port(survey.entry_port(graph)))
            .measure(survey.links_in_init());
    }
    without_manager
}

fn observe_lost_master(survey: &Survey, seat: PortRef, how: Loss, found: &mut Observations) {
    let others = survey
        .managers
        .iter()
        .filter(|manager| manager.at != seat)
        .cloned()
        .collect();
    let observation = found.add(
        &NO_SM,
        Status::Fail,
        ManagerFault::MasterLost { seat, how, others },
    );
    observation
        .blame(Target::Port(seat))
        .measure(survey.links_in_init());
}

/// Where there may be a master, a link in Init is a fault of its own.
fn judge_managed_subnet(
    graph: &Graph,
    survey: Survey,
    management: Management,
    found: &mut Observations,
) {
    match management {
        Management::OneMaster => found.judged(&NO_SM),
        Management::SeveralMasters => {
            let seats = survey
                .masters()
                .into_iter()
                .map(|master| Target::Port(master.at));
            found
                .add(
                    &SEVERAL_SMS,
                    Status::Fail,
                    ManagerFault::SeveralMasters(survey.masters()),
                )
                .blame_all(seats);
        }
        Management::Doubtful => {
            found.add(
                &NO_SM,
                Status::Unknown,
                ManagerFault::Doubtful(survey.managers),
            );
        }
        _ => {}
    }
    found.judged_many(&STUCK, survey.active_links);
    let is_waiting = |at| {
        graph
            .fabric
            .link_state(at)
            .is_some_and(PortState::is_waiting)
    };
    for at in survey.waiting_links {
        let observation = match Whole::around(graph, at, is_waiting) {
            Some(whole) => found
                .add(&STUCK, Status::Fail, ManagerFault::AllStuck(whole))
                .joined(),
            None => {
                let subnet = survey.subnet.id;
                found
                    .add(&STUCK, Status::Fail, ManagerFault::Stuck { subnet })
                    .joined_above(CROWD)
            }
        };
        observation.blame(Target::Link(at));
    }
}
