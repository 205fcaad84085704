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
mod node;
mod output;
mod signals;
mod trace;

pub use args::command;

use crate::backend::{self, worker::Setup};
use crate::data::printable;
use anyhow::Result;
use args::Command;
use context::Context;
use output::Output;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

/// Worst last, so that `max` combines them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Incomplete,
    Differs,
    Error,
    Failed,
}

pub fn main() -> ExitCode {
    // A few threads are enough, and a GPU server has hundreds of cores.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(cores.min(8))
        .build_global();
    let exit = run().unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "rdmascope: {}",
            printable(&format!("{error:#}"))
        );
        Exit::Error
    });
    ExitCode::from([0, 3, 1, 2, 100][exit as usize])
}

fn run() -> Result<Exit> {
    let (shared, command) = args::parse()?;
    if shared.debug {
        debug_log::start();
    }
    let mut out = Output::new(&shared);
    let context = || Context::new(&shared);
    let exit = match command {
        None if io::stdout().is_terminal() && !shared.json => {
            let Context {
                source, options, ..
            } = context()?;
            let setup = Setup {
                source,
                options,
                hops: shared.hops_or(None),
                baseline: shared.baseline.clone(),
            };
            return_large_blocks_at_once();
            return debug_log::held_back_during(|| crate::tui::run(setup, shared.ascii))
                .map(|()| Exit::Done);
        }
        None => node::overview(&context()?, &mut out),
        Some(Command::Check(args)) => check::run(&context()?, &args, &mut out),
        Some(Command::Paths { matrix }) => node::paths(&context()?, matrix, &mut out),
        Some(Command::Pci) => node::pci(&context()?, &mut out),
        Some(Command::Host) => node::host(&context()?, &mut out),
        Some(Command::Topo { as_json }) => {
            node::topo(&context()?, as_json || shared.json, &mut out)
        }
        Some(Command::SetpciAcs(args)) => acs::setpci(&context()?, &args, &mut out),
        Some(Command::WriteGrubAcs(args)) => grub::run(&context()?, &args, &mut out),
        Some(Command::Discover(args)) => discover::run(&context()?, &args, &mut out),
        Some(Command::Links(selection)) => links::links(&context()?, &selection, &mut out),
        Some(Command::Counters {
            selection,
            interval,
        }) => links::counters(&context()?, &selection, interval, &mut out),
        Some(Command::Trace { from, to }) => trace::run(&shared, &from, &to, &mut out),
        Some(Command::Cc { action }) => cc::run(&context()?, action, &mut out),
        Some(Command::Dump(args)) => dump::run(&context()?, &args, &mut out),
        Some(Command::Diff { files }) => diff::run(&context()?, &files, &mut out),
        Some(Command::Serve) => backend::serve(
            &context()?.source,
            &shared.sweep_choices()?,
            io::stdin().lock(),
            io::stdout(),
        )
        .map(|()| Exit::Done),
        Some(Command::Completions { shell }) => {
            clap_complete::generate(shell, &mut args::command(), "rdmascope", &mut out);
            Ok(Exit::Done)
        }
        Some(Command::Man) => write_man_page(&mut out).map(|()| Exit::Done),
    }?;
    out.flush()?;
    Ok(exit)
}

/// glibc learns to keep freed blocks of up to 32 MiB, which each refresh of a large subnet would leave behind.
#[allow(unsafe_code)]
fn return_large_blocks_at_once() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two integers, and only changes a setting.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// One page, with a section for each command.
fn write_man_page(out: &mut Output) -> Result<()> {
    let top = args::command();
    let page = clap_mangen::Man::new(top.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    let nested = top.get_subcommands().flat_map(|command| {
        let below = command.get_subcommands().map(move |action| {
            (
                format!("{} {}", command.get_name(), action.get_name()),
                action,
            )
        });
        [(command.get_name().to_owned(), command)]
            .into_iter()
            .chain(below)
    });
    for (name, command) in nested {
        let shared = |argument: clap::Arg| {
            if matches!(argument.get_id().as_str(), args::FILE | args::OUTSTANDING) {
                argument.hide(true)
            } else {
                argument
            }
        };
        let help = command
            .clone()
            .bin_name(format!("rdmascope {name}"))
            .mut_args(shared)
            .disable_help_flag(true)
            .term_width(72)
            .render_help();
        writeln!(
            out,
            ".SS {name}\n.nf\n{}.fi",
            help.to_string().replace('\\', "\\e").replace('-', "\\-")
        )?;
    }
    Ok(page.render_extra_section(out)?)
}
