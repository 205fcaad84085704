//! How sections are read: from a node or its archive, by the worker's timers, and under `--debug`.

use crate::support::{Folder, NONE, analyse, problems};
use rdmascope::backend::worker::{Setup, Update, Worker};
use rdmascope::backend::{Node, Source};
use rdmascope::files::Disk;
use rdmascope::report::Analysis;
use rdmascope::sim::demo;
use rdmascope::snapshot::{Part, SectionId, Snapshot};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const SYMBOL_ERRORS: &str = "node/sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error";

fn dump_of(folder: &Folder, source: &str) -> Snapshot {
    let dump = folder.sh(&format!("rdmascope {source} dump")).exits(0).out;
    rdmascope::formats::read(dump.as_bytes()).unwrap()
}

#[test]
fn an_archive_of_an_arm_guest_gives_what_its_tree_does() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    folder.write(
        "node/proc/cpuinfo",
        "CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n",
    );
    folder.write("node/sys/class/dmi/id/sys_vendor", "QEMU\n");
    folder.write("node/usr/share/misc/pci.ids", "\n10de  Maker of GPUs\n");
    folder.sh("tar czf node.tgz node").exits(0);

    let from_tree = dump_of(&folder, "--root node");
    let from_archive = dump_of(&folder, "-F node.tgz");
    assert!(from_archive.host.guest);
    for section in [
        SectionId::Host,
        SectionId::Pci,
        SectionId::Rdma,
        SectionId::Congestion,
    ] {
        assert!(from_tree.status(section).coverage.has_data(), "{section:?}");
        assert!(from_archive.agrees_on(section, &from_tree), "{section:?}");
    }
    assert_eq!(from_archive.activity[0].ports, from_tree.activity[0].ports);
}

fn wait_for(updates: &Receiver<Update>, is_wanted: impl Fn(&Analysis) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        let update = updates.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        if let Update::Data(analysis) = update.expect("no such analysis came")
            && is_wanted(&analysis)
        {
            return;
        }
    }
}

#[test]
fn rising_errors_are_seen_with_no_section_on_screen() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    folder.write(SYMBOL_ERRORS, "0\n");
    let node = Node::on_disk(
        Disk::under(&folder.path("node")).unwrap(),
        Default::default(),
    );
    let setup = Setup {
        source: Source::Node(node.into()),
        options: Default::default(),
        hops: None,
        baselines: Vec::new(),
        accepted: Default::default(),
    };
    let (sender, updates) = mpsc::channel();
    let _worker = Worker::start(setup, move |update| {
        let _ = sender.send(update);
    });
    wait_for(&updates, |analysis| {
        !analysis.model.snapshot.activity.is_empty()
    });
    folder.write(SYMBOL_ERRORS, "40\n");
    wait_for(&updates, |analysis| {
        problems(analysis).contains(&"FAIL fabric.errors mlx5_0".to_owned())
    });
}

#[test]
fn pcie_errors_are_measured_from_the_first_count_or_from_a_reset() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let node = Node::on_disk(
        Disk::under(&folder.path("node")).unwrap(),
        Default::default(),
    );
    let source = Source::Node(node.into());
    let found_at = |count: u64, part: Part| {
        let port = "node/sys/bus/pci/devices/0000:15:01.0";
        folder.write(&format!("{port}/aer_dev_correctable"), "TOTAL_ERR_COR 0");
        folder.write(
            &format!("{port}/aer_dev_nonfatal"),
            format!("TOTAL_ERR_NONFATAL {count}"),
        );
        problems(&analyse(source.collect(&[part]).unwrap()))
    };
    let rising = ["FAIL pcie.errors 0000:15:01.0"];
    assert_eq!(found_at(500, Part::PCI), NONE);
    assert_eq!(found_at(501, Part::PCI), rising);
    assert_eq!(found_at(501, Part::PCI), rising);
    assert_eq!(found_at(0, Part::PCI), NONE);
    assert_eq!(found_at(100, Part::PCI), rising);
    assert_eq!(found_at(100, SectionId::Pci.declaration().thorough), NONE);
}

#[test]
fn the_debug_log_names_what_was_read_and_holds_no_secret() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    folder.write("node/proc/cmdline", "ro rootpw=hunter2");
    folder.write("node/etc/infiniband-diags/ibdiag.conf", "m_key=0x5ec2e7\n");
    let quiet = folder.on_node("check").exits(3);
    let logged = folder.on_node("check --debug").exits(3);
    assert_eq!(logged.out, quiet.out);
    assert!(!quiet.err.contains("debug:"));
    let logged = logged
        .says("opened /proc/cmdline")
        .says("opened /etc/infiniband-diags/ibdiag.conf")
        .says("cannot open /var/cache/opensm/guid2mkey")
        .says("read the PCI tree");
    for secret in ["hunter2", "5ec2e7", "6210279"] {
        assert!(!logged.err.contains(secret), "{secret}");
    }
}
