//! The debug log's line for each thing that happens to a MAD.
//!
//! A line must never hold a key. So no function here is given a reply, whose data can hold an M_Key
//! or an SM_Key, and [`describe`] reads only the fields that address a request.

use super::wire::{GET, Mad, Request};
use log::debug;
use std::fmt::{self, Display};
use std::io;
use std::time::Duration;

/// `attempt` counts from 1.
pub(super) fn sent(request: &Request, attempt: u16, timeout: Duration) {
    debug!(
        "sent {}, attempt {attempt}, timeout {timeout:?}",
        describe(request)
    );
}

pub(super) fn not_sent(request: &Request, error: &io::Error) {
    debug!("could not send {}: {error}", describe(request));
}

pub(super) fn bad_status(request: &Request, status: u16) {
    debug!("status {status:#06x} in the reply to {}", describe(request));
}

pub(super) fn malformed_reply(request: &Request) {
    debug!("malformed reply to {}", describe(request));
}

pub(super) fn timed_out(request: &Request, attempt: u16) {
    debug!("timeout on {}, attempt {attempt}", describe(request));
}

pub(super) fn given_up(request: &Request, attempt: u16) {
    debug!("gave up on {} after attempt {attempt}", describe(request));
}

/// A route as `smpquery -D` takes it, such as `0,1,33`.
pub(super) fn path(exits: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "0")?;
        for exit in exits {
            write!(f, ",{exit}")?;
        }
        Ok(())
    })
}

fn describe(request: &Request) -> impl Display {
    fmt::from_fn(move |f| {
        let mad = &request.mad;
        let class = if mad.is_smp() { "SMP" } else { "PMA" };
        let method = if mad.method == GET { "Get" } else { "?" };
        let attribute = attribute_name(mad);
        let modifier = mad.modifier.get();
        write!(f, "{class} {method} {attribute} modifier {modifier:#x} ")?;
        if mad.is_smp() {
            write!(f, "route {}", path(mad.exits()))?;
        } else {
            write!(f, "LID {} port {}", request.lid, mad.port_select())?;
        }
        write!(f, " tid {}", mad.tid.get())
    })
}

fn attribute_name(mad: &Mad) -> &'static str {
    match mad.smp_attribute() {
        Some(attribute) => attribute.into(),
        None => mad.pma_attribute().map_or("?", Into::into),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mad::attributes::{PmaAttribute, SmpAttribute};
    use crate::mad::wire::Route;

    #[test]
    fn an_smp_is_worded_without_its_key_or_its_data() {
        const KEY: u64 = 0x5ec2_e700_dead_beef;
        let route = Route::default().through(1).unwrap().through(33).unwrap();
        let mut request = Request::directed(&route, KEY, SmpAttribute::PortInfo, 0x8000_0005);
        request.mad.tid = 18.into();
        request.mad.data[..64].fill(0xee);
        assert_eq!(request.mad.m_key, KEY);
        assert_eq!(
            describe(&request).to_string(),
            "SMP Get PortInfo modifier 0x80000005 route 0,1,33 tid 18"
        );
    }

    #[test]
    fn a_counter_request_is_worded_by_its_lid_and_port() {
        // SwitchInfo has the same id in the other class.
        let request = Request::performance(77, PmaAttribute::PortCounters, 3);
        assert_eq!(
            describe(&request).to_string(),
            "PMA Get PortCounters modifier 0x0 LID 77 port 3 tid 0"
        );
    }
}
