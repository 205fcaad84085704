//! The findings that a site lets pass.

use super::{Subject, Text};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

/// What an accept file holds, on one day.
#[derive(Clone, Debug, Default)]
pub struct Accepted {
    pub file: Text,
    pub entries: Vec<Acceptance>,
    pub today: Date,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    pub line: usize,
    /// A rule's.
    pub id: &'static str,
    /// None for every finding with that id.
    pub subject: Option<Subject>,
    pub reason: Text,
    /// Its last day.
    pub until: Option<Date>,
}

impl Acceptance {
    pub fn has_expired(&self, today: Date) -> bool {
        self.until.is_some_and(|last_day| last_day < today)
    }
}

/// In UTC, so that all of a site's hosts agree.
pub fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}
