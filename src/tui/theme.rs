//! Colours and frames. Only the terminal's own palette is used, so it reads on light and dark backgrounds.

use crate::report::{Cell, Tone, units};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const SELECTED: Style = Style::new().add_modifier(Modifier::REVERSED);
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);

#[derive(Clone, Copy, Default)]
pub struct Theme {
    pub ascii: bool,
    pub no_colour: bool,
}

impl Theme {
    /// Screens draw in colour and Unicode, and this takes away what the terminal lacks.
    pub fn restrict(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if self.no_colour {
                (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
            }
            if let Some(symbol) = cell
                .symbol()
                .chars()
                .next()
                .filter(|_| self.ascii && !cell.symbol().is_ascii())
            {
                cell.set_char(units::ascii(symbol));
            }
        }
    }
}

pub fn style(tone: Tone) -> Style {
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

pub fn span(text: impl Into<String>, tone: Tone) -> Span<'static> {
    Span::styled(text.into(), style(tone))
}

pub fn cell_span(cell: Cell) -> Span<'static> {
    span(cell.text, cell.tone)
}

/// Draws a frame, and returns the room inside it.
pub fn pane(buffer: &mut Buffer, area: Rect, title: &str, status: &str) -> Rect {
    let mut block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style(Tone::Dim));
    let undimmed = Style::new().remove_modifier(Modifier::DIM);
    let status = shortened(status, usize::from(area.width) * 2 / 3);
    if !title.is_empty() {
        let room = usize::from(area.width).saturating_sub(status.width() + 7);
        block = block.title(Span::styled(
            format!(" {} ", shortened_from_left(title, room)),
            undimmed.patch(BOLD),
        ));
    }
    if !status.is_empty() {
        block = block.title(Line::styled(format!(" {status} "), undimmed).right_aligned());
    }
    let inside = block.inner(area);
    block.render(area, buffer);
    inside
}

/// Leaves a column free on each side.
pub fn padded(area: Rect) -> Rect {
    area.inner(ratatui::layout::Margin::new(1, 0))
}

/// Draws lines from the top of `area`, as many as fit.
pub fn draw_lines<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.rows().zip(lines) {
        line.render(row, buffer);
    }
}

fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    characters.take_while(fits).collect()
}

/// Cuts words, and never inside a GUID, an address or a number.
pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let kept: String = fitting(text.chars(), width.saturating_sub(1))
        .into_iter()
        .collect();
    let is_numeric = |character: char| character.is_ascii_hexdigit() || ":.x".contains(character);
    let word_start = kept.trim_end_matches(is_numeric).len();
    let splits_number = text[kept.len()..].starts_with(is_numeric)
        && kept[word_start..].contains(|c: char| c.is_ascii_digit());
    format!(
        "{}…",
        if splits_number {
            &kept[..word_start]
        } else {
            &kept
        }
    )
}

/// For a trail of names, whose end matters most.
fn shortened_from_left(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        ['…']
            .into_iter()
            .chain(
                fitting(text.chars().rev(), width.saturating_sub(1))
                    .into_iter()
                    .rev(),
            )
            .collect()
    }
}
