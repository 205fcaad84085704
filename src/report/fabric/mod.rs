//! The subnet, as tables of switches, hosts, ports, links and counters.

mod links;
mod nodes;
mod ports;

pub use links::{CounterTable, LinkTable};
pub use nodes::{HostTable, SwitchTable, tier_name};
pub use ports::PortTable;

use super::table::{RowTest, contains};
use super::{Analysis, Cell, Details, Tone, units};
use crate::checks::{Finding, Status, rules};
use crate::data::fabric::{NodeId, PhysicalState, Port, PortRef, PortState};
use crate::data::rate::{Rate, Speed};
use crate::model::graph::Graph;
use crate::model::traffic::Measure;
use itertools::Itertools;

impl Analysis {
    pub fn graph(&self) -> &Graph {
        &self.model.graph
    }

    pub fn port_finding(&self, at: PortRef) -> Option<&Finding> {
        self.verdict.fabric.about_port(self.graph(), at)
    }

    pub fn port_status(&self, at: PortRef) -> Option<Status> {
        self.port_finding(at).map(|finding| finding.status)
    }

    pub fn is_this_host(&self, id: NodeId) -> bool {
        self.graph()
            .fabric
            .origins
            .iter()
            .any(|origin| origin.at.node == id)
    }

    fn port(&self, at: PortRef) -> Option<&Port> {
        self.graph().fabric.port(at)
    }

    fn rate(&self, at: PortRef) -> Option<Rate> {
        self.port(at)?.rate
    }

    fn rate_rank(&self, at: PortRef) -> u64 {
        self.rate(at).map_or(0, |rate| rate.gbps() as u64)
    }

    fn name_cell(&self, id: NodeId) -> Cell {
        Cell::toned(
            self.graph()[id].name.as_str(),
            if self.is_this_host(id) {
                Tone::Accent
            } else {
                Tone::Plain
            },
        )
    }

    fn name_rank(&self, at: PortRef) -> u64 {
        u64::from(self.graph()[at.node].rank) << 8 | u64::from(at.number)
    }

    fn peer_cell(&self, at: PortRef) -> Cell {
        match self.port(at).map(|port| (port.peer, port.unreached)) {
            Some((Some(peer), _)) if self.graph()[peer.node].is_sharp => {
                Cell::toned("(built-in SHARP node)", Tone::Dim)
            }
            Some((Some(peer), _)) => Cell {
                text: self.graph().describe(peer),
                ..self.name_cell(peer.node)
            },
            Some((None, Some(cause))) => {
                Cell::toned(format!("({})", cause.explain()), Tone::Unknown)
            }
            _ => Cell::default(),
        }
    }

    fn peer_rank(&self, at: PortRef) -> u64 {
        self.graph()
            .fabric
            .peer(at)
            .map_or(u64::MAX, |peer| self.name_rank(peer))
    }

    fn note_cell(&self, at: PortRef) -> Cell {
        let peer = self.graph().fabric.peer(at);
        let remembered = || {
            self.former_neighbour(at)
                .map(|name| format!("{name} was here"))
        };
        match (
            self.port_finding(at),
            peer.is_none().then(remembered).flatten(),
        ) {
            (finding, Some(text)) => Cell::toned(
                text,
                finding.map_or(Tone::Warn, |finding| finding.status.into()),
            ),
            (None, _) if peer.is_some_and(|peer| self.is_this_host(peer.node)) => {
                Cell::toned("this host", Tone::Dim)
            }
            // The peer's cell has said it.
            (Some(finding), _) if finding.rule.id == rules::UNREACHED.id => Cell::default(),
            (finding, _) => Cell::brief(finding),
        }
    }

    fn status_rank(&self, at: PortRef) -> u64 {
        self.port_status(at)
            .map_or(u64::MAX, |status| status as u64)
    }

    /// A link's measure. Saturated is never shown as a number.
    fn measure_cell(&self, at: PortRef, measure: Measure) -> Cell {
        let (graph, traffic) = (self.graph(), &self.model.traffic);
        let Some(value) = traffic.link_measure(graph, at, measure) else {
            return Cell::default();
        };
        let mut ends = graph
            .fabric
            .ends(at)
            .filter_map(|end| traffic.reading(graph, end));
        match measure {
            _ if ends.any(|reading| reading.is_saturated(measure)) => {
                Cell::toned("saturated", Tone::Unknown)
            }
            _ if value == 0.0 => Cell::toned("0", Tone::Dim),
            Measure::Busy => units::data(value, traffic.interval().is_some()).into(),
            _ => Cell::toned(
                units::events(value, traffic.interval().is_some()),
                Tone::Warn,
            ),
        }
    }

    /// Tests a port by its own node, its peer, its rate, its state and its finding.
    fn port_matcher<'a>(
        &'a self,
        word: &'a str,
        port_at: impl Fn(usize) -> PortRef + 'a,
    ) -> RowTest<'a> {
        let graph = self.graph();
        let (finder, lid) = (
            memchr::memmem::Finder::new(word),
            word.parse::<u16>().ok().filter(|lid| *lid > 0),
        );
        let node_matches = |(id, node): (NodeId, &crate::data::fabric::Node)| {
            finder
                .find(graph[id].searched_text(word).as_bytes())
                .is_some()
                || lid.is_some_and(|lid| node.ports.iter().take(2).any(|port| port.lid == lid))
        };
        let nodes = graph.fabric.each_node().map(node_matches).collect_vec();
        let all_rates = Speed::all()
            .cartesian_product([1, 2, 4, 8, 12])
            .map(|(speed, lanes)| Rate { speed, lanes });
        let rates = all_rates
            .filter(|rate| word.len() > 1 && contains(&rate.to_string(), word))
            .collect_vec();
        let states = [
            PortState::Down,
            PortState::Init,
            PortState::Armed,
            PortState::Active,
        ]
        .into_iter();
        let states = states
            .filter(|state| format!("{state:?}").eq_ignore_ascii_case(word))
            .collect_vec();
        Box::new(move |row| {
            let at = port_at(row);
            let port_matches = |port: &Port| {
                port.peer.is_some_and(|peer| nodes[peer.node as usize])
                    || port.rate.is_some_and(|rate| rates.contains(&rate))
                    || port.state.is_some_and(|state| states.contains(&state))
            };
            nodes[at.node as usize] || self.port(at).is_some_and(port_matches)
        })
    }

    fn node_details(&self, id: NodeId, details: &mut Details) {
        let (graph, node) = (self.graph(), self.graph().fabric.node(id));
        details.heading(graph[id].name.as_str());
        details.field(
            "Description",
            node.description
                .as_ref()
                .filter(|description| **description != graph[id].name),
        );
        details.field("GUID", Some(node.guid));
        details.field(
            "System GUID",
            node.system_guid.filter(|guid| *guid != node.guid),
        );
        details.field(
            "LID",
            Some(
                node.ports
                    .iter()
                    .filter(|port| port.lid != 0)
                    .map(|port| port.lid)
                    .join(", "),
            ),
        );
        details.field(
            "Device",
            (node.device_id != 0).then(|| {
                format!(
                    "{:?} {:#06x}, vendor {:#x}",
                    node.kind, node.device_id, node.vendor_id
                )
            }),
        );
        details.field(
            "Ports",
            Some(format!(
                "{} cabled of {}",
                node.neighbours().count(),
                node.port_count
            )),
        );
        details.field(
            "SHARP",
            graph
                .fabric
                .links_of(id)
                .find(|link| graph[link.far.node].is_sharp)
                .map(|link| {
                    format!(
                        "on port {}, {}",
                        link.near.number,
                        graph.fabric.node(link.far.node).guid
                    )
                }),
        );
        for manager in graph
            .fabric
            .managers
            .iter()
            .filter(|manager| manager.at.node == id)
        {
            details.field(
                "Subnet manager",
                Some(manager.state.map_or("no answer".into(), |state| {
                    format!("{state:?}, priority {}", manager.priority)
                })),
            );
        }
    }

    fn port_details(&self, at: PortRef) -> Details {
        let (graph, mut details) = (self.graph(), Details::default());
        self.port_finding(at)
            .into_iter()
            .for_each(|finding| details.finding(finding));
        for (end, port) in graph
            .fabric
            .ends(at)
            .filter_map(|end| Some((end, self.port(end)?)))
        {
            let node = graph.fabric.node(end.node);
            details.heading(graph.describe(end));
            details.field("GUID", Some(node.guid));
            details.field("LID", Some(node.lid(end.number)).filter(|lid| *lid != 0));
            details.field(
                "State",
                port.state.map(|state| {
                    format!(
                        "{state:?}{}",
                        port.physical
                            .map_or(String::new(), |physical| format!(", {physical:?}"))
                    )
                }),
            );
            details.field(
                "Rate",
                port.rate
                    .map(|rate| format!("{rate}, {} Gb/s", rate.gbps())),
            );
            details.field("Enabled up to", port.enabled.and_then(|set| set.best()));
            details.field("Supports", port.supported.and_then(|set| set.best()));
            let Some(reading) = self.model.traffic.reading(graph, end) else {
                continue;
            };
            for (label, bytes) in ["Sent", "Received"].into_iter().zip(
                reading
                    .bytes()
                    .into_iter()
                    .flat_map(|bytes| [bytes.sent, bytes.received]),
            ) {
                details.field(label, Some(units::data(bytes, reading.seconds().is_some())));
            }
            for (count, grown) in reading
                .counters()
                .map(|counter| (counter.count, counter.rise))
                .filter(|(count, _)| {
                    count.value > 0
                        && !count.name.ends_with("data")
                        && !count.name.ends_with("packets")
                })
            {
                let rise = grown
                    .filter(|grown| *grown > 0)
                    .map_or(String::new(), |grown| format!(", +{grown}"));
                let text = format!(
                    "{} {}{rise}{}",
                    count.name,
                    count.value,
                    if count.saturated { ", saturated" } else { "" }
                );
                details.text(
                    text,
                    if rise.is_empty() {
                        Tone::Plain
                    } else {
                        Tone::Warn
                    },
                );
            }
        }
        details
    }
}

fn state_cell(port: Option<&Port>) -> Cell {
    match port.map(|port| (port.state, port.physical, port.peer)) {
        Some((_, Some(PhysicalState::Disabled), _)) => Cell::toned("Disabled", Tone::Dim),
        Some((Some(PortState::Down), ..)) => Cell::toned("Down", Tone::Dim),
        Some((Some(PortState::Active), ..)) => "Active".into(),
        Some((Some(state), ..)) => Cell::toned(format!("{state:?}"), Tone::Warn),
        Some((None, _, Some(_))) => "Up".into(),
        _ => Cell::toned("-", Tone::Dim),
    }
}
