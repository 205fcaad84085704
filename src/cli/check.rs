//! `check`.

use super::Exit;
use super::args::CheckArgs;
use super::context::{Context, check_virt_flags};
use super::output::{Output, say};
use crate::backend::Part;
use crate::checks::{Status, Verdict};
use crate::data::shell_word;
use crate::report::json::{self, Each};
use crate::report::{Analysis, Details, findings, paths};
use anyhow::Result;
use std::io::{IsTerminal, Write};

pub fn run(context: &Context, args: &CheckArgs, out: &mut Output) -> Result<Exit> {
    let parts = Part::all_usual(context.shared.hops_or(Some(1)));
    let snapshot = context.collect_over(&parts, args.interval)?;
    let analysis = Analysis::of(snapshot, &context.options);
    let verdict = &analysis.verdict;
    check_virt_flags(&analysis.model)?;
    if out.wants_json {
        print_json(&analysis, out)?;
    } else {
        for finding in verdict.all() {
            writeln!(
                out,
                "{}\t{}",
                out.paint(finding.status.name(), finding.status.into()),
                finding.message
            )?;
            let mut details = Details::default();
            details.explain(finding);
            out.details("\t", &details)?;
        }
        out.flush()?;
        if std::io::stdout().is_terminal() {
            conclude(&analysis, out);
        }
    }
    Ok(exit_for(verdict))
}

pub fn print_json(analysis: &Analysis, out: &mut Output) -> std::io::Result<()> {
    let body = std::collections::BTreeMap::from([(
        "findings",
        Each(|| analysis.verdict.all().map(json::finding)),
    )]);
    out.json(body, &analysis.model.snapshot)
}

fn exit_for(verdict: &Verdict) -> Exit {
    match (verdict.count(Status::Fail), verdict.count(Status::Unknown)) {
        (1.., _) => Exit::Failed,
        (_, 1..) => Exit::Incomplete,
        _ => Exit::Done,
    }
}

fn conclude(analysis: &Analysis, out: &Output) {
    let model = &analysis.model;
    say!("");
    say!(
        "{}",
        out.paint(
            &findings::summary(&analysis.verdict).text,
            Default::default()
        )
    );
    let port = model
        .pairing
        .pairs()
        .find_map(|pair| paths::port_of(model, pair.nic));
    if let Some((device, _)) = port.filter(|_| analysis.verdict.count(Status::Fail) == 0) {
        say!(
            "If it is still slow, measure it, here and on a second node: ib_write_bw -d {} --use_cuda=0 -a --report_gbits",
            shell_word(&device.name)
        );
    }
}
