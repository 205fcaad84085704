//! The numbers that `lspci -n` prints in place of names, and `-nn` after them.

use crate::data::parse_hex;

const ID_DIGITS: usize = 4;

/// As in `10de:2330`.
#[derive(Clone, Copy)]
pub(super) struct IdPair {
    pub vendor: u16,
    pub device: u16,
}

impl IdPair {
    pub fn parse(text: &str) -> Option<Self> {
        let (vendor, device) = text.split_once(':')?;
        if vendor.len() != ID_DIGITS || device.len() != ID_DIGITS {
            return None;
        }
        Some(Self {
            vendor: parse_hex(vendor)?,
            device: parse_hex(device)?,
        })
    }
}

pub(super) struct Bracketed<'a> {
    pub before: &'a str,
    pub inside: &'a str,
}

/// Splits `Name [10de:2330]`.
pub(super) fn split_bracketed_suffix(text: &str) -> Option<Bracketed<'_>> {
    let (before, inside) = text.strip_suffix(']')?.rsplit_once('[')?;
    let before = before.trim_end();
    Some(Bracketed { before, inside })
}
