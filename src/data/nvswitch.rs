//! B200 and B300 boards manage their NVSwitches through functions that look like NICs, and carry no
//! traffic.

use crate::data::pci::{MELLANOX, Pci, has_vf_ids};
use crate::data::rdma::RdmaDevice;
use crate::data::vpd::Vpd;
use crate::data::{Blob, Guid, PciAddress};
use itertools::Itertools;
use std::collections::BTreeSet;

const BOARD_IDS: [&str; 2] = ["MT_0000001121", "NVD0000000079"];
const VPD_MARK: &str = "SMDL=SW_MNG";

/// The cards that manage NVSwitches, known by their VPD or their board id.
pub struct NvswitchManagers {
    cards: BTreeSet<PciAddress>,
    /// For a source with neither, by their shape.
    system_guids: BTreeSet<Guid>,
}

fn has_managers_board(device: &RdmaDevice) -> bool {
    device
        .board_id
        .as_deref()
        .is_some_and(|board| BOARD_IDS.contains(&board))
}

/// Four InfiniBand devices at 100 Gb/s with one system GUID. No real card has four such functions.
fn managers_by_shape(devices: &[RdmaDevice]) -> BTreeSet<Guid> {
    let has_shape = |device: &&RdmaDevice| {
        let is_unplaced =
            device.board_id.is_none() && !has_vf_ids(Some(MELLANOX), device.device_id);
        is_unplaced
            && !device.is_virtual()
            && matches!(&device.ports[..], [port] if !port.ethernet && port.gbps == Some(100.0))
    };
    let counts = devices
        .iter()
        .filter(has_shape)
        .filter_map(|device| device.system_guid)
        .counts();
    let fours = counts.into_iter().filter(|(_, count)| *count == 4);
    fours.map(|(guid, _)| guid).collect()
}

impl NvswitchManagers {
    pub(crate) fn among(pci: &Pci, devices: &[RdmaDevice]) -> Self {
        let vpds = pci
            .functions
            .iter()
            .filter_map(|function| Some((function.address, function.vpd.as_ref()?)));
        Self::new(vpds, devices)
    }

    pub(crate) fn new<'a>(
        vpds: impl Iterator<Item = (PciAddress, &'a Blob)>,
        devices: &[RdmaDevice],
    ) -> Self {
        let mut cards = BTreeSet::new();
        for (address, bytes) in vpds {
            if Vpd::decode(bytes)
                .fields
                .iter()
                .any(|(_, value)| value.contains(VPD_MARK))
            {
                cards.insert(address.card());
            }
        }
        for device in devices.iter().filter(|device| has_managers_board(device)) {
            cards.extend(device.pci.map(PciAddress::card));
        }
        Self {
            cards,
            system_guids: managers_by_shape(devices),
        }
    }

    pub(crate) fn has_function(&self, address: PciAddress) -> bool {
        self.cards.contains(&address.card())
    }

    pub(crate) fn has_device(&self, device: &RdmaDevice) -> bool {
        has_managers_board(device)
            || device
                .system_guid
                .is_some_and(|guid| self.system_guids.contains(&guid))
            || device.pci.is_some_and(|address| self.has_function(address))
    }
}
