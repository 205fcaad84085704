//! A table whose cells are formatted on demand, so that the explorer pays only for the rows in view.

use super::Details;
use crate::checks::{Finding, Status};
use crate::data::Subject;
use crate::data::natural_key;
use std::hash::{BuildHasher, Hash};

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
        [Self::Bad, Self::Warn, Self::Unknown, Self::Dim, Self::Good][status as usize]
    }
}

/// A status in one column, so that it shows without colour.
pub fn mark(status: Status) -> &'static str {
    ["✗", "!", "?", "·", "✓"][status as usize]
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Cell {
    pub fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self {
            text: text.into(),
            tone,
        }
    }

    pub fn maybe(value: Option<impl ToString>) -> Self {
        value.map_or_else(
            || Self::toned("-", Tone::Dim),
            |value| value.to_string().into(),
        )
    }

    /// A finding in a few words.
    pub fn brief(finding: Option<&Finding>) -> Self {
        finding.map_or_else(Self::default, |finding| {
            Self::toned(&*finding.brief, finding.status.into())
        })
    }

    /// Takes the colour of a problem, if there is one.
    pub fn flagged(self, status: Option<Status>) -> Self {
        Self {
            tone: status
                .filter(|status| status.is_problem())
                .map_or(self.tone, Tone::from),
            ..self
        }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::toned(text, Tone::Plain)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// May be shortened.
    Words,
    /// Shown whole or not at all.
    Whole,
    /// Whole, and aligned right.
    Number,
}

type ByRow<T, V> = Box<dyn Fn(&T, usize) -> V + Send + Sync>;

pub struct Column<T> {
    pub title: String,
    pub fit: Fit,
    /// On a narrow screen the highest goes first, and 0 last.
    pub spare: u8,
    cell: ByRow<T, Cell>,
    /// A quick sort key, for tables that can be long.
    rank: Option<ByRow<T, u64>>,
}

impl<T> Column<T> {
    pub fn new(
        title: impl Into<String>,
        fit: Fit,
        spare: u8,
        cell: impl Fn(&T, usize) -> Cell + Send + Sync + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            fit,
            spare,
            cell: Box::new(cell),
            rank: None,
        }
    }

    pub fn ranked(self, rank: impl Fn(&T, usize) -> u64 + Send + Sync + 'static) -> Self {
        Self {
            rank: Some(Box::new(rank)),
            ..self
        }
    }

    pub fn cell(&self, table: &T, row: usize) -> Cell {
        (self.cell)(table, row)
    }

    pub fn sort(&self, table: &T, rows: &mut [u32]) {
        match &self.rank {
            Some(rank) => rows.sort_by_cached_key(|row| rank(table, *row as usize)),
            None => {
                rows.sort_by_cached_key(|row| natural_key(&self.cell(table, *row as usize).text))
            }
        }
    }
}

pub type RowTest<'a> = Box<dyn Fn(usize) -> bool + 'a>;

pub trait Table: Sized + Sync + 'static {
    /// They may depend on what the table holds.
    fn columns(&self) -> Vec<Column<Self>>;

    fn count(&self) -> usize;

    /// The same for the same thing in any snapshot, so that a selection can follow it.
    fn key(&self, row: usize) -> u64;

    fn status(&self, row: usize) -> Option<Status>;

    fn details(&self, row: usize) -> Details;

    /// What the row is about.
    fn subject(&self, row: usize) -> Option<Subject>;

    /// What to put on the clipboard.
    fn copy(&self, row: usize) -> Option<String> {
        self.subject(row).map(|subject| subject.to_string())
    }

    /// Tests rows for one word of a filter, given in lower case.
    fn matching<'a>(&'a self, word: &'a str) -> RowTest<'a> {
        let columns = self.columns();
        Box::new(move |row| {
            columns
                .iter()
                .any(|column| contains(&column.cell(self, row).text, word))
        })
    }

    /// Keeps the rows that match every word of `filter`, and if asked, only those with a problem.
    fn retain(&self, rows: &mut Vec<u32>, filter: &str, problems_only: bool) {
        if problems_only {
            rows.retain(|row| self.status(*row as usize).is_some_and(Status::is_problem));
        }
        for word in filter.to_lowercase().split_whitespace() {
            let test = self.matching(word);
            rows.retain(|row| test(*row as usize));
        }
    }

    fn rows(&self) -> Vec<u32> {
        (0..self.count() as u32).collect()
    }
}

/// Whether `text` holds `word`, which is in lower case.
pub fn contains(text: &str, word: &str) -> bool {
    let (text, word) = (text.as_bytes(), word.as_bytes());
    let Some(first) = word.first() else {
        return true;
    };
    let mut starts = memchr::memchr2_iter(*first, first.to_ascii_uppercase(), text);
    starts.any(|start| {
        text[start..]
            .get(..word.len())
            .is_some_and(|part| part.eq_ignore_ascii_case(word))
    })
}

pub fn key_of(identity: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(identity)
}
