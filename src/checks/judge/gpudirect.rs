//! Whether each GPU has a NIC within reach.

use crate::checks::Status;
use crate::checks::observation::{Measure, Observations};
use crate::checks::rules::{BAR, DISTANCE, FLAT_TREE, LAYOUT, SHARED_NIC};
use crate::data::PciAddress;
use crate::model::layout::LayoutKind;
use crate::model::pairing::Pair;
use crate::model::{Model, Role};
use std::collections::BTreeMap;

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
    for misfit in &layout.misfits {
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
    if !layout.complexes.is_empty() {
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
        let has_gpu = !model.pairing.gpus.is_empty();
        let fault = if has_gpu {
            GpudirectFault::NoNic
        } else {
            GpudirectFault::NoGpu
        };
        found.add(&DISTANCE, Status::Note, fault);
        return;
    }
    if !recorded.parents {
        return;
    }
    if model.snapshot.host.guest && pairs.iter().all(|pair| !pair.distance.is_near()) {
        let gpus = pairs.iter().map(|pair| pair.gpu);
        found
            .add(&FLAT_TREE, Status::Warn, GpudirectFault::FlatTree)
            .affects(gpus);
        return;
    }
    for pair in &pairs {
        found.judged(&DISTANCE);
        // On Grace and Vera, a GPU reaches its NUMA node's NICs over the chip-to-chip link.
        if !pair.distance.is_near() && model.layout.complex_of(pair.gpu).is_none() {
            found
                .add(&DISTANCE, Status::Warn, GpudirectFault::FarNic)
                .blame_function(pair.gpu)
                .joined();
        }
    }
    judge_sharing(model, &pairs, found);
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
            .affects([sharers[0].nic]);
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
