//! Every rule's id and fixed wording. Ids are stable. docs/findings.md is made from these tables.

mod congestion;
mod fabric;
mod node;
mod pcie;
mod policy;

pub use congestion::*;
pub use fabric::*;
pub use node::*;
pub use pcie::*;
pub use policy::*;

use crate::snapshot::Area;
use std::hash::{Hash, Hasher};
use strum::EnumString;

/// One question that is asked of a node or a subnet.
#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    /// What raises it.
    pub cause: &'static str,
    /// Empty if it is never more than a note, as is the next.
    pub consequence: &'static str,
    pub fix: &'static str,
    pub(super) pass: Option<Pass>,
}

/// The part of a rule's id before the dot.
#[derive(Clone, Copy, Debug, PartialEq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Accept,
    Acs,
    Ats,
    Baseline,
    #[strum(serialize = "cc")]
    Congestion,
    Change,
    Fabric,
    Gpudirect,
    Iommu,
    Pcie,
}

/// A rule's OK line.
#[derive(Debug)]
pub(super) struct Pass {
    pub says: &'static str,
    /// What it judges, as in "(8 ports)".
    pub counts: &'static str,
}

/// Declares each rule, and the list of them all.
macro_rules! rules {
    ($($name:ident = $rule:expr;)*) => {
        $(pub static $name: Rule = $rule;)*
        pub(super) static RULES: &[&Rule] = &[$(&$name),*];
    };
}
use rules;

/// In the order of their OK lines.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    let tables = [
        pcie::RULES,
        node::RULES,
        congestion::RULES,
        fabric::RULES,
        policy::RULES,
    ];
    tables.into_iter().flatten().copied()
}

/// The rule that says when a section could not be read.
pub(super) fn unread_in(area: Area) -> &'static Rule {
    match area {
        Area::Gpudirect => &HOST_UNREAD,
        Area::Pcie => &PCIE_UNREAD,
        Area::Fabric => &FABRIC_UNREAD,
        Area::Congestion => &CC_UNREAD,
    }
}

impl Rule {
    pub(crate) fn is_in(&self, family: Family) -> bool {
        self.family() == Some(family)
    }

    fn family(&self) -> Option<Family> {
        let (family, _) = self.id.split_once('.')?;
        family.parse().ok()
    }

    /// Whether it only tells what could not be read.
    pub(crate) fn is_about_coverage(&self) -> bool {
        [&HOST_UNREAD, &PCIE_UNREAD, &FABRIC_UNREAD, &CC_UNREAD].contains(&self)
    }
}

/// Each rule stands once, so its address tells it from the others.
impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_in_a_family() {
        for rule in all() {
            assert!(rule.family().is_some(), "{}", rule.id);
        }
        assert!(CC_UNREAD.is_in(Family::Congestion));
        assert!(!CC_UNREAD.is_in(Family::Fabric));
    }
}
