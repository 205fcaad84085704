//! Finds and reads a JSON document among other text.

use super::ReadError;
use serde::de::DeserializeOwned;

/// The most objects in a JSON file. A dump of the largest possible subnet has about a million.
const MOST_OBJECTS: usize = 1 << 22;
/// How far down a document may start.
const SEARCHED_LINES: usize = 500;

/// The text from where a JSON document starts, past any banner or prompt.
pub(super) fn find_document(text: &str) -> Option<&str> {
    let mut rest = text;
    for _ in 0..SEARCHED_LINES {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        if opens_with(rest, '{', '"') || opens_with(rest, '[', '{') {
            return Some(rest);
        }
        let line_end = rest.find('\n')?;
        rest = &rest[line_end + 1..];
    }
    None
}

/// A document that is cut off after `outer` counts too.
fn opens_with(text: &str, outer: char, inner: char) -> bool {
    text.strip_prefix(outer)
        .map(str::trim_start)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(inner))
}

pub(super) fn check_object_count(json: &str) -> Result<(), ReadError> {
    if memchr::memchr_iter(b'{', json.as_bytes()).count() > MOST_OBJECTS {
        return Err(ReadError::TooMany {
            what: "JSON objects",
            limit: MOST_OBJECTS,
        });
    }
    Ok(())
}

/// Reads one JSON value, and ignores what follows it.
pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, ReadError> {
    T::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        // A line end after a cut inside a string is a syntax error, on the line past the last.
        if error.is_eof() || error.line() > json.trim_end().lines().count() {
            ReadError::Truncated
        } else {
            ReadError::Damaged(error.to_string())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_found_past_a_prompt() {
        assert_eq!(find_document("[root@a ~]# x\n [\n{}]"), Some("[\n{}]"));
        assert_eq!(find_document("{"), Some("{"));
        assert_eq!(find_document("[1]+ Done\n{braces}"), None);
    }

    #[test]
    fn a_cut_is_told_from_damage() {
        let read = from_json::<Vec<String>>;
        assert_eq!(read("[\"a\"]\n$ exit").unwrap(), ["a"]);
        assert!(matches!(read("[\"a\n"), Err(ReadError::Truncated)));
        assert!(matches!(read("[\"a\" 1]"), Err(ReadError::Damaged(_))));
    }
}
