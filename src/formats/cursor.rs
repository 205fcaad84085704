//! Reads a line token by token. Blanks between tokens may be tabs, spaces or missing, and letter case is ignored.

#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn rest(self) -> &'a str {
        self.0.trim()
    }

    pub fn eat(&mut self, token: &str) -> Option<()> {
        let (head, tail) = self.0.trim_start().split_at_checked(token.len())?;
        head.eq_ignore_ascii_case(token).then(|| self.0 = tail)
    }

    pub fn has(&mut self, token: &str) -> bool {
        self.eat(token).is_some()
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

    pub fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.take_while(|c| c.is_ascii_digit()).parse().ok()
    }

    pub fn hex<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.has("0x");
        crate::data::parse_hex(self.take_while(|c| c.is_ascii_hexdigit()))
    }

    /// The text before `end`, which is then passed.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let (head, tail) = self.0.split_once(end)?;
        self.0 = tail;
        Some(head)
    }

    pub fn between(&mut self, open: &str, close: &str) -> Option<&'a str> {
        let mut inside = *self;
        inside.eat(open)?;
        let text = inside.until(close)?;
        *self = inside;
        Some(text)
    }

    /// From the next double quote to the line's last, since descriptions are not escaped.
    pub fn quoted(&mut self) -> Option<&'a str> {
        let (text, tail) = self
            .0
            .trim_start()
            .strip_prefix(QUOTES)?
            .rsplit_once(QUOTES)?;
        self.0 = tail;
        Some(text)
    }

    pub fn quote_mark(&mut self) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(QUOTES)?;
        Some(())
    }
}

/// Mail programs curl quotes.
const QUOTES: [char; 3] = ['"', '\u{201c}', '\u{201d}'];
