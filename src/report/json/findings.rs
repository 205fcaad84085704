//! What `check` finds.

use super::LazyList;
use crate::checks::{Finding, Status, Verdict};
use crate::data::{Subject, Text};
use itertools::Itertools;
use serde::Serialize;

#[derive(Serialize)]
struct FindingsJson<L> {
    findings: L,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    id: &'a str,
    status: Status,
    subjects: &'a [Subject],
    hosts: &'a [Text],
    message: &'a str,
    evidence: &'a [String],
    consequence: Option<&'a str>,
    /// The advice, and then the commands, a line each.
    fix: Option<String>,
    commands: &'a [String],
}

/// Every finding, worst first.
pub fn findings(verdict: &Verdict) -> impl Serialize {
    FindingsJson {
        findings: LazyList(|| verdict.all().map(finding)),
    }
}

fn finding(finding: &Finding) -> FindingJson<'_> {
    let commands = finding.commands.iter().map(String::as_str);
    let fix = finding.advice().into_iter().chain(commands).join("\n");
    FindingJson {
        id: finding.rule.id,
        status: finding.status,
        subjects: &finding.subjects,
        hosts: &finding.hosts,
        message: &finding.message,
        evidence: &finding.evidence,
        consequence: finding.consequence(),
        fix: (!fix.is_empty()).then_some(fix),
        commands: &finding.commands,
    }
}
