//! The accept file: an `[[accept]]` table for each finding that is let pass.

use super::LineError;
use super::text::with_plain_punctuation;
use crate::data::accepted::Acceptance;
use jiff::civil::Date;
use serde::Deserialize;
use toml::{Spanned, Value};

/// An id that is so few edits from a known one may be that one, mistyped.
const MOST_TYPOS: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    accept: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: Spanned<String>,
    subject: Option<Spanned<String>>,
    reason: Spanned<String>,
    until: Option<Spanned<Value>>,
}

/// `ids` are those of the findings that there can be.
pub fn read(text: &str, ids: &[&'static str]) -> Result<Vec<Acceptance>, LineError> {
    let text = with_plain_punctuation(text);
    let lines = Lines::of(&text);
    let file: File = toml::from_str(&text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let is_single_table = error
            .message()
            .starts_with("invalid type: map, expected a seq");
        let cause = if is_single_table {
            "an entry starts with [[accept]], in two brackets"
        } else {
            error.message()
        };
        LineError::new(lines.at(start), cause)
    })?;
    let entries = file.accept.iter();
    entries.map(|entry| checked(entry, ids, &lines)).collect()
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }

    /// Converts a value, and blames its line if that fails.
    fn convert<T, U>(
        &self,
        value: &Spanned<T>,
        convert: impl FnOnce(&T) -> Result<U, String>,
    ) -> Result<U, LineError> {
        convert(value.get_ref()).map_err(|cause| LineError::new(self.at(value.span().start), cause))
    }
}

fn checked(
    table: &Spanned<Entry>,
    ids: &[&'static str],
    lines: &Lines,
) -> Result<Acceptance, LineError> {
    let entry = table.get_ref();
    let subject = entry.subject.as_ref().map(|subject| {
        lines.convert(subject, |text| {
            text.parse()
                .map_err(|expected| format!("subject {text:?}: {expected}"))
        })
    });
    let until = entry.until.as_ref().map(|until| lines.convert(until, date));
    Ok(Acceptance {
        line: lines.at(table.span().start),
        id: lines.convert(&entry.id, |id| known_id(id, ids))?,
        subject: subject.transpose()?,
        reason: lines.convert(&entry.reason, |reason| match reason.trim() {
            "" => Err("the reason is empty".into()),
            reason => Ok(reason.into()),
        })?,
        until: until.transpose()?,
    })
}

fn known_id(typed: &str, ids: &[&'static str]) -> Result<&'static str, String> {
    let id = typed.trim().to_ascii_lowercase();
    let distance = |known: &str| strsim::damerau_levenshtein(known, &id);
    let nearest = ids.iter().copied().min_by_key(|known| distance(known));
    match nearest.map(|known| (known, distance(known))) {
        Some((known, 0)) => Ok(known),
        Some((known, 1..=MOST_TYPOS)) => Err(format!(
            "no finding has the id {typed:?}. Did you mean {known}?"
        )),
        _ => Err(format!(
            "no finding has the id {typed:?}. check --json gives each one's"
        )),
    }
}

fn date(value: &Value) -> Result<Date, String> {
    let text = match value {
        Value::Datetime(moment) => moment.date.map(|date| date.to_string()),
        Value::String(text) => Some(text.trim().to_owned()),
        _ => None,
    };
    let date = text.and_then(|text| text.parse().ok());
    date.ok_or_else(|| "until needs a date, such as 2027-03-01".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const IDS: [&str; 2] = ["fabric.degraded", "pcie.width"];
    const FILE: &str = "# known\n[[accept]]\nid = \"fabric.degraded\"\n\
        subject = \"0xb8cef60300002040/18\"\nreason = \"cable on order\"\nuntil = 2027-03-01\n";

    #[test]
    fn an_entry_reads_the_same_however_it_was_saved() {
        let clean = read(FILE, &IDS).unwrap();
        let subject = clean[0].subject.as_ref().unwrap();
        assert_eq!(subject.to_string(), "0xb8cef60300002040/18");
        assert_eq!(clean[0].line, 2);
        assert_eq!(clean[0].until, Some(jiff::civil::date(2027, 3, 1)));
        for (from, to) in [
            ("\n", "\r\n"),
            ("b8cef", "B8CEF"),
            ("fabric", "Fabric"),
            (" = ", "\u{a0}=\u{a0}"),
            ("2027-03-01", "\"2027-03-01\""),
        ] {
            assert_eq!(read(&FILE.replace(from, to), &IDS).unwrap(), clean, "{to}");
        }
    }

    #[test]
    fn a_typo_is_an_error_that_names_its_line() {
        for (from, to, start) in [
            ("[[accept]]", "[[acept]]", "line 2: unknown field `acept`"),
            (
                "[[accept]]",
                "[accept]",
                "line 2: an entry starts with [[accept]]",
            ),
            ("degraded", "degarded", "line 3: no finding has the id"),
            ("subject", "subjet", "line 4: unknown field `subjet`"),
            ("/18", "/l8", "line 4: subject"),
            ("cable on order", " ", "line 5: the reason is empty"),
            (
                "reason = \"cable on order\"\n",
                "",
                "line 2: missing field `reason`",
            ),
            ("2027-03-01", "\"March\"", "line 6: until needs a date"),
            ("2027-03-01", "2027-02-30", "line 6: "),
        ] {
            let error = read(&FILE.replace(from, to), &IDS).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(at in 0..FILE.len(), junk in "\\PC{0,3}") {
            let text = format!("{}{junk}{}", &FILE[..at], &FILE[at + 1..]);
            if let Err(error) = read(&text, &IDS) {
                prop_assert!((1..=text.lines().count() + 1).contains(&error.line));
            }
        }
    }
}
