//! Which devices `--all` and a profile's lines mean.

use super::{healthy_node, with_second_port};
use crate::support::{Folder, NONE};
use rdmascope::data::vpd::Vpd;
use rdmascope::sim::demo;
use rdmascope::sim::server::cc_params;

/// The changes that the profile would make.
fn dry_run(folder: &Folder, profile: &str) -> String {
    folder
        .on_node(&format!("cc apply {profile} -n"))
        .exits(0)
        .out
}

#[test]
fn a_saved_profile_keeps_a_second_port_apart_from_the_first() {
    let folder = Folder::with_node(&with_second_port("10"));
    folder.on_node("cc save own.conf").exits(0);
    folder
        .on_node("cc apply own.conf --yes")
        .exits(0)
        .says("Nothing to change");
}

/// mlx5_7 says so in its VPD, and mlx5_8 by its board.
fn with_nvswitch_managers() -> Folder {
    let mut server = demo::healthy().server;
    server.put(
        "/sys/class/infiniband/mlx5_8",
        &[("board_id", "MT_0000001121")],
    );
    let vpd = Vpd {
        name: Some("bridge".into()),
        fields: vec![("VA".into(), "MLX:SMDL=SW_MNG".into())],
    };
    let path = format!("{}/vpd", server.nics[7].sysfs_folder());
    server.files.put(&path, vpd.encode());
    Folder::with_node(&server.files)
}

#[test]
fn all_leaves_out_the_functions_that_manage_nvswitches() {
    let folder = with_nvswitch_managers();
    folder.write("profile", "rp_gd = 9");
    for change in ["set rp_gd=10 --all", "apply profile"] {
        let ran = folder.on_node(&format!("cc {change} --yes --json"));
        let changes = ran.exits(0).json()["changes"].to_string();
        let is_changed = ["mlx5_7", "mlx5_8", "mlx5_9"].map(|device| changes.contains(device));
        assert_eq!(is_changed, [false, false, true], "{changes}");
    }
    assert_eq!(folder.on_node("check --json").blamed("warn", "cc."), NONE);
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_7 --yes")
        .exits(0)
        .says("11 -> 10 on mlx5_7");
}

fn swap_in_rdma_class(folder: &Folder, first: &str, second: &str) {
    let script = format!(
        "set -e; cd node/sys/class/infiniband; mv {first} x; mv {second} {first}; mv x {second}"
    );
    folder.sh(&script).exits(0);
}

#[test]
fn a_saved_profile_follows_the_card() {
    let folder = healthy_node();
    folder
        .on_node("cc set rp_gd=10 --dev mlx5_0 --yes")
        .exits(0);
    folder.on_node("cc save tuned").exits(0);
    folder.on_node("cc undo --yes").exits(0);

    // The names change.
    swap_in_rdma_class(&folder, "mlx5_0", "mlx5_1");
    assert_eq!(dry_run(&folder, "tuned"), "rp_gd: 11 -> 10 on mlx5_1\n");

    // The card moves to another slot.
    swap_in_rdma_class(&folder, "mlx5_1/node_guid", "mlx5_2/node_guid");
    assert_eq!(dry_run(&folder, "tuned"), "rp_gd: 11 -> 10 on mlx5_2\n");

    // On another host, only the address is left to go by.
    folder
        .sh("sed -i s/0c42/ffff/ node/sys/class/infiniband/*/node_guid")
        .exits(0);
    assert_eq!(dry_run(&folder, "tuned"), "rp_gd: 11 -> 10 on mlx5_1\n");
}

#[test]
fn mlxconfigs_names_mean_one_port_of_each_card() {
    const ON_SECOND_PORT: &str = "rp_gd: 11 -> 10 on 0000:19:00.1\n";
    let mut server = demo::healthy().server;
    server.put(&cc_params("19:00.1".parse().unwrap()), &[("rp_gd", "11")]);
    let folder = Folder::with_node(&server.files);
    let printed = folder.on_node("cc set RPG_GD_P2=10 --all -n").exits(0);
    assert_eq!(printed.out, ON_SECOND_PORT);

    let command = printed
        .err
        .lines()
        .find(|line| line.contains("mlxconfig -d"));
    folder.write("command", command.unwrap());
    assert_eq!(dry_run(&folder, "command"), ON_SECOND_PORT);

    folder.write("ports", "RPG_GD_P1 = 11\nrp_gd = 10");
    assert_eq!(dry_run(&folder, "ports"), ON_SECOND_PORT);

    folder.write("wrong", "[mlx5_3]\nRPG_GD_P2 = 10");
    folder
        .on_node("cc apply wrong -n")
        .exits(2)
        .says("line 2: RPG_GD_P2 is for port 2");
}

#[test]
fn a_profile_must_have_values_for_each_device_that_is_named() {
    let folder = healthy_node();
    folder.write("other", "[mlx5_3]\nrp_gd = 10");
    folder
        .on_node("cc apply other -n --dev mlx5_2")
        .exits(2)
        .says("holds no values for mlx5_2");
}

#[test]
fn two_sections_for_one_device_must_agree() {
    let folder = healthy_node();
    folder.write("twice", "[mlx5_0]\nrp_gd = 10\n[ib0]\nrp_gd = 9");
    folder
        .on_node("cc apply twice -n")
        .exits(2)
        .says("line 4: line 2 gives mlx5_0 another rp_gd");
}
