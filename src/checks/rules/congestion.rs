//! Congestion control.

use super::{Pass, Rule, rules};

rules! {
    CC_DIFFERS = Rule {
        id: "cc.differs",
        cause: "NICs of one kind have different congestion parameters.",
        consequence: "They back off differently, so some flows get less than their share.",
        fix: "If that is not on purpose, give them the same values.",
        pass: Some(Pass {
            says: "NICs of one kind have the same congestion parameters",
            counts: "NIC",
        }),
    };
    CC_IGNORED = Rule {
        id: "cc.cnp-ignored",
        cause: "A port is ignoring CNPs. A total alone is a note.",
        consequence: "Its senders do not slow down, so queues grow until switches pause or drop.",
        fix: "Turn congestion control on for the traffic's priority: rp_enable_N with OFED, or \
            ROCE_CC_PRIO_MASK in mlxconfig.",
        pass: Some(Pass {
            says: "No CNPs are being ignored",
            counts: "port",
        }),
    };
    CC_LOSS = Rule {
        id: "cc.loss-without-ecn",
        cause: "A RoCE port loses packets, and sees no ECN marks or CNPs. Totals alone are a \
            note.",
        consequence: "DCQCN never acts, so tuning it will not help.",
        fix: "Check that the switches mark ECN on this traffic class, and that PFC and the trust \
            mode agree at both ends.",
        pass: Some(Pass {
            says: "No RoCE port loses packets without ECN marks",
            counts: "port",
        }),
    };
    CC_UNREAD = Rule {
        id: "cc.unread",
        cause: "The congestion parameters could not be read.",
        consequence: "",
        fix: "",
        pass: None,
    };
}
