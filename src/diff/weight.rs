//! How much a change matters, where the earlier snapshot is what should be there.

use super::facts::{ALL_ONES, NO_DRIVER};
use super::{Change, ChangeId, Site};
use crate::data::fabric::PortState;
use crate::data::natural_key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    /// Missing, misplaced or worse.
    Worse,
    /// It bears on traffic, and may be better or worse.
    Different,
    /// New, better, or of no known harm.
    Notable,
    /// It changes by itself, or a rule judges it as it is now.
    None,
}

fn worse_if(is_worse: bool) -> Weight {
    if is_worse {
        Weight::Worse
    } else {
        Weight::Notable
    }
}

impl Change {
    pub(crate) fn weight(&self) -> Weight {
        use ChangeId::*;
        let Some(before) = self.before.as_deref() else {
            return Weight::Notable;
        };
        let Some(after) = self.after.as_deref() else {
            return Weight::Worse;
        };
        match self.id {
            FabricErrors | FabricState | PcieErrors | RdmaErrors => Weight::None,
            CcValue | FabricCableMoved | FabricCablesSwapped | FabricLinkGone | FabricNoAnswer
            | FabricNodeGone | HostModule | PcieFunction | PcieModel | RdmaDevice
            | RdmaLinkLayer => Weight::Worse,
            PcieBar | PcieCapability | PciePayload | PcieSpeed | PcieWidth | RdmaFirmware
            | RdmaRate => worse_if(natural_key(after) < natural_key(before)),
            FabricRate => worse_if(matches!(
                self.site,
                Site::Rate {
                    is_slower: true,
                    ..
                }
            )),
            RdmaState => worse_if(before == format!("{:?}", PortState::Active)),
            PcieUnresponsive => worse_if(after == ALL_ONES),
            PcieDriver if before == NO_DRIVER => Weight::Notable,
            PcieDriver if after == NO_DRIVER => Weight::Worse,
            AcsControl | AtsState | IommuMode | PcieDriver | PcieNuma | PcieReadRequest
            | PcieRelaxedOrdering => Weight::Different,
            FabricAnswers | FabricLinkAdded | FabricNodeAdded | FabricNodeReplaced
            | HostCommandLine | HostCpu | HostGpuDriver | HostKernel | HostLockdown
            | HostMemoryPeers | HostModuleVersion | PcieSerial | RdmaBoard | RdmaGuid => {
                Weight::Notable
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(id: ChangeId, before: &str, after: &str) -> Weight {
        Change::new(id, String::new(), Some(before), Some(after)).weight()
    }

    #[test]
    fn less_is_worse_by_number_and_not_by_letter() {
        assert_eq!(weight(ChangeId::PcieWidth, "x16", "x8"), Weight::Worse);
        assert_eq!(weight(ChangeId::PcieWidth, "x8", "x16"), Weight::Notable);
        let firmware = |before, after| weight(ChangeId::RdmaFirmware, before, after);
        assert_eq!(firmware("28.40.1000", "28.9.2000"), Weight::Worse);
        assert_eq!(firmware("28.9.2000", "28.40.1000"), Weight::Notable);
    }
}
