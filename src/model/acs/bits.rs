//! The bits of the ACS control register, and patterns of them.

use itertools::Itertools;
use std::fmt::{self, Write};

/// A bit of the ACS capability and control registers.
pub struct Bit {
    pub short_name: &'static str,
    pub lspci_name: &'static str,
}

const fn bit(short_name: &'static str, lspci_name: &'static str) -> Bit {
    Bit {
        short_name,
        lspci_name,
    }
}

/// From bit 0 up.
pub const BITS: [Bit; 7] = [
    bit("SV", "SrcValid"),
    bit("TB", "TransBlk"),
    bit("RR", "ReqRedir"),
    bit("CR", "CmpltRedir"),
    bit("UF", "UpstreamFwd"),
    bit("EC", "EgressCtrl"),
    bit("DT", "DirectTrans"),
];

const REQUEST_REDIRECT: u16 = 1 << 2;
const COMPLETION_REDIRECT: u16 = 1 << 3;
const EGRESS_CONTROL: u16 = 1 << 5;
pub(super) const DIRECT_TRANSLATED: u16 = 1 << 6;

/// The bits that send peer traffic up to the CPU.
pub const REDIRECT: u16 = REQUEST_REDIRECT | COMPLETION_REDIRECT | EGRESS_CONTROL;

/// As in "SV RR CR UF".
pub fn bit_names(bits: u16) -> String {
    BITS.iter()
        .enumerate()
        .filter(|(bit, _)| is_set(bits, *bit))
        .map(|(_, bit)| bit.short_name)
        .join(" ")
}

fn is_set(bits: u16, bit: usize) -> bool {
    bits & (1 << bit) != 0
}

/// Bits that must be on and bits that must be off. Written as in `pci=config_acs`: bit 0 last, `x`
/// for either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub on: u16,
    pub off: u16,
}

impl Pattern {
    /// SV, RR, CR and UF on, as the kernel sets them where there is an IOMMU.
    pub(crate) const ISOLATED: Self = Self::literal("xx111x1");
    /// The same bits off.
    pub(crate) const DIRECT: Self = Self::literal("xx000x0");
    /// Peer traffic stays on its switch, whatever the other bits are.
    pub(super) const NO_REDIRECT: Self = Self {
        on: 0,
        off: REDIRECT,
    };

    /// Any character but `0` and `1` stands for either.
    pub(crate) const fn literal(text: &str) -> Self {
        let mut pattern = Self { on: 0, off: 0 };
        let mut rest = text.as_bytes();
        while let [digit, lower_bits @ ..] = rest {
            pattern.on = (pattern.on << 1) | (*digit == b'1') as u16;
            pattern.off = (pattern.off << 1) | (*digit == b'0') as u16;
            rest = lower_bits;
        }
        pattern
    }

    /// The register with the fewest changes that meet the pattern.
    pub(crate) fn applied_to(self, control: u16) -> u16 {
        (control & !self.off) | self.on
    }

    /// Whether that bit must be on. None if it may be either.
    pub(crate) fn bit(self, bit: usize) -> Option<bool> {
        if is_set(self.on, bit) {
            Some(true)
        } else if is_set(self.off, bit) {
            Some(false)
        } else {
            None
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for bit in (0..BITS.len()).rev() {
            f.write_char(match self.bit(bit) {
                Some(true) => '1',
                Some(false) => '0',
                None => 'x',
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_written_with_bit_0_last() {
        let pattern = Pattern::literal("1x110x1");
        assert_eq!(
            pattern,
            Pattern {
                on: 0x59,
                off: 0x04
            }
        );
        assert_eq!(pattern.to_string(), "1x110x1");
        assert_eq!(Pattern::NO_REDIRECT.to_string(), "x0x00xx");
    }

    #[test]
    fn a_pattern_leaves_the_other_bits_alone() {
        assert_eq!(Pattern::NO_REDIRECT.applied_to(0x1d), 0x11);
        assert_eq!(
            bit_names(Pattern::ISOLATED.applied_to(0x02)),
            "SV TB RR CR UF"
        );
    }
}
