//! What the InfiniBand tools print when things go wrong, and on newer hardware.

use crate::support::{NONE, analyse, fixture, problems};
use itertools::Itertools;
use rdmascope::checks::Finding;
use rdmascope::data::Coverage;
use rdmascope::data::rdma::DeviceKind::{Pf, Smi};
use rdmascope::formats;
use rdmascope::snapshot::Snapshot;

// Capability masks.
const NIC: u32 = 0xa751e848;
const NIC_WITH_PLANES: u32 = 0xa751ec48;
const SMI_DEVICE: u32 = 0xa750e848;

fn read(text: &str) -> Snapshot {
    formats::read(text.as_bytes()).unwrap()
}

fn problems_in(text: &str) -> Vec<String> {
    problems(&analyse(read(text)))
}

/// The message of each wanted finding, a line each.
fn messages_in(text: &str, is_wanted: fn(&Finding) -> bool) -> String {
    let analysis = analyse(read(text));
    let wanted = analysis.verdict.all().filter(|finding| is_wanted(finding));
    wanted.map(|finding| &finding.message).join("\n")
}

/// One device as ibstat prints it, with a state for each port.
fn ibstat(name: &str, guid: u64, gbps: u16, mask: u32, states: &[&str]) -> String {
    let port_count = states.len();
    let mut text = format!(
        "CA '{name}'\n\tCA type: MT4131\n\tNumber of ports: {port_count}\n\
         \tFirmware version: 40.44.1000\n\tHardware version: 0\n\
         \tNode GUID: {guid:#018x}\n\tSystem image GUID: {guid:#018x}\n"
    );
    for (number, state) in (1..).zip(states) {
        text += &format!(
            "\tPort {number}:\n\t\tState: {state}\n\t\tPhysical state: LinkUp\n\
             \t\tRate: {gbps}\n\t\tBase lid: 7\n\t\tLMC: 0\n\t\tSM lid: 1\n\
             \t\tCapability mask: {mask:#x}\n\t\tPort GUID: {guid:#018x}\n\
             \t\tLink layer: InfiniBand\n"
        );
    }
    text
}

fn two_nics() -> String {
    let first = ibstat("mlx5_0", 0x10, 400, NIC, &["Active"]);
    let second = ibstat("mlx5_1", 0x20, 400, NIC, &["Active"; 2]);
    first + &second
}

#[test]
fn an_ibstat_that_died_is_incomplete() {
    let nics = two_nics();
    let panic =
        "ibpanic: [42] main: stat of IB device 'mlx5_2' failed: No such file or directory\n";
    // Through a pipe, standard error comes first.
    for text in [&format!("{nics}{panic}"), &format!("{panic}{nics}"), panic] {
        let rdma = read(text).rdma;
        let reason = &rdma.coverage.shortfall().unwrap().reason;
        assert!(reason.contains("died at mlx5_2"), "{reason}");
        assert_eq!(problems_in(text), ["UNKNOWN gpudirect.unread"]);
    }
    let other_tool = nics + "ibpanic: [42] main: can't open UMAD port ('mlx5_0')\n";
    assert_eq!(read(&other_tool).rdma.coverage, Coverage::Complete);
}

#[test]
fn an_ibstat_cut_inside_a_device_is_incomplete_and_blames_nothing() {
    let text = two_nics();
    let second = text.find("CA 'mlx5_1").unwrap();
    let between_devices = second - 1..second + "CA '".len();
    for length in "CA 'mlx5_0'".len()..text.len() - 1 {
        if !between_devices.contains(&length) {
            let cut = &text[..length];
            assert_eq!(problems_in(cut), ["UNKNOWN gpudirect.unread"], "{cut}");
        }
    }
}

#[test]
fn an_ibstat_that_went_through_grep_is_not_taken_for_cut() {
    let patterns = ["CA '", "Port 1", "Port 2", "State", "Rate"];
    let grepped: String = two_nics()
        .split_inclusive('\n')
        .filter(|line| patterns.iter().any(|pattern| line.contains(pattern)))
        .collect();
    assert_eq!(read(&grepped).rdma.coverage, Coverage::Complete);
}

fn two_nics_with_planes(last_state: &str) -> String {
    let planes = ["Active", "Active", "Active", last_state];
    [
        ibstat("mlx5_0", 0x10, 800, NIC_WITH_PLANES, &["Active"]),
        ibstat("mlx5_1", 0x20, 800, NIC_WITH_PLANES, &["Active"]),
        ibstat("smi0", 0x10, 200, SMI_DEVICE, &["Active"; 4]),
        ibstat("smi1", 0x20, 200, SMI_DEVICE, &planes),
    ]
    .concat()
}

#[test]
fn planes_in_ibstat_are_not_slow_nics() {
    let healthy = two_nics_with_planes("Active");
    let kinds = read(&healthy).rdma.iter().map(|nic| nic.kind).collect_vec();
    assert_eq!(kinds, [Pf, Pf, Smi, Smi]);
    assert_eq!(problems_in(&healthy), NONE);
    let plane_down = two_nics_with_planes("Down");
    assert_eq!(problems_in(&plane_down), ["WARN fabric.local-down smi1"]);
    let slow_nic = two_nics() + &ibstat("mlx5_2", 0x30, 200, NIC, &["Active"]);
    assert_eq!(problems_in(&slow_nic), ["WARN fabric.local-slow mlx5_2"]);
}

/// The problems in a listing, after an error line for a request that timed out.
fn problems_after_timeout(route: &str, attribute: &str, listing: &str) -> String {
    let text = format!(
        "src/query_smp.c:199; umad (DR path slid 0; dlid 0; {route} Attr {attribute}) \
         bad status 110; timed out\n{listing}"
    );
    messages_in(&text, |finding| finding.status.is_problem())
}

#[test]
fn an_error_line_names_the_port_that_ibnetdiscover_left_out() {
    let topology = fixture("subnet.ibnetdiscover").replace("Switch\t4", "Switch\t8");
    let found = |route, attribute| problems_after_timeout(route, attribute, &topology);
    assert!(found("0,1,7", "0x11:0").starts_with("leaf0000 port 7: up, but"));
    assert!(found("0,1", "0x15:7").contains("stopped answering"));
    assert_eq!(found("0,1", "0xff90:7"), "");
    assert_eq!(found("0,1,3", "0x11:0"), "");
}

#[test]
fn an_error_line_names_its_route_if_the_listing_does_not_say_where_the_sweep_began() {
    for name in ["subnet.ports", "subnet.iblinkinfo"] {
        let found = problems_after_timeout("0,1,7", "0x11:0", &fixture(name));
        let expected = "no answer on 1 route, first on 0,1,7";
        assert!(found.contains(expected), "{name}: {found}");
    }
}

/// The degraded links in a subnet at 2xEDR, where both lines for one link have this remark.
fn degraded_with_remark(remark: &str) -> String {
    let subnet = fixture("subnet.iblinkinfo")
        .replace("53.125 Gbps", "25.78125 Gbps")
        .replace("4X", "2X");
    let mut text = String::new();
    for line in subnet.split_inclusive('\n') {
        if line.contains("\"gpu0000 mlx5_3\"") || line.contains("0x0c42a10300000041") {
            text += &line.replace("Could be 12X ", remark);
        } else {
            text += line;
        }
    }
    messages_in(&text, |finding| finding.rule.id == "fabric.degraded")
}

#[test]
fn could_be_is_what_both_ends_can_do() {
    let link = "leaf0001 port 2 to gpu0000 mlx5_3: running at 2xEDR, but both ends can run";
    for (remark, best) in [
        (" Could be 53.125 Gbps", "2xHDR"),
        ("Could be 4X ", "4xEDR"),
        ("Could be 4X Could be 53.125 Gbps", "4xHDR"),
    ] {
        assert_eq!(degraded_with_remark(remark), format!("{link} {best}"));
    }
    assert_eq!(degraded_with_remark(" "), "");
    assert_eq!(degraded_with_remark("Could be 12X "), "");
}

#[test]
fn ibdiagnets_labels_stand_for_port_numbers() {
    let plain = fixture("subnet.iblinkinfo");
    let labelled = plain
        .replace(" 4    1[", " 4 B17D0F0/0/0/1[")
        .replace(" 6    3[", " 6  1/2/1[");
    assert_eq!(labelled.matches("B17D0F0").count(), 2);
    assert_eq!(labelled.matches("1/2/1").count(), 2);
    assert!(read(&labelled) == read(&plain));
}
