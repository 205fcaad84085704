//! What stands in front of a tab: a line being typed, a question, or a page to read.

use super::keys::{self, Action, BINDINGS};
use super::theme::{self, BOLD, SELECTED, span};
use super::{detail, list};
use crate::backend::worker::Command;
use crate::data::Text;
use crate::report::{Details, Tone};
use crossterm::event::{KeyCode, KeyEvent};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

pub enum Purpose {
    Filter,
    GoTo,
    Save,
    /// A parameter, on one NIC (its kernel name and label) or on all.
    Edit {
        name: String,
        device: (Text, Text),
        on_all: bool,
    },
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// The text was offered, and typing replaces it.
    pub is_offered: bool,
    pub error: Option<String>,
}

pub enum Answer {
    Send(Command),
    /// Leaves the edits staged.
    Later,
    Cancel,
    Quit,
}

pub struct Button {
    pub label: &'static str,
    pub key: char,
    pub answer: Answer,
}

/// With buttons it is a question, and starts on the first, which changes nothing.
pub struct Page {
    title: String,
    body: Details,
    buttons: Vec<Button>,
    focus: usize,
    top: usize,
    height: usize,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: &str) -> Self {
        Self {
            is_offered: !matches!(purpose, Purpose::Filter),
            purpose,
            input: Input::new(text.into()),
            error: None,
        }
    }

    /// Draws on `line`, with any error on the line above. Returns where the cursor goes.
    pub fn draw(&self, buffer: &mut Buffer, line: Rect) -> Position {
        let (label, hint) = match &self.purpose {
            Purpose::Filter => ("/".into(), "Enter keeps it  Esc clears"),
            Purpose::GoTo => (":".into(), "a name, GUID, LID or PCI address"),
            Purpose::Save => ("Save as: ".into(), ".gz compresses"),
            Purpose::Edit {
                name, on_all: true, ..
            } => (format!("{name} on all NICs = "), "Tab: one NIC"),
            Purpose::Edit { name, device, .. } => {
                (format!("{name} on {} = ", device.1), "Tab: all NICs")
            }
        };
        let room = usize::from(line.width).saturating_sub(label.width() + 2);
        let scroll = self.input.visual_scroll(room.max(1));
        let shown: String = self.input.value().chars().skip(scroll).collect();
        if label.width() + shown.width() + hint.len() + 4 <= line.width.into() {
            Line::from(span(format!("{hint} "), Tone::Dim))
                .right_aligned()
                .render(line, buffer);
        }
        let text = Span::styled(shown, if self.is_offered { SELECTED } else { BOLD });
        Line::from(vec![span(format!(" {label}"), Tone::Accent), text]).render(line, buffer);
        if let Some(error) = &self.error {
            let message = Details::saying(format!("✗ {error}"), Tone::Bad);
            let lines = detail::lines(&message, line.width.saturating_sub(2));
            let above = Rect {
                y: line.y.saturating_sub(lines.len() as u16),
                height: (lines.len() as u16).min(line.y),
                ..line
            };
            Clear.render(above, buffer);
            theme::draw_lines(buffer, theme::padded(above), lines);
        }
        Position::new(
            line.x
                + (1 + label.width() + self.input.visual_cursor().saturating_sub(scroll))
                    .min(usize::from(line.width).saturating_sub(1)) as u16,
            line.y,
        )
    }
}

impl Button {
    pub fn new(label: &'static str, key: char, answer: Answer) -> Self {
        Self { label, key, answer }
    }
}

impl Page {
    pub fn to_read(title: &str, body: Details) -> Self {
        Self {
            title: title.into(),
            body,
            buttons: Vec::new(),
            focus: 0,
            top: 0,
            height: 10,
        }
    }

    pub fn question(title: &str, body: Details, choices: impl IntoIterator<Item = Button>) -> Self {
        Self {
            buttons: [Button::new("Cancel", 'n', Answer::Cancel)]
                .into_iter()
                .chain(choices)
                .collect(),
            ..Self::to_read(title, body)
        }
    }

    pub fn saying(title: &str, text: String, tone: Tone) -> Self {
        Self::to_read(title, Details::saying(text, tone))
    }

    pub fn help() -> Self {
        let mut body = Details::default();
        for (group, bindings) in &BINDINGS.iter().chunk_by(|binding| binding.group) {
            body.heading(group);
            bindings.for_each(|binding| {
                body.toned(format!("{:23}", binding.label), binding.meaning.into())
            });
        }
        body.heading("Marks");
        body.text(
            "✗ failure   ! warning   ? unknown   · note   ✓ passed   * odd value   → staged",
            Tone::Plain,
        );
        Self::to_read("Help", body)
    }

    pub fn is_question(&self) -> bool {
        !self.buttons.is_empty()
    }

    /// The answer, once there is one.
    pub fn on_key(&mut self, key: KeyEvent) -> Option<Answer> {
        if let Some(index) = self
            .buttons
            .iter()
            .position(|button| key.code == KeyCode::Char(button.key) && key.modifiers.is_empty())
        {
            return Some(self.buttons.swap_remove(index).answer);
        }
        let count = self.buttons.len().max(1);
        match keys::action(key)? {
            Action::Right | Action::NextTab => self.focus = (self.focus + 1) % count,
            Action::Left | Action::PreviousTab => self.focus = (self.focus + count - 1) % count,
            Action::Open if self.is_question() => {
                return Some(self.buttons.swap_remove(self.focus).answer);
            }
            Action::Back | Action::Quit | Action::Open | Action::Help | Action::Details => {
                return Some(Answer::Cancel);
            }
            action => self.top = list::moved(action, self.top, self.height).unwrap_or(self.top),
        }
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer, screen: Rect) {
        let width = screen.width.min(if self.is_question() { 84 } else { 100 });
        let lines = detail::lines(&self.body, width.saturating_sub(4));
        let footer = if self.is_question() { 2 } else { 0 };
        let area = screen.centered(
            Constraint::Length(width),
            Constraint::Length((lines.len().min(1000) as u16 + 2 + footer).min(screen.height)),
        );
        self.height = area.height.saturating_sub(2 + footer).into();
        self.top = self.top.min(lines.len().saturating_sub(self.height));
        let status = match lines.len().saturating_sub(self.top + self.height) {
            0 if self.is_question() => String::new(),
            0 => "Esc closes".into(),
            below => format!("↓ {below} more"),
        };
        Clear.render(area, buffer);
        let inside = theme::padded(theme::pane(buffer, area, &self.title, &status));
        let [text, _, buttons] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(footer / 2),
            Constraint::Length(footer / 2),
        ])
        .areas(inside);
        theme::draw_lines(buffer, text, lines.into_iter().skip(self.top));
        let button = |(index, button): (usize, &Button)| {
            [
                Span::styled(
                    format!(" {} ({}) ", button.label, button.key),
                    if index == self.focus { SELECTED } else { BOLD },
                ),
                "  ".into(),
            ]
        };
        Line::from_iter(self.buttons.iter().enumerate().flat_map(button))
            .centered()
            .render(buttons, buffer);
    }
}
