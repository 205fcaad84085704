//! Colours and frames. Only the terminal's own palette is used, so it reads on light and dark
//! backgrounds.

use crate::report::{Cell, Tone, units};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub(super) const SELECTED: Style = Style::new().add_modifier(Modifier::REVERSED);
pub(super) const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);

/// Undoes the dimness of a frame, for text that is drawn over it.
pub(super) const UNDIMMED: Style = Style::new().remove_modifier(Modifier::DIM);
/// The rows, or the columns, that a frame takes.
pub(super) const BORDERS: u16 = 2;
/// A frame's corners, and the spaces around and between its title and its status.
const TITLE_MARGINS: usize = 7;

/// What the terminal can show.
#[derive(Clone, Copy, Default)]
pub struct Theme {
    pub ascii: bool,
    pub no_colour: bool,
}

impl Theme {
    /// Views draw in colour and Unicode, and this takes away what the terminal lacks.
    pub(super) fn restrict(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if self.no_colour {
                cell.fg = Color::Reset;
                cell.bg = Color::Reset;
            }
            if self.ascii
                && !cell.symbol().is_ascii()
                && let Some(symbol) = cell.symbol().chars().next()
            {
                cell.set_char(units::ascii(symbol));
            }
        }
    }
}

pub(super) fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Dim => Style::new().add_modifier(Modifier::DIM),
        Tone::Good => Style::new().fg(Color::Green),
        Tone::Warn => Style::new().fg(Color::Yellow),
        Tone::Bad => BOLD.fg(Color::Red),
        Tone::Unknown => Style::new().fg(Color::Magenta),
        Tone::Accent => Style::new().fg(Color::Cyan),
    }
}

pub(super) fn span(text: impl Into<String>, tone: Tone) -> Span<'static> {
    Span::styled(text.into(), style(tone))
}

pub(super) fn cell_span(cell: Cell) -> Span<'static> {
    span(cell.text, cell.tone)
}

/// Draws a frame, and returns the room inside it.
pub(super) fn pane(buffer: &mut Buffer, area: Rect, title: &str, status: &str) -> Rect {
    let mut block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style(Tone::Dim));
    let status = shortened(status, usize::from(area.width) * 2 / 3);
    if !title.is_empty() {
        let room = usize::from(area.width).saturating_sub(status.width() + TITLE_MARGINS);
        let title = format!(" {} ", shortened_from_left(title, room));
        block = block.title(Span::styled(title, UNDIMMED.patch(BOLD)));
    }
    if !status.is_empty() {
        block = block.title(Line::styled(format!(" {status} "), UNDIMMED).right_aligned());
    }
    let inside = block.inner(area);
    block.render(area, buffer);
    inside
}

/// Leaves a column free on each side.
pub(super) fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The room for padded text in a frame of this width.
pub(super) fn text_width(frame_width: u16) -> u16 {
    frame_width.saturating_sub(BORDERS + 2)
}

/// Draws lines from the top of `area`, as many as fit.
pub(super) fn draw_lines<'a>(
    buffer: &mut Buffer,
    area: Rect,
    lines: impl IntoIterator<Item = Line<'a>>,
) {
    for (row, line) in area.rows().zip(lines) {
        line.render(row, buffer);
    }
}

/// The length in bytes of as many of `characters` as fit in `width` columns.
fn bytes_fitting(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut columns = 0;
    let mut bytes = 0;
    for character in characters {
        columns += character.width().unwrap_or(0);
        if columns > width {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}

fn may_be_in_number(character: char) -> bool {
    character.is_ascii_hexdigit() || ":.x".contains(character)
}

/// Cuts words, and never inside a GUID, an address or a number.
pub(super) fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let (kept, cut) = text.split_at(bytes_fitting(text.chars(), width.saturating_sub(1)));
    let before_number = kept.trim_end_matches(may_be_in_number);
    let has_digit = kept[before_number.len()..].contains(|c: char| c.is_ascii_digit());
    if has_digit && cut.starts_with(may_be_in_number) {
        format!("{before_number}…")
    } else {
        format!("{kept}…")
    }
}

/// For breadcrumbs, whose end matters most.
fn shortened_from_left(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let kept = bytes_fitting(text.chars().rev(), width.saturating_sub(1));
    format!("…{}", &text[text.len() - kept..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_may_be_cut_but_not_a_number() {
        assert_eq!(shortened("switch port", 9), "switch p…");
        assert_eq!(shortened("port 0000:4a:01.0", 12), "port …");
        assert_eq!(shortened("節節節", 4), "節…");
    }

    #[test]
    fn breadcrumbs_keep_their_end() {
        assert_eq!(shortened_from_left("Fabric › leaf-04", 10), "…› leaf-04");
    }
}
