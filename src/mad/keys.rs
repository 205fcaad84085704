//! Which M_Key each SMP carries. Nothing here can be printed or stored.

use crate::data::Guid;
use rustc_hash::FxHashMap;

/// A port as the subnet manager names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NamedPort {
    /// Its port GUID, which on a switch is port 0's.
    pub guid: Guid,
    pub number: u8,
}

/// The M_Keys of a subnet.
#[derive(Clone, Default)]
pub struct Keys {
    /// For a port that has no key of its own here.
    pub usual: u64,
    /// By port GUID.
    pub by_port: FxHashMap<Guid, u64>,
    /// The port GUID that the subnet manager last saw behind each port.
    pub neighbours: FxHashMap<NamedPort, Guid>,
}

impl Keys {
    pub(crate) fn one_for_all(key: u64) -> Self {
        Self {
            usual: key,
            ..Self::default()
        }
    }

    /// The key of the port with this GUID.
    pub(crate) fn of(&self, port: Guid) -> u64 {
        self.by_port.get(&port).copied().unwrap_or(self.usual)
    }

    /// The key of whatever is cabled to `exit`. A protected node does not say who it is without its
    /// key, so a probe must know beforehand.
    pub(crate) fn behind(&self, exit: NamedPort) -> u64 {
        self.neighbours
            .get(&exit)
            .map_or(self.usual, |neighbour| self.of(*neighbour))
    }
}
