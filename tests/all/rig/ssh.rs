//! Against a real sshd on loopback.

use crate::support::pty::Pty;
use crate::support::{Folder, PROGRAM};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::Child;

struct Sshd {
    folder: Folder,
    listener: Child,
}

fn configure(folder: &Folder, port: u16) {
    let prepare = "for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        [ $EUID != 0 ] || mkdir -p /run/sshd";
    folder.sh(prepare).exits(0);
    let here = folder.path("").display().to_string();
    let server = format!(
        "ListenAddress 127.0.0.1:{port}
        HostKey {here}host
        AuthorizedKeysFile {here}user.pub
        StrictModes no
        PidFile none
        PasswordAuthentication no\n"
    );
    folder.write("sshd_config", server);
    let client = format!(
        "HostName 127.0.0.1
        Port {port}
        IdentityFile {here}user
        StrictHostKeyChecking no
        UserKnownHostsFile /dev/null
        LogLevel ERROR\n"
    );
    folder.write("ssh_config", client);
}

impl Sshd {
    fn start() -> Self {
        let folder = Folder::new();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        configure(&folder, port);
        let mut command = folder.command("exec /usr/sbin/sshd -D -f $HERE/sshd_config");
        let listener = command.process_group(0).spawn().unwrap();
        let sshd = Self { folder, listener };
        for _ in 0..500 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return sshd;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("sshd did not start");
    }

    fn client(&self) -> String {
        let session = self.folder.path("session").display().to_string();
        format!(
            "rdmascope --ssh gpu-017 --ssh-command 'ssh -F ssh_config' \
             --remote-command 'echo $PPID >{session}; exec {PROGRAM} --demo'"
        )
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.listener.kill();
        let _ = self.listener.wait();
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn a_dropped_connection_keeps_the_last_data_marked_stale() {
    let sshd = Sshd::start();
    assert_eq!(
        sshd.folder
            .sh(&format!("{} pci", sshd.client()))
            .exits(0)
            .out,
        sshd.folder.sh("rdmascope --demo pci").out
    );
    let mut pty = Pty::start(&sshd.folder.command(&sshd.client()), (100, 24));
    pty.wait_for("SSH gpu-017")
        .wait_for("24 switches")
        .press("4")
        .wait_for("rp_time_reset")
        .press("e")
        .wait_for("--ssh is read-only");
    // The sshd process that serves this session.
    sshd.folder.sh("kill -KILL $(cat session)").exits(0);
    pty.wait_for("STALE")
        .press("3")
        .wait_for("leaf-04")
        .press("r")
        .wait_for("swept")
        .press("q");
    assert!(pty.child.wait().unwrap().success());
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn clustershell_collects_dumps_that_compare() {
    let sshd = Sshd::start();
    let collect = format!(
        "mkdir dumps; clush -w gpu[1-3] -o '-F ssh_config' --outdir dumps \
         '{PROGRAM} --demo dump --hops 1' >/dev/null"
    );
    sshd.folder.sh(&collect).exits(0);
    sshd.folder
        .sh("rdmascope diff dumps/*")
        .exits(0)
        .says("1 host (3 dumps) in agreement");
}

#[test]
#[ignore = "waits for 20 s"]
fn a_far_end_that_does_not_answer_is_given_up() {
    let folder = Folder::new();
    folder.write("mute", "echo 'Password:' >&2; exec sleep 100");
    folder.write("hung", "echo '{\"protocol\":1}'; exec sleep 100");
    folder.write(
        "noisy",
        "echo '{\"protocol\":1}'; while printf .; do sleep 1; done",
    );
    // With no terminal, nobody can be typing a password.
    let ask = |far_end: &str| {
        folder.sh(&format!(
            "timeout 40 setsid -w rdmascope --ssh gpu --ssh-command 'bash {far_end}' check"
        ))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            ask("mute")
                .exits(2)
                .says("gpu did not answer within 20s. It last printed: Password:")
        });
        scope.spawn(|| ask("hung").exits(2).says("gpu stopped answering"));
        scope.spawn(|| ask("noisy").exits(2).says("in place of an answer"));
    });
}
