//! A frame as plain text, for snapshots and assertions.

use itertools::Itertools;
use ratatui::buffer::{Buffer, Cell};
use ratatui::style::Color;
use std::collections::BTreeMap;

fn rows(frame: &Buffer) -> impl Iterator<Item = &[Cell]> {
    frame.content.chunks(frame.area.width.into())
}

pub fn text(frame: &Buffer) -> String {
    let line = |cells: &[Cell]| {
        cells
            .iter()
            .map(Cell::symbol)
            .join("")
            .trim_end()
            .to_owned()
    };
    rows(frame).map(line).join("\n")
}

/// As in "red bold". Empty for a plain cell.
fn style_name(cell: &Cell) -> String {
    let mut words = Vec::new();
    if cell.fg != Color::Reset {
        words.push(cell.fg.to_string());
    }
    if cell.bg != Color::Reset {
        words.push(format!("on {}", cell.bg));
    }
    words.extend(cell.modifier.iter_names().map(|(name, _)| name.to_owned()));
    words.join(" ").to_lowercase()
}

/// The columns that have each style, as in "dim 0 79; reversed 3-78".
fn styled_runs(row: &[Cell]) -> String {
    let mut runs = BTreeMap::<String, Vec<String>>::new();
    let mut first = 0;
    for run in row.chunk_by(|a, b| a.style() == b.style()) {
        let columns = match run.len() {
            1 => first.to_string(),
            length => format!("{first}-{}", first + length - 1),
        };
        runs.entry(style_name(&run[0])).or_default().push(columns);
        first += run.len();
    }
    runs.remove("");
    runs.iter()
        .map(|(style, columns)| format!("{style} {}", columns.join(" ")))
        .join("; ")
}

/// The text, and under it each row's styles. Rows and columns count from 0.
pub fn text_and_styles(frame: &Buffer) -> String {
    let mut styles = rows(frame)
        .enumerate()
        .map(|(number, row)| format!("{number:2}: {}", styled_runs(row)));
    format!("{}\n\n{}", text(frame), styles.join("\n"))
}
