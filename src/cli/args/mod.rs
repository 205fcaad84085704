//! The arguments, checked once. Doc comments on clap's types are the help text.

mod commands;
mod shared;

pub(super) use commands::{
    CcAction, CheckArgs, Command, Consent, Devices, DiscoverArgs, DumpArgs, DumpFormat, FailOn,
    GrubArgs, Selection, SetpciArgs, TraceArgs, UndoChoice,
};
pub(super) use shared::{Shared, is_repeated};

use anyhow::{Result, bail};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use std::path::{Path, PathBuf};

const EXITS: &str = "Exit status: 0 done; 1 diff found differences; 2 error; 3 something could \
    not be checked or reached; 100 check found a failure.";

/// A word that is so few edits from a command's name may be that name, mistyped.
const MOST_TYPOS: usize = 2;

/// Explore a GPU server, its InfiniBand subnet and its congestion settings, and find what is wrong
/// with them.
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

/// What the user asked for.
pub(super) struct Invocation {
    pub shared: Shared,
    pub command: Option<Command>,
}

/// The whole command line, as clap describes it.
pub fn command() -> clap::Command {
    let command =
        shared::with_policy_options(Cli::command()).mut_subcommands(|each| match each.get_name() {
            "check" => shared::with_policy_options(each),
            _ => each,
        });
    shared::with_repeated_options(command)
}

pub(super) fn parse() -> Result<Invocation> {
    let matches = matches_or_exit();
    let Cli {
        opened,
        mut shared,
        command,
    } = Cli::from_arg_matches(&matches)?;
    for path in &opened {
        refuse_missing_file(path)?;
    }
    shared.files = opened;
    shared.add_repeated_options(&matches);
    shared.refuse_conflicts()?;
    Ok(Invocation { shared, command })
}

/// A command may follow files, and yet `-F dump` names a file, so both readings are tried.
fn matches_or_exit() -> ArgMatches {
    let error = match command().try_get_matches() {
        Ok(matches) => return matches,
        Err(error) => error,
    };
    let is_help_or_version = !error.use_stderr();
    if is_help_or_version {
        error.exit();
    }
    command()
        .subcommand_precedence_over_arg(false)
        .try_get_matches()
        .unwrap_or_else(|_| error.exit())
}

fn refuse_missing_file(path: &Path) -> Result<()> {
    if path.exists() || path.as_os_str() == "-" {
        return Ok(());
    }
    let word = path.to_string_lossy();
    match similar_command(&word) {
        Some(name) => bail!("{word} is neither a file nor a command. Did you mean {name}?"),
        None => bail!("{word} is neither a file nor a command"),
    }
}

fn similar_command(word: &str) -> Option<String> {
    command()
        .get_subcommands()
        .map(clap::Command::get_name)
        .find(|name| strsim::damerau_levenshtein(name, word) <= MOST_TYPOS)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_suggests_a_command() {
        assert_eq!(similar_command("chekc").as_deref(), Some("check"));
        assert_eq!(similar_command("yesterday.json"), None);
    }
}
