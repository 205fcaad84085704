//! Undoes gzip, bzip2 and xz, and bounds what comes out.

use super::ReadError;
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use std::io::{self, BufReader, Read};

/// The most text or JSON, once decompressed. A dump of the largest possible subnet is under
/// 150 MiB.
pub const TEXT_LIMIT: u64 = 512 << 20;

/// Four times what `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 256 << 10;
/// One tar header, which holds the furthest magic number.
const HEAD_SIZE: u64 = 512;
const BUFFER_SIZE: usize = 64 << 10;

type Stream<'a> = Box<dyn Read + 'a>;

/// A stream whose first bytes can be looked at before it is read.
pub(super) struct Peeked<'a> {
    pub head: Vec<u8>,
    /// All of it, the head too.
    pub stream: Stream<'a>,
}

impl<'a> Peeked<'a> {
    fn new(mut stream: impl Read + 'a) -> io::Result<Self> {
        let mut head = Vec::new();
        stream.by_ref().take(HEAD_SIZE).read_to_end(&mut head)?;
        let stream = Box::new(io::Cursor::new(head.clone()).chain(stream));
        Ok(Self { head, stream })
    }
}

#[derive(Debug, PartialEq)]
enum Compression {
    None,
    Gzip,
    Bzip2,
    Xz,
}

impl Compression {
    fn from_magic(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Xz,
            _ => Self::None,
        }
    }
}

/// Input that is not compressed passes through.
pub(super) fn decompress<'a>(input: impl Read + 'a) -> io::Result<Peeked<'a>> {
    let input = Peeked::new(input)?;
    let compression = Compression::from_magic(&input.head);
    log::debug!("the file's compression: {compression:?}");
    let stream = BufReader::with_capacity(BUFFER_SIZE, input.stream);
    match compression {
        Compression::None => Peeked::new(stream),
        Compression::Gzip => Peeked::new(MultiGzDecoder::new(stream)),
        Compression::Bzip2 => Peeked::new(MultiBzDecoder::new(stream)),
        Compression::Xz => {
            let allow_multiple_streams = true;
            let reader = XzReader::new_mem_limit(stream, allow_multiple_streams, XZ_MEMORY_KIB);
            Peeked::new(reader)
        }
    }
}

/// Reads to the end, unless that lies past `limit` bytes.
pub(super) fn read_limited(stream: impl Read, limit: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(ReadError::too_large("its content", limit));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compression_is_known_by_its_magic_number() {
        assert_eq!(Compression::from_magic(b"\x1f\x8b\x08"), Compression::Gzip);
        assert_eq!(Compression::from_magic(b"BZh9"), Compression::Bzip2);
        assert_eq!(Compression::from_magic(b"\xfd7zXZ\0"), Compression::Xz);
        assert_eq!(Compression::from_magic(b"BZhost"), Compression::None);
    }

    #[test]
    fn the_limit_itself_is_allowed() {
        assert_eq!(read_limited(&b"abc"[..], 3).unwrap(), b"abc");
        let over = read_limited(&b"abcd"[..], 3);
        assert!(matches!(over, Err(ReadError::TooLarge { .. })));
    }
}
