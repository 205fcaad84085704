//! A port's rates over time, with a mark at each change and the rates on both sides of the last.

use crate::data::Millis;
use crate::model::activity::{History, SIGNALS, Signal, SignalKind};
use crate::report::{Tone, units};
use crate::tui::theme::{self, span};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

const BARS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const TITLE: usize = 13;
const FIGURE: usize = 10;
/// How far on each side of a change its rates are averaged.
const WINDOW: Millis = 30_000;

fn figure(signal: &Signal, rate: Option<f64>) -> String {
    let text = rate.map_or("-".into(), |rate| {
        if signal.kind == SignalKind::Data {
            units::with_unit(rate, "b/s")
        } else {
            units::events(rate.round(), true)
        }
    });
    format!("{text:>FIGURE$}")
}

/// `changes` holds the times at which this NIC was changed, oldest first.
pub fn draw(buffer: &mut Buffer, area: Rect, history: &History, changes: &[Millis]) {
    let last_change = changes.last().copied();
    let figures = if last_change.is_some() {
        ["before", "after", "now"].as_slice()
    } else {
        &["now"]
    };
    let width = usize::from(area.width).saturating_sub(TITLE + figures.len() * FIGURE + 1);
    let height = (usize::from(area.height).saturating_sub(1) / SIGNALS.len()).clamp(1, 4);
    let heading = format!(
        "{:1$}{2}",
        "",
        TITLE + width + 1,
        figures
            .iter()
            .map(|name| format!("{name:>FIGURE$}"))
            .join("")
    );
    let mut lines = vec![Line::from(span(heading, Tone::Dim))];
    for signal in &SIGNALS {
        let rates = history
            .intervals(signal)
            .into_iter()
            .map(|each| (each.span, each.rate))
            .collect_vec();
        // A change takes the column of the interval in which it fell, which is half old and half new anyway.
        let columns = rates
            .iter()
            .map(|(span, rate)| (!changes.iter().any(|time| span.contains(time))).then_some(*rate))
            .collect_vec();
        let columns = &columns[columns.len().saturating_sub(width)..];
        let highest = columns
            .iter()
            .flatten()
            .flatten()
            .copied()
            .fold(0.0, f64::max);
        let mut values = vec![rates.last().and_then(|(_, rate)| *rate)];
        if let Some(time) = last_change {
            let since = changes
                .iter()
                .rev()
                .nth(1)
                .copied()
                .unwrap_or(0)
                .max(time.saturating_sub(WINDOW));
            values.splice(
                ..0,
                [
                    history.mean_rate(signal, since..time),
                    history.mean_rate(signal, time..time + WINDOW),
                ],
            );
        }
        let tone = match signal.kind {
            SignalKind::Data => Tone::Good,
            SignalKind::Fault if highest > 0.0 => Tone::Bad,
            _ => Tone::Accent,
        };
        for level in (0..height).rev() {
            let bar = |column: &Option<Option<f64>>| match column {
                None => span("┊", Tone::Warn),
                Some(Some(rate)) if *rate > 0.0 => {
                    let eighths = (rate / highest * (height * 8 - 1) as f64).ceil() as usize;
                    span(BARS[eighths.saturating_sub(level * 8).min(8)], tone)
                }
                Some(Some(_)) if level == 0 => span("·", Tone::Dim),
                Some(_) => " ".into(),
            };
            let title = Span::from(format!(
                "{:1$}",
                if level == 0 { signal.title } else { "" },
                TITLE + width - columns.len()
            ));
            let numbers = (level == 0).then(|| {
                Span::from(format!(
                    " {}",
                    values.iter().map(|value| figure(signal, *value)).join("")
                ))
            });
            lines.push(Line::from_iter(
                [title]
                    .into_iter()
                    .chain(columns.iter().map(bar))
                    .chain(numbers),
            ));
        }
    }
    theme::draw_lines(buffer, area, lines);
}
