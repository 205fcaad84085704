//! A file for each view. A tab's root view is registered in `tab.rs`, and any other is pushed by
//! the view that opens it.

pub(super) mod congestion;
pub(super) mod diff;
mod entries;
pub(super) mod findings;
mod node;
pub(super) mod overview;
mod panel;
pub(super) mod pci;
pub(super) mod subnet;
