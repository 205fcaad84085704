//! What every command starts from: its source, and a way to collect from it.

use super::Exit;
use super::args::Shared;
use super::output::say;
use crate::backend::{Collection, Node, Pending, Remote, Source, Ssh, SweepOptions, files, policy};
use crate::change::Machine;
use crate::checks::rules;
use crate::data::Coverage;
use crate::data::accepted::Accepted;
use crate::files::{Disk, Files};
use crate::formats::{self, name_map};
use crate::model::layout::LayoutKind;
use crate::model::{Model, NameMap, Options};
use crate::report::Policy;
use crate::snapshot::{Part, Snapshot};
use anyhow::{Context as _, Result, anyhow, bail};
use indicatif::ProgressBar;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const DEFAULT_NAME_MAPS: [&str; 2] = ["/etc/rdma/ib-node-name-map", "/etc/opensm/ib-node-name-map"];
const NAME_MAP_LIMIT: usize = 64 << 20;
const SPINNER_DELAY: Duration = Duration::from_millis(400);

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
            (Some(path), _) => read_names(path)?,
            (None, Source::Node(node)) => default_names(node.machine()),
            (None, _) => NameMap::new(),
        };
        let options = Options {
            virtualised: (shared.virt || shared.no_virt).then_some(shared.virt),
            names: Arc::new(names),
        };
        Ok(Self {
            shared,
            source,
            options,
        })
    }

    /// A node's own accept file is for that node, and not for a dump of another.
    pub fn accepted(&self) -> Result<Accepted> {
        let ids: Vec<&str> = rules::all().map(|rule| rule.id).collect();
        match (&self.shared.accept, &self.source) {
            (Some(path), _) => policy::open_accept_file(path, &ids),
            (None, Source::Node(node)) => policy::usual_accept_file(node.machine(), &ids),
            (None, _) => Ok(Accepted::default()),
        }
    }

    pub fn policy(&self) -> Result<Policy> {
        Ok(Policy {
            accepted: self.accepted()?,
            baselines: policy::open_baselines(&self.shared.baselines, &self.options)?,
            marked: None,
        })
    }

    pub fn sweep(&self, default_hops: Option<u8>) -> Part {
        Part::sweep(self.shared.hops_or(default_hops))
    }

    pub fn collect(&self, parts: &[Part]) -> Result<Snapshot> {
        self.collect_over(parts, None)
    }

    /// With an `interval`, counters are read twice.
    pub fn collect_over(&self, parts: &[Part], interval: Option<Duration>) -> Result<Snapshot> {
        let mut spinner = Spinner {
            started: Instant::now(),
            bar: None,
        };
        self.source
            .collect_with(Collection { parts, interval }, |pending| {
                spinner.show(pending)
            })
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

/// Shows progress on a terminal, once the subnet has taken long enough to need it.
struct Spinner {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Spinner {
    fn show(&mut self, pending: &[Pending]) {
        let Some(reading) = pending
            .iter()
            .find(|each| each.section.declaration().sends_mads())
        else {
            return;
        };
        if self.started.elapsed() >= SPINNER_DELAY && std::io::stderr().is_terminal() {
            let bar = self.bar.get_or_insert_with(ProgressBar::new_spinner);
            bar.set_message(format!("reading the subnet: {} so far", reading.done));
            bar.tick();
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn open_source(shared: &Shared, sweep: SweepOptions) -> Result<Source> {
    if !shared.files.is_empty() {
        return Ok(Source::Files(shared.files.clone()));
    }
    if let Some(host) = &shared.ssh {
        return connect(shared, host, sweep).map(Source::Remote);
    }
    let mut node = match &shared.root {
        Some(root) => Node::on_disk(open_root(root)?, sweep),
        None if shared.demo => Node::demo(sweep),
        None => Node::on_disk(Disk::default(), sweep),
    };
    node.read_only = shared.read_only;
    Ok(Source::Node(node.into()))
}

fn connect(shared: &Shared, host: &str, sweep: SweepOptions) -> Result<Remote> {
    let program =
        shlex::split(&shared.ssh_command).context("--ssh-command has an unclosed quote")?;
    let mut remote_command = shared.remote_command.clone();
    if !remote_command
        .split_whitespace()
        .any(|word| word == "serve")
    {
        remote_command.push_str(" serve");
    }
    Remote::connect(Ssh {
        host: host.to_owned(),
        program,
        remote_command,
        sweep,
    })
}

fn open_root(root: &Path) -> Result<Disk> {
    let disk = Disk::under(root).with_context(|| format!("--root {}", root.display()))?;
    if disk.list("/sys").is_err() && disk.list("/proc").is_err() {
        bail!(
            "--root {}: it has neither sys nor proc in it",
            root.display()
        );
    }
    Ok(disk)
}

fn read_names(path: &Path) -> Result<NameMap> {
    let text = files::with_input(path, |input| formats::read_text(input))?;
    name_map::read(&text).with_context(|| path.display().to_string())
}

fn default_names(files: &dyn Files) -> NameMap {
    for path in DEFAULT_NAME_MAPS {
        let Ok(text) = files.read_text(path, NAME_MAP_LIMIT) else {
            continue;
        };
        return name_map::read(&text).unwrap_or_else(|error| {
            say!("warning: {path} is not used: {error}");
            NameMap::new()
        });
    }
    NameMap::new()
}

/// Says what a section lacks, and whether that makes the result incomplete.
pub fn report_gap(name: &str, coverage: &Coverage, ask_for: &str) -> Exit {
    match coverage {
        Coverage::Complete => {}
        Coverage::Absent => {
            say!("note: this source holds no {name}. Ask for the output of: {ask_for}")
        }
        Coverage::NotApplicable(gap) => say!("note: no {name}: {gap}"),
        Coverage::Partial(gap) | Coverage::Unavailable(gap) => {
            say!("warning: {name}: {gap}");
            return Exit::Incomplete;
        }
    }
    Exit::Done
}

/// Warns of everything that should have been readable and was not.
pub fn report_shortfalls(snapshot: &Snapshot) -> Exit {
    let mut exit = Exit::Done;
    for section in snapshot
        .sections()
        .filter(|section| section.coverage.shortfall().is_some())
    {
        exit = report_gap(section.name, section.coverage, "");
    }
    exit
}

pub fn check_virt_flags(model: &Model) -> Result<()> {
    if model.layout.kind == LayoutKind::DataDirect && model.options.virtualised.is_some() {
        bail!(
            "--virt and --no-virt do not apply to a Data Direct platform, which needs the same \
             settings either way"
        );
    }
    Ok(())
}
