//! Raw bytes, stored as zlib and then base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use std::io::Read;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blob(pub Vec<u8>);

impl Blob {
    /// The size of the largest VPD.
    pub const LIMIT: usize = 32 << 10;
}

impl std::fmt::Display for Blob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut packed = Vec::new();
        ZlibEncoder::new(&self.0[..], Compression::default())
            .read_to_end(&mut packed)
            .map_err(|_| std::fmt::Error)?;
        f.write_str(&STANDARD.encode(packed))
    }
}

impl std::str::FromStr for Blob {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        let packed = STANDARD.decode(text).map_err(drop)?;
        let mut bytes = Vec::new();
        ZlibDecoder::new(&packed[..])
            .take(Self::LIMIT as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(drop)?;
        if bytes.len() > Self::LIMIT {
            Err(())
        } else {
            Ok(Self(bytes))
        }
    }
}

super::serde_as_text!(Blob, "at most 32 KiB, as zlib and base64");
