//! Turns bytes into plain lines, and undoes what terminals, mail and parallel shells did to them.

use super::ReadError;
use super::decompress::{TEXT_LIMIT, decompress, read_limited};
use std::borrow::Cow;
use std::io::Read;

/// Room for the prompts and banners around a parallel shell's output.
const MOST_UNLABELLED_LINES: usize = 5;

const ESCAPE: char = '\x1b';
const NO_BREAK_SPACE: char = '\u{a0}';
const CURLED_APOSTROPHES: [char; 2] = ['\u{2018}', '\u{2019}'];

/// Reads text that may be compressed, or in UTF-16.
pub fn read_text(input: impl Read) -> Result<String, ReadError> {
    let bytes = read_limited(decompress(input)?.stream, TEXT_LIMIT)?;
    let text = decode(&bytes);
    let text = without_terminal_codes(&text);
    Ok(with_plain_punctuation(&text).into_owned())
}

/// As UTF-8, unless a byte order mark says UTF-16.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, encoding, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    log::debug!("the text's encoding: {}", encoding.name());
    if has_bad_bytes {
        log::debug!("bytes that are not in that encoding were replaced");
    }
    text
}

#[derive(Clone, Copy, Default)]
pub(super) struct Line<'a> {
    /// From 1.
    pub number: usize,
    /// Without indentation, trailing blanks or a mail's quote marks.
    pub text: &'a str,
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let numbered = (1..).zip(text.split_terminator(line_end));
    numbered.map(|(number, line)| Line {
        number,
        text: line
            .trim_end()
            .trim_start_matches(|c: char| c.is_whitespace() || c == '>'),
    })
}

/// Drops a terminal log's colours and modes. Line by line, since a code that never ends would
/// swallow the rest.
pub(super) fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    if !text.contains(ESCAPE) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for line in text.split_terminator('\n') {
        plain.extend(anstream::adapter::strip_str(line));
        plain.push('\n');
    }
    if !text.ends_with('\n') {
        plain.pop();
    }
    plain.into()
}

/// Web pages and mail programs put no-break spaces and curled quotes where the terminal had plain
/// ones.
pub(super) fn with_plain_punctuation(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    text.replace(NO_BREAK_SPACE, " ")
        .replace(CURLED_APOSTROPHES, "'")
        .into()
}

/// Drops the `host:` that pdsh and clush put before each line, if one host's is on nearly all of
/// them.
pub(super) fn without_host_label(text: &str) -> Option<String> {
    let count = lines(text).count();
    let middle = lines(text).nth(count / 2)?;
    let label = middle.text.split_inclusive(':').next()?;
    let unlabelled = lines(text).filter(|line| !line.text.starts_with(label));
    if unlabelled.count() > MOST_UNLABELLED_LINES {
        return None;
    }
    let mut bare = String::new();
    for line in lines(text) {
        bare.push_str(line.text.strip_prefix(label).unwrap_or(line.text));
        bare.push('\n');
    }
    Some(bare)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_lose_their_indentation_and_quote_marks() {
        for text in ["a\r\n> > \tb \r\n", "a\r\tb"] {
            let tidy: Vec<_> = lines(text).map(|line| line.text).collect();
            assert_eq!(tidy, ["a", "b"]);
        }
    }

    #[test]
    fn a_terminal_code_ends_with_its_line() {
        let log = "\x1b]0;title\n\x1b[32mgreen\x1b[m";
        assert_eq!(without_terminal_codes(log), "\ngreen");
    }

    #[test]
    fn only_one_hosts_label_is_dropped() {
        let one_host = "$ pdsh\ngpu01: a\ngpu01: b\n";
        assert_eq!(without_host_label(one_host).unwrap(), "$ pdsh\n a\n b\n");
        assert_eq!(without_host_label(&"gpu01: a\ngpu02: a\n".repeat(6)), None);
    }
}
