//! A cause, in words.

use super::causes::Cause;
use super::measures::{self, Measures};
use super::observation::{Target, subjects_of};
use super::rules::Rule;
use super::words::{self, Words};
use crate::data::{Subject, Text, natural_key};
use crate::model::Model;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Serialize;
use strum::IntoStaticStr;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Fail,
    Warn,
    Unknown,
    Note,
    Ok,
}

impl Status {
    pub fn is_problem(self) -> bool {
        self <= Self::Unknown
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What is wrong or right, where, and what to do.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub status: Status,
    /// The things at fault first.
    pub subjects: Vec<Subject>,
    /// How many of `subjects` are at fault. The rest suffer from it.
    at_fault: usize,
    /// The hosts that it affects, in order of name.
    pub hosts: Vec<Text>,
    pub measures: Measures,
    /// The reason for which it is only a note.
    pub accepted: Option<Text>,
    pub message: String,
    /// A few words, for a table's cell.
    pub brief: String,
    pub evidence: Vec<String>,
    advice: Option<String>,
    /// To paste into a shell.
    pub commands: Vec<String>,
    /// The findings that this one stands for, if it is a heading over several.
    parts: Vec<Finding>,
}

impl Finding {
    pub(super) fn new(rule: &'static Rule, status: Status, words: Words) -> Self {
        Self {
            rule,
            status,
            subjects: Vec::new(),
            at_fault: 0,
            hosts: words.hosts,
            measures: Measures::new(),
            accepted: None,
            parts: Vec::new(),
            message: words.message,
            brief: words.brief,
            evidence: words.evidence,
            advice: words.advice,
            commands: words.commands,
        }
    }

    pub(super) fn of(cause: &Cause, model: &Model) -> Self {
        let first = cause.first();
        let mut finding = Self::new(first.rule, first.status, words::of(cause, model));
        let mut blamed = subjects_of(cause.blamed(), model);
        let mut affected = subjects_of(cause.affected(), model);
        let mut seen = FxHashSet::default();
        seen.reserve(blamed.len() + affected.len());
        blamed.retain(|subject| seen.insert(subject.clone()));
        affected.retain(|subject| seen.insert(subject.clone()));
        finding.measures = measures::of(cause);
        finding.at_fault = blamed.len();
        finding.subjects = blamed;
        finding.subjects.append(&mut affected);
        finding.add_hosts(hosts_at(cause.blamed(), model));
        if let Some(reason) = &first.accepted {
            finding.status = Status::Note;
            finding.evidence.insert(0, format!("Accepted: {reason}"));
            finding.accepted = Some(reason.clone());
        }
        finding
    }

    /// Whether something is wrong, even if it is let pass.
    pub(super) fn is_fault(&self) -> bool {
        self.status.is_problem() || self.accepted.is_some()
    }

    /// Takes in another finding that has the same cause.
    pub(super) fn absorb(&mut self, echo: &Self) {
        self.evidence.push(format!("{}.", echo.message));
        self.subjects.extend(echo.subjects.iter().cloned());
        if self.accepted.is_none() {
            self.status = self.status.min(echo.status);
        }
    }

    /// One heading and one fix, over findings that have the same.
    pub(super) fn over(parts: Vec<Finding>, message: String) -> Self {
        let blamed = parts
            .iter()
            .flat_map(|part| &part.subjects[..part.at_fault]);
        let mut subjects = blamed.unique().cloned().collect_vec();
        let at_fault = subjects.len();
        subjects.extend(parts.iter().flat_map(|part| part.subjects.iter().cloned()));
        Self {
            subjects: subjects.into_iter().unique().collect(),
            at_fault,
            message,
            evidence: parts.iter().map(|part| part.message.clone()).collect(),
            commands: parts
                .iter()
                .flat_map(|part| &part.commands)
                .unique()
                .cloned()
                .collect(),
            measures: Measures::new(),
            ..parts[0].clone()
        }
        .with_parts(parts)
    }

    fn with_parts(self, parts: Vec<Finding>) -> Self {
        Self { parts, ..self }
    }

    /// The findings that it stands for: itself, unless it is a heading.
    pub fn parts(&self) -> &[Finding] {
        if self.parts.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.parts
        }
    }

    /// Whether the two call for the same words after their evidence.
    pub(crate) fn has_same_fix_as(&self, other: &Self) -> bool {
        self.rule == other.rule
            && self.status == other.status
            && self.advice == other.advice
            && self.commands == other.commands
    }

    pub(super) fn add_hosts<'a>(&mut self, names: impl IntoIterator<Item = &'a Text>) {
        self.hosts.extend(names.into_iter().cloned());
        self.hosts.sort_by_cached_key(|name| natural_key(name));
        self.hosts.dedup();
    }

    /// Whether it puts the fault on `subject`, and does not merely mention it.
    pub(crate) fn blames(&self, subject: &Subject) -> bool {
        self.subjects[..self.at_fault].contains(subject)
    }

    /// What to do, in words. A note has advice only if it was given some.
    pub(crate) fn advice(&self) -> Option<&str> {
        let usual = if self.status.is_problem() {
            self.rule.fix
        } else {
            ""
        };
        Some(self.advice.as_deref().unwrap_or(usual)).filter(|advice| !advice.is_empty())
    }

    /// Only a problem has one.
    pub(crate) fn consequence(&self) -> Option<&'static str> {
        let has_one = self.status.is_problem() && !self.rule.consequence.is_empty();
        has_one.then_some(self.rule.consequence)
    }
}

/// The hosts whose adapters are among the subnet's targets.
fn hosts_at<'a>(targets: impl Iterator<Item = &'a Target>, model: &Model) -> FxHashSet<&Text> {
    let graph = &model.graph;
    let mut hosts = FxHashSet::default();
    for target in targets {
        match *target {
            Target::Node(id) => hosts.extend(graph.host_name(id)),
            Target::Port(at) => hosts.extend(graph.host_name(at.node)),
            Target::Link(at) => {
                let ends = graph.fabric.ends(at);
                hosts.extend(ends.filter_map(|end| graph.host_name(end.node)));
            }
            _ => {}
        }
    }
    hosts
}
