//! A port's rates over time, with a mark at each change and the rates on both sides of the last.

use crate::data::Millis;
use crate::model::activity::{History, Interval, SIGNALS, Signal, SignalKind};
use crate::model::tunables::Tunable;
use crate::report::{Details, Tone, units};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::theme::{self, span};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

/// A line for each signal, the titles and the frame.
pub(super) const LEAST_HEIGHT: u16 = SIGNALS.len() as u16 + 1 + theme::BORDERS;
const TALLEST_PLOT: usize = 4;
/// By eighths of a line.
const BARS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const EIGHTHS: usize = 8;
const TITLE_WIDTH: usize = 13;
const FIGURE_WIDTH: usize = 10;
/// How far on each side of a change its rates are averaged.
const MEAN_WINDOW: Millis = 30_000;

/// The NIC's plots in a frame, or why there are none.
pub(super) fn draw_pane(buffer: &mut Buffer, area: Rect, nic: &Tunable, context: &Context) {
    if area.is_empty() {
        return;
    }
    let title = format!("Effect on {}", nic.label);
    let changes = context.edits.times_changed(nic);
    let legend = if changes.is_empty() {
        ""
    } else {
        "┊ a change"
    };
    let inside = theme::padded(theme::pane(buffer, area, &title, legend));
    let samples = &context.model().snapshot.activity;
    let port = nic.port.as_ref();
    let history = port.map(|port| History::of(samples, &port.device, port.number));
    let reason = match history.filter(has_counters) {
        Some(history) if samples.len() > 1 => {
            return theme::draw_lines(buffer, inside, lines(&history, &changes, inside));
        }
        Some(_) if context.is_live => "Waiting for a second sample…",
        Some(_) => "This file holds one sample of the counters, and rates need two.",
        None => "No counters were read for this NIC.",
    };
    let message = Details::saying(reason, Tone::Dim);
    theme::draw_lines(buffer, inside, detail::lines(&message, inside.width));
}

fn has_counters(history: &History) -> bool {
    let is_counted = |signal: &Signal| history.total(signal.counters).is_some();
    SIGNALS.iter().any(is_counted)
}

/// `changes` holds the times at which this NIC was changed, oldest first.
fn lines(history: &History, changes: &[Millis], area: Rect) -> Vec<Line<'static>> {
    let figure_names: &[&str] = match changes {
        [] => &["now"],
        _ => &["before", "after", "now"],
    };
    let beside_bars = TITLE_WIDTH + 1 + figure_names.len() * FIGURE_WIDTH;
    let width = usize::from(area.width).saturating_sub(beside_bars);
    let below_titles = usize::from(area.height).saturating_sub(1);
    let height = (below_titles / SIGNALS.len()).clamp(1, TALLEST_PLOT);

    let mut titles = " ".repeat(TITLE_WIDTH + width + 1);
    for name in figure_names {
        titles += &format!("{name:>FIGURE_WIDTH$}");
    }
    let mut lines = vec![span(titles, Tone::Dim).into()];
    for signal in &SIGNALS {
        let intervals = history.intervals(signal);
        let mut rates = means_around_last_change(history, signal, changes);
        rates.push(intervals.last().and_then(|interval| interval.rate));
        let newest = &intervals[intervals.len().saturating_sub(width)..];
        let plot = Plot::new(signal, newest, changes, height);
        lines.extend(plot.lines(width, &rates));
    }
    lines
}

/// The mean rates before and after, if there was a change. The first goes no further back than the
/// change before.
fn means_around_last_change(
    history: &History,
    signal: &Signal,
    changes: &[Millis],
) -> Vec<Option<f64>> {
    let Some((&time, earlier)) = changes.split_last() else {
        return Vec::new();
    };
    let previous = earlier.last().copied().unwrap_or(0);
    let since = previous.max(time.saturating_sub(MEAN_WINDOW));
    vec![
        history.mean_rate(signal, since..time),
        history.mean_rate(signal, time..time + MEAN_WINDOW),
    ]
}

/// One column of a plot.
#[derive(Clone, Copy)]
enum Bar {
    Rate(f64),
    Unknown,
    /// A change takes the column of the interval in which it fell, which is half old and half new
    /// anyway.
    Change,
}

impl Bar {
    fn of(interval: &Interval, changes: &[Millis]) -> Self {
        if changes.iter().any(|time| interval.span.contains(time)) {
            return Self::Change;
        }
        interval.rate.map_or(Self::Unknown, Self::Rate)
    }
}

struct Plot<'a> {
    signal: &'a Signal,
    /// Oldest first.
    bars: Vec<Bar>,
    highest: f64,
    /// In lines.
    height: usize,
}

impl<'a> Plot<'a> {
    fn new(signal: &'a Signal, intervals: &[Interval], changes: &[Millis], height: usize) -> Self {
        let bars: Vec<_> = intervals
            .iter()
            .map(|each| Bar::of(each, changes))
            .collect();
        let mut highest: f64 = 0.0;
        for bar in &bars {
            if let Bar::Rate(rate) = bar {
                highest = highest.max(*rate);
            }
        }
        Self {
            signal,
            bars,
            highest,
            height,
        }
    }

    /// The bars stand to the right of `width` columns. The title and the figures are on the bottom
    /// line, which is level 0.
    fn lines(&self, width: usize, figures: &[Option<f64>]) -> Vec<Line<'static>> {
        let indent = TITLE_WIDTH + width - self.bars.len();
        let mut lines = Vec::new();
        for level in (0..self.height).rev() {
            let title = if level == 0 { self.signal.title } else { "" };
            let mut line = Line::from(format!("{title:indent$}"));
            line.extend(self.bars.iter().map(|bar| self.glyph(*bar, level)));
            if level == 0 {
                line.push_span(" ");
                line.extend(figures.iter().map(|rate| Span::from(self.figure(*rate))));
            }
            lines.push(line);
        }
        lines
    }

    fn glyph(&self, bar: Bar, level: usize) -> Span<'static> {
        match bar {
            Bar::Change => span("┊", Tone::Warn),
            Bar::Rate(rate) if rate > 0.0 => {
                // An eighth short of the top, to part it from the plot above.
                let tallest = self.height * EIGHTHS - 1;
                let eighths = (rate / self.highest * tallest as f64).ceil() as usize;
                let on_this_line = eighths.saturating_sub(level * EIGHTHS).min(EIGHTHS);
                span(BARS[on_this_line], self.tone())
            }
            Bar::Rate(_) if level == 0 => span("·", Tone::Dim),
            Bar::Rate(_) | Bar::Unknown => " ".into(),
        }
    }

    fn tone(&self) -> Tone {
        match self.signal.kind {
            SignalKind::Data => Tone::Good,
            SignalKind::Fault => Tone::Bad,
            _ => Tone::Accent,
        }
    }

    fn figure(&self, rate: Option<f64>) -> String {
        let text = match rate {
            Some(rate) if self.signal.kind == SignalKind::Data => units::with_unit(rate, "b/s"),
            Some(rate) => units::events(rate.round(), true),
            None => "-".into(),
        };
        format!("{text:>FIGURE_WIDTH$}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_takes_its_column_and_the_rest_are_scaled_without_it() {
        let rates = [Some(0.0), None, Some(4.0), Some(99.0), Some(8.0)];
        let interval = |(second, rate): (u64, _)| Interval {
            span: second * 1000..(second + 1) * 1000,
            rate,
        };
        let intervals: Vec<_> = (0..).zip(rates).map(interval).collect();
        let plot = Plot::new(&SIGNALS[0], &intervals, &[3500], 1);
        let glyphs = plot.bars.iter().map(|bar| plot.glyph(*bar, 0).content);
        assert_eq!(glyphs.collect::<String>(), "· ▄┊▇");
    }
}
