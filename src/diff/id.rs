//! The id of every kind of change.

use serde::{Serialize, Serializer};
use strum::{IntoStaticStr, VariantArray};

/// A kind of change. Scripts match on the names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
pub enum ChangeId {
    #[strum(serialize = "acs.control")]
    AcsControl,
    #[strum(serialize = "ats.state")]
    AtsState,
    #[strum(serialize = "cc.value")]
    CcValue,
    #[strum(serialize = "fabric.answers")]
    FabricAnswers,
    #[strum(serialize = "fabric.cable-moved")]
    FabricCableMoved,
    #[strum(serialize = "fabric.cables-swapped")]
    FabricCablesSwapped,
    #[strum(serialize = "fabric.errors")]
    FabricErrors,
    #[strum(serialize = "fabric.link-added")]
    FabricLinkAdded,
    #[strum(serialize = "fabric.link-gone")]
    FabricLinkGone,
    #[strum(serialize = "fabric.no-answer")]
    FabricNoAnswer,
    #[strum(serialize = "fabric.node-added")]
    FabricNodeAdded,
    #[strum(serialize = "fabric.node-gone")]
    FabricNodeGone,
    #[strum(serialize = "fabric.node-replaced")]
    FabricNodeReplaced,
    #[strum(serialize = "fabric.rate")]
    FabricRate,
    #[strum(serialize = "fabric.state")]
    FabricState,
    #[strum(serialize = "host.command-line")]
    HostCommandLine,
    #[strum(serialize = "host.cpu")]
    HostCpu,
    #[strum(serialize = "host.gpu-driver")]
    HostGpuDriver,
    #[strum(serialize = "host.kernel")]
    HostKernel,
    #[strum(serialize = "host.lockdown")]
    HostLockdown,
    #[strum(serialize = "host.memory-peers")]
    HostMemoryPeers,
    #[strum(serialize = "host.module")]
    HostModule,
    #[strum(serialize = "host.module-version")]
    HostModuleVersion,
    #[strum(serialize = "iommu.mode")]
    IommuMode,
    #[strum(serialize = "pcie.bar")]
    PcieBar,
    #[strum(serialize = "pcie.capability")]
    PcieCapability,
    #[strum(serialize = "pcie.driver")]
    PcieDriver,
    #[strum(serialize = "pcie.errors")]
    PcieErrors,
    #[strum(serialize = "pcie.function")]
    PcieFunction,
    #[strum(serialize = "pcie.model")]
    PcieModel,
    #[strum(serialize = "pcie.numa")]
    PcieNuma,
    #[strum(serialize = "pcie.payload")]
    PciePayload,
    #[strum(serialize = "pcie.read-request")]
    PcieReadRequest,
    #[strum(serialize = "pcie.relaxed-ordering")]
    PcieRelaxedOrdering,
    #[strum(serialize = "pcie.serial")]
    PcieSerial,
    #[strum(serialize = "pcie.speed")]
    PcieSpeed,
    #[strum(serialize = "pcie.unresponsive")]
    PcieUnresponsive,
    #[strum(serialize = "pcie.width")]
    PcieWidth,
    #[strum(serialize = "rdma.board")]
    RdmaBoard,
    #[strum(serialize = "rdma.device")]
    RdmaDevice,
    #[strum(serialize = "rdma.errors")]
    RdmaErrors,
    #[strum(serialize = "rdma.firmware")]
    RdmaFirmware,
    #[strum(serialize = "rdma.guid")]
    RdmaGuid,
    #[strum(serialize = "rdma.link-layer")]
    RdmaLinkLayer,
    #[strum(serialize = "rdma.rate")]
    RdmaRate,
    #[strum(serialize = "rdma.state")]
    RdmaState,
}

impl ChangeId {
    /// Every id, in the order of their names.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// As it is printed.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Serialize for ChangeId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_are_distinct_and_in_order() {
        assert!(ChangeId::ALL.is_sorted_by(|a, b| a.name() < b.name()));
    }
}
