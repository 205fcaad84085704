//! The real binary in a pseudo-terminal.

use crate::support::Folder;
use crate::support::pty::Pty;
use rdmascope::sim::demo;
use std::time::Duration;

/// Runs `command`, then reports whether the terminal's settings are as they were.
fn watched(folder: &Folder, command: &str) -> Pty {
    let script = format!(
        "trap : INT; before=$(stty -g); {command}; echo exit $?; \
         [ $before = $(stty -g) ] && echo restored; sleep 60"
    );
    Pty::start(&folder.command(&script), (80, 24))
}

#[track_caller]
fn assert_restored(pty: &mut Pty, exit: u8) {
    pty.wait_for(&format!("exit {exit}\nrestored"));
    assert!(!pty.parser.screen().alternate_screen());
    assert!(!pty.parser.screen().hide_cursor());
}

#[test]
fn sees_a_finding_edits_saves_quits_and_reopens() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    folder.write("taken.json", "precious");
    let mut pty = watched(&folder, "rdmascope --root node");
    pty.wait_for("LIVE")
        .press("5")
        .wait_for("ACS on switch port 0000:4a:01.0");
    pty.press("4")
        .wait_for("rp_time_reset")
        .press("jje450\r")
        .wait_for("rp_time_reset: 300 -> 450 on mlx5_0");
    pty.press("y")
        .wait_for("written and read back")
        .wait_for("*450")
        .wait_for("a change");
    pty.press("l")
        .wait_for("Effect on mlx5_1")
        .wait_until("no mark", |screen| !screen.contains("a change"));
    assert_eq!(
        folder.read("node/sys/kernel/debug/mlx5/0000:19:00.0/cc_params/rp_time_reset"),
        "450\n"
    );
    pty.press("staken.json\r")
        .wait_for("exists already")
        .press("\r")
        .wait_until("no question", |screen| !screen.contains("exists already"));
    pty.press("snode.json.gz\r").wait_for("Saved node.json.gz");
    pty.press("u")
        .wait_for("450 -> 300")
        .press("y")
        .wait_until("the old value", |screen| !screen.contains("450"))
        .press("q");
    assert_restored(&mut pty, 0);
    assert_eq!(folder.read("taken.json"), "precious");

    let mut pty = watched(&folder, "rdmascope node.json.gz");
    pty.wait_for("FILE")
        .wait_for("ACS on switch port 0000:4a:01.0")
        .press("4")
        .wait_for("*450")
        .press("e")
        .wait_for("Cannot edit: a file")
        .press("q");
    assert_restored(&mut pty, 0);
}

#[test]
fn the_terminal_is_restored_after_ctrl_c() {
    let folder = Folder::new();
    let mut pty = watched(&folder, "rdmascope --demo");
    pty.wait_for("swept").press("\x03");
    assert_restored(&mut pty, 130);
}

#[test]
fn the_terminal_is_restored_after_sigterm() {
    let folder = Folder::new();
    let mut pty = watched(&folder, "bash -c 'echo $$ >pid; exec rdmascope --demo'");
    pty.wait_for("swept");
    folder.sh("kill $(cat pid)").exits(0);
    assert_restored(&mut pty, 143);
}

#[test]
fn the_terminal_is_restored_after_an_unreadable_file() {
    let folder = Folder::new();
    folder.write("letter.txt", "Dear Sam,");
    let mut pty = watched(&folder, "rdmascope letter.txt");
    pty.wait_for("not an rdmascope dump");
    assert_restored(&mut pty, 2);
}

#[test]
fn it_suspends_and_comes_back() {
    let folder = Folder::new();
    let mut pty = Pty::start(&folder.command("exec bash --norc -i"), (80, 24));
    pty.press("rdmascope --demo\r")
        .wait_for("swept")
        .press("\x1a")
        .wait_for("Stopped");
    assert!(!pty.parser.screen().alternate_screen());
    pty.press("fg; echo exit $?\r")
        .wait_for("From GPU to switch")
        .press("3")
        .wait_for("[Switches]")
        .press("q");
    pty.wait_until("the shell", |screen| screen.contains("Stopped"));
    pty.wait_for("exit 0");
}

#[test]
fn an_idle_screen_is_not_redrawn() {
    let folder = Folder::with_node(&demo::healthy().server.files);
    let mut pty = watched(&folder, "rdmascope --root node");
    pty.wait_for("8 x H100")
        .wait_for("read just now")
        .wait_for("checks passed");
    while pty.receive(Duration::from_millis(1500)) {}
    assert!(!pty.receive(Duration::from_secs(5)), "{}", pty.screen());
}
