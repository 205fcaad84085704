//! What is said about one thing, line by line.

use super::cell::mark;
use super::{Cell, Tone};
use crate::checks::Finding;

const MOST_EVIDENCE_LINES: usize = 12;

/// A line of a detail pane.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Heading(String),
    /// A label and its value.
    Field(String, Cell),
    Text(Cell),
    /// To paste into a shell.
    Command(String),
}

/// Builds a detail pane, leaving out what is not known.
#[derive(Default)]
pub struct Details {
    lines: Vec<Detail>,
}

impl Details {
    /// A pane of one line.
    pub(crate) fn saying(text: impl Into<String>, tone: Tone) -> Self {
        let mut details = Self::default();
        details.text(text, tone);
        details
    }

    pub(crate) fn lines(&self) -> &[Detail] {
        &self.lines
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.lines.push(Detail::Heading(text.into()));
    }

    /// A field, if its value is known and not empty.
    pub(crate) fn field(&mut self, label: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.value(label, value);
        }
    }

    /// A field, if its value is not empty.
    pub(crate) fn value(&mut self, label: &str, value: impl ToString) {
        let cell = Cell::plain(value);
        if !cell.text.is_empty() {
            self.toned(label, cell);
        }
    }

    /// A field in a tone of its own.
    pub(crate) fn toned(&mut self, label: impl Into<String>, cell: Cell) {
        self.lines.push(Detail::Field(label.into(), cell));
    }

    pub(crate) fn text(&mut self, text: impl Into<String>, tone: Tone) {
        self.lines.push(Detail::Text(Cell::toned(text, tone)));
    }

    pub fn command(&mut self, command: impl Into<String>) {
        self.lines.push(Detail::Command(command.into()));
    }

    /// A finding's message, and all that follows it.
    pub(crate) fn finding(&mut self, finding: &Finding) {
        let message = format!("{} {}", mark(finding.status), finding.message);
        self.text(message, finding.status.into());
        self.explain(finding);
    }

    /// What follows a finding's message: the evidence, the consequence and the fix.
    pub(crate) fn explain(&mut self, finding: &Finding) {
        self.evidence(finding);
        self.remedy(finding);
    }

    /// A long list is cut short. It is worst first.
    pub(crate) fn evidence(&mut self, finding: &Finding) {
        for line in finding.evidence.iter().take(MOST_EVIDENCE_LINES) {
            self.text(line, Tone::Plain);
        }
        if let more @ 1.. = finding.evidence.len().saturating_sub(MOST_EVIDENCE_LINES) {
            self.text(
                format!("and {more} more: --json has them all, and so has v on the Findings tab"),
                Tone::Dim,
            );
        }
    }

    pub(crate) fn remedy(&mut self, finding: &Finding) {
        self.field("Effect", finding.consequence());
        self.field("Fix", finding.advice());
        for command in &finding.commands {
            self.command(command);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_or_empty_field_is_left_out() {
        let mut details = Details::default();
        details.field("Driver", None::<&str>);
        details.field("Board", Some(""));
        details.field("LID", Some(7));
        assert_eq!(details.lines(), [Detail::Field("LID".into(), "7".into())]);
    }
}
