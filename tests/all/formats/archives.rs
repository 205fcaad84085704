//! Sosreports, and tars of /sys.

use super::{cables, read};
use crate::support::{Folder, analyse, fixture, problems};
use rdmascope::formats::{self, ReadError};
use rdmascope::sim::demo;

const TAR_BLOCK: usize = 512;

fn tar_of(folder: &Folder, name: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive
        .append_dir_all(format!("{name}-gpu-017"), folder.path(name))
        .unwrap();
    archive.into_inner().unwrap()
}

#[test]
fn a_tar_of_sys_opens_as_the_node_does_unless_it_is_cut() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    let archive = tar_of(&folder, "node");
    assert_eq!(
        problems(&analyse(read(&archive))),
        [
            "FAIL acs.redirect 0000:4a:01.0",
            "FAIL pcie.width 0000:9d:00.0",
            "WARN cc.differs mlx5_3"
        ]
    );
    let between_blocks = archive.len() / 2 / TAR_BLOCK * TAR_BLOCK;
    let inside_a_block = archive.len() / 3 + 100;
    for length in [between_blocks, inside_a_block] {
        let result = formats::read(&archive[..length]);
        assert!(matches!(result, Err(ReadError::Truncated)), "{length}");
    }
}

#[test]
fn a_sosreport_opens_from_its_commands_output() {
    let folder = Folder::new();
    let infiniband = "sos/sos_commands/infiniband";
    let ibstat = "CA 'mlx5_0'\n\tFirmware version: 28.1\n\
        \tPort 1:\n\t\tState: Down\n\t\tLink layer: InfiniBand\n";
    folder.write("sos/sos_commands/pci/lspci_-nnvv", fixture("server.lspci"));
    folder.write(&format!("{infiniband}/ibstat"), ibstat);
    for device in ["mlx5_0", "mlx5_1"] {
        let path = format!("{infiniband}/iblinkinfo_-C_{device}_-P_1");
        folder.write(&path, fixture("subnet.iblinkinfo"));
    }
    folder.write("sos/proc/cmdline", "ro quiet iscsi_password=hunter2\n");
    let snapshot = read(tar_of(&folder, "sos"));
    assert_eq!(cables(&snapshot).len(), 7);
    assert_eq!(
        snapshot.host.command_line.as_deref(),
        Some("ro quiet iscsi_password=*******")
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
fn any_other_archive_must_be_unpacked() {
    let folder = Folder::new();
    folder.write("whole", fixture("server.lspci"));
    folder
        .sh("tar cf - whole | rdmascope -F - check")
        .exits(2)
        .says("Unpack it");
}
