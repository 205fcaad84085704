//! Among many hosts, groups those that agree and finds the ones that stand out.

use super::facts::{Facts, Key, Nature, Topic, Value};
use super::{Change, nic_guids};
use crate::data::{Guid, Text};
use crate::model::Model;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A dump's place in the order in which dumps were added.
pub(crate) type DumpId = usize;
/// The first dump of that host.
pub(crate) type HostId = usize;

/// Dumps that differ from the majority in the same ways. The group with no changes is the
/// majority itself.
pub(crate) struct Group {
    pub dumps: Vec<DumpId>,
    /// `before` is what most hosts have.
    pub changes: Vec<Change>,
}

/// What a fleet keeps of one dump.
pub(crate) struct Member {
    pub name: Option<Text>,
    guids: Vec<Guid>,
    facts: Facts,
}

impl Member {
    /// None if the snapshot holds nothing about a host.
    pub(crate) fn of(model: &Model) -> Option<Self> {
        let mut facts = Facts::of(model);
        if facts.values.is_empty() {
            return None;
        }
        facts
            .values
            .retain(|_, value| value.nature == Nature::Setting);
        Some(Self {
            name: model.host_name().cloned(),
            guids: nic_guids(model).collect(),
            facts,
        })
    }
}

/// The dumps that have one and the same table of facts.
struct Variant {
    facts: Facts,
    dumps: Vec<DumpId>,
    hosts: BTreeSet<HostId>,
}

/// Hosts decide what is usual, however many dumps each sent. Dumps only break a tie.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Votes {
    hosts: usize,
    dumps: usize,
}

impl Votes {
    fn add(&mut self, variant: &Variant) {
        self.hosts += variant.hosts.len();
        self.dumps += variant.dumps.len();
    }

    fn without(self, other: Self) -> Self {
        Self {
            hosts: self.hosts - other.hosts,
            dumps: self.dumps - other.dumps,
        }
    }
}

/// The votes on one fact.
struct Ballot<'a> {
    example: &'a Value,
    /// None stands for the thing's absence.
    votes: BTreeMap<Option<&'a str>, Votes>,
    /// Of the sources that would have shown its absence, those that have it.
    attested: Votes,
}

impl<'a> Ballot<'a> {
    fn new(example: &'a Value) -> Self {
        Self {
            example,
            votes: BTreeMap::new(),
            attested: Votes::default(),
        }
    }

    /// None if all agree. `exhaustive` counts the sources that would have shown its absence.
    fn into_dispute(mut self, key: &'a Key, exhaustive: Votes) -> Option<Dispute<'a>> {
        let absent = exhaustive.without(self.attested);
        if absent.dumps > 0 {
            self.votes.insert(None, absent);
        }
        if self.votes.len() < 2 {
            return None;
        }
        let usual = *self.votes.keys().max_by_key(|text| self.votes[*text])?;
        Some(Dispute {
            key,
            usual,
            example: self.example,
        })
    }
}

/// A fact on which the dumps differ.
struct Dispute<'a> {
    key: &'a Key,
    /// None if most hosts lack the thing.
    usual: Option<&'a str>,
    /// Names the thing for a host that lacks it.
    example: &'a Value,
}

/// One way in which a dump differs from the majority.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Departure<'a> {
    key: &'a Key,
    /// None if it lacks the thing.
    text: Option<&'a str>,
}

/// What a host is known again by.
#[derive(PartialEq, Eq, Hash)]
struct HostKey {
    name: Text,
    /// One of its NICs, or None to find it by name alone.
    nic: Option<Guid>,
}

/// Keeps one copy of each distinct table, so that a thousand like hosts cost little more memory
/// than one.
#[derive(Default)]
pub(crate) struct Fleet {
    variants: Vec<Variant>,
    variant_by_fingerprint: HashMap<u64, usize>,
    /// By dump.
    host_of: Vec<HostId>,
    known_hosts: HashMap<HostKey, HostId>,
}

impl Fleet {
    /// Gives the dump the next [`DumpId`].
    pub(crate) fn add(&mut self, member: Member) {
        let dump = self.host_of.len();
        let host = self.identify(&member).unwrap_or(dump);
        self.host_of.push(host);
        self.remember(&member, host);
        let variant = self.variant_with(member.facts);
        variant.dumps.push(dump);
        variant.hosts.insert(host);
    }

    /// Many hosts are called localhost, so a NIC must be shared too, where the dump has any.
    fn identify(&self, member: &Member) -> Option<HostId> {
        let name = member.name.as_ref()?;
        let known = |nic: Option<Guid>| {
            let name = name.clone();
            self.known_hosts.get(&HostKey { name, nic }).copied()
        };
        if member.guids.is_empty() {
            known(None)
        } else {
            member.guids.iter().find_map(|guid| known(Some(*guid)))
        }
    }

    fn remember(&mut self, member: &Member, host: HostId) {
        let Some(name) = &member.name else {
            return;
        };
        for nic in member.guids.iter().copied().map(Some).chain([None]) {
            let name = name.clone();
            self.known_hosts.insert(HostKey { name, nic }, host);
        }
    }

    /// Adds it if it is not there yet.
    fn variant_with(&mut self, facts: Facts) -> &mut Variant {
        let next = self.variants.len();
        let known = self.variant_by_fingerprint.entry(fingerprint(&facts));
        let index = *known.or_insert(next);
        if index == next {
            self.variants.push(Variant {
                facts,
                dumps: Vec::new(),
                hosts: BTreeSet::new(),
            });
        }
        &mut self.variants[index]
    }

    /// The host that sent this dump.
    pub(crate) fn host_of(&self, dump: DumpId) -> HostId {
        self.host_of[dump]
    }

    /// Those that agree with the majority first, then by size.
    pub(crate) fn groups(&self) -> Vec<Group> {
        let disputes = self.disputes();
        let mut groups: BTreeMap<Vec<Departure>, Group> = BTreeMap::new();
        for variant in &self.variants {
            let mut departures = Vec::new();
            let mut changes = Vec::new();
            for &Dispute {
                key,
                usual,
                example,
            } in &disputes
            {
                let own = variant.facts.look_up(key);
                let text = own.text();
                if !own.is_unknown() && text != usual {
                    departures.push(Departure { key, text });
                    changes.push(key.change(own.value().unwrap_or(example), usual, text));
                }
            }
            let group = groups.entry(departures).or_insert(Group {
                dumps: Vec::new(),
                changes,
            });
            group.dumps.extend(&variant.dumps);
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        for group in &mut groups {
            group.dumps.sort_unstable();
        }
        groups.sort_by_key(|group| {
            let stands_out = !group.changes.is_empty();
            (stands_out, Reverse(group.dumps.len()), group.dumps[0])
        });
        groups
    }

    fn disputes(&self) -> Vec<Dispute<'_>> {
        let mut ballots: BTreeMap<&Key, Ballot> = BTreeMap::new();
        let mut exhaustive_on: BTreeMap<Topic, Votes> = BTreeMap::new();
        for variant in &self.variants {
            for &topic in &variant.facts.exhaustive {
                exhaustive_on.entry(topic).or_default().add(variant);
            }
            for (key, value) in &variant.facts.values {
                let ballot = ballots.entry(key).or_insert_with(|| Ballot::new(value));
                let votes = ballot.votes.entry(Some(&value.text)).or_default();
                votes.add(variant);
                if variant.facts.exhaustive.contains(&key.topic) {
                    ballot.attested.add(variant);
                }
            }
        }
        let mut disputes = Vec::new();
        for (key, ballot) in ballots {
            let exhaustive = exhaustive_on.get(&key.topic).copied().unwrap_or_default();
            disputes.extend(ballot.into_dispute(key, exhaustive));
        }
        disputes
    }
}

fn fingerprint(facts: &Facts) -> u64 {
    let mut hasher = DefaultHasher::new();
    facts.exhaustive.hash(&mut hasher);
    for (key, value) in &facts.values {
        key.hash(&mut hasher);
        value.text.hash(&mut hasher);
    }
    hasher.finish()
}
