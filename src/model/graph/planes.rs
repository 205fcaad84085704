//! Switches with a chip for each plane. A sweep sees a node for each chip, and a link for each plane
//! of a cable.

use super::Graph;
use crate::data::fabric::{Fabric, NodeId, PortRef};
use crate::data::rate::Rate;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The most planes that a cable has.
const MOST_CHIPS: usize = 4;

/// By chip, all the chips of its switch.
pub(super) type Chassis = FxHashMap<NodeId, Vec<NodeId>>;

fn joined_chips(fabric: &Fabric, id: NodeId) -> impl Iterator<Item = NodeId> {
    let inner = fabric.links_of(id).filter(move |link| {
        let is_inner = |end: &PortRef| fabric.node(end.node).joins_chips_at(end.number);
        link.ends().iter().all(is_inner)
    });
    inner.map(|link| link.far.node)
}

impl Graph {
    pub(super) fn find_chassis(&self) -> Chassis {
        let mut chassis = Chassis::default();
        for id in self.switches() {
            // The chips form a ring, so two steps reach them all.
            let near = joined_chips(&self.fabric, id).collect_vec();
            let far = near
                .iter()
                .flat_map(|chip| joined_chips(&self.fabric, *chip));
            let chips = far.chain(near.iter().copied()).unique();
            let chips = chips.sorted_by_key(|chip| self[*chip].rank).collect_vec();
            if (2..=MOST_CHIPS).contains(&chips.len()) {
                chassis.insert(id, chips);
            }
        }
        chassis
    }

    pub(crate) fn has_planes(&self) -> bool {
        !self.chassis.is_empty()
    }

    /// Whether it is a chip of a switch that an earlier chip stands for.
    pub(crate) fn is_later_chip(&self, id: NodeId) -> bool {
        self.chassis.get(&id).is_some_and(|chips| chips[0] != id)
    }

    /// The port of each chip that takes the same cable. Empty if the switch has one chip.
    pub(crate) fn planes(&self, at: PortRef) -> impl Iterator<Item = PortRef> + Clone {
        let on_chip = |end: PortRef| Some((self.chassis.get(&end.node)?, end.number));
        let is_cable = self.has_planes() && !self.is_internal(at);
        let chips = is_cable.then(|| self.fabric.ends(at).find_map(on_chip));
        chips
            .flatten()
            .into_iter()
            .flat_map(|(chips, number)| chips.iter().map(move |chip| PortRef::new(*chip, number)))
    }

    fn live_planes(&self, at: PortRef) -> impl Iterator<Item = PortRef> {
        self.planes(at)
            .filter(|plane| self.fabric.peer(*plane).is_some())
    }

    /// Whether another port stands for this one's cable: the first plane that is up.
    pub(crate) fn is_later_plane(&self, at: PortRef) -> bool {
        let first = self.live_planes(at).next().or(self.planes(at).next());
        first.is_some_and(|first| !self.fabric.ends(at).contains(&first))
    }

    /// That of the whole cable, for the port that stands for it.
    pub(crate) fn cable_rate(&self, at: PortRef) -> Option<Rate> {
        let rate = self.fabric.port(at)?.rate?;
        let planes = self.live_planes(at).count() as u8;
        if planes == 0 || self.is_later_plane(at) {
            return Some(rate);
        }
        Some(Rate {
            lanes: rate.lanes * planes,
            ..rate
        })
    }

    /// How many cables there are.
    pub(crate) fn cable_count(&self) -> usize {
        let links = self.links.iter();
        links.filter(|link| !self.is_later_plane(link.near)).count()
    }
}
