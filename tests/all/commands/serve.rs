//! `serve`, alone and as the far end of `--ssh`.

use crate::support::{Folder, Ran};
use serde_json::Value;

/// The program, with `remote_command` behind a stand-in for ssh that runs its last argument here.
fn over_ssh(remote_command: &str, arguments: &str) -> Ran {
    let folder = Folder::new();
    folder.write("ssh", "eval \"${@: -1}\"");
    folder.sh(&format!(
        "rdmascope --ssh gpu-017 --ssh-command 'bash ssh' \
         --remote-command '{remote_command}' {arguments}"
    ))
}

/// The demo's `serve`, with the output of `requests` as its input.
fn serve(requests: &str) -> Ran {
    Folder::new().sh(&format!("{requests} | rdmascope --demo serve"))
}

#[test]
fn serve_greets_with_the_host_and_refuses_changes_and_other_versions() {
    let ran =
        serve(r#"printf '%s\n' '{"protocol":1}' '{"id":7,"ask":{"set":"rp_gd=1"}}'"#).exits(0);
    let hello: Value = serde_json::from_str(ran.out.lines().next().unwrap()).unwrap();
    assert_eq!(hello["attributes"]["cpu_family"], 6);
    assert_eq!(hello["attributes"]["cpu_model"], 143);
    ran.says("\"id\":7")
        .says("read-only")
        .says("0x0c42a10300000810");
    serve(r#"echo '{"protocol":2}'"#)
        .exits(2)
        .says("version mismatch");
}

#[test]
fn a_remote_host_shows_what_a_local_one_does() {
    let local = Folder::new()
        .sh("rdmascope --demo paths")
        .exits(0)
        .says("leaf-01 port 17");
    let remote = over_ssh("echo welcome; rdmascope --demo", "paths").exits(0);
    assert_eq!(remote.out, local.out);
    over_ssh("rdmascope --demo", "trace 1 500")
        .exits(0)
        .says("forwarding tables. With");
}

#[test]
fn the_client_says_why_it_cannot_go_on() {
    over_ssh("rdmascope --demo", "cc set rp_gd=10 --all --yes")
        .exits(2)
        .says("read-only");
    over_ssh(r#"echo {\"protocol\":9} #"#, "host")
        .exits(2)
        .says("speaks version 9");
    over_ssh("no-such-program", "host")
        .exits(2)
        .says("--remote-command");
}

#[test]
fn serve_keeps_its_own_options() {
    let server = "rdmascope --demo -C mlx5_1";
    let local = Folder::new()
        .sh(&format!("{server} discover -H --hops 1"))
        .exits(0)
        .says("gpu-017 mlx5_1");
    assert_eq!(local.out.lines().count(), 1);
    let remote = over_ssh(server, "discover -H --hops 1").exits(0);
    assert_eq!(remote.out, local.out);
    over_ssh(server, "-C mlx5_2 discover")
        .exits(2)
        .says("serve runs with -C mlx5_1");
}

#[test]
fn serve_holds_the_client_to_its_limits() {
    let settings = r#"{"ceiling":9000,"timeout":{"secs":1,"nanos":0},"retries":3}"#;
    let greeting = format!(r#"{{"protocol":1,"sweep":{{"settings":{settings}}}}}"#);
    serve(&format!("echo '{greeting}'"))
        .exits(2)
        .says("1 to 128");
    serve("head -c 3M /dev/zero")
        .exits(2)
        .says("over the limit");
    let many = r#"(echo '{"protocol":1}'; yes '{"id":1,"ask":{"fetch":"host"}}' | head -100)"#;
    assert_eq!(
        serve(many).exits(0).out.matches("\"snapshot\"").count(),
        100
    );
}
