//! Racks in which every host lacks the same rail.

use super::face::Slot;
use super::racks::{Column, Rack};
use crate::data::Text;
use crate::data::fabric::NodeId;
use crate::data::hostlist::Numbered;
use crate::model::cabling::LostAdapter;
use crate::model::graph::Graph;
use itertools::Itertools;

/// What one leaf would give a rack.
pub(super) struct LostRail<'a> {
    pub rack: &'a Rack<'a>,
    /// Empty if their names cannot be told.
    devices: Vec<&'a str>,
    /// The hosts alone show that a leaf is missing, wherever there is room for one.
    pub is_evident: bool,
    /// They show it so plainly that it needs no room.
    pub is_plain: bool,
    /// The rack lacks two, so their slots may lie side by side.
    pub is_one_of_two: bool,
}

/// The evident ones first.
pub(super) fn lost_rails<'a>(graph: &Graph, racks: &'a [Rack<'a>]) -> Vec<LostRail<'a>> {
    let mut rails = Vec::new();
    let named = racks.iter().filter(|rack| fills_its_leaves(graph, rack));
    let kinds = named.into_group_map_by(|rack| &rack.stem);
    for (_, kind) in kinds.into_iter().sorted_by_key(|(stem, _)| *stem) {
        let most_leaves = kind.iter().map(|rack| rack.leaves().count()).max();
        let (whole, short): (Vec<&Rack>, Vec<&Rack>) = kind
            .iter()
            .partition(|rack| Some(rack.leaves().count()) == most_leaves);
        if let [only] = kind[..] {
            rails.extend(lost_by_only_rack(only));
        }
        for rack in &short {
            rails.extend(lost_beside(rack, &whole, short.len()));
        }
    }
    rails.sort_by_key(|rail| !rail.is_evident);
    rails
}

/// A leaf's loss shows in the hosts that make up most of its neighbour, not in a guest or two.
fn fills_its_leaves(graph: &Graph, rack: &Rack) -> bool {
    let leaf = rack.columns[0].leaf;
    let adapters = graph.fabric.node(leaf).neighbours();
    let named = adapters.filter(|peer| graph.host_name(peer.node).is_some());
    let columns = rack.columns.iter().filter(|column| column.leaf == leaf);
    rack.members().count() * columns.count() * 2 > named.count()
}

/// With nothing to compare with, seven rails are one short of eight.
fn lost_by_only_rack<'a>(rack: &'a Rack<'a>) -> Option<LostRail<'a>> {
    let rails = rack.columns.len();
    let is_one_short = (rails + 1).is_power_of_two();
    (rack.leaves().count() == rails && (is_one_short || rails > 2)).then_some(LostRail {
        rack,
        devices: Vec::new(),
        is_evident: is_one_short && rails >= 7,
        is_plain: false,
        is_one_of_two: false,
    })
}

fn lost_beside<'a>(rack: &'a Rack<'a>, whole: &[&'a Rack<'a>], short: usize) -> Vec<LostRail<'a>> {
    let has = |other: &Rack, column: &Column| {
        let mut columns = other.columns.iter();
        columns.any(|each| each.device.is_some() && each.device == column.device)
    };
    let model = whole
        .iter()
        .find(|other| rack.columns.iter().all(|column| has(other, column)));
    let leaves = whole[0].leaves().count();
    let lacking = leaves - rack.leaves().count();
    // Racks that have half the rails are a kind of their own, unless there is only one.
    let is_little = lacking * 4 <= leaves && short <= whole.len().max(2);
    let is_evident = is_little || (lacking == 1 && short == 1);
    if lacking > 2 && !is_little {
        return Vec::new();
    }
    let rail = |devices| LostRail {
        rack,
        devices,
        is_evident,
        is_one_of_two: lacking == 2 && short <= 2,
        is_plain: is_little && model.is_some() && rack.members().count() > 1,
    };
    let Some(model) = model else {
        return (0..lacking).map(|_| rail(Vec::new())).collect();
    };
    let lost = model.columns.iter().filter(|column| !has(rack, column));
    let by_leaf = lost.chunk_by(|column| column.leaf);
    let each_leaf = by_leaf.into_iter().take(lacking);
    each_leaf
        .map(|(_, columns)| rail(columns.filter_map(|column| column.device).collect()))
        .collect()
}

fn device_on(graph: &Graph, leaf: NodeId) -> Option<&str> {
    let mut adapters = graph.fabric.node(leaf).neighbours();
    adapters.find_map(|peer| graph.host_name(peer.node).and(graph.device_name(peer.node)))
}

impl LostRail<'_> {
    /// Whether another rack has this rail on `leaf`.
    pub fn is_on(&self, graph: &Graph, leaf: NodeId) -> bool {
        device_on(graph, leaf).is_some_and(|device| self.devices.contains(&device))
    }

    /// What the hosts lack, if the leaf was in `slot`.
    pub fn adapters(&self, graph: &Graph, slot: &Slot) -> Vec<LostAdapter> {
        if !self.devices.is_empty() {
            return self.unplaced_adapters();
        }
        self.of_each_host(&[self.device_by_numbering(graph, slot)])
    }

    pub fn unplaced_adapters(&self) -> Vec<LostAdapter> {
        let devices = self.devices.iter().map(|device| Some((*device).into()));
        self.of_each_host(&devices.collect_vec())
    }

    fn of_each_host(&self, devices: &[Option<Text>]) -> Vec<LostAdapter> {
        let pairs = self.rack.members().cartesian_product(devices);
        pairs
            .map(|(member, device)| LostAdapter {
                host: Some(member.host.name.clone()),
                device: device.clone(),
                place: None,
            })
            .collect()
    }

    /// Only where the devices are numbered straight through.
    fn device_by_numbering(&self, graph: &Graph, slot: &Slot) -> Option<Text> {
        let columns = &self.rack.columns;
        let (first, last) = Numbered::pair(columns.first()?.device?, columns.last()?.device?)?;
        let span = (last.number.checked_sub(first.number)? + 1) as usize;
        let is_there = |name: &String| columns.iter().any(|each| each.device == Some(name));
        let precedes = slot.after.map(|(leaf, _)| device_on(graph, leaf));
        let name = if span == columns.len() + 1 {
            (1..span as i64)
                .filter_map(|step| first.plus(step))
                .find(|name| !is_there(name))
        } else if span > columns.len() {
            None
        } else if precedes == Some(columns[0].device) && first.number > 0 {
            first.plus(-1)
        } else {
            last.plus(1)
        };
        name.map(Text::from)
    }
}
