//! Standard output: tables, details and JSON.

use super::args::Shared;
use crate::report::table::Fit;
use crate::report::{Cell, Detail, Details, Table, Tone, json, units};
use crate::snapshot::Snapshot;
use crossterm::style::Stylize;
use rayon::prelude::*;
use serde::Serialize;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use unicode_width::UnicodeWidthStr;

/// A line on standard error, which may be closed.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "{}", $crate::data::printable(&format!($($argument)*)));
    }};
}
pub(super) use say;

/// Takes a closed pipe for a reader who has seen enough, so that the exit status still tells the result.
struct Pipe(io::Stdout);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).or_else(|error| {
            if error.kind() == ErrorKind::BrokenPipe {
                Ok(bytes.len())
            } else {
                Err(error)
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().or_else(|error| {
            if error.kind() == ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(error)
            }
        })
    }
}

pub struct Output {
    pipe: BufWriter<Pipe>,
    pub wants_json: bool,
    style: Style,
}

#[derive(Clone, Copy)]
struct Style {
    colour: bool,
    ascii: bool,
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

impl Style {
    fn push(self, line: &mut String, text: &str, tone: Tone) {
        let plain: String;
        let text = if self.ascii && !text.is_ascii() {
            plain = text.chars().map(units::ascii).collect();
            &plain
        } else {
            text
        };
        let styled = match tone {
            _ if !self.colour || text.is_empty() => return line.push_str(text),
            Tone::Plain => return line.push_str(text),
            Tone::Dim => text.dim(),
            Tone::Good => text.dark_green(),
            Tone::Warn => text.dark_yellow(),
            Tone::Bad => text.dark_red().bold(),
            Tone::Unknown => text.dark_magenta(),
            Tone::Accent => text.dark_cyan(),
        };
        line.push_str(&styled.to_string());
    }
}

/// The cells of many rows, in one allocation.
#[derive(Default)]
struct Block {
    text: String,
    /// Each cell's end in `text`, its width and its tone.
    cells: Vec<(u32, u16, Tone)>,
}

impl Block {
    fn add(&mut self, cell: &Cell) {
        self.text.push_str(&cell.text);
        let width = if cell.text.is_ascii() {
            cell.text.len()
        } else {
            cell.text.width()
        };
        self.cells
            .push((self.text.len() as u32, width.min(200) as u16, cell.tone));
    }

    fn render(&self, columns: &[(Fit, usize)], style: Style) -> String {
        let (mut lines, mut start) = (String::new(), 0);
        for row in self.cells.chunks(columns.len()) {
            let mut blanks = 0;
            for (&(end, width, tone), &(fit, column)) in row.iter().zip(columns) {
                let (text, padding) = (
                    &self.text[start..end as usize],
                    column.saturating_sub(width.into()),
                );
                start = end as usize;
                let (before, after) = if fit == Fit::Number {
                    (padding, 0)
                } else {
                    (0, padding)
                };
                blanks += before;
                if !text.is_empty() && column > 0 {
                    lines.extend(std::iter::repeat_n(' ', std::mem::take(&mut blanks)));
                    style.push(&mut lines, text, tone);
                }
                blanks += if column > 0 { after + 2 } else { 0 };
            }
            lines.push('\n');
        }
        lines
    }
}

impl Output {
    pub fn new(shared: &Shared) -> Self {
        let colour = io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            pipe: BufWriter::with_capacity(1 << 16, Pipe(io::stdout())),
            wants_json: shared.json,
            style: Style {
                colour,
                ascii: shared.ascii,
            },
        }
    }

    pub fn paint(&self, text: &str, tone: Tone) -> String {
        let mut line = String::new();
        self.style.push(&mut line, text, tone);
        line
    }

    /// Prints `body`'s fields, after the version and before what could not be read.
    pub fn json(&mut self, body: impl Serialize, snapshot: &Snapshot) -> io::Result<()> {
        self.json_with_gaps(body, &json::gaps(snapshot))
    }

    pub fn json_with_gaps(
        &mut self,
        body: impl Serialize,
        gaps: &[json::SectionGap],
    ) -> io::Result<()> {
        #[derive(Serialize)]
        struct Document<'a, B> {
            version: u32,
            #[serde(flatten)]
            body: B,
            gaps: &'a [json::SectionGap],
        }
        serde_json::to_writer(
            &mut self.pipe,
            &Document {
                version: json::VERSION,
                body,
                gaps,
            },
        )?;
        self.write_all(b"\n")
    }

    pub fn table<T: Table>(&mut self, table: &T, rows: &[u32]) -> io::Result<()> {
        let columns = table.columns();
        let titles: Vec<_> = columns
            .iter()
            .map(|column| (column.title.to_owned(), column.fit))
            .collect();
        self.grid(&titles, rows.len(), |row, column| {
            columns[column].cell(table, rows[row] as usize)
        })
    }

    /// Aligned columns. One that is empty in every row is left out.
    pub fn grid(
        &mut self,
        titles: &[(String, Fit)],
        rows: usize,
        cell: impl Fn(usize, usize) -> Cell + Sync,
    ) -> io::Result<()> {
        const BLOCK: usize = 2048;
        let block = |first: usize| {
            let mut block = Block::default();
            (first..rows.min(first + BLOCK))
                .for_each(|row| (0..titles.len()).for_each(|column| block.add(&cell(row, column))));
            block
        };
        let blocks: Vec<Block> = (0..rows)
            .into_par_iter()
            .step_by(BLOCK)
            .map(block)
            .collect();
        let mut columns: Vec<(Fit, usize)> = titles.iter().map(|(_, fit)| (*fit, 0)).collect();
        for row in blocks
            .iter()
            .flat_map(|block| block.cells.chunks(titles.len()))
        {
            row.iter()
                .zip(&mut columns)
                .for_each(|((_, width, _), (_, widest))| {
                    *widest = usize::from(*width).max(*widest)
                });
        }
        let mut heading = Block::default();
        for ((title, _), (_, width)) in titles.iter().zip(&mut columns) {
            heading.add(&Cell::toned(title, Tone::Dim));
            *width = if *width > 0 {
                title.width().max(*width)
            } else {
                0
            };
        }
        let (style, shown) = (
            self.style,
            [heading]
                .into_iter()
                .filter(|_| rows > 0)
                .chain(blocks)
                .collect::<Vec<_>>(),
        );
        for batch in shown.chunks(16) {
            let texts: Vec<String> = batch
                .par_iter()
                .map(|block| block.render(&columns, style))
                .collect();
            texts
                .iter()
                .try_for_each(|text| self.write_all(text.as_bytes()))?;
        }
        Ok(())
    }

    pub fn details(&mut self, indent: &str, details: &Details) -> io::Result<()> {
        let width = details
            .0
            .iter()
            .map(|detail| {
                if let Detail::Field(label, _) = detail {
                    label.len() + 1
                } else {
                    0
                }
            })
            .max()
            .unwrap_or(0);
        for detail in &details.0 {
            let line = match detail {
                Detail::Heading(text) => self.paint(text, Tone::Accent),
                Detail::Field(label, cell) => {
                    format!(
                        "{:width$} {}",
                        format!("{label}:"),
                        self.paint(&cell.text, cell.tone)
                    )
                }
                Detail::Text(cell) => self.paint(&cell.text, cell.tone),
                Detail::Command(command) => format!("    {}", self.paint(command, Tone::Accent)),
            };
            writeln!(self, "{indent}{line}")?;
        }
        Ok(())
    }
}
