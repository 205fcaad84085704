//! Where dumps and profiles go, and whose they are.

use crate::support::Folder;

/// Each takes a path after it.
const SAVERS: [&str; 2] = [
    "rdmascope --demo dump --hops 0 -o",
    "rdmascope --demo cc save",
];
const SUDO: &str = "export SUDO_UID=4321 SUDO_GID=4322; umask 022; chmod 755 .";
const AS_USER: &str = "setpriv --reuid 4321 --regid 4321 --clear-groups";

#[test]
fn a_descriptor_is_written_in_place() {
    for save in SAVERS {
        for redirected in [
            "{ echo before; SAVE /dev/stdout; echo after; } >log",
            "echo before >log; SAVE /dev/stdout >>log; echo after >>log",
            "{ echo before >&7; SAVE /dev/fd/7; echo after >&7; } 7>log",
            "ln -s /proc/self/fd/1 link; echo before >log; SAVE link >>log; echo after >>log",
            "echo before >log; exec 7>>log; SAVE /proc/$$/fd/7; echo after >&7",
            "mkfifo pipe; echo before >log; cat pipe >>log & SAVE pipe; wait; echo after >>log",
        ] {
            let folder = Folder::new();
            folder
                .sh(&format!("set -e; {}", redirected.replace("SAVE", save)))
                .exits(0);
            let log = folder.read("log");
            assert!(
                log.starts_with("before\n") && log.ends_with("\nafter\n"),
                "{redirected}: {log}"
            );
            assert!(log.contains("rp_time_reset"), "{redirected}: {log}");
        }
    }
}

#[test]
fn a_link_stays_a_link_even_if_its_file_is_not_there_yet() {
    let folder = Folder::new();
    folder.sh("mkdir store; ln -s store/profile link").exits(0);
    folder.sh("rdmascope --demo cc save link").exits(0);
    assert!(folder.path("link").is_symlink());
    assert!(folder.read("store/profile").contains("rp_time_reset"));
}

#[test]
fn a_failed_save_leaves_the_old_file_whole() {
    let folder = Folder::new();
    folder.write("dump.json", "old");
    folder
        .sh("trap '' XFSZ; ulimit -f 8; rdmascope --demo dump -o dump.json")
        .exits(2)
        .says("dump.json");
    assert_eq!(folder.read("dump.json"), "old");
    assert_eq!(folder.sh("ls -A").out, "dump.json\n");
}

#[test]
fn the_next_save_clears_what_a_kill_left() {
    let folder = Folder::new();
    folder.write(".rdmascope-config", "the user's own");
    let killed = folder.sh("ulimit -c 0 -f 8; rdmascope --demo dump -o dump.json; kill -l $?");
    assert_eq!(killed.out, "XFSZ\n");
    assert_eq!(folder.sh("ls .rdmascope-*.tmp").out.lines().count(), 1);
    assert!(!folder.path("dump.json").exists());

    folder.sh("rdmascope --demo dump -o dump.json").exits(0);
    assert_eq!(
        folder.sh("LC_ALL=C ls -A").out,
        ".rdmascope-config\ndump.json\n"
    );
}

#[test]
#[ignore = "needs root"]
fn under_sudo_an_existing_file_keeps_its_owner_and_mode() {
    for save in SAVERS {
        let script = format!(
            "set -e; {SUDO}; install -d -o 4321 home
            install -m 600 /dev/null roots; install -m 640 -o 77 -g 78 /dev/null home/others
            install -m 600 -o 4321 -g 78 /dev/null home/own; ln -s ../roots home/link
            for file in home/link home/others home/own; do {save} $file; done
            test -L home/link -a -s roots; stat -c '%u:%g %a' roots home/others home/own"
        );
        assert_eq!(
            Folder::new().sh(&script).exits(0).out,
            "0:0 600\n77:78 640\n4321:78 600\n"
        );
    }
}

#[test]
#[ignore = "needs root"]
fn under_sudo_a_new_file_is_the_users_only_where_they_could_have_made_it() {
    let script = format!(
        "set -e; {SUDO}; install -d -o 4321 home; install -d -m 1777 tmp
        install -d -g 4322 -m 770 team; install -d -m 775 etc; ln -s ../etc/new home/link
        install -d -m 700 closed; install -d -m 777 closed/open
        files='home/new tmp/new team/new home/link closed/open/new'
        for file in $files; do rdmascope --demo cc save $file; done; stat -L -c %u:%g $files"
    );
    assert_eq!(
        Folder::new().sh(&script).exits(0).out,
        "4321:4322\n4321:4322\n4321:4322\n0:0\n0:0\n"
    );
}

#[test]
#[ignore = "needs root"]
fn a_file_that_cannot_be_replaced_is_written_in_place() {
    let script = format!(
        "set -e; chmod 777 .; cp $(command -v rdmascope) program
        seq 1000 | install -m 666 -o 77 /dev/stdin shared
        {AS_USER} ./program --demo cc save shared
        stat -c '%u %a' shared; rdmascope --demo cc save - | cmp - shared"
    );
    assert_eq!(Folder::new().sh(&script).exits(0).out, "77 666\n");
}

#[test]
#[ignore = "needs root"]
fn a_file_that_its_owner_has_protected_is_not_replaced() {
    let script = format!(
        "chmod 777 .; cp $(command -v rdmascope) program
        echo old | install -m 444 -o 4321 -g 4321 /dev/stdin kept
        {AS_USER} ./program --demo cc save kept"
    );
    let folder = Folder::new();
    folder.sh(&script).exits(2).says("Permission denied");
    assert_eq!(folder.read("kept"), "old\n");
}

#[test]
fn credentials_on_the_kernel_command_line_reach_no_dump() {
    const LINE: &str = "ro netroot=iscsi:user:hunter2@10.0.0.1 rootpw=hunter2 iommu=pt";
    const FILTERED: &str = "ro netroot=*************************** rootpw=******* iommu=pt";
    let folder = Folder::with_node(&rdmascope::sim::demo::healthy().server.files);
    folder.write("node/proc/cmdline", LINE);
    let new = folder.on_node("dump").exits(0).out;
    assert!(new.contains(FILTERED) && !new.contains("hunter2"));

    folder.write("old.json", new.replace(FILTERED, LINE));
    assert_eq!(folder.sh("rdmascope -F old.json dump").exits(0).out, new);
    // The node has no subnet to sweep, so the comparison is incomplete.
    let diff = folder.on_node("diff old.json").exits(3);
    assert_eq!(diff.says("No differences").out, "");
}
