//! A node as a table of comparable facts. Devices are keyed by PCI position, since names and bus
//! numbers shift.

mod host;
mod pci;
mod rdma;

pub(super) use rdma::port_errors;

use super::{Change, ChangeId, Site};
use crate::data::Subject;
use crate::model::Model;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

/// The value of a fact that says only that the thing is there.
pub(super) const PRESENT: &str = "present";
pub(super) const ALL_ONES: &str = "all ones";
pub(super) const NO_DRIVER: &str = "none";

/// What one source says of a node.
#[derive(Default)]
pub(super) struct Facts {
    pub values: BTreeMap<Key, Value>,
    /// The topics on which a missing fact means that the thing is not there.
    pub exhaustive: BTreeSet<Topic>,
    /// The places of the PCI bridges.
    pub bridges: BTreeMap<String, Subject>,
}

/// Names a fact in any snapshot of any host. Changes are listed in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    /// Empty for the host itself.
    pub place: String,
    pub topic: Topic,
    detail: String,
}

/// A kind of fact.
#[derive(Clone, Copy, PartialEq, Eq, Hash, derive_more::From)]
pub(super) enum Topic {
    Of(ChangeId),
    /// Reported as any other function, and kept apart since some sources list all but these.
    ChipsetFunction,
}

pub(super) struct Value {
    pub text: String,
    pub what: String,
    pub subject: Option<Subject>,
    pub nature: Nature,
}

/// When a difference in a fact is a change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    Setting,
    /// Differs between any two hosts.
    Identity,
    /// Matters only if it rose, on one host.
    Counter(u64),
}

/// What a source says when asked for one fact.
#[derive(Clone, Copy)]
pub(super) enum Answer<'a> {
    Present(&'a Value),
    /// It would have listed the thing, so the thing is not there.
    Absent,
    Unknown,
}

impl Facts {
    pub fn of(model: &Model) -> Self {
        let mut facts = Self::default();
        host::add(&mut facts, &model.snapshot.host);
        pci::add(&mut facts, model);
        rdma::add(&mut facts, model);
        facts
    }

    pub fn look_up(&self, key: &Key) -> Answer<'_> {
        match self.values.get(key) {
            Some(value) => Answer::Present(value),
            None if self.exhaustive.contains(&key.topic) => Answer::Absent,
            None => Answer::Unknown,
        }
    }
}

impl Key {
    /// A change in this fact, to the thing that `named` is about.
    pub fn change(&self, named: &Value, before: Option<&str>, after: Option<&str>) -> Change {
        let site = if self.detail.is_empty() {
            Site::Subjects
        } else {
            Site::Property(self.detail.clone())
        };
        Change::new(self.topic.change_id(), named.what.clone(), before, after)
            .about(named.subject.clone())
            .at(site)
    }

    /// Whether it says only that a PCI function or an RDMA device is there.
    pub fn is_presence(&self) -> bool {
        matches!(
            self.topic.change_id(),
            ChangeId::PcieFunction | ChangeId::RdmaDevice
        )
    }
}

impl Topic {
    pub fn change_id(self) -> ChangeId {
        match self {
            Self::Of(id) => id,
            Self::ChipsetFunction => ChangeId::PcieFunction,
        }
    }

    fn sort_key(self) -> &'static str {
        match self {
            Self::Of(id) => id.name(),
            Self::ChipsetFunction => "pcie.chipset-function",
        }
    }
}

impl Ord for Topic {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(other.sort_key())
    }
}

impl PartialOrd for Topic {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<'a> Answer<'a> {
    pub fn is_unknown(self) -> bool {
        matches!(self, Self::Unknown)
    }

    pub fn value(self) -> Option<&'a Value> {
        match self {
            Self::Present(value) => Some(value),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn text(self) -> Option<&'a str> {
        self.value().map(|value| value.text.as_str())
    }

    pub fn count(self) -> Option<u64> {
        match self.value()?.nature {
            Nature::Counter(count) => Some(count),
            Nature::Setting | Nature::Identity => None,
        }
    }
}

/// Adds the facts about one thing. A value of None is not known, and adds nothing.
struct About<'a> {
    facts: &'a mut Facts,
    place: String,
    name: String,
    subject: Option<Subject>,
}

impl About<'_> {
    fn setting(&mut self, topic: impl Into<Topic>, detail: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(Nature::Setting, topic.into(), detail, value.to_string());
        }
    }

    fn identity(&mut self, id: ChangeId, detail: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(Nature::Identity, id.into(), detail, value.to_string());
        }
    }

    fn counter(&mut self, id: ChangeId, detail: &str, count: Option<u64>) {
        if let Some(count) = count {
            self.add(Nature::Counter(count), id.into(), detail, count.to_string());
        }
    }

    fn add(&mut self, nature: Nature, topic: Topic, detail: &str, text: String) {
        let key = Key {
            place: self.place.clone(),
            topic,
            detail: detail.into(),
        };
        let has_both = !self.name.is_empty() && !detail.is_empty();
        let separator = if has_both { " " } else { "" };
        let value = Value {
            text,
            what: [&self.name, separator, detail].concat(),
            subject: self.subject.clone(),
            nature,
        };
        self.facts.values.insert(key, value);
    }
}
