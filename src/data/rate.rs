//! InfiniBand link widths and speeds.

use super::Expected;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt;
use strum::{EnumString, IntoStaticStr, VariantArray};

/// The speed of one lane, slowest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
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
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// The nominal Gb/s of one lane, as sysfs gives it.
    fn lane_gbps(self) -> f32 {
        match self {
            Self::Sdr => 2.5,
            Self::Ddr => 5.0,
            Self::Qdr | Self::Fdr10 => 10.0,
            Self::Fdr => 14.0,
            Self::Edr => 25.0,
            Self::Hdr => 50.0,
            Self::Ndr => 100.0,
            Self::Xdr => 200.0,
        }
    }

    /// Its bit in [`RateSet::speeds`].
    pub(crate) fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// Lane counts, in the order of their bits in PortInfo.
const LANES: [u8; 5] = [1, 4, 8, 12, 2];

fn width_bit(lanes: u8) -> u8 {
    let place = LANES.iter().position(|known| *known == lanes);
    place.map_or(0, |place| 1 << place)
}

/// As in `4xHDR`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Rate {
    pub speed: Speed,
    pub lanes: u8,
}

impl Rate {
    /// None if no link has that many lanes.
    pub fn new(lanes: u8, speed: Speed) -> Option<Self> {
        LANES.contains(&lanes).then_some(Self { lanes, speed })
    }

    pub(crate) fn gbps(self) -> f32 {
        f32::from(self.lanes) * self.speed.lane_gbps()
    }

    /// Its bit in [`RateSet::widths`].
    pub(crate) fn width_bit(self) -> u8 {
        width_bit(self.lanes)
    }

    pub(crate) fn falls_short_of(self, other: Self) -> bool {
        self.lanes < other.lanes || self.speed < other.speed
    }

    /// Takes `4xHDR`, and `4X HDR` as sysfs writes it.
    fn parse(text: &str) -> Option<Self> {
        let (lanes, speed) = text.split_once(['x', 'X'])?;
        Self::new(lanes.parse().ok()?, Speed::named(speed.trim())?)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.lanes, self.speed.name())
    }
}

impl std::str::FromStr for Rate {
    type Err = Expected;

    fn from_str(text: &str) -> Result<Self, Expected> {
        Self::parse(text).ok_or(Expected("a rate such as 4xHDR"))
    }
}

/// The widths and speeds that a port allows. A dump holds it as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u8, u16)", into = "(u8, u16)")]
pub struct RateSet {
    /// PortInfo's mask.
    pub widths: u8,
    /// Bit 0 is SDR.
    pub speeds: u16,
}

impl RateSet {
    pub(crate) fn new(widths: u8, speeds: u16) -> Self {
        Self { widths, speeds }
    }

    pub fn up_to(best: Rate) -> Self {
        let narrow_enough = LANES.into_iter().filter(|lanes| *lanes <= best.lanes);
        Self {
            widths: narrow_enough.map(width_bit).sum(),
            speeds: best.speed.bit() * 2 - 1,
        }
    }

    pub(crate) fn shared_with(self, other: Self) -> Self {
        Self::new(self.widths & other.widths, self.speeds & other.speeds)
    }

    pub fn best(self) -> Option<Rate> {
        let allowed = LANES
            .into_iter()
            .filter(|lanes| self.widths & width_bit(*lanes) != 0);
        Some(Rate {
            lanes: allowed.max()?,
            speed: Speed::all().rfind(|speed| self.speeds & speed.bit() != 0)?,
        })
    }
}

impl From<(u8, u16)> for RateSet {
    fn from((widths, speeds): (u8, u16)) -> Self {
        Self { widths, speeds }
    }
}

impl From<RateSet> for (u8, u16) {
    fn from(set: RateSet) -> Self {
        (set.widths, set.speeds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_ends_share_the_lower_width_and_the_lower_speed() {
        let up_to = |rate: &str| RateSet::up_to(rate.parse().unwrap());
        let shared = up_to("2xNDR").shared_with(up_to("4X fdr10"));
        assert_eq!(shared.best().unwrap().to_string(), "2xFDR10");
    }
}
