//! A switch's front panel: a glyph for each port.

use crate::data::fabric::{NodeId, PortRef};
use crate::model::traffic::Measure;
use crate::report::{Analysis, Tone, mark};
use crate::tui::theme::{SELECTED, span};
use ratatui::text::{Line, Span};

const PORTS_PER_GROUP: usize = 8;
const GROUPS_PER_BLOCK: usize = 4;
/// The number of its first port, then each group after a space.
const BLOCK_WIDTH: usize = 2 + GROUPS_PER_BLOCK * (1 + PORTS_PER_GROUP);
const BYTES_PER_GIGABIT: f64 = 1e9 / 8.0;

pub(super) struct Panel<'a> {
    analysis: &'a Analysis,
    /// Those on the outside.
    ports: Vec<PortRef>,
    measure: Option<Measure>,
    /// The measure's highest value among the ports.
    highest: f64,
}

impl<'a> Panel<'a> {
    pub(super) fn new(analysis: &'a Analysis, switch: NodeId, measure: Option<Measure>) -> Self {
        let graph = analysis.graph();
        let ports = (1..=graph.fabric.node(switch).port_count)
            .map(|number| PortRef::new(switch, number))
            .filter(|port| !graph.is_internal(*port));
        let mut panel = Self {
            analysis,
            ports: ports.collect(),
            measure,
            highest: 0.0,
        };
        let values = panel.ports.iter().filter_map(|port| panel.value(*port));
        panel.highest = values.fold(0.0, f64::max);
        panel
    }

    /// As many blocks on each line as fit.
    pub(super) fn lines(&self, selected: Option<u8>, width: u16) -> Vec<Line<'static>> {
        let blocks_per_line = ((usize::from(width) + 1) / BLOCK_WIDTH).max(1);
        let blocks = self.ports.chunks(GROUPS_PER_BLOCK * PORTS_PER_GROUP);
        let blocks: Vec<_> = blocks.map(|ports| self.block(ports, selected)).collect();
        let line = |blocks: &[Vec<Span<'static>>]| Line::from(blocks.join(&Span::from(" ")));
        blocks.chunks(blocks_per_line).map(line).collect()
    }

    pub(super) fn legend(&self) -> Line<'static> {
        let text = match self.measure {
            Some(measure) => format!("   by {}: ▁ none, █ most", measure_name(measure)),
            None => "   ■ host  ◆ this host  ▲▼ switch  · no link  ✗ ! ? problem".into(),
        };
        span(text, Tone::Dim).into()
    }

    fn block(&self, ports: &[PortRef], selected: Option<u8>) -> Vec<Span<'static>> {
        let mut spans = vec![span(format!("{:>2}", ports[0].number), Tone::Dim)];
        for group in ports.chunks(PORTS_PER_GROUP) {
            spans.push(" ".into());
            for port in group {
                let mut glyph = self.glyph(*port);
                if Some(port.number) == selected {
                    glyph = glyph.patch_style(SELECTED);
                }
                spans.push(glyph);
            }
        }
        spans
    }

    fn glyph(&self, port: PortRef) -> Span<'static> {
        if self.is_saturated(port) {
            return span("?", Tone::Unknown);
        }
        match self.value(port) {
            Some(value) => level_glyph(value, self.full_scale(port)),
            None => state_glyph(self.analysis, port),
        }
    }

    /// The measure on a cabled port's link.
    fn value(&self, port: PortRef) -> Option<f64> {
        let graph = self.analysis.graph();
        graph.fabric.peer(port)?;
        let traffic = &self.analysis.model.traffic;
        traffic.link_measure(graph, port, self.measure?)
    }

    fn is_saturated(&self, port: PortRef) -> bool {
        let Some(measure) = self.measure else {
            return false;
        };
        let traffic = &self.analysis.model.traffic;
        let reading = traffic.reading(self.analysis.graph(), port);
        reading.is_some_and(|reading| reading.is_saturated(measure))
    }

    /// A rate of traffic has a natural scale, the link's. Anything else is drawn against the
    /// switch's highest.
    fn full_scale(&self, port: PortRef) -> f64 {
        let has_rates = self.analysis.model.traffic.interval().is_some();
        let fabric = &self.analysis.graph().fabric;
        match fabric.port(port).and_then(|port| port.rate) {
            Some(rate) if has_rates && self.measure == Some(Measure::Busy) => {
                f64::from(rate.gbps()) * BYTES_PER_GIGABIT
            }
            _ => self.highest,
        }
    }
}

fn measure_name(measure: Measure) -> &'static str {
    match measure {
        Measure::Busy => "traffic",
        Measure::Congested => "wait",
        Measure::Errors => "errors",
    }
}

fn level_glyph(value: f64, full_scale: f64) -> Span<'static> {
    let quarters = (value / full_scale * 4.0).ceil() as usize;
    match quarters {
        0 => span("▁", Tone::Dim),
        1 => span("▂", Tone::Good),
        2 => span("▄", Tone::Good),
        3 => span("▆", Tone::Warn),
        _ => span("█", Tone::Bad),
    }
}

/// The port's problem, or else what it is cabled to.
fn state_glyph(analysis: &Analysis, port: PortRef) -> Span<'static> {
    if let Some(status) = analysis.port_status(port)
        && status.is_problem()
    {
        return span(mark(status), status.into());
    }
    let graph = analysis.graph();
    let fabric = &graph.fabric;
    let Some(peer) = fabric.peer(port) else {
        let is_unexplored = fabric.port(port).is_none() && fabric.node(port.node).frontier;
        return if is_unexplored {
            " ".into()
        } else {
            span("·", Tone::Dim)
        };
    };
    if fabric.node(peer.node).is_switch() {
        let leads_down = graph[peer.node].tier < graph[port.node].tier;
        span(if leads_down { "▼" } else { "▲" }, Tone::Good)
    } else if analysis.is_this_host(peer.node) {
        span("◆", Tone::Accent)
    } else {
        span("■", Tone::Good)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_above_nothing_shows_and_each_quarter_is_a_level() {
        let levels = [0.0, 0.1, 25.0, 26.0, 75.0, 76.0, 900.0];
        let glyphs = levels.map(|value| level_glyph(value, 100.0).content);
        assert_eq!(glyphs.concat(), "▁▂▂▄▆██");
        assert_eq!(level_glyph(0.0, 0.0).content, "▁");
    }
}
