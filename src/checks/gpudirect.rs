//! Whether each GPU has a usable NIC, and the software to reach it.

use super::finding::{Findings, Status};
use super::pcie::name_or_count;
use super::rules::*;
use crate::data::counted;
use crate::model::layout::LayoutKind;
use crate::model::tree::Id;
use crate::model::{AMD, Model, NVIDIA, Role};

use itertools::Itertools;

const SMALL_BAR: u64 = 256 << 20;

pub fn check(model: &Model, found: &mut Findings) {
    check_layout(model, found);
    super::drivers::check(model, found);
    let gpus = model.tree.with_role(Role::Gpu);
    if model.pairing.pairs().next().is_some() {
        if model.tree.pci.recorded.every_function && model.tree.pci.recorded.parents {
            check_distances(model, found);
        }
        check_peer_memory(model, &gpus, found);
        check_bars(model, &gpus, found);
    } else if model.tree.pci.recorded.every_function {
        let missing = if gpus.is_empty() { "GPU" } else { "RDMA NIC" };
        found.add(
            &DISTANCE,
            Status::Note,
            format!("No {missing} is in the PCI tree, so there is no GPUDirect path to check"),
        );
    }
}

fn check_layout(model: &Model, found: &mut Findings) {
    let (tree, layout) = (&model.tree, &model.layout);
    let status = if layout.kind == LayoutKind::DataDirect {
        Status::Fail
    } else {
        Status::Warn
    };
    for (id, cause) in &layout.misfits {
        let message = format!(
            "{} does not fit the {} layout: {cause}",
            tree.describe(*id),
            layout.name()
        );
        found
            .add(&LAYOUT, status, message)
            .blame_pci(tree, [*id])
            .brief("does not fit the layout");
    }
    if !layout.unmatched.is_empty() {
        let message = format!(
            "{}: no VPD was read, so the NIC is not known",
            name_or_count(tree, &layout.unmatched, "Data Direct function")
        );
        found
            .add(&LAYOUT, Status::Unknown, message)
            .affects(tree, layout.unmatched.clone())
            .advise(format!(
                "As root on the node, run: {}",
                crate::data::advice::ASK_FOR_ALL
            ));
    }
    found.passed(
        &LAYOUT,
        layout.complexes.len(),
        &format!("{} group", layout.name()),
    );
}

fn check_distances(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let pairs = model.pairing.pairs().collect_vec();
    if model.snapshot.host.guest && pairs.iter().all(|(.., distance)| !distance.is_near()) {
        let finding = found.add(
            &FLAT_TREE,
            Status::Warn,
            "This virtual machine shows no switch between any GPU and NIC",
        );
        finding.affects(tree, pairs.iter().map(|(gpu, ..)| *gpu));
        return;
    }
    // On Grace and Vera, a GPU reaches its NUMA node's NICs over the chip-to-chip link.
    let is_by_design = |gpu: Id| model.layout.complex_of(gpu).is_some();
    let far = pairs
        .iter()
        .filter(|(gpu, _, distance)| !distance.is_near() && !is_by_design(*gpu))
        .collect_vec();
    if !far.is_empty() {
        let gpus = far.iter().map(|(gpu, ..)| *gpu).collect_vec();
        let finding = found.add(
            &DISTANCE,
            Status::Warn,
            format!(
                "{}: no NIC on the same PCIe switch",
                name_or_count(tree, &gpus, "GPU")
            ),
        );
        finding.blame_pci(tree, gpus).brief("no near NIC");
        finding.evidence(far.iter().map(|(gpu, nic, distance)| {
            format!(
                "The nearest to {} is {}, at {}.",
                tree[*gpu].address,
                tree.describe(*nic),
                distance.name()
            )
        }));
    }
    found.passed(&DISTANCE, pairs.len(), "GPU");

    let near = pairs.iter().filter(|(.., distance)| distance.is_near());
    let by_card = near
        .into_group_map_by(|(_, nic, _)| tree[*nic].address.card())
        .into_iter()
        .sorted()
        .map(|(_, sharers)| sharers)
        .collect_vec();
    let fewest = by_card.iter().map(Vec::len).min().unwrap_or(0);
    for sharers in by_card.iter().filter(|sharers| sharers.len() > fewest) {
        let message = format!(
            "{} share {}",
            counted(sharers.len(), "GPU"),
            tree.describe(sharers[0].1)
        );
        found
            .add(&SHARED_NIC, Status::Warn, message)
            .blame_pci(tree, sharers.iter().map(|(gpu, ..)| *gpu))
            .affects(tree, [sharers[0].1])
            .brief("shares its NIC");
    }
    if fewest > 1 && !found.has_problem(&SHARED_NIC) {
        found
            .add(
                &SHARED_NIC,
                Status::Note,
                format!("Each NIC serves {fewest} GPUs"),
            )
            .affects(tree, by_card.iter().flatten().map(|(gpu, ..)| *gpu));
    }
}

fn check_peer_memory(model: &Model, gpus: &[Id], found: &mut Findings) {
    let (tree, host) = (&model.tree, &model.snapshot.host);
    let Some(modules) = &host.modules else { return };
    let is_for_host = |gpu: &&Id| !tree.function(**gpu).is_passed_through();
    let has_gpus_of = |vendor| {
        gpus.iter()
            .filter(is_for_host)
            .any(|gpu| tree[*gpu].identity.vendor == Some(vendor))
    };
    let has_peer = |prefix: &str| {
        host.memory_peers
            .iter()
            .any(|peer| peer.starts_with(prefix))
    };
    let has_dma_buf = host.kernel_version().map(|version| version >= (5, 12, 0));
    let is_open = host
        .nvidia_driver
        .as_ref()
        .map(|version| version.contains("Open Kernel Module"));
    if has_gpus_of(NVIDIA) {
        let is_loaded =
            modules.contains_key("nvidia_peermem") || modules.contains_key("nv_peer_mem");
        if is_loaded || has_peer("nv_mem") {
            found.add(
                &PEER_MEMORY,
                Status::Ok,
                "NICs can register GPU memory: the peer-memory module is loaded",
            );
            if !has_peer("nv_mem") {
                found.add(
                    &PEER_MEMORY,
                    Status::Note,
                    "nvidia_peermem has no entry in /sys/kernel/mm/memory_peers, so NCCL up to 2.22.3 will not see it",
                );
            }
        } else if is_open == Some(true) && has_dma_buf == Some(true) {
            found.add(
                &PEER_MEMORY,
                Status::Ok,
                "NICs can register GPU memory: the prerequisites of dma-buf are met",
            );
        } else {
            let (status, cause) = match (is_open, has_dma_buf) {
                (Some(false), _) => (
                    Status::Fail,
                    "dma-buf needs the open GPU driver, and this is the proprietary one",
                ),
                // Distributions backport it, so an old version proves nothing.
                (_, Some(false)) => (Status::Warn, "dma-buf needs Linux 5.12 or a backport"),
                _ => (
                    Status::Warn,
                    "the open GPU driver, which dma-buf needs, was not seen",
                ),
            };
            found
                .add(
                    &PEER_MEMORY,
                    status,
                    format!("nvidia_peermem is not loaded, and {cause}"),
                )
                .command("modprobe nvidia_peermem");
        }
    }
    if has_gpus_of(AMD) {
        match has_peer("amdkfd") || has_dma_buf != Some(false) {
            true => found.add(
                &PEER_MEMORY,
                Status::Ok,
                "NICs can register GPU memory: amdkfd is a memory peer, or the kernel has dma-buf",
            ),
            false => found
                .add(
                    &PEER_MEMORY,
                    Status::Warn,
                    "amdkfd is no memory peer, and dma-buf needs Linux 5.12 or a backport",
                )
                .advise("Install the OFED driver before amdgpu, or use a newer kernel."),
        };
    }
}

fn check_bars(model: &Model, gpus: &[Id], found: &mut Findings) {
    let tree = &model.tree;
    // Grace maps GPU memory over its own link, not through a BAR.
    let over_pcie = gpus
        .iter()
        .filter(|_| model.layout.kind != LayoutKind::Numa);
    let sizes = over_pcie
        .filter_map(|gpu| Some((*gpu, tree.function(*gpu).largest_bar?)))
        .collect_vec();
    let (small, bytes): (Vec<Id>, Vec<u64>) = sizes
        .iter()
        .copied()
        .filter(|(_, size)| *size <= SMALL_BAR)
        .unzip();
    if let Some(size) = bytes.iter().max() {
        found
            .add(
                &BAR,
                Status::Warn,
                format!(
                    "{}: BAR1 is only {} MiB",
                    name_or_count(tree, &small, "GPU"),
                    size >> 20
                ),
            )
            .blame_pci(tree, small)
            .brief("small BAR1");
    }
    found.passed(&BAR, sizes.len(), "GPU");
}
