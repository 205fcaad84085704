//! Writes a table in aligned columns. One can have 270,000 rows, so blocks of them are formatted in
//! parallel.

use super::style::Style;
use crate::report::{Cell, Column, Fit, Table, Tone};
use rayon::prelude::*;
use std::io::{self, Write};
use std::iter::repeat_n;
use unicode_width::UnicodeWidthStr;

const ROWS_IN_BLOCK: usize = 2048;
/// This many are rendered and then written, so that the whole text is never in memory.
const BLOCKS_AT_ONCE: usize = 16;
/// A wider cell is written whole, and does not widen its column further.
const WIDEST_COLUMN: usize = 200;
const GAP: usize = 2;

/// A column that is empty in every row is left out. With no rows, nothing is written.
pub(super) fn write<T: Table>(
    out: &mut impl Write,
    table: &T,
    rows: &[u32],
    style: Style,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let columns = table.columns();
    let blocks: Vec<Block> = rows
        .par_chunks(ROWS_IN_BLOCK)
        .map(|rows| Block::of_rows(table, &columns, rows))
        .collect();
    let layout = lay_out(&columns, &blocks);
    let titles = Block::of_titles(&columns).render(&layout, style);
    out.write_all(titles.as_bytes())?;
    for batch in blocks.chunks(BLOCKS_AT_ONCE) {
        let texts: Vec<String> = batch
            .par_iter()
            .map(|block| block.render(&layout, style))
            .collect();
        for text in texts {
            out.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}

struct ColumnLayout {
    fit: Fit,
    /// 0 if the column is left out.
    width: usize,
}

fn lay_out<T>(columns: &[Column<T>], blocks: &[Block]) -> Vec<ColumnLayout> {
    let mut widths = vec![0; columns.len()];
    for block in blocks {
        for row in block.cells.chunks(columns.len()) {
            for (cell, widest) in row.iter().zip(&mut widths) {
                *widest = usize::from(cell.width).max(*widest);
            }
        }
    }
    let columns = columns.iter().zip(widths);
    columns
        .map(|(column, widest)| ColumnLayout {
            fit: column.fit,
            width: if widest == 0 {
                0
            } else {
                widest.max(column.title.width())
            },
        })
        .collect()
}

/// The cells of many rows, in one allocation.
#[derive(Default)]
struct Block {
    text: String,
    cells: Vec<PackedCell>,
}

struct PackedCell {
    /// Where it ends in its block's text.
    end: u32,
    width: u16,
    tone: Tone,
}

impl Block {
    fn of_rows<T>(table: &T, columns: &[Column<T>], rows: &[u32]) -> Self {
        let mut block = Self::default();
        for &row in rows {
            for column in columns {
                block.add(&column.cell(table, row as usize));
            }
        }
        block
    }

    fn of_titles<T>(columns: &[Column<T>]) -> Self {
        let mut block = Self::default();
        for column in columns {
            block.add(&Cell::dim(&column.title));
        }
        block
    }

    fn add(&mut self, cell: &Cell) {
        self.text.push_str(&cell.text);
        let width = if cell.text.is_ascii() {
            cell.text.len()
        } else {
            cell.text.width()
        };
        self.cells.push(PackedCell {
            end: self.text.len() as u32,
            width: width.min(WIDEST_COLUMN) as u16,
            tone: cell.tone,
        });
    }

    fn render(&self, layout: &[ColumnLayout], style: Style) -> String {
        let mut lines = String::new();
        let mut start = 0;
        for row in self.cells.chunks(layout.len()) {
            // Blanks are held back until text follows, so that no line ends in them.
            let mut blanks = 0;
            for (cell, column) in row.iter().zip(layout) {
                let text = &self.text[start..cell.end as usize];
                start = cell.end as usize;
                if column.width == 0 {
                    continue;
                }
                let padding = column.width.saturating_sub(cell.width.into());
                let before = if column.fit == Fit::Number {
                    padding
                } else {
                    0
                };
                blanks += before;
                if !text.is_empty() {
                    lines.extend(repeat_n(' ', blanks));
                    style.push(&mut lines, text, cell.tone);
                    blanks = 0;
                }
                blanks += padding - before + GAP;
            }
            lines.push('\n');
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_align_right_and_no_line_ends_in_blanks() {
        let mut block = Block::default();
        for text in ["a", "", "7", "✗", "leaf", "", "120", ""] {
            block.add(&text.into());
        }
        let layout = [
            (Fit::Words, 4),
            (Fit::Whole, 0),
            (Fit::Number, 3),
            (Fit::Words, 1),
        ]
        .map(|(fit, width)| ColumnLayout { fit, width });
        let style = Style {
            has_colour: false,
            is_ascii: true,
        };
        assert_eq!(block.render(&layout, style), "a       7  x\nleaf  120\n");
    }
}
