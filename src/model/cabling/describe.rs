//! A defect in words, for `check` and `diff` alike.

use super::{Defect, GoneSwitch, LostAdapter, LostCable};
use crate::data::fabric::{Link, NodeId, PortRef};
use crate::data::{Text, counted, hostlist};
use crate::model::graph::{Graph, Place};
use itertools::Itertools;
use std::collections::BTreeMap;

/// More places than this are counted, and not named, in a headline.
const MOST_NAMED: usize = 2;

impl Defect {
    /// Whether its description leaves none of its hosts out.
    pub fn names_its_hosts(&self) -> bool {
        match self {
            Self::SwitchGone(switch) => switch.has_hosts(),
            Self::CablesGone(_) | Self::Sideways(_) => false,
            _ => true,
        }
    }

    /// A line for each switch with ports that lead to it, where one line cannot name them all.
    pub fn list_ports(&self, graph: &Graph) -> Vec<String> {
        let by_switch = numbers_by_switch(graph, &self.ports().collect_vec());
        let (switches, numbers): (Vec<_>, Vec<_>) = by_switch.iter().cloned().unzip();
        if !is_counted(graph, &switches) && numbers.iter().unique().count() <= MOST_NAMED {
            return Vec::new();
        }
        let line = |(switch, numbers): &(NodeId, Vec<u8>)| {
            format!("{} {}", graph.label(*switch), fold_numbers(numbers))
        };
        by_switch.iter().map(line).collect()
    }

    /// The nodes that are not there, and their place, with no word on their fate.
    pub fn name_absent_nodes(&self, graph: &Graph) -> Option<String> {
        match self {
            Self::SwitchGone(switch) => Some(format!(
                "the {}{}",
                placed_switch(graph, switch),
                taken_with(switch)
            )),
            Self::AdaptersGone(lost) | Self::HostGone(lost) => Some(format!(
                "{}, on {}",
                fold_adapters(lost),
                fold_places(graph, lost)
            )),
            _ => None,
        }
    }

    /// One line: the cause, its place, and the hosts that lack something.
    pub fn describe(&self, graph: &Graph) -> String {
        let is_silent = self.is_silent(graph);
        match self {
            Self::SwitchGone(switch) => gone_switch(graph, switch, is_silent),
            Self::AdaptersGone(lost) if is_silent => silent_adapters(graph, lost),
            Self::AdaptersGone(lost) => lost_adapters(graph, lost),
            Self::HostGone(lost) => gone_host(graph, lost, is_silent),
            Self::CablesGone(cables) => lost_cables(graph, cables),
            Self::PlanesDown {
                live, planes_down, ..
            } => format!(
                "{}: down on {planes_down} of its {} planes",
                graph.describe_link(live.near),
                graph.planes(live.near).count()
            ),
            Self::Swapped([a, b]) => format!(
                "Two cables are swapped: {}, and {}",
                graph.describe_link(a.near),
                graph.describe_link(b.near)
            ),
            Self::Misplaced { link, belongs } => format!(
                "{} is cabled to {}, but its place is {}",
                graph.describe(link.far),
                graph.describe(link.near),
                graph.describe_place(*belongs)
            ),
            Self::Sideways(link) => sideways(graph, *link),
            Self::Renumbered { adapters } => format!(
                "{} is cabled as its neighbours are, and only numbers its adapters differently",
                graph.host_name(adapters[0]).map_or("A host", |name| name)
            ),
        }
    }
}

fn tier_noun(tier: u8) -> &'static str {
    match tier {
        1 => "leaf",
        2 => "spine",
        3 => "core",
        _ => "switch",
    }
}

fn fate(is_silent: bool) -> &'static str {
    if is_silent {
        "does not answer"
    } else {
        "is gone"
    }
}

fn gone_switch(graph: &Graph, switch: &GoneSwitch, is_silent: bool) -> String {
    let comma = if switch.name.is_some() { "," } else { "" };
    let place = placed_switch(graph, switch);
    format!(
        "The {place}{comma} {}{}",
        fate(is_silent),
        taken_with(switch)
    )
}

/// As in "leaf leaf-04, behind spine-[01-08] ports 5-6".
fn placed_switch(graph: &Graph, switch: &GoneSwitch) -> String {
    let noun = tier_noun(switch.tier);
    let ports = fold_ports(graph, &switch.ports);
    match &switch.name {
        Some(name) if ports.is_empty() => format!("{noun} {name}"),
        Some(name) => format!("{noun} {name}, behind {ports}"),
        None => format!("{noun} behind {ports}"),
    }
}

fn taken_with(switch: &GoneSwitch) -> String {
    let mut taken = Vec::new();
    if !switch.switches_behind.is_empty() {
        taken.push(hostlist::fold(
            switch.switches_behind.iter().map(Text::as_str),
        ));
    }
    if !switch.adapters.is_empty() {
        taken.push(fold_adapters(&switch.adapters));
    }
    if taken.is_empty() {
        return String::new();
    }
    format!(", with {}", taken.join(" and "))
}

/// As in "spine-[01-08] ports 5-6".
fn fold_ports(graph: &Graph, ports: &[PortRef]) -> String {
    let mut switches_by_numbers: BTreeMap<Vec<u8>, Vec<NodeId>> = BTreeMap::new();
    for (switch, numbers) in numbers_by_switch(graph, ports) {
        switches_by_numbers.entry(numbers).or_default().push(switch);
    }
    if switches_by_numbers.len() > MOST_NAMED {
        let switches = switches_by_numbers.into_values().concat();
        return format!(
            "{} of {}",
            counted(ports.len(), "port"),
            fold_switches(graph, &switches)
        );
    }
    let mut groups = switches_by_numbers.iter().map(|(numbers, switches)| {
        let names = fold_switches(graph, switches);
        let numbers = fold_numbers(numbers);
        if is_counted(graph, switches) {
            format!("{numbers} of {names}")
        } else {
            format!("{names} {numbers}")
        }
    });
    groups.join(" and ")
}

/// In order of name.
fn numbers_by_switch(graph: &Graph, ports: &[PortRef]) -> Vec<(NodeId, Vec<u8>)> {
    let sorted = ports
        .iter()
        .sorted_by_key(|at| (graph[at.node].rank, at.number));
    let by_switch = sorted.dedup().chunk_by(|at| at.node);
    by_switch
        .into_iter()
        .map(|(switch, ports)| (switch, ports.map(|at| at.number).collect()))
        .collect()
}

/// Several switches cannot be named in one line if it takes their GUIDs.
fn is_counted(graph: &Graph, switches: &[NodeId]) -> bool {
    switches.len() > 1 && switches.iter().any(|id| graph[*id].is_name_shared)
}

fn fold_switches(graph: &Graph, switches: &[NodeId]) -> String {
    match switches {
        [only] => graph.label(*only).into_owned(),
        _ if is_counted(graph, switches) => counted(switches.len(), "switch"),
        _ => hostlist::fold(switches.iter().map(|id| graph[*id].name.as_str())),
    }
}

fn fold_numbers(numbers: &[u8]) -> String {
    let range = |run: &[u8]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let noun = if numbers.len() == 1 { "port" } else { "ports" };
    format!("{noun} {}", runs.map(range).join(","))
}

fn fold_hosts(lost: &[LostAdapter]) -> String {
    hostlist::fold(lost.iter().filter_map(|adapter| adapter.host.as_deref()))
}

fn fold_devices(lost: &[LostAdapter]) -> String {
    hostlist::fold(lost.iter().filter_map(|adapter| adapter.device.as_deref()))
}

/// As in "mlx5_2 of gpu-[033-064]".
fn fold_adapters(lost: &[LostAdapter]) -> String {
    let hosts = fold_hosts(lost);
    let devices = fold_devices(lost);
    let unnamed = lost.iter().filter(|adapter| adapter.host.is_none()).count();
    let named = if devices.is_empty() {
        format!("adapters of {hosts}")
    } else {
        format!("{devices} of {hosts}")
    };
    match unnamed {
        0 => named,
        _ if hosts.is_empty() => counted(unnamed, "adapter"),
        _ => format!("{named} and {}", counted(unnamed, "unnamed adapter")),
    }
}

fn fold_places(graph: &Graph, lost: &[LostAdapter]) -> String {
    let places = lost.iter().filter_map(|adapter| adapter.place).unique();
    let ports: Option<Vec<PortRef>> = places.clone().map(Place::port_ref).collect();
    match ports {
        Some(ports) => fold_ports(graph, &ports),
        None => places.map(|place| graph.describe_place(place)).join(", "),
    }
}

fn silent_adapters(graph: &Graph, lost: &[LostAdapter]) -> String {
    format!(
        "No answer from {}, on {}",
        fold_adapters(lost),
        fold_places(graph, lost)
    )
}

fn lost_adapters(graph: &Graph, lost: &[LostAdapter]) -> String {
    let hosts = match fold_hosts(lost) {
        names if names.is_empty() => "A host with no name".to_owned(),
        names => names,
    };
    let is_one_host = lost.iter().map(|adapter| &adapter.host).all_equal();
    let verb = if is_one_host { "lacks" } else { "lack" };
    let devices = match fold_devices(lost) {
        names if !names.is_empty() => names,
        _ if is_one_host && lost.len() > 1 => counted(lost.len(), "adapter"),
        _ => "an adapter".to_owned(),
    };
    let mut line = format!("{hosts} {verb} {devices}");
    let places = fold_places(graph, lost);
    if !places.is_empty() {
        line += &format!(", whose place is {places}");
    }

    line
}

fn gone_host(graph: &Graph, lost: &[LostAdapter], is_silent: bool) -> String {
    let places = fold_places(graph, lost);
    match &lost[0].host {
        Some(name) => format!("The host {name}, on {places}, {}", fate(is_silent)),
        None => format!("The host on {places} {}", fate(is_silent)),
    }
}

fn lost_cables(graph: &Graph, cables: &[LostCable]) -> String {
    let fold_ends = |end: fn(&LostCable) -> Place| {
        let places = cables.iter().map(end);
        let ports: Option<Vec<PortRef>> = places.clone().map(Place::port_ref).collect();
        match ports {
            Some(ports) => fold_ports(graph, &ports),
            None => fold_switches(
                graph,
                &places.map(|place| place.node).unique().collect_vec(),
            ),
        }
    };
    let lower = fold_ends(|cable| cable.lower);
    let upper = fold_ends(|cable| cable.upper);
    match cables.len() {
        1 => format!("An uplink is lost: {lower} should lead to {upper}"),
        count => format!("{count} uplinks are lost: {lower} should lead to {upper}"),
    }
}

fn sideways(graph: &Graph, link: Link) -> String {
    let noun = tier_noun(graph[link.near.node].tier);
    let other = if link.near.node == link.far.node {
        format!("a {noun} to itself")
    } else {
        format!("{noun} to {noun}")
    };
    format!("A cable joins {other}: {}", graph.describe_link(link.near))
}
