//! Plans writes to ACS control registers.

use super::{Cell, ChangeKind, Place, Plan, Step};
use crate::data::config;
use crate::model::Model;
use crate::model::acs::{self, Correction, REDIRECT};
use crate::model::layout;
use itertools::Itertools;

/// The registers to change. Those that only draw a warning are left alone unless `with_warnings`.
pub fn corrections(model: &Model, with_warnings: bool) -> Vec<Correction> {
    let mut all = acs::corrections(&model.tree, &acs::requirements(model));
    for correction in &mut all {
        // A bit that the port does not offer would not read back, and the other ports would be rolled back for it.
        correction.after &= correction.before
            | model.tree[correction.port]
                .acs()
                .unwrap_or_default()
                .capability;
    }
    all.retain(|each| each.before != each.after && (with_warnings || each.requirement.is_strict()));
    all
}

/// Plans the change. The second list has the objections that `--force` overrides.
pub fn plan(model: &Model, corrections: &[Correction]) -> (Plan, Vec<String>) {
    let tree = &model.tree;
    let step = |correction: &Correction| {
        let (address, acs) = (tree[correction.port].address, tree[correction.port].acs()?);
        let ids = tree
            .function(correction.port)
            .config
            .as_ref()
            .and_then(|bytes| config::dword(bytes, 0))
            .unwrap_or(0);
        let config = format!("{}/config", address.sysfs_folder()).into();
        let place = Place::Register {
            config,
            offset: acs.offset + acs.control_offset(),
            ids,
        };
        let cell = Cell {
            name: "ACS control".into(),
            place,
            before: correction.before.into(),
            after: correction.after.into(),
        };
        Some(Step {
            device: address.to_string().into(),
            cells: vec![cell],
        })
    };
    let mut notes = Vec::new();
    let opened = corrections
        .iter()
        .filter(|correction| correction.before & !correction.after & REDIRECT != 0);
    let exposed = opened
        .flat_map(|correction| tree.below(correction.port))
        .filter(|id| !tree[*id].role().is_bridge())
        .unique()
        .collect_vec();
    if !exposed.is_empty() {
        let names = exposed
            .iter()
            .take(8)
            .map(|id| tree.describe(*id))
            .join(", ");
        let more = if exposed.len() > 8 {
            format!(" and {} more", exposed.len() - 8)
        } else {
            String::new()
        };
        notes.push(format!(
            "Isolation given up: {names}{more} can then reach the other devices on the switch without the IOMMU."
        ));
    }
    notes.push("This lasts until a reboot or a device reset; write-grub-acs makes it last. IOMMU groups stay as they were at boot.".into());
    if model.layout.kind != layout::LayoutKind::General {
        notes.push(
            "With such stale groups, the GPU driver needs NVreg_GrdmaPciTopoCheckOverride=1."
                .into(),
        );
    }
    let below = corrections
        .iter()
        .flat_map(|correction| tree.below(correction.port))
        .unique();
    let passed_through = below.filter(|id| tree.function(*id).is_passed_through());
    let mut objections = passed_through
        .map(|id| {
            format!(
                "{} is bound to vfio-pci, and a guest may be using it",
                tree.describe(id)
            )
        })
        .collect_vec();
    if model.layout.kind == layout::LayoutKind::DataDirect && !corrections.is_empty() {
        objections.push("on a Data Direct platform, a live ACS change lets unprivileged programs cause platform errors; write-grub-acs is safer".into());
    }
    (
        Plan {
            kind: ChangeKind::Acs,
            steps: corrections.iter().filter_map(step).collect(),
            notes,
        },
        objections,
    )
}
