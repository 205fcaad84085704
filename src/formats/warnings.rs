//! What is wrong with a text that can still be read: lines that were skipped, and parts that are
//! missing. It all becomes one `Gap`.

use crate::data::Gap;
use itertools::Itertools;

const MOST_SHOWN_LINES: usize = 10;

/// Why a line that looks like data cannot be used. The user is told its number, and the debug log
/// gives the cause.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum BadLine {
    #[error("it starts like a heading, and cannot be read as one")]
    Heading,
    #[error("a field is missing or cannot be read")]
    Field,
    #[error("it has no readable heading of its own kind above it")]
    NoHeading,
    #[error("its port's number is over the node's number of ports")]
    NoSuchPort,
    #[error("its port is already listed for this node")]
    RepeatedPort,
    #[error("its cable leads to a port that is already taken")]
    FarPortTaken,
}

struct SkippedLine {
    /// Narrow, since every line of a large file may be skipped. `TEXT_LIMIT` keeps it in range.
    number: u32,
    cause: BadLine,
}

#[derive(Default)]
pub(super) struct ParseWarnings {
    skipped: Vec<SkippedLine>,
    messages: Vec<String>,
}

impl ParseWarnings {
    pub fn skip_line(&mut self, number: usize, cause: BadLine) {
        let number = number as u32;
        self.skipped.push(SkippedLine { number, cause });
    }

    pub fn has_skipped_lines(&self) -> bool {
        !self.skipped.is_empty()
    }

    pub fn add(&mut self, message: impl Into<String>) {
        self.messages.push(message.into());
    }

    /// Says that the file is incomplete, and what shows it.
    pub fn add_incomplete(&mut self, evidence: impl std::fmt::Display) {
        self.add(format!("the file is incomplete: {evidence}"));
    }

    /// `command` is the one whose output the sender should attach. Skipped lines are logged only
    /// here, since every reader tries every text, and only one that recognises it comes this far.
    pub fn into_gap(mut self, command: &str) -> Option<Gap> {
        self.skipped.sort_unstable_by_key(|line| line.number);
        self.skipped.dedup_by_key(|line| line.number);
        for line in &self.skipped {
            log::debug!("line {} is skipped: {}", line.number, line.cause);
        }
        if self.has_skipped_lines() {
            self.add(self.describe_skipped_lines());
        }
        if self.messages.is_empty() {
            return None;
        }
        let remedy = format!("Ask the sender to attach the whole output of: {command}");
        Some(Gap::new(self.messages.join("; "), remedy))
    }

    fn describe_skipped_lines(&self) -> String {
        let numbers = self.skipped.iter().map(|line| line.number);
        let shown = numbers.take(MOST_SHOWN_LINES).join(", ");
        match self.skipped.len() {
            1 => format!("line {shown} looks like data but cannot be read"),
            ..=MOST_SHOWN_LINES => format!("lines {shown} look like data but cannot be read"),
            count => format!("{count} lines look like data but cannot be read, first {shown}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(numbers: impl IntoIterator<Item = usize>) -> Option<String> {
        let mut warnings = ParseWarnings::default();
        for number in numbers {
            warnings.skip_line(number, BadLine::Field);
        }
        Some(warnings.into_gap("lspci")?.reason.to_string())
    }

    #[test]
    fn skipped_lines_are_named_once_in_order_and_up_to_ten() {
        assert_eq!(reason([]), None);
        assert_eq!(
            reason([9, 4, 9]).unwrap(),
            "lines 4, 9 look like data but cannot be read"
        );
        assert_eq!(
            reason(1..=11).unwrap(),
            "11 lines look like data but cannot be read, first 1, 2, 3, 4, 5, 6, 7, 8, 9, 10"
        );
    }
}
