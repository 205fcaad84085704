//! What is missing from the subnet or miscabled in it, by a baseline or by its own pattern.

use super::Fault;
use super::told::Told;
use crate::checks::Status;
use crate::checks::observation::{Observation, Observations, Target};
use crate::checks::rules::{
    ADAPTER_GONE, DEGRADED, HOST_GONE, MISCABLED, RAIL, Rule, SWITCH_GONE, UNREACHED, UPLINKS,
};
use crate::data::Text;
use crate::data::fabric::PortRef;
use crate::diff::Comparison;
use crate::model::Model;
use crate::model::cabling::{Defect, Inference};
use crate::model::graph::Graph;
use rustc_hash::FxHashSet;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct CablingFault {
    pub defect: Box<Defect>,
    pub source: Source,
}

/// What says that it is a defect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Source {
    Pattern,
    /// The pattern alone: the named baseline is no different there.
    Overruled(Text),
    Baseline(Text),
}

/// Returns the ports that the defects account for.
pub(super) fn judge(
    model: &Model,
    baselines: &[Comparison],
    found: &mut Observations,
) -> FxHashSet<PortRef> {
    let graph = &model.graph;
    let mut explained = FxHashSet::default();
    // Then every neighbour is silent, and none is at fault.
    if graph.fabric.key_protected {
        return explained;
    }
    let told = Told::by(baselines, graph);
    for &(defect, baseline) in &told.defects {
        explained.extend(defect.ports());
        observe(
            graph,
            defect.clone(),
            Source::Baseline(baseline.clone()),
            found,
        );
    }
    let inference = Inference::of(graph);
    // A port that a damaged file leaves out only looks empty.
    let is_whole = model.snapshot.fabric.coverage.shortfall().is_none();
    if is_whole {
        count_what_was_judged(&inference, found);
    }
    for defect in inference.defects {
        let is_shown = is_whole || defect.is_silent(graph) || !defect.is_an_absence();
        if is_shown && let Some((rest, source)) = told.what_is_left_of(&defect, graph) {
            explained.extend(rest.ports());
            observe(graph, rest, source, found);
        }
    }
    explained
}

/// One that is accepted explains nothing away.
pub(in crate::checks) fn is_hung_switch(observation: &Observation) -> bool {
    let Fault::Cabling(fault) = &*observation.fault else {
        return false;
    };
    let is_switch = matches!(*fault.defect, Defect::SwitchGone(_));
    is_switch && observation.rule == &UNREACHED && observation.accepted.is_none()
}

fn count_what_was_judged(inference: &Inference, found: &mut Observations) {
    for rule in [&SWITCH_GONE, &UPLINKS, &MISCABLED] {
        found.judged_many(rule, inference.like_switches);
    }
    for rule in [&ADAPTER_GONE, &RAIL] {
        found.judged_many(rule, inference.like_hosts);
    }
}

fn rule_for(graph: &Graph, defect: &Defect) -> &'static Rule {
    match defect {
        Defect::SwitchGone(_) => &SWITCH_GONE,
        Defect::AdaptersGone(_) => &ADAPTER_GONE,
        Defect::HostGone(_) => &HOST_GONE,
        Defect::CablesGone(_) => &UPLINKS,
        Defect::PlanesDown { .. } => &DEGRADED,
        Defect::Swapped([link, _]) | Defect::Misplaced { link, .. }
            if graph.is_adapter(link.far.node) =>
        {
            &RAIL
        }
        Defect::Renumbered { .. } => &RAIL,
        Defect::Swapped(_) | Defect::Misplaced { .. } | Defect::Sideways(_) => &MISCABLED,
    }
}

fn observe(graph: &Graph, defect: Defect, source: Source, found: &mut Observations) {
    let mut rule = rule_for(graph, &defect);
    let mut status = Status::Warn;
    if defect.is_silent(graph) {
        // What is behind those ports went unchecked, so it is neither known gone nor there.
        found.withhold_pass(rule);
        rule = &UNREACHED;
        status = Status::Unknown;
    } else if rule == &DEGRADED {
        status = Status::Fail;
    } else if defect.is_harmless() {
        status = Status::Note;
    }
    match source {
        Source::Pattern => {}
        Source::Overruled(_) => {
            found.withhold_pass(rule);
            status = Status::Note;
        }
        Source::Baseline(_) => status = Status::Fail,
    }
    if rule == &HOST_GONE {
        found.withhold_pass(&ADAPTER_GONE);
    }
    let blamed = Target::all_of(&defect);
    let defect = Box::new(defect);
    found
        .add(rule, status, CablingFault { defect, source })
        .blame_all(blamed);
}
