//! The arguments, checked once.

use crate::backend::{SweepChoices, TIMEOUTS, WINDOWS};
use crate::data::parse_integer;
use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::{
    Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum,
    value_parser,
};
use std::path::PathBuf;
use std::time::Duration;

pub const FILE: &str = "file";
pub const OUTSTANDING: &str = "outstanding";
const SOURCES: &str = "Sources";
const SWEEP: &str = "Sweep";

const EXITS: &str = "Exit status: 0 done; 1 diff found differences; 2 error; 3 something could not be checked or \
    reached; 100 check found a failure.";

/// Explore a GPU server, its InfiniBand subnet and its congestion settings, and find what is wrong with them.
///
/// With no command, opens the explorer. To try it anywhere: rdmascope --demo
#[derive(Parser)]
#[command(version, after_help = EXITS, max_term_width = 110, subcommand_precedence_over_arg = true)]
struct Cli {
    /// Dumps or other tools' output, to open in the explorer
    #[arg(value_name = "FILE")]
    opened: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args)]
pub struct Shared {
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
    /// Draw with ASCII only
    #[arg(long, global = true, help_heading = "Output")]
    pub ascii: bool,
    /// Log what is read, skipped and sent, on standard error. It holds no keys
    #[arg(long, global = true, help_heading = "Output")]
    pub debug: bool,
    /// Names for nodes, by GUID [default: /etc/rdma/ib-node-name-map, if there]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Output")]
    pub node_name_map: Option<PathBuf>,
    /// The file that the explorer's Diff tab compares with
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    #[arg(skip)]
    pub files: Vec<PathBuf>,
    /// Take /sys, /proc, /dev, /etc, /var and /run from under DIR
    #[arg(long, global = true, value_name = "DIR", help_heading = SOURCES)]
    pub root: Option<PathBuf>,
    /// A built-in server on a simulated subnet, with planted faults
    #[arg(long, global = true, help_heading = SOURCES)]
    pub demo: bool,
    /// Another host, read-only, through ssh
    #[arg(long, global = true, value_name = "HOST", help_heading = SOURCES)]
    pub ssh: Option<String>,
    /// How to run rdmascope there, as in 'sudo /opt/rdmascope'
    #[arg(long, global = true, value_name = "COMMAND", default_value = "rdmascope", help_heading = SOURCES)]
    pub remote_command: String,
    /// How to run ssh here, as in 'ssh -p 2222'
    #[arg(long, global = true, value_name = "COMMAND", default_value = "ssh", help_heading = SOURCES)]
    pub ssh_command: String,
    /// Turn every change off
    #[arg(long, global = true, help_heading = SOURCES)]
    pub read_only: bool,
    /// Judge the host as one that runs virtual machines [default: detect it from ATS]
    #[arg(long, global = true, help_heading = SOURCES)]
    pub virt: bool,
    /// Judge the host as bare metal
    #[arg(long, global = true, help_heading = SOURCES)]
    pub no_virt: bool,

    /// How far to sweep [default: 1 for check and paths, else all]
    #[arg(long, global = true, value_name = "N|all", value_parser = parse_hops, help_heading = SWEEP)]
    hops: Option<Hops>,
    /// Sweep from this RDMA device only
    #[arg(short = 'C', long = "ca", alias = "Ca", global = true, value_name = "DEVICE", help_heading = SWEEP)]
    device: Option<String>,
    /// Sweep from this port only
    #[arg(short = 'P', long, alias = "Port", global = true, help_heading = SWEEP)]
    port: Option<u8>,
    /// Milliseconds to wait for each reply [default: 200]
    #[arg(short, long, global = true, value_name = "MS", value_parser = timeout_parser(), help_heading = SWEEP)]
    timeout: Option<u64>,
    /// Times to send a request again [default: 3]
    #[arg(short, long, global = true, value_name = "N", help_heading = SWEEP)]
    retries: Option<u8>,
    /// The subnet's M_Key [default: each port's from OpenSM's guid2mkey, else m_key in ibdiag.conf]
    #[arg(short = 'y', long, alias = "m_key", global = true, value_name = "KEY", help_heading = SWEEP)]
    m_key: Option<String>,
    #[arg(skip)]
    outstanding: Option<usize>,
}

#[derive(Clone, Copy)]
struct Hops(Option<u8>);

fn parse_hops(text: &str) -> Result<Hops, &'static str> {
    match text.parse() {
        _ if text.eq_ignore_ascii_case("all") => Ok(Hops(None)),
        Ok(hops @ 0..=63) => Ok(Hops(Some(hops))),
        _ => Err("expected a number from 0 to 63, or all"),
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, above 0 and at most 86400")
}

#[derive(Subcommand)]
pub enum Command {
    /// List every finding, worst first, with its fix
    Check(CheckArgs),
    /// Follow each GPU to its NIC, cable and switch port
    Paths {
        /// Show the distances between all GPUs and NICs
        #[arg(long)]
        matrix: bool,
    },
    /// Show the PCI tree
    Pci,
    /// Show the host and its RDMA devices
    Host,
    /// List GPUs with their NICs, as rdma_topo does
    #[command(alias = "topology")]
    Topo {
        /// Print rdma_topo's JSON
        #[arg(short = 'j')]
        as_json: bool,
    },
    /// Correct the ACS registers now, until the next boot
    SetpciAcs(SetpciArgs),
    /// Correct ACS at every boot, with a GRUB drop-in
    WriteGrubAcs(GrubArgs),
    /// Print the subnet, as ibnetdiscover does
    Discover(DiscoverArgs),
    /// List every port, with its peer and rate
    Links(Selection),
    /// Read every port's traffic and error counters, without clearing them
    Counters {
        #[command(flatten)]
        selection: Selection,
        /// Read twice, and show rates
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
        interval: Option<Duration>,
    },
    /// Show the switches between two nodes
    Trace {
        /// A name, GUID or LID
        from: String,
        /// A name, GUID or LID
        to: String,
    },
    /// Show or change the congestion parameters
    Cc {
        #[command(subcommand)]
        action: Option<CcAction>,
    },
    /// Save everything as one file
    Dump(DumpArgs),
    /// Compare a file with now, two files with each other, or find the odd ones among many
    Diff {
        /// Dumps, or any file that -F reads
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Answer --ssh on standard input and output
    Serve,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Read the counters twice, and judge their rise
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub interval: Option<Duration>,
}

#[derive(Args)]
pub struct Consent {
    /// Show the change, and do not make it
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
    /// Go ahead despite an objection
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct UndoChoice {
    /// When undoing, leave values that something else has changed since
    #[arg(long, conflicts_with = "force")]
    pub keep: bool,
}

#[derive(Args)]
pub struct SetpciArgs {
    #[command(flatten)]
    pub consent: Consent,
    /// Also correct ports between GPUs, or between a GPU and a drive
    #[arg(long)]
    pub peers: bool,
    /// Reverse the last setpci-acs
    #[arg(long)]
    pub undo: bool,
    #[command(flatten)]
    pub choice: UndoChoice,
}

#[derive(Args)]
pub struct GrubArgs {
    #[command(flatten)]
    pub consent: Consent,
    /// Also correct ports between GPUs, or between a GPU and a drive
    #[arg(long)]
    pub peers: bool,
    /// Also the ports that show no sign of a redirect, as after one was cleared by hand
    #[arg(long)]
    pub every_port: bool,
    /// The drop-in to write [default: /etc/default/grub.d/config-acs.cfg]
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Remove the drop-in, if rdmascope wrote it
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct DiscoverArgs {
    /// A line for each port
    #[arg(short, long, group = "form")]
    pub ports: bool,
    /// A Graphviz graph
    #[arg(long, group = "form")]
    pub dot: bool,
    /// A line for each node
    #[arg(short, long, conflicts_with = "form")]
    pub list: bool,
    /// A line for each adapter
    #[arg(short = 'H', long, alias = "Hca_list", conflicts_with = "form")]
    pub hosts: bool,
    /// A line for each switch
    #[arg(short = 'S', long, alias = "Switch_list", conflicts_with = "form")]
    pub switches: bool,
    /// A line for each router
    #[arg(short = 'R', long, alias = "Router_list", conflicts_with = "form")]
    pub routers: bool,
    /// Say which ports were used, and what the sweep cost
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Args)]
pub struct Selection {
    /// Words to look for in names, GUIDs, LIDs, rates and states
    pub filter: Vec<String>,
    /// Only ports with a problem
    #[arg(long)]
    pub problems: bool,
}

#[derive(Args)]
pub struct Devices {
    /// An RDMA name, a netdev or a PCI address
    #[arg(long, value_name = "DEVICE", num_args = 1.., value_delimiter = ',')]
    pub dev: Vec<String>,
    /// Every NIC, but not the functions that manage NVSwitches
    #[arg(long, conflicts_with = "dev")]
    pub all: bool,
}

#[derive(Subcommand)]
pub enum CcAction {
    /// Change parameters, wholly or not at all
    Set {
        /// The parameters and their new values
        #[arg(value_name = "NAME=VALUE")]
        assignments: Vec<String>,
        #[command(flatten)]
        devices: Devices,
        #[command(flatten)]
        consent: Consent,
    },
    /// Write the values as a profile
    Save {
        /// The file to write, or - for standard output
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Set the values in a profile or a dump
    Apply {
        /// A profile or a dump
        #[arg(value_name = "FILE")]
        path: PathBuf,
        #[command(flatten)]
        devices: Devices,
        #[command(flatten)]
        consent: Consent,
    },
    /// Reverse the last change
    Undo {
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        choice: UndoChoice,
    },
    /// List the changes that can be undone
    History,
    /// Say what parameters mean
    Explain {
        /// The parameters [default: all]
        names: Vec<String>,
    },
}

#[derive(Args)]
pub struct DumpArgs {
    /// The file to write, with gzip if it ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The format to write
    #[arg(long, value_enum, default_value_t = DumpFormat::Rdmascope)]
    pub format: DumpFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DumpFormat {
    Rdmascope,
    RdmaTopo,
}

/// Adds the two options that cannot be global: each `-F` counts wherever it stands, and `dump` has its own `-o`.
fn with_repeated_options(command: clap::Command) -> clap::Command {
    let file = Arg::new(FILE)
        .short('F')
        .long(FILE)
        .value_name("FILE")
        .action(ArgAction::Append)
        .value_parser(value_parser!(PathBuf));
    let outstanding = Arg::new(OUTSTANDING)
        .long(OUTSTANDING)
        .alias("outstanding_smps")
        .value_name("N")
        .value_parser(RangedU64ValueParser::<usize>::from(
            *WINDOWS.start() as u64..=*WINDOWS.end() as u64,
        ));
    let outstanding = outstanding.short(
        (command.get_name() != "dump")
            .then_some('o')
            .map_or(clap::builder::Resettable::Reset, Into::into),
    );
    command
        .arg(
            file.help(
                "A dump or another tool's output; - is standard input. Repeat it to combine files",
            )
            .help_heading(SOURCES),
        )
        .arg(
            outstanding
                .help("The most SMPs in flight [default: 32]")
                .help_heading(SWEEP),
        )
        .mut_subcommands(with_repeated_options)
}

fn timeout_parser() -> RangedU64ValueParser {
    (TIMEOUTS.start().as_millis() as u64..=TIMEOUTS.end().as_millis() as u64).into()
}

pub fn command() -> clap::Command {
    with_repeated_options(Cli::command())
}

pub fn parse() -> Result<(Shared, Option<Command>)> {
    // A command may follow files, and yet `-F dump` names a file.
    let matches = command().try_get_matches().unwrap_or_else(|error| {
        command()
            .subcommand_precedence_over_arg(false)
            .try_get_matches()
            .ok()
            .filter(|_| error.use_stderr())
            .unwrap_or_else(|| error.exit())
    });
    let Cli {
        opened,
        mut shared,
        command,
    } = Cli::from_arg_matches(&matches)?;
    if let Some(missing) = opened
        .iter()
        .find(|path| !path.exists() && path.as_os_str() != "-")
        .map(|path| path.to_string_lossy())
    {
        let names = self::command()
            .get_subcommands()
            .map(|command| command.get_name().to_owned())
            .collect::<Vec<_>>();
        let similar = names
            .iter()
            .find(|name| strsim::damerau_levenshtein(name, &missing) <= 2);
        bail!(
            "{missing} is neither a file nor a command{}",
            similar.map_or(String::new(), |name| format!(". Did you mean {name}?"))
        );
    }
    shared.files = opened;
    for level in std::iter::successors(Some(&matches), |level| {
        level.subcommand().map(|(_, below)| below)
    }) {
        shared.files.extend(
            level
                .get_many::<PathBuf>(FILE)
                .into_iter()
                .flatten()
                .cloned(),
        );
        shared.outstanding = level.get_one(OUTSTANDING).copied().or(shared.outstanding);
    }
    if [
        !shared.files.is_empty(),
        shared.root.is_some(),
        shared.demo,
        shared.ssh.is_some(),
    ]
    .into_iter()
    .filter(|given| *given)
    .count()
        > 1
    {
        bail!("choose one source: files, --root, --demo or --ssh");
    } else if shared.virt && shared.no_virt {
        bail!("choose one of --virt and --no-virt");
    }
    Ok((shared, command))
}

impl Shared {
    pub fn hops_or(&self, default: Option<u8>) -> Option<u8> {
        self.hops.map_or(default, |Hops(hops)| hops)
    }

    pub fn sweep_choices(&self) -> Result<SweepChoices> {
        // Parsed here and not by clap, whose error would repeat the key.
        let m_key = match self.m_key.as_deref().map(parse_integer) {
            Some(None) => {
                bail!("-y needs the M_Key as a number, such as 0x1f. To skip a question, use --yes")
            }
            key => key.flatten(),
        };
        Ok(SweepChoices {
            window: self.outstanding,
            timeout: self.timeout.map(Duration::from_millis),
            retries: self.retries,
            m_key,
            device: self.device.clone(),
            port: self.port,
        })
    }
}
