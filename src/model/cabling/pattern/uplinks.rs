//! Cables between switches that a switch lacks, and its like have.

use super::blocks::{Block, switches_above};
use super::{Inference, Socket, empty_ports};
use crate::data::fabric::{NodeId, PortRef};
use crate::data::hostlist::stem;
use crate::model::cabling::{Defect, LostCable};
use crate::model::graph::{Graph, Place};
use crate::model::most_common;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A switch that lacks cables to this many others is itself the cause.
const MANY: usize = 4;

/// Switches with as many cables to each upper switch as one another.
struct Layout {
    /// Once for each cable, in order.
    above: Vec<NodeId>,
    switches: Vec<NodeId>,
}

pub(super) fn find(graph: &Graph, blocks: &[Block], found: &mut Inference) {
    for block in blocks {
        let mut lost = Vec::new();
        let mut designs: Vec<Layout> = Vec::new();
        for mut layout in layouts_in(graph, block) {
            let peers = layout.switches.len();
            layout.switches.retain(|switch| {
                let shortage = Shortage::of(graph, *switch, &layout.above, &designs);
                let Some(shortage) = shortage.filter(|each| each.is_a_fault(peers)) else {
                    return true;
                };
                lost.extend(shortage.cables(block, found));
                found.like_switches += 1;
                false
            });
            if layout.switches.len() > 1 {
                found.like_switches += layout.switches.len();
            }
            if !layout.switches.is_empty() {
                designs.push(layout);
            }
        }
        for cables in by_cause(graph, block, lost) {
            found.add(Defect::CablesGone(cables));
        }
    }
}

/// The commonest first.
fn layouts_in(graph: &Graph, block: &Block) -> impl Iterator<Item = Layout> {
    let mut layouts: BTreeMap<Vec<NodeId>, Vec<NodeId>> = BTreeMap::new();
    for &id in block
        .lower
        .iter()
        .filter(|id| !graph.fabric.node(**id).lost)
    {
        layouts
            .entry(switches_above(graph, id))
            .or_default()
            .push(id);
    }
    let layouts = layouts
        .into_iter()
        .map(|(above, switches)| Layout { above, switches });
    layouts.sorted_by_key(|layout| Reverse((layout.switches.len(), layout.above.len())))
}

/// What is in `whole` and not in `part`, or None if `part` has more. Both are in order.
fn difference(whole: &[NodeId], part: &[NodeId]) -> Option<Vec<NodeId>> {
    let mut rest = part.iter().peekable();
    let lacking = whole.iter().filter(|id| rest.next_if_eq(id).is_none());
    let lacking = lacking.copied().collect_vec();
    rest.next().is_none().then_some(lacking)
}

/// A switch that has only some of the uplinks of a design.
struct Shortage<'a> {
    graph: &'a Graph,
    switch: NodeId,
    design: &'a Layout,
    /// An upper switch for each cable that it lacks.
    lacking: Vec<NodeId>,
}

impl<'a> Shortage<'a> {
    fn of(
        graph: &'a Graph,
        switch: NodeId,
        above: &[NodeId],
        designs: &'a [Layout],
    ) -> Option<Self> {
        let each = designs.iter().filter_map(|design| {
            Some(Self {
                graph,
                switch,
                design,
                lacking: difference(&design.above, above)?,
            })
        });
        each.min_by_key(|shortage| (shortage.lacking.len(), shortage.model().is_none()))
    }

    /// A storage, management or part-filled leaf has fewer uplinks by design: far fewer, or as many
    /// to each spine. `peers` is how many switches have just the same.
    fn is_a_fault(&self, peers: usize) -> bool {
        let lacking = self.lacking.len();
        let whole = self.design.above.len();
        let is_few =
            (lacking == 1 && whole >= 4) || (lacking == 2 && whole >= 8) || lacking * 8 <= whole;
        let is_even = self
            .lacking
            .iter()
            .dedup()
            .eq(self.design.above.iter().dedup())
            && self
                .lacking
                .chunk_by(|a, b| a == b)
                .map(<[_]>::len)
                .all_equal();
        let is_common = self.design.switches.len() > 1;
        (is_few && is_common) || ((is_few || (peers == 1 && !is_even)) && self.has_the_same_job())
    }

    fn has_the_same_job(&self) -> bool {
        let graph = self.graph;
        let job = |id: NodeId| {
            let adapters = graph.fabric.node(id).neighbours();
            let hosts = adapters.filter_map(|peer| graph.host_name(peer.node));
            let usual = most_common(hosts.map(|name| stem(name)));
            (stem(&graph[id].name), usual.map(|usual| usual.value))
        };
        let load = |id: NodeId| {
            graph.fabric.node(id).neighbours().count() - usize::from(graph[id].uplinks)
        };
        let loads = self.design.switches.iter().map(|id| load(*id));
        let is_as_full = load(self.switch) * 4 >= loads.max().unwrap_or(0) * 3;
        let mut like = self.design.switches.iter();
        like.any(|other| {
            job(*other) == job(self.switch) && (is_as_full || self.shares_hosts(*other))
        })
    }

    fn shares_hosts(&self, other: NodeId) -> bool {
        let hosts = |id| {
            let adapters = self.graph.fabric.node(id).neighbours();
            adapters.filter_map(|peer| self.graph.host_name(peer.node))
        };
        hosts(self.switch).any(|name| hosts(other).contains(name))
    }

    /// A switch of the design that has each of our uplinks in the same port.
    fn model(&self) -> Option<NodeId> {
        let graph = self.graph;
        let agrees = |other: &&NodeId| {
            let links = graph.fabric.links_of(self.switch);
            let mut uplinks =
                links.filter(|link| graph[link.far.node].tier > graph[self.switch].tier);
            uplinks.all(|link| {
                let theirs = graph.fabric.peer(PortRef::new(**other, link.near.number));
                theirs.is_some_and(|far| far.node == link.far.node)
            })
        };
        self.design.switches.iter().find(agrees).copied()
    }

    fn cables(&self, block: &Block, found: &Inference) -> Vec<LostCable> {
        let model = self.model();
        let mut cables = Vec::new();
        for group in self.lacking.chunk_by(|a, b| a == b) {
            let upper = group[0];
            let usual_below = model.map_or(Vec::new(), |model| {
                let links = self.graph.fabric.links_of(model);
                let to_upper = links.filter(|link| link.far.node == upper);
                to_upper.map(|link| link.near.number).collect()
            });
            let mut usual_above = block.down.numbers_toward(self.switch);
            if !block.down.is_orderly {
                usual_above.clear();
            }
            let below = End::new(self.graph, self.switch, upper, &usual_below);
            let above = End::new(self.graph, upper, self.switch, &usual_above);
            let ends = below
                .places(group.len(), found)
                .zip(above.places(group.len(), found));
            for (lower, upper) in ends
                .into_iter()
                .flat_map(|(lower, upper)| lower.into_iter().zip(upper))
            {
                // One switch alone is a design only where both ports bear it out.
                let is_placed = lower.port.is_some() && upper.port.is_some();
                if is_placed || self.design.switches.len() > 1 {
                    cables.push(LostCable { lower, upper });
                }
            }
        }
        cables
    }
}

/// One switch, with the ports in which cables to another should be.
struct End<'a> {
    graph: &'a Graph,
    switch: NodeId,
    /// Those that do lead to the other.
    cabled: Vec<u8>,
    /// Those that do not, though they do on like switches.
    open: Vec<PortRef>,
}

impl<'a> End<'a> {
    fn new(graph: &'a Graph, switch: NodeId, other: NodeId, usual: &[u8]) -> Self {
        let links = graph.fabric.links_of(switch);
        let to_other = links.filter(|link| link.far.node == other);
        let cabled = to_other.map(|link| link.near.number).collect_vec();
        let open = usual.iter().filter(|number| !cabled.contains(number));
        Self {
            graph,
            switch,
            open: open.map(|number| PortRef::new(switch, *number)).collect(),
            cabled,
        }
    }

    /// Where `count` lost cables were. None if they cannot have been here, or another defect is in
    /// their ports.
    fn places(&self, count: usize, found: &Inference) -> Option<Vec<Place>> {
        let socket = |at: &PortRef| Socket::at(self.graph, *at);
        let is_taken = |at: &PortRef| found.explains(*at) || socket(at) == Socket::Silent;
        if self.open.iter().any(is_taken) {
            return None;
        }
        let empty = empty_ports(self.graph, self.switch)
            .filter(|at| !found.explains(*at))
            .collect_vec();
        if empty.len() < count {
            return None;
        }
        let usual = self.open.iter().filter(|at| empty.contains(at));
        let adjacent = empty.iter().filter(|at| {
            self.cabled
                .iter()
                .any(|number| number.abs_diff(at.number) == 1)
        });
        let guesses = [
            usual.collect_vec(),
            empty.iter().collect(),
            adjacent.collect(),
        ];
        Some(
            match guesses.into_iter().find(|ports| ports.len() == count) {
                Some(ports) => ports.into_iter().map(|at| Place::from(*at)).collect(),
                None => vec![Place::from(self.switch); count],
            },
        )
    }
}

/// The cables of one pair of switches are one cause, and so are those of a switch that lacks many.
fn by_cause(graph: &Graph, block: &Block, lost: Vec<LostCable>) -> Vec<Vec<LostCable>> {
    let pairs = lost
        .iter()
        .map(|cable| [cable.lower.node, cable.upper.node])
        .unique();
    let partners = pairs.flatten().counts();
    let is_cause = |id: NodeId, of: usize| partners[&id] >= MANY && partners[&id] * 4 >= of;
    let mut causes: BTreeMap<[u32; 2], Vec<LostCable>> = BTreeMap::new();
    for cable in &lost {
        let lower = graph[cable.lower.node].rank;
        let upper = graph[cable.upper.node].rank;
        let key = if is_cause(cable.lower.node, block.upper.len()) {
            [lower, lower]
        } else if is_cause(cable.upper.node, block.lower.len()) {
            [upper, upper]
        } else {
            [lower, upper]
        };
        causes.entry(key).or_default().push(*cable);
    }
    causes.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_counts_repeats_and_needs_a_true_part() {
        assert_eq!(difference(&[1, 1, 2, 2], &[1, 2, 2]), Some(vec![1]));
        assert_eq!(difference(&[1, 1, 2], &[1, 2, 2]), None);
    }
}
