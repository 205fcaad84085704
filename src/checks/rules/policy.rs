//! Baselines and the accept file.

use super::{Pass, Rule, rules};

rules! {
    BASELINE_DIFFERS = Rule {
        id: "baseline.differs",
        cause: "Something differs from a baseline, and no other id fits. What is missing or \
            worse fails, a setting that bears on traffic warns, and the rest is one note.",
        consequence: "The node may not behave as it did when the baseline was made.",
        fix: "Restore it. If the change was meant, make a new baseline.",
        pass: Some(Pass {
            says: "Nothing is missing, misplaced or worse than in the baseline",
            counts: "file",
        }),
    };
    BASELINE_UNUSABLE = Rule {
        id: "baseline.unusable",
        cause: "A baseline is cut short, holds nothing that this source has, or is of another \
            subnet. A profile \
            that names a device or a parameter which is not here fails.",
        consequence: "What is missing may go unseen.",
        fix: "Give a whole baseline of this node, of one like it, or of this subnet.",
        pass: None,
    };
    ACCEPT_UNUSED = Rule {
        id: "accept.unused",
        cause: "An entry of the accept file has expired, or matches no finding.",
        consequence: "",
        fix: "",
        pass: None,
    };
}
