//! One part of a snapshot, with how much of it could be read and when.

use super::Text;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// The wall clock. What judges or schedules is handed the time instead.
pub fn now() -> Millis {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.map_or(0, |since| since.as_millis() as Millis)
}

/// Why something is missing, and how to get it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gap {
    pub reason: Text,
    pub remedy: Text,
}

impl Gap {
    pub fn new(reason: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self {
            reason: reason.into(),
            remedy: remedy.into(),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        if !self.remedy.is_empty() {
            write!(f, ". {}", self.remedy)?;
        }
        Ok(())
    }
}

/// How much of a section was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Not asked for, or not something this source holds.
    #[default]
    Absent,
    Complete,
    Partial(Gap),
    Unavailable(Gap),
    /// The node has no such thing.
    NotApplicable(Gap),
}

impl Coverage {
    pub(crate) fn partial_if(gap: Option<Gap>) -> Self {
        gap.map_or(Self::Complete, Self::Partial)
    }

    pub fn has_data(&self) -> bool {
        matches!(self, Self::Complete | Self::Partial(_))
    }

    /// What should have been readable and was not.
    pub fn shortfall(&self) -> Option<&Gap> {
        match self {
            Self::Partial(gap) | Self::Unavailable(gap) => Some(gap),
            _ => None,
        }
    }

    /// A shortfall, or why there was nothing to read.
    pub(crate) fn gap(&self) -> Option<&Gap> {
        match self {
            Self::NotApplicable(gap) => Some(gap),
            _ => self.shortfall(),
        }
    }
}

/// One reading of one part of a node. It stands for its data, and is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Section<T> {
    pub coverage: Coverage,
    /// None for a file that does not say when it was made.
    pub time: Option<Millis>,
    pub data: Arc<T>,
}

impl<T> Section<T> {
    /// Whoever has a clock adds the time.
    pub fn undated(coverage: Coverage, data: T) -> Self {
        Self {
            coverage,
            time: None,
            data: Arc::new(data),
        }
    }

    pub fn empty(coverage: Coverage) -> Self
    where
        T: Default,
    {
        Self::undated(coverage, T::default())
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.coverage == Coverage::Absent
    }

    /// Whether the two are one reading. It takes no time, so work that depends on it can be kept.
    pub(crate) fn shares_data_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.data, &other.data)
    }

    /// Whether the two differ only in their time.
    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool
    where
        T: PartialEq,
    {
        self.coverage == other.coverage && (self.shares_data_with(other) || self.data == other.data)
    }
}

impl<T: Clone> Section<Vec<T>> {
    /// Puts the `earlier` samples before its own, and keeps the last `most`.
    pub(crate) fn continue_from(&mut self, earlier: &Self, most: usize) {
        if !self.coverage.has_data() || earlier.is_empty() {
            return;
        }
        let surplus = (earlier.len() + self.len()).saturating_sub(most);
        let samples = earlier.iter().chain(self.iter()).skip(surplus);
        self.data = Arc::new(samples.cloned().collect());
    }
}

impl<T> std::ops::Deref for Section<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}
