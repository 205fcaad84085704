//! `write-grub-acs`, which must never lose an entry or a line, nor claim what the next boot will
//! not do.

use crate::support::pty::Pty;
use crate::support::{Folder, Ran, analyse, snapshot_of};
use rdmascope::change::Refusal;
use rdmascope::change::grub::{self, BootError, BootPlan, DropIn, Installer, MenuUpdate, Request};
use rdmascope::sim::SimulatedNode;
use rdmascope::sim::demo::{self, Scene};
use rdmascope::sim::server::ACS_CONTROL;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const FILE: &str = "node/etc/default/grub.d/config-acs.cfg";
const PORTS: [&str; 2] = ["0000:17:01.0", "0000:4a:00.0"];
const ENTRIES: &str = "x0100x1@0000:17:01.0;x0100x1@0000:4a:00.0";
const MAIN_FILE: &str = "node/etc/default/grub";
const BOOTED: &str = "node/proc/cmdline";
const RELEASE: &str = "node/proc/sys/kernel/osrelease";
const MENU: &str = "node/boot/grub/grub.cfg";

/// ACS control with SV, RR, CR and UF on.
const REDIRECTING: u8 = 0x1d;
/// The same, after RR and CR were cleared by hand.
const CLEARED: u8 = 0x11;

/// A server whose `PORTS` have that ACS control.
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
    node_with(REDIRECTING)
}

fn write(folder: &Folder) -> Ran {
    folder.on_node("write-grub-acs --yes")
}

fn remove(folder: &Folder) -> Ran {
    folder.on_node("write-grub-acs --remove --yes")
}

fn dry_run(folder: &Folder) -> Ran {
    folder.on_node("write-grub-acs -n")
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
        BOOTED,
        "ro pci=config_acs=xx111x1@0000:30:01.0;xx111x1@17:01.0\n",
    );
    folder.write(RELEASE, "6.12.10-amd64\n");
    write(&folder).exits(0).says("only the first entry");
    assert_eq!(
        next_command_line(&folder),
        format!("pci=config_acs={ENTRIES};xx111x1@0000:30:01.0")
    );
    let written = folder.read(FILE);

    folder.write(BOOTED, "ro\n");
    write(&folder).exits(0).says("up to date");
    folder
        .sh("cd node/sys/bus/pci/devices; rm $(grep -l 0x10de */vendor | cut -d / -f 1)")
        .exits(0);
    write(&folder).exits(0).says("up to date");
    assert_eq!(folder.read(FILE), written);
    remove(&folder).exits(0);
    assert_eq!(folder.sh("ls -A node/etc/default/grub.d").exits(0).out, "");
}

#[test]
fn what_an_admin_adds_is_kept() {
    let folder = redirecting();
    write(&folder).exits(0);
    let edited = folder
        .read(FILE)
        .replace("x0100x1@0000:17:01.0", "xx000x0@pci:8086:1234");
    folder.write(
        FILE,
        format!("{edited}GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX iommu=pt\"\n"),
    );
    folder.write(MAIN_FILE, "GRUB_CMDLINE_LINUX='pci=config_acs=1@30:01.0'");
    write(&folder).exits(0);
    let entries = "x0100x1@0000:17:01.0;xx000x0@pci:8086:1234;x0100x1@0000:4a:00.0;1@30:01.0";
    assert_eq!(
        next_command_line(&folder),
        format!("pci=config_acs=1@30:01.0 iommu=pt pci=config_acs={entries}")
    );
    remove(&folder).exits(0);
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
    remove(&folder).exits(2).says("not written by rdmascope");
    write(&folder).exits(2).says("--force");
    assert_eq!(folder.read(FILE), THEIRS);
    folder.on_node("write-grub-acs --yes --force").exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("iommu=pt pci=config_acs={ENTRIES};1@30:01.0")
    );
    remove(&folder).exits(0);
    assert_eq!(folder.sh("cat node/etc/default/grub.d/*").out, THEIRS);
}

fn count_entries(folder: &Folder, flags: &str) -> usize {
    let ran = folder.on_node(&format!("write-grub-acs -n --json {flags}"));
    ran.exits(0).json()["entries"].as_array().unwrap().len()
}

#[test]
fn a_port_that_is_right_only_until_the_next_boot_gets_an_entry() {
    assert_eq!(count_entries(&node_with(CLEARED), ""), 2);

    let booted_with_it = node_with(0);
    booted_with_it.write(BOOTED, "pci=config_acs=xx000x0@15:01.0/00.0/01.0");
    assert_eq!(count_entries(&booted_with_it, ""), 1);

    // With an IOMMU, the kernel turns every redirect on.
    let with_iommu = node_with(0);
    with_iommu
        .sh("ln -s 7 node/sys/bus/pci/devices/0000:19:00.0/iommu_group")
        .exits(0);
    assert_eq!(count_entries(&with_iommu, ""), 16);
}

#[test]
fn a_port_with_no_sign_of_a_redirect_gets_an_entry_only_on_request() {
    let folder = node_with(0);
    dry_run(&folder)
        .exits(0)
        .says("Nothing is written")
        .says("--every-port");
    assert_eq!(count_entries(&folder, ""), 0);
    assert_eq!(count_entries(&folder, "--every-port"), 16);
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
        write(&folder)
            .exits(2)
            .says(&format!("in /etc/default/{file} would override"));
        assert!(!folder.path(FILE).exists());
    }
}

#[test]
fn an_option_elsewhere_that_does_the_job_is_left_to_it() {
    let folder = redirecting();
    folder.write(
        MAIN_FILE,
        format!("GRUB_CMDLINE_LINUX_DEFAULT=\"pci=config_acs='{ENTRIES}'\""),
    );
    write(&folder).exits(0).says("already sets every port");
}

#[test]
fn an_option_that_may_not_reach_the_kernel_is_not_relied_on() {
    let quoted = format!("GRUB_CMDLINE_LINUX=\"pci=config_acs='{ENTRIES}'\"");
    let from_variable = quoted.replace(ENTRIES, "$ACS");
    let cut_short = [
        format!("GRUB_CMDLINE_LINUX='pci=config_acs={ENTRIES}'"),
        "GRUB_CMDLINE_LINUX='ds=nocloud;s=/seed'".to_owned(),
    ];
    let conditional = [
        format!("if [ $(hostname) = other ]; then\n{quoted}\nfi"),
        format!("if true; then {quoted}; else GRUB_CMDLINE_LINUX=ro; fi"),
        format!("[ -e /other ] && export {quoted}"),
        format!("case a in b) ACS='{ENTRIES}' ;; esac\n{from_variable}"),
    ];
    for settings in cut_short {
        assert_refused(&settings, "a ; without quotes");
    }
    for settings in conditional {
        assert_refused(&settings, "a condition");
    }
}

#[track_caller]
fn assert_refused(settings: &str, cause: &str) {
    let folder = redirecting();
    folder.write(MAIN_FILE, settings);
    write(&folder).exits(2).says(cause);
    assert!(!folder.path(FILE).exists());
}

#[test]
fn another_option_may_have_a_condition_and_an_escaped_semicolon() {
    let folder = redirecting();
    folder.write(
        MAIN_FILE,
        "if true; then GRUB_CMDLINE_LINUX='ds=nocloud\\;s=/seed'; fi",
    );
    write(&folder).exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("ds=nocloud;s=/seed pci=config_acs={ENTRIES}")
    );
}

#[test]
fn a_condition_around_our_option_stays_valid_shell() {
    let folder = redirecting();
    write(&folder).exits(0);
    let guarded = format!("if true; then\n{}fi\n", folder.read(FILE));
    folder.write(FILE, &guarded);
    folder
        .on_node("write-grub-acs --yes --virt")
        .exits(2)
        .says("a condition");
    assert_eq!(folder.read(FILE), guarded);
    remove(&folder).exits(0);
    folder.sh(&format!("sh -n {FILE}")).exits(0);
    assert_eq!(next_command_line(&folder), "");
}

#[test]
fn an_old_kernel_gets_the_option_that_it_has_or_a_refusal() {
    let folder = redirecting();
    folder.write(RELEASE, "5.15.0-91-generic\n");
    folder
        .on_node("write-grub-acs --yes --virt")
        .exits(2)
        .says("before 6.11");
    folder
        .on_node("write-grub-acs -n --virt --force")
        .exits(0)
        .says("pci=config_acs=");
    write(&folder).exits(0);
    assert_eq!(
        next_command_line(&folder),
        format!("pci=disable_acs_redir={}", PORTS.join(";"))
    );
    folder.write(RELEASE, "6.12.30\n");
    write(&folder).exits(0).says("up to date");
}

#[test]
fn without_the_folder_or_the_room_nothing_is_written() {
    let folder = redirecting();
    folder.sh("rm -r node/etc/default/grub.d").exits(0);
    write(&folder).exits(0).says("grubby --update-kernel=ALL");
    assert!(!folder.path("node/etc/default/grub.d").exists());
    folder.write(BOOTED, "x".repeat(2000));
    dry_run(&folder).exits(2).says("2048");
}

#[test]
fn the_drop_in_keeps_its_mode_and_its_link_and_a_stream_is_only_written_to() {
    let folder = redirecting();
    let link = format!("install -m 600 /dev/null node/etc/acs; ln -s ../../acs {FILE}");
    folder.sh(&link).exits(0);
    folder.on_node("write-grub-acs --yes --force").exits(0);
    assert!(folder.path(FILE).is_symlink());
    assert!(folder.read("node/etc/acs").contains(ENTRIES));
    assert_eq!(folder.sh("stat -c %a node/etc/acs").out, "600\n");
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
    write(&folder).exits(0);
    folder.write(MENU, "menuentry Debian {\n\tlinux /boot/vmlinuz-6.12 ro\n}");
    dry_run(&folder).exits(0).says("would run update-grub");
    folder.write(
        MENU,
        format!("\tlinux /boot/vmlinuz-6.12 ro pci=config_acs=\"{ENTRIES}\""),
    );
    dry_run(&folder).exits(0).says("up to date");
}

fn install(node: &SimulatedNode) -> Result<MenuUpdate, Refusal> {
    let model = &analyse(snapshot_of(scene_with(REDIRECTING))).model;
    let request = Request {
        with_peers: false,
        every_port: false,
        force: true,
    };
    let drop_in = DropIn::read(node, grub::DEFAULT_FILE)?;
    let plan = BootPlan::to_write(model, Some(node), drop_in, request)?;
    Installer::begin(node, grub::DEFAULT_FILE)?.install(&plan)
}

fn on_update_grub(node: &SimulatedNode, outcome: fn() -> io::Result<()>) {
    node.before_each_write(move |what| match what {
        "update-grub" => outcome(),
        _ => Ok(()),
    });
}

#[test]
fn a_failed_update_grub_puts_the_files_back_and_a_killed_one_is_run_again() {
    const THEIRS: &str = "# someone else's\n";
    let node = SimulatedNode::new(scene_with(REDIRECTING).server.files);
    node.files().put(grub::DEFAULT_FILE, THEIRS);
    let drop_in = || DropIn::read(&node, grub::DEFAULT_FILE).unwrap();
    let before = drop_in();

    on_update_grub(&node, || Err(nix::Error::ENOSPC.into()));
    match install(&node) {
        Err(Refusal::Boot(BootError::RolledBack { cause, .. })) => {
            assert!(matches!(*cause, BootError::UpdateGrubFailed { .. }));
        }
        other => panic!("{other:?}"),
    }
    assert_eq!(drop_in(), before);
    assert!(!grub::is_menu_stale(&node, &before));

    on_update_grub(&node, || resume_unwind(Box::new("killed")));
    catch_unwind(AssertUnwindSafe(|| install(&node))).unwrap_err();
    assert!(drop_in().is_ours());
    assert!(grub::is_menu_stale(&node, &drop_in()));

    on_update_grub(&node, || Ok(()));
    install(&node).unwrap();
    assert_eq!(drop_in().backup.as_deref(), Some(THEIRS));
    assert!(!grub::is_menu_stale(&node, &drop_in()));
}
