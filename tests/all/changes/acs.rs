//! `setpci-acs`.

use crate::support::{Folder, NONE};
use rdmascope::sim::demo;
use rdmascope::sim::server::ACS_CONTROL;

/// Of the three ports that redirect, only these are between a GPU and a NIC.
const FIXES: &str = "setpci -r -s 0000:17:01.0 ECAP_ACS+0x6.w=0011\n\
    setpci -r -s 0000:4a:00.0 ECAP_ACS+0x6.w=0011\n";

fn redirecting() -> Folder {
    let mut server = demo::healthy().server;
    for port in ["17:01.0", "17:04.0", "4a:00.0"] {
        server.poke(port.parse().unwrap(), ACS_CONTROL, &[0x1d]);
    }
    Folder::with_node(&server.files)
}

#[test]
fn a_dry_run_names_only_the_ports_at_fault_also_from_a_dump() {
    let folder = redirecting();
    let live = folder.on_node("setpci-acs -n").exits(0);
    assert_eq!(live.out, FIXES);
    live.says("Isolation given up").says("ECAP_ACS+0x6.w=001d");
    let dumped = folder.sh("rdmascope --root node dump | rdmascope -F - setpci-acs -n");
    assert_eq!(dumped.exits(0).out, FIXES);
}

#[test]
fn a_fix_is_remembered_for_the_next_boot_and_can_be_undone() {
    let folder = redirecting();
    folder.on_node("setpci-acs --yes").exits(0);
    assert_eq!(folder.on_node("check --json").blamed("fail", ""), NONE);
    folder
        .on_node("cc undo --yes")
        .exits(2)
        .says("nothing to undo");
    folder
        .on_node("write-grub-acs -n")
        .exits(0)
        .says("x0100x1@0000:17:01.0;x0100x1@0000:4a:00.0");
    folder.on_node("setpci-acs --undo --yes").exits(0);
    assert_eq!(folder.on_node("setpci-acs -n").exits(0).out, FIXES);
}

#[test]
fn a_port_above_a_device_that_is_passed_through_needs_force() {
    let folder = redirecting();
    folder
        .sh("ln -sfn ../../vfio-pci node/sys/bus/pci/devices/0000:19:00.0/driver")
        .exits(0);
    folder
        .on_node("setpci-acs --no-virt --yes")
        .exits(2)
        .says("vfio-pci");
    folder
        .on_node("setpci-acs --no-virt --yes --force")
        .exits(0)
        .says("setpci-acs --undo");
}
