//! The ports that NCCL should be told to use.

use super::port_of;
use crate::data::rdma::NicPort;
use crate::data::shell_word;
use crate::model::Model;
use itertools::Itertools;

/// The port of each GPU's own NIC, unless it is down.
fn own_ports(model: &Model) -> impl Iterator<Item = NicPort<'_>> {
    let pairs = model.pairing.pairs();
    pairs
        .filter_map(|pair| port_of(model, pair.nic))
        .filter(|own| !own.port.is_down())
}

/// Those ports, as an exact-match list.
pub fn nccl_ib_hca(model: &Model) -> Option<String> {
    let list = own_ports(model)
        .map(|own| format!("{}:{}", own.device.name, own.port.number))
        .unique()
        .join(",");
    (!list.is_empty()).then(|| format!("={list}"))
}

/// The shell command that gives NCCL that list.
pub fn nccl_export_line(model: &Model) -> Option<String> {
    let list = nccl_ib_hca(model)?;
    Some(format!("export NCCL_IB_HCA={}", shell_word(&list)))
}

/// Whether the list has both InfiniBand and RoCE ports.
pub fn mixes_link_layers(model: &Model) -> bool {
    !own_ports(model).map(|own| own.port.ethernet).all_equal()
}
