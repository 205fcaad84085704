//! A switch's front panel: a glyph for each port.

use crate::data::fabric::{NodeId, PortRef};
use crate::model::traffic::Measure;
use crate::report::table::mark;
use crate::report::{Analysis, Tone};
use crate::tui::theme::{SELECTED, span};
use itertools::Itertools;
use ratatui::text::{Line, Span};

const GROUP: usize = 8;
const LEVELS: [(&str, Tone); 5] = [
    ("▁", Tone::Dim),
    ("▂", Tone::Good),
    ("▄", Tone::Good),
    ("▆", Tone::Warn),
    ("█", Tone::Bad),
];

pub fn measure_name(measure: Measure) -> &'static str {
    ["traffic", "wait", "errors"][measure as usize]
}

fn state_glyph(analysis: &Analysis, at: PortRef) -> Span<'static> {
    let fabric = &analysis.graph().fabric;
    match (
        analysis
            .port_status(at)
            .filter(|status| status.is_problem()),
        fabric.peer(at),
    ) {
        (Some(status), _) => span(mark(status), status.into()),
        (_, Some(peer))
            if analysis.is_this_host(peer.node) && !fabric.node(peer.node).is_switch() =>
        {
            span("◆", Tone::Accent)
        }
        (_, Some(peer)) if !fabric.node(peer.node).is_switch() => span("■", Tone::Good),
        (_, Some(peer)) => span(
            if analysis.graph()[peer.node].tier < analysis.graph()[at.node].tier {
                "▼"
            } else {
                "▲"
            },
            Tone::Good,
        ),
        _ if fabric.port(at).is_none() && fabric.node(at.node).frontier => " ".into(),
        _ => span("·", Tone::Dim),
    }
}

pub fn lines(
    analysis: &Analysis,
    id: NodeId,
    selected: Option<u8>,
    measure: Option<Measure>,
    width: u16,
) -> Vec<Line<'static>> {
    let (graph, traffic) = (analysis.graph(), &analysis.model.traffic);
    let ports = (1..=graph.fabric.node(id).port_count)
        .map(|number| PortRef::new(id, number))
        .filter(|at| !graph.is_internal(*at))
        .collect_vec();
    let value = |at: PortRef| {
        traffic
            .link_measure(graph, at, measure?)
            .filter(|_| graph.fabric.peer(at).is_some())
    };
    let highest = ports.iter().filter_map(|at| value(*at)).fold(0.0, f64::max);
    let glyph = |at: &PortRef| {
        // A rate of traffic has a natural scale, the link's. Anything else is drawn against the switch's highest.
        let line_rate = graph
            .fabric
            .port(*at)
            .and_then(|port| port.rate)
            .map(|rate| f64::from(rate.gbps()) * 1e9 / 8.0);
        let full = line_rate
            .filter(|_| measure == Some(Measure::Busy) && traffic.interval().is_some())
            .unwrap_or(highest);
        let is_saturated = measure
            .zip(traffic.reading(graph, *at))
            .is_some_and(|(measure, reading)| reading.is_saturated(measure));
        let level = value(*at).map(|value| {
            if value > 0.0 {
                LEVELS[((value / full * 4.0).ceil() as usize).clamp(1, 4)]
            } else {
                LEVELS[0]
            }
        });
        let glyph = if is_saturated {
            span("?", Tone::Unknown)
        } else {
            level.map_or_else(
                || state_glyph(analysis, *at),
                |(text, tone)| span(text, tone),
            )
        };
        if Some(at.number) == selected {
            glyph.patch_style(SELECTED)
        } else {
            glyph
        }
    };
    // Blocks of four groups, each after the number of its first port.
    let block_width = 4 + 4 * (GROUP + 1) - 1;
    let per_line = ((usize::from(width) + 1) / (block_width - 1)).max(1);
    let block = |ports: &[PortRef]| {
        let groups = ports.chunks(GROUP).flat_map(|group| {
            [" ".into()]
                .into_iter()
                .chain(group.iter().map(glyph))
                .collect_vec()
        });
        [span(format!("{:>2}", ports[0].number), Tone::Dim)]
            .into_iter()
            .chain(groups)
            .collect_vec()
    };
    let blocks = ports.chunks(4 * GROUP).map(block).collect_vec();
    let mut lines = blocks
        .chunks(per_line)
        .map(|blocks| Line::from(blocks.join(&Span::from(" "))))
        .collect_vec();
    lines.push(Line::from(span(
        match measure {
            Some(measure) => format!("   by {}: ▁ none, █ most", measure_name(measure)),
            None => "   ■ host  ◆ this host  ▲▼ switch  · no link  ✗ ! ? problem".into(),
        },
        Tone::Dim,
    )));
    lines
}
