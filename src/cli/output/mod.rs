//! Standard output: tables, details and JSON.

mod style;
mod table;

use super::args::Shared;
use crate::report::json::{self, SectionGap};
use crate::report::{Detail, Details, Table, Tone};
use crate::snapshot::Snapshot;
use serde::Serialize;
use std::env;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use style::Style;

const BUFFER_BYTES: usize = 64 * 1024;

/// A line on standard error, which may be closed.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        let line = format!($($argument)*);
        let _ = writeln!(std::io::stderr(), "{}", $crate::data::printable(&line));
    }};
}
pub(super) use say;

/// Takes a closed pipe for a reader who has seen enough, so that the exit status still tells the
/// result.
struct Pipe(io::Stdout);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(bytes.len()),
            result => result,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.0.flush() {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}

/// Standard output. It is buffered, so flush it before a line that should follow on standard error.
pub struct Output {
    pipe: BufWriter<Pipe>,
    pub wants_json: bool,
    style: Style,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pipe.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.pipe.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pipe.flush()
    }
}

impl Output {
    pub fn new(shared: &Shared) -> Self {
        let allows_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            pipe: BufWriter::with_capacity(BUFFER_BYTES, Pipe(io::stdout())),
            wants_json: shared.json,
            style: Style {
                has_colour: allows_colour && io::stdout().is_terminal(),
                is_ascii: shared.ascii,
            },
        }
    }

    /// The text as this output would show it.
    pub fn paint(&self, text: &str, tone: Tone) -> String {
        let mut line = String::new();
        self.style.push(&mut line, text, tone);
        line
    }

    /// Prints `body`'s fields, after the version and before what could not be read.
    pub fn json(&mut self, body: impl Serialize, snapshot: &Snapshot) -> io::Result<()> {
        self.json_with_gaps(body, &json::gaps(snapshot))
    }

    pub fn json_with_gaps(&mut self, body: impl Serialize, gaps: &[SectionGap]) -> io::Result<()> {
        serde_json::to_writer(&mut self.pipe, &json::document(body, gaps))?;
        self.write_all(b"\n")
    }

    /// Prints `rows` in aligned columns.
    pub fn table<T: Table>(&mut self, table: &T, rows: &[u32]) -> io::Result<()> {
        table::write(&mut self.pipe, table, rows, self.style)
    }

    /// Prints a line for each detail, with the fields' values aligned.
    pub fn details(&mut self, indent: &str, details: &Details) -> io::Result<()> {
        let width = details.lines().iter().map(label_width).max().unwrap_or(0);
        for detail in details.lines() {
            let line = match detail {
                Detail::Heading(text) => self.paint(text, Tone::Accent),
                Detail::Field(label, cell) => {
                    let label = format!("{label}:");
                    format!("{label:width$} {}", self.paint(&cell.text, cell.tone))
                }
                Detail::Text(cell) => self.paint(&cell.text, cell.tone),
                Detail::Command(command) => format!("    {}", self.paint(command, Tone::Accent)),
            };
            writeln!(self, "{indent}{line}")?;
        }
        Ok(())
    }
}

fn label_width(detail: &Detail) -> usize {
    match detail {
        Detail::Field(label, _) => label.len() + ":".len(),
        _ => 0,
    }
}
