//! Reads a line token by token. Blanks between tokens may be tabs, spaces or missing, and letter
//! case is ignored.

use crate::data::{Guid, parse_hex};
use std::str::FromStr;

/// Mail programs curl quotes.
const QUOTES: [char; 3] = ['"', '\u{201c}', '\u{201d}'];

/// What is left of a line. To look ahead, read from a copy.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text)
    }

    /// Starts past the first `label` in the text. Here letter case counts.
    pub fn after(text: &'a str, label: &str) -> Option<Self> {
        text.split_once(label).map(|(_, rest)| Self(rest))
    }

    pub fn rest(self) -> &'a str {
        self.0.trim()
    }

    pub fn is_at_end(self) -> bool {
        self.rest().is_empty()
    }

    /// The next character, even if it is a blank.
    pub fn next_char(self) -> Option<char> {
        self.0.chars().next()
    }

    /// Whether the token comes next. It is not passed.
    pub fn is_at(mut self, token: &str) -> bool {
        self.eat(token)
    }

    /// Passes the token if it comes next, and says whether it did.
    pub fn eat(&mut self, token: &str) -> bool {
        self.token(token).is_some()
    }

    /// Passes a token that must come next.
    pub fn token(&mut self, token: &str) -> Option<&'a str> {
        let (head, tail) = self.0.trim_start().split_at_checked(token.len())?;
        if !head.eq_ignore_ascii_case(token) {
            return None;
        }
        self.0 = tail;
        Some(head)
    }

    /// Passes the first of the table's tokens that comes next, and gives what it stands for.
    pub fn one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let (_, meaning) = table.iter().find(|(token, _)| self.eat(token))?;
        Some(*meaning)
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let (head, tail) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
        self.0 = tail;
        head
    }

    pub fn word(&mut self) -> &'a str {
        self.take_while(|c| !c.is_whitespace())
    }

    pub fn number<T: FromStr>(&mut self) -> Option<T> {
        self.take_while(|c| c.is_ascii_digit()).parse().ok()
    }

    /// Reads a pair such as `lid 7`.
    pub fn labelled_number<T: FromStr>(&mut self, label: &str) -> Option<T> {
        self.token(label)?;
        self.number()
    }

    /// With or without `0x`.
    pub fn hex<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.eat("0x");
        parse_hex(self.take_while(|c| c.is_ascii_hexdigit()))
    }

    pub fn guid(&mut self) -> Option<Guid> {
        self.hex().map(Guid::new)
    }

    /// The text before `end`, which is then passed.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let (head, tail) = self.0.split_once(end)?;
        self.0 = tail;
        Some(head)
    }

    /// Moves only if both marks are there.
    pub fn between(&mut self, open: &str, close: &str) -> Option<&'a str> {
        let mut inside = *self;
        inside.token(open)?;
        let text = inside.until(close)?;
        *self = inside;
        Some(text)
    }

    /// From the next double quote to the line's last, since descriptions are not escaped.
    pub fn quoted(&mut self) -> Option<&'a str> {
        let inside = self.0.trim_start().strip_prefix(QUOTES)?;
        let (text, tail) = inside.rsplit_once(QUOTES)?;
        self.0 = tail;
        Some(text)
    }

    /// Passes a double quote if it comes next, and says whether it did.
    pub fn eat_quote(&mut self) -> bool {
        let Some(tail) = self.0.trim_start().strip_prefix(QUOTES) else {
            return false;
        };
        self.0 = tail;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_and_letter_case_do_not_matter() {
        for text in ["lid 7 0x1f", "LID7\t0X1F", " Lid\t7 1f "] {
            let mut cursor = Cursor::new(text);
            assert_eq!(cursor.labelled_number("lid"), Some(7));
            assert_eq!(cursor.hex(), Some(0x1f));
            assert!(cursor.is_at_end());
        }
    }

    #[test]
    fn a_description_may_hold_quotes() {
        let mut cursor = Cursor::new("\u{201c}rack \"A\"\" lid 2");
        assert_eq!(cursor.quoted(), Some("rack \"A\""));
        assert_eq!(cursor.rest(), "lid 2");
    }

    #[test]
    fn a_bracket_that_never_closes_is_not_passed() {
        let mut cursor = Cursor::new("[3");
        assert_eq!(cursor.between("[", "]"), None);
        assert_eq!(cursor.rest(), "[3");
    }
}
