//! Errors and congestion in the subnet, from two readings of its counters.

use crate::support::{NONE, analyse, messages_of, snapshot_of};
use rdmascope::data::counters::{ERRORS, PortCounters};
use rdmascope::data::fabric::PortRef;
use rdmascope::sim::demo;
use rdmascope::snapshot::Snapshot;
use std::sync::Arc;

/// Words that a port at 400 Gb/s can send in the ten seconds between the readings.
const WORDS_AT_LINE_RATE: f64 = 400e9 / 32.0 * 10.0;

/// The healthy subnet, idle for ten seconds.
struct Interval(Snapshot);

impl Interval {
    fn new() -> Self {
        let mut snapshot = snapshot_of(demo::healthy());
        let samples = Arc::make_mut(&mut snapshot.counters.data);
        let mut later = (*samples[0]).clone();
        later.time += 10_000;
        samples.push(Arc::new(later));
        Self(snapshot)
    }

    fn port(&self, name: &str, number: u8) -> PortRef {
        let mut nodes = self.0.fabric.each_node();
        let named = nodes.find(|(_, node)| node.description.as_deref() == Some(name));
        PortRef::new(named.unwrap().0, number)
    }

    fn later(&mut self, at: PortRef) -> &mut PortCounters {
        let key = self.0.fabric.key(at);
        let sample = Arc::make_mut(&mut Arc::make_mut(&mut self.0.counters.data)[1]);
        let mut ports = sample.ports.iter_mut();
        ports
            .find(|port| port.node == key.node && port.port == key.number)
            .unwrap()
    }

    fn count(&mut self, at: PortRef, counter: &str, count: u64) {
        let counts = ERRORS.map(|each| if each.name == counter { count } else { 0 });
        self.later(at).errors = Some(Box::new(counts));
    }

    fn flap(&mut self, at: PortRef) {
        for end in self.0.fabric.ends(at) {
            self.count(end, "link_downed", 1);
        }
    }

    /// `share` is of the port's time.
    fn wait(&mut self, name: &str, number: u8, share: f64) {
        let at = self.port(name, number);
        self.later(at).wait = Some((share * WORDS_AT_LINE_RATE / 2.0) as u64);
    }

    fn messages(self) -> Vec<String> {
        messages_of(&analyse(self.0))
    }
}

#[test]
fn an_idle_subnet_has_no_finding() {
    assert_eq!(Interval::new().messages(), NONE);
}

#[test]
fn the_worst_errors_come_first_and_one_symbol_error_is_a_note() {
    let mut interval = Interval::new();
    for (number, count) in [(1, 1), (2, 40), (3, 50_000)] {
        interval.count(interval.port("leaf-01", number), "symbol_error", count);
    }
    let rising = "errors are rising: symbol_error";
    assert_eq!(
        interval.messages(),
        [
            format!("FAIL leaf-01 port 3 to gpu-003 mlx5_0: {rising} +50000 in 10.0 s"),
            format!("FAIL leaf-01 port 2 to gpu-002 mlx5_0: {rising} +40 in 10.0 s"),
            format!("NOTE leaf-01 port 1 to gpu-001 mlx5_0: {rising} +1 in 10.0 s"),
        ]
    );
}

#[test]
fn a_flap_is_told_once_for_its_link_or_its_switch() {
    let mut interval = Interval::new();
    interval.flap(interval.port("leaf-01", 33));
    assert_eq!(
        interval.messages(),
        ["FAIL leaf-01 port 33 to spine-01 port 1: flapped: link_downed +1 in 10.0 s"]
    );
    let mut interval = Interval::new();
    for number in 1..=64 {
        interval.flap(interval.port("spine-02", number));
    }
    assert_eq!(
        interval.messages(),
        ["FAIL spine-02 flapped on 64 links, as in a reboot"]
    );
}

/// gpu-001 sends through spine-01 to leaf-09, and waits all the way.
fn held_back() -> Interval {
    let mut interval = Interval::new();
    interval.wait("gpu-001 mlx5_0", 1, 0.6);
    interval.wait("leaf-01", 33, 0.5);
    interval.wait("spine-01", 33, 0.4);
    interval
}

#[test]
fn congestion_is_named_where_it_starts() {
    let starts = "WARN Congestion starts at leaf-09 port 5 to gpu-037 mlx5_0";
    let mut slow_host = held_back();
    slow_host.wait("leaf-09", 5, 0.3);
    assert_eq!(
        slow_host.messages(),
        [format!("{starts}: the host is slow to take its data")]
    );

    let mut incast = held_back();
    let full = incast.port("leaf-09", 5);
    incast.later(full).traffic[0] += (0.98 * WORDS_AT_LINE_RATE) as u64;
    assert_eq!(
        incast.messages(),
        [format!(
            "{starts}: more is sent there than the link can carry"
        )]
    );
}

#[test]
fn a_full_link_that_holds_nobody_back_is_no_congestion() {
    let mut interval = Interval::new();
    let full = interval.port("leaf-09", 5);
    interval.later(full).traffic[0] += (0.98 * WORDS_AT_LINE_RATE) as u64;
    interval.wait("leaf-01", 33, 0.0001);
    assert_eq!(interval.messages(), NONE);
}

#[test]
fn trace_shows_each_hops_errors_and_reads_no_other_port() {
    let folder = crate::support::Folder::new();
    let trace = "trace 'gpu-041 mlx5_6' leaf-14";
    let ran = folder
        .sh(&format!("rdmascope --demo --debug {trace} --json"))
        .exits(0);
    assert_eq!(ran.json()["hops"][0]["errors"], 38.0);
    assert_eq!(ran.json()["hops"][0]["wait"], 0.0);
    let requests = ran.err.lines().filter(|line| line.contains("PortCounters"));
    assert_eq!(requests.count(), 4);
    folder.sh("rdmascope --demo dump -o dump");
    let from_file = folder.sh(&format!("rdmascope -F dump {trace}"));
    from_file.says("WAIT  ERRORS").says("  38  ");
}
