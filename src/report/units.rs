//! Numbers and times, for people.

use crate::data::Millis;

/// Three figures and a prefix, as in "12.3 G".
fn scaled(value: f64) -> (String, &'static str) {
    let prefixes = ["", "k", "M", "G", "T", "P", "E"];
    let step = (0..prefixes.len())
        .find(|step| value < 999.5 * 1000f64.powi(*step as i32))
        .unwrap_or(prefixes.len() - 1);
    let value = value / 1000f64.powi(step as i32);
    let decimals = if value >= 99.95 || (step == 0 && value.fract() == 0.0) {
        0
    } else {
        1
    };
    (format!("{value:.decimals$}"), prefixes[step])
}

pub fn with_unit(value: f64, unit: &str) -> String {
    let (number, prefix) = scaled(value);
    format!("{number} {prefix}{unit}")
}

/// A count, or a rate of events if `per_second`.
pub fn events(value: f64, per_second: bool) -> String {
    let (number, prefix) = scaled(value);
    format!("{number}{prefix}{}", if per_second { "/s" } else { "" })
}

/// A number of bytes, or a bit rate if `per_second`.
pub fn data(bytes: f64, per_second: bool) -> String {
    if per_second {
        with_unit(bytes * 8.0, "b/s")
    } else {
        with_unit(bytes, "B")
    }
}

/// In coarse steps, so that an idle screen rarely changes.
pub fn age(then: Millis, now: Millis) -> String {
    match now.saturating_sub(then) / 1000 {
        ..10 => "just now".into(),
        seconds @ ..60 => format!("{} s ago", seconds / 10 * 10),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

pub fn date(time: Millis, format: &str) -> String {
    jiff::Timestamp::from_millisecond(time as i64).map_or("an unknown time".into(), |time| {
        time.strftime(format).to_string()
    })
}

pub fn utc(time: Millis) -> String {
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
        symbol
    } else {
        STAND_INS
            .iter()
            .find(|(symbols, _)| symbols.contains(symbol))
            .map_or('?', |(_, plain)| *plain)
    }
}
