//! Management datagrams: their layout, one scheduler for every kind of query, and the jobs that run
//! on it. Only Get is ever sent.
//!
//! A job ([`sweep`], [`pma`] or [`route`]) says what to ask. The scheduler says when. A [`Session`]
//! carries its requests over a [`Transport`].

pub(crate) mod attributes;
mod driver;
mod job;
pub mod keys;
mod logging;
mod pacing;
pub mod pma;
mod queue;
pub mod route;
mod scheduler;
pub mod sweep;
pub mod umad;
pub mod wire;

pub use driver::{Egress, Progress, Received, Session, Transport};

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The most requests in flight to any one node.
const PER_NODE: u8 = 2;

/// How a session asks. It can hold a key, so it has no `Debug`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The most SMPs in flight.
    pub ceiling: usize,
    pub timeout: Duration,
    pub retries: u8,
    /// One for the whole subnet, in place of those in files.
    pub m_key: Option<u64>,
    /// A sweep leaves each switch only by the ports that its table gives for these LIDs.
    pub toward: Option<[u16; 2]>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ceiling: 32,
            timeout: Duration::from_millis(200),
            retries: 3,
            m_key: None,
            toward: None,
        }
    }
}
