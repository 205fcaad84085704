//! Whether each subnet has one working subnet manager, and every link has been made Active.

use super::finding::{CROWD, Findings, Status};
use super::rules::{NO_SM, SEVERAL_SMS, STUCK};
use crate::data::counted;
use crate::data::fabric::{Manager, ManagerState, PortRef, PortState};
use crate::model::graph::Graph;
use crate::model::most_common;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// What was seen of one subnet.
struct Subnet<'a> {
    first_link: PortRef,
    waiting_links: Vec<PortRef>,
    active_links: usize,
    has_lids: bool,
    has_gaps: bool,
    /// A switch names the LID of its subnet manager.
    was_managed: bool,
    managers: Vec<&'a Manager>,
    /// The port that the others name as their master's, if the sweep read it.
    masters_seat: Option<PortRef>,
}

enum Management {
    OneMaster,
    SeveralMasters,
    /// Nothing there claims to be a subnet manager any more.
    Died(PortRef),
    /// The node answers, and its subnet manager does not.
    Hung(PortRef),
    NoMaster,
    /// No master answered, and one cannot be ruled out.
    Doubtful,
    /// The source, or the hop limit, does not show it.
    NotSeen,
}

impl<'a> Subnet<'a> {
    fn new(first_link: PortRef) -> Self {
        Self {
            first_link,
            waiting_links: Vec::new(),
            active_links: 0,
            has_lids: false,
            has_gaps: false,
            was_managed: false,
            managers: Vec::new(),
            masters_seat: None,
        }
    }

    fn add_link(&mut self, graph: &Graph, link: PortRef) {
        for end in graph.fabric.ends(link) {
            let node = graph.fabric.node(end.node);
            self.has_lids |= node.lid(end.number) != 0;
            self.was_managed |= node.port(0).is_some_and(|port| port.sm_lid != 0);
        }
        match graph.fabric.link_state(link) {
            Some(PortState::Active) => self.active_links += 1,
            Some(state) if state.is_waiting() => self.waiting_links.push(link),
            _ => {}
        }
    }

    fn masters(&self) -> Vec<&'a Manager> {
        self.managers
            .iter()
            .copied()
            .filter(|manager| manager.state == Some(ManagerState::Master))
            .collect()
    }

    fn management(&self, graph: &Graph) -> Management {
        match self.masters().len() {
            0 => {}
            1 => return Management::OneMaster,
            _ => return Management::SeveralMasters,
        }
        let is_limited = graph.is_limited_at(self.first_link);
        // Within a hop limit, one waiting link may be all that is seen of a subnet that works.
        let may_work_elsewhere = is_limited && self.was_managed;
        let was_never_configured =
            self.active_links == 0 && (!self.waiting_links.is_empty() || !self.has_lids);
        if was_never_configured && !may_work_elsewhere {
            return Management::NoMaster;
        }
        if let Some(seat) = self.masters_seat {
            match self.managers.iter().find(|manager| manager.at == seat) {
                None => return Management::Died(seat),
                Some(manager) if manager.state.is_none() => return Management::Hung(seat),
                Some(_) if is_limited => return Management::Doubtful,
                Some(_) => {}
            }
        }
        if is_limited || !graph.fabric.was_swept(self.first_link.node) || graph.fabric.key_protected
        {
            return Management::NotSeen;
        }
        let has_silent_manager = self.managers.iter().any(|manager| manager.state.is_none());
        if self.has_gaps || has_silent_manager {
            Management::Doubtful
        } else {
            Management::NoMaster
        }
    }
}

/// A port that is not Active may hold the LID of a master from long ago.
fn find_masters_seat(graph: &Graph, number: usize) -> Option<PortRef> {
    let is_current =
        |at: PortRef, state| state == Some(PortState::Active) && graph.subnet(at) == number;
    let ports = graph
        .fabric
        .addressed_ports()
        .filter(|(at, port)| is_current(*at, port.state))
        .collect_vec();
    let (named_lid, _) = most_common(
        ports
            .iter()
            .map(|(_, port)| port.sm_lid)
            .filter(|lid| *lid != 0),
    )?;
    ports
        .iter()
        .find(|(_, port)| port.lid == named_lid)
        .map(|(at, _)| *at)
}

fn survey(graph: &Graph) -> BTreeMap<usize, Subnet<'_>> {
    let fabric = &graph.fabric;
    let mut subnets = BTreeMap::new();
    for &link in &graph.links {
        subnets
            .entry(graph.subnet(link))
            .or_insert_with(|| Subnet::new(link))
            .add_link(graph, link);
    }
    let lost_nodes = fabric.each_node().filter(|(_, node)| node.lost);
    let lost_ports =
        lost_nodes.filter_map(|(id, node)| Some(PortRef::new(id, node.peers().next()?.0)));
    for gap in fabric.unreached().map(|(at, _)| at).chain(lost_ports) {
        if let Some(subnet) = subnets.get_mut(&graph.subnet(gap)) {
            subnet.has_gaps = true;
        }
    }
    for (number, subnet) in &mut subnets {
        subnet.managers = fabric
            .managers
            .iter()
            .filter(|manager| graph.subnet(manager.at) == *number)
            .collect();
        if subnet.masters().is_empty() && fabric.was_swept(subnet.first_link.node) {
            subnet.masters_seat = find_masters_seat(graph, *number);
        }
    }
    subnets
}

/// Returns the subnets that have no subnet manager.
pub fn check(graph: &Graph, found: &mut Findings) -> BTreeSet<usize> {
    let subnets = survey(graph);
    let mut unmanaged = BTreeMap::new();
    let mut leaderless = BTreeSet::new();
    let mut managed_subnets = 0;
    let mut active_links = 0;
    for (number, subnet) in &subnets {
        match subnet.management(graph) {
            Management::OneMaster => managed_subnets += 1,
            Management::SeveralMasters => report_several(graph, &subnet.masters(), found),
            Management::Doubtful => report_doubt(graph, subnet, found),
            Management::NotSeen => {}
            Management::Died(seat) => {
                report_lost_master(graph, subnet, seat, "has stopped", found);
                leaderless.insert(*number);
                continue;
            }
            Management::Hung(seat) => {
                report_lost_master(
                    graph,
                    subnet,
                    seat,
                    "does not answer, though its node does",
                    found,
                );
                leaderless.insert(*number);
                continue;
            }
            Management::NoMaster => {
                unmanaged.insert(*number, subnet);
                continue;
            }
        }
        active_links += subnet.active_links;
        let links = &subnet.waiting_links;
        found.add_links(
            graph,
            (&STUCK, Status::Fail),
            links,
            CROWD,
            "up, but stuck in Init",
            "stuck in Init",
        );
    }
    if !unmanaged.is_empty() {
        report_unmanaged(graph, &unmanaged, found);
    }
    found.passed(&NO_SM, managed_subnets, "subnet");
    found.passed(&STUCK, active_links, "link");
    leaderless.extend(unmanaged.keys());
    leaderless
}

fn describe_manager(graph: &Graph, manager: &Manager) -> String {
    match manager.state {
        Some(state) => format!("The one on {} is {state:?}.", graph.describe(manager.at)),
        None => format!("The one on {} does not answer.", graph.describe(manager.at)),
    }
}

fn describe_effect(waiting_links: usize) -> String {
    if waiting_links == 0 {
        String::new()
    } else {
        format!(", which leaves {} in Init", counted(waiting_links, "link"))
    }
}

fn report_several(graph: &Graph, masters: &[&Manager], found: &mut Findings) {
    let describe = |manager: &&Manager| {
        format!(
            "{}, priority {}",
            graph.describe(manager.at),
            manager.priority
        )
    };
    found
        .add(
            &SEVERAL_SMS,
            Status::Fail,
            format!("{} subnet managers are master at once", masters.len()),
        )
        .blame(
            masters
                .iter()
                .map(|manager| graph.fabric.port_subject(manager.at)),
        )
        .brief("one of several masters")
        .evidence(masters.iter().map(describe));
}

fn report_doubt(graph: &Graph, subnet: &Subnet, found: &mut Findings) {
    found
        .add(
            &NO_SM,
            Status::Unknown,
            "No master subnet manager answered; it may be on a node that was not reached",
        )
        .evidence(
            subnet
                .managers
                .iter()
                .map(|manager| describe_manager(graph, manager)),
        )
        .advise("Check that it is running:")
        .command("sminfo");
}

fn report_lost_master(
    graph: &Graph,
    subnet: &Subnet,
    seat: PortRef,
    what_it_does: &str,
    found: &mut Findings,
) {
    let effect = describe_effect(subnet.waiting_links.len());
    let message = format!(
        "No master subnet manager: the one on {} {what_it_does}{effect}",
        graph.describe(seat)
    );
    let others = subnet
        .managers
        .iter()
        .filter(|manager| manager.at != seat)
        .collect_vec();
    let finding = found
        .add(&NO_SM, Status::Fail, message)
        .blame([graph.fabric.port_subject(seat)])
        .brief("no subnet manager")
        .because(format!(
            "The ports name LID {} as their master.",
            graph.fabric.node(seat.node).lid(seat.number)
        ))
        .evidence(
            others
                .iter()
                .map(|manager| describe_manager(graph, manager)),
        );
    if graph.fabric.node(seat.node).is_switch() {
        finding.advise("Restart the subnet manager in that switch, or start one on a host.");
    } else {
        finding
            .advise("On that host, read its log and restart it:")
            .command("systemctl restart opensm");
    }
}

/// A host with eight such subnets has one thing to mend, so they are one finding.
fn report_unmanaged(graph: &Graph, unmanaged: &BTreeMap<usize, &Subnet>, found: &mut Findings) {
    let mut starts = Vec::new();
    for (number, subnet) in unmanaged {
        let origin = graph
            .fabric
            .origins
            .iter()
            .find(|origin| graph.subnet(origin.at) == *number);
        starts.push(
            graph
                .fabric
                .port_subject(origin.map_or(subnet.first_link, |origin| origin.at)),
        );
    }
    let effect = describe_effect(
        unmanaged
            .values()
            .map(|subnet| subnet.waiting_links.len())
            .sum(),
    );
    let managers = unmanaged
        .values()
        .flat_map(|subnet| &subnet.managers)
        .collect_vec();
    found
        .add(
            &NO_SM,
            Status::Fail,
            format!("No master subnet manager{effect}"),
        )
        .blame(starts)
        .brief("no subnet manager")
        .evidence(
            managers
                .iter()
                .map(|manager| describe_manager(graph, manager)),
        )
        .command("systemctl start opensm");
}
