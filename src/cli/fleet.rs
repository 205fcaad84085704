//! `diff` among three files or more.

use super::Exit;
use super::diff::{gaps_in, print_change, warn_of};
use super::output::{Output, say};
use crate::backend::files;
use crate::data::{Text, counted, printable};
use crate::diff::Change;
use crate::diff::fleet::{DumpId, Fleet, HostId, Member};
use crate::model::{Model, Options};
use crate::report::Tone;
use crate::report::json::SectionGap;
use anyhow::{Result, bail};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// So many files are in memory at once.
const BATCH: usize = 64;
/// Of hosts that agree, so many are named.
const NAMES_SHOWN: usize = 4;

struct Dump {
    file: String,
    host_name: Option<Text>,
    /// Whether all that it says of the host itself could be read.
    is_whole: bool,
}

#[derive(Default)]
struct Survey {
    fleet: Fleet,
    dumps: Vec<Dump>,
    gaps: Vec<SectionGap>,
    has_unreadable_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Agrees,
    /// It differs in nothing that could be read, which is no agreement.
    PartlyRead,
    StandsOut,
}

/// Dumps with one standing and the same changes.
struct Line {
    standing: Standing,
    dumps: Vec<DumpId>,
    changes: Vec<Change>,
}

pub fn run(paths: &[PathBuf], options: &Options, out: &mut Output) -> Result<Exit> {
    let survey = Survey::of(paths, options);
    let lines = survey.lines();
    let labels = Labels::of(&survey);
    if out.wants_json {
        print_json(&lines, &labels, out)?;
    } else {
        print_text(&lines, &labels, out)?;
    }
    let outcomes = [
        (survey.has_unreadable_file, Exit::Error),
        (!survey.gaps.is_empty(), Exit::Incomplete),
        (
            lines
                .iter()
                .any(|line| line.standing == Standing::StandsOut),
            Exit::Differs,
        ),
    ];
    Ok(outcomes
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, exit)| exit)
        .max()
        .unwrap_or(Exit::Done))
}

fn read(path: &Path, options: &Options) -> Result<(Member, Dump, Vec<SectionGap>)> {
    let model = Model::build(files::open(path)?, options, None);
    let Some(member) = Member::of(&model) else {
        bail!(
            "{} holds nothing about a host. Compare subnets two at a time",
            path.display()
        );
    };
    let snapshot = &model.snapshot;
    let compared = [
        &snapshot.host.coverage,
        &snapshot.pci.coverage,
        &snapshot.rdma.coverage,
        &snapshot.congestion.coverage,
    ];
    let is_whole = compared
        .iter()
        .all(|coverage| coverage.shortfall().is_none());
    let dump = Dump {
        file: path.display().to_string(),
        host_name: member.name.clone(),
        is_whole,
    };
    let gaps = gaps_in(&dump.file, snapshot);
    Ok((member, dump, gaps))
}

impl Survey {
    fn of(paths: &[PathBuf], options: &Options) -> Self {
        let mut survey = Self::default();
        for batch in paths.chunks(BATCH) {
            let outcomes: Vec<_> = batch.par_iter().map(|path| read(path, options)).collect();
            for (path, outcome) in batch.iter().zip(outcomes) {
                match outcome {
                    Ok((member, dump, gaps)) => {
                        warn_of(&gaps);
                        survey.fleet.add(member);
                        survey.dumps.push(dump);
                        survey.gaps.extend(gaps);
                    }
                    // One host that failed to send its dump must not hide the others.
                    Err(error) => survey.add_unreadable(path, &error),
                }
            }
        }
        survey
    }

    fn add_unreadable(&mut self, path: &Path, error: &anyhow::Error) {
        say!("rdmascope: {error:#}");
        self.has_unreadable_file = true;
        self.gaps.push(SectionGap {
            file: Some(path.display().to_string()),
            section: "file",
            reason: format!("{error:#}").into(),
            remedy: Text::default(),
        });
    }

    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for group in self.fleet.groups() {
            if group.changes.is_empty() {
                let (whole, partial) = group
                    .dumps
                    .iter()
                    .partition(|dump| self.dumps[**dump].is_whole);
                lines.push(Line {
                    standing: Standing::Agrees,
                    dumps: whole,
                    changes: Vec::new(),
                });
                lines.push(Line {
                    standing: Standing::PartlyRead,
                    dumps: partial,
                    changes: Vec::new(),
                });
            } else {
                lines.push(Line {
                    standing: Standing::StandsOut,
                    dumps: group.dumps,
                    changes: group.changes,
                });
            }
        }
        lines.retain(|line| !line.dumps.is_empty());
        lines
    }
}

/// What to call each host: its name, if every host has its own, and otherwise its first file.
struct Labels<'a> {
    survey: &'a Survey,
    has_names: bool,
    dump_counts: BTreeMap<HostId, usize>,
}

#[derive(Serialize)]
struct Members<'a> {
    hosts: Vec<&'a str>,
    files: Vec<&'a str>,
}

impl<'a> Labels<'a> {
    fn of(survey: &'a Survey) -> Self {
        let mut dump_counts = BTreeMap::new();
        for dump in 0..survey.dumps.len() {
            *dump_counts.entry(survey.fleet.host_of(dump)).or_default() += 1;
        }
        let names = || {
            dump_counts
                .keys()
                .map(|host: &HostId| &survey.dumps[*host].host_name)
        };
        let has_names = names().all(Option::is_some) && names().all_unique();
        Self {
            survey,
            has_names,
            dump_counts,
        }
    }

    fn host(&self, host: HostId) -> &'a str {
        let first = &self.survey.dumps[host];
        first
            .host_name
            .as_deref()
            .filter(|_| self.has_names)
            .unwrap_or(&first.file)
    }

    fn files_by_host(&self, dumps: &[DumpId]) -> BTreeMap<HostId, Vec<&'a str>> {
        let mut files: BTreeMap<HostId, Vec<&str>> = BTreeMap::new();
        for &dump in dumps {
            files
                .entry(self.survey.fleet.host_of(dump))
                .or_default()
                .push(&self.survey.dumps[dump].file);
        }
        files
    }

    fn members(&self, dumps: &[DumpId]) -> Members<'a> {
        Members {
            hosts: self
                .files_by_host(dumps)
                .into_keys()
                .map(|host| self.host(host))
                .collect(),
            files: dumps
                .iter()
                .map(|dump| self.survey.dumps[*dump].file.as_str())
                .collect(),
        }
    }

    /// A host whose dumps are not all here is named with those that are.
    fn in_words(&self, dumps: &[DumpId]) -> Vec<String> {
        let describe = |(host, files): (HostId, Vec<&str>)| {
            if files.len() == self.dump_counts[&host] {
                self.host(host).to_owned()
            } else {
                format!("{} ({})", self.host(host), files.join(", "))
            }
        };
        self.files_by_host(dumps)
            .into_iter()
            .map(describe)
            .collect()
    }
}

fn print_json(lines: &[Line], labels: &Labels, out: &mut Output) -> io::Result<()> {
    #[derive(Serialize)]
    struct WithMembers<'a, T> {
        #[serde(flatten)]
        item: T,
        #[serde(flatten)]
        members: Members<'a>,
    }
    let mut changes = Vec::new();
    let mut groups = Vec::new();
    for line in lines
        .iter()
        .filter(|line| line.standing != Standing::PartlyRead)
    {
        for change in &line.changes {
            changes.push(WithMembers {
                item: change,
                members: labels.members(&line.dumps),
            });
        }
        groups.push(WithMembers {
            item: json!({"changes": line.changes}),
            members: labels.members(&line.dumps),
        });
    }
    out.json_with_gaps(
        json!({"changes": changes, "groups": groups}),
        &labels.survey.gaps,
    )
}

fn print_text(lines: &[Line], labels: &Labels, out: &mut Output) -> io::Result<()> {
    for line in lines {
        let mut names = labels.in_words(&line.dumps);
        let mut count = counted(names.len(), "host");
        if line.dumps.len() > names.len() {
            count += &format!(" ({} dumps)", line.dumps.len());
        }
        let (heading, tone) = match line.standing {
            Standing::Agrees => (format!("{count} in agreement"), Tone::Good),
            Standing::PartlyRead => (
                format!("{count} read only in part, with no difference there"),
                Tone::Warn,
            ),
            Standing::StandsOut => (format!("{count} standing out (usual -> here)"), Tone::Warn),
        };
        if line.standing == Standing::Agrees && names.len() > NAMES_SHOWN {
            names.truncate(NAMES_SHOWN);
            names.push("...".into());
        }
        if line.standing == Standing::StandsOut {
            writeln!(out)?;
        }
        writeln!(
            out,
            "{}: {}",
            out.paint(&heading, tone),
            printable(&names.join(", "))
        )?;
        for change in &line.changes {
            print_change("  ", change, out)?;
        }
    }
    Ok(())
}
