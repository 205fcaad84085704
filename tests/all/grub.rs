//! `write-grub-acs`, which must never lose an entry or a line, nor claim what the next boot will not do.

use crate::support::pty::Pty;
use crate::support::{Folder, analyse, snapshot_of};
use rdmascope::change::Refusal;
use rdmascope::change::grub::{self, BootPlan, DropIn, Installer, Request};
use rdmascope::sim::SimulatedNode;
use rdmascope::sim::demo::{self, Scene};
use rdmascope::sim::server::ACS_CONTROL;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const FILE: &str = "node/etc/default/grub.d/config-acs.cfg";
const PORTS: [&str; 2] = ["0000:17:01.0", "0000:4a:00.0"];
const ENTRIES: &str = "x0100x1@0000:17:01.0;x0100x1@0000:4a:00.0";

fn scene_with(control: u8) -> Scene {
    let mut scene = demo::healthy();
    for port in PORTS {
        scene
            .server
            .poke(port.parse().unwrap(), ACS_CONTROL, &[control]);
    }
    scene
}

fn node_with(control: u8) -> Folder {
    Folder::with_node(&scene_with(control).server.files)
}

fn redirecting() -> Folder {
    node_with(0x1d)
}

/// What the kernel would get, from the settings run as `update-grub` runs them.
fn next_command_line(folder: &Folder) -> String {
    let script =
        "cd node/etc/default; for file in grub grub.d/*.cfg; do [ ! -e $file ] || . ./$file; done
        eval echo \"$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT\"";
    folder.sh(script).exits(0).out.trim().to_owned()
}

#[test]
fn entries_outlast_a_second_run_and_a_gpu_that_is_off_the_bus() {
    let folder = redirecting();
    folder.write(
        "node/proc/cmdline",
        "ro pci=config_acs=xx111x1@0000:30:01.0;xx111x1@17:01.0\n",
    );
    folder.write("node/proc/sys/kernel/osrelease", "6.12.10-amd64\n");
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("only the first entry");
    assert_eq!(
        next_command_line(&folder),
        format!("pci=config_acs={ENTRIES};xx111x1@0000:30:01.0")
    );
    let written = folder.read(FILE);

    folder.write("node/proc/cmdline", "ro\n");
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("up to date");
    folder
        .sh("cd node/sys/bus/pci/devices; rm $(grep -l 0x10de */vendor | cut -d / -f 1)")
        .exits(0);
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("up to date");
    assert_eq!(folder.read(FILE), written);
    folder.on_node("write-grub-acs --remove --yes").exits(0);
    assert_eq!(folder.sh("ls -A node/etc/default/grub.d").out, "");
}

#[test]
fn what_an_admin_adds_is_kept() {
    let folder = redirecting();
    folder.on_node("write-grub-acs --yes").exits(0);
    let edited = folder
        .read(FILE)
        .replace("x0100x1@0000:17:01.0", "xx000x0@pci:8086:1234");
    folder.write(
        FILE,
        format!("{edited}GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX iommu=pt\"\n"),
    );
    folder.write(
        "node/etc/default/grub",
        "GRUB_CMDLINE_LINUX='pci=config_acs=1@30:01.0'",
    );
    folder.on_node("write-grub-acs --yes").exits(0);
    let entries = "x0100x1@0000:17:01.0;xx000x0@pci:8086:1234;x0100x1@0000:4a:00.0;1@30:01.0";
    assert_eq!(
        next_command_line(&folder),
        format!("pci=config_acs=1@30:01.0 iommu=pt pci=config_acs={entries}")
    );
    folder.on_node("write-grub-acs --remove --yes").exits(0);
    assert_eq!(
        next_command_line(&folder),
        "pci=config_acs=1@30:01.0 iommu=pt"
    );
}

#[test]
fn someone_elses_file_needs_force_keeps_its_lines_and_comes_back() {
    const THEIRS: &str =
        "# someone else's\nGRUB_CMDLINE_LINUX=\"iommu=pt pci=config_acs=1@30:01.0\"\n";
    let folder = redirecting();
    folder.write(FILE, THEIRS);
    folder.on_node("write-grub-acs --remove --yes").exits(2);
    folder
        .on_node("write-grub-acs --yes")
        .exits(2)
        .says("--force");
    assert_eq!(folder.read(FILE), THEIRS);
    folder.on_node("write-grub-acs --yes --force").exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("iommu=pt pci=config_acs={ENTRIES};1@30:01.0")
    );
    folder.on_node("write-grub-acs --remove --yes").exits(0);
    assert_eq!(folder.sh("cat node/etc/default/grub.d/*").out, THEIRS);
}

#[test]
fn a_port_that_is_right_only_until_the_next_boot_gets_an_entry() {
    let entries = |folder: &Folder, flags: &str| {
        let json = folder
            .on_node(&format!("write-grub-acs -n --json {flags}"))
            .exits(0)
            .json();
        json["entries"].as_array().unwrap().len()
    };
    assert_eq!(
        entries(&node_with(0x11), ""),
        2,
        "redirects cleared by hand"
    );

    let booted_with_it = node_with(0);
    booted_with_it.write(
        "node/proc/cmdline",
        "pci=config_acs=xx000x0@15:01.0/00.0/01.0",
    );
    assert_eq!(entries(&booted_with_it, ""), 1);

    let with_iommu = node_with(0);
    with_iommu
        .sh("ln -s 7 node/sys/bus/pci/devices/0000:19:00.0/iommu_group")
        .exits(0);
    assert_eq!(
        entries(&with_iommu, ""),
        16,
        "the kernel turns every redirect on"
    );

    let no_trace = node_with(0);
    no_trace
        .on_node("write-grub-acs -n")
        .says("Nothing is written")
        .says("--every-port");
    assert_eq!(
        [entries(&no_trace, ""), entries(&no_trace, "--every-port")],
        [0, 16]
    );
}

#[test]
fn an_option_that_would_override_ours_is_named() {
    for (file, setting) in [
        (
            "grub",
            "GRUB_CMDLINE_LINUX_DEFAULT=\"quiet pci=config_acs=1@30:01.0\"",
        ),
        (
            "grub.d/site.cfg",
            "GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX pci=config_acs=1@30:01.0\"",
        ),
        ("grub.d/site.cfg", "GRUB_CMDLINE_LINUX=quiet"),
    ] {
        let folder = redirecting();
        folder.write(&format!("node/etc/default/{file}"), setting);
        folder
            .on_node("write-grub-acs --yes")
            .exits(2)
            .says(&format!("in /etc/default/{file} would override"));
        assert!(!folder.path(FILE).exists());
    }
    let folder = redirecting();
    folder.write(
        "node/etc/default/grub",
        format!("GRUB_CMDLINE_LINUX_DEFAULT=\"pci=config_acs='{ENTRIES}'\""),
    );
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("already sets every port");
}

#[test]
fn an_option_that_may_not_reach_the_kernel_is_not_relied_on() {
    let quoted = format!("GRUB_CMDLINE_LINUX=\"pci=config_acs='{ENTRIES}'\"");
    for (setting, cause) in [
        (
            format!("GRUB_CMDLINE_LINUX='pci=config_acs={ENTRIES}'"),
            "a ; without quotes",
        ),
        (
            "GRUB_CMDLINE_LINUX='ds=nocloud;s=/seed'".to_owned(),
            "a ; without quotes",
        ),
        (
            format!("if [ $(hostname) = other ]; then\n{quoted}\nfi"),
            "a condition",
        ),
        (
            format!("if true; then {quoted}; else GRUB_CMDLINE_LINUX=ro; fi"),
            "a condition",
        ),
        (format!("[ -e /other ] && export {quoted}"), "a condition"),
        (
            format!(
                "case a in b) ACS='{ENTRIES}' ;; esac\n{}",
                quoted.replace(ENTRIES, "$ACS")
            ),
            "a condition",
        ),
    ] {
        let folder = redirecting();
        folder.write("node/etc/default/grub", setting);
        folder.on_node("write-grub-acs --yes").exits(2).says(cause);
        assert!(!folder.path(FILE).exists());
    }
    let folder = redirecting();
    folder.write(
        "node/etc/default/grub",
        "if true; then GRUB_CMDLINE_LINUX='ds=nocloud\\;s=/seed'; fi",
    );
    folder.on_node("write-grub-acs --yes").exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("ds=nocloud;s=/seed pci=config_acs={ENTRIES}")
    );
}

#[test]
fn a_condition_around_our_option_stays_valid_shell() {
    let folder = redirecting();
    folder.on_node("write-grub-acs --yes").exits(0);
    let guarded = format!("if true; then\n{}fi\n", folder.read(FILE));
    folder.write(FILE, &guarded);
    folder
        .on_node("write-grub-acs --yes --virt")
        .exits(2)
        .says("a condition");
    assert_eq!(folder.read(FILE), guarded);
    folder.on_node("write-grub-acs --remove --yes").exits(0);
    folder.sh(&format!("sh -n {FILE}")).exits(0);
    assert_eq!(next_command_line(&folder), "");
}

#[test]
fn an_old_kernel_gets_the_option_that_it_has_or_a_refusal() {
    let folder = redirecting();
    folder.write("node/proc/sys/kernel/osrelease", "5.15.0-91-generic\n");
    folder
        .on_node("write-grub-acs --yes --virt")
        .exits(2)
        .says("before 6.11");
    folder
        .on_node("write-grub-acs -n --virt --force")
        .exits(0)
        .says("pci=config_acs=");
    folder.on_node("write-grub-acs --yes").exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("pci=disable_acs_redir={}", PORTS.join(";"))
    );
    folder.write("node/proc/sys/kernel/osrelease", "6.12.30\n");
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("up to date");
}

#[test]
fn without_the_folder_or_the_room_nothing_is_written() {
    let folder = redirecting();
    folder.sh("rm -r node/etc/default/grub.d").exits(0);
    folder
        .on_node("write-grub-acs --yes")
        .exits(0)
        .says("grubby --update-kernel=ALL");
    assert!(!folder.path("node/etc/default/grub.d").exists());
    folder.write("node/proc/cmdline", "x".repeat(2000));
    folder.on_node("write-grub-acs -n").exits(2).says("2048");
}

#[test]
fn the_drop_in_keeps_its_mode_and_its_link_and_a_stream_is_only_written_to() {
    let folder = redirecting();
    folder
        .sh(&format!(
            "install -m 600 /dev/null node/etc/acs; ln -s ../../acs {FILE}"
        ))
        .exits(0);
    folder.on_node("write-grub-acs --yes --force").exits(0);
    assert_eq!(
        folder
            .sh(&format!("test -L {FILE} && stat -c %a node/etc/acs"))
            .out,
        "600\n"
    );
    folder
        .sh("echo old >log; rdmascope --root node write-grub-acs --output /dev/stdout >>log")
        .exits(0);
    assert_eq!(folder.read("log"), format!("old\n{}", folder.read(FILE)));
}

#[test]
fn the_lock_is_held_over_the_question_and_an_edit_meanwhile_is_kept() {
    let folder = redirecting();
    folder.write(
        "node/etc/default/grub.d/.rdmascope-Ab12Cd",
        "left by a kill",
    );
    let mut pty = Pty::start(
        &folder.command("rdmascope --root node write-grub-acs"),
        (200, 24),
    );
    pty.wait_for("Go ahead?");
    folder
        .sh("flock -n node/run/rdmascope/grub.lock true")
        .exits(1);
    folder.on_node("cc set rp_gd=10 --all --yes").exits(0);
    folder.write(FILE, "# written meanwhile\n");
    pty.press("y\r").wait_for("changed meanwhile");
    assert_eq!(
        folder.sh("cd node/etc/default/grub.d; cat $(ls -A)").out,
        "# written meanwhile\n"
    );
}

#[test]
fn a_menu_without_the_option_is_not_up_to_date() {
    let folder = redirecting();
    folder.on_node("write-grub-acs --yes").exits(0);
    folder.write(
        "node/boot/grub/grub.cfg",
        "menuentry Debian {\n\tlinux /boot/vmlinuz-6.12 ro\n}",
    );
    folder
        .on_node("write-grub-acs -n")
        .exits(0)
        .says("would run update-grub");
    folder.write(
        "node/boot/grub/grub.cfg",
        format!("\tlinux /boot/vmlinuz-6.12 ro pci=config_acs=\"{ENTRIES}\""),
    );
    folder
        .on_node("write-grub-acs -n")
        .exits(0)
        .says("up to date");
}

fn install(node: &SimulatedNode) -> Result<bool, Refusal> {
    let model = &analyse(snapshot_of(scene_with(0x1d))).model;
    let request = Request {
        with_peers: false,
        every_port: false,
        force: true,
    };
    let plan = BootPlan::to_write(
        model,
        Some(node),
        DropIn::read(node, grub::DEFAULT_FILE)?,
        request,
    )?;
    Installer::begin(node, grub::DEFAULT_FILE)?.install(&plan)
}

#[test]
fn a_failed_update_grub_puts_the_files_back_and_a_killed_one_is_run_again() {
    let node = SimulatedNode::new(scene_with(0x1d).server.files);
    node.files().put(grub::DEFAULT_FILE, "# someone else's\n");
    let drop_in = || DropIn::read(&node, grub::DEFAULT_FILE).unwrap();
    let before = drop_in();

    node.before_each_write(|what| {
        if what == "update-grub" {
            Err(nix::Error::ENOSPC.into())
        } else {
            Ok(())
        }
    });
    assert!(install(&node).unwrap_err().0.contains("update-grub failed"));
    assert!(drop_in() == before && !grub::is_menu_stale(&node, &before));

    node.before_each_write(|what| {
        if what == "update-grub" {
            resume_unwind(Box::new("killed"))
        } else {
            Ok(())
        }
    });
    catch_unwind(AssertUnwindSafe(|| install(&node))).unwrap_err();
    assert!(drop_in().is_ours() && grub::is_menu_stale(&node, &drop_in()));

    node.before_each_write(|_| Ok(()));
    install(&node).unwrap();
    assert!(drop_in().backup == before.text && !grub::is_menu_stale(&node, &drop_in()));
}
