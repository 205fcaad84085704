//! Colour and symbols, as far as the terminal has them.

use crate::report::{Tone, units};
use crossterm::style::Stylize;
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub has_colour: bool,
    pub is_ascii: bool,
}

impl Style {
    /// Adds `text` to `line`.
    pub fn push(self, line: &mut String, text: &str, tone: Tone) {
        let text = self.with_symbols(text);
        let text = text.as_ref();
        if !self.has_colour || text.is_empty() {
            return line.push_str(text);
        }
        let coloured = match tone {
            Tone::Plain => return line.push_str(text),
            Tone::Dim => text.dim(),
            Tone::Good => text.dark_green(),
            Tone::Warn => text.dark_yellow(),
            Tone::Bad => text.dark_red().bold(),
            Tone::Unknown => text.dark_magenta(),
            Tone::Accent => text.dark_cyan(),
        };
        line.push_str(&coloured.to_string());
    }

    fn with_symbols(self, text: &str) -> Cow<'_, str> {
        if self.is_ascii && !text.is_ascii() {
            text.chars().map(units::ascii).collect()
        } else {
            Cow::Borrowed(text)
        }
    }
}
