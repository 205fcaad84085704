//! InfiniBand link widths and speeds.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Speed {
    Sdr,
    Ddr,
    Qdr,
    Fdr10,
    Fdr,
    Edr,
    Hdr,
    Ndr,
    Xdr,
}

impl Speed {
    pub const ALL: [Self; 9] = [
        Self::Sdr,
        Self::Ddr,
        Self::Qdr,
        Self::Fdr10,
        Self::Fdr,
        Self::Edr,
        Self::Hdr,
        Self::Ndr,
        Self::Xdr,
    ];

    pub fn name(self) -> &'static str {
        [
            "SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR",
        ][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|speed| speed.name().eq_ignore_ascii_case(name))
    }

    /// The nominal Gb/s of one lane, as sysfs gives it.
    pub fn lane_gbps(self) -> f32 {
        [2.5, 5.0, 10.0, 10.0, 14.0, 25.0, 50.0, 100.0, 200.0][self as usize]
    }

    pub fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// Lane counts, in the order of their bits in PortInfo.
const LANES: [u8; 5] = [1, 4, 8, 12, 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rate {
    pub speed: Speed,
    pub lanes: u8,
}

impl Rate {
    pub fn new(lanes: u8, speed: Speed) -> Option<Self> {
        LANES.contains(&lanes).then_some(Self { lanes, speed })
    }

    pub fn gbps(self) -> f32 {
        f32::from(self.lanes) * self.speed.lane_gbps()
    }

    pub fn width_bit(self) -> u8 {
        LANES
            .iter()
            .position(|lanes| *lanes == self.lanes)
            .map_or(0, |bit| 1 << bit)
    }

    pub fn falls_short_of(self, other: Self) -> bool {
        self.lanes < other.lanes || self.speed < other.speed
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.lanes, self.speed.name())
    }
}

impl std::str::FromStr for Rate {
    type Err = ();
    /// Takes `4xHDR`, and `4X HDR` as sysfs writes it.
    fn from_str(text: &str) -> Result<Self, ()> {
        let (lanes, speed) = text.split_once(['x', 'X']).ok_or(())?;
        Self::new(
            lanes.parse().map_err(drop)?,
            Speed::named(speed.trim()).ok_or(())?,
        )
        .ok_or(())
    }
}

super::serde_as_text!(Rate, "a rate such as 4xHDR");

/// The widths (PortInfo's mask) and speeds (bit 0 is SDR) that a port allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateSet(pub u8, pub u16);

impl RateSet {
    pub fn up_to(best: Rate) -> Self {
        let widths = LANES
            .iter()
            .enumerate()
            .filter(|(_, lanes)| **lanes <= best.lanes)
            .map(|(bit, _)| 1 << bit);
        Self(widths.sum(), best.speed.bit() * 2 - 1)
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0, self.1 & other.1)
    }

    pub fn best(self) -> Option<Rate> {
        let lanes = LANES
            .iter()
            .enumerate()
            .filter(|(bit, _)| self.0 >> bit & 1 == 1)
            .map(|(_, lanes)| *lanes)
            .max()?;
        Rate::new(
            lanes,
            Speed::ALL
                .into_iter()
                .rfind(|speed| self.1 & speed.bit() != 0)?,
        )
    }
}
