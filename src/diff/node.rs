//! Compares the facts of two nodes.

use super::facts::{Answer, Facts, Nature, Value};
use super::{Change, has_risen};
use crate::data::counters::Movement;
use itertools::Itertools;

pub(super) fn compare(before: &Facts, after: &Facts, is_same_host: bool) -> Vec<Change> {
    let mut changes = Vec::new();
    for key in before.values.keys().merge(after.values.keys()).dedup() {
        let old = before.look_up(key);
        let new = after.look_up(key);
        if let Some(latest) = new.value().or(old.value())
            && is_change(latest, old, new, is_same_host)
        {
            changes.push(key.change(latest, old.text(), new.text()));
        }
    }
    changes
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
