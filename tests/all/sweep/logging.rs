//! What the debug log says of a sweep.

use super::keys::{holds_the_key, protected_subnet, with_the_key};
use super::{HOME, Trial};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::rail_tree;
use rdmascope::sim::wire::{Faults, PulledCable};
use std::cell::RefCell;
use std::sync::Once;

thread_local! {
    /// None on the threads of other tests.
    static LINES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

struct Recorder;

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        LINES.with_borrow_mut(|lines| {
            if let Some(lines) = lines {
                lines.push(record.args().to_string());
            }
        });
    }

    fn flush(&self) {}
}

pub fn logged_by<T>(job: impl FnOnce() -> T) -> Vec<String> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&Recorder).unwrap();
        log::set_max_level(log::LevelFilter::Debug);
    });
    LINES.set(Some(Vec::new()));
    job();
    LINES.take().unwrap()
}

#[test]
fn each_mad_is_logged_and_the_key_is_not() {
    let mut subnet = protected_subnet();
    subnet.fabric.node_mut(0).description = None;
    let mut sent = 0;
    let lines = logged_by(|| sent = with_the_key().sweep(&subnet).tally.sent);
    let sent_lines = lines.iter().filter(|line| line.starts_with("sent "));
    assert_eq!(sent_lines.count() as u64, sent);
    assert!(!holds_the_key(&lines.concat()));
    assert_eq!(
        lines[0],
        "sent SMP Get NodeInfo modifier 0x0 route 0 tid 1, attempt 1, timeout 200ms"
    );
    let other_lines: Vec<_> = lines
        .iter()
        .filter(|line| !line.starts_with("sent "))
        .collect();
    assert_eq!(
        other_lines,
        [
            "status 0x000c in the reply to SMP Get NodeDescription modifier 0x0 route 0 tid 3",
            "node 0x0c42a10300000010 is lost: it refused Description",
        ]
    );
}

#[test]
fn the_log_tells_how_a_sweep_came_to_stop_for_an_m_key() {
    let lines = logged_by(|| Trial::default().sweep(&protected_subnet()));
    let probe = "SMP Get NodeInfo modifier 0x0 route 0,1 tid 4";
    assert_eq!(
        lines[lines.len() - 6..],
        [
            &format!("sent {probe}, attempt 4, timeout 400ms"),
            &format!("timeout on {probe}, attempt 4"),
            &format!("gave up on {probe} after attempt 4"),
            "sent SMP Get PortInfo modifier 0x80000001 route 0 tid 5, attempt 1, timeout 200ms",
            "port 0x0c42a10300000010/1 is up, and its neighbour is silent",
            "the sweep probes no further, since the silent nodes seem to need an M_Key",
        ]
    );
}

#[test]
fn the_log_names_a_node_that_stopped_answering() {
    let faults = Faults {
        unplug: Some(PulledCable {
            after_requests: 4,
            at: HOME,
        }),
        ..Faults::default()
    };
    let lines = logged_by(|| Trial::with(faults).sweep(&Subnet::new(rail_tree(4, 2))));
    assert_eq!(
        lines.last().unwrap(),
        "node 0xb8cef60300000210 is lost: it stopped answering by route 0,1"
    );
}
