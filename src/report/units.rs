//! Numbers and times, for people.

use crate::data::Millis;

const PREFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
/// From here a number would be rounded to 1000, so it takes the next prefix.
const ROUNDS_TO_THOUSAND: f64 = 999.5;
/// From here a number has three figures without a decimal.
const ROUNDS_TO_HUNDRED: f64 = 99.95;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Three figures and a prefix, as in "12.3" and "G".
struct Scaled {
    figures: String,
    prefix: &'static str,
}

impl Scaled {
    fn of(value: f64) -> Self {
        let factor = |step: usize| 1000f64.powi(step as i32);
        let step = (0..PREFIXES.len())
            .find(|step| value < ROUNDS_TO_THOUSAND * factor(*step))
            .unwrap_or(PREFIXES.len() - 1);
        let value = value / factor(step);
        let is_exact = step == 0 && value.fract() == 0.0;
        let figures = if is_exact || value >= ROUNDS_TO_HUNDRED {
            format!("{value:.0}")
        } else {
            format!("{value:.1}")
        };
        Self {
            figures,
            prefix: PREFIXES[step],
        }
    }
}

/// As in "12.3 Gb/s".
pub(crate) fn with_unit(value: f64, unit: &str) -> String {
    let Scaled { figures, prefix } = Scaled::of(value);
    format!("{figures} {prefix}{unit}")
}

/// A count, or a rate of events if `per_second`.
pub(crate) fn events(value: f64, per_second: bool) -> String {
    let Scaled { figures, prefix } = Scaled::of(value);
    let unit = if per_second { "/s" } else { "" };
    format!("{figures}{prefix}{unit}")
}

/// A number of bytes, or a bit rate if `per_second`.
pub(crate) fn data(bytes: f64, per_second: bool) -> String {
    if per_second {
        with_unit(bytes * 8.0, "b/s")
    } else {
        with_unit(bytes, "B")
    }
}

/// In coarse steps, so that an idle screen rarely changes.
pub(crate) fn age(then: Millis, now: Millis) -> String {
    let seconds = now.saturating_sub(then) / 1000;
    if seconds < 10 {
        "just now".into()
    } else if seconds < MINUTE {
        format!("{} s ago", seconds / 10 * 10)
    } else if seconds < 2 * HOUR {
        format!("{} min ago", seconds / MINUTE)
    } else if seconds < 2 * DAY {
        format!("{} h ago", seconds / HOUR)
    } else {
        format!("{} days ago", seconds / DAY)
    }
}

/// In UTC. `format` is strftime's.
pub(crate) fn date(time: Millis, format: &str) -> String {
    match jiff::Timestamp::from_millisecond(time as i64) {
        Ok(time) => time.strftime(format).to_string(),
        Err(_) => "an unknown time".into(),
    }
}

/// As in "2026-03-01 12:00:00 UTC".
pub(crate) fn utc(time: Millis) -> String {
    date(time, "%Y-%m-%d %H:%M:%S UTC")
}

/// The stand-in for one of our symbols on a terminal that has only ASCII.
pub fn ascii(symbol: char) -> char {
    const STAND_INS: [(&str, char); 16] = [
        ("─━", '-'),
        ("│┃┊", '|'),
        ("┌┐┘├┤╭╮╰╯┬┴┼", '+'),
        ("└", '`'),
        ("✗", 'x'),
        ("✓", '+'),
        ("■█▇▆", '#'),
        ("▲▴↑", '^'),
        ("▼▾↓", 'v'),
        ("▸›→▶", '>'),
        ("◂‹←", '<'),
        ("·", '.'),
        ("…", '~'),
        ("▁▂", '_'),
        ("▃▄▅", '='),
        ("●◆•", '*'),
    ];
    if symbol.is_ascii() {
        return symbol;
    }
    STAND_INS
        .iter()
        .find(|(symbols, _)| symbols.contains(symbol))
        .map_or('?', |(_, plain)| *plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_three_figures_at_most() {
        assert_eq!(events(7.0, false), "7");
        assert_eq!(events(0.5, true), "0.5/s");
        assert_eq!(events(999.6, false), "1.0k");
        assert_eq!(data(12_340.0, false), "12.3 kB");
        assert_eq!(data(50e9, true), "400 Gb/s");
    }

    #[test]
    fn an_age_moves_in_coarse_steps() {
        assert_eq!(age(0, 9_999), "just now");
        assert_eq!(age(0, 59_000), "50 s ago");
        assert_eq!(age(0, 7_199_000), "119 min ago");
        assert_eq!(age(0, 7_200_000), "2 h ago");
        assert_eq!(age(0, 172_800_000), "2 days ago");
    }
}
