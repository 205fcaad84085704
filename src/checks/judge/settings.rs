//! A NIC's PCIe settings, beside those of the same card in the same kind of port.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::PCIE_SETTINGS;
use crate::data::pci::Registers;
use crate::model::tree::{Id, Tree};
use crate::model::{Role, most_common};
use itertools::Itertools;

/// What bears on a NIC's throughput, in its Device Control register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct Settings {
    pub payload: u16,
    pub read_request: u16,
    pub has_relaxed_ordering: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) struct OddSettings {
    pub own: Settings,
    pub usual: Settings,
    pub nics_with_usual: usize,
}

impl Settings {
    fn of(registers: &Registers) -> Option<Self> {
        Some(Self {
            payload: registers.max_payload?,
            read_request: registers.max_read_request?,
            has_relaxed_ordering: registers.relaxed_ordering?,
        })
    }

    fn falls_short_of(self, usual: Self) -> bool {
        self.payload < usual.payload
            || self.read_request < usual.read_request
            || (usual.has_relaxed_ordering && !self.has_relaxed_ordering)
    }
}

pub(super) fn judge(tree: &Tree, found: &mut Observations) {
    let model_of = |id: Id| (tree[id].identity.vendor, tree[id].identity.device);
    // A driver sets these when it starts the device.
    let is_started = |nic: &Id| {
        let function = tree.function(*nic);
        !function.is_passed_through() && !tree.pci.lacks_driver(function)
    };
    let nics = tree.having(Role::is_nic).into_iter().filter(is_started);
    let read = nics.filter_map(|nic| Some((nic, Settings::of(&tree[nic].registers)?)));
    let alike =
        read.into_group_map_by(|(nic, _)| (model_of(*nic), tree[*nic].parent.map(model_of)));
    for nics in alike.into_values().sorted() {
        let usual = most_common(nics.iter().map(|(_, settings)| *settings));
        let Some(usual) = usual.filter(|usual| usual.count > 1 && usual.count * 2 > nics.len())
        else {
            continue;
        };
        found.judged_many(&PCIE_SETTINGS, nics.len());
        for (nic, own) in nics
            .into_iter()
            .filter(|(_, own)| own.falls_short_of(usual.value))
        {
            let fault = OddSettings {
                own,
                usual: usual.value,
                nics_with_usual: usual.count,
            };
            found
                .add(&PCIE_SETTINGS, Status::Warn, fault)
                .blame_function(nic)
                .joined();
        }
    }
}
