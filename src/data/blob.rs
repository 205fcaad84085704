//! Raw bytes, stored as zlib and then base64.

use super::Expected;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt;
use std::io::Read;
use std::sync::Arc;

/// Config space or VPD. Readings share it for as long as it does not change.
#[derive(Clone, Debug, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Blob(Arc<[u8]>);

impl Blob {
    /// The size of the largest VPD.
    pub(crate) const LIMIT: usize = 32 << 10;

    pub fn new(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self(bytes.into())
    }

    fn unpack(text: &str) -> Option<Self> {
        let packed = STANDARD.decode(text).ok()?;
        let mut bytes = Vec::new();
        let mut unpacked = ZlibDecoder::new(&packed[..]).take(Self::LIMIT as u64 + 1);
        unpacked.read_to_end(&mut bytes).ok()?;
        (bytes.len() <= Self::LIMIT).then(|| Self::new(bytes))
    }
}

impl std::ops::Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Blob {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut packed = Vec::new();
        let mut encoder = ZlibEncoder::new(&self[..], Compression::default());
        encoder.read_to_end(&mut packed).map_err(|_| fmt::Error)?;
        f.write_str(&STANDARD.encode(packed))
    }
}

impl std::str::FromStr for Blob {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        Self::unpack(text).ok_or(Expected("at most 32 KiB, as zlib and base64"))
    }
}
