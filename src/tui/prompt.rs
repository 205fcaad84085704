//! A line being typed in the footer.

use super::detail;
use super::edits::{Scope, Setting};
use super::theme::{self, BOLD, SELECTED, span};
use crate::data::printable;
use crate::report::{Details, Tone};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

/// The margins, and the least gap between the text and the hint.
const SPACING: usize = 4;

pub(super) enum Purpose {
    Filter,
    GoTo,
    Save,
    Edit { setting: Setting, scope: Scope },
}

impl Purpose {
    fn label(&self) -> String {
        match self {
            Self::Filter => "/".into(),
            Self::GoTo => ":".into(),
            Self::Save => "Save as: ".into(),
            Self::Edit { setting, scope } => {
                let target = match scope {
                    Scope::OneNic => setting.device_label.as_str(),
                    Scope::AllNics => "all NICs",
                };
                format!("{} on {target} = ", setting.parameter)
            }
        }
    }

    fn hint(&self) -> &'static str {
        match self {
            Self::Filter => "Enter keeps it  Esc clears",
            Self::GoTo => "a name, GUID, LID or PCI address",
            Self::Save => ".gz compresses",
            Self::Edit { scope, .. } => match scope {
                Scope::OneNic => "Tab: all NICs",
                Scope::AllNics => "Tab: one NIC",
            },
        }
    }
}

pub(super) struct Prompt {
    pub(super) purpose: Purpose,
    input: Input,
    /// The text is a suggestion, and typing replaces it.
    is_suggested: bool,
    error: Option<String>,
}

impl Prompt {
    pub(super) fn new(purpose: Purpose, text: &str) -> Self {
        Self {
            is_suggested: !matches!(purpose, Purpose::Filter),
            purpose,
            input: Input::new(text.into()),
            error: None,
        }
    }

    pub(super) fn text(&self) -> &str {
        self.input.value()
    }

    pub(super) fn edit(&mut self, request: InputRequest) {
        if self.is_suggested && matches!(request, InputRequest::InsertChar(_)) {
            self.input.reset();
        }
        self.input.handle(request);
        self.is_suggested = false;
        self.error = None;
    }

    /// Says why the text was not accepted, until it is edited.
    pub(super) fn reject(&mut self, reason: &str) {
        self.error = Some(printable(reason).into());
    }

    /// Draws on `line`, with any error above it. Returns where the cursor goes.
    pub(super) fn draw(&self, buffer: &mut Buffer, line: Rect) -> Position {
        let label = self.purpose.label();
        let hint = self.purpose.hint();
        let width = usize::from(line.width);
        let room = width.saturating_sub(label.width() + 2);
        let scroll = self.input.visual_scroll(room.max(1));
        let shown: String = self.text().chars().skip(scroll).collect();
        if label.width() + shown.width() + hint.len() + SPACING <= width {
            let hint = Line::from(span(format!("{hint} "), Tone::Dim));
            hint.right_aligned().render(line, buffer);
        }
        let text = Span::styled(shown, if self.is_suggested { SELECTED } else { BOLD });
        Line::from(vec![span(format!(" {label}"), Tone::Accent), text]).render(line, buffer);
        if let Some(error) = &self.error {
            draw_error_above(buffer, line, error);
        }
        let cursor = 1 + label.width() + self.input.visual_cursor().saturating_sub(scroll);
        Position::new(line.x + cursor.min(width.saturating_sub(1)) as u16, line.y)
    }
}

fn draw_error_above(buffer: &mut Buffer, line: Rect, error: &str) {
    let message = Details::saying(format!("✗ {error}"), Tone::Bad);
    let lines = detail::lines(&message, line.width.saturating_sub(2));
    let height = (lines.len() as u16).min(line.y);
    let above = Rect {
        y: line.y - height,
        height,
        ..line
    };
    Clear.render(above, buffer);
    theme::draw_lines(buffer, theme::padded(above), lines);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_replaces_a_suggestion_but_adds_to_a_filter() {
        for (purpose, expected) in [(Purpose::Save, "x"), (Purpose::Filter, "oldx")] {
            let mut prompt = Prompt::new(purpose, "old");
            prompt.edit(InputRequest::InsertChar('x'));
            assert_eq!(prompt.text(), expected);
        }
    }
}
