//! Lays out details as wrapped lines.

use super::theme::{self, BOLD, span};
use crate::report::{Detail, Details, Tone};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(width.max(1)).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
        .into_iter()
        .map(Into::into)
        .collect()
}

pub fn lines(details: &Details, width: u16) -> Vec<Line<'static>> {
    let (width, mut lines) = (usize::from(width), Vec::new());
    // Labels line up within each run of fields.
    for run in details
        .0
        .chunk_by(|a, b| matches!((a, b), (Detail::Field(..), Detail::Field(..))))
    {
        let indent = run
            .iter()
            .map(|detail| {
                if let Detail::Field(label, _) = detail {
                    label.width() + 2
                } else {
                    0
                }
            })
            .max()
            .unwrap_or(0);
        for detail in run {
            match detail {
                Detail::Heading(text) => {
                    lines.extend((!lines.is_empty()).then(Line::default));
                    lines.extend(
                        wrapped(text, width)
                            .into_iter()
                            .map(|line| Line::from(Span::styled(line, BOLD))),
                    );
                }
                Detail::Field(label, cell) => {
                    let labels = [label.as_str()].into_iter().chain(std::iter::repeat(""));
                    let parts = labels.zip(wrapped(&cell.text, width.saturating_sub(indent)));
                    lines.extend(parts.map(|(label, text)| {
                        Line::from(vec![
                            span(format!("{label:indent$}"), Tone::Dim),
                            span(text, cell.tone),
                        ])
                    }));
                }
                Detail::Text(cell) => lines.extend(
                    wrapped(&cell.text, width)
                        .into_iter()
                        .map(|line| Line::from(span(line, cell.tone))),
                ),
                Detail::Command(command) => {
                    let parts = ["$ "]
                        .into_iter()
                        .chain(std::iter::repeat("  "))
                        .zip(wrapped(command, width.saturating_sub(2)));
                    lines.extend(parts.map(|(prompt, text)| {
                        Line::from(vec![span(prompt, Tone::Dim), span(text, Tone::Accent)])
                    }));
                }
            }
        }
    }
    lines
}

pub fn draw_pane(buffer: &mut Buffer, area: Rect, details: &Details) {
    if area.is_empty() {
        return;
    }
    let lines = lines(details, area.width.saturating_sub(4));
    let inside = theme::pane(
        buffer,
        area,
        "Details",
        if lines.len() + 2 > area.height.into() {
            "i for all"
        } else {
            ""
        },
    );
    theme::draw_lines(buffer, theme::padded(inside), lines);
}

/// A few words in place of a list.
pub fn draw_message(buffer: &mut Buffer, area: Rect, details: &Details) {
    let area = area.inner(ratatui::layout::Margin::new(2, u16::from(area.height > 4)));
    theme::draw_lines(buffer, area, lines(details, area.width));
}
