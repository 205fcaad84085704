//! The options that every command takes.

use crate::backend::{SweepChoices, TIMEOUTS, WINDOWS};
use crate::data::parse_integer;
use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::{Arg, ArgAction, ArgMatches, Args, value_parser};
use std::path::PathBuf;
use std::time::Duration;

// The ids of the options that each command repeats.
const FILE: &str = "file";
const OUTSTANDING: &str = "outstanding";
// And of those that `check` shares with the explorer.
const BASELINE: &str = "baseline";
const ACCEPT: &str = "accept";

// Headings in the help.
const SOURCES: &str = "Sources";
const SWEEP: &str = "Sweep";

/// The length of the longest directed route.
const MOST_HOPS: u8 = 63;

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

    #[arg(skip)]
    pub baselines: Vec<PathBuf>,
    #[arg(skip)]
    pub accept: Option<PathBuf>,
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
    #[arg(
        long,
        global = true,
        value_name = "COMMAND",
        default_value = "rdmascope",
        help_heading = SOURCES
    )]
    pub remote_command: String,
    /// How to run ssh here, as in 'ssh -p 2222'
    #[arg(
        long,
        global = true,
        value_name = "COMMAND",
        default_value = "ssh",
        help_heading = SOURCES
    )]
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
    #[arg(
        long,
        global = true,
        value_name = "N|all",
        value_parser = parse_hops,
        help_heading = SWEEP
    )]
    hops: Option<Hops>,
    /// Sweep from this RDMA device only
    #[arg(
        short = 'C',
        long = "ca",
        alias = "Ca",
        global = true,
        value_name = "DEVICE",
        help_heading = SWEEP
    )]
    device: Option<String>,
    /// Sweep from this port only
    #[arg(short = 'P', long, alias = "Port", global = true, help_heading = SWEEP)]
    port: Option<u8>,
    /// Milliseconds to wait for each reply [default: 200]
    #[arg(
        short,
        long,
        global = true,
        value_name = "MS",
        value_parser = timeout_parser(),
        help_heading = SWEEP
    )]
    timeout: Option<u64>,
    /// Times to send a request again [default: 3]
    #[arg(short, long, global = true, value_name = "N", help_heading = SWEEP)]
    retries: Option<u8>,
    /// The subnet's M_Key [default: each port's from OpenSM's guid2mkey, else m_key in ibdiag.conf]
    #[arg(
        short = 'y',
        long,
        alias = "m_key",
        global = true,
        value_name = "KEY",
        help_heading = SWEEP
    )]
    m_key: Option<String>,
    #[arg(skip)]
    outstanding: Option<usize>,
}

impl Shared {
    /// The hop limit that was given, or else `default`. None is no limit.
    pub fn hops_or(&self, default: Option<u8>) -> Option<u8> {
        match self.hops {
            Some(Hops::AtMost(hops)) => Some(hops),
            Some(Hops::All) => None,
            None => default,
        }
    }

    pub fn sweep_choices(&self) -> Result<SweepChoices> {
        Ok(SweepChoices {
            window: self.outstanding,
            timeout: self.timeout.map(Duration::from_millis),
            retries: self.retries,
            m_key: self.m_key.as_deref().map(parse_m_key).transpose()?,
            device: self.device.clone(),
            port: self.port,
        })
    }

    /// Gathers the repeated options from the command and each one below it. The last `-o` wins.
    pub(super) fn add_repeated_options(&mut self, matches: &ArgMatches) {
        if let Some(files) = matches.get_many::<PathBuf>(FILE) {
            self.files.extend(files.cloned());
        }
        if let Some(&outstanding) = matches.get_one(OUTSTANDING) {
            self.outstanding = Some(outstanding);
        }
        if let Ok(Some(files)) = matches.try_get_many::<PathBuf>(BASELINE) {
            self.baselines.extend(files.cloned());
        }
        if let Ok(Some(file)) = matches.try_get_one::<PathBuf>(ACCEPT) {
            self.accept = Some(file.clone());
        }
        if let Some((_, below)) = matches.subcommand() {
            self.add_repeated_options(below);
        }
    }

    pub(super) fn refuse_conflicts(&self) -> Result<()> {
        let sources = [
            !self.files.is_empty(),
            self.root.is_some(),
            self.demo,
            self.ssh.is_some(),
        ];
        if sources.iter().filter(|is_given| **is_given).count() > 1 {
            bail!("choose one source: files, --root, --demo or --ssh");
        }
        if self.virt && self.no_virt {
            bail!("choose one of --virt and --no-virt");
        }
        Ok(())
    }
}

/// Adds the two options that cannot be global: each `-F` counts wherever it stands, and `dump` has
/// its own `-o`.
pub(super) fn with_repeated_options(command: clap::Command) -> clap::Command {
    let mut outstanding = outstanding_option();
    if command.get_name() != "dump" {
        outstanding = outstanding.short('o');
    }
    command
        .arg(file_option())
        .arg(outstanding)
        .mut_subcommands(with_repeated_options)
}

/// Adds the options that say what should be there. Each `--baseline` counts wherever it stands.
pub(super) fn with_policy_options(command: clap::Command) -> clap::Command {
    let file = |id: &'static str| {
        Arg::new(id)
            .long(id)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help_heading("Judging")
    };
    let baseline = file(BASELINE).action(ArgAction::Append).help(
        "What should be there: a dump, a topology file or a profile. What is missing or worse \
         fails. It may be repeated",
    );
    let accept = file(ACCEPT).help("Findings to let pass [default: /etc/rdmascope/accepted.toml]");
    command.arg(baseline).arg(accept)
}

/// Whether every command has a copy of this option.
pub fn is_repeated(option: &Arg) -> bool {
    matches!(option.get_id().as_str(), FILE | OUTSTANDING)
}

fn file_option() -> Arg {
    Arg::new(FILE)
        .short('F')
        .long(FILE)
        .value_name("FILE")
        .action(ArgAction::Append)
        .value_parser(value_parser!(PathBuf))
        .help("A dump or another tool's output; - is standard input. Repeat it to combine files")
        .help_heading(SOURCES)
}

fn outstanding_option() -> Arg {
    let range = *WINDOWS.start() as u64..=*WINDOWS.end() as u64;
    Arg::new(OUTSTANDING)
        .long(OUTSTANDING)
        .alias("outstanding_smps")
        .value_name("N")
        .value_parser(RangedU64ValueParser::<usize>::from(range))
        .help("The most SMPs in flight [default: 32]")
        .help_heading(SWEEP)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hops {
    AtMost(u8),
    All,
}

fn parse_hops(text: &str) -> Result<Hops, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(Hops::All);
    }
    match text.parse() {
        Ok(hops @ 0..=MOST_HOPS) => Ok(Hops::AtMost(hops)),
        _ => Err("expected a number from 0 to 63, or all"),
    }
}

fn timeout_parser() -> RangedU64ValueParser {
    (TIMEOUTS.start().as_millis() as u64..=TIMEOUTS.end().as_millis() as u64).into()
}

/// Not left to clap, whose error would repeat the key.
fn parse_m_key(text: &str) -> Result<u64> {
    match parse_integer(text) {
        Some(key) => Ok(key),
        None => {
            bail!("-y needs the M_Key as a number, such as 0x1f. To skip a question, use --yes")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_are_a_route_length_or_all() {
        assert_eq!(parse_hops("63"), Ok(Hops::AtMost(63)));
        assert_eq!(parse_hops("ALL"), Ok(Hops::All));
        assert!(parse_hops("64").is_err());
    }
}
