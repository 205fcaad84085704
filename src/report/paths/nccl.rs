//! The ports that NCCL should be told to use.

use crate::data::rdma::{NicKind, NicPort, physical_ports};
use crate::data::{PciAddress, shell_word};
use crate::model::Model;
use crate::model::pairing::Pair;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// The cards that serve the GPUs: each one's own, and those like it that are as near, if every GPU
/// has as many. A single extra card is more likely for storage.
fn cards(model: &Model) -> BTreeSet<PciAddress> {
    let card = |pair: &Pair| model.tree[pair.nic].address.card();
    let kinds: BTreeMap<PciAddress, NicKind> = physical_ports(&model.snapshot.rdma)
        .filter_map(|each| Some((each.device.card()?, each.kind())))
        .collect();
    let equals_of = |own: Pair| {
        let all = model
            .pairing
            .with_every_nic(&model.tree, &model.layout, own.gpu);
        let is_equal = |other: &&Pair| {
            other.distance == own.distance && kinds.get(&card(other)) == kinds.get(&card(&own))
        };
        all.iter()
            .filter(is_equal)
            .map(card)
            .collect::<BTreeSet<_>>()
    };
    let equals = model.pairing.pairs().map(equals_of).collect_vec();
    if equals.iter().map(BTreeSet::len).all_equal() {
        return equals.into_iter().flatten().collect();
    }
    model.pairing.pairs().map(|pair| card(&pair)).collect()
}

/// Every port of those cards that may be Active, in order of address.
fn candidates(model: &Model) -> Vec<NicPort<'_>> {
    let cards = cards(model);
    physical_ports(&model.snapshot.rdma)
        .filter(|each| each.device.card().is_some_and(|card| cards.contains(&card)))
        .filter(|each| each.port.is_active() || each.port.state.is_none())
        .sorted_by_key(|each| each.device.pci)
        .collect()
}

/// InfiniBand and RoCE ports cannot reach each other, so the rarer kind is left out.
fn on_usual_layer_and_not(model: &Model) -> (Vec<NicPort<'_>>, Vec<NicPort<'_>>) {
    let verbs = candidates(model)
        .into_iter()
        .filter(|each| !each.device.is_efa());
    let (roce, infiniband): (Vec<_>, Vec<_>) = verbs.partition(|each| each.port.ethernet);
    if roce.len() > infiniband.len() {
        (roce, infiniband)
    } else {
        (infiniband, roce)
    }
}

fn list(ports: &[NicPort]) -> String {
    let mut names = ports
        .iter()
        .map(|each| format!("{}:{}", each.device.name, each.port.number));
    names.join(",")
}

/// Those ports, as an exact-match list.
pub fn nccl_ib_hca(model: &Model) -> Option<String> {
    let (ports, _) = on_usual_layer_and_not(model);
    (!ports.is_empty()).then(|| format!("={}", list(&ports)))
}

/// The shell command that gives NCCL that list.
pub fn nccl_export_line(model: &Model) -> Option<String> {
    let list = nccl_ib_hca(model)?;
    Some(format!("export NCCL_IB_HCA={}", shell_word(&list)))
}

/// Says which of the GPUs' ports the list leaves out, and why.
pub fn nccl_omissions(model: &Model) -> Option<String> {
    if candidates(model).iter().any(|each| each.device.is_efa()) {
        let note =
            "These are EFA ports, which NCCL's verbs transport skips. Use the aws-ofi-nccl plugin.";
        return Some(note.into());
    }
    let (_, others) = on_usual_layer_and_not(model);
    let layer = others.first()?.port.link_layer();
    Some(format!(
        "That leaves out {}: {layer} ports cannot reach the rest.",
        list(&others)
    ))
}
