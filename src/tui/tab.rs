//! The tabs: their names, their order, and the view that each starts with.

use super::view::View;
use super::views::{congestion, diff, findings, overview, pci, subnet};
use crate::report::Analysis;
use std::sync::Arc;
use strum::{Display, EnumCount, VariantArray};

/// In the order of the tab bar, which gives each its number key.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumCount, VariantArray)]
pub(super) enum Tab {
    Overview,
    #[strum(to_string = "PCI")]
    Pci,
    Fabric,
    Congestion,
    Findings,
    Diff,
}

impl Tab {
    pub(super) const FIRST: Self = Self::VARIANTS[0];

    /// The view at the bottom of its stack.
    pub(super) fn root_view(self, analysis: &Arc<Analysis>) -> Box<dyn View> {
        match self {
            Self::Overview => Box::new(overview::Overview::new(analysis)),
            Self::Pci => Box::new(pci::PciTree::new(analysis)),
            Self::Fabric => Box::new(subnet::Subnet::new(analysis)),
            Self::Congestion => Box::new(congestion::Congestion::new(analysis)),
            Self::Findings => Box::new(findings::Findings::new(analysis)),
            Self::Diff => Box::new(diff::Diff::new(analysis)),
        }
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Counting from 1.
    pub(super) fn number(self) -> usize {
        self as usize + 1
    }

    pub(super) fn with_number(number: usize) -> Option<Self> {
        Self::all().find(|tab| tab.number() == number)
    }

    pub(super) fn next(self) -> Self {
        Self::VARIANTS[(self as usize + 1) % Self::COUNT]
    }

    pub(super) fn previous(self) -> Self {
        Self::VARIANTS[(self as usize + Self::COUNT - 1) % Self::COUNT]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_count_from_one_and_wrap_around() {
        assert_eq!(Tab::with_number(0), None);
        assert_eq!(Tab::with_number(2), Some(Tab::Pci));
        assert_eq!(Tab::Pci.next(), Tab::Fabric);
        assert_eq!(Tab::FIRST.previous().number(), Tab::COUNT);
        assert_eq!(Tab::FIRST.previous().next(), Tab::Overview);
    }
}
