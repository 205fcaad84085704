//! Readers: files as people mail them, damaged files, and our own dumps.

use crate::support::{
    Folder, NONE, analyse, findings, fixture, problems, project, seeded, snapshot_of,
};
use flate2::write::GzEncoder;
use itertools::Itertools;
use proptest::prelude::*;
use rdmascope::checks::Status;
use rdmascope::data::{Blob, Coverage};
use rdmascope::formats::{self, ReadError, dump, profile};
use rdmascope::report::{Table, fabric::PortTable, paths::PathTable, pci::PciTable};
use rdmascope::sim::demo;
use rdmascope::snapshot::Snapshot;
use std::collections::BTreeSet;
use std::io::{Read, Write};

const LISTINGS: [&str; 4] = [
    "subnet.ibnetdiscover",
    "subnet.ports",
    "subnet.iblinkinfo",
    "subnet.iblinkinfo-line",
];

fn read(bytes: impl AsRef<[u8]>) -> Snapshot {
    formats::read(bytes.as_ref()).unwrap()
}

fn texts() -> Vec<String> {
    LISTINGS
        .into_iter()
        .chain(["server.lspci"])
        .map(fixture)
        .collect()
}

fn cables(snapshot: &Snapshot) -> BTreeSet<String> {
    let graph = &analyse(snapshot.clone()).model.graph;
    let rate = |link| graph.fabric.port(link).unwrap().rate.unwrap();
    graph
        .links
        .iter()
        .map(|link| {
            format!(
                "{} {} LID {}",
                graph.describe_link(*link),
                rate(*link),
                graph.fabric.node(link.node).lid(link.number)
            )
        })
        .collect()
}

fn as_mailed(text: &str) -> Vec<Vec<u8>> {
    let each_line = |edit: &dyn Fn(&str) -> String| {
        text.lines().map(edit).collect::<Vec<_>>().join("\n") + "\n"
    };
    let texts = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!(
            "Last login: today\n[root@gpu01 ~]# sudo thing -vvv\n{text}[root@gpu01 ~]# \nThanks, Sam\n"
        ),
        text.replace('\t', "    "),
        text.replace('\t', ""),
        text.trim_end().to_owned(),
        text.replace(' ', "\u{a0}"),
        text.replace(" '", " \u{2018}").replace('\'', "\u{2019}"),
        each_line(&|line| format!("\x1b[01;32m{line}\x1b[m\x1b[K")),
        each_line(&|line| format!("> {line}  ")),
        each_line(&|line| format!("{line}\n")),
    ];
    let utf16 = [0xfeff]
        .into_iter()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    texts
        .into_iter()
        .map(String::into_bytes)
        .chain([utf16])
        .collect()
}

#[test]
fn each_listing_of_one_subnet_gives_the_same_cables() {
    let expected = cables(&read(fixture(LISTINGS[0])));
    assert!(
        expected.len() == 7 && expected.contains("leaf0001 port 2 to gpu0000 mlx5_3 4xHDR LID 6"),
        "{expected:?}"
    );
    for name in LISTINGS {
        let snapshot = read(fixture(name));
        assert_eq!(
            (cables(&snapshot), &snapshot.fabric.coverage),
            (expected.clone(), &Coverage::Complete),
            "{name}"
        );
    }
}

#[test]
fn a_mailed_file_gives_the_clean_files_result() {
    for text in texts() {
        for (index, variant) in as_mailed(&text).into_iter().enumerate() {
            assert!(
                read(variant) == read(&text),
                "variant {index} of {}",
                &text[..60]
            );
        }
    }
    let text = fixture("server.lspci");
    for text in [text.to_uppercase(), text.to_lowercase(), text] {
        assert_eq!(
            problems(&analyse(read(text))),
            ["FAIL acs.redirect 0000:02:01.0"]
        );
    }
    let settings = |text: &[u8]| {
        let read = profile::read(
            &formats::read_text(text)
                .unwrap()
                .replace("Last login: today", "")
                .replace("Thanks, Sam", ""),
        )
        .unwrap();
        read.settings
            .into_iter()
            .map(|setting| (setting.device, setting.name.to_lowercase(), setting.value))
            .collect::<Vec<_>>()
    };
    let text = fixture("profile.conf");
    let typed = [
        text.to_uppercase(),
        text.replace(" = ", ": "),
        text.replace(" = ", "\t"),
        text.replace("= 10", "= 010"),
        text.replace("600", "\"0x258\" # hex"),
    ];
    for variant in as_mailed(&text)
        .into_iter()
        .chain(typed.map(String::into_bytes))
    {
        assert_eq!(settings(&variant), settings(text.as_bytes()));
    }
}

#[test]
fn an_ambiguous_profile_names_its_line() {
    for (text, says) in [
        ("rp_gd = 1,0", "line 1"),
        ("\nrp_gd = -1", "line 2"),
        ("rp_gd=10\nRPG_GD=11", "on line 1"),
        ("rp_gd", "line 1"),
        ("rp_time_reset = 3 ms", "line 1"),
    ] {
        assert!(
            profile::read(text).unwrap_err().to_string().contains(says),
            "{text}"
        );
    }
}

#[test]
fn the_odd_forms_of_a_topology_file_are_read() {
    let text = "Chassis 1 (guid 0x10)\n# Spine Nodes\nswitchguid=0x20(20)\t# ISR9288 Spine 1\n\
        Switch\t4 \"S-0000000000000020\"\t\t# \"a \"#\" [1] lid 9\" base port 0 lid 2 lmc 0\n\
        [1](1/1/1)\t\"H-0000000000000030\"[1](31) \t\t# \"\" lid 3 4xFDR10 s=4 w=2 v=4\n\
        [2][ext 7]\t\"S-0000000000000020\"[3](1/3/1)\t\t# \"a\" lid 2 12xXDR\n\
        [3]\t\"S-0000000000000020\"[2][ext 7]\t\t# \"a\" lid 2 12xXDR\n\
        Non-Chassis Nodes\nCa\t2 \"H-0000000000000030\"\t\t# \"\"\n\
        [1](31) \t\"S-0000000000000020\"[1](1/1/1)\t\t# lid 3 lmc 1 \"a\" lid 2 4xFDR10\n";
    let snapshot = read(text);
    let name = "a \"#\" [1] lid 9";
    let expected = [
        format!("{name} port 1 to 0x0000000000000030 port 1 4xFDR10 LID 2"),
        format!("{name} port 2 to {name} port 3 12xXDR LID 2"),
    ];
    assert_eq!(
        (cables(&snapshot), &snapshot.fabric.coverage),
        (expected.into(), &Coverage::Complete)
    );
}

#[test]
fn an_unreadable_line_is_reported_by_its_number() {
    for (name, good, bad) in [
        (LISTINGS[0], "lid 4 4xHDR", "lid 4 4xH"),
        (LISTINGS[1], "4x HDR -", "4x HDR +"),
        (LISTINGS[2], ")==>", ")"),
        ("server.lspci", "Width x16", "Wid"),
    ] {
        let text = fixture(name);
        let number = text.lines().position(|line| line.contains(good)).unwrap() + 1;
        let snapshot = read(text.replacen(good, bad, 1));
        let gap = snapshot
            .fabric
            .coverage
            .shortfall()
            .or(snapshot.pci.coverage.shortfall())
            .unwrap();
        assert!(
            gap.reason
                .contains(&format!("line {number} looks like data")),
            "{name}: {gap}"
        );
    }
}

#[test]
fn a_cut_off_file_is_whole_in_its_cables_or_called_incomplete() {
    for name in LISTINGS {
        let (text, whole) = (fixture(name), cables(&read(fixture(name))));
        for snapshot in (0..text.len())
            .step_by(7)
            .filter_map(|length| formats::parse(&text[..length]).ok())
        {
            // A cut between lines that leaves one switch and its own hosts is a whole fabric, as far as anyone can tell.
            let is_island = snapshot
                .fabric
                .nodes
                .iter()
                .filter(|node| node.is_switch())
                .count()
                == 1
                && name.contains("iblinkinfo");
            assert!(
                snapshot.fabric.coverage != Coverage::Complete
                    || cables(&snapshot) == whole
                    || is_island,
                "{name}: {:?}",
                cables(&snapshot)
            );
        }
    }
    let text = fixture("server.lspci");
    let last_device = text.rfind("\n07:00.0").unwrap();
    let first_bus_line = text.find("\tI/O behind").unwrap();
    for length in (first_bus_line..last_device).step_by(53) {
        let gap = read(&text[..length]).pci.coverage.shortfall().cloned();
        assert!(
            gap.is_some_and(|gap| gap.reason.contains("incomplete")),
            "cut after: {}",
            &text[length - 200..length]
        );
    }
}

#[test]
fn lspci_without_root_or_detail_is_unknown_and_never_fine() {
    let text = fixture("server.lspci");
    let is_header = |line: &&str| !line.starts_with("\t\t") && !line.contains("Capabilities");
    let without_root = text
        .lines()
        .filter(is_header)
        .map(|line| line.replace("\tKernel", "\tCapabilities: <access denied>\n\tKernel"));
    let once_verbose = text
        .lines()
        .filter(|line| !line.starts_with("\t\t"))
        .map(str::to_owned);
    let plain = text
        .lines()
        .filter(|line| !line.starts_with('\t'))
        .map(str::to_owned);
    for lines in [
        without_root.collect::<Vec<_>>(),
        once_verbose.collect(),
        plain.collect(),
    ] {
        let all = findings(&analyse(read(lines.join("\n"))), Status::Ok);
        assert!(
            all[0].starts_with("UNKNOWN acs.unreadable")
                && !all
                    .iter()
                    .any(|line| line.starts_with("OK acs") || line.starts_with("WARN")),
            "{all:?}"
        );
    }
    assert!(matches!(
        formats::parse("\t\tACSCtl:\tSrcValid+ ReqRedir+\n"),
        Err(ReadError::AcsLinesOnly)
    ));
}

#[test]
fn the_lspci_section_of_a_bug_report_is_found_among_the_rest() {
    let (text, rule) = (
        fixture("server.lspci"),
        "____________________________________________\n\n",
    );
    let brief: String = text
        .lines()
        .filter(|line| line.starts_with('0'))
        .map(|line| format!("{line}\n"))
        .collect();
    let report = format!(
        "Start of NVIDIA bug report log file.\n{rule}/usr/bin/lspci -nn\n\n{brief}\n{rule}{text}{rule}dmesg\n[ 1.0] pci 0000:03:00.0: BAR 0\nNUMA node: 7\n"
    );
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(report.as_bytes()).unwrap();
    assert!(read(packed.finish().unwrap()) == read(text));
}

#[test]
fn a_dump_reopens_as_the_same_snapshot() {
    let (snapshot, mut bytes) = (snapshot_of(demo::with_faults()), Vec::new());
    dump::write(&snapshot, &mut bytes).unwrap();
    assert!(read(&bytes) == snapshot);
    assert!(read([b"$ sudo rdmascope dump\n", &bytes[..], b"$ exit\n"].concat()) == snapshot);
}

#[test]
fn a_dump_of_version_1_opens_whole() {
    let bytes = std::fs::read(project("fixtures/dump-v1.json.gz")).unwrap();
    let stored: serde_json::Value =
        serde_json::from_str(&formats::read_text(&bytes[..]).unwrap()).unwrap();
    let snapshot = read(bytes);
    // Every stored value must survive. Blobs are compared by what they hold, since compressors differ.
    fn assert_kept(stored: &serde_json::Value, now: &serde_json::Value, key: &str) {
        match stored {
            serde_json::Value::Object(fields) => fields
                .iter()
                .for_each(|(key, value)| assert_kept(value, &now[key], key)),
            serde_json::Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_kept(item, &now[index], key)),
            _ if matches!(key, "config" | "vpd") => {
                assert!(
                    stored.as_str().unwrap().parse::<rdmascope::data::Blob>()
                        == now.as_str().unwrap().parse()
                )
            }
            _ => assert_eq!(stored, now, "{key}"),
        }
    }
    assert_kept(
        &stored["snapshot"],
        &serde_json::to_value(&snapshot).unwrap(),
        "",
    );
    assert_eq!(
        problems(&analyse(snapshot))[..3],
        [
            "FAIL acs.redirect 0000:4a:01.0",
            "FAIL pcie.width 0000:9d:00.0",
            "FAIL fabric.degraded 0xb8cef60300002040/18"
        ]
    );
}

#[test]
fn a_truncated_foreign_or_newer_file_gets_one_line_that_says_which() {
    let folder = Folder::new();
    folder
        .sh("rdmascope --demo dump -o a.json && rdmascope --demo dump -o a.json.gz")
        .exits(0);
    let cases = [
        ("head -c 5000 a.json", "truncated"),
        ("head -c 5000 a.json; echo", "truncated"),
        ("head -c 5000 a.json.gz", "truncated"),
        ("echo '{\"name\": 1}'", "not an rdmascope dump"),
        ("echo hello", "not an rdmascope dump"),
        ("true", "empty"),
        ("sed 's/\"version\":1/\"version\":2/' a.json", "newer"),
        (
            "echo '{\"format\":\"rdmascope\",\"version\":9,\"other\":[]}'",
            "newer",
        ),
        ("sed 's/\"peer\":\\[1,/\"peer\":[99999,/' a.json", "damaged"),
    ];
    for (make, says) in cases {
        assert_eq!(
            folder
                .sh(&format!("({make}) | rdmascope -F - check"))
                .exits(2)
                .says(says)
                .err
                .lines()
                .count(),
            1
        );
    }
}

#[test]
fn input_past_the_limit_is_refused() {
    let endless = std::io::repeat(b' ').take(formats::TEXT_LIMIT * 2);
    assert!(matches!(
        formats::read(endless),
        Err(ReadError::TooLarge(..))
    ));
    let mut header = tar::Header::new_gnu();
    header.set_path("var/log/huge").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    assert!(matches!(
        formats::read(&header.as_bytes()[..]),
        Err(ReadError::TooLarge(..))
    ));
}

#[test]
fn a_tar_of_sys_and_a_sosreport_open_as_the_node_does() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    let tar_of = |name: &str| {
        let mut archive = tar::Builder::new(Vec::new());
        archive.follow_symlinks(false);
        archive
            .append_dir_all(format!("{name}-gpu-017"), folder.path(name))
            .unwrap();
        archive.into_inner().unwrap()
    };
    let archive = tar_of("node");
    assert_eq!(
        problems(&analyse(read(&archive))),
        [
            "FAIL acs.redirect 0000:4a:01.0",
            "FAIL pcie.width 0000:9d:00.0",
            "WARN cc.differs mlx5_3"
        ]
    );
    for length in [archive.len() / 1024 * 512, archive.len() / 3 + 100] {
        assert!(matches!(
            formats::read(&archive[..length]),
            Err(ReadError::Truncated)
        ));
    }
    folder.write("sos/sos_commands/pci/lspci_-nnvv", fixture("server.lspci"));
    folder.write(
        "sos/sos_commands/infiniband/ibstat",
        "CA 'mlx5_0'\n\tFirmware version: 28.1\n\tPort 1:\n\t\tState: Down\n\t\tLink layer: InfiniBand\n",
    );
    ["0", "1"].iter().for_each(|number| {
        folder.write(
            &format!("sos/sos_commands/infiniband/iblinkinfo_-C_mlx5_{number}_-P_1"),
            fixture(LISTINGS[2]),
        )
    });
    folder.write("sos/proc/cmdline", "ro quiet iscsi_password=hunter2\n");
    let snapshot = read(tar_of("sos"));
    assert_eq!(
        (
            cables(&snapshot).len(),
            snapshot.host.command_line.as_deref()
        ),
        (7, Some("ro quiet iscsi_password=*******"))
    );
    assert_eq!(
        problems(&analyse(snapshot)),
        [
            "FAIL acs.redirect 0000:02:01.0",
            "WARN fabric.local-down mlx5_0"
        ]
    );
}

#[test]
fn files_of_different_parts_combine() {
    let fixtures = project("fixtures").display().to_string();
    let both = Folder::new().sh(&format!(
        "cd '{fixtures}'; rdmascope -F server.lspci check -F subnet.ports --json"
    ));
    assert_eq!(
        (
            both.blamed("fail", "acs."),
            both.blamed("ok", "fabric.duplicate-lid").len()
        ),
        (vec!["0000:02:01.0".to_owned()], 1)
    );
    assert_eq!(both.blamed("unknown", ""), NONE);
    Folder::new()
        .sh(&format!(
            "cd '{fixtures}'; rdmascope -F subnet.ports -F subnet.iblinkinfo check"
        ))
        .exits(2)
        .says("rdmascope diff");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damaged_input_never_panics(seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut samples = texts();
        let mut own = Vec::new();
        dump::write(&read(samples[0].clone() + &samples[4]), &mut own).unwrap();
        samples.extend([String::from_utf8(own).unwrap(), fixture("profile.conf"), fixture("../tests/rig/rdma_topo/grace-dma/dump.json")]);
        let mut bytes = samples.swap_remove(rng.usize(..samples.len())).into_bytes();
        for _ in 0..rng.usize(1..20) {
            let start = rng.usize(..bytes.len());
            let span = start..bytes.len().min(start + rng.usize(1..200));
            match rng.u8(..5) {
                0 => bytes[start] = rng.u8(..),
                1 => drop(bytes.splice(start..start, bytes[span].to_vec())),
                2 if span.len() < bytes.len() => drop(bytes.drain(span)),
                3 => bytes.truncate(start.max(bytes.len() * 9 / 10) + 1),
                _ => bytes[span].iter_mut().filter(|byte| byte.is_ascii_digit()).for_each(|byte| *byte = rng.digit(10) as u8),
            }
        }
        let _ = profile::read(&String::from_utf8_lossy(&bytes));
        if let Ok(snapshot) = formats::read(&bytes[..]) {
            prop_assert!(snapshot.fabric.is_consistent());
            let analysis = analyse(snapshot);
            fn show<T: Table>(table: T) {
                for row in 0..table.count() {
                    table.details(row);
                    T::COLUMNS.iter().for_each(|column| drop((column.cell)(&table, row)));
                }
            }
            show(PortTable::of_fabric(analysis.clone()));
            show(PathTable::new(analysis.clone()));
            show(PciTable::new(analysis.clone(), |_| true, |_| true));
            prop_assert_eq!(rdmascope::diff::on_node(&analysis.model, &analysis.model), []);
        }
    }
}

#[test]
fn two_runs_in_one_file_or_a_filtered_listing_are_never_taken_for_a_whole_one() {
    let reason = |text: String| {
        let snapshot = read(text);
        let gap = snapshot
            .pci
            .coverage
            .shortfall()
            .or(snapshot.fabric.coverage.shortfall());
        gap.map_or(String::new(), |gap| gap.reason.to_string())
    };
    let (server, subnet) = (fixture("server.lspci"), fixture("subnet.ibnetdiscover"));
    assert_eq!(
        [reason(server.repeat(2)), reason(subnet.repeat(2))],
        ["", ""]
    );
    assert!(reason(server.clone() + &server.replace("ReqRedir+", "ReqRedir-")).contains("twice"));
    let recabled = subnet.clone() + &subnet.replace("\"[2]", "\"[7]");
    assert!(reason(recabled.clone()).contains("second sweep"));
    assert_eq!(cables(&read(recabled)), cables(&read(subnet)));
    let endpoints = server
        .split_inclusive("\n\n")
        .filter(|record| !record.contains("bridge"))
        .collect();
    assert!(reason(endpoints).contains("bridges above"));
}

#[test]
fn no_fix_is_planned_from_a_file_that_hides_acs() {
    let folder = Folder::new();
    folder.write("whole", fixture("server.lspci"));
    for filter in ["grep '^0'", "grep -E '^0|ACSCtl'", "head -n 300"] {
        for command in ["setpci-acs", "write-grub-acs"] {
            folder
                .sh(&format!("{filter} whole | rdmascope -F - {command} -n"))
                .exits(2)
                .says("cannot be read");
        }
    }
    folder
        .sh("cp whole dump; rdmascope -F dump check")
        .exits(100);
    folder
        .sh("sed 's/^/gpu01: /' whole | rdmascope -F - check")
        .exits(100);
    folder
        .sh("tar cf - whole | rdmascope -F - check")
        .exits(2)
        .says("Unpack it");
}

#[test]
fn the_order_of_files_makes_no_difference() {
    let folder = Folder::new();
    folder.write(
        "other.topo",
        fixture("subnet.ibnetdiscover")
            .replace("c42a1", "d42a1")
            .replace("b8cef6", "c8cef6"),
    );
    folder.sh(
        "rdmascope --demo dump -o whole; rdmascope --demo dump --hops 1 -o near; rdmascope --demo discover >own.topo",
    );
    for (first, second) in [
        ("whole", "other.topo"),
        ("near", "other.topo"),
        ("near", "own.topo"),
    ] {
        let [forward, backward] = [[first, second], [second, first]].map(|[a, b]| {
            let ran = folder
                .sh(&format!("rdmascope -F {a} -F {b} check --json"))
                .exits(100);
            assert_eq!(ran.blamed("fail", "fabric.no-sm"), NONE, "{a} {b}");
            ["fail", "warn", "unknown", "note", "ok"].map(|status| ran.blamed(status, ""))
        });
        assert_eq!(forward, backward, "{first} {second}");
    }
}

#[test]
fn a_small_file_cannot_stand_for_a_huge_snapshot() {
    let refusal = |text: String| formats::parse(&text).unwrap_err().to_string();
    let dump = |section: &str, list: &str, item: &str, count: usize| {
        let data = format!(r#"{{"{list}":[{}]}}"#, vec![item; count].join(","));
        format!(
            r#"{{"format":"rdmascope","version":1,"snapshot":{{"{section}":{{"coverage":"complete","data":{data}}}}}}}"#
        )
    };
    let with_blob =
        |key: &str, size: usize| format!(r#"{{"{key}":"{}"}}"#, Blob::new(vec![0; size]));
    assert!(formats::parse(&dump("pci", "functions", &with_blob("config", 4096), 2)).is_ok());
    assert!(formats::parse(&dump("pci", "functions", &with_blob("vpd", 32 << 10), 64)).is_ok());
    assert!(refusal(dump("pci", "functions", &with_blob("config", 4097), 2)).contains("4 KiB"));
    assert!(
        refusal(dump("pci", "functions", &with_blob("vpd", 32 << 10), 600)).contains("VPD is over")
    );
    assert!(refusal(dump("pci", "functions", "{}", 70_000)).contains("limit of 65536"));
    assert!(refusal(dump("fabric", "nodes", "{}", 270_000)).contains("limit of 262144"));
    assert!(refusal(dump("fabric", "skipped", "{}", 4_200_000)).contains("JSON objects"));
    assert!(
        refusal(format!(
            r#"[{{"realpath":"","modalias":"","config":"{}"}}]"#,
            Blob::new(vec![0; 4097])
        ))
        .contains("4 KiB")
    );
    for line in ["00:00.0 a: b\n", "CA 'a'\n", "Ca 1 \"H-1\"\n"] {
        assert!(
            refusal(line.repeat(270_000)).contains("limit of 262144"),
            "{line}"
        );
    }
}

#[test]
fn a_tars_long_names_are_refused_before_they_fill_memory() {
    for kind in [
        tar::EntryType::GNULongName,
        tar::EntryType::GNULongLink,
        tar::EntryType::XHeader,
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(1 << 33);
        header.set_cksum();
        let mut endless = std::io::repeat(b'a').take(64 << 20);
        let error = formats::read(header.as_bytes().chain(&mut endless)).unwrap_err();
        assert!(
            error.to_string().contains("a name or header") && endless.limit() > 60 << 20,
            "{error}"
        );
    }
    let with_path = |depth: usize| {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, size) in [
            ("var/log/large".to_owned(), 3 << 20),
            (format!("sys/devices/{}b", "a/".repeat(depth)), 0),
            ("proc/cmdline".to_owned(), 1),
        ] {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            archive
                .append_data(&mut header, path, std::io::repeat(b'x').take(size))
                .unwrap();
        }
        formats::read(&archive.into_inner().unwrap()[..])
    };
    assert!(with_path(100).is_ok());
    assert!(matches!(with_path(3000), Err(ReadError::TooMany(..))));
}

#[test]
fn a_script_log_of_bash_gives_the_plain_files_result() {
    let mut own = Vec::new();
    dump::write(&read(fixture("server.lspci")), &mut own).unwrap();
    let prompt = "\x1b[?2004h\x1b]0;root@gpu01: ~\x07root@gpu01:~# ";
    for text in texts()
        .into_iter()
        .chain([String::from_utf8(own).unwrap(), "CA 'mlx5_0'\n".into()])
    {
        let typed = format!("Script started on 2027-01-02\n{prompt}thing\r\n\x1b[?2004l\r");
        let log = format!(
            "{typed}{}{prompt}exit\r\n\x1b[?2004l\rexit\r\n",
            text.replace('\n', "\r\n")
        );
        assert!(read(log) == read(&text), "{}", &text[..10]);
    }
    let text = fixture("server.lspci");
    assert!(read(format!("\x1b]0;a title that never ends\n{text}")) == read(text));
}

#[test]
fn records_in_a_ticket_end_at_their_fences() {
    let text = fixture("server.lspci");
    let gpus = text
        .split("\n\n")
        .filter(|record| record.contains("3D controller"));
    let ticket: String = gpus
        .map(|record| format!("A card:\n```\n$ lspci -vvv -s\n{record}\n```\n\n"))
        .collect();
    let grepped = "## ACS\n```\n\t\tACSCtl:\tSrcValid+ TransBlk- ReqRedir+ CmpltRedir+ UpstreamFwd+ EgressCtrl- DirectTrans-\n```\n";
    let pci = read(ticket + grepped).pci;
    assert_eq!(
        pci.coverage.shortfall().unwrap().reason.as_str(),
        "the bridges above 0000:03:00.0 are missing, as after lspci -d or -s"
    );
    assert!(
        pci.functions
            .iter()
            .all(|gpu| gpu.decoded.as_ref().unwrap().acs.exists() == Some(false) && !gpu.partial)
    );
}

#[test]
fn an_older_bug_report_gives_links_from_its_hex_and_parents_from_its_drawing() {
    let report = |width: u8| {
        let mut config = [0u8; 256];
        config[..12].copy_from_slice(&[0xde, 0x10, 0xb4, 0x1d, 6, 0, 0x10, 0, 0xa1, 0, 2, 3]);
        config[0x34] = 0x78;
        config[0x78..0x7b].copy_from_slice(&[0x10, 0, 2]);
        config[0x84..0x86].copy_from_slice(&(3u16 | 16 << 4).to_le_bytes());
        config[0x8a..0x8c].copy_from_slice(&(3 | u16::from(width) << 4).to_le_bytes());
        let row = |(index, bytes): (usize, &[u8])| {
            format!("{index:x}0: {:02x}\n", bytes.iter().format(" "))
        };
        let hex: String = config.chunks(16).enumerate().map(row).collect();
        let gpu = "01:00.0 3D controller: NVIDIA Corporation Device 1db4\n";
        read(format!(
            "{gpu}\tCapabilities: [78] Express Endpoint, MSI 00\n{hex}\n________\n\
             -[0000:00]-+-00.0\n           \\-02.0-[01]----00.0\n________\n\
             00:00.0 Host bridge: Intel Corporation\n00:02.0 PCI bridge: Intel Corporation\n{gpu}________\n"
        ))
    };
    let narrow = report(4);
    assert_eq!(narrow.pci.functions[2].parent, "00:02.0".parse().ok());
    assert!(
        !narrow
            .pci
            .coverage
            .shortfall()
            .unwrap()
            .reason
            .contains("root")
    );
    assert_eq!(
        findings(&analyse(narrow), Status::Warn),
        ["WARN pcie.width 0000:01:00.0"]
    );
    assert_eq!(findings(&analyse(report(16)), Status::Warn), NONE);
}
