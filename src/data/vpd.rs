//! The layout of Vital Product Data.

use super::{Blob, Text};

const NAME: u8 = 0x82;
const READ_ONLY: u8 = 0x90;
const WRITABLE: u8 = 0x91;
const END: u8 = 0x78;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vpd {
    pub name: Option<Text>,
    pub fields: Vec<(Text, Text)>,
}

fn trimmed(bytes: &[u8]) -> Text {
    Text::from_bytes(bytes).trim().into()
}

impl Vpd {
    /// Keeps what comes before any damage.
    pub fn decode(mut bytes: &[u8]) -> Self {
        let mut vpd = Self::default();
        while let [tag, rest @ ..] = bytes {
            let (length, rest) = match rest {
                _ if *tag & 0xfe == END => break,
                [low, high, rest @ ..] if tag & 0x80 != 0 => {
                    (u16::from_le_bytes([*low, *high]).into(), rest)
                }
                _ => (usize::from(tag & 7), rest),
            };
            let Some((mut body, rest)) = rest.split_at_checked(length) else {
                break;
            };
            if *tag == NAME {
                vpd.name = Some(trimmed(body));
            }
            while let (READ_ONLY | WRITABLE, [a, b, length, tail @ ..]) = (*tag, body) {
                let Some((value, tail)) = tail.split_at_checked((*length).into()) else {
                    break;
                };
                // RV is the checksum and RW is free space.
                if !matches!(&[*a, *b], b"RV" | b"RW") {
                    vpd.fields.push((trimmed(&[*a, *b]), trimmed(value)));
                }
                body = tail;
            }
            bytes = rest;
        }
        vpd
    }

    pub fn encode(&self) -> Blob {
        let mut fields = Vec::new();
        for (key, value) in self.fields.iter().filter(|(key, _)| key.len() == 2) {
            let value = &value.as_bytes()[..value.len().min(255)];
            fields.extend([key.as_bytes(), &[value.len() as u8], value].concat());
        }
        let mut bytes = Vec::new();
        for (tag, body) in [
            (NAME, self.name.as_ref().map(|name| name.as_bytes())),
            (READ_ONLY, Some(&fields[..])),
        ] {
            if let Some(body) = body.map(|body| &body[..body.len().min(Blob::LIMIT / 4)]) {
                bytes.extend([&[tag][..], &(body.len() as u16).to_le_bytes(), body].concat());
            }
        }
        bytes.push(END);
        Blob::new(bytes)
    }

    pub fn field(&self, key: &str) -> Option<&Text> {
        self.fields
            .iter()
            .find(|(name, _)| name.as_str() == key)
            .map(|(_, value)| value)
    }
}
