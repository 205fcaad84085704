//! Switches, hosts and links, and the trail of nodes that the user has walked.

use super::panel;
use crate::data::Guid;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::traffic::Measure;
use crate::report::fabric::{HostTable, LinkTable, PortTable, SwitchTable};
use crate::report::{Analysis, Details, Tone};
use crate::snapshot::SectionId;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, with_details};
use crate::tui::{detail, theme};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Offset, Rect};
use ratatui::text::Line;
use std::sync::Arc;

const LONGEST_TRAIL: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum View {
    Switches,
    Hosts,
    Links,
}

const VIEWS: [(View, &str); 3] = [
    (View::Switches, "Switches"),
    (View::Hosts, "Hosts"),
    (View::Links, "Links"),
];

/// A node that has been opened.
struct Stop {
    guid: Guid,
    name: String,
    /// None if the last sweep did not find it.
    id: Option<NodeId>,
    ports: List<PortTable>,
}

pub struct Fabric {
    analysis: Arc<Analysis>,
    view: View,
    switches: List<SwitchTable>,
    hosts: List<HostTable>,
    links: List<LinkTable>,
    trail: Vec<Stop>,
    measure: Option<Measure>,
}

impl Fabric {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self {
            analysis: analysis.clone(),
            view: View::Switches,
            switches: List::new(SwitchTable::new(analysis.clone())),
            hosts: List::new(HostTable::new(analysis.clone())),
            links: List::new(LinkTable::new(analysis.clone())),
            trail: Vec::new(),
            measure: None,
        }
    }

    /// Opens a node, with `port` selected if it has that one.
    pub fn open(
        &mut self,
        PortRef {
            node: id,
            number: port,
        }: PortRef,
    ) {
        let graph = self.analysis.model.graph.clone();
        if let Some(home) = graph
            .fabric
            .node(id)
            .neighbours()
            .next()
            .filter(|peer| graph[id].is_sharp && !graph[peer.node].is_sharp)
        {
            return self.open(home);
        }
        // Walking back to a node on the trail shortens it.
        let (guid, name) = (graph.fabric.node(id).guid, graph[id].name.to_string());
        self.trail.truncate(
            self.trail
                .iter()
                .position(|stop| stop.id == Some(id))
                .unwrap_or(self.trail.len()),
        );
        self.trail
            .drain(..self.trail.len().saturating_sub(LONGEST_TRAIL));
        let mut ports = List::new(PortTable::of_node(self.analysis.clone(), Some(id)));
        ports.select(|table, row| table.ports[row].number == port);
        self.trail.push(Stop {
            guid,
            name,
            id: Some(id),
            ports,
        });
    }

    pub fn depth(&self) -> usize {
        self.trail.len()
    }

    pub fn reveal(&mut self, at: PortRef) {
        self.trail.clear();
        self.open(at);
    }

    /// Ranks the links by traffic, unless the user is in the middle of something else.
    pub fn show_counters(&mut self) {
        if self.measure.is_none() {
            self.set_measure(Some(Measure::Busy));
        }
    }

    fn set_measure(&mut self, measure: Option<Measure>) {
        self.measure = measure;
        match measure {
            Some(measure) => self.links.rank_by(LinkTable::column_of(measure)),
            None => self.links.sort_by(None),
        }
        if self.trail.is_empty() {
            self.view = View::Links;
        }
    }

    fn follow(&mut self) -> Reaction {
        let fabric = self.analysis.graph().fabric.clone();
        let target = match (self.trail.last_mut(), self.view) {
            (Some(stop), _) => {
                stop.ports.pin();
                let Some(at) = stop
                    .ports
                    .selected()
                    .map(|row| stop.ports.table().ports[row])
                else {
                    return Reaction::Handled;
                };
                match fabric.peer(at) {
                    Some(_) if self.analysis.graph().is_internal(at) => {
                        return Reaction::Say(
                            "This port leads to the switch's own SHARP node".into(),
                        );
                    }
                    None => {
                        return Reaction::Say(format!(
                            "Nothing is known behind port {}",
                            at.number
                        ));
                    }
                    peer => peer,
                }
            }
            (_, View::Switches) => self
                .switches
                .selected()
                .map(|row| PortRef::new(self.switches.table().id(row), 0)),
            (_, View::Hosts) => self
                .hosts
                .selected()
                .map(|row| self.hosts.table().port(row)),
            (_, View::Links) => self.links.selected().map(|row| self.links.table().at(row)),
        };
        target.into_iter().for_each(|at| self.open(at));
        Reaction::Handled
    }

    fn draw_stop(&mut self, buffer: &mut Buffer, area: Rect, has_side_pane: bool) {
        let title = ["Fabric"]
            .into_iter()
            .chain(self.trail.iter().map(|stop| stop.name.as_str()))
            .join(" › ");
        let Some(stop) = self.trail.last_mut() else {
            return;
        };
        let inside = theme::pane(buffer, area, &title, &stop.ports.status());
        let Some(id) = stop.id else {
            let message = Details::saying(
                format!(
                    "✗ {} ({}) is gone: the last sweep did not find it. Esc goes back.",
                    stop.name, stop.guid
                ),
                Tone::Bad,
            );
            return detail::draw_message(buffer, inside, &message);
        };
        let node = self.analysis.graph().fabric.node(id);
        let selected = stop
            .ports
            .selected()
            .map(|row| stop.ports.table().ports[row].number);
        let lid = Some(node.lid(selected.unwrap_or(1)))
            .filter(|lid| *lid != 0)
            .map_or(String::new(), |lid| format!("  LID {lid}"));
        let extent = if node.frontier && node.is_switch() {
            "  (its other ports were not looked at)"
        } else {
            ""
        };
        let mut head = vec![Line::from(theme::span(
            format!("   {}{lid}{extent}", node.guid),
            Tone::Dim,
        ))];
        if node.is_switch() {
            head = panel::lines(&self.analysis, id, selected, self.measure, inside.width);
            head.last_mut()
                .filter(|legend| legend.width() + 32 < inside.width.into())
                .into_iter()
                .for_each(|legend| {
                    legend.push_span(theme::span(format!("    {}{lid}", node.guid), Tone::Dim))
                });
        }
        let [top, list] = Layout::vertical([
            Constraint::Length((head.len() as u16).min(inside.height / 2)),
            Constraint::Fill(1),
        ])
        .areas(inside);
        theme::draw_lines(buffer, top, head);
        stop.ports.draw(buffer, list);
        // An adapter has a port or two, which leaves room for their details.
        if !node.is_switch() && !has_side_pane {
            let below = list
                .offset(Offset::new(0, node.ports.len() as i32 + 2))
                .intersection(list);
            let below = below.inner(Margin::new(3, 0));
            theme::draw_lines(
                buffer,
                below,
                detail::lines(&stop.ports.details(), below.width),
            );
        }
    }
}

impl Screen for Fabric {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        let is_same_graph = Arc::ptr_eq(&self.analysis.model.graph, &analysis.model.graph);
        let is_unchanged = Arc::ptr_eq(&self.analysis.verdict.fabric, &analysis.verdict.fabric);
        self.analysis = analysis.clone();
        if is_unchanged {
            // Sorting a large subnet again would cost most of a frame.
            (
                self.switches.table_mut().analysis,
                self.hosts.table_mut().analysis,
                self.links.table_mut().analysis,
            ) = (analysis.clone(), analysis.clone(), analysis.clone());
        } else {
            self.switches.set_table(SwitchTable::new(analysis.clone()));
            self.hosts.set_table(HostTable::new(analysis.clone()));
            self.links.set_table(LinkTable::new(analysis.clone()));
        }
        for stop in &mut self.trail {
            stop.id = if is_same_graph {
                stop.id
            } else {
                analysis.graph().with_guid(stop.guid).next()
            };
            stop.ports
                .set_table(PortTable::of_node(analysis.clone(), stop.id));
        }
    }

    fn draw(&mut self, buffer: &mut Buffer, whole: Rect, context: &Context) {
        let snapshot = &context.analysis.model.snapshot;
        if snapshot.fabric.nodes.is_empty() && self.trail.is_empty() {
            let inside = theme::pane(buffer, whole, "Fabric", "");
            return context.draw_absence(buffer, inside, SectionId::Fabric);
        }
        let [area, side] = with_details(whole);
        let views = VIEWS
            .iter()
            .map(|(view, name)| {
                if *view == self.view {
                    format!("[{name}]")
                } else {
                    (*name).into()
                }
            })
            .join(" ");
        let basis = match context.analysis.model.traffic.interval() {
            _ if self.view != View::Links || !snapshot.counters.coverage.has_data() => {
                String::new()
            }
            Some(seconds) => format!(" › rates over {seconds:.0} s"),
            None => " › totals".into(),
        };
        let title = format!("Fabric › {views}{basis}");
        let empty = match self.view {
            _ if !self.trail.is_empty() => {
                self.draw_stop(buffer, area, !side.is_empty());
                None
            }
            View::Switches => self.switches.draw_pane(buffer, area, &title),
            View::Hosts => self.hosts.draw_pane(buffer, area, &title),
            View::Links => self.links.draw_pane(buffer, area, &title),
        };
        if let Some(inside) = empty {
            let message =
                Details::saying("The subnet has none. Press v for another view.", Tone::Dim);
            detail::draw_message(buffer, inside, &message);
        }
        if !side.is_empty() {
            detail::draw_pane(buffer, side, &self.details());
        }
    }

    fn rows(&mut self) -> &mut dyn Rows {
        match (self.trail.last_mut(), self.view) {
            (Some(stop), _) => &mut stop.ports,
            (_, View::Switches) => &mut self.switches,
            (_, View::Hosts) => &mut self.hosts,
            (_, View::Links) => &mut self.links,
        }
    }

    fn act(&mut self, action: Action) -> Reaction {
        let is_inside = !self.trail.is_empty();
        match action {
            Action::Open => return self.follow(),
            Action::Right if is_inside => return self.follow(),
            Action::Back if self.rows().is_narrowed() => return Reaction::Ignored,
            Action::Back | Action::Left if is_inside => drop(self.trail.pop()),
            Action::View | Action::Right | Action::Left => {
                let step = if is_inside {
                    0
                } else if action == Action::Left {
                    2
                } else {
                    1
                };
                self.view = VIEWS[(self.view as usize + step) % VIEWS.len()].0;
                self.trail.clear();
            }
            Action::Measure if !self.analysis.model.snapshot.counters.coverage.has_data() => {
                return Reaction::Say(
                    "There are no counters yet: p reads them from a live subnet".into(),
                );
            }
            Action::Measure => self.set_measure(
                Measure::ALL
                    .get(self.measure.map_or(0, |measure| measure as usize + 1))
                    .copied(),
            ),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        let moving = if self.trail.is_empty() {
            [(Action::Open, "open"), (Action::View, "view")]
        } else {
            [(Action::Open, "follow"), (Action::Back, "back")]
        };
        let counters = if self.analysis.model.snapshot.counters.coverage.has_data() {
            (Action::Measure, "measure")
        } else {
            (Action::Counters, "counters")
        };
        [
            &moving[..],
            &[
                (Action::Filter, "filter"),
                (Action::NextProblem, "problem"),
                counters,
                (Action::Details, "details"),
                (Action::Refresh, "sweep"),
            ],
        ]
        .concat()
    }
}
