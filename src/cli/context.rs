//! What every command starts from: its source, and a way to collect from it.

use super::Exit;
use super::args::Shared;
use super::output::say;
use crate::backend::{Node, Part, Remote, Source, Ssh, SweepOptions, files};
use crate::change::Machine;
use crate::data::Coverage;
use crate::files::{Disk, Files};
use crate::formats::{self, name_map};
use crate::mad::Progress;
use crate::model::layout::LayoutKind;
use crate::model::{Model, NameMap, Options};
use crate::snapshot::Snapshot;
use anyhow::{Context as _, Result, anyhow, bail};
use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const DEFAULT_NAME_MAPS: [&str; 2] = ["/etc/rdma/ib-node-name-map", "/etc/opensm/ib-node-name-map"];

pub struct Context<'a> {
    pub shared: &'a Shared,
    pub source: Source,
    pub options: Options,
}

impl<'a> Context<'a> {
    pub fn new(shared: &'a Shared) -> Result<Self> {
        Self::sweeping(shared, shared.sweep_choices()?.with_defaults())
    }

    pub fn sweeping(shared: &'a Shared, sweep: SweepOptions) -> Result<Self> {
        let source = open_source(shared, sweep)?;
        let names = match (&shared.node_name_map, &source) {
            (Some(path), _) => {
                name_map::read(&files::with_input(path, |input| formats::read_text(input))?)
                    .with_context(|| path.display().to_string())?
            }
            (None, Source::Node(node)) => default_names(node.machine()),
            (None, _) => NameMap::new(),
        };
        let virtualised = (shared.virt || shared.no_virt).then_some(shared.virt);
        Ok(Self {
            shared,
            source,
            options: Options {
                virtualised,
                names: Arc::new(names),
            },
        })
    }

    pub fn sweep(&self, default_hops: Option<u8>) -> Part {
        Part::Fabric {
            hops: self.shared.hops_or(default_hops),
        }
    }

    /// Shows progress on a terminal, once it has taken long enough to need it.
    pub fn collect(&self, parts: &[Part]) -> Result<Snapshot> {
        let progress = &Progress::default();
        let (finished, watch) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            if std::io::stderr().is_terminal()
                && self.source.is_live()
                && parts.iter().any(|part| part.progress_noun().is_some())
            {
                scope.spawn(move || {
                    let mut spinner = None;
                    while watch.recv_timeout(Duration::from_millis(if spinner.is_none() {
                        400
                    } else {
                        100
                    })) == Err(RecvTimeoutError::Timeout)
                    {
                        let spinner =
                            spinner.get_or_insert_with(indicatif::ProgressBar::new_spinner);
                        spinner.set_message(format!(
                            "reading the subnet: {} so far",
                            progress.done.load(Relaxed)
                        ));
                        spinner.tick();
                    }
                    spinner.inspect(indicatif::ProgressBar::finish_and_clear);
                });
            }
            let _finished = finished;
            self.source.collect(parts, progress)
        })
    }

    /// Collects `again` a second time, `interval` later.
    pub fn collect_twice(
        &self,
        parts: &[Part],
        again: &[Part],
        interval: Option<Duration>,
    ) -> Result<Snapshot> {
        if interval.is_some() && !self.source.is_live() {
            bail!(
                "--interval needs a live source. To see what rose between two dumps, use rdmascope diff"
            );
        }
        let mut snapshot = self.collect(parts)?;
        if let Some(interval) = interval {
            std::thread::sleep(interval);
            snapshot.update(self.collect(again)?);
        }
        Ok(snapshot)
    }

    pub fn model(&self, parts: &[Part]) -> Result<Model> {
        Ok(Model::build(self.collect(parts)?, &self.options, None))
    }

    pub fn machine(&self) -> Result<&dyn Machine> {
        self.source
            .machine()
            .map_err(|reason| anyhow!("nothing was changed: {reason}"))
    }
}

fn open_source(shared: &Shared, sweep: SweepOptions) -> Result<Source> {
    let mut node = match (&shared.ssh, &shared.root) {
        _ if !shared.files.is_empty() => return Ok(Source::Files(shared.files.clone())),
        (Some(host), _) => {
            let program =
                shlex::split(&shared.ssh_command).context("--ssh-command has an unclosed quote")?;
            let has_verb = shared
                .remote_command
                .split_whitespace()
                .any(|word| word == "serve");
            let remote_command = format!(
                "{}{}",
                shared.remote_command,
                if has_verb { "" } else { " serve" }
            );
            return Ok(Source::Remote(Remote::connect(Ssh {
                host: host.clone(),
                program,
                remote_command,
                sweep,
            })?));
        }
        (_, Some(root)) => {
            let disk = Disk::under(root).with_context(|| format!("--root {}", root.display()))?;
            if disk
                .list("/sys")
                .and(Ok(()))
                .or(disk.list("/proc").map(drop))
                .is_err()
            {
                bail!(
                    "--root {}: it has neither sys nor proc in it",
                    root.display()
                );
            }
            Node::on_disk(disk, sweep)
        }
        _ if shared.demo => Node::demo(sweep),
        _ => Node::on_disk(Disk::default(), sweep),
    };
    node.read_only = shared.read_only;
    Ok(Source::Node(node.into()))
}

fn default_names(files: &dyn Files) -> NameMap {
    let found = DEFAULT_NAME_MAPS
        .iter()
        .find_map(|path| Some((path, files.read_text(path, 64 << 20).ok()?)));
    let read = found.map(|(path, text)| {
        name_map::read(&text).inspect_err(|error| say!("warning: {path} is not used: {error}"))
    });
    read.and_then(Result::ok).unwrap_or_default()
}

/// Says what a section lacks, and whether that makes the result incomplete.
pub fn report_gap(name: &str, coverage: &Coverage, ask_for: &str) -> Exit {
    match coverage {
        Coverage::Complete => {}
        Coverage::Absent => {
            say!("note: this source holds no {name}. Ask for the output of: {ask_for}")
        }
        Coverage::NotApplicable(gap) => say!("note: no {name}: {gap}"),
        Coverage::Partial(gap) | Coverage::Unavailable(gap) => say!("warning: {name}: {gap}"),
    }
    if coverage.shortfall().is_some() {
        Exit::Incomplete
    } else {
        Exit::Done
    }
}

/// Warns of everything that should have been readable and was not.
pub fn report_shortfalls(snapshot: &Snapshot) -> Exit {
    let short = snapshot
        .sections()
        .into_iter()
        .filter(|(_, coverage, _)| coverage.shortfall().is_some());
    short
        .map(|(name, coverage, _)| report_gap(name, coverage, ""))
        .max()
        .unwrap_or(Exit::Done)
}

pub fn check_virt_flags(model: &Model) -> Result<()> {
    if model.layout.kind == LayoutKind::DataDirect && model.options.virtualised.is_some() {
        bail!(
            "--virt and --no-virt do not apply to a Data Direct platform, which needs the same settings either way"
        );
    }
    Ok(())
}
