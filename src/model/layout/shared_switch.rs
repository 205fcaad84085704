//! The ConnectX switch that a GPU shares with its partner: a NIC, or a Data Direct function.
//!
//! ```text
//! root ─ upstream ─┬─ toward_partner ─ partner
//!                  └─ toward_gpu ─ second upstream ─ second downstream ─ gpu
//! ```

use crate::model::Role;
use crate::model::acs::Pattern;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;
use std::collections::BTreeMap;

const NOT_ON_SWITCH: &str = "it is not on a ConnectX switch that sits on a root port";
const NOT_ONE_GPU: &str = "its switch does not have exactly one GPU";
const NO_SECOND_SWITCH: &str = "its GPU is not behind a second ConnectX switch";

/// How many functions the picture has below the root port.
pub(super) const FUNCTIONS_BELOW_ROOT: usize = 7;

pub(super) struct SharedSwitch {
    pub root: Id,
    toward_partner: Id,
    toward_gpu: Id,
    pub gpu: Id,
}

/// The ACS bits that a layout requires of a shared switch's ports.
pub(super) struct SwitchPatterns {
    pub toward_partner: Pattern,
    pub toward_gpu: Pattern,
    pub root: Pattern,
}

impl SharedSwitch {
    /// Fails with the reason why `partner` is a misfit.
    pub fn around(tree: &Tree, partner: Id) -> Result<Self, &'static str> {
        let Some([_, toward_partner, upstream, root]) = tree.lineage(partner).collect_array()
        else {
            return Err(NOT_ON_SWITCH);
        };
        if !are_connectx_ports(tree, &[toward_partner, upstream]) {
            return Err(NOT_ON_SWITCH);
        }
        let below = tree.below(root).into_iter();
        let Ok(gpu) = below
            .filter(|id| tree[*id].role() == Role::Gpu)
            .exactly_one()
        else {
            return Err(NOT_ONE_GPU);
        };
        let toward_gpu = port_toward_gpu(tree, upstream, gpu).ok_or(NO_SECOND_SWITCH)?;
        Ok(Self {
            root,
            toward_partner,
            toward_gpu,
            gpu,
        })
    }

    pub fn require(&self, patterns: SwitchPatterns, required: &mut BTreeMap<Id, Pattern>) {
        required.insert(self.toward_partner, patterns.toward_partner);
        required.insert(self.toward_gpu, patterns.toward_gpu);
        required.insert(self.root, patterns.root);
    }
}

/// The port below `upstream` that leads to the GPU, through a second ConnectX switch.
fn port_toward_gpu(tree: &Tree, upstream: Id, gpu: Id) -> Option<Id> {
    let [_, second_down, second_up, port, above, _root] = tree.lineage(gpu).collect_array()?;
    let fits = above == upstream && are_connectx_ports(tree, &[second_down, second_up, port]);
    fits.then_some(port)
}

fn are_connectx_ports(tree: &Tree, ids: &[Id]) -> bool {
    ids.iter()
        .all(|id| tree[*id].role() == Role::ConnectxSwitch)
}
