//! IOMMU groups and the IOMMU's mode.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::{IOMMU_GROUP, IOMMU_MODE};
use crate::model::layout::{Complex, LayoutKind, Mode};
use crate::model::pairing::Pair;
use crate::model::tree::Id;
use crate::model::{Model, Role, acs};
use itertools::Itertools;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum IommuFault {
    GroupsNotShown,
    /// A GPU and the function that serves it.
    WrongGroups {
        partner: Id,
        gpu: Id,
        need: GroupNeed,
    },
    /// Devices that each need their own group have this one, or none.
    NotAlone {
        group: Option<u32>,
    },
    Translates,
}

/// What a layout asks of a GPU and its partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum GroupNeed {
    Shared,
    SharedOrNone,
    Separate,
}

impl GroupNeed {
    fn of(layout: LayoutKind) -> Option<Self> {
        match layout {
            LayoutKind::DataDirect => Some(Self::Shared),
            LayoutKind::Inline(Mode::BareMetal) => Some(Self::SharedOrNone),
            LayoutKind::Inline(Mode::Virtualised) => Some(Self::Separate),
            _ => None,
        }
    }

    fn is_met_by(self, one: Option<u32>, other: Option<u32>) -> bool {
        let both_have_one = one.is_some() && other.is_some();
        match self {
            Self::Shared => both_have_one && one == other,
            Self::SharedOrNone => one == other,
            Self::Separate => both_have_one && one != other,
        }
    }
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let tree = &model.tree;
    if model.is_guest || tree.ids().is_empty() {
        return;
    }
    let devices = tree.having(Role::is_gpudirect_end);
    let shows_groups = tree.pci.recorded.iommu_groups
        && devices
            .iter()
            .all(|id| tree.pci.shows_group_of(tree.function(*id)));
    if shows_groups {
        judge_groups(model, found);
    } else if model.layout.kind != LayoutKind::General {
        found.add(&IOMMU_GROUP, Status::Note, IommuFault::GroupsNotShown);
    }
    judge_mode(model, found);
}

fn judge_groups(model: &Model, found: &mut Observations) {
    if model.layout.kind == LayoutKind::Numa {
        judge_own_groups(model, found);
    } else if let Some(need) = GroupNeed::of(model.layout.kind) {
        let status = if acs::is_tuned_the_old_way(model) {
            Status::Warn
        } else {
            Status::Fail
        };
        for complex in &model.layout.complexes {
            judge_complex(model, complex, need, status, found);
        }
    }
}

fn judge_complex(
    model: &Model,
    complex: &Complex,
    need: GroupNeed,
    status: Status,
    found: &mut Observations,
) {
    let Some(&gpu) = complex.gpus.first() else {
        return;
    };
    let Some(partner) = complex.data_direct.or(complex.nics.first().copied()) else {
        return;
    };
    let group_of = |id: Id| model.tree.function(id).iommu_group;
    found.judged(&IOMMU_GROUP);
    if !need.is_met_by(group_of(gpu), group_of(partner)) {
        let fault = IommuFault::WrongGroups { partner, gpu, need };
        found
            .add(&IOMMU_GROUP, status, fault)
            .blame_functions([partner, gpu]);
    }
}

struct Member {
    id: Id,
    /// Its complex, which here is a NUMA node.
    complex: usize,
}

fn judge_own_groups(model: &Model, found: &mut Observations) {
    let mut groups: BTreeMap<Option<u32>, Vec<Member>> = BTreeMap::new();
    for (index, complex) in model.layout.complexes.iter().enumerate() {
        found.judged_many(&IOMMU_GROUP, complex.gpus.len());
        for &id in complex.nics.iter().chain(&complex.gpus) {
            let group = model.tree.function(id).iommu_group;
            groups
                .entry(group)
                .or_default()
                .push(Member { id, complex: index });
        }
    }
    for (group, members) in groups {
        let status = match group {
            Some(_) if members.len() == 1 => continue,
            // rdma_topo compares groups within a NUMA node only.
            Some(_) if members.iter().map(|member| member.complex).all_unique() => Status::Warn,
            _ => Status::Fail,
        };
        let observation = found.add(&IOMMU_GROUP, status, IommuFault::NotAlone { group });
        observation.blame_functions(members.iter().map(|member| member.id));
    }
}

/// The pairs that need the IOMMU to pass their DMA through, the near ones first.
fn bare_metal_pairs(model: &Model) -> Vec<Pair> {
    let is_x86 = model.snapshot.host.cpu.implementer.is_none();
    // Grace and Vera are meant to translate.
    if !is_x86
        || !matches!(
            model.layout.kind,
            LayoutKind::General | LayoutKind::Inline(Mode::BareMetal)
        )
    {
        return Vec::new();
    }
    let pairs = model
        .pairing
        .pairs()
        .filter(|pair| !acs::is_virtualised(model, pair.gpu, pair.nic));
    pairs
        .sorted_by_key(|pair| !pair.distance.is_near())
        .collect()
}

fn judge_mode(model: &Model, found: &mut Observations) {
    let tree = &model.tree;
    let pairs = bare_metal_pairs(model);
    // Traffic that crosses the CPU anyway loses less.
    let has_near_pair = pairs.iter().any(|pair| pair.distance.is_near());
    let status = if has_near_pair {
        Status::Fail
    } else {
        Status::Warn
    };
    for id in pairs.iter().flat_map(|pair| [pair.gpu, pair.nic]).unique() {
        let function = tree.function(id);
        let has_no_iommu = tree.pci.shows_group_of(function) && function.iommu_group.is_none();
        match &function.iommu_domain {
            Some(domain) if domain.starts_with("DMA") => {
                found
                    .add(&IOMMU_MODE, status, IommuFault::Translates)
                    .blame_function(id)
                    .joined();
            }
            None if !has_no_iommu => found.withhold_pass(&IOMMU_MODE),
            _ => found.judged(&IOMMU_MODE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bare_metal_is_content_with_no_groups() {
        let needs = [
            GroupNeed::Shared,
            GroupNeed::SharedOrNone,
            GroupNeed::Separate,
        ];
        let met = |one, other| needs.map(|need| need.is_met_by(one, other));
        assert_eq!(met(None, None), [false, true, false]);
        assert_eq!(met(Some(1), Some(1)), [true, true, false]);
        assert_eq!(met(Some(1), Some(2)), [false, false, true]);
        assert_eq!(met(Some(1), None), [false, false, false]);
    }
}
