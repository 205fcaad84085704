//! Everything that is shown about one moment.

use super::policy::{Baseline, Policy};
use crate::checks::{Terms, Verdict};
use crate::data::fabric::PortRef;
use crate::diff::Comparison;
use crate::model::{Departures, Model, Options, Window};
use crate::snapshot::Snapshot;
use std::sync::Arc;

/// A pure function of a window of the timeline, and of the policy.
pub struct Analysis {
    pub model: Arc<Model>,
    pub verdict: Verdict,
    pub departures: Arc<Departures>,
    policy: Arc<Policy>,
    /// With each baseline, and then with the marked moment.
    comparisons: Vec<Comparison>,
}

impl Analysis {
    /// `earlier` makes no difference to the result. It only saves working out again what has not
    /// changed.
    pub fn new(
        window: Window,
        options: &Options,
        policy: &Arc<Policy>,
        earlier: Option<&Analysis>,
    ) -> Self {
        let earlier_model = earlier.map(|earlier| &*earlier.model);
        let model = Arc::new(Model::build(window.snapshot, options, earlier_model));
        let reusable = earlier.filter(|earlier| {
            earlier.model.shares_subnet_with(&model) && Arc::ptr_eq(&earlier.policy, policy)
        });
        let compare = |(index, baseline): (usize, &Baseline)| {
            let known = reusable.and_then(|earlier| {
                earlier.comparisons[index].carried_over(&earlier.model, &model)
            });
            known.unwrap_or_else(|| baseline.compare(&model))
        };
        let baselines = policy.baselines.iter().chain(&policy.marked);
        let comparisons: Vec<Comparison> = baselines.enumerate().map(compare).collect();
        let terms = Terms {
            comparisons: &comparisons[..policy.baselines.len()],
            accepted: &policy.accepted,
        };
        let subnet_verdict = reusable.map(|earlier| earlier.verdict.fabric.clone());
        Self {
            verdict: Verdict::new(&model, terms, subnet_verdict),
            departures: window.departures,
            policy: policy.clone(),
            comparisons,
            model,
        }
    }

    /// For a snapshot with no past and no policy.
    pub fn of(snapshot: Snapshot, options: &Options) -> Arc<Self> {
        Arc::new(Self::new(snapshot.into(), options, &Arc::default(), None))
    }

    /// Whether the two have the very same subnet, counters and findings about them.
    pub(crate) fn shares_subnet_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.verdict.fabric, &other.verdict.fabric)
    }

    /// With the marked moment, or else the first baseline.
    pub fn comparison(&self) -> Option<&Comparison> {
        match self.policy.marked {
            Some(_) => self.comparisons.last(),
            None => self.comparisons.first(),
        }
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
        let then = &self.comparison()?.baseline.as_ref()?.graph;
        let node = then.with_guid(port.node).next()?;
        let neighbour = then.fabric.peer(PortRef::new(node, port.number))?;
        Some(then.describe(neighbour))
    }
}
