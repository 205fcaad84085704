//! What a rule has to say.

use super::rules::Rule;
pub use crate::data::Subject;
use crate::data::counted;
use crate::data::fabric::PortRef;
use crate::model::graph::Graph;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;

/// More links than this with one and the same fault have one cause, and get one finding.
pub const CROWD: usize = 32;
const EVIDENCE_LINES: usize = 12;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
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
        ["FAIL", "WARN", "UNKNOWN", "NOTE", "OK"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub status: Status,
    /// The thing at fault first.
    pub subjects: Vec<Subject>,
    /// How many of `subjects` are at fault. The rest suffer from it.
    at_fault: usize,
    pub message: String,
    /// A few words, for a table's cell.
    pub brief: String,
    pub evidence: Vec<String>,
    advice: Option<String>,
    /// To paste into a shell.
    pub commands: Vec<String>,
}

impl Finding {
    pub(super) fn blame(&mut self, subjects: impl IntoIterator<Item = Subject>) -> &mut Self {
        self.subjects.extend(subjects);
        self.at_fault = self.subjects.len();
        self
    }

    pub(super) fn blame_pci(
        &mut self,
        tree: &Tree,
        ids: impl IntoIterator<Item = Id>,
    ) -> &mut Self {
        self.blame(ids.into_iter().map(|id| Subject::Pci(tree[id].address)))
    }

    pub(super) fn affects(&mut self, tree: &Tree, ids: impl IntoIterator<Item = Id>) -> &mut Self {
        self.subjects
            .extend(ids.into_iter().map(|id| Subject::Pci(tree[id].address)));
        self.subjects = std::mem::take(&mut self.subjects)
            .into_iter()
            .unique()
            .collect();
        self.at_fault = self.at_fault.min(self.subjects.len());
        self
    }

    pub(super) fn brief(&mut self, text: impl Into<String>) -> &mut Self {
        self.brief = text.into();
        self
    }

    /// Only the first lines are formatted and kept.
    pub(super) fn evidence(
        &mut self,
        mut lines: impl ExactSizeIterator<Item = String>,
    ) -> &mut Self {
        self.evidence.extend(lines.by_ref().take(EVIDENCE_LINES));
        self.evidence.extend(
            (lines.len() > 0)
                .then(|| format!("and {} more; --json has every subject", lines.len())),
        );
        self
    }

    pub(super) fn because(&mut self, line: impl Into<String>) -> &mut Self {
        self.evidence.push(line.into());
        self
    }

    pub(super) fn advise(&mut self, text: impl Into<String>) -> &mut Self {
        self.advice = Some(text.into());
        self
    }

    pub(super) fn command(&mut self, line: impl Into<String>) -> &mut Self {
        self.commands.push(line.into());
        self
    }

    /// Whether it puts the fault on `subject`, and does not merely mention it.
    pub fn blames(&self, subject: &Subject) -> bool {
        self.subjects[..self.at_fault].contains(subject)
    }

    /// What to do, in words. A note has advice only if it was given some.
    pub fn advice(&self) -> Option<&str> {
        self.advice
            .as_deref()
            .or(self.status.is_problem().then_some(self.rule.fix))
            .filter(|advice| !advice.is_empty())
    }

    pub fn consequence(&self) -> Option<&'static str> {
        Some(self.rule.consequence).filter(|text| self.status.is_problem() && !text.is_empty())
    }
}

#[derive(Default)]
pub(super) struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(
        &mut self,
        rule: &'static Rule,
        status: Status,
        message: impl Into<String>,
    ) -> &mut Finding {
        let (subjects, evidence, commands) = Default::default();
        let (message, brief) = (message.into(), String::new());
        self.0.push_mut(Finding {
            rule,
            status,
            subjects,
            at_fault: 0,
            message,
            brief,
            evidence,
            advice: None,
            commands,
        })
    }

    pub fn has_problem(&self, rule: &Rule) -> bool {
        self.0
            .iter()
            .any(|finding| finding.rule.id == rule.id && finding.status.is_problem())
    }

    /// Says that the rule passed, if it looked at anything and found no problem.
    pub fn passed(&mut self, rule: &'static Rule, count: usize, noun: &str) {
        if count > 0 && !self.has_problem(rule) {
            self.add(
                rule,
                Status::Ok,
                format!("{} ({})", rule.passed, counted(count, noun)),
            );
        }
    }

    /// Reports links that share a fault, one by one, or as one finding if they are more than `crowd`.
    /// `says` follows the link's name, or their number.
    pub fn add_links(
        &mut self,
        graph: &Graph,
        (rule, status): (&'static Rule, Status),
        links: &[PortRef],
        crowd: usize,
        says: &str,
        brief: &str,
    ) {
        for group in links.chunks(if links.len() > crowd { links.len() } else { 1 }) {
            let name = if let [link] = group {
                graph.describe_link(*link)
            } else {
                counted(group.len(), "link")
            };
            let finding = self.add(rule, status, format!("{name}: {says}"));
            finding
                .brief(brief)
                .blame(group.iter().flat_map(|link| graph.link_subjects(*link)));
            if group.len() > 1 {
                finding.evidence(group.iter().map(|link| graph.describe_link(*link)));
            }
        }
    }
}
