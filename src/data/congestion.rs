//! The files that hold mlx5's congestion parameters.

use super::Text;
use serde::{Deserialize, Serialize};

/// Where a driver offers the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    /// `cc_params` in debugfs.
    Debugfs,
    /// OFED's `ecn` folder under a netdev.
    Ecn,
}

/// One function's parameters, under one interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    /// The kernel's name for the function: a PCI address, or `mlx5_core.sf.N`.
    pub parent: Text,
    pub interface: Interface,
    pub path: Text,
    pub netdev: Option<Text>,
    pub files: Vec<File>,
}

/// One parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// The path below the folder.
    pub name: Text,
    #[serde(flatten)]
    pub reading: Reading,
}

/// What came of reading a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Value(u32),
    /// A file that holds something other than a number.
    Text(Text),
    Error(Text),
}

impl Reading {
    pub(crate) fn value(&self) -> Option<u32> {
        if let Self::Value(value) = self {
            Some(*value)
        } else {
            None
        }
    }
}
