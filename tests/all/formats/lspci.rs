//! The output of `lspci`: filtered, cut, and among other text.

use super::{read, shortfall};
use crate::support::{Folder, NONE, analyse, findings, fixture};
use flate2::write::GzEncoder;
use itertools::Itertools;
use rdmascope::checks::Status;
use rdmascope::data::Coverage;
use rdmascope::data::pci::Fact;
use rdmascope::formats::{self, ReadError};
use std::io::Write;

fn server_lines(is_kept: fn(&str) -> bool) -> String {
    let text = fixture("server.lspci");
    text.lines().filter(|line| is_kept(line)).join("\n")
}

#[test]
fn lspci_that_is_cut_before_its_last_device_is_incomplete() {
    let text = fixture("server.lspci");
    let first_bus_line = text.find("\tI/O behind").unwrap();
    let last_device = text.rfind("\n07:00.0").unwrap();
    for length in (first_bus_line..last_device).step_by(53) {
        let reason = shortfall(&read(&text[..length]));
        let place = &text[length - 200..length];
        assert!(reason.contains("incomplete"), "cut after: {place}");
    }
}

#[test]
fn lspci_without_root_or_detail_is_unknown_and_never_fine() {
    let without_root =
        server_lines(|line| !line.starts_with("\t\t") && !line.contains("Capabilities"))
            .replace("\tKernel", "\tCapabilities: <access denied>\n\tKernel");
    let once_verbose = server_lines(|line| !line.starts_with("\t\t"));
    let plain = server_lines(|line| !line.starts_with('\t'));
    for text in [without_root, once_verbose, plain] {
        let all = findings(&analyse(read(text)), Status::Ok);
        assert!(all[0].starts_with("UNKNOWN acs.unreadable"), "{all:?}");
        for finding in &all {
            assert!(!finding.starts_with("OK acs"), "{all:?}");
            assert!(!finding.starts_with("WARN"), "{all:?}");
        }
    }
}

#[test]
fn acs_lines_with_no_addresses_are_refused() {
    let result = formats::parse("\t\tACSCtl:\tSrcValid+ ReqRedir+\n");
    assert!(matches!(result, Err(ReadError::AcsLinesOnly)));
}

#[test]
fn a_second_run_is_reported_only_if_it_differs() {
    let server = fixture("server.lspci");
    assert_eq!(read(server.repeat(2)).pci.coverage, Coverage::Complete);
    let changed = server.replace("ReqRedir+", "ReqRedir-");
    assert!(shortfall(&read(server + &changed)).contains("twice"));
}

#[test]
fn a_listing_without_its_bridges_is_not_taken_for_a_whole_one() {
    let endpoints: String = fixture("server.lspci")
        .split_inclusive("\n\n")
        .filter(|record| !record.contains("bridge"))
        .collect();
    assert!(shortfall(&read(endpoints)).contains("bridges above"));
}

#[test]
fn no_fix_is_planned_from_a_file_that_hides_acs() {
    let folder = Folder::new();
    folder.write("whole", fixture("server.lspci"));
    for filter in ["grep '^0'", "grep -E '^0|ACSCtl'", "head -n 300"] {
        for command in ["setpci-acs", "write-grub-acs"] {
            let script = format!("{filter} whole | rdmascope -F - {command} -n");
            folder.sh(&script).exits(2).says("cannot be read");
        }
    }
}

#[test]
fn lspci_is_read_under_a_commands_name_and_with_a_host_label() {
    let folder = Folder::new();
    folder.write("dump", fixture("server.lspci"));
    for script in [
        "rdmascope -F dump check --json",
        "sed 's/^/gpu01: /' dump | rdmascope -F - check --json",
    ] {
        let ran = folder.sh(script).exits(100);
        assert_eq!(ran.blamed("fail", ""), ["0000:02:01.0"], "{script}");
    }
}

#[test]
fn the_lspci_section_of_a_bug_report_is_found_among_the_rest() {
    let text = fixture("server.lspci");
    let brief = server_lines(|line| line.starts_with('0'));
    let rule = "____________________________________________\n\n";
    let report = format!(
        "Start of NVIDIA bug report log file.\n\
         {rule}/usr/bin/lspci -nn\n\n{brief}\n\n\
         {rule}{text}\
         {rule}dmesg\n[ 1.0] pci 0000:03:00.0: BAR 0\nNUMA node: 7\n"
    );
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(report.as_bytes()).unwrap();
    assert!(read(packed.finish().unwrap()) == read(text));
}

#[test]
fn records_in_a_ticket_end_at_their_fences() {
    let mut ticket = String::new();
    for record in fixture("server.lspci").split("\n\n") {
        if record.contains("3D controller") {
            ticket += &format!("A card:\n```\n$ lspci -vvv -s\n{record}\n```\n\n");
        }
    }
    ticket += "## ACS\n```\n\t\tACSCtl:\tSrcValid+ TransBlk- ReqRedir+ CmpltRedir+ UpstreamFwd+ \
        EgressCtrl- DirectTrans-\n```\n";
    let snapshot = read(ticket);
    assert_eq!(
        shortfall(&snapshot),
        "the bridges above 0000:03:00.0 are missing, as after lspci -d or -s"
    );
    for gpu in &snapshot.pci.functions {
        assert_eq!(gpu.decoded.as_ref().unwrap().acs, Fact::Absent);
        assert!(!gpu.partial);
    }
}

/// A Gen3 x16 GPU's standard config space, as `lspci -xxx` prints it.
fn gpu_hex(active_width: u16) -> String {
    const CAPABILITY_POINTER: usize = 0x34;
    const EXPRESS: usize = 0x78;
    const LINK_CAPABILITIES: usize = EXPRESS + 0x0c;
    const LINK_STATUS: usize = EXPRESS + 0x12;
    let gen3 = |width: u16| (3 | width << 4).to_le_bytes();
    let mut config = [0u8; 256];
    config[..12].copy_from_slice(&[0xde, 0x10, 0xb4, 0x1d, 6, 0, 0x10, 0, 0xa1, 0, 2, 3]);
    config[CAPABILITY_POINTER] = EXPRESS as u8;
    config[EXPRESS..][..3].copy_from_slice(&[0x10, 0, 2]);
    config[LINK_CAPABILITIES..][..2].copy_from_slice(&gen3(16));
    config[LINK_STATUS..][..2].copy_from_slice(&gen3(active_width));
    let mut hex = String::new();
    for (index, row) in config.chunks(16).enumerate() {
        hex += &format!("{index:x}0: {:02x}\n", row.iter().format(" "));
    }
    hex
}

fn older_bug_report(active_width: u16) -> String {
    let gpu = "01:00.0 3D controller: NVIDIA Corporation Device 1db4\n";
    let hex = gpu_hex(active_width);
    format!(
        "{gpu}\tCapabilities: [78] Express Endpoint, MSI 00\n{hex}\n________\n\
         -[0000:00]-+-00.0\n           \\-02.0-[01]----00.0\n________\n\
         00:00.0 Host bridge: Intel Corporation\n\
         00:02.0 PCI bridge: Intel Corporation\n{gpu}________\n"
    )
}

#[test]
fn an_older_bug_report_gives_links_from_its_hex_and_parents_from_its_drawing() {
    let narrow = read(older_bug_report(4));
    let bridge = "00:02.0".parse().unwrap();
    assert_eq!(narrow.pci.functions[2].parent, Some(bridge));
    let reason = shortfall(&narrow);
    assert!(
        reason.contains("without -vv") && !reason.contains("root"),
        "{reason}"
    );
    assert_eq!(
        findings(&analyse(narrow), Status::Warn),
        ["WARN pcie.width 0000:01:00.0"]
    );
    let wide = read(older_bug_report(16));
    assert_eq!(findings(&analyse(wide), Status::Warn), NONE);
}
