//! The layout of Vital Product Data: a list of resources, some of which are lists of fields.

use super::{Blob, Text};

const NAME: u8 = 0x82;
const READ_ONLY: u8 = 0x90;
const WRITABLE: u8 = 0x91;
/// The last bit of its tag is part of its length.
const END: [u8; 2] = [0x78, 0x79];
/// A large resource's length follows its tag. A small one's is in its tag.
const LARGE: u8 = 0x80;
const SMALL_LENGTH: u8 = 0x07;
/// The checksum, and free space.
const FILLERS: [&[u8]; 2] = [b"RV", b"RW"];

/// What a card says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vpd {
    pub name: Option<Text>,
    /// Each two-letter keyword, with its value.
    pub fields: Vec<(Text, Text)>,
}

struct Resource<'a> {
    tag: u8,
    body: &'a [u8],
}

/// None at the end, or at damage.
fn take_resource<'a>(bytes: &mut &'a [u8]) -> Option<Resource<'a>> {
    let tag = *bytes.split_off_first()?;
    if END.contains(&tag) {
        return None;
    }
    let length = if tag & LARGE != 0 {
        usize::from(u16::from_le_bytes(*bytes.split_off(..2)?.first_chunk()?))
    } else {
        usize::from(tag & SMALL_LENGTH)
    };
    Some(Resource {
        tag,
        body: bytes.split_off(..length)?,
    })
}

fn add_resource(bytes: &mut Vec<u8>, tag: u8, body: &[u8]) {
    let body = &body[..body.len().min(Blob::LIMIT / 4)];
    bytes.push(tag);
    bytes.extend((body.len() as u16).to_le_bytes());
    bytes.extend(body);
}

fn trimmed(bytes: &[u8]) -> Text {
    Text::from_bytes(bytes).trim().into()
}

impl Vpd {
    /// Keeps what comes before any damage.
    pub(crate) fn decode(mut bytes: &[u8]) -> Self {
        let mut vpd = Self::default();
        while let Some(resource) = take_resource(&mut bytes) {
            match resource.tag {
                NAME => vpd.name = Some(trimmed(resource.body)),
                READ_ONLY | WRITABLE => vpd.decode_fields(resource.body),
                _ => {}
            }
        }
        vpd
    }

    /// Each is a keyword, a length and a value.
    fn decode_fields(&mut self, mut bytes: &[u8]) {
        while let Some(keyword) = bytes.split_off(..2)
            && let Some(length) = bytes.split_off_first()
            && let Some(value) = bytes.split_off(..usize::from(*length))
        {
            if !FILLERS.contains(&keyword) {
                self.fields.push((trimmed(keyword), trimmed(value)));
            }
        }
    }

    pub fn encode(&self) -> Blob {
        let mut fields = Vec::new();
        for (keyword, value) in self.fields.iter().filter(|(keyword, _)| keyword.len() == 2) {
            let value = &value.as_bytes()[..value.len().min(u8::MAX.into())];
            fields.extend(keyword.as_bytes());
            fields.push(value.len() as u8);
            fields.extend(value);
        }
        let mut bytes = Vec::new();
        if let Some(name) = &self.name {
            add_resource(&mut bytes, NAME, name.as_bytes());
        }
        add_resource(&mut bytes, READ_ONLY, &fields);
        bytes.push(END[0]);
        Blob::new(bytes)
    }

    pub(crate) fn field(&self, wanted: &str) -> Option<&Text> {
        let (_, value) = self
            .fields
            .iter()
            .find(|(keyword, _)| keyword.as_str() == wanted)?;
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARD: &[u8] = b"\x82\x04\x00CX7 \x90\x0a\x00SN\x03MT1RV\x01\x55\x78";

    #[test]
    fn the_checksum_is_no_field_and_damage_ends_the_reading() {
        let vpd = Vpd::decode(CARD);
        assert_eq!(vpd.name.as_deref(), Some("CX7"));
        assert_eq!(vpd.fields, [("SN".into(), "MT1".into())]);
        let cut = Vpd::decode(&CARD[..12]);
        assert!(cut.name.is_some() && cut.fields.is_empty());
    }
}
