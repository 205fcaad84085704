//! Pairs up cables that are each in the other's place.

use crate::data::fabric::{Link, NodeId};
use crate::model::graph::Place;
use rustc_hash::FxHashMap;

/// A cable whose near end is not where the pattern has it.
pub(super) struct Stray {
    pub link: Link,
    /// The switch where it belongs.
    pub home: NodeId,
    /// The ports there in which it may belong. Empty if that is not known.
    pub ports: Vec<Place>,
}

impl Stray {
    pub fn new(link: Link, home: NodeId, ports: Vec<Place>) -> Self {
        Self { link, home, ports }
    }

    fn belongs_in_port_of(&self, other: &Self) -> bool {
        self.ports.contains(&other.link.near.into())
    }
}

/// Leaves the strays that have no partner.
pub(super) fn take_swapped(strays: &mut Vec<Stray>) -> Vec<[Link; 2]> {
    let mut swapped = take_pairs(strays, |a, b| {
        a.belongs_in_port_of(b) && b.belongs_in_port_of(a)
    });
    // Between two switches, the ports need not be in order too.
    swapped.extend(take_pairs(strays, |a, _| a.link.near.node != a.home));
    swapped
}

fn take_pairs(strays: &mut Vec<Stray>, fit: impl Fn(&Stray, &Stray) -> bool) -> Vec<[Link; 2]> {
    let mut pairs = Vec::new();
    let mut is_paired = vec![false; strays.len()];
    // By the switch that they are on, and then their home.
    let mut waiting: FxHashMap<[NodeId; 2], Vec<usize>> = FxHashMap::default();
    for (index, stray) in strays.iter().enumerate() {
        let switch = stray.link.near.node;
        let partners = waiting.entry([stray.home, switch]).or_default();
        if let Some(place) = partners
            .iter()
            .position(|other| fit(&strays[*other], stray))
        {
            let other = partners.remove(place);
            is_paired[index] = true;
            is_paired[other] = true;
            pairs.push([strays[other].link, stray.link]);
        } else {
            waiting.entry([switch, stray.home]).or_default().push(index);
        }
    }
    let mut is_paired = is_paired.into_iter();
    strays.retain(|_| is_paired.next() == Some(false));
    pairs
}
