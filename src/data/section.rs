//! One part of a snapshot, with how much of it could be read and when.

use super::Text;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

pub fn now() -> Millis {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as Millis)
}

/// Why something is missing, and how to get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.reason)?;
        if self.remedy.is_empty() {
            Ok(())
        } else {
            write!(f, ". {}", self.remedy)
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Not asked for, or not something this source holds.
    #[default]
    Absent,
    Complete,
    Partial(Gap),
    Unavailable(Gap),
    NotApplicable(Gap),
}

impl Coverage {
    pub fn partial_if(gap: Option<Gap>) -> Self {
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

    pub fn gap(&self) -> Option<&Gap> {
        if let Self::NotApplicable(gap) = self {
            Some(gap)
        } else {
            self.shortfall()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Section<T> {
    pub coverage: Coverage,
    pub time: Option<Millis>,
    pub data: Arc<T>,
}

impl<T> Section<T> {
    pub fn read_now(coverage: Coverage, data: T) -> Self {
        Self {
            coverage,
            time: Some(now()),
            data: Arc::new(data),
        }
    }

    /// For data from a file that does not say when it was made.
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
        Self::read_now(coverage, T::default())
    }

    pub fn is_absent(&self) -> bool {
        self.coverage == Coverage::Absent
    }

    pub fn fill(&mut self, other: Self) {
        if !self.coverage.has_data() {
            self.replace(other);
        }
    }

    pub fn replace(&mut self, newer: Self) {
        if !newer.is_absent() {
            *self = newer;
        }
    }
}

impl<T: Clone> Section<Vec<T>> {
    pub fn append(&mut self, mut newer: Self, keep: usize) {
        if newer.coverage.has_data() && !self.data.is_empty() {
            let surplus = (self.data.len() + newer.data.len()).saturating_sub(keep);
            newer.data = Arc::new(
                self.data
                    .iter()
                    .chain(newer.data.iter())
                    .skip(surplus)
                    .cloned()
                    .collect(),
            );
        }
        self.replace(newer);
    }
}

impl<T> std::ops::Deref for Section<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.data
    }
}
