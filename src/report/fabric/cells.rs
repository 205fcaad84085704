//! The cells and columns that several of the subnet's tables share.

use crate::checks::rules;
use crate::data::fabric::{NodeId, PhysicalState, PortRef, PortState};
use crate::report::column::ByRow;
use crate::report::{Analysis, Cell, Column, Tone};

/// The sort key of a row that has nothing in the column.
const LAST: u64 = u64::MAX;

/// A table with a port in each row. One that lists nodes gives each node's main port.
pub(super) trait PortRows: Sized + 'static {
    fn analysis(&self) -> &Analysis;

    fn port_at(&self, row: usize) -> PortRef;

    fn node_at(&self, row: usize) -> NodeId {
        self.port_at(row).node
    }

    /// A column's cell or sort key, from that of a port.
    fn of_port<V: 'static>(of: fn(&Analysis, PortRef) -> V) -> impl ByRow<Self, V> {
        move |table: &Self, row| of(table.analysis(), table.port_at(row))
    }

    /// Likewise, from that of the port's node.
    fn of_its_node<V: 'static>(of: fn(&Analysis, NodeId) -> V) -> impl ByRow<Self, V> {
        move |table: &Self, row| of(table.analysis(), table.node_at(row))
    }

    fn port_number_column() -> Column<Self> {
        Column::integer("PORT", |table, row| table.port_at(row).number.into())
    }

    fn lid_column() -> Column<Self> {
        Column::integer("LID", |table, row| {
            table.analysis().lid(table.port_at(row)).into()
        })
    }

    fn guid_column() -> Column<Self> {
        Column::whole("GUID", Self::of_its_node(Analysis::guid_cell))
            .sorted_by(Self::of_its_node(Analysis::guid_rank))
    }

    fn rate_column() -> Column<Self> {
        Column::whole("RATE", Self::of_port(Analysis::rate_cell))
            .sorted_by(Self::of_port(Analysis::rate_rank))
    }

    fn peer_column(title: &str) -> Column<Self> {
        Column::words(title, Self::of_port(Analysis::peer_cell))
            .sorted_by(Self::of_port(Analysis::peer_rank))
    }

    fn port_note_column() -> Column<Self> {
        Column::words("NOTE", Self::of_port(Analysis::port_note_cell))
            .sorted_by(Self::of_port(Analysis::port_note_rank))
    }

    fn node_note_column() -> Column<Self> {
        Column::words("NOTE", Self::of_its_node(Analysis::node_note_cell))
            .sorted_by(Self::of_its_node(Analysis::node_note_rank))
    }
}

impl Analysis {
    /// A cable's planes share one row, unless something was found on them.
    pub(super) fn is_worth_a_row(&self, at: PortRef) -> bool {
        !self.graph().is_later_plane(at) || self.port_status(at).is_some()
    }

    fn name_tone(&self, id: NodeId) -> Tone {
        if self.is_this_host(id) {
            Tone::Accent
        } else {
            Tone::Plain
        }
    }

    pub(super) fn name_cell(&self, id: NodeId) -> Cell {
        Cell::toned(self.graph()[id].name.as_str(), self.name_tone(id))
    }

    /// By the node's name, then by the port's number.
    pub(super) fn name_rank(&self, at: PortRef) -> u64 {
        u64::from(self.graph()[at.node].rank) << u8::BITS | u64::from(at.number)
    }

    fn guid_cell(&self, id: NodeId) -> Cell {
        Cell::dim(self.node(id).guid)
    }

    fn guid_rank(&self, id: NodeId) -> u64 {
        self.node(id).guid.bits()
    }

    fn rate_cell(&self, at: PortRef) -> Cell {
        Cell::maybe(self.rate(at))
    }

    fn rate_rank(&self, at: PortRef) -> u64 {
        self.rate(at).map_or(0, |rate| rate.gbps() as u64)
    }

    pub(super) fn state_cell(&self, at: PortRef) -> Cell {
        let Some(port) = self.port(at) else {
            return Cell::dash();
        };
        if port.physical == Some(PhysicalState::Disabled) {
            return Cell::dim("Disabled");
        }
        match port.state {
            Some(PortState::Down) => Cell::dim("Down"),
            Some(PortState::Active) => "Active".into(),
            Some(waiting) => Cell::toned(format!("{waiting:?}"), Tone::Warn),
            None if port.peer.is_some() => "Up".into(),
            None => Cell::dash(),
        }
    }

    pub(super) fn state_rank(&self, at: PortRef) -> u64 {
        let state = self.port(at).and_then(|port| port.state);
        state.map_or(0, |state| state as u64)
    }

    pub(super) fn peer_cell(&self, at: PortRef) -> Cell {
        let Some(peer) = self.peer(at) else {
            return match self.port(at).and_then(|port| port.unreached) {
                Some(cause) => Cell::toned(format!("({})", cause.explain()), Tone::Unknown),
                None => Cell::default(),
            };
        };
        if self.graph()[peer.node].is_sharp {
            return Cell::dim("(built-in SHARP node)");
        }
        Cell::toned(self.graph().describe(peer), self.name_tone(peer.node))
    }

    fn peer_rank(&self, at: PortRef) -> u64 {
        self.peer(at).map_or(LAST, |peer| self.name_rank(peer))
    }

    fn port_note_cell(&self, at: PortRef) -> Cell {
        let peer = self.peer(at);
        let finding = self.port_finding(at);
        if peer.is_none()
            && let Some(name) = self.former_neighbour(at)
        {
            let tone = finding.map_or(Tone::Warn, |finding| finding.status.into());
            return Cell::toned(format!("{name} was here"), tone);
        }
        match finding {
            None if peer.is_some_and(|peer| self.is_this_host(peer.node)) => Cell::dim("this host"),
            // The peer's cell has said it.
            Some(finding) if finding.rule == &rules::UNREACHED && finding.hosts.is_empty() => {
                Cell::default()
            }
            _ => Cell::brief(finding),
        }
    }

    /// Worst first.
    fn port_note_rank(&self, at: PortRef) -> u64 {
        self.port_status(at).map_or(LAST, |status| status as u64)
    }

    fn node_note_cell(&self, id: NodeId) -> Cell {
        let worst = Cell::brief(self.node_finding(id));
        let problems = self.verdict.fabric.node(id).problems;
        if problems > 1 {
            Cell::toned(format!("{}; {} more", worst.text, problems - 1), worst.tone)
        } else if worst.text.is_empty() && self.is_this_host(id) {
            Cell::dim("this host")
        } else {
            worst
        }
    }

    /// Worst first, and of those, the node with the most problems.
    fn node_note_rank(&self, id: NodeId) -> u64 {
        let verdict = self.verdict.fabric.node(id);
        match verdict.worst {
            Some(worst) => (worst as u64) << u16::BITS | u64::from(!verdict.problems),
            None => LAST,
        }
    }
}
