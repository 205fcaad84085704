//! Among many hosts, groups those that agree and finds the ones that stand out.

use super::Change;
use super::facts::{Facts, Key, Nature, Value, public_id};
use crate::data::{Guid, Text};
use crate::model::Model;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A dump's place in the order in which dumps were added.
pub type DumpId = usize;
/// The first dump of that host.
pub type HostId = usize;

/// Dumps that differ from the majority in the same ways. The group with no changes is the majority itself.
pub struct Group {
    pub dumps: Vec<DumpId>,
    /// `before` is what most hosts have.
    pub changes: Vec<Change>,
}

/// What a fleet keeps of one dump.
pub struct Member {
    pub name: Option<Text>,
    guids: Vec<Guid>,
    facts: Facts,
}

impl Member {
    /// None if the snapshot holds nothing about a host.
    pub fn of(model: &Model) -> Option<Self> {
        let mut facts = Facts::of(model);
        if facts.is_empty() {
            return None;
        }
        facts
            .values
            .retain(|_, value| value.nature == Nature::Setting);
        let guids = model
            .snapshot
            .rdma
            .iter()
            .filter_map(|device| device.node_guid)
            .collect();
        Some(Self {
            name: model.host_name().cloned(),
            guids,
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

/// A fact on which the dumps differ.
struct Dispute<'a> {
    key: &'a Key,
    /// None if most hosts lack the thing.
    usual: Option<&'a str>,
    /// Names the thing for a host that lacks it.
    example: &'a Value,
}

/// Keeps one copy of each distinct table, so that a thousand like hosts cost little more memory than one.
#[derive(Default)]
pub struct Fleet {
    variants: Vec<Variant>,
    by_content: HashMap<u64, usize>,
    host_of: Vec<HostId>,
    known_hosts: HashMap<(Text, Option<Guid>), HostId>,
}

impl Fleet {
    pub fn add(&mut self, member: Member) {
        let dump = self.host_of.len();
        let host = self.identify(&member).unwrap_or(dump);
        self.host_of.push(host);
        if let Some(name) = member.name {
            for guid in member.guids.into_iter().map(Some).chain([None]) {
                self.known_hosts.insert((name.clone(), guid), host);
            }
        }
        let index = *self
            .by_content
            .entry(fingerprint(&member.facts))
            .or_insert_with(|| {
                self.variants.push(Variant {
                    facts: member.facts,
                    dumps: Vec::new(),
                    hosts: BTreeSet::new(),
                });
                self.variants.len() - 1
            });
        self.variants[index].dumps.push(dump);
        self.variants[index].hosts.insert(host);
    }

    /// Many hosts are called localhost, so a NIC must be shared too, where the dump has any.
    fn identify(&self, member: &Member) -> Option<HostId> {
        let name = member.name.as_ref()?;
        let known = |guid: Option<Guid>| self.known_hosts.get(&(name.clone(), guid)).copied();
        if member.guids.is_empty() {
            known(None)
        } else {
            member.guids.iter().find_map(|guid| known(Some(*guid)))
        }
    }

    pub fn host_of(&self, dump: DumpId) -> HostId {
        self.host_of[dump]
    }

    /// Those that agree with the majority first, then by size.
    pub fn groups(&self) -> Vec<Group> {
        let disputes = self.disputes();
        let mut groups: BTreeMap<Vec<(&Key, Option<&str>)>, Group> = BTreeMap::new();
        for variant in &self.variants {
            let mut signature = Vec::new();
            let mut changes = Vec::new();
            for dispute in &disputes {
                let Some(own) = variant.facts.says(dispute.key) else {
                    continue;
                };
                let text = own.map(|value| value.text.as_str());
                if text != dispute.usual {
                    signature.push((dispute.key, text));
                    changes.push(dispute.change_to(own));
                }
            }
            groups
                .entry(signature)
                .or_insert(Group {
                    dumps: Vec::new(),
                    changes,
                })
                .dumps
                .extend(&variant.dumps);
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        for group in &mut groups {
            group.dumps.sort_unstable();
        }
        groups.sort_by_key(|group| {
            (
                !group.changes.is_empty(),
                std::cmp::Reverse(group.dumps.len()),
                group.dumps[0],
            )
        });
        groups
    }

    fn disputes(&self) -> Vec<Dispute<'_>> {
        let mut ballots: BTreeMap<&Key, Ballot> = BTreeMap::new();
        let mut can_tell_absence: BTreeMap<&str, Votes> = BTreeMap::new();
        for variant in &self.variants {
            for id in &variant.facts.exhaustive {
                can_tell_absence.entry(id).or_default().add(variant);
            }
            for (key, value) in &variant.facts.values {
                let empty = Ballot {
                    example: value,
                    votes: BTreeMap::new(),
                    attested: Votes::default(),
                };
                let ballot = ballots.entry(key).or_insert(empty);
                ballot
                    .votes
                    .entry(Some(&value.text))
                    .or_default()
                    .add(variant);
                if variant.facts.exhaustive.contains(key.id) {
                    ballot.attested.add(variant);
                }
            }
        }
        let mut disputes = Vec::new();
        for (
            key,
            Ballot {
                example,
                mut votes,
                attested,
            },
        ) in ballots
        {
            let absent = can_tell_absence
                .get(key.id)
                .copied()
                .unwrap_or_default()
                .without(attested);
            if absent.dumps > 0 {
                votes.insert(None, absent);
            }
            if let Some((usual, _)) = votes
                .iter()
                .max_by_key(|(_, votes)| **votes)
                .filter(|_| votes.len() > 1)
            {
                disputes.push(Dispute {
                    key,
                    usual: *usual,
                    example,
                });
            }
        }
        disputes
    }
}

impl Dispute<'_> {
    fn change_to(&self, own: Option<&Value>) -> Change {
        let named = own.unwrap_or(self.example);
        Change {
            id: public_id(self.key),
            subjects: named.subject.iter().cloned().collect(),
            what: named.what.clone(),
            before: self.usual.map(Into::into),
            after: own.map(|value| value.text.clone()),
        }
    }
}

fn fingerprint(facts: &Facts) -> u64 {
    let mut hasher = DefaultHasher::new();
    facts.exhaustive.hash(&mut hasher);
    for (key, value) in &facts.values {
        (&key.place, key.id, &key.detail, &value.text).hash(&mut hasher);
    }
    hasher.finish()
}
