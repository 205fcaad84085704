//! The subnet.

use super::{Pass, Rule, rules};

rules! {
    DEGRADED = Rule {
        id: "fabric.degraded",
        cause: "A link runs below the width or speed that both its ends have enabled, or \
            on only some of its planes. If every link of its kind does so, it is a warning.",
        consequence: "Every route over it is slower.",
        fix: "Reseat the cable, and check that it is rated for that speed. If the link trains low \
            again, replace the cable.",
        pass: Some(Pass {
            says: "Links run at the best rate that both ends have enabled",
            counts: "link",
        }),
    };
    NO_SM = Rule {
        id: "fabric.no-sm",
        cause: "The subnet has no master subnet manager, or the one that its ports name has \
            stopped or hung.",
        consequence: "Links that come up stay in Init, and routes are not repaired.",
        fix: "Start a subnet manager: OpenSM on a host, or the one in a managed switch.",
        pass: Some(Pass {
            says: "A master subnet manager is running",
            counts: "subnet",
        }),
    };
    SEVERAL_SMS = Rule {
        id: "fabric.several-sms",
        cause: "More than one subnet manager is master.",
        consequence: "They overwrite each other's LIDs and routes.",
        fix: "Stop all but one, and give them the same SM key, so that they can elect a master.",
        pass: None,
    };
    STUCK = Rule {
        id: "fabric.init",
        cause: "A link is up, but has not been made Active.",
        consequence: "It carries no data.",
        fix: "Check that the subnet manager runs, and look for this port in its log. If the link \
            only just came up, check again.",
        pass: Some(Pass {
            says: "Links that are up are Active",
            counts: "link",
        }),
    };
    DUPLICATE_GUID = Rule {
        id: "fabric.duplicate-guid",
        cause: "Two nodes or ports have the same GUID.",
        consequence: "The subnet manager takes them for one, and routes to either are \
            unreliable.",
        fix: "Give one of them a new GUID with mstflint, or replace it.",
        pass: Some(Pass {
            says: "No GUID is used twice",
            counts: "node",
        }),
    };
    DUPLICATE_LID = Rule {
        id: "fabric.duplicate-lid",
        cause: "Two ports of one subnet have the same LID.",
        consequence: "Packets for one arrive at the other.",
        fix: "Restart the subnet manager with opensm --reassign_lids.",
        pass: Some(Pass {
            says: "No LID is used twice",
            counts: "port",
        }),
    };
    UNREACHED = Rule {
        id: "fabric.unreached",
        cause: "A port is up, but its neighbour does not answer, or a node stopped answering.",
        consequence: "What is there, and behind it, was not checked.",
        fix: "The neighbour is usually rebooting or hung. Check its power and console.",
        pass: Some(Pass {
            says: "Every neighbour answered",
            counts: "link",
        }),
    };
    KEY_PROTECTED = Rule {
        id: "fabric.key-protected",
        cause: "Neighbours with Active links ignore our requests.",
        consequence: "The sweep stopped early, since each refused request raises a trap.",
        fix: "Give the subnet's M_Key with -y, or as m_key in /etc/infiniband-diags/ibdiag.conf. \
            If each port has its own, leave out -y and run on the subnet manager's host, or copy \
            its guid2mkey and neighbors to /var/cache/opensm.",
        pass: None,
    };
    BELOW_PEERS = Rule {
        id: "fabric.below-peers",
        cause: "A link is slower than most links between the same kinds of device. This is \
            inferred; a large group is a note.",
        consequence: "Every route over it is slower.",
        fix: "If that is not by design, check the cable and both ports' settings.",
        pass: Some(Pass {
            says: "No link stands out as slower than its like",
            counts: "link",
        }),
    };
    SWITCH_GONE = Rule {
        id: "fabric.switch-gone",
        cause: "A switch is missing: the same ports are empty on each of its neighbours.",
        consequence: "A leaf takes its hosts' adapters with it. Without a spine or a core, the \
            rest carry its traffic.",
        fix: "Check that switch's power, fans and console. If its place is empty by design, \
            accept this finding.",
        pass: Some(Pass {
            says: "The pattern shows no missing switch",
            counts: "switch",
        }),
    };
    ADAPTER_GONE = Rule {
        id: "fabric.adapter-gone",
        cause: "A host lacks an adapter that its neighbours have.",
        consequence: "Jobs on that host fail, or run at the pace of a shared rail.",
        fix: "Look at that adapter on the host. If it is there and down, reseat its cable at both \
            ends.",
        pass: Some(Pass {
            says: "No host lacks an adapter that its neighbours have",
            counts: "host",
        }),
    };
    HOST_GONE = Rule {
        id: "fabric.host-gone",
        cause: "No adapter is left of a host that a baseline has.",
        consequence: "Jobs cannot use it.",
        fix: "Check its power and console. If it is meant to be off, accept it.",
        pass: None,
    };
    UPLINKS = Rule {
        id: "fabric.uplinks",
        cause: "A switch lacks a cable that like switches have.",
        consequence: "The hosts below it share less bandwidth to the rest of the subnet.",
        fix: "Reseat the cable at both ends, and replace it if the link stays down.",
        pass: Some(Pass {
            says: "No switch lacks an uplink that its like have",
            counts: "switch",
        }),
    };
    MISCABLED = Rule {
        id: "fabric.miscabled",
        cause: "Uplinks are swapped, or a cable joins switches of one tier, or a switch to \
            itself. A swap within one switch is a note.",
        consequence: "Routes are uneven, and a fat-tree routing engine may fall back on a \
            slower one.",
        fix: "Remove the cable, or move it to where the plan has it.",
        pass: Some(Pass {
            says: "Cables between switches follow the pattern",
            counts: "switch",
        }),
    };
    RAIL = Rule {
        id: "fabric.rail",
        cause: "Adapters are swapped, or one is on another leaf than its neighbours' like. A \
            swap within one leaf, or a host that numbers its adapters differently, is a note.",
        consequence: "Its rail's traffic must cross a spine.",
        fix: "Move the cable.",
        pass: Some(Pass {
            says: "Each host's adapters are on the leaves that its neighbours' are",
            counts: "host",
        }),
    };
    NAMES = Rule {
        id: "fabric.names",
        cause: "Adapters still have their factory description. Always a note.",
        consequence: "",
        fix: "",
        pass: None,
    };
    ERRORS = Rule {
        id: "fabric.errors",
        cause: "A link flapped, or a port's error counters rose. Totals alone are a note.",
        consequence: "Packets are being lost or sent again.",
        fix: "Clean, reseat or replace the cable.",
        pass: Some(Pass {
            says: "No port's error counters are rising",
            counts: "port",
        }),
    };
    CONGESTION = Rule {
        id: "fabric.congestion",
        cause: "Ports spend time waiting to send. The finding names where that starts.",
        consequence: "Every flow that shares a link with the waiting traffic slows down too.",
        fix: "Spread the traffic over more links or receivers, or turn on adaptive routing.",
        pass: Some(Pass {
            says: "No port loses much time to congestion",
            counts: "port",
        }),
    };
    SATURATED = Rule {
        id: "fabric.saturated",
        cause: "An error counter is stuck at its maximum.",
        consequence: "New errors on that port cannot be seen.",
        fix: "Clear the port's counters with perfquery -R, which affects every reader, and measure \
            again.",
        pass: None,
    };
    NOT_SWEPT = Rule {
        id: "fabric.not-swept",
        cause: "The hop limit left most of the subnet unvisited. Always a note.",
        consequence: "",
        fix: "",
        pass: None,
    };
    FABRIC_UNREAD = Rule {
        id: "fabric.unread",
        cause: "The subnet or its counters could not be read, in whole or in part.",
        consequence: "",
        fix: "",
        pass: None,
    };
}
