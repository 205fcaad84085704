//! Everything that is shown about one moment.

use crate::checks::Verdict;
use crate::data::fabric::PortRef;
use crate::diff::{self, Change};
use crate::model::{Departures, Model, Options, Window};
use crate::snapshot::Snapshot;
use std::sync::Arc;

/// A pure function of a window of the timeline, and of the baseline.
pub struct Analysis {
    pub model: Arc<Model>,
    pub verdict: Verdict,
    pub comparison: Option<Comparison>,
    pub departures: Arc<Departures>,
}

/// The changes since a baseline: those on the node, then those in the subnet.
#[derive(Clone)]
pub struct Comparison {
    pub baseline: Arc<Model>,
    on_node: Arc<Vec<Change>>,
    in_fabric: Arc<Vec<Change>>,
}

impl Analysis {
    /// `earlier` makes no difference to the result. It only saves working out again what has not
    /// changed.
    pub fn new(
        window: Window,
        options: &Options,
        baseline: Option<&Arc<Model>>,
        earlier: Option<&Analysis>,
    ) -> Self {
        let earlier_model = earlier.map(|earlier| &*earlier.model);
        let model = Arc::new(Model::build(window.snapshot, options, earlier_model));
        let with_same_subnet = earlier.filter(|earlier| earlier.model.shares_subnet_with(&model));
        let subnet_verdict = with_same_subnet.map(|earlier| earlier.verdict.fabric.clone());
        Self {
            verdict: Verdict::new(&model, subnet_verdict),
            comparison: baseline
                .map(|baseline| Comparison::new(baseline, &model, with_same_subnet)),
            departures: window.departures,
            model,
        }
    }

    /// For a snapshot with no past and no baseline.
    pub fn of(snapshot: Snapshot, options: &Options) -> Arc<Self> {
        Arc::new(Self::new(snapshot.into(), options, None, None))
    }

    /// Describes what a port with no neighbour was cabled to, earlier or in the baseline.
    pub(super) fn former_neighbour(&self, at: PortRef) -> Option<String> {
        let port = self.model.graph.fabric.key(at);
        if let Some(name) = self
            .departures
            .last_neighbour(port, &self.model.options.names)
        {
            return Some(name);
        }
        let then = &self.comparison.as_ref()?.baseline.graph;
        let node = then.with_guid(port.node).next()?;
        let neighbour = then.fabric.peer(PortRef::new(node, port.number))?;
        Some(then.describe(neighbour))
    }
}

impl Comparison {
    /// `earlier` is of the same subnet.
    fn new(baseline: &Arc<Model>, model: &Model, earlier: Option<&Analysis>) -> Self {
        if let Some(earlier) = earlier
            && let Some(known) = &earlier.comparison
            && Arc::ptr_eq(&known.baseline, baseline)
        {
            let mut comparison = known.clone();
            if !diff::is_node_untouched(&earlier.model, model) {
                comparison.on_node = Arc::new(diff::on_node(baseline, model));
            }
            return comparison;
        }
        Self {
            baseline: baseline.clone(),
            on_node: Arc::new(diff::on_node(baseline, model)),
            in_fabric: Arc::new(diff::in_fabric(baseline, model)),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.on_node.len() + self.in_fabric.len()
    }

    pub(crate) fn get(&self, index: usize) -> &Change {
        match index.checked_sub(self.on_node.len()) {
            Some(index) => &self.in_fabric[index],
            None => &self.on_node[index],
        }
    }
}
