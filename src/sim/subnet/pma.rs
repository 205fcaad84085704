//! A node's performance management agent, whose counters move in real time.

use super::{Subnet, Unsupported};
use crate::data::fabric::PortRef;
use crate::data::now;
use crate::mad::attributes::{ClassPortInfo, Counters, ExtendedCounters, PmaAttribute};
use crate::mad::wire::Mad;
use crate::sim::topology::CONNECTX_7;

// Places among the error counters.
const SYMBOL_ERRORS: usize = 0;
const LINK_DOWNED: usize = 2;

const BITS_PER_WORD: f64 = 32.0;
const WORDS_PER_PACKET: u64 = 1024;
/// Traffic has flowed for this long when the subnet is started.
const HEAD_START_SECONDS: f64 = 600.0;
// As shares of the line rate.
const CONGESTED_LOAD: f64 = 0.98;
const HIGHEST_USUAL_LOAD: f64 = 0.9;
const CONGESTED_WAITS_PER_SECOND: f64 = 2e5;

/// What has gone wrong on a port, before it is fitted to a counter's width.
struct Totals {
    symbol_errors: u64,
    link_downs: u64,
    wait: u64,
}

impl Subnet {
    /// Fills in the reply's data, for a request that arrived at `at`.
    pub(super) fn serve_counters(&self, at: PortRef, reply: &mut Mad) -> Result<(), Unsupported> {
        let asked = PortRef::new(at.node, reply.port_select());
        let seconds = now().saturating_sub(self.started) as f64 / 1000.0;
        match reply.pma_attribute().ok_or(Unsupported)? {
            PmaAttribute::ClassPortInfo => fill_class_port_info(reply.view_mut()),
            PmaAttribute::PortCounters => self.fill_counters(asked, seconds, reply.view_mut()),
            PmaAttribute::PortCountersExtended => {
                self.fill_extended_counters(asked, seconds, reply.view_mut())
            }
        }
        Ok(())
    }

    fn fill_counters(&self, at: PortRef, seconds: f64, counters: &mut Counters) {
        let totals = self.totals(at, seconds);
        counters.symbol_errors = u16::try_from(totals.symbol_errors)
            .unwrap_or(u16::MAX)
            .into();
        counters.link_downed = u8::try_from(totals.link_downs).unwrap_or(u8::MAX);
        counters.wait = u32::try_from(totals.wait).unwrap_or(u32::MAX).into();
    }

    fn fill_extended_counters(&self, at: PortRef, seconds: f64, counters: &mut ExtendedCounters) {
        let sent = self.words_sent(at, seconds);
        let peer = self.fabric.peer(at);
        let received = peer.map_or(0, |peer| self.words_sent(peer, seconds));
        let traffic = [
            sent,
            received,
            sent / WORDS_PER_PACKET,
            received / WORDS_PER_PACKET,
        ];
        counters.traffic = traffic.map(Into::into);
        let totals = self.totals(at, seconds);
        counters.wait = totals.wait.into();
        // ConnectX-7 offers 64-bit error counters, and leaves these two at zero.
        if self.fabric.node(at.node).device_id != CONNECTX_7 {
            counters.errors[SYMBOL_ERRORS] = totals.symbol_errors.into();
            counters.errors[LINK_DOWNED] = totals.link_downs.into();
        }
    }

    fn totals(&self, at: PortRef, seconds: f64) -> Totals {
        let (at_start, each_second) = self.symbol_errors.get(&at).copied().unwrap_or_default();
        let wait = if self.congested.contains(&at) {
            (seconds * CONGESTED_WAITS_PER_SECOND) as u64
        } else {
            0
        };
        Totals {
            symbol_errors: at_start + (each_second as f64 * seconds) as u64,
            link_downs: self.link_downs.get(&at).copied().unwrap_or(0),
            wait,
        }
    }

    fn words_sent(&self, at: PortRef, seconds: f64) -> u64 {
        let Some(rate) = self.fabric.port(at).and_then(|port| port.rate) else {
            return 0;
        };
        let words_per_second = self.load(at) * f64::from(rate.gbps()) * 1e9 / BITS_PER_WORD;
        (words_per_second * (seconds + HEAD_START_SECONDS)) as u64
    }

    /// Each direction of each cable carries its own steady share of the line rate.
    fn load(&self, at: PortRef) -> f64 {
        if self.congested.contains(&at) {
            return CONGESTED_LOAD;
        }
        let seed = u64::from(at.node) << 8 | u64::from(at.number);
        fastrand::Rng::with_seed(seed).f64().powi(2) * HIGHEST_USUAL_LOAD
    }
}

fn fill_class_port_info(info: &mut ClassPortInfo) {
    info.capabilities = (ClassPortInfo::EXTENDED_WITHOUT_CASTS | ClassPortInfo::XMIT_WAIT).into();
    info.capabilities2_and_time = ClassPortInfo::WIDE_ERRORS.into();
}
