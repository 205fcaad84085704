//! The findings about the subnet, and the way to them from a node or a port.

use super::passes::Tally;
use super::rules::Rule;
use super::{Finding, Status, Terms, accept, causes, judge};
use crate::data::fabric::{NodeId, PortRef};
use crate::model::Model;
use crate::model::graph::{Graph, Place};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const NO_FINDING: u32 = u32::MAX;

/// It is costly enough to keep for as long as the subnet and its counters do not change.
pub struct FabricVerdict {
    /// Worst first, with no OK lines.
    pub(super) findings: Vec<Finding>,
    pub(super) tally: Tally,
    pub(super) used: accept::Used,
    /// For each rule that found a fault, its worst status. An accepted one's is a note.
    faulty_rules: FxHashMap<&'static Rule, Status>,
    pub(super) has_hung_switch: bool,
    /// The worst finding about each port, by its slot in the graph.
    by_port: Vec<u32>,
    /// Likewise for the ports that lead nowhere. A topology file does not list those, and so they
    /// have no slots.
    by_dead_end: BTreeMap<PortRef, u32>,
    by_node: Vec<NodeVerdict>,
}

/// How one of the subnet's nodes stands.
#[derive(Clone, Copy, Default)]
pub struct NodeVerdict {
    /// About the node or any of its ports.
    pub worst: Option<Status>,
    /// How many of its ports have a problem.
    pub problems: u16,
    /// The worst finding about the node itself.
    own: Option<u32>,
}

impl FabricVerdict {
    pub(super) fn new(model: &Model, terms: Terms) -> Self {
        let graph = &model.graph;
        let mut observations = judge::subnet(model, terms.comparisons);
        let used = accept::mark(&mut observations.all, terms.accepted, model);
        let causes = causes::join(&observations.all);
        let mut findings: Vec<Finding> = causes
            .iter()
            .map(|cause| Finding::of(cause, model))
            .collect();
        findings.sort_by_key(|finding| finding.status);
        let faults = findings.iter().filter(|finding| finding.is_fault());
        let mut verdict = Self {
            findings: Vec::new(),
            tally: observations.tally,
            used,
            faulty_rules: faults.rev().map(|each| (each.rule, each.status)).collect(),
            has_hung_switch: observations.all.iter().any(judge::cabling::is_hung_switch),
            by_port: vec![NO_FINDING; graph.slot_count()],
            by_dead_end: BTreeMap::new(),
            by_node: vec![NodeVerdict::default(); graph.fabric.nodes.len()],
        };
        for (index, finding) in findings.iter().enumerate() {
            // Collected first, so that the look-ups' cache misses overlap.
            let subjects = finding.subjects.iter();
            let places: Vec<Place> = subjects.flat_map(|subject| graph.places(subject)).collect();
            for place in places {
                verdict.mark(graph, place, index as u32, finding.status);
            }
        }
        Self {
            findings,
            ..verdict
        }
    }

    /// The worst finding comes first, and so the first mark stands.
    fn mark(&mut self, graph: &Graph, place: Place, finding: u32, status: Status) {
        let node = &mut self.by_node[place.node as usize];
        node.worst.get_or_insert(status);
        let Some(at) = place.port_ref() else {
            node.own.get_or_insert(finding);
            return;
        };
        let is_dead_end = at.number > 0 && graph.fabric.peer(at).is_none();
        let worst = match graph.slot(at) {
            Some(slot) if !is_dead_end => &mut self.by_port[slot],
            _ => self.by_dead_end.entry(at).or_insert(NO_FINDING),
        };
        if *worst == NO_FINDING {
            *worst = finding;
            node.problems += u16::from(status.is_problem());
        }
    }

    pub(super) fn has_fault_under(&self, rule: &Rule) -> bool {
        self.faulty_rules.contains_key(rule)
    }

    pub(super) fn has_problem_under(&self, rule: &Rule) -> bool {
        self.faulty_rules
            .get(rule)
            .is_some_and(|worst| worst.is_problem())
    }

    /// The worst finding about a port.
    pub(crate) fn about_port(&self, graph: &Graph, at: PortRef) -> Option<&Finding> {
        let cabled = graph.slot(at).map(|slot| self.by_port[slot]);
        let worst = match cabled {
            Some(NO_FINDING) | None => *self.by_dead_end.get(&at)?,
            Some(worst) => worst,
        };
        self.findings.get(worst as usize)
    }

    /// The ports that have a finding, and no known neighbour.
    pub(crate) fn dead_ends(&self) -> impl Iterator<Item = PortRef> {
        self.by_dead_end.keys().copied()
    }

    pub(crate) fn dead_ends_of(&self, id: NodeId) -> impl Iterator<Item = PortRef> {
        let ports = PortRef::new(id, 0)..=PortRef::new(id, u8::MAX);
        self.by_dead_end.range(ports).map(|(at, _)| *at)
    }

    pub(crate) fn node(&self, id: NodeId) -> NodeVerdict {
        self.by_node[id as usize]
    }

    /// The worst finding about a node itself or one of its ports.
    pub(crate) fn about_node(&self, graph: &Graph, id: NodeId) -> Option<&Finding> {
        let ports = graph.fabric.node(id).ports.iter();
        let slots = ports.filter_map(|port| graph.slot(PortRef::new(id, port.number)));
        let worst = slots
            .map(|slot| self.by_port[slot])
            .chain(self.dead_ends_of(id).map(|at| self.by_dead_end[&at]))
            .chain(self.node(id).own)
            .min()?;
        self.findings.get(worst as usize)
    }
}
