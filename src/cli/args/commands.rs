//! The commands, and the options that belong to each.

use clap::{ArgAction, Args, Subcommand, ValueEnum};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// From a millisecond to a day.
const INTERVAL_SECONDS: RangeInclusive<f64> = 0.001..=86_400.0;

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
    /// Show the cables between two nodes, with their errors and wait
    Trace(TraceArgs),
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
    /// The mildest finding for which to exit 100
    #[arg(
        long,
        value_name = "STATUS",
        default_value = "fail",
        ignore_case = true,
        help_heading = "Judging"
    )]
    pub fail_on: FailOn,
}

#[derive(Args)]
pub struct TraceArgs {
    /// A name, GUID or LID
    pub from: String,
    /// A name, GUID or LID
    pub to: String,
    /// Read the counters twice, and show their rates
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub interval: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    Fail,
    Warn,
}

#[derive(Args, Default)]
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

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds) if INTERVAL_SECONDS.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected seconds, above 0 and at most 86400"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_above_zero_and_at_most_a_day() {
        assert_eq!(parse_seconds("0.25"), Ok(Duration::from_millis(250)));
        for text in ["0", "-1", "86401", "NaN", "soon"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
