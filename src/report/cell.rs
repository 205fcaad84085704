//! A piece of text, and the tone in which it is shown.

use crate::checks::{Finding, Status};

/// What a text means to its reader. Each front end chooses the colours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Dim,
    Good,
    Warn,
    Bad,
    Unknown,
    Accent,
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Fail => Self::Bad,
            Status::Warn => Self::Warn,
            Status::Unknown => Self::Unknown,
            Status::Note => Self::Dim,
            Status::Ok => Self::Good,
        }
    }
}

/// A status in one column, so that it shows without colour.
pub fn mark(status: Status) -> &'static str {
    match status {
        Status::Fail => "✗",
        Status::Warn => "!",
        Status::Unknown => "?",
        Status::Note => "·",
        Status::Ok => "✓",
    }
}

/// A text in one tone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Cell {
    pub(crate) fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self {
            text: text.into(),
            tone,
        }
    }

    pub(crate) fn plain(value: impl ToString) -> Self {
        Self::toned(value.to_string(), Tone::Plain)
    }

    pub(crate) fn dim(value: impl ToString) -> Self {
        Self::toned(value.to_string(), Tone::Dim)
    }

    /// Stands where there is no value.
    pub(super) fn dash() -> Self {
        Self::dim("-")
    }

    /// The value, or a dash.
    pub(super) fn maybe(value: Option<impl ToString>) -> Self {
        value.map_or_else(Self::dash, Self::plain)
    }

    /// A finding in a few words.
    pub(crate) fn brief(finding: Option<&Finding>) -> Self {
        match finding {
            Some(finding) => Self::toned(&*finding.brief, finding.status.into()),
            None => Self::default(),
        }
    }

    /// Takes the colour of a problem, if there is one.
    pub(super) fn flagged(self, status: Option<Status>) -> Self {
        match status {
            Some(status) if status.is_problem() => Self::toned(self.text, status.into()),
            _ => self,
        }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::toned(text, Tone::Plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_problem_changes_the_tone() {
        let tone = |status| Cell::plain("x8").flagged(status).tone;
        assert_eq!(tone(Some(Status::Fail)), Tone::Bad);
        assert_eq!(tone(Some(Status::Ok)), Tone::Plain);
        assert_eq!(tone(None), Tone::Plain);
    }
}
