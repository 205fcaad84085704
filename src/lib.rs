//! A terminal explorer for GPU and RDMA servers. docs/architecture.md explains the parts.
//!
//! The library exists for the binary, its tests and its benchmarks. Its interface may change in any
//! release.

pub mod backend;
pub mod change;
pub mod checks;
pub mod cli;
pub mod data;
pub mod diff;
pub mod files;
pub mod formats;
pub mod mad;
pub mod model;
pub mod report;
pub mod sim;
pub mod snapshot;
pub mod tui;
