//! How a model differs from one baseline.

use super::{Change, ChangeId, Site};
use crate::data::{Coverage, Gap, Text};
use crate::model::Model;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The changes since a baseline: those on the node, then those in the subnet.
#[derive(Clone, Default)]
pub struct Comparison {
    /// Its file's.
    pub name: Text,
    /// None for a profile.
    pub baseline: Option<Arc<Model>>,
    pub(crate) on_node: Arc<Vec<Change>>,
    pub(crate) in_fabric: Arc<Vec<Change>>,
    pub(crate) obstacle: Option<Obstacle>,
}

/// Why a baseline could not be compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Obstacle {
    NothingInCommon,
    /// It holds only a subnet, and none of that one's nodes is here.
    OtherSubnet,
    /// A profile asks for a device or a parameter that is not here.
    Misfit(String),
}

impl Comparison {
    pub(crate) fn with_model(name: Text, baseline: &Arc<Model>, model: &Model) -> Self {
        let mut comparison = Self {
            name,
            baseline: Some(baseline.clone()),
            on_node: Arc::new(super::on_node(baseline, model)),
            ..Self::default()
        };
        if !super::are_comparable(baseline, model) {
            comparison.obstacle = Some(Obstacle::NothingInCommon);
        } else if share_a_node(baseline, model) {
            comparison.in_fabric = Arc::new(super::in_fabric(baseline, model));
        } else if !share_a_server(baseline, model) {
            comparison.obstacle = Some(Obstacle::OtherSubnet);
        }
        comparison
    }

    /// `wanted` has each function's values, by the kernel's name for it.
    pub(crate) fn with_values(
        name: Text,
        wanted: &BTreeMap<Text, BTreeMap<String, u32>>,
        model: &Model,
    ) -> Self {
        let mut changes = Vec::new();
        for device in &model.tunables.devices {
            for (parameter, expected) in wanted.get(&device.parent).into_iter().flatten() {
                let Some(value) = device.value(parameter).filter(|value| value != expected) else {
                    continue;
                };
                let what = format!("{} {parameter}", device.label);
                let before = expected.to_string();
                let change = Change::new(
                    ChangeId::CcValue,
                    what,
                    Some(&before),
                    Some(&value.to_string()),
                );
                changes.push(
                    change
                        .about(device.subject())
                        .at(Site::Property(parameter.clone())),
                );
            }
        }
        Self {
            name,
            on_node: Arc::new(changes),
            ..Self::default()
        }
    }

    pub(crate) fn impossible(name: Text, obstacle: Obstacle) -> Self {
        Self {
            name,
            obstacle: Some(obstacle),
            ..Self::default()
        }
    }

    /// This was made for `earlier`, and `later` has the same subnet. None if it must be made anew.
    pub(crate) fn carried_over(&self, earlier: &Model, later: &Model) -> Option<Self> {
        let baseline = self.baseline.as_ref().filter(|_| self.obstacle.is_none())?;
        let mut comparison = self.clone();
        if !super::is_node_untouched(earlier, later) {
            comparison.on_node = Arc::new(super::on_node(baseline, later));
        }
        Some(comparison)
    }

    /// What the baseline's own file left out, so that its absence here would go unseen.
    pub(crate) fn gap(&self) -> Option<&Gap> {
        let snapshot = &self.baseline.as_ref()?.snapshot;
        let coverages = [
            &snapshot.fabric.coverage,
            &snapshot.pci.coverage,
            &snapshot.rdma.coverage,
        ];
        let mut held = coverages.into_iter().filter(|coverage| coverage.has_data());
        held.find_map(Coverage::shortfall)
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

fn share_a_node(a: &Model, b: &Model) -> bool {
    let mut nodes = a.graph.fabric.nodes.iter();
    nodes.any(|node| b.graph.with_guid(node.guid).next().is_some())
}

/// Whether both hold more than a subnet.
fn share_a_server(a: &Model, b: &Model) -> bool {
    let mut shared = a.snapshot.shared_with(&b.snapshot);
    shared.any(|section| !section.declaration().sends_mads())
}
