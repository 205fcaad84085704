//! `man`: one page, with a section for each command.

use super::output::Output;
use super::{Exit, args};
use anyhow::Result;
use clap::{Arg, Command};
use clap_mangen::Man;
use std::io::{self, Write};

/// With man's indent, that fits a terminal of 80 columns.
const HELP_WIDTH: usize = 72;

pub(super) fn run(out: &mut Output) -> Result<Exit> {
    let top = args::command();
    let page = Man::new(top.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for command in top.get_subcommands() {
        write_section(command.get_name(), command, out)?;
        for action in command.get_subcommands() {
            let name = format!("{} {}", command.get_name(), action.get_name());
            write_section(&name, action, out)?;
        }
    }
    page.render_extra_section(out)?;
    Ok(Exit::Done)
}

fn write_section(name: &str, command: &Command, out: &mut Output) -> io::Result<()> {
    let help = command
        .clone()
        .bin_name(format!("rdmascope {name}"))
        .mut_args(hide_if_repeated)
        .disable_help_flag(true)
        .term_width(HELP_WIDTH)
        .render_help();
    let roff = help.to_string().replace('\\', "\\e").replace('-', "\\-");
    writeln!(out, ".SS {name}\n.nf\n{roff}.fi")
}

/// The page lists those once, at its top.
fn hide_if_repeated(option: Arg) -> Arg {
    if args::is_repeated(&option) {
        option.hide(true)
    } else {
        option
    }
}
