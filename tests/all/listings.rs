//! What the InfiniBand tools print when things go wrong, and on newer hardware.

use crate::support::{analyse, problems};
use rdmascope::formats;
use rdmascope::snapshot::rdma::DeviceKind;
use rdmascope::snapshot::{Coverage, Snapshot};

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
    ibstat("mlx5_0", 0x10, 400, 0xa751e848, &["Active"]) + &ibstat("mlx5_1", 0x20, 400, 0xa751e848, &["Active"; 2])
}

#[test]
fn an_ibstat_that_died_is_incomplete() {
    let panic = "ibpanic: [42] main: stat of IB device 'mlx5_2' failed: No such file or directory\n";
    // Through a pipe, standard error comes first.
    for text in [two_nics() + panic, panic.to_owned() + &two_nics(), panic.to_owned()] {
        let snapshot = read(&text);
        assert!(snapshot.rdma.coverage.shortfall().unwrap().reason.contains("died at mlx5_2"));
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
    for length in ("CA 'mlx5_0'".len()..text.len() - 1).filter(|length| !whole_devices.contains(length)) {
        let found = problems(&analyse(read(&text[..length])));
        assert_eq!(found, ["UNKNOWN gpudirect.unread"], "{}", &text[..length]);
    }
    let is_kept = |line: &&str| ["CA '", "Port 1", "Port 2", "State", "Rate"].iter().any(|word| line.contains(word));
    let grepped = text.split_inclusive('\n').filter(is_kept).collect::<String>();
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
    let kinds: Vec<_> = with_planes("Active").rdma.iter().map(|device| device.kind).collect();
    assert_eq!(kinds, [DeviceKind::Pf, DeviceKind::Pf, DeviceKind::Smi, DeviceKind::Smi]);
    assert!(problems(&analyse(with_planes("Active"))).is_empty());
    assert_eq!(problems(&analyse(with_planes("Down"))), ["WARN fabric.local-down smi1"]);
    let slow_nic = two_nics() + &ibstat("mlx5_2", 0x30, 200, 0xa751e848, &["Active"]);
    assert_eq!(problems(&analyse(read(&slow_nic))), ["WARN fabric.local-slow mlx5_2"]);
}
