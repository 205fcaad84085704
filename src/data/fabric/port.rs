//! A port, the way to refer to one, and the cable between two.

use super::NodeId;
use crate::data::rate::{Rate, RateSet};
use crate::data::{Guid, is_default};
use serde::{Deserialize, Serialize};
use strum::FromRepr;

/// A port within one snapshot. A dump holds it as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(NodeId, u8)", into = "(NodeId, u8)")]
pub struct PortRef {
    pub node: NodeId,
    pub number: u8,
}

impl PortRef {
    pub const fn new(node: NodeId, number: u8) -> Self {
        Self { node, number }
    }
}

impl From<(NodeId, u8)> for PortRef {
    fn from((node, number): (NodeId, u8)) -> Self {
        Self { node, number }
    }
}

impl From<PortRef> for (NodeId, u8) {
    fn from(port: PortRef) -> Self {
        (port.node, port.number)
    }
}

/// A cable, seen from one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    pub near: PortRef,
    pub far: PortRef,
}

impl Link {
    pub(crate) fn ends(self) -> [PortRef; 2] {
        [self.near, self.far]
    }

    pub(crate) fn reversed(self) -> Self {
        Self {
            near: self.far,
            far: self.near,
        }
    }
}

/// What PortInfo, or a listing, says of a port.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    pub number: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub guid: Guid,
    /// 0 if none is assigned.
    #[serde(skip_serializing_if = "is_default")]
    pub lid: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub lmc: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub sm_lid: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<PortState>,
    #[serde(skip_serializing_if = "is_default")]
    pub physical: Option<PhysicalState>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<RateSet>,
    #[serde(skip_serializing_if = "is_default")]
    pub supported: Option<RateSet>,
    #[serde(skip_serializing_if = "is_default")]
    pub peer: Option<PortRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub unreached: Option<Unreached>,
}

impl Port {
    /// Whether it is up, and its neighbour does not answer.
    pub(crate) fn is_silent(&self) -> bool {
        self.unreached == Some(Unreached::NoAnswer)
    }

    /// A listing with no states shows a port to be up by giving its peer.
    pub fn is_up(&self) -> bool {
        match self.physical {
            Some(physical) => physical == PhysicalState::LinkUp,
            None => self.peer.is_some(),
        }
    }
}

/// Why a port that is up has no peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreached {
    NoAnswer,
    /// A directed route cannot be longer than 63 hops.
    TooFar,
    /// The answers contradicted each other on every try.
    Inconsistent,
    /// The sweep stopped, or lost this node, before it looked.
    NotTried,
}

impl Unreached {
    pub(crate) fn explain(self) -> &'static str {
        match self {
            Self::NoAnswer => "no answer",
            Self::TooFar => "past 63 hops",
            Self::Inconsistent => "changing answers",
            Self::NotTried => "not tried",
        }
    }
}

/// A port's logical state, with PortInfo's codes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, FromRepr,
)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum PortState {
    Down = 1,
    Init,
    Armed,
    Active,
}

impl PortState {
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        Self::from_repr(code)
    }

    /// The link is up, and a subnet manager has yet to make it Active.
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::Init | Self::Armed)
    }
}

/// A port's physical state, with PortInfo's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, FromRepr)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum PhysicalState {
    Sleep = 1,
    Polling,
    Disabled,
    Training,
    LinkUp,
    Recovery,
    PhyTest,
}

impl PhysicalState {
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        Self::from_repr(code)
    }
}
