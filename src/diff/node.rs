//! Compares the facts of two nodes.

use super::facts::{Answer, Facts, Key, Nature, PRESENT, Value};
use super::{Change, ChangeId, Site, has_risen};
use crate::data::counters::Movement;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// A thing that only one of the two has.
#[derive(Clone, Copy)]
struct Lone<'a> {
    key: &'a Key,
    value: &'a Value,
}

/// What has gone comes first, and then what is new.
pub(super) fn compare(before: &Facts, after: &Facts, is_same_host: bool) -> Vec<Change> {
    let mut gone = Vec::new();
    let mut added = Vec::new();
    let mut others = Vec::new();
    for key in before.values.keys().merge(after.values.keys()).dedup() {
        let old = before.look_up(key);
        let new = after.look_up(key);
        let Some(value) = new.value().or(old.value()) else {
            continue;
        };
        if !is_change(value, old, new, is_same_host) {
            continue;
        }
        if !key.is_presence() {
            others.push(key.change(value, old.text(), new.text()));
        } else if new.value().is_none() {
            gone.push(Lone { key, value });
        } else {
            added.push(Lone { key, value });
        }
    }
    let mut changes = Vec::new();
    for branch in branches(&gone) {
        let change = branch_change(&branch, before, Some(PRESENT), None);
        changes.push(with_port_above(change, branch[0].key, after));
    }
    for branch in branches(&added) {
        changes.push(branch_change(&branch, after, None, Some(PRESENT)));
    }
    changes.append(&mut others);
    changes
}

fn parent(place: &str) -> Option<&str> {
    Some(place.rsplit_once('/')?.0)
}

/// A card, or a bridge with all that is below it, comes and goes as one. The topmost is first.
fn branches<'a>(things: &[Lone<'a>]) -> Vec<Vec<Lone<'a>>> {
    let places: BTreeSet<&str> = things.iter().map(|thing| &*thing.key.place).collect();
    let mut by_top: BTreeMap<&str, Vec<Lone>> = BTreeMap::new();
    for &thing in things {
        let mut top = thing.key.place.as_str();
        while let Some(above) = parent(top).filter(|above| places.contains(above)) {
            top = above;
        }
        let card = top.rsplit_once('.').map_or(top, |(card, _)| card);
        by_top.entry(card).or_default().push(thing);
    }
    by_top.into_values().collect()
}

fn branch_change(
    branch: &[Lone],
    facts: &Facts,
    before: Option<&str>,
    after: Option<&str>,
) -> Change {
    let top = branch[0];
    // A function's own name has that of its RDMA device.
    let is_endpoint = |thing: &&Lone| {
        thing.key.topic.change_id() == top.key.topic.change_id()
            && !facts.bridges.contains_key(&thing.key.place)
    };
    let endpoints = branch[1..].iter().filter(is_endpoint);
    let mut change = top.key.change(top.value, before, after);
    let names = endpoints.map(|thing| &thing.value.what).join(", ");
    if !names.is_empty() {
        change.what += &format!(", with {names}");
    }
    change.about(
        branch
            .iter()
            .filter_map(|thing| thing.value.subject.clone()),
    )
}

/// Addresses shift when a device goes, so its own says nothing in the later snapshot.
fn with_port_above(change: Change, top: &Key, after: &Facts) -> Change {
    if change.id != ChangeId::PcieFunction {
        return change;
    }
    let port = parent(&top.place).and_then(|place| after.bridges.get(place));
    change.at(Site::Behind(port.cloned()))
}

fn is_change(latest: &Value, old: Answer, new: Answer, is_same_host: bool) -> bool {
    if old.is_unknown() || new.is_unknown() {
        return false;
    }
    match latest.nature {
        Nature::Setting => old.text() != new.text(),
        Nature::Identity => is_same_host && old.text() != new.text(),
        Nature::Counter(_) => is_same_host && movement(old, new).is_some_and(has_risen),
    }
}

fn movement(old: Answer, new: Answer) -> Option<Movement> {
    Some(Movement {
        before: old.count()?,
        after: new.count()?,
    })
}
