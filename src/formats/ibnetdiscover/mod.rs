//! The topology file of `ibnetdiscover`, and ibdiagnet's version of it.

mod read;
mod write;

pub(super) use read::{read, read_rate};
pub(super) use write::listed_name;
pub use write::{write, write_nodes};

use crate::data::fabric::NodeKind;

/// In the order in which the tool lists them.
const KINDS: [NodeKind; 3] = [NodeKind::Switch, NodeKind::Ca, NodeKind::Router];

// Our own comments, which say what a sweep left out. Without them a diff would take that for gone.
const AT_HOP_LIMIT: &str = "The next node lies at the hop limit,";
const UNREACHED: &str = "The next node's neighbour was not reached on port";

/// How the file writes a kind of node.
struct Spelling {
    /// Starts the node's heading.
    word: &'static str,
    /// Starts its id, as in `"S-0002c90200400098"`.
    letter: &'static str,
    /// Starts the line that gives its GUID.
    guid_key: &'static str,
}

fn spelling(kind: NodeKind) -> Spelling {
    match kind {
        NodeKind::Switch => Spelling {
            word: "Switch",
            letter: "S",
            guid_key: "switchguid",
        },
        NodeKind::Ca => Spelling {
            word: "Ca",
            letter: "H",
            guid_key: "caguid",
        },
        NodeKind::Router => Spelling {
            word: "Rt",
            letter: "R",
            guid_key: "rtguid",
        },
    }
}
