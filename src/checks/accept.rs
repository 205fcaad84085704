//! Marks the observations that the accept file names. It comes before they are joined, so that
//! accepting one cable hides no other.

use super::judge::Fault;
use super::judge::cabling::CablingFault;
use super::observation::{Observation, Target, subjects_of};
use super::rules::ACCEPT_UNUSED;
use super::words::Words;
use super::{Finding, Status};
use crate::data::accepted::{Acceptance, Accepted};
use crate::data::{Subject, Text};
use crate::model::Model;
use crate::model::cabling::Defect;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The lines of the entries that matched.
pub(super) type Used = FxHashSet<usize>;

/// The entries for one rule that are in force.
#[derive(Default)]
struct Entries<'a> {
    for_any: Vec<&'a Acceptance>,
    by_subject: FxHashMap<&'a Subject, Vec<&'a Acceptance>>,
}

struct Acceptor<'a> {
    entries: &'a Entries<'a>,
    model: &'a Model,
    used: &'a mut Used,
}

pub(super) fn mark(
    observations: &mut Vec<Observation>,
    accepted: &Accepted,
    model: &Model,
) -> Used {
    let mut used = Used::default();
    let by_id = in_force(accepted);
    if by_id.is_empty() {
        return used;
    }
    for observation in std::mem::take(observations) {
        match by_id.get(observation.rule.id) {
            Some(entries) if observation.status != Status::Ok => {
                let mut acceptor = Acceptor {
                    entries,
                    model,
                    used: &mut used,
                };
                observations.extend(acceptor.mark(observation));
            }
            _ => observations.push(observation),
        }
    }
    used
}

fn in_force(accepted: &Accepted) -> FxHashMap<&str, Entries<'_>> {
    let mut by_id: FxHashMap<&str, Entries> = FxHashMap::default();
    for entry in &accepted.entries {
        if entry.has_expired(accepted.today) {
            continue;
        }
        let entries = by_id.entry(entry.id).or_default();
        match &entry.subject {
            Some(subject) => entries.by_subject.entry(subject).or_default().push(entry),
            None => entries.for_any.push(entry),
        }
    }
    by_id
}

impl Acceptor<'_> {
    /// It comes back in parts if only some of it is accepted.
    fn mark(&mut self, mut whole: Observation) -> Vec<Observation> {
        if let Fault::Cabling(fault) = &*whole.fault {
            return self.mark_defect(&whole, fault);
        }
        if whole.is_divisible {
            return self.mark_each_target(&whole);
        }
        whole.accepted = self.reason_for(whole.blamed.iter().chain(&whole.affected));
        vec![whole]
    }

    fn mark_each_target(&mut self, whole: &Observation) -> Vec<Observation> {
        let mut by_reason: BTreeMap<Option<Text>, Vec<Target>> = BTreeMap::new();
        for target in &whole.blamed {
            let reason = self.reason_for([target]);
            by_reason.entry(reason).or_default().push(target.clone());
        }
        let part = |(accepted, blamed)| Observation {
            accepted,
            ..whole.part(blamed)
        };
        by_reason.into_iter().map(part).collect()
    }

    fn mark_defect(&mut self, whole: &Observation, fault: &CablingFault) -> Vec<Observation> {
        let mut by_reason: BTreeMap<Option<Text>, Defect> = BTreeMap::new();
        for part in fault.defect.divided() {
            by_reason
                .entry(self.reason_for(&Target::all_of(&part)))
                .and_modify(|defect| defect.absorb(&part))
                .or_insert(part);
        }
        let part = |(accepted, defect): (Option<Text>, Defect)| {
            let blamed = Target::all_of(&defect);
            let fault = CablingFault {
                defect: Box::new(defect),
                source: fault.source.clone(),
            };
            Observation {
                accepted,
                fault: Rc::new(fault.into()),
                ..whole.part(blamed)
            }
        };
        by_reason.into_iter().map(part).collect()
    }

    /// An entry with a subject gives the reason before one without.
    fn reason_for<'t>(&mut self, targets: impl IntoIterator<Item = &'t Target>) -> Option<Text> {
        let mut matches: Vec<&Acceptance> = Vec::new();
        for subject in subjects_of(targets, self.model) {
            let entries = self.entries.by_subject.get(&subject.in_lower_case());
            matches.extend(entries.into_iter().flatten());
        }
        matches.extend(&self.entries.for_any);
        self.used.extend(matches.iter().map(|entry| entry.line));
        matches.first().map(|entry| entry.reason.clone())
    }
}

/// A note for each entry that lets nothing pass.
pub(super) fn unused(accepted: &Accepted, used: &Used) -> Vec<Finding> {
    let is_unused = |entry: &&Acceptance| !used.contains(&entry.line);
    let entries = accepted.entries.iter().filter(is_unused);
    entries.map(|entry| unused_note(accepted, entry)).collect()
}

fn unused_note(accepted: &Accepted, entry: &Acceptance) -> Finding {
    let fate = match entry.until.filter(|_| entry.has_expired(accepted.today)) {
        Some(last_day) => format!("expired after {last_day}"),
        None => "matches no finding".to_owned(),
    };
    let at = entry
        .subject
        .as_ref()
        .map(|subject| format!(" at {subject}"));
    let message = format!(
        "{}, line {}: the entry for {}{} {fate} ({})",
        accepted.file,
        entry.line,
        entry.id,
        at.unwrap_or_default(),
        entry.reason
    );
    Finding::new(&ACCEPT_UNUSED, Status::Note, Words::new(message))
}
