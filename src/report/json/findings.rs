//! What `check` finds.

use super::LazyList;
use crate::checks::{Finding, Measures, Status, Verdict};
use crate::data::{Subject, Text};
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::Value;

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
    #[serde(serialize_with = "whole_numbers_plainly")]
    measures: &'a Measures,
    accepted: Option<&'a Text>,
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
        findings: LazyList(|| verdict.all().flat_map(Finding::parts).map(finding)),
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
        measures: &finding.measures,
        accepted: finding.accepted.as_ref(),
        message: &finding.message,
        evidence: &finding.evidence,
        consequence: finding.consequence(),
        fix: (!fix.is_empty()).then_some(fix),
        commands: &finding.commands,
    }
}

/// 4, and not 4.0.
fn whole_numbers_plainly<S: Serializer>(
    measures: &Measures,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let plain = |value: f64| {
        if value.fract() == 0.0 {
            Value::from(value as u64)
        } else {
            Value::from(value)
        }
    };
    serializer.collect_map(measures.iter().map(|(name, value)| (name, plain(*value))))
}
