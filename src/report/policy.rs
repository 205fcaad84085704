//! What the user says should be there, and what may pass.

use crate::change::targets;
use crate::data::Text;
use crate::data::accepted::Accepted;
use crate::data::profile::Setting;
use crate::diff::{Comparison, Obstacle};
use crate::model::Model;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Policy {
    pub baselines: Vec<Baseline>,
    pub accepted: Accepted,
    /// A moment that the explorer compares with. Nothing fails for differing from it.
    pub marked: Option<Baseline>,
}

#[derive(Clone)]
pub struct Baseline {
    /// Its file's.
    pub name: Text,
    pub expected: Expected,
}

#[derive(Clone)]
pub enum Expected {
    Snapshot(Arc<Model>),
    Profile(Vec<Setting>),
}

impl Policy {
    /// How far to sweep, to see all that the baselines hold. None is no limit.
    pub fn hops(&self, at_least: u8) -> Option<u8> {
        let mut hops = at_least;
        for baseline in &self.baselines {
            if let Expected::Snapshot(model) = &baseline.expected
                && model.snapshot.fabric.coverage.has_data()
            {
                hops = hops.max(model.snapshot.fabric.hops?);
            }
        }
        Some(hops)
    }
}

impl Baseline {
    pub fn of(name: impl Into<Text>, model: Arc<Model>) -> Self {
        Self {
            name: name.into(),
            expected: Expected::Snapshot(model),
        }
    }

    pub(super) fn compare(&self, model: &Model) -> Comparison {
        let name = self.name.clone();
        let settings = match &self.expected {
            Expected::Snapshot(baseline) => return Comparison::with_model(name, baseline, model),
            Expected::Profile(settings) => settings,
        };
        if model.tunables.devices.is_empty() {
            return Comparison::impossible(name, Obstacle::NothingInCommon);
        }
        match targets::of_profile(&model.tunables, settings, &[]) {
            Ok(wanted) => Comparison::with_values(name, &wanted, model),
            Err(refusal) => Comparison::impossible(name, Obstacle::Misfit(refusal.to_string())),
        }
    }
}
