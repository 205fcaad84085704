//! How like switches use each port number, and where a neighbour would fit that is not there.

use super::{Socket, ports_of};
use crate::data::Text;
use crate::data::fabric::{NodeId, PortRef};
use crate::data::hostlist::Numbered;
use crate::model::graph::Graph;
use crate::model::most_common;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// What most of the switches have in one port.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    /// A neighbour of the kind in question, which is named if they agree on it.
    Toward(Option<NodeId>),
    Vacant {
        is_silent: bool,
    },
    Other,
}

/// The ports of a row of like switches, toward one tier.
pub(super) struct Face {
    switches: Vec<NodeId>,
    /// By port number.
    uses: Vec<Use>,
    /// How many cables a switch has to each neighbour.
    pub cables: usize,
    /// Nearly every port leads to the same neighbour on each switch. Where cables went wherever
    /// there was room, a gap is only room that was left.
    pub is_orderly: bool,
}

/// The ports, the same on each switch, that one more neighbour would take.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub numbers: Vec<u8>,
    /// The nearest neighbour on lower ports, with how many slots lie between.
    pub before: Option<(NodeId, usize)>,
    pub after: Option<(NodeId, usize)>,
    pub is_silent: bool,
}

impl Slot {
    /// Whether it has a neighbour right beside it on either side.
    pub fn is_lone_gap(&self) -> bool {
        matches!((self.before, self.after), (Some((_, 0)), Some((_, 0))))
    }

    pub fn is_inside(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    /// The neighbours right beside it.
    pub fn beside(&self) -> impl Iterator<Item = NodeId> {
        let sides = self.before.into_iter().chain(self.after);
        sides.filter(|(_, gap)| *gap == 0).map(|(id, _)| id)
    }
}

impl Face {
    pub fn of(graph: &Graph, switches: &[NodeId], neighbours: &[NodeId], cables: usize) -> Self {
        let neighbours: FxHashSet<NodeId> = neighbours.iter().copied().collect();
        let counts = switches
            .iter()
            .map(|id| graph.fabric.node(*id).cabled_port_count());
        let last = most_common(counts).map_or(0, |usual| usual.value);
        let uses = (0..=last).map(|number| usual_use(graph, switches, number, &neighbours));
        let mut face = Self {
            switches: switches.to_vec(),
            uses: uses.collect(),
            cables,
            is_orderly: false,
        };
        let used = face.used_numbers();
        let disputed = used
            .iter()
            .filter(|number| !face.is_agreed(graph, **number));
        face.is_orderly = disputed.count() <= (used.len() / 8).max(2);
        face
    }

    /// Whether more than half of the switches lead from this port to one neighbour.
    fn is_agreed(&self, graph: &Graph, number: u8) -> bool {
        let peers = self
            .switches
            .iter()
            .filter_map(|id| graph.fabric.peer(PortRef::new(*id, number)));
        let agreeing = peers.filter(|far| Some(far.node) == self.neighbour_at(number));
        agreeing.count() * 2 > self.switches.len()
    }

    pub fn port_count(&self) -> usize {
        self.uses.len() - 1
    }

    fn use_of(&self, number: usize) -> Use {
        self.uses.get(number).copied().unwrap_or(Use::Other)
    }

    pub fn is_used(&self, number: u8) -> bool {
        matches!(self.use_of(number.into()), Use::Toward(_))
    }

    fn is_vacant(&self, number: usize) -> bool {
        matches!(self.use_of(number), Use::Vacant { .. })
    }

    /// In order.
    pub fn used_numbers(&self) -> Vec<u8> {
        let all = 0..=self.port_count() as u8;
        all.filter(|number| self.is_used(*number)).collect()
    }

    /// Where most of the switches lead from this port.
    pub fn neighbour_at(&self, number: u8) -> Option<NodeId> {
        match self.use_of(number.into()) {
            Use::Toward(neighbour) => neighbour,
            _ => None,
        }
    }

    pub fn numbers_toward(&self, neighbour: NodeId) -> Vec<u8> {
        let mut numbers = self.used_numbers();
        numbers.retain(|number| self.neighbour_at(*number) == Some(neighbour));
        numbers
    }

    /// In the order of their ports.
    fn neighbours(&self) -> Vec<NodeId> {
        let numbers = self.used_numbers().into_iter();
        let each = numbers.filter_map(|number| self.neighbour_at(number));
        each.unique().collect()
    }

    /// The slot's ports on each switch that has them vacant. A switch of another design has them
    /// elsewhere, and only silence tells where.
    pub fn ports_in(&self, graph: &Graph, slot: &Slot) -> Vec<PortRef> {
        let mut ports = Vec::new();
        for &id in self.switches.iter().sorted_by_key(|id| graph[**id].rank) {
            let socket = |at: &PortRef| Socket::at(graph, *at);
            let is_usual = |at: &PortRef| slot.numbers.contains(&at.number);
            let follows = self.is_followed_by(graph, id);
            let leads_there = |at: &PortRef| match socket(at) {
                Socket::Silent => {
                    is_usual(at) || (slot.is_silent && !follows && self.is_used(at.number))
                }
                Socket::Empty => is_usual(at) && follows && !slot.is_silent,
                _ => false,
            };
            ports.extend(ports_of(graph, id).filter(leads_there));
        }
        ports
    }

    /// Whether most of the ports in use lead where they usually do on this switch too.
    fn is_followed_by(&self, graph: &Graph, switch: NodeId) -> bool {
        let used = self.used_numbers();
        let agrees = |number: &&u8| {
            let peer = graph.fabric.peer(PortRef::new(switch, **number));
            peer.is_some_and(|far| {
                self.neighbour_at(**number)
                    .is_none_or(|usual| usual == far.node)
            })
        };
        used.iter().filter(agrees).count() * 3 >= used.len() * 2
    }

    /// How many ports in a row lead to one neighbour.
    fn run_length(&self) -> usize {
        let runs = self.uses.chunk_by(|a, b| a == b);
        let named = runs.filter(|run| matches!(run[0], Use::Toward(Some(_))));
        most_common(named.map(<[_]>::len)).map_or(self.cables, |usual| usual.value)
    }

    /// Those between neighbours, and those beyond the first and the last.
    pub fn slots(&self) -> Vec<Slot> {
        let run_length = self.run_length();
        if run_length < self.cables {
            return self.interleaved_slots(run_length);
        }
        let mut slots = Vec::new();
        let numbers = (0..self.uses.len()).collect_vec();
        for run in numbers.chunk_by(|a, b| self.is_vacant(*a) == self.is_vacant(*b)) {
            if self.is_vacant(run[0]) {
                slots.extend(self.slots_in_run(run));
            }
        }
        slots
    }

    fn slots_in_run(&self, run: &[usize]) -> Vec<Slot> {
        let before = self.neighbour_at(run[0] as u8 - 1);
        let past_end = u8::try_from(run[run.len() - 1] + 1).ok();
        let after = past_end.and_then(|number| self.neighbour_at(number));
        let count = run.len() / self.cables;
        let spare = run.len() % self.cables;
        // Where the slots do not fill the run, they lie against one of its ends.
        let (run, before, after) = match before {
            Some(_) if spare > 0 => (run, before, None),
            Some(_) => (run, before, after),
            None if after.is_some() => (&run[spare..], None, after),
            None => return Vec::new(),
        };
        let chunks = run.chunks_exact(self.cables).enumerate();
        chunks
            .map(|(index, numbers)| Slot {
                before: before.map(|id| (id, index)),
                after: after.map(|id| (id, count - 1 - index)),
                ..self.slot_of(numbers)
            })
            .collect()
    }

    fn slot_of(&self, numbers: &[usize]) -> Slot {
        let is_silent = |number: &usize| self.use_of(*number) == Use::Vacant { is_silent: true };
        Slot {
            numbers: numbers.iter().map(|number| *number as u8).collect(),
            before: None,
            after: None,
            is_silent: numbers.iter().any(is_silent),
        }
    }

    /// Where the cables are dealt out in rounds, a missing neighbour leaves a gap in each round.
    fn interleaved_slots(&self, run_length: usize) -> Vec<Slot> {
        let used = self.used_numbers();
        let first_neighbour = self.neighbours().first().copied();
        let its_ports = first_neighbour.map_or(Vec::new(), |id| self.numbers_toward(id));
        let Some(&second_round) = its_ports.get(run_length) else {
            return Vec::new();
        };
        let first = usize::from(used[0]);
        let period = usize::from(second_round - its_ports[0]);
        let gaps = (first..usize::from(used[used.len() - 1]))
            .filter(|number| self.is_vacant(*number))
            .into_group_map_by(|number| (number - first) % period / run_length);
        let mut slots = Vec::new();
        for inside in gaps.into_values().sorted() {
            let before = self.neighbour_at(inside[0] as u8 - 1);
            let after = self.neighbour_at((inside[0] + run_length) as u8);
            if let Some(numbers) = self.with_outer_round(inside, run_length, period) {
                slots.push(Slot {
                    before: before.map(|id| (id, 0)),
                    after: after.map(|id| (id, 0)),
                    ..self.slot_of(&numbers)
                });
            }
        }
        slots
    }

    /// The first or the last neighbour of a round has ports outside those in use too.
    fn with_outer_round(
        &self,
        inside: Vec<usize>,
        run_length: usize,
        period: usize,
    ) -> Option<Vec<usize>> {
        if inside.len() == self.cables {
            return Some(inside);
        }
        if inside.len() + run_length != self.cables {
            return None;
        }
        let earlier = inside[0].saturating_sub(period);
        let later = inside[inside.len() - run_length] + period;
        let start = [later, earlier]
            .into_iter()
            .filter(|start| (*start..start + run_length).all(|number| self.is_vacant(number)))
            .min_by_key(|start| {
                (
                    !self.slot_of(&[*start]).is_silent,
                    !self.starts_a_half(*start),
                )
            })?;
        Some((start..start + run_length).chain(inside).sorted().collect())
    }

    /// Cabling starts at the first port, or in the middle of the switch.
    pub fn starts_a_half(&self, number: usize) -> bool {
        number == 1 || number == self.port_count() / 2 + 1
    }

    /// Whether the neighbours on both sides are numbered one after the other, so that the slot is
    /// only spare.
    pub fn is_skipped_by_names(&self, graph: &Graph, slot: &Slot) -> bool {
        let Some(((before, _), (after, _))) = slot.before.zip(slot.after) else {
            return false;
        };
        Numbered::pair(&graph[before].name, &graph[after].name)
            .is_some_and(|(before, after)| before.number.abs_diff(after.number) == 1)
    }

    /// What the numbering of the other neighbours would call the one in this slot.
    pub fn name_in(&self, graph: &Graph, slot: &Slot) -> Option<Text> {
        let name = self
            .name_between(graph, slot)
            .or_else(|| self.name_beyond(graph, slot))?;
        let is_taken = switch_names(graph).contains(name.as_str());
        (!is_taken).then(|| name.into())
    }

    pub fn name_between(&self, graph: &Graph, slot: &Slot) -> Option<String> {
        let ((before, gap_before), (after, gap_after)) = slot.before.zip(slot.after)?;
        let (before, after) = Numbered::pair(&graph[before].name, &graph[after].name)?;
        let steps = (gap_before + gap_after + 2) as i64;
        let distance = i64::from(after.number) - i64::from(before.number);
        if distance % steps != 0 {
            return None;
        }
        before
            .padded_as(switch_names(graph))
            .plus(distance / steps * (gap_before as i64 + 1))
    }

    /// Carries on from the two neighbours on one side.
    fn name_beyond(&self, graph: &Graph, slot: &Slot) -> Option<String> {
        let in_order = self.neighbours();
        let from_side = |side: Option<(NodeId, usize)>, away: isize| {
            let (nearest, gap) = side?;
            let index = in_order.iter().position(|id| *id == nearest)?;
            let next = *in_order.get(index.checked_add_signed(away)?)?;
            let (nearest, next) = Numbered::pair(&graph[nearest].name, &graph[next].name)?;
            let step = i64::from(nearest.number) - i64::from(next.number);
            nearest
                .padded_as(switch_names(graph))
                .plus(step * (gap as i64 + 1))
        };
        // With neighbours on both sides that are not of one series, it could belong to either.
        let wraps_around = slot.before.map(|(id, _)| id) == in_order.last().copied();
        match (slot.before, slot.after) {
            (None, after) => from_side(after, 1),
            (before, None) => from_side(before, -1),
            (before, after) if wraps_around && slot.numbers[0] > self.used_numbers()[0] => {
                from_side(before.or(after), -1)
            }
            (_, after) if wraps_around => from_side(after, 1),
            _ => None,
        }
    }
}

fn switch_names(graph: &Graph) -> impl Iterator<Item = &str> {
    graph.by_tier.iter().map(|id| graph[*id].name.as_str())
}

fn usual_use(
    graph: &Graph,
    switches: &[NodeId],
    number: u8,
    neighbours: &FxHashSet<NodeId>,
) -> Use {
    let mut toward = Vec::new();
    let mut vacant = 0;
    let mut silent = 0;
    let mut to_strangers = 0;
    for switch in switches {
        match Socket::at(graph, PortRef::new(*switch, number)) {
            Socket::Cabled(far) if neighbours.contains(&far.node) => toward.push(far.node),
            Socket::Cabled(far) => to_strangers += usize::from(graph[far.node].tier > 0),
            Socket::Empty => vacant += 1,
            Socket::Silent => silent += 1,
            Socket::Unknown => {}
        }
    }
    let count = switches.len();
    if toward.len() * 2 >= count {
        let votes = toward.len();
        let usual = most_common(toward).filter(|usual| usual.count * 2 > votes);
        return Use::Toward(usual.map(|usual| usual.value));
    }
    // A few switches may be cabled to another design. One stranger alone may be the very neighbour,
    // with most of its cables lost.
    if (vacant + silent) * 3 >= count * 2 && (to_strangers == 0 || count > 2 * neighbours.len()) {
        return Use::Vacant {
            is_silent: silent * 2 > count,
        };
    }
    Use::Other
}
