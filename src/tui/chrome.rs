//! The header, the tab bar and the footer.

use super::context::Context;
use super::keys::{self, Action};
use super::tab::Tab;
use super::theme::{self, BOLD, SELECTED, cell_span, shortened, span, style};
use super::view::{Hint, hint};
use crate::checks::Status;
use crate::data::counted;
use crate::report::{Cell, Tone, mark, units};
use crate::snapshot::SectionId;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

const WIDEST_SOURCE: usize = 28;
/// The program's name, and the spaces between the header's parts.
const HEADER_FIXED_WIDTH: usize = 19;
/// On a narrower screen, only the current tab is named.
const WIDTH_FOR_TAB_NAMES: u16 = 72;
const MOST_GONE_DEVICES: usize = 16;
const STANDING_HINTS: [Hint; 3] = [
    hint(Action::Save, "save"),
    hint(Action::Help, "help"),
    hint(Action::Quit, "quit"),
];

pub(super) fn draw_header(buffer: &mut Buffer, area: Rect, source: &str, context: &Context) {
    let tally = tally(context);
    let freshness = freshness(context);
    let source = shortened(source, WIDEST_SOURCE);
    let taken = tally.width() + freshness.text.width() + source.width() + HEADER_FIXED_WIDTH;
    let room = usize::from(area.width).saturating_sub(taken);
    let source_tone = match context.state.stale {
        Some(_) => Tone::Bad,
        None => Tone::Accent,
    };

    let mut line = Line::from(Span::styled(" rdmascope  ", BOLD));
    if let Some(host) = context.model().host_name()
        && room > 1
    {
        line.push_span(format!("{}  ", shortened(host, room)));
    }
    line.push_span(span(format!(" {source} "), source_tone).patch_style(SELECTED));
    line.push_span("  ");
    line.push_span(cell_span(freshness));
    line.render(area, buffer);
    tally.right_aligned().render(area, buffer);
}

/// How many problems there are of each status, or a tick once it is known that there are none.
fn tally(context: &Context) -> Line<'static> {
    let verdict = &context.analysis.verdict;
    let mut tally = Line::default();
    for status in [Status::Fail, Status::Warn, Status::Unknown] {
        let count = verdict.count(status);
        if count > 0 {
            tally.push_span(span(format!("{} {count}  ", mark(status)), status.into()));
        }
    }
    if tally.spans.is_empty() && verdict.count(Status::Ok) > 0 && !context.is_reading() {
        tally.push_span(span("✓  ", Tone::Good));
    }
    tally
}

/// What is under way, or else how old the data is.
fn freshness(context: &Context) -> Cell {
    let snapshot = &context.model().snapshot;
    let age = |time| units::age(time, context.now);
    let newest = snapshot.newest_time();
    if let Some(time) = newest
        && context.state.stale.is_some()
    {
        let warning = format!("STALE: read {}; r reconnects", age(time));
        return Cell::toned(warning, Tone::Bad);
    }
    if let Some(progress) = subnet_progress(context) {
        return Cell::toned(progress, Tone::Accent);
    }
    let text = match newest {
        None if context.is_reading() => return Cell::toned("reading…", Tone::Accent),
        None => "age unknown".into(),
        Some(time) if !context.is_live => format!("saved {}", age(time)),
        Some(time) => match snapshot.fabric.time {
            Some(swept) if snapshot.fabric.coverage.has_data() => format!("swept {}", age(swept)),
            _ => format!("read {}", age(time)),
        },
    };
    Cell::toned(text, Tone::Dim)
}

fn subnet_progress(context: &Context) -> Option<String> {
    context.state.reading.iter().find_map(|pending| {
        let count = counted(pending.done, pending.section.declaration().progress_noun?);
        Some(match pending.section {
            SectionId::Counters => format!("reading counters… {count}"),
            _ => format!("sweeping… {count}"),
        })
    })
}

pub(super) fn draw_tabs(buffer: &mut Buffer, area: Rect, current: Tab) {
    let mut line = Line::default();
    for tab in Tab::all() {
        let number = tab.number();
        if tab == current {
            let highlight = BOLD.patch(style(Tone::Accent));
            line.push_span(Span::styled(format!("[{number} {tab}]"), highlight));
            line.push_span(" ");
        } else if area.width < WIDTH_FOR_TAB_NAMES {
            line.push_span(span(format!(" {number}  "), Tone::Dim));
        } else {
            line.push_span(span(format!(" {number} "), Tone::Dim));
            line.push_span(format!("{tab}  "));
        }
    }
    line.render(area, buffer);
}

/// Names the devices that were there earlier in this run.
pub(super) fn draw_gone(buffer: &mut Buffer, area: Rect, context: &Context) {
    let gone = context.analysis.departures.devices();
    let names: Vec<_> = gone.take(MOST_GONE_DEVICES).collect();
    let text = format!(" ✗ Now gone: {}", names.join(", "));
    let text = shortened(&text, area.width.into());
    theme::draw_lines(buffer, area, [span(text, Tone::Bad).into()]);
}

pub(super) fn draw_notice(buffer: &mut Buffer, area: Rect, notice: &Cell) {
    let area = theme::padded(area);
    let text = shortened(&notice.text, area.width.into());
    theme::draw_lines(buffer, area, [span(text, notice.tone).into()]);
}

/// As many of the view's hints as fit, then those that are always there.
pub(super) fn draw_hints(buffer: &mut Buffer, area: Rect, hints: &[Hint]) {
    let mut longest_first = (0..=hints.len())
        .rev()
        .map(|count| hint_line(&hints[..count]));
    let fitting = longest_first.find(|line| line.width() <= area.width.into());
    theme::draw_lines(buffer, area, fitting);
}

fn hint_line(hints: &[Hint]) -> Line<'static> {
    let mut line = Line::default();
    for Hint { action, text } in hints.iter().chain(&STANDING_HINTS) {
        line.push_span(span(format!(" {}", keys::name_of(*action)), Tone::Accent));
        line.push_span(span(format!(" {text} "), Tone::Dim));
    }
    line
}
