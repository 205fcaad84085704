//! The rules. Each is a pure function of the model.

mod acs;
mod changes;
mod congestion;
mod coverage;
mod drivers;
mod fabric_counters;
mod fabric_faults;
mod fabric_managers;
mod fabric_patterns;
mod finding;
mod gpudirect;
mod iommu;
mod local_ports;
mod pcie;
pub mod rules;

use crate::data::Subject;
pub use finding::{Finding, Status};

use crate::data::fabric::{NodeId, PortRef};
use crate::model::Model;
use crate::model::graph::Graph;
use finding::Findings;
use std::sync::Arc;

const NO_FINDING: u32 = u32::MAX;

/// The findings about the subnet, which are costly enough to keep while it does not change.
pub struct FabricVerdict {
    findings: Vec<Finding>,
    /// The worst finding about each port, by its slot in the graph.
    by_port: Vec<u32>,
    by_node: Vec<NodeVerdict>,
}

#[derive(Clone, Copy, Default)]
pub struct NodeVerdict {
    pub worst: Option<Status>,
    /// How many of its ports have a problem.
    pub problems: u16,
    own: Option<u32>,
}

pub struct Verdict {
    node: Vec<Finding>,
    pub fabric: Arc<FabricVerdict>,
    /// Worst first. An index counts through `node`, then through the fabric's.
    order: Vec<usize>,
}

impl FabricVerdict {
    fn new(model: &Model) -> Self {
        let (graph, mut found) = (&*model.graph, Findings::default());
        if model.snapshot.fabric.coverage.has_data() {
            fabric_faults::check(graph, &mut found);
            fabric_patterns::check(
                graph,
                model.snapshot.fabric.coverage.shortfall().is_none(),
                &mut found,
            );
            fabric_counters::check(model, &mut found);
        }
        let mut findings = found.0;
        findings.sort_by_key(|finding| finding.status);
        let mut by_port = vec![NO_FINDING; graph.slot_count()];
        let mut by_node = vec![NodeVerdict::default(); graph.fabric.nodes.len()];
        for (index, finding) in (0..).zip(&findings) {
            for (id, port) in finding
                .subjects
                .iter()
                .flat_map(|subject| graph.places(subject))
            {
                let node = &mut by_node[id as usize];
                node.worst.get_or_insert(finding.status);
                match port.and_then(|port| graph.slot(PortRef::new(id, port))) {
                    Some(slot) if by_port[slot] == NO_FINDING => {
                        by_port[slot] = index;
                        node.problems += u16::from(finding.status.is_problem());
                    }
                    Some(_) => {}
                    None => drop(node.own.get_or_insert(index)),
                }
            }
        }
        Self {
            findings,
            by_port,
            by_node,
        }
    }

    pub fn about_port(&self, graph: &Graph, at: PortRef) -> Option<&Finding> {
        self.findings.get(self.by_port[graph.slot(at)?] as usize)
    }

    pub fn node(&self, id: NodeId) -> NodeVerdict {
        self.by_node[id as usize]
    }

    /// The worst finding about a node itself or one of its ports.
    pub fn about_node(&self, graph: &Graph, id: NodeId) -> Option<&Finding> {
        let ports = graph
            .fabric
            .node(id)
            .ports
            .iter()
            .filter_map(|port| graph.slot(PortRef::new(id, port.number)));
        self.findings.get(
            ports
                .map(|slot| self.by_port[slot])
                .chain(self.node(id).own)
                .min()? as usize,
        )
    }
}

impl Verdict {
    pub fn new(model: &Model, fabric: Option<Arc<FabricVerdict>>) -> Self {
        let fabric = fabric.unwrap_or_else(|| Arc::new(FabricVerdict::new(model)));
        let mut found = Findings::default();
        acs::check(model, &mut found);
        iommu::check(model, &mut found);
        pcie::check(model, &mut found);
        gpudirect::check(model, &mut found);
        local_ports::check(model, &fabric, &mut found);
        changes::check(model, &mut found);
        congestion::check(model, &mut found);
        coverage::check(model, &fabric.findings, &mut found);
        let mut verdict = Self {
            order: (0..found.0.len() + fabric.findings.len()).collect(),
            node: found.0,
            fabric,
        };
        let mut order = std::mem::take(&mut verdict.order);
        order.sort_by_key(|index| verdict.unsorted(*index).status);
        Self { order, ..verdict }
    }

    fn unsorted(&self, index: usize) -> &Finding {
        self.node
            .get(index)
            .unwrap_or_else(|| &self.fabric.findings[index - self.node.len()])
    }

    /// The finding at `rank`, counting from the worst.
    pub fn get(&self, rank: usize) -> &Finding {
        self.unsorted(self.order[rank])
    }

    /// Worst first.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &Finding> {
        self.order.iter().map(|index| self.unsorted(*index))
    }

    pub fn count(&self, status: Status) -> usize {
        let up_to = |last: bool| {
            self.order
                .partition_point(|index| (self.unsorted(*index).status, false) < (status, last))
        };
        up_to(true) - up_to(false)
    }

    /// The findings about the node that name `subject`, worst first.
    pub fn about(&self, subject: &Subject) -> Vec<&Finding> {
        let mut found: Vec<_> = self
            .node
            .iter()
            .filter(|finding| finding.subjects.contains(subject))
            .collect();
        found.sort_by_key(|finding| finding.status);
        found
    }

    /// The worst finding that blames `subject`.
    pub fn blaming(&self, subject: &Subject) -> Option<&Finding> {
        self.node
            .iter()
            .filter(|finding| finding.blames(subject))
            .min_by_key(|finding| finding.status)
    }
}
