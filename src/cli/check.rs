//! `check`.

use super::Exit;
use super::args::{CheckArgs, FailOn};
use super::context::{Context, check_virt_flags};
use super::output::{Output, say};
use crate::checks::{Finding, Status, Verdict};
use crate::data::shell_word;
use crate::model::Model;
use crate::report::{Analysis, Details, Tone, findings, json, paths};
use crate::snapshot::Part;
use anyhow::Result;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

pub fn run(context: &Context, args: &CheckArgs, out: &mut Output) -> Result<Exit> {
    let policy = Arc::new(context.policy()?);
    let parts = Part::all_usual(context.shared.hops_or(policy.hops(1)));
    let snapshot = context.collect_over(&parts, args.interval)?;
    let analysis = Analysis::new(snapshot.into(), &context.options, &policy, None);
    let verdict = &analysis.verdict;
    check_virt_flags(&analysis.model)?;
    if out.wants_json {
        out.json(json::findings(verdict), &analysis.model.snapshot)?;
    } else {
        let mut findings = verdict.all().peekable();
        while let Some(finding) = findings.next() {
            let is_fix_next = findings
                .peek()
                .is_some_and(|next| next.has_same_fix_as(finding));
            print_finding(finding, is_fix_next, out)?;
        }
        out.flush()?;
        if io::stdout().is_terminal() {
            conclude(&analysis, out);
        }
    }
    Ok(exit_for(verdict, args.fail_on))
}

/// Findings that share a fix have it once, after the last of them.
fn print_finding(finding: &Finding, is_fix_next: bool, out: &mut Output) -> io::Result<()> {
    let status = out.paint(finding.status.name(), finding.status.into());
    writeln!(out, "{status}\t{}", finding.message)?;
    let mut details = Details::default();
    details.evidence(finding);
    if !is_fix_next {
        details.remedy(finding);
    }
    out.details("\t", &details)
}

fn exit_for(verdict: &Verdict, fail_on: FailOn) -> Exit {
    let has_fatal_warning = fail_on == FailOn::Warn && verdict.count(Status::Warn) > 0;
    if verdict.count(Status::Fail) > 0 || has_fatal_warning {
        Exit::Failed
    } else if verdict.count(Status::Unknown) > 0 {
        Exit::Incomplete
    } else {
        Exit::Done
    }
}

/// Sums up for a person, and says what to try next if nothing failed.
fn conclude(analysis: &Analysis, out: &Output) {
    let summary = findings::summary(&analysis.verdict);
    say!("");
    say!("{}", out.paint(&summary.text, Tone::Plain));
    if analysis.verdict.count(Status::Fail) == 0 {
        suggest_measuring(&analysis.model);
    }
}

fn suggest_measuring(model: &Model) {
    let mut pairs = model.pairing.pairs();
    if let Some(port) = pairs.find_map(|pair| paths::port_of(model, pair.nic)) {
        say!(
            "If it is still slow, measure it, here and on a second node: \
             ib_write_bw -d {} --use_cuda=0 -a --report_gbits",
            shell_word(&port.device.name)
        );
    }
}
