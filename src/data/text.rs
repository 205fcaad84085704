//! Text from a device or a file, made safe to print when it enters the program.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// A string with no control characters, so it cannot move a cursor or start a new line.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Text(Box<str>);

fn disturbs(c: char) -> bool {
    let reorders_or_breaks =
        matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200e}' | '\u{200f}');
    c.is_control() || reorders_or_breaks
}

/// Replaces each control character with a space, as ibnetdiscover does.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(disturbs) {
        text.replace(disturbs, " ").into()
    } else {
        text.into()
    }
}

/// One word of a shell command, whatever it holds.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text))
        .map(Cow::into_owned)
        .unwrap_or_default()
}

/// "1 link", "2 links".
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

impl Text {
    /// Reads a C string or a padded field.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
        String::from_utf8_lossy(&bytes[..end]).as_ref().into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(printable(text).into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        if text.contains(disturbs) {
            text.as_str().into()
        } else {
            Self(text.into())
        }
    }
}

impl std::ops::Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// A key that sorts `mlx5_2` before `mlx5_10`, and ignores letter case.
pub fn natural_key(text: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(text.len() + 8);
    for run in text
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        if run[0].is_ascii_digit() {
            key.extend([b'0', run.len().min(255) as u8]);
        }
        key.extend(run.iter().map(u8::to_ascii_lowercase));
    }
    key
}
