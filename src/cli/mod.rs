//! The command line: a file for each command.

mod acs;
mod args;
mod cc;
mod check;
mod confirm;
mod context;
mod debug_log;
mod diff;
mod discover;
mod dump;
mod fleet;
mod grub;
mod links;
mod man;
mod node;
mod output;
mod signals;
mod trace;

pub use args::command;

use crate::backend::{self, worker::Setup};
use crate::data::printable;
use crate::tui;
use anyhow::Result;
use args::{Command, Invocation, Shared};
use context::Context;
use output::Output;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::thread;

/// A few threads are enough, and a GPU server has hundreds of cores.
const MOST_THREADS: usize = 8;

/// Worst last, so that `max` combines them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Incomplete,
    Differs,
    Error,
    Failed,
}

impl Exit {
    fn status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Differs => 1,
            Self::Error => 2,
            Self::Incomplete => 3,
            Self::Failed => 100,
        }
    }
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    limit_threads();
    let exit = run().unwrap_or_else(|error| {
        let message = format!("{error:#}");
        let _ = writeln!(io::stderr(), "rdmascope: {}", printable(&message));
        Exit::Error
    });
    ExitCode::from(exit.status())
}

fn limit_threads() {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(cores.min(MOST_THREADS))
        .build_global();
}

fn run() -> Result<Exit> {
    let Invocation { shared, command } = args::parse()?;
    if shared.debug {
        debug_log::start();
    }
    let mut out = Output::new(&shared);
    let exit = match command {
        Some(command) => run_command(command, &shared, &mut out)?,
        None if io::stdout().is_terminal() && !shared.json => explore(&shared)?,
        None => node::overview(&Context::new(&shared)?, &mut out)?,
    };
    out.flush()?;
    Ok(exit)
}

fn run_command(command: Command, shared: &Shared, out: &mut Output) -> Result<Exit> {
    let context = || Context::new(shared);
    match command {
        Command::Check(args) => check::run(&context()?, &args, out),
        Command::Paths { matrix } => node::paths(&context()?, matrix, out),
        Command::Pci => node::pci(&context()?, out),
        Command::Host => node::host(&context()?, out),
        Command::Topo { as_json } => node::topo(&context()?, as_json || shared.json, out),
        Command::SetpciAcs(args) => acs::setpci(&context()?, &args, out),
        Command::WriteGrubAcs(args) => grub::run(&context()?, &args, out),
        Command::Discover(args) => discover::run(&context()?, &args, out),
        Command::Links(selection) => links::links(&context()?, &selection, out),
        Command::Counters {
            selection,
            interval,
        } => links::counters(&context()?, &selection, interval, out),
        Command::Trace(args) => trace::run(shared, &args, out),
        Command::Cc { action } => cc::run(&context()?, action, out),
        Command::Dump(args) => dump::run(&context()?, &args, out),
        Command::Diff { files } => diff::run(&context()?, &files, out),
        Command::Serve => serve(&context()?),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut args::command(), "rdmascope", out);
            Ok(Exit::Done)
        }
        Command::Man => man::run(out),
    }
}

fn explore(shared: &Shared) -> Result<Exit> {
    let context = Context::new(shared)?;
    let setup = Setup {
        accepted: context.accepted()?,
        source: context.source,
        options: context.options,
        hops: shared.hops_or(None),
        baselines: shared.baselines.clone(),
    };
    return_large_blocks_at_once();
    debug_log::held_back_during(|| tui::run(setup, shared.ascii))?;
    Ok(Exit::Done)
}

fn serve(context: &Context) -> Result<Exit> {
    let choices = context.shared.sweep_choices()?;
    backend::serve(&context.source, &choices, io::stdin().lock(), io::stdout())?;
    Ok(Exit::Done)
}

/// glibc learns to keep freed blocks of up to 32 MiB, which each refresh of a large subnet would
/// leave behind.
#[allow(unsafe_code)]
fn return_large_blocks_at_once() {
    #[cfg(target_env = "gnu")]
    {
        use nix::libc::{M_MMAP_THRESHOLD, mallopt};
        const LARGE_BLOCK_BYTES: i32 = 256 << 10;
        // SAFETY: it takes two integers, and only changes a setting.
        unsafe { mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES) };
    }
}
