//! Plans writes to ACS control registers.

use super::{Cell, ChangeKind, Place, Plan, Step};
use crate::data::config;
use crate::model::Model;
use crate::model::acs::{self, Correction, REDIRECT};
use crate::model::layout::LayoutKind;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;

/// The note on isolation names this many devices, and counts the rest.
const MOST_NAMED: usize = 8;

const LASTS_UNTIL_REBOOT: &str = "This lasts until a reboot or a device reset; write-grub-acs \
    makes it last. IOMMU groups stay as they were at boot.";
const STALE_GROUPS: &str =
    "With such stale groups, the GPU driver needs NVreg_GrdmaPciTopoCheckOverride=1.";
const UNSAFE_ON_DATA_DIRECT: &str = "on a Data Direct platform, a live ACS change lets \
    unprivileged programs cause platform errors; write-grub-acs is safer";

/// The registers to change. Those that only draw a warning are left alone unless `with_warnings`.
pub(crate) fn corrections(model: &Model, with_warnings: bool) -> Vec<Correction> {
    let mut all = acs::corrections(&model.tree, &acs::requirements(model));
    for correction in &mut all {
        // A bit that the port does not offer would not read back, and the other ports would be
        // rolled back for it.
        let registers = model.tree[correction.port].acs().unwrap_or_default();
        correction.after &= correction.before | registers.capability;
    }
    all.retain(|each| each.before != each.after && (with_warnings || each.requirement.is_strict()));
    all
}

/// A step for each register, and what the change costs.
pub fn plan(model: &Model, corrections: &[Correction]) -> Plan {
    let mut notes = Vec::new();
    notes.extend(lost_isolation(&model.tree, corrections));
    notes.push(LASTS_UNTIL_REBOOT.into());
    if model.layout.kind != LayoutKind::General {
        notes.push(STALE_GROUPS.into());
    }
    let steps = corrections
        .iter()
        .filter_map(|correction| step(&model.tree, correction))
        .collect();
    Plan {
        kind: ChangeKind::Acs,
        steps,
        notes,
    }
}

/// The reasons not to make the change, which `--force` overrides.
pub(crate) fn objections(model: &Model, corrections: &[Correction]) -> Vec<String> {
    let tree = &model.tree;
    let mut objections = Vec::new();
    for id in functions_below(tree, corrections) {
        if tree.function(id).is_passed_through() {
            objections.push(format!(
                "{} is bound to vfio-pci, and a guest may be using it",
                tree.describe(id)
            ));
        }
    }
    if model.layout.kind == LayoutKind::DataDirect && !corrections.is_empty() {
        objections.push(UNSAFE_ON_DATA_DIRECT.into());
    }
    objections
}

fn step(tree: &Tree, correction: &Correction) -> Option<Step> {
    let port = &tree[correction.port];
    let acs = port.acs()?;
    let config_space = tree.function(correction.port).config.as_ref();
    let ids = config_space.and_then(|bytes| config::dword(bytes, 0));
    let cell = Cell {
        name: "ACS control".into(),
        place: Place::Register {
            config: format!("{}/config", port.address.sysfs_folder()).into(),
            offset: acs.offset + acs.control_offset(),
            ids: ids.unwrap_or(0),
        },
        before: correction.before.into(),
        after: correction.after.into(),
    };
    Some(Step {
        device: port.address.to_string().into(),
        cells: vec![cell],
    })
}

fn functions_below<'a>(
    tree: &Tree,
    corrections: impl IntoIterator<Item = &'a Correction>,
) -> Vec<Id> {
    corrections
        .into_iter()
        .flat_map(|correction| tree.below(correction.port))
        .unique()
        .collect()
}

fn clears_a_redirect(correction: &Correction) -> bool {
    correction.before & !correction.after & REDIRECT != 0
}

/// A note on the devices whose traffic will no longer pass the IOMMU, if there are any.
fn lost_isolation(tree: &Tree, corrections: &[Correction]) -> Option<String> {
    let opened = corrections.iter().filter(|each| clears_a_redirect(each));
    let mut exposed = functions_below(tree, opened);
    exposed.retain(|id| !tree[*id].role().is_bridge());
    if exposed.is_empty() {
        return None;
    }
    let mut names = exposed
        .iter()
        .take(MOST_NAMED)
        .map(|id| tree.describe(*id))
        .join(", ");
    if exposed.len() > MOST_NAMED {
        names += &format!(" and {} more", exposed.len() - MOST_NAMED);
    }
    Some(format!(
        "Isolation given up: {names} can then reach the other devices on the switch without the \
         IOMMU."
    ))
}
