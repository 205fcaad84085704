//! What a counter did between two readings.

/// A 32-bit counter that fell has wrapped only if that would mean a rise below this.
const LARGEST_WRAP: u32 = 1 << 30;

/// What a counter did between two readings. Every rate and every rising error comes from this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rise {
    By(u64),
    /// It fell, so someone cleared it, or its device started again.
    Reset {
        counted_since: u64,
    },
}

impl Rise {
    /// For a counter that sticks at its maximum, or is too wide to reach it.
    pub(crate) fn between(before: u64, after: u64) -> Self {
        match after.checked_sub(before) {
            Some(rise) => Self::By(rise),
            None => Self::Reset {
                counted_since: after,
            },
        }
    }

    /// For a counter that goes round at 32 bits.
    pub(crate) fn between_wrapping(before: u64, after: u64) -> Self {
        let wrapped = (after as u32).wrapping_sub(before as u32);
        if after < before && before <= u32::MAX.into() && wrapped < LARGEST_WRAP {
            return Self::By(wrapped.into());
        }
        Self::between(before, after)
    }

    /// None after a reset, which hides what was counted before it.
    pub(crate) fn exact(self) -> Option<u64> {
        match self {
            Self::By(rise) => Some(rise),
            Self::Reset { .. } => None,
        }
    }

    /// What it has surely counted.
    pub(crate) fn at_least(self) -> u64 {
        match self {
            Self::By(rise) => rise,
            Self::Reset { counted_since } => counted_since,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fall_is_a_reset() {
        assert_eq!(Rise::between(5, 9).exact(), Some(4));
        assert_eq!(Rise::between(9, 2).exact(), None);
        assert_eq!(Rise::between(9, 2).at_least(), 2);
    }

    #[test]
    fn only_a_fall_from_near_the_top_is_a_wrap() {
        let top = u64::from(u32::MAX);
        assert_eq!(Rise::between_wrapping(top - 1, 3), Rise::By(5));
        assert_eq!(Rise::between_wrapping(900, 3).exact(), None);
        assert_eq!(Rise::between_wrapping(top + 1, 3).exact(), None);
    }
}
