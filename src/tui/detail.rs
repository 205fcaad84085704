//! Lays out details as wrapped lines, and finds them a place on the screen.

use super::theme::{self, BOLD, span};
use crate::report::{Detail, Details, Tone};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use textwrap::WordSplitter;
use unicode_width::UnicodeWidthStr;

/// From this width, details stand beside the list.
pub(super) const WIDE: u16 = 130;
const NARROWEST_SIDE: u16 = 46;
const WIDEST_SIDE: u16 = 64;
const LABEL_GAP: usize = 2;
const SHELL_PROMPT: &str = "$ ";

/// The list's area, and that of its details, which is empty unless the screen is wide.
pub(super) fn split_off_side(area: Rect) -> [Rect; 2] {
    let width = if area.width >= WIDE {
        (area.width / 3).clamp(NARROWEST_SIDE, WIDEST_SIDE)
    } else {
        0
    };
    Layout::horizontal([Constraint::Fill(1), Constraint::Length(width)]).areas(area)
}

pub(super) fn draw_pane(buffer: &mut Buffer, area: Rect, details: &Details) {
    if area.is_empty() {
        return;
    }
    let lines = lines(details, theme::text_width(area.width));
    let is_cut = lines.len() + usize::from(theme::BORDERS) > area.height.into();
    let status = if is_cut { "i for all" } else { "" };
    let inside = theme::pane(buffer, area, "Details", status);
    theme::draw_lines(buffer, theme::padded(inside), lines);
}

/// A few words in place of a list.
pub(super) fn draw_message(buffer: &mut Buffer, area: Rect, details: &Details) {
    let has_rows_to_spare = area.height > 4;
    let area = area.inner(Margin::new(2, has_rows_to_spare.into()));
    theme::draw_lines(buffer, area, lines(details, area.width));
}

pub(super) fn lines(details: &Details, width: u16) -> Vec<Line<'static>> {
    let mut page = Wrapper {
        width: width.into(),
        lines: Vec::new(),
    };
    // Labels line up within each run of fields.
    let are_fields = |a: &Detail, b: &Detail| label_of(a).is_some() && label_of(b).is_some();
    for run in details.lines().chunk_by(are_fields) {
        let widest_label = run.iter().filter_map(label_of).map(str::width).max();
        let indent = widest_label.unwrap_or(0) + LABEL_GAP;
        for detail in run {
            match detail {
                Detail::Heading(text) => page.heading(text),
                Detail::Field(label, cell) => page.labelled(label, indent, &cell.text, cell.tone),
                Detail::Text(cell) => page.text(&cell.text, cell.tone),
                Detail::Command(command) => {
                    page.labelled(SHELL_PROMPT, SHELL_PROMPT.len(), command, Tone::Accent);
                }
            }
        }
    }
    page.lines
}

fn label_of(detail: &Detail) -> Option<&str> {
    match detail {
        Detail::Field(label, _) => Some(label),
        _ => None,
    }
}

struct Wrapper {
    width: usize,
    lines: Vec<Line<'static>>,
}

impl Wrapper {
    fn heading(&mut self, text: &str) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
        for part in wrapped(text, self.width) {
            self.lines.push(Span::styled(part, BOLD).into());
        }
    }

    fn text(&mut self, text: &str, tone: Tone) {
        for part in wrapped(text, self.width) {
            self.lines.push(span(part, tone).into());
        }
    }

    /// The text hangs at `indent`, with the label before its first line.
    fn labelled(&mut self, mut label: &str, indent: usize, text: &str, tone: Tone) {
        for part in wrapped(text, self.width.saturating_sub(indent)) {
            let margin = span(format!("{label:indent$}"), Tone::Dim);
            self.lines.push(Line::from(vec![margin, span(part, tone)]));
            label = "";
        }
    }
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(1)).word_splitter(WordSplitter::NoHyphenation);
    let parts = textwrap::wrap(text, options);
    parts.into_iter().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_line_up_and_hang() {
        let mut details = Details::default();
        details.value("LID", 7);
        details.value("Effect", "half the rate");
        let lines: Vec<_> = lines(&details, 16).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["LID     7", "Effect  half the", "        rate"]);
    }
}
