//! Findings and changes.

use super::table::{Fit, RowTest, contains, key_of, mark};
use super::{Analysis, Cell, Column, Detail, Details, Table, Tone};
use crate::checks::{Finding, Status, Verdict};
use crate::data::Subject;
use crate::data::counted;
use crate::diff::Change;
use itertools::Itertools;
use std::sync::Arc;

impl Details {
    /// What follows a finding's message: the evidence, the consequence and the fix.
    pub fn explain(&mut self, finding: &Finding) {
        finding
            .evidence
            .iter()
            .for_each(|line| self.text(line, Tone::Plain));
        self.field("Effect", finding.consequence());
        self.field("Fix", finding.advice());
        self.0
            .extend(finding.commands.iter().cloned().map(Detail::Command));
    }

    pub fn finding(&mut self, finding: &Finding) {
        self.text(
            format!("{} {}", mark(finding.status), finding.message),
            finding.status.into(),
        );
        self.explain(finding);
    }
}

/// The verdict in one line.
pub fn summary(verdict: &Verdict) -> Cell {
    let nouns = [
        (Status::Fail, "failure"),
        (Status::Warn, "warning"),
        (Status::Unknown, "unknown"),
    ];
    let present = nouns
        .into_iter()
        .filter(|(status, _)| verdict.count(*status) > 0)
        .collect_vec();
    let problems = present
        .iter()
        .map(|(status, noun)| counted(verdict.count(*status), noun))
        .join(", ");
    let passed = format!("{} passed", counted(verdict.count(Status::Ok), "check"));
    match present.first() {
        Some((worst, _)) => Cell::toned(
            format!("{} {problems}; {passed}", mark(*worst)),
            (*worst).into(),
        ),
        None if verdict.count(Status::Ok) == 0 => Cell::toned("Nothing here to check", Tone::Dim),
        None => Cell::toned(
            format!("{} No problems found; {passed}", mark(Status::Ok)),
            Tone::Good,
        ),
    }
}

pub struct FindingTable {
    pub analysis: Arc<Analysis>,
}

impl FindingTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl FindingTable {
    pub fn at(&self, row: usize) -> &Finding {
        self.analysis.verdict.get(row)
    }
}

impl Table for FindingTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("STATUS", Fit::Whole, 1, |t: &Self, row| {
                Cell::toned(t.at(row).status.name(), t.at(row).status.into())
            })
            .ranked(|_: &Self, row| row as u64),
            Column::new("RULE", Fit::Whole, 2, |t: &Self, row| {
                Cell::toned(t.at(row).rule.id, Tone::Dim)
            }),
            Column::new("FINDING", Fit::Words, 0, |t: &Self, row| {
                t.at(row).message.as_str().into()
            }),
        ]
    }

    fn count(&self) -> usize {
        self.analysis.verdict.all().len()
    }

    fn key(&self, row: usize) -> u64 {
        let finding = self.at(row);
        key_of((
            finding.rule.id,
            finding.status as u8,
            finding.subjects.first().ok_or(&finding.message),
        ))
    }

    fn status(&self, row: usize) -> Option<Status> {
        Some(self.at(row).status)
    }

    fn details(&self, row: usize) -> Details {
        let mut details = Details::default();
        details.finding(self.at(row));
        details.field("Rule", Some(self.at(row).rule.id));
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        self.at(row).subjects.first().cloned()
    }

    fn copy(&self, row: usize) -> Option<String> {
        let finding = self.at(row);
        Some(if finding.commands.is_empty() {
            finding.message.clone()
        } else {
            finding.commands.join("\n")
        })
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| {
            [
                &self.at(row).message,
                self.at(row).rule.id,
                self.at(row).status.name(),
            ]
            .iter()
            .any(|text| contains(text, word))
        })
    }
}

/// One side of a change, in words.
pub fn side(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or("absent")
}

pub struct ChangeTable {
    pub analysis: Arc<Analysis>,
}

impl ChangeTable {
    pub fn new(analysis: Arc<Analysis>) -> Self {
        Self { analysis }
    }
}

impl ChangeTable {
    pub fn at(&self, row: usize) -> &Change {
        self.analysis
            .comparison
            .as_ref()
            .expect("a table with rows has a baseline")
            .get(row)
    }
}

/// The first bytes of a text, which is enough to bring like rows together.
fn prefix(text: &str) -> u64 {
    text.bytes()
        .chain(std::iter::repeat(0))
        .take(8)
        .fold(0, |key, byte| key << 8 | u64::from(byte))
}

impl Table for ChangeTable {
    fn columns(&self) -> Vec<Column<Self>> {
        vec![
            Column::new("KIND", Fit::Whole, 1, |t: &Self, row| {
                Cell::toned(t.at(row).id, Tone::Dim)
            })
            .ranked(|t: &Self, row| key_of(t.at(row).id)),
            Column::new("WHAT", Fit::Words, 0, |t: &Self, row| {
                t.at(row).what.as_str().into()
            })
            .ranked(|t: &Self, row| prefix(&t.at(row).what)),
            Column::new("BEFORE", Fit::Words, 0, |t: &Self, row| {
                side(&t.at(row).before).into()
            })
            .ranked(|t: &Self, row| prefix(side(&t.at(row).before))),
            Column::new("AFTER", Fit::Words, 0, |t: &Self, row| {
                Cell::toned(side(&t.at(row).after), Tone::Accent)
            })
            .ranked(|t: &Self, row| prefix(side(&t.at(row).after))),
        ]
    }

    fn count(&self) -> usize {
        self.analysis
            .comparison
            .as_ref()
            .map_or(0, |comparison| comparison.count())
    }

    fn key(&self, row: usize) -> u64 {
        key_of((self.at(row).id, &self.at(row).what))
    }

    fn status(&self, _: usize) -> Option<Status> {
        Some(Status::Warn)
    }

    fn details(&self, row: usize) -> Details {
        let (change, mut details) = (self.at(row), Details::default());
        details.heading(&change.what);
        details.field("Before", Some(side(&change.before)));
        details.field("After", Some(side(&change.after)));
        details.field("Kind", Some(change.id));
        details
    }

    fn subject(&self, row: usize) -> Option<Subject> {
        self.at(row).subjects.first().cloned()
    }

    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        Box::new(move |row| {
            [
                &self.at(row).what,
                self.at(row).id,
                side(&self.at(row).before),
                side(&self.at(row).after),
            ]
            .iter()
            .any(|text| contains(text, word))
        })
    }
}
