//! What the baselines say of the cabling. They know better than the pattern, as far as they see.

use super::cabling::Source;
use crate::data::Text;
use crate::data::fabric::NodeId;
use crate::diff::{ChangeId, Comparison, Site, Weight};
use crate::model::cabling::Defect;
use crate::model::graph::{Graph, Place};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct Told<'a> {
    /// Each with its baseline's name.
    pub defects: Vec<(&'a Defect, &'a Text)>,
    baselines: &'a [Comparison],
    /// Where a cable is missing or misplaced: the ports, and their nodes.
    faulty: FxHashSet<Place>,
    hosts_that_lack: FxHashSet<Text>,
    /// Where there is something that a baseline does not have.
    new: FxHashSet<Place>,
}

impl<'a> Told<'a> {
    pub fn by(baselines: &'a [Comparison], graph: &Graph) -> Self {
        let mut told = Self {
            baselines,
            ..Self::default()
        };
        for comparison in baselines {
            // What an earlier baseline has named is not named again.
            let named = told.faulty.clone();
            for change in comparison.in_fabric.iter() {
                let places = change.subjects.iter().flat_map(|each| graph.places(each));
                if let Site::Cabling(defect) = &change.site {
                    told.add(defect, &comparison.name, &named, graph);
                } else if change.id == ChangeId::FabricCableMoved {
                    told.faulty.extend(places);
                } else if change.weight() == Weight::Notable && change.before.is_none() {
                    told.new.extend(places);
                }
            }
        }
        told
    }

    fn add(&mut self, defect: &'a Defect, name: &'a Text, named: &FxHashSet<Place>, graph: &Graph) {
        let places = defect.places();
        if places.iter().any(|place| named.contains(place)) || is_own_cable(defect, graph) {
            return;
        }
        self.faulty
            .extend(places.iter().map(|place| Place::from(place.node)));
        self.faulty.extend(places);
        if defect.is_an_absence() && defect.names_its_hosts() {
            self.hosts_that_lack.extend(defect.hosts(graph));
        }
        self.defects.push((defect, name));
    }

    /// The part of an inferred defect that no baseline has named. None if there is none.
    pub fn what_is_left_of(&self, inferred: &Defect, graph: &Graph) -> Option<(Defect, Source)> {
        let parts = inferred.divided().into_iter();
        let mut parts = parts.filter(|part| !self.has_named(part, graph));
        let mut rest = parts.next()?;
        parts.for_each(|part| rest.absorb(&part));
        let source = match self.baseline_like(&rest, graph) {
            Some(name) => Source::Overruled(name.clone()),
            None => Source::Pattern,
        };
        Some((rest, source))
    }

    fn has_named(&self, inferred: &Defect, graph: &Graph) -> bool {
        let places = inferred.places();
        if places.is_empty() {
            let hosts = inferred.hosts(graph);
            return hosts.iter().any(|host| self.hosts_that_lack.contains(host));
        }
        let ports: Vec<Place> = inferred.ports().map(Place::from).collect();
        if ports.is_empty() {
            return places.iter().all(|place| self.faulty.contains(place));
        }
        ports.iter().any(|place| self.faulty.contains(place))
    }

    /// A baseline that saw those nodes whole, and had them cabled as they are.
    fn baseline_like(&self, inferred: &Defect, graph: &Graph) -> Option<&'a Text> {
        let places = inferred.places();
        let is_news = inferred.is_silent(graph)
            || matches!(inferred, Defect::PlanesDown { .. })
            || places.iter().any(|place| self.new.contains(place));
        if places.is_empty() || is_news {
            return None;
        }
        let has_them = |comparison: &&Comparison| {
            comparison.baseline.as_ref().is_some_and(|then| {
                let has = |id: NodeId| then.graph.with_guid(graph.fabric.node(id).guid).count() > 0;
                !then.graph.fabric.is_limited() && places.iter().all(|place| has(place.node))
            })
        };
        Some(&self.baselines.iter().find(has_them)?.name)
    }
}

/// A sweep that cannot leave this host's own port tells nothing of the switch beyond.
fn is_own_cable(defect: &Defect, graph: &Graph) -> bool {
    let Defect::SwitchGone(switch) = defect else {
        return false;
    };
    matches!(switch.ports[..], [only] if graph.is_adapter(only.node))
}
