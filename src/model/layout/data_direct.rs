//! The Data Direct layout: each NIC has a second function, on a switch that it shares with a GPU.

use super::shared_switch::{FUNCTIONS_BELOW_ROOT, SharedSwitch, SwitchPatterns};
use super::{Complex, Layout, LayoutKind};
use crate::model::Role;
use crate::model::acs::Pattern;
use crate::model::tree::{Id, Tree};

const PATTERNS: SwitchPatterns = SwitchPatterns {
    toward_partner: Pattern::literal("xx110x1"),
    toward_gpu: Pattern::literal("xx101x1"),
    root: Pattern::literal("xx111x0"),
};

/// The VPD field that holds a UUID, which is the same in a NIC and its Data Direct function.
const UUID_FIELD: &str = "V3";

pub(super) fn recognise(tree: &Tree) -> Option<Layout> {
    let functions = tree.with_role(Role::DataDirect);
    if functions.is_empty() {
        return None;
    }
    let mut layout = Layout::of_kind(LayoutKind::DataDirect);
    for function in functions {
        match switch_under_grace(tree, function) {
            Ok(switch) => add_complex(&mut layout, tree, function, &switch),
            Err(reason) => layout.add_misfit(function, reason),
        }
    }
    Some(layout)
}

fn switch_under_grace(tree: &Tree, function: Id) -> Result<SharedSwitch, &'static str> {
    let switch = SharedSwitch::around(tree, function)?;
    if !tree[switch.root].role().is_nvidia_root() {
        return Err("it is not under a Grace root port");
    }
    Ok(switch)
}

fn add_complex(layout: &mut Layout, tree: &Tree, function: Id, switch: &SharedSwitch) {
    switch.require(PATTERNS, &mut layout.required);
    if tree.below(switch.root).len() != FUNCTIONS_BELOW_ROOT {
        let reason = "other devices share its root port";
        layout.add_misfit(function, reason);
    }
    let nics = nics_of(tree, function);
    if tree[function].vpd.is_none() {
        layout.unmatched.push(function);
    } else if nics.is_empty() {
        let reason = "no NIC has the same V3 in its VPD";
        layout.add_misfit(function, reason);
    }
    let drives = nics.first().map(|nic| drives_beside(tree, *nic));
    layout.complexes.push(Complex {
        gpus: vec![switch.gpu],
        nics,
        data_direct: Some(function),
        drives: drives.unwrap_or_default(),
    });
}

fn nics_of(tree: &Tree, function: Id) -> Vec<Id> {
    let uuid_of = |id: Id| tree[id].vpd.as_ref()?.field(UUID_FIELD);
    let Some(uuid) = uuid_of(function) else {
        return Vec::new();
    };
    let mut nics = tree.with_role(Role::Connectx);
    nics.retain(|nic| uuid_of(*nic) == Some(uuid));
    nics
}

/// The drives under the NIC's root port.
fn drives_beside(tree: &Tree, nic: Id) -> Vec<Id> {
    let mut functions = tree.below(tree.top(nic));
    functions.retain(|id| tree[*id].role() == Role::Nvme);
    functions
}
