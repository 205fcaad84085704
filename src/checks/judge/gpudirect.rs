//! Whether each GPU has a NIC within reach.

use super::missing::DEVICE_MISSING;
use crate::checks::Status;
use crate::checks::observation::{Echo, Measure, Observations};
use crate::checks::rules::{
    BAR, DISTANCE, FLAT_TREE, LAYOUT, LINK_LAYER, PCIE_MISSING, Rule, SHARED_NIC,
};
use crate::data::PciAddress;
use crate::data::rdma::RdmaDevice;
use crate::model::layout::{LayoutKind, Misfit};
use crate::model::pairing::Pair;
use crate::model::tree::Id;
use crate::model::{Model, Role};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

static TAKES_A_NIC: [&Rule; 2] = [&PCIE_MISSING, &LINK_LAYER];
const SMALL_BAR: u64 = 256 << 20;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum GpudirectFault {
    FitsLayout {
        groups: usize,
    },
    Misfit {
        why: &'static str,
    },
    /// With no VPD, a Data Direct function cannot be matched with its NIC.
    Unmatched,
    NoGpu,
    NoNic,
    /// The GPUs have network ports of their own.
    OwnPorts,
    OtherLinkLayer,
    FlatTree,
    FarNic,
    SharedNic,
    AllShare {
        gpus_on_each: usize,
    },
    SmallBar,
}

pub(super) fn judge_layout(model: &Model, found: &mut Observations) {
    let layout = &model.layout;
    let status = if layout.kind == LayoutKind::DataDirect {
        Status::Fail
    } else {
        Status::Warn
    };
    let is_explained = |misfit: &&Misfit| model.missing.is_beside(&model.tree, misfit.function);
    for misfit in layout.misfits.iter().filter(|misfit| !is_explained(misfit)) {
        let fault = GpudirectFault::Misfit { why: misfit.why };
        found
            .add(&LAYOUT, status, fault)
            .blame_function(misfit.function);
    }
    for &function in &layout.unmatched {
        found
            .add(&LAYOUT, Status::Unknown, GpudirectFault::Unmatched)
            .affects([function])
            .joined();
    }
    if !layout.complexes.is_empty() && layout.misfits.is_empty() {
        found.add(
            &LAYOUT,
            Status::Ok,
            GpudirectFault::FitsLayout {
                groups: layout.complexes.len(),
            },
        );
    }
}

pub(super) fn judge_distances(model: &Model, found: &mut Observations) {
    let recorded = model.tree.pci.recorded;
    let pairs: Vec<Pair> = model.pairing.pairs().collect();
    if !recorded.every_function {
        return;
    }
    if pairs.is_empty() {
        let fault = match model.pairing.gpus.first() {
            Some(gpu) if model.tree.has_own_ports(*gpu) => GpudirectFault::OwnPorts,
            Some(_) => GpudirectFault::NoNic,
            None => GpudirectFault::NoGpu,
        };
        found.add(&DISTANCE, Status::Note, fault);
        return;
    }
    if !recorded.parents {
        return;
    }
    if model.is_guest && pairs.iter().all(|pair| !pair.distance.is_near()) {
        let gpus = pairs.iter().map(|pair| pair.gpu);
        found
            .add(&FLAT_TREE, Status::Warn, GpudirectFault::FlatTree)
            .affects(gpus);
        return;
    }
    for pair in &pairs {
        found.judged(&DISTANCE);
        // On Grace and Vera, a GPU reaches its NUMA node's NICs over the chip-to-chip link.
        let is_on_cpu =
            model.layout.complex_of(pair.gpu).is_some() || model.tree.is_on_nvidia_soc(pair.gpu);
        if !pair.distance.is_near() && !is_on_cpu {
            found
                .add(&DISTANCE, Status::Warn, GpudirectFault::FarNic)
                .blame_function(pair.gpu)
                .unless(Some(Echo::NodeProblem(&DEVICE_MISSING)))
                .joined();
        }
    }
    judge_link_layers(model, &pairs, found);
    judge_sharing(model, &pairs, found);
}

/// A NIC on the other link layer is for storage, unless its GPUs lack one each and it is of their
/// NICs' model.
fn judge_link_layers(model: &Model, pairs: &[Pair], found: &mut Observations) {
    let tree = &model.tree;
    let model_of = |nic: Id| {
        model
            .rdma_devices(tree[nic].address)
            .next()
            .map(RdmaDevice::model)
    };
    let is_odd = |nic: Id| model.pairing.is_on_other_layer(nic);
    let usual_pairs = pairs.iter().filter(|pair| !is_odd(pair.nic));
    let usual_models: BTreeSet<_> = usual_pairs.filter_map(|pair| model_of(pair.nic)).collect();
    let pairs_under = pairs.iter().into_group_map_by(|pair| tree.top(pair.gpu));
    let (odd, usual): (Vec<Id>, Vec<Id>) = tree
        .having(Role::is_nic)
        .into_iter()
        .partition(|nic| is_odd(*nic));
    let mut misfits = Vec::new();
    for nic in odd {
        let Some(beside) = pairs_under.get(&tree.top(nic)) else {
            continue;
        };
        let are_short = beside.iter().any(|pair| is_odd(pair.nic))
            || !beside.iter().map(|pair| pair.nic).all_unique();
        if are_short && model_of(nic).is_some_and(|own| usual_models.contains(&own)) {
            misfits.push(nic);
        }
    }
    // Half and half is a design, with a network for each.
    let status = if misfits.len() < usual.len() {
        Status::Warn
    } else {
        Status::Note
    };
    for nic in misfits {
        found
            .add(&LINK_LAYER, status, GpudirectFault::OtherLinkLayer)
            .unless(Some(Echo::NodeProblem(&DEVICE_MISSING)))
            .blame_function(nic)
            .joined();
    }
}

fn judge_sharing(model: &Model, pairs: &[Pair], found: &mut Observations) {
    let mut by_card: BTreeMap<PciAddress, Vec<Pair>> = BTreeMap::new();
    for pair in pairs.iter().filter(|pair| pair.distance.is_near()) {
        by_card
            .entry(model.tree[pair.nic].address.card())
            .or_default()
            .push(*pair);
    }
    let fewest = by_card.values().map(Vec::len).min().unwrap_or(0);
    if fewest > 1 && by_card.values().all(|sharers| sharers.len() == fewest) {
        let fault = GpudirectFault::AllShare {
            gpus_on_each: fewest,
        };
        let gpus = by_card.values().flatten().map(|pair| pair.gpu);
        found.add(&SHARED_NIC, Status::Note, fault).affects(gpus);
    }
    for sharers in by_card.values().filter(|sharers| sharers.len() > fewest) {
        found
            .add(&SHARED_NIC, Status::Warn, GpudirectFault::SharedNic)
            .blame_functions(sharers.iter().map(|pair| pair.gpu))
            .affects([sharers[0].nic])
            .unless(Some(Echo::NodeProblem(&TAKES_A_NIC)));
    }
}

pub(super) fn judge_bars(model: &Model, found: &mut Observations) {
    // Grace maps GPU memory over its own link, not through a BAR.
    if !model.pairing.has_pairs() || model.layout.kind == LayoutKind::Numa {
        return;
    }
    for gpu in model.tree.with_role(Role::Gpu) {
        let Some(bytes) = model.tree.function(gpu).largest_bar else {
            continue;
        };
        found.judged(&BAR);
        if bytes <= SMALL_BAR {
            let observation = found.add(&BAR, Status::Warn, GpudirectFault::SmallBar);
            observation
                .blame_function(gpu)
                .measure([Measure::total("bytes", bytes)])
                .joined();
        }
    }
}
