//! Findings, and the changes since a baseline.

mod changes;
mod entries;

pub use changes::{ChangeTable, side};
pub(crate) use entries::EntryTable;

use super::table::{RowTest, contains, key_of};
use super::{Analysis, Cell, Column, Details, Table, Tone, mark};
use crate::checks::{Finding, Status, Verdict};
use crate::data::hostlist::Hostlist;
use crate::data::{Subject, Text, counted};
use std::sync::Arc;

/// Worst first, each with the noun that counts it.
const PROBLEMS: [(Status, &str); 3] = [
    (Status::Fail, "failure"),
    (Status::Warn, "warning"),
    (Status::Unknown, "unknown"),
];

/// The verdict in one line.
pub(crate) fn summary(verdict: &Verdict) -> Cell {
    let mut worst = None;
    let mut problems = Vec::new();
    for (status, noun) in PROBLEMS {
        let count = verdict.count(status);
        if count > 0 {
            worst = worst.or(Some(status));
            problems.push(counted(count, noun));
        }
    }
    let passes = verdict.count(Status::Ok);
    let passed = format!("{} passed", counted(passes, "check"));
    if let Some(worst) = worst {
        let text = format!("{} {}; {passed}", mark(worst), problems.join(", "));
        Cell::toned(text, worst.into())
    } else if passes == 0 {
        Cell::dim("Nothing here to check")
    } else {
        let text = format!("{} No problems found; {passed}", mark(Status::Ok));
        Cell::toned(text, Tone::Good)
    }
}

/// A row for each finding, worst first.
pub(crate) struct FindingTable {
    pub analysis: Arc<Analysis>,
}

impl FindingTable {
    pub(crate) fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }

    pub(crate) fn at(&self, row: usize) -> &Finding {
        self.analysis.verdict.get(row)
    }

    fn status_cell(&self, row: usize) -> Cell {
        let status = self.at(row).status;
        Cell::toned(status.name(), status.into())
    }

    fn rule_cell(&self, row: usize) -> Cell {
        Cell::dim(self.at(row).rule.id)
    }

    fn message_cell(&self, row: usize) -> Cell {
        self.at(row).message.as_str().into()
    }
}

impl Table for FindingTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::whole("STATUS", Self::status_cell)
                .sorted_as_listed()
                .dropped_when_narrow(1),
            Column::whole("RULE", Self::rule_cell).dropped_when_narrow(2),
            Column::words("FINDING", Self::message_cell),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.verdict.all().len()
    }

    /// A message can hold a number that moves, so it serves only where there is no subject.
    fn key(&self, row: usize) -> u64 {
        let finding = self.at(row);
        let about = match finding.subjects.first() {
            Some(subject) => key_of(subject),
            None => key_of(&finding.message),
        };
        key_of((finding.rule.id, finding.status as u8, about))
    }

    fn status(&self, row: usize) -> Option<Status> {
        Some(self.at(row).status)
    }

    fn details(&self, row: usize) -> Details {
        let mut details = Details::default();
        details.finding(self.at(row));
        details.value("Rule", self.at(row).rule.id);
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        self.at(row).subjects.first().cloned()
    }

    fn copy(&self, row: usize) -> Option<String> {
        let finding = self.at(row);
        if finding.commands.is_empty() {
            return Some(finding.message.clone());
        }
        Some(finding.commands.join("\n"))
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        let list = Hostlist::parse(word);
        Box::new(move |row| {
            let finding = self.at(row);
            let is_meant = |host: &Text| match &list {
                Some(list) => list.holds(host),
                None => contains(host, word),
            };
            let texts = [&finding.message, finding.rule.id, finding.status.name()];
            texts.iter().any(|text| contains(text, word)) || finding.hosts.iter().any(is_meant)
        })
    }
}
