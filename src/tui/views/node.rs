//! One node of the subnet: its ports, under its front panel if it is a switch.

use super::panel::Panel;
use crate::data::Guid;
use crate::data::fabric::{Node, NodeId, PortRef};
use crate::model::graph::Graph;
use crate::model::traffic::Measure;
use crate::report::fabric::PortTable;
use crate::report::{Analysis, Details, Tone};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::place::Place;
use crate::tui::theme::{self, span};
use crate::tui::view::{Hint, Reaction, View, hint};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Offset, Rect};
use ratatui::text::Line;
use std::sync::Arc;

/// What a GUID and a LID take, with their gaps.
const ADDRESS_WIDTH: usize = 32;

pub(super) struct NodeView {
    /// The graph that `id` belongs to.
    graph: Arc<Graph>,
    /// None if the last sweep did not find it.
    id: Option<NodeId>,
    guid: Guid,
    name: String,
    ports: List<PortTable>,
}

impl NodeView {
    /// Pushes a view of the port's node, with that port selected if it has it.
    pub(super) fn open(port: PortRef, context: &Context) -> Reaction {
        let graph = &context.model().graph;
        let PortRef { node: id, number } = switch_port_if_sharp(graph, port);
        let mut ports = List::new(PortTable::of_node(context.analysis.clone(), Some(id)));
        ports.select(|table, row| table.ports[row].number == number);
        Reaction::Push(Box::new(Self {
            graph: graph.clone(),
            id: Some(id),
            guid: graph.fabric.node(id).guid,
            name: graph[id].name.to_string(),
            ports,
        }))
    }

    fn selected_port(&mut self) -> Option<PortRef> {
        let row = self.ports.selected()?;
        Some(self.ports.table().ports[row])
    }

    fn follow_cable(&mut self, context: &Context) -> Reaction {
        self.ports.pin();
        let Some(port) = self.selected_port() else {
            return Reaction::Handled;
        };
        match self.graph.fabric.peer(port) {
            None => Reaction::Say(format!("Nothing is known behind port {}", port.number)),
            Some(_) if self.graph.is_internal(port) => {
                Reaction::Say("This port leads to the switch's own SHARP node".into())
            }
            Some(peer) => Self::open(peer, context),
        }
    }

    /// A switch's front panel, with its address if there is room; or an adapter's address.
    fn head(&mut self, id: NodeId, width: u16, context: &Context) -> Vec<Line<'static>> {
        let selected = self.selected_port().map(|port| port.number);
        let node = self.graph.fabric.node(id);
        let address = address(node, selected.unwrap_or(1));
        if !node.is_switch() {
            return vec![span(format!("   {address}"), Tone::Dim).into()];
        }
        let panel = Panel::new(&context.analysis, id, context.measure);
        let mut legend = panel.legend();
        if legend.width() + ADDRESS_WIDTH < width.into() {
            legend.push_span(span(format!("    {address}"), Tone::Dim));
        }
        let mut lines = panel.lines(selected, width);
        lines.push(legend);
        lines
    }

    /// Returns the area of the list.
    fn draw_ports(&mut self, buffer: &mut Buffer, area: Rect, head: Vec<Line>) -> Rect {
        let head_height = Constraint::Length((head.len() as u16).min(area.height / 2));
        let [top, list] = Layout::vertical([head_height, Constraint::Fill(1)]).areas(area);
        theme::draw_lines(buffer, top, head);
        self.ports.draw(buffer, list);
        list
    }

    /// An adapter has a port or two, which leaves room for their details below them.
    fn draw_details_if_adapter(&mut self, buffer: &mut Buffer, list: Rect, id: NodeId) {
        let node = self.graph.fabric.node(id);
        if node.is_switch() {
            return;
        }
        // The titles, the ports and a blank line.
        let rows_taken = Offset::new(0, node.ports.len() as i32 + 2);
        let below = list.offset(rows_taken).intersection(list);
        let below = below.inner(Margin::new(3, 0));
        let lines = detail::lines(&self.ports.details(), below.width);
        theme::draw_lines(buffer, below, lines);
    }

    fn draw_gone(&self, buffer: &mut Buffer, area: Rect) {
        let message = format!(
            "✗ {} ({}) is gone: the last sweep did not find it. Esc goes back.",
            self.name, self.guid
        );
        detail::draw_message(buffer, area, &Details::saying(message, Tone::Bad));
    }
}

impl View for NodeView {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        let [main, side] = detail::split_off_side(area);
        let inside = theme::pane(buffer, main, breadcrumbs, &self.ports.status());
        if let Some(id) = self.id {
            let head = self.head(id, inside.width, context);
            let list = self.draw_ports(buffer, inside, head);
            if side.is_empty() {
                self.draw_details_if_adapter(buffer, list, id);
            }
        } else {
            self.draw_gone(buffer, inside);
        }
        if !side.is_empty() {
            detail::draw_pane(buffer, side, &self.ports.details());
        }
    }

    fn hints(&self, context: &Context) -> Vec<Hint> {
        let mut hints = vec![hint(Action::Open, "follow"), hint(Action::Back, "back")];
        hints.extend(common_hints(context));
        hints
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let graph = &analysis.model.graph;
        if !Arc::ptr_eq(&self.graph, graph) {
            self.graph = graph.clone();
            self.id = graph.with_guid(self.guid).next();
        }
        // A node has few ports, and their cells tell of the baseline too.
        let table = PortTable::of_node(analysis.clone(), self.id);
        self.ports.set_table(table);
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Open | Action::Right => self.follow_cable(context),
            Action::Left => Reaction::Pop,
            Action::View => Reaction::PopToRoot,
            Action::Measure => next_measure(context),
            _ => Reaction::Ignored,
        }
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(&mut self.ports)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn place(&self) -> Option<Place> {
        Some(Place::Port(PortRef::new(self.id?, 0)))
    }
}

/// A SHARP node is shown as the port of the switch that it is in.
fn switch_port_if_sharp(graph: &Graph, port: PortRef) -> PortRef {
    match graph.fabric.node(port.node).neighbours().next() {
        Some(peer) if graph[port.node].is_sharp && !graph[peer.node].is_sharp => peer,
        _ => port,
    }
}

fn address(node: &Node, port: u8) -> String {
    match node.lid(port) {
        0 => node.guid.to_string(),
        lid => format!("{}  LID {lid}", node.guid),
    }
}

/// Each measure in turn, and then none.
pub(super) fn next_measure(context: &Context) -> Reaction {
    if !context.has_subnet_counters() {
        return Reaction::Say("There are no counters yet: p reads them from a live subnet".into());
    }
    let next = context.measure.map_or(0, |measure| measure as usize + 1);
    Reaction::SetMeasure(Measure::ALL.get(next).copied())
}

/// What every view of the subnet offers.
pub(super) fn common_hints(context: &Context) -> [Hint; 5] {
    let counters = if context.has_subnet_counters() {
        hint(Action::Measure, "measure")
    } else {
        hint(Action::Counters, "counters")
    };
    [
        hint(Action::Filter, "filter"),
        hint(Action::NextProblem, "problem"),
        counters,
        hint(Action::Details, "details"),
        hint(Action::Refresh, "sweep"),
    ]
}
