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
use crate::snapshot::Snapshot;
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

impl Standing {
    fn tone(self) -> Tone {
        match self {
            Self::Agrees => Tone::Good,
            Self::PartlyRead | Self::StandsOut => Tone::Warn,
        }
    }
}

/// Dumps with one standing and the same changes.
struct Line {
    standing: Standing,
    dumps: Vec<DumpId>,
    changes: Vec<Change>,
}

impl Line {
    fn heading(&self, hosts: usize) -> String {
        let mut count = counted(hosts, "host");
        if self.dumps.len() > hosts {
            count += &format!(" ({} dumps)", self.dumps.len());
        }
        match self.standing {
            Standing::Agrees => format!("{count} in agreement"),
            Standing::PartlyRead => format!("{count} read only in part, with no difference there"),
            Standing::StandsOut => format!("{count} standing out (usual -> here)"),
        }
    }
}

pub(super) fn run(paths: &[PathBuf], options: &Options, out: &mut Output) -> Result<Exit> {
    let survey = Survey::of(paths, options);
    let lines = survey.lines();
    let labels = Labels::of(&survey);
    if out.wants_json {
        print_json(&lines, &labels, out)?;
    } else {
        print_text(&lines, &labels, out)?;
    }
    let has_odd_host = lines
        .iter()
        .any(|line| line.standing == Standing::StandsOut);
    if survey.has_unreadable_file {
        Ok(Exit::Error)
    } else if has_odd_host {
        Ok(Exit::Differs)
    } else if !survey.gaps.is_empty() {
        Ok(Exit::Incomplete)
    } else {
        Ok(Exit::Done)
    }
}

/// All that is kept of a file once it has been read.
struct Summary {
    member: Member,
    dump: Dump,
    gaps: Vec<SectionGap>,
}

fn read(path: &Path, options: &Options) -> Result<Summary> {
    let file = path.display().to_string();
    let model = Model::build(files::open(path)?, options, None);
    let Some(member) = Member::of(&model) else {
        bail!("{file} holds nothing about a host. Compare subnets two at a time");
    };
    let gaps = gaps_in(&file, &model.snapshot);
    let dump = Dump {
        file,
        host_name: member.name.clone(),
        is_whole: is_host_whole(&model.snapshot),
    };
    Ok(Summary { member, dump, gaps })
}

fn is_host_whole(snapshot: &Snapshot) -> bool {
    let compared = [
        &snapshot.host.coverage,
        &snapshot.pci.coverage,
        &snapshot.rdma.coverage,
        &snapshot.congestion.coverage,
    ];
    compared
        .iter()
        .all(|coverage| coverage.shortfall().is_none())
}

impl Survey {
    fn of(paths: &[PathBuf], options: &Options) -> Self {
        let mut survey = Self::default();
        for batch in paths.chunks(BATCH) {
            let outcomes: Vec<_> = batch.par_iter().map(|path| read(path, options)).collect();
            for (path, outcome) in batch.iter().zip(outcomes) {
                match outcome {
                    Ok(summary) => survey.add(summary),
                    // One host that failed to send its dump must not hide the others.
                    Err(error) => survey.add_unreadable(path, &error),
                }
            }
        }
        survey
    }

    fn add(&mut self, summary: Summary) {
        warn_of(&summary.gaps);
        self.fleet.add(summary.member);
        self.dumps.push(summary.dump);
        self.gaps.extend(summary.gaps);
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
        match &first.host_name {
            Some(name) if self.has_names => name,
            _ => &first.file,
        }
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
        let mut names = Vec::new();
        for (host, files) in self.files_by_host(dumps) {
            let name = self.host(host);
            if files.len() == self.dump_counts[&host] {
                names.push(name.to_owned());
            } else {
                names.push(format!("{name} ({})", files.join(", ")));
            }
        }
        names
    }
}

/// A change or a group, with the hosts that it is about.
#[derive(Serialize)]
struct WithMembers<'a, T> {
    #[serde(flatten)]
    item: T,
    #[serde(flatten)]
    members: Members<'a>,
}

fn print_json(lines: &[Line], labels: &Labels, out: &mut Output) -> io::Result<()> {
    let mut changes = Vec::new();
    let mut groups = Vec::new();
    for line in lines {
        if line.standing == Standing::PartlyRead {
            continue;
        }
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
        let heading = out.paint(&line.heading(names.len()), line.standing.tone());
        if line.standing == Standing::Agrees && names.len() > NAMES_SHOWN {
            names.truncate(NAMES_SHOWN);
            names.push("...".into());
        }
        if line.standing == Standing::StandsOut {
            writeln!(out)?;
        }
        writeln!(out, "{heading}: {}", printable(&names.join(", ")))?;
        for change in &line.changes {
            print_change("  ", change, out)?;
        }
    }
    Ok(())
}
