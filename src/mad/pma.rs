//! Reads port counters from each node's performance agent. Nothing is ever cleared.
//!
//! Each agent is asked for ClassPortInfo. Then each of its ports is asked for PortCounters, and
//! straight after that for PortCountersExtended, if the agent has it.

use super::Session;
use super::attributes::{ClassPortInfo, Counters, ExtendedCounters, PmaAttribute};
use super::job::{Failure, Job};
use super::queue::{Lane, Queue};
use super::wire::{Mad, Request};
use crate::data::counters::{FabricSample, PortCounters};
use crate::data::fabric::{Fabric, Node, PortRef, PortState};
use log::debug;
use rustc_hash::FxHashMap;
use std::io;
use zerocopy::FromZeros;

/// No more adapters are asked once this many are silent,
const HOPELESS_SILENT: usize = 128;
/// and that is over this many for each one that has answered.
const HOPELESS_RATIO: usize = 16;

/// Adds the counters that `agents` keep to `sample`: all, or `only` those ports'. The agents must
/// be on the session's subnet; a switch's is named by its port 0.
pub fn read(
    session: &mut Session,
    fabric: &Fabric,
    agents: &[PortRef],
    only: Option<&[PortRef]>,
    sample: &mut FabricSample,
) -> io::Result<()> {
    session.run(&mut Reader {
        fabric,
        only,
        agents: agents.iter().copied().map(Agent::new).collect(),
        adapters: AdapterTally::default(),
        half_read: FxHashMap::default(),
        sample,
    })
}

/// The agents that LID-routed packets can reach from `origin`.
pub fn reachable_agents(fabric: &Fabric, origin: PortRef) -> Vec<PortRef> {
    let mut agents = behind_active_links(fabric, origin);
    let has_routes = agents.len() > 1;
    agents.retain(|at| has_routes && fabric.node(at.node).lid(at.number) != 0);
    agents
}

/// `origin`, and then the adapter ports and switches that Active links join it to, nearest first.
fn behind_active_links(fabric: &Fabric, origin: PortRef) -> Vec<PortRef> {
    let mut is_switch_found = vec![false; fabric.nodes.len()];
    is_switch_found[origin.node as usize] = origin.number == 0;
    let mut found = vec![origin];
    let mut next = 0;
    while let Some(&at) = found.get(next) {
        next += 1;
        for link in fabric.links_of(at.node) {
            let forwards = at.number == 0 || (at == origin && link.near == origin);
            if !forwards || !is_active(fabric, link.near) || link.far == origin {
                continue;
            }
            let neighbour = link.far.node;
            if !fabric.node(neighbour).is_switch() {
                found.push(link.far);
            } else if !is_switch_found[neighbour as usize] {
                is_switch_found[neighbour as usize] = true;
                found.push(PortRef::new(neighbour, 0));
            }
        }
    }
    found
}

fn is_active(fabric: &Fabric, at: PortRef) -> bool {
    fabric
        .port(at)
        .is_some_and(|port| port.state == Some(PortState::Active))
}

/// The number is a port's.
#[derive(Clone, Copy)]
enum Task {
    ClassPortInfo,
    Counters(u8),
    ExtendedCounters(u8),
}

#[derive(Clone, Copy)]
struct Agent {
    at: PortRef,
    /// All zero until it has answered.
    offers: ClassPortInfo,
    is_silent: bool,
}

impl Agent {
    fn new(at: PortRef) -> Self {
        Self {
            at,
            offers: ClassPortInfo::new_zeroed(),
            is_silent: false,
        }
    }

    fn is_adapter(self) -> bool {
        self.at.number != 0
    }

    /// Whether it keeps the counters of this port of its node.
    fn counts_for(self, node: &Node, port: u8) -> bool {
        if node.is_switch() {
            port > 0 || node.enhanced_port0
        } else {
            port == self.at.number
        }
    }
}

/// How adapters have taken their first request.
#[derive(Default)]
struct AdapterTally {
    answered: usize,
    silent: usize,
}

impl AdapterTally {
    fn count(&mut self, has_answered: bool) {
        if has_answered {
            self.answered += 1;
        } else {
            self.silent += 1;
        }
    }

    /// From a limited member of a partition, no other host answers, and each counts a violation
    /// when asked.
    fn is_hopeless(&self) -> bool {
        self.silent >= HOPELESS_SILENT && self.silent > HOPELESS_RATIO * self.answered
    }
}

struct Reader<'a> {
    fabric: &'a Fabric,
    only: Option<&'a [PortRef]>,
    /// By lane.
    agents: Vec<Agent>,
    adapters: AdapterTally,
    /// Ports whose PortCounters are read, and whose PortCountersExtended are not yet.
    half_read: FxHashMap<PortRef, PortCounters>,
    sample: &'a mut FabricSample,
}

impl Reader<'_> {
    fn on_class_port_info(&mut self, lane: Lane, info: &ClassPortInfo, queue: &mut Queue<Task>) {
        let agent = &mut self.agents[lane as usize];
        agent.offers = *info;
        let node = self.fabric.node(agent.at.node);
        for port in &node.ports {
            let at = PortRef::new(agent.at.node, port.number);
            let is_wanted = self.only.is_none_or(|only| only.contains(&at));
            if is_wanted && agent.counts_for(node, port.number) {
                queue.push(lane, Task::Counters(port.number));
            }
        }
    }

    fn on_counters(&mut self, lane: Lane, port: u8, read: &Counters, queue: &mut Queue<Task>) {
        let Agent { at, offers, .. } = self.agents[lane as usize];
        let mut counters = PortCounters {
            node: self.fabric.node(at.node).guid,
            port,
            traffic: read.traffic.map(|count| count.get().into()),
            narrow_traffic: true,
            wait: offers.has_xmit_wait().then(|| read.wait.get().into()),
            ..PortCounters::default()
        };
        counters.set_errors(read.errors());
        if offers.has_extended() {
            self.half_read.insert(PortRef::new(at.node, port), counters);
            queue.push_first(lane, Task::ExtendedCounters(port));
        } else {
            self.sample.ports.push(counters);
        }
    }

    fn on_extended_counters(&mut self, agent: Agent, port: u8, read: &ExtendedCounters) {
        let Some(mut counters) = self.take_half_read(agent, port) else {
            return;
        };
        counters.traffic = read.traffic.map(|count| count.get());
        counters.narrow_traffic = false;
        if agent.offers.has_casts() {
            counters.casts = Some(Box::new(read.casts.map(|count| count.get())));
        }
        if agent.offers.has_wide_errors() {
            counters.add_wide_errors(read.errors.map(|count| count.get()), read.wait.get());
        }
        self.sample.ports.push(counters);
    }

    fn on_failure(&mut self, lane: Lane, task: Task, failure: Failure) {
        let agent = self.agents[lane as usize];
        if let Task::ExtendedCounters(port) = task {
            self.keep_half_read(agent, port);
        }
        // A switch need not count on its management port.
        let is_port0 = matches!(task, Task::Counters(0) | Task::ExtendedCounters(0));
        if is_port0 && failure == Failure::Refused {
            return;
        }
        self.agents[lane as usize].is_silent |= failure == Failure::NoAnswer;
        self.report_as_silent(agent);
    }

    fn take_half_read(&mut self, agent: Agent, port: u8) -> Option<PortCounters> {
        self.half_read.remove(&PortRef::new(agent.at.node, port))
    }

    /// What was read of a port still counts, though the rest cannot be had.
    fn keep_half_read(&mut self, agent: Agent, port: u8) {
        if let Some(counters) = self.take_half_read(agent, port) {
            self.sample.ports.push(counters);
        }
    }

    fn report_as_silent(&mut self, agent: Agent) {
        let guid = self.fabric.node(agent.at.node).guid;
        self.sample.silent.push(guid);
    }

    fn should_skip(&self, agent: Agent) -> bool {
        agent.is_adapter() && self.adapters.is_hopeless()
    }
}

impl Job for Reader<'_> {
    type Task = Task;

    fn start(&mut self, queue: &mut Queue<Task>) {
        for lane in 0..self.agents.len() as Lane {
            queue.push(lane, Task::ClassPortInfo);
        }
    }

    fn request(&mut self, lane: Lane, task: Task) -> Option<Request> {
        let agent = self.agents[lane as usize];
        let lid = self.fabric.node(agent.at.node).lid(agent.at.number);
        let ask = |attribute, port| Some(Request::performance(lid, attribute, port));
        match task {
            Task::ClassPortInfo if self.should_skip(agent) => {
                debug!("LID {lid} is not asked for counters, since hardly any adapter answers");
                self.report_as_silent(agent);
                None
            }
            Task::Counters(port) | Task::ExtendedCounters(port) if agent.is_silent => {
                self.keep_half_read(agent, port);
                None
            }
            Task::ClassPortInfo => ask(PmaAttribute::ClassPortInfo, 0),
            Task::Counters(port) => ask(PmaAttribute::PortCounters, port),
            Task::ExtendedCounters(port) => ask(PmaAttribute::PortCountersExtended, port),
        }
    }

    fn finish(
        &mut self,
        lane: Lane,
        task: Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Task>,
    ) {
        let agent = self.agents[lane as usize];
        if matches!(task, Task::ClassPortInfo) && agent.is_adapter() {
            self.adapters.count(result.is_ok());
        }
        let reply = match result {
            Ok(reply) => reply,
            Err(failure) => return self.on_failure(lane, task, failure),
        };
        match task {
            Task::ClassPortInfo => self.on_class_port_info(lane, reply.view(), queue),
            Task::Counters(port) => self.on_counters(lane, port, reply.view(), queue),
            Task::ExtendedCounters(port) => self.on_extended_counters(agent, port, reply.view()),
        }
    }

    fn progress(&self) -> usize {
        self.sample.ports.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::fabric::NodeKind;
    use crate::sim::topology::{add_node, cable, edit_link};

    #[test]
    fn adapters_are_given_up_only_when_many_are_silent_and_few_answer() {
        let is_hopeless = |answered, silent| AdapterTally { answered, silent }.is_hopeless();
        assert!(!is_hopeless(0, 127));
        assert!(is_hopeless(7, 128));
        assert!(!is_hopeless(8, 128));
    }

    #[test]
    fn an_agent_is_reached_only_over_active_links() {
        let mut fabric = Fabric::default();
        let switch = add_node(&mut fabric, NodeKind::Switch, "switch", 3);
        let [home, active, waiting] = [1, 2, 3].map(|switch_port| {
            let host = PortRef::new(add_node(&mut fabric, NodeKind::Ca, "host", 1), 1);
            cable(&mut fabric, host, PortRef::new(switch, switch_port));
            host
        });
        edit_link(&mut fabric, waiting, |port| {
            port.state = Some(PortState::Init)
        });
        assert_eq!(
            reachable_agents(&fabric, home),
            [home, PortRef::new(switch, 0), active]
        );
        assert_eq!(reachable_agents(&fabric, waiting), []);
    }

    #[test]
    fn an_adapter_that_is_cabled_to_itself_has_two_agents() {
        let mut fabric = Fabric::default();
        let adapter = add_node(&mut fabric, NodeKind::Ca, "host", 2);
        let [first, second] = [1, 2].map(|number| PortRef::new(adapter, number));
        cable(&mut fabric, first, second);
        assert_eq!(reachable_agents(&fabric, first), [first, second]);
    }
}
