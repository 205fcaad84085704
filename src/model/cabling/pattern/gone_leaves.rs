//! A leaf that is gone leaves the same ports vacant on every spine, and its hosts an adapter short.

use super::Inference;
use super::blocks::Block;
use super::face::Slot;
use super::racks::Rack;
use super::short_racks::{self, LostRail};
use crate::data::Text;
use crate::data::fabric::NodeId;
use crate::data::hostlist::{Numbered, stem};
use crate::model::cabling::{Defect, GoneSwitch, LostAdapter};
use crate::model::graph::Graph;
use itertools::Itertools;

/// Room for a leaf, on the spines of a pod.
struct Vacancy<'a> {
    block: &'a Block,
    slot: Slot,
    /// The spines alone show that a leaf should be here.
    is_evident: bool,
    /// What the hosts that lack a rail have lost with it.
    adapters: Vec<LostAdapter>,
}

pub(super) fn find(graph: &Graph, blocks: &[Block], racks: &[Rack], found: &mut Inference) {
    let pods = blocks.iter().filter(|block| block.tier == 1).collect_vec();
    let mut vacancies = Vec::new();
    for pod in &pods {
        vacancies.extend(vacancies_in(graph, &pods, pod));
    }
    for rail in short_racks::lost_rails(graph, racks) {
        match best_vacancy(graph, &mut vacancies, &rail) {
            Some(vacancy) => vacancy.adapters.extend(rail.adapters(graph, &vacancy.slot)),
            None if rail.is_plain => found.add(Defect::AdaptersGone(rail.unplaced_adapters())),
            None => {}
        }
    }
    for mut vacancy in vacancies {
        if vacancy.is_evident && vacancy.adapters.is_empty() {
            vacancy.adapters = hosts_in_gap(graph, &vacancy).unwrap_or_default();
        } else if vacancy.adapters.is_empty() {
            continue;
        }
        let face = &vacancy.block.down;
        found.add(Defect::SwitchGone(GoneSwitch {
            switches_behind: Vec::new(),
            name: face.name_in(graph, &vacancy.slot),
            tier: 1,
            ports: face.ports_in(graph, &vacancy.slot),
            adapters: vacancy.adapters,
        }));
    }
}

fn vacancies_in<'a>(graph: &Graph, pods: &[&Block], pod: &'a Block) -> Vec<Vacancy<'a>> {
    let slots = pod.down.slots();
    let gaps = slots.iter().filter(|slot| slot.is_lone_gap()).count();
    let are_gaps_rare = gaps <= 2 || gaps * 4 <= pod.lower.len();
    let vacancy = |slot: Slot| {
        // One port alone may be a host on a spine.
        let is_wide = pod.upper.len() * slot.numbers.len() > 1;
        let is_evident = slot.is_silent
            || (are_gaps_rare && is_gap_in_series(graph, pod, &slot))
            || is_first(pod, &slot)
            || is_last_of_inner_pod(graph, pods, pod, &slot);
        Vacancy {
            block: pod,
            is_evident: is_wide && is_evident,
            slot,
            adapters: Vec::new(),
        }
    };
    slots.into_iter().map(vacancy).collect()
}

/// Room for a single leaf among its like. Room for more, or between leaves of two kinds, is kept
/// for later.
fn is_gap_in_series(graph: &Graph, pod: &Block, slot: &Slot) -> bool {
    let Some(((before, _), (after, _))) = slot.before.zip(slot.after) else {
        return false;
    };
    let stem_at = |number: &u8| Some(stem(&graph[pod.down.neighbour_at(*number)?].name));
    let (earlier, later): (Vec<u8>, Vec<u8>) = pod
        .down
        .used_numbers()
        .into_iter()
        .partition(|number| *number < slot.numbers[0]);
    let recurs = |numbers: &[u8], leaf: NodeId| {
        let wanted = stem(&graph[leaf].name);
        numbers.iter().filter_map(stem_at).contains(&wanted)
    };
    slot.is_lone_gap()
        && ((pod.down.is_orderly && pod.upper.len() > 1)
            || pod.down.name_between(graph, slot).is_some())
        && !pod.down.is_skipped_by_names(graph, slot)
        && (recurs(&later, before) || recurs(&earlier, after))
}

/// Nobody starts cabling a spine just one leaf's width from its first port.
fn is_first(pod: &Block, slot: &Slot) -> bool {
    slot.numbers[0] == 1 && matches!(slot.after, Some((_, 0))) && pod.lower.len() > 1
}

/// Pods fill in order, so one that is a leaf short of a later one has lost it.
fn is_last_of_inner_pod(graph: &Graph, pods: &[&Block], pod: &Block, slot: &Slot) -> bool {
    let rank = |block: &Block| graph[block.lower[0]].rank;
    let is_later_and_whole = |other: &&&Block| {
        rank(other) > rank(pod)
            && other.lower.len() == pod.lower.len() + 1
            && other.down.is_used(slot.numbers[0])
    };
    let has_twin = pods
        .iter()
        .filter(|other| other.lower.len() == pod.lower.len());
    slot.after.is_none()
        && slot.beside().next().is_some()
        && has_twin.count() == 1
        && pods.iter().any(|other| is_later_and_whole(&other))
}

/// The likeliest place for the leaf that took this rail.
fn best_vacancy<'a, 'b>(
    graph: &Graph,
    vacancies: &'a mut [Vacancy<'b>],
    rail: &LostRail,
) -> Option<&'a mut Vacancy<'b>> {
    let fit = |vacancy: &Vacancy| {
        let slot = &vacancy.slot;
        let by_rack = slot
            .beside()
            .filter(|leaf| rail.rack.has_leaf(*leaf))
            .count();
        let by_rail = slot
            .beside()
            .filter(|leaf| rail.is_on(graph, *leaf))
            .count();
        let is_in_pod = vacancy
            .block
            .lower
            .iter()
            .any(|leaf| rail.rack.has_leaf(*leaf));
        let is_near = by_rack + by_rail > 0;
        let mut around = slot.before.into_iter().chain(slot.after);
        let is_amid_rack = slot.is_inside() && around.any(|(leaf, _)| rail.rack.has_leaf(leaf));
        let will_do = if rail.is_one_of_two && is_amid_rack {
            true
        } else if vacancy.is_evident {
            is_near || (rail.is_evident && is_in_pod)
        } else {
            rail.is_evident && (is_near || (slot.is_inside() && is_in_pod))
        };
        let fit = (vacancy.is_evident, by_rack + by_rail, slot.is_inside());
        (will_do && vacancy.adapters.is_empty()).then_some(fit)
    };
    vacancies
        .iter_mut()
        .filter(|vacancy| fit(vacancy).is_some())
        .max_by_key(|vacancy| fit(vacancy))
}

/// The hosts that have all their adapters on this leaf, in order of name.
fn own_hosts(graph: &Graph, leaf: NodeId) -> Vec<&Text> {
    let is_on_leaf = |id: &NodeId| {
        graph
            .fabric
            .node(*id)
            .neighbours()
            .all(|at| at.node == leaf)
    };
    let adapters = graph.fabric.node(leaf).neighbours().map(|peer| peer.node);
    adapters
        .sorted_by_key(|id| graph[*id].rank)
        .filter_map(|id| graph.host_of(id))
        .filter(|host| host.is_named && host.adapters.iter().all(is_on_leaf))
        .map(|host| &host.name)
        .dedup()
        .collect()
}

/// Without rails, a leaf takes whole hosts with it, and their numbers are missing.
fn hosts_in_gap(graph: &Graph, vacancy: &Vacancy) -> Option<Vec<LostAdapter>> {
    let leaves = graph
        .switches()
        .filter(|id| graph.is_leaf(*id))
        .collect_vec();
    let by_name = |side: Option<(NodeId, usize)>, step: isize| {
        let index = leaves.iter().position(|leaf| Some((*leaf, 0)) == side)?;
        leaves.get(index.checked_add_signed(step)?).copied()
    };
    let slot = &vacancy.slot;
    let before = by_name(slot.before, 0).or_else(|| by_name(slot.after, -1));
    let after = by_name(slot.after, 0).or_else(|| by_name(slot.before, 1))?;
    let later = own_hosts(graph, after);
    let lower = vacancy.block.lower.iter();
    let most = lower.map(|leaf| own_hosts(graph, *leaf).len()).max()? as u32;
    let (next, count) = match before {
        Some(before) => {
            let (last, next) = Numbered::pair(own_hosts(graph, before).last()?, later.first()?)?;
            (next, next.number.checked_sub(last.number + 1)?)
        }
        None => {
            let (next, _) = Numbered::pair(later.first()?, later.get(1)?)?;
            // Hosts are numbered from 0 or from 1.
            (
                next,
                Some(most).filter(|most| (*most..=most + 1).contains(&next.number))?,
            )
        }
    };
    let next = next.padded_as(graph.host_names());
    let lost = |back: u32| LostAdapter {
        host: next.plus(-i64::from(back)).map(Text::from),
        ..LostAdapter::default()
    };
    (count <= most).then(|| (1..=count).rev().map(lost).collect())
}
