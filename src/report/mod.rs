//! Columns, rows and details, defined once for the explorer and the command line.

pub mod congestion;
pub mod fabric;
pub mod findings;
pub mod host;
pub mod json;
pub mod paths;
pub mod pci;
pub mod table;
pub mod topo;
pub mod units;

pub use table::{Cell, Column, Table, Tone};

use crate::checks::Verdict;
use crate::data::Subject;
use crate::data::fabric::PortRef;
use crate::data::rdma::DeviceKind;
use crate::diff::{self, Change};
use crate::model::graph::Graph;
use crate::model::{Model, Options, Role};
use crate::snapshot::Snapshot;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Everything that is shown about one snapshot.
pub struct Analysis {
    pub model: Arc<Model>,
    pub verdict: Verdict,
    pub comparison: Option<Comparison>,
    /// The devices that an earlier reading had and this one lacks, each with its description.
    pub gone: BTreeMap<Subject, String>,
    /// Who was last on each port that has lost its neighbour.
    vacated: Arc<Vacated>,
}

pub struct Comparison {
    pub baseline: Arc<Model>,
    on_node: Vec<Change>,
    in_fabric: Arc<Vec<Change>>,
}

impl Analysis {
    /// Shares the costly parts with `earlier` where their data is the same.
    pub fn new(
        snapshot: Snapshot,
        options: &Options,
        baseline: Option<&Arc<Model>>,
        earlier: Option<&Analysis>,
    ) -> Self {
        let model = Arc::new(Model::build(
            snapshot,
            options,
            earlier.map(|earlier| &*earlier.model),
        ));
        let verdict = Verdict::new(
            &model,
            earlier.map(|earlier| (&*earlier.model, &earlier.verdict)),
        );
        let compare = |baseline: &Arc<Model>| {
            let same_fabric =
                earlier.filter(|earlier| Arc::ptr_eq(&earlier.verdict.fabric, &verdict.fabric));
            let known = same_fabric
                .and_then(|earlier| earlier.comparison.as_ref())
                .filter(|known| Arc::ptr_eq(&known.baseline, baseline));
            let in_fabric = known.map_or_else(
                || Arc::new(diff::in_fabric(baseline, &model)),
                |known| known.in_fabric.clone(),
            );
            Comparison {
                baseline: baseline.clone(),
                on_node: diff::on_node(baseline, &model),
                in_fabric,
            }
        };
        let vacated = match earlier {
            Some(earlier)
                if Arc::ptr_eq(&earlier.model.graph, &model.graph)
                    && earlier.comparison.is_some() == baseline.is_some() =>
            {
                earlier.vacated.clone()
            }
            _ => {
                let known = earlier.map(|earlier| &*earlier.vacated);
                let graphs = earlier
                    .map(|earlier| &earlier.model)
                    .into_iter()
                    .chain(baseline)
                    .map(|model| &*model.graph);
                Arc::new(find_vacated(&model.graph, graphs.collect(), known))
            }
        };
        let gone = earlier
            .map(|earlier| earlier.gone_from(&model))
            .unwrap_or_default();
        Self {
            comparison: baseline.map(compare),
            gone,
            vacated,
            model,
            verdict,
        }
    }

    /// VFs and SFs come and go in normal use, and are left out.
    fn gone_from(&self, now: &Model) -> BTreeMap<Subject, String> {
        let tree = &self.model.tree;
        let functions = tree
            .having(|role| role != Role::Virtual)
            .into_iter()
            .filter(|id| now.tree.find(tree[*id].address).is_none());
        let devices = self
            .model
            .snapshot
            .rdma
            .iter()
            .filter(|device| device.kind == DeviceKind::Pf);
        let mut gone = self.gone.clone();
        gone.extend(functions.map(|id| (Subject::Pci(tree[id].address), tree.describe(id))));
        gone.extend(devices.map(|device| {
            (
                Subject::Device(device.name.clone()),
                device.name.to_string(),
            )
        }));
        gone.retain(|subject, _| match subject {
            Subject::Pci(address) => now.tree.find(*address).is_none(),
            Subject::Device(name) => now.snapshot.rdma.iter().all(|device| device.name != *name),
            _ => false,
        });
        gone
    }

    pub fn of(snapshot: Snapshot, options: &Options) -> Arc<Self> {
        Arc::new(Self::new(snapshot, options, None, None))
    }
}

type Vacated = BTreeMap<Subject, String>;

/// For each port with no neighbour, the one that it had in the first of `earlier` that knows of one.
fn find_vacated(now: &Graph, earlier: Vec<&Graph>, known: Option<&Vacated>) -> Vacated {
    let occupant = |at: PortRef| {
        let (guid, subject) = (now.fabric.node(at.node).guid, now.fabric.port_subject(at));
        let in_graph = |graph: &&Graph| {
            Some(
                graph.describe(
                    graph
                        .fabric
                        .peer(PortRef::new(graph.with_guid(guid).next()?, at.number))?,
                ),
            )
        };
        let name = earlier
            .iter()
            .find_map(in_graph)
            .or_else(|| known?.get(&subject).cloned())?;
        Some((subject, name))
    };
    now.fabric
        .external_ports()
        .filter(|(_, port)| !earlier.is_empty() && port.peer.is_none())
        .filter_map(|(at, _)| occupant(at))
        .collect()
}

impl Comparison {
    pub fn count(&self) -> usize {
        self.on_node.len() + self.in_fabric.len()
    }

    pub fn get(&self, index: usize) -> &Change {
        self.on_node
            .get(index)
            .unwrap_or_else(|| &self.in_fabric[index - self.on_node.len()])
    }
}

/// A line of a detail pane.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Heading(String),
    Field(String, Cell),
    Text(Cell),
    /// To paste into a shell.
    Command(String),
}

/// Builds a detail pane, leaving out what is not known.
#[derive(Default)]
pub struct Details(pub Vec<Detail>);

impl Details {
    pub fn saying(text: impl Into<String>, tone: Tone) -> Self {
        let mut details = Self::default();
        details.text(text, tone);
        details
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Detail::Heading(text.into()));
    }

    pub fn field(&mut self, label: &str, value: Option<impl ToString>) {
        self.0.extend(
            value
                .map(|value| value.to_string())
                .filter(|text| !text.is_empty())
                .map(|text| Detail::Field(label.into(), text.into())),
        );
    }

    pub fn toned(&mut self, label: impl Into<String>, cell: Cell) {
        self.0.push(Detail::Field(label.into(), cell));
    }

    pub fn text(&mut self, text: impl Into<String>, tone: Tone) {
        self.0.push(Detail::Text(Cell::toned(text, tone)));
    }
}
