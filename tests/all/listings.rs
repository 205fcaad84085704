//! What the InfiniBand tools print when things go wrong, and on newer hardware.

use crate::support::{analyse, fixture, problems};
use rdmascope::data::Coverage;
use rdmascope::data::rdma::DeviceKind;
use rdmascope::formats;
use rdmascope::snapshot::Snapshot;

fn read(text: &str) -> Snapshot {
    formats::read(text.as_bytes()).unwrap()
}

/// One device as ibstat prints it, with a state for each port.
fn ibstat(name: &str, guid: u64, gbps: u16, mask: u32, states: &[&str]) -> String {
    let mut text = format!(
        "CA '{name}'\n\tCA type: MT4131\n\tNumber of ports: {}\n\tFirmware version: 40.44.1000\n\
         \tHardware version: 0\n\tNode GUID: {guid:#018x}\n\tSystem image GUID: {guid:#018x}\n",
        states.len()
    );
    for (number, state) in (1..).zip(states) {
        text += &format!(
            "\tPort {number}:\n\t\tState: {state}\n\t\tPhysical state: LinkUp\n\t\tRate: {gbps}\n\t\tBase lid: 7\n\
             \t\tLMC: 0\n\t\tSM lid: 1\n\t\tCapability mask: {mask:#x}\n\t\tPort GUID: {guid:#018x}\n\
             \t\tLink layer: InfiniBand\n"
        );
    }
    text
}

fn two_nics() -> String {
    ibstat("mlx5_0", 0x10, 400, 0xa751e848, &["Active"])
        + &ibstat("mlx5_1", 0x20, 400, 0xa751e848, &["Active"; 2])
}

#[test]
fn an_ibstat_that_died_is_incomplete() {
    let panic =
        "ibpanic: [42] main: stat of IB device 'mlx5_2' failed: No such file or directory\n";
    // Through a pipe, standard error comes first.
    for text in [
        two_nics() + panic,
        panic.to_owned() + &two_nics(),
        panic.to_owned(),
    ] {
        let snapshot = read(&text);
        assert!(
            snapshot
                .rdma
                .coverage
                .shortfall()
                .unwrap()
                .reason
                .contains("died at mlx5_2")
        );
        assert_eq!(problems(&analyse(snapshot)), ["UNKNOWN gpudirect.unread"]);
    }
    let other_tool = two_nics() + "ibpanic: [42] main: can't open UMAD port ('mlx5_0')\n";
    assert_eq!(read(&other_tool).rdma.coverage, Coverage::Complete);
}

#[test]
fn an_ibstat_cut_inside_a_device_is_incomplete_and_blames_nothing() {
    let text = two_nics();
    let second = text.find("CA 'mlx5_1").unwrap();
    let whole_devices = second - 1..second + "CA '".len();
    for length in
        ("CA 'mlx5_0'".len()..text.len() - 1).filter(|length| !whole_devices.contains(length))
    {
        let found = problems(&analyse(read(&text[..length])));
        assert_eq!(found, ["UNKNOWN gpudirect.unread"], "{}", &text[..length]);
    }
    let is_kept = |line: &&str| {
        ["CA '", "Port 1", "Port 2", "State", "Rate"]
            .iter()
            .any(|word| line.contains(word))
    };
    let grepped = text
        .split_inclusive('\n')
        .filter(is_kept)
        .collect::<String>();
    assert_eq!(read(&grepped).rdma.coverage, Coverage::Complete);
}

#[test]
fn planes_in_ibstat_are_not_slow_nics() {
    let with_planes = |last: &str| {
        let nics = ibstat("mlx5_0", 0x10, 800, 0xa751ec48, &["Active"])
            + &ibstat("mlx5_1", 0x20, 800, 0xa751ec48, &["Active"]);
        let planes = ["Active", "Active", "Active", last];
        read(
            &(nics
                + &ibstat("smi0", 0x10, 200, 0xa750e848, &["Active"; 4])
                + &ibstat("smi1", 0x20, 200, 0xa750e848, &planes)),
        )
    };
    let kinds: Vec<_> = with_planes("Active")
        .rdma
        .iter()
        .map(|device| device.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            DeviceKind::Pf,
            DeviceKind::Pf,
            DeviceKind::Smi,
            DeviceKind::Smi
        ]
    );
    assert!(problems(&analyse(with_planes("Active"))).is_empty());
    assert_eq!(
        problems(&analyse(with_planes("Down"))),
        ["WARN fabric.local-down smi1"]
    );
    let slow_nic = two_nics() + &ibstat("mlx5_2", 0x30, 200, 0xa751e848, &["Active"]);
    assert_eq!(
        problems(&analyse(read(&slow_nic))),
        ["WARN fabric.local-slow mlx5_2"]
    );
}

#[test]
fn an_error_line_names_the_port_that_ibnetdiscover_left_out() {
    let error = |route: &str, attribute: &str| {
        format!(
            "src/query_smp.c:199; umad (DR path slid 0; dlid 0; {route} Attr {attribute}) bad status 110; timed out\n"
        )
    };
    let messages = |text: String| {
        let analysis = analyse(read(&text));
        let found = analysis
            .verdict
            .all()
            .filter(|finding| finding.status.is_problem());
        found
            .map(|finding| finding.message.to_string())
            .collect::<Vec<_>>()
            .join("\n")
    };
    let topology = fixture("subnet.ibnetdiscover").replace("Switch\t4", "Switch\t8");
    assert!(messages(error("0,1,7", "0x11:0") + &topology).starts_with("leaf0000 port 7: up, but"));
    assert!(messages(error("0,1", "0x15:7") + &topology).contains("stopped answering"));
    assert_eq!(messages(error("0,1", "0xff90:7") + &topology), "");
    assert_eq!(messages(error("0,1,3", "0x11:0") + &topology), "");
    // These listings do not say where the sweep began.
    for name in ["subnet.ports", "subnet.iblinkinfo"] {
        assert!(
            messages(error("0,1,7", "0x11:0") + &fixture(name))
                .contains("no answer on 1 route, first on 0,1,7")
        );
    }
}

#[test]
fn could_be_is_what_both_ends_can_do() {
    let found = |remark: &str| {
        let text = fixture("subnet.iblinkinfo")
            .replace("53.125 Gbps", "25.78125 Gbps")
            .replace("4X", "2X");
        let edit = |line: &str| {
            let is_on_link =
                line.contains("\"gpu0000 mlx5_3\"") || line.contains("0x0c42a10300000041");
            if is_on_link {
                line.replace("Could be 12X ", remark)
            } else {
                line.to_owned()
            }
        };
        let analysis = analyse(read(
            &text.split_inclusive('\n').map(edit).collect::<String>(),
        ));
        let failures = analysis
            .verdict
            .all()
            .filter(|finding| finding.rule.id == "fabric.degraded");
        failures
            .map(|finding| finding.message.to_string())
            .collect::<Vec<_>>()
            .join("\n")
    };
    let link = "leaf0001 port 2 to gpu0000 mlx5_3: running at 2xEDR, but both ends can run";
    assert_eq!(found(" Could be 53.125 Gbps"), format!("{link} 2xHDR"));
    assert_eq!(found("Could be 4X "), format!("{link} 4xEDR"));
    assert_eq!(
        found("Could be 4X Could be 53.125 Gbps"),
        format!("{link} 4xHDR")
    );
    assert_eq!([found(" "), found("Could be 12X ")], ["", ""]);
}

#[test]
fn ibdiagnets_labels_stand_for_port_numbers() {
    let plain = fixture("subnet.iblinkinfo");
    let labelled = plain
        .replace(" 4    1[", " 4 B17D0F0/0/0/1[")
        .replace(" 6    3[", " 6  1/2/1[");
    assert!(labelled.matches("B17D0F0").count() == 2 && labelled.matches("1/2/1").count() == 2);
    assert!(read(&labelled) == read(&plain));
}
