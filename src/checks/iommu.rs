//! IOMMU groups and the IOMMU's mode.

use super::finding::{Findings, Status};
use super::pcie::name_or_count;
use super::rules::*;
use crate::data::command_line::without_secrets;
use crate::model::layout::{LayoutKind, Mode};
use crate::model::tree::Id;
use crate::model::{Model, Role, acs};
use itertools::Itertools;

pub fn check(model: &Model, found: &mut Findings) {
    if model.snapshot.host.guest || model.tree.ids().is_empty() {
        return;
    }
    let pci = &model.tree.pci;
    let devices = model
        .tree
        .having(|role| role.is_nic() || matches!(role, Role::Gpu | Role::DataDirect));
    if pci.recorded.iommu_groups
        && devices
            .iter()
            .all(|id| pci.shows_group_of(model.tree.function(*id)))
    {
        check_groups(model, found);
    } else if model.layout.kind != LayoutKind::General {
        found
            .add(
                &IOMMU_GROUP,
                Status::Note,
                "This file lacks IOMMU groups, so they were not checked",
            )
            .advise(format!("Ask for: {}", crate::data::advice::ASK_FOR_ALL));
    }
    check_mode(model, found);
}

fn check_groups(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let group = |id: Id| tree.function(id).iommu_group;
    let shown = |id: Id| group(id).map_or("no group".into(), |group| format!("group {group}"));
    let mut fail = |ids: Vec<Id>, message: String| {
        let finding = found
            .add(&IOMMU_GROUP, Status::Fail, message)
            .blame_pci(tree, ids.clone())
            .brief("wrong IOMMU group");
        finding
            .evidence(
                ids.iter()
                    .map(|id| format!("{} is in {}.", tree.describe(*id), shown(*id))),
            )
            .command("rdmascope write-grub-acs");
    };
    for complex in &model.layout.complexes {
        let Some((gpu, partner)) = complex
            .gpus
            .first()
            .copied()
            .zip(complex.data_direct.or(complex.nics.first().copied()))
        else {
            continue;
        };
        let (is_shared, both_have_one) = (
            group(gpu) == group(partner),
            group(gpu).and(group(partner)).is_some(),
        );
        let broken_rule = match model.layout.kind {
            LayoutKind::DataDirect if !(is_shared && both_have_one) => "must share an IOMMU group",
            LayoutKind::Inline(Mode::BareMetal) if !is_shared => {
                "must share an IOMMU group, or have none"
            }
            LayoutKind::Inline(Mode::Virtualised) if is_shared || !both_have_one => {
                "must each have their own IOMMU group"
            }
            _ => continue,
        };
        fail(
            vec![partner, gpu],
            format!(
                "{} and {} {broken_rule}",
                tree.describe(partner),
                tree.describe(gpu)
            ),
        );
    }
    if model.layout.kind == LayoutKind::Numa {
        check_own_groups(model, found);
    }
    if !matches!(
        model.layout.kind,
        LayoutKind::Inline(Mode::Mixed | Mode::Unknown)
    ) {
        found.passed(
            &IOMMU_GROUP,
            model
                .layout
                .complexes
                .iter()
                .map(|complex| complex.gpus.len())
                .sum(),
            "GPU",
        );
    }
}

/// rdma_topo compares groups within a NUMA node only, so a group that spans two is just a warning.
fn check_own_groups(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let members = model
        .layout
        .complexes
        .iter()
        .enumerate()
        .flat_map(|(node, complex)| {
            complex
                .nics
                .iter()
                .chain(&complex.gpus)
                .map(move |id| (node, *id))
        });
    for (group, members) in members
        .into_group_map_by(|(_, id)| tree.function(*id).iommu_group)
        .into_iter()
        .sorted()
    {
        let (nodes, ids): (Vec<usize>, Vec<Id>) = members.into_iter().unzip();
        let (status, says) = match group {
            None => (Status::Fail, "no IOMMU group".into()),
            Some(_) if ids.len() == 1 => continue,
            Some(group) => (
                if nodes.iter().all_unique() {
                    Status::Warn
                } else {
                    Status::Fail
                },
                format!("one IOMMU group, {group}"),
            ),
        };
        let message = format!(
            "{}: {says}, where each device needs its own",
            name_or_count(tree, &ids, "device")
        );
        let finding = found
            .add(&IOMMU_GROUP, status, message)
            .blame_pci(tree, ids.clone())
            .brief("wrong IOMMU group");
        finding.evidence(ids.iter().map(|id| tree.describe(*id)));
    }
}

fn check_mode(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    // Grace and Vera are meant to translate.
    let is_bare_x86 = matches!(
        model.layout.kind,
        LayoutKind::General | LayoutKind::Inline(Mode::BareMetal)
    ) && model.snapshot.host.cpu.implementer.is_none();
    let pairs = model
        .pairing
        .pairs()
        .filter(|(gpu, nic, _)| is_bare_x86 && !acs::is_virtualised(model, *gpu, *nic));
    let (near, far): (Vec<_>, Vec<_>) = pairs.partition(|(.., distance)| distance.is_near());
    let devices = near
        .iter()
        .chain(&far)
        .flat_map(|(gpu, nic, _)| [*gpu, *nic])
        .unique()
        .collect_vec();
    let domain = |id: &Id| tree.function(*id).iommu_domain.as_deref();
    let translated = devices
        .iter()
        .copied()
        .filter(|id| domain(id).is_some_and(|domain| domain.starts_with("DMA")))
        .collect_vec();
    if let Some(first) = translated.first() {
        // Traffic that crosses the CPU anyway loses less.
        let status = if near.is_empty() {
            Status::Warn
        } else {
            Status::Fail
        };
        let message = format!(
            "The IOMMU translates DMA for {}",
            name_or_count(tree, &translated, "device")
        );
        let finding = found
            .add(&IOMMU_MODE, status, message)
            .blame_pci(tree, translated.clone())
            .brief("IOMMU translates");
        finding.because(format!(
            "iommu_group/type is {}, not identity.",
            domain(first).unwrap_or_default()
        ));
        finding.evidence(
            model
                .snapshot
                .host
                .command_line
                .iter()
                .map(|line| format!("Kernel command line: {}", without_secrets(line))),
        );
    }
    let is_known = |id: &&Id| {
        domain(id).is_some()
            || (tree.pci.shows_group_of(tree.function(**id))
                && tree.function(**id).iommu_group.is_none())
    };
    if devices.iter().all(|id| is_known(&id)) {
        found.passed(&IOMMU_MODE, devices.len(), "device");
    }
}
