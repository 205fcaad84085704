//! Every finding about one model, worst first.

use super::causes::{self, KnownProblems};
use super::rules::{ADAPTER_GONE, Family, LOCAL_DOWN, LOST_NIC, PCIE_MISSING, Rule};
use super::{FabricVerdict, Finding, Status, accept, judge, passes, words};
use crate::data::accepted::Accepted;
use crate::data::fabric::PortRef;
use crate::data::{Subject, Text};
use crate::diff::Comparison;
use crate::model::Model;
use crate::model::graph::Graph;
use itertools::Itertools;
use std::sync::Arc;

/// What the user says should be there, and what may pass.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub comparisons: &'a [Comparison],
    pub accepted: &'a Accepted,
}

/// The findings about the node, and those about its subnet.
pub struct Verdict {
    /// Worst first. Every OK line is among them.
    node: Vec<Finding>,
    pub fabric: Arc<FabricVerdict>,
    /// Worst first, and within a status the node's first.
    order: Vec<Index>,
}

#[derive(Clone, Copy)]
enum Index {
    Node(u32),
    Fabric(u32),
}

struct SubnetProblems<'a> {
    graph: &'a Graph,
    verdict: &'a FabricVerdict,
}

impl KnownProblems for SubnetProblems<'_> {
    fn is_under(&self, rule: &Rule) -> bool {
        self.verdict.has_problem_under(rule)
    }

    fn has_hung_switch(&self) -> bool {
        self.verdict.has_hung_switch
    }

    fn is_at(&self, port: PortRef) -> bool {
        let finding = self.verdict.about_port(self.graph, port);
        finding.is_some_and(Finding::is_fault)
    }
}

fn node_findings(model: &Model, terms: Terms, subnet: &FabricVerdict) -> Vec<Finding> {
    let mut observations = judge::node(model, terms.comparisons);
    let known = SubnetProblems {
        graph: &model.graph,
        verdict: subnet,
    };
    causes::drop_echoes(&mut observations.all, &known);
    let mut used = accept::mark(&mut observations.all, terms.accepted, model);
    used.extend(&subnet.used);
    let (worded_passes, mut findings): (Vec<Finding>, Vec<Finding>) =
        causes::join(&observations.all)
            .iter()
            .map(|cause| Finding::of(cause, model))
            .partition(|finding| finding.status == Status::Ok);
    findings.sort_by_key(|finding| finding.status);
    for finding in &mut findings {
        finding.add_hosts(model.host_name());
    }
    findings.extend(accept::unused(terms.accepted, &used));

    observations.tally.absorb(&subnet.tally);
    let has_problem = |rule: &Rule| {
        subnet.has_fault_under(rule)
            || findings
                .iter()
                .any(|finding| finding.rule == rule && finding.is_fault())
    };
    let ok_lines = passes::ok_lines(&observations.tally, &worded_passes, has_problem);
    findings.extend(ok_lines);
    with_acs_ports_joined(findings)
}

/// ACS is mended on all ports at once, so the ports that one rule blames stand under one heading.
fn with_acs_ports_joined(findings: Vec<Finding>) -> Vec<Finding> {
    let is_port = |finding: &Finding| {
        finding.rule.is_in(Family::Acs)
            && finding.status <= Status::Warn
            && !finding.commands.is_empty()
    };
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    for finding in findings {
        let is_its_group = |group: &&mut Vec<Finding>| {
            is_port(&group[0]) && group[0].rule == finding.rule && group[0].status == finding.status
        };
        match groups
            .iter_mut()
            .filter(|_| is_port(&finding))
            .find(is_its_group)
        {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let joined = |mut group: Vec<Finding>| match group.len() {
        1 => group.remove(0),
        ports => {
            let heading = words::acs_heading(group[0].rule, ports);
            Finding::over(group, heading)
        }
    };
    groups.into_iter().map(joined).collect()
}

/// The subnet lacks this host's adapter, and the host itself shows why.
fn cause_on_node<'a>(
    in_subnet: &Finding,
    model: &Model,
    node: &'a mut [Finding],
) -> Option<&'a mut Finding> {
    if in_subnet.rule != &ADAPTER_GONE || in_subnet.subjects.len() > 1 {
        return None;
    }
    let short = |name: &Text| name.split('.').next().map(str::to_owned);
    if !in_subnet
        .hosts
        .iter()
        .map(short)
        .eq([short(model.host_name()?)])
    {
        return None;
    }
    let causes = node.iter_mut().filter(|finding| {
        finding.is_fault() && [&LOCAL_DOWN, &LOST_NIC, &PCIE_MISSING].contains(&finding.rule)
    });
    causes.exactly_one().ok()
}

impl Verdict {
    /// `fabric` is that of an earlier model with the same subnet and terms, if there is one.
    pub(crate) fn new(model: &Model, terms: Terms, fabric: Option<Arc<FabricVerdict>>) -> Self {
        let fabric = fabric.unwrap_or_else(|| Arc::new(FabricVerdict::new(model, terms)));
        let mut node = node_findings(model, terms, &fabric);
        let mut order: Vec<Index> = (0..node.len() as u32).map(Index::Node).collect();
        for (index, finding) in fabric.findings.iter().enumerate() {
            match cause_on_node(finding, model, &mut node) {
                Some(cause) => cause.absorb(finding),
                None => order.push(Index::Fabric(index as u32)),
            }
        }
        let verdict = Self {
            node,
            fabric,
            order: Vec::new(),
        };
        order.sort_by_key(|index| verdict.at(*index).status);
        Self { order, ..verdict }
    }

    fn at(&self, index: Index) -> &Finding {
        match index {
            Index::Node(index) => &self.node[index as usize],
            Index::Fabric(index) => &self.fabric.findings[index as usize],
        }
    }

    /// The finding at `rank`, counting from the worst.
    pub fn get(&self, rank: usize) -> &Finding {
        self.at(self.order[rank])
    }

    /// Worst first.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &Finding> {
        self.order.iter().map(|index| self.at(*index))
    }

    pub fn count(&self, status: Status) -> usize {
        let worse = self
            .order
            .partition_point(|index| self.at(*index).status < status);
        let as_bad_or_worse = self
            .order
            .partition_point(|index| self.at(*index).status <= status);
        as_bad_or_worse - worse
    }

    /// The findings about the node that name `subject`, worst first.
    pub(crate) fn about(&self, subject: &Subject) -> Vec<&Finding> {
        self.node
            .iter()
            .flat_map(Finding::parts)
            .filter(|finding| finding.subjects.contains(subject))
            .collect()
    }

    /// The worst finding about the node that blames `subject`.
    pub(crate) fn blaming(&self, subject: &Subject) -> Option<&Finding> {
        self.node
            .iter()
            .flat_map(Finding::parts)
            .find(|finding| finding.blames(subject))
    }
}
