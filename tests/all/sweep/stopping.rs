//! Jobs that end early: cancelled, or cut off from the subnet.

use super::logging::logged_by;
use super::{HOME, wire_into};
use crate::support::seeded;
use proptest::prelude::*;
use rdmascope::data::counters::FabricSample;
use rdmascope::mad::wire::Request;
use rdmascope::mad::{Egress, Progress, Received, Session, Settings, Transport, pma, sweep};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::rail_tree;
use rdmascope::sim::wire::{Faults, PulledCable, Wire};
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Cancels the job as it hands over a given reply. Any use of it after that fails the test.
struct CancellingWire<'a> {
    wire: Wire,
    progress: &'a Progress,
    replies_left: usize,
}

impl Transport for CancellingWire<'_> {
    fn now(&self) -> Duration {
        self.wire.now()
    }

    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()> {
        assert!(self.replies_left > 0, "it sent after it was cancelled");
        self.wire.send(request, timeout)
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        assert!(self.replies_left > 0, "it waited after it was cancelled");
        let received = self.wire.receive(wait)?;
        if let Some(Received::Reply(_)) = received {
            self.replies_left -= 1;
            self.progress
                .cancelled
                .store(self.replies_left == 0, Relaxed);
        }
        Ok(received)
    }
}

#[test]
fn a_sweep_that_is_cancelled_midway_stops_at_once_and_sends_no_more() {
    let subnet = Subnet::new(rail_tree(4, 2));
    for replies in [10, 100, 400] {
        let progress = Progress::default();
        let mut transport = CancellingWire {
            wire: wire_into(&subnet, Faults::default()),
            progress: &progress,
            replies_left: replies,
        };
        let mut session = Session::new(&mut transport, Settings::default(), &progress);
        let error = sweep::sweep(&mut session, None).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Interrupted);
        assert_eq!(transport.replies_left, 0);
        let nodes_found = progress.done.load(Relaxed);
        assert!(
            (2..subnet.fabric.nodes.len()).contains(&nodes_found),
            "{nodes_found}"
        );
        let still_in_flight = transport.wire.tally.sent - replies as u64;
        assert!(still_in_flight > 0);
    }
}

#[test]
fn a_sweep_that_is_cancelled_beforehand_sends_nothing() {
    let mut wire = wire_into(&Subnet::new(rail_tree(4, 2)), Faults::default());
    let progress = Progress::default();
    progress.cancelled.store(true, Relaxed);
    let mut session = Session::new(&mut wire, Settings::default(), &progress);
    let error = sweep::sweep(&mut session, None).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    assert_eq!(wire.tally.sent, 0);
}

struct Failed {
    kind: ErrorKind,
    took: Duration,
}

/// Reads counters or sweeps, while our own cable is pulled.
fn lose_own_cable(after_requests: u64, reads_counters: bool) -> Failed {
    let subnet = Subnet::new(rail_tree(4, 2));
    let faults = Faults {
        unplug: Some(PulledCable {
            after_requests,
            at: HOME,
        }),
        ..Faults::default()
    };
    let egress = Egress {
        number: HOME.number,
        needs_active: reads_counters,
        ..Egress::default()
    };
    let mut wire = wire_into(&subnet, faults);
    let progress = Progress::default();
    let mut session = Session::new(&mut wire, Settings::default(), &progress).leaving_by(egress);
    let error = if reads_counters {
        let agents = pma::reachable_agents(&subnet.fabric, HOME);
        let mut sample = FabricSample::default();
        pma::read(&mut session, &subnet.fabric, &agents, None, &mut sample).unwrap_err()
    } else {
        sweep::sweep(&mut session, None).unwrap_err()
    };
    Failed {
        kind: error.kind(),
        took: wire.now(),
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_job_ends_at_once_when_our_own_cable_is_pulled(after in 3..600u64, reads_counters: bool) {
        let failed = lose_own_cable(after, reads_counters);
        prop_assert_eq!(failed.kind, ErrorKind::NetworkDown);
        prop_assert!(failed.took < Duration::from_secs(1));
    }
}

#[test]
fn the_log_says_that_our_own_port_was_lost() {
    let lines = logged_by(|| lose_own_cable(50, false));
    assert_eq!(
        lines.last().unwrap(),
        "local port 1 is lost: its state is Down"
    );
}
