//! Reads port counters from each node's performance agent. Nothing is ever cleared.

use super::Session;
use super::attributes::*;
use super::queue::{Lane, Queue};
use super::scheduler::{Failure, Job};
use super::wire::{Mad, Request};
use crate::data::counters::{FabricSample, PortCounters};
use crate::data::fabric::{Fabric, NodeId, PortRef, PortState};
use rustc_hash::FxHashMap;
use std::io;

/// Adds the counters of `ports` to `sample`. They must be on the session's subnet; a switch is named by its port 0.
pub fn read(
    session: &mut Session,
    fabric: &Fabric,
    ports: &[PortRef],
    sample: &mut FabricSample,
) -> io::Result<()> {
    let agents = ports
        .iter()
        .map(|at| Agent {
            at: *at,
            abilities: 0,
            wide_errors: false,
            silent: false,
        })
        .collect();
    session.run(&mut Reader {
        fabric,
        agents,
        started: false,
        adapters: Tally::default(),
        halves: FxHashMap::default(),
        sample,
    })
}

/// The agents that LID-routed packets can reach from `origin`.
pub fn reachable_agents(fabric: &Fabric, origin: PortRef) -> Vec<PortRef> {
    let is_active = |at| {
        fabric
            .port(at)
            .is_some_and(|port| port.state == Some(PortState::Active))
    };
    let mut seen = vec![false; fabric.nodes.len()];
    let mut agents = vec![origin];
    seen[origin.node as usize] = origin.number == 0;
    let mut next = 0;
    while let Some(&at) = agents.get(next) {
        next += 1;
        let exits = fabric
            .node(at.node)
            .peers()
            .filter(|(exit, _)| at.number == 0 || PortRef::new(at.node, *exit) == origin);
        for (_, far) in
            exits.filter(|(exit, far)| is_active(PortRef::new(at.node, *exit)) && *far != origin)
        {
            if !fabric.node(far.node).is_switch() {
                agents.push(far);
            } else if !std::mem::replace(&mut seen[far.node as usize], true) {
                agents.push(PortRef::new(far.node, 0));
            }
        }
    }
    let has_routes = agents.len() > 1;
    agents.retain(|at| has_routes && fabric.node(at.node).lid(at.number) != 0);
    agents
}

#[derive(Clone, Copy)]
enum Task {
    Abilities,
    Basic(u8),
    Extended(u8),
}

#[derive(Clone, Copy)]
struct Agent {
    at: PortRef,
    abilities: u16,
    wide_errors: bool,
    silent: bool,
}

impl Agent {
    fn can(self, ability: u16) -> bool {
        self.abilities & ability != 0
    }

    fn has_extended(self) -> bool {
        self.can(ClassPortInfo::EXTENDED | ClassPortInfo::EXTENDED_WITHOUT_CASTS)
    }
}

#[derive(Default)]
struct Tally {
    answered: usize,
    silent: usize,
}

impl Tally {
    /// From a limited member of a partition, no other host answers, and each counts a violation when asked.
    fn is_hopeless(&self) -> bool {
        self.silent >= 128 && self.silent > 16 * self.answered
    }
}

struct Reader<'a> {
    fabric: &'a Fabric,
    /// By lane.
    agents: Vec<Agent>,
    started: bool,
    adapters: Tally,
    /// Ports whose PortCounters are read, and whose PortCountersExtended are not yet.
    halves: FxHashMap<(NodeId, u8), PortCounters>,
    sample: &'a mut FabricSample,
}

impl Reader<'_> {
    fn on_abilities(&mut self, lane: Lane, info: &ClassPortInfo, queue: &mut Queue<Task>) {
        let agent = &mut self.agents[lane as usize];
        agent.abilities = info.capabilities.get();
        agent.wide_errors = agent.has_extended()
            && info.capabilities2_and_time.get() & ClassPortInfo::WIDE_ERRORS != 0;
        let node = self.fabric.node(agent.at.node);
        for number in node.ports.iter().map(|port| port.number) {
            if if node.is_switch() {
                number > 0 || node.enhanced_port0
            } else {
                number == agent.at.number
            } {
                queue.push(lane, Task::Basic(number));
            }
        }
    }

    fn on_basic(&mut self, lane: Lane, port: u8, read: &Counters, queue: &mut Queue<Task>) {
        let agent = self.agents[lane as usize];
        let mut counters = self.blank(agent, port);
        counters.set_errors(read.errors());
        counters.traffic = read.traffic.map(|count| count.get().into());
        counters.narrow_traffic = true;
        counters.wait = agent
            .can(ClassPortInfo::XMIT_WAIT)
            .then(|| read.wait.get().into());
        if agent.has_extended() {
            self.halves.insert((agent.at.node, port), counters);
            queue.push_first(lane, Task::Extended(port));
        } else {
            self.sample.ports.push(counters);
        }
    }

    fn on_extended(&mut self, agent: Agent, port: u8, read: &ExtendedCounters) {
        let Some(mut counters) = self.halves.remove(&(agent.at.node, port)) else {
            return;
        };
        counters.traffic = read.traffic.map(|count| count.get());
        counters.narrow_traffic = false;
        counters.casts = agent
            .can(ClassPortInfo::EXTENDED)
            .then(|| read.casts.map(|count| count.get()).into());
        if agent.wide_errors {
            counters.add_wide_errors(read.errors.map(|count| count.get()), read.wait.get());
        }
        self.sample.ports.push(counters);
    }

    fn blank(&self, agent: Agent, port: u8) -> PortCounters {
        PortCounters {
            node: self.fabric.node(agent.at.node).guid,
            port,
            ..PortCounters::default()
        }
    }
}

impl Job for Reader<'_> {
    type Task = Task;

    fn request(&mut self, lane: Lane, task: Task) -> Option<Request> {
        let agent = self.agents[lane as usize];
        if matches!(task, Task::Abilities) && agent.at.number != 0 && self.adapters.is_hopeless() {
            self.sample
                .silent
                .push(self.fabric.node(agent.at.node).guid);
            return None;
        }
        let (attribute, port) = match task {
            Task::Abilities => (CLASS_PORT_INFO, 0),
            Task::Basic(port) => (PORT_COUNTERS, port),
            Task::Extended(port) => (PORT_COUNTERS_EXTENDED, port),
        };
        if agent.silent {
            // What was read of this port before the node fell silent still counts.
            self.sample
                .ports
                .extend(self.halves.remove(&(agent.at.node, port)));
            return None;
        }
        Some(Request::performance(
            self.fabric.node(agent.at.node).lid(agent.at.number),
            attribute,
            port,
        ))
    }

    fn finish(
        &mut self,
        lane: Lane,
        task: Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Task>,
    ) {
        let agent = self.agents[lane as usize];
        if matches!(task, Task::Abilities) && agent.at.number != 0 {
            match result {
                Ok(_) => self.adapters.answered += 1,
                Err(_) => self.adapters.silent += 1,
            }
        }
        match (task, result) {
            (Task::Abilities, Ok(reply)) => self.on_abilities(lane, reply.view(), queue),
            (Task::Basic(port), Ok(reply)) => self.on_basic(lane, port, reply.view(), queue),
            (Task::Extended(port), Ok(reply)) => self.on_extended(agent, port, reply.view()),
            // A switch need not count on its management port.
            (Task::Basic(0) | Task::Extended(0), Err(Failure::Refused)) => {
                self.sample
                    .ports
                    .extend(self.halves.remove(&(agent.at.node, 0)));
            }
            (_, Err(failure)) => {
                if let Task::Extended(port) = task {
                    self.sample
                        .ports
                        .extend(self.halves.remove(&(agent.at.node, port)));
                }
                self.agents[lane as usize].silent |= failure == Failure::NoAnswer;
                self.sample
                    .silent
                    .push(self.fabric.node(agent.at.node).guid);
            }
        }
    }

    fn refill(&mut self, queue: &mut Queue<Task>) {
        if !std::mem::replace(&mut self.started, true) {
            (0..self.agents.len() as Lane).for_each(|lane| queue.push(lane, Task::Abilities));
        }
    }

    fn progress(&self) -> usize {
        self.sample.ports.len()
    }
}
