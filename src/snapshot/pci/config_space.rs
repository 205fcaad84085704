//! Reads the header and the capabilities, and nothing between: some chips hang on undefined
//! registers.

use crate::data::Blob;
use crate::data::config::{self, EXTENDED, HEADER, STANDARD};
use crate::files::Handle;

const DWORD: usize = 4;

/// A copy of config space that is filled in piece by piece.
struct Image<'a> {
    file: &'a dyn Handle,
    bytes: Vec<u8>,
}

impl Image<'_> {
    /// Gives the first dword, or None if the file ends before the last byte.
    fn fetch(&mut self, offset: usize, length: usize) -> Option<u32> {
        let piece = &mut self.bytes[offset..EXTENDED.min(offset + length)];
        if self.file.read_at(piece, offset as u64).ok()? < piece.len() {
            return None;
        }
        config::dword(piece, 0)
    }
}

/// What is not read keeps its `earlier` value, or is zero.
pub(super) fn walk(file: &dyn Handle, earlier: Option<Blob>) -> Option<Blob> {
    let mut bytes = earlier.as_deref().unwrap_or_default().to_vec();
    bytes.resize(EXTENDED, 0);
    let mut image = Image { file, bytes };
    image.fetch(0, HEADER)?;
    // Without privilege the file simply ends early, whatever its size says.
    let mut readable = if image.fetch(HEADER, DWORD).is_some() {
        STANDARD
    } else {
        HEADER
    };
    let capabilities = config::walk(|offset| {
        let value = image.fetch(offset, DWORD)?;
        if offset >= STANDARD {
            readable = EXTENDED;
        }
        Some(value)
    });
    for capability in capabilities.found {
        if capability.decoded_length() > DWORD {
            image.fetch(capability.offset, capability.decoded_length());
        }
    }
    let read = &image.bytes[..readable];
    match earlier {
        Some(earlier) if *earlier == *read => Some(earlier),
        _ => Some(Blob::new(read)),
    }
}
