//! What stands in front of a tab: a page to read, or a question.

use super::keys::{self, Action, BINDINGS};
use super::theme::{self, BOLD, SELECTED};
use super::{detail, list};
use crate::backend::worker::Command;
use crate::report::{Details, Tone};
use crossterm::event::{KeyCode, KeyEvent};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

const PAGE_WIDTH: u16 = 100;
const QUESTION_WIDTH: u16 = 84;
const TALLEST_BODY: usize = 1000;
/// A blank line, and the buttons.
const BUTTON_ROWS: u16 = 2;

pub(super) enum Answer {
    Send(Command),
    KeepStaged,
    Cancel,
    Quit,
}

pub(super) struct Button {
    label: &'static str,
    key: char,
    answer: Answer,
}

impl Button {
    pub(super) fn new(label: &'static str, key: char, answer: Answer) -> Self {
        Self { label, key, answer }
    }

    fn is_pressed_by(&self, key: KeyEvent) -> bool {
        key.code == KeyCode::Char(self.key) && key.modifiers.is_empty()
    }
}

/// With buttons it is a question, and starts on the first, which changes nothing.
pub(super) struct Page {
    title: String,
    body: Details,
    buttons: Vec<Button>,
    focus: usize,
    /// The first line in view, and how many were in view when it was last drawn.
    top: usize,
    height: usize,
}

impl Page {
    pub(super) fn to_read(title: &str, body: Details) -> Self {
        Self {
            title: title.into(),
            body,
            buttons: Vec::new(),
            focus: 0,
            top: 0,
            height: list::HEIGHT_UNTIL_DRAWN,
        }
    }

    pub(super) fn question(
        title: &str,
        body: Details,
        choices: impl IntoIterator<Item = Button>,
    ) -> Self {
        let mut page = Self::to_read(title, body);
        page.buttons
            .push(Button::new("Cancel", 'n', Answer::Cancel));
        page.buttons.extend(choices);
        page
    }

    pub(super) fn failure(reason: impl Into<String>) -> Self {
        Self::to_read("Not done", Details::saying(reason, Tone::Bad))
    }

    pub(super) fn help() -> Self {
        let mut body = Details::default();
        for (group, bindings) in &BINDINGS.iter().chunk_by(|binding| binding.group) {
            body.heading(group);
            for binding in bindings {
                body.toned(format!("{:23}", binding.label), binding.meaning.into());
            }
        }
        body.heading("Marks");
        body.text(
            "✗ failure   ! warning   ? unknown   · note   ✓ passed   * odd value   → staged",
            Tone::Plain,
        );
        Self::to_read("Help", body)
    }

    fn is_question(&self) -> bool {
        !self.buttons.is_empty()
    }

    /// The answer, once there is one. The page is then spent.
    pub(super) fn on_key(&mut self, key: KeyEvent) -> Option<Answer> {
        let mut buttons = self.buttons.iter();
        if let Some(pressed) = buttons.position(|button| button.is_pressed_by(key)) {
            return Some(self.buttons.swap_remove(pressed).answer);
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

    pub(super) fn draw(&mut self, buffer: &mut Buffer, screen: Rect) {
        let is_question = self.is_question();
        let widest = if is_question {
            QUESTION_WIDTH
        } else {
            PAGE_WIDTH
        };
        let button_rows = if is_question { BUTTON_ROWS } else { 0 };
        let width = screen.width.min(widest);
        let lines = detail::lines(&self.body, theme::text_width(width));
        let other_rows = theme::BORDERS + button_rows;
        let height = (lines.len().min(TALLEST_BODY) as u16 + other_rows).min(screen.height);
        let area = screen.centered(Constraint::Length(width), Constraint::Length(height));
        self.height = area.height.saturating_sub(other_rows).into();
        self.top = self.top.min(lines.len().saturating_sub(self.height));

        Clear.render(area, buffer);
        let status = self.status(lines.len());
        let inside = theme::padded(theme::pane(buffer, area, &self.title, &status));
        let half = Constraint::Length(button_rows / 2);
        let [text, _, buttons] = Layout::vertical([Constraint::Fill(1), half, half]).areas(inside);
        theme::draw_lines(buffer, text, lines.into_iter().skip(self.top));
        self.button_line().centered().render(buttons, buffer);
    }

    fn status(&self, line_count: usize) -> String {
        match line_count.saturating_sub(self.top + self.height) {
            0 if self.is_question() => String::new(),
            0 => "Esc closes".into(),
            below => format!("↓ {below} more"),
        }
    }

    fn button_line(&self) -> Line<'static> {
        let mut line = Line::default();
        for (index, button) in self.buttons.iter().enumerate() {
            let text = format!(" {} ({}) ", button.label, button.key);
            let style = if index == self.focus { SELECTED } else { BOLD };
            line.push_span(Span::styled(text, style));
            line.push_span("  ");
        }
        line
    }
}
