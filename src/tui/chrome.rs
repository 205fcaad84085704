//! The header, the tabs and the footer.

use super::keys::{self, Action};
use super::screen::Context;
use super::theme::{self, BOLD, SELECTED, cell_span, shortened, span, style};
use crate::checks::Status;
use crate::data::counted;
use crate::report::table::mark;
use crate::report::{Cell, Tone, units};
use crate::snapshot::SectionId;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

pub const TABS: [&str; 6] = [
    "Overview",
    "PCI",
    "Fabric",
    "Congestion",
    "Findings",
    "Diff",
];

/// What is under way, or else how old the data is.
fn freshness(context: &Context) -> Cell {
    let snapshot = &context.analysis.model.snapshot;
    let sweeping = context.state.reading.iter().find_map(|pending| {
        Some((
            pending.section,
            counted(pending.done, pending.section.declaration().progress_noun?),
        ))
    });
    let age = |time| units::age(time, context.now);
    match (
        sweeping,
        snapshot
            .fabric
            .time
            .filter(|_| snapshot.fabric.coverage.has_data()),
        snapshot.newest_time(),
    ) {
        (.., Some(time)) if context.state.stale.is_some() => Cell::toned(
            format!("STALE: read {}; r reconnects", age(time)),
            Tone::Bad,
        ),
        (Some((SectionId::Counters, count)), ..) => {
            Cell::toned(format!("reading counters… {count}"), Tone::Accent)
        }
        (Some((_, count)), ..) => Cell::toned(format!("sweeping… {count}"), Tone::Accent),
        (.., None) if !context.state.reading.is_empty() => Cell::toned("reading…", Tone::Accent),
        (.., None) => Cell::toned("age unknown", Tone::Dim),
        (.., Some(time)) if !context.is_live => {
            Cell::toned(format!("saved {}", age(time)), Tone::Dim)
        }
        (_, Some(swept), _) => Cell::toned(format!("swept {}", age(swept)), Tone::Dim),
        (.., Some(time)) => Cell::toned(format!("read {}", age(time)), Tone::Dim),
    }
}

pub fn draw_header(buffer: &mut Buffer, area: Rect, source: &str, context: &Context) {
    let verdict = &context.analysis.verdict;
    let counts = [Status::Fail, Status::Warn, Status::Unknown]
        .into_iter()
        .filter(|status| verdict.count(*status) > 0);
    let mut tally = Line::from_iter(counts.map(|status| {
        span(
            format!("{} {}  ", mark(status), verdict.count(status)),
            status.into(),
        )
    }));
    if tally.spans.is_empty() && verdict.count(Status::Ok) > 0 && context.state.reading.is_empty() {
        tally.push_span(span("✓  ", Tone::Good));
    }
    let (freshness, source) = (freshness(context), shortened(source, 28));
    let room = usize::from(area.width)
        .saturating_sub(tally.width() + freshness.text.width() + source.width() + 19);
    let host = context
        .analysis
        .model
        .host_name()
        .filter(|_| room > 1)
        .map_or(String::new(), |name| format!("{}  ", shortened(name, room)));
    let badge = Span::styled(
        format!(" {source} "),
        style(if context.state.stale.is_some() {
            Tone::Bad
        } else {
            Tone::Accent
        })
        .patch(SELECTED),
    );
    Line::from(vec![
        Span::styled(" rdmascope  ", BOLD),
        host.into(),
        badge,
        "  ".into(),
        cell_span(freshness),
    ])
    .render(area, buffer);
    tally.right_aligned().render(area, buffer);
}

pub fn draw_tabs(buffer: &mut Buffer, area: Rect, current: usize) {
    let tab = |(index, name): (usize, &&str)| match index == current {
        true => vec![
            Span::styled(
                format!("[{} {name}]", index + 1),
                BOLD.patch(style(Tone::Accent)),
            ),
            " ".into(),
        ],
        false if area.width < 72 => vec![span(format!(" {}  ", index + 1), Tone::Dim)],
        false => vec![
            span(format!(" {} ", index + 1), Tone::Dim),
            format!("{name}  ").into(),
        ],
    };
    Line::from_iter(TABS.iter().enumerate().flat_map(tab)).render(area, buffer);
}

pub fn draw_gone(buffer: &mut Buffer, area: Rect, context: &Context) {
    let names: Vec<_> = context.analysis.departures.devices().take(16).collect();
    let text = shortened(
        &format!(" ✗ Now gone: {}", names.join(", ")),
        area.width.into(),
    );
    theme::draw_lines(buffer, area, [span(text, Tone::Bad).into()]);
}

/// As many of the screen's hints as fit, then those that are always there.
pub fn draw_hints(buffer: &mut Buffer, area: Rect, hints: &[(Action, &str)]) {
    let spans = |(action, text): &(Action, &str)| {
        [
            span(format!(" {}", keys::name_of(*action)), Tone::Accent),
            span(format!(" {text} "), Tone::Dim),
        ]
    };
    let always = [
        (Action::Save, "save"),
        (Action::Help, "help"),
        (Action::Quit, "quit"),
    ];
    let line = |count: usize| Line::from_iter(hints[..count].iter().chain(&always).flat_map(spans));
    let fitting = (0..=hints.len())
        .rev()
        .map(line)
        .find(|line| line.width() <= area.width.into());
    theme::draw_lines(buffer, area, fitting);
}
