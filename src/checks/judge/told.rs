//! What the baselines say of the cabling. They know better than the pattern, as far as they see.

use super::cabling::Source;
use crate::data::Text;
use crate::data::fabric::PortRef;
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
        let source = self.source_of(&rest, graph);
        Some((rest, source))
    }

    fn source_of(&self, inferred: &Defect, graph: &Graph) -> Source {
        let places = inferred.places();
        let saw_them = |comparison: &&Comparison| has_whole(comparison, &places, graph);
        let Some(comparison) = self.baselines.iter().find(saw_them) else {
            return Source::Pattern;
        };
        let name = comparison.name.clone();
        let is_new = places.iter().any(|place| self.new.contains(place));
        match inferred {
            Defect::Sideways(_) if is_new => Source::Baseline(name),
            // A baseline is matched by GUID, and says nothing of names.
            Defect::PlanesDown { .. } | Defect::Renumbered { .. } => Source::Pattern,
            _ if is_new || inferred.is_silent(graph) => Source::Pattern,
            _ => Source::Overruled(name),
        }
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
}

/// Whether the baseline saw all that was cabled to those places.
fn has_whole(comparison: &Comparison, places: &[Place], graph: &Graph) -> bool {
    let Some(then) = comparison.baseline.as_ref().map(|model| &model.graph) else {
        return false;
    };
    let has = |place: &Place| {
        let mut twins = then.with_guid(graph.fabric.node(place.node).guid);
        twins.next().is_some_and(|node| {
            let port = Place { node, ..*place }
                .port_ref()
                .and_then(|at| then.fabric.port(at));
            port.is_none_or(|port| port.unreached.is_none())
        })
    };
    let is_whole = comparison.gap().is_none() && !then.fabric.is_limited();
    is_whole && !places.is_empty() && places.iter().all(has)
}

/// A sweep that cannot leave this host's own ports tells nothing of the switch beyond.
fn is_own_cable(defect: &Defect, graph: &Graph) -> bool {
    let Defect::SwitchGone(switch) = defect else {
        return false;
    };
    let is_down = |at: &PortRef| graph.is_adapter(at.node) && graph.fabric.peer(*at).is_none();
    !switch.ports.is_empty() && switch.ports.iter().all(is_down)
}
